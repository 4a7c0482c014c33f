/* --pattern pairs, ring and incast in the flow model. */
#include "base/util.h"
#include "ubperf/modelled.h"
#include "ubperf/pairs.h"

/* Each direction of each pair is a row of the report. */
enum { MOST_RESULTS = 1 << 16 };

struct run {
    const struct settings *settings;
    struct modelled *modelled;
    GPtrArray *results;
    GArray *bad_pairs;
    double least_rate;
    GHashTable *limits; /* of the pairs that have that rate: the ends of their links */
    uint32_t limit;     /* one of those */
};

static struct size_result figures_of(const struct test *test, const struct ubt_modelled_pair *pair)
{
    double seconds = (double)test->duration_ns / NS_PER_S;
    double operations = pair->bits_per_second * seconds / 8 / (double)test->size;
    if (test->count) {
        operations = (double)(test->count * test->flows * (1 + test->both_directions));
        seconds = 8 * operations * (double)test->size / pair->bits_per_second;
    }
    struct size_result result = {.outcome = {.size = test->size,
                                             .depth = test->depth,
                                             .operations = (uint64_t)fmin(operations, 1e18),
                                             .elapsed_ns = (uint64_t)fmin(1e9 * seconds, 1e18),
                                             .bits_per_second = (uint64_t)pair->bits_per_second,
                                             .spread = NAN}};
    /* Under load a round trip depends on queues, which the model lacks. */
    if (test->latency) {
        result.limited_rtt_ns = llround(pair->rtt_ns);
        result.rtt = ubt_times_of_samples(&result.limited_rtt_ns, 1);
    }
    return result;
}

static void judge_pair(struct run *run, struct ubt_pair hosts, const struct ubt_modelled_pair *pair)
{
    const struct ubt_modelled_job *job = run->modelled->job;
    struct ubt_bad_pair bad = {.from = hosts.from, .target = hosts.target};
    if (pair->bits_per_second < 1)
        bad.symptoms = UBT_SYMPTOM_FAILURE;
    else if (pair->limit != UBT_NO_LINK && ubt_is_weak_link(job, pair->limit))
        bad.symptoms = UBT_SYMPTOM_BANDWIDTH;
    if (bad.symptoms)
        g_array_append_val(run->bad_pairs, bad);
    if (pair->limit == UBT_NO_LINK || 0.99 * pair->bits_per_second > run->least_rate)
        return;
    if (pair->bits_per_second < 0.99 * run->least_rate) {
        g_hash_table_remove_all(run->limits);
        run->least_rate = pair->bits_per_second;
        run->limit = pair->limit;
    }
    struct ubt_port *far = ubt_far_end(ubt_port_of_link(job, pair->limit));
    g_hash_table_add(run->limits, ubt_heads_link(far) ? far : ubt_far_end(far));
}

static int model_round(struct run *run, const struct ubt_round *round, struct ubt_error *error)
{
    const struct settings *settings = run->settings;
    g_autofree struct ubt_modelled_pair *pairs = g_new(struct ubt_modelled_pair, round->count + 1);
    size_t first = run->results->len;
    for (size_t i = 0; i < round->count; i++) {
        struct pair_result *result = g_malloc0(pair_result_size(settings));
        result->hosts = round->pairs[i];
        g_ptr_array_add(run->results, result);
    }
    for (size_t size = 0; size < settings->size_count; size++) {
        struct test test = test_of_size(settings, settings->sizes[size]);
        struct ubt_pair_traffic traffic = {.size = test.size,
                                           .depth = (uint32_t)test.depth,
                                           .flows = (uint32_t)test.flows,
                                           .is_sprayed = test.spray,
                                           .is_read = test.op == UBT_READ,
                                           .is_two_way = test.both_directions,
                                           .most_rate = (double)test.rate};
        if (ubt_model_round(run->modelled->job, round, &traffic, pairs, error) < 0)
            return -1;
        for (size_t i = 0; i < round->count; i++) {
            struct pair_result *result = run->results->pdata[first + i];
            if (pairs[i].bits_per_second < 1)
                g_strlcpy(result->failure, "the routes do not lead there and back",
                          sizeof result->failure);
            else if (result->size_count == size)
                result->sizes[result->size_count++] = figures_of(&test, &pairs[i]);
            if (size == judged_size(settings))
                judge_pair(run, result->hosts, &pairs[i]);
        }
    }
    return 0;
}

static int model_rounds(struct run *run, struct ubt_error *error)
{
    enum ubt_schedule schedule = schedule_of(run->settings);
    uint32_t hosts = run->modelled->job->rank_count;
    if (schedule == UBT_ALL_PAIRS &&
        (uint64_t)hosts * (hosts - 1) * run->settings->size_count > MOST_RESULTS)
        return ubt_fail(
            error, UBT_ERR_LIMIT,
            "all pairs of %u ranks make more than %d results; choose some with --nodes, "
            "or one round with --quick",
            hosts, MOST_RESULTS);
    g_autofree struct ubt_pair *pairs = g_new(struct ubt_pair, hosts + 1);
    for (uint32_t number = 0; number < ubt_round_count(schedule, hosts); number++) {
        struct ubt_round round = {.pairs = pairs,
                                  .count = ubt_plan_round(schedule, hosts, number, pairs)};
        if (model_round(run, &round, error) < 0)
            return -1;
        if (!tests_both_ways(run->settings))
            continue;
        for (size_t i = 0; i < round.count; i++)
            pairs[i] = ubt_reversed_pair(pairs[i]);
        if (model_round(run, &round, error) < 0)
            return -1;
    }
    return 0;
}

static int report(struct run *run, json_object *head)
{
    struct modelled *modelled = run->modelled;
    const struct ubt_modelled_job *job = modelled->job;
    struct limit limit = {.link = run->limit, .count = g_hash_table_size(run->limits)};
    put_limit(head, job, limit);
    modelled->limit_remark = tell_limit(job, limit);
    modelled->suspects.pairs = run->results->len / (tests_both_ways(run->settings) ? 2 : 1);
    struct ubt_device_facts facts = {
        .name = "model", .simulated = job->fabric->simulated, .line_rate = NAN};
    return report_modelled_pairs(run->settings, &facts, modelled, run->bad_pairs, run->results,
                                 head);
}

int model_pairs(const struct settings *settings, struct modelled *modelled, json_object *head)
{
    struct ubt_error error;
    struct run run = {.settings = settings,
                      .modelled = modelled,
                      .results = g_ptr_array_new_with_free_func(g_free),
                      .bad_pairs = g_array_new(false, false, sizeof(struct ubt_bad_pair)),
                      .least_rate = INFINITY,
                      .limits = g_hash_table_new(NULL, NULL),
                      .limit = UBT_NO_LINK};
    int status;
    if (model_rounds(&run, &error) < 0 ||
        ubt_find_job_suspects(modelled->job, &modelled->suspects, &error) < 0) {
        json_object_put(head);
        status = fail_with(&error);
    } else {
        status = report(&run, head);
    }
    g_ptr_array_unref(run.results);
    g_array_unref(run.bad_pairs);
    g_hash_table_unref(run.limits);
    return status;
}
