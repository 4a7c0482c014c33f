/* What share of their bandwidth the nodes at the ends of lost links lose. */
#include "base/array.h"
#include "base/util.h"
#include "fabric/link_graph.h"

#include <math.h>

#define NO_TIER UINT32_MAX

struct tiers {
    const struct link_graph *graph;
    uint32_t *first, *links; /* node i has links[first[i]] up to links[first[i + 1]] */
    uint32_t *tier;          /* each node's hops from the nearest endpoint */
    uint32_t *queue;
    uint32_t *listed_for; /* 1 more than the last switch that a node was found below */
};

static uint32_t other_end(const struct tiers *tiers, uint32_t position, uint32_t node)
{
    const uint32_t *ends = tiers->graph->links[tiers->links[position]].ends;
    return ends[0] == node ? ends[1] : ends[0];
}

static void index_links(const struct tiers *tiers)
{
    const struct link_graph *graph = tiers->graph;
    for (size_t i = 0; i < 2 * graph->link_count; i++)
        tiers->first[graph->links[i / 2].ends[i % 2]]++;
    for (size_t i = 1; i <= graph->node_count; i++)
        tiers->first[i] += tiers->first[i - 1];
    for (uint32_t i = 0; i < 2 * graph->link_count; i++)
        tiers->links[--tiers->first[graph->links[i / 2].ends[i % 2]]] = i / 2;
}

static void find_tiers(const struct tiers *tiers)
{
    const struct link_graph *graph = tiers->graph;
    size_t queued = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        tiers->tier[i] = graph->nodes[i].is_endpoint && i != graph->beyond ? 0 : NO_TIER;
        if (tiers->tier[i] == 0)
            tiers->queue[queued++] = i;
    }
    for (size_t next = 0; next < queued; next++) {
        uint32_t node = tiers->queue[next];
        for (uint32_t i = tiers->first[node]; i < tiers->first[node + 1]; i++) {
            uint32_t far = other_end(tiers, i, node);
            if (tiers->tier[far] == NO_TIER && far != graph->beyond) {
                tiers->tier[far] = tiers->tier[node] + 1;
                tiers->queue[queued++] = far;
            }
        }
    }
}

static struct ubt_bandwidth_loss measure_loss(const struct tiers *tiers, uint32_t node)
{
    struct ubt_bandwidth_loss loss = {.node = tiers->graph->nodes[node].node};
    for (uint32_t i = tiers->first[node]; i < tiers->first[node + 1]; i++) {
        const struct graph_link *link = &tiers->graph->links[tiers->links[i]];
        if (tiers->tier[other_end(tiers, i, node)] < tiers->tier[node])
            continue;
        loss.links++;
        loss.bits_per_second += link->bits_per_second;
        if (link->is_lost) {
            loss.links_lost++;
            loss.lost_bits_per_second += link->bits_per_second;
        }
    }
    return loss;
}

static bool list_endpoints_below(const struct tiers *tiers, uint32_t top,
                                 struct ubt_node_list *list)
{
    size_t queued = 0;
    tiers->queue[queued++] = top;
    for (size_t next = 0; next < queued; next++) {
        uint32_t node = tiers->queue[next];
        if (tiers->tier[node] == 0 && !add_to_node_list(list, tiers->graph->nodes[node].node))
            return false;
        for (uint32_t i = tiers->first[node]; i < tiers->first[node + 1]; i++) {
            uint32_t far = other_end(tiers, i, node);
            if (tiers->tier[far] < tiers->tier[node] && tiers->listed_for[far] != top + 1) {
                tiers->listed_for[far] = top + 1;
                tiers->queue[queued++] = far;
            }
        }
    }
    sort_node_list(list);
    return true;
}

/* By the count of links where a speed is unknown. */
static double share_lost(const struct ubt_bandwidth_loss *loss)
{
    double share = loss->lost_bits_per_second / loss->bits_per_second;
    return isnan(share) ? (double)loss->links_lost / (double)loss->links : share;
}

static int by_share(const void *a, const void *b)
{
    const struct ubt_bandwidth_loss *first = a, *second = b;
    int order = COMPARE(share_lost(second), share_lost(first));
    return order ? order : strverscmp(first->node->name, second->node->name);
}

static bool list_losses(const struct tiers *tiers, struct ubt_impact *impact)
{
    const struct link_graph *graph = tiers->graph;
    index_links(tiers);
    find_tiers(tiers);
    for (uint32_t i = 0; i < graph->beyond; i++) {
        const struct graph_node *node = &graph->nodes[i];
        struct ubt_bandwidth_loss loss = measure_loss(tiers, i);
        /* What a switch that is taken out carried shows in its neighbours' losses. */
        if (!loss.links_lost || node->has_unseen_links || (node->is_removed && !node->is_endpoint))
            continue;
        struct ubt_bandwidth_loss *slot = PUSH(impact->losses, impact->loss_count);
        if (!slot)
            return false;
        *slot = loss;
        if (!list_endpoints_below(tiers, i, &slot->endpoints))
            return false;
    }
    if (impact->loss_count)
        qsort(impact->losses, impact->loss_count, sizeof *impact->losses, by_share);
    return true;
}

bool find_bandwidth_losses(const struct link_graph *graph, struct ubt_impact *impact)
{
    size_t count = graph->node_count + 1;
    uint32_t *numbers = calloc(4 * count + 2 * graph->link_count, sizeof *numbers);
    if (!numbers)
        return false;
    struct tiers tiers = {.graph = graph,
                          .first = numbers,
                          .tier = numbers + count,
                          .queue = numbers + 2 * count,
                          .listed_for = numbers + 3 * count,
                          .links = numbers + 4 * count};
    bool done = list_losses(&tiers, impact);
    free(numbers);
    return done;
}
