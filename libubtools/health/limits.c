/* Measurements beyond the limits that their table gives. */
#include "health/judge.h"

struct breach {
    enum ubt_severity severity; /* 0 if there is none */
    double value, threshold;
};

static struct breach compare(const struct ubt_measurement *row, double value)
{
    const double *thresholds = row->limit->thresholds;
    struct breach breach = {.severity = UBT_CRITICAL, .value = value};
    if (value < (breach.threshold = thresholds[UBT_LOW_ALARM]) ||
        value > (breach.threshold = thresholds[UBT_HIGH_ALARM]))
        return breach;
    breach.severity = UBT_WARNING;
    if (value < (breach.threshold = thresholds[UBT_LOW_WARNING]) ||
        value > (breach.threshold = thresholds[UBT_HIGH_WARNING]))
        return breach;
    return (struct breach){0};
}

static bool is_simple(const struct judge *judge, const struct ubt_measurement *row)
{
    return row->limit && !row->limit->has_own_rule && is_wanted(judge, row->limit->check);
}

/* It goes under `cause` if that is as grave; then, or if it is within the limits, NULL is returned.
 */
static struct ubt_finding *report(struct judge *judge, struct ubt_finding *cause, const char *place,
                                  const struct ubt_measurement *row, double value)
{
    char text[512];
    struct breach breach = compare(row, value);
    if (!breach.severity)
        return NULL;
    snprintf(text, sizeof text, "%s has %s %.6g%s%s%s; the limit is %.6g.", place, row->name, value,
             row->unit ? " " : "", row->unit ? row->unit : "",
             row->kind == UBT_KIND_COUNTER ? " a second" : "", breach.threshold);
    if (cause && cause->severity >= breach.severity && is_wanted(judge, cause->check)) {
        cause->symptoms |= UINT64_C(1) << row->limit->check;
        add_text(judge, &cause->consequences, "%s: %s",
                 ubt_name_of(ubt_check_names(), row->limit->check), text);
        return NULL;
    }
    struct ubt_finding *finding = new_finding(judge, row->limit->check, "%s", text);
    finding->severity = breach.severity;
    advise(judge, finding, "%s", row->advice ? row->advice : "Watch whether it gets worse.");
    return finding;
}

static void judge_link(struct judge *judge, const struct ubt_port *port, const char *place,
                       const struct ubt_measurement *row, double value)
{
    struct ubt_finding *finding = report(judge, finding_of(judge, port), place, row, value);
    if (finding) {
        blame_port(judge, finding, port);
        blame_port(judge, finding, ubt_far_end(port));
    }
}

static void judge_ports(struct judge *judge, const struct ubt_measurement *row)
{
    EACH_PORT(port, judge->fabric) {
        if (port->state != UBT_PORT_UP)
            continue;
        double value = row->kind == UBT_KIND_COUNTER ? ubt_port_delta(port, row->id).per_second
                                                     : ubt_port_real(port, row->id);
        if (compare(row, value).severity)
            judge_link(judge, port, PORT_NAME(port), row, value);
    }
}

static void judge_lanes(struct judge *judge, const struct ubt_measurement *row)
{
    EACH_PORT(port, judge->fabric) {
        for (uint32_t i = 0; i < port->lane_count && port->state == UBT_PORT_UP; i++) {
            char place[2 * UBT_PORT_TEXT];
            double value = ubt_real(&port->lanes[i].values, row->id);
            if (!compare(row, value).severity)
                continue;
            snprintf(place, sizeof place, "Lane %u of %s", i, PORT_NAME(port));
            judge_link(judge, port, place, row, value);
        }
    }
}

static void judge_nodes(struct judge *judge, const struct ubt_measurement *row)
{
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        struct ubt_finding *finding =
            report(judge, judge->of_node[i], node->name, row, ubt_real(&node->values, row->id));
        if (finding)
            blame_node(judge, finding, node);
    }
}

void check_limits(struct judge *judge)
{
    UBT_EACH_MEASUREMENT(row, UBT_OF_NODE)
        if (is_simple(judge, row))
            judge_nodes(judge, row);
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT)
        if (is_simple(judge, row))
            judge_ports(judge, row);
    UBT_EACH_MEASUREMENT(row, UBT_OF_LANE)
        if (is_simple(judge, row))
            judge_lanes(judge, row);
}
