/* The links of a fabric that carry packets, with those of a removal marked. */
#ifndef UBTOOLS_FABRIC_LINK_GRAPH_H
#define UBTOOLS_FABRIC_LINK_GRAPH_H

#include <ubtools/impact.h>

struct graph_node {
    const struct ubt_node *node; /* NULL for the one that stands for all that is out of sight */
    bool forwards, is_endpoint, is_removed;
    bool has_unseen_links;
};

struct graph_link {
    uint32_t ends[2];
    double bits_per_second; /* NAN if unknown */
    bool is_lost;
    bool is_planned; /* only the plan has it */
    bool is_guessed; /* it joins a node to what is out of sight */
};

/* The fabric's nodes keep their indexes. Then come the plan's others, and last `beyond`. */
struct link_graph {
    struct graph_node *nodes;
    size_t node_count;
    struct graph_link *links;
    size_t link_count;
    uint32_t beyond;
    bool is_partial;
};

/* False if memory ran out. Free it in either case. */
bool build_link_graph(struct link_graph *graph, const struct ubt_fabric *fabric,
                      const struct ubt_removal *removal);
void free_link_graph(struct link_graph *graph);

/* False if memory ran out. */
bool add_to_node_list(struct ubt_node_list *list, const struct ubt_node *node);
void sort_node_list(struct ubt_node_list *list);

/* bandwidth_loss.c: fills in the losses. False if memory ran out. */
bool find_bandwidth_losses(const struct link_graph *graph, struct ubt_impact *impact);

#endif
