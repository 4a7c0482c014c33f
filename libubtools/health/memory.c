#include "health/memory.h"

#include <stdlib.h>

/* No outage counts for longer than a day, unless it still lasts. */
#define HISTORY_KEPT_NS (48 * 3600 * NS_PER_S)

static bool shows_use(const struct ubt_port *port)
{
    static const enum ubt_measurement_id signs[] = {UBT_LINK_UPS, UBT_LINK_DOWNS, UBT_RX_PACKETS,
                                                    UBT_RX_FLITS};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (ubt_count(&port->latest.values, signs[i]))
            return true;
    return port->state == UBT_PORT_UP || ubt_number(&port->values, UBT_SEEN_UP) > 0 ||
           ubt_has(&port->values, UBT_UP_TIMES);
}

/* Where the driver keeps no times, an event gets that of the look which found it. */
static void add_observed_events(struct ubt_port *port, const struct ubt_port *old, int64_t now_ns)
{
    uint64_t downs = ubt_delta_between(&old->latest, &port->latest, UBT_LINK_DOWNS).count;
    if (!downs && old->state == UBT_PORT_UP && ubt_is_dark(port))
        downs = 1;
    for (int64_t i = 1; i <= (int64_t)MIN(downs, UBT_MOST_TIMES); i++)
        ubt_add_time(&port->values, UBT_DOWN_TIMES, now_ns - i);
    if (port->state == UBT_PORT_UP && (downs || ubt_is_dark(old)))
        ubt_add_time(&port->values, UBT_UP_TIMES, now_ns);
}

static void carry_times(struct ubt_port *port, const struct ubt_port *old,
                        enum ubt_measurement_id id, int64_t now_ns)
{
    const int64_t *times;
    size_t count = ubt_times(&old->values, id, &times);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || now_ns - times[i] < HISTORY_KEPT_NS)
            ubt_add_time(&port->values, id, times[i]);
}

static void remember_port(struct ubt_port *port, const struct ubt_port *old, int64_t now_ns)
{
    /* A snapshot of version 0.1.0 has only the last of the times. */
    uint64_t last_down = ubt_count(&port->latest.values, UBT_LAST_DOWN_NS);
    if (last_down)
        ubt_add_time(&port->values, UBT_DOWN_TIMES, (int64_t)MIN(last_down, INT64_MAX));
    if (shows_use(port) || (old && shows_use(old)))
        ubt_set_number(&port->values, UBT_SEEN_UP, 1);
    if (!old)
        return;
    if (ubt_is_dark(port) && !port->peer)
        ubt_set_string(&port->values, UBT_LAST_PEER,
                       old->peer ? old->peer->name : ubt_string(&old->values, UBT_LAST_PEER));
    if (!ubt_has(&port->values, UBT_DOWN_TIMES) && !ubt_has(&port->values, UBT_UP_TIMES))
        add_observed_events(port, old, now_ns);
    carry_times(port, old, UBT_DOWN_TIMES, now_ns);
    carry_times(port, old, UBT_UP_TIMES, now_ns);
}

void remember_ports(struct ubt_fabric *fabric, const struct ubt_fabric *earlier)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const struct ubt_node *old = earlier ? ubt_counterpart(earlier, node) : NULL;
        for (uint32_t k = 0; k < node->port_count; k++)
            if (ubt_is_port(&node->ports[k]))
                remember_port(&node->ports[k], old && k < old->port_count ? &old->ports[k] : NULL,
                              fabric->time_ns);
    }
}

/* A finding that was there at the last look. */
struct open_finding {
    struct table_entry entry;
    int64_t first_seen_ns;
    char title[]; /* the key */
};

static bool add_open_finding(struct table *open, const char *title, int64_t first_seen_ns)
{
    size_t size = strlen(title) + 1;
    if (table_find(open, title, size))
        return true;
    struct open_finding *added = table_new_entry(open, sizeof *added + size,
                                                 offsetof(struct open_finding, title), title, size);
    if (added)
        added->first_seen_ns = first_seen_ns;
    return added;
}

int remember_findings(struct table *open, struct ubt_health *health, struct ubt_error *error)
{
    struct table still_open = {0};
    bool added = true;
    for (size_t i = 0; i < health->finding_count && added; i++) {
        struct ubt_finding *finding = health->findings[i];
        char title[UBT_FINDING_TEXT];
        struct ubt_text text = UBT_TEXT(title);
        ubt_text_finding(&text, finding);
        const struct open_finding *known = table_find(open, title, strlen(title) + 1);
        if (known)
            finding->first_seen_ns = MIN(finding->first_seen_ns, known->first_seen_ns);
        added = add_open_finding(&still_open, title, finding->first_seen_ns);
    }
    table_clear(open, free);
    *open = still_open;
    return added ? 0 : ubt_fail_memory(error);
}
