/* Making the fabric, and how its links train. */
#include "soft/model.h"

#include <ubtools/soft.h>
#include <ubtools/topology.h>

#include "base/random.h"
#include "fabric/all_paths.h"
#include "fabric/plan.h"

#include <math.h>
#include <stdio.h>

enum { FLAP_DOWN_NS = 200000000, EXIT_INFO_LOST_SIGNAL = 0x302 };

/* An Ascend server's ports to the network, which its plan leaves without a GUID, are optical too.
 */
static bool has_modules(const struct soft *soft, const struct ubt_node *a, const struct ubt_node *b)
{
    return soft->all_optical || (ubt_is_switch(a) && ubt_is_switch(b)) || !ubt_is_guid(a->guid) ||
           !ubt_is_guid(b->guid);
}

static void build_ports(struct soft *soft, struct soft_node *node)
{
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct ubt_port *plan = &node->plan->ports[i];
        struct soft_port *port = &node->ports[i];
        port->node = node;
        port->number = plan->number;
        port->max_width = (uint8_t)ubt_number(&plan->values, UBT_MAX_WIDTH);
        port->max_rate = (uint8_t)ubt_number(&plan->values, UBT_RATE);
        port->state = UBT_PORT_DOWN;
        port->settled_ns = soft->now;
        if (!plan->peer)
            continue;
        struct soft_port *far = &soft->ports[ubt_port_index(ubt_far_end(plan))];
        if (!far->cable) {
            uint64_t seed = soft->seed ^ hash_mix(node->guid.low, i);
            far->cable = far->home = &soft->cables[soft->cable_count++];
            *far->cable = (struct cable){.ends = {port, far},
                                         .faults = {.rate = -1},
                                         .usual_ber = 1e-9 * pow(10, random_fraction(&seed)),
                                         .delay_ns = ubt_number(&plan->values, UBT_DELAY_NS),
                                         .is_optical = has_modules(soft, node->plan, plan->peer),
                                         .efficiency = 1};
            far->cable->ber[0] = far->cable->ber[1] = far->cable->usual_ber;
        }
        port->cable = port->home = far->cable;
        port->peer = far;
        port->state = UBT_PORT_UP;
        port->tx_width = port->max_width;
        port->rate = port->max_rate;
        port->ups = 1;
    }
}

static bool build(struct soft *soft)
{
    const struct ubt_fabric *plan = soft->plan;
    size_t nodes = plan->node_count;
    for (size_t i = 0; i < nodes; i++)
        soft->highest_cna =
            MAX(soft->highest_cna, (uint32_t)ubt_number(&plan->nodes[i]->values, UBT_CNA));
    soft->nodes = calloc(nodes + 1, sizeof *soft->nodes);
    soft->ports = calloc(plan->port_count + 1, sizeof *soft->ports);
    soft->cables = calloc(plan->port_count / 2 + 1, sizeof *soft->cables);
    soft->by_cna =
        calloc(soft->highest_cna + 1 + 3 * (nodes + 1) + plan->port_count, sizeof(uint32_t));
    if (!soft->nodes || !soft->ports || !soft->cables || !soft->by_cna)
        return false;
    soft->by_rank = soft->by_cna + soft->highest_cna + 1;
    soft->queue = soft->by_rank + nodes + 1;
    soft->first_link = soft->queue + nodes + 1;
    soft->neighbours = soft->first_link + nodes + 1;
    for (uint32_t i = 0; i < nodes; i++) {
        const struct ubt_node *planned = plan->nodes[i];
        struct soft_node *node = &soft->nodes[i];
        *node = (struct soft_node){planned,
                                   soft->ports + planned->first_port,
                                   planned->port_count,
                                   i,
                                   planned->guid,
                                   (uint16_t)ubt_number(&planned->values, UBT_CNA)};
        soft->by_cna[node->cna] = i + 1;
        build_ports(soft, node);
    }
    soft->routes_stale = true;
    return true;
}

const struct ubt_value_name *ubt_soft_routing_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_ROUTING_TABLES, "tables"}, {UBT_ROUTING_ALL_PATHS, "all-paths"}, {0}};
    return names;
}

static int set_routing(struct soft *soft, const struct ubt_soft_options *options,
                       struct ubt_error *error)
{
    if (options->ns3_routes && load_ns3_routes(soft, options->topology, error) < 0)
        return -1;
    if (options->routing == UBT_ROUTING_ALL_PATHS)
        return begin_all_paths(soft, options->virtual_lanes, error);
    if (options->virtual_lanes > 1)
        return ubt_fail(error, UBT_ERR_INVALID, "only all-path routing uses a second virtual lane");
    return 0;
}

static int set_up(struct soft *soft, const struct ubt_soft_options *options,
                  struct ubt_error *error)
{
    if (add_unnamed_network(soft->plan, error) < 0)
        return -1;
    if (!build(soft))
        return ubt_fail_memory(error);
    return set_routing(soft, options, error);
}

struct soft *soft_new(const struct ubt_soft_options *options, struct ubt_error *error)
{
    struct soft *soft = calloc(1, sizeof *soft);
    if (!soft) {
        ubt_fail_memory(error);
        return NULL;
    }
    soft->seed = options->seed;
    soft->all_optical = options->all_optical;
    soft->clock_offset = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    soft_tick(soft);
    soft->plan = ubt_topology_load_columns(options->topology, options->columns, error);
    if (!soft->plan) {
        free(soft);
        return NULL;
    }
    if (set_up(soft, options, error) == 0)
        return soft;
    soft_free(soft);
    return NULL;
}

void soft_free(struct soft *soft)
{
    if (!soft)
        return;
    for (size_t i = 0; soft->nodes && i < soft->plan->node_count; i++) {
        table_clear(&soft->nodes[i].written, free);
    }
    for (size_t i = 0; soft->ports && i < soft->plan->port_count; i++) {
        free(soft->ports[i].totals);
        free(soft->ports[i].events);
    }
    free(soft->nodes);
    free(soft->ports);
    free(soft->cables);
    free(soft->by_cna);
    free(soft->flapping);
    free(soft->ramps);
    restart_load(soft);
    forget_routes(soft);
    all_paths_free(soft->all_paths);
    ubt_fabric_free(soft->plan);
    free(soft);
}

/* The EID that a node starts with is its CNA. */
static const char *by_cna(const char *text, char as_cna[UBT_PORT_TEXT])
{
    if (strncasecmp(text, "eid:", 4) != 0 ||
        snprintf(as_cna, UBT_PORT_TEXT, "cna:%s", text + 4) >= UBT_PORT_TEXT)
        return text;
    return as_cna;
}

int soft_find_all(struct soft *soft, const char *text, struct ubt_targets *targets,
                  struct ubt_error *error)
{
    char as_cna[UBT_PORT_TEXT];
    return ubt_find_targets(soft->plan, by_cna(text, as_cna), targets, error);
}

struct soft_node *soft_find(struct soft *soft, const char *text, struct soft_port **port,
                            struct ubt_error *error)
{
    char as_cna[UBT_PORT_TEXT];
    struct ubt_port *planned;
    const struct ubt_node *node =
        ubt_find_target(soft->plan, by_cna(text, as_cna), &planned, error);
    *port = planned ? &soft->ports[ubt_port_index(planned)] : NULL;
    return node ? &soft->nodes[node->index] : NULL;
}

static uint32_t setting(struct soft *soft, const struct soft_port *port, unsigned place)
{
    return (uint32_t)ubt_reg_get(read_port_register(soft, port, UBT_REG_OFFSET(place)), place);
}

static enum ubt_port_state state_of(struct soft *soft, const struct soft_port *port)
{
    const struct cable *cable = port->cable;
    if (!cable || cable->faults.cut || cable->flapped_down)
        return UBT_PORT_DOWN;
    if (cable->is_optical && !lit_lanes(soft, cable))
        return UBT_PORT_DOWN;
    for (size_t i = 0; i < 2; i++)
        if (cable->ends[i]->node->dead ||
            setting(soft, cable->ends[i], REG(link_phy_link_ctrl2_link_disable)))
            return UBT_PORT_DOWN;
    if (setting(soft, cable->ends[0], REG(link_phy_link_ctrl1_phy_mode)) !=
        setting(soft, cable->ends[1], REG(link_phy_link_ctrl1_phy_mode)))
        return UBT_PORT_DOWN;
    return cable->faults.stuck ? UBT_PORT_TRAINED : UBT_PORT_UP;
}

static void record_event(const struct soft *soft, struct soft_port *port, bool came_up)
{
    if (!port->events && !came_up)
        port->events = calloc(SOFT_HISTORY, sizeof *port->events);
    if (!port->events)
        return;
    if (port->event_count == SOFT_HISTORY)
        memmove(port->events, port->events + 1, --port->event_count * sizeof *port->events);
    port->events[port->event_count++] =
        (struct link_event){.time_ns = soft->now, .came_up = came_up};
}

static void go_down(struct soft *soft, struct soft_port *port)
{
    if (port->state == UBT_PORT_UP) {
        port->downs++;
        record_event(soft, port, false);
        port->exit_info = EXIT_INFO_LOST_SIGNAL;
        port->correctable |= ubt_reg_mask(REG(errors_correctable_status_block_align_unlock));
        soft->routes_stale = true;
    }
    port->state = UBT_PORT_DOWN;
    port->peer = NULL;
}

static void agree_on_speed(struct soft *soft, struct soft_port *port, const struct soft_port *far)
{
    const struct faults *faults = &port->cable->faults;
    uint32_t tx = setting(soft, port, REG(link_phy_link_ctrl1_target_tx_width));
    uint32_t rx = setting(soft, far, REG(link_phy_link_ctrl1_target_rx_width));
    uint32_t own = setting(soft, port, REG(link_phy_link_ctrl1_target_link_speed));
    uint32_t theirs = setting(soft, far, REG(link_phy_link_ctrl1_target_link_speed));
    uint32_t width = MIN(MIN(port->max_width, far->max_width), MIN(tx, rx));
    uint32_t rate = MIN(MIN(port->max_rate, far->max_rate), MIN(own, theirs));
    uint32_t working = faults->width ? faults->width : UINT8_MAX;
    if (port->cable->is_optical)
        working = MIN(working, lit_lanes(soft, port->cable));
    if (working < width) {
        width = working;
        port->correctable |= ubt_reg_mask(REG(errors_correctable_status_link_width_reduced));
    }
    if (faults->rate >= 0 && (uint32_t)faults->rate < rate) {
        rate = (uint32_t)faults->rate;
        port->correctable |= ubt_reg_mask(REG(errors_correctable_status_link_speed_reduced));
    }
    /* Widths, and the rate codes that PHY mode 2 defines, are powers of two. */
    port->tx_width = (uint8_t)(1U << (31 - __builtin_clz(width | 1)));
    port->rate = (uint8_t)(rate < 2 ? 0 : 1U << (31 - __builtin_clz(rate)));
}

void train(struct soft *soft, struct soft_port *port, bool bounce)
{
    struct soft_port *ends[] = {port, other_end(port)};
    enum ubt_port_state state = state_of(soft, port);
    bool was_up = port->state == UBT_PORT_UP && !bounce;
    uint8_t old_width = port->tx_width;
    soft->all_paths_stale = true;
    for (size_t i = 0; i < 2 && ends[i]; i++)
        settle(soft, ends[i]);
    for (size_t i = 0; i < 2 && ends[i]; i++) {
        if (bounce || state != UBT_PORT_UP)
            go_down(soft, ends[i]);
        if (state != UBT_PORT_DOWN && ends[!i])
            agree_on_speed(soft, ends[i], ends[!i]);
        if (state == UBT_PORT_UP && ends[i]->state != UBT_PORT_UP) {
            ends[i]->ups++;
            record_event(soft, ends[i], true);
            ends[i]->peer = ends[!i];
            count(ends[i], SOFT_PHY_REINITS, 1);
            soft->routes_stale = true;
        }
        ends[i]->state = (uint8_t)state;
    }
    if (port->cable)
        update_error_rates(soft, port->cable);
    note_new_capacity(soft);
    if (state == UBT_PORT_UP && !was_up)
        tap_link_up(soft, port);
    else if (state == UBT_PORT_UP && port->tx_width != old_width)
        tap_width_change(soft, port, port->tx_width > old_width);
}

/* A flapping link goes down at the start of each period, and comes back soon after. */
static void flap(struct soft *soft, struct cable *cable)
{
    int64_t now = soft->now;
    int64_t period = cable->faults.flap_ns;
    int64_t outage = MIN(period / 2, FLAP_DOWN_NS);
    int64_t elapsed = now - cable->faults.flap_start;
    uint64_t edges = 2 * (uint64_t)(elapsed / period) + 1 + (elapsed % period >= outage);
    /* Nobody looked for a while. Whole periods in between only add to the history. */
    uint64_t unseen = edges - cable->flap_edges;
    uint64_t skipped = unseen > SOFT_HISTORY ? (unseen - SOFT_HISTORY) / 2 : 0;
    cable->flap_edges += 2 * skipped;
    uint32_t downs = cable->ends[0]->downs;
    for (; cable->flap_edges < edges; cable->flap_edges++) {
        cable->flapped_down = cable->flap_edges % 2 == 0;
        soft->now = cable->faults.flap_start + (int64_t)(cable->flap_edges / 2) * period +
                    (cable->flapped_down ? 0 : outage);
        train(soft, cable->ends[0], false);
    }
    for (size_t i = 0; i < 2 && cable->ends[0]->downs != downs; i++) {
        cable->ends[i]->downs += (uint32_t)skipped;
        cable->ends[i]->ups += (uint32_t)skipped;
        count(cable->ends[i], SOFT_PHY_REINITS, skipped);
    }
    soft->now = now;
}

void soft_tick(struct soft *soft)
{
    soft->now = MAX(clock_ns(CLOCK_MONOTONIC) + soft->clock_offset, soft->now + 1);
    advance_ramps(soft);
    for (size_t i = 0; i < soft->flapping_count;) {
        if (soft->flapping[i]->faults.flap_ns)
            flap(soft, soft->flapping[i++]);
        else
            soft->flapping[i] = soft->flapping[--soft->flapping_count];
    }
}
