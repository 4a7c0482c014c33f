#include <ubtools/histogram.h>

#include "base/util.h"

#include <math.h>

enum { STEPS = UBT_HISTOGRAM_STEPS, STEP_BITS = 7 };

void ubt_histogram_add(struct ubt_histogram *histogram, int64_t ns)
{
    uint64_t value = (uint64_t)MAX(ns, 0);
    uint64_t shift = (uint64_t)(63 - STEP_BITS - __builtin_clzll(value | STEPS));
    histogram->buckets[MIN(shift * STEPS + (value >> shift), UBT_HISTOGRAM_BUCKETS - 1)]++;
    ubt_spread_add(&histogram->spread, (int64_t)value);
}

int64_t ubt_bucket_start(size_t bucket)
{
    return (int64_t)(bucket < STEPS ? bucket : (STEPS + bucket % STEPS) << (bucket / STEPS - 1));
}

int64_t ubt_percentile(const struct ubt_histogram *histogram, double percent)
{
    const struct ubt_spread *spread = &histogram->spread;
    uint64_t rank = (uint64_t)ceil(percent / 100 * (double)spread->count - 1e-9);
    if (rank <= 1 || rank >= spread->count)
        return rank <= 1 ? spread->min : spread->max;
    size_t bucket = 0;
    for (uint64_t below = 0; (below += histogram->buckets[bucket]) < rank;)
        bucket++;
    int64_t middle = (ubt_bucket_start(bucket) + ubt_bucket_start(bucket + 1)) / 2;
    return MIN(MAX(middle, spread->min), spread->max);
}
