/*
 * Background load. All of a pattern's flows ask for the same rate, which puts the busiest link at
 * the level. Where a link cannot carry that, the flow model shares it out. The work goes in slices,
 * so that the daemon can serve its clients meanwhile.
 */
#include <ubtools/parse.h>

#include "base/array.h"
#include "base/random.h"
#include "flow/route_graph.h"
#include "flow/sharing.h"
#include "soft/model.h"

#include <math.h>

enum {
    SLICE_NS = 20000000,
    DESTINATIONS_A_STEP = 16,
    UNIFORM_SENDERS = 8,
    MOST_PERCENT = 1000,
    MOST_LOAD_FLOWS = 1 << 21, /* beyond that, each link is only cut down to its capacity */
};

void restart_load(struct soft *soft)
{
    struct load *load = &soft->load;
    sharing_free(load->sharing);
    ubt_model_free(load->model);
    free(load->flows);
    *load = (struct load){.pattern = load->pattern,
                          .level = load->level,
                          .pending = true,
                          .in_place = load->in_place,
                          .advanced_ns = load->advanced_ns};
    soft->shares.are_stale = true;
}

void note_new_capacity(struct soft *soft)
{
    soft->load.capacities_changed = true;
    soft->load.pending |= soft->load.in_place;
    soft->shares.are_stale = true;
}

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
    enum pattern chosen;
    double percent;
    if (!ubt_value_named(patterns, pattern, &chosen))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "'%s': the patterns are uniform, all-reduce, all-to-all, incast and none",
                        pattern);
    if (!ubt_parse_real(level, &percent) || percent > MOST_PERCENT)
        return ubt_fail(error, UBT_ERR_INVALID, "the level is a percentage up to %d", MOST_PERCENT);
    struct ubt_targets targets = {0};
    if (*target && soft_find_all(soft, target, &targets, error) < 0)
        return -1;
    for (size_t i = 0; i < soft->plan->node_count; i++)
        soft->nodes[i].is_incast_target = i == 0 && !*target;
    for (size_t i = 0; i < targets.count; i++)
        soft->nodes[targets.items[i].node->index].is_incast_target = true;
    free(targets.items);
    soft->load.pattern = percent > 0 ? chosen : LOAD_NONE;
    soft->load.level = percent;
    restart_load(soft);
    return 0;
}

static bool is_endpoint(const struct soft_node *node)
{
    return !ubt_is_switch(node->plan) && !node->dead && strncmp(node->plan->name, "spare", 5) != 0;
}

/* It adds none unless `from` is another endpoint. False if memory ran out. */
static bool add_flow(struct soft *soft, uint32_t from, uint32_t to)
{
    if (from == to || !is_endpoint(&soft->nodes[from]))
        return true;
    struct ubt_model_flow *flow = PUSH(soft->load.flows, soft->load.flow_count);
    if (flow)
        *flow = (struct ubt_model_flow){.from = from, .to = to, .spread = UBT_SPRAYED};
    return flow != NULL;
}

static uint32_t endpoint_before(const struct soft *soft, uint32_t node)
{
    uint32_t count = (uint32_t)soft->plan->node_count;
    for (uint32_t back = 1; back < count; back++)
        if (is_endpoint(&soft->nodes[(node + count - back) % count]))
            return (node + count - back) % count;
    return node;
}

static bool add_flows_to(struct soft *soft, uint32_t to)
{
    uint32_t count = (uint32_t)soft->plan->node_count;
    enum pattern pattern = soft->load.pattern;
    if (pattern == LOAD_INCAST ? !soft->nodes[to].is_incast_target : !is_endpoint(&soft->nodes[to]))
        return true;
    if (pattern == LOAD_INCAST || pattern == LOAD_ALL_TO_ALL) {
        for (uint32_t from = 0; from < count; from++)
            if (!add_flow(soft, from, to))
                return false;
        return true;
    }
    uint64_t seed = hash_mix(soft->seed, to);
    for (uint32_t i = 0; pattern == LOAD_UNIFORM && i < UNIFORM_SENDERS; i++)
        if (!add_flow(soft, random_below(&seed, count), to))
            return false;
    /* The ring's neighbour sends in the uniform pattern too, so that no endpoint is idle. */
    return add_flow(soft, endpoint_before(soft, to), to);
}

/* Counts the flows to the next few destinations on each link. False if memory ran out. */
static bool route_some_flows(struct soft *soft)
{
    struct load *load = &soft->load;
    if (load->has_too_many_flows)
        load->flow_count = 0;
    size_t first = load->flow_count;
    for (int routed = 0;
         routed < DESTINATIONS_A_STEP && load->next_destination < soft->plan->node_count;) {
        size_t before = load->flow_count;
        if (!add_flows_to(soft, load->next_destination++))
            return false;
        routed += load->flow_count > before;
    }
    load->has_too_many_flows |= load->flow_count > MOST_LOAD_FLOWS;
    return load->flow_count == first ||
           ubt_model_offer(load->model, load->flows + first, load->flow_count - first, NULL) == 0;
}

/* Only all of the flows together tell whether longer paths help. False if memory ran out. */
static bool steer_unless_worse(struct soft *soft)
{
    struct load *load = &soft->load;
    struct ubt_model *model = load->model;
    if (!steer_in_model(soft, current_all_paths(soft), model))
        return false;
    model->steering = UBT_STEER_UNLESS_WORSE;
    int steers = should_steer(model, load->flows, load->flow_count, NULL);
    model->steering = steers > 0 ? UBT_STEER_ALWAYS : UBT_STEER_NEVER;
    if (steers <= 0)
        return steers == 0;
    ubt_model_clear_offers(model);
    return ubt_model_offer(model, load->flows, load->flow_count, NULL) == 0;
}

/* The level is that of the busiest link, as it would be without its faults. */
static void set_demand(struct soft *soft)
{
    struct load *load = &soft->load;
    double busiest = 0;
    for (size_t i = 0; i < soft->plan->port_count; i++)
        if (soft->ports[i].peer)
            busiest = fmax(busiest, load->model->links[i].offered / best_capacity(&soft->ports[i]));
    load->demand = busiest > 0 ? load->level / 100 / busiest : 0;
    for (size_t i = 0; i < load->flow_count; i++)
        load->flows[i].demand = load->demand;
    load->is_routed = load->capacities_changed = true;
}

/* Gives each link what it is offered, up to its capacity. True if any is offered more. */
static bool cut_to_capacities(struct soft *soft)
{
    bool is_overloaded = false;
    for (size_t i = 0; i < soft->plan->port_count; i++) {
        struct ubt_model_link *link = &soft->load.model->links[i];
        double offered = link->offered * soft->load.demand;
        link->bits_per_second = capacity_of(&soft->ports[i]);
        link->load = fmin(offered, link->bits_per_second);
        is_overloaded |= offered > link->bits_per_second;
    }
    return is_overloaded;
}

/* Without a model there is no load. */
static void put_in_place(struct soft *soft)
{
    struct load *load = &soft->load;
    for (size_t i = 0; i < soft->plan->port_count; i++) {
        const struct ubt_model_link *link = load->model ? &load->model->links[i] : NULL;
        soft->ports[i].offered = link ? (float)(link->offered * load->demand) : 0;
        soft->ports[i].load = link ? (float)link->load : 0;
    }
    load->in_place = load->model != NULL;
    load->pending = load->model && load->capacities_changed;
    soft->shares.are_stale = true;
    soft->shares.earliest_ns = 0;
    update_shares(soft);
}

/* False if memory ran out. */
static bool work_until(struct soft *soft, int64_t deadline)
{
    struct load *load = &soft->load;
    if (!load->model && !(load->model = model_of_links(soft)))
        return false;
    while (load->next_destination < soft->plan->node_count) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline)
            return true;
        if (!route_some_flows(soft))
            return false;
    }
    if (!load->is_routed) {
        if (soft->all_paths && !load->has_too_many_flows && !steer_unless_worse(soft))
            return false;
        set_demand(soft);
    }
    if (!load->sharing) {
        load->capacities_changed = false;
        if (cut_to_capacities(soft) && !load->has_too_many_flows &&
            !(load->sharing = sharing_new(load->model, load->flows, load->flow_count, NULL)))
            return false;
    }
    int status = load->sharing ? sharing_advance(load->sharing, deadline, NULL) : 0;
    if (status == 0) {
        sharing_free(load->sharing);
        load->sharing = NULL;
        put_in_place(soft);
    }
    return status >= 0;
}

void advance_load(struct soft *soft)
{
    struct load *load = &soft->load;
    if (load->pattern == LOAD_NONE) {
        if (load->in_place)
            put_in_place(soft);
        load->pending = false;
        return;
    }
    refresh_routes(soft);
    if (load->pending && !work_until(soft, clock_ns(CLOCK_MONOTONIC) + SLICE_NS)) {
        restart_load(soft);
        put_in_place(soft);
    }
}
