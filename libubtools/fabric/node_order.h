/* The order in which people count nodes: npu2 comes before npu10. */
#ifndef UBTOOLS_FABRIC_NODE_ORDER_H
#define UBTOOLS_FABRIC_NODE_ORDER_H

#include <ubtools/fabric.h>

#include <string.h>

/* For sorting an array of pointers to nodes. */
static inline int by_node_name(const void *a, const void *b)
{
    return strverscmp((*(struct ubt_node *const *)a)->name, (*(struct ubt_node *const *)b)->name);
}

#endif
