/* The search for Hamiltonian cycles that share no arc. Not installed. */
#ifndef UBTOOLS_FLOW_CYCLES_H
#define UBTOOLS_FLOW_CYCLES_H

#include "flow/rank_graph.h"

struct cycles {
    uint32_t count;
    uint32_t *ranks;        /* each cycle's in turn. The caller frees it */
    double bits_per_second; /* the sum over the cycles of their slowest arcs */
};

/*
 * Finds up to `most` cycles through all of a graph's ranks, by arcs of `least_rate` or more. It is
 * a random search with a fixed seed and a bound on its steps, so it may find fewer than there are.
 * False if memory ran out.
 */
bool find_cycles(const struct rank_graph *graph, double least_rate, uint32_t most,
                 struct cycles *cycles);

#endif
