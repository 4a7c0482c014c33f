/* Data that can be checked where it arrives. Each key gives other bytes, and none repeats a word.
 */
#ifndef UBTOOLS_BASE_PATTERN_H
#define UBTOOLS_BASE_PATTERN_H

#include "base/random.h"
#include "base/util.h"

#include <stdbool.h>

static inline uint64_t pattern_word(uint64_t start, size_t at)
{
    return htole64(start + at * UINT64_C(0x9e3779b97f4a7c15));
}

static inline void fill_pattern(uint8_t *bytes, size_t size, uint64_t key)
{
    uint64_t start = random_next(&key) | 1;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        memcpy(bytes + at, &(uint64_t){pattern_word(start, at)}, 8);
    memcpy(bytes + at, &(uint64_t){pattern_word(start, at)}, size - at);
}

static inline bool holds_pattern(const uint8_t *bytes, size_t size, uint64_t key)
{
    uint64_t start = random_next(&key) | 1;
    uint64_t difference = 0;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        difference |= htole64(load_le64(bytes + at)) ^ pattern_word(start, at);
    return !difference && memcmp(bytes + at, &(uint64_t){pattern_word(start, at)}, size - at) == 0;
}

#endif
