/*
 * All-path routing, after UB-Mesh: a source steers sprayed packets over longer paths too. The paper
 * leaves its algorithm out, so this is our own construction (docs/soft-ub.md).
 *
 * Each port has a dimension. A packet starts on virtual lane 0. When its next port's dimension is
 * not above the last one's it moves to lane 1, which it may do once. Packets that follow the route
 * tables share lane 0, so where those go up and then down, a turn from down to up moves a packet
 * to lane 1 as well. Neither lane can then have a cycle of dependencies.
 *
 * soft-ub routes by this, and tools work out the same paths from what the nodes' firmware says.
 */
#ifndef UBTOOLS_FABRIC_ALL_PATHS_H
#define UBTOOLS_FABRIC_ALL_PATHS_H

#include <ubtools/trace.h>

enum { ALL_PATH_LANES = 2, NO_LANE = -1, NO_PEER = INT32_MAX };

struct steering_node {
    uint32_t first_port, port_count;
    uint32_t cna;
    bool is_switch;
    uint8_t lanes; /* virtual lanes that it uses; 0 if it does not pass on steered packets */
};

struct steering_port {
    uint32_t peer; /* a node, or NO_PEER while the link carries nothing */
    uint16_t dimension;
    bool leads_up;
    double rate; /* in any unit */
};

struct steered_path {
    uint32_t ports[UBT_MAX_STEERED_HOPS]; /* by ubt_port_index() */
    uint8_t lanes[UBT_MAX_STEERED_HOPS];
    uint8_t hops;
    double share; /* of a pair's sprayed packets */
};

struct path_split {
    struct steered_path *paths; /* the caller frees them */
    size_t count;
};

/* Its owner fills in the nodes and ports, and calls all_paths_changed() after a change. */
struct all_paths {
    size_t node_count, port_count;
    struct steering_node *nodes;
    struct steering_port *ports;
    struct path_search *search;
};

/* With the ports of the fabric's nodes, none of which has a peer yet. NULL if memory ran out. */
struct all_paths *all_paths_new(const struct ubt_fabric *fabric);
/* Whether any node of a scan says that it routes so. */
bool uses_all_paths(const struct ubt_fabric *fabric);
/* As a scan's nodes describe it. NULL if memory ran out. */
struct all_paths *all_paths_of_fabric(const struct ubt_fabric *fabric);
void all_paths_changed(struct all_paths *routing);
void all_paths_free(struct all_paths *routing);

/* The rule: the lane on which a packet that came by `in`, on `lane`, leaves by `out`; or NO_LANE.
 */
static inline int next_lane(const struct steering_port *in, int lane,
                            const struct steering_port *out)
{
    if (out->dimension > in->dimension && (lane > 0 || in->leads_up || !out->leads_up))
        return lane;
    return lane + 1 < ALL_PATH_LANES ? lane + 1 : NO_LANE;
}

/* A node with too few lanes takes the same paths, on the last lane that it has. */
static inline uint8_t lane_in_use(const struct steering_node *node, int lane)
{
    return (uint8_t)(lane < node->lanes ? lane : node->lanes - 1);
}

/*
 * Splits a pair's packets over permitted paths, shortest first, each with what rate the ones before
 * have left. The split is empty if the route tables do as well, given that the entry at `from` has
 * `table_ports`. It searches the fabric once for each path. False if memory ran
 * out.
 */
bool split_over_paths(struct all_paths *routing, uint32_t from, uint32_t to, size_t table_ports,
                      struct path_split *split);

/*
 * Calls `take` for each permitted path, shortest first, until that returns false. Returns whether
 * it came to the end, which it does not past some millions of paths.
 */
bool list_permitted_paths(struct all_paths *routing, uint32_t from, uint32_t to,
                          bool (*take)(void *context, const struct steered_path *path),
                          void *context);

#endif
