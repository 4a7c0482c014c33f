#include "ubperf/report.h"

#include "base/util.h"

enum { MERGED_BUCKETS = UBT_HISTOGRAM_STEPS / 4, BAR_WIDTH = 50, INTERVAL_WIDTH = 11 };
enum { RESULTS_FOR_PEOPLE = 1000 };

static const struct column interval_columns[] = {{"size", "BYTES"},
                                                 {"end_ns", "UNTIL"},
                                                 {"operations", "OPERATIONS"},
                                                 {"bits_per_second", "BANDWIDTH"},
                                                 {"rtt_ns.p50", "MEDIAN"},
                                                 {"rtt_ns.p99", "P99"},
                                                 {"rtt_ns.max", "MAX"},
                                                 {0}};

/* New columns go last, for scripts that take those of CSV by position. */
static const struct column result_columns[] = {{"flow", "FLOW", IF_KNOWN},
                                               {"size", "BYTES"},
                                               {"operations", "OPERATIONS", IF_KNOWN},
                                               {"elapsed_ns", "TIME", HIDDEN},
                                               {"bits_per_second", "BANDWIDTH"},
                                               {"line_rate_percent", "OF LINE", IF_KNOWN},
                                               {"load_bits_per_second", "LOAD", IF_KNOWN},
                                               {"rtt_ns.min", "RTT MIN", IF_KNOWN},
                                               {"rtt_ns.mean", "MEAN", HIDDEN},
                                               {"rtt_ns.p50", "MEDIAN", IF_KNOWN},
                                               {"rtt_ns.p99", "P99", IF_KNOWN},
                                               {"rtt_ns.p999", "P99.9", IF_KNOWN},
                                               {"rtt_ns.max", "MAX", IF_KNOWN},
                                               {"retransmitted", "RESENT", IF_KNOWN},
                                               {"lost", "LOST", IF_ANY},
                                               {"duplicates", "DUPLICATES", IF_ANY},
                                               {"corrupted", "CORRUPTED", IF_ANY},
                                               {"operations_per_second", "MESSAGES/S", IF_KNOWN},
                                               {"spread_percent", "SPREAD", HIDDEN},
                                               BASELINE_COLUMNS,
                                               {0}};

static void begin(struct report *report)
{
    if (!report->begun)
        begin_document(&report->out, format_of(report->settings), is_simulated(report->ends));
    report->begun = true;
}

static void print_interval_line(json_object *item)
{
    for (const struct column *column = interval_columns; column->key; column++) {
        g_autofree char *cell = item ? format_cell(item, column) : g_strdup(column->title);
        printf("%*s%s", INTERVAL_WIDTH, cell, column[1].key ? " " : "\n");
    }
}

void report_interval(struct report *report, const struct test *test, int64_t from_ns, int64_t to_ns,
                     const struct ubt_histogram *rtt)
{
    bool is_first = !report->begun;
    /* A datagram's completion says only that it has left. */
    bool arrived = test->mode != UBT_UM || test->latency;
    json_object *item = json_object_new_object();
    put_count(item, "size", test->size);
    put_int_if(item, "end_ns", true, to_ns);
    put_count(item, "operations", rtt->spread.count);
    put_real(item, "bits_per_second",
             arrived ? round(8e9 * (double)rtt->spread.count * (double)test->size /
                             (double)(to_ns - from_ns))
                     : NAN);
    put_percentiles(item, "rtt_ns", arrived ? rtt : &(struct ubt_histogram){0});
    begin(report);
    if (report->out.format == OUTPUT_TEXT) {
        if (is_first)
            print_interval_line(NULL);
        print_interval_line(item);
        report->out.has_content = true;
        json_object_put(item);
    } else {
        if (is_first)
            output_table(&report->out, "intervals", NULL, interval_columns);
        output_item(&report->out, item);
    }
    fflush(stdout);
}

static void put_histogram(json_object *result, const struct ubt_histogram *rtt)
{
    json_object *bins = put_array(result, "histogram");
    for (size_t first = 0; rtt->spread.count && first < UBT_HISTOGRAM_BUCKETS;
         first += MERGED_BUCKETS) {
        uint64_t count = 0;
        for (size_t i = 0; i < MERGED_BUCKETS; i++)
            count += rtt->buckets[first + i];
        if (!count)
            continue;
        json_object *bin = append(bins, json_object_new_object());
        put_int_if(bin, "from_ns", true, ubt_bucket_start(first));
        put_int_if(bin, "below_ns", true, ubt_bucket_start(first + MERGED_BUCKETS));
        put_count(bin, "count", count);
    }
}

static bool keeps(const struct report *report, bool misses_limit)
{
    if (!report->streams_results)
        return true;
    size_t most = misses_limit ? 2 * RESULTS_FOR_PEOPLE : RESULTS_FOR_PEOPLE;
    return report->out.format == OUTPUT_TEXT && length_of(report->results) < most;
}

/* What is unknown does not pass. */
bool hold_to_limits(struct report *report, json_object *result, int64_t rtt_ns)
{
    const struct settings *settings = report->settings;
    bool too_slow =
        json_object_get_double(value_at(result, "bits_per_second")) < settings->least_rate;
    bool too_late = settings->longest_rtt_ns && (rtt_ns < 0 || rtt_ns > settings->longest_rtt_ns);
    report->count++;
    report->too_slow += too_slow;
    report->too_late += too_late;
    report->corrupted += json_object_get_boolean(value_at(result, "corrupted")) != 0;
    report->lost += json_object_get_boolean(value_at(result, "lost")) != 0;
    report->duplicated += json_object_get_boolean(value_at(result, "duplicates")) != 0;
    json_object *missed = put_array(result, "missed");
    if (too_slow)
        append(missed, json_object_new_string("min-bandwidth"));
    if (too_late)
        append(missed, json_object_new_string("max-latency"));
    return too_slow || too_late;
}

void report_result(struct report *report, json_object *result, const struct ubt_histogram *rtt)
{
    const struct settings *settings = report->settings;
    int64_t rtt_ns = -1;
    if (settings->longest_rtt_ns && rtt->spread.count)
        rtt_ns = ubt_percentile(rtt, settings->percentile);
    bool is_kept = keeps(report, hold_to_limits(report, result, rtt_ns));
    if (!is_kept && report->out.format == OUTPUT_TEXT) {
        json_object_put(result);
        return;
    }
    put_percentiles(result, "rtt_ns", rtt);
    if (settings->histogram)
        put_histogram(result, rtt);
    if (!is_kept) {
        output_item(&report->out, result);
        return;
    }
    if (!report->results)
        report->results = json_object_new_array();
    append(report->results, result);
}

static void output_histogram(struct output *out, json_object *result)
{
    static const struct column columns[] = {
        {"from_ns", "FROM"}, {"below_ns", "BELOW"}, {"count", "COUNT"}, {"bar", ""}, {0}};
    json_object *bins = value_at(result, "histogram");
    const char *flow = get_text(result, "flow");
    g_autofree char *title = g_strconcat(
        "Round trips of ", flow ? flow : json_object_get_string(value_at(result, "size")),
        flow ? "" : " bytes", NULL);
    double most = 1;
    for (size_t i = 0; i < length_of(bins); i++)
        most = fmax(most,
                    json_object_get_double(value_at(json_object_array_get_idx(bins, i), "count")));
    output_table(out, "", title, columns);
    for (size_t i = 0; i < length_of(bins); i++) {
        json_object *bin = json_object_get(json_object_array_get_idx(bins, i));
        g_autofree char *bar = g_strnfill(
            (size_t)lround(BAR_WIDTH * json_object_get_double(value_at(bin, "count")) / most), '#');
        put_text(bin, "bar", bar);
        output_item(out, bin);
    }
    output_members(out, NULL, NULL);
}

static void judge_limit(struct report *report, const char *option, const char *limit, size_t missed)
{
    report->at_fault |= missed > 0;
    if (missed && report->count == 1)
        complain("--%s %s is missed", option, limit);
    else if (missed)
        complain("--%s %s is missed by %zu of %zu results", option, limit, missed, report->count);
    else if (interrupted())
        complain("--%s %s is not shown to be met, since the run was interrupted", option, limit);
    else if (report->count)
        output_remark(&report->out, "--%s %s is met.", option, limit);
}

void judge_results(struct report *report)
{
    const struct settings *settings = report->settings;
    char limit[32];
    struct ubt_text text = UBT_TEXT(limit);
    ubt_text_rate(&text, settings->least_rate);
    if (settings->least_rate > 0)
        judge_limit(report, "min-bandwidth", limit, report->too_slow);
    text = UBT_TEXT(limit);
    ubt_text_duration(&text, settings->longest_rtt_ns);
    if (settings->longest_rtt_ns)
        judge_limit(report, "max-latency", limit, report->too_late);
    bool corrupted = report->corrupted;
    bool lost = report->lost;
    if (corrupted || lost)
        complain(corrupted ? "data did not arrive as it was sent" : "messages were lost");
    report->at_fault |= corrupted || lost;
    /* Only an unreliable queue may deliver a message twice. */
    if (settings->test.mode != UBT_UM && report->duplicated) {
        complain("messages arrived twice");
        report->at_fault = true;
    }
}

static void print_head(struct report *report, json_object *head, const char *failure)
{
    begin(report);
    put_foreign_text(head, "failure", failure);
    output_members(&report->out, head, NULL);
}

static void print_kept_results(struct report *report)
{
    for (size_t i = 0; i < length_of(report->results); i++)
        output_item(&report->out, json_object_get(json_object_array_get_idx(report->results, i)));
}

static int conclude(struct report *report, const char *failure)
{
    struct output *out = &report->out;
    for (size_t i = 0; i < length_of(report->results) && report->settings->histogram &&
                       out->format == OUTPUT_TEXT;
         i++)
        output_histogram(out, json_object_array_get_idx(report->results, i));
    if (out->format == OUTPUT_TEXT)
        output_members(out, NULL, NULL);
    if (out->format != OUTPUT_TEXT)
        output_end(out);
    judge_results(report);
    int status = judge_comparison(out, &report->comparison, !failure && !interrupted());
    if (out->format == OUTPUT_TEXT)
        output_end(out);
    if (failure)
        complain("%s", failure);
    json_object_put(report->results);
    if (status != EXIT_FINE)
        return status;
    if (report->at_fault || failure)
        return EXIT_AT_FAULT;
    const struct settings *settings = report->settings;
    bool has_limit = settings->least_rate > 0 || settings->longest_rtt_ns || settings->baseline;
    return has_limit && interrupted() ? EXIT_TROUBLE : EXIT_FINE;
}

void begin_results(struct report *report, json_object *head, const char *title)
{
    print_head(report, head, NULL);
    output_table(&report->out, "results", title, result_columns);
    report->streams_results = true;
}

int end_results(struct report *report)
{
    print_kept_results(report);
    if (length_of(report->results) < report->count)
        output_remark(&report->out, "%zu more are not shown; --csv or --json gives them all.",
                      report->count - length_of(report->results));
    return conclude(report, NULL);
}

int finish_report(struct report *report, json_object *head, const char *title, const char *failure)
{
    bool has_intervals = report->begun;
    report->comparison = hold_to_baseline(report->settings->baseline, is_simulated(report->ends),
                                          head, report->results);
    print_head(report, head, failure);
    if (report->out.format != OUTPUT_CSV || !has_intervals) {
        output_table(&report->out, "results", title, result_columns);
        print_kept_results(report);
    }
    return conclude(report, failure);
}
