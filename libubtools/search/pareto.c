#include "search/pareto.h"

#include <math.h>
#include <stdlib.h>

static bool is_no_worse(const struct score *a, const struct score *b)
{
    if (a->flaws || b->flaws)
        return a->flaws <= b->flaws;
    for (size_t i = 0; i < OBJECTIVES; i++)
        if (a->objectives[i] > b->objectives[i])
            return false;
    return true;
}

/* A total order, in which none comes before one that beats it. */
static int compare_candidates(const struct candidate *a, const struct candidate *b)
{
    if (a->score.flaws != b->score.flaws)
        return COMPARE(a->score.flaws, b->score.flaws);
    for (size_t i = 0; i < OBJECTIVES; i++) {
        int order = COMPARE(a->score.objectives[i], b->score.objectives[i]);
        if (order)
            return order;
    }
    if (a->length != b->length)
        return COMPARE(a->length, b->length);
    return strcmp(a->topology, b->topology);
}

static int by_score(const void *a, const void *b)
{
    return compare_candidates(*(struct candidate *const *)a, *(struct candidate *const *)b);
}

size_t move_front_first(struct candidate **candidates, size_t count)
{
    size_t front = 0;
    qsort(candidates, count, sizeof(struct candidate *), by_score);
    for (size_t i = 0; i < count && !candidates[i]->score.flaws; i++) {
        struct candidate *candidate = candidates[i];
        size_t unchecked = front;
        while (unchecked && !is_no_worse(&candidates[unchecked - 1]->score, &candidate->score))
            unchecked--;
        if (unchecked)
            continue;
        candidates[i] = candidates[front];
        candidates[front++] = candidate;
    }
    return front;
}

static int by_fitness(const void *left, const void *right)
{
    const struct individual *a = left;
    const struct individual *b = right;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    int order = COMPARE(b->crowding, a->crowding);
    return order ? order : compare_candidates(a->candidate, b->candidate);
}

static int by_rank_and_objective(const void *left, const void *right, void *context)
{
    const struct individual *a = left;
    const struct individual *b = right;
    size_t objective = *(size_t *)context;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    int order = COMPARE(a->candidate->score.objectives[objective],
                        b->candidate->score.objectives[objective]);
    return order ? order : compare_candidates(a->candidate, b->candidate);
}

/* An equal of an earlier one ranks behind it, so that copies do not crowd out other shapes. */
static void assign_ranks(struct individual *individuals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        individuals[i].rank = 0;
        individuals[i].crowding = 0;
    }
    qsort(individuals, count, sizeof *individuals, by_fitness);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            if (individuals[k].rank >= individuals[i].rank &&
                is_no_worse(&individuals[k].candidate->score, &individuals[i].candidate->score))
                individuals[i].rank = individuals[k].rank + 1;
}

/* Objectives span orders of magnitude, so a gap counts in proportion to the values around it. */
static void add_crowding(struct individual *individuals, size_t count, size_t objective)
{
    qsort_r(individuals, count, sizeof *individuals, by_rank_and_objective, &objective);
    for (size_t i = 0; i < count; i++) {
        struct individual *individual = &individuals[i];
        if (i == 0 || i + 1 == count || individual[-1].rank != individual->rank ||
            individual[1].rank != individual->rank) {
            individual->crowding = INFINITY;
            continue;
        }
        double below = individual[-1].candidate->score.objectives[objective];
        double above = individual[1].candidate->score.objectives[objective];
        if (above > below)
            individual->crowding += (above - below) / above;
    }
}

void sort_by_fitness(struct individual *individuals, size_t count)
{
    assign_ranks(individuals, count);
    for (size_t objective = 0; objective < OBJECTIVES; objective++)
        add_crowding(individuals, count, objective);
    qsort(individuals, count, sizeof *individuals, by_fitness);
}
