/*
 * Days of looks at a software fabric whose healthy links behave as real ones are reported to: each
 * has its own error rate and light, with noise, a daily swing, spikes, bursts and changing load.
 * One link may get worse on top of that. It runs on the rounds' clock.
 */
#ifndef UBTOOLS_TESTS_WEATHER_H
#define UBTOOLS_TESTS_WEATHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct weather {
    const char *shape;
    uint64_t seed;
    int64_t interval_ns; /* between looks */
    int64_t healthy_ns;  /* how long all links are healthy */
    int64_t ramp_ns;     /* then one takes this long to reach its limit; 0 if none does */
    bool fades;          /* its light, and not its error rate */
};

/* Times are from the ramp's start, as shares of its length; NAN for what did not happen. */
struct weather_score {
    size_t links, looks;
    size_t false_warnings; /* looks at which a healthy link was said to get worse */
    size_t interruptions;  /* of the true warning, before the limit */
    double warned, began;  /* the first warning, and the beginning that the last one gave */
    bool ended;            /* at the first look after the repair */
};

struct weather_score play_weather(const struct weather *weather);

#endif
