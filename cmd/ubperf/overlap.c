#include "ubperf/overlap.h"

#include "base/util.h"

#define MOST_SKEW_NS NS_PER_S          /* by the real clock, of clients that run together */
#define LATEST_START_NS (2 * NS_PER_S) /* one that starts late is also slow to show its flows */
#define SETTLING_NS                                                                                \
    (100 * NS_PER_US) /* simulated, until packets queued at other rates are gone                   \
                       */

void note_sharers(struct overlap *overlap, uint32_t sharers, struct stretch done, int64_t real_ns)
{
    if (!overlap->first_ns)
        overlap->first_ns = real_ns;
    if (!overlap->all_came.operations)
        overlap->all_came = done;
    overlap->latest_ns = real_ns;
    overlap->latest = done;
    /* A client that has had little of the CPU hears of the others late. */
    bool is_early = real_ns - overlap->first_ns <= LATEST_START_NS || !overlap->settled.operations;
    if (sharers > overlap->most_sharers && is_early) {
        overlap->most_sharers = sharers;
        overlap->all_came = done;
        overlap->nearly_settled = overlap->settled = (struct stretch){0};
    }
    if (!overlap->nearly_settled.operations && done.ns - overlap->all_came.ns >= SETTLING_NS / 4)
        overlap->nearly_settled = done;
    if (!overlap->settled.operations && done.ns - overlap->all_came.ns >= SETTLING_NS)
        overlap->settled = done;
    if (sharers >= overlap->most_sharers) {
        overlap->left_ns = 0;
    } else if (!overlap->left_ns) {
        overlap->left_ns = real_ns;
        overlap->one_left = done;
    }
}

/* A test goes on past its time until its open work is done, which may take seconds here. */
static bool all_stayed(const struct overlap *overlap, const struct test *test)
{
    if (!overlap->left_ns || overlap->latest_ns - overlap->left_ns <= MOST_SKEW_NS)
        return true;
    if (test->duration_ns)
        return overlap->left_ns - overlap->first_ns >= test->duration_ns - MOST_SKEW_NS;
    return overlap->one_left.operations >= overlap->latest.operations / 10;
}

struct stretch stretch_to_rate(const struct overlap *overlap, const struct test *test,
                               struct stretch measured)
{
    struct stretch from = overlap->settled;
    struct stretch to = overlap->left_ns ? overlap->one_left : overlap->latest;
    /* A client that has had little of the CPU makes do with the few operations that it has. */
    if (!from.operations || to.ns - from.ns < SETTLING_NS)
        from = overlap->nearly_settled;
    if (!from.operations || to.ns - from.ns < SETTLING_NS / 4)
        from = overlap->all_came;
    if (!overlap->most_sharers || !from.operations || to.ns - from.ns < SETTLING_NS / 4 ||
        !all_stayed(overlap, test))
        return measured;
    return (struct stretch){.operations = to.operations - from.operations, .ns = to.ns - from.ns};
}
