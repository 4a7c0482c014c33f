/* A collective on all ranks: connecting them, and timing a size. */
#include "cluster/collective_run.h"

#include <ubtools/variation.h>

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_ITERATIONS = 3, WARMUP_GROWTH = 4 };
#define ROUND_NS (10 * NS_PER_MS)
/* On hardware, connecting a queue can take a tenth of a second. */
#define PATIENCE_NS (120 * NS_PER_S)
#define PATIENCE_FOR_A_PEER_NS (250 * NS_PER_MS)

int fail_all_ranks(struct ubt_collective_run *run, struct ubt_error *error)
{
    if (ubt_ranks_check(run->ranks, NULL) == 0)
        ubt_ranks_fail(run->ranks, error);
    ubt_ranks_check(run->ranks, error);
    return -1;
}

void *gather_from_ranks(struct ubt_collective_run *run, const void *own, size_t size,
                        struct ubt_error *error)
{
    void *all = calloc(run->peers.ranks, size);
    if (!all)
        ubt_fail_memory(error);
    if (all && ubt_ranks_all_gather(run->ranks, own, all, size, error) == 0)
        return all;
    free(all);
    fail_all_ranks(run, error);
    return NULL;
}

int await_completions(struct ubt_collective_run *run, struct ubt_error *error)
{
    struct ubt_device *device = run->peers.device;
    if (ubt_ranks_check(run->ranks, error) < 0)
        return -1;
    int64_t deadline = ubt_now(device) + ROUND_NS;
    if (run->peers.awaits_turn)
        deadline = MIN(deadline, next_turn_ns(&run->peers.pace));
    run->peers.awaits_turn = false;
    int count = poll_peers(device, deadline, error);
    if (count < 0)
        return fail_all_ranks(run, error);
    if (count)
        run->heard_ns = ubt_now(device);
    return count || ubt_now(device) - run->heard_ns < STALL_S * NS_PER_S;
}

/* A rank that leaves an exchange first sends to those still in it. A failure shows again later. */
static void serve_peers(void *context, int64_t wait_ns)
{
    struct ubt_device *device = context;
    poll_peers(device, ubt_now(device) + wait_ns, NULL);
}

static int agree_on_largest_write(struct ubt_collective_run *run, uint32_t *largest,
                                  struct ubt_error *error)
{
    *largest = ubt_largest_work(run->peers.device, UBT_WRITE, run->options.queue.transport);
    uint32_t *all = gather_from_ranks(run, largest, sizeof *largest, error);
    if (!all)
        return -1;
    for (uint32_t rank = 0; rank < run->peers.ranks; rank++)
        *largest = MIN(*largest, all[rank]);
    free(all);
    return 0;
}

/* A ring's descriptors are in the order of its peers, and the others in that of the ranks. */
static size_t descriptor_index(const struct peers *peers, uint32_t peer)
{
    return peers->is_ring ? peer : peers->items[peer].rank;
}

static int exchange_descriptors(struct ubt_collective_run *run,
                                const struct ubt_queue_descriptor *own,
                                struct ubt_queue_descriptor *theirs, struct ubt_error *error)
{
    const struct peers *peers = &run->peers;
    if (!peers->is_ring)
        return ubt_ranks_all_to_all(run->ranks, own, theirs, sizeof *own, error);
    uint32_t next = peers->items[RING_NEXT].rank, previous = peers->items[RING_PREVIOUS].rank;
    if (ubt_ranks_send_receive(run->ranks, next, &own[RING_NEXT], previous, &theirs[RING_PREVIOUS],
                               sizeof *own, error) < 0)
        return -1;
    return ubt_ranks_send_receive(run->ranks, previous, &own[RING_PREVIOUS], next,
                                  &theirs[RING_NEXT], sizeof *own, error);
}

static int open_and_connect(struct ubt_collective_run *run, struct ubt_queue_descriptor *own,
                            struct ubt_queue_descriptor *theirs, struct ubt_error *error)
{
    struct peers *peers = &run->peers;
    struct ubt_queue_options options = run->options.queue;
    options.local = ubt_rank_at(run->ranks, peers->rank)->address;
    for (uint32_t i = 0; i < peers->count; i++) {
        options.peer = ubt_rank_at(run->ranks, peers->items[i].rank)->address;
        if (open_peer(&peers->items[i], options, &own[descriptor_index(peers, i)], error) < 0)
            return -1;
    }
    if (exchange_descriptors(run, own, theirs, error) < 0)
        return -1;
    for (uint32_t i = 0; i < peers->count; i++)
        if (ubt_ranks_check(run->ranks, error) < 0 ||
            connect_peer(&peers->items[i], &theirs[descriptor_index(peers, i)], error) < 0)
            return -1;
    return ubt_ranks_barrier(run->ranks, error);
}

static int set_up(struct ubt_collective_run *run, struct ubt_error *error)
{
    struct peers *peers = &run->peers;
    uint32_t largest_write;
    if (peers->ranks < 2 || run->options.queue.mode == UBT_UM)
        return ubt_fail(error, UBT_ERR_INVALID, "a collective needs two ranks and reliable queues");
    if (agree_on_largest_write(run, &largest_write, error) < 0 ||
        plan_peers(peers, largest_write, error) < 0)
        return -1;
    run->operation = new_operation(peers, run->options.collective);
    ubt_ranks_serve_with(run->ranks, serve_peers, peers->device);
    ubt_ranks_set_patience(run->ranks, PATIENCE_NS + peers->count * PATIENCE_FOR_A_PEER_NS);

    size_t count = (size_t)peers->count + 1;
    struct ubt_queue_descriptor *descriptors = calloc(2 * count, sizeof *descriptors);
    int status = descriptors ? open_and_connect(run, descriptors, descriptors + count, error)
                             : ubt_fail_memory(error);
    free(descriptors);
    return status;
}

struct ubt_collective_run *ubt_collective_open(struct ubt_ranks *ranks,
                                               const struct ubt_collective_options *options,
                                               struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_collective_run *run = calloc(1, sizeof *run);
    if (!run) {
        ubt_fail_memory(error);
        ubt_ranks_fail(ranks, error);
        return NULL;
    }
    run->ranks = ranks;
    run->options = *options;
    run->peers = (struct peers){.device = ubt_ranks_device(ranks),
                                .rank = ubt_own_rank(ranks),
                                .ranks = ubt_rank_count(ranks),
                                .is_ring = options->collective != UBT_ALL_TO_ALL,
                                .rate = options->rate};
    if (set_up(run, error) == 0)
        return run;
    fail_all_ranks(run, error);
    ubt_collective_close(run);
    return NULL;
}

void ubt_collective_close(struct ubt_collective_run *run)
{
    if (!run)
        return;
    ubt_ranks_serve_with(run->ranks, NULL, NULL);
    close_peers(&run->peers);
    free(run->neighbours);
    free(run);
}

/* What a rank has to say of some iterations. */
struct tally {
    int64_t elapsed_ns;
    double spread;
    uint64_t wrong;
    bool is_complete;
    uint32_t failed_peer;
    unsigned outcome;
};

/* These three return 1 if they got through, 0 if work failed or nothing moved, or -1. */
static int run_operation(struct ubt_collective_run *run, uint64_t size, bool verifies,
                         struct ubt_error *error)
{
    begin_operation(&run->operation, size, verifies);
    while (!run->peers.has_failed) {
        int status = advance_operation(&run->operation, error);
        if (status)
            return status > 0 ? 1 : fail_all_ranks(run, error);
        status = await_completions(run, error);
        if (status <= 0)
            return status;
    }
    return 0;
}

/* Under a rate, the last chunk must also have had its share of the time. */
static int await_open_chunks(struct ubt_collective_run *run, struct ubt_error *error)
{
    int status = 1;
    while (status > 0 && (run->peers.open_chunks || !is_within_rate(&run->peers)))
        status = run->peers.has_failed ? 0 : await_completions(run, error);
    return status;
}

static int time_iterations(struct ubt_collective_run *run, uint64_t size, uint64_t iterations,
                           bool verifies, struct tally *tally, struct ubt_error *error)
{
    struct ubt_device *device = run->peers.device;
    struct ubt_slices slices = {0};
    run->heard_ns = ubt_now(device);
    /* Ranks leave an exchange milliseconds apart, and the smallest collective lines them up. */
    uint64_t least = ubt_collective_size(run->options.collective, 0, run->peers.ranks);
    int status = run_operation(run, least, false, error);
    int64_t start_ns = ubt_now(device);
    run->peers.pace = (struct pace){.start_ns = start_ns};
    for (uint64_t done = 1; done <= iterations && status > 0; done++) {
        status = run_operation(run, size, verifies, error);
        ubt_slices_note(&slices, ubt_now(device) - start_ns, done);
    }
    if (status > 0)
        status = await_open_chunks(run, error);
    tally->elapsed_ns = ubt_now(device) - start_ns;
    tally->spread = ubt_slices_spread(&slices);
    return status;
}

static int check_tallies(const struct ubt_collective_run *run, const struct tally *all,
                         struct ubt_error *error)
{
    for (uint32_t rank = 0; rank < run->peers.ranks; rank++)
        if (all[rank].outcome)
            return ubt_fail(error, UBT_ERR_IO, "work from %s to %s failed: %s",
                            ubt_rank_at(run->ranks, rank)->name,
                            ubt_rank_at(run->ranks, all[rank].failed_peer)->name,
                            ubt_outcome_name(all[rank].outcome));
    for (uint32_t rank = 0; rank < run->peers.ranks; rank++)
        if (!all[rank].is_complete)
            return ubt_fail(error, UBT_ERR_TIMEOUT, "no data has moved for %d seconds", STALL_S);
    return 0;
}

/*
 * Fills in the result for so many iterations, and adds to its `wrong`. A rank whose work fails
 * still comes to the exchange: if its peer hangs, that is the one to be named.
 */
static int run_iterations(struct ubt_collective_run *run, uint64_t iterations, bool verifies,
                          struct ubt_collective_result *result, struct ubt_error *error)
{
    const struct peers *peers = &run->peers;
    struct tally own = {0};
    run->operation.wrong = 0;
    int status = time_iterations(run, result->size, iterations, verifies, &own, error);
    if (status < 0)
        return -1;
    own.is_complete = status > 0;
    own.wrong = run->operation.wrong;
    for (uint32_t i = 0; i < peers->count && !own.outcome; i++) {
        own.failed_peer = peers->items[i].rank;
        own.outcome = peers->items[i].outcome;
    }
    struct tally *all = gather_from_ranks(run, &own, sizeof own, error);
    if (!all)
        return -1;
    result->iterations = iterations;
    result->time_ns = result->spread = 0;
    for (uint32_t rank = 0; rank < peers->ranks; rank++) {
        result->time_ns += (double)all[rank].elapsed_ns / (double)iterations / peers->ranks;
        result->spread += all[rank].spread / peers->ranks;
        result->wrong += all[rank].wrong;
    }
    status = check_tallies(run, all, error);
    free(all);
    return status;
}

/* Whole nanoseconds, so that ranks whose processors round differently agree on what follows. */
static int64_t iteration_ns(const struct ubt_collective_result *result)
{
    return MAX(llround(result->time_ns), 1);
}

int ubt_collective_measure(struct ubt_collective_run *run, uint64_t size,
                           struct ubt_collective_result *result, struct ubt_error *error)
{
    NEED_ERROR(error);
    const struct ubt_collective_options *options = &run->options;
    if (size > UBT_LARGEST_COLLECTIVE ||
        size != ubt_collective_size(options->collective, size, run->peers.ranks))
        return ubt_fail(error, UBT_ERR_INVALID, "the collective has no such size");
    *result = (struct ubt_collective_result){.size = size, .checked = options->verify};
    if (run_iterations(run, 1, true, result, error) < 0)
        return -1;
    for (int64_t left_ns = options->warmup_ns - iteration_ns(result); left_ns > 0;
         left_ns -= iteration_ns(result) * (int64_t)result->iterations) {
        uint64_t fitting = (uint64_t)(left_ns / iteration_ns(result)) + 1;
        uint64_t iterations = MIN(fitting, WARMUP_GROWTH * result->iterations);
        if (run_iterations(run, iterations, options->verify, result, error) < 0)
            return -1;
    }
    uint64_t fitting = (uint64_t)(options->duration_ns / iteration_ns(result));
    uint64_t iterations =
        options->iterations ? options->iterations : MAX(fitting, LEAST_ITERATIONS);
    return run_iterations(run, iterations, options->verify, result, error);
}
