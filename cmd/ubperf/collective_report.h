/* A collective's results as text, JSON or CSV, however they were come by. */
#ifndef UBPERF_COLLECTIVE_REPORT_H
#define UBPERF_COLLECTIVE_REPORT_H

#include <ubtools/collectives.h>

#include "ubperf/modelled.h"

struct collective_report {
    const struct settings *settings;
    bool simulated;
    bool is_complete;    /* else no limit is shown to be met */
    const char *failure; /* why not all sizes were measured, or NULL */
    uint32_t ranks;
    struct ubt_collective_result results[MOST_SIZES];
    size_t result_count;

    /* The ranks as hosts, with their neighbours' tests; and those tests. Each may be NULL. */
    struct ubt_cluster *cluster;
    const struct ubt_neighbour *neighbours;
    size_t neighbour_count;

    /* In their place, if the results are modelled: the suspects, and an estimate for each result.
     */
    const struct modelled *modelled;
    const struct ubt_collective_estimate *estimates;
};

enum ubt_collective collective_of(enum pattern pattern);
/* Stores the sizes that the settings come to on so many ranks, each once. Returns their number. */
size_t collective_sizes(const struct settings *settings, uint32_t ranks, uint64_t *sizes);
/* Takes over `head`, the document's first members. Returns the exit status. */
int report_collective(const struct collective_report *report, json_object *head);

#endif
