/*
 * A test sends one echo at a time, and takes its flows in turn. A round does not wait for echoes
 * that are overdue: their test goes on beside the next rounds, so that a dead host costs the run
 * one timeout, and not one for each of its pairs.
 */
#include "cluster/pinger.h"

#include "base/array.h"
#include "base/util.h"
#include "datapath/echo.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_TESTS = 64,          /* under way at once */
    MOST_OPEN = 1024,         /* echoes of one test */
    COMPLETIONS = 64,         /* that are taken at once */
    SILENT_ECHOES = 8,        /* unanswered in a row, after which a round stops waiting */
    HOPELESS_ECHOES = 32,     /* unanswered from the start, after which a retry sends no more */
    LEAST_RETRY_ECHOES = 512, /* so many meet a loss of 1% in 99 cases of 100 */
    RETRY_ECHOES_A_FLOW = 128,
};

#define OVERDUE_NS (2 * NS_PER_MS) /* after which the next echo goes out without the reply */
#define LONGEST_WAIT_NS (20 * NS_PER_MS)

struct test {
    struct ubt_echo *echo; /* is kept for the next test, if the device can redirect it */
    uint64_t earlier;      /* requests that the echo sent for the tests before */
    bool is_running;
    uint32_t count;      /* echoes to send */
    uint32_t unanswered; /* sent since the latest reply */
    int64_t overdue_ns;  /* when the latest one is */
    int64_t end_ns;      /* when it is to stop short, or 0 */
    int64_t *rtts_ns;
    struct echo_result result;
};

struct pinger {
    struct pinger_options options;
    bool is_hardware;
    struct test tests[MOST_TESTS];
    size_t tests_used; /* those behind them are not running */
    struct echo_result *finished;
    size_t finished_count;
    struct ubt_error failure; /* that happened during an exchange */
};

static void on_fate(void *context, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    struct test *test = context;
    struct ubt_pinged_pair *pair = &test->result.pair;
    if (!test->is_running || number <= test->earlier)
        return;
    struct flow_result *flow =
        &test->result.flows[(number - test->earlier - 1) % test->result.flow_count];
    switch (fate) {
    case UBT_ECHO_ANSWERED:
        test->rtts_ns[pair->received++] = rtt_ns;
        test->unanswered = 0;
        if (!flow->least_rtt_ns || rtt_ns < flow->least_rtt_ns)
            flow->least_rtt_ns = rtt_ns;
        break;
    case UBT_ECHO_CORRUPTED:
        pair->corrupted++;
        break;
    case UBT_ECHO_DUPLICATE:
        pair->duplicates++;
        return;
    case UBT_ECHO_LATE:
        pair->late++;
        break;
    case UBT_ECHO_AWAITED:
    case UBT_ECHO_LOST:
        return;
    }
    /* Each echo counts as lost from when it is sent until something comes back. */
    if (flow->lost)
        flow->lost--;
}

static void close_echo(struct test *test)
{
    ubt_echo_close(test->echo);
    test->echo = NULL;
    test->earlier = 0;
}

static int finish(struct pinger *pinger, struct test *test, struct ubt_error *error)
{
    struct ubt_pinged_pair *pair = &test->result.pair;
    double steps_ns = 0;
    for (uint32_t i = 1; i < pair->received; i++)
        steps_ns += (double)llabs(test->rtts_ns[i] - test->rtts_ns[i - 1]);
    if (pair->received > 1)
        pair->jitter_ns = llround(steps_ns / (pair->received - 1));
    pair->rtt = ubt_times_of_samples(test->rtts_ns, pair->received);
    test->is_running = false;
    test->earlier += pair->sent;
    free(test->rtts_ns);
    test->rtts_ns = NULL;
    if (pinger->is_hardware || *test->result.failure)
        close_echo(test);
    struct echo_result *result = PUSH(pinger->finished, pinger->finished_count);
    if (!result)
        return ubt_fail_memory(error);
    *result = test->result;
    return 0;
}

/* A peer that the device cannot reach is a result, and the other pairs are still to be tested. */
static void give_up(struct test *test, const struct ubt_error *cause)
{
    if (!*test->result.failure)
        snprintf(test->result.failure, sizeof test->result.failure, "%.127s", cause->message);
}

static bool has_more(const struct test *test)
{
    const struct ubt_pinged_pair *pair = &test->result.pair;
    if (pair->attempt && !pair->received && pair->sent >= HOPELESS_ECHOES)
        return false;
    return pair->sent < test->count;
}

static int send_next(struct pinger *pinger, struct test *test, int64_t now, struct ubt_error *error)
{
    struct ubt_pinged_pair *pair = &test->result.pair;
    const struct ubt_address *addresses = pinger->options.addresses;
    uint32_t flow = pair->sent % test->result.flow_count;
    redirect_echo(test->echo, &addresses[pair->hosts.from], &addresses[pair->hosts.target], flow);
    if (ubt_echo_send(test->echo, error) < 0)
        return -1;
    if (!pair->sent++ && !pair->attempt && pinger->options.test_ns)
        test->end_ns = now + pinger->options.test_ns;
    test->result.flows[flow].sent++;
    test->result.flows[flow].lost++;
    test->unanswered++;
    test->overdue_ns = now + OVERDUE_NS;
    if (test->end_ns && now >= test->end_ns && pair->sent % MOST_ECHO_FLOWS == 0)
        test->count = pair->sent;
    return 0;
}

static bool awaits_reply(const struct test *test, int64_t now)
{
    return test->is_running && test->echo && awaits_latest_echo(test->echo) &&
           now < test->overdue_ns;
}

/*
 * On soft-ub the tests send in step. Replies then come at the same few simulated times, each of
 * which costs a call to the daemon.
 */
static bool may_send(const struct pinger *pinger, int64_t now)
{
    for (size_t i = 0; i < pinger->tests_used && !pinger->options.ranks; i++)
        if (awaits_reply(&pinger->tests[i], now))
            return false;
    return true;
}

struct turn {
    int64_t now;
    bool may_send;
    /* Echoes time out only then, since a host that was kept from running may have replies waiting.
     */
    bool is_drained;
};

/* Does what is due, and lowers `due_ns` to when there is more. */
static int advance(struct pinger *pinger, struct test *test, struct turn turn, int64_t *due_ns,
                   struct ubt_error *error)
{
    int64_t now = turn.now;
    if (*test->result.failure)
        return finish(pinger, test, error);
    int64_t timeout_ns = expire_echoes(test->echo, turn.is_drained ? now : 0);
    if (!has_more(test) && !ubt_echo_is_waiting(test->echo))
        return finish(pinger, test, error);
    /* A software endpoint reads the flow when the echo leaves, so the next must wait for that. */
    bool has_room =
        ubt_echo_has_room(test->echo) && (pinger->is_hardware || have_echoes_left(test->echo));
    bool is_due = turn.may_send && !awaits_reply(test, now);
    if (has_more(test) && has_room && is_due && send_next(pinger, test, now, error) < 0)
        return -1;
    *due_ns = MIN(*due_ns, timeout_ns);
    if (test->overdue_ns > now)
        *due_ns = MIN(*due_ns, test->overdue_ns);
    return 0;
}

static int advance_all(struct pinger *pinger, bool is_drained, int64_t *due_ns,
                       struct ubt_error *error)
{
    int64_t now = ubt_now(pinger->options.device);
    struct turn turn = {.now = now, .may_send = may_send(pinger, now), .is_drained = is_drained};
    for (struct test *test = pinger->tests; test < pinger->tests + pinger->tests_used; test++)
        if (test->is_running && advance(pinger, test, turn, due_ns, error) < 0)
            return -1;
    while (pinger->tests_used && !pinger->tests[pinger->tests_used - 1].is_running)
        pinger->tests_used--;
    return 0;
}

/* Sends what is due, and waits for `wait_ns` at most. Meanwhile the device answers the others. */
static int poll_once(struct pinger *pinger, int64_t wait_ns, struct ubt_error *error)
{
    struct ubt_device *device = pinger->options.device;
    struct ubt_completion completions[COMPLETIONS];
    int64_t due_ns = ubt_now(device) + wait_ns;
    size_t finished = pinger->finished_count;
    if (advance_all(pinger, false, &due_ns, error) < 0)
        return -1;
    if (pinger->finished_count > finished)
        return 0;
    int count = ubt_poll(device, completions, COMPLETIONS, due_ns, error);
    if (count <= 0)
        return count < 0 ? -1 : advance_all(pinger, true, &due_ns, error);
    int64_t now = ubt_now(device);
    for (int i = 0; i < count; i++) {
        struct test *test = completions[i].owner;
        struct ubt_error cause;
        if (test->echo && take_echo_completion(test->echo, &completions[i], now, &cause) < 0)
            give_up(test, &cause);
    }
    return 0;
}

static void serve(void *context, int64_t wait_ns)
{
    struct pinger *pinger = context;
    struct ubt_error error;
    if (poll_once(pinger, wait_ns, &error) < 0 && !pinger->failure.code)
        pinger->failure = error;
}

static int wait_a_little(struct pinger *pinger, struct ubt_error *error)
{
    /* A simulated clock leaps to what is due. */
    if (!pinger->options.ranks)
        return poll_once(pinger, pinger->options.timeout_ns, error);
    if (ubt_ranks_check(pinger->options.ranks, error) < 0)
        return -1;
    return poll_once(pinger, LONGEST_WAIT_NS, error);
}

static bool holds_up_round(const struct test *test, int64_t now)
{
    if (!test->is_running || test->unanswered > SILENT_ECHOES)
        return false;
    return has_more(test) || now < test->overdue_ns;
}

static int await_tests(struct pinger *pinger, struct ubt_error *error)
{
    for (size_t i = 0; i < pinger->tests_used; i++)
        while (holds_up_round(&pinger->tests[i], ubt_now(pinger->options.device)))
            if (wait_a_little(pinger, error) < 0)
                return -1;
    return 0;
}

static struct test *await_free_test(struct pinger *pinger, struct ubt_error *error)
{
    for (;;) {
        for (size_t i = 0; i < MOST_TESTS; i++) {
            if (!pinger->tests[i].is_running) {
                pinger->tests_used = MAX(pinger->tests_used, i + 1);
                return &pinger->tests[i];
            }
        }
        if (wait_a_little(pinger, error) < 0)
            return NULL;
    }
}

static int start(struct pinger *pinger, struct ubt_pair hosts, uint32_t count,
                 const struct ubt_round *round, struct ubt_error *error)
{
    const struct pinger_options *options = &pinger->options;
    struct test *test = await_free_test(pinger, error);
    if (!test)
        return -1;
    uint32_t flows = MIN(count, MOST_ECHO_FLOWS);
    if (pinger->is_hardware)
        flows = 1; /* URMA has no way to choose a queue's flow. */
    else if (round->attempt && options->counts_vary)
        flows = MOST_ECHO_FLOWS; /* A retry must have all flows of the first attempt. */
    test->count = count;
    test->end_ns = 0;
    if (round->symptoms == UBT_SYMPTOM_LATENCY)
        test->count = flows * TELLING_ECHOES;
    else if (round->attempt)
        test->count = MAX(test->count, MAX(LEAST_RETRY_ECHOES, flows * RETRY_ECHOES_A_FLOW));
    test->rtts_ns = malloc(test->count * sizeof *test->rtts_ns);
    if (!test->rtts_ns)
        return ubt_fail_memory(error);
    test->result = (struct echo_result){.pair = {.hosts = hosts, .attempt = round->attempt},
                                        .flow_count = flows};
    test->unanswered = 0;
    test->is_running = true;
    if (test->echo)
        return 0;
    struct ubt_echo_options echo = {.local = options->addresses[hosts.from],
                                    .peer = options->addresses[hosts.target],
                                    .size = options->size,
                                    .timeout_ns = options->timeout_ns,
                                    .on_fate = on_fate,
                                    .context = test};
    struct ubt_error cause;
    test->echo = open_echo(options->device, &echo, MOST_OPEN, test, &cause);
    if (!test->echo)
        give_up(test, &cause);
    return 0;
}

int ping_round(struct pinger *pinger, const struct ubt_round *round, const uint32_t *counts,
               struct ubt_error *error)
{
    struct ubt_ranks *ranks = pinger->options.ranks;
    if (pinger->failure.code)
        return ubt_fail(error, pinger->failure.code, "%s", pinger->failure.message);
    if (!round->count)
        return pinger->tests_used ? wait_a_little(pinger, error) : 0;
    for (size_t i = 0; i < round->count; i++) {
        struct ubt_pair pair = round->pairs[i];
        /* A kernel answers for all of its host's devices, so each of them must send sometimes. */
        if (pinger->is_hardware && !round->attempt && (pair.from + pair.target) % 2 == 0)
            pair = ubt_reversed_pair(pair);
        bool is_ours = !ranks || pair.from == ubt_own_rank(ranks);
        uint32_t count = counts ? counts[i] : pinger->options.count;
        if (is_ours && start(pinger, pair, count, round, error) < 0)
            return -1;
    }
    return await_tests(pinger, error);
}

bool take_echo_result(struct pinger *pinger, struct echo_result *result)
{
    if (!pinger->finished_count)
        return false;
    *result = pinger->finished[--pinger->finished_count];
    return true;
}

struct pinger *pinger_new(const struct pinger_options *options, struct ubt_error *error)
{
    struct pinger *pinger = calloc(1, sizeof *pinger);
    if (!pinger) {
        ubt_fail_memory(error);
        return NULL;
    }
    pinger->options = *options;
    pinger->is_hardware = ubt_device_facts(options->device)->datapath == UBT_DATAPATH_URMA;
    if (options->ranks)
        ubt_ranks_serve_with(options->ranks, serve, pinger);
    return pinger;
}

void pinger_free(struct pinger *pinger)
{
    if (!pinger)
        return;
    if (pinger->options.ranks)
        ubt_ranks_serve_with(pinger->options.ranks, NULL, NULL);
    for (struct test *test = pinger->tests; test < pinger->tests + MOST_TESTS; test++) {
        close_echo(test);
        free(test->rtts_ns);
    }
    free(pinger->finished);
    free(pinger);
}
