/* health, as a monitoring plugin. */
#include "base/util.h"
#include "common/findings.h"
#include "ubctl/assess.h"

enum { FINDINGS_SHOWN = 200, GAPS_SHOWN = 20 };

static size_t count_severity(const struct ubt_health *health, enum ubt_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < health->finding_count; i++)
        count += health->findings[i]->severity == severity;
    return count;
}

static char *summarise(const struct ubt_fabric *fabric, const struct ubt_health *health)
{
    size_t critical = count_severity(health, UBT_CRITICAL);
    size_t warnings = count_severity(health, UBT_WARNING);
    const struct ubt_gap *why = health->unchecked;
    if (critical || warnings) {
        g_autofree char *worst = name_finding(health->findings[0]);
        return g_strdup_printf("%zu critical, %zu warning%s; first %s", critical, warnings,
                               PLURAL(warnings), worst);
    }
    for (size_t i = 0; i < health->unchecked_count; i++)
        if (why->kind == UBT_GAP_UNSUPPORTED && (health->unchecked[i].kind != UBT_GAP_UNSUPPORTED ||
                                                 strstr(health->unchecked[i].text, "any link")))
            why = &health->unchecked[i];
    if (health->status == UBT_STATUS_UNKNOWN && why)
        return g_strdup_printf("not checked: %s", why->text);
    return g_strdup_printf("%zu node%s, %zu link%s", fabric->node_count, PLURAL(fabric->node_count),
                           health->links, PLURAL(health->links));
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

static void write_scope(struct output *out, const struct context *context,
                        const struct assessment *assessment)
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
    json_object *scope = json_object_new_object();
    put_count(scope, "nodes", context->fabric->node_count);
    put_count(scope, "links", health->links);
    put_count(scope, "links_with_error_rates", health->judged_links);
    put_int_if(scope, "window_ns", health->window_ns, health->window_ns);
    put_real(scope, "ber_after_fec_bound", health->ber_bound);
    put_texts(scope, "spares", &health->spares);
    output_members(out, scope, NULL);
    if (health->ber_bound > assessment->limits.ber_after_fec)
        output_remark(out,
                      "Links without errors after FEC are shown to be below %.1e; proving %g takes "
                      "a --window of %.0f s.",
                      health->ber_bound, assessment->limits.ber_after_fec,
                      ceil(health->ber_bound / assessment->limits.ber_after_fec *
                           (double)health->window_ns / 1e9));
    if (health->spares.count)
        output_remark(out, "%zu spare NPU%s can be reached.", health->spares.count,
                      PLURAL(health->spares.count));
}

static void write_health(const struct context *context, const struct assessment *assessment)
{
    const struct ubt_health *health = assessment->health;
    g_autofree char *summary = summarise(context->fabric, health);
    g_autofree char *figures = g_strdup_printf(" | critical=%zu warning=%zu links=%zu",
                                               count_severity(health, UBT_CRITICAL),
                                               count_severity(health, UBT_WARNING), health->links);
    struct output out;
    begin(context, &out);
    write_status(&out, health->status, summary, figures);
    output_prose(&out, "findings", NULL, tell_finding);
    for (size_t i = 0;
         i < health->finding_count && (i < FINDINGS_SHOWN || out.format == OUTPUT_JSON); i++)
        output_item(&out, describe_finding(health->findings[i]));
    if (health->finding_count > FINDINGS_SHOWN)
        output_remark(&out, "--json has %zu more findings.",
                      health->finding_count - FINDINGS_SHOWN);
    write_scope(&out, context, assessment);
    output_end(&out);
}

int run_health(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct assessment assessment;
    int status = UBT_STATUS_UNKNOWN;
    context->error = (struct ubt_error){0};
    if (!parse_assessment(context, &assessment, NULL,
                          "Examples:\n  ubctl health\n  ubctl health --expect baseline.json "
                          "--state /var/lib/ubtools/state.json\n\nExit status: 0 ok, 1 warning, 2 "
                          "critical, 3 unknown or bad usage.\n",
                          argc, argv)) {
        status = context->operands.status ? status : EXIT_FINE;
    } else if (assess(context, &assessment)) {
        write_health(context, &assessment);
        status = (int)assessment.health->status;
    } else {
        struct output out;
        output_begin(&out, stdout, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT);
        write_status(&out, UBT_STATUS_UNKNOWN, context->error.message, "");
        output_table(&out, "findings", NULL, NULL);
        output_end(&out);
    }
    free_assessment(&assessment);
    return status;
}
