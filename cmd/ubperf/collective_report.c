#include "ubperf/collective_report.h"

#include "base/util.h"
#include "common/suspects.h"
#include "common/verdict.h"
#include "ubperf/baseline.h"
#include "ubperf/pattern.h"

#include <inttypes.h>

/* As nccl-tests has them, units included; then the bus bandwidth as other tests give rates. */
static const struct column text_columns[] = {{"size", "SIZE (B)"},
                                             {"count", "COUNT"},
                                             {"type", "TYPE"},
                                             {"redop", "REDOP"},
                                             {"root", "ROOT"},
                                             {"time_us", "TIME (us)", IN_HUNDREDTHS},
                                             {"algbw", "ALGBW (GB/s)", IN_HUNDREDTHS},
                                             {"busbw", "BUSBW (GB/s)", IN_HUNDREDTHS},
                                             {"wrong", "#WRONG"},
                                             {"bus_bits_per_second", "BUS RATE"},
                                             BASELINE_COLUMNS,
                                             {0}};

static const struct column csv_columns[] = {{"size"},
                                            {"count"},
                                            {"type"},
                                            {"redop"},
                                            {"root"},
                                            {"time_ns"},
                                            {"algorithm_bits_per_second"},
                                            {"bus_bits_per_second"},
                                            {"wrong"},
                                            {"iterations"},
                                            {"spread_percent"},
                                            BASELINE_COLUMNS,
                                            {0}};

enum ubt_collective collective_of(enum pattern pattern)
{
    switch (pattern) {
    case PATTERN_ALL_REDUCE:
        return UBT_ALL_REDUCE;
    case PATTERN_ALL_GATHER:
        return UBT_ALL_GATHER;
    case PATTERN_REDUCE_SCATTER:
        return UBT_REDUCE_SCATTER;
    default:
        return UBT_ALL_TO_ALL;
    }
}

size_t collective_sizes(const struct settings *settings, uint32_t ranks, uint64_t *sizes)
{
    size_t count = 0;
    for (size_t i = 0; i < settings->size_count; i++) {
        uint64_t size =
            ubt_collective_size(collective_of(settings->pattern), settings->sizes[i], ranks);
        if (!count || sizes[count - 1] != size)
            sizes[count++] = size;
    }
    return count;
}

static double algorithm_rate(const struct ubt_collective_result *result)
{
    return 8e9 * (double)result->size / result->time_ns;
}

static double bus_rate(const struct collective_report *report,
                       const struct ubt_collective_result *result)
{
    enum ubt_collective collective = collective_of(report->settings->pattern);
    return algorithm_rate(result) * ubt_bus_factor(collective, report->ranks);
}

static double gigabytes(double bits)
{
    return bits / 8e9;
}

static bool is_too_slow(const struct collective_report *report,
                        const struct ubt_collective_result *result)
{
    return bus_rate(report, result) < report->settings->least_rate;
}

static json_object *describe_result(const struct collective_report *report,
                                    const struct ubt_collective_result *result)
{
    enum ubt_collective collective = collective_of(report->settings->pattern);
    bool reduces = collective == UBT_ALL_REDUCE || collective == UBT_REDUCE_SCATTER;
    json_object *item = json_object_new_object();
    put_count(item, "size", result->size);
    put_count(item, "count", ubt_collective_count(collective, result->size, report->ranks));
    put_text(item, "type", "uint32");
    put_text(item, "redop", reduces ? "sum" : "none");
    put_int_if(item, "root", true, -1);
    put_count_if(item, "iterations", !report->modelled, result->iterations);
    put_int_if(item, "time_ns", true, llround(result->time_ns));
    put_real(item, "algorithm_bits_per_second", round(algorithm_rate(result)));
    put_real(item, "bus_bits_per_second", round(bus_rate(report, result)));
    put_relative_spread(item, result->spread);
    put_count_if(item, "wrong", result->checked || result->wrong, result->wrong);
    if (report->modelled)
        put_estimate(item, report->modelled->job, &report->estimates[result - report->results]);
    json_object *missed = put_array(item, "missed");
    if (is_too_slow(report, result))
        append(missed, json_object_new_string("min-bandwidth"));
    if (format_of(report->settings) == OUTPUT_TEXT) {
        put_real(item, "time_us", result->time_ns / NS_PER_US);
        put_real(item, "algbw", gigabytes(algorithm_rate(result)));
        put_real(item, "busbw", gigabytes(bus_rate(report, result)));
    }
    return item;
}

static uint64_t wrong_elements(const struct collective_report *report)
{
    uint64_t wrong = 0;
    for (size_t i = 0; i < report->result_count; i++)
        wrong += report->results[i].wrong;
    return wrong;
}

static void output_totals(struct output *out, const struct collective_report *report)
{
    static const struct column lines[] = {
        {"verdict", "Out of bounds values"}, {"mean", "Avg bus bandwidth"}, {0}};
    uint64_t wrong = wrong_elements(report);
    bool is_known = report->result_count && (wrong || report->results[0].checked);
    double sum = 0;
    for (size_t i = 0; i < report->result_count; i++)
        sum += bus_rate(report, &report->results[i]);
    double mean = report->result_count ? sum / (double)report->result_count : NAN;
    json_object *totals = json_object_new_object();
    if (out->format != OUTPUT_TEXT) {
        put_count_if(totals, "wrong", is_known, wrong);
        put_real(totals, "mean_bus_bits_per_second", round(mean));
    } else {
        g_autofree char *verdict =
            g_strdup_printf("%" PRIu64 " %s", wrong, wrong ? "FAILED" : "OK");
        g_autofree char *rate = g_strdup_printf("%.4g GB/s", gigabytes(mean));
        const char *unknown = report->modelled ? "not checked" : "not checked without --verify";
        put_text(totals, "verdict", is_known ? verdict : unknown);
        put_text(totals, "mean", rate);
    }
    output_members(out, totals, report->result_count ? lines : NULL);
}

static void output_neighbours(struct output *out, const struct collective_report *report)
{
    output_table(out, "neighbours", NULL, NULL);
    for (size_t i = 0; i < report->neighbour_count; i++) {
        const struct ubt_neighbour *each = &report->neighbours[i];
        json_object *item = json_object_new_object();
        put_foreign_text(item, "from", ubt_cluster_host_name(report->cluster, each->from));
        put_foreign_text(item, "target", ubt_cluster_host_name(report->cluster, each->to));
        put_real(item, "bits_per_second", round(each->bits_per_second));
        put_count_if(item, "packets", each->packets, each->packets);
        put_count_if(item, "retransmitted", each->packets, each->retransmitted);
        put_text(item, "failure", each->outcome ? ubt_outcome_name(each->outcome) : NULL);
        output_item(out, item);
    }
}

static void output_slowest_rank(struct output *out, const struct collective_report *report)
{
    struct ubt_slowest_rank slowest;
    if (ubt_find_slowest_rank(report->neighbours, report->neighbour_count, report->ranks, &slowest,
                              NULL) < 0) {
        output_record(out, "slowest_rank", NULL, NULL, NULL);
        return;
    }
    const char *name = ubt_cluster_host_name(report->cluster, slowest.rank);
    json_object *object = json_object_new_object();
    put_count(object, "rank", slowest.rank);
    put_foreign_text(object, "name", name);
    put_text(object, "direction", slowest.in_sending ? "sending" : "receiving");
    put_real(object, "bits_per_second", round(slowest.bits_per_second));
    put_real(object, "median_bits_per_second", round(slowest.median_bits_per_second));
    g_autofree char *rate = format_cell(object, &(struct column){"bits_per_second"});
    g_autofree char *median = format_cell(object, &(struct column){"median_bits_per_second"});
    output_record(out, "slowest_rank", NULL, object, NULL);
    if (report->ranks == 2)
        output_remark(out,
                      "The slower direction is from %s, at %s. Two ranks cannot tell which "
                      "end is the cause.",
                      name, rate);
    else
        output_remark(out,
                      "The slowest rank is %s (rank %u). It %s its neighbours at %s; the "
                      "median rank has %s.",
                      name, slowest.rank, slowest.in_sending ? "sends to" : "receives from", rate,
                      median);
}

static int output_suspects_of(struct output *out, const struct collective_report *report)
{
    struct ubt_suspects suspects = {0};
    struct ubt_error error;
    int status = EXIT_FINE;
    if (report->modelled) {
        struct verdict verdict = {.cluster = report->cluster,
                                  .suspects = report->modelled->suspects};
        output_model_remarks(out, report->modelled);
        output_verdict(out, &verdict);
        status = verdict.suspects.count ? EXIT_AT_FAULT : EXIT_FINE;
    } else if (!report->neighbours) {
        output_record(out, "suspects", NULL, NULL, NULL);
    } else if (ubt_find_suspects(report->cluster, &suspects, &error) < 0) {
        status = fail_with(&error);
    } else {
        output_cluster_suspects(out, report->cluster, &suspects);
        status = suspects.count ? EXIT_AT_FAULT : EXIT_FINE;
    }
    ubt_suspects_free(&suspects);
    return status;
}

static int judge(struct output *out, const struct collective_report *report)
{
    size_t too_slow = 0;
    for (size_t i = 0; i < report->result_count; i++)
        too_slow += is_too_slow(report, &report->results[i]);
    char limit[32];
    struct ubt_text text = UBT_TEXT(limit);
    ubt_text_rate(&text, report->settings->least_rate);
    if (too_slow)
        complain("--min-bandwidth %s is missed by the bus bandwidth of %zu of %zu sizes", limit,
                 too_slow, report->result_count);
    else if (report->settings->least_rate > 0 && report->is_complete && !report->failure)
        output_remark(out, "--min-bandwidth %s is met.", limit);
    uint64_t wrong = wrong_elements(report);
    if (wrong)
        complain("data did not arrive as it was sent: %" PRIu64 " wrong element%s", wrong,
                 PLURAL(wrong));
    if (report->failure)
        complain("%s", report->failure);
    return too_slow || wrong || report->failure ? EXIT_AT_FAULT : EXIT_FINE;
}

int report_collective(const struct collective_report *report, json_object *head)
{
    const struct settings *settings = report->settings;
    const char *pattern = ubt_name_of(pattern_names(), settings->pattern);
    const char *transport = ubt_name_of(transport_names(), settings->test.transport);
    json_object *results = json_object_new_array();
    for (size_t i = 0; i < report->result_count; i++)
        append(results, describe_result(report, &report->results[i]));
    put_text(head, "pattern", pattern);
    put_count(head, "rank_count", report->ranks);
    put_text(head, "transport", transport);
    put_foreign_text(head, "failure", report->failure);
    struct comparison comparison =
        hold_to_baseline(settings->baseline, report->simulated, head, results);

    struct output out;
    g_autofree char *title =
        g_strdup_printf("%s over %s, %u ranks%s", pattern, transport, report->ranks,
                        settings->test.verify ? ", all data checked" : "");
    begin_document(&out, format_of(settings), report->simulated);
    output_members(&out, head, NULL);
    output_table(&out, "results", title, out.format == OUTPUT_CSV ? csv_columns : text_columns);
    for (size_t i = 0; i < length_of(results); i++)
        output_item(&out, json_object_get(json_object_array_get_idx(results, i)));
    json_object_put(results);
    output_totals(&out, report);
    output_slowest_rank(&out, report);
    output_neighbours(&out, report);
    int of_suspects = output_suspects_of(&out, report);
    int of_results = judge(&out, report);
    int of_baseline = judge_comparison(&out, &comparison, report->is_complete && !report->failure);
    output_end(&out);
    return MAX(MAX(of_suspects, of_results), of_baseline);
}
