/* What is reported of a set of times, in a few bytes, where a histogram takes 36 KiB. */
#ifndef UBTOOLS_TIMES_H
#define UBTOOLS_TIMES_H

#include <ubtools/histogram.h>

UBT_BEGIN_DECLS

/* Without samples, all is zero. */
struct ubt_times {
    struct ubt_spread spread;
    int64_t p50, p90, p99, p999, p9999; /* as by ubt_percentile() */
};

/* Goes through the buckets once for each percentile. */
struct ubt_times ubt_times_of_histogram(const struct ubt_histogram *histogram);
/* Sorts the samples in place. The percentiles are exact. */
struct ubt_times ubt_times_of_samples(int64_t *samples_ns, size_t count);

UBT_END_DECLS

#endif
