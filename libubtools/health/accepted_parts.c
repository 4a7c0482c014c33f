/* Each link and node of the plan and of the fabric, with its result at acceptance. */
#include "base/array.h"
#include "health/accepting.h"

/* What is said of the nodes and ports of one fabric. */
struct marks {
    const struct ubt_fabric *fabric; /* may be NULL */
    const struct ubt_finding **of_node, **of_port;
    bool *is_suspect_node, *is_suspect_port;
};

struct listing {
    struct accepting *accepting;
    const struct ubt_health *health;
    const struct judge *matching;
    struct marks ours, plan;
    bool *is_listed; /* for each of our ports */
};

static enum ubt_acceptance_result result_of_finding(const struct ubt_finding *finding)
{
    if (is_acknowledged(finding))
        return UBT_RESULT_ACKNOWLEDGED;
    return finding && finding->severity > UBT_INFO ? UBT_RESULT_FAILED : UBT_RESULT_PASSED;
}

static void keep_worse(const struct ubt_finding **kept, const struct ubt_finding *finding)
{
    if (!finding)
        return;
    if (!*kept || result_of_finding(finding) > result_of_finding(*kept) ||
        (result_of_finding(finding) == result_of_finding(*kept) &&
         finding->severity > (*kept)->severity))
        *kept = finding;
}

static void mark_finding(struct marks *marks, const struct ubt_finding *finding)
{
    for (size_t i = 0; i < finding->node_count; i++)
        if (belongs_to(marks->fabric, finding->nodes[i]))
            keep_worse(&marks->of_node[finding->nodes[i]->index], finding);
    for (size_t i = 0; i < finding->port_count; i++)
        if (belongs_to(marks->fabric, finding->ports[i]->node))
            keep_worse(&marks->of_port[ubt_port_index(finding->ports[i])], finding);
}

static void mark_suspect(struct marks *marks, const struct ubt_test_suspect *suspect)
{
    for (size_t i = 0; i < suspect->nodes.count; i++) {
        const struct ubt_node *node = ubt_node_by_name(marks->fabric, suspect->nodes.items[i]);
        if (node)
            marks->is_suspect_node[node->index] = true;
    }
    for (size_t i = 0; i < suspect->ports.count; i++) {
        const char *name = suspect->ports.items[i];
        const char *colon = strrchr(name, ':');
        char node_name[UBT_PORT_TEXT];
        snprintf(node_name, sizeof node_name, "%.*s", colon ? (int)(colon - name) : 0, name);
        const struct ubt_node *node = colon ? ubt_node_by_name(marks->fabric, node_name) : NULL;
        const struct ubt_port *port = node ? ubt_find_port(node, colon + 1) : NULL;
        if (port)
            marks->is_suspect_port[ubt_port_index(port)] = true;
    }
}

static bool make_marks(const struct listing *listing, struct marks *marks)
{
    if (!marks->fabric)
        return true;
    marks->of_node = calloc(marks->fabric->node_count + 1, sizeof(struct ubt_finding *));
    marks->of_port = calloc(marks->fabric->port_count + 1, sizeof(struct ubt_finding *));
    marks->is_suspect_node = calloc(marks->fabric->node_count + 1, sizeof(bool));
    marks->is_suspect_port = calloc(marks->fabric->port_count + 1, sizeof(bool));
    if (!marks->of_node || !marks->of_port || !marks->is_suspect_node || !marks->is_suspect_port)
        return false;
    for (size_t i = 0; i < listing->health->finding_count; i++)
        mark_finding(marks, listing->health->findings[i]);
    const struct ubt_acceptance_options *options = listing->accepting->options;
    for (size_t i = 0; i < options->test_count; i++)
        for (size_t k = 0; k < options->tests[i]->suspect_count; k++)
            mark_suspect(marks, &options->tests[i]->suspects[k]);
    return true;
}

static void free_marks(struct marks *marks)
{
    free(marks->of_node);
    free(marks->of_port);
    free(marks->is_suspect_node);
    free(marks->is_suspect_port);
}

static const struct ubt_node *on_map(const struct listing *listing, const struct ubt_node *node)
{
    if (!listing->plan.fabric || belongs_to(listing->plan.fabric, node))
        return node;
    return listing->matching->planned[node->index];
}

/* The highest rate that so few events allow with 95% confidence (Wilson and Hilferty). */
static double bound_of(const struct ubt_ber *ber)
{
    if (!ber->failures)
        return ber->bound;
    double events = (double)ber->failures;
    double most =
        (events + 1) * pow(1 - 1 / (9 * (events + 1)) + 1.645 / (3 * sqrt(events + 1)), 3);
    return ber->after_fec * most / events;
}

/* Takes in what one end received. Returns whether that is enough to hold it to both limits. */
static bool measure_end(const struct listing *listing, struct ubt_accepted_link *link, size_t end)
{
    const struct ubt_port *port = link->ends[end];
    const struct ubt_rates *rates = rates_of(listing->health, port);
    if (port->state != UBT_PORT_UP)
        return false;
    link->width = MAX(link->width, ubt_link_width(port));
    link->lane_kbps = MAX(link->lane_kbps, ubt_number(&port->values, UBT_LANE_KBPS));
    link->ber_before_fec = fmax(link->ber_before_fec, rates->ber.before_fec);
    link->ber_after_fec = fmax(link->ber_after_fec, rates->ber.after_fec);
    link->retries_per_second = fmax(link->retries_per_second,
                                    fmax(rates->retries_per_second, rates->crc_errors_per_second));
    link->drops_per_second = fmax(link->drops_per_second, rates->drops_per_second);
    double bound = bound_of(&rates->ber);
    if (isnan(bound))
        return false;
    double seconds = (double)(port->latest.time_ns - port->before.time_ns) / 1e9;
    link->ber_bound = fmax(link->ber_bound, bound);
    link->bits = fmin(link->bits, ubt_line_rate(port, false) * seconds);
    return rates->bypasses_fec || !isnan(rates->ber.before_fec);
}

static unsigned events_of(const struct listing *listing, const struct ubt_port *port)
{
    const struct ubt_rates *rates = rates_of(listing->health, port);
    unsigned events = listing->accepting->events[ubt_port_index(port)];
    if (ubt_port_delta(port, UBT_LINK_DOWNS).count || ubt_port_delta(port, UBT_LINK_UPS).count)
        events |= WENT_DOWN;
    if (rates->is_doubtful || rates->was_reset)
        events |= LOST_COUNT;
    return events;
}

static double weakest_light(const struct ubt_port *port)
{
    double weakest = NAN;
    for (uint32_t i = 0; i < port->lane_count; i++)
        weakest = fmin(weakest, ubt_real(&port->lanes[i].values, UBT_RX_POWER));
    return weakest;
}

static void set_result(struct ubt_accepted_link *link, enum ubt_acceptance_result result,
                       const char *remark)
{
    link->result = result;
    link->remark = remark;
}

static void judge_measurements(const struct listing *listing, struct ubt_accepted_link *link)
{
    unsigned directions = 0, events = 0;
    for (size_t end = 0; end < 2; end++) {
        if (link->ends[end] && belongs_to(listing->ours.fabric, link->ends[end]->node)) {
            directions += measure_end(listing, link, end);
            events |= events_of(listing, link->ends[end]);
        }
    }
    if (events & LOST_COUNT)
        link->ber_bound = link->bits = NAN;
    if (events & WENT_DOWN)
        set_result(link, UBT_RESULT_FAILED, "It was down during the watch.");
    else if (events & LOST_COUNT)
        set_result(link, UBT_RESULT_NOT_JUDGED,
                   "A counter wrapped, was cleared or cannot be true.");
    else if (!directions)
        set_result(link, UBT_RESULT_NOT_JUDGED, "Neither end gave both error rates.");
    else if (link->ber_bound <= listing->accepting->options->limits.ber_after_fec)
        set_result(link, directions == 2 ? UBT_RESULT_PASSED : UBT_RESULT_ONE_WAY, NULL);
    else if (link->ber_after_fec > 0)
        set_result(link, UBT_RESULT_NOT_JUDGED,
                   "It had errors after FEC, too few to tell the rate.");
    else
        set_result(link, UBT_RESULT_UNPROVEN, "Too few bits seen.");
}

/* Returns whether a cluster test blames this end. */
static bool take_marks(const struct listing *listing, struct ubt_accepted_link *link, size_t end)
{
    const struct ubt_port *port = link->ends[end];
    bool is_ours = !listing->plan.of_port || belongs_to(listing->ours.fabric, port->node);
    const struct marks *marks = is_ours ? &listing->ours : &listing->plan;
    link->on_map[end] = on_map(listing, port->node);
    keep_worse(&link->finding, marks->of_port[ubt_port_index(port)]);
    if (is_ours) {
        keep_worse(&link->finding, listing->health->of_port[ubt_port_index(port)]);
        link->rx_power_dbm[end] = weakest_light(port);
    } else {
        keep_worse(&link->finding, marks->of_node[port->node->index]);
    }
    return marks->is_suspect_port[ubt_port_index(port)];
}

static int32_t stated(const struct ubt_port *planned, enum ubt_measurement_id assumed,
                      int32_t value)
{
    return ubt_number(&planned->values, assumed) > 0 ? UBT_UNKNOWN : value;
}

/* Endpoints, and then as people count. */
static bool comes_before(const struct ubt_node *a, const struct ubt_node *b)
{
    if (ubt_is_switch(a) != ubt_is_switch(b))
        return ubt_is_switch(b);
    return strverscmp(a->name, b->name) < 0;
}

static void add_link(struct listing *listing, const struct ubt_port *a, const struct ubt_port *b,
                     const struct ubt_port *planned, enum ubt_cabling cabling)
{
    struct ubt_acceptance *acceptance = listing->accepting->acceptance;
    struct ubt_accepted_link *link = PUSH(acceptance->links, acceptance->link_count);
    if (!link) {
        listing->accepting->is_out_of_memory = true;
        return;
    }
    bool is_turned = b && comes_before(b->node, a->node);
    *link = (struct ubt_accepted_link){.ends = {is_turned ? b : a, is_turned ? a : b},
                                       .planned = planned,
                                       .cabling = cabling,
                                       .planned_width = UBT_UNKNOWN,
                                       .planned_lane_kbps = UBT_UNKNOWN,
                                       .width = UBT_UNKNOWN,
                                       .lane_kbps = UBT_UNKNOWN,
                                       .ber_before_fec = NAN,
                                       .ber_after_fec = NAN,
                                       .ber_bound = NAN,
                                       .bits = NAN,
                                       .retries_per_second = NAN,
                                       .drops_per_second = NAN,
                                       .rx_power_dbm = {NAN, NAN}};
    if (planned) {
        link->planned_width = stated(planned, UBT_WIDTH_ASSUMED, ubt_link_width(planned));
        link->planned_lane_kbps =
            stated(planned, UBT_RATE_ASSUMED, ubt_number(&planned->values, UBT_LANE_KBPS));
    }
    bool is_suspect = take_marks(listing, link, 0);
    if (b)
        is_suspect |= take_marks(listing, link, 1);
    if (cabling == UBT_CABLING_MISSING)
        set_result(link, UBT_RESULT_FAILED, "It is not there.");
    else
        judge_measurements(listing, link);
    if (result_of_finding(link->finding) != UBT_RESULT_PASSED)
        set_result(link, result_of_finding(link->finding), NULL);
    if (is_suspect && link->result < UBT_RESULT_SUSPECT)
        set_result(link, UBT_RESULT_SUSPECT, "A cluster test blames it.");
}

/* Where the port itself says that its cable leads, or NULL. */
static const struct ubt_port *seen_far_end(const struct ubt_port *port)
{
    return port && port->state == UBT_PORT_UP && !port->peer_planned ? ubt_far_end(port) : NULL;
}

static enum ubt_cabling cabling_of(const struct listing *listing, const struct ubt_port *planned,
                                   const struct ubt_port *a, const struct ubt_port *b)
{
    if ((a && ubt_is_dark(a)) || (b && ubt_is_dark(b)))
        return UBT_CABLING_MISSING;
    if (!planned->peer) /* the plan asks only that the port be up */
        return a && a->state == UBT_PORT_UP ? UBT_CABLING_AS_PLANNED : UBT_CABLING_UNCONFIRMED;
    if (b && seen_far_end(a) == b)
        return UBT_CABLING_AS_PLANNED;
    if (listing->matching->unmatchable)
        return UBT_CABLING_UNCONFIRMED;
    if (seen_far_end(a) || seen_far_end(b))
        return UBT_CABLING_MISSING;
    /* Nodes that were not found may be there, out of sight or behind one that does not answer. */
    bool saw_all = !listing->ours.fabric->partial && !listing->health->why_unknown;
    return !a && !b && saw_all ? UBT_CABLING_MISSING : UBT_CABLING_UNCONFIRMED;
}

static void mark_listed(struct listing *listing, const struct ubt_port *port,
                        enum ubt_cabling cabling)
{
    /* A port that leads elsewhere has another link, which is listed too. */
    if (port && (cabling != UBT_CABLING_MISSING || !seen_far_end(port)))
        listing->is_listed[ubt_port_index(port)] = true;
}

static void list_planned_links(struct listing *listing)
{
    EACH_PORT(planned, listing->plan.fabric) {
        if (!heads_wanted_link(planned))
            continue;
        const struct ubt_port *a = present_port(listing->matching, planned);
        const struct ubt_port *b =
            planned->peer ? present_port(listing->matching, ubt_far_end(planned)) : seen_far_end(a);
        enum ubt_cabling cabling = cabling_of(listing, planned, a, b);
        mark_listed(listing, a, cabling);
        mark_listed(listing, b, cabling);
        add_link(listing, a ? a : planned, b ? b : ubt_far_end(planned), planned, cabling);
    }
}

/* Where no plan's nodes were matched, a plan may have been laid over the ports. */
static enum ubt_cabling cabling_of_other(const struct listing *listing, const struct ubt_port *port)
{
    const struct ubt_port *far = ubt_far_end(port);
    if (ubt_is_dark(port) || (far && ubt_is_dark(far)))
        return UBT_CABLING_MISSING;
    if (listing->plan.fabric && !listing->matching->unmatchable)
        return UBT_CABLING_UNPLANNED;
    return UBT_CABLING_UNCONFIRMED;
}

static void list_other_links(struct listing *listing)
{
    EACH_PORT(port, listing->ours.fabric)
        if (heads_wanted_link(port) && !listing->is_listed[ubt_port_index(port)])
            add_link(listing, port, ubt_far_end(port), NULL, cabling_of_other(listing, port));
}

static void add_node(struct listing *listing, const struct marks *marks,
                     const struct ubt_node *node)
{
    struct ubt_acceptance *acceptance = listing->accepting->acceptance;
    struct ubt_accepted_node *item = PUSH(acceptance->nodes, acceptance->node_count);
    if (!item) {
        listing->accepting->is_out_of_memory = true;
        return;
    }
    item->node = node;
    item->on_map = on_map(listing, node);
    item->is_found = marks == &listing->ours;
    item->is_planned = item->on_map;
    item->finding = marks->of_node[node->index];
    if (listing->plan.fabric && item->on_map)
        keep_worse(&item->finding, listing->plan.of_node[item->on_map->index]);
    item->result = result_of_finding(item->finding);
    if (marks->is_suspect_node[node->index])
        item->result = MAX(item->result, UBT_RESULT_SUSPECT);
    if (!item->is_found || node->presence != UBT_OBSERVED)
        item->result = MAX(item->result, UBT_RESULT_NOT_JUDGED);
}

static void list_nodes(struct listing *listing)
{
    const struct ubt_fabric *fabric = listing->ours.fabric, *plan = listing->plan.fabric;
    for (size_t i = 0; i < fabric->node_count; i++)
        if (ubt_number(&fabric->nodes[i]->values, UBT_ENTITY_INDEX) <= 0)
            add_node(listing, &listing->ours, fabric->nodes[i]);
    for (size_t i = 0; plan && i < plan->node_count; i++)
        if (!listing->matching->present[i])
            add_node(listing, &listing->plan, plan->nodes[i]);
}

static int by_link_result(const void *first, const void *second)
{
    const struct ubt_accepted_link *a = first, *b = second;
    if (a->result != b->result)
        return COMPARE(b->result, a->result);
    int order = strverscmp(a->ends[0]->node->name, b->ends[0]->node->name);
    if (!order)
        order = COMPARE(a->ends[0]->number, b->ends[0]->number);
    return order ? order : COMPARE(a->cabling, b->cabling);
}

static int by_node_result(const void *first, const void *second)
{
    const struct ubt_accepted_node *a = first, *b = second;
    if (a->result != b->result)
        return COMPARE(b->result, a->result);
    return strverscmp(a->node->name, b->node->name);
}

void list_parts(struct accepting *accepting)
{
    struct ubt_acceptance *acceptance = accepting->acceptance;
    const struct ubt_health *health = acceptance->health;
    struct listing listing = {.accepting = accepting,
                              .health = health,
                              .matching = matching_of(health),
                              .ours.fabric = health->fabric,
                              .plan.fabric = matching_of(health)->reference,
                              .is_listed = calloc(health->fabric->port_count + 1, sizeof(bool))};
    acceptance->map = listing.plan.fabric ? listing.plan.fabric : health->fabric;
    if (listing.is_listed && make_marks(&listing, &listing.ours) &&
        make_marks(&listing, &listing.plan)) {
        if (listing.plan.fabric)
            list_planned_links(&listing);
        list_other_links(&listing);
        list_nodes(&listing);
    } else {
        accepting->is_out_of_memory = true;
    }
    if (acceptance->link_count)
        qsort(acceptance->links, acceptance->link_count, sizeof *acceptance->links, by_link_result);
    if (acceptance->node_count)
        qsort(acceptance->nodes, acceptance->node_count, sizeof *acceptance->nodes, by_node_result);
    free_marks(&listing.ours);
    free_marks(&listing.plan);
    free(listing.is_listed);
}
