/* metrics, in Prometheus's text format. What is unknown is left out. */
#include "common/files.h"
#include "ubctl/assess.h"

struct page {
    FILE *file;
    const struct ubt_fabric *fabric;
    const struct ubt_health *health;
    GPtrArray *labels;              /* of each port */
    const char *name, *type, *help; /* of the family in hand; `help` until it has a sample */
};

static void add_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *safe = printable(value ? value : "");
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *at = safe; *at; at++)
        g_string_append_printf(labels, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    g_string_append_c(labels, '"');
}

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->name = name;
    page->type = type;
    page->help = help;
}

static void sample(struct page *page, const char *labels, double value)
{
    if (isnan(value))
        return;
    if (page->help)
        fprintf(page->file, "# HELP ub_%s %s.\n# TYPE ub_%s %s\n", page->name, page->help,
                page->name, page->type);
    page->help = NULL;
    fprintf(page->file, value == floor(value) ? "ub_%s%s%s%s %.0f\n" : "ub_%s%s%s%s %.13g\n",
            page->name, *labels ? "{" : "", labels, *labels ? "}" : "", value);
}

#define EACH_LABELLED(port, labels, page)                                                          \
    for (const struct ubt_port *(port) = NULL; ((port) = ubt_next_port((page)->fabric, port));)    \
        for (const char *(labels) = (page)->labels->pdata[ubt_port_index(port)]; (labels);         \
             (labels) = NULL)

/* False for a row that Prometheus does not get as a number. */
static bool begin_family(struct page *page, const struct ubt_measurement *row)
{
    family(page, row->metric, row->kind == UBT_KIND_COUNTER ? "counter" : "gauge", row->meaning);
    return row->metric && row->kind != UBT_KIND_TEXT;
}

static double in_base_unit(const struct ubt_measurement *row, double value)
{
    return row->metric_scale > 0 ? value * row->metric_scale : value;
}

static void add_text_labels(GString *labels, enum ubt_scope scope, const struct ubt_values *values)
{
    UBT_EACH_MEASUREMENT(row, scope)
        if (row->metric && row->kind == UBT_KIND_TEXT)
            add_label(labels, row->metric, ubt_string(values, row->id));
}

static void write_node_families(struct page *page)
{
    UBT_EACH_MEASUREMENT(row, UBT_OF_NODE) {
        if (!begin_family(page, row))
            continue;
        for (size_t i = 0; i < page->fabric->node_count; i++) {
            const struct ubt_node *node = page->fabric->nodes[i];
            g_autoptr(GString) labels = g_string_new(NULL);
            add_label(labels, "node", node->name);
            sample(page, labels->str, in_base_unit(row, ubt_real(&node->values, row->id)));
        }
    }
}

static void write_port_families(struct page *page)
{
    family(page, "port_info", "gauge", "The port's kind and its neighbour");
    EACH_LABELLED(port, labels, page) {
        g_autoptr(GString) more = g_string_new(labels);
        add_label(more, "kind", ubt_name_of(ubt_port_kind_names(), port->kind));
        add_label(more, "peer", port->peer ? PORT_NAME(ubt_far_end(port)) : NULL);
        add_text_labels(more, UBT_OF_PORT, &port->values);
        sample(page, more->str, 1);
    }
    family(page, "port_health_status", "gauge", "0 ok, 1 warning, 2 critical, 3 unknown");
    EACH_LABELLED(port, labels, page)
        sample(page, labels, ubt_port_status(page->health, port));
    family(page, "port_acknowledged", "gauge",
           "Whether all that is wrong with the port is acknowledged");
    EACH_LABELLED(port, labels, page) {
        const struct ubt_finding *finding = page->health->of_port[ubt_port_index(port)];
        if (finding)
            sample(page, labels, finding->acknowledged_why != NULL);
    }
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT)
        if (begin_family(page, row))
            EACH_LABELLED(port, labels, page)
                sample(page, labels, in_base_unit(row, ubt_port_real(port, row->id)));
}

static void write_lane_families(struct page *page)
{
    UBT_EACH_MEASUREMENT(row, UBT_OF_LANE) {
        if (!begin_family(page, row))
            continue;
        EACH_LABELLED(port, labels, page) {
            for (uint32_t i = 0; i < port->lane_count; i++) {
                const struct ubt_lane *lane = &port->lanes[i];
                g_autoptr(GString) more = g_string_new(labels);
                g_string_append_printf(more, ",lane=\"%u\"", i);
                if (lane->module)
                    add_label(more, "module", lane->module->name);
                sample(page, more->str, in_base_unit(row, ubt_real(&lane->values, row->id)));
            }
        }
    }
}

static GString *label_module(const struct ubt_module *module)
{
    GString *labels = g_string_new(NULL);
    add_label(labels, "module", module->name);
    return labels;
}

static void write_module_families(struct page *page)
{
    const struct ubt_fabric *fabric = page->fabric;
    family(page, "module_info", "gauge", "An optical module's place and make");
    for (size_t i = 0; i < fabric->module_count; i++) {
        g_autoptr(GString) labels = label_module(fabric->modules[i]);
        add_text_labels(labels, UBT_OF_MODULE, &fabric->modules[i]->values);
        sample(page, labels->str, 1);
    }
    UBT_EACH_MEASUREMENT(row, UBT_OF_MODULE) {
        if (!begin_family(page, row))
            continue;
        for (size_t i = 0; i < fabric->module_count; i++) {
            g_autoptr(GString) labels = label_module(fabric->modules[i]);
            sample(page, labels->str,
                   in_base_unit(row, ubt_real(&fabric->modules[i]->values, row->id)));
        }
    }
}

static GString *label_finding(const struct ubt_finding *finding)
{
    size_t places = finding->node_count ? finding->node_count : finding->port_count;
    g_autoptr(GString) where = g_string_new(NULL);
    GString *labels = g_string_new(NULL);
    for (size_t k = 0; k < MIN(places, 4); k++)
        g_string_append_printf(where, "%s%s", k ? " " : "",
                               finding->node_count ? finding->nodes[k]->name
                                                   : PORT_NAME(finding->ports[k]));
    add_label(labels, "check", ubt_name_of(ubt_check_names(), finding->check));
    add_label(labels, "severity", ubt_name_of(ubt_severity_names(), finding->severity));
    add_label(labels, "where", where->str);
    return labels;
}

/* Prometheus refuses a page with two samples of the same labels. Takes over the labels. */
static void sample_once(struct page *page, GHashTable *seen, GString *labels, double value)
{
    if (!g_hash_table_contains(seen, labels->str))
        sample(page, labels->str, value);
    g_hash_table_add(seen, g_string_free(labels, false));
}

static void write_findings(struct page *page)
{
    const struct ubt_health *health = page->health;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    family(page, "health_finding", "gauge", "A finding of ubctl health; 0 if it is acknowledged");
    for (size_t i = 0; i < health->finding_count; i++) {
        const struct ubt_finding *finding = health->findings[i];
        if (!finding->is_elsewhere)
            sample_once(page, seen, label_finding(finding), !finding->acknowledged_why);
    }
    family(page, "health_acknowledged_until_timestamp_seconds", "gauge",
           "When a finding's acknowledgement expires");
    for (size_t i = 0; i < health->finding_count; i++) {
        const struct ubt_finding *finding = health->findings[i];
        if (finding->is_elsewhere || !finding->acknowledged_why)
            continue;
        GString *labels = label_finding(finding);
        add_label(labels, "why", finding->acknowledged_why);
        sample_once(page, seen, labels, floor((double)finding->acknowledged_until_ns / 1e9));
    }
}

static void write_drain(struct page *page)
{
    const struct ubt_hostlist *drain = &page->health->drain;
    family(page, "health_drain_endpoints", "gauge", "Endpoints that should take no job");
    sample(page, "", (double)drain->count);
    family(page, "health_drain", "gauge", "An endpoint that should take no job");
    for (size_t i = 0; i < drain->count; i++) {
        g_autoptr(GString) labels = g_string_new(NULL);
        add_label(labels, "node", drain->names[i]);
        sample(page, labels->str, 1);
    }
}

static void write_fabric(struct page *page)
{
    family(page, "simulated", "gauge", "Whether this comes from soft-ub");
    sample(page, "", page->fabric->simulated);
    family(page, "health_not_checked", "gauge", "Things that could not be checked");
    sample(page, "", (double)page->health->unchecked_count);
    family(page, "health_nodes_expected", "gauge", "Nodes that should be there");
    sample(page, "", (double)page->health->coverage.nodes_expected);
    family(page, "health_nodes_seen", "gauge", "Those of them that were observed");
    sample(page, "", (double)page->health->coverage.nodes_seen);
    family(page, "health_links_expected", "gauge", "Links that should be up");
    sample(page, "", (double)page->health->coverage.links_expected);
    family(page, "health_links_judged", "gauge", "Those of them that were judged");
    sample(page, "", (double)page->health->coverage.links_judged);
    write_findings(page);
    write_drain(page);
    page->labels = g_ptr_array_new_with_free_func(g_free);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(page->fabric, port));) {
        GString *labels = g_string_new(NULL);
        add_label(labels, "node", port->node->name);
        add_label(labels, "port", port_label(port).text);
        g_ptr_array_add(page->labels,
                        g_string_free(labels, port->kind == UBT_PORT_ABSENT ||
                                                  port->node->presence != UBT_OBSERVED));
    }
    write_node_families(page);
    write_port_families(page);
    write_lane_families(page);
    write_module_families(page);
    g_ptr_array_unref(page->labels);
}

int run_metrics(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct assessment assessment;
    const char *path = NULL;
    const struct cli_option options[] = {{"output", 'o', "FILE",
                                          "write to this file, which is replaced in one step",
                                          .text = &path, .file = CLI_OUTPUT},
                                         {0}};
    bool parsed = parse_assessment(
        context, &assessment, options,
        "Example:\n  ubctl metrics -o /var/lib/prometheus/node-exporter/ub.prom\n\nExit status: 0 "
        "written, whatever the fabric's health; 2 could not do it, or lacked permission for a "
        "part.\n",
        argc, argv);
    int status = context->operands.status;
    if (parsed && context->settings.json) {
        status =
            cli_misuse("ubctl metrics",
                       "metrics are Prometheus text; 'counters', 'ports' and 'health' give JSON");
    } else if (parsed) {
        /* Metrics are read as the present, whatever they come from. */
        if (assessment.monitor.limits.max_age_ns < 0)
            assessment.monitor.limits.max_age_ns = UBT_USUAL_MAX_AGE_NS;
        /* A failure is written too, or the collector would go on serving yesterday's good news. */
        bool assessed = assess(context, &assessment);
        struct draft draft;
        struct page page = {.file = path ? draft_begin(&draft) : stdout,
                            .fabric = assessed ? assessment.health->fabric : NULL,
                            .health = assessment.health};
        family(&page, "health_status", "gauge", "0 ok, 1 warning, 2 critical, 3 unknown");
        sample(&page, "", assessed ? assessment.health->status : UBT_STATUS_UNKNOWN);
        family(&page, "last_run_timestamp_seconds", "gauge", "When the fabric was looked at");
        sample(
            &page, "",
            floor(assessed ? (double)page.fabric->time_ns / 1e9 : (double)g_get_real_time() / 1e6));
        if (assessed)
            write_fabric(&page);
        status = (!path || draft_save(&draft, path)) && assessed ? EXIT_FINE : EXIT_TROUBLE;
        if (assessed && complain_of_permission(page.fabric))
            status = EXIT_TROUBLE;
    }
    free_assessment(&assessment);
    return status;
}
