/* What the parts of a collective's run share. */
#ifndef UBTOOLS_CLUSTER_COLLECTIVE_RUN_H
#define UBTOOLS_CLUSTER_COLLECTIVE_RUN_H

#include "cluster/collective_steps.h"

/* Twice what the software endpoint takes to give up on a peer, so that its reason comes first. */
enum { STALL_S = 8 };

struct ubt_collective_run {
    struct ubt_ranks *ranks;
    struct ubt_collective_options options;
    struct peers peers;
    struct operation operation;
    int64_t heard_ns; /* when the latest completion came */
    struct ubt_neighbour *neighbours;
};

/* Waits briefly for completions. Returns 1, or 0 if none has come for STALL_S, or -1. */
int await_completions(struct ubt_collective_run *run, struct ubt_error *error);
/* Ends the run of all ranks for this one's `error`, which then says so. Returns -1. */
int fail_all_ranks(struct ubt_collective_run *run, struct ubt_error *error);
/* Each rank's piece, in an array to free; or NULL. */
void *gather_from_ranks(struct ubt_collective_run *run, const void *own, size_t size,
                        struct ubt_error *error);

#endif
