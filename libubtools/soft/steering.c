/* All-path routing as the built-in fabric manager sets it up, and the path that a packet is given.
 */
#include <ubtools/topology.h>

#include "fabric/all_paths.h"
#include "soft/model.h"

#include <math.h>

enum { NO_HEIGHT = UINT16_MAX, NO_DIMENSION = UINT16_MAX, MOST_PAIRS_KEPT = 4096 };

/* What a source keeps for a destination. */
struct steered_pair {
    struct table_entry entry;
    uint64_t ends;
    struct path_split split;
    uint64_t packets; /* so far */
};

/* Hops from the nearest endpoint. Returns the greatest. */
static unsigned find_heights(const struct ubt_fabric *plan, uint32_t *queue, uint16_t *heights)
{
    size_t end = 0;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        heights[i] = ubt_is_switch(plan->nodes[i]) ? NO_HEIGHT : 0;
        if (!heights[i])
            queue[end++] = i;
    }
    for (size_t next = 0; next < end; next++) {
        const struct ubt_node *node = plan->nodes[queue[next]];
        for (uint32_t i = 0; i < node->port_count; i++) {
            const struct ubt_node *peer = node->ports[i].peer;
            if (peer && heights[peer->index] == NO_HEIGHT) {
                heights[peer->index] = heights[node->index] + 1;
                queue[end++] = peer->index;
            }
        }
    }
    return end ? heights[queue[end - 1]] : 0;
}

static void mark_neighbourhood(const struct ubt_node *node, uint32_t *marks, uint32_t mark)
{
    marks[node->index] = mark;
    for (uint32_t i = 0; i < node->port_count; i++)
        if (node->ports[i].peer)
            marks[node->ports[i].peer->index] = mark;
}

static bool needs_mesh_dimension(const struct ubt_port *port, const struct steering_port *ports)
{
    return port->peer && !ubt_is_switch(port->peer) &&
           ports[ubt_port_index(port)].dimension == NO_DIMENSION;
}

/*
 * Of an endpoint's links to others, those whose far ends are linked too make a dimension, as the
 * rows of a mesh do. Returns how many it has.
 */
static unsigned number_mesh_dimensions(const struct ubt_node *node, struct steering_port *ports,
                                       uint32_t *marks)
{
    unsigned count = 0;
    for (uint32_t first = 0; first < node->port_count; first++) {
        if (!needs_mesh_dimension(&node->ports[first], ports))
            continue;
        uint32_t mark = node->first_port + first + 1;
        mark_neighbourhood(node->ports[first].peer, marks, mark);
        for (uint32_t i = first; i < node->port_count; i++)
            if (needs_mesh_dimension(&node->ports[i], ports) &&
                marks[node->ports[i].peer->index] == mark)
                ports[node->first_port + i].dimension = (uint16_t)count;
        count++;
    }
    return count;
}

/* After the mesh's come the ways into the switches level by level, across, and out again. */
static void number_dimensions(struct soft *soft, uint16_t *heights, uint32_t *marks)
{
    const struct ubt_fabric *plan = soft->plan;
    struct steering_port *ports = soft->all_paths->ports;
    unsigned top = find_heights(plan, soft->queue, heights);
    unsigned direct = 0;
    for (size_t i = 0; i < plan->port_count; i++)
        ports[i].dimension = NO_DIMENSION;
    for (size_t i = 0; i < plan->node_count; i++) {
        unsigned count = heights[i] ? 0 : number_mesh_dimensions(plan->nodes[i], ports, marks);
        direct = MAX(direct, count);
    }
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(plan, port));) {
        struct steering_port *steering = &ports[ubt_port_index(port)];
        if (steering->dimension != NO_DIMENSION)
            continue;
        unsigned own = MIN(heights[port->node->index], top);
        unsigned far = port->peer ? MIN(heights[port->peer->index], top) : own;
        unsigned dimension = direct + top;
        if (far > own)
            dimension = direct + own;
        else if (far < own)
            dimension = direct + 2 * top + 1 - own;
        steering->dimension = (uint16_t)MIN(dimension, NO_DIMENSION - 1);
    }
}

int begin_all_paths(struct soft *soft, unsigned lanes, struct ubt_error *error)
{
    if (lanes > ALL_PATH_LANES)
        return ubt_fail(error, UBT_ERR_INVALID, "all-path routing takes 1 or %d virtual lanes",
                        ALL_PATH_LANES);
    size_t count = soft->plan->node_count;
    uint16_t *heights = calloc(count + 1, sizeof *heights);
    uint32_t *marks = calloc(count + 1, sizeof *marks);
    soft->all_paths = heights && marks ? all_paths_new(soft->plan) : NULL;
    soft->all_path_lanes = (uint8_t)(lanes ? lanes : ALL_PATH_LANES);
    soft->all_paths_stale = true;
    if (soft->all_paths)
        number_dimensions(soft, heights, marks);
    free(heights);
    free(marks);
    return soft->all_paths ? 0 : ubt_fail_memory(error);
}

struct all_paths *current_all_paths(struct soft *soft)
{
    struct all_paths *routing = soft->all_paths;
    if (!routing)
        return NULL;
    refresh_routes(soft);
    if (!soft->all_paths_stale)
        return routing;
    soft->all_paths_stale = false;
    soft->all_paths_version++;
    for (size_t i = 0; i < routing->node_count; i++)
        routing->nodes[i].lanes = soft_forwards(&soft->nodes[i]) ? soft->all_path_lanes : 0;
    for (size_t i = 0; i < routing->port_count; i++) {
        const struct soft_port *port = &soft->ports[i];
        struct steering_port *steering = &routing->ports[i];
        steering->peer = port->peer ? port->peer->node->index : NO_PEER;
        steering->leads_up = port->peer && !soft->whole_mesh && port->peer_rank < port->node->rank;
        steering->rate = port->peer ? 1e3 * port->tx_width * ubt_lane_kbps(1, port->rate) : 0;
    }
    all_paths_changed(routing);
    return routing;
}

bool steer_in_model(const struct soft *soft, const struct all_paths *routing,
                    struct ubt_model *model)
{
    struct all_paths *copy = all_paths_new(soft->plan);
    if (!copy)
        return false;
    memcpy(copy->nodes, routing->nodes, routing->node_count * sizeof *routing->nodes);
    memcpy(copy->ports, routing->ports, routing->port_count * sizeof *routing->ports);
    model->all_paths = copy;
    model->steering = UBT_STEER_ALWAYS;
    return true;
}

void describe_routing(struct soft *soft, const struct soft_node *node, struct buffer *reply)
{
    const struct all_paths *routing = current_all_paths(soft);
    if (!routing)
        return;
    buffer_add(reply, &(uint32_t){soft->all_path_lanes}, sizeof(uint32_t));
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct steering_port *port = &routing->ports[node->plan->first_port + i];
        struct soft_port_routing said = {.dimension = port->dimension, .leads_up = port->leads_up};
        buffer_add(reply, &said, sizeof said);
    }
}

static void free_pair(void *entry)
{
    struct steered_pair *pair = entry;
    free(pair->split.paths);
    free(pair);
}

void forget_steered_pairs(struct soft_session *session)
{
    table_clear(&session->steered_pairs, free_pair);
}

/* NULL if memory ran out. */
static struct steered_pair *need_pair(struct soft_session *session, struct soft_node *from,
                                      const struct soft_node *to)
{
    struct soft *soft = session->soft;
    struct all_paths *routing = current_all_paths(soft);
    if (session->all_paths_version != soft->all_paths_version ||
        table_count(&session->steered_pairs) > MOST_PAIRS_KEPT)
        forget_steered_pairs(session);
    session->all_paths_version = soft->all_paths_version;
    uint64_t ends = (uint64_t)from->index << 32 | to->index;
    struct steered_pair *pair = table_find(&session->steered_pairs, &ends, sizeof ends);
    if (pair)
        return pair;
    uint16_t ports[UBT_MAX_PLANNED_PORTS];
    size_t table_ports = route_ports(soft, from, to->cna, ports);
    pair = TABLE_NEW(&session->steered_pairs, struct steered_pair, ends, &ends);
    if (pair && !split_over_paths(routing, from->index, to->index, table_ports, &pair->split))
        return NULL;
    return pair;
}

const struct path_split *split_of_pair(struct soft_session *session, struct soft_node *from,
                                       const struct soft_node *to)
{
    const struct steered_pair *pair = need_pair(session, from, to);
    return pair ? &pair->split : NULL;
}

void choose_source_route(struct soft_session *session, struct soft_node *from, uint32_t cna,
                         struct source_route *route)
{
    struct soft *soft = session->soft;
    if (cna > soft->highest_cna || !soft->by_cna[cna])
        return;
    struct steered_pair *pair = need_pair(session, from, &soft->nodes[soft->by_cna[cna] - 1]);
    if (!pair || !pair->split.count)
        return;
    /* Multiples of the golden ratio fall evenly, so each path has its share of any few packets. */
    double place = ldexp((double)(pair->packets++ * UINT64_C(0x9e3779b97f4a7c15)), -64);
    const struct steered_path *path = pair->split.paths;
    for (size_t left = pair->split.count - 1; left && place >= path->share; left--)
        place -= path++->share;
    route->hops = path->hops;
    for (size_t i = 0; i < path->hops; i++) {
        route->ports[i] = soft->ports[path->ports[i]].number;
        route->lanes[i] = path->lanes[i];
    }
}
