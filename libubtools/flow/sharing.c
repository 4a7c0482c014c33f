/*
 * Max-min fair shares by progressive filling. All flows rise to one level, times their weights.
 * When a link is full, the flows that cross it are found upstream in the route graph, and stay at
 * that level. Their weights are then taken off the links downstream.
 */
#include "flow/sharing.h"

#include "base/util.h"
#include "flow/rates.h"
#include "flow/route_graph.h"

#include <math.h>
#include <stdlib.h>

/* Levels so close together are one, so that rounding does not split a symmetric network's. */
#define SAME_LEVEL (1 + 1e-9)

struct heap {
    struct heap_entry {
        double key;
        uint32_t id;
    } * entries;
    size_t count;
};

struct sharing {
    struct ubt_model *model;
    struct ubt_model_flow *flows;
    size_t flow_count, rising_count;
    struct route_graph graph;
    uint32_t destinations_routed;
    bool is_indexed;
    double level;
    double *rising_weights;   /* on each link, of the flows that still rise */
    bool *is_fixed;           /* by flow */
    bool *is_blocked;         /* by vertex: some of what passes it meets a full link */
    struct groups senders;    /* vertices, by the link that they send on */
    struct groups upstream;   /* vertices, by the vertex that they send to */
    struct groups starting;   /* flows, by vertex */
    struct heap links;        /* by the level at which each is full, or a lower one */
    struct heap demands;      /* flows, by the level at which each has enough */
    struct heap with_traffic; /* vertices at which some has arrived, highest first */
    uint32_t *stack;
};

static bool heap_init(struct heap *heap, size_t room)
{
    heap->entries = calloc(room + 1, sizeof *heap->entries);
    return heap->entries != NULL;
}

static void heap_add(struct heap *heap, double key, uint32_t id)
{
    size_t at = heap->count++;
    for (; at && key < heap->entries[(at - 1) / 2].key; at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = (struct heap_entry){.key = key, .id = id};
}

static double heap_least(const struct heap *heap)
{
    return heap->count ? heap->entries[0].key : INFINITY;
}

static uint32_t heap_take(struct heap *heap)
{
    struct heap_entry *entries = heap->entries;
    uint32_t least = entries[0].id;
    struct heap_entry last = entries[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && entries[child + 1].key < entries[child].key)
            child++;
        if (entries[child].key >= last.key)
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return least;
}

struct sharing *sharing_new(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                            struct ubt_error *error)
{
    struct sharing *sharing = calloc(1, sizeof *sharing);
    if (!sharing) {
        ubt_fail_memory(error);
        return NULL;
    }
    *sharing = (struct sharing){.model = model, .flows = flows, .flow_count = count};
    sharing->rising_weights = calloc(model->link_count + 1, sizeof *sharing->rising_weights);
    int status = sharing->rising_weights
                     ? route_graph_init(&sharing->graph, model, flows, count, error)
                     : ubt_fail_memory(error);
    if (status < 0) {
        sharing_free(sharing);
        return NULL;
    }
    return sharing;
}

void sharing_free(struct sharing *sharing)
{
    if (!sharing)
        return;
    route_graph_free(&sharing->graph);
    groups_free(&sharing->senders);
    groups_free(&sharing->upstream);
    groups_free(&sharing->starting);
    free(sharing->rising_weights);
    free(sharing->is_fixed);
    free(sharing->is_blocked);
    free(sharing->links.entries);
    free(sharing->demands.entries);
    free(sharing->with_traffic.entries);
    free(sharing->stack);
    free(sharing);
}

static bool index_arcs(struct sharing *sharing)
{
    const struct route_graph *graph = &sharing->graph;
    if (!groups_init(&sharing->senders, sharing->model->link_count) ||
        !groups_init(&sharing->upstream, graph->vertex_count))
        return false;
    for (size_t i = 0; i < graph->arc_count; i++) {
        if (graph->arcs[i].link != UBT_NO_LINK)
            sharing->senders.first[graph->arcs[i].link]++;
        if (graph->arcs[i].to != NO_VERTEX)
            sharing->upstream.first[graph->arcs[i].to]++;
    }
    if (!groups_make_room(&sharing->senders, sharing->model->link_count) ||
        !groups_make_room(&sharing->upstream, graph->vertex_count))
        return false;
    for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++) {
        const struct arc *arcs = graph->arcs + graph->vertices[vertex].first_arc;
        for (uint32_t i = 0; i < graph->vertices[vertex].arc_count; i++) {
            if (arcs[i].link != UBT_NO_LINK)
                groups_add(&sharing->senders, arcs[i].link, vertex);
            if (arcs[i].to != NO_VERTEX)
                groups_add(&sharing->upstream, arcs[i].to, vertex);
        }
    }
    return true;
}

static bool index_flows(struct sharing *sharing)
{
    const struct route_graph *graph = &sharing->graph;
    if (!groups_init(&sharing->starting, graph->vertex_count))
        return false;
    for (size_t i = 0; i < sharing->flow_count; i++)
        if (graph->starts[i] != NO_VERTEX)
            sharing->starting.first[graph->starts[i]]++;
    if (!groups_make_room(&sharing->starting, graph->vertex_count))
        return false;
    for (uint32_t i = 0; i < sharing->flow_count; i++) {
        struct ubt_model_flow *flow = &sharing->flows[i];
        flow->bits_per_second = 0;
        flow->limit = UBT_NO_LINK;
        if (flow->is_unreachable)
            continue;
        sharing->rising_count++;
        groups_add(&sharing->starting, graph->starts[i], i);
        if (flow->demand > 0)
            heap_add(&sharing->demands, flow->demand / weight_of(flow), i);
    }
    return true;
}

static double level_when_full(const struct sharing *sharing, uint32_t id)
{
    const struct ubt_model_link *link = &sharing->model->links[id];
    double weight = sharing->rising_weights[id];
    return weight > 0 ? (link->bits_per_second - link->load) / weight : INFINITY;
}

static bool make_indexes(struct sharing *sharing)
{
    size_t vertices = sharing->graph.vertex_count;
    sharing->is_fixed = calloc(sharing->flow_count + 1, sizeof *sharing->is_fixed);
    sharing->is_blocked = calloc(vertices + 1, sizeof *sharing->is_blocked);
    sharing->stack = calloc(vertices + 1, sizeof *sharing->stack);
    if (!sharing->is_fixed || !sharing->is_blocked || !sharing->stack ||
        !heap_init(&sharing->links, sharing->model->link_count) ||
        !heap_init(&sharing->demands, sharing->flow_count) ||
        !heap_init(&sharing->with_traffic, vertices) || !index_arcs(sharing) ||
        !index_flows(sharing))
        return false;
    for (uint32_t i = 0; i < sharing->model->link_count; i++) {
        sharing->model->links[i].load = 0;
        if (sharing->rising_weights[i] > 0)
            heap_add(&sharing->links, level_when_full(sharing, i), i);
    }
    sharing->is_indexed = true;
    return true;
}

static void arrive(struct sharing *sharing, uint32_t id, double weight)
{
    struct vertex *vertex = &sharing->graph.vertices[id];
    if (vertex->arrived == 0 && weight > 0)
        heap_add(&sharing->with_traffic, -(double)id, id);
    vertex->arrived += weight;
}

static void fix_flow(struct sharing *sharing, uint32_t id, uint32_t limit)
{
    struct ubt_model_flow *flow = &sharing->flows[id];
    if (sharing->is_fixed[id])
        return;
    sharing->is_fixed[id] = true;
    sharing->rising_count--;
    flow->limit = limit;
    flow->bits_per_second = sharing->level * weight_of(flow) * goodput_share(flow->loss);
    arrive(sharing, sharing->graph.starts[id], weight_of(flow));
}

/* Stacks those of a group's vertices that were not blocked yet, and returns the new depth. */
static size_t block_vertices(struct sharing *sharing, const struct groups *groups, uint32_t group,
                             size_t depth)
{
    for (uint32_t i = groups->first[group]; i < groups->first[group + 1]; i++) {
        uint32_t vertex = groups->items[i];
        if (!sharing->is_blocked[vertex]) {
            sharing->is_blocked[vertex] = true;
            sharing->stack[depth++] = vertex;
        }
    }
    return depth;
}

static void fix_flows_across(struct sharing *sharing, uint32_t link)
{
    const struct groups *starting = &sharing->starting;
    size_t depth = block_vertices(sharing, &sharing->senders, link, 0);
    while (depth) {
        uint32_t vertex = sharing->stack[--depth];
        for (uint32_t i = starting->first[vertex]; i < starting->first[vertex + 1]; i++)
            fix_flow(sharing, starting->items[i], link);
        depth = block_vertices(sharing, &sharing->upstream, vertex, depth);
    }
}

/* Turns the weights of the flows that have just been fixed into load. */
static void load_links(struct sharing *sharing)
{
    while (sharing->with_traffic.count) {
        struct vertex *vertex = &sharing->graph.vertices[heap_take(&sharing->with_traffic)];
        double each = vertex->arrived * vertex->share;
        vertex->arrived = 0;
        const struct arc *arcs = sharing->graph.arcs + vertex->first_arc;
        for (uint32_t i = 0; i < vertex->arc_count; i++) {
            if (arcs[i].link != UBT_NO_LINK) {
                struct ubt_model_link *link = &sharing->model->links[arcs[i].link];
                sharing->rising_weights[arcs[i].link] -= each;
                link->load = MIN(link->load + each * sharing->level, link->bits_per_second);
            }
            if (arcs[i].to != NO_VERTEX)
                arrive(sharing, arcs[i].to, each);
        }
    }
}

/*
 * The level at which the next link is full. A link's level only grows as flows are fixed, so it is
 * enough to look at it again when it comes to the top.
 */
static double next_full_level(struct sharing *sharing)
{
    while (sharing->links.count) {
        double level = level_when_full(sharing, sharing->links.entries[0].id);
        if (level <= heap_least(&sharing->links))
            return level;
        uint32_t link = heap_take(&sharing->links);
        if (isfinite(level))
            heap_add(&sharing->links, level, link);
    }
    return INFINITY;
}

/* False if nothing is left that could stop a flow. */
static bool rise_to_next_level(struct sharing *sharing)
{
    double level = fmin(next_full_level(sharing), heap_least(&sharing->demands));
    if (!isfinite(level * SAME_LEVEL))
        return false;
    sharing->level = fmax(sharing->level, level);
    while (heap_least(&sharing->demands) <= sharing->level * SAME_LEVEL)
        fix_flow(sharing, heap_take(&sharing->demands), UBT_NO_LINK);
    while (next_full_level(sharing) <= sharing->level * SAME_LEVEL)
        fix_flows_across(sharing, heap_take(&sharing->links));
    load_links(sharing);
    return true;
}

static bool is_past(int64_t deadline_ns)
{
    return deadline_ns != INT64_MAX && clock_ns(CLOCK_MONOTONIC) > deadline_ns;
}

int sharing_advance(struct sharing *sharing, int64_t deadline_ns, struct ubt_error *error)
{
    while (sharing->destinations_routed < sharing->model->node_count) {
        size_t first = sharing->graph.vertex_count;
        if (!route_flows_to(&sharing->graph, sharing->destinations_routed++))
            return ubt_fail_memory(error);
        pass_all_on(&sharing->graph, first, sharing->rising_weights);
        if (is_past(deadline_ns))
            return 1;
    }
    if (!sharing->is_indexed && !make_indexes(sharing))
        return ubt_fail_memory(error);
    while (sharing->rising_count && rise_to_next_level(sharing))
        if (is_past(deadline_ns))
            return 1;
    return 0;
}

int ubt_model_share(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                    struct ubt_error *error)
{
    struct sharing *sharing = sharing_new(model, flows, count, error);
    int status = sharing ? sharing_advance(sharing, INT64_MAX, error) : -1;
    sharing_free(sharing);
    return status;
}
