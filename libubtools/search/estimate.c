/*
 * Scores a shape from one endpoint of each kind, which stands for all of its kind. What that one
 * finds for the switches or links of a kind is averaged over them.
 */
#include <ubtools/flow_model.h>

#include "base/util.h"
#include "fabric/messages.h"
#include "search/graph.h"
#include "search/score.h"

#include <stdlib.h>

enum { SEARCHES_AT_ONCE = 64, WORK_TO_BUILD = 8, WORK_TO_ROUTE = 8 };

/* Breadth-first searches from one endpoint, each with another switch failed: a bit for each. */
struct searches {
    const struct shape_graph *graph;
    uint64_t *reached, *arrived, *arriving; /* for each node: so far, at this hop, at the next */
    uint32_t *frontier, *next_frontier;
    double *pairs_cut_off; /* for each kind of node, summed over its nodes */
    uint64_t work;
};

/* Takes all searches one hop further. Returns the size of the new frontier. */
static uint32_t advance(struct searches *searches, uint32_t frontier_size)
{
    const struct shape_graph *graph = searches->graph;
    uint32_t next_size = 0;
    for (uint32_t i = 0; i < frontier_size; i++) {
        uint32_t node = searches->frontier[i];
        uint32_t end = graph->first_port[node + 1];
        uint64_t arrived = searches->arrived[node];
        searches->arrived[node] = 0;
        searches->work += end - graph->first_port[node];
        for (uint32_t port = graph->first_port[node]; port < end; port++) {
            uint32_t peer = graph->peers[port];
            uint64_t fresh = arrived & ~searches->reached[peer];
            if (!fresh)
                continue;
            if (!searches->arriving[peer])
                searches->next_frontier[next_size++] = peer;
            searches->arriving[peer] |= fresh;
            searches->reached[peer] |= fresh;
        }
    }
    for (uint32_t i = 0; i < next_size; i++) {
        uint32_t node = searches->next_frontier[i];
        searches->frontier[i] = node;
        searches->arrived[node] = searches->arriving[node];
        searches->arriving[node] = 0;
    }
    return next_size;
}

/*
 * Search i has node `first_failed` + i failed; with `count` 0 there is one search and no failure.
 * Returns the hops to all endpoints, summed over the searches.
 */
static uint64_t search_from(struct searches *searches, uint32_t source, uint32_t first_failed,
                            uint32_t count)
{
    const struct shape_graph *graph = searches->graph;
    memset(searches->reached, 0, graph->node_count * sizeof *searches->reached);
    for (uint32_t i = 0; i < count; i++)
        searches->reached[first_failed + i] = UINT64_C(1) << i;
    uint64_t all = count ? UINT64_MAX >> (SEARCHES_AT_ONCE - count) : 1;
    searches->reached[source] = searches->arrived[source] = all;
    searches->frontier[0] = source;
    uint64_t sum = 0;
    uint32_t frontier_size = 1;
    /* Enumeration reaches no farther, so neither may a shape. */
    for (uint64_t hops = 1; frontier_size && hops < MOST_HOPS; hops++) {
        frontier_size = advance(searches, frontier_size);
        for (uint32_t i = 0; i < frontier_size; i++)
            if (searches->frontier[i] < graph->endpoint_count)
                sum +=
                    hops * (uint64_t)__builtin_popcountll(searches->arrived[searches->frontier[i]]);
    }
    for (uint32_t i = 0; i < frontier_size; i++)
        searches->arrived[searches->frontier[i]] = 0;
    return sum;
}

static double ordered_pairs(const struct shape_graph *graph)
{
    return (double)graph->endpoint_count * (graph->endpoint_count - 1);
}

static void estimate_paths(struct searches *searches, struct score *score)
{
    const struct shape_graph *graph = searches->graph;
    double hops = 0;
    for (uint32_t i = 0; i < graph->endpoint_kind_count && !score->flaws; i++) {
        const struct node_kind *kind = &graph->kinds[i];
        hops += (double)(kind->count * search_from(searches, kind->first_node, 0, 0));
        for (uint32_t node = 0; node < graph->node_count; node++)
            score->flaws += !searches->reached[node];
    }
    score->objectives[MEAN_PATH] = (float)(hops / ordered_pairs(graph));
}

static void count_cut_off(struct searches *searches, const struct node_kind *sources,
                          uint32_t first_failed)
{
    const struct shape_graph *graph = searches->graph;
    uint64_t all = searches->reached[sources->first_node];
    for (uint32_t node = 0; node < graph->endpoint_count; node++) {
        for (uint64_t missed = all & ~searches->reached[node]; missed; missed &= missed - 1) {
            uint32_t failed = first_failed + (uint32_t)__builtin_ctzll(missed);
            searches->pairs_cut_off[graph->kind_of[failed]] += sources->count / 2.0;
            searches->work++;
        }
    }
}

static float estimate_failures(struct searches *searches)
{
    const struct shape_graph *graph = searches->graph;
    double hops = 0;
    for (uint32_t i = 0; i < graph->endpoint_kind_count; i++) {
        const struct node_kind *kind = &graph->kinds[i];
        for (uint32_t first = graph->endpoint_count; first < graph->node_count;
             first += SEARCHES_AT_ONCE) {
            uint32_t count = MIN(SEARCHES_AT_ONCE, graph->node_count - first);
            hops += (double)(kind->count * search_from(searches, kind->first_node, first, count));
            count_cut_off(searches, kind, first);
        }
    }
    double most_cut_off = 0;
    for (uint32_t i = graph->endpoint_kind_count; i < graph->kind_count; i++)
        most_cut_off = MAX(most_cut_off, searches->pairs_cut_off[i] / graph->kinds[i].count);
    uint32_t switches = graph->node_count - graph->endpoint_count;
    return score_after_failure(hops / ordered_pairs(graph) / switches, most_cut_off);
}

/* False if memory ran out. */
static bool estimate_path_objectives(const struct shape_graph *graph, struct estimate *estimate)
{
    size_t nodes = graph->node_count;
    uint64_t *bits = calloc(3 * nodes, sizeof *bits);
    uint32_t *lists = calloc(2 * nodes, sizeof *lists);
    double *pairs_cut_off = calloc(graph->kind_count, sizeof *pairs_cut_off);
    bool allocated = bits && lists && pairs_cut_off;
    if (allocated) {
        struct searches searches = {.graph = graph,
                                    .reached = bits,
                                    .arrived = bits + nodes,
                                    .arriving = bits + 2 * nodes,
                                    .frontier = lists,
                                    .next_frontier = lists + nodes,
                                    .pairs_cut_off = pairs_cut_off};
        struct score *score = &estimate->score;
        estimate_paths(&searches, score);
        score->objectives[AFTER_FAILURE] = score->objectives[MEAN_PATH];
        if (!score->flaws && nodes > graph->endpoint_count)
            score->objectives[AFTER_FAILURE] = estimate_failures(&searches);
        estimate->work += searches.work;
    }
    free(bits);
    free(lists);
    free(pairs_cut_off);
    return allocated;
}

/* Link i is what port i sends. */
static struct ubt_model *model_of(const struct shape_graph *graph, struct ubt_error *error)
{
    struct ubt_model *model = ubt_model_new(graph->node_count, graph->port_count, error);
    for (uint32_t node = 0; model && node < graph->node_count; node++)
        for (uint32_t port = graph->first_port[node]; port < graph->first_port[node + 1]; port++)
            model->links[port] = (struct ubt_model_link){
                .from = node, .to = graph->peers[port], .bits_per_second = 1};
    return model;
}

/* From every endpoint to one of each kind. */
static int offer_all_to_all(const struct shape_graph *graph, struct ubt_model *model,
                            struct ubt_error *error)
{
    size_t count = 0;
    struct ubt_model_flow *flows =
        calloc((size_t)graph->endpoint_kind_count * graph->endpoint_count, sizeof *flows);
    if (!flows)
        return ubt_fail_memory(error);
    for (uint32_t i = 0; i < graph->endpoint_kind_count; i++) {
        const struct node_kind *kind = &graph->kinds[i];
        for (uint32_t from = 0; from < graph->endpoint_count; from++)
            if (from != kind->first_node)
                flows[count++] = (struct ubt_model_flow){
                    .from = from, .to = kind->first_node, .weight = kind->count};
    }
    int status = ubt_model_offer(model, flows, count, error);
    free(flows);
    return status;
}

struct link_kind {
    double offered;
    uint32_t count;
};

/*
 * Links are of a kind if their ends are. Switches may be of very many kinds, and those past
 * `side` then share entries with others.
 */
static int find_busiest_kind(const struct shape_graph *graph, const struct ubt_model *model,
                             float *busiest, struct ubt_error *error)
{
    size_t side = MIN(graph->kind_count, 8 * MOST_ENDPOINT_KINDS);
    struct link_kind *kinds = calloc(side * side, sizeof *kinds);
    if (!kinds)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < model->link_count; i++) {
        const struct ubt_model_link *link = &model->links[i];
        size_t from = MIN(graph->kind_of[link->from], side - 1);
        size_t to = MIN(graph->kind_of[link->to], side - 1);
        kinds[from * side + to].offered += link->offered;
        kinds[from * side + to].count++;
    }
    for (size_t i = 0; i < side * side; i++)
        if (kinds[i].count)
            *busiest = MAX(*busiest, (float)(kinds[i].offered / kinds[i].count));
    free(kinds);
    return 0;
}

static int count_idle_kinds(const struct shape_graph *graph, const struct ubt_model *model,
                            uint32_t *idle, struct ubt_error *error)
{
    bool *is_used = calloc(graph->kind_count, sizeof *is_used);
    if (!is_used)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < model->link_count; i++)
        is_used[graph->kind_of[model->links[i].from]] |= model->links[i].offered > 0;
    for (uint32_t i = graph->endpoint_kind_count; i < graph->kind_count; i++)
        if (!is_used[i])
            *idle += graph->kinds[i].count;
    free(is_used);
    return 0;
}

static int estimate_all_to_all(const struct shape_graph *graph, struct estimate *estimate,
                               struct ubt_error *error)
{
    struct ubt_model *model = model_of(graph, error);
    if (!model)
        return -1;
    int status = offer_all_to_all(graph, model, error);
    if (status == 0)
        status = find_busiest_kind(graph, model, &estimate->score.objectives[ALL_TO_ALL], error);
    if (status == 0)
        status = count_idle_kinds(graph, model, &estimate->score.flaws, error);
    estimate->work += (uint64_t)WORK_TO_ROUTE * graph->endpoint_kind_count * graph->port_count;
    ubt_model_free(model);
    return status;
}

int estimate_shape(const struct layers *shape, uint32_t radix, struct estimate *estimate,
                   struct ubt_error *error)
{
    uint32_t links = count_links(shape);
    *estimate = (struct estimate){.links = links, .work = (uint64_t)WORK_TO_BUILD * links};
    if (!links || links > UBT_MAX_PLANNED_LINKS) {
        estimate->score.flaws = UINT32_MAX;
        return 0;
    }
    struct shape_graph graph;
    int status = 0;
    if (!build_shape_graph(&graph, shape, links) || !estimate_path_objectives(&graph, estimate))
        status = ubt_fail_memory(error);
    else if (!estimate->score.flaws)
        status = estimate_all_to_all(&graph, estimate, error);
    uint64_t switches = graph.node_count - graph.endpoint_count;
    estimate->cost = switches * radix + 2 * estimate->links;
    estimate->score.objectives[COST] = (float)estimate->cost;
    free_shape_graph(&graph);
    return status;
}
