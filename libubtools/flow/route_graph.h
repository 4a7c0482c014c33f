/*
 * Where flows go, as a graph without cycles. A vertex is a node on the way to one destination. All
 * sprayed flows to that destination share it, and a flow with paths of its own has a chain of
 * vertices for each. Not installed.
 */
#ifndef UBTOOLS_FLOW_ROUTE_GRAPH_H
#define UBTOOLS_FLOW_ROUTE_GRAPH_H

#include "flow/next_links.h"

#define NO_VERTEX UINT32_MAX

struct arc {
    uint32_t link; /* UBT_NO_LINK from a flow to the start of one of its paths */
    uint32_t to;   /* always a lower vertex; NO_VERTEX at the destination */
};

struct vertex {
    uint32_t first_arc, arc_count;
    double share;   /* each arc takes this much of what arrives */
    double arrived; /* traffic that waits to be passed on */
};

struct route_graph {
    const struct ubt_model *model;
    struct ubt_model_flow *flows;
    bool steers;                  /* sprayed flows take all paths */
    struct groups by_destination; /* flows */
    uint32_t *starts;             /* each flow's vertex; NO_VERTEX if it is unreachable */
    struct vertex *vertices;
    struct arc *arcs;
    size_t vertex_count, arc_count;
    size_t vertex_room, arc_room;
    /* For the destination that is being routed. */
    struct next_links next;
    struct visit *visits; /* by node */
    uint32_t *trail;      /* the nodes of a search, or the links of a path */
};

static inline double weight_of(const struct ubt_model_flow *flow)
{
    return flow->weight > 0 ? flow->weight : 1;
}

/* Checks the network and the flows. Free the graph whether or not that fails. */
int route_graph_init(struct route_graph *graph, const struct ubt_model *model,
                     struct ubt_model_flow *flows, size_t count, struct ubt_error *error);
void route_graph_free(struct route_graph *graph);

/*
 * Adds the flows to one destination, sets their `hops`, `loss` and `is_unreachable`, and has their
 * weights arrive at their starts. False if memory ran out.
 */
bool route_flows_to(struct route_graph *graph, uint32_t destination);

/* Passes on all that has arrived at the vertices from `first` on, adding it to `on_links`. */
void pass_all_on(struct route_graph *graph, size_t first, double *on_links);

/* Routes all flows, and adds their weights to `offered`, by link. False if memory ran out. */
bool offer_all(struct route_graph *graph, double *offered);

/* steering.c: 1 if these flows' sprayed ones are to take all paths, or else 0; -1 on failure. */
int should_steer(const struct ubt_model *model, const struct ubt_model_flow *flows, size_t count,
                 struct ubt_error *error);

#endif
