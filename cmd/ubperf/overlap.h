/*
 * Clients that are started together on soft-ub begin and end far apart, since each simulates only
 * milliseconds, with as much of the CPU as it gets. So a rate is taken over the stretch in which
 * they all ran.
 */
#ifndef UBPERF_OVERLAP_H
#define UBPERF_OVERLAP_H

#include "ubperf/test.h"

/* Operations, and the device's time for them. */
struct stretch {
    uint64_t operations;
    int64_t ns;
};

/* Starts as all zero. Its stretches are as `done` in struct meter. */
struct overlap {
    uint32_t most_sharers;
    struct stretch all_came, nearly_settled, settled, one_left, latest;
    int64_t first_ns, left_ns, latest_ns; /* by the real clock; left_ns is 0 while all are there */
};

void note_sharers(struct overlap *overlap, uint32_t sharers, struct stretch done, int64_t real_ns);
/* That stretch; or what was `measured`, if no others were there from about its start to its end. */
struct stretch stretch_to_rate(const struct overlap *overlap, const struct test *test,
                               struct stretch measured);

#endif
