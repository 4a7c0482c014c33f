/* How much a measurement varied while it ran, and whether two measurements differ by more. */
#ifndef UBTOOLS_VARIATION_H
#define UBTOOLS_VARIATION_H

#include <ubtools/version.h>

#include <stddef.h>
#include <stdint.h>

UBT_BEGIN_DECLS

enum { UBT_MOST_SLICES = 8 };

/*
 * A run's progress, in 4 to 7 slices of time once it is long enough. More would take completions
 * that come in bursts for a rate that varies. Starts as all zero.
 */
struct ubt_slices {
    size_t count;
    int64_t least_ns; /* the length of a new slice */
    struct ubt_slice_end {
        int64_t elapsed_ns;
        uint64_t done;
    } ends[UBT_MOST_SLICES];
};

/* Notes that `done` operations had completed after `elapsed_ns`. It is cheap enough for each. */
void ubt_slices_note(struct ubt_slices *slices, int64_t elapsed_ns, uint64_t done);
/* The standard deviation of the slices' rates over their mean; NAN with fewer than three. */
double ubt_slices_spread(const struct ubt_slices *slices);
/* The same measure for round trips, from two of their percentiles, so that outliers do not count.
 */
double ubt_percentile_spread(double p50, double p90);

/*
 * The factor by which one of two runs of the same thing may be worse than the other: two standard
 * deviations of their ratio, and at least `least_factor`. A spread that is NAN is taken to be like
 * the other, and none counts for more than 0.2, so that no noise excuses a factor of 1.8.
 */
double ubt_allowed_factor(double spread, double other_spread, double least_factor);

UBT_END_DECLS

#endif
