/* A finding is over only when a look could have found it, and did not. */
#include "health/memory.h"

enum sight { SEES_NODES = 1, SEES_LANES = 2, SEES_CREDIT = 4, SEES_DELAY = 8, SEES_PLAN = 16 };
enum { SEES_ALL_ROUTES = 32 };

unsigned sight_of(const struct judge_input *input, const struct ubt_monitor_options *options)
{
    unsigned sight = 0;
    if (options->details & UBT_NODE_DETAILS)
        sight |= SEES_NODES;
    if (options->details & UBT_LANE_DETAILS)
        sight |= SEES_LANES;
    if (options->details & UBT_CREDIT_DETAILS)
        sight |= SEES_CREDIT;
    if (options->probes)
        sight |= SEES_DELAY;
    if (input->expected || input->plan_of_boards)
        sight |= SEES_PLAN;
    if (!input->job)
        sight |= SEES_ALL_ROUTES;
    return sight;
}

/* What a check may have needed for its finding. */
static unsigned sight_for(enum ubt_check check)
{
    switch (check) {
    case UBT_CHECK_DUPLICATE_ID:
    case UBT_CHECK_FIRMWARE:
    case UBT_CHECK_MTU:
    case UBT_CHECK_ERROR_RECORD:
    case UBT_CHECK_IOMMU_PASSTHROUGH:
        return SEES_NODES;
    case UBT_CHECK_OPTICS:
    case UBT_CHECK_LINK_WORSENING:
        return SEES_LANES;
    case UBT_CHECK_CONGESTION:
        return SEES_CREDIT;
    case UBT_CHECK_LINK_DELAY:
    case UBT_CHECK_DROPS:
        return SEES_DELAY;
    case UBT_CHECK_UNREACHABLE:
    case UBT_CHECK_CREDIT_LOOP:
        return SEES_ALL_ROUTES;
    case UBT_CHECK_MISCABLED:
    case UBT_CHECK_LINK_WIDTH:
    case UBT_CHECK_LINK_RATE:
    case UBT_CHECK_NODE_EXTRA:
    case UBT_CHECK_LINK_EXTRA:
    case UBT_CHECK_PAST_ERRORS:
    case UBT_CHECK_FEWER_PATHS:
        return SEES_PLAN;
    default:
        return 0;
    }
}

static bool is_port_judged(const struct ubt_health *health, const struct ubt_port *port,
                           enum ubt_check check)
{
    if (port->state == UBT_PORT_UNKNOWN)
        return false;
    switch (check) {
    case UBT_CHECK_LINK_DOWN:
    case UBT_CHECK_NODE_MISSING:
        return port->state == UBT_PORT_UP || health->of_port[ubt_port_index(port)];
    case UBT_CHECK_BER_PRE_FEC:
    case UBT_CHECK_BER_POST_FEC:
    case UBT_CHECK_BER_OUTLIER:
    case UBT_CHECK_LINK_RETRY:
    case UBT_CHECK_LINK_RETRAIN:
    case UBT_CHECK_DROPS:
    case UBT_CHECK_CONGESTION:
        return ubt_is_dark(port) || has_error_rates(health, port);
    default:
        return true;
    }
}

/* A switch that no host can see is judged by its neighbours, and a place may be gone for good. */
static bool sees_places(const struct ubt_health *health, const struct ubt_event *event,
                        const struct ubt_texts *places)
{
    for (size_t i = 0; i < places->count; i++) {
        struct ubt_port *port = NULL;
        const struct ubt_node *node =
            ubt_find_target(health->fabric, places->items[i], &port, NULL);
        bool is_seen;
        if (node && node->presence == UBT_OBSERVED)
            is_seen = !port || is_port_judged(health, port, event->check);
        else if (!node && event->check == UBT_CHECK_NODE_MISSING && places == &event->nodes)
            is_seen = false;
        else
            is_seen =
                !health->why_unknown && (node ? ubt_is_switch(node) : !health->fabric->partial);
        if (!is_seen)
            return false;
    }
    return true;
}

bool would_have_seen(const struct ubt_event *event, unsigned sight, const void *data)
{
    const struct sighting *look = data;
    if (look->input->limits.skipped >> event->check & 1)
        return false;
    if (sight & sight_for(event->check) & ~look->sight)
        return false;
    if (!event->ports.count && !event->nodes.count)
        return !look->health->why_unknown;
    return sees_places(look->health, event, &event->ports) &&
           sees_places(look->health, event, &event->nodes);
}
