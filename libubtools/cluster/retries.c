/* Which pairs to try again, and in what order. */
#include "cluster/cluster.h"

struct turn {
    uint32_t attempt;
    uint32_t earlier; /* pairs of the same hosts that come before it */
    uint32_t pair;
};

static int by_turn(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->attempt != b->attempt)
        return COMPARE(a->attempt, b->attempt);
    if (a->earlier != b->earlier)
        return COMPARE(a->earlier, b->earlier);
    return COMPARE(a->pair, b->pair);
}

static void order_pairs(const struct ubt_cluster *cluster, struct turn *turns, uint32_t *had,
                        struct ubt_bad_pairs *pairs)
{
    for (uint32_t i = 0; i < cluster->pair_count; i++) {
        const struct pair *pair = &cluster->pairs[i];
        if (!pair->lasting)
            continue;
        turns[pairs->count++] = (struct turn){.attempt = pair->attempt,
                                              .earlier = MAX(had[pair->from], had[pair->target]),
                                              .pair = i};
        had[pair->from]++;
        had[pair->target]++;
    }
    qsort(turns, pairs->count, sizeof *turns, by_turn);
    for (size_t i = 0; i < pairs->count; i++) {
        const struct pair *pair = &cluster->pairs[turns[i].pair];
        pairs->items[i] = as_bad_pair(pair, pair->lasting);
    }
}

int ubt_pairs_to_retry(struct ubt_cluster *cluster, struct ubt_bad_pairs *pairs,
                       struct ubt_error *error)
{
    *pairs = (struct ubt_bad_pairs){0};
    if (judge_pairs(cluster, error) < 0)
        return -1;
    size_t count = 0;
    for (size_t i = 0; i < cluster->pair_count; i++)
        count += cluster->pairs[i].lasting != 0;
    if (count == 0)
        return 0;
    struct turn *turns = calloc(count, sizeof *turns);
    uint32_t *had = calloc(cluster->host_count, sizeof *had);
    pairs->items = turns && had ? calloc(count, sizeof *pairs->items) : NULL;
    if (pairs->items)
        order_pairs(cluster, turns, had, pairs);
    free(turns);
    free(had);
    return pairs->items ? 0 : ubt_fail_memory(error);
}
