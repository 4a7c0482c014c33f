/* Growable arrays: a pointer and a count, whose room is the count's next power of two. */
#ifndef UBTOOLS_BASE_ARRAY_H
#define UBTOOLS_BASE_ARRAY_H

#include <stdlib.h>
#include <string.h>

/* `items` is the address of the pointer. */
static inline void *array_push(void *items, size_t *count, size_t size)
{
    char *start;
    memcpy(&start, items, sizeof start);
    if (!(*count & (*count - 1))) {
        if (!(start = reallocarray(start, *count ? 2 * *count : 1, size)))
            return NULL;
        memcpy(items, &start, sizeof start);
    }
    return memset(start + (*count)++ * size, 0, size);
}

/* Appends a zeroed element and returns it, or NULL if memory ran out. */
#define PUSH(items, count)                                                                         \
    ((__typeof__(items))array_push(&(items), &(count), sizeof(__typeof__(*(items)))))

#endif
