/* Links that are down though they should be up. */
#include "health/judge.h"

int64_t last_time(const struct ubt_port *port, enum ubt_measurement_id id)
{
    const int64_t *times;
    size_t count = ubt_times(&port->values, id, &times);
    return count ? times[count - 1] : 0;
}

/* By the device's own history, which the monitor's guesses are no match for. */
static int64_t fell_at(const struct ubt_port *port)
{
    return (int64_t)MIN(ubt_count(&port->latest.values, UBT_LAST_DOWN_NS), INT64_MAX);
}

static int by_fall(const void *first, const void *second)
{
    const struct ubt_port *a = *(struct ubt_port *const *)first;
    const struct ubt_port *b = *(struct ubt_port *const *)second;
    return fell_at(a) != fell_at(b) ? COMPARE(fell_at(a), fell_at(b))
                                    : COMPARE(ubt_port_index(a), ubt_port_index(b));
}

struct ubt_port **fallen_ports(struct judge *judge,
                               bool (*passes)(const struct judge *, const struct ubt_port *))
{
    struct ubt_port **ports = allocate(judge, judge->fabric->port_count, sizeof(struct ubt_port *));
    size_t count = 0;
    EACH_PORT(port, judge->fabric)
        if (ports && port->kind != UBT_PORT_VIRTUAL && !finding_of(judge, port) &&
            passes(judge, port))
            ports[count++] = port;
    if (ports)
        qsort(ports, count, sizeof(struct ubt_port *), by_fall);
    return ports;
}

size_t fell_together(struct ubt_port *const *ports)
{
    size_t count = 1;
    while (ports[count] && fell_at(ports[0]) && fell_at(ports[count]) == fell_at(ports[0]))
        count++;
    return count;
}

/* A port that is down has forgotten its neighbour, but both ends of a cable go down at once. */
bool are_one_cable(struct ubt_port *const *ports, size_t count)
{
    const char *a = ubt_string(&ports[0]->node->values, UBT_HOST);
    const char *b = count == 2 ? ubt_string(&ports[1]->node->values, UBT_HOST) : NULL;
    return count == 2 && ports[0]->node != ports[1]->node &&
           !ubt_has(&ports[0]->values, UBT_PLANNED_PEER) &&
           !ubt_has(&ports[1]->values, UBT_PLANNED_PEER) &&
           !(ports[0]->boundary && a && b && strcmp(a, b) == 0);
}

static uint32_t recorded_errors(const struct ubt_port *port)
{
    return (uint32_t)(ubt_count(&port->values, UBT_CORRECTABLE) |
                      ubt_count(&port->values, UBT_UNCORRECTABLE));
}

static void add_history(struct judge *judge, struct ubt_finding *finding,
                        const struct ubt_port *port)
{
    char flags[512];
    struct ubt_text text = UBT_TEXT(flags);
    int64_t fell = last_time(port, UBT_DOWN_TIMES);
    uint64_t downs = ubt_count(&port->latest.values, UBT_LINK_DOWNS);
    if (fell) {
        add_evidence(
            judge, finding, "That began %s ago.",
            duration_text(MAX(MAX(port->latest.time_ns, judge->fabric->time_ns) - fell, 0)).text);
        finding->first_seen_ns = MIN(finding->first_seen_ns, fell);
    }
    if (downs > 1)
        add_evidence(judge, finding, "It has gone down %llu times in all.",
                     (unsigned long long)downs);
    ubt_text_error_flags(&text, recorded_errors(port));
    if (*flags)
        add_evidence(judge, finding, "The error record of %s has %s.", PORT_NAME(port), flags);
}

const char *why_wanted(const struct judge *judge, const struct ubt_port *port)
{
    if (judge->input->expected && planned_port(judge, port))
        return "is expected up";
    if (is_planned_up(judge, port))
        return "is planned to be up";
    if (ubt_number(&port->values, UBT_SEEN_UP) > 0)
        return "has been up";
    if (ubt_number(&port->values, UBT_IN_SERVICE) > 0)
        return "its port is enabled";
    return port->state == UBT_PORT_TRAINED ? "its data link does not start"
                                           : "its port shows signs of use";
}

struct ubt_finding *report_down_link(struct judge *judge, const struct ubt_port *port,
                                     const struct ubt_port *far)
{
    const char *condition =
        port->state == UBT_PORT_TRAINED ? "has trained but carries nothing" : "is down";
    struct ubt_finding *finding = new_finding(judge, UBT_CHECK_LINK_DOWN, "The link %s, and %s.",
                                              condition, why_wanted(judge, port));
    blame_port(judge, finding, port);
    blame_port(judge, finding, far);
    add_history(judge, finding, port);
    if (port->state == UBT_PORT_TRAINED && can_be_changed(port))
        advise(judge, finding,
               "Try 'ubtools port retrain %s', and then compare the data link settings of the two "
               "ends.",
               PORT_NAME(port));
    else if (!far || !is_ours(judge, far->node) || far->node->presence != UBT_OBSERVED)
        advise(
            judge, finding,
            "The far end cannot be read from here, so first see on its own node that it has "
            "power and is not disabled. Otherwise reseat the cable at both ends; then replace it.");
    else
        advise(judge, finding,
               "Check that the far end has power, and reseat the cable at both ends; then replace "
               "it.");
    if (!judge->input->expected)
        advise(judge, finding, "If it is no longer used, a baseline says so.");
    return finding;
}

static bool was_expected_up(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_port *planned = planned_port(judge, port);
    return ubt_is_dark(port) && planned && planned->state == UBT_PORT_UP;
}

/* What is expected settles whether a port is in use. */
static bool is_in_use(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_node *planned =
        judge->input->expected && judge->reference ? judge->planned[port->node->index] : NULL;
    if (port->state == UBT_PORT_TRAINED)
        return true;
    if (port->state != UBT_PORT_DOWN)
        return false;
    if (is_planned_up(judge, port))
        return true;
    int32_t in_service = ubt_number(&port->values, UBT_IN_SERVICE);
    /* A topology file says nothing of the ports that it leaves out, and the driver does. */
    if (planned && planned->presence == UBT_OBSERVED)
        return in_service > 0 && !judge->reference->time_ns;
    if (in_service != UBT_UNKNOWN)
        return in_service;
    /* A host without counters has no link history, but only a port with a link records errors. */
    return ubt_number(&port->values, UBT_SEEN_UP) > 0 || recorded_errors(port) || port->peer;
}

bool should_be_up(const struct judge *judge, const struct ubt_port *port)
{
    return was_expected_up(judge, port) || is_in_use(judge, port);
}

static void report_group(struct judge *judge, struct ubt_port *const *ports, size_t count)
{
    bool sees_all = !judge->fabric->partial;
    struct ubt_finding *finding =
        new_finding(judge, sees_all ? UBT_CHECK_NODE_MISSING : UBT_CHECK_LINK_DOWN,
                    "%zu links went down in the same %s, as when the node at their far ends fails.",
                    count, sees_all ? "instant" : "second");
    for (size_t i = 0; i < count; i++)
        blame_port(judge, finding, ports[i]);
    add_history(judge, finding, ports[0]);
    advise(judge, finding, "Check the power of the node that these cables lead to.");
    if (!sees_all)
        advise(judge, finding, "A plan or a baseline would name it.");
}

void check_down_links(struct judge *judge)
{
    EACH_PORT(port, judge->fabric) {
        const struct ubt_port *planned = planned_far_end(judge, port);
        if (was_expected_up(judge, port) && !finding_of(judge, port))
            report_down_link(judge, port,
                             present_port(judge, planned) ? present_port(judge, planned) : planned);
    }
    struct ubt_port **ports = fallen_ports(judge, is_in_use);
    for (size_t i = 0, count; ports && ports[i]; i += count) {
        count = fell_together(ports + i);
        if (count == 1 || are_one_cable(ports + i, count))
            report_down_link(judge, ports[i], count == 2 ? ports[i + 1] : NULL);
        else
            report_group(judge, ports + i, count);
    }
    free(ports);
}
