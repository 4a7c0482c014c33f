/* The echo between all pairs: who the hosts are, how much is sent, and what is kept. */
#include <ubtools/all_pairs.h>

#include "base/array.h"
#include "base/names.h"
#include "base/util.h"
#include "cluster/coverage.h"
#include "cluster/pinger.h"
#include "cluster/schedule.h"
#include "fabric/node_order.h"

enum {
    USUAL_SIZE = 56,
    /* A rank's echoes are shared out among its pairs. Ranks send side by side. */
    ECHOES_A_RANK = 4096,
    LEAST_ECHOES = 16,
    MOST_ECHOES = 512,
    /* On soft-ub, one core sends them all. */
    SIMULATED_ECHOES = 1 << 19,
    MOST_SIMULATED_ECHOES = 64,
    /* For links that few pairs use. */
    EXTRA_ECHOES_A_RANK = 16384,
    EXTRA_SIMULATED_ECHOES = 1 << 22,

    MOST_PAIRS = 1 << 23,
    MOST_SIMULATED_PAIRS = 1 << 20,
    MOST_RETRIES = 1024,
};

/* Hosts that share few cores send fewer echoes than usual, rather than take much longer than this.
 */
#define USUAL_RUN_NS (15 * NS_PER_S)
#define RETRYING_NS (10 * NS_PER_S)

struct run {
    const struct ubt_all_pairs_options *options;
    struct ubt_all_pairs *results;
    uint32_t hosts;
    bool shares_cores; /* some ranks do */
    struct ubt_address *addresses;
    struct ubt_device *device;
    struct ubt_device *echo_device; /* on hardware, if the echo needs another than the rank's */
    struct pinger *pinger;

    bool counts_vary;
    uint32_t *counts; /* of echoes, for the pairs in their order; of ranks, only the first has it */
    size_t counted;   /* pairs that have been started */
};

static int take_endpoints(struct run *run, struct ubt_error *error)
{
    const struct ubt_fabric *fabric = run->options->fabric;
    const struct ubt_node **nodes = calloc(fabric->node_count + 1, sizeof(struct ubt_node *));
    if (!nodes)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < fabric->node_count; i++)
        if (!ubt_is_switch(fabric->nodes[i]) && ubt_number(&fabric->nodes[i]->values, UBT_CNA) > 0)
            nodes[run->hosts++] = fabric->nodes[i];
    qsort(nodes, run->hosts, sizeof(struct ubt_node *), by_node_name);
    run->device = run->options->device;
    run->results->cluster = ubt_cluster_new(run->options->plan, 0, error);
    int status = run->results->cluster ? 0 : -1;
    for (uint32_t i = 0; i < run->hosts && status >= 0; i++) {
        run->addresses[i] = ubt_cna_address((uint32_t)ubt_number(&nodes[i]->values, UBT_CNA));
        status = ubt_cluster_add_host(run->results->cluster, nodes[i]->name, NULL, error);
    }
    free(nodes);
    return MIN(status, 0);
}

/*
 * A kernel answers only at its host's main primary EID, and a bonding device's member must ask. So
 * a rank opens what it would ping itself with. Where the kernel knows of no such EID, as under
 * 'soft-ub exec', the rank's own device and address stay.
 */
static struct ubt_address find_responder(struct run *run)
{
    const struct ubt_device_facts *facts = ubt_device_facts(run->device);
    struct address_text eid = address_text(&facts->address);
    struct ubt_device_options options = {.name = "hw",
                                         .device = facts->name,
                                         .eid = facts->is_bonding ? NULL : eid.text,
                                         .sleeps = true,
                                         .echo_target = &facts->address};
    if (facts->datapath == UBT_DATAPATH_URMA && !facts->simulated)
        run->echo_device = ubt_device_open(&options, NULL);
    if (!run->echo_device || !ubt_device_facts(run->echo_device)->echo_responder.family)
        return facts->address;
    run->device = run->echo_device;
    return ubt_device_facts(run->device)->echo_responder;
}

static int take_ranks(struct run *run, struct ubt_error *error)
{
    struct ubt_ranks *ranks = run->options->ranks;
    run->hosts = ubt_rank_count(ranks);
    run->device = ubt_ranks_device(ranks);
    for (uint32_t rank = 0; rank < run->hosts; rank++)
        run->shares_cores |= ubt_rank_at(ranks, rank)->shares_cores;
    if (ubt_ranks_keeps_results(ranks)) {
        run->results->cluster = ubt_cluster_of_ranks(ranks, run->options->plan, error);
        if (!run->results->cluster)
            return -1;
    }
    struct ubt_address own = find_responder(run);
    return ubt_ranks_all_gather(ranks, &own, run->addresses, sizeof own, error);
}

static uint32_t usual_count(const struct run *run, uint32_t rounds)
{
    uint32_t count = MIN(MAX(ECHOES_A_RANK / rounds, LEAST_ECHOES), MOST_ECHOES);
    if (!run->options->ranks)
        count = MIN(MAX(SIMULATED_ECHOES / rounds / (run->hosts / 2), 1), MOST_SIMULATED_ECHOES);
    return count < MOST_ECHO_FLOWS ? count : count - count % MOST_ECHO_FLOWS;
}

/* Only rank 0 is sure to have the plan, so it decides whether pairs differ in their echoes. */
static int plan_counts(struct run *run, const struct ubt_rounds_options *rounds, uint32_t least,
                       struct ubt_error *error)
{
    const struct ubt_all_pairs_options *options = run->options;
    struct ubt_ranks *ranks = options->ranks;
    if (options->count)
        return 0;
    if (options->plan && (!ranks || ubt_own_rank(ranks) == 0)) {
        double most = ranks ? (double)EXTRA_ECHOES_A_RANK * run->hosts : EXTRA_SIMULATED_ECHOES;
        run->counts = share_out_echoes(rounds, least, most, error);
        if (!run->counts)
            return -1;
        run->counts_vary = true;
    }
    if (!ranks)
        return 0;
    bool *all = calloc(run->hosts, sizeof *all);
    if (!all)
        return ubt_fail_memory(error);
    int status = ubt_ranks_all_gather(ranks, &run->counts_vary, all, sizeof *all, error);
    run->counts_vary = all[0];
    free(all);
    return status;
}

/* Rank 0 tells both ends of each pair their count. */
static int ping_round_of_ranks(struct run *run, const struct ubt_round *round,
                               const uint32_t *counts, struct ubt_error *error)
{
    uint32_t *told = calloc(2 * (size_t)run->hosts, sizeof *told);
    if (!told)
        return ubt_fail_memory(error);
    uint32_t *heard = told + run->hosts;
    for (size_t i = 0; counts && i < round->count; i++)
        told[round->pairs[i].from] = told[round->pairs[i].target] = counts[i];
    int status = ubt_ranks_all_to_all(run->options->ranks, told, heard, sizeof *told, error);
    /* A rank starts only its own pair. */
    for (size_t i = 0; i < round->count; i++)
        told[i] = heard[0];
    if (status == 0)
        status = ping_round(run->pinger, round, told, error);
    free(told);
    return status;
}

static int run_round(void *context, const struct ubt_round *round, struct ubt_error *error)
{
    struct run *run = context;
    if (!run->counts_vary || round->attempt || !round->count)
        return ping_round(run->pinger, round, NULL, error);
    const uint32_t *counts = run->counts ? run->counts + run->counted : NULL;
    run->counted += round->count;
    if (run->options->ranks)
        return ping_round_of_ranks(run, round, counts, error);
    return ping_round(run->pinger, round, counts, error);
}

static bool take_result(void *context, void *result)
{
    return take_echo_result(((struct run *)context)->pinger, result);
}

static int record_result(void *context, const void *bytes, struct ubt_error *error)
{
    const struct run *run = context;
    struct ubt_all_pairs *results = run->results;
    const struct echo_result *result = bytes;
    struct ubt_pinged_pair *pair = result->pair.attempt
                                       ? PUSH(results->retries, results->retry_count)
                                       : PUSH(results->pairs, results->pair_count);
    if (!pair)
        return ubt_fail_memory(error);
    *pair = result->pair;
    if (*result->failure)
        pair->failure = strndup(result->failure, sizeof result->failure);
    bool is_all_late = pair->late && !pair->received;
    for (uint32_t i = 0; i < result->flow_count; i++) {
        struct ubt_pair_test test = {.from = pair->hosts.from,
                                     .target = pair->hosts.target,
                                     .attempt = pair->attempt,
                                     .failed = *result->failure || pair->corrupted || is_all_late,
                                     .sent = result->flows[i].sent,
                                     .lost = result->flows[i].lost,
                                     .least_rtt_ns = result->flows[i].least_rtt_ns};
        /* A busy host may have delayed all of a flow's few echoes, but hardly all of the pair's. */
        if (run->shares_cores && test.sent < TELLING_ECHOES)
            test.least_rtt_ns = pair->rtt.spread.min;
        if (ubt_cluster_add_test(results->cluster, &test, error) < 0)
            return -1;
    }
    return 0;
}

static int ping_rounds(struct run *run, struct ubt_error *error)
{
    const struct ubt_all_pairs_options *options = run->options;
    bool is_real = options->ranks;
    if (run->hosts < 2)
        return 0;
    struct ubt_rounds_options rounds = {
        .ranks = options->ranks,
        .cluster = run->results->cluster,
        .hosts = run->hosts,
        .schedule = options->quick ? UBT_ONE_ROUND : UBT_ALL_PAIRS,
        .most_rounds = (is_real ? MOST_PAIRS : MOST_SIMULATED_PAIRS) / (run->hosts / 2),
        .most_attempts = is_real ? 2 : 1,
        .most_retries = MOST_RETRIES,
        .retrying_ns = is_real ? RETRYING_NS : 0, /* a simulation gives the same on any machine */
        .watch = options->watch,
        .watch_context = options->watch_context};
    run->results->rounds = count_rounds_of_run(&rounds);
    struct pinger_options pinging = {
        .device = run->device,
        .ranks = options->ranks,
        .addresses = run->addresses,
        .count = options->count ? options->count : usual_count(run, run->results->rounds),
        .size = options->size ? options->size : USUAL_SIZE,
        .timeout_ns = options->timeout_ns ? options->timeout_ns : NS_PER_S};
    if (is_real && !options->count)
        pinging.test_ns = USUAL_RUN_NS / run->results->rounds;
    if (pinging.count > UBT_MOST_PAIR_ECHOES)
        return ubt_fail(error, UBT_ERR_LIMIT, "a pair takes %d echoes at most",
                        UBT_MOST_PAIR_ECHOES);
    if (options->routes && rounds.cluster &&
        ubt_cluster_read_routes(rounds.cluster, options->routes,
                                options->fabric ? options->fabric : options->plan, error) < 0)
        return -1;
    if (plan_counts(run, &rounds, pinging.count, error) < 0)
        return -1;
    pinging.counts_vary = run->counts_vary;
    run->pinger = pinger_new(&pinging, error);
    if (!run->pinger)
        return -1;
    struct ubt_pair_tester tester = {.context = run,
                                     .result_size = sizeof(struct echo_result),
                                     .run = run_round,
                                     .take = take_result,
                                     .record = record_result};
    return ubt_run_rounds(&rounds, &tester, error);
}

static int by_hosts(const void *a, const void *b)
{
    struct ubt_pair first = ((const struct ubt_pinged_pair *)a)->hosts;
    struct ubt_pair second = ((const struct ubt_pinged_pair *)b)->hosts;
    return COMPARE(ubt_pair_key(first), ubt_pair_key(second));
}

static void sort_results(struct ubt_all_pairs *results)
{
    if (!results->pair_count)
        return;
    qsort(results->pairs, results->pair_count, sizeof *results->pairs, by_hosts);
    /* A pair's attempts were recorded in their order, so the latest stays. */
    for (size_t i = 0; i < results->retry_count; i++) {
        struct ubt_pinged_pair *pair = bsearch(&results->retries[i], results->pairs,
                                               results->pair_count, sizeof *pair, by_hosts);
        if (pair)
            pair->retry = &results->retries[i];
    }
}

int ubt_ping_all_pairs(const struct ubt_all_pairs_options *options, struct ubt_all_pairs *results,
                       struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_ranks *ranks = options->ranks;
    size_t most_hosts = ranks ? ubt_rank_count(ranks) : options->fabric->node_count;
    struct run run = {.options = options,
                      .results = results,
                      .addresses = calloc(most_hosts + 1, sizeof *run.addresses)};
    *results = (struct ubt_all_pairs){0};
    int status = -1;
    if (!run.addresses)
        ubt_fail_memory(error);
    else
        status = ranks ? take_ranks(&run, error) : take_endpoints(&run, error);
    if (status == 0)
        status = ping_rounds(&run, error);
    if (status < 0 && ranks && ubt_ranks_check(ranks, NULL) == 0)
        ubt_ranks_fail(ranks, error);
    pinger_free(run.pinger);
    ubt_device_close(run.echo_device);
    free(run.addresses);
    free(run.counts);
    sort_results(results);
    return status;
}

void ubt_all_pairs_free(struct ubt_all_pairs *results)
{
    for (size_t i = 0; i < results->pair_count; i++)
        free(results->pairs[i].failure);
    for (size_t i = 0; i < results->retry_count; i++)
        free(results->retries[i].failure);
    free(results->pairs);
    free(results->retries);
    ubt_cluster_free(results->cluster);
    *results = (struct ubt_all_pairs){0};
}
