/* Spacing operations evenly in time, to limit the offered load. */
#ifndef UBTOOLS_BASE_PACE_H
#define UBTOOLS_BASE_PACE_H

#include "base/util.h"

#include <stdbool.h>

/* After a stall a sender catches up, but on no more than this. */
#define LONGEST_CATCH_UP_NS (100 * NS_PER_MS)

/* All zero sets no limit. Times are by the device's clock. */
struct pace {
    double gap_ns;
    int64_t start_ns;
    double next_ns; /* since the start, so that fractions of a nanosecond add up */
};

static inline double ns_at_rate(uint64_t bytes, uint64_t bits_per_second)
{
    return bits_per_second ? 8e9 * (double)bytes / (double)bits_per_second : 0;
}

/*
 * One of `count` senders that take turns, and together have an operation every `gap_ns`. The first
 * waits for a gap too, so that n operations take n gaps and the measured rate is the offered one.
 */
static inline struct pace begin_pace(int64_t now, double gap_ns, size_t turn, size_t count)
{
    return (struct pace){
        .gap_ns = gap_ns * (double)count, .start_ns = now, .next_ns = gap_ns * (double)(turn + 1)};
}

static inline int64_t next_turn_ns(const struct pace *pace)
{
    return pace->start_ns + (int64_t)pace->next_ns;
}

/* Counts an operation whose turn has come. The next one's is `gap_ns` later. */
static inline void use_turn(struct pace *pace, int64_t now, double gap_ns)
{
    double earliest = (double)(now - pace->start_ns - LONGEST_CATCH_UP_NS);
    pace->next_ns = MAX(pace->next_ns, earliest) + gap_ns;
}

/* For operations of one size: whether one may be posted now. If so, it is counted. */
static inline bool take_paced_turn(struct pace *pace, int64_t now)
{
    if (now < next_turn_ns(pace))
        return false;
    use_turn(pace, now, pace->gap_ns);
    return true;
}

#endif
