/* What is kept of a cluster's tests, and what is derived from them for each pair. */
#ifndef UBTOOLS_CLUSTER_CLUSTER_H
#define UBTOOLS_CLUSTER_CLUSTER_H

#include <ubtools/suspects.h>

#include "base/table.h"

#define NOTHING UINT32_MAX

enum {
    LOSS_SYMPTOMS = UBT_SYMPTOM_FAILURE | UBT_SYMPTOM_LOSS,
    /* Beside the public symptoms: loss far above that of the other pairs that have any. */
    SYMPTOM_HEAVY_LOSS = 128,
};

struct host {
    char *name;
    uint32_t machine; /* the first host of its machine, or NOTHING */
    const char *machine_name;
    uint32_t *nodes; /* in the plan, any of which may be its device */
    size_t node_count;
};

/* The worst of an attempt's flows. More is worse, and 0 was not measured. */
struct timings {
    float rtt_ns;
    float bit_ns;             /* the time that a bit takes */
    float bit_ns_running;     /* the same, less the time spent waiting for a CPU */
    float retransmitted;      /* for each packet */
    float retransmissions;    /* the count behind that */
    bool has_retransmissions; /* they were counted, though they may be 0 */
};

struct losses {
    float sent, lost;
    bool failed;
};

struct pair {
    uint32_t from, target;
    uint32_t attempt;
    uint32_t flows, bad_flows; /* of the first attempt */
    struct losses first, retries;
    struct timings initial;         /* of the first attempt, which pairs are compared by */
    struct timings earlier, latest; /* the best of the retries before, and the last retry */
    float quickest_rtt_ns;          /* of any flow in the first attempt */
    /* From `from`: a flow lost nothing, and a flow lost too much for that to be chance. */
    bool has_clean_flow, has_lossy_flow;

    /* By the plan: the links of its path, or 0 if it has none; and its bits a second. */
    uint16_t hops;
    float planned_rate;

    /* From judge_pairs(), each a set of symptoms. */
    uint8_t measured; /* that it could have shown */
    uint8_t at_first; /* that it showed in the first attempt */
    uint8_t lasting;  /* that no retry has cleared */
};

struct ubt_cluster {
    const struct ubt_fabric *plan;
    struct route_tables *routes; /* NULL if they are unknown */
    int64_t rtt_margin_ns;
    struct host *hosts;
    size_t host_count;
    struct table machines;      /* by name */
    struct table planned_hosts; /* the plan's nodes, by the names that a host may have */
    struct pair *pairs;
    size_t pair_count;
    struct pair_slot *slots; /* a hash table of the pairs */
    size_t slot_count;
    bool has_distances; /* each pair's `hops` and `planned_rate` are up to date */
};

/* How many chances to lose something a pair had at first. A test without echoes is one. */
static inline double echoes_of(const struct pair *pair)
{
    return pair->first.sent > 1 ? pair->first.sent : 1;
}

static inline struct ubt_bad_pair as_bad_pair(const struct pair *pair, unsigned symptoms)
{
    return (struct ubt_bad_pair){.from = pair->from,
                                 .target = pair->target,
                                 .symptoms = symptoms & ~(unsigned)SYMPTOM_HEAVY_LOSS};
}

/* Fills in `planned_hosts`. */
int index_planned_hosts(struct ubt_cluster *cluster, struct ubt_error *error);
void free_planned_hosts(struct ubt_cluster *cluster);
/* Gives a host its nodes, which stay the cluster's. It gets none if the plan lacks it. */
void place_host(const struct ubt_cluster *cluster, struct host *host);

/* The best that a pair did in any attempt. */
struct timings best_timings(const struct pair *pair);
/* Gives each pair its symptoms. */
int judge_pairs(struct ubt_cluster *cluster, struct ubt_error *error);
/* The value that `share` of them lie below, or 0 if there is none. It sorts them. */
double quantile(float *values, size_t count, double share);

#endif
