/*
 * Usage: trends SHAPE SEED INTERVAL HEALTHY RAMP ber|light. Plays that weather (rounds/weather.h),
 * and prints the score as JSON.
 */
#include <ubtools/parse.h>

#include "rounds/weather.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void print_share(const char *key, double share)
{
    if (isnan(share))
        printf(", \"%s\": null", key);
    else
        printf(", \"%s\": %.3f", key, share);
}

int main(int argc, char **argv)
{
    struct weather weather = {0};
    if (argc != 7 || !ubt_parse_number(argv[2], &weather.seed) ||
        !ubt_parse_duration(argv[3], &weather.interval_ns) || !weather.interval_ns ||
        !ubt_parse_duration(argv[4], &weather.healthy_ns) ||
        !ubt_parse_duration(argv[5], &weather.ramp_ns)) {
        fputs("usage: trends SHAPE SEED INTERVAL HEALTHY RAMP ber|light\n", stderr);
        return 2;
    }
    weather.shape = argv[1];
    weather.fades = strcmp(argv[6], "light") == 0;
    struct weather_score score = play_weather(&weather);
    printf("{\"links\": %zu, \"looks\": %zu, \"false_warnings\": %zu, \"interruptions\": %zu",
           score.links, score.looks, score.false_warnings, score.interruptions);
    print_share("warned", score.warned);
    print_share("began", score.began);
    printf(", \"ended\": %s}\n", score.ended ? "true" : "false");
    return 0;
}
