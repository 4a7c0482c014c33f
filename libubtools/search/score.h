/* What shapes are compared by: their scores, and a quick estimate of them. */
#ifndef UBTOOLS_SEARCH_SCORE_H
#define UBTOOLS_SEARCH_SCORE_H

#include <ubtools/search.h>

#include "fabric/layers.h"

enum { LONGEST_TOPOLOGY = 2048 };

enum objective { COST, ALL_TO_ALL, MEAN_PATH, AFTER_FAILURE, OBJECTIVES };

/*
 * Less is better. ALL_TO_ALL counts the pairs whose data the busiest link carries. They are floats,
 * so that sums taken in another order still come out equal.
 */
struct score {
    float objectives[OBJECTIVES];
    /*
     * Nodes that cannot be reached, and switches that carry nothing, which would only pad the mean
     * over failures. A shape that has any is of no use.
     */
    uint32_t flaws;
};

/* Cutting off a single pair is worse than the longest mean path that there can be. */
static inline float score_after_failure(double mean_path, double pairs_cut_off)
{
    return (float)(pairs_cut_off > 0 ? UBT_MAX_PLANNED_NODES + pairs_cut_off : mean_path);
}

struct estimate {
    struct score score;
    uint64_t links, cost;
    uint64_t work; /* about the number of times that it looked at a link */
};

/*
 * estimate.c: scores a shape from one endpoint of each kind, which is exact where those of a kind
 * are symmetric. Returns -1 if memory ran out.
 */
int estimate_shape(const struct layers *shape, uint32_t radix, struct estimate *estimate,
                   struct ubt_error *error);

#endif
