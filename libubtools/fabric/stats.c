/* Figures by which topologies are compared. */
#include <ubtools/topology.h>

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

enum { BATCH = 64, FAILURE_BUDGET = 400000000, LEAST_FAILURES = 8 };

/* Links as plain arrays, and a bit for each of 64 searches that run at once. */
struct graph {
    const struct ubt_fabric *fabric;
    uint32_t *first, *neighbours, *endpoints;
    size_t endpoint_count;
    uint64_t *reached, *frontier, *next;
    bool *forwards, *is_switch; /* of each node; asking the fabric would take most of the time */
};

struct paths {
    uint64_t pairs, connected, hops;
    unsigned longest;
};

static void search(const struct graph *graph, size_t first_source, size_t stride, size_t failed,
                   struct paths *paths)
{
    size_t count = graph->fabric->node_count;
    uint64_t *frontier = memset(graph->frontier, 0, count * sizeof *frontier);
    uint64_t *next = graph->next;
    memset(graph->reached, 0, count * sizeof *frontier);
    for (size_t bit = 0, i = first_source; bit < BATCH && i < graph->endpoint_count;
         bit++, i += stride) {
        frontier[graph->endpoints[i]] = graph->reached[graph->endpoints[i]] = UINT64_C(1) << bit;
        paths->pairs += graph->endpoint_count - 1;
    }
    for (unsigned hops = 1, any = 1; any; hops++) {
        any = 0;
        for (size_t node = 0; node < count; node++) {
            uint64_t arriving = 0;
            for (uint32_t i = graph->first[node];
                 i < graph->first[node + 1] && ~graph->reached[node]; i++)
                arriving |= frontier[graph->neighbours[i]];
            arriving = node == failed ? 0 : arriving & ~graph->reached[node];
            graph->reached[node] |= arriving;
            next[node] = arriving && graph->forwards[node] ? arriving : 0;
            any |= arriving != 0;
            if (arriving && !graph->is_switch[node]) {
                paths->connected += (uint64_t)__builtin_popcountll(arriving);
                paths->hops += hops * (uint64_t)__builtin_popcountll(arriving);
                paths->longest = MAX(paths->longest, hops);
            }
        }
        uint64_t *spent = frontier;
        frontier = next;
        next = spent;
    }
}

/* From every `stride`th endpoint to all others. */
static struct paths measure(const struct graph *graph, size_t stride, size_t failed)
{
    struct paths paths = {0};
    for (size_t first = 0; first < graph->endpoint_count; first += BATCH * stride)
        search(graph, first, stride, failed, &paths);
    return paths;
}

static double mean_of(struct paths paths)
{
    return paths.connected ? (double)paths.hops / (double)paths.connected : NAN;
}

static void fail_switches(const struct graph *graph, struct ubt_topology_stats *stats)
{
    const struct ubt_fabric *fabric = graph->fabric;
    double search_cost = (double)(2 * stats->links + fabric->node_count) * (stats->diameter + 1);
    size_t searches = (size_t)(FAILURE_BUDGET / (search_cost + 1));
    size_t batches = howmany(graph->endpoint_count, BATCH);
    if (!stats->switches || !batches)
        return;
    size_t tried = MIN(stats->switches,
                       MAX(searches / batches, MIN(searches, 4 * LEAST_FAILURES) + LEAST_FAILURES));
    size_t stride = howmany(batches, MAX(searches / tried, 1));
    stride |= stride > 1; /* an even one would fall on the same place in every board or leaf */
    stats->sampled = tried < stats->switches || stride > 1;
    double sum = 0;
    size_t summed = 0;
    for (size_t i = 0, seen = 0; i < fabric->node_count; i++) {
        if (!ubt_is_switch(fabric->nodes[i]) || seen++ * tried % stats->switches >= tried)
            continue;
        struct paths paths = measure(graph, stride, i);
        stats->most_pairs_cut_off =
            MAX(stats->most_pairs_cut_off, (paths.pairs - paths.connected) * stride / 2);
        if (!paths.connected)
            continue;
        sum += mean_of(paths);
        stats->mean_path_after_failure = sum / (double)++summed;
        if (!stats->worst_switch || mean_of(paths) > stats->worst_path_after_failure) {
            stats->worst_path_after_failure = mean_of(paths);
            stats->worst_switch = fabric->nodes[i];
        }
    }
}

static double oversubscription_of(const struct ubt_node *node)
{
    double down = 0;
    double up = 0;
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct ubt_port *port = &node->ports[i];
        if (port->peer && port->state == UBT_PORT_UP)
            *(ubt_is_switch(port->peer) ? &up : &down) += ubt_line_rate(port, true);
    }
    return down > 0 && up > 0 ? down / up : NAN;
}

static void describe(struct graph *graph, struct ubt_topology_stats *stats)
{
    const struct ubt_fabric *fabric = graph->fabric;
    uint32_t used = 0;
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        for (uint32_t k = 0; k < node->port_count; k++)
            if (node->ports[k].peer && node->ports[k].state == UBT_PORT_UP)
                graph->neighbours[used++] = node->ports[k].peer->index;
        graph->first[i + 1] = used;
        graph->forwards[i] = ubt_forwards(node);
        graph->is_switch[i] = ubt_is_switch(node);
        if (ubt_is_switch(node))
            stats->oversubscription = fmax(stats->oversubscription, oversubscription_of(node));
        else if (ubt_number(&node->values, UBT_ENTITY_INDEX) <= 0)
            graph->endpoints[graph->endpoint_count++] = i;
        stats->switches += ubt_is_switch(node);
    }
    struct paths paths = measure(graph, 1, SIZE_MAX);
    stats->endpoints = graph->endpoint_count;
    stats->links = used / 2;
    stats->diameter = paths.longest;
    stats->mean_path = mean_of(paths);
    stats->disconnected_pairs = (paths.pairs - paths.connected) / 2;
    fail_switches(graph, stats);
}

int ubt_topology_stats(const struct ubt_fabric *fabric, struct ubt_topology_stats *stats,
                       struct ubt_error *error)
{
    size_t count = fabric->node_count + 1;
    uint32_t *numbers = calloc(2 * count + fabric->port_count, sizeof *numbers);
    uint64_t *bits = calloc(3 * count, sizeof *bits);
    bool *flags = calloc(2 * count, sizeof *flags);
    *stats = (struct ubt_topology_stats){
        .oversubscription = NAN, .mean_path_after_failure = NAN, .worst_path_after_failure = NAN};
    bool allocated = numbers && bits && flags;
    if (allocated) {
        struct graph graph = {.fabric = fabric,
                              .first = numbers,
                              .endpoints = numbers + count,
                              .neighbours = numbers + 2 * count,
                              .reached = bits,
                              .frontier = bits + count,
                              .next = bits + 2 * count,
                              .forwards = flags,
                              .is_switch = flags + count};
        describe(&graph, stats);
    }
    free(numbers);
    free(bits);
    free(flags);
    return allocated ? 0 : ubt_fail_memory(error);
}
