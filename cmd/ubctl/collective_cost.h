/* An all-reduce and an all-to-all by the flow model: their times, and what losing links costs. */
#ifndef UBCTL_COLLECTIVE_COST_H
#define UBCTL_COLLECTIVE_COST_H

#include <ubtools/impact.h>

#include "ubctl/ubctl.h"

enum { COSTED_ALL_REDUCE, COSTED_ALL_TO_ALL, COSTED_COLLECTIVES };

struct collective_cost {
    const char *pattern;  /* NULL if costs were not asked for */
    const char *left_out; /* why there are no figures, or NULL */
    bool would_take_long; /* that is why */
    double before, after; /* bus bandwidth; 0 if it cannot run */
    double time_ns;       /* from find_collective_times() alone */
};

struct collective_costs {
    struct collective_cost items[COSTED_COLLECTIVES];
    uint32_t ranks;
    size_t assumed_links; /* whose speed is unknown */
};

/* It may survey all of the context's fabric. Returns 0, or -1 with the context's error. */
int find_collective_costs(struct context *context, const struct ubt_removal *removal,
                          struct collective_costs *costs);
/* For the context's fabric as it is, which needs its port details. It returns as that does. */
int find_collective_times(struct context *context, uint64_t bytes, bool may_take_long,
                          struct collective_costs *costs);
/* Adds the list "collectives". */
void put_collective_costs(json_object *object, const struct collective_costs *costs);
/* Lines for people, which the caller frees. */
GPtrArray *tell_collective_costs(const struct collective_costs *costs);

#endif
