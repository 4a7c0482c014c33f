/* --pattern without a launcher: the flow model answers for soft-ub or for snapshots. */
#ifndef UBPERF_MODELLED_H
#define UBPERF_MODELLED_H

#include <ubtools/modelled_job.h>

#include "ubperf/ubperf.h"

/* What a modelled run gives a report, beside its figures. */
struct modelled {
    struct ubt_modelled_job *job;
    struct ubt_cluster *cluster; /* has the ranks' names */
    struct ubt_suspects suspects;
    char *method_remark, *limit_remark; /* each may be NULL */
};

bool is_modelled(const struct settings *settings);
/* Why the options do not suit a modelled run, or a measured one; or NULL. */
const char *find_modelled_flaw(const struct settings *settings);

/* Each returns the exit status. The last two take over `head`. */
int run_modelled(struct settings *settings);
int model_pairs(const struct settings *settings, struct modelled *modelled, json_object *head);
int model_collective(const struct settings *settings, struct modelled *modelled, json_object *head);

struct limit {
    uint32_t link; /* or UBT_NO_LINK */
    size_t count;  /* of links that limit as much */
    bool is_avoided;
};

/* Adds the member "limit". */
void put_limit(json_object *object, const struct ubt_modelled_job *job, struct limit limit);
/* A sentence that the caller frees, or NULL. */
char *tell_limit(const struct ubt_modelled_job *job, struct limit limit);
/* Adds how a collective is run at one size, and what limits it. */
void put_estimate(json_object *object, const struct ubt_modelled_job *job,
                  const struct ubt_collective_estimate *estimate);
/* For people: the limit, that the figures are modelled, and what the source does not tell. */
void output_model_remarks(struct output *out, const struct modelled *modelled);

#endif
