/* Traffic between many nodes at once. */
#ifndef UBPERF_PATTERN_H
#define UBPERF_PATTERN_H

#include <ubtools/ranks.h>

#include "ubperf/ubperf.h"

/* As they are typed. The table ends with a row of zeros. */
static inline const struct ubt_value_name *pattern_names(void)
{
    static const struct ubt_value_name names[] = {{PATTERN_PAIRS, "pairs"},
                                                  {PATTERN_RING, "ring"},
                                                  {PATTERN_INCAST, "incast"},
                                                  {PATTERN_ALL_TO_ALL, "all-to-all"},
                                                  {PATTERN_ALL_REDUCE, "all-reduce"},
                                                  {PATTERN_ALL_GATHER, "all-gather"},
                                                  {PATTERN_REDUCE_SCATTER, "reduce-scatter"},
                                                  {0}};
    return names;
}

static inline bool is_collective(enum pattern pattern)
{
    return pattern >= PATTERN_ALL_TO_ALL;
}

/* Why the options make no sense with the pattern, or without one; or NULL. */
const char *find_pattern_flaw(const struct settings *settings);
const char *find_collective_flaw(const struct settings *settings);

/* These return the exit status. A device may change the defaults among the settings. */
int run_pattern(struct settings *settings);
int run_collective(struct settings *settings, struct ubt_ranks *ranks,
                   const struct ubt_fabric *plan);

#endif
