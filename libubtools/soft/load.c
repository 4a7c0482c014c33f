/* Background load by a flow model: each flow splits evenly over the ports that its routes give. */
#include <ubtools/parse.h>
#include <ubtools/topology.h>

#include "base/random.h"
#include "soft/model.h"

#include <math.h>

enum { SLICE_NS = 20000000, UNIFORM_SENDERS = 8, MOST_PERCENT = 1000 };

int set_load(struct soft *soft, const char *pattern, const char *level, const char *target,
             struct ubt_error *error)
{
    static const struct ubt_value_name patterns[] = {{LOAD_NONE, "none"},
                                                     {LOAD_NONE, "off"},
                                                     {LOAD_UNIFORM, "uniform"},
                                                     {LOAD_RING, "all-reduce"},
                                                     {LOAD_RING, "allreduce"},
                                                     {LOAD_RING, "ring"},
                                                     {LOAD_RING, "all-reduce-ring"},
                                                     {LOAD_ALL_TO_ALL, "all-to-all"},
                                                     {LOAD_ALL_TO_ALL, "alltoall"},
                                                     {LOAD_INCAST, "incast"},
                                                     {0}};
    struct load load = {.pending = true, .in_place = soft->load.in_place};
    if (!ubt_value_named(patterns, pattern, &load.pattern))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "'%s': the patterns are uniform, all-reduce, all-to-all, incast and none",
                        pattern);
    if (!ubt_parse_real(level, &load.level) || load.level > MOST_PERCENT)
        return ubt_fail(error, UBT_ERR_INVALID, "the level is a percentage up to %d", MOST_PERCENT);
    struct ubt_targets targets = {0};
    if (*target && soft_find_all(soft, target, &targets, error) < 0)
        return -1;
    for (size_t i = 0; i < soft->plan->node_count; i++)
        soft->nodes[i].is_incast_target = i == 0 && !*target;
    for (size_t i = 0; i < targets.count; i++)
        soft->nodes[targets.items[i].node->index].is_incast_target = true;
    free(targets.items);
    soft->load = load;
    return 0;
}

static bool is_endpoint(const struct soft_node *node)
{
    return !ubt_is_switch(node->plan) && !node->dead && strncmp(node->plan->name, "spare", 5) != 0;
}

/* Fills in what each node sends to `to`, and returns whether any does. */
static bool find_demand(const struct soft *soft, const struct soft_node *to, float *demand)
{
    uint32_t count = (uint32_t)soft->plan->node_count;
    enum pattern pattern = soft->load.pattern;
    if (pattern == LOAD_INCAST ? !to->is_incast_target : !is_endpoint(to))
        return false;
    uint64_t seed = hash_mix(soft->seed, to->index);
    for (uint32_t i = 0; i < count; i++)
        demand[i] = pattern >= LOAD_ALL_TO_ALL && is_endpoint(&soft->nodes[i]) ? 1 : 0;
    for (uint32_t i = 0; pattern == LOAD_UNIFORM && i < UNIFORM_SENDERS; i++) {
        uint32_t from = random_below(&seed, count);
        demand[from] += is_endpoint(&soft->nodes[from]) ? 1 : 0;
    }
    /* The ring's neighbour sends in the uniform pattern too, so that no endpoint is idle. */
    for (uint32_t back = 1; pattern <= LOAD_RING && back < count; back++) {
        uint32_t from = (to->index + count - back) % count;
        if (is_endpoint(&soft->nodes[from])) {
            demand[from]++;
            break;
        }
    }
    return true;
}

static void spread(struct soft *soft, struct soft_node *to, float *demand)
{
    size_t count;
    const uint32_t *order = nodes_toward(soft, to, &count);
    uint16_t ports[UBT_MAX_PLANNED_PORTS];
    for (size_t i = 0; order && i < count; i++) {
        struct soft_node *node = &soft->nodes[order[i]];
        size_t choices =
            node != to && demand[node->index] > 0
                ? route_ports(soft, node, (uint32_t)ubt_number(&to->plan->values, UBT_CNA), ports)
                : 0;
        float share = demand[node->index] / (float)MAX(choices, 1);
        while (choices--) {
            struct soft_port *port = &node->ports[ports[choices]];
            port->next_load += share;
            if (port->peer)
                demand[port->peer->node->index] += share;
        }
    }
}

/* The level is that of the busiest link, as it would be without its faults. */
static void put_in_place(struct soft *soft)
{
    struct soft_port *end = soft->ports + soft->plan->port_count;
    double busiest = 0;
    for (struct soft_port *port = soft->ports; port < end; port++) {
        if (port->peer)
            busiest =
                fmax(busiest, port->next_load /
                                  (1e3 * MIN(port->max_width, port->peer->max_width) * 120 / 128 /
                                   (8 * UBT_FLIT) *
                                   ubt_lane_kbps(1, MIN(port->max_rate, port->peer->max_rate))));
        if (port->load > 0 || port->next_load > 0 ||
            (port->peer && (port->peer->load > 0 || port->peer->next_load > 0)))
            settle(soft, port);
    }
    for (struct soft_port *port = soft->ports; port < end; port++)
        port->load = busiest > 0 ? (float)(port->next_load / busiest * soft->load.level / 100) : 0;
    soft->load.pending = false;
    soft->load.in_place = soft->load.pattern != LOAD_NONE;
}

void advance_load(struct soft *soft)
{
    struct load *load = &soft->load;
    if (load->pattern == LOAD_NONE && !load->in_place)
        load->pending = false;
    else
        refresh_routes(soft);
    float *demand = load->pending ? calloc(soft->plan->node_count, sizeof *demand) : NULL;
    if (!demand)
        return;
    for (size_t i = 0; !load->next_destination && i < soft->plan->port_count; i++)
        soft->ports[i].next_load = 0;
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + SLICE_NS;
    while (load->pattern != LOAD_NONE && load->next_destination < soft->plan->node_count &&
           clock_ns(CLOCK_MONOTONIC) < deadline) {
        struct soft_node *to = &soft->nodes[load->next_destination++];
        if (find_demand(soft, to, demand))
            spread(soft, to, demand);
    }
    free(demand);
    if (load->pattern == LOAD_NONE || load->next_destination == soft->plan->node_count)
        put_in_place(soft);
}
