/* history: what a state file remembers, or what dated snapshots show. It changes nothing. */
#include "ubctl/history.h"

#include "common/findings.h"
#include "ubctl/history_since.h"

#include <locale.h>
#include <sys/stat.h>

enum { GAPS_SHOWN = 10 };

static const char examples[] =
    "In place of a state it takes dated snapshots: files, or folders with them at any depth.\n"
    "\n"
    "Examples:\n"
    "  ubctl history --state state.db --since 12h\n"
    "  ubctl history --state state.db leaf0:2\n"
    "  ubctl history snapshots/ leaf0:2 --since 2026-03-01\n"
    "\n"
    "Exit status: 0 fine, whatever happened; 2 could not do it.\n";

/* The files that the command line names, in whichever way. */
struct inputs {
    GPtrArray *states, *sources; /* from --state and -S */
    GPtrArray *paths;            /* that count */
};

static bool parse_options(struct context *context, struct history_query *query,
                          struct inputs *inputs, int argc, char **argv)
{
    struct ubt_limits *limits = &query->monitor.limits;
    const char *since = NULL;
    const struct cli_option options[] = {
        {"state", 0, "FILE", "the state that health, metrics or ubtop keeps",
         .texts = inputs->states},
        {"since", 0, "TIME", "from so long ago, such as 12h, or from a date, such as 2026-03-01",
         .text = &since},
        {"ascii", 0, NULL, "no block characters", .flag = &query->ascii},
        {"expect", 0, "WHAT", "judge snapshots against this, as health does",
         .text = &query->monitor.expect, .file = CLI_SOURCE},
        {"ber-pre-fec", 0, "X", "the limit before FEC, to draw and to judge snapshots by (5e-5)",
         .real = &limits->ber_before_fec},
        {"ber-post-fec", 0, "X", "that after FEC (1e-12)", .real = &limits->ber_after_fec},
        {"retries", 0, "N", "that for retries a second (1)", .real = &limits->retries_per_second},
        {"drops", 0, "N", "that for drops a second (0)", .real = &limits->drops_per_second},
        {0},
    };
    /* Here -S may be given many times. */
    struct source_option_table common = source_options(&context->settings);
    for (struct cli_option *option = common.rows; option->name; option++) {
        if (option->text == &context->settings.name)
            *option =
                (struct cli_option){option->name, option->letter, option->argument,
                                    "a snapshot, or a folder of them", .texts = inputs->sources};
    }
    struct cli_command details = {.epilogue = examples,
                                  .groups = {{"Options", options}, {"Common options", common.rows}},
                                  .script = context->script};
    if (!parse_command("ubctl", context->command, details, argc, argv, &context->operands))
        return false;
    if (!since || parse_past_time(since, &query->since_ns))
        return true;
    context->operands.status =
        cli_misuse("ubctl history",
                   "--since '%s': expected a time such as 12h, 7d or '2026-03-01 14:00'", since);
    return false;
}

/* Beside a state, an operand is a place even if a folder has its name. */
static bool is_input(const char *operand, const struct inputs *inputs)
{
    bool has_state = inputs->states->len && !ubt_is_snapshot(inputs->states->pdata[0]);
    if (g_file_test(operand, G_FILE_TEST_EXISTS))
        return !has_state || (strchr(operand, '/') && !strchr(operand, ':'));
    return (strchr(operand, '/') && !strchr(operand, ':')) || g_str_has_suffix(operand, ".json");
}

static void add_source(GPtrArray *paths, const char *text)
{
    struct ubt_source_name name = ubt_parse_source_name(text);
    if (name.kind == UBT_SOURCE_FILE)
        g_ptr_array_add(paths, (char *)name.argument);
}

/* With --state the source is not looked at, so that it may be gone. */
static bool sort_operands(const struct context *context, struct history_query *query,
                          struct inputs *inputs)
{
    g_ptr_array_extend(inputs->paths, inputs->states, NULL, NULL);
    if (!inputs->states->len && context->settings.name)
        add_source(inputs->paths, context->settings.name);
    for (unsigned i = 0; !inputs->states->len && i < inputs->sources->len; i++)
        add_source(inputs->paths, inputs->sources->pdata[i]);
    for (int i = 0; i < context->operands.count; i++) {
        char *operand = context->operands.values[i];
        if (is_input(operand, inputs)) {
            g_ptr_array_add(inputs->paths, operand);
        } else if (query->place) {
            cli_misuse("ubctl history",
                       "it takes one port, node or host list, and neither %s nor %s is a file",
                       query->place, operand);
            return false;
        } else {
            query->place = operand;
        }
    }
    if (!inputs->paths->len && !inputs->sources->len)
        add_source(inputs->paths, source_name(&context->settings));
    if (!inputs->paths->len)
        cli_misuse("ubctl history",
                   "name the --state FILE that health or metrics keeps, or dated snapshots");
    return inputs->paths->len;
}

static void show_progress(void *progress, double share)
{
    progress_show(progress, share);
}

/* `passed_over` gets what was no snapshot. */
static struct ubt_history *open_inputs(struct context *context, struct history_query *query,
                                       const GPtrArray *paths, struct ubt_texts *passed_over)
{
    const char *first = paths->pdata[0];
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        struct stat status;
        if (stat(path, &status) < 0) {
            ubt_fail_errno(&context->error, path);
            return NULL;
        }
        if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
            ubt_fail(&context->error, UBT_ERR_INVALID, "%s is read twice, so it must be a file",
                     path);
            return NULL;
        }
    }
    /* A state of version 0.1.0 looks like a snapshot. */
    if (paths->len == 1 && !g_file_test(first, G_FILE_TEST_IS_DIR)) {
        struct ubt_history *history = ubt_history_open(first, &context->error);
        if (history || !ubt_is_snapshot(first))
            return history;
    }
    struct progress progress = {.label = "Reading snapshots"};
    query->monitor.expect_options = context->settings.options;
    struct ubt_replay replay = {.paths = (const char *const *)paths->pdata,
                                .path_count = paths->len,
                                .source = context->settings.options,
                                .monitor = query->monitor,
                                .on_progress = show_progress,
                                .context = &progress};
    struct ubt_history *history = ubt_history_of_snapshots(&replay, passed_over, &context->error);
    progress_clear(&progress);
    return history;
}

static void write_head(struct output *out, const struct history_query *query,
                       const struct ubt_texts *passed_over)
{
    int64_t latest_ns = ubt_history_latest_ns(query->history);
    g_autofree char *latest = format_time(latest_ns);
    json_object *head = json_object_new_object();
    put_int_if(head, "time_ns", latest_ns > 0, latest_ns);
    put_int_if(head, "since_ns", query->since_ns, query->since_ns);
    put_texts(head, "passed_over", passed_over);
    output_members(out, head, NULL);
    if (latest_ns <= 0)
        output_remark(out, "No look is stored yet.");
    else if (latest_ns < query->since_ns)
        output_remark(out, "Nothing is known of that time: the latest look is of %s.", latest);
    else
        output_remark(out, "As of %s", latest);
    for (size_t i = 0; i < MIN(passed_over->count, GAPS_SHOWN); i++)
        complain("%s", passed_over->items[i]);
    if (passed_over->count > GAPS_SHOWN)
        complain("--json lists %zu more that were passed over", passed_over->count - GAPS_SHOWN);
}

static int write_history(struct context *context, const struct history_query *query,
                         const struct ubt_texts *passed_over)
{
    struct selection selection;
    int status = select_history(&selection, query, &context->error);
    if (status == 0) {
        struct ubt_texts ports = {.items = (char **)selection.ports->pdata,
                                  .count = selection.ports->len};
        struct output out;
        begin_document(&out, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT,
                       ubt_history_is_simulated(query->history));
        write_head(&out, query, passed_over);
        write_events(&out, query, &selection.events);
        status = write_trends(&out, query, &ports, selection.are_ports, &context->error);
        output_end(&out);
    }
    free_selection(&selection);
    return status;
}

static int tell_history(struct context *context, struct inputs *inputs, int argc, char **argv)
{
    struct history_query query = {.monitor = ubt_usual_monitor_options()};
    struct ubt_texts passed_over = {0};
    if (!parse_options(context, &query, inputs, argc, argv))
        return context->operands.status;
    if (!sort_operands(context, &query, inputs))
        return EXIT_TROUBLE;
    setlocale(LC_CTYPE, "");
    query.ascii |= !g_get_charset(NULL);
    query.history = open_inputs(context, &query, inputs->paths, &passed_over);
    bool is_told = query.history && write_history(context, &query, &passed_over) == 0;
    ubt_history_close(query.history);
    ubt_texts_free(&passed_over);
    return is_told ? EXIT_FINE : fail_with(&context->error);
}

int run_history(void *context, int argc, char **argv)
{
    g_autoptr(GPtrArray) states = g_ptr_array_new();
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    struct inputs inputs = {.states = states, .sources = sources, .paths = paths};
    return tell_history(context, &inputs, argc, argv);
}
