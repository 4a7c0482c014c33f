#include "datapath/echo.h"

#include "base/pattern.h"
#include "datapath/device.h"

#include <stdlib.h>
#include <unistd.h>

enum { SENDS = 16, RECEIVES = 64, BATCH = 16, MOST_OPEN = 1 << 16 };

struct request {
    int64_t sent_ns;
    enum ubt_echo_fate fate;
};

struct ubt_echo {
    struct ubt_device *device;
    struct ubt_echo_options options;
    struct ubt_queue *queue;
    uint8_t *memory; /* the sends, then the receives */
    uint64_t key;    /* of the payloads, so that another run's replies do not pass */
    uint64_t sent, sends_done;
    uint64_t settled; /* all requests up to this one have met their fate */
    bool has_failed;
    uint32_t most_open;
    struct request requests[];
};

static size_t receive_offset(const struct ubt_echo *echo, uint64_t slot)
{
    return (size_t)SENDS * echo->options.size + slot * UBT_LARGEST_ECHO;
}

static int offer_receive(struct ubt_echo *echo, uint64_t slot, struct ubt_error *error)
{
    return ubt_post_receive(echo->queue, slot, receive_offset(echo, slot), UBT_LARGEST_ECHO, error);
}

static int connect_echo(struct ubt_echo *echo, void *owner, struct ubt_error *error)
{
    size_t size = receive_offset(echo, RECEIVES);
    size_t page = (size_t)getpagesize();
    echo->memory = aligned_alloc(page, roundup(size, page));
    if (!echo->memory)
        return ubt_fail_memory(error);
    struct ubt_queue_options options = {.transport = UBT_DATAGRAM,
                                        .mode = UBT_RM,
                                        .depth = SENDS,
                                        .receive_depth = RECEIVES,
                                        .memory = echo->memory,
                                        .size = size,
                                        .local = echo->options.local,
                                        .peer = echo->options.peer,
                                        .owner = owner};
    struct ubt_queue_descriptor descriptor;
    echo->queue = ubt_queue_open(echo->device, &options, &descriptor, error);
    if (!echo->queue)
        return -1;
    for (uint64_t slot = 0; slot < RECEIVES; slot++)
        if (offer_receive(echo, slot, error) < 0)
            return -1;
    descriptor = (struct ubt_queue_descriptor){.address = options.peer, .jetty = UBT_ECHO_JETTY};
    return ubt_queue_connect(echo->queue, &descriptor, error);
}

struct ubt_echo *open_echo(struct ubt_device *device, const struct ubt_echo_options *options,
                           uint32_t most_open, void *owner, struct ubt_error *error)
{
    if (options->size > UBT_LARGEST_ECHO) {
        ubt_fail(error, UBT_ERR_LIMIT, "an echo has %d bytes at most", UBT_LARGEST_ECHO);
        return NULL;
    }
    struct ubt_echo *echo = calloc(1, sizeof *echo + most_open * sizeof *echo->requests);
    if (!echo) {
        ubt_fail_memory(error);
        return NULL;
    }
    echo->device = device;
    echo->options = *options;
    echo->most_open = most_open;
    echo->key = hash_mix((uint64_t)clock_ns(CLOCK_REALTIME), (uint64_t)getpid());
    if (connect_echo(echo, owner, error) < 0) {
        ubt_echo_close(echo);
        return NULL;
    }
    return echo;
}

struct ubt_echo *ubt_echo_open(struct ubt_device *device, const struct ubt_echo_options *options,
                               struct ubt_error *error)
{
    return open_echo(device, options, MOST_OPEN, NULL, error);
}

void ubt_echo_close(struct ubt_echo *echo)
{
    if (!echo)
        return;
    ubt_queue_close(echo->queue);
    free(echo->memory);
    free(echo);
}

bool redirect_echo(struct ubt_echo *echo, const struct ubt_address *local,
                   const struct ubt_address *peer, uint32_t flow)
{
    if (!echo->device->ops->redirect)
        return false;
    echo->device->ops->redirect(echo->queue, local, peer, flow);
    return true;
}

bool ubt_echo_has_room(const struct ubt_echo *echo)
{
    return echo->sent - echo->sends_done < SENDS && echo->sent - echo->settled < echo->most_open;
}

bool ubt_echo_is_waiting(const struct ubt_echo *echo)
{
    return echo->settled < echo->sent;
}

bool ubt_echo_has_failed(const struct ubt_echo *echo)
{
    return echo->has_failed;
}

bool awaits_latest_echo(const struct ubt_echo *echo)
{
    return echo->sent && echo->requests[echo->sent % echo->most_open].fate == UBT_ECHO_AWAITED;
}

bool have_echoes_left(const struct ubt_echo *echo)
{
    return echo->sends_done == echo->sent;
}

int ubt_echo_send(struct ubt_echo *echo, struct ubt_error *error)
{
    if (!ubt_echo_has_room(echo))
        return ubt_fail(error, UBT_ERR_LIMIT, "too many echoes are open");
    uint64_t number = echo->sent + 1;
    struct ubt_work work = {.op = UBT_SEND,
                            .id = number,
                            .local = number % SENDS * echo->options.size,
                            .length = echo->options.size,
                            .immediate = number,
                            .has_immediate = true};
    fill_pattern(echo->memory + work.local, work.length, echo->key + number);
    echo->requests[number % echo->most_open] =
        (struct request){.sent_ns = ubt_now(echo->device), .fate = UBT_ECHO_AWAITED};
    if (ubt_post(echo->queue, &work, error) < 0)
        return -1;
    echo->sent++;
    return 0;
}

static enum ubt_echo_fate judge_reply(const struct ubt_echo *echo, const struct request *request,
                                      const struct ubt_completion *reply, int64_t rtt_ns)
{
    if (request->fate == UBT_ECHO_LOST)
        return UBT_ECHO_LATE;
    if (request->fate != UBT_ECHO_AWAITED)
        return UBT_ECHO_DUPLICATE;
    if (rtt_ns > echo->options.timeout_ns)
        return UBT_ECHO_LATE;
    bool is_whole = reply->length == echo->options.size &&
                    holds_pattern(echo->memory + receive_offset(echo, reply->id), reply->length,
                                  echo->key + reply->immediate);
    return is_whole ? UBT_ECHO_ANSWERED : UBT_ECHO_CORRUPTED;
}

static void settle(struct ubt_echo *echo, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    echo->requests[number % echo->most_open].fate = fate;
    if (echo->options.on_fate)
        echo->options.on_fate(echo->options.context, number, fate, rtt_ns);
}

int take_echo_completion(struct ubt_echo *echo, const struct ubt_completion *completion,
                         int64_t now, struct ubt_error *error)
{
    if (completion->outcome) {
        echo->has_failed = true;
        return ubt_fail(error, UBT_ERR_IO, "a %s failed: %s",
                        completion->is_receive ? "receive" : "send",
                        ubt_outcome_name(completion->outcome));
    }
    if (!completion->is_receive) {
        echo->sends_done++;
        return 0;
    }
    uint64_t number = completion->immediate;
    if (number && number <= echo->sent && echo->sent - number < echo->most_open) {
        const struct request *request = &echo->requests[number % echo->most_open];
        int64_t rtt_ns = now - request->sent_ns;
        settle(echo, number, judge_reply(echo, request, completion, rtt_ns), rtt_ns);
    }
    return offer_receive(echo, completion->id, error);
}

static const struct request *oldest_open(const struct ubt_echo *echo)
{
    return &echo->requests[(echo->settled + 1) % echo->most_open];
}

int64_t expire_echoes(struct ubt_echo *echo, int64_t now)
{
    for (; ubt_echo_is_waiting(echo); echo->settled++) {
        const struct request *oldest = oldest_open(echo);
        if (oldest->fate != UBT_ECHO_AWAITED)
            continue;
        if (now - oldest->sent_ns < echo->options.timeout_ns)
            return oldest->sent_ns + echo->options.timeout_ns;
        settle(echo, echo->settled + 1, UBT_ECHO_LOST, 0);
    }
    return INT64_MAX;
}

int ubt_echo_wait(struct ubt_echo *echo, int64_t ns, struct ubt_error *error)
{
    struct ubt_completion completions[BATCH];
    int64_t deadline = ubt_now(echo->device) + ns;
    if (ubt_echo_is_waiting(echo))
        deadline = MIN(deadline, oldest_open(echo)->sent_ns + echo->options.timeout_ns);
    int count = ubt_poll(echo->device, completions, BATCH, deadline, error);
    int64_t now = ubt_now(echo->device);
    for (int i = 0; i < count; i++)
        if (take_echo_completion(echo, &completions[i], now, error) < 0)
            return -1;
    expire_echoes(echo, now);
    return MIN(count, 0);
}
