/* --all on MindCluster's ping results, which sends nothing. */
#include "base/util.h"
#include "common/suspects.h"
#include "common/verdict.h"
#include "ubping/ubping.h"

static void output_pairs(struct output *out, const struct verdict *verdict)
{
    static const struct column columns[] = {{"from", "FROM"},         {"target", "TARGET"},
                                            {"loss_percent", "LOST"}, {"rtt_ns.min", "RTT MIN"},
                                            {"bad", "BAD"},           {0}};
    output_table(out, "pairs", NULL, columns);
    for (size_t i = 0; i < ubt_cluster_pair_count(verdict->cluster); i++) {
        struct ubt_pair pair;
        struct ubt_pair_figures figures =
            ubt_cluster_pair(verdict->cluster, i, &pair.from, &pair.target);
        json_object *item = describe_pair(verdict->cluster, pair);
        put_real(item, "loss_percent", 100 * figures.loss);
        put_real(put_object(item, "rtt_ns"), "min", figures.rtt_ns);
        unsigned symptoms = symptoms_of(verdict, pair);
        put_bool(item, "bad", symptoms);
        if (symptoms)
            put_symptoms(item, symptoms);
        output_item(out, item);
    }
}

static int report(const struct settings *settings, const struct verdict *verdict)
{
    static const struct column lines[] = {
        {"endpoints", "Endpoints"}, {"tested_pairs", "Pairs"}, {0}};
    json_object *summary = json_object_new_object();
    put_count(summary, "endpoints", ubt_cluster_host_count(verdict->cluster));
    put_count(summary, "tested_pairs", verdict->suspects.pairs);
    struct output out;
    begin_document(&out, format_of_pairs(settings), false);
    output_members(&out, summary, lines);
    if (out.format != OUTPUT_TEXT)
        output_pairs(&out, verdict);
    output_verdict(&out, verdict);
    output_end(&out);
    return verdict->suspects.count ? EXIT_AT_FAULT : EXIT_FINE;
}

int judge_ping_results(const struct settings *settings, const char *path)
{
    struct ubt_error error;
    struct ubt_fabric *plan;
    if (load_plan(settings->expect, &settings->ends.source, &plan, &error) < 0)
        return fail_with(&error);
    int status = EXIT_TROUBLE;
    struct verdict verdict = {0};
    struct ubt_cluster *cluster = ubt_cluster_new(plan, 0, &error);
    if (!cluster || ubt_read_ping_results(cluster, path, &error) < 0 ||
        add_routes(cluster, plan, settings->expect, &settings->ends.source, &error) < 0)
        status = fail_with(&error);
    else if (reach_verdict(&verdict, cluster))
        status = report(settings, &verdict);
    ubt_suspects_free(&verdict.suspects);
    ubt_cluster_free(cluster);
    ubt_fabric_free(plan);
    return status;
}
