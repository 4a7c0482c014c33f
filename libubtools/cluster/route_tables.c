#include "cluster/route_tables.h"

#include <ubtools/trace.h>

#include "base/array.h"
#include "cluster/search.h"

enum { MOST_ENTRIES = 1 << 25, MOST_LISTED_PORTS = 1 << 27, MOST_CNA_SPAN = 1 << 16 };

struct reader {
    struct ubt_cluster *cluster;
    struct ubt_source *source;
    const struct ubt_fabric *fabric;
    uint32_t *cnas; /* of each host, or 0 if the plan lacks it */
    uint32_t first_cna, last_cna;
    struct route_tables *tables;
};

void free_route_tables(struct route_tables *tables)
{
    if (!tables)
        return;
    free(tables->entries);
    free(tables->lists);
    free(tables);
}

/* Returns false unless each planned host is one node, whose CNA is known. */
static bool find_cnas(struct reader *reader)
{
    const struct ubt_cluster *cluster = reader->cluster;
    reader->first_cna = UINT32_MAX;
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (host->node_count == 0)
            continue;
        const struct ubt_node *node =
            ubt_counterpart(reader->fabric, cluster->plan->nodes[host->nodes[0]]);
        if (host->node_count > 1 || !node || ubt_number(&node->values, UBT_CNA) <= 0)
            return false;
        reader->cnas[i] = (uint32_t)ubt_number(&node->values, UBT_CNA);
        reader->first_cna = MIN(reader->first_cna, reader->cnas[i]);
        reader->last_cna = MAX(reader->last_cna, reader->cnas[i]);
    }
    return reader->last_cna && reader->last_cna - reader->first_cna < MOST_CNA_SPAN;
}

/* A table says nothing about a port that is not cabled as planned. */
static void find_planned_ports(const struct reader *reader, const struct ubt_node *planned,
                               const struct ubt_node *node, bool *is_planned)
{
    for (uint32_t i = 0; i < MIN(node->port_count, planned->port_count); i++) {
        const struct ubt_port *port = &planned->ports[i];
        is_planned[i] = port->peer && !ubt_is_dark(port) && node->ports[i].peer &&
                        ubt_counterpart(reader->fabric, port->peer) == node->ports[i].peer;
    }
}

/* `list` has room for a count and all ports. Returns false if memory ran out. */
static bool add_entries(struct reader *reader, uint32_t index, const struct ubt_node *node,
                        const struct ubt_routes *routes, const bool *is_planned, uint16_t *list)
{
    struct route_tables *tables = reader->tables;
    uint32_t latest = 0;
    for (size_t host = 0; host < reader->cluster->host_count; host++) {
        if (!reader->cnas[host] || tables->list_size > MOST_LISTED_PORTS)
            continue;
        int count = ubt_next_hops(node, routes, reader->cnas[host], list + 1);
        bool is_known = count > 0;
        for (int i = 1; i <= count; i++)
            is_known &= is_planned[list[i]];
        if (!is_known)
            continue;
        list[0] = (uint16_t)count;
        /* Neighbouring hosts mostly have the same entry. */
        if (tables->lists[latest] != count ||
            memcmp(&tables->lists[latest + 1], list + 1, (size_t)count * sizeof *list) != 0) {
            latest = (uint32_t)tables->list_size;
            for (int i = 0; i <= count; i++) {
                if (!PUSH(tables->lists, tables->list_size))
                    return false;
                tables->lists[tables->list_size - 1] = list[i];
            }
        }
        tables->entries[host * tables->node_count + index] = latest;
    }
    return true;
}

/* A table that cannot be read stays unknown. Returns false if memory ran out. */
static bool read_table(struct reader *reader, const struct ubt_node *planned)
{
    const struct ubt_node *node = ubt_counterpart(reader->fabric, planned);
    if (!node || node->presence != UBT_OBSERVED)
        return true;
    struct ubt_config_reader config = ubt_config_reader(reader->source, node);
    struct ubt_routes routes;
    struct ubt_error ignored;
    uint16_t *list = calloc(node->port_count + 2, sizeof *list);
    bool *is_planned = calloc(node->port_count + 1, sizeof *is_planned);
    bool has_memory = list && is_planned;
    uint32_t span = reader->last_cna - reader->first_cna + 1;
    if (ubt_routes_read(&config, reader->first_cna, span, &routes, &ignored) == 0 && has_memory) {
        find_planned_ports(reader, planned, node, is_planned);
        has_memory = add_entries(reader, planned->index, node, &routes, is_planned, list);
    }
    ubt_routes_free(&routes);
    free(list);
    free(is_planned);
    return has_memory;
}

static bool read_tables(struct reader *reader)
{
    const struct ubt_fabric *plan = reader->cluster->plan;
    struct route_tables *tables = reader->tables;
    tables->node_count = plan->node_count;
    tables->entries = calloc(reader->cluster->host_count * plan->node_count, sizeof(uint32_t));
    bool has_memory = tables->entries && PUSH(tables->lists, tables->list_size);
    for (size_t i = 0; i < plan->node_count && has_memory; i++)
        has_memory = read_table(reader, plan->nodes[i]);
    return has_memory;
}

/* Returns 1 if the cluster's tables lead from every host to every other, and else 0 or -1. */
static int check_tables(struct ubt_cluster *cluster, struct ubt_error *error)
{
    struct paths *paths = new_paths(cluster, error);
    if (!paths)
        return -1;
    bool all_arrive = true;
    for (uint32_t host = 0; host < cluster->host_count && all_arrive; host++)
        all_arrive = search_toward(paths, host);
    free_paths(paths);
    return all_arrive;
}

int ubt_cluster_read_routes(struct ubt_cluster *cluster, struct ubt_source *source,
                            const struct ubt_fabric *fabric, struct ubt_error *error)
{
    if (cluster->routes || !cluster->plan ||
        cluster->host_count * cluster->plan->node_count > MOST_ENTRIES)
        return cluster->routes != NULL;
    struct reader reader = {.cluster = cluster,
                            .source = source,
                            .fabric = fabric,
                            .cnas = calloc(cluster->host_count + 1, sizeof *reader.cnas),
                            .tables = calloc(1, sizeof *reader.tables)};
    int status = 0;
    cluster->routes = reader.tables;
    if (!reader.cnas || !reader.tables)
        status = ubt_fail_memory(error);
    else if (find_cnas(&reader))
        status = read_tables(&reader) ? check_tables(cluster, error) : ubt_fail_memory(error);
    free(reader.cnas);
    if (status <= 0) {
        free_route_tables(cluster->routes);
        cluster->routes = NULL;
    }
    cluster->has_distances = false;
    return status;
}
