#include <ubtools/times.h>

#include "base/util.h"

#include <stdlib.h>

struct ubt_times ubt_times_of_histogram(const struct ubt_histogram *histogram)
{
    return (struct ubt_times){.spread = histogram->spread,
                              .p50 = ubt_percentile(histogram, 50),
                              .p90 = ubt_percentile(histogram, 90),
                              .p99 = ubt_percentile(histogram, 99),
                              .p999 = ubt_percentile(histogram, 99.9),
                              .p9999 = ubt_percentile(histogram, 99.99)};
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The least sample that so many in 10,000 do not exceed. */
static int64_t quantile(const int64_t *sorted, size_t count, size_t parts)
{
    return sorted[howmany(count * parts, 10000) - 1];
}

struct ubt_times ubt_times_of_samples(int64_t *samples_ns, size_t count)
{
    if (!count)
        return (struct ubt_times){0};
    qsort(samples_ns, count, sizeof *samples_ns, by_time);
    struct ubt_times times = {.p50 = quantile(samples_ns, count, 5000),
                              .p90 = quantile(samples_ns, count, 9000),
                              .p99 = quantile(samples_ns, count, 9900),
                              .p999 = quantile(samples_ns, count, 9990),
                              .p9999 = quantile(samples_ns, count, 9999)};
    for (size_t i = 0; i < count; i++)
        ubt_spread_add(&times.spread, samples_ns[i]);
    return times;
}
