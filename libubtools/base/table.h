/* A hash table that keeps its entries in order of insertion: uthash, behind functions. */
#ifndef UBTOOLS_BASE_TABLE_H
#define UBTOOLS_BASE_TABLE_H

#include "base/util.h"

#include <stdbool.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* The first member of whatever a table holds. The key lies in the same object. */
struct table_entry {
    UT_hash_handle hh;
};

/* Starts as all zero. */
struct table {
    struct table_entry *head;
    uint64_t seed;
};

void *table_find(const struct table *table, const void *key, size_t size);
/* False if memory ran out. */
bool table_add(struct table *table, void *entry, const void *key, size_t size);
/* Adds a zeroed entry of `entry_size` bytes, with a copy of the key at `key_offset`. Or NULL. */
void *table_new_entry(struct table *table, size_t entry_size, size_t key_offset, const void *key,
                      size_t size);
void table_remove(struct table *table, void *entry);
/* Empties the table, and passes each entry to `release` unless that is NULL. */
void table_clear(struct table *table, void (*release)(void *entry));

#define TABLE_NEW(table, type, member, key)                                                        \
    ((type *)table_new_entry(table, sizeof(type), offsetof(type, member), key, sizeof *(key)))

static inline void *table_first(const struct table *table)
{
    return table->head;
}

static inline void *table_next(const void *entry)
{
    return ((const struct table_entry *)entry)->hh.next;
}

static inline size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->head);
}

#endif
