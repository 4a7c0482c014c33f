/* The machines that a fabric's nodes are parts of. */
#ifndef UBTOOLS_FABRIC_MACHINES_H
#define UBTOOLS_FABRIC_MACHINES_H

#include <ubtools/hostlist.h>

#include "base/table.h"

struct machine {
    struct table_entry entry;
    uint32_t *nodes; /* their indices */
    size_t node_count;
    char name[]; /* in lower case */
};

/*
 * Fills a table, which starts as all zero, with each node under its machine's name and under its
 * own. Free the table even if this fails.
 */
int index_machines(struct table *machines, const struct ubt_fabric *fabric,
                   struct ubt_error *error);
void free_machines(struct table *machines);
/* In either letter case, and with or without a domain. NULL if there is none. */
const struct machine *find_machine(const struct table *machines, const char *name);

#endif
