/* Cycles of channels that could deadlock on credit. A channel is one virtual lane of a port. */
#include "fabric/all_paths.h"
#include "health/routes.h"

enum { CYCLE_PORTS_NAMED = 12 };

static void add_onward_ports(struct router *router, const struct channel *channel,
                             const struct stop *next)
{
    uint32_t *bitmap = router->follows + channel->first_word;
    uint32_t words = MIN(next->words, ubt_route_words(next->port_count));
    for (uint32_t word = 0; word < words; word++)
        bitmap[word] |= (uint32_t)next->entry[word];
}

static bool uses_port(const struct stop *stop, uint32_t number)
{
    return stop->entry && number / 32 < stop->words && stop->entry[number / 32] >> number % 32 & 1;
}

void add_dependencies(struct router *router, uint32_t node)
{
    const struct stop *stop = &router->stops[node];
    uint32_t to = router->to->index;
    if (node == to || !stop->entry)
        return;
    for (uint32_t number = 0; number < stop->port_count; number++) {
        const struct channel *out = &router->channels[stop->first_port + number];
        if (out->peer == NO_VERTEX || out->peer == to)
            continue;
        const struct stop *peer = &router->stops[out->peer];
        if (uses_port(stop, number) && peer->entry && !peer->drops_transit)
            add_onward_ports(router, out, peer);
        /* A pending peer adds its own. */
        if (peer->is_pending || stop->drops_transit || out->peer_port >= peer->port_count ||
            !uses_port(peer, out->peer_port))
            continue;
        const struct channel *in = &router->channels[peer->first_port + out->peer_port];
        if (in->peer == node)
            add_onward_ports(router, in, stop);
    }
}

static const struct ubt_port *port_at(const struct ubt_fabric *fabric, uint32_t index)
{
    size_t low = 0;
    for (size_t high = fabric->node_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (fabric->nodes[middle]->first_port <= index)
            low = middle;
        else
            high = middle;
    }
    return &fabric->nodes[low]->ports[index - fabric->nodes[low]->first_port];
}

/* Its vertices are the ports on lane 0, and then on each further lane. */
struct dependency_graph {
    struct router *router;
    struct all_paths *steering; /* NULL if all packets follow the tables, on one lane */
    uint32_t port_count;
};

/* Whether a steered packet on a channel may go on by that port, and on which lane; or NO_LANE. */
static int steered_lane(const struct dependency_graph *graph, uint32_t vertex, uint32_t port)
{
    const struct all_paths *steering = graph->steering;
    uint32_t in_port = vertex % graph->port_count;
    const struct steering_port *in = &steering->ports[in_port];
    const struct steering_port *out = &steering->ports[port];
    if (in->peer == NO_PEER || out->peer == NO_PEER || !steering->nodes[in->peer].lanes)
        return NO_LANE;
    const struct steering_node *next = &steering->nodes[out->peer];
    bool turns_back = in_port - next->first_port < next->port_count;
    int lane = turns_back ? NO_LANE : next_lane(in, (int)(vertex / graph->port_count), out);
    return lane == NO_LANE ? NO_LANE : lane_in_use(&steering->nodes[in->peer], lane);
}

/* The cursor takes each of the peer's ports twice: by the tables, and steered. */
static uint32_t next_channel(void *context, struct step *step)
{
    const struct dependency_graph *graph = context;
    const struct router *router = graph->router;
    const struct channel *channel = &router->channels[step->vertex % graph->port_count];
    if (channel->peer == NO_VERTEX || router->cycle_found)
        return NO_VERTEX;
    const struct stop *peer = &router->stops[channel->peer];
    const uint32_t *bitmap = router->follows + channel->first_word;
    bool is_on_table_lane = step->vertex < graph->port_count;
    while ((uint32_t)step->cursor < 2 * peer->port_count) {
        uint32_t number = (uint32_t)step->cursor / 2;
        bool is_steered = step->cursor % 2;
        step->cursor += graph->steering ? 1 : 2;
        int lane = NO_LANE;
        if (is_steered)
            lane = steered_lane(graph, step->vertex, peer->first_port + number);
        else if (is_on_table_lane && bitmap[number / 32] >> number % 32 & 1)
            lane = 0;
        if (lane != NO_LANE)
            return (uint32_t)lane * graph->port_count + peer->first_port + number;
    }
    return NO_VERTEX;
}

static bool has_single_lane(const struct dependency_graph *graph, const struct ubt_node *node)
{
    return graph->steering && graph->steering->nodes[node->index].lanes == 1;
}

static void on_channel_cycle(void *context, const struct step *steps, size_t count)
{
    const struct dependency_graph *graph = context;
    struct judge *judge = graph->router->judge;
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_CREDIT_LOOP,
                    "The routes let %zu links wait for each other's credit in a circle:", count);
    bool lacks_lane = false;
    for (size_t i = 0; i < count; i++) {
        const struct ubt_port *port = port_at(judge->fabric, steps[i].vertex % graph->port_count);
        name_port(judge, finding, port);
        lacks_lane |= has_single_lane(graph, port->node);
        if (i < CYCLE_PORTS_NAMED)
            add_evidence(judge, finding, "%s >", PORT_NAME(port));
    }
    add_evidence(judge, finding, count > CYCLE_PORTS_NAMED ? "and on." : "and round again.");
    if (graph->steering)
        add_evidence(judge, finding, "All are on virtual lane %u.",
                     steps[0].vertex / graph->port_count);
    if (lacks_lane)
        advise(judge, finding,
               "Under load this can deadlock. All-path routing needs two virtual lanes, and has "
               "one here: give it a second, or turn it off.");
    else if (graph->steering)
        advise(judge, finding,
               "Under load this can deadlock. Have the fabric manager write the routes again.");
    else
        advise(judge, finding,
               "Under load this can deadlock, unless the traffic changes its virtual lane on the "
               "way, which route tables do not show. Use routes without such cycles.");
    graph->router->cycle_found = true;
}

/* An endpoint with one port has no choice of paths, and leaves its packets to the tables. */
static bool steers_packets(const struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (ubt_number(&node->values, UBT_ALL_PATH_LANES) > 0 && !ubt_is_switch(node) &&
            node->port_count > 1)
            return true;
    }
    return false;
}

/* Steered packets count with every turn that their rule permits, whether or not it is in use. */
void check_credit_loops(struct router *router)
{
    struct judge *judge = router->judge;
    struct dependency_graph graph = {.router = router,
                                     .port_count = (uint32_t)judge->fabric->port_count};
    if (steers_packets(judge->fabric)) {
        graph.steering = all_paths_of_fabric(judge->fabric);
        if (!graph.steering) {
            judge->failed = ubt_fail_memory(judge->error);
            return;
        }
    }
    uint32_t vertices = graph.port_count * (graph.steering ? ALL_PATH_LANES : 1);
    struct walk walk = {.successor = next_channel,
                        .on_cycle = on_channel_cycle,
                        .context = &graph,
                        .colours = allocate(judge, vertices, 1),
                        .steps = allocate(judge, vertices, sizeof(struct step))};
    for (uint32_t vertex = 0; vertex < vertices && !judge->failed; vertex++)
        walk_from(&walk, vertex);
    free(walk.colours);
    free(walk.steps);
    all_paths_free(graph.steering);
}
