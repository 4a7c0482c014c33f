/* health, as a monitoring plugin. */
#include "base/util.h"
#include "common/findings.h"
#include "ubctl/assess.h"

enum { FINDINGS_SHOWN = 200, GAPS_SHOWN = 20 };

static size_t count_severity(const struct ubt_health *health, enum ubt_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < health->finding_count; i++)
        count +=
            health->findings[i]->severity == severity && ubt_counts_for_status(health->findings[i]);
    return count;
}

static size_t count_elsewhere(const struct ubt_health *health)
{
    size_t count = 0;
    for (size_t i = 0; i < health->finding_count; i++)
        count += health->findings[i]->is_elsewhere;
    return count;
}

static void add_share(GString *text, size_t part, size_t whole, const char *noun, const char *verb)
{
    if (part == whole)
        g_string_append_printf(text, "%zu %s%s %s", whole, noun, PLURAL(whole), verb);
    else
        g_string_append_printf(text, "%zu of %zu %s%s %s", part, whole, noun, PLURAL(whole), verb);
}

static void add_coverage(GString *text, const struct ubt_health *health)
{
    const struct ubt_coverage *coverage = &health->coverage;
    g_autofree char *time = format_time(health->fabric->time_ns);
    add_share(text, coverage->nodes_seen, coverage->nodes_expected, "node", "seen, ");
    add_share(text, coverage->links_judged, coverage->links_expected, "link", "judged");
    if (coverage->links_judged < coverage->links_expected)
        g_string_append_printf(text, " (%zu not judged)",
                               coverage->links_expected - coverage->links_judged);
    g_string_append_printf(text, ", as of %s", time);
}

static char *summarise(const struct ubt_health *health)
{
    size_t critical = count_severity(health, UBT_CRITICAL);
    size_t warnings = count_severity(health, UBT_WARNING);
    GString *text = g_string_new(NULL);
    if (critical || warnings)
        g_string_append_printf(text, "%zu critical, %zu warning%s; ", critical, warnings,
                               PLURAL(warnings));
    else if (health->why_unknown)
        g_string_append_printf(text, "not checked: %s; ", health->why_unknown->text);
    if (count_acknowledged(health))
        g_string_append_printf(text, "%zu acknowledged; ", count_acknowledged(health));
    add_coverage(text, health);
    if (critical || warnings) {
        g_autofree char *worst = name_finding(health->findings[0]);
        g_string_append_printf(text, "; first %s", worst);
    }
    return g_string_free(text, false);
}

/* A plugin's first line ends its text at a bar. */
static void write_status(struct output *out, enum ubt_status status, const char *summary,
                         const char *figures)
{
    const char *word = ubt_name_of(ubt_status_names(), status);
    g_autofree char *upper = g_ascii_strup(word, -1);
    g_autofree char *safe = g_strdelimit(printable(summary), "|", '/');
    json_object *head = json_object_new_object();
    put_text(head, "status", word);
    put_foreign_text(head, "summary", summary);
    output_members(out, head, NULL);
    if (out->format == OUTPUT_TEXT)
        printf("UB %s%s%s - %s%s%s\n", out->colour ? tint_code(tint_of_word(word)) : "", upper,
               out->colour ? tint_code(TINT_NONE) : "", safe, out->simulated ? " (simulated)" : "",
               out->colour ? "" : figures);
    out->has_content = true;
    out->simulated = false;
}

static void write_coverage(struct output *out, const struct assessment *assessment)
{
    static const struct column columns[] = {{"what", "NOT CHECKED"}, {0}};
    const struct ubt_health *health = assessment->health;
    output_table(out, "not_checked", NULL, columns);
    for (size_t i = 0;
         i < health->unchecked_count && (i < GAPS_SHOWN || out->format == OUTPUT_JSON); i++) {
        json_object *item = json_object_new_object();
        put_text(item, "reason", ubt_name_of(ubt_gap_names(), health->unchecked[i].kind));
        put_foreign_text(item, "what", health->unchecked[i].text);
        output_item(out, item);
    }
    if (health->unchecked_count > GAPS_SHOWN)
        output_remark(out, "--json has %zu more things that were not checked.",
                      health->unchecked_count - GAPS_SHOWN);
    json_object *scope = json_object_new_object();
    put_int_if(scope, "time_ns", health->fabric->time_ns > 0, health->fabric->time_ns);
    json_object *coverage = put_object(scope, "coverage");
    put_count(coverage, "nodes_expected", health->coverage.nodes_expected);
    put_count(coverage, "nodes_seen", health->coverage.nodes_seen);
    put_count(coverage, "links_expected", health->coverage.links_expected);
    put_count(coverage, "links_judged", health->coverage.links_judged);
    put_count(scope, "nodes", health->fabric->node_count);
    put_count(scope, "links", health->links);
    put_count(scope, "links_with_error_rates", health->links_with_rates);
    put_int_if(scope, "window_ns", health->window_ns, health->window_ns);
    put_real(scope, "ber_after_fec_bound", health->ber_bound);
    put_texts(scope, "spares", &health->spares);
    output_members(out, scope, NULL);
    if (!assessment->acceptance && health->ber_bound > assessment->monitor.limits.ber_after_fec)
        output_remark(out,
                      "Links without errors after FEC are shown to be below %.1e; proving %g takes "
                      "a --window of %.0f s.",
                      health->ber_bound, assessment->monitor.limits.ber_after_fec,
                      ceil(health->ber_bound / assessment->monitor.limits.ber_after_fec *
                           (double)health->window_ns / 1e9));
    if (health->spares.count)
        output_remark(out, "%zu spare NPU%s can be reached.", health->spares.count,
                      PLURAL(health->spares.count));
}

static void write_drain(struct output *out, const struct ubt_health *health)
{
    json_object *members = json_object_new_object();
    put_texts(members, "drain",
              &(struct ubt_texts){.items = health->drain.names, .count = health->drain.count});
    put_text(members, "drain_hostlist", health->drain_hostlist);
    put_count(members, "findings_elsewhere", count_elsewhere(health));
    output_members(out, members, NULL);
    if (health->drain.count)
        output_remark(out, "%zu endpoint%s should take no job. Drain: %s", health->drain.count,
                      PLURAL(health->drain.count),
                      *health->drain_hostlist ? health->drain_hostlist : "no known machine");
    if (count_elsewhere(health))
        output_remark(out, "Findings elsewhere in the fabric: %zu.", count_elsewhere(health));
}

/* For scripts: the host list alone on stdout, and the reason on stderr. */
static enum ubt_status print_drain(const struct ubt_health *health)
{
    if (*health->drain_hostlist)
        puts(health->drain_hostlist);
    if (!health->drain.count && health->why_unknown) {
        complain("not checked: %s", health->why_unknown->text);
        return UBT_STATUS_UNKNOWN;
    }
    if (!health->drain.count)
        return UBT_STATUS_OK;
    g_autofree char *worst = name_finding(health->findings[0]);
    complain("%s%s", worst, health->fabric->simulated ? " (simulated)" : "");
    return UBT_STATUS_CRITICAL;
}

static enum ubt_status status_of(const struct assessment *assessment)
{
    return assessment->acceptance ? assessment->acceptance->result->status
                                  : assessment->health->status;
}

/* Takes over the summary. */
static char *lead_with_verdict(const struct ubt_acceptance *acceptance, char *summary)
{
    g_autofree char *rest = summary;
    return g_strdup_printf("acceptance %s; %s",
                           ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict), rest);
}

static bool assess_health(struct context *context, struct assessment *assessment,
                          struct acceptance_run *acceptance)
{
    assessment->acceptance = acceptance->is_wanted ? acceptance : NULL;
    return prepare_acceptance(context, acceptance, &assessment->monitor) &&
           assess(context, assessment);
}

static void write_health(const struct context *context, const struct assessment *assessment)
{
    const struct ubt_health *health = assessment->health;
    const struct acceptance_run *acceptance = assessment->acceptance;
    g_autofree char *summary = summarise(health);
    if (acceptance)
        summary = lead_with_verdict(acceptance->result, summary);
    g_autofree char *figures = g_strdup_printf(" | critical=%zu warning=%zu links=%zu",
                                               count_severity(health, UBT_CRITICAL),
                                               count_severity(health, UBT_WARNING), health->links);
    struct output out;
    begin_document(&out, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT,
                   health->fabric->simulated);
    write_status(&out, status_of(assessment), summary, figures);
    output_prose(&out, "findings", NULL, tell_finding);
    size_t count = health->finding_count - count_elsewhere(health);
    for (size_t i = 0; i < count && (i < FINDINGS_SHOWN || out.format == OUTPUT_JSON); i++)
        output_item(&out, describe_finding(health->findings[i]));
    if (count > FINDINGS_SHOWN)
        output_remark(&out, "--json has %zu more findings.", count - FINDINGS_SHOWN);
    write_drain(&out, health);
    write_coverage(&out, assessment);
    if (acceptance)
        output_acceptance(&out, acceptance);
    output_end(&out);
}

int run_health(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct assessment assessment;
    struct acceptance_run acceptance;
    init_acceptance(&acceptance);
    bool only_drain = false;
    const struct cli_option options[] = {
        {"drain", 0, NULL,
         "print only the machines that should take no job, as a host list; exit with 2 if there "
         "are any, else with 3 if something could not be checked",
         .flag = &only_drain},
        {"acceptance", 0, NULL,
         "hold every link of --expect to the limits for a new fabric, and watch for as long as the "
         "proof takes",
         .flag = &acceptance.is_wanted},
        {"output", 'o', "FILE", "write the acceptance report, as FILE.html or FILE.csv",
         .text = &acceptance.output, .file = CLI_OUTPUT},
        {"cluster-test", 0, "FILE",
         "take the JSON of ubping --all or ubperf --pattern into the acceptance; may be repeated",
         .texts = acceptance.test_paths, .file = CLI_INPUT},
        {0}};
    int status = UBT_STATUS_UNKNOWN;
    context->error = (struct ubt_error){0};
    if (!parse_assessment(context, &assessment, options,
                          "Examples:\n  ubctl health\n  ubctl health --expect baseline.json "
                          "--state /var/lib/ubtools/state.db\n  ubctl health --acceptance "
                          "--expect cabling.csv -o report.html\n\nExit status: 0 ok, 1 warning, 2 "
                          "critical, 3 unknown or bad usage.\n",
                          argc, argv)) {
        status = context->operands.status ? status : EXIT_FINE;
    } else if (only_drain && context->settings.json) {
        cli_misuse("ubctl health", "--drain prints a host list, which JSON has as drain_hostlist");
    } else if (only_drain && (acceptance.is_wanted || acceptance.output)) {
        cli_misuse("ubctl health",
                   "--drain prints only a host list, and makes no acceptance report");
    } else if (only_drain) {
        if (assess(context, &assessment))
            status = (int)print_drain(assessment.health);
    } else if (assess_health(context, &assessment, &acceptance)) {
        bool is_saved = save_acceptance(&acceptance);
        if (!is_saved && acceptance.result->status == UBT_STATUS_OK)
            acceptance.result->status = UBT_STATUS_UNKNOWN;
        write_health(context, &assessment);
        status = (int)status_of(&assessment);
    } else {
        struct output out;
        output_begin(&out, stdout, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT);
        g_autofree char *why =
            g_strconcat(context->error.message, option_for(context->error.remedy), NULL);
        write_status(&out, UBT_STATUS_UNKNOWN, why, "");
        output_table(&out, "findings", NULL, NULL);
        json_object *unknown = json_object_new_object();
        put(unknown, "drain", NULL);
        put(unknown, "drain_hostlist", NULL);
        output_members(&out, unknown, NULL);
        output_end(&out);
    }
    free_assessment(&assessment);
    free_acceptance(&acceptance);
    return status;
}
