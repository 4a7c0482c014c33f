/* Reading one snapshot. */
#ifndef UBTOOLS_SOURCE_SNAPSHOT_READ_H
#define UBTOOLS_SOURCE_SNAPSHOT_READ_H

#include <ubtools/fabric.h>

#include "base/json.h"
#include "source/pages.h"

struct snapshot_parts {
    struct ubt_fabric *fabric;
    struct pages *pages;
};

/* Fills an empty fabric, and pages that are known by page_key(). `text` is terminated. */
int parse_snapshot(const char *text, size_t size, struct snapshot_parts *parts,
                   struct ubt_error *error);
struct ubt_guid page_key(const struct ubt_node *node);

#endif
