/* Which pairs of hosts are tested in which round. */
#include "cluster/schedule.h"

#include "base/util.h"

static struct ubt_pair lower_first(uint32_t a, uint32_t b)
{
    return (struct ubt_pair){.from = MIN(a, b), .target = MAX(a, b)};
}

/*
 * The circle method of tournaments. An odd number of hosts sit in a circle, and each faces its
 * mirror image in an axis that turns from round to round. The host on the axis gets the one that
 * is left over, if there is one.
 */
static size_t plan_circle(uint32_t hosts, uint32_t round, struct ubt_pair *pairs)
{
    uint32_t seats = ubt_round_count(UBT_ALL_PAIRS, hosts);
    size_t count = 0;
    if (seats < hosts)
        pairs[count++] = lower_first(round, hosts - 1);
    for (uint32_t distance = 1; distance <= seats / 2; distance++)
        pairs[count++] =
            lower_first((round + distance) % seats, (round + seats - distance) % seats);
    return count;
}

uint32_t ubt_round_count(enum ubt_schedule schedule, uint32_t hosts)
{
    if (hosts < 2)
        return 0;
    switch (schedule) {
    case UBT_ALL_PAIRS:
        return hosts - 1 + hosts % 2;
    case UBT_ONE_ROUND:
        return 1 + hosts % 2;
    case UBT_RING:
    case UBT_INCAST:
        break;
    }
    return 1;
}

size_t ubt_plan_round(enum ubt_schedule schedule, uint32_t hosts, uint32_t round,
                      struct ubt_pair *pairs)
{
    size_t count = 0;
    if (round >= ubt_round_count(schedule, hosts))
        return 0;
    switch (schedule) {
    case UBT_ALL_PAIRS:
        return plan_circle(hosts, round, pairs);
    case UBT_ONE_ROUND:
        /* A host that was left out must not pass as healthy. */
        if (round > 0)
            pairs[count++] = lower_first(0, hosts - 1);
        for (uint32_t host = 0; round == 0 && host < hosts / 2; host++)
            pairs[count++] = lower_first(host, host + hosts / 2);
        break;
    case UBT_RING:
        for (uint32_t host = 0; host < hosts; host++)
            pairs[count++] = (struct ubt_pair){.from = host, .target = (host + 1) % hosts};
        break;
    case UBT_INCAST:
        for (uint32_t host = 1; host < hosts; host++)
            pairs[count++] = (struct ubt_pair){.from = host, .target = 0};
        break;
    }
    return count;
}

uint32_t count_rounds_of_run(const struct ubt_rounds_options *options)
{
    uint32_t all = ubt_round_count(options->schedule, options->hosts);
    return options->most_rounds ? MIN(all, options->most_rounds) : all;
}

size_t plan_round_of_run(const struct ubt_rounds_options *options, uint32_t round,
                         struct ubt_pair *pairs)
{
    uint64_t all = ubt_round_count(options->schedule, options->hosts);
    uint32_t spread = (uint32_t)(round * all / MAX(count_rounds_of_run(options), 1));
    return ubt_plan_round(options->schedule, options->hosts, spread, pairs);
}
