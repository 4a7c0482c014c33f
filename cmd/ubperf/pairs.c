/* --pattern pairs, ring and incast under a launcher: the rounds, and how long they take. */
#include "ubperf/pairs.h"

#include "base/util.h"
#include "common/ranks.h"
#include "common/verdict.h"
#include "ubperf/pair_test.h"

enum { MOST_ATTEMPTS = 2, MOST_RETRIES = 256, RETRIES_IN_TIME = 4 };

/* Without --time, all tests together are to take about so long. */
#define USUAL_RUN_NS (15 * NS_PER_S)
#define SHORTEST_TEST_NS (100 * NS_PER_MS)
#define RETRYING_NS (10 * NS_PER_S)
/* A test that stalls ends by itself, so an exchange may wait long for a rank that is alive. */
#define SLACK_NS (120 * NS_PER_S)
#define COUNTED_TEST_NS (NS_PER_S * 24 * 3600)

struct run {
    struct pair_tester tester;
    struct ubt_cluster *cluster;
    struct pair_result *latest; /* of this rank */
    bool has_latest;
    GPtrArray *results;
};

size_t judged_size(const struct settings *settings)
{
    size_t judged = 0;
    for (size_t i = 1; i < settings->size_count; i++)
        if ((settings->sizes[i] < settings->sizes[judged]) == settings->test.latency)
            judged = i;
    return judged;
}

int add_to_cluster(struct ubt_cluster *cluster, const struct settings *settings,
                   const struct pair_result *result, struct ubt_error *error)
{
    struct ubt_pair_test test = {.from = result->hosts.from,
                                 .target = result->hosts.target,
                                 .attempt = result->attempt,
                                 .failed = *result->failure};
    for (size_t i = 0; i < result->size_count; i++) {
        const struct size_result *size = &result->sizes[i];
        test.failed |= size->outcome.corrupted > 0;
        test.packets += size->packets;
        test.retransmissions += size->outcome.retransmitted;
        if (settings->test.mode == UBT_UM) {
            test.sent += MAX(size->outcome.operations, size->outcome.lost);
            test.lost += size->outcome.lost;
        }
    }
    if (judged_size(settings) < result->size_count) {
        const struct size_result *size = &result->sizes[judged_size(settings)];
        test.cpu_wait = size->cpu_wait;
        if (settings->test.latency)
            test.least_rtt_ns = size->rtt.spread.min;
        else
            test.bits_per_second = (double)size->outcome.bits_per_second;
    }
    return ubt_cluster_add_test(cluster, &test, error);
}

static int run_round(void *context, const struct ubt_round *round, struct ubt_error *error)
{
    struct run *run = context;
    int results = round->count ? test_round(&run->tester, round, run->latest, error) : 0;
    run->has_latest = results > 0;
    return MIN(results, 0);
}

static bool take_result(void *context, void *result)
{
    struct run *run = context;
    if (!run->has_latest)
        return false;
    memcpy(result, run->latest, pair_result_size(run->tester.settings));
    run->has_latest = false;
    return true;
}

static int record_result(void *context, const void *result, struct ubt_error *error)
{
    struct run *run = context;
    size_t size = pair_result_size(run->tester.settings);
    g_ptr_array_add(run->results, memcpy(g_malloc(size), result, size));
    return add_to_cluster(run->cluster, run->tester.settings, result, error);
}

enum ubt_schedule schedule_of(const struct settings *settings)
{
    if (settings->pattern == PATTERN_RING)
        return UBT_RING;
    if (settings->pattern == PATTERN_INCAST)
        return UBT_INCAST;
    return settings->quick ? UBT_ONE_ROUND : UBT_ALL_PAIRS;
}

/* A link can be slow in one direction only. */
bool tests_both_ways(const struct settings *settings)
{
    return settings->pattern == PATTERN_PAIRS && !settings->test.both_directions &&
           !settings->test.latency;
}

/* Shortens the default time for many rounds, and allows for a long one. */
static void plan_time(struct settings *settings, struct ubt_rounds_options *rounds)
{
    struct test *test = &settings->test;
    int64_t tests_a_round = (int64_t)settings->size_count * (rounds->both_ways ? 2 : 1);
    int64_t tests = tests_a_round * ubt_round_count(rounds->schedule, rounds->hosts);
    if (!settings->chose_time && !test->count)
        test->duration_ns = CLAMP(USUAL_RUN_NS / tests, SHORTEST_TEST_NS, test->duration_ns);
    int64_t test_ns = MIN(test->duration_ns + MAX(test->warmup_ns, 0), 365 * COUNTED_TEST_NS);
    rounds->retrying_ns =
        MAX(RETRYING_NS, RETRIES_IN_TIME * tests_a_round * MIN(test_ns, COUNTED_TEST_NS));
    ubt_ranks_set_patience(rounds->ranks, SLACK_NS + (test->count ? COUNTED_TEST_NS : 2 * test_ns));
}

static int check_memory(const struct run *run, struct ubt_error *error)
{
    const struct settings *settings = run->tester.settings;
    uint32_t senders = ubt_rank_count(run->tester.ranks) - 1;
    for (size_t i = 0; settings->pattern == PATTERN_INCAST && i < settings->size_count; i++) {
        struct test test = pair_test_of_size(&run->tester, settings->sizes[i]);
        if (senders * memory_needed(&test, false) > MOST_OWN_MEMORY)
            return ubt_fail(error, UBT_ERR_LIMIT,
                            "for %u senders the first rank would need more than 8 GiB of memory; "
                            "lower --size, --depth or --flows",
                            senders);
    }
    return 0;
}

static int prepare(struct run *run, struct settings *settings, const struct ubt_fabric *plan,
                   struct ubt_error *error)
{
    struct ubt_ranks *ranks = run->tester.ranks;
    const struct ubt_device *device = ubt_ranks_device(ranks);
    bool is_hardware = ubt_device_facts(device)->datapath == UBT_DATAPATH_URMA;
    if ((is_hardware && fit_to_device(settings, device, error) < 0) || check_memory(run, error) < 0)
        return -1;
    if (!ubt_ranks_keeps_results(ranks))
        return 0;
    run->cluster = ubt_cluster_of_ranks(ranks, plan, error);
    if (!run->cluster)
        return -1;
    return add_routes(run->cluster, plan, settings->expect, &settings->ends.source, error);
}

/* If it fails, the ranks know why. */
static void measure(struct run *run, struct settings *settings)
{
    struct ubt_ranks *ranks = run->tester.ranks;
    struct rounds_progress progress = {.label = "Measuring", .ranks = ranks};
    struct ubt_rounds_options rounds = {.ranks = ranks,
                                        .cluster = run->cluster,
                                        .hosts = ubt_rank_count(ranks),
                                        .schedule = schedule_of(settings),
                                        .both_ways = tests_both_ways(settings),
                                        .most_attempts = MOST_ATTEMPTS,
                                        .most_retries = MOST_RETRIES,
                                        .watch = watch_rounds,
                                        .watch_context = &progress};
    struct ubt_pair_tester tester = {.context = run,
                                     .result_size = pair_result_size(settings),
                                     .run = run_round,
                                     .take = take_result,
                                     .record = record_result};
    plan_time(settings, &rounds);
    ubt_run_rounds(&rounds, &tester, NULL);
    progress_clear(&progress.bar);
}

int run_pairs(struct settings *settings, struct ubt_ranks *ranks, const struct ubt_fabric *plan)
{
    struct ubt_error error;
    struct run run = {.tester = {.settings = settings, .ranks = ranks},
                      .latest = g_malloc(pair_result_size(settings)),
                      .results = g_ptr_array_new_with_free_func(g_free)};
    if (prepare(&run, settings, plan, &error) < 0)
        ubt_ranks_fail(ranks, &error);
    else
        measure(&run, settings);
    int status = EXIT_FINE;
    if (ubt_ranks_reports(ranks) && run.cluster) {
        json_object *head = json_object_new_object();
        describe_ranks(ranks, head);
        status = report_pairs(settings, ubt_device_facts(ubt_ranks_device(ranks)), run.cluster,
                              run.results, head);
    }
    g_ptr_array_unref(run.results);
    g_free(run.latest);
    ubt_cluster_free(run.cluster);
    return status;
}
