/* A moment in the past, as people type it. */
#ifndef UBCTL_HISTORY_SINCE_H
#define UBCTL_HISTORY_SINCE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * So long ago (12h, "2 weeks ago"), today, yesterday, the latest such time of day (14:30), @SECONDS
 * since 1970, or a date with its year first, with or without a time. That is local unless it names
 * its offset.
 */
bool parse_past_time(const char *text, int64_t *time_ns);

#endif
