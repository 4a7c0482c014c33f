/*
 * The paths between a job's nodes. For one destination at a time they are followed from all the
 * others at once, so each node is passed once for each destination.
 */
#include <ubtools/trace.h>

#include "health/job.h"

#define FAR_AWAY UINT32_MAX

enum { CNAS_IN_A_READ = 256 };

struct destination {
    uint32_t vertex;
    int32_t cna; /* or UBT_UNKNOWN */
};

struct table_part {
    bool is_read;
    struct ubt_routes routes;
};

struct walker {
    struct judge *judge;
    const struct wiring *wiring;
    struct destination *destinations; /* the job's nodes, by CNA */
    size_t destination_count;
    struct table_part *tables; /* for each of our nodes */
    uint32_t first_cna, cna_count;
    bool *has_wire;
    size_t outages_left; /* wires that are down, and on no path so far */

    /* For each vertex, and the destination in hand. */
    uint32_t *hops, *queue, *hop_queue;
    bool *is_reached;
    size_t queued;
    bool has_hops;
};

static void add_port(struct judge *judge, const struct ubt_port *port)
{
    if (!port)
        return;
    const struct ubt_port *planned = port;
    if (is_ours(judge, port->node)) {
        judge->scope->has_port[ubt_port_index(port)] = true;
        planned = planned_port(judge, port);
    }
    if (planned)
        judge->scope->has_planned_port[ubt_port_index(planned)] = true;
}

static void add_link(struct walker *walker, const struct wire *wire)
{
    bool *has_wire = &walker->has_wire[wire - walker->wiring->wires];
    if (*has_wire)
        return;
    *has_wire = true;
    walker->outages_left -= wire->is_down;
    add_port(walker->judge, wire->ports[0]);
    add_port(walker->judge, wire->ports[1]);
}

static void add_hop(struct walker *walker, const struct wire *wire)
{
    add_link(walker, wire);
    walker->judge->scope->has_vertex[wire->ends[0]] = true;
    walker->judge->scope->has_vertex[wire->ends[1]] = true;
}

/* The death of another endpoint takes a link of ours down, and is no fault of ours. */
static bool leads_to_dead_endpoint(const struct wiring *wiring, const struct wire *wire,
                                   uint32_t from)
{
    const struct vertex *far = &wiring->vertices[other_end(wire, from)];
    return far->death && far->kind == VERTEX_ENDPOINT;
}

static void add_own_links(struct walker *walker, uint32_t vertex)
{
    const struct wiring *wiring = walker->wiring;
    struct judge *judge = walker->judge;
    judge->scope->has_vertex[vertex] = true;
    for (uint32_t i = 0; i < wiring->vertices[vertex].wire_count; i++)
        if (!leads_to_dead_endpoint(wiring, wire_at(wiring, vertex, i), vertex))
            add_link(walker, wire_at(wiring, vertex, i));
    if (vertex >= judge->fabric->node_count)
        return;
    EACH_PORT_OF(port, judge->fabric->nodes[vertex])
        if (wiring->wire_of_port[ubt_port_index(port)] == NO_WIRE)
            add_port(judge, port);
}

/* An NPU has no GUID to tell, and may. */
static bool may_forward(const struct vertex *vertex)
{
    return vertex->kind != VERTEX_ENDPOINT || !ubt_is_guid(vertex->node->guid) ||
           ubt_forwards(vertex->node);
}

static void count_hops(struct walker *walker, uint32_t to, bool with_outages)
{
    const struct wiring *wiring = walker->wiring;
    memset(walker->hops, 0xff, wiring->vertex_count * sizeof *walker->hops);
    walker->hops[to] = 0;
    walker->hop_queue[0] = to;
    for (size_t next = 0, end = 1; next < end; next++) {
        uint32_t vertex = walker->hop_queue[next];
        if (vertex != to && !may_forward(&wiring->vertices[vertex]))
            continue;
        for (uint32_t i = 0; i < wiring->vertices[vertex].wire_count; i++) {
            const struct wire *wire = wire_at(wiring, vertex, i);
            uint32_t far = other_end(wire, vertex);
            if (walker->hops[far] == FAR_AWAY && (with_outages || !wire->is_down)) {
                walker->hops[far] = walker->hops[vertex] + 1;
                walker->hop_queue[end++] = far;
            }
        }
    }
}

static void reach(struct walker *walker, uint32_t vertex)
{
    if (!walker->is_reached[vertex])
        walker->queue[walker->queued++] = vertex;
    walker->is_reached[vertex] = true;
}

static void start_from_all(struct walker *walker)
{
    while (walker->queued)
        walker->is_reached[walker->queue[--walker->queued]] = false;
    for (size_t i = 0; i < walker->destination_count; i++)
        reach(walker, walker->destinations[i].vertex);
}

/* With outages, only the wires that are down are added: packets now go another way. */
static void follow_shortest(struct walker *walker, uint32_t vertex, bool with_outages)
{
    const struct wiring *wiring = walker->wiring;
    uint32_t hops = walker->hops[vertex];
    for (uint32_t i = 0; hops && hops != FAR_AWAY && i < wiring->vertices[vertex].wire_count; i++) {
        const struct wire *wire = wire_at(wiring, vertex, i);
        uint32_t far = other_end(wire, vertex);
        if (walker->hops[far] != hops - 1 || (wire->is_down && !with_outages) ||
            (hops > 1 && !may_forward(&wiring->vertices[far])))
            continue;
        if (wire->is_down == with_outages)
            add_hop(walker, wire);
        reach(walker, far);
    }
}

/* A table that cannot be read is left empty; the check of routes tells of it. */
static const struct ubt_routes *table_of(struct walker *walker, const struct ubt_node *node)
{
    struct table_part *table = &walker->tables[node->index];
    if (!table->is_read) {
        struct ubt_config_reader reader = ubt_config_reader(walker->judge->input->source, node);
        table->is_read = true;
        if (ubt_routes_read(&reader, walker->first_cna, walker->cna_count, &table->routes, NULL) <
            0)
            ubt_routes_free(&table->routes);
    }
    return &table->routes;
}

/* False if the node's table does not tell where packets go. */
static bool follow_table(struct walker *walker, uint32_t vertex, int32_t cna)
{
    struct judge *judge = walker->judge;
    if (cna <= 0 || vertex >= judge->fabric->node_count)
        return false;
    const struct ubt_node *node = judge->fabric->nodes[vertex];
    if (node->presence != UBT_OBSERVED)
        return false;
    const struct ubt_routes *routes = table_of(walker, node);
    const int64_t *entry = ubt_route_of(routes, (uint32_t)cna);
    bool leads_on = false;
    for (int number = entry ? ubt_next_route_port(routes, entry, 0) : UBT_UNKNOWN;
         (uint32_t)number < node->port_count;
         number = ubt_next_route_port(routes, entry, number + 1)) {
        uint32_t index = walker->wiring->wire_of_port[ubt_port_index(&node->ports[number])];
        if (index == NO_WIRE) {
            add_port(judge, &node->ports[number]);
            continue;
        }
        const struct wire *wire = &walker->wiring->wires[index];
        add_hop(walker, wire);
        if (!wire->is_down)
            reach(walker, other_end(wire, vertex));
        leads_on = true;
    }
    return leads_on;
}

static void follow_to(struct walker *walker, const struct destination *to)
{
    walker->has_hops = false;
    start_from_all(walker);
    for (size_t i = 0; i < walker->queued; i++) {
        uint32_t vertex = walker->queue[i];
        if (vertex == to->vertex || follow_table(walker, vertex, to->cna))
            continue;
        if (!walker->has_hops)
            count_hops(walker, to->vertex, false);
        walker->has_hops = true;
        follow_shortest(walker, vertex, false);
    }
    if (!walker->outages_left)
        return;
    count_hops(walker, to->vertex, true);
    start_from_all(walker);
    for (size_t i = 0; i < walker->queued; i++)
        follow_shortest(walker, walker->queue[i], true);
}

static void forget_tables(struct walker *walker)
{
    for (size_t i = 0; i < walker->judge->fabric->node_count; i++) {
        ubt_routes_free(&walker->tables[i].routes);
        walker->tables[i].is_read = false;
    }
}

static int by_cna(const void *first, const void *second)
{
    const struct destination *a = first, *b = second;
    return COMPARE(a->cna, b->cna);
}

static void list_destinations(struct walker *walker)
{
    const struct judge *judge = walker->judge;
    for (uint32_t i = 0; i < walker->wiring->vertex_count; i++) {
        if (!judge->scope->is_chosen[i])
            continue;
        add_own_links(walker, i);
        const struct vertex *vertex = &walker->wiring->vertices[i];
        bool is_found = i < judge->fabric->node_count;
        if (vertex->wire_count)
            walker->destinations[walker->destination_count++] = (struct destination){
                .vertex = i,
                .cna = is_found ? ubt_number(&vertex->node->values, UBT_CNA) : UBT_UNKNOWN};
    }
    qsort(walker->destinations, walker->destination_count, sizeof *walker->destinations, by_cna);
}

static void follow_all(struct walker *walker)
{
    const struct destination *destinations = walker->destinations;
    for (size_t i = 0; i < walker->wiring->wire_count; i++)
        walker->outages_left += walker->wiring->wires[i].is_down;
    list_destinations(walker);
    for (size_t first = 0, end = 0; first < walker->destination_count; first = end) {
        int64_t lowest = MAX(destinations[first].cna, 0);
        while (end < walker->destination_count && destinations[end].cna - lowest < CNAS_IN_A_READ)
            end++;
        walker->first_cna = (uint32_t)lowest;
        walker->cna_count = (uint32_t)(MAX(destinations[end - 1].cna, 0) - lowest + 1);
        for (size_t i = first; i < end; i++)
            follow_to(walker, &destinations[i]);
        forget_tables(walker);
    }
}

void add_job_paths(struct judge *judge)
{
    size_t vertices = judge->wiring->vertex_count;
    struct walker walker = {
        .judge = judge,
        .wiring = judge->wiring,
        .destinations = allocate(judge, vertices, sizeof(struct destination)),
        .tables = allocate(judge, judge->fabric->node_count, sizeof(struct table_part)),
        .has_wire = allocate(judge, judge->wiring->wire_count, sizeof(bool)),
        .hops = allocate(judge, vertices, sizeof(uint32_t)),
        .queue = allocate(judge, vertices, sizeof(uint32_t)),
        .hop_queue = allocate(judge, vertices, sizeof(uint32_t)),
        .is_reached = allocate(judge, vertices, sizeof(bool)),
    };
    if (!judge->failed)
        follow_all(&walker);
    free(walker.destinations);
    free(walker.tables);
    free(walker.has_wire);
    free(walker.hops);
    free(walker.queue);
    free(walker.hop_queue);
    free(walker.is_reached);
}
