/* Bytes that grow at the end. Starts as all zero; once memory has run out, it stays failed. */
#ifndef UBTOOLS_BASE_BUFFER_H
#define UBTOOLS_BASE_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    uint8_t *data;
    size_t size, room;
    bool failed;
};

/* Where `count` more bytes can go, without counting them yet. NULL if memory ran out. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t count)
{
    if (buffer->size + count >= buffer->room && !buffer->failed) {
        size_t room = 2 * (buffer->size + count) + 64;
        uint8_t *data = realloc(buffer->data, room);
        buffer->failed = !data;
        if (data) {
            buffer->data = data;
            buffer->room = room;
        }
    }
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t count)
{
    uint8_t *room = buffer_room(buffer, count);
    if (room && count) {
        memcpy(room, bytes, count);
        buffer->size += count;
    }
}

static inline void buffer_consume(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

/* Reading such bytes from the front. */
struct reading_head {
    const uint8_t *at;
    size_t left;
};

/* NULL if there are fewer. */
static inline const uint8_t *skip_bytes(struct reading_head *head, size_t count)
{
    if (count > head->left)
        return NULL;
    head->left -= count;
    return (head->at += count) - count;
}

static inline bool take_bytes(struct reading_head *head, void *into, size_t count)
{
    const uint8_t *bytes = skip_bytes(head, count);
    if (bytes)
        memcpy(into, bytes, count);
    return bytes;
}

/* The next of some terminated words, or NULL. */
static inline const char *take_word(struct reading_head *head)
{
    const uint8_t *end = head->left ? memchr(head->at, '\0', head->left) : NULL;
    return end ? (const char *)skip_bytes(head, (size_t)(end - head->at) + 1) : NULL;
}

#endif
