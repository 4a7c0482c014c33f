/* How the optics check meets the others: what they found of links, and which of that it explains.
 */
#include "health/optics.h"

/* Whether a bad module or fibre could be its cause. */
static bool is_about_signal(const struct ubt_finding *finding)
{
    switch (finding->check) {
    case UBT_CHECK_LINK_DOWN:
    case UBT_CHECK_LINK_FLAP:
    case UBT_CHECK_LINK_WIDTH:
    case UBT_CHECK_LINK_RATE:
    case UBT_CHECK_BER_POST_FEC:
    case UBT_CHECK_BER_PRE_FEC:
    case UBT_CHECK_BER_OUTLIER:
    case UBT_CHECK_LINK_RETRY:
    case UBT_CHECK_LINK_RETRAIN:
    case UBT_CHECK_ERROR_RECORD:
        return finding->port_count && !finding->node_count;
    default:
        return false;
    }
}

/* NULL for a port that only the reference has. */
static const struct ubt_port *port_of(const struct judge *judge, const struct ubt_finding *finding,
                                      size_t index)
{
    const struct ubt_port *port = finding->ports[index];
    return is_ours(judge, port->node) ? port : NULL;
}

static bool share_a_module(const struct judge *judge, const struct ubt_finding *finding)
{
    const struct ubt_port *first = port_of(judge, finding, 0);
    for (uint32_t i = 0; first && i < first->lane_count; i++) {
        const struct ubt_module *module = first->lanes[i].module;
        size_t sharers = 0;
        while (module && sharers < finding->port_count &&
               passes_through(port_of(judge, finding, sharers), module))
            sharers++;
        if (sharers == finding->port_count)
            return true;
    }
    return false;
}

/* The lanes that both ends are set to use; UBT_UNKNOWN if that is not known. */
static int32_t intended_width(const struct ubt_port *port)
{
    struct ubt_potential best = ubt_link_potential(port);
    int32_t width = best.target_width > 0 ? best.target_width : best.width;
    int32_t far_width = best.both_ends ? ubt_link_potential(ubt_far_end(port)).target_width : 0;
    return far_width > 0 ? MIN(width, far_width) : width;
}

/* Whether somebody has set the link to be as the finding says. */
static bool is_on_purpose(const struct ubt_finding *finding, const struct ubt_port *port)
{
    int32_t target_rate = ubt_link_potential(port).target_rate;
    switch (finding->check) {
    case UBT_CHECK_LINK_DOWN:
        return finding->is_disabled;
    case UBT_CHECK_LINK_WIDTH:
        return intended_width(port) > 0 && ubt_port_real(port, UBT_WIDTH) >= intended_width(port);
    case UBT_CHECK_LINK_RATE:
        return target_rate >= 0 && ubt_number(&port->values, UBT_RATE) >= target_rate;
    default:
        return false;
    }
}

static void note_finding(struct optics *optics, struct ubt_finding *finding)
{
    const struct judge *judge = optics->judge;
    size_t count = finding->port_count;
    /* Many links that fell at once, through several modules, have a cause beyond those. */
    if (!is_about_signal(finding) || finding->severity == UBT_INFO ||
        (count > 2 && !share_a_module(judge, finding)))
        return;
    bool is_one_link = count == 2 && !share_a_module(judge, finding);
    for (size_t i = 0; i < count; i++) {
        const struct ubt_port *port = port_of(judge, finding, i);
        if (!port)
            continue;
        struct port_notes *notes = notes_of(optics, port);
        if (!notes->far && is_one_link)
            notes->far = port_of(judge, finding, 1 - i);
        if (is_on_purpose(finding, port))
            continue;
        notes->is_interrupted |= ubt_is_dark(port);
        notes->is_narrowed |= finding->check == UBT_CHECK_LINK_WIDTH;
        if (is_wanted(judge, finding->check) &&
            (!notes->trouble || notes->trouble->severity < finding->severity))
            notes->trouble = finding;
    }
}

size_t list_used_lanes(const struct optics *optics, const struct ubt_port *port,
                       struct used_lane lanes[UBT_MAX_LANES])
{
    if (!port->lane_count)
        return 0;
    const struct port_notes *notes = notes_of(optics, port);
    if (port->state != UBT_PORT_UP && !notes->is_interrupted)
        return 0;
    double width = ubt_port_real(port, UBT_WIDTH);
    if (notes->is_narrowed || port->state != UBT_PORT_UP)
        width = intended_width(port);
    size_t count = width > 0 ? MIN((size_t)width, port->lane_count) : port->lane_count;
    /* The link may have gone down since its state was read. */
    bool is_interrupted = notes->is_interrupted || ubt_port_delta(port, UBT_LINK_DOWNS).count;
    for (size_t i = 0; i < count; i++)
        lanes[i] = (struct used_lane){
            .port = port, .lane = &port->lanes[i], .is_interrupted = is_interrupted};
    return count;
}

/* Until the groups have their places in optics->lanes, this only counts. */
static void add_to_groups(struct optics *optics, const struct ubt_port *port)
{
    struct used_lane lanes[UBT_MAX_LANES];
    size_t count = list_used_lanes(optics, port, lanes);
    for (size_t i = 0; i < count; i++) {
        const struct ubt_module *module = lanes[i].lane->module;
        struct lane_group *group = module ? &optics->modules[module->index].group : NULL;
        if (!group || group->count == MOST_GROUP_LANES)
            continue;
        if (group->lanes)
            group->lanes[group->count] = lanes[i];
        group->count++;
        notes_of(optics, port)->is_interrupted |= lanes[i].is_interrupted;
    }
}

bool note_links(struct optics *optics)
{
    struct judge *judge = optics->judge;
    const struct ubt_fabric *fabric = judge->fabric;
    size_t lane_count = 0;
    EACH_PORT(port, fabric)
        lane_count += port->lane_count;
    if (!lane_count)
        return false;
    optics->ports = allocate(judge, fabric->port_count, sizeof *optics->ports);
    optics->modules = allocate(judge, fabric->module_count, sizeof *optics->modules);
    optics->lanes = allocate(judge, lane_count, sizeof *optics->lanes);
    if (judge->failed)
        return false;
    EACH_PORT(port, fabric)
        notes_of(optics, port)->far = ubt_far_end(port);
    for (size_t i = 0; i < judge->health->finding_count; i++)
        note_finding(optics, judge->health->findings[i]);

    EACH_PORT(port, fabric)
        add_to_groups(optics, port);
    struct used_lane *free_lanes = optics->lanes;
    for (size_t i = 0; i < fabric->module_count; i++) {
        struct lane_group *group = &optics->modules[i].group;
        size_t count = group->count;
        *group = (struct lane_group){.module = fabric->modules[i], .lanes = free_lanes};
        free_lanes += count;
    }
    EACH_PORT(port, fabric)
        add_to_groups(optics, port);
    return true;
}

static void blame_end(struct optics *optics, struct ubt_finding *finding,
                      const struct ubt_port *port)
{
    if (!port)
        return;
    if (!notes_of(optics, port)->cause)
        notes_of(optics, port)->cause = finding;
    for (size_t i = 0; i < finding->port_count; i++)
        if (finding->ports[i] == port)
            return;
    blame_port(optics->judge, finding, port);
}

void blame_optical_link(struct optics *optics, struct ubt_finding *finding,
                        const struct ubt_port *port)
{
    blame_end(optics, finding, port);
    blame_end(optics, finding, notes_of(optics, port)->far);
}

/* NULL unless all of the finding's ports have a cause. */
static struct ubt_finding *cause_of(const struct optics *optics, const struct ubt_finding *finding)
{
    struct ubt_finding *cause = NULL;
    if (!is_about_signal(finding) || !is_wanted(optics->judge, finding->check))
        return NULL;
    for (size_t i = 0; i < finding->port_count; i++) {
        const struct ubt_port *port = port_of(optics->judge, finding, i);
        if (!port)
            continue;
        const struct port_notes *notes = notes_of(optics, port);
        if (!notes->cause || is_on_purpose(finding, port))
            return NULL;
        cause = notes->cause;
    }
    return cause;
}

static void put_under(struct judge *judge, const struct ubt_finding *finding,
                      struct ubt_finding *cause)
{
    struct name_list ports = {0};
    for (size_t i = 0; i < finding->port_count; i++)
        list_name(&ports, PORT_NAME(finding->ports[i]));
    add_text(judge, &cause->consequences, "%s at %s: %s",
             ubt_name_of(ubt_check_names(), finding->check), listed_names(&ports),
             finding->evidence);
    for (size_t i = 0; i < finding->consequences.count; i++)
        add_text(judge, &cause->consequences, "%s", finding->consequences.items[i]);
    cause->symptoms |= UINT64_C(1) << finding->check | finding->symptoms;
    cause->severity = MAX(cause->severity, finding->severity);
    cause->first_seen_ns = MIN(cause->first_seen_ns, finding->first_seen_ns);
}

static void redirect(struct ubt_finding **findings, size_t count, struct ubt_finding *const *causes)
{
    for (size_t i = 0; i < count; i++)
        if (findings[i] && causes[findings[i]->order])
            findings[i] = causes[findings[i]->order];
}

void fold_link_findings(struct optics *optics)
{
    struct judge *judge = optics->judge;
    struct ubt_health *health = judge->health;
    size_t count = health->finding_count;
    struct ubt_finding **causes = allocate(judge, count + 1, sizeof(struct ubt_finding *));
    if (judge->failed) {
        free(causes);
        return;
    }
    for (size_t i = 0; i < count; i++)
        causes[health->findings[i]->order] = cause_of(optics, health->findings[i]);
    redirect(health->of_port, judge->fabric->port_count, causes);
    redirect(judge->of_node, judge->fabric->node_count, causes);
    health->finding_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct ubt_finding *finding = health->findings[i];
        if (causes[finding->order]) {
            put_under(judge, finding, causes[finding->order]);
            free_finding(finding);
        } else {
            health->findings[health->finding_count++] = finding;
            finding->order = health->finding_count;
        }
    }
    free(causes);
}
