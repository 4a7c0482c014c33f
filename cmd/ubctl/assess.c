#include "ubctl/assess.h"

#include <ubtools/parse.h>

#include "base/util.h"
#include "common/files.h"

enum { LARGEST_CONFIG = 1 << 20 };

static void prepare(struct assessment *assessment, const struct cli_option *extra)
{
    struct ubt_limits *limits = &assessment->monitor.limits;
    GPtrArray *skipped = g_ptr_array_new();
    *assessment = (struct assessment){
        .monitor = ubt_usual_monitor_options(),
        .window_ns = UBT_UNKNOWN,
        .skipped = skipped,
        .strings = g_ptr_array_new_with_free_func(g_free),
        .options = {
            {"expect", 0, "WHAT",
             "compare with a snapshot, a plan (a cabling CSV, atlas_*.json, ubsectl's listing) or "
             "a shape such as mesh:8x8",
             .text = &assessment->monitor.expect, .file = CLI_SOURCE},
            {"nodes", 0, "LIST",
             "judge only these, and the links on the paths between them: a host list such as "
             "npu[0-7,12], or a rank table",
             .text = &assessment->monitor.nodes, .file = CLI_SOURCE},
            {"window", 'w', "SECONDS",
             "judge rates over this long (1); a recording has its own window",
             .duration = &assessment->window_ns},
            {"state", 0, "FILE",
             "judge the time since the last run with this file too, and keep the history in it",
             .text = &assessment->monitor.state, .file = CLI_OUTPUT},
            {"deep", 0, NULL, "probe every link too, which finds delay; it sends packets",
             .flag = &assessment->monitor.probes},
            {"skip", 0, "CHECK,...", "leave these checks out", .texts = skipped},
            {"ber-pre-fec", 0, "X",
             "the highest bit error rate before FEC (5e-5; 5e-6 at acceptance)",
             .real = &limits->ber_before_fec},
            {"ber-post-fec", 0, "X", "the highest after FEC (1e-12)",
             .real = &limits->ber_after_fec},
            {"retries", 0, "N", "the most CRC errors or retries a second on a port (1)",
             .real = &limits->retries_per_second},
            {"drops", 0, "N", "the most drops a second on a port (0)",
             .real = &limits->drops_per_second},
            {"route-nodes", 0, "N", "no effect: routes are checked at every size",
             .number = &assessment->route_nodes},
            {"hold", 0, "TIME", "a link that flapped is at fault for this long (10min)",
             .duration = &limits->hold_ns},
            {"max-age", 0, "TIME",
             "an older recording is unknown (60min for a folder, and for metrics); 0 allows any "
             "age",
             .duration = &limits->max_age_ns},
            {"config", 0, "FILE", "take options from lines of NAME = VALUE; the command line wins",
             .text = &assessment->config, .file = CLI_INPUT},
            {"forget", 0, "NAME", "the state no longer expects a snapshot of this node or host",
             .text = &assessment->forgotten},
        }};
    struct cli_option *end = assessment->options;
    while (end->name)
        end++;
    while (extra->name)
        *end++ = *extra++;
    limits->ber_before_fec = NAN; /* its default depends on the other options */
}

static bool take_setting(struct assessment *assessment, char *line, const char *place)
{
    size_t length = strcspn(line, "=:, \t;");
    char *value = line + length + strspn(line + length, "=:, \t;");
    g_autofree char *name = g_strdelimit(g_ascii_strdown(line, (gssize)length), "_", '-');
    char *plain = g_shell_unquote(value, NULL);
    g_ptr_array_add(assessment->strings, plain);
    for (const struct cli_option *option = assessment->options; option->text != &assessment->config;
         option++)
        if (strcmp(option->name, name + strspn(name, "-")) == 0)
            return cli_take(option, plain ? plain : value, place);
    complain(
        "%s: '%s' is no setting; they are the options of 'ubtools health', and a comment starts "
        "with #",
        place, name);
    return false;
}

/* Pasted text has no-break spaces, and Chinese keyboards type wide ones. */
static void make_spaces_plain(char *text)
{
    for (char *next; *text; text = next) {
        next = g_utf8_next_char(text);
        if (g_unichar_type(g_utf8_get_char(text)) == G_UNICODE_SPACE_SEPARATOR)
            memset(text, ' ', (size_t)(next - text));
    }
}

static bool read_config(struct assessment *assessment)
{
    struct ubt_error error;
    char *content = ubt_read_text(assessment->config, LARGEST_CONFIG, &error);
    if (!content) {
        fail_with(&error);
        return false;
    }
    g_ptr_array_add(assessment->strings, content);
    make_spaces_plain(content);
    const char *ending = strchr(content, '\n') ? "\n" : "\r";
    char *line;
    for (size_t number = 1; (line = strsep(&content, ending)); number++) {
        g_autofree char *place = g_strdup_printf("%s, line %zu", assessment->config, number);
        *strchrnul(line, '#') = '\0';
        if (*g_strstrip(line) && !strchr("[;", *line) && !take_setting(assessment, line, place))
            return false;
    }
    return true;
}

static bool take_skipped(struct assessment *assessment)
{
    for (unsigned i = 0; i < assessment->skipped->len; i++) {
        g_auto(GStrv) names = g_strsplit_set(assessment->skipped->pdata[i], ",; ", -1);
        for (char **name = names; *name; name++) {
            unsigned check;
            struct cli_option option = {"skip", .choice = &check, .choices = ubt_check_names()};
            if (strcasecmp(*name, "routes") == 0)
                assessment->monitor.limits.skipped |= UINT64_C(1) << UBT_CHECK_UNREACHABLE |
                                                      UINT64_C(1) << UBT_CHECK_CREDIT_LOOP |
                                                      UINT64_C(1) << UBT_CHECK_FEWER_PATHS;
            else if (**name && cli_take(&option, *name, "health"))
                assessment->monitor.limits.skipped |= UINT64_C(1) << check;
            else if (**name)
                return false;
        }
    }
    return true;
}

bool parse_assessment(struct context *context, struct assessment *assessment,
                      const struct cli_option *extra, const char *epilogue, int argc, char **argv)
{
    prepare(assessment, extra);
    if (!parse(context, assessment->options, epilogue, argc, argv))
        return false;
    context->operands.status = EXIT_TROUBLE;
    return (!assessment->config || (read_config(assessment) &&
                                    parse(context, assessment->options, epilogue, argc, argv))) &&
           take_skipped(assessment);
}

static struct ubt_health *take_verdict(struct context *context, const struct assessment *assessment,
                                       struct ubt_monitor *monitor)
{
    int64_t window_ns = assessment->window_ns;
    if (assessment->acceptance)
        return watch_for_acceptance(context, assessment->acceptance, monitor, window_ns);
    return ubt_monitor_assess(monitor, window_ns < 0 ? NS_PER_S : window_ns, &context->error);
}

static int forget(struct ubt_monitor *monitor, const char *name, struct ubt_error *error)
{
    if (!name)
        return 0;
    if (!ubt_monitor_history(monitor))
        return ubt_fail(error, UBT_ERR_INVALID, "--forget needs a --state that can be written");
    return ubt_history_forget(ubt_monitor_history(monitor), name, error);
}

bool assess(struct context *context, struct assessment *assessment)
{
    if (isnan(assessment->monitor.limits.ber_before_fec))
        assessment->monitor.limits.ber_before_fec =
            ubt_usual_monitor_options().limits.ber_before_fec;
    if (!open_source(context))
        return false;
    const char *state = assessment->monitor.state;
    if (g_strcmp0(state, "-") == 0) {
        ubt_fail(&context->error, UBT_ERR_INVALID, "a state is read again, so it must be a file");
        fail_with(&context->error);
        return false;
    }
    assessment->monitor.expect_options = context->settings.options;
    struct ubt_monitor *monitor =
        ubt_monitor_new(context->source, &assessment->monitor, &context->error);
    if (monitor && forget(monitor, assessment->forgotten, &context->error) == 0)
        assessment->health = take_verdict(context, assessment, monitor);
    if (monitor && ubt_monitor_notice(monitor))
        complain("%s", ubt_monitor_notice(monitor));
    bool assessed = assessment->health;
    if (!assessed)
        fail_with(&context->error);
    ubt_monitor_free(monitor);
    return assessed;
}

void free_assessment(struct assessment *assessment)
{
    if (!assessment->acceptance)
        ubt_health_free(assessment->health);
    g_ptr_array_unref(assessment->skipped);
    g_ptr_array_unref(assessment->strings);
}
