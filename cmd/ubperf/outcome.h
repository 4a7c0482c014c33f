/* What both sides of a test come to, and its keys in a report. */
#ifndef UBPERF_OUTCOME_H
#define UBPERF_OUTCOME_H

#include "base/json.h"
#include "ubperf/side.h"

/* It holds no pointer, since it travels between ranks. */
struct outcome {
    uint64_t size, depth;
    uint32_t mtu; /* 0 if the device does not tell */
    uint64_t operations, elapsed_ns, bits_per_second, load_bits_per_second;
    uint64_t retransmitted, lost, corrupted, duplicates;
    bool counts_retransmissions;
    double spread; /* relative, as spread_of_side() gives it */
};

/* A datagram's completion says only that it has left. */
static inline bool has_round_trips(const struct test *test)
{
    return test->mode != UBT_UM || test->latency;
}

/* `side` is the client's. `their_mtu` is that of the target's descriptor, or 0. */
struct outcome outcome_of(const struct side *side, const struct tally *theirs, uint32_t their_mtu);
/* Adds all of a result's keys but its round trips. `line_rate` may be NAN. */
void put_outcome(json_object *result, const struct outcome *outcome, const struct test *test,
                 double line_rate);

#endif
