#include <ubtools/variation.h>

#include <math.h>

enum { LEAST_SLICES = 3, DEVIATIONS = 2 };
#define LARGEST_SPREAD 0.2
/* The 90th percentile of a normal distribution, in standard deviations. */
#define NORMAL_P90 1.2816

static struct ubt_slice_end start_of(const struct ubt_slices *slices, size_t index)
{
    return index ? slices->ends[index - 1] : (struct ubt_slice_end){0};
}

void ubt_slices_note(struct ubt_slices *slices, int64_t elapsed_ns, uint64_t done)
{
    struct ubt_slice_end start = start_of(slices, slices->count);
    if (done <= start.done || elapsed_ns - start.elapsed_ns <= slices->least_ns)
        return;
    slices->ends[slices->count++] = (struct ubt_slice_end){.elapsed_ns = elapsed_ns, .done = done};
    if (slices->count < UBT_MOST_SLICES)
        return;
    slices->count = UBT_MOST_SLICES / 2;
    for (size_t i = 0; i < slices->count; i++)
        slices->ends[i] = slices->ends[2 * i + 1];
    slices->least_ns = elapsed_ns / (UBT_MOST_SLICES / 2);
}

double ubt_slices_spread(const struct ubt_slices *slices)
{
    if (slices->count < LEAST_SLICES)
        return NAN;
    struct ubt_slice_end last = slices->ends[slices->count - 1];
    double mean = (double)last.done / (double)last.elapsed_ns;
    double variance = 0;
    for (size_t i = 0; i < slices->count; i++) {
        struct ubt_slice_end start = start_of(slices, i);
        double length_ns = (double)(slices->ends[i].elapsed_ns - start.elapsed_ns);
        double deviation = (double)(slices->ends[i].done - start.done) / length_ns - mean;
        variance += deviation * deviation * length_ns / (double)last.elapsed_ns;
    }
    return sqrt(variance) / mean;
}

double ubt_percentile_spread(double p50, double p90)
{
    return p50 > 0 && p90 >= p50 ? (p90 - p50) / p50 / NORMAL_P90 : NAN;
}

double ubt_allowed_factor(double spread, double other_spread, double least_factor)
{
    if (isnan(spread) && isnan(other_spread))
        return least_factor;
    double first = fmin(isnan(spread) ? other_spread : spread, LARGEST_SPREAD);
    double second = fmin(isnan(other_spread) ? spread : other_spread, LARGEST_SPREAD);
    return fmax(exp(DEVIATIONS * hypot(first, second)), least_factor);
}
