/* The page that a site signs. All of it is markup, and its script only sorts and filters. */
#include "common/findings.h"
#include "common/page.h"
#include "ubctl/acceptance.h"

enum { FINDINGS_SHOWN = 1000, GAPS_SHOWN = 200, LONG_LIST = 200 };

static void write_verdict(struct output *out, const struct ubt_acceptance *acceptance)
{
    bool simulated = acceptance->health->fabric->simulated;
    if (simulated)
        fputs("<p id=simulated><b>SIMULATED.</b> These figures come from soft-ub, and say nothing "
              "of any hardware.</p>\n",
              out->file);
    print_markup(out->file, "<p id=verdict class=%s>%s%s</p>\n",
                 ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict),
                 verdict_heading(acceptance), simulated ? " (simulated)" : "");
    output_reservations(out, acceptance);
    if (acceptance->verdict == UBT_ACCEPTANCE_PASSED)
        output_remark(out, "Every link of the plan is there, and is within the limits in both "
                           "directions. No check found a fault.");
}

static void put_share(json_object *item, const char *key, size_t part, size_t whole)
{
    g_autofree char *text = g_strdup_printf("%zu of %zu", part, whole);
    put_text(item, key, text);
}

static void write_facts(struct output *out, const struct acceptance_run *run)
{
    static const struct column scope[] = {{"date", "Date"},
                                          {"source", "Source"},
                                          {"plan", "Plan"},
                                          {"window_ns", "Watched for"},
                                          {"needed_window_ns", "The proof takes"},
                                          {"ber_before_fec_limit", "Limit before FEC"},
                                          {"ber_after_fec_limit", "Limit after FEC"},
                                          {"version", "ubtools"},
                                          {0}};
    static const struct column counts[] = {{"nodes_seen", "Nodes seen"},
                                           {"links_planned", "Links planned"},
                                           {"links_judged", "Listed links judged"},
                                           {"links.passed", "Links that passed"},
                                           {"links.failed", "Failed"},
                                           {"links.suspect", "Suspect", IF_ANY},
                                           {"links.acknowledged", "Acknowledged", IF_ANY},
                                           {"links.not-judged", "Not judged", IF_ANY},
                                           {"links.unproven", "Too few bits seen", IF_ANY},
                                           {"links.one-way", "Measured one way", IF_ANY},
                                           {0}};
    const struct ubt_health *health = run->result->health;
    json_object *item = describe_acceptance(run);
    g_autofree char *date = format_time(health->fabric->time_ns);
    size_t links = run->result->link_count;
    put_text(item, "date", date);
    put_foreign_text(item, "source", run->source_name);
    put_foreign_text(item, "plan", run->plan_name);
    put_int_if(item, "window_ns", health->window_ns, health->window_ns);
    put_text(item, "version", UBT_VERSION_TEXT);
    put_share(item, "nodes_seen", health->coverage.nodes_seen, health->coverage.nodes_expected);
    put_count(item, "links_planned", health->coverage.links_expected);
    put_share(item, "links_judged",
              links - json_object_get_uint64(value_at(item, "links.not-judged")), links);
    output_record(out, NULL, "Scope and coverage", json_object_get(item), scope);
    output_record(out, NULL, NULL, item, counts);
}

static void write_findings(struct output *out, const struct ubt_health *health)
{
    output_prose(out, "findings", "Findings, and what to do", tell_finding);
    for (size_t i = 0; i < MIN(health->finding_count, FINDINGS_SHOWN); i++)
        output_item(out, describe_finding(health->findings[i]));
    if (health->finding_count > FINDINGS_SHOWN)
        output_remark(out, "There are %zu more findings. The list of links has all their links.",
                      health->finding_count - FINDINGS_SHOWN);
}

static void write_tests(struct output *out, const struct acceptance_run *run)
{
    static const struct column columns[] = {{"file", "FILE"},
                                            {"pattern", "PATTERN"},
                                            {"simulated", "SIMULATED", IF_ANY},
                                            {"complete", "COMPLETE"},
                                            {"hosts", "HOSTS"},
                                            {"results", "PAIRS OR SIZES"},
                                            {"untested_pairs", "NOT TESTED", IF_ANY},
                                            {"bad_results", "BAD"},
                                            {"failures", "FAILURES"},
                                            {"suspects", "SUSPECTS"},
                                            {0}};
    output_test_suspects(out, run);
    output_table(out, "cluster_tests", "Cluster tests", columns);
    for (unsigned i = 0; i < run->tests->len; i++)
        output_item(out, describe_cluster_test(run->tests->pdata[i]));
}

static void write_unchecked(struct output *out, const struct acceptance_run *run)
{
    static const struct column columns[] = {{"what", "WHAT"}, {0}};
    const struct ubt_health *health = run->result->health;
    output_table(out, "not_checked", "Not checked", columns);
    for (size_t i = 0; i < MIN(health->unchecked_count, GAPS_SHOWN); i++) {
        json_object *item = json_object_new_object();
        put_foreign_text(item, "what", health->unchecked[i].text);
        output_item(out, item);
    }
    if (!run->tests->len) {
        json_object *item = json_object_new_object();
        put_text(item, "what", "latency and bandwidth between hosts: no cluster test was given");
        output_item(out, item);
    }
    if (health->unchecked_count > GAPS_SHOWN)
        output_remark(out, "%zu more things were not checked.",
                      health->unchecked_count - GAPS_SHOWN);
}

/* Ends the list in progress, so that markup can follow it. */
static void write_markup(struct output *out, const char *markup)
{
    output_members(out, NULL, NULL);
    fputs(markup, out->file);
}

/* A browser takes seconds to make a pod's rows, so the script makes those that are in view. */
static void begin_list(struct output *out, const char *id, const char *title, size_t rows,
                       const struct column *columns)
{
    write_markup(out, "");
    fprintf(out->file, "<div class=list id=%s><h2>%s</h2>%s", id, title,
            rows > LONG_LIST ? "<noscript>" : "");
    output_table(out, id, NULL, columns);
}

static void end_list(struct output *out)
{
    write_markup(out, out->items > LONG_LIST ? "</noscript></div>\n" : "</div>\n");
}

/* How many nodes there are of each type and firmware. */
static void write_inventory(struct output *out, const struct ubt_acceptance *acceptance)
{
    static const struct column columns[] = {{"type", "TYPE"},
                                            {"model", "VENDOR AND DEVICE ID", IF_KNOWN},
                                            {"firmware", "FIRMWARE"},
                                            {"count", "NODES"},
                                            {0}};
    json_object *kinds = json_object_new_object();
    for (size_t i = 0; i < acceptance->node_count; i++) {
        const struct ubt_node *node = acceptance->nodes[i].node;
        if (!acceptance->nodes[i].is_found)
            continue;
        json_object *kind = json_object_new_object();
        g_autofree char *model = g_strdup_printf("%04x:%04x", (unsigned)(node->guid.high >> 48),
                                                 (unsigned)(node->guid.high >> 32 & 0xffff));
        put_text(kind, "type", ubt_is_switch(node) ? "switch" : "endpoint");
        put_text(kind, "model", ubt_is_guid(node->guid) ? model : NULL);
        put_foreign_text(kind, "firmware", ubt_string(&node->values, UBT_FIRMWARE));
        g_autofree char *key = g_strdup(json_object_to_json_string(kind));
        json_object *known = json_object_object_get(kinds, key);
        put_count(kind, "count", json_object_get_uint64(value_at(known, "count")) + 1);
        json_object_object_add(kinds, key, kind);
    }
    output_table(out, "inventory", "Inventory and firmware", columns);
    json_object_iter each;
    json_object_object_foreachC(kinds, each)
    {
        output_item(out, json_object_get(each.val));
    }
    json_object_put(kinds);
}

static void write_nodes(struct output *out, const struct ubt_acceptance *acceptance)
{
    static const struct column columns[] = {{"name", "NODE"},
                                            {"result", "RESULT"},
                                            {"type", "TYPE"},
                                            {"place", "PLACE", IF_KNOWN},
                                            {"host", "HOST", IF_KNOWN},
                                            {"guid", "GUID", IF_KNOWN},
                                            {"firmware", "FIRMWARE"},
                                            {"ports_up", "PORTS UP"},
                                            {"state", "STATE"},
                                            {"unplanned", "UNPLANNED", IF_ANY},
                                            {"check", "FINDING", IF_KNOWN},
                                            {"notes", "NOTES", IF_KNOWN},
                                            {0}};
    begin_list(out, "nodes", "Nodes", acceptance->node_count, columns);
    for (size_t i = 0; i < acceptance->node_count; i++)
        output_item(out, describe_accepted_node(&acceptance->nodes[i]));
    end_list(out);
}

static void write_modules(struct output *out, const struct ubt_fabric *fabric)
{
    static const struct column columns[] = {{"name", "MODULE"},
                                            {"vendor", "VENDOR", IF_KNOWN},
                                            {"part_number", "PART NUMBER", IF_KNOWN},
                                            {"serial_number", "SERIAL NUMBER", IF_KNOWN},
                                            {"temperature_celsius", "DEGREES C", IF_KNOWN},
                                            {0}};
    if (!fabric->module_count)
        return;
    begin_list(out, "modules", "Optical modules", fabric->module_count, columns);
    for (size_t i = 0; i < fabric->module_count; i++) {
        json_object *item = json_object_new_object();
        put_foreign_text(item, "name", fabric->modules[i]->name);
        put_measurements(item, UBT_OF_MODULE, &fabric->modules[i]->values);
        output_item(out, item);
    }
    end_list(out);
}

static void write_links(struct output *out, const struct ubt_acceptance *acceptance)
{
    static const struct column columns[] = {
        {"cable", "CABLE", IF_KNOWN},
        {"a", "END A"},
        {"a_place", "PLACE A", IF_KNOWN},
        {"b", "END B"},
        {"b_place", "PLACE B", IF_KNOWN},
        {"result", "RESULT"},
        {"cabling", "CABLING"},
        {"planned_speed", "PLANNED SPEED"},
        {"speed", "SPEED"},
        {"ber_before_fec", "BER BEFORE FEC"},
        {"ber_after_fec", "BER AFTER FEC"},
        {"ber_after_fec_bound", "PROVED BELOW"},
        {"retries_per_second", "RETRIES /S", IF_ANY},
        {"drops_per_second", "DROPS /S", IF_ANY},
        {"a_rx_power_dbm", "LIGHT A dBm", IF_KNOWN | IN_HUNDREDTHS},
        {"b_rx_power_dbm", "LIGHT B dBm", IF_KNOWN | IN_HUNDREDTHS},
        {"why", "WHY", IF_KNOWN},
        {"notes", "NOTES", IF_KNOWN},
        {0}};
    begin_list(out, "links", "Links", acceptance->link_count, columns);
    for (size_t i = 0; i < acceptance->link_count; i++) {
        json_object *item = describe_accepted_link(&acceptance->links[i]);
        const char *check = get_text(item, "check");
        put_text(item, "why", check ? check : acceptance->links[i].remark);
        output_item(out, item);
    }
    end_list(out);
    write_markup(out,
                 "<p class=note>Error rates are those of the worse direction, and light is what "
                 "an end's weakest lane receives. The rate after FEC is proved with 95% "
                 "confidence. A dash is unknown, or not stated by the plan.</p>\n");
}

static void write_signatures(struct output *out, const struct ubt_acceptance *acceptance)
{
    g_autofree char *date = format_time(acceptance->health->fabric->time_ns);
    write_markup(out, "<div id=signatures><h2>Signatures</h2>\n");
    print_markup(out->file, "<p>For the report of %s%s, whose verdict is <b>%s</b>.</p>\n", date,
                 acceptance->health->fabric->simulated ? " on a simulated fabric" : "",
                 ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict));
    fputs("<table><thead><tr><th><th>NAME<th>ORGANISATION<th>DATE<th>SIGNATURE<tbody>\n"
          "<tr><td>Tested by<td><td><td><td>\n<tr><td>Accepted by<td><td><td><td>\n"
          "<tr><td>Exceptions<td colspan=4></table></div>\n",
          out->file);
}

void write_acceptance_page(FILE *file, const struct acceptance_run *run)
{
    const struct ubt_acceptance *acceptance = run->result;
    const struct ubt_health *health = acceptance->health;
    g_autofree char *title =
        g_strdup_printf("UB acceptance%s: %s", health->fabric->simulated ? " (simulated)" : "",
                        ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict));
    struct page page = {.title = title,
                        .heading = "UB fabric acceptance report",
                        .style = acceptance_css,
                        .script = acceptance_js};
    struct output out;
    page_begin(file, &page);
    /* A printed page may be read without the first. */
    fprintf(file,
            "<style>@page { @bottom-left { content: \"%s\"; font: 8pt sans-serif; } }</style>\n",
            title);
    output_begin(&out, file, OUTPUT_HTML);
    write_verdict(&out, acceptance);
    write_facts(&out, run);
    write_findings(&out, health);
    write_tests(&out, run);
    write_markup(&out, "<div id=topology><h2>Topology</h2>\n");
    write_acceptance_map(file, acceptance);
    write_markup(&out, "</div>\n");
    write_unchecked(&out, run);
    write_inventory(&out, acceptance);
    write_signatures(&out, acceptance);
    write_links(&out, acceptance);
    write_nodes(&out, acceptance);
    write_modules(&out, health->fabric);
    output_end(&out);
    page_end(file, &page);
}
