/* --all: the echo between all pairs, of a launcher's ranks or of soft-ub's endpoints. */
#include "base/util.h"
#include "common/ranks.h"
#include "ubping/all_report.h"

/* Returns false if the run ended early. Without ranks, `error` then says why. */
static bool ping_pairs(const struct settings *settings, struct ubt_all_pairs_options options,
                       struct ubt_all_pairs *results, struct ubt_error *error)
{
    struct rounds_progress progress = {.label = "Pinging", .ranks = options.ranks};
    if (settings->deadline_ns)
        progress.end_ns = clock_ns(CLOCK_MONOTONIC) + settings->deadline_ns;
    options.quick = settings->quick;
    options.count = (uint32_t)settings->count;
    options.size = (uint32_t)settings->size;
    options.timeout_ns = settings->timeout_ns;
    options.watch = watch_rounds;
    options.watch_context = &progress;
    int status = ubt_ping_all_pairs(&options, results, error);
    progress_clear(&progress.bar);
    return status == 0;
}

int ping_all_ranks(const struct settings *settings)
{
    int status = EXIT_TROUBLE;
    struct ubt_fabric *plan;
    struct ubt_ranks *ranks =
        join_ranks_with_plan(&settings->ends, settings->expect, &plan, &status);
    if (ranks) {
        struct ubt_all_pairs results;
        struct ubt_all_pairs_options options = {.ranks = ranks, .plan = plan};
        if (plan && ubt_ranks_keeps_results(ranks))
            options.routes = open_routes(settings->expect, &settings->ends.source);
        ping_pairs(settings, options, &results, NULL);
        ubt_source_close(options.routes);
        status = EXIT_FINE;
        if (ubt_ranks_reports(ranks) && results.cluster) {
            json_object *head = json_object_new_object();
            describe_ranks(ranks, head);
            status = report_all_pairs(settings, &results, head,
                                      ubt_device_facts(ubt_ranks_device(ranks))->simulated);
        }
        status = leave_ranks(ranks, status);
        ubt_all_pairs_free(&results);
    }
    ubt_fabric_free(plan);
    return status;
}

/* Nodes that have a name and that discovery does not reach take no part, which must be said. */
static void put_unreachable(json_object *head, const struct settings *settings,
                            const struct ubt_fabric *fabric, const struct ubt_fabric *named)
{
    enum { MOST_FOR_PEOPLE = 8 };
    json_object *names = put_array(head, "unreachable");
    size_t count = 0;
    for (size_t i = 0; i < named->node_count; i++) {
        const struct ubt_node *node = ubt_counterpart(fabric, named->nodes[i]);
        if (node && node->presence == UBT_OBSERVED)
            continue;
        if (count++ < MOST_FOR_PEOPLE || settings->ends.source.json)
            append(names, json_object_new_string(named->nodes[i]->name));
    }
    put_count(head, "unreachable_count", count);
}

static void put_duplicates(json_object *head, const struct ubt_fabric *fabric)
{
    json_object *names = put_array(head, "duplicate_guid");
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (node->duplicated || ubt_has(&node->values, UBT_SHARED_GUID))
            append(names, json_object_new_string(node->name));
    }
}

static int ping_endpoints(const struct settings *settings, const struct ends *ends,
                          const struct ubt_fabric *plan, const struct ubt_fabric *named)
{
    struct ubt_all_pairs_options options = {.device = ends->device,
                                            .fabric = ends->fabric,
                                            .plan = plan ? plan : ends->fabric,
                                            .routes = ends->source};
    struct ubt_all_pairs results;
    struct ubt_error error;
    bool is_complete = ping_pairs(settings, options, &results, &error);
    int status = EXIT_TROUBLE;
    if (is_complete || results.pair_count) {
        json_object *head = json_object_new_object();
        put_bool(head, "complete", is_complete);
        if (!is_complete)
            put_foreign_text(head, "ended", error.message);
        put_unreachable(head, settings, ends->fabric, named);
        put_duplicates(head, ends->fabric);
        status = report_all_pairs(settings, &results, head, true);
    }
    ubt_all_pairs_free(&results);
    return is_complete ? status : fail_with(&error);
}

int ping_all_endpoints(const struct settings *settings, const struct ends *ends)
{
    struct ubt_error error;
    struct ubt_fabric *plan;
    if (load_plan(settings->expect, &settings->ends.source, &plan, &error) < 0)
        return fail_with(&error);
    struct ubt_fabric *named = ubt_named_nodes(ends->source, &error);
    int status = named ? ping_endpoints(settings, ends, plan, named) : fail_with(&error);
    ubt_fabric_free(named);
    ubt_fabric_free(plan);
    return status;
}
