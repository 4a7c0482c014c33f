#include "ubperf/test.h"

#include <ubtools/parse.h>

#include "base/pace.h"
#include "base/util.h"

enum {
    LOAD_SIZE = 65536,
    LOAD_DEPTH = 16,
    PLENTY_OF_RECEIVES = 1024,
    CACHE_LINE = 64,
    CHECKED_BYTES = 16 << 20
};

size_t stream_count(const struct test *test)
{
    return (test->flows << test->both_directions) + test->under_load;
}

static void plan_memory(struct plan *plan)
{
    bool gets_messages =
        plan->ping_pong || (!plan->initiates && (plan->op == UBT_SEND || plan->numbered));
    size_t receives = !plan->verifies ? PLENTY_OF_RECEIVES
                      : plan->op == UBT_SEND
                          ? MIN(PLENTY_OF_RECEIVES, plan->depth + CHECKED_BYTES / plan->size) + 1
                          : plan->depth + 1;
    plan->stride = roundup((size_t)plan->size, (size_t)CACHE_LINE);
    plan->receives = gets_messages ? (uint32_t)receives : 0;
    /* A write that is being checked must not be overwritten, in whatever order writes arrive. */
    plan->in_slots = !plan->verifies         ? 1
                     : plan->op == UBT_SEND  ? receives
                     : plan->op == UBT_WRITE ? (size_t)2 * plan->depth + receives
                                             : plan->depth + 1;
    plan->own_start = plan->initiates && !plan->ping_pong ? 0 : plan->stride * plan->in_slots;
    plan->own_slots = !plan->initiates                              ? plan->ping_pong
                      : plan->verifies || plan->op == UBT_FETCH_ADD ? plan->depth
                                                                    : 1;
}

struct plan plan_stream(const struct test *test, size_t index, bool is_client)
{
    struct plan plan = {UBT_WRITE, LOAD_SIZE, LOAD_DEPTH, 0, is_client, true};
    if (index < test->flows << test->both_directions) {
        plan = (struct plan){test->op,
                             (uint32_t)test->size,
                             (uint32_t)test->depth,
                             (uint32_t)(index % test->flows),
                             is_client == (index < test->flows),
                             .ping_pong = test->latency && test->op == UBT_SEND,
                             .verifies = test->verify && test->op != UBT_FETCH_ADD};
        plan.numbered = (plan.verifies && plan.op != UBT_READ) || test->mode == UBT_UM;
    }
    plan_memory(&plan);
    return plan;
}

uint64_t memory_needed(const struct test *test, bool is_client)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < stream_count(test); i++) {
        struct plan plan = plan_stream(test, i, is_client);
        bytes += plan.own_start + plan.stride * plan.own_slots;
    }
    return bytes;
}

const char *find_flaw(const struct test *test)
{
    if (!test->size || !test->depth || !test->flows || !(test->count || test->duration_ns))
        return "the test is empty";
    if (test->op == UBT_FETCH_ADD && test->size != sizeof(uint64_t))
        return "an atomic operation has 8 bytes";
    if (test->latency && test->depth != 1)
        return "--latency has one operation open at a time, so it takes no --depth";
    if (test->mode == UBT_UM ? test->transport == UBT_RTP : test->transport == UBT_UTP)
        return "UTP goes with the mode um, and RTP with rm or rc";
    if (test->mode == UBT_UM && (test->op != UBT_SEND || test->under_load))
        return "an unreliable queue carries only sends: give --op send, and no --load";
    if (test->rate && !test->count &&
        ns_at_rate(test->size, test->rate) >= (double)test->duration_ns)
        return "at this --rate not one operation fits in the time; lower --size or raise --time";
    return NULL;
}

/* The lower limit catches a rate that was typed without its unit. */
bool parse_offered_rate(const char *text, uint64_t *bits_per_second)
{
    double rate;
    if (!ubt_parse_rate(text, 1, &rate) || rate < 1e3 || rate > 1e18)
        return false;
    *bits_per_second = (uint64_t)rate;
    return true;
}

const struct ubt_value_name *op_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_WRITE, "write"},
                                                  {UBT_READ, "read"},
                                                  {UBT_SEND, "send"},
                                                  {UBT_FETCH_ADD, "atomic"},
                                                  {0}};
    return names;
}

const struct ubt_value_name *transport_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_RTP, "rtp"}, {UBT_CTP, "ctp"}, {UBT_UTP, "utp"}, {0}};
    return names;
}

const struct ubt_value_name *mode_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_RM, "rm"}, {UBT_RC, "rc"}, {UBT_UM, "um"}, {0}};
    return names;
}
