/* --pattern pairs, ring and incast: what a test between two hosts gives, and how it is shown. */
#ifndef UBPERF_PAIRS_H
#define UBPERF_PAIRS_H

#include <ubtools/rounds.h>
#include <ubtools/times.h>

#include "ubperf/modelled.h"
#include "ubperf/outcome.h"
#include "ubperf/ubperf.h"

struct size_result {
    struct outcome outcome;
    struct ubt_times rtt;
    int64_t limited_rtt_ns; /* the percentile that --max-latency holds */
    uint64_t packets;       /* of data, warm-up included; 0 if the device does not tell */
    double cpu_wait;        /* the share of the time that the busier end waited for a CPU */
};

/* One direction of one pair. It holds no pointer, since it travels between ranks. */
struct pair_result {
    struct ubt_pair hosts;
    unsigned attempt;
    char failure[200];
    size_t size_count; /* of the settings' sizes, all up to a failure */
    struct size_result sizes[];
};

static inline size_t pair_result_size(const struct settings *settings)
{
    return sizeof(struct pair_result) + settings->size_count * sizeof(struct size_result);
}

/* Which of the settings' sizes pairs are judged by: the largest, or for latency the smallest. */
size_t judged_size(const struct settings *settings);
enum ubt_schedule schedule_of(const struct settings *settings);
bool tests_both_ways(const struct settings *settings);
/* Tells the cluster of a result. */
int add_to_cluster(struct ubt_cluster *cluster, const struct settings *settings,
                   const struct pair_result *result, struct ubt_error *error);
/*
 * Finds the suspects and prints all, whoever measured it. `results` has each struct pair_result in
 * the order in which it came. It takes over `head`. Returns the exit status.
 */
int report_pairs(const struct settings *settings, const struct ubt_device_facts *facts,
                 struct ubt_cluster *cluster, const GPtrArray *results, json_object *head);
/* The same with suspects that are known. `bad_pairs` has a struct ubt_bad_pair for each direction.
 */
int report_modelled_pairs(const struct settings *settings, const struct ubt_device_facts *facts,
                          const struct modelled *modelled, GArray *bad_pairs,
                          const GPtrArray *results, json_object *head);

/* Measures and reports, as one of a launcher's ranks. Returns the exit status. */
int run_pairs(struct settings *settings, struct ubt_ranks *ranks, const struct ubt_fabric *plan);

#endif
