#include "flow/rank_graph.h"

#include "base/array.h"
#include "base/util.h"

enum { MOST_ARCS_BY_SWITCHES = 1 << 21 };

struct builder {
    struct rank_graph *graph;
    const struct ubt_model *model;
    uint32_t *rank_of;    /* for each node */
    uint32_t *first_link; /* for each node, and `next_link` for each link: those that carry */
    uint32_t *next_link;
    size_t *place; /* for each rank: 1 + where the latest arc to it is */
};

static int by_target(const void *a, const void *b)
{
    return COMPARE(((const struct arc *)a)->to, ((const struct arc *)b)->to);
}

static void list_links(struct builder *builder, const struct ubt_collective_job *job)
{
    const struct ubt_model *model = builder->model;
    for (size_t i = 0; i < model->node_count; i++) {
        builder->rank_of[i] = NOBODY;
        builder->first_link[i] = UBT_NO_LINK;
    }
    for (uint32_t rank = 0; rank < job->rank_count; rank++)
        builder->rank_of[job->ranks[rank]] = rank;
    for (uint32_t i = (uint32_t)model->link_count; i--;) {
        if (model->links[i].bits_per_second > 0) {
            builder->next_link[i] = builder->first_link[model->links[i].from];
            builder->first_link[model->links[i].from] = i;
        }
    }
}

#define EACH_LINK_OF(link, builder, node)                                                          \
    for (uint32_t link = (builder)->first_link[node]; (link) != UBT_NO_LINK;                       \
         (link) = (builder)->next_link[link])

static bool add_arc(struct builder *builder, uint32_t from, uint32_t to, uint32_t link)
{
    struct rank_graph *graph = builder->graph;
    if (to == NOBODY || to == from)
        return true;
    if (builder->place[to] <= graph->first_arc[from]) {
        struct arc *added = PUSH(graph->arcs, graph->arc_count);
        if (!added)
            return false;
        *added = (struct arc){.to = to, .link = link};
        builder->place[to] = graph->arc_count;
    }
    if (link != UBT_NO_LINK) {
        const struct ubt_model_link *used = &builder->model->links[link];
        graph->arcs[builder->place[to] - 1].bits_per_second +=
            used->bits_per_second * (1 - used->loss);
    }
    return true;
}

static bool add_arcs_of(struct builder *builder, uint32_t rank, uint32_t node,
                        enum adjacency adjacency)
{
    const struct ubt_model *model = builder->model;
    uint32_t *first_switch = &builder->graph->first_switch[rank];
    *first_switch = NOBODY;
    EACH_LINK_OF(link, builder, node) {
        uint32_t peer = model->links[link].to;
        bool is_switch = builder->rank_of[peer] == NOBODY && model->forwards[peer];
        if (is_switch && *first_switch == NOBODY)
            *first_switch = peer;
        if (adjacency == BY_DIRECT_LINKS && !add_arc(builder, rank, builder->rank_of[peer], link))
            return false;
        if (adjacency == BY_DIRECT_LINKS || !is_switch ||
            builder->graph->arc_count > MOST_ARCS_BY_SWITCHES)
            continue;
        EACH_LINK_OF(onward, builder, peer)
            if (!add_arc(builder, rank, builder->rank_of[model->links[onward].to], UBT_NO_LINK))
                return false;
    }
    return true;
}

static bool add_arcs(struct builder *builder, const struct ubt_collective_job *job,
                     enum adjacency adjacency)
{
    struct rank_graph *graph = builder->graph;
    list_links(builder, job);
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        size_t first = graph->first_arc[rank];
        if (!add_arcs_of(builder, rank, job->ranks[rank], adjacency))
            return false;
        graph->first_arc[rank + 1] = graph->arc_count;
        qsort(graph->arcs + first, graph->arc_count - first, sizeof *graph->arcs, by_target);
    }
    if (adjacency == BY_SHARED_SWITCHES && graph->arc_count > MOST_ARCS_BY_SWITCHES) {
        graph->arc_count = 0;
        memset(graph->first_arc, 0, (graph->count + 1) * sizeof *graph->first_arc);
    }
    return true;
}

bool build_rank_graph(struct rank_graph *graph, const struct ubt_model *model,
                      const struct ubt_collective_job *job, enum adjacency adjacency)
{
    *graph = (struct rank_graph){.count = job->rank_count,
                                 .first_arc = calloc(job->rank_count + 1, sizeof(size_t)),
                                 .arcs = calloc(1, sizeof(struct arc)),
                                 .first_switch = calloc(job->rank_count, sizeof(uint32_t))};
    struct builder builder = {.graph = graph,
                              .model = model,
                              .rank_of = calloc(model->node_count, sizeof(uint32_t)),
                              .first_link = calloc(model->node_count, sizeof(uint32_t)),
                              .next_link = calloc(model->link_count + 1, sizeof(uint32_t)),
                              .place = calloc(job->rank_count, sizeof(size_t))};
    bool has_memory = graph->first_arc && graph->arcs && graph->first_switch && builder.rank_of &&
                      builder.first_link && builder.next_link && builder.place;
    if (has_memory)
        has_memory = add_arcs(&builder, job, adjacency);
    free(builder.rank_of);
    free(builder.first_link);
    free(builder.next_link);
    free(builder.place);
    return has_memory;
}

void free_rank_graph(struct rank_graph *graph)
{
    free(graph->first_arc);
    free(graph->arcs);
    free(graph->first_switch);
}

const struct arc *find_arc(const struct rank_graph *graph, uint32_t from, uint32_t to)
{
    size_t first = graph->first_arc[from];
    return bsearch(&(struct arc){.to = to}, graph->arcs + first, graph->first_arc[from + 1] - first,
                   sizeof *graph->arcs, by_target);
}
