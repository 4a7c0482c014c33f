/* What ubping and ubperf share when they test pairs of hosts: the plan, progress, the verdict. */
#ifndef UBTOOLS_CMD_VERDICT_H
#define UBTOOLS_CMD_VERDICT_H

#include <ubtools/rounds.h>

#include "common/ends.h"

/* For --expect: a plan, a shape or a snapshot. The caller frees `*plan`, NULL if `expect` is. */
int load_plan(const char *expect, const struct source_settings *settings, struct ubt_fabric **plan,
              struct ubt_error *error);
/* The source of the plan's route tables, to be closed. NULL unless `expect` is a snapshot. */
struct ubt_source *open_routes(const char *expect, const struct source_settings *settings);
/* Gives those, if there are any, to a cluster that has all its hosts. */
int add_routes(struct ubt_cluster *cluster, const struct ubt_fabric *plan, const char *expect,
               const struct source_settings *settings, struct ubt_error *error);
/*
 * As join_ranks(). `expect` may be NULL, and only the host of rank 0 must have its file. The caller
 * frees `*plan` after it has left the ranks.
 */
struct ubt_ranks *join_ranks_with_plan(const struct end_settings *settings, const char *expect,
                                       struct ubt_fabric **plan, int *status);

struct rounds_progress {
    struct progress bar;
    const char *label; /* NULL shows nothing */
    int64_t end_ns;    /* by CLOCK_MONOTONIC, when the run is to be given up; 0 for never */
    const struct ubt_ranks *ranks; /* may be NULL */
};

/* Its context is a struct rounds_progress, whose bar the caller clears. */
ubt_round_watcher watch_rounds;

struct verdict {
    const struct ubt_cluster *cluster;
    struct ubt_suspects suspects;
};

/* Complains if it fails. Release the suspects either way. */
bool reach_verdict(struct verdict *verdict, struct ubt_cluster *cluster);
/* As a verdict needs them: in order, and both directions as one. */
void sort_bad_pairs(struct ubt_bad_pairs *bad);
/* What counts against two hosts, in either direction, as enum ubt_symptom. */
unsigned symptoms_of(const struct verdict *verdict, struct ubt_pair pair);
/* An object that has "from" and "target". */
json_object *describe_pair(const struct ubt_cluster *cluster, struct ubt_pair pair);
/* CSV has no place for the suspects, so beside it they go to stderr. */
void output_verdict(struct output *out, const struct verdict *verdict);

#endif
