/* Changes to registers, for config set and the port commands. */
#ifndef UBCTL_CONFIG_WRITE_H
#define UBCTL_CONFIG_WRITE_H

#include "ubctl/ubctl.h"

/*
 * Reads the old values, and complains if the changes are refused. A dry run goes without them where
 * there are no registers to read.
 */
bool prepare_changes(struct context *context, const struct ubt_node *node,
                     struct ubt_changes *changes, bool dry_run);

/* Begins the table, to which write_changes() adds each node's rows. */
void begin_changes(struct output *out, bool names_nodes);
void write_changes(struct output *out, const struct ubt_node *node,
                   const struct ubt_changes *changes, bool dry_run);

#endif
