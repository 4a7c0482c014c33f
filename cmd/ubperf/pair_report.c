/* The results of --pattern pairs, ring and incast, as a matrix or a table, JSON or CSV. */
#include "base/util.h"
#include "common/matrix.h"
#include "common/suspects.h"
#include "common/verdict.h"
#include "ubperf/pairs.h"
#include "ubperf/pattern.h"
#include "ubperf/report.h"

static const struct column pair_columns[] = {
    {"from", "FROM"},
    {"target", "TARGET"},
    {"size", "BYTES"},
    {"operations", "OPERATIONS", HIDDEN},
    {"elapsed_ns", "TIME", HIDDEN},
    {"bits_per_second", "BANDWIDTH"},
    {"share_percent", "SHARE", IF_KNOWN},
    {"line_rate_percent", "OF LINE", IF_KNOWN},
    {"rtt_ns.min", "RTT MIN", HIDDEN},
    {"rtt_ns.p50", "MEDIAN RTT", IF_KNOWN},
    {"rtt_ns.p99", "P99", IF_KNOWN},
    {"rtt_ns.max", "MAX", HIDDEN},
    {"retransmitted", "RESENT", IF_KNOWN},
    {"lost", "LOST", IF_ANY},
    {"duplicates", "DUPLICATES", IF_ANY},
    {"corrupted", "CORRUPTED", IF_ANY},
    {"retry.bits_per_second", "ALONE", IF_KNOWN},
    {"bad", "BAD", IF_ANY},
    {"failure", "FAILURE", IF_KNOWN},
    BASELINE_COLUMNS,
    {0},
};

/* One direction of a pair. */
struct row {
    const struct pair_result *first;
    const struct pair_result *retry; /* the latest attempt alone, or NULL */
};

struct pair_report {
    struct report report; /* has the output, and counts what misses a limit */
    const struct settings *settings;
    double line_rate;
    struct verdict verdict;
    const struct modelled *modelled; /* or NULL */
    struct row *rows;
    size_t row_count;
    double total_rates[MOST_SIZES];
};

static int by_hosts(const void *a, const void *b)
{
    struct ubt_pair first = ((const struct row *)a)->first->hosts;
    struct ubt_pair second = ((const struct row *)b)->first->hosts;
    if (first.from != second.from)
        return COMPARE(first.from, second.from);
    return COMPARE(first.target, second.target);
}

static void make_rows(struct pair_report *report, const GPtrArray *results)
{
    report->rows = g_new0(struct row, results->len + 1);
    for (unsigned i = 0; i < results->len; i++) {
        const struct pair_result *result = results->pdata[i];
        if (result->attempt)
            continue;
        report->rows[report->row_count++].first = result;
        for (size_t size = 0; size < result->size_count; size++)
            report->total_rates[size] += (double)result->sizes[size].outcome.bits_per_second;
    }
    qsort(report->rows, report->row_count, sizeof *report->rows, by_hosts);
    for (unsigned i = 0; i < results->len; i++) {
        const struct pair_result *result = results->pdata[i];
        if (!result->attempt)
            continue;
        struct row *row = bsearch(&(struct row){.first = result}, report->rows, report->row_count,
                                  sizeof *row, by_hosts);
        if (row)
            row->retry = result;
        /* Wrong data is a fault, though it may not happen again. */
        for (size_t size = 0; size < result->size_count; size++)
            report->report.corrupted += result->sizes[size].outcome.corrupted > 0;
    }
}

/* The time or the rate by which a test is judged; NAN if it did not get that far. */
static double figure_of(const struct settings *settings, const struct pair_result *result,
                        size_t size)
{
    if (size >= result->size_count)
        return NAN;
    if (!settings->test.latency)
        return (double)result->sizes[size].outcome.bits_per_second;
    return result->sizes[size].rtt.spread.count ? (double)result->sizes[size].rtt.p50 : NAN;
}

/* Of a test that did not get that far, only the size is known. */
static void put_size(json_object *object, const struct pair_report *report,
                     const struct pair_result *result, size_t size)
{
    const struct settings *settings = report->settings;
    if (size >= result->size_count) {
        put_count(object, "size", settings->sizes[size]);
        put(object, "bits_per_second", NULL);
        return;
    }
    const struct outcome *outcome = &result->sizes[size].outcome;
    put_outcome(object, outcome, &settings->test, report->line_rate);
    put_times(object, "rtt_ns", &result->sizes[size].rtt);
    if (settings->pattern == PATTERN_INCAST && !result->attempt)
        put_real(object, "share_percent",
                 100 * (double)outcome->bits_per_second / report->total_rates[size]);
}

static void put_failure(json_object *object, const struct pair_result *result)
{
    put_foreign_text(object, "failure", *result->failure ? result->failure : NULL);
}

static json_object *describe_row(const struct pair_report *report, const struct row *row,
                                 size_t size)
{
    unsigned symptoms = symptoms_of(&report->verdict, row->first->hosts);
    json_object *item = describe_pair(report->verdict.cluster, row->first->hosts);
    put_size(item, report, row->first, size);
    put_failure(item, row->first);
    put_bool(item, "bad", symptoms);
    if (symptoms)
        put_symptoms(item, symptoms);
    if (row->retry) {
        json_object *retry = put_object(item, "retry");
        put_size(retry, report, row->retry, size);
        put_failure(retry, row->retry);
    }
    return item;
}

/* As one test's, a pair's "results" have every size. The one that is judged is at the top too. */
static json_object *describe_rows(struct pair_report *report)
{
    const struct settings *settings = report->settings;
    json_object *items = json_object_new_array();
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        json_object *item = append(items, describe_row(report, row, judged_size(settings)));
        json_object *results = put_array(item, "results");
        for (size_t size = 0; size < row->first->size_count; size++) {
            const struct size_result *figures = &row->first->sizes[size];
            json_object *result = append(results, json_object_new_object());
            put_size(result, report, row->first, size);
            hold_to_limits(&report->report, result,
                           figures->rtt.spread.count ? figures->limited_rtt_ns : -1);
        }
    }
    return items;
}

static void output_table_of_pairs(struct pair_report *report, json_object *items, const char *title)
{
    struct output *out = &report->report.out;
    const struct settings *settings = report->settings;
    output_table(out, "pairs", title, pair_columns);
    for (size_t i = 0; i < report->row_count; i++) {
        for (size_t size = 0; size < settings->size_count; size++) {
            if (size == judged_size(settings))
                output_item(out, json_object_get(json_object_array_get_idx(items, i)));
            else if (out->format != OUTPUT_JSON)
                output_item(out, describe_row(report, &report->rows[i], size));
        }
    }
}

static void output_matrix_of_size(struct pair_report *report, size_t size, const char *title)
{
    const struct settings *settings = report->settings;
    bool is_latency = settings->test.latency;
    bool is_symmetric = is_latency || settings->test.both_directions;
    g_autofree struct matrix *matrix =
        matrix_new(report->verdict.cluster, is_latency ? MATRIX_NS : MATRIX_BITS_PER_SECOND);
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        struct ubt_pair hosts = row->first->hosts;
        struct matrix_cell cell = {.state = state_of_symptoms(symptoms_of(&report->verdict, hosts)),
                                   .value = figure_of(settings, row->first, size)};
        if (isnan(cell.value) && row->retry)
            cell.value = figure_of(settings, row->retry, size);
        matrix_add(matrix, hosts, cell);
        if (is_symmetric)
            matrix_add(matrix, ubt_reversed_pair(hosts), cell);
    }
    g_autofree char *heading =
        g_strdup_printf("%s: %zu bytes%s", title, (size_t)settings->sizes[size],
                        is_symmetric ? "" : ", from the row to the column");
    output_matrix(&report->report.out, matrix, heading);
}

/* By the mean of the tests that a rank took part in; in an incast, as the sender. */
static void put_slowest_rank(json_object *head, const struct pair_report *report)
{
    const struct settings *settings = report->settings;
    size_t hosts = ubt_cluster_host_count(report->verdict.cluster);
    g_autofree struct mean {
        double sum;
        size_t count;
    } *means = g_new0(struct mean, hosts);
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        double figure = figure_of(settings, row->first, judged_size(settings));
        /* As a speed, so that a test that failed counts as none. */
        double speed = settings->test.latency ? 1 / figure : figure;
        uint32_t ends[] = {row->first->hosts.from, row->first->hosts.target};
        for (int i = 0; i < (settings->pattern == PATTERN_INCAST ? 1 : 2); i++) {
            means[ends[i]].sum += isnan(speed) ? 0 : speed;
            means[ends[i]].count++;
        }
    }
    uint32_t slowest = UBT_NO_RANK;
    double least = INFINITY;
    for (uint32_t host = 0; host < hosts; host++) {
        if (means[host].count && means[host].sum / (double)means[host].count < least) {
            least = means[host].sum / (double)means[host].count;
            slowest = host;
        }
    }
    if (slowest == UBT_NO_RANK) {
        put(head, "slowest_rank", NULL);
        return;
    }
    json_object *object = put_object(head, "slowest_rank");
    put_count(object, "rank", slowest);
    put_foreign_text(object, "name", ubt_cluster_host_name(report->verdict.cluster, slowest));
    put_real(object, "bits_per_second", settings->test.latency ? NAN : round(least));
    put_real(object, "rtt_ns", settings->test.latency ? round(1 / least) : NAN);
}

/* An incast's last senders have the link to themselves, so a sum of rates could exceed the link's.
 */
static double total_rate(const struct pair_report *report, size_t size)
{
    if (report->settings->pattern != PATTERN_INCAST)
        return report->total_rates[size];
    double sum = 0, longest_ns = 1;
    for (size_t i = 0; i < report->row_count; i++) {
        const struct pair_result *result = report->rows[i].first;
        if (size >= result->size_count)
            continue;
        const struct outcome *outcome = &result->sizes[size].outcome;
        sum += (double)outcome->bits_per_second * (double)outcome->elapsed_ns;
        longest_ns = fmax(longest_ns, (double)outcome->elapsed_ns);
    }
    return round(sum / longest_ns);
}

static void describe_run(json_object *head, const struct pair_report *report, const char *device)
{
    const struct settings *settings = report->settings;
    const struct test *test = &settings->test;
    put_text(head, "pattern", ubt_name_of(pattern_names(), settings->pattern));
    put_count(head, "rank_count", ubt_cluster_host_count(report->verdict.cluster));
    put_foreign_text(head, "device", device);
    put_text(head, "op", ubt_name_of(op_names(), test->op));
    put_text(head, "transport", ubt_name_of(transport_names(), test->transport));
    put_bool(head, "latency", test->latency);
    put_count(head, "flows", test->flows);
    put_bool(head, "both_directions", test->both_directions);
    put_real(head, "line_bits_per_second", report->line_rate);
    put_int_if(head, "test_ns", !test->count, test->duration_ns);
    bool has_total = settings->pattern != PATTERN_PAIRS && !test->latency && report->row_count;
    put_real(head, "total_bits_per_second",
             has_total ? total_rate(report, judged_size(settings)) : NAN);
    put_slowest_rank(head, report);
}

static void output_for_people(struct pair_report *report, json_object *items)
{
    const struct settings *settings = report->settings;
    const struct test *test = &settings->test;
    g_autofree char *title = g_strdup_printf(
        "%s %s over %s, %s%s%s", ubt_name_of(op_names(), test->op),
        test->latency ? "latency" : "bandwidth", ubt_name_of(transport_names(), test->transport),
        ubt_name_of(pattern_names(), settings->pattern),
        test->both_directions ? " in both directions" : "",
        test->verify ? ", all data checked" : "");
    if (settings->pattern != PATTERN_PAIRS || settings->quick) {
        output_table_of_pairs(report, items, title);
        /* The table is printed when it ends, and its title must last until then. */
        output_members(&report->report.out, NULL, NULL);
        return;
    }
    for (size_t size = 0; size < settings->size_count && report->row_count; size++)
        output_matrix_of_size(report, size, title);
}

/* A matrix has no room for it, and a script that sees only the status should find it in the log. */
static bool complain_of_failures(const struct pair_report *report)
{
    const struct pair_result *example = NULL;
    size_t count = 0;
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++) {
        const struct pair_result *latest = row->retry ? row->retry : row->first;
        if (*latest->failure && !count++)
            example = latest;
    }
    if (example)
        complain("%zu of %zu tests failed, as from %s to %s: %s", count, report->row_count,
                 ubt_cluster_host_name(report->verdict.cluster, example->hosts.from),
                 ubt_cluster_host_name(report->verdict.cluster, example->hosts.target),
                 example->failure);
    return example;
}

static int print_report(struct pair_report *report, const struct ubt_device_facts *facts,
                        json_object *head)
{
    static const struct column lines[] = {
        {"rank_count", "Ranks"},
        {"ended", "Ended early", IF_KNOWN},
        {"test_ns", "Each test", IF_KNOWN},
        {"total_bits_per_second", "All together", IF_KNOWN},
        {"slowest_rank.name", "Slowest rank", IF_KNOWN},
        {"slowest_rank.bits_per_second", "  on average", IF_KNOWN},
        {"slowest_rank.rtt_ns", "  on average", IF_KNOWN},
        {0}};
    struct output *out = &report->report.out;
    bool is_complete = !value_at(head, "ended");
    json_object *items = describe_rows(report);
    describe_run(head, report, facts->name);
    struct comparison comparison =
        hold_to_baseline(report->settings->baseline, facts->simulated, head, items);
    begin_document(out, format_of(report->settings), facts->simulated);
    if (out->format == OUTPUT_TEXT)
        output_for_people(report, items);
    output_members(out, head, lines);
    if (out->format != OUTPUT_TEXT)
        output_table_of_pairs(report, items, NULL);
    json_object_put(items);
    if (report->modelled)
        output_model_remarks(out, report->modelled);
    output_verdict(out, &report->verdict);
    bool has_failures = complain_of_failures(report);
    judge_results(&report->report);
    int status = judge_comparison(out, &comparison, is_complete);
    output_end(out);
    if (status != EXIT_FINE)
        return status;
    bool is_at_fault = report->verdict.suspects.count || report->report.at_fault || has_failures;
    return is_at_fault ? EXIT_AT_FAULT : EXIT_FINE;
}

int report_pairs(const struct settings *settings, const struct ubt_device_facts *facts,
                 struct ubt_cluster *cluster, const GPtrArray *results, json_object *head)
{
    struct pair_report report = {
        .report.settings = settings, .settings = settings, .line_rate = facts->line_rate};
    int status = EXIT_TROUBLE;
    make_rows(&report, results);
    if (reach_verdict(&report.verdict, cluster))
        status = print_report(&report, facts, head);
    else
        json_object_put(head);
    ubt_suspects_free(&report.verdict.suspects);
    g_free(report.rows);
    return status;
}

int report_modelled_pairs(const struct settings *settings, const struct ubt_device_facts *facts,
                          const struct modelled *modelled, GArray *bad_pairs,
                          const GPtrArray *results, json_object *head)
{
    struct pair_report report = {
        .report.settings = settings,
        .settings = settings,
        .line_rate = facts->line_rate,
        .verdict = {.cluster = modelled->cluster, .suspects = modelled->suspects},
        .modelled = modelled};
    report.verdict.suspects.bad =
        (struct ubt_bad_pairs){.items = (void *)bad_pairs->data, .count = bad_pairs->len};
    sort_bad_pairs(&report.verdict.suspects.bad);
    make_rows(&report, results);
    int status = print_report(&report, facts, head);
    g_free(report.rows);
    return status;
}
