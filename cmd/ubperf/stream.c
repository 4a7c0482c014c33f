#include "ubperf/stream.h"

#include "base/pattern.h"
#include "common/ends.h"

#include <inttypes.h>

enum { PING_PONG_DEPTH = 128, SENDS_A_COMPLETION = 32 };
/* A message that comes after so many later ones counts as lost. */
enum { NUMBERS_TRACKED = 1 << 20 };
#define MEASURED (UINT64_C(1) << 63)
#define PONG_PATIENCE_NS (200 * NS_PER_MS)

static size_t own_offset(const struct plan *plan, uint64_t number)
{
    return plan->own_start + (plan->own_slots > 1 ? number % plan->own_slots * plan->stride : 0);
}

static size_t in_offset(const struct plan *plan, uint64_t number)
{
    return plan->in_slots > 1 ? number % plan->in_slots * plan->stride : 0;
}

static int post_receive(struct stream *stream, uint64_t slot, struct ubt_error *error)
{
    return ubt_post_receive(stream->queue, slot, in_offset(&stream->plan, slot), stream->plan.size,
                            error);
}

int open_stream(struct stream *stream, struct ubt_queue_options options,
                struct ubt_queue_descriptor *descriptor, struct ubt_error *error)
{
    const struct plan *plan = &stream->plan;
    options.size = plan->own_start + plan->own_slots * plan->stride;
    if (!(options.memory = stream->memory = queue_memory(options.size)))
        return ubt_fail_memory(error);
    stream->posted_ns = memset(g_new(int64_t, plan->depth), -1, plan->depth * sizeof(int64_t));
    if (plan->numbered && plan->receives && !plan->ping_pong)
        stream->arrived = g_new0(uint64_t, NUMBERS_TRACKED / 64);
    if (plan->own_slots && (plan->op == UBT_WRITE || plan->op == UBT_SEND))
        fill_pattern(stream->memory + plan->own_start, plan->size, stream->key);
    for (size_t i = 0; i < plan->in_slots && plan->op == UBT_READ && !plan->initiates; i++)
        fill_pattern(stream->memory + in_offset(plan, i), plan->size, stream->key + i);
    options.depth = plan->ping_pong ? PING_PONG_DEPTH : plan->depth;
    options.receive_depth = plan->receives;
    options.exposed = !plan->initiates && plan->op != UBT_SEND;
    options.flow = plan->flow;
    options.owner = stream;
    if (!(stream->queue = ubt_queue_open(stream->device, &options, descriptor, error)))
        return -1;
    if (plan->op == UBT_SEND && options.transport != UBT_RTP && descriptor->mtu &&
        plan->size > descriptor->mtu)
        return ubt_fail(error, UBT_ERR_LIMIT,
                        "without RTP a message is one packet, and the MTU is too small: it takes "
                        "%u bytes at most",
                        descriptor->mtu);
    for (uint32_t i = 0; i < plan->receives; i++)
        if (post_receive(stream, i, error) < 0)
            return -1;
    return 0;
}

void close_stream(struct stream *stream)
{
    ubt_queue_close(stream->queue);
    free(stream->memory);
    g_free(stream->posted_ns);
    g_free(stream->arrived);
}

static int post(struct stream *stream, uint64_t number, int64_t *posted_ns, struct ubt_error *error)
{
    const struct plan *plan = &stream->plan;
    uint64_t id = stream->posted++;
    struct ubt_work work = {
        plan->op,
        id,
        own_offset(plan, id),
        in_offset(plan, id),
        plan->size,
        plan->op == UBT_FETCH_ADD ? 1 : number | (stream->meter->measuring ? MEASURED : 0),
        plan->numbered,
        plan->ping_pong && stream->posted % SENDS_A_COMPLETION};
    if (plan->verifies && plan->op == UBT_READ)
        memset(stream->memory + work.local, 0, plan->size);
    else if (plan->verifies)
        fill_pattern(stream->memory + work.local, plan->size, stream->key + number);
    if (posted_ns)
        *posted_ns = ubt_now(stream->device);
    return ubt_post(stream->queue, &work, error);
}

static int64_t *next_slot(const struct stream *stream)
{
    return &stream->posted_ns[stream->posted % stream->plan.depth];
}

static bool has_room(const struct stream *stream)
{
    return stream->posted < stream->limit && *next_slot(stream) < 0;
}

static bool awaits_confirmation(const struct stream *stream)
{
    return stream->plan.ping_pong && stream->posted - stream->confirmed >= PING_PONG_DEPTH;
}

int feed_stream(struct stream *stream, struct ubt_error *error)
{
    const struct plan *plan = &stream->plan;
    if (awaits_confirmation(stream))
        return 0;
    if (stream->owed) {
        stream->owed--;
        return post(stream, stream->owed_number, NULL, error);
    }
    if (stream->unreliable && plan->ping_pong && *stream->posted_ns >= 0 &&
        ubt_now(stream->device) - *stream->posted_ns > PONG_PATIENCE_NS) {
        *stream->posted_ns = -1;
        stream->finished++;
        stream->meter->lost++;
    }
    while (has_room(stream)) {
        if (stream->pace.gap_ns > 0 && !take_paced_turn(&stream->pace, ubt_now(stream->device)))
            break;
        if (post(stream, stream->posted, next_slot(stream), error) < 0)
            return -1;
    }
    return 0;
}

int64_t stream_due_ns(const struct stream *stream)
{
    if (stream->pace.gap_ns > 0 && has_room(stream) && !awaits_confirmation(stream))
        return next_turn_ns(&stream->pace);
    return INT64_MAX;
}

static void finish(struct stream *stream, uint64_t id, int64_t now)
{
    struct meter *meter = stream->meter;
    int64_t *posted_ns = &stream->posted_ns[id % stream->plan.depth];
    if (!stream->plan.is_load)
        meter->done = (struct stretch){.operations = meter->done.operations + 1, .ns = now};
    if (meter->measuring && stream->plan.is_load) {
        meter->load_operations++;
    } else if (meter->measuring) {
        meter->operations++;
        meter->latest_ns = now;
        ubt_histogram_add(&meter->rtt, now - *posted_ns);
        if (meter->interval)
            ubt_histogram_add(meter->interval, now - *posted_ns);
    }
    *posted_ns = -1;
    stream->finished++;
}

enum arrival { FIRST_TIME, DUPLICATE, TOO_LATE };

static enum arrival track(struct stream *stream, uint64_t number)
{
    if (number + NUMBERS_TRACKED < stream->arrived_until)
        return TOO_LATE;
    /* The bits of the numbers that now come into view were those of the oldest. */
    for (uint64_t next = MAX(stream->arrived_until, number - MIN(number, NUMBERS_TRACKED));
         next <= number; next++)
        stream->arrived[next % NUMBERS_TRACKED / 64] &= ~(UINT64_C(1) << next % 64);
    stream->arrived_until = MAX(stream->arrived_until, number + 1);
    uint64_t *word = &stream->arrived[number % NUMBERS_TRACKED / 64];
    uint64_t bit = UINT64_C(1) << number % 64;
    bool is_known = *word & bit;
    *word |= bit;
    return is_known ? DUPLICATE : FIRST_TIME;
}

static int take_message(struct stream *stream, const struct ubt_completion *completion, int64_t now,
                        struct ubt_error *error)
{
    const struct plan *plan = &stream->plan;
    struct meter *meter = stream->meter;
    uint64_t number = completion->immediate & ~MEASURED;
    if (plan->op == UBT_SEND && completion->length != plan->size)
        meter->corrupted++;
    else if (plan->verifies)
        meter->corrupted += !holds_pattern(
            stream->memory + in_offset(plan, plan->op == UBT_SEND ? completion->id : number),
            plan->size, stream->key + number);
    enum arrival arrival = stream->arrived ? track(stream, number) : FIRST_TIME;
    meter->duplicates += arrival == DUPLICATE;
    if (arrival != FIRST_TIME)
        return post_receive(stream, completion->id, error);
    stream->received++;
    if (plan->ping_pong && !plan->initiates) {
        stream->owed = 1;
        stream->owed_number = number;
    } else if (plan->ping_pong && *stream->posted_ns >= 0 &&
               (!plan->numbered || number + 1 == stream->posted)) {
        finish(stream, 0, now);
    } else if (stream->unreliable && !plan->ping_pong && completion->immediate & MEASURED) {
        meter->first_arrival_ns = meter->arrivals++ ? meter->first_arrival_ns : now;
        meter->last_arrival_ns = now;
    }
    return post_receive(stream, completion->id, error);
}

int take_completion(const struct ubt_completion *completion, int64_t now, struct ubt_error *error)
{
    static const char *const names[] = {"write", "read", "send", "atomic operation"};
    struct stream *stream = completion->owner;
    const struct plan *plan = &stream->plan;
    struct meter *meter = stream->meter;
    if (completion->outcome) {
        /* All that follow the first are only flushed. */
        if (!*meter->failure)
            snprintf(meter->failure, sizeof meter->failure, "%s failed: %s",
                     completion->is_receive ? "receive" : names[plan->op],
                     ubt_outcome_name(completion->outcome));
        return 0;
    }
    if (completion->is_receive)
        return take_message(stream, completion, now, error);
    if (plan->ping_pong) {
        stream->confirmed = MAX(stream->confirmed, completion->id + 1);
        return 0;
    }
    const uint8_t *bytes = stream->memory + own_offset(plan, completion->id);
    if (plan->op == UBT_FETCH_ADD)
        stream->old_values += hash_mix(1, load_le64(bytes)) - hash_mix(1, stream->finished);
    if (plan->op == UBT_READ && plan->verifies)
        meter->corrupted +=
            !holds_pattern(bytes, plan->size, stream->key + completion->id % plan->in_slots);
    finish(stream, completion->id, now);
    return 0;
}

bool has_all(const struct stream *stream, uint64_t posted)
{
    return stream->plan.initiates || !stream->plan.receives || stream->received >= posted;
}

void check_stream(struct stream *stream, uint64_t peer_posted)
{
    const struct plan *plan = &stream->plan;
    struct meter *meter = stream->meter;
    bool got_data = plan->receives    ? stream->received
                    : plan->initiates ? plan->op == UBT_READ && stream->finished
                                      : plan->op == UBT_WRITE && peer_posted;
    if (got_data && !plan->verifies)
        meter->corrupted += !holds_pattern(stream->memory, plan->size, stream->key);
    if (plan->op == UBT_FETCH_ADD)
        meter->corrupted +=
            plan->initiates ? stream->old_values != 0 : load_le64(stream->memory) != peer_posted;
    if (plan->initiates || !plan->receives || (stream->unreliable && plan->ping_pong))
        return;
    meter->lost += peer_posted - MIN(stream->received, peer_posted);
    /* Messages without numbers show a duplicate only by being too many. */
    uint64_t surplus = stream->received - MIN(stream->received, peer_posted);
    if (stream->arrived)
        meter->corrupted += surplus;
    else
        meter->duplicates += surplus;
}
