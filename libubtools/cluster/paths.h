/*
 * The paths that a pair's packets may take. Switches choose among equal ones by a hash that hosts
 * do not know, so each port of a route table's entry is as likely as any other. Without tables, so
 * is each shortest path of the plan, there and back.
 */
#ifndef UBTOOLS_CLUSTER_PATHS_H
#define UBTOOLS_CLUSTER_PATHS_H

#include "cluster/cluster.h"

/*
 * Whatever can be at fault is a part, and has a number: first the hosts, then the machines (by
 * their first hosts), the plan's nodes, and its links (by the port that heads each).
 */
struct part_numbers {
    uint32_t machines, nodes, links; /* the first of each */
    uint32_t count;
};

struct part_numbers number_parts(const struct ubt_cluster *cluster);

/* Walks through the pairs, with one search of the plan for each host. */
struct paths;

struct paths *new_paths(struct ubt_cluster *cluster, struct ubt_error *error);
void free_paths(struct paths *paths);

/* Gives each pair its `hops` and `planned_rate`. */
void measure_distances(struct paths *paths);

/*
 * A part's share of a pair is the share of that pair's paths that cross it. `pairs` is the sum of
 * its shares. The fingerprints are sums of them too, with random weights for the pairs: parts that
 * serve the same pairs, in the same proportions, have the same for each of their `pairs`.
 */
struct usage {
    double pairs;
    double echoes; /* the same sum, with each pair as often as echoes_of() says */
    double fingerprints[2];
};

/* `usages` has room for each part, and starts as zero. */
void measure_usage(struct paths *paths, struct usage *usages);

typedef void share_visitor(void *context, uint32_t pair, uint32_t part, double share);

/* Visits the parts of each pair that had a symptom at first, one pair after another. */
void visit_shares(struct paths *paths, share_visitor *visit, void *context);

/*
 * `marks` has bits for each part. For each of the 64, this adds to `counts` the pairs that may
 * cross a part with that bit.
 */
void count_crossing_pairs(struct paths *paths, const uint64_t *marks, size_t counts[64]);

/* Raises each pair's value to that of any link that it may cross. */
void find_greatest_values(struct paths *paths, const float *of_parts, float *of_pairs);

/* Stores how many hops each host is from one end of a link (0 or 1), or NOTHING. */
void measure_from_link(struct paths *paths, uint32_t part, int end, uint32_t *hops);

#endif
