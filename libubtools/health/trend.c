/*
 * A median of three takes out spikes, and an average takes out noise. What is left is compared with
 * its usual level. A rise from there counts stair by stair, and no stair for more than a third of a
 * decline, so that a burst or a single jump is no trend, however high it is.
 */
#include "health/trend.h"

#include "base/util.h"

#include <math.h>

#define HOUR_NS (3600 * NS_PER_S)
#define DAY_NS (24 * HOUR_NS)

/* As shares of a decline. */
#define STAIR 0.25F
#define HIGHEST_STAIR 0.34F
#define SUDDEN_FALL 0.75F
#define DAILY_SWING 0.5F
#define ROUNDING 0.001F

/* The share of the samples' variance that a line must explain. Over a week, swings cancel out. */
#define GOOD_FIT 0.8
#define GOOD_FIT_OVER_A_WEEK 0.4

enum {
    NOISE_SAMPLES = 32,
    SMOOTHED_SAMPLES = 8,
    BEYOND_NOISE = 6, /* times `noise`, which is about half a standard deviation */
    SETTLED_SAMPLES = 30,
    STEADY_DAYS = 7,
};

static float median_of(float a, float b, float c)
{
    return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}

static double seconds_of(int64_t ns)
{
    return (double)ns / 1e9;
}

static void begin_anew(struct trend *trend, float level)
{
    trend->level = level;
    trend->level_seconds = 0;
    trend->excursion = (struct excursion){0};
}

/* A steady rise has no noise by this measure, so it is followed without delay. */
static void smoothen(struct trend *trend, float value)
{
    float median = median_of(trend->previous, trend->latest, value);
    float change = median - trend->smooth;
    bool is_noise = fabsf(change) < BEYOND_NOISE * trend->noise;
    trend->smooth += is_noise ? change / SMOOTHED_SAMPLES : change;
    trend->noise +=
        (fminf(fabsf(trend->latest - median), STAIR * 2) - trend->noise) / NOISE_SAMPLES;
    trend->previous = trend->latest;
    trend->latest = value;
}

static void add_to_level(struct trend *trend, double value, double seconds)
{
    double total = trend->level_seconds + seconds;
    trend->level += (float)((value - trend->level) * seconds / total);
    trend->level_seconds = (float)total;
}

/* Welford's update. */
static void add_to_line(struct excursion *excursion, int64_t time_ns, double value, double seconds)
{
    double time = seconds_of(time_ns - excursion->start_ns);
    double time_offset = time - excursion->mean_time;
    double value_offset = value - excursion->mean_value;
    excursion->seconds += seconds;
    excursion->mean_time += time_offset * seconds / excursion->seconds;
    excursion->mean_value += value_offset * seconds / excursion->seconds;
    excursion->time_squares += seconds * time_offset * (time - excursion->mean_time);
    excursion->value_squares += seconds * value_offset * (value - excursion->mean_value);
    excursion->products += seconds * time_offset * (value - excursion->mean_value);
    if (excursion->samples < UINT16_MAX)
        excursion->samples++;
}

/* In seconds from the excursion's start; NAN unless the samples rise along a line. */
static double line_reaches(const struct excursion *excursion, double value)
{
    double products = excursion->products;
    double fit = excursion->seconds > seconds_of(7 * DAY_NS) ? GOOD_FIT_OVER_A_WEEK : GOOD_FIT;
    if (products <= 0 ||
        products * products < fit * excursion->time_squares * excursion->value_squares)
        return NAN;
    return excursion->mean_time +
           (value - excursion->mean_value) * excursion->time_squares / products;
}

static void climb(struct trend *trend, int64_t time_ns, float decline)
{
    struct excursion *excursion = &trend->excursion;
    float change = trend->smooth - excursion->stair;
    if (fabsf(change) < STAIR * decline)
        return;
    excursion->stair = trend->smooth;
    excursion->climbed += copysignf(fminf(fabsf(change), HIGHEST_STAIR * decline), change);
    excursion->climbed = median_of(0, excursion->climbed, trend->smooth - trend->level);
    if (excursion->climbed > excursion->peak + STAIR * decline / 2) {
        excursion->peak = excursion->climbed;
        excursion->peak_ns = time_ns;
    }
}

/* A rise that takes hours and has not yet outlasted a night may be the day's warmth. */
static bool has_declined(const struct trend *trend, float decline)
{
    const struct excursion *excursion = &trend->excursion;
    int64_t age_ns = trend->time_ns - excursion->start_ns;
    bool may_be_daily = age_ns > HOUR_NS / 2 && age_ns < DAY_NS;
    float climbed = excursion->climbed + trend->smooth - excursion->stair;
    float needed = may_be_daily ? decline * (1 + DAILY_SWING) : decline;
    return excursion->peak > 2 * HIGHEST_STAIR * decline + ROUNDING && climbed > needed - ROUNDING;
}

/* It began before it was noticed: where its line leaves the usual value. */
static void date_beginning(struct trend *trend, float headroom)
{
    struct excursion *excursion = &trend->excursion;
    double seconds = line_reaches(excursion, trend->level - headroom);
    excursion->began_ns = excursion->start_ns;
    if (isnan(seconds))
        return;
    excursion->began_ns += llround(1e9 * fmax(fmin(seconds, 0), -trend->level_seconds));
    excursion->is_dated = true;
}

/* Whether the value has stood long enough to be the link's usual one. */
static bool has_settled(const struct trend *trend, float decline)
{
    const struct excursion *excursion = &trend->excursion;
    int64_t steady_ns = trend->time_ns - excursion->peak_ns;
    if (excursion->samples < SETTLED_SAMPLES)
        return false;
    /* The level rests on a few samples, which were not like the many since. */
    if (!excursion->began_ns && excursion->peak <= HIGHEST_STAIR * decline &&
        excursion->mean_value - trend->level > 2 * STAIR * decline &&
        excursion->seconds > 10 * trend->level_seconds)
        return true;
    return excursion->stair - trend->level >= decline && steady_ns > STEADY_DAYS * DAY_NS &&
           steady_ns > excursion->peak_ns - excursion->start_ns;
}

/* A repair need not restore the usual value exactly. The end of a burst leaves most of the rise. */
static bool is_repair(const struct trend *trend, float from, float to)
{
    double left = fmax((trend->excursion.mean_value - trend->level) / 2, STAIR);
    return trend->excursion.began_ns && to < from - SUDDEN_FALL && to - trend->level < left;
}

static void follow(struct trend *trend, const struct trend_sample *sample)
{
    struct excursion *excursion = &trend->excursion;
    int64_t time_ns = trend->time_ns; /* of the sample before, which is what the median gives */
    double seconds = seconds_of(sample->time_ns - time_ns);
    float before = trend->smooth;
    trend->time_ns = sample->time_ns;
    smoothen(trend, sample->value);
    float rise = trend->smooth - trend->level;
    if (rise < -1) {
        begin_anew(trend, trend->smooth);
    } else if (is_repair(trend, before, trend->smooth)) {
        *excursion = (struct excursion){0};
    } else if (rise < (is_calm(trend) ? STAIR : STAIR / 2) * sample->decline) {
        /* A swing is part of what is usual, and a fault that was mended is not. */
        if (!is_calm(trend) && excursion->mean_value - trend->level < 1 && !excursion->began_ns)
            add_to_level(trend, excursion->mean_value, excursion->seconds);
        add_to_level(trend, trend->smooth, seconds);
        *excursion = (struct excursion){0};
    } else {
        if (is_calm(trend))
            *excursion = (struct excursion){.start_ns = time_ns, .stair = trend->level};
        add_to_line(excursion, time_ns, trend->smooth, seconds);
        climb(trend, time_ns, sample->decline);
        if (!excursion->is_dated && (excursion->began_ns || has_declined(trend, sample->decline)))
            date_beginning(trend, sample->headroom);
        if (has_settled(trend, sample->decline))
            begin_anew(trend, excursion->stair);
    }
}

/* A link that comes back much better was mended. One that was calm and is much worse is another. */
static bool is_other_link(const struct trend *trend, const struct trend_sample *sample)
{
    float change = sample->value - trend->smooth;
    return sample->was_down && (change < -SUDDEN_FALL || (is_calm(trend) && change > 1));
}

void add_sample(struct trend *trend, const struct trend_sample *sample)
{
    int64_t before_ns = trend->time_ns;
    float value = sample->value;
    if (!before_ns || sample->time_ns < before_ns - HOUR_NS || is_other_link(trend, sample)) {
        *trend = (struct trend){.time_ns = sample->time_ns,
                                .latest = value,
                                .previous = value,
                                .smooth = value,
                                .level = value};
    } else if (sample->time_ns > before_ns) {
        follow(trend, sample);
    }
}

bool is_worsening(const struct trend *trend)
{
    /* The median would take another sample to follow a repair. */
    return trend->excursion.began_ns && !is_repair(trend, trend->smooth, trend->latest);
}

int64_t time_of_reaching(const struct trend *trend, double limit)
{
    const struct excursion *excursion = &trend->excursion;
    double age = seconds_of(trend->time_ns - excursion->start_ns);
    double seconds = line_reaches(excursion, limit);
    /* A value that has stopped rising falls behind its line. */
    double lag = age - line_reaches(excursion, trend->latest);
    if (trend->latest >= limit || !(seconds > age && seconds < 10 * age && fabs(lag) < age / 3))
        return 0;
    return excursion->start_ns + llround(1e9 * fmin(seconds, 1e9));
}
