/* What taking links or nodes out of a fabric would do: who is cut off, and who loses bandwidth. */
#ifndef UBTOOLS_IMPACT_H
#define UBTOOLS_IMPACT_H

#include <ubtools/fabric.h>

UBT_BEGIN_DECLS

/* What is taken out, all at once. Ports and nodes are the fabric's. Unused members are zero. */
struct ubt_removal {
    const struct ubt_port *const *ports; /* either end stands for its link */
    size_t port_count;
    const struct ubt_node *const *nodes; /* with all their links */
    size_t node_count;
    /* Where we are attached. Of two equal halves, that without it (or the first node) is cut off.
     */
    const struct ubt_node *manager;
    /* A plan or a baseline, for the links that a partial fabric does not show. */
    const struct ubt_fabric *plan;
};

struct ubt_node_list {
    const struct ubt_node **items; /* in the order of their names; some may be the plan's */
    size_t count;
};

/*
 * Of an endpoint, over all its links. Of a switch, over its uplinks: those that lead no nearer to
 * an endpoint.
 */
struct ubt_bandwidth_loss {
    const struct ubt_node *node;
    size_t links, links_lost;
    double bits_per_second, lost_bits_per_second; /* on the wire; NAN if a speed is unknown */
    struct ubt_node_list endpoints;               /* the node itself, or those below a switch */
};

enum ubt_certainty {
    UBT_IMPACT_SEEN,    /* it follows from links that were seen */
    UBT_IMPACT_PLANNED, /* it holds if the plan's links that were not seen are up */
    UBT_IMPACT_UNKNOWN, /* more nodes than those listed may be cut off */
};

/* "seen", "planned" and "unknown", in a list that is never freed. */
const struct ubt_value_name *ubt_certainty_names(void);

struct ubt_impact {
    size_t links_lost; /* that are up now */
    /*
     * Of two endpoints that would lose their last path, the one that then reaches fewer; both if
     * they are alike. Also each switch that is left with no other endpoints, unless it is taken
     * out.
     */
    struct ubt_node_list cut_off;
    /* The nodes of the given ports that the manager reaches now, and would not afterwards. */
    struct ubt_node_list unmanaged;
    enum ubt_certainty certainty;
    struct ubt_bandwidth_loss *losses; /* the greatest share first */
    size_t loss_count;
};

/*
 * Goes by the links that are up, through nodes that forward, and takes it that routes are then
 * changed to any path that is left. Speeds come from the port details of the nodes at the ends of
 * the lost links. It reads no device. The time grows with the links and, if somebody may be cut
 * off, with a 64th of the pairs of endpoints. Free the result even if it fails; it points into the
 * fabric and the plan.
 */
int ubt_find_impact(const struct ubt_fabric *fabric, const struct ubt_removal *removal,
                    struct ubt_impact *impact, struct ubt_error *error);
void ubt_impact_free(struct ubt_impact *impact);

/*
 * Whether a change to a node's registers takes the link of this port of it down, for good or for a
 * moment. It may read a slot's ports, and says yes if it cannot.
 */
bool ubt_change_interrupts(const struct ubt_config_reader *reader,
                           const struct ubt_config_change *change, unsigned port);

UBT_END_DECLS

#endif
