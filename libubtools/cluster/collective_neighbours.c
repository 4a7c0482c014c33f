/* After a collective, in which all wait for the slowest: tests in which nobody waits. */
#include "cluster/collective_run.h"

#include <ubtools/rounds.h>

#include "base/cpu_wait.h"
#include "base/util.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_ROUNDS = 8, MOST_ATTEMPTS = 2, MOST_RETRIES = 32 };
#define TEST_NS (100 * NS_PER_MS)

struct result {
    struct ubt_neighbour figures;
    unsigned attempt;
    double cpu_wait;
};

struct tester {
    struct ubt_collective_run *run;
    struct ubt_cluster *cluster;
    struct result result;
    bool has_result;
    size_t recorded; /* of the run's neighbours */
};

static struct peer *own_target(const struct peers *peers, const struct ubt_round *round)
{
    for (const struct ubt_pair *pair = round->pairs; pair < round->pairs + round->count; pair++)
        for (uint32_t i = 0; pair->from == peers->rank && i < peers->count; i++)
            if (peers->items[i].rank == pair->target)
                return &peers->items[i];
    return NULL;
}

/* More writes are opened only as others complete, so that a slow path is soon drained. */
static int write_for_a_while(struct ubt_collective_run *run, struct peer *peer,
                             double *bits_per_second, struct ubt_error *error)
{
    struct ubt_device *device = run->peers.device;
    uint64_t completed_before = peer->completed_tests;
    int64_t start_ns = run->heard_ns = ubt_now(device);
    uint64_t completed = 0;
    run->peers.pace = (struct pace){.start_ns = start_ns};
    while (!peer->outcome) {
        bool goes_on = !completed || ubt_now(device) - start_ns < TEST_NS;
        while (goes_on && peer->open_tests < MIN(completed + 1, CHUNKS_IN_FLIGHT) &&
               is_within_rate(&run->peers))
            if (post_test_write(peer, error) < 0)
                return -1;
        if (!peer->open_tests && !goes_on && is_within_rate(&run->peers))
            break;
        int status = await_completions(run, error);
        if (status < 0)
            return -1;
        if (status == 0)
            peer->outcome = UBT_ACK_TIMEOUT;
        completed = peer->completed_tests - completed_before;
    }
    double bits = peer->outcome ? 0 : 8.0 * (double)completed * run->peers.slot_bytes;
    *bits_per_second = bits * 1e9 / (double)MAX(ubt_now(device) - start_ns, 1);
    return 0;
}

/* A first attempt also counts the packets of the collective. */
static int test_peer(struct ubt_collective_run *run, struct peer *peer, struct result *result,
                     struct ubt_error *error)
{
    struct ubt_neighbour *figures = &result->figures;
    uint64_t packets_before = result->attempt ? peer->packets : 0;
    uint64_t resent_before = result->attempt ? ubt_queue_retransmitted(peer->queue) : 0;
    *figures = (struct ubt_neighbour){.from = run->peers.rank, .to = peer->rank};
    if (write_for_a_while(run, peer, &figures->bits_per_second, error) < 0)
        return -1;
    figures->outcome = peer->outcome;
    if (ubt_device_facts(run->peers.device)->counts_retransmissions) {
        figures->packets = peer->packets - packets_before;
        figures->retransmitted = ubt_queue_retransmitted(peer->queue) - resent_before;
    }
    return 0;
}

/* This rank writes to `peer`, or with NULL only receives. */
static int take_turn(struct tester *tester, struct peer *peer, struct ubt_error *error)
{
    struct ubt_collective_run *run = tester->run;
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t waited_ns = cpu_wait_ns();
    if (peer && test_peer(run, peer, &tester->result, error) < 0)
        return -1;
    if (ubt_ranks_barrier(run->ranks, error) < 0)
        return -1;
    double cpu_wait =
        (double)(cpu_wait_ns() - waited_ns) / (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
    double *cpu_waits = gather_from_ranks(run, &cpu_wait, sizeof cpu_wait, error);
    if (!cpu_waits)
        return -1;
    if (peer) {
        tester->result.cpu_wait = fmin(fmax(cpu_wait, cpu_waits[peer->rank]), 1);
        tester->has_result = true;
    }
    free(cpu_waits);
    return 0;
}

/*
 * A rank's data would hold up its acknowledgements, and so slow the rank that writes to it. In a
 * round of the whole ring the even ranks therefore go first, then the odd ones, then one left over.
 */
static int run_round(void *context, const struct ubt_round *round, struct ubt_error *error)
{
    struct tester *tester = context;
    const struct peers *peers = &tester->run->peers;
    struct peer *peer = own_target(peers, round);
    uint32_t turns = 1, own_turn = 0;
    if (round->count == peers->ranks) {
        turns = 2 + peers->ranks % 2;
        own_turn = peers->rank == peers->ranks - 1 ? turns - 1 : peers->rank % 2;
    }
    tester->result = (struct result){.attempt = round->attempt};
    for (uint32_t turn = 0; turn < turns; turn++)
        if (take_turn(tester, turn == own_turn ? peer : NULL, error) < 0)
            return -1;
    return 0;
}

static bool take_result(void *context, void *result)
{
    struct tester *tester = context;
    if (!tester->has_result)
        return false;
    memcpy(result, &tester->result, sizeof tester->result);
    tester->has_result = false;
    return true;
}

static int record_result(void *context, const void *bytes, struct ubt_error *error)
{
    struct tester *tester = context;
    struct result result;
    memcpy(&result, bytes, sizeof result);
    const struct ubt_neighbour *figures = &result.figures;
    if (!result.attempt)
        tester->run->neighbours[tester->recorded++] = *figures;
    struct ubt_pair_test test = {.from = figures->from,
                                 .target = figures->to,
                                 .attempt = result.attempt,
                                 .failed = figures->outcome != UBT_DONE,
                                 .bits_per_second = figures->bits_per_second,
                                 .packets = figures->packets,
                                 .retransmissions = figures->retransmitted,
                                 .cpu_wait = result.cpu_wait};
    return ubt_cluster_add_test(tester->cluster, &test, error);
}

static int by_ranks(const void *a, const void *b)
{
    const struct ubt_neighbour *first = a, *second = b;
    return first->from != second->from ? COMPARE(first->from, second->from)
                                       : COMPARE(first->to, second->to);
}

const struct ubt_neighbour *ubt_collective_test_neighbours(struct ubt_collective_run *run,
                                                           struct ubt_cluster *cluster,
                                                           size_t *count, struct ubt_error *error)
{
    NEED_ERROR(error);
    const struct peers *peers = &run->peers;
    free(run->neighbours);
    run->neighbours = calloc((size_t)2 * MOST_ROUNDS * peers->ranks, sizeof *run->neighbours);
    if (!run->neighbours) {
        ubt_fail_memory(error);
        fail_all_ranks(run, error);
        return NULL;
    }
    struct tester tester = {.run = run, .cluster = cluster};
    struct ubt_pair_tester hooks = {.context = &tester,
                                    .result_size = sizeof(struct result),
                                    .run = run_round,
                                    .take = take_result,
                                    .record = record_result};
    struct ubt_rounds_options options = {
        .ranks = run->ranks,
        .cluster = cluster,
        .hosts = peers->ranks,
        .schedule = peers->is_ring && peers->ranks > 2 ? UBT_RING : UBT_ALL_PAIRS,
        .most_rounds = MOST_ROUNDS,
        .both_ways = true,
        .most_attempts = MOST_ATTEMPTS,
        .most_retries = MOST_RETRIES};
    if (ubt_run_rounds(&options, &hooks, error) < 0)
        return NULL;
    qsort(run->neighbours, tester.recorded, sizeof *run->neighbours, by_ranks);
    *count = tester.recorded;
    return run->neighbours;
}
