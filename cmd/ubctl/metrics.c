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

enum gauge { UP, WIDTH, BEST_WIDTH, LINE_RATE, BER_BEFORE, BER_AFTER, HEALTH, GAUGES };

static double known(int32_t fact)
{
    return fact < 0 ? NAN : (double)fact;
}

static double gauge_of(const struct page *page, const struct ubt_port *port, enum gauge gauge)
{
    switch (gauge) {
    case UP:
        return port->state == UBT_PORT_UNKNOWN ? NAN : (double)(port->state == UBT_PORT_UP);
    case WIDTH:
        return known(MIN(port->facts[UBT_TX_WIDTH], port->facts[UBT_RX_WIDTH]));
    case BEST_WIDTH:
        return known(ubt_link_potential(port).width);
    case LINE_RATE:
        return ubt_line_rate(port, true) / 8;
    case BER_BEFORE:
        return ubt_port_ber(port).before_fec;
    case BER_AFTER:
        return ubt_port_ber(port).after_fec;
    default:
        return ubt_port_status(page->health, port);
    }
}

#define EACH_LABELLED(port, labels, page)                                                          \
    for (const struct ubt_port *(port) = NULL; ((port) = ubt_next_port((page)->fabric, port));)    \
        for (const char *(labels) = (page)->labels->pdata[ubt_port_index(port)]; (labels);         \
             (labels) = NULL)

static void write_port_families(struct page *page)
{
    static const char *const gauges[GAUGES][2] = {
        {"port_up", "Whether the link carries packets"},
        {"port_lanes", "Lanes in use, in the narrower direction"},
        {"port_possible_lanes", "Lanes that both ends can do"},
        {"port_line_rate_bytes_per_second", "Rate on the wire, FEC included"},
        {"port_ber_before_fec", "Bit error rate before FEC, over the window"},
        {"port_ber_after_fec", "Bit error rate after FEC, over the window"},
        {"port_health_status", "0 ok, 1 warning, 2 critical, 3 unknown"},
    };
    family(page, "port_info", "gauge", "The port's kind and its neighbour");
    EACH_LABELLED(port, labels, page)
    {
        g_autoptr(GString) more = g_string_new(labels);
        g_autofree char *peer =
            port->peer ? g_strdup_printf("%s:%u", port->peer->name, port->peer_port) : NULL;
        add_label(more, "kind", ubt_name_of(ubt_port_kind_names(), port->kind));
        add_label(more, "peer", peer);
        sample(page, more->str, 1);
    }
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        family(page, gauges[gauge][0], "gauge", gauges[gauge][1]);
        EACH_LABELLED(port, labels, page)
        sample(page, labels, gauge_of(page, port, gauge));
    }
    for (enum ubt_counter_id id = 0; id < UBT_COUNTER_last_down_ns; id++) {
        const struct ubt_counter *counter = ubt_counter(id);
        bool is_gauge = counter->kind == UBT_KIND_GAUGE;
        /* Prometheus takes "bits" in a name for a unit, and wants bytes. */
        g_autofree char *name = g_strconcat(
            "port_", id == UBT_COUNTER_fec_corrected_bits ? "fec_corrected_errors" : counter->name,
            is_gauge ? "" : "_total", NULL);
        family(page, name, is_gauge ? "gauge" : "counter", counter->meaning);
        EACH_LABELLED(port, labels, page)
        if (ubt_has_counter(&ubt_readings_of(port)->latest, id))
            sample(page, labels, (double)ubt_readings_of(port)->latest.values[id]);
    }
}

static void write_findings(struct page *page)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    family(page, "health_finding", "gauge", "A finding of ubctl health");
    for (size_t i = 0; i < page->health->finding_count; i++) {
        const struct ubt_finding *finding = page->health->findings[i];
        const struct ubt_texts *places = finding->nodes.count ? &finding->nodes : &finding->ports;
        g_autoptr(GString) where = g_string_new(NULL);
        GString *labels = g_string_new(NULL);
        for (size_t k = 0; k < MIN(places->count, 4); k++)
            g_string_append_printf(where, "%s%s", k ? " " : "", places->items[k]);
        add_label(labels, "check", ubt_name_of(ubt_check_names(), finding->check));
        add_label(labels, "severity", ubt_name_of(ubt_severity_names(), finding->severity));
        add_label(labels, "where", where->str);
        if (!g_hash_table_contains(seen, labels->str))
            sample(page, labels->str, 1);
        g_hash_table_add(seen, g_string_free(labels, false));
    }
}

static void write_fabric(struct page *page)
{
    family(page, "simulated", "gauge", "Whether this comes from soft-ub");
    sample(page, "", page->fabric->simulated);
    family(page, "health_not_checked", "gauge", "Things that could not be checked");
    sample(page, "", (double)page->health->unchecked_count);
    write_findings(page);
    page->labels = g_ptr_array_new_with_free_func(g_free);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(page->fabric, port));) {
        GString *labels = g_string_new(NULL);
        g_autofree char *number =
            port->kind == UBT_PORT_SUM ? g_strdup("*") : g_strdup_printf("%u", port->number);
        add_label(labels, "node", port->node->name);
        add_label(labels, "port", number);
        g_ptr_array_add(page->labels,
                        g_string_free(labels, port->kind == UBT_PORT_ABSENT ||
                                                  port->node->presence != UBT_OBSERVED));
    }
    write_port_families(page);
    g_ptr_array_unref(page->labels);
}

int run_metrics(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct assessment assessment;
    const char *path = NULL;
    const struct cli_option output = {
        "output", 'o', "FILE", "write to this file, which is replaced in one step", .text = &path};
    bool parsed = parse_assessment(
        context, &assessment, &output,
        "Example:\n  ubctl metrics -o /var/lib/prometheus/node-exporter/ub.prom\n\nExit status: 0 "
        "written, whatever the fabric's health; 2 could not do it.\n",
        argc, argv);
    int status = context->operands.status;
    if (parsed && context->settings.json) {
        status =
            cli_misuse("ubctl metrics",
                       "metrics are Prometheus text; 'counters', 'ports' and 'health' give JSON");
    } else if (parsed) {
        /* A failure is written too, or the collector would go on serving yesterday's good news. */
        bool assessed = assess(context, &assessment);
        struct draft draft;
        struct page page = {path ? draft_begin(&draft) : stdout, context->fabric,
                            assessment.health};
        family(&page, "health_status", "gauge", "0 ok, 1 warning, 2 critical, 3 unknown");
        sample(&page, "", assessed ? assessment.health->status : UBT_STATUS_UNKNOWN);
        family(&page, "last_run_timestamp_seconds", "gauge", "When the fabric was looked at");
        sample(&page, "",
               floor(assessed ? (double)context->fabric->time_ns / 1e9
                              : (double)g_get_real_time() / 1e6));
        if (assessed)
            write_fabric(&page);
        status = (!path || draft_save(&draft, path)) && assessed ? EXIT_FINE : EXIT_TROUBLE;
    }
    free_assessment(&assessment);
    return status;
}
