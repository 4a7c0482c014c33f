#include "ubping/all_report.h"

#include "common/matrix.h"
#include "common/sources.h"
#include "common/suspects.h"

static const struct column pair_columns[] = {{"from", "FROM"},
                                             {"target", "TARGET"},
                                             {"sent", "SENT"},
                                             {"received", "RECEIVED", HIDDEN},
                                             {"loss_percent", "LOST"},
                                             {"rtt_ns.min", "RTT MIN"},
                                             {"rtt_ns.mean", "MEAN", HIDDEN},
                                             {"rtt_ns.p50", "MEDIAN"},
                                             {"rtt_ns.p99", "P99", HIDDEN},
                                             {"rtt_ns.max", "MAX"},
                                             {"jitter_ns", "JITTER", HIDDEN},
                                             {"corrupted", "CORRUPTED", IF_ANY},
                                             {"late", "TOO LATE", IF_ANY},
                                             {"duplicates", "DUPLICATES", IF_ANY},
                                             {"retry.loss_percent", "LOST ALONE", IF_KNOWN},
                                             {"bad", "BAD", IF_ANY},
                                             {"failure", "FAILURE", IF_KNOWN},
                                             {0}};

static double loss_percent(uint64_t sent, uint64_t received)
{
    return 100.0 * (double)(sent - received) / (double)sent;
}

/* The keys are those of a ping to one target. */
static void put_figures(json_object *object, const struct ubt_pinged_pair *pair)
{
    put_count(object, "sent", pair->sent);
    put_count(object, "received", pair->received);
    put_real(object, "loss_percent", loss_percent(pair->sent, pair->received));
    put_times(object, "rtt_ns", &pair->rtt);
    put_int_if(object, "jitter_ns", pair->received > 1, pair->jitter_ns);
    put_count(object, "corrupted", pair->corrupted);
    put_count(object, "late", pair->late);
    put_count(object, "duplicates", pair->duplicates);
    put_foreign_text(object, "failure", pair->failure);
}

static void output_pairs(struct output *out, const struct ubt_all_pairs *results,
                         const struct verdict *verdict)
{
    output_table(out, "pairs", NULL, pair_columns);
    for (size_t i = 0; i < results->pair_count && !ferror(out->file); i++) {
        const struct ubt_pinged_pair *pair = &results->pairs[i];
        unsigned symptoms = symptoms_of(verdict, pair->hosts);
        json_object *item = describe_pair(results->cluster, pair->hosts);
        put_text(item, "method", "echo");
        put_figures(item, pair);
        put_bool(item, "bad", symptoms);
        if (symptoms)
            put_symptoms(item, symptoms);
        if (pair->retry)
            put_figures(put_object(item, "retry"), pair->retry);
        output_item(out, item);
    }
}

static void output_round_trips(struct output *out, const struct ubt_all_pairs *results,
                               const struct verdict *verdict)
{
    g_autofree struct matrix *matrix = matrix_new(results->cluster, MATRIX_NS);
    for (size_t i = 0; i < results->pair_count; i++) {
        const struct ubt_pinged_pair *pair = &results->pairs[i];
        struct matrix_cell cell = {.state = state_of_symptoms(symptoms_of(verdict, pair->hosts)),
                                   .value = pair->received ? (double)pair->rtt.p50 : NAN,
                                   .loss_percent = loss_percent(pair->sent, pair->received)};
        if (!pair->received && pair->retry && pair->retry->received)
            cell.value = (double)pair->retry->rtt.p50;
        /* An echo goes both ways. */
        matrix_add(matrix, pair->hosts, cell);
        matrix_add(matrix, ubt_reversed_pair(pair->hosts), cell);
    }
    output_matrix(out, matrix, "Median round trips");
}

struct totals {
    uint64_t sent, received, corrupted;
    size_t lossy_pairs;
    bool loss_stays;              /* in a pair's latest attempt */
    struct ubt_histogram medians; /* one for each pair */
};

static void add_up(struct totals *totals, const struct ubt_all_pairs *results)
{
    for (size_t i = 0; i < results->pair_count; i++) {
        const struct ubt_pinged_pair *pair = &results->pairs[i];
        const struct ubt_pinged_pair *latest = pair->retry ? pair->retry : pair;
        totals->sent += pair->sent;
        totals->received += pair->received;
        totals->corrupted += pair->corrupted;
        totals->lossy_pairs += pair->received < pair->sent;
        totals->loss_stays |= latest->received + latest->late < latest->sent;
        if (pair->received)
            ubt_histogram_add(&totals->medians, pair->rtt.p50);
    }
    for (size_t i = 0; i < results->retry_count; i++)
        totals->corrupted += results->retries[i].corrupted;
}

static bool put_coverage(json_object *head, struct ubt_cluster *cluster, bool lists_all)
{
    enum { MOST_FOR_PEOPLE = 3 };
    struct ubt_echo_coverage coverage;
    struct ubt_error error;
    if (ubt_measure_echo_coverage(cluster, &coverage, &error) < 0) {
        free(coverage.unused_links);
        fail_with(&error);
        return false;
    }
    put_real(head, "unseen_loss_percent", round(1e4 * coverage.unseen_loss) / 100);
    if (coverage.used_links + coverage.unused_link_count) {
        put_text(head, "routes", coverage.knows_routes ? "tables" : "shortest paths");
        put_count(head, "used_link_count", coverage.used_links);
        put_count(head, "unused_link_count", coverage.unused_link_count);
        json_object *ports = put_array(head, "unused_ports");
        for (size_t i = 0; i < coverage.unused_link_count && (lists_all || i < MOST_FOR_PEOPLE);
             i++) {
            append(ports, port_name(coverage.unused_links[i]));
            if (lists_all)
                append(ports, port_name(ubt_far_end(coverage.unused_links[i])));
        }
    }
    free(coverage.unused_links);
    return true;
}

static void output_summary(struct output *out, json_object *head,
                           const struct ubt_all_pairs *results, const struct totals *totals)
{
    static const struct column lines[] = {
        {"endpoints", "Endpoints"},
        {"ended", "Ended early", IF_KNOWN},
        {"tested_pairs", "Pairs"},
        {"untested_pairs", "  not tested", IF_ANY},
        {"rtt_ns.p50", "  median round trip"},
        {"rtt_ns.max", "  of the slowest"},
        {"sent", "Echoes"},
        {"loss_percent", "  lost"},
        {"lossy_pairs", "  between pairs", IF_ANY},
        {"corrupted", "  with wrong data", IF_ANY},
        {"unseen_loss_percent", "Loss that may go unseen", IF_KNOWN},
        {"used_link_count", "Links tested", IF_KNOWN},
        {"routes", "  going by", IF_KNOWN},
        {"unused_link_count", "Links that no pair uses", IF_ANY},
        {"unused_ports", "  among them, at", IF_ANY},
        {"unreachable_count", "Unreachable nodes", IF_ANY},
        {"unreachable", "  among them", IF_ANY},
        {"duplicate_guid", "With a duplicate GUID", IF_ANY},
        {0}};
    uint64_t hosts = ubt_cluster_host_count(results->cluster);
    put_count(head, "endpoints", hosts);
    put_count(head, "rounds", results->rounds);
    put_count(head, "tested_pairs", results->pair_count);
    put_count(head, "untested_pairs", hosts * (hosts - 1) / 2 - results->pair_count);
    put_count(head, "sent", totals->sent);
    put_count(head, "received", totals->received);
    put_real(head, "loss_percent", loss_percent(totals->sent, totals->received));
    put_count(head, "corrupted", totals->corrupted);
    put_count(head, "lossy_pairs", totals->lossy_pairs);
    put_percentiles(head, "rtt_ns", &totals->medians);
    output_members(out, head, lines);
}

enum output_format format_of_pairs(const struct settings *settings)
{
    if (settings->ends.source.json)
        return OUTPUT_JSON;
    return settings->csv ? OUTPUT_CSV : OUTPUT_TEXT;
}

int report_all_pairs(const struct settings *settings, struct ubt_all_pairs *results,
                     json_object *head, bool is_simulated)
{
    struct verdict verdict;
    if (!reach_verdict(&verdict, results->cluster) ||
        !put_coverage(head, results->cluster, settings->ends.source.json)) {
        ubt_suspects_free(&verdict.suspects);
        json_object_put(head);
        return EXIT_TROUBLE;
    }
    g_autofree struct totals *totals = g_new0(struct totals, 1);
    add_up(totals, results);
    /* soft-ub has no busy hosts, so there every loss is the fabric's. */
    bool has_ranks = value_at(head, "ranks");
    bool has_loss = totals->loss_stays || (!has_ranks && totals->lossy_pairs);
    bool misses_nodes =
        length_of(value_at(head, "unreachable")) || length_of(value_at(head, "duplicate_guid"));
    bool is_at_fault = verdict.suspects.count || has_loss || totals->corrupted || misses_nodes;

    struct output out;
    begin_document(&out, format_of_pairs(settings), is_simulated);
    bool shows_pairs = out.format == OUTPUT_TEXT && !settings->quiet && results->pair_count;
    if (shows_pairs && settings->quick)
        output_pairs(&out, results, &verdict);
    else if (shows_pairs)
        output_round_trips(&out, results, &verdict);
    output_summary(&out, head, results, totals);
    if (out.format != OUTPUT_TEXT)
        output_pairs(&out, results, &verdict);
    output_verdict(&out, &verdict);
    if (has_loss && !verdict.suspects.count)
        output_remark(&out, "Too little was lost to place it. More echoes (-c) may, and "
                            "'ubtools health' checks the counters.");
    output_end(&out);
    if (out.format == OUTPUT_CSV && misses_nodes)
        complain("some nodes are unreachable or share a GUID; 'ubtools health' names them");
    ubt_suspects_free(&verdict.suspects);
    return is_at_fault ? EXIT_AT_FAULT : EXIT_FINE;
}
