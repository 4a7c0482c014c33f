/* The dimensions that a job's ranks have, if they form a grid. Not installed. */
#ifndef UBTOOLS_FLOW_GRID_H
#define UBTOOLS_FLOW_GRID_H

#include "flow/rank_graph.h"

enum { MOST_DIMENSIONS = 16 };

/* A cell's number is the sum of its coordinates times the strides. */
struct grid {
    uint32_t dimensions; /* 0 if the ranks form no grid */
    uint32_t sizes[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
    uint32_t cell_count; /* more than there are ranks, if it has holes */
    uint32_t *rank_at;   /* for each cell; NOBODY in a hole. The caller frees it */
};

/*
 * Finds meshes and tori, also with links and nodes missing. Several that have one shape and are not
 * linked directly, such as racks, make a last dimension. A rank without arcs, such as a spare,
 * fills a hole. The time grows with the ranks times the square of their arcs. False if memory ran
 * out.
 */
bool find_grid(const struct rank_graph *graph, struct grid *grid);
/* One dimension, with the ranks in their order. */
bool make_single_line(uint32_t ranks, struct grid *grid);

static inline uint32_t coordinate_of(const struct grid *grid, uint32_t cell, uint32_t dimension)
{
    return cell / grid->strides[dimension] % grid->sizes[dimension];
}

#endif
