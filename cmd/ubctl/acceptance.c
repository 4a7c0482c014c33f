/* health --acceptance: the checks before the watch, the watch itself, and the file. */
#include "ubctl/acceptance.h"

#include "common/files.h"
#include "common/findings.h"

#include <unistd.h>

enum { MOST_TESTS = 64 };

#define ANNOUNCED_NS (5 * NS_PER_S)

static void free_test(void *test)
{
    ubt_cluster_test_free(test);
}

void init_acceptance(struct acceptance_run *run)
{
    *run = (struct acceptance_run){.test_paths = g_ptr_array_new(),
                                   .tests = g_ptr_array_new_with_free_func(free_test)};
}

void free_acceptance(struct acceptance_run *run)
{
    ubt_acceptance_free(run->result);
    g_ptr_array_unref(run->tests);
    g_ptr_array_unref(run->test_paths);
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && g_ascii_strcasecmp(dot + 1, ending) == 0;
}

static int check_output(const char *path, struct ubt_error *error)
{
    if (!has_ending(path, "html") && !has_ending(path, "htm") && !has_ending(path, "csv"))
        return ubt_fail(error, UBT_ERR_INVALID, "--output %s should end in .html or .csv", path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return ubt_fail(error, UBT_ERR_INVALID, "--output %s is a folder", path);
    g_autofree char *folder = g_path_get_dirname(path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && access(folder, W_OK) < 0)
        return ubt_fail(error, UBT_ERR_IO, "%s cannot be written: %s", path, g_strerror(errno));
    return 0;
}

static int check_options(const struct acceptance_run *run,
                         const struct ubt_monitor_options *options, struct ubt_error *error)
{
    if (run->is_wanted && options->nodes)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "--acceptance is of the whole plan, and takes no --nodes");
    if (!run->is_wanted && (run->output || run->test_paths->len))
        return ubt_fail(error, UBT_ERR_INVALID, "--%s needs --acceptance",
                        run->output ? "output" : "cluster-test");
    if (run->is_wanted && !run->plan_name)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "--acceptance needs --expect, with the plan that the fabric is held to");
    if (run->test_paths->len > MOST_TESTS)
        return ubt_fail(error, UBT_ERR_LIMIT, "a report takes at most %d cluster tests",
                        MOST_TESTS);
    return run->output ? check_output(run->output, error) : 0;
}

bool prepare_acceptance(struct context *context, struct acceptance_run *run,
                        struct ubt_monitor_options *options)
{
    if (run->is_wanted && isnan(options->limits.ber_before_fec))
        options->limits.ber_before_fec = UBT_ACCEPTANCE_BER;
    run->source_name = source_name(&context->settings);
    run->plan_name = options->expect;
    run->limits = options->limits;
    bool is_ready = check_options(run, options, &context->error) == 0;
    for (unsigned i = 0; is_ready && i < run->test_paths->len; i++) {
        const char *path = run->test_paths->pdata[i];
        /* With --config the command line is parsed twice. */
        unsigned first;
        if (g_ptr_array_find_with_equal_func(run->test_paths, path, g_str_equal, &first) &&
            first < i)
            continue;
        struct ubt_cluster_test *test = ubt_read_cluster_test(path, &context->error);
        is_ready = test;
        g_ptr_array_add(run->tests, test);
    }
    if (!is_ready)
        fail_with(&context->error);
    return is_ready;
}

struct watch_progress {
    struct progress bar;
    bool has_begun;
    char label[64];
};

static bool show_progress(void *data, int64_t elapsed_ns, int64_t total_ns)
{
    struct watch_progress *progress = data;
    /* A log has no bar, and should still say why nothing happens. */
    if (!progress->has_begun && total_ns >= ANNOUNCED_NS)
        complain("watching the links for %.0f s; Ctrl-C ends it with an incomplete verdict",
                 (double)total_ns / 1e9);
    progress->has_begun = true;
    snprintf(progress->label, sizeof progress->label, "Watching, %4.0f s left",
             ceil((double)(total_ns - elapsed_ns) / 1e9));
    progress->bar.label = progress->label;
    progress_show(&progress->bar, (double)elapsed_ns / (double)total_ns);
    return !interrupted();
}

struct ubt_health *watch_for_acceptance(struct context *context, struct acceptance_run *run,
                                        struct ubt_monitor *monitor, int64_t window_ns)
{
    struct watch_progress progress = {0};
    struct ubt_acceptance_options options = {
        .limits = run->limits,
        .window_ns = window_ns,
        .tests = (struct ubt_cluster_test *const *)run->tests->pdata,
        .test_count = run->tests->len,
        .on_progress = show_progress,
        .context = &progress,
    };
    catch_interrupts();
    run->result = ubt_accept(monitor, context->source, &options, &context->error);
    progress_clear(&progress.bar);
    return run->result ? run->result->health : NULL;
}

/* Each row has the verdict too, since a sheet has no other place for it. */
static void write_csv(FILE *file, const struct acceptance_run *run)
{
    static const struct column columns[] = {{"cable"},
                                            {"a"},
                                            {"a_place"},
                                            {"b"},
                                            {"b_place"},
                                            {"result"},
                                            {"cabling"},
                                            {"planned_speed"},
                                            {"speed"},
                                            {"ber_before_fec"},
                                            {"ber_after_fec"},
                                            {"ber_after_fec_bound"},
                                            {"bits_seen"},
                                            {"retries_per_second"},
                                            {"drops_per_second"},
                                            {"a_rx_power_dbm"},
                                            {"b_rx_power_dbm"},
                                            {"check"},
                                            {"evidence"},
                                            {"advice"},
                                            {"notes"},
                                            {"fabric_verdict"},
                                            {"simulated"},
                                            {"date"},
                                            {0}};
    const struct ubt_acceptance *acceptance = run->result;
    g_autofree char *date = format_time(acceptance->health->fabric->time_ns);
    /* Without a byte order mark, Excel reads it in the locale's encoding. */
    fputs("\xef\xbb\xbf", file);
    struct output out;
    output_begin(&out, file, OUTPUT_CSV);
    output_table(&out, "links", NULL, columns);
    for (size_t i = 0; i < acceptance->link_count; i++) {
        json_object *item = describe_accepted_link(&acceptance->links[i]);
        put_text(item, "fabric_verdict",
                 ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict));
        put_bool(item, "simulated", acceptance->health->fabric->simulated);
        put_text(item, "date", date);
        output_item(&out, item);
    }
    output_end(&out);
}

bool save_acceptance(const struct acceptance_run *run)
{
    if (!run->output)
        return true;
    struct draft draft;
    if (has_ending(run->output, "csv"))
        write_csv(draft_begin(&draft), run);
    else
        write_acceptance_page(draft_begin(&draft), run);
    return draft_save(&draft, run->output);
}
