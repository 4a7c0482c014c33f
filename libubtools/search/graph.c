#include "search/graph.h"

#include "base/random.h"
#include "base/util.h"

#include <stdlib.h>

enum { MOST_REFINEMENTS = 4 };

static bool count_link(void *context, uint32_t a, uint32_t b)
{
    uint32_t *count = context;
    (void)a;
    (void)b;
    return ++*count <= UBT_MAX_PLANNED_LINKS;
}

uint32_t count_links(const struct layers *shape)
{
    uint32_t count = 0;
    visit_links(shape, count_link, &count);
    return count;
}

static bool count_ports(void *context, uint32_t a, uint32_t b)
{
    struct shape_graph *graph = context;
    graph->first_port[a]++;
    graph->first_port[b]++;
    return true;
}

/* Fills each node's ports from its last one down, which leaves `first_port` at the first. */
static bool fill_ports(void *context, uint32_t a, uint32_t b)
{
    struct shape_graph *graph = context;
    graph->peers[--graph->first_port[a]] = b;
    graph->peers[--graph->first_port[b]] = a;
    return true;
}

static uint64_t scramble(uint64_t number)
{
    return random_next(&number);
}

/* A hash of the node's kind and of its neighbours' kinds, in whatever order. */
static uint64_t signature_of(const struct shape_graph *graph, uint32_t node)
{
    uint64_t sum = 0;
    for (uint32_t port = graph->first_port[node]; port < graph->first_port[node + 1]; port++)
        sum += scramble(graph->kind_of[graph->peers[port]]);
    return hash_mix(sum, graph->kind_of[node]);
}

struct kind_slot {
    uint64_t signature;
    uint32_t kind_plus_one; /* 0 if the slot is free */
};

/*
 * Splits kinds whose nodes have different neighbours (colour refinement), unless that makes too
 * many. There are twice as many slots as nodes. Returns whether it changed anything.
 */
static bool refine_kinds(struct shape_graph *graph, struct kind_slot *slots, uint32_t *new_kinds)
{
    size_t slot_count = 2 * (size_t)graph->node_count;
    uint32_t count = 0;
    memset(slots, 0, slot_count * sizeof *slots);
    for (uint32_t node = 0; node < graph->node_count; node++) {
        uint64_t signature = signature_of(graph, node);
        size_t at = signature % slot_count;
        while (slots[at].kind_plus_one && slots[at].signature != signature)
            at = (at + 1) % slot_count;
        if (!slots[at].kind_plus_one)
            slots[at] = (struct kind_slot){.signature = signature, .kind_plus_one = ++count};
        new_kinds[node] = slots[at].kind_plus_one - 1;
        if (node < graph->endpoint_count && count > MOST_ENDPOINT_KINDS)
            return false;
    }
    if (count == graph->kind_count)
        return false;
    memcpy(graph->kind_of, new_kinds, graph->node_count * sizeof *new_kinds);
    graph->kind_count = count;
    return true;
}

static bool sort_into_kinds(struct shape_graph *graph, const struct layers *shape)
{
    uint32_t node = 0;
    for (uint32_t layer = 0; layer < shape->layer_count; layer++)
        for (uint32_t end = first_of_layer(shape, layer + 1); node < end; node++)
            graph->kind_of[node] = layer;
    graph->kind_count = shape->layer_count;

    struct kind_slot *slots = calloc(2 * (size_t)graph->node_count, sizeof *slots);
    uint32_t *new_kinds = calloc(graph->node_count, sizeof *new_kinds);
    bool allocated = slots && new_kinds;
    for (unsigned i = 0; allocated && i < MOST_REFINEMENTS; i++)
        if (!refine_kinds(graph, slots, new_kinds))
            break;
    free(slots);
    free(new_kinds);

    for (node = 0; node < graph->node_count; node++) {
        struct node_kind *kind = &graph->kinds[graph->kind_of[node]];
        if (kind->count++)
            continue;
        kind->first_node = node;
        graph->endpoint_kind_count += node < graph->endpoint_count;
    }
    return allocated;
}

bool build_shape_graph(struct shape_graph *graph, const struct layers *shape, uint32_t links)
{
    uint32_t nodes = first_of_layer(shape, shape->layer_count);
    *graph = (struct shape_graph){
        .node_count = nodes,
        .endpoint_count = layer_size(&shape->layers[0]),
        .port_count = 2 * links,
        .first_port = calloc(nodes + 1, sizeof *graph->first_port),
        .peers = calloc(2 * (size_t)links, sizeof *graph->peers),
        .kind_of = calloc(nodes, sizeof *graph->kind_of),
        .kinds = calloc(nodes, sizeof *graph->kinds),
    };
    if (!graph->first_port || !graph->peers || !graph->kind_of || !graph->kinds)
        return false;
    visit_links(shape, count_ports, graph);
    for (uint32_t node = 1; node <= nodes; node++)
        graph->first_port[node] += graph->first_port[node - 1];
    visit_links(shape, fill_ports, graph);
    return sort_into_kinds(graph, shape);
}

void free_shape_graph(struct shape_graph *graph)
{
    free(graph->first_port);
    free(graph->peers);
    free(graph->kind_of);
    free(graph->kinds);
}
