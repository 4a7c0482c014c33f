/* Fabrics as planned: from a shape's specification, a cabling CSV or an ns-3-ub case folder. */
#ifndef UBTOOLS_TOPOLOGY_H
#define UBTOOLS_TOPOLOGY_H

#include <ubtools/fabric.h>

enum {
    UBT_MAX_PLANNED_NODES = 65000,
    UBT_MAX_PLANNED_LINKS = 500000,
    UBT_MAX_PLANNED_PORTS = 4096
};

/*
 * Nodes get names and CNAs, and GUIDs that follow from their names, as in soft-ub. Ports get their
 * greatest width and rates, and a delay.
 */
struct ubt_fabric *ubt_topology_load(const char *topology, struct ubt_error *error);

/* Gives nodes the names of a CSV of GUID and name. */
int ubt_apply_names(struct ubt_fabric *fabric, const char *path, struct ubt_error *error);

struct ubt_topology_stats {
    size_t endpoints, switches, links;
    /* Hops between endpoints, over the pairs that are connected. */
    unsigned diameter;
    double mean_path;
    uint64_t disconnected_pairs;
    /* Of the switch with most: bandwidth from endpoints to that onward. NAN if none has both. */
    double oversubscription;
    /* With one switch failed: the mean over the switches tried, and the worst. NAN without
     * switches. */
    double mean_path_after_failure, worst_path_after_failure;
    const struct ubt_node *worst_switch;
    uint64_t most_pairs_cut_off;
    bool sampled; /* the fabric is large, so only some switches and sources were tried for that */
};

int ubt_topology_stats(const struct ubt_fabric *fabric, struct ubt_topology_stats *stats,
                       struct ubt_error *error);

#endif
