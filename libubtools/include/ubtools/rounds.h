/*
 * Testing pairs of hosts in rounds, and trying the bad ones again alone. The same run serves a
 * launcher's ranks, and one process that plays all hosts. What a test is, is up to the caller.
 */
#ifndef UBTOOLS_ROUNDS_H
#define UBTOOLS_ROUNDS_H

#include <ubtools/ranks.h>
#include <ubtools/suspects.h>

UBT_BEGIN_DECLS

enum ubt_schedule {
    UBT_ALL_PAIRS, /* in n-1 rounds (n if n is odd), in each of which a host has one partner */
    UBT_ONE_ROUND, /* the lower half against the upper; then the odd host, if there is one */
    UBT_RING,      /* one round: each host to the next */
    UBT_INCAST,    /* one round: each host to the first */
};

/* Hosts count from 0, as ranks do. */
struct ubt_pair {
    uint32_t from, target;
};

static inline struct ubt_pair ubt_reversed_pair(struct ubt_pair pair)
{
    struct ubt_pair reversed = {pair.target, pair.from};
    return reversed;
}

/* A number by which pairs can be sorted, and which is the same for both directions. */
static inline uint64_t ubt_pair_key(struct ubt_pair pair)
{
    if (pair.from > pair.target)
        pair = ubt_reversed_pair(pair);
    return (uint64_t)pair.from << 32 | pair.target;
}

/* Pairs that are tested at the same time. No two of them have the same `from`. */
struct ubt_round {
    const struct ubt_pair *pairs;
    size_t count;
    unsigned attempt;  /* 0 at first; 1, 2 and so on for a pair that is tried again alone */
    unsigned symptoms; /* for which that pair is, as enum ubt_symptom */
};

/* How many rounds a schedule has. With fewer than two hosts it has none. */
uint32_t ubt_round_count(enum ubt_schedule schedule, uint32_t hosts);
/* Stores the pairs of one round, of which there are `hosts` at most, and returns their number. */
size_t ubt_plan_round(enum ubt_schedule schedule, uint32_t hosts, uint32_t round,
                      struct ubt_pair *pairs);

/* Each pair that is run must give one result, on any one rank. Results travel as plain bytes. */
struct ubt_pair_tester {
    void *context;
    size_t result_size;
    /*
     * Does this rank's part of a round. All ranks call it, so it may make exchanges. It may return
     * while a test only waits for what is overdue; rounds without pairs then follow until it ends.
     */
    int (*run)(void *context, const struct ubt_round *round, struct ubt_error *error);
    /* Hands over a result that is ready. Returns false if there is none. */
    bool (*take)(void *context, void *result);
    /* Keeps a result, and adds it to the cluster. It is called only where there is a cluster. */
    int (*record)(void *context, const void *result, struct ubt_error *error);
};

/* Called on each rank before each round, with the share that is done. Failing ends the run. */
typedef int ubt_round_watcher(void *context, unsigned attempt, double share,
                              struct ubt_error *error);

struct ubt_rounds_options {
    struct ubt_ranks *ranks;     /* NULL if this process plays all hosts */
    struct ubt_cluster *cluster; /* NULL on ranks that keep no results */
    uint32_t hosts;
    enum ubt_schedule schedule;
    uint32_t most_rounds; /* if the schedule has more, so many are run, evenly spaced; 0 for all */
    bool both_ways;       /* each round is run again with `from` and `target` changed over */
    /* Bad pairs are tried again until either of these bounds is reached. */
    unsigned most_attempts;
    size_t most_retries;
    int64_t retrying_ns;      /* by the real clock; 0 for no such bound */
    ubt_round_watcher *watch; /* may be NULL */
    void *watch_context;
};

/*
 * Runs the rounds, and then the bad pairs one by one. All ranks call it with the same options but
 * for `cluster`. Results are gathered after each round, so if it fails, those before are recorded.
 * A failure on one rank ends the run on all.
 */
int ubt_run_rounds(const struct ubt_rounds_options *options, const struct ubt_pair_tester *tester,
                   struct ubt_error *error);

/*
 * A cluster whose hosts are the ranks, with a margin for round trips that suits their devices and
 * cores. `plan` may be NULL. The caller frees it with ubt_cluster_free().
 */
struct ubt_cluster *ubt_cluster_of_ranks(const struct ubt_ranks *ranks,
                                         const struct ubt_fabric *plan, struct ubt_error *error);

UBT_END_DECLS

#endif
