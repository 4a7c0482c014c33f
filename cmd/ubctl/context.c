/* The steps that most commands take. */
#include "ubctl/ubctl.h"

#include <unistd.h>

enum { SILENT_NODES_NAMED = 20 };

int run_command(struct context *context, struct cli_operands operands)
{
    context->command = find_command("ubctl", commands, &operands);
    if (!context->command)
        return EXIT_TROUBLE;
    int status = EXIT_FINE;
    do {
        int latest = context->command->run(context, operands.count, operands.values);
        status = MAX(status, latest);
    } while (status != EXIT_TROUBLE && !g_queue_is_empty(&context->turns));
    g_queue_clear_full(&context->turns, g_free);
    return status;
}

bool parse(struct context *context, const struct cli_option *options, const char *epilogue,
           int argc, char **argv)
{
    struct source_settings before = context->settings;
    struct source_option_table common = source_options(&context->settings);
    struct cli_command details = {
        .epilogue = epilogue, .groups = {{"Options", options}, {"Common options", common.rows}}};
    if (!options)
        details = (struct cli_command){.epilogue = epilogue, .groups = {details.groups[1]}};
    details.script = context->script;
    if (!parse_command("ubctl", context->command, details, argc, argv, &context->operands))
        return false;
    if (!context->in_shell || (before.name == context->settings.name &&
                               before.options.from == context->settings.options.from))
        return true;
    complain("a shell keeps the source that it was started with");
    return false;
}

static bool succeeded(struct context *context, bool success)
{
    if (!success)
        fail_with(&context->error);
    return success;
}

bool open_source(struct context *context)
{
    if (!context->source)
        context->source = ubt_source_open(source_name(&context->settings),
                                          &context->settings.options, &context->error);
    return succeeded(context, context->source);
}

bool scan(struct context *context, unsigned details)
{
    if (!open_source(context))
        return false;
    ubt_fabric_free(context->fabric);
    context->harmless_gaps = 0;
    context->fabric = ubt_scan(context->source, &context->error);
    return succeeded(context, context->fabric &&
                                  (!details || ubt_survey(context->source, context->fabric, NULL,
                                                          details, &context->error) == 0));
}

bool scan_over_window(struct context *context, int64_t window_ns)
{
    if (!open_source(context))
        return false;
    if (!window_ns || !ubt_source_can(context->source, UBT_IS_LIVE))
        return scan(context, UBT_ALL_DETAILS);
    if (!scan(context, UBT_COUNTERS))
        return false;
    struct ubt_fabric *earlier = g_steal_pointer(&context->fabric);
    pause_for(window_ns);
    bool scanned = scan(context, UBT_ALL_DETAILS);
    if (scanned)
        ubt_carry_readings(context->fabric, earlier);
    ubt_fabric_free(earlier);
    return scanned;
}

bool open_other(struct context *context, const char *name, struct other_source *other)
{
    *other =
        (struct other_source){ubt_source_open(name, &context->settings.options, &context->error)};
    return succeeded(context, other->source &&
                                  (other->fabric = ubt_scan(other->source, &context->error)) &&
                                  ubt_survey(other->source, other->fabric, NULL, UBT_ALL_DETAILS,
                                             &context->error) == 0);
}

void close_other(struct other_source *other)
{
    ubt_fabric_free(other->fabric);
    ubt_source_close(other->source);
}

void begin(const struct context *context, struct output *out)
{
    begin_document(out, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT,
                   context->fabric->simulated);
}

/* Gaps before `first_telling` are named, and do not change the status. */
static int tell_gaps(const struct ubt_fabric *fabric, size_t first_telling)
{
    size_t silent = 0;
    bool is_denied = false, is_unanswered = false;
    for (size_t i = 0; i < fabric->node_count; i++)
        if (fabric->nodes[i]->presence == UBT_SILENT && silent++ < SILENT_NODES_NAMED)
            complain("%s does not answer", fabric->nodes[i]->name);
    if (silent > SILENT_NODES_NAMED)
        complain("nor do %zu more nodes", silent - SILENT_NODES_NAMED);
    for (size_t i = 0; i < fabric->gap_count; i++) {
        complain("%s", fabric->gaps[i].text);
        is_denied |= i >= first_telling && fabric->gaps[i].kind == UBT_GAP_PERMISSION;
        is_unanswered |= i >= first_telling && fabric->gaps[i].kind == UBT_GAP_NO_ANSWER;
    }
    if (is_denied || (is_unanswered && !silent)) {
        complain("so the result is incomplete");
        return EXIT_TROUBLE;
    }
    return silent ? EXIT_AT_FAULT : EXIT_FINE;
}

int complain_of_gaps(const struct ubt_fabric *fabric)
{
    return tell_gaps(fabric, 0);
}

bool is_incomplete(const struct ubt_fabric *fabric)
{
    return ubt_has_gap(fabric, UBT_GAP_PERMISSION) || ubt_has_gap(fabric, UBT_GAP_NO_ANSWER);
}

int finish(const struct context *context, struct output *out)
{
    const struct ubt_fabric *fabric = context->fabric;
    output_table(out, "silent", NULL, NULL);
    for (size_t i = 0; i < fabric->node_count; i++)
        if (fabric->nodes[i]->presence == UBT_SILENT)
            output_item(out, json_object_new_string(fabric->nodes[i]->name));
    output_table(out, "gaps", NULL, NULL);
    for (size_t i = 0; i < fabric->gap_count; i++) {
        json_object *item = json_object_new_object();
        put_text(item, "kind", ubt_name_of(ubt_gap_names(), fabric->gaps[i].kind));
        put_foreign_text(item, "text", fabric->gaps[i].text);
        output_item(out, item);
    }
    output_end(out);
    return tell_gaps(fabric, context->harmless_gaps);
}

void prepare_consent(struct consent *consent)
{
    *consent = (struct consent){
        .options = {
            {"yes", 'y', NULL, "do not ask before a dangerous change", .flag = &consent->yes},
            {"dry-run", 'n', NULL, "show what would change, and change nothing",
             .flag = &consent->dry_run},
        }};
}

bool has_consent(const struct consent *consent, const char *format, ...)
{
    if (consent->yes)
        return true;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *warning = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!isatty(STDIN_FILENO)) {
        complain("%s; give --yes to go ahead, or --dry-run to look first", warning);
        return false;
    }
    char answer[16] = "";
    complain("%s", warning);
    fputs("Go ahead? [y/N] ", stderr);
    if (fgets(answer, sizeof answer, stdin) &&
        (!strcasecmp(g_strstrip(answer), "y") || !strcasecmp(answer, "yes")))
        return true;
    complain("nothing was changed");
    return false;
}
