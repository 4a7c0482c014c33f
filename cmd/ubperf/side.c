#include "ubperf/side.h"

#include "base/cores.h"
#include "base/util.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#define ROUND_NS (10 * NS_PER_MS)
#define STRAGGLER_NS (200 * NS_PER_MS)

/* A device may claim a mode that its host cannot set up, so the message gets the others to try. */
static int suggest_others(const struct ubt_device *device, const struct test *test,
                          struct ubt_error *error)
{
    /* First the one pair that is known to have run on hardware. */
    static const struct {
        enum ubt_transport transport;
        enum ubt_mode mode;
    } pairs[] = {{UBT_CTP, UBT_RM}, {UBT_RTP, UBT_RM}, {UBT_CTP, UBT_RC}, {UBT_RTP, UBT_RC}};
    const struct ubt_device_facts *facts = ubt_device_facts(device);
    const char *lead = "; try";
    if (facts->datapath != UBT_DATAPATH_URMA || !error || error->code == UBT_ERR_LIMIT ||
        error->code == UBT_ERR_MEMORY)
        return -1;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        bool was_tried = pairs[i].transport == test->transport && pairs[i].mode == test->mode;
        if (was_tried || !facts->has_transport[pairs[i].transport] ||
            !facts->has_mode[pairs[i].mode])
            continue;
        ubt_fail(error, error->code, "%s%s --transport %s --mode %s", error->message, lead,
                 ubt_name_of(transport_names(), pairs[i].transport),
                 ubt_name_of(mode_names(), pairs[i].mode));
        lead = ", or";
    }
    return -1;
}

int check_device(const struct ubt_device *device, const struct test *test, struct ubt_error *error)
{
    const struct ubt_device_facts *facts = ubt_device_facts(device);
    const char *transport = ubt_name_of(transport_names(), test->transport);
    uint32_t largest = ubt_largest_work(device, test->op, test->transport);
    if (facts->datapath != UBT_DATAPATH_URMA)
        return 0;
    if (!facts->has_transport[test->transport] || !facts->has_mode[test->mode]) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED, "%s does not have %s in the mode %s", facts->name,
                 transport, ubt_name_of(mode_names(), test->mode));
        return suggest_others(device, test, error);
    }
    if (test->size > largest)
        return ubt_fail(error, UBT_ERR_LIMIT,
                        "on %s, a %s over %s has %u bytes at most, not %" PRIu64, facts->name,
                        ubt_name_of(op_names(), test->op), transport, largest, test->size);
    return 0;
}

/* Both ends may be on one host, and a thread that waits for a core adds to a round trip. */
static size_t threads_for(const struct test *test)
{
    return test->latency ? CLAMP(usable_cores() / 2, 1, test->flows) : test->flows;
}

struct side *open_side(struct ubt_device *device, const struct test *test, bool is_client,
                       const struct ubt_address *local, const struct ubt_address *peer,
                       struct ubt_error *error)
{
    if (check_device(device, test, error) < 0)
        return NULL;
    struct side *side = g_new0(struct side, 1);
    struct ubt_queue_options options = {.transport = test->transport,
                                        .mode = test->mode,
                                        .local = *local,
                                        .peer = *peer,
                                        .mtu = (uint32_t)test->mtu,
                                        .go_back_n = test->go_back_n,
                                        .spray = test->spray,
                                        .offload = test->offload};
    side->test = *test;
    side->device = device;
    open_workers(&side->workers, device, threads_for(test) - 1);
    while (side->count < stream_count(test)) {
        size_t i = side->count++;
        side->streams[i] = (struct stream){plan_stream(test, i, is_client), &side->meter, device,
                                           .key = hash_mix(test->key, i), test->mode == UBT_UM};
        assign_stream(&side->workers, &side->streams[i]);
        if (open_stream(&side->streams[i], options, &side->descriptors[i], error) < 0) {
            suggest_others(device, test, error);
            close_side(side);
            return NULL;
        }
    }
    return side;
}

int connect_side(struct side *side, const struct ubt_queue_descriptor *descriptors,
                 struct ubt_error *error)
{
    if (side->test.offload && !(side->descriptors->offload && descriptors->offload))
        return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                        "--offload needs -S uboe and ubtools 0.2.0 or later at both ends");
    for (size_t i = 0; i < side->count; i++)
        if (ubt_queue_connect(side->streams[i].queue, &descriptors[i], error) < 0)
            return suggest_others(side->device, &side->test, error);
    return 0;
}

void close_side(struct side *side)
{
    if (!side)
        return;
    stop_workers(&side->workers);
    for (size_t i = 0; i < side->count; i++)
        close_stream(&side->streams[i]);
    close_workers(&side->workers);
    g_free(side);
}

static void allow(struct side *side, bool load, uint64_t more)
{
    for (struct stream *stream = side->streams; stream < side->streams + side->count; stream++)
        if (stream->plan.initiates && stream->plan.is_load == load)
            stream->limit = stream->posted + more;
}

static bool is_drained(const struct side *side, bool load)
{
    for (const struct stream *stream = side->streams; stream < side->streams + side->count;
         stream++)
        if (stream->plan.initiates && stream->plan.is_load == load &&
            stream->finished < stream->limit)
            return false;
    return true;
}

static void begin_pacing(struct side *side, int64_t now)
{
    for (size_t i = 0; i < side->count; i++) {
        const struct plan *plan = &side->streams[i].plan;
        side->streams[i].pace = begin_pace(now, ns_at_rate(plan->size, side->test.rate), plan->flow,
                                           plan->is_load ? 1 : side->test.flows);
    }
}

static void begin_phase(struct side *side, uint64_t count, int64_t duration_ns, int64_t real_ns)
{
    side->start_ns = side->meter.latest_ns = ubt_now(side->device);
    begin_pacing(side, side->start_ns);
    side->phase_end_ns = duration_ns ? real_ns + duration_ns : INT64_MAX;
    allow(side, false, side->stopping ? 0 : count ? count : duration_ns ? INT64_MAX : 0);
}

/* A measurement starts and ends with nothing open, so that it counts only its own bytes. */
static void advance(struct side *side, int64_t real_ns)
{
    const struct test *test = &side->test;
    if (side->phase == MEASURING)
        ubt_slices_note(&side->slices, side->meter.latest_ns - side->start_ns,
                        side->meter.operations);
    if (side->phase == WARMING || side->phase == MEASURING)
        note_sharers(&side->overlap, ubt_device_facts(side->device)->sharers, side->meter.done,
                     real_ns);
    if (side->stopping || real_ns >= side->phase_end_ns)
        allow(side, false, 0);
    while (side->phase != FINISHED && is_drained(side, side->phase == UNLOADING)) {
        side->is_waiting = side->phase == WARMING && side->waits_when_warm;
        if (side->is_waiting)
            return;
        side->meter.measuring = ++side->phase == MEASURING;
        if (side->phase == WARMING) {
            allow(side, true, INT64_MAX);
            begin_phase(side, test->warmup_count, test->warmup_ns, real_ns);
        } else if (side->phase == MEASURING) {
            begin_phase(side, test->count, test->duration_ns, real_ns);
        } else {
            allow(side, true, 0);
        }
    }
}

static int take_completions(struct side *side, int64_t due_ns, struct ubt_error *error)
{
    struct ubt_completion completions[COMPLETION_BATCH];
    int count = ubt_poll(side->device, completions, COMPLETION_BATCH,
                         MIN(due_ns, side->polled_ns + ROUND_NS), error);
    side->polled_ns = ubt_now(side->device);
    for (int i = 0; i < count; i++)
        if (take_completion(&completions[i], side->polled_ns, error) < 0)
            return -1;
    return MIN(count, 0);
}

/* Without `advances`, the side stays in its phase. */
static int meet_workers(struct side *side, int64_t real_ns, bool advances, struct ubt_error *error)
{
    struct workers *workers = &side->workers;
    if (real_ns < side->next_collection_ns)
        return 0;
    side->next_collection_ns = real_ns + WORKERS_ROUND_NS;
    if (!workers->have_started && start_workers(workers, error) < 0)
        return -1;
    lock_workers(workers);
    int status = collect_from_workers(workers, &side->meter, error);
    if (advances)
        advance(side, real_ns);
    unlock_workers(workers, side->meter.measuring);
    return status;
}

/* Posts on the streams of this thread, and lowers `due_ns` to when it must be called again. */
static int feed_own_streams(struct side *side, int64_t *due_ns, struct ubt_error *error)
{
    if (side->workers.count)
        *due_ns = MIN(*due_ns, ubt_now(side->device) + WORKERS_ROUND_NS);
    /* The load goes first, so that posting it is not part of a measured round trip. */
    for (size_t i = side->count; i--;) {
        struct stream *stream = &side->streams[i];
        if (stream->device != side->device)
            continue;
        if (feed_stream(stream, error) < 0)
            return -1;
        *due_ns = MIN(*due_ns, stream_due_ns(stream));
    }
    return 0;
}

int answer_peer(struct side *side, struct ubt_error *error)
{
    int64_t due_ns = INT64_MAX;
    if (side->workers.count && meet_workers(side, clock_ns(CLOCK_MONOTONIC), false, error) < 0)
        return -1;
    return feed_own_streams(side, &due_ns, error);
}

int step(struct side *const *sides, size_t count, int64_t real_ns, struct ubt_error *error)
{
    int64_t due_ns = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!sides[i]->workers.count)
            advance(sides[i], real_ns);
        else if (meet_workers(sides[i], real_ns, true, error) < 0)
            return -1;
        if (feed_own_streams(sides[i], &due_ns, error) < 0)
            return -1;
    }
    return take_completions(sides[0], due_ns, error);
}

bool side_has_all(struct side *side, const uint64_t *posted)
{
    bool all = true;
    lock_workers(&side->workers);
    for (size_t i = 0; i < side->count; i++)
        all &= has_all(&side->streams[i], posted[i]);
    unlock_workers(&side->workers, side->meter.measuring);
    return all;
}

int check_side(struct side *side, const uint64_t *posted, struct ubt_error *error)
{
    stop_workers(&side->workers);
    for (size_t i = 0; i < side->count; i++)
        check_stream(&side->streams[i], posted[i]);
    return collect_from_workers(&side->workers, &side->meter, error);
}

int settle_side(struct side *side, const uint64_t *posted, struct ubt_error *error)
{
    int64_t deadline = ubt_now(side->device) + STRAGGLER_NS;
    while (!side_has_all(side, posted) && ubt_now(side->device) < deadline)
        if (take_completions(side, deadline, error) < 0)
            return -1;
    return check_side(side, posted, error);
}

static uint64_t rate_of(uint64_t messages, uint64_t size, int64_t ns)
{
    return ns > 0 ? (uint64_t)llround(8e9 * (double)messages * (double)size / (double)ns) : 0;
}

struct tally tally_of(const struct side *side)
{
    const struct meter *meter = &side->meter;
    const struct test *test = &side->test;
    int64_t elapsed = meter->latest_ns - side->start_ns;
    struct stretch rated = stretch_to_rate(
        &side->overlap, test, (struct stretch){.operations = meter->operations, .ns = elapsed});
    struct tally tally = {
        meter->operations,
        (uint64_t)elapsed,
        test->mode == UBT_UM && !test->latency
            ? rate_of(meter->arrivals - 1, test->size,
                      meter->last_arrival_ns - meter->first_arrival_ns)
            : rate_of(rated.operations, test->size, rated.ns),
        rate_of(meter->load_operations, side->streams[side->count - 1].plan.size, elapsed),
        meter->lost,
        meter->corrupted};
    tally.duplicates = meter->duplicates;
    tally.retransmitted = side->workers.retransmitted;
    for (size_t i = 0; i < side->count; i++)
        if (side->streams[i].device == side->device)
            tally.retransmitted += ubt_queue_retransmitted(side->streams[i].queue);
    return tally;
}

double spread_of_side(const struct side *side)
{
    const struct ubt_histogram *rtt = &side->meter.rtt;
    if (!rtt->spread.count)
        return NAN;
    if (side->test.latency)
        return ubt_percentile_spread((double)ubt_percentile(rtt, 50),
                                     (double)ubt_percentile(rtt, 90));
    /* A short simulation completes in bursts, but in the same ones every time. */
    bool is_short = side->meter.operations < UBT_MOST_SLICES * side->test.depth * side->test.flows;
    if (is_short && ubt_device_facts(side->device)->simulated)
        return NAN;
    return ubt_slices_spread(&side->slices);
}
