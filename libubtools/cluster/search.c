#include "cluster/search.h"

#include "cluster/route_tables.h"
#include "fabric/plan.h"

#include <math.h>

enum { LONGEST_ROUTE = 512 }; /* a longer one is taken for a loop */

struct part_numbers number_parts(const struct ubt_cluster *cluster)
{
    const struct ubt_fabric *plan = cluster->plan;
    struct part_numbers parts = {.machines = (uint32_t)cluster->host_count};
    parts.nodes = 2 * parts.machines;
    parts.links = parts.nodes + (uint32_t)(plan ? plan->node_count : 0);
    parts.count = parts.links + (uint32_t)(plan ? plan->port_count : 0);
    return parts;
}

/* NPUs forward, and so do hosts that are cabled to each other. One on two switches does not. */
static bool forwards(const struct ubt_node *node)
{
    if (ubt_is_switch(node) || ubt_number(&node->values, UBT_CLASS) != CLASS_HOST)
        return true;
    for (uint32_t i = 0; i < node->port_count; i++)
        if (node->ports[i].peer && !ubt_is_switch(node->ports[i].peer))
            return true;
    return false;
}

static void copy_plan(struct paths *paths, const struct ubt_fabric *plan)
{
    for (size_t i = 0; i < plan->node_count; i++) {
        const struct ubt_node *node = plan->nodes[i];
        struct vertex *vertex = &paths->vertices[i];
        vertex->first_edge = node->first_port;
        vertex->forwards = forwards(node);
        vertex->hops = NOTHING;
        for (uint32_t number = 0; number < node->port_count; number++) {
            const struct ubt_port *port = &node->ports[number];
            if (!port->peer || ubt_is_dark(port))
                continue;
            size_t head = MIN(ubt_port_index(port), ubt_port_index(ubt_far_end(port)));
            double rate = ubt_line_rate(port, true);
            paths->edge_of_port[ubt_port_index(port)] = vertex->first_edge + vertex->edge_count;
            paths->edges[vertex->first_edge + vertex->edge_count++] = (struct edge){
                .to = port->peer->index,
                .part = paths->parts.links + (uint32_t)head,
                .rate = rate > 0 ? (float)rate : INFINITY,
            };
        }
    }
}

static void sort_pairs(struct paths *paths)
{
    const struct ubt_cluster *cluster = paths->cluster;
    const struct pair *pairs = cluster->pairs;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        paths->first_pair[MIN(pairs[i].from, pairs[i].target)]++;
        if (cluster->routes)
            paths->first_pair[MAX(pairs[i].from, pairs[i].target)]++;
    }
    for (size_t host = 0; host < cluster->host_count; host++)
        paths->first_pair[host + 1] += paths->first_pair[host];
    for (uint32_t i = (uint32_t)cluster->pair_count; i-- > 0;) {
        paths->pairs[--paths->first_pair[MIN(pairs[i].from, pairs[i].target)]] = i;
        if (cluster->routes)
            paths->pairs[--paths->first_pair[MAX(pairs[i].from, pairs[i].target)]] = i;
    }
}

struct paths *new_paths(struct ubt_cluster *cluster, struct ubt_error *error)
{
    struct paths *paths = calloc(1, sizeof *paths);
    if (!paths) {
        ubt_fail_memory(error);
        return NULL;
    }
    paths->cluster = cluster;
    paths->parts = number_parts(cluster);
    size_t nodes = paths->parts.links - paths->parts.nodes + 1;
    size_t ports = paths->parts.count - paths->parts.links + 1;
    paths->vertices = calloc(nodes, sizeof *paths->vertices);
    paths->reached = calloc(nodes, sizeof *paths->reached);
    paths->walk = calloc(nodes, sizeof *paths->walk);
    paths->edges = calloc(ports, sizeof *paths->edges);
    paths->arrivals = calloc(ports, sizeof *paths->arrivals);
    paths->edge_of_port = calloc(ports, sizeof *paths->edge_of_port);
    paths->pairs =
        calloc((cluster->routes ? 2 : 1) * cluster->pair_count + 1, sizeof *paths->pairs);
    paths->crossed = calloc(cluster->routes ? cluster->pair_count + 1 : 1, sizeof *paths->crossed);
    paths->first_pair = calloc(cluster->host_count + 1, sizeof *paths->first_pair);
    if (!paths->vertices || !paths->reached || !paths->walk || !paths->edges || !paths->arrivals ||
        !paths->edge_of_port || !paths->crossed || !paths->pairs || !paths->first_pair) {
        free_paths(paths);
        ubt_fail_memory(error);
        return NULL;
    }
    if (cluster->plan)
        copy_plan(paths, cluster->plan);
    sort_pairs(paths);
    return paths;
}

void free_paths(struct paths *paths)
{
    if (!paths)
        return;
    free(paths->vertices);
    free(paths->reached);
    free(paths->walk);
    free(paths->edges);
    free(paths->arrivals);
    free(paths->edge_of_port);
    free(paths->crossed);
    free(paths->pairs);
    free(paths->first_pair);
    free(paths);
}

static void reach(struct paths *paths, uint32_t node, uint32_t hops)
{
    struct vertex *vertex = &paths->vertices[node];
    vertex->hops = hops;
    vertex->arrival_count = 0;
    vertex->path_count = hops ? 0 : 1;
    vertex->rate = hops ? 0 : INFINITY;
    paths->reached[paths->reached_count++] = node;
}

static void begin_search(struct paths *paths, const struct host *host)
{
    while (paths->reached_count > 0)
        paths->vertices[paths->reached[--paths->reached_count]].hops = NOTHING;
    for (size_t i = 0; i < host->node_count; i++)
        reach(paths, host->nodes[i], 0);
}

void search_shortest(struct paths *paths, const struct host *host)
{
    begin_search(paths, host);
    for (uint32_t next = 0; next < paths->reached_count; next++) {
        const struct vertex *near = &paths->vertices[paths->reached[next]];
        /* By now all paths to it have been counted. */
        for (uint32_t i = 0; i < near->arrival_count; i++)
            paths->arrivals[near->first_edge + i].share /= near->path_count;
        if (near->hops > 0 && !near->forwards)
            continue;
        for (uint32_t i = 0; i < near->edge_count; i++) {
            const struct edge *edge = &paths->edges[near->first_edge + i];
            struct vertex *far = &paths->vertices[edge->to];
            if (far->hops == NOTHING)
                reach(paths, edge->to, near->hops + 1);
            if (far->hops != near->hops + 1)
                continue;
            /* A large torus has more paths than a double can count. */
            far->path_count = MIN(far->path_count + near->path_count, 1e300);
            far->rate = MAX(far->rate, MIN(near->rate, edge->rate));
            paths->arrivals[far->first_edge + far->arrival_count++] = (struct arrival){
                .from = paths->reached[next], .part = edge->part, .share = near->path_count};
        }
    }
}

/* Depth first, so that a node is listed after all that it sends to. */
static bool follow_tables(struct paths *paths, uint32_t host, uint32_t node, unsigned depth)
{
    struct vertex *vertex = &paths->vertices[node];
    if (vertex->hops != NOTHING)
        return true;
    const uint16_t *ports;
    uint32_t count = route_entry(paths->cluster->routes, host, node, &ports);
    if (count == 0 || depth == LONGEST_ROUTE)
        return false;
    uint32_t hops = 0;
    float rate = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct edge *edge = &paths->edges[paths->edge_of_port[vertex->first_edge + ports[i]]];
        if (!follow_tables(paths, host, edge->to, depth + 1))
            return false;
        hops = MAX(hops, paths->vertices[edge->to].hops + 1);
        rate = MAX(rate, MIN(paths->vertices[edge->to].rate, edge->rate));
        paths->arrivals[vertex->first_edge + i] =
            (struct arrival){.from = edge->to, .part = edge->part, .share = 1.0 / count};
    }
    reach(paths, node, hops);
    vertex->arrival_count = count;
    vertex->rate = rate;
    return true;
}

bool search_route(struct paths *paths, uint32_t host, uint32_t from_node)
{
    begin_search(paths, &paths->cluster->hosts[host]);
    return follow_tables(paths, host, from_node, 0);
}

bool search_toward(struct paths *paths, uint32_t host)
{
    const struct ubt_cluster *cluster = paths->cluster;
    if (!cluster->routes || cluster->hosts[host].node_count == 0) {
        search_shortest(paths, &cluster->hosts[host]);
        return true;
    }
    begin_search(paths, &cluster->hosts[host]);
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].node_count &&
            !follow_tables(paths, host, cluster->hosts[i].nodes[0], 0))
            return false;
    return true;
}
