/* A shape as plain arrays, with its nodes sorted into kinds that look alike. */
#ifndef UBTOOLS_SEARCH_GRAPH_H
#define UBTOOLS_SEARCH_GRAPH_H

#include "fabric/layers.h"

enum { MOST_ENDPOINT_KINDS = 12 };

struct node_kind {
    uint32_t first_node;
    uint32_t count;
};

/* Endpoints come first, among both nodes and kinds. */
struct shape_graph {
    uint32_t node_count, endpoint_count;
    uint32_t port_count;
    uint32_t *first_port; /* of each node, and one more for the end */
    uint32_t *peers;      /* the node at the far end of each port */
    uint32_t *kind_of;
    struct node_kind *kinds;
    uint32_t kind_count, endpoint_kind_count;
};

/* Stops counting once it is past the limit of a plan. */
uint32_t count_links(const struct layers *shape);

/* False if memory ran out. Free it in either case. */
bool build_shape_graph(struct shape_graph *graph, const struct layers *shape, uint32_t links);
void free_shape_graph(struct shape_graph *graph);

#endif
