/* Disjoint sets of numbers, each known by its least member. */
#ifndef UBTOOLS_BASE_SETS_H
#define UBTOOLS_BASE_SETS_H

#include <stddef.h>
#include <stdint.h>

static inline void separate_sets(uint32_t *parents, size_t count)
{
    for (uint32_t i = 0; i < count; i++)
        parents[i] = i;
}

static inline uint32_t set_of(uint32_t *parents, uint32_t member)
{
    while (parents[member] != member) {
        parents[member] = parents[parents[member]];
        member = parents[member];
    }
    return member;
}

static inline void join_sets(uint32_t *parents, uint32_t a, uint32_t b)
{
    a = set_of(parents, a);
    b = set_of(parents, b);
    if (a < b)
        parents[b] = a;
    else
        parents[a] = b;
}

#endif
