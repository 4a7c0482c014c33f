/* Finding the paths that all-path routing permits, and splitting traffic over them. */
#include "fabric/all_paths.h"

#include "base/array.h"
#include "base/util.h"

#include <math.h>

enum {
    USUAL_HOP_LIMIT = 4, /* all that the rule permits on a mesh of two dimensions */
    TOO_FAR = UBT_MAX_STEERED_HOPS + 1,
    MOST_PATHS_IN_USE = 512,
    MOST_LISTING_STEPS = 200000000,
    NO_PARENT = INT32_MAX,
};

/* A hop that a search has taken. */
struct hop {
    uint32_t port, parent;
    uint8_t lane, count;
};

/* The least dimension by which a search has come to a node: by lane, and by down or up. */
struct arrivals {
    uint16_t dimension[ALL_PATH_LANES][2];
};

struct path_search {
    uint32_t to;        /* of `distances`, or NO_PEER */
    uint8_t *distances; /* for each node: hops to there, whatever the rule, or TOO_FAR */
    uint32_t *queue;
    struct arrivals *arrivals;
    struct hop *hops; /* room for each port on each lane */
    double *used;     /* of each port's rate, by the split that is being made */
};

struct all_paths *all_paths_new(const struct ubt_fabric *fabric)
{
    size_t nodes = fabric->node_count + 1;
    size_t ports = fabric->port_count + 1;
    struct all_paths *routing = calloc(1, sizeof *routing);
    if (!routing)
        return NULL;
    *routing = (struct all_paths){.node_count = fabric->node_count,
                                  .port_count = fabric->port_count,
                                  .nodes = calloc(nodes, sizeof *routing->nodes),
                                  .ports = calloc(ports, sizeof *routing->ports),
                                  .search = calloc(1, sizeof *routing->search)};
    struct path_search *search = routing->search;
    if (search)
        *search = (struct path_search){.to = NO_PEER,
                                       .distances = malloc(nodes),
                                       .queue = calloc(nodes, sizeof *search->queue),
                                       .arrivals = calloc(nodes, sizeof *search->arrivals),
                                       .hops = calloc(ALL_PATH_LANES * ports, sizeof *search->hops),
                                       .used = calloc(ports, sizeof *search->used)};
    if (!routing->nodes || !routing->ports || !search || !search->distances || !search->queue ||
        !search->arrivals || !search->hops || !search->used) {
        all_paths_free(routing);
        return NULL;
    }
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        routing->nodes[i] =
            (struct steering_node){.first_port = node->first_port,
                                   .port_count = node->port_count,
                                   .is_switch = ubt_is_switch(node),
                                   .cna = (uint32_t)ubt_number(&node->values, UBT_CNA)};
    }
    for (size_t i = 0; i < fabric->port_count; i++)
        routing->ports[i].peer = NO_PEER;
    return routing;
}

void all_paths_changed(struct all_paths *routing)
{
    routing->search->to = NO_PEER;
}

void all_paths_free(struct all_paths *routing)
{
    if (!routing)
        return;
    if (routing->search) {
        free(routing->search->distances);
        free(routing->search->queue);
        free(routing->search->arrivals);
        free(routing->search->hops);
        free(routing->search->used);
    }
    free(routing->search);
    free(routing->nodes);
    free(routing->ports);
    free(routing);
}

bool uses_all_paths(const struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++)
        if (ubt_number(&fabric->nodes[i]->values, UBT_ALL_PATH_LANES) > 0)
            return true;
    return false;
}

struct all_paths *all_paths_of_fabric(const struct ubt_fabric *fabric)
{
    struct all_paths *routing = all_paths_new(fabric);
    for (size_t i = 0; routing && i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        int32_t lanes = ubt_number(&node->values, UBT_ALL_PATH_LANES);
        if (lanes > 0 && (ubt_forwards(node) || ubt_is_switch(node)))
            routing->nodes[i].lanes = (uint8_t)MIN(lanes, ALL_PATH_LANES);
        for (uint32_t k = 0; k < node->port_count; k++) {
            const struct ubt_port *port = &node->ports[k];
            int32_t dimension = ubt_number(&port->values, UBT_DIMENSION);
            double rate = ubt_line_rate(port, true);
            if (!port->peer || port->state != UBT_PORT_UP)
                continue;
            routing->ports[ubt_port_index(port)] =
                (struct steering_port){.peer = port->peer->index,
                                       .dimension = (uint16_t)MAX(dimension, 0),
                                       .leads_up = ubt_number(&port->values, UBT_LEADS_UP) > 0,
                                       .rate = rate > 0 ? rate : 1};
        }
    }
    return routing;
}

static void find_distances(struct all_paths *routing, uint32_t to)
{
    struct path_search *search = routing->search;
    if (search->to == to)
        return;
    search->to = to;
    memset(search->distances, TOO_FAR, routing->node_count);
    search->distances[to] = 0;
    search->queue[0] = to;
    for (size_t next = 0, end = 1; next < end; next++) {
        const struct steering_node *node = &routing->nodes[search->queue[next]];
        uint8_t distance = search->distances[search->queue[next]] + 1;
        for (uint32_t i = 0; i < node->port_count && distance < TOO_FAR; i++) {
            uint32_t peer = routing->ports[node->first_port + i].peer;
            if (peer == NO_PEER || search->distances[peer] != TOO_FAR ||
                !routing->nodes[peer].lanes)
                continue;
            search->distances[peer] = distance;
            search->queue[end++] = peer;
        }
    }
}

/* The most hops that a path of this pair may have. It leaves the distances to `to` in place. */
static unsigned find_hop_limit(struct all_paths *routing, uint32_t from, uint32_t to)
{
    find_distances(routing, to);
    unsigned limit = MAX(routing->search->distances[from] + 1U, USUAL_HOP_LIMIT);
    return MIN(limit, UBT_MAX_STEERED_HOPS);
}

struct pair {
    uint32_t from, to;
    unsigned hop_limit;
    uint32_t seed; /* for a choice among equals, so that pairs do not all make the same */
};

static double rate_left(const struct all_paths *routing, uint32_t port)
{
    double left = routing->ports[port].rate - routing->search->used[port];
    return left > routing->ports[port].rate / 1000 ? left : 0;
}

static void trace_back(const struct all_paths *routing, const struct pair *pair, uint32_t last,
                       struct steered_path *path)
{
    const struct hop *hops = routing->search->hops;
    *path = (struct steered_path){.hops = hops[last].count};
    for (uint32_t at = last; at != NO_PARENT; at = hops[at].parent) {
        const struct hop *hop = &hops[at];
        uint32_t node =
            hop->parent == NO_PARENT ? pair->from : routing->ports[hops[hop->parent].port].peer;
        path->ports[hop->count - 1] = hop->port;
        path->lanes[hop->count - 1] = lane_in_use(&routing->nodes[node], hop->lane);
    }
}

/* Adds the hops that may follow `parent`, and returns how many there are then. */
static uint32_t add_next_hops(struct all_paths *routing, const struct pair *pair, uint32_t parent,
                              uint32_t count)
{
    struct path_search *search = routing->search;
    const struct hop *last = parent == NO_PARENT ? NULL : &search->hops[parent];
    const struct steering_port *in = last ? &routing->ports[last->port] : NULL;
    const struct steering_node *node = &routing->nodes[in ? in->peer : pair->from];
    unsigned hops = last ? last->count + 1U : 1;
    for (uint32_t i = 0; i < node->port_count; i++) {
        uint32_t port = node->first_port + (pair->seed + i) % node->port_count;
        const struct steering_port *out = &routing->ports[port];
        if (out->peer == NO_PEER || out->peer == pair->from ||
            hops + search->distances[out->peer] > pair->hop_limit || rate_left(routing, port) == 0)
            continue;
        int lane = in ? next_lane(in, last->lane, out) : 0;
        if (lane == NO_LANE)
            continue;
        /* An earlier arrival by no higher a dimension can go wherever this one could. */
        uint16_t *least = &search->arrivals[out->peer].dimension[lane][out->leads_up];
        if (out->dimension >= *least)
            continue;
        *least = out->dimension;
        search->hops[count++] = (struct hop){
            .port = port, .parent = parent, .lane = (uint8_t)lane, .count = (uint8_t)hops};
    }
    return count;
}

/* A shortest permitted path over links that have some rate left. */
static bool find_path(struct all_paths *routing, const struct pair *pair, struct steered_path *path)
{
    struct path_search *search = routing->search;
    memset(search->arrivals, 0xff, routing->node_count * sizeof *search->arrivals);
    uint32_t count = add_next_hops(routing, pair, NO_PARENT, 0);
    for (uint32_t next = 0, checked = 0; next < count; next++) {
        for (; checked < count; checked++) {
            if (routing->ports[search->hops[checked].port].peer == pair->to) {
                trace_back(routing, pair, checked, path);
                return true;
            }
        }
        count = add_next_hops(routing, pair, next, count);
    }
    return false;
}

static bool passes_endpoints(const struct all_paths *routing, const struct path_split *split)
{
    for (size_t i = 0; i < split->count; i++)
        for (size_t hop = 0; hop + 1 < split->paths[i].hops; hop++)
            if (!routing->nodes[routing->ports[split->paths[i].ports[hop]].peer].is_switch)
                return true;
    return false;
}

bool split_over_paths(struct all_paths *routing, uint32_t from, uint32_t to, size_t table_ports,
                      struct path_split *split)
{
    *split = (struct path_split){0};
    if (from == to || !routing->nodes[from].lanes || routing->nodes[from].port_count < 2)
        return true;
    double *used = routing->search->used;
    struct pair pair = {
        .from = from,
        .to = to,
        .hop_limit = find_hop_limit(routing, from, to),
        .seed = (uint16_t)hash_mix(hash_mix(0, routing->nodes[from].cna), routing->nodes[to].cna)};
    size_t first_ports = 0;
    double total = 0;
    bool has_memory = true;
    struct steered_path path;
    while (split->count < MOST_PATHS_IN_USE && find_path(routing, &pair, &path)) {
        has_memory = PUSH(split->paths, split->count);
        if (!has_memory)
            break;
        path.share = INFINITY;
        for (size_t i = 0; i < path.hops; i++)
            path.share = fmin(path.share, rate_left(routing, path.ports[i]));
        first_ports += used[path.ports[0]] == 0;
        for (size_t i = 0; i < path.hops; i++)
            used[path.ports[i]] += path.share;
        total += path.share;
        split->paths[split->count - 1] = path;
    }
    for (size_t i = 0; i < split->count; i++) {
        split->paths[i].share /= total;
        for (size_t hop = 0; hop < split->paths[i].hops; hop++)
            used[split->paths[i].ports[hop]] = 0;
    }
    /* Among switches the tables spread a pair's packets wider than a few paths would. */
    bool gains = first_ports > table_ports || (first_ports > 1 && passes_endpoints(routing, split));
    if (!has_memory || !gains) {
        free(split->paths);
        *split = (struct path_split){0};
    }
    return has_memory;
}

struct listing {
    const struct all_paths *routing;
    uint32_t to;
    struct steered_path path; /* its `hops` is the length that is being listed */
    uint32_t nodes[UBT_MAX_STEERED_HOPS];
    size_t steps_left;
    bool (*take)(void *context, const struct steered_path *path);
    void *context;
};

static bool has_visited(const struct listing *listing, unsigned hop, uint32_t node)
{
    for (unsigned i = 0; i <= hop; i++)
        if (listing->nodes[i] == node)
            return true;
    return false;
}

/* Tries each port for the path's `hop`th hop. False if the listing is to stop. */
static bool list_from(struct listing *listing, unsigned hop, int last_lane)
{
    const struct all_paths *routing = listing->routing;
    const struct steering_node *node = &routing->nodes[listing->nodes[hop]];
    struct steered_path *path = &listing->path;
    unsigned hops_left = path->hops - hop - 1;
    if (listing->steps_left < node->port_count)
        return false;
    listing->steps_left -= node->port_count;
    for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
        const struct steering_port *out = &routing->ports[port];
        if (out->peer == NO_PEER || routing->search->distances[out->peer] > hops_left ||
            (out->peer == listing->to && hops_left) || has_visited(listing, hop, out->peer))
            continue;
        int lane = hop ? next_lane(&routing->ports[path->ports[hop - 1]], last_lane, out) : 0;
        if (lane == NO_LANE)
            continue;
        path->ports[hop] = port;
        path->lanes[hop] = lane_in_use(node, lane);
        if (hops_left)
            listing->nodes[hop + 1] = out->peer;
        if (hops_left ? !list_from(listing, hop + 1, lane) : !listing->take(listing->context, path))
            return false;
    }
    return true;
}

bool list_permitted_paths(struct all_paths *routing, uint32_t from, uint32_t to,
                          bool (*take)(void *context, const struct steered_path *path),
                          void *context)
{
    if (from == to || !routing->nodes[from].lanes)
        return true;
    unsigned limit = find_hop_limit(routing, from, to);
    struct listing listing = {.routing = routing,
                              .to = to,
                              .nodes = {from},
                              .steps_left = MOST_LISTING_STEPS,
                              .take = take,
                              .context = context};
    for (listing.path.hops = 1; listing.path.hops <= limit; listing.path.hops++)
        if (!list_from(&listing, 0, 0))
            return false;
    return true;
}
