/* How much of what was expected was seen and judged. */
#include "health/judge.h"

#include <math.h>

static bool is_judged(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_finding *finding = finding_of(judge, port);
    return port &&
           ((finding && finding->severity > UBT_INFO) || has_error_rates(judge->health, port));
}

static bool is_wanted_up(const struct ubt_port *port)
{
    return port->state == UBT_PORT_UP ||
           (ubt_is_dark(port) && ubt_number(&port->values, UBT_PLANNED_UP) > 0);
}

bool heads_wanted_link(const struct ubt_port *port)
{
    const struct ubt_port *far = ubt_far_end(port);
    return port->kind == UBT_PORT_PHYSICAL && is_wanted_up(port) &&
           (!far || !is_wanted_up(far) || ubt_port_index(port) < ubt_port_index(far));
}

static void cover_expected(struct judge *judge, struct ubt_coverage *coverage)
{
    const struct ubt_fabric *expected = judge->reference;
    for (size_t i = 0; i < expected->node_count; i++) {
        const struct ubt_node *node = judge->present[i];
        if (!is_node_in_scope(judge, node ? node : expected->nodes[i]))
            continue;
        coverage->nodes_expected++;
        coverage->nodes_seen += node && node->presence == UBT_OBSERVED;
    }
    EACH_PORT(port, expected) {
        if (!heads_wanted_link(port) || !is_port_in_scope(judge, port))
            continue;
        coverage->links_expected++;
        coverage->links_judged += is_judged(judge, present_port(judge, port)) ||
                                  is_judged(judge, present_port(judge, ubt_far_end(port)));
    }
}

static void cover_found(struct judge *judge, struct ubt_coverage *coverage)
{
    const struct ubt_fabric *fabric = judge->fabric;
    for (size_t i = 0; i < fabric->node_count; i++) {
        if (!is_node_in_scope(judge, fabric->nodes[i]))
            continue;
        coverage->nodes_expected++;
        coverage->nodes_seen += fabric->nodes[i]->presence == UBT_OBSERVED;
    }
    EACH_PORT(port, fabric) {
        if (!heads_wanted_link(port) || !is_port_in_scope(judge, port))
            continue;
        coverage->links_expected++;
        coverage->links_judged += is_judged(judge, port) || is_judged(judge, ubt_far_end(port));
    }
}

static void cover_unmatched(const struct ubt_fabric *expected, struct ubt_coverage *coverage)
{
    coverage->nodes_expected = expected->node_count;
    EACH_PORT(port, expected)
        coverage->links_expected += heads_wanted_link(port);
}

/* No host can read a switch's counters, but it should have those of its own ports. */
static void name_unjudged(struct judge *judge)
{
    struct name_list spoilt = {0}, unread = {0};
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        size_t links = 0, unjudged = 0;
        EACH_PORT_OF(port, node) {
            if (port->kind != UBT_PORT_PHYSICAL || port->state != UBT_PORT_UP ||
                !is_port_in_scope(judge, port))
                continue;
            links++;
            if (is_judged(judge, port) ||
                (!port->peer_planned && is_judged(judge, ubt_far_end(port))))
                continue;
            if (ubt_has_any(&port->latest.values))
                list_name(&spoilt, PORT_NAME(port));
            else
                unjudged++;
        }
        if (links && unjudged == links && node->presence == UBT_OBSERVED && !ubt_is_switch(node))
            list_name(&unread, node->name);
    }
    if (spoilt.count)
        not_checked(judge, UBT_GAP_NO_ANSWER,
                    "the error rates of %s, for lack of two good readings of the counters",
                    listed_names(&spoilt));
    if (unread.count)
        not_checked(judge, UBT_GAP_NO_ANSWER,
                    "the error rates of %s, for which there are no counters",
                    listed_names(&unread));
}

static void count_unknown_ports(struct judge *judge)
{
    size_t unknown = 0;
    EACH_PORT(port, judge->fabric)
        unknown += port->kind == UBT_PORT_PHYSICAL && port->state == UBT_PORT_UNKNOWN &&
                   port->node->presence == UBT_OBSERVED && is_port_in_scope(judge, port);
    if (unknown)
        not_checked(judge, UBT_GAP_NO_ANSWER, "%zu port%s whose state is not known", unknown,
                    PLURAL(unknown));
}

static void bound_error_rates(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    EACH_PORT(port, judge->fabric)
        if (port->kind == UBT_PORT_PHYSICAL && port->state == UBT_PORT_UP &&
            is_port_in_scope(judge, port))
            health->ber_bound = fmax(health->ber_bound, rates_of(health, port)->ber.bound);
}

void measure_coverage(struct judge *judge)
{
    struct ubt_coverage *coverage = &judge->health->coverage;
    if (!judge->input->expected)
        cover_found(judge, coverage);
    else if (judge->reference)
        cover_expected(judge, coverage);
    else
        cover_unmatched(judge->input->expected, coverage);
    count_unknown_ports(judge);
    bound_error_rates(judge);
    /* set_aside() names those of a job. */
    if (!judge->scope)
        check_unobserved(judge);
    /* Where no link at all is judged, the verdict says so in one line. */
    if (judge->health->links_with_rates)
        name_unjudged(judge);
}
