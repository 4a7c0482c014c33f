/*
 * The fewest groups that explain one symptom, by maximum likelihood with a cost for each.
 *
 * A group at fault has a rate. A pair's hazard is the sum of those rates, each times the group's
 * share of the pair, and the pair is bad with the probability 1 - exp(-hazard). So good pairs enter
 * the likelihood only as one sum for each group, and a search need look at the bad ones alone.
 * For loss, a pair's hazard also grows with the echoes that it sent.
 */
#ifndef UBTOOLS_CLUSTER_MODEL_H
#define UBTOOLS_CLUSTER_MODEL_H

#include "cluster/groups.h"

enum row_state { ROW_GOOD, ROW_BAD, ROW_UNMEASURED };

struct estimate {
    bool was_blamed; /* for another symptom, so that it costs nothing. The caller sets it. */
    bool is_blamed;
    double rate;
    /* A blamed group in whose place this one would do about as well, or NOTHING. */
    uint32_t rival_of;

    double good_pairs; /* its shares of them, added up */
    size_t bad_rows;
    bool has_no_good_pair;
    size_t overlap; /* while one group is reviewed: the bad rows that this one has of those */
};

struct model {
    const struct groups *groups;
    struct estimate *estimates; /* for each group */
    uint8_t *states;            /* enum row_state, for each row. The caller sets them. */
    double *weights;            /* for each row: its echoes, or 1 */
    double *hazards;            /* for each row */
    struct ranked_group *ranking;
    double cost;
    bool by_echoes;
    bool is_exact; /* only groups that have no good pair may be blamed */
};

/* Release it also after a failure. */
int init_model(struct model *model, const struct groups *groups, struct ubt_error *error);
void free_model(struct model *model);

void fit_model(struct model *model, bool by_echoes);
/* The group that most likely made a row bad. */
uint32_t likeliest_group(const struct model *model, uint32_t row);

#endif
