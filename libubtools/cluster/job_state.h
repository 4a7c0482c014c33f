/* What the parts of a modelled job share. Not installed. */
#ifndef UBTOOLS_CLUSTER_JOB_STATE_H
#define UBTOOLS_CLUSTER_JOB_STATE_H

#include <ubtools/modelled_job.h>

enum { MOST_UNROUTED_PAIRS = 8 };

struct ubt_job_state {
    const struct ubt_fabric *plan; /* or NULL */
    struct ubt_fabric *named;      /* the nodes that the source has names for */
    struct ubt_routes *tables;     /* for each node, or NULL */
    uint16_t *ports;               /* room for those of any one node */
    /* Of ranks between which the tables fail. The first few are kept, as nodes. */
    size_t unrouted_count;
    struct ubt_pair unrouted[MOST_UNROUTED_PAIRS];
};

/* job_ranks.c: fills in the ranks and the absent ones. It goes by shortest paths. */
int choose_ranks(struct ubt_modelled_job *job, const char *nodes, struct ubt_error *error);
/*
 * job_reach.c: ranks that the model's routes do not join to the others become absent ones. Single
 * pairs that they fail are noted.
 */
int check_reach(struct ubt_modelled_job *job, struct ubt_error *error);

#endif
