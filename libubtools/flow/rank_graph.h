/* Which ranks of a job are next to each other. Not installed. */
#ifndef UBTOOLS_FLOW_RANK_GRAPH_H
#define UBTOOLS_FLOW_RANK_GRAPH_H

#include <ubtools/collective_model.h>

#define NOBODY UINT32_MAX

/* All parallel links from one rank to another. */
struct arc {
    uint32_t to;
    uint32_t link;          /* one of them */
    double bits_per_second; /* of all of them */
};

/* Ranks count from 0, in the job's order. */
struct rank_graph {
    uint32_t count;
    size_t *first_arc; /* for each rank, and one more */
    struct arc *arcs;  /* a rank's are sorted by `to` */
    size_t arc_count;
    uint32_t
        *first_switch; /* for each rank: the first node next to it that is no rank, or NOBODY */
};

enum adjacency {
    BY_DIRECT_LINKS,
    BY_SHARED_SWITCHES, /* such arcs have no link and no rate */
};

/* False if memory ran out. Free it in either case. Where millions share switches, it has no arcs.
 */
bool build_rank_graph(struct rank_graph *graph, const struct ubt_model *model,
                      const struct ubt_collective_job *job, enum adjacency adjacency);
void free_rank_graph(struct rank_graph *graph);
/* Or NULL. */
const struct arc *find_arc(const struct rank_graph *graph, uint32_t from, uint32_t to);

/* It has no arc. */
static inline bool is_loose(const struct rank_graph *graph, uint32_t rank)
{
    return graph->first_arc[rank] == graph->first_arc[rank + 1];
}

#define EACH_ARC(each, graph, rank)                                                                \
    for (const struct arc *(each) = (graph)->arcs + (graph)->first_arc[rank];                      \
         (each) < (graph)->arcs + (graph)->first_arc[(rank) + 1]; (each)++)

#endif
