/* ack */
#include <ubtools/acknowledge.h>

#include "common/findings.h"
#include "ubctl/assess.h"

struct ack_settings {
    int64_t duration_ns;
    const char *why;
    bool lists, withdraws;
};

static void write_list(const struct context *context, const struct ubt_acknowledgements *list,
                       const char *key, const char *title)
{
    static const struct column columns[] = {
        {"title", "FINDING"}, {"until", "UNTIL"}, {"who", "BY", IF_ANY}, {"why", "WHY"}, {0}};
    struct output out;
    output_begin(&out, stdout, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT);
    output_table(&out, key, title, list->count ? columns : NULL);
    for (size_t i = 0; i < list->count; i++) {
        const struct ubt_acknowledgement *each = &list->items[i];
        g_autofree char *until = format_time(each->until_ns);
        json_object *item = json_object_new_object();
        put_foreign_text(item, "place", each->place);
        put_foreign_text(item, "title", each->title);
        put_foreign_text(item, "why", each->why);
        put_foreign_text(item, "who", each->who);
        put_int_if(item, "made_ns", true, each->made_ns);
        put_int_if(item, "until_ns", true, each->until_ns);
        put_text(item, "until", until);
        output_item(&out, item);
    }
    if (!list->count)
        output_remark(&out, "Nothing is acknowledged.");
    output_end(&out);
}

/* The state may be all that there is: on a host without hardware, no source need be named. */
static bool has_source(struct context *context)
{
    if (context->source || context->settings.name || g_getenv("UBTOOLS_SOURCE"))
        return true;
    context->source =
        ubt_source_open(source_name(&context->settings), &context->settings.options, NULL);
    struct ubt_fabric *fabric = context->source ? ubt_scan(context->source, NULL) : NULL;
    bool is_there = fabric;
    ubt_fabric_free(fabric);
    return is_there;
}

static int acknowledge(struct context *context, struct assessment *assessment,
                       const struct ack_settings *settings, const struct ubt_hostlist *places)
{
    /* A look that renewed the state would keep what it saw from the next check. */
    const char *state = g_steal_pointer(&assessment->monitor.state);
    if (has_source(context) && !assess(context, assessment))
        return EXIT_TROUBLE;
    bool is_new = !g_file_test(state, G_FILE_TEST_EXISTS);
    g_autofree char *why = g_strstrip(g_utf8_make_valid(settings->why, -1));
    struct ubt_acknowledging request = {
        .places = places,
        .why = why,
        .who = g_getenv("SUDO_USER") ? g_getenv("SUDO_USER") : g_get_user_name(),
        .until_ns = clock_ns(CLOCK_REALTIME) + settings->duration_ns,
        .present = assessment->health,
    };
    struct ubt_acknowledgements made = {0};
    int status = EXIT_FINE;
    if (ubt_acknowledge(state, &request, &made, &context->error) < 0)
        status = fail_with(&context->error);
    else
        write_list(context, &made, "acknowledgements", "Acknowledged");
    if (status == EXIT_FINE && is_new)
        complain("%s is a new state; only a check that is given it knows of this", state);
    ubt_acknowledgements_free(&made);
    return status;
}

static int list_or_withdraw(struct context *context, const char *state, bool withdraws,
                            const struct ubt_hostlist *places)
{
    struct ubt_history *history = ubt_history_open(state, &context->error);
    struct ubt_acknowledgements list = {0};
    int result = -1;
    if (history && withdraws)
        result = ubt_withdraw_acknowledgements(history, places, &list, &context->error);
    else if (history)
        result = ubt_list_acknowledgements(history, places->count ? places : NULL, &list,
                                           &context->error);
    if (result == 0)
        write_list(context, &list, withdraws ? "withdrawn" : "acknowledgements",
                   withdraws ? "Withdrawn" : NULL);
    ubt_acknowledgements_free(&list);
    ubt_history_close(history);
    return result == 0 ? EXIT_FINE : fail_with(&context->error);
}

/* NULL if there is none. */
static const char *find_misuse(const struct ack_settings *settings, const char *state, int places)
{
    bool makes = settings->why || settings->duration_ns >= 0;
    if (!state || strcmp(state, "-") == 0)
        return "give --state FILE, the same file as to health, metrics and ubtop";
    if (makes + settings->lists + settings->withdraws > 1)
        return "--for and --why, --list and --withdraw exclude each other";
    if (!places)
        return makes || settings->withdraws ? "name a port or a node" : NULL;
    if (settings->lists || settings->withdraws)
        return NULL;
    if (settings->duration_ns <= 0)
        return "give --for TIME, such as 4h or 3d, after which it expires";
    return settings->why ? NULL : "give --why TEXT, the reason";
}

static int carry_out(struct context *context, struct assessment *assessment,
                     const struct ack_settings *settings)
{
    const char *state = assessment->monitor.state;
    const char *misuse = find_misuse(settings, state, context->operands.count);
    if (misuse)
        return cli_misuse("ubctl ack", "%s", misuse);
    struct ubt_hostlist places = {0};
    int status = EXIT_FINE;
    for (int i = 0; i < context->operands.count && status == EXIT_FINE; i++)
        if (ubt_expand_hostlist(context->operands.values[i], &places, &context->error) < 0)
            status = fail_with(&context->error);
    if (status == EXIT_FINE && settings->why)
        status = acknowledge(context, assessment, settings, &places);
    else if (status == EXIT_FINE)
        status = list_or_withdraw(context, state, settings->withdraws, &places);
    ubt_hostlist_free(&places);
    return status;
}

int run_ack(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct assessment assessment;
    struct ack_settings settings = {.duration_ns = UBT_UNKNOWN};
    const struct cli_option options[] = {
        {"for", 0, "TIME", "acknowledge for this long, such as 4h or 3d",
         .duration = &settings.duration_ns},
        {"why", 0, "TEXT", "the reason, which is shown with the finding", .text = &settings.why},
        {"list", 0, NULL, "list what is acknowledged, as when nothing is named",
         .flag = &settings.lists},
        {"withdraw", 0, NULL, "end the acknowledgements there", .flag = &settings.withdraws},
        {0}};
    bool parsed = parse_assessment(
        context, &assessment, options,
        "What is wrong there now, or was at the state's last look, stays listed and leaves the\n"
        "status, until it expires, ends or gets worse. A host that is away may be named too.\n\n"
        "Examples:\n  ubctl ack --state state.db leaf0:2 --for 3d --why 'cable ordered'\n"
        "  ubctl ack --state state.db --list\n  ubctl ack --state state.db --withdraw leaf0:2\n\n"
        "Exit status: 0 done, 2 nothing is wrong there, or could not do it.\n",
        argc, argv);
    int status = parsed ? carry_out(context, &assessment, &settings) : context->operands.status;
    free_assessment(&assessment);
    return status;
}
