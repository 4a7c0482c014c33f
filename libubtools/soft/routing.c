/* The ranks from which routes are planned, and the routes that a node's table gives. */
#include <ubtools/parse.h>

#include "base/csv.h"
#include "soft/model.h"

#include <stdio.h>

/* Appends the node's neighbours that have no rank yet, and returns how many have one then. */
static uint32_t rank_neighbours(struct soft *soft, const struct soft_node *node, bool switches_too,
                                uint32_t ranked)
{
    for (uint32_t i = 0; i < node->port_count; i++) {
        struct soft_node *peer = node->ports[i].peer ? node->ports[i].peer->node : NULL;
        if (peer && peer->island == NO_ISLAND && (switches_too || !ubt_is_switch(peer->plan))) {
            peer->island = node->island;
            soft->by_rank[ranked++] = peer->index;
        }
    }
    return ranked;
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
            /* An NPU that ranked between the root's switches could use only some of them. */
            if (node->index == root && !ubt_is_switch(node->plan))
                ranked = rank_neighbours(soft, node, false, ranked);
            ranked = rank_neighbours(soft, node, true, ranked);
        }
    }
}

void refresh_routes(struct soft *soft)
{
    if (!soft->routes_stale)
        return;
    soft->routes_stale = false;
    soft->all_paths_stale = true;
    restart_load(soft);
    forget_routes(soft);
    for (size_t i = 0; i < soft->plan->node_count; i++)
        soft->nodes[i].island = NO_ISLAND;
    rank_nodes(soft);

    soft->whole_mesh = soft->plan->full_mesh;
    uint32_t links = 0;
    for (uint32_t rank = 0; rank < soft->plan->node_count; rank++) {
        const struct soft_node *node = &soft->nodes[soft->by_rank[rank]];
        for (struct soft_port *port = node->ports; port < END_OF(node->ports, node->port_count);
             port++) {
            soft->whole_mesh &= port->peer && port->cable == port->home;
            uint32_t peer = port->peer ? port->peer->node->rank : NO_RANK;
            port->peer_rank = peer;
            /* Searches look only toward the root, but for a mesh's. Parallel links count once. */
            if (port->peer && (peer < rank || soft->plan->full_mesh) &&
                (links == soft->first_link[rank] || soft->neighbours[links - 1] != peer))
                soft->neighbours[links++] = peer;
        }
        soft->first_link[rank + 1] = links;
    }
}

size_t route_ports(struct soft *soft, struct soft_node *node, uint32_t cna, uint16_t *ports)
{
    uint64_t exact_enable = UBT_ROUTES_BASE + AT(routes_exact_route_enable_exact_route_enable);
    bool exact = cna <= soft->highest_cna &&
                 (!node->written.head || read_register(soft, node, exact_enable) & 1);
    uint32_t words = ubt_route_words(node->port_count);
    uint32_t entry[MOST_ROUTE_WORDS];
    read_span(soft, node, ubt_route_address(words, exact ? (int64_t)cna : UBT_UNKNOWN), words,
              entry);
    size_t count = 0;
    for (uint32_t word = 0; word < words; word++) {
        for (uint32_t rest = entry[word]; rest; rest &= rest - 1) {
            uint32_t number = 32 * word + (uint32_t)__builtin_ctz(rest);
            if (number < node->port_count)
                ports[count++] = (uint16_t)number;
        }
    }
    return count;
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
