/* What the planners of collectives share. Not installed. */
#ifndef UBTOOLS_FLOW_COLLECTIVE_PLAN_H
#define UBTOOLS_FLOW_COLLECTIVE_PLAN_H

#include "flow/grid.h"
#include "flow/rates.h"
#include "flow/stand_ins.h"

struct planner {
    struct ubt_model *model;
    const struct ubt_collective_job *job;
    struct rank_graph graph; /* by direct links */
    struct stand_ins *stand_ins;
    struct ubt_error *error;
};

/* One way to run a job. */
struct way {
    struct ubt_collective_estimate estimate; /* but for what depends on the size */
    double *loads;                           /* for each link, as a share of the size */
    uint32_t avoided;                        /* as in struct rings */
    double ns_per_byte;
};

/* What a link delivers, in bits a second. */
static inline double goodput_of(const struct ubt_model_link *link)
{
    return link->bits_per_second * goodput_share(link->loss);
}

/*
 * These add to a way's loads, which start as zeros, and set its latency. Each returns 1, or 0 if
 * the routes do not allow that way, or -1.
 */
int plan_rings(const struct planner *planner, const struct grid *grid, struct way *way);
/* With a NULL grid, each rank sends straight to each other. */
int plan_all_to_all(const struct planner *planner, const struct grid *grid, struct way *way);

#endif
