#include "ubperf/pattern.h"

#include "common/ranks.h"
#include "common/verdict.h"
#include "ubperf/baseline.h"
#include "ubperf/modelled.h"
#include "ubperf/pairs.h"

const char *find_pattern_flaw(const struct settings *settings)
{
    if (settings->quick && settings->pattern != PATTERN_PAIRS)
        return "--quick is for --pattern pairs";
    if (settings->expect && !settings->pattern)
        return "--expect needs --pattern";
    if (settings->pattern && (settings->interval_ns || settings->histogram))
        return "--interval and --histogram are for a test between two hosts, without --pattern";
    if (find_modelled_flaw(settings))
        return find_modelled_flaw(settings);
    if (is_collective(settings->pattern))
        return find_collective_flaw(settings);
    return NULL;
}

/* Only the rank that prints needs the baseline, so the file need not be on the other hosts. */
static int run_on_ranks(struct settings *settings, struct ubt_ranks *ranks,
                        const struct ubt_fabric *plan)
{
    struct ubt_error error;
    if (ubt_own_rank(ranks) == 0 && read_baseline(settings, &error) < 0)
        ubt_ranks_fail(ranks, &error);
    if (ubt_ranks_barrier(ranks, NULL) < 0)
        return EXIT_TROUBLE;
    switch (settings->pattern) {
    case PATTERN_PAIRS:
    case PATTERN_RING:
    case PATTERN_INCAST:
        return run_pairs(settings, ranks, plan);

    case PATTERN_ALL_TO_ALL:
    case PATTERN_ALL_REDUCE:
    case PATTERN_ALL_GATHER:
    case PATTERN_REDUCE_SCATTER:
        return run_collective(settings, ranks, plan);
    }
    complain("this build cannot run --pattern %s", ubt_name_of(pattern_names(), settings->pattern));
    return EXIT_TROUBLE;
}

int run_pattern(struct settings *settings)
{
    int status;
    struct ubt_fabric *plan;
    struct ubt_ranks *ranks =
        join_ranks_with_plan(&settings->ends, settings->expect, &plan, &status);
    if (ranks)
        status = leave_ranks(ranks, run_on_ranks(settings, ranks, plan));
    ubt_fabric_free(plan);
    return status;
}
