/*
 * Running rounds. All ranks work out the schedule by themselves. What follows it depends on the
 * results, which rank 0 has, so from then on that gives an order before each round.
 */
#include <ubtools/rounds.h>

#include "base/util.h"
#include "cluster/schedule.h"

#include <stdlib.h>

enum { RESULTS_A_BATCH = 4 };

/* Round trips that differ by less are put down to the hosts. */
#define SHARED_CORES_MARGIN_NS NS_PER_MS
#define SOFTWARE_MARGIN_NS (200 * NS_PER_US)
#define HARDWARE_MARGIN_NS (20 * NS_PER_US)

enum step { FINISH, AWAIT_RESULTS, RETRY };

struct order {
    enum step step;
    unsigned attempt, symptoms;
    struct ubt_pair pair;
};

/* What one rank hands in after a round. */
struct batch {
    uint64_t count;
    uint8_t results[];
};

struct run {
    const struct ubt_rounds_options *options;
    const struct ubt_pair_tester *tester;
    struct ubt_error *error;
    struct ubt_pair *pairs;
    size_t batch_size;
    struct batch *own_batch;
    uint8_t *batches;     /* all ranks', where results are kept */
    struct order *orders; /* one from each rank, of which only the first counts */

    /* These are right only where results are kept. */
    size_t awaited;           /* results of pairs that have been started */
    struct ubt_bad_pairs bad; /* to be tried in this attempt */
    size_t next_bad, retries;
    unsigned attempt;
    int64_t retrying_since_ns;
};

static int record_batch(struct run *run, const struct batch *batch)
{
    const struct ubt_pair_tester *tester = run->tester;
    for (size_t i = 0; i < MIN(batch->count, RESULTS_A_BATCH); i++, run->awaited--)
        if (tester->record(tester->context, batch->results + i * tester->result_size, run->error) <
            0)
            return -1;
    return 0;
}

static size_t fill_batch(struct run *run)
{
    const struct ubt_pair_tester *tester = run->tester;
    struct batch *batch = run->own_batch;
    batch->count = 0;
    while (batch->count < RESULTS_A_BATCH &&
           tester->take(tester->context, batch->results + batch->count * tester->result_size))
        batch->count++;
    /* Zeros at the end cost nothing to send. */
    memset(batch->results + batch->count * tester->result_size, 0,
           (RESULTS_A_BATCH - batch->count) * tester->result_size);
    return batch->count;
}

static int collect_results(struct run *run)
{
    const struct ubt_rounds_options *options = run->options;
    if (!options->ranks) {
        while (fill_batch(run))
            if (record_batch(run, run->own_batch) < 0)
                return -1;
        return 0;
    }
    fill_batch(run);
    if (ubt_ranks_gather(options->ranks, run->own_batch, run->batches, run->batch_size,
                         run->error) < 0)
        return -1;
    for (uint32_t rank = 0; options->cluster && rank < options->hosts; rank++)
        if (record_batch(run, (const void *)(run->batches + rank * run->batch_size)) < 0)
            return -1;
    return 0;
}

/* The round's pairs must be the run's own, since they are changed over in place. */
static int run_round(struct run *run, struct ubt_round round, double share)
{
    const struct ubt_rounds_options *options = run->options;
    if (options->watch &&
        options->watch(options->watch_context, round.attempt, share, run->error) < 0)
        return -1;
    for (int way = 0; way < (options->both_ways ? 2 : 1); way++) {
        run->awaited += round.count;
        if (run->tester->run(run->tester->context, &round, run->error) < 0 ||
            collect_results(run) < 0)
            return -1;
        for (struct ubt_pair *pair = run->pairs; pair < run->pairs + round.count; pair++)
            *pair = ubt_reversed_pair(*pair);
    }
    return 0;
}

static int run_schedule(struct run *run)
{
    const struct ubt_rounds_options *options = run->options;
    uint32_t rounds = count_rounds_of_run(options);
    for (uint32_t i = 0; i < rounds; i++) {
        size_t count = plan_round_of_run(options, i, run->pairs);
        if (run_round(run, (struct ubt_round){.pairs = run->pairs, .count = count},
                      (double)i / rounds) < 0)
            return -1;
    }
    return 0;
}

static bool may_retry(const struct run *run)
{
    const struct ubt_rounds_options *options = run->options;
    if (run->retries >= options->most_retries)
        return false;
    return !run->retries || !options->retrying_ns ||
           clock_ns(CLOCK_MONOTONIC) - run->retrying_since_ns < options->retrying_ns;
}

static int decide(struct run *run, struct order *order)
{
    bool is_attempt_over = run->next_bad == run->bad.count;
    if (is_attempt_over && !run->awaited && run->attempt < run->options->most_attempts &&
        may_retry(run)) {
        free(run->bad.items);
        run->bad = (struct ubt_bad_pairs){0};
        run->next_bad = 0;
        if (!run->attempt++)
            run->retrying_since_ns = clock_ns(CLOCK_MONOTONIC);
        if (ubt_pairs_to_retry(run->options->cluster, &run->bad, run->error) < 0)
            return -1;
    }
    order->attempt = run->attempt;
    if (run->next_bad < run->bad.count && may_retry(run)) {
        const struct ubt_bad_pair *bad = &run->bad.items[run->next_bad++];
        order->step = RETRY;
        order->pair = (struct ubt_pair){.from = bad->from, .target = bad->target};
        order->symptoms = bad->symptoms;
        run->retries++;
    } else {
        order->step = run->awaited ? AWAIT_RESULTS : FINISH;
    }
    return 0;
}

static int get_order(struct run *run, struct order *order)
{
    struct ubt_ranks *ranks = run->options->ranks;
    *order = (struct order){0};
    if ((!ranks || ubt_own_rank(ranks) == 0) && decide(run, order) < 0)
        return -1;
    if (!ranks)
        return 0;
    if (ubt_ranks_all_gather(ranks, order, run->orders, sizeof *order, run->error) < 0)
        return -1;
    *order = run->orders[0];
    return 0;
}

static int follow_orders(struct run *run)
{
    for (;;) {
        struct order order;
        if (get_order(run, &order) < 0)
            return -1;
        if (order.step == FINISH)
            return 0;
        run->pairs[0] = order.pair;
        double share = run->bad.count ? (double)run->next_bad / (double)run->bad.count : 1;
        struct ubt_round round = {.pairs = run->pairs,
                                  .count = order.step == RETRY ? 1 : 0,
                                  .attempt = order.attempt,
                                  .symptoms = order.symptoms};
        if (run_round(run, round, share) < 0)
            return -1;
    }
}

int ubt_run_rounds(const struct ubt_rounds_options *options, const struct ubt_pair_tester *tester,
                   struct ubt_error *error)
{
    NEED_ERROR(error);
    size_t batch_size =
        sizeof(struct batch) + roundup(RESULTS_A_BATCH * tester->result_size, sizeof(uint64_t));
    size_t gathered = options->ranks && options->cluster ? options->hosts : 1;
    struct run run = {.options = options,
                      .tester = tester,
                      .error = error,
                      .pairs = calloc(options->hosts + 1, sizeof *run.pairs),
                      .batch_size = batch_size,
                      .own_batch = calloc(1, batch_size),
                      .batches = calloc(gathered, batch_size),
                      .orders = calloc(options->hosts + 1, sizeof *run.orders)};
    int status = -1;
    if (!run.pairs || !run.own_batch || !run.batches || !run.orders)
        ubt_fail_memory(error);
    else if (run_schedule(&run) == 0)
        status = follow_orders(&run);
    if (status < 0 && options->ranks && ubt_ranks_check(options->ranks, NULL) == 0)
        ubt_ranks_fail(options->ranks, error);
    free(run.pairs);
    free(run.own_batch);
    free(run.batches);
    free(run.orders);
    free(run.bad.items);
    return status;
}

static int64_t rtt_margin(const struct ubt_ranks *ranks)
{
    for (uint32_t rank = 0; rank < ubt_rank_count(ranks); rank++)
        if (ubt_rank_at(ranks, rank)->shares_cores)
            return SHARED_CORES_MARGIN_NS;
    bool is_hardware = ubt_device_facts(ubt_ranks_device(ranks))->datapath == UBT_DATAPATH_URMA;
    return is_hardware ? HARDWARE_MARGIN_NS : SOFTWARE_MARGIN_NS;
}

struct ubt_cluster *ubt_cluster_of_ranks(const struct ubt_ranks *ranks,
                                         const struct ubt_fabric *plan, struct ubt_error *error)
{
    struct ubt_cluster *cluster = ubt_cluster_new(plan, rtt_margin(ranks), error);
    for (uint32_t rank = 0; cluster && rank < ubt_rank_count(ranks); rank++) {
        const char *name = ubt_rank_at(ranks, rank)->name;
        const char *host = ubt_rank_at(ranks, rank)->host;
        if (ubt_cluster_add_host(cluster, name, strcmp(name, host) != 0 ? host : NULL, error) < 0) {
            ubt_cluster_free(cluster);
            return NULL;
        }
    }
    return cluster;
}
