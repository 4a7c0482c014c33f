/* What follows from a collective's figures. */
#include <ubtools/collectives.h>

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

struct mean {
    double sum;
    size_t count;
};

static void add_to_mean(struct mean *mean, double value)
{
    mean->sum += value;
    mean->count++;
}

static double value_of_mean(const struct mean *mean)
{
    return mean->count ? mean->sum / (double)mean->count : NAN;
}

/* Of two that are equally slow, the sender comes first. */
static int by_rate(const void *a, const void *b)
{
    const struct ubt_slowest_rank *first = a, *second = b;
    if (first->bits_per_second != second->bits_per_second)
        return COMPARE(first->bits_per_second, second->bits_per_second);
    if (first->in_sending != second->in_sending)
        return COMPARE(second->in_sending, first->in_sending);
    return COMPARE(first->rank, second->rank);
}

/*
 * A rank that is slow to send or to receive is so with all its neighbours, while each of those has
 * others with which it is quick. So the cause has the lowest mean.
 */
int ubt_find_slowest_rank(const struct ubt_neighbour *neighbours, size_t count, uint32_t ranks,
                          struct ubt_slowest_rank *slowest, struct ubt_error *error)
{
    struct {
        struct mean sending, receiving;
    } *means = calloc(ranks, sizeof *means);
    struct ubt_slowest_rank *rated = calloc(ranks, sizeof *rated);
    if (!means || !rated) {
        free(means);
        free(rated);
        return ubt_fail_memory(error);
    }
    for (const struct ubt_neighbour *each = neighbours; each < END_OF(neighbours, count); each++) {
        if (isnan(each->bits_per_second) || each->from >= ranks || each->to >= ranks)
            continue;
        add_to_mean(&means[each->from].sending, each->bits_per_second);
        add_to_mean(&means[each->to].receiving, each->bits_per_second);
    }
    size_t rated_count = 0;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        double sending = value_of_mean(&means[rank].sending);
        double rate = fmin(sending, value_of_mean(&means[rank].receiving));
        if (!isnan(rate))
            rated[rated_count++] = (struct ubt_slowest_rank){
                .rank = rank, .in_sending = rate == sending, .bits_per_second = rate};
    }
    if (rated_count) {
        qsort(rated, rated_count, sizeof *rated, by_rate);
        *slowest = rated[0];
        slowest->median_bits_per_second = rated[rated_count / 2].bits_per_second;
    }
    free(means);
    free(rated);
    return rated_count ? 0 : ubt_fail(error, UBT_ERR_NOT_FOUND, "no rank has been measured");
}
