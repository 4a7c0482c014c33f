/*
 * In a round a rank is the client of one pair at most, and the target of any number. The ranks'
 * exchanges take the place of a listener's control connection.
 */
#include "ubperf/pair_test.h"

#include "base/cpu_wait.h"
#include "base/util.h"
#include "ubperf/side.h"

enum {
    /* UDP's window holds less. More would only take long to drain over a slow link. */
    UDP_OPEN_BYTES = 2 << 20,
    /* A host that has failed so often is not waited for as long again. */
    FAILURES_TO_LOSE_PATIENCE = 3,
    SLOWEST_NS_A_BYTE = 100,
};

#define CHECK_NS (20 * NS_PER_MS)
#define PATIENT_NS (10 * NS_PER_S)
#define IMPATIENT_NS (250 * NS_PER_MS)

/* What one end tells the other: before the test with descriptors, and after it without. */
struct note {
    char failure[200];
    bool keeps_failing;
    double cpu_wait;
    struct tally tally;
    uint64_t posted[MOST_STREAMS];
    struct ubt_queue_descriptor descriptors[];
};

/* This rank's end of a pair. */
struct end {
    uint32_t peer;
    bool is_client;
    struct side *side;
    char failure[200];
    bool is_impatient;
    uint32_t peer_mtu;
    uint64_t finished; /* operations, as of `progress_ns` */
    int64_t progress_ns;
    struct note *heard;
};

struct part {
    struct pair_tester *tester;
    struct ubt_device *device;
    struct test test;
    struct end *ends;
    size_t end_count;
    bool has_fan_in; /* some rank is the target of several */
    double cpu_wait;
    struct ubt_error *error;
    struct ubt_error serving_error; /* that happened during an exchange */
};

struct test pair_test_of_size(const struct pair_tester *tester, uint64_t size)
{
    struct test test = test_of_size(tester->settings, size);
    bool is_udp = ubt_device_facts(ubt_ranks_device(tester->ranks))->datapath == UBT_DATAPATH_UDP;
    if (is_udp && !tester->settings->test.depth)
        test.depth = MIN(test.depth, MAX(UDP_OPEN_BYTES / size / test.flows, 2));
    return test;
}

static bool is_working(const struct end *end)
{
    return end->side && !*end->failure && !*end->side->meter.failure;
}

static void note_failure(struct end *end, const char *lead, const char *failure)
{
    if (*failure && !*end->failure)
        snprintf(end->failure, sizeof end->failure, "%s%.170s", lead, failure);
}

/* Answers the peers without starting anything, for as long as the exchange allows. */
static int serve_peers(struct part *part, int64_t deadline, struct ubt_error *error)
{
    struct ubt_completion completions[COMPLETION_BATCH];
    int64_t now;
    do {
        for (struct end *end = part->ends; end < part->ends + part->end_count; end++)
            if (is_working(end) && answer_peer(end->side, error) < 0)
                return -1;
        int count = ubt_poll(part->device, completions, COMPLETION_BATCH, deadline, error);
        if (count < 0)
            return -1;
        now = ubt_now(part->device);
        for (int i = 0; i < count; i++)
            if (take_completion(&completions[i], now, error) < 0)
                return -1;
    } while (now < deadline);
    return 0;
}

static void serve(void *context, int64_t wait_ns)
{
    struct part *part = context;
    struct ubt_error error;
    if (serve_peers(part, ubt_now(part->device) + wait_ns, &error) < 0 && !part->serving_error.code)
        part->serving_error = error;
}

static void write_note(const struct part *part, struct end *end, struct note *note,
                       bool with_descriptors)
{
    if (end->side)
        note_failure(end, "", end->side->meter.failure);
    g_strlcpy(note->failure, end->failure, sizeof note->failure);
    note->keeps_failing = part->tester->failures_in_a_row >= FAILURES_TO_LOSE_PATIENCE;
    note->cpu_wait = part->cpu_wait;
    if (!end->side)
        return;
    note->tally = tally_of(end->side);
    for (size_t i = 0; i < end->side->count; i++) {
        note->posted[i] = end->side->streams[i].posted;
        if (with_descriptors)
            note->descriptors[i] = end->side->descriptors[i];
    }
}

/* Either each client tells its target, or each target its clients. The notes end up in `heard`. */
static int pass_notes(struct part *part, bool from_clients, bool with_descriptors)
{
    struct ubt_ranks *ranks = part->tester->ranks;
    size_t size = sizeof(struct note);
    if (with_descriptors)
        size += stream_count(&part->test) * sizeof(struct ubt_queue_descriptor);
    size_t places = part->has_fan_in ? ubt_rank_count(ranks) : 1;
    g_autofree uint8_t *out = g_malloc0_n(places, size);
    g_autofree uint8_t *in = g_malloc0_n(places, size);
    uint32_t to = UBT_NO_RANK, from = UBT_NO_RANK;
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++) {
        if (end->is_client == from_clients) {
            write_note(part, end, (void *)(out + end->peer % places * size), with_descriptors);
            to = end->peer;
        } else {
            from = end->peer;
        }
    }
    int status = part->has_fan_in
                     ? ubt_ranks_all_to_all(ranks, out, in, size, part->error)
                     : ubt_ranks_send_receive(ranks, to, out, from, in, size, part->error);
    for (struct end *end = part->ends; status == 0 && end < part->ends + part->end_count; end++) {
        if (end->is_client == from_clients)
            continue;
        end->heard = memcpy(g_realloc(end->heard, size), in + end->peer % places * size, size);
        note_failure(end, "on the other side, ", end->heard->failure);
    }
    return status;
}

/* A test that the device cannot run ends the run. A peer that it cannot reach is a result. */
static int take_setback(struct part *part, struct end *end)
{
    if (part->error->code == UBT_ERR_LIMIT || part->error->code == UBT_ERR_MEMORY ||
        part->error->code == UBT_ERR_UNSUPPORTED)
        return -1;
    note_failure(end, "", part->error->message);
    return 0;
}

static int open_end(struct part *part, struct end *end)
{
    const struct ubt_ranks *ranks = part->tester->ranks;
    uint32_t own = ubt_own_rank(ranks);
    struct test test = part->test;
    /* Each pair has its own data, so that none can pass for another's. */
    test.key = hash_mix(test.size, end->is_client ? (uint64_t)own << 32 | end->peer
                                                  : (uint64_t)end->peer << 32 | own);
    end->side = open_side(part->device, &test, end->is_client, &ubt_rank_at(ranks, own)->address,
                          &ubt_rank_at(ranks, end->peer)->address, part->error);
    return end->side ? 0 : take_setback(part, end);
}

static int connect_ends(struct part *part, bool clients)
{
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++) {
        if (end->is_client != clients || !is_working(end))
            continue;
        end->is_impatient = end->heard->keeps_failing ||
                            part->tester->failures_in_a_row >= FAILURES_TO_LOSE_PATIENCE;
        end->peer_mtu = end->heard->descriptors->mtu;
        if (connect_side(end->side, end->heard->descriptors, part->error) < 0 &&
            take_setback(part, end) < 0)
            return -1;
    }
    return 0;
}

static int set_up(struct part *part)
{
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++)
        if (!*end->failure && open_end(part, end) < 0)
            return -1;
    if (pass_notes(part, true, true) < 0 || connect_ends(part, false) < 0 ||
        pass_notes(part, false, true) < 0 || connect_ends(part, true) < 0)
        return -1;
    return ubt_ranks_barrier(part->tester->ranks, part->error);
}

/* The transport has its own timeout, but not for an answer that the peer could not send. */
static void check_progress(const struct part *part, struct end *end, int64_t now)
{
    const struct test *test = &part->test;
    uint64_t finished = 0;
    for (size_t i = 0; i < end->side->count; i++)
        finished += end->side->streams[i].finished;
    if (finished != end->finished || !end->progress_ns) {
        end->finished = finished;
        end->progress_ns = now;
    }
    double patience_ns = (double)(end->is_impatient ? IMPATIENT_NS : PATIENT_NS) +
                         (double)(test->size * test->flows * SLOWEST_NS_A_BYTE) +
                         (double)test->flows * ns_at_rate(test->size, test->rate);
    if ((double)(now - end->progress_ns) > patience_ns)
        note_failure(end, "", "the peer does not answer");
}

/* Until this rank's own work is done. It goes on serving its peers in the exchange that follows. */
static int move_data(struct part *part)
{
    g_autofree struct side **sides = g_new(struct side *, part->end_count + 1);
    for (int64_t next_check_ns = 0;;) {
        int64_t now = clock_ns(CLOCK_MONOTONIC);
        bool checks = now >= next_check_ns;
        if (checks)
            next_check_ns = now + CHECK_NS;
        size_t count = 0;
        bool is_finished = true;
        for (struct end *end = part->ends; end < part->ends + part->end_count; end++) {
            if (checks && is_working(end) && end->side->phase != FINISHED)
                check_progress(part, end, now);
            if (is_working(end)) {
                sides[count++] = end->side;
                is_finished &= end->side->phase == FINISHED ||
                               (end->side->waits_when_warm && end->side->is_waiting);
            }
        }
        if (is_finished)
            return 0;
        if (ubt_ranks_check(part->tester->ranks, part->error) < 0 ||
            step(sides, count, now, part->error) < 0)
            return -1;
    }
}

static int settle_ends(struct part *part, bool clients)
{
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++)
        if (end->is_client == clients && is_working(end) &&
            settle_side(end->side, end->heard->posted, part->error) < 0)
            return -1;
    return 0;
}

static void set_waiting(struct part *part, bool waits)
{
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++) {
        if (end->side)
            end->side->waits_when_warm = waits;
        end->progress_ns = 0;
    }
}

/* Senders that share links must be measured at the same time, however long each took to warm up. */
static int warm_up_together(struct part *part)
{
    set_waiting(part, true);
    if (move_data(part) < 0 || ubt_ranks_barrier(part->tester->ranks, part->error) < 0)
        return -1;
    set_waiting(part, false);
    return 0;
}

static int measure(struct part *part)
{
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t waited_ns = cpu_wait_ns();
    if (move_data(part) < 0 || pass_notes(part, true, false) < 0)
        return -1;
    part->cpu_wait =
        (double)(cpu_wait_ns() - waited_ns) / (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
    if (settle_ends(part, false) < 0 || pass_notes(part, false, false) < 0 ||
        settle_ends(part, true) < 0)
        return -1;
    if (part->serving_error.code)
        return ubt_fail(part->error, part->serving_error.code, "%s", part->serving_error.message);
    return 0;
}

static struct size_result result_of(const struct part *part, const struct end *end)
{
    const struct side *side = end->side;
    struct size_result result = {.outcome = outcome_of(side, &end->heard->tally, end->peer_mtu),
                                 .cpu_wait = fmax(part->cpu_wait, end->heard->cpu_wait)};
    if (has_round_trips(&side->test)) {
        result.rtt = ubt_times_of_histogram(&side->meter.rtt);
        result.limited_rtt_ns =
            ubt_percentile(&side->meter.rtt, part->tester->settings->percentile);
    }
    for (size_t i = 0; result.outcome.mtu && i < side->count; i++)
        result.packets += (side->streams[i].posted + end->heard->posted[i]) *
                          howmany(side->streams[i].plan.size, result.outcome.mtu);
    return result;
}

/* An end that has failed sits out the sizes that remain. */
static int test_size(struct part *part, uint64_t size, struct pair_result *result)
{
    part->test = pair_test_of_size(part->tester, size);
    int status = set_up(part);
    if (status == 0 && part->tester->settings->pattern != PATTERN_PAIRS)
        status = warm_up_together(part);
    if (status == 0)
        status = measure(part);
    for (struct end *end = part->ends; end < part->ends + part->end_count; end++) {
        if (end->side)
            note_failure(end, "", end->side->meter.failure);
        if (status == 0 && end->is_client && is_working(end))
            result->sizes[result->size_count++] = result_of(part, end);
        close_side(end->side);
        g_clear_pointer(&end->heard, g_free);
        end->side = NULL;
        end->progress_ns = 0;
    }
    return status;
}

int test_round(struct pair_tester *tester, const struct ubt_round *round,
               struct pair_result *result, struct ubt_error *error)
{
    uint32_t own = ubt_own_rank(tester->ranks);
    g_autofree struct end *ends = g_new0(struct end, round->count + 1);
    struct part part = {.tester = tester,
                        .device = ubt_ranks_device(tester->ranks),
                        .ends = ends,
                        .has_fan_in =
                            round->count > 1 && round->pairs[0].target == round->pairs[1].target,
                        .error = error};
    for (const struct ubt_pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
        if (pair->from == own)
            ends[part.end_count++] = (struct end){.peer = pair->target, .is_client = true};
        if (pair->target == own)
            ends[part.end_count++] = (struct end){.peer = pair->from};
    }
    memset(result, 0, pair_result_size(tester->settings));
    ubt_ranks_serve_with(tester->ranks, serve, &part);
    int status = 0;
    for (size_t i = 0; i < tester->settings->size_count && status == 0; i++)
        status = test_size(&part, tester->settings->sizes[i], result);
    ubt_ranks_serve_with(tester->ranks, NULL, NULL);
    for (struct end *end = ends; status >= 0 && end < ends + part.end_count; end++) {
        tester->failures_in_a_row = *end->failure ? tester->failures_in_a_row + 1 : 0;
        if (!end->is_client)
            continue;
        result->hosts = (struct ubt_pair){.from = own, .target = end->peer};
        result->attempt = round->attempt;
        g_strlcpy(result->failure, end->failure, sizeof result->failure);
        status = 1;
    }
    return status;
}
