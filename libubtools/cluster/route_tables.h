/* The ports by which each node of a plan sends to each host. */
#ifndef UBTOOLS_CLUSTER_ROUTE_TABLES_H
#define UBTOOLS_CLUSTER_ROUTE_TABLES_H

#include "cluster/cluster.h"

struct route_tables {
    size_t node_count;
    uint32_t *entries; /* by host and then node: a place in `lists` */
    uint16_t *lists;   /* each is a count and so many ports. The first is empty. */
    size_t list_size;
};

/* Returns how many ports there are, each with a link in the plan; 0 if none is known. */
static inline uint32_t route_entry(const struct route_tables *tables, uint32_t host, uint32_t node,
                                   const uint16_t **ports)
{
    const uint16_t *list = &tables->lists[tables->entries[host * tables->node_count + node]];
    *ports = list + 1;
    return *list;
}

void free_route_tables(struct route_tables *tables);

#endif
