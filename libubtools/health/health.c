/* Running the checks, and the verdict. */
#include <ubtools/parse.h>

#include "fabric/index.h"
#include "fabric/node_order.h"
#include "health/faults.h"

enum { CAPTURE_FINDINGS = 1000 };

/* Findings point into these fabrics, so a verdict keeps them. */
struct verdict {
    struct ubt_health health;
    struct ubt_fabric *fabric, *reference, *absent;
    struct faults faults;
    struct judge matching;
};

const struct ubt_value_name *ubt_check_names(void)
{
    static const struct ubt_value_name names[] = {
#define UBT_CHECK(id, name, severity) {UBT_CHECK_##id, name},
#include <ubtools/tables/checks.def>
        {0}};
    return names;
}

const struct ubt_value_name *ubt_status_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_STATUS_OK, "ok"},
                                                  {UBT_STATUS_WARNING, "warning"},
                                                  {UBT_STATUS_CRITICAL, "critical"},
                                                  {UBT_STATUS_UNKNOWN, "unknown"},
                                                  {0}};
    return names;
}

static void measure_window(struct judge *judge)
{
    EACH_PORT(port, judge->fabric)
        if (ubt_has_any(&port->before.values) && ubt_has_any(&port->latest.values))
            judge->health->window_ns =
                MAX(judge->health->window_ns, port->latest.time_ns - port->before.time_ns);
}

/* A flow's addresses say little to somebody who has given a rank table. */
static void name_ranked_ends(struct judge *judge, struct ubt_finding *finding,
                             const struct ubt_flow *flow)
{
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        const char *text = ubt_string(&node->values, UBT_ADDRESS);
        struct ubt_address address;
        if (ubt_has(&node->values, UBT_RANK) && text && ubt_parse_address(text, &address) &&
            (ubt_address_equal(&address, &flow->source) ||
             ubt_address_equal(&address, &flow->destination)))
            name_node(judge, finding, node);
    }
}

/* Returns whether the capture has anything by which to judge a link. */
static bool is_about_capture(const struct ubt_capture_finding *seen)
{
    return strncmp(seen->check, "capture-", strlen("capture-")) == 0 ||
           strcmp(seen->check, "clock-step") == 0;
}

static bool check_traffic(struct judge *judge)
{
    static const struct ubt_value_name kinds[] = {{UBT_CHECK_DROPS, "loss"},
                                                  {UBT_CHECK_DROPS, "missing"},
                                                  {UBT_CHECK_DROPS, "bad-icrc"},
                                                  {UBT_CHECK_CONGESTION, "credit"},
                                                  {UBT_CHECK_LINK_RETRY, "bad-bcrc"},
                                                  {UBT_CHECK_LINK_FLAP, "link-restart"},
                                                  {0}};
    const struct ubt_analysis *analysis = ubt_source_analysis(judge->input->source);
    struct ubt_capture_finding seen;
    size_t taken = 0;
    for (size_t i = 0;
         analysis && taken < CAPTURE_FINDINGS && ubt_analysis_finding(analysis, i, &seen); i++) {
        if (seen.severity == UBT_INFO && !is_about_capture(&seen))
            continue;
        taken++;
        unsigned check;
        char flow[160];
        struct ubt_text text = UBT_TEXT(flow);
        if (!ubt_value_named(kinds, seen.check, &check) &&
            !ubt_value_named(ubt_check_names(), seen.check, &check))
            check = UBT_CHECK_TRAFFIC;
        if (seen.flow)
            ubt_text_flow(&text, seen.flow);
        struct ubt_finding *finding =
            new_finding(judge, check, "%s%s%s", flow, *flow ? ": " : "", seen.text);
        finding->severity = seen.severity;
        if (seen.flow)
            name_ranked_ends(judge, finding, seen.flow);
        advise(judge, finding, "ubdump's statistics have the flows and the frames.");
    }
    return analysis &&
           (ubt_analysis_totals(analysis)->counts.rtp_data || ubt_analysis_link(analysis));
}

void free_finding(struct ubt_finding *finding)
{
    free(finding->ports);
    free(finding->nodes);
    ubt_texts_free(&finding->consequences);
    ubt_texts_free(&finding->spare_paths);
    free(finding->evidence);
    free(finding->advice);
    free(finding->acknowledged_why);
    free(finding);
}

static int by_severity(const void *first, const void *second)
{
    const struct ubt_finding *a = *(struct ubt_finding *const *)first;
    const struct ubt_finding *b = *(struct ubt_finding *const *)second;
    if (a->is_elsewhere != b->is_elsewhere)
        return COMPARE(a->is_elsewhere, b->is_elsewhere);
    if (!a->acknowledged_why != !b->acknowledged_why)
        return a->acknowledged_why ? 1 : -1;
    if (a->severity != b->severity)
        return COMPARE(b->severity, a->severity);
    return a->check != b->check ? COMPARE(a->check, b->check) : COMPARE(a->order, b->order);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int by_port_name(const void *first, const void *second)
{
    const struct ubt_port *a = *(struct ubt_port *const *)first;
    const struct ubt_port *b = *(struct ubt_port *const *)second;
    int order = strverscmp(a->node->name, b->node->name);
    return order ? order : COMPARE(a->number, b->number);
}

/* So that a finding is the same on every run, in whatever order the nodes were found. */
static void sort_places(struct ubt_finding *finding)
{
    if (finding->port_count)
        qsort(finding->ports, finding->port_count, sizeof(struct ubt_port *), by_port_name);
    if (finding->node_count)
        qsort(finding->nodes, finding->node_count, sizeof(struct ubt_node *), by_node_name);
    if (finding->spare_paths.count)
        qsort(finding->spare_paths.items, finding->spare_paths.count, sizeof(char *), by_name);
}

static void drop_skipped(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    size_t kept = 0;
    for (size_t i = 0; i < judge->fabric->port_count; i++)
        if (health->of_port[i] && !is_wanted(judge, health->of_port[i]->check))
            health->of_port[i] = NULL;
    for (size_t i = 0; i < health->finding_count; i++) {
        if (is_wanted(judge, health->findings[i]->check))
            health->findings[kept++] = health->findings[i];
        else
            free_finding(health->findings[i]);
    }
    health->finding_count = kept;
    for (enum ubt_check check = 0; check < UBT_CHECK_COUNT; check++)
        if (!is_wanted(judge, check))
            not_checked(judge, UBT_GAP_UNSUPPORTED, "%s, which is skipped",
                        ubt_name_of(ubt_check_names(), check));
}

static enum ubt_status status_of(const struct ubt_health *health)
{
    enum ubt_severity worst = UBT_INFO;
    if (health->finding_count && ubt_counts_for_status(health->findings[0]))
        worst = health->findings[0]->severity;
    if (worst == UBT_CRITICAL)
        return UBT_STATUS_CRITICAL;
    if (worst == UBT_WARNING)
        return UBT_STATUS_WARNING;
    return health->why_unknown ? UBT_STATUS_UNKNOWN : UBT_STATUS_OK;
}

static void compare_with_acknowledged(struct judge *judge)
{
    struct verdict *verdict = (struct verdict *)judge->health;
    const struct judge_input *input = judge->input;
    verdict->faults = (struct faults){.list = describe_faults(judge),
                                      .has_expected = input->expected || input->plan_of_boards,
                                      .sight = input->sight,
                                      .is_for_job = input->job,
                                      .skipped = input->limits.skipped};
    if (verdict->faults.list)
        honour_acknowledgements(judge, verdict->faults.list);
    else
        judge->failed = ubt_fail_memory(judge->error);
}

const struct faults *faults_of(const struct ubt_health *health)
{
    return &((const struct verdict *)health)->faults;
}

static void conclude(struct judge *judge, bool saw_traffic)
{
    struct ubt_health *health = judge->health;
    /* For a job, set_aside() says so of its own links. */
    bool blind = !health->links_with_rates && !saw_traffic && !judge->scope;
    size_t blindness = health->unchecked_count;
    if (blind)
        not_checked(judge, UBT_GAP_UNSUPPORTED, "the quality of any link");
    for (size_t i = 0; i < judge->fabric->gap_count; i++)
        not_checked(judge, judge->fabric->gaps[i].kind, "%s", judge->fabric->gaps[i].text);
    set_aside(judge);
    drop_skipped(judge);
    for (size_t i = 0; i < health->finding_count; i++)
        sort_places(health->findings[i]);
    if (!judge->failed)
        compare_with_acknowledged(judge);
    if (judge->failed)
        return;
    /* Only what a source cannot do at all is no reason for doubt. */
    for (size_t i = 0; i < health->unchecked_count && !health->why_unknown; i++)
        if (health->unchecked[i].kind != UBT_GAP_UNSUPPORTED)
            health->why_unknown = &health->unchecked[i];
    if (blind && !health->why_unknown)
        health->why_unknown = &health->unchecked[blindness];
    if (health->finding_count)
        qsort(health->findings, health->finding_count, sizeof(struct ubt_finding *), by_severity);
    health->status = status_of(health);
}

struct ubt_health *judge_fabric(const struct judge_input *input, struct ubt_error *error)
{
    /* Causes come before their consequences. */
    static void (*const steps[])(struct judge *) = {
        match_nodes,          measure_window,      check_identities,
        check_disabled_ports, check_flaps,         check_cabling,
        check_planned_links,  check_missing_nodes, check_remembered_nodes,
        check_down_links,     name_dead_nodes,     name_nodes_behind_disabled_ports,
        check_routes,         check_error_records, check_quality,
        check_optics,         check_limits,        check_worsening,
        check_past_errors,    check_counters,      check_spares,
        note_outages,         note_planned_ends,   find_scope,
        measure_coverage,     list_drain,
    };
    struct judge judge = {.input = input,
                          .fabric = input->fabric,
                          .error = error,
                          .reference = input->expected ? input->expected : oldest_look(input)};
    struct verdict *verdict = allocate(&judge, 0, sizeof *verdict);
    if (!verdict)
        return NULL;
    verdict->fabric = share_fabric(judge.fabric);
    struct ubt_health *health = judge.health = &verdict->health;
    health->fabric = judge.fabric;
    health->ber_bound = NAN;
    health->of_port = allocate(&judge, input->fabric->port_count, sizeof(struct ubt_finding *));
    judge.of_node = allocate(&judge, input->fabric->node_count, sizeof(struct ubt_finding *));
    for (size_t i = 0; i < COUNT_OF(steps) && !judge.failed; i++)
        steps[i](&judge);
    bool saw_traffic = check_traffic(&judge);
    if (!judge.failed)
        conclude(&judge, saw_traffic);
    if (health->finding_count || input->expected)
        verdict->reference = share_fabric(judge.reference);
    verdict->absent = judge.absent;
    free_scope(judge.scope);
    free_wiring(judge.wiring);
    free(judge.of_node);
    ubt_texts_free(&judge.unobserved);
    verdict->matching =
        (struct judge){.fabric = judge.fabric,
                       .reference = input->expected ? judge.reference : NULL,
                       .present = judge.present,
                       .planned = judge.planned,
                       .unmatchable = judge.unmatchable,
                       .port_offsets = {judge.port_offsets[0], judge.port_offsets[1]}};
    if (!judge.failed)
        return health;
    ubt_health_free(health);
    return NULL;
}

const struct judge *matching_of(const struct ubt_health *health)
{
    return &((const struct verdict *)health)->matching;
}

enum ubt_status ubt_port_status(const struct ubt_health *health, const struct ubt_port *port)
{
    const struct ubt_finding *finding = health->of_port[ubt_port_index(port)];
    if (finding && finding->severity > UBT_INFO && !finding->acknowledged_why)
        return finding->severity == UBT_CRITICAL ? UBT_STATUS_CRITICAL : UBT_STATUS_WARNING;
    if (port->state == UBT_PORT_UP && rates_of(health, port)->is_doubtful)
        return UBT_STATUS_UNKNOWN;
    if (port->state == UBT_PORT_DOWN || port->kind == UBT_PORT_VIRTUAL ||
        (ubt_is_dark(port) && finding && finding->acknowledged_why))
        return UBT_STATUS_OK;
    const struct ubt_port *far = port->peer_planned ? NULL : ubt_far_end(port);
    bool is_judged = has_error_rates(health, port) || (far && has_error_rates(health, far));
    return port->state == UBT_PORT_UP && is_judged ? UBT_STATUS_OK : UBT_STATUS_UNKNOWN;
}

void ubt_health_free(struct ubt_health *health)
{
    if (!health)
        return;
    for (size_t i = 0; i < health->finding_count; i++)
        free_finding(health->findings[i]);
    for (size_t i = 0; i < health->unchecked_count; i++)
        free(health->unchecked[i].text);
    ubt_texts_free(&health->spares);
    ubt_hostlist_free(&health->drain);
    free(health->drain_hostlist);
    free(health->findings);
    free(health->unchecked);
    free(health->of_port);
    free(health->rates);
    struct verdict *verdict = (struct verdict *)health;
    free(verdict->matching.present);
    free(verdict->matching.planned);
    ubt_fabric_free(verdict->fabric);
    ubt_fabric_free(verdict->reference);
    ubt_fabric_free(verdict->absent);
    json_object_put(verdict->faults.list);
    free(verdict);
}
