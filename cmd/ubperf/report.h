/* Results as text, JSON or CSV, and the limits on them. */
#ifndef UBPERF_REPORT_H
#define UBPERF_REPORT_H

#include "ubperf/baseline.h"

struct report {
    const struct settings *settings;
    const struct ends *ends;
    struct output out;
    bool begun, at_fault;
    json_object *results; /* those that wait to be printed */
    bool streams_results;
    /* Counts of all results so far. */
    size_t count, too_slow, too_late, corrupted, lost, duplicated;
    struct comparison comparison;
};

/* Lines that are printed as they come. Times are by the device's clock. */
void report_interval(struct report *report, const struct test *test, int64_t from_ns, int64_t to_ns,
                     const struct ubt_histogram *rtt);
/*
 * Counts a result's faults, and adds "missed" to it. `rtt_ns` is the percentile that --max-latency
 * holds, or negative if it is unknown. Returns whether a limit is missed.
 */
bool hold_to_limits(struct report *report, json_object *result, int64_t rtt_ns);
/* Says how the results so far stand to the limits, and sets `at_fault`. */
void judge_results(struct report *report);
/* Takes over a result, adds its times, and holds it against the limits. */
void report_result(struct report *report, json_object *result, const struct ubt_histogram *rtt);
/*
 * For any number of results, in place of keeping them for finish_report(). After this, JSON and CSV
 * print each as it is reported. Text, whose table must be kept to be laid out, shows the first
 * thousand and as many more that miss a limit. Takes over `head`. end_results() returns the exit
 * status.
 */
void begin_results(struct report *report, json_object *head, const char *title);
int end_results(struct report *report);
/* Takes over `head`. `failure` may be NULL. Returns the exit status. */
int finish_report(struct report *report, json_object *head, const char *title, const char *failure);

#endif
