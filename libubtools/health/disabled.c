/* Links that somebody has switched off. No cable and no node is to blame for those. */
#include "health/judge.h"

static bool is_disabled(const struct ubt_port *port)
{
    return port && ubt_is_dark(port) && ubt_number(&port->values, UBT_DISABLED) > 0;
}

static void report_disabled(struct judge *judge, const struct ubt_port *port,
                            const struct ubt_port *far)
{
    const struct ubt_port *wanted = should_be_up(judge, port) ? port : far;
    bool both = is_disabled(far) && is_ours(judge, far->node);
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_LINK_DOWN, "The link is disabled at %s, and %s.",
                    both ? "both ends" : PORT_NAME(port), why_wanted(judge, wanted));
    finding->is_disabled = true;
    blame_port(judge, finding, port);
    blame_port(judge, finding, far);
    if (!judge->input->expected && !is_planned_up(judge, wanted))
        finding->severity = UBT_WARNING;
    if (both)
        advise(judge, finding, "'ubtools port enable %s %s' lets it come up.", PORT_NAME(port),
               PORT_NAME(far));
    else
        advise(judge, finding, "'ubtools port enable %s' lets it come up.", PORT_NAME(port));
    if (!judge->input->expected)
        advise(judge, finding, "If it is no longer used, a baseline says so.");
}

/* By the port itself, by what is expected, or by the look before; or NULL. */
static const struct ubt_port *known_far_end(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_port *far = port->peer ? ubt_far_end(port) : planned_far_end(judge, port);
    if (far && !is_ours(judge, far->node) && present_port(judge, far))
        far = present_port(judge, far);
    return far;
}

static void check_disabled_port(struct judge *judge, const struct ubt_port *port,
                                const struct ubt_port *far)
{
    bool sees_far = far && is_ours(judge, far->node);
    /* A far end that is up has another cable now. */
    if (sees_far && (finding_of(judge, far) || (far->state == UBT_PORT_UP && !port->peer))) {
        far = NULL;
        sees_far = false;
    }
    if (should_be_up(judge, port) || (sees_far && should_be_up(judge, far)))
        report_disabled(judge, port, far);
}

static bool is_dark_and_alone(const struct judge *judge, const struct ubt_port *port)
{
    return ubt_is_dark(port) && (is_disabled(port) || !known_far_end(judge, port));
}

/*
 * Both ends of a cable go down at once. Where several did, and the whole fabric is in view, as many
 * ports as were disabled are their far ends, though nothing tells which is whose.
 */
static void check_fallen_together(struct judge *judge, struct ubt_port *const *ports, size_t count)
{
    size_t disabled = 0;
    for (size_t i = 0; i < count; i++)
        disabled += is_disabled(ports[i]);
    if (disabled && are_one_cable(ports, count)) {
        size_t off = is_disabled(ports[0]) ? 0 : 1;
        check_disabled_port(judge, ports[off], ports[1 - off]);
        return;
    }
    struct ubt_finding *finding = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!is_disabled(ports[i]))
            continue;
        check_disabled_port(judge, ports[i], NULL);
        if (finding_of(judge, ports[i]))
            finding = finding_of(judge, ports[i]);
    }
    if (!finding || judge->fabric->partial || count > 2 * disabled)
        return;
    for (size_t i = 0; i < count; i++)
        if (!is_disabled(ports[i]))
            explain_port(judge, finding, ports[i]);
}

void check_disabled_ports(struct judge *judge)
{
    bool any_alone = false;
    EACH_PORT(port, judge->fabric) {
        if (port->kind == UBT_PORT_VIRTUAL || !is_disabled(port) || finding_of(judge, port))
            continue;
        if (known_far_end(judge, port))
            check_disabled_port(judge, port, known_far_end(judge, port));
        else
            any_alone = true;
    }
    struct ubt_port **ports = any_alone ? fallen_ports(judge, is_dark_and_alone) : NULL;
    for (size_t i = 0, count; ports && ports[i]; i += count) {
        count = fell_together(ports + i);
        check_fallen_together(judge, ports + i, count);
    }
    free(ports);
}
