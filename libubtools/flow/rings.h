/* Rings through a group of ranks. Not installed. */
#ifndef UBTOOLS_FLOW_RINGS_H
#define UBTOOLS_FLOW_RINGS_H

#include "flow/rank_graph.h"

struct rings {
    uint32_t count;
    uint32_t *ranks;  /* each ring's in turn. The caller frees it */
    uint32_t avoided; /* a link that is so slow that they do better without it, or UBT_NO_LINK */
};

/*
 * Lays one ring or more, and at most `most`, through the `members`, which it sorts.
 * Where direct links join ranks, the rings take those and share none. They go from one such island
 * to the next by whatever route there is. False if memory ran out.
 */
bool lay_rings(const struct rank_graph *graph, uint32_t *members, uint32_t count, uint32_t most,
               struct rings *rings);

#endif
