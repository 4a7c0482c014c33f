/*
 * The routes that the built-in fabric manager would write: dimension order on a whole mesh, and
 * otherwise up then down, by rank in a search from the first node. Neither can deadlock on one
 * virtual lane. A Clos keeps all its paths, since the root is at its edge.
 */
#include <ubtools/parse.h>

#include "base/csv.h"
#include "soft/model.h"

#include <stdio.h>

/* A distance is twice the hops, plus one unless the way goes only down. */
enum { UNREACHABLE = UINT16_MAX, GOES_UP = 1, HOP = 2, CACHE_BYTES = 256 << 20 };

static void forget_distances(struct soft *soft)
{
    for (size_t i = 0; soft->distance_bytes && i < soft->plan->node_count; i++) {
        free(soft->nodes[i].distances);
        soft->nodes[i].distances = NULL;
    }
    soft->distance_bytes = 0;
}

static void rank_nodes(struct soft *soft)
{
    uint32_t ranked = 0;
    for (uint32_t root = 0; root < soft->plan->node_count; root++) {
        if (soft->nodes[root].island != NO_ISLAND)
            continue;
        soft->nodes[root].island = root + 1;
        soft->by_rank[ranked] = root;
        for (uint32_t next = ranked++; next < ranked; next++) {
            struct soft_node *node = &soft->nodes[soft->by_rank[next]];
            node->rank = next;
            for (uint32_t i = 0; i < node->port_count; i++) {
                struct soft_node *peer = node->ports[i].peer ? node->ports[i].peer->node : NULL;
                if (peer && peer->island == NO_ISLAND) {
                    peer->island = node->island;
                    soft->by_rank[ranked++] = peer->index;
                }
            }
        }
    }
}

void refresh_routes(struct soft *soft)
{
    if (!soft->routes_stale)
        return;
    soft->routes_stale = false;
    soft->load.pending = true;
    soft->load.next_destination = 0;
    forget_distances(soft);
    for (size_t i = 0; i < soft->plan->node_count; i++)
        soft->nodes[i].island = NO_ISLAND;
    rank_nodes(soft);

    soft->whole_mesh = soft->plan->full_mesh;
    uint32_t links = 0;
    for (uint32_t rank = 0; rank < soft->plan->node_count; rank++) {
        const struct soft_node *node = &soft->nodes[soft->by_rank[rank]];
        for (const struct soft_port *port = node->ports;
             port < END_OF(node->ports, node->port_count); port++) {
            soft->whole_mesh &= port->peer && port->cable == port->home;
            uint32_t peer = port->peer ? port->peer->node->rank : UINT32_MAX;
            /* Searches look only toward the root, but for a mesh's. Parallel links count once. */
            if (port->peer && (peer < rank || soft->plan->full_mesh) &&
                (links == soft->first_link[rank] || soft->neighbours[links - 1] != peer))
                soft->neighbours[links++] = peer;
        }
        soft->first_link[rank + 1] = links;
    }
}

/* Distances are indexed by rank. */
static void find_distances(const struct soft *soft, uint32_t target, uint16_t *distances)
{
    size_t count = soft->plan->node_count;
    memset(distances, 0xff, count * sizeof *distances);
    distances[target] = 0;
    soft->queue[0] = target;
    for (size_t next = 0, end = 1; next < end; next++) {
        uint32_t rank = soft->queue[next];
        for (uint32_t i = soft->first_link[rank]; i < soft->first_link[rank + 1]; i++) {
            uint32_t peer = soft->neighbours[i];
            if (distances[peer] == UNREACHABLE && (peer < rank || soft->whole_mesh)) {
                distances[peer] = (uint16_t)MIN(distances[rank] + HOP, UNREACHABLE - 1);
                soft->queue[end++] = peer;
            }
        }
    }
    /* A node that can go down must: its table cannot know whether a packet came from above. */
    for (uint32_t rank = 0; rank < count; rank++) {
        if (distances[rank] != UNREACHABLE)
            continue;
        uint32_t least = UNREACHABLE;
        for (uint32_t i = soft->first_link[rank]; i < soft->first_link[rank + 1]; i++)
            if (soft->neighbours[i] < rank)
                least = MIN(least, distances[soft->neighbours[i]]);
        distances[rank] = (uint16_t)MIN((least + HOP) | GOES_UP, UNREACHABLE);
    }
}

static const uint16_t *distances_to(struct soft *soft, struct soft_node *to)
{
    refresh_routes(soft);
    size_t bytes = (soft->plan->node_count + 1) * sizeof *to->distances;
    if (!to->distances && soft->distance_bytes + bytes > CACHE_BYTES)
        forget_distances(soft);
    if (!to->distances && (to->distances = malloc(bytes))) {
        soft->distance_bytes += bytes;
        find_distances(soft, to->rank, to->distances);
    }
    return to->distances;
}

static size_t planned_ports(struct soft *soft, const struct soft_node *node, uint32_t cna,
                            uint32_t first, uint32_t end, uint16_t *ports)
{
    if (cna > soft->highest_cna || !soft->by_cna[cna])
        return 0;
    struct soft_node *to = &soft->nodes[soft->by_cna[cna] - 1];
    refresh_routes(soft);
    if (to == node || to->island != node->island)
        return 0;
    if (node->port_count == 1) {
        ports[0] = 0;
        return first == 0;
    }
    const uint16_t *distances = distances_to(soft, to);
    unsigned own = distances ? distances[node->rank] : UNREACHABLE;
    size_t count = 0;
    for (uint32_t i = soft->whole_mesh ? 0 : first;
         i < MIN(end, node->port_count) && own != UNREACHABLE; i++) {
        if (!node->ports[i].peer)
            continue;
        uint32_t peer = node->ports[i].peer->node->rank;
        bool nearer = own & GOES_UP
                          ? peer < node->rank && (distances[peer] | GOES_UP) == own - HOP
                          : (peer > node->rank || soft->whole_mesh) && distances[peer] == own - HOP;
        if (nearer && i >= first)
            ports[count++] = (uint16_t)i;
        if (nearer && soft->whole_mesh) /* the first such port is that of the lowest dimension */
            break;
    }
    return count;
}

uint32_t planned_route(struct soft *soft, const struct soft_node *node, uint32_t cna, uint32_t word)
{
    uint16_t ports[32];
    uint32_t bitmap = 0;
    for (size_t count = planned_ports(soft, node, cna, 32 * word, 32 * word + 32, ports); count--;)
        bitmap |= 1U << ports[count] % 32;
    return bitmap;
}

size_t route_ports(struct soft *soft, struct soft_node *node, uint32_t cna, uint16_t *ports)
{
    if (!node->written.head)
        return planned_ports(soft, node, cna, 0, node->port_count, ports);
    bool exact = cna <= soft->highest_cna &&
                 read_register(soft, node,
                               UBT_ROUTES_BASE + AT(routes_exact_route_enable_exact_route_enable)) &
                     1;
    uint32_t words = ubt_route_words(node->port_count);
    size_t count = 0;
    for (uint32_t word = 0; word < words; word++) {
        uint32_t rest = read_register(
            soft, node, ubt_route_address(words, exact ? (int64_t)cna : UBT_UNKNOWN) + 4 * word);
        for (; rest && 32 * word + (uint32_t)__builtin_ctz(rest) < node->port_count;
             rest &= rest - 1)
            ports[count++] = (uint16_t)(32 * word + (uint32_t)__builtin_ctz(rest));
    }
    return count;
}

const uint32_t *nodes_toward(struct soft *soft, struct soft_node *to, size_t *count)
{
    const uint16_t *distances = distances_to(soft, to);
    size_t nodes = soft->plan->node_count;
    uint32_t *starts = distances ? calloc(nodes + 1, sizeof *starts) : NULL;
    if (!starts)
        return NULL;
    *count = 0;
    for (size_t rank = 0; rank < nodes; rank++)
        if (distances[rank] != UNREACHABLE)
            starts[distances[rank] / HOP]++;
    for (size_t hops = nodes; hops--;) {
        uint32_t size = starts[hops];
        starts[hops] = (uint32_t)*count;
        *count += size;
    }
    for (size_t rank = 0; rank < nodes; rank++)
        if (distances[rank] != UNREACHABLE)
            soft->queue[starts[distances[rank] / HOP]++] = soft->by_rank[rank];
    free(starts);
    return soft->queue;
}

struct ns3_table {
    struct soft *soft;
    struct table best; /* the least metric so far, by node and destination */
};

struct ns3_metric {
    struct table_entry entry;
    uint64_t pair, metric;
};

static int take_ns3_route(void *context, const struct csv_row *row, struct ubt_error *error)
{
    struct ns3_table *table = context;
    struct soft *soft = table->soft;
    uint64_t from, to;
    if (!ubt_parse_number(row->cells[0], &from) && !table_count(&table->best))
        return 0;
    if (!ubt_parse_number(row->cells[0], &from) || !ubt_parse_number(row->cells[1], &to) ||
        MAX(from, to) >= soft->plan->node_count)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "expected a node, a destination, its port, ports and metrics");
    struct soft_node *node = &soft->nodes[from];
    uint32_t words = ubt_route_words(node->port_count);
    uint64_t entry = ubt_route_address(words, soft->nodes[to].cna);
    uint64_t pair = from << 32 | to;
    char *ports = row->cells[3];
    char *metrics = row->cells[4];
    while (ports) {
        uint64_t port, metric;
        const char *metric_text = strsep(&metrics, " ");
        if (!ubt_parse_number(strsep(&ports, " "), &port) || port >= node->port_count ||
            !metric_text || !ubt_parse_number(metric_text, &metric))
            return ubt_fail(error, UBT_ERR_INVALID, "expected ports of %s, each with a metric",
                            node->plan->name);
        struct ns3_metric *best = table_find(&table->best, &pair, sizeof pair);
        if (!best && (best = TABLE_NEW(&table->best, struct ns3_metric, pair, &pair)))
            best->metric = UINT64_MAX;
        if (!best)
            return ubt_fail_memory(error);
        for (uint32_t word = 0; metric < best->metric && word < words; word++)
            write_register(soft, node, entry + 4 * word, 0, UINT32_MAX);
        best->metric = MIN(best->metric, metric);
        if (metric == best->metric)
            write_register(soft, node, entry + port / 32 * 4, UINT32_MAX, 1U << port % 32);
    }
    return 0;
}

/* The file's shortest paths replace ours. Pairs that it leaves out keep our routes. */
int load_ns3_routes(struct soft *soft, const char *folder, struct ubt_error *error)
{
    char path[PATH_MAX];
    struct ns3_table table = {soft};
    snprintf(path, sizeof path, "%s/routing_table.csv", folder);
    int status = read_csv(path, take_ns3_route, &table, error);
    table_clear(&table.best, free);
    return status;
}
