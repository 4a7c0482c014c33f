/* Holding results to those of earlier runs, for --baseline. */
#ifndef UBPERF_BASELINE_H
#define UBPERF_BASELINE_H

#include "ubperf/ubperf.h"

/* For a table whose items hold_to_baseline() has seen. */
#define BASELINE_COLUMNS                                                                           \
    {"baseline.change_percent", "CHANGE", IF_KNOWN},                                               \
        {"baseline.allowed_percent", "ALLOWED", IF_KNOWN},                                         \
    {                                                                                              \
        "baseline.regressed", "REGRESSED", IF_ANY                                                  \
    }

/*
 * Reads the files of --baseline, and checks that they are of the test that the settings ask for, as
 * far as that is known before it runs. It sets the settings' `baseline`, if there are files.
 */
int read_baseline(struct settings *settings, struct ubt_error *error);
void free_baseline(struct baseline *baseline);

/* Adds "spread_percent" to a result, for later runs to be held to. */
void put_relative_spread(json_object *result, double spread);

struct comparison {
    bool is_wanted;
    size_t compared, regressed;
    size_t unmatched;       /* results that the baseline lacks */
    char worst[300];        /* the largest regression, in words */
    struct ubt_error error; /* has a code if the baseline is of another test */
};

/*
 * Adds "baseline" to each of the results or pairs that the baseline has too, and to the document's
 * `head`, which says what test it is. With a NULL baseline it does nothing.
 */
struct comparison hold_to_baseline(const struct baseline *baseline, bool simulated,
                                   json_object *head, json_object *items);
/* Says how it came out, and returns the exit status. A run that is not complete cannot pass. */
int judge_comparison(struct output *out, const struct comparison *comparison, bool is_complete);

#endif
