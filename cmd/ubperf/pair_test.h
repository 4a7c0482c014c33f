/* One rank's part in a round of tests between pairs. */
#ifndef UBPERF_PAIR_TEST_H
#define UBPERF_PAIR_TEST_H

#include "ubperf/pairs.h"

struct pair_tester {
    const struct settings *settings;
    struct ubt_ranks *ranks;
    unsigned failures_in_a_row; /* of the tests that this rank took part in */
};

/* The test that a pair runs for a size. */
struct test pair_test_of_size(const struct pair_tester *tester, uint64_t size);
/*
 * Runs a round for each size. All ranks call it. Returns 1 if this rank was a pair's `from`, and
 * has filled in `result`; 0 if it was not; and -1 if the run cannot go on.
 */
int test_round(struct pair_tester *tester, const struct ubt_round *round,
               struct pair_result *result, struct ubt_error *error);

#endif
