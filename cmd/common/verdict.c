#include "common/verdict.h"

#include <ubtools/snapshot.h>
#include <ubtools/topology.h>

#include "base/util.h"
#include "common/ranks.h"
#include "common/suspects.h"

static bool names_snapshot(const char *expect)
{
    g_autofree char *ns3_nodes = g_build_filename(expect, "node.csv", NULL);
    return ubt_parse_source_name(expect).kind != UBT_SOURCE_IN_PROCESS && ubt_is_snapshot(expect) &&
           !g_file_test(ns3_nodes, G_FILE_TEST_EXISTS);
}

struct ubt_source *open_routes(const char *expect, const struct source_settings *settings)
{
    if (!expect || !names_snapshot(expect))
        return NULL;
    return ubt_source_open(expect, &settings->options, NULL);
}

int add_routes(struct ubt_cluster *cluster, const struct ubt_fabric *plan, const char *expect,
               const struct source_settings *settings, struct ubt_error *error)
{
    struct ubt_source *snapshot = plan ? open_routes(expect, settings) : NULL;
    int status = snapshot ? ubt_cluster_read_routes(cluster, snapshot, plan, error) : 0;
    ubt_source_close(snapshot);
    return MIN(status, 0);
}

static struct ubt_fabric *read_plan(const char *expect, const struct source_settings *settings,
                                    struct ubt_error *error)
{
    struct ubt_source_name name = ubt_parse_source_name(expect);
    if (name.kind == UBT_SOURCE_IN_PROCESS)
        return ubt_topology_load_columns(name.argument, settings->options.columns, error);
    if (!names_snapshot(expect))
        return ubt_topology_load_columns(expect, settings->options.columns, error);
    struct ubt_source *snapshot = ubt_source_open(expect, &settings->options, error);
    struct ubt_fabric *plan = snapshot ? ubt_scan(snapshot, error) : NULL;
    ubt_source_close(snapshot);
    return plan;
}

int load_plan(const char *expect, const struct source_settings *settings, struct ubt_fabric **plan,
              struct ubt_error *error)
{
    *plan = expect ? read_plan(expect, settings, error) : NULL;
    return expect && !*plan ? -1 : 0;
}

struct ubt_ranks *join_ranks_with_plan(const struct end_settings *settings, const char *expect,
                                       struct ubt_fabric **plan, int *status)
{
    struct ubt_error error;
    int loaded = load_plan(expect, &settings->source, plan, &error);
    struct ubt_ranks *ranks = join_ranks(settings, *plan, status);
    if (!ranks || !expect)
        return ranks;
    if (loaded < 0 && ubt_own_rank(ranks) == 0)
        ubt_ranks_fail(ranks, &error);
    if (ubt_ranks_barrier(ranks, NULL) == 0)
        return ranks;
    *status = leave_ranks(ranks, EXIT_TROUBLE);
    return NULL;
}

int watch_rounds(void *context, unsigned attempt, double share, struct ubt_error *error)
{
    struct rounds_progress *progress = context;
    if (progress->ranks && ubt_own_rank(progress->ranks) != 0)
        return 0;
    /* Ranks watch for signals by themselves. */
    if (!progress->ranks && interrupted())
        return ubt_fail(error, UBT_ERR_IO, "interrupted before all pairs were tested");
    if (progress->end_ns && clock_ns(CLOCK_MONOTONIC) >= progress->end_ns)
        return ubt_fail(error, UBT_ERR_LIMIT, "the deadline came before all pairs were tested");
    const char *label = attempt ? "Trying bad pairs alone" : progress->label;
    if (label != progress->bar.label)
        progress_clear(&progress->bar);
    progress->bar.label = label;
    if (progress->label)
        progress_show(&progress->bar, share);
    return 0;
}

static int by_hosts(const void *a, const void *b)
{
    const struct ubt_bad_pair *first = a, *second = b;
    return COMPARE(ubt_pair_key((struct ubt_pair){.from = first->from, .target = first->target}),
                   ubt_pair_key((struct ubt_pair){.from = second->from, .target = second->target}));
}

void sort_bad_pairs(struct ubt_bad_pairs *bad)
{
    if (!bad->count)
        return;
    qsort(bad->items, bad->count, sizeof *bad->items, by_hosts);
    size_t kept = 1;
    for (size_t i = 1; i < bad->count; i++) {
        if (by_hosts(&bad->items[kept - 1], &bad->items[i]) == 0)
            bad->items[kept - 1].symptoms |= bad->items[i].symptoms;
        else
            bad->items[kept++] = bad->items[i];
    }
    bad->count = kept;
}

bool reach_verdict(struct verdict *verdict, struct ubt_cluster *cluster)
{
    struct ubt_error error;
    *verdict = (struct verdict){.cluster = cluster};
    if (ubt_find_suspects(cluster, &verdict->suspects, &error) < 0) {
        fail_with(&error);
        return false;
    }
    sort_bad_pairs(&verdict->suspects.bad);
    return true;
}

unsigned symptoms_of(const struct verdict *verdict, struct ubt_pair pair)
{
    const struct ubt_bad_pairs *bad = &verdict->suspects.bad;
    struct ubt_bad_pair wanted = {.from = pair.from, .target = pair.target};
    if (!bad->count)
        return 0;
    const struct ubt_bad_pair *found =
        bsearch(&wanted, bad->items, bad->count, sizeof wanted, by_hosts);
    return found ? found->symptoms : 0;
}

json_object *describe_pair(const struct ubt_cluster *cluster, struct ubt_pair pair)
{
    json_object *object = json_object_new_object();
    put_foreign_text(object, "from", ubt_cluster_host_name(cluster, pair.from));
    put_foreign_text(object, "target", ubt_cluster_host_name(cluster, pair.target));
    return object;
}

void output_verdict(struct output *out, const struct verdict *verdict)
{
    if (out->format != OUTPUT_CSV) {
        output_cluster_suspects(out, verdict->cluster, &verdict->suspects);
    } else if (verdict->suspects.count) {
        struct output aside;
        fflush(out->file);
        output_begin(&aside, stderr, OUTPUT_TEXT);
        output_cluster_suspects(&aside, verdict->cluster, &verdict->suspects);
        output_end(&aside);
    }
}
