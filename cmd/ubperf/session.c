#include "ubperf/session.h"

#include "base/cores.h"
#include "base/names.h"
#include "base/util.h"
#include "ubperf/messages.h"
#include "ubperf/run.h"

#include <inttypes.h>
#include <malloc.h>

/* What a queue keeps beside its buffers: windows, rings and descriptors. Rounded up. */
enum {
    BYTES_A_QUEUE = 224 << 10,
    BYTES_A_THREAD = 512 << 10, /* but for the first */
    BYTES_A_WORK = 192,
    BYTES_A_RECEIVE = 96,
    BYTES_FOR_NUMBERS = 128 << 10,
};
/* Packets that await their acknowledgement, or their turn. */
enum { PACKET_BYTES_A_QUEUE = 6 << 20, LEAST_PACKET_BYTES = 256 << 10, PACKET_SHARE = 16 };
enum { MEMORY_PATIENCE_S = 2, MOST_UNANSWERED_DATAGRAMS = 4096 };
/* Beyond --max-time: room for the usual warm-up, and for handshakes. */
#define GRACE_NS (2 * NS_PER_S)
/* Beyond the time that a test asked for, in which its last operations may end. */
#define OVERTIME_NS (30 * NS_PER_S)
#define UNHEARD_NS NS_PER_S

struct session {
    struct service *service;
    struct control *control;
    int64_t deadline_ns;

    /* Of the current test. */
    int64_t test_deadline_ns;
    uint64_t memory;
    uint64_t tests_ended_before; /* of all clients */
    struct ubt_device *device;
    struct side *side;
    struct {
        int64_t at_ns;
        uint64_t received, posted;
    } last_heard;
};

static int fail_overtime(const struct settings *settings, const char *verb, struct ubt_error *error)
{
    return ubt_fail(error, UBT_ERR_LIMIT,
                    "the client's tests together %s more than the listener's --max-time of %g s",
                    verb, (double)settings->longest_test_ns / NS_PER_S);
}

/* A client says how many tests are to come, so that it is refused before the first. */
static int check_time(const struct session *session, const struct test *test, json_object *hello,
                      struct ubt_error *error)
{
    const struct settings *settings = session->service->settings;
    double tests = MAX(json_object_get_int(json_object_object_get(hello, "tests_left")), 1);
    double measuring_ns = tests * (double)test->duration_ns;
    double left_ns = (double)(session->deadline_ns - clock_ns(CLOCK_MONOTONIC));
    if (measuring_ns > (double)settings->longest_test_ns ||
        measuring_ns + tests * (double)test->warmup_ns > left_ns)
        return fail_overtime(settings, "need", error);
    return 0;
}

static uint64_t packet_memory(const struct settings *settings, const struct test *test)
{
    uint64_t most = MAX(settings->most_memory / PACKET_SHARE, LEAST_PACKET_BYTES);
    return MIN(stream_count(test) * PACKET_BYTES_A_QUEUE, most);
}

static uint64_t thread_count(const struct test *test)
{
    return MIN(test->flows, usable_cores());
}

static uint64_t all_memory_needed(const struct settings *settings, const struct test *test)
{
    uint64_t bytes = memory_needed(test, false) + packet_memory(settings, test);
    bytes += (thread_count(test) - 1) * BYTES_A_THREAD;
    for (size_t i = 0; i < stream_count(test); i++) {
        struct plan plan = plan_stream(test, i, false);
        bytes += BYTES_A_QUEUE + (uint64_t)plan.depth * BYTES_A_WORK;
        bytes += (uint64_t)plan.receives * BYTES_A_RECEIVE;
        bytes += plan.numbered ? BYTES_FOR_NUMBERS : 0;
    }
    return bytes;
}

/* It waits a little, as a client that has just ended may still hold its part. */
static int take_memory(struct session *session, const struct test *test, struct ubt_error *error)
{
    struct service *service = session->service;
    uint64_t most = service->settings->most_memory;
    uint64_t bytes = all_memory_needed(service->settings, test);
    int64_t until = g_get_monotonic_time() + MEMORY_PATIENCE_S * G_TIME_SPAN_SECOND;
    g_mutex_lock(&service->lock);
    while (bytes <= most && bytes > most - service->memory_taken)
        if (!g_cond_wait_until(&service->memory_freed, &service->lock, until))
            break;
    session->memory = bytes <= most - service->memory_taken ? bytes : 0;
    service->memory_taken += session->memory;
    service->tests_begun += session->memory > 0;
    session->tests_ended_before = service->tests_ended;
    g_mutex_unlock(&service->lock);
    if (session->memory)
        return 0;
    return ubt_fail(error, UBT_ERR_LIMIT,
                    "the test needs %.1f MiB, more than %sthe listener's --max-memory of %g MiB",
                    (double)bytes / (1 << 20), bytes > most ? "" : "other clients have left of ",
                    (double)most / (1 << 20));
}

/* Whether another test was open when this one began, or has begun since. */
static bool was_shared(const struct session *session)
{
    g_mutex_lock(&session->service->lock);
    bool shared = session->service->tests_begun - session->tests_ended_before > 1;
    g_mutex_unlock(&session->service->lock);
    return shared;
}

static void end_test(struct session *session)
{
    struct service *service = session->service;
    close_side(g_steal_pointer(&session->side));
    ubt_device_close(g_steal_pointer(&session->device));
    malloc_trim(0); /* or each thread's arena would keep its peak */
    g_mutex_lock(&service->lock);
    service->memory_taken -= session->memory;
    service->tests_ended += session->memory > 0;
    g_cond_broadcast(&service->memory_freed);
    g_mutex_unlock(&service->lock);
    session->memory = 0;
}

static struct ubt_device *open_device(const struct session *session, const struct test *test,
                                      struct ubt_error *error)
{
    const struct settings *settings = session->service->settings;
    const struct ends *ends = session->service->ends;
    g_autofree char *own_address = g_strconcat("uboe:", ends->from_name, NULL);
    struct ubt_device_options options = device_options_of(&settings->ends);
    if (ends->datapath == UBT_DATAPATH_UDP)
        options.name = own_address;
    options.toward = &session->control->peer;
    options.challenges_peers = true;
    options.packet_memory = packet_memory(settings, test) / thread_count(test);
    return ubt_device_open(&options, error);
}

static int prepare(struct session *session, json_object *hello, struct ubt_error *error)
{
    struct test test = {0};
    if (read_test(hello, &test, error) < 0 || check_time(session, &test, hello, error) < 0 ||
        take_memory(session, &test, error) < 0)
        return -1;
    g_autofree struct ubt_queue_descriptor *descriptors =
        g_new0(struct ubt_queue_descriptor, stream_count(&test));
    if (read_descriptors(hello, descriptors, stream_count(&test), error) < 0)
        return -1;
    session->device = open_device(session, &test, error);
    if (!session->device)
        return -1;
    session->side = open_side(session->device, &test, false, &session->service->ends->local,
                              &session->control->peer, error);
    return session->side ? connect_side(session->side, descriptors, error) : -1;
}

/* A software endpoint challenges its peer, and hardware stops reliable work that gets no answer. */
static bool sends_unchecked(const struct side *side)
{
    return ubt_device_facts(side->device)->datapath == UBT_DATAPATH_URMA &&
           side->test.mode == UBT_UM && side->test.both_directions;
}

static int fail_unheard(struct ubt_error *error)
{
    return ubt_fail(error, UBT_ERR_TIMEOUT, "the client is not heard on the data path");
}

static int await_first_message(struct side *side, struct ubt_error *error)
{
    struct ubt_completion first;
    for (int64_t deadline = ubt_now(side->device) + 2 * UNHEARD_NS;
         ubt_now(side->device) < deadline;) {
        int count = ubt_poll(side->device, &first, 1, deadline, error);
        if (count)
            return count < 0 ? -1 : take_completion(&first, ubt_now(side->device), error);
    }
    return fail_unheard(error);
}

static int check_heard(struct session *session, int64_t now, struct ubt_error *error)
{
    struct side *side = session->side;
    uint64_t received = 0, posted = 0;
    lock_workers(&side->workers);
    for (size_t i = 0; i < side->count; i++) {
        received += side->streams[i].received;
        posted += side->streams[i].posted;
    }
    unlock_workers(&side->workers, side->meter.measuring);
    if (received != session->last_heard.received) {
        session->last_heard.at_ns = now;
        session->last_heard.received = received;
        session->last_heard.posted = posted;
    }
    if (now - session->last_heard.at_ns > UNHEARD_NS &&
        posted - session->last_heard.posted > MOST_UNANSWERED_DATAGRAMS)
        return fail_unheard(error);
    return 0;
}

static bool watch(void *context, struct side *side, int64_t real_ns, struct ubt_error *error)
{
    struct session *session = context;
    int status = 0;
    if (interrupted())
        status = ubt_fail(error, UBT_ERR_IO, "the listener was stopped");
    else if (real_ns >= session->deadline_ns)
        status = fail_overtime(session->service->settings, "have taken", error);
    else if (real_ns >= session->test_deadline_ns)
        status = ubt_fail(error, UBT_ERR_TIMEOUT, "the test has run far past its time");
    else if (sends_unchecked(side))
        status = check_heard(session, real_ns, error);
    return status == 0;
}

static int run_test(struct session *session, struct ubt_error *error)
{
    struct side *side = session->side;
    say(session->control, write_hello(NULL, side->descriptors, side->count));
    json_object *go = await_message(session->control, SILENCE_S + connecting_seconds(side), error);
    if (!go)
        return -1;
    bool goes = json_object_object_get(go, "go");
    json_object_put(go);
    if (!goes)
        return ubt_fail(error, UBT_ERR_INVALID, "the test was called off");
    if (sends_unchecked(side) && await_first_message(side, error) < 0)
        return -1;
    session->test_deadline_ns = INT64_MAX;
    if (side->test.duration_ns)
        session->test_deadline_ns =
            clock_ns(CLOCK_MONOTONIC) + side->test.warmup_ns + side->test.duration_ns + OVERTIME_NS;
    memset(&session->last_heard, 0, sizeof session->last_heard);
    return run_one_side(side, session->control,
                        (struct watcher){.watch = watch, .context = session}, error);
}

/* Takes over `hello`. The last word comes after the memory is free, for the client's next test. */
static int serve_test(struct session *session, json_object *hello, struct ubt_error *error)
{
    int status = prepare(session, hello, error);
    json_object_put(hello);
    if (status == 0)
        status = run_test(session, error);
    json_object *last_word = NULL;
    if (status < 0) {
        last_word = write_word("refused", error->message);
    } else if (*session->side->meter.failure) { /* which both sides know already */
        status = ubt_fail(error, UBT_ERR_IO, "%s", session->side->meter.failure);
    } else {
        struct tally tally = tally_of(session->side);
        last_word = write_tally(&tally);
        put_bool(last_word, "shared", was_shared(session));
    }
    end_test(session);
    if (last_word)
        say(session->control, last_word);
    return status;
}

void serve_client(struct service *service, struct control *control)
{
    int64_t allowed_ns = MIN(service->settings->longest_test_ns, INT64_MAX / 2);
    struct session session = {.service = service,
                              .control = control,
                              .deadline_ns = clock_ns(CLOCK_MONOTONIC) + allowed_ns + GRACE_NS};
    struct ubt_error error;
    control->takes_long_lines = ubt_device_facts(service->ends->device)->is_bonding;
    for (unsigned tests = 0; tests < MOST_SIZES; tests++) {
        json_object *hello = await_message(control, SILENCE_S, NULL);
        if (!hello)
            return;
        if (serve_test(&session, hello, &error) < 0) {
            complain("%s: %s", address_text(&control->peer).text, error.message);
            return;
        }
    }
}
