/* Small things that every part of ubtools uses. Not installed. */
#ifndef UBTOOLS_BASE_UTIL_H
#define UBTOOLS_BASE_UTIL_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Of an array that may be NULL while it is empty, to which C forbids adding even 0. */
#define END_OF(items, count) ((count) ? (items) + (count) : (items))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PLURAL(count) ((count) == 1 ? "" : "s")

/* For a hot function that builds headers, whose sizes and places then become constants. */
#define INLINES_ALL __attribute__((flatten))

/* Takes an item out of a list that is linked by `next`. */
#define UNLINK(list, item)                                                                         \
    for (__typeof__(item) *link_ = &(list); *link_; link_ = &(*link_)->next) {                     \
        if (*link_ == (item)) {                                                                    \
            *link_ = (item)->next;                                                                 \
            break;                                                                                 \
        }                                                                                          \
    }

/* For a function that reads its error, or calls one that does: the caller may have passed NULL. */
#define NEED_ERROR(error)                                                                          \
    struct ubt_error unwanted_;                                                                    \
    (error) = (error) ? (error) : &unwanted_

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* False if a signal came. */
static inline bool sleep_ns(int64_t ns)
{
    struct timespec time = {.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
    return nanosleep(&time, NULL) == 0;
}

static inline uint16_t load_be16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static inline uint32_t load_le32(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static inline uint32_t load_be32(const uint8_t *bytes)
{
    return __builtin_bswap32(load_le32(bytes));
}

static inline uint64_t load_le64(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline void store_le32(uint8_t *bytes, uint32_t value)
{
    value = htole32(value);
    memcpy(bytes, &value, sizeof value);
}

static inline void store_be32(uint8_t *bytes, uint32_t value)
{
    store_le32(bytes, __builtin_bswap32(value));
}

/* For a small constant size. One memset becomes a string instruction that is slow to start. */
static inline __attribute__((always_inline)) void clear_small(void *start, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += 64)
        memset((char *)start + at, 0, MIN(size - at, 64));
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

#endif
