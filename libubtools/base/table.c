#include "base/table.h"

static unsigned hash_of(const struct table *table, const uint8_t *key, size_t size)
{
    uint64_t hash = table->seed;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        hash = hash_mix(hash, load_le64(key + at));
    for (; at < size; at++)
        hash = hash_mix(hash, key[at]);
    return (unsigned)(hash_mix(hash, size) >> 24);
}

/* NOLINTBEGIN(readability-function-size,clang-analyzer-core.NullDereference): uthash's macros */

void *table_find(const struct table *table, const void *key, size_t size)
{
    struct table_entry *found;
    unsigned hash = hash_of(table, key, size);
    HASH_FIND_BYHASHVALUE(hh, table->head, key, size, hash, found);
    return found;
}

bool table_add(struct table *table, void *entry, const void *key, size_t size)
{
    struct table_entry *added = entry;
    if (!table->head) /* an address that input cannot foresee, so that it cannot pick collisions */
        table->seed = (uintptr_t)entry;
    unsigned hash = hash_of(table, key, size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->head, key, (unsigned)size, hash, added);
    return added->hh.tbl;
}

void table_remove(struct table *table, void *entry)
{
    struct table_entry *removed = entry;
    HASH_DELETE(hh, table->head, removed);
}

/* NOLINTEND(readability-function-size,clang-analyzer-core.NullDereference) */

void *table_new_entry(struct table *table, size_t entry_size, size_t key_offset, const void *key,
                      size_t size)
{
    char *entry = calloc(1, entry_size);
    if (entry && table_add(table, entry, memcpy(entry + key_offset, key, size), size))
        return entry;
    free(entry);
    return NULL;
}

void table_clear(struct table *table, void (*release)(void *entry))
{
    void *entry = table->head;
    HASH_CLEAR(hh, table->head);
    while (entry && release) {
        void *next = table_next(entry);
        release(entry);
        entry = next;
    }
}
