/* The echo as a test between two hosts, of which one device may have many under way. */
#ifndef UBTOOLS_CLUSTER_PINGER_H
#define UBTOOLS_CLUSTER_PINGER_H

#include <ubtools/all_pairs.h>

/* As many as a UDP wire has source ports. */
enum { MOST_ECHO_FLOWS = 8 };
/* So many round trips of one flow have a quick one among them, even between busy hosts. */
enum { TELLING_ECHOES = 32 };

/* One pair's test, as it travels between ranks. Its pointers are NULL. */
struct echo_result {
    struct ubt_pinged_pair pair;
    uint32_t flow_count;
    struct flow_result {
        uint32_t sent, lost;
        int64_t least_rtt_ns;
    } flows[MOST_ECHO_FLOWS];
    char failure[128];
};

struct pinger_options {
    struct ubt_device *device;
    struct ubt_ranks *ranks;             /* NULL if the device plays all hosts */
    const struct ubt_address *addresses; /* at which each host answers */
    uint32_t count, size;
    bool counts_vary; /* some pairs send more than `count` */
    int64_t timeout_ns;
    int64_t test_ns; /* after which a first attempt stops short of its count; 0 for never */
};

struct pinger;

/* What the options point to must outlast it. Meanwhile the ranks' exchanges keep it going. */
struct pinger *pinger_new(const struct pinger_options *options, struct ubt_error *error);
void pinger_free(struct pinger *pinger);
/*
 * These two are as `run` and `take` of a struct ubt_pair_tester. `counts` has the echoes for each
 * of the round's pairs, or is NULL for the usual number.
 */
int ping_round(struct pinger *pinger, const struct ubt_round *round, const uint32_t *counts,
               struct ubt_error *error);
bool take_echo_result(struct pinger *pinger, struct echo_result *result);

#endif
