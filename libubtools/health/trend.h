/*
 * Whether one quantity is getting worse, from samples that come seconds or days apart, in constant
 * memory. Values are scaled so that more is worse, and 1 more is a decline (fabric/indicators.h).
 */
#ifndef UBTOOLS_HEALTH_TREND_H
#define UBTOOLS_HEALTH_TREND_H

#include <stdbool.h>
#include <stdint.h>

/* The samples since the value left its usual level. It is all zero while the value is there. */
struct excursion {
    int64_t start_ns;
    int64_t peak_ns;  /* when `climbed` last set its record */
    int64_t began_ns; /* of the worsening; 0 until the excursion has proved to be one */
    /* A straight line through the samples, weighted by time, in seconds from `start_ns`. */
    double seconds, mean_time, mean_value, time_squares, value_squares, products;
    float stair;   /* the value, as of its last notable change */
    float climbed; /* how much of the rise came gradually */
    float peak;
    uint16_t samples;  /* it stops counting at its maximum */
    uint16_t is_dated; /* `began_ns` comes from a line that fitted */
};

/* Starts as all zero. A state file holds these bytes, so a change needs a new TREND_FORMAT. */
struct trend {
    int64_t time_ns; /* of the latest sample */
    float latest, previous;
    float smooth; /* without spikes and noise, and so a sample late */
    float noise;
    float level, level_seconds; /* the usual value, and for how long it was seen */
    struct excursion excursion;
};

struct trend_sample {
    int64_t time_ns;
    float value;
    float decline;  /* the rise that counts: 1, or less for a quantity that is near its limit */
    bool was_down;  /* since the sample before, so that somebody may have mended the link */
    float headroom; /* by how much the usual value is better than `level`, which has a floor */
};

/* A sample that is no later than the latest is passed over, unless the clock was set far back. */
void add_sample(struct trend *trend, const struct trend_sample *sample);

static inline bool is_calm(const struct trend *trend)
{
    return !trend->excursion.start_ns;
}

bool is_worsening(const struct trend *trend);
/* When it will reach `limit`; 0 if it is there already, or does not follow a straight line. */
int64_t time_of_reaching(const struct trend *trend, double limit);

#endif
