/*
 * The echo between all pairs of hosts: a launcher's ranks, or the endpoints of soft-ub. Either way
 * it uses only what a real host has, which is echoes from end to end in several flows.
 */
#ifndef UBTOOLS_ALL_PAIRS_H
#define UBTOOLS_ALL_PAIRS_H

#include <ubtools/rounds.h>
#include <ubtools/times.h>

UBT_BEGIN_DECLS

enum { UBT_MOST_PAIR_ECHOES = 100000 };

/* Set `ranks`, or else `device` and `fabric`. Zero gives the default for all else. */
struct ubt_all_pairs_options {
    struct ubt_ranks *ranks;
    struct ubt_device *device;       /* on soft-ub; it must answer the echo */
    const struct ubt_fabric *fabric; /* a scan of soft-ub, whose endpoints are the hosts */
    const struct ubt_fabric *plan;   /* may be NULL; it must outlive the results */
    /* Where route tables are read: the source of `fabric`, or else of `plan`. It may be NULL. */
    struct ubt_source *routes;
    bool quick;         /* one round */
    uint32_t count;     /* echoes for each pair; by default fewer for more hosts */
    uint32_t size;      /* of the payload (56) */
    int64_t timeout_ns; /* for each reply (1 s) */
    ubt_round_watcher *watch;
    void *watch_context;
};

struct ubt_pinged_pair {
    struct ubt_pair hosts;
    unsigned attempt;
    uint32_t sent, received, corrupted, late, duplicates;
    struct ubt_times rtt;
    int64_t jitter_ns; /* the mean difference between one round trip and the next */
    char *failure;     /* why the device gave up, or NULL */
    const struct ubt_pinged_pair *retry; /* the latest attempt alone, or NULL */
};

struct ubt_all_pairs {
    /* The hosts and their tests, for ubt_find_suspects(). NULL on ranks that keep no results. */
    struct ubt_cluster *cluster;
    struct ubt_pinged_pair *pairs, *retries; /* `pairs` are in the order of their hosts */
    size_t pair_count, retry_count;
    uint32_t rounds; /* that were planned */
};

/*
 * Pings the pairs in rounds, and the bad ones again alone. Beyond 4,096 ranks or 1,448 simulated
 * endpoints, only some rounds are run: every host still takes part, but not every pair.
 *
 * With a plan and no `count`, pairs that cross little-used links send more, so that a loss of 1%
 * shows on each link.
 *
 * It keeps about 250 bytes for each pair. On soft-ub, 1,024 endpoints take 5 to 30 seconds. If it
 * fails, the results hold what was measured. Release them with ubt_all_pairs_free() either way.
 */
int ubt_ping_all_pairs(const struct ubt_all_pairs_options *options, struct ubt_all_pairs *results,
                       struct ubt_error *error);
void ubt_all_pairs_free(struct ubt_all_pairs *results);

UBT_END_DECLS

#endif
