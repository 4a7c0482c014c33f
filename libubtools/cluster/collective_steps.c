#include "cluster/collective_steps.h"

#include "base/random.h"
#include "base/util.h"

/* Smaller chunks would overlap more of a ring's steps, but cost more than that gains. */
enum { LEAST_CHUNK_ELEMENTS = (64 << 10) / sizeof(uint32_t) };

/* Elements of the buffer. */
struct range {
    uint64_t first;
    uint32_t count;
};

static struct series series_of(uint32_t rank)
{
    uint64_t bits = random_next(&(uint64_t){rank});
    return (struct series){.factor = (uint32_t)bits | 1, .offset = (uint32_t)(bits >> 32)};
}

static uint32_t first_element(const struct operation *operation, struct series series,
                              struct range range)
{
    return series.factor * ((uint32_t)range.first + operation->start) + series.offset;
}

static void fill_own(const struct operation *operation, uint32_t *chunk, struct range range)
{
    struct series series = series_of(operation->peers->rank);
    uint32_t element = first_element(operation, series, range);
    for (uint32_t i = 0; i < range.count; i++, element += series.factor)
        chunk[i] = htole32(element);
}

static void add_own(const struct operation *operation, uint32_t *chunk, struct range range)
{
    struct series series = series_of(operation->peers->rank);
    uint32_t element = first_element(operation, series, range);
    for (uint32_t i = 0; i < range.count; i++, element += series.factor)
        chunk[i] = htole32(le32toh(chunk[i]) + element);
}

static void check(struct operation *operation, const uint32_t *chunk, struct series series,
                  struct range range)
{
    uint32_t element = first_element(operation, series, range);
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < range.count; i++, element += series.factor)
        wrong += le32toh(chunk[i]) != element;
    operation->wrong += wrong;
}

/* Pieces differ by one element at most, so the last chunk of a piece may be empty. */
static struct range range_of(const struct operation *operation, uint32_t piece, uint64_t chunk)
{
    uint32_t ranks = operation->peers->ranks;
    uint64_t end = operation->elements * (piece + 1) / ranks;
    uint64_t first =
        MIN(operation->elements * piece / ranks + chunk * operation->chunk_elements, end);
    return (struct range){.first = first,
                          .count = (uint32_t)MIN(end - first, operation->chunk_elements)};
}

static uint32_t bytes_of(struct range range)
{
    return range.count * (uint32_t)sizeof(uint32_t);
}

static uint32_t step_count(const struct operation *operation)
{
    return (operation->peers->ranks - 1) * (operation->collective == UBT_ALL_REDUCE ? 2 : 1);
}

struct operation new_operation(struct peers *peers, enum ubt_collective collective)
{
    struct operation operation = {.peers = peers, .collective = collective};
    for (uint32_t rank = 0; rank < peers->ranks; rank++) {
        operation.sum.factor += series_of(rank).factor;
        operation.sum.offset += series_of(rank).offset;
    }
    return operation;
}

void begin_operation(struct operation *operation, uint64_t size, bool verifies)
{
    const struct peers *peers = operation->peers;
    operation->verifies = verifies;
    /* Each operation has other data, so that what is left of an earlier one does not pass. */
    operation->start = (uint32_t)random_next(&(uint64_t){++operation->number});
    operation->elements = size / sizeof(uint32_t);
    uint64_t piece = howmany(operation->elements, peers->ranks);
    uint64_t wanted = MAX(howmany(piece, CHUNKS_IN_FLIGHT), LEAST_CHUNK_ELEMENTS);
    operation->chunk_elements = (uint32_t)MIN(wanted, peers->slot_bytes / sizeof(uint32_t));
    operation->chunks = howmany(piece, operation->chunk_elements);
    operation->messages = operation->chunks * step_count(operation);
    operation->sent = operation->received = 0;
    operation->first_number = peers->items[0].posted;
}

/*
 * Chunks go round the ring in groups: first step 0 of each chunk of a group, then step 1, and so
 * on. So a group's chunks are in flight together, and a message passes on the one a group before.
 */
struct place {
    uint32_t step, group_size;
    uint64_t chunk;
};

static struct place place_of(const struct operation *operation, uint64_t message)
{
    uint64_t full_group = (uint64_t)CHUNKS_IN_FLIGHT * step_count(operation);
    uint64_t first_chunk = message / full_group * CHUNKS_IN_FLIGHT;
    uint32_t size = (uint32_t)MIN(operation->chunks - first_chunk, CHUNKS_IN_FLIGHT);
    uint32_t within = (uint32_t)(message % full_group);
    return (struct place){
        .step = within / size, .group_size = size, .chunk = first_chunk + within % size};
}

/* The piece that this rank sends in a step of the ring. Rank r ends up with the sum of piece r. */
static uint32_t piece_sent(const struct operation *operation, uint32_t step)
{
    const struct peers *peers = operation->peers;
    uint32_t back = step + (operation->collective != UBT_ALL_GATHER);
    return (peers->rank + 2 * peers->ranks - back) % peers->ranks;
}

/* A sum is complete after a step for each other rank. All-reduce then hands it round. */
static void work_on_ring_chunk(struct operation *operation, uint32_t *chunk, struct place place)
{
    uint32_t piece = piece_sent(operation, place.step + 1);
    uint32_t last_addition = operation->peers->ranks - 2;
    struct range range = range_of(operation, piece, place.chunk);
    if (operation->collective == UBT_ALL_GATHER) {
        check(operation, chunk, series_of(piece), range);
        return;
    }
    if (place.step <= last_addition)
        add_own(operation, chunk, range);
    if (place.step >= last_addition)
        check(operation, chunk, operation->sum, range);
}

static int receive_in_ring(struct operation *operation, struct ubt_error *error)
{
    struct peer *previous = &operation->peers->items[RING_PREVIOUS];
    while (operation->received < operation->messages) {
        uint32_t *chunk = take_chunk(previous);
        if (!chunk)
            break;
        struct place place = place_of(operation, operation->received++);
        if (operation->verifies)
            work_on_ring_chunk(operation, chunk, place);
        if (place.step == step_count(operation) - 1)
            free_taken_chunk(previous);
    }
    return return_credit(previous, error);
}

static int post_own(struct operation *operation, struct peer *peer, struct range range,
                    struct ubt_error *error)
{
    if (operation->verifies)
        fill_own(operation, outgoing_chunk(peer), range);
    return post_chunk(peer, bytes_of(range), error);
}

static int send_in_ring(struct operation *operation, struct ubt_error *error)
{
    struct peer *next = &operation->peers->items[RING_NEXT];
    for (; operation->sent < operation->messages && may_post_chunk(next); operation->sent++) {
        struct place place = place_of(operation, operation->sent);
        struct range range = range_of(operation, piece_sent(operation, place.step), place.chunk);
        int status;
        if (place.step == 0)
            status = post_own(operation, next, range, error);
        else if (operation->sent - place.group_size < operation->received)
            status = forward_chunk(operation->peers, next->posted - place.group_size,
                                   bytes_of(range), error);
        else
            break;
        if (status < 0)
            return -1;
    }
    return 0;
}

static int receive_from_all(struct operation *operation, struct ubt_error *error)
{
    struct peers *peers = operation->peers;
    for (struct peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        for (uint64_t index = peer->taken - operation->first_number; index < operation->chunks;
             index++) {
            uint32_t *chunk = take_chunk(peer);
            if (!chunk)
                break;
            if (operation->verifies)
                check(operation, chunk, series_of(peer->rank),
                      range_of(operation, peers->rank, index));
            free_taken_chunk(peer);
            operation->received++;
        }
        if (return_credit(peer, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * Each rank sends a chunk to the first rank after it, one to the second, and so on, so that no two
 * aim at the same. None gets far ahead of what it has received, which keeps them in step.
 */
static int send_to_all(struct operation *operation, struct ubt_error *error)
{
    struct peers *peers = operation->peers;
    /* Smaller chunks make up for their size by their number. */
    uint64_t elements = MAX(range_of(operation, peers->rank, 0).count, 1);
    uint64_t lead = CHUNKS_IN_FLIGHT * MAX(LEAST_CHUNK_ELEMENTS / elements, 1);
    for (; operation->sent < MIN(operation->messages, operation->received + lead);
         operation->sent++) {
        struct peer *peer = &peers->items[operation->sent % peers->count];
        if (!may_post_chunk(peer))
            break;
        struct range range = range_of(operation, peer->rank, operation->sent / peers->count);
        if (post_own(operation, peer, range, error) < 0)
            return -1;
    }
    return 0;
}

int advance_operation(struct operation *operation, struct ubt_error *error)
{
    if (operation->peers->is_ring) {
        if (receive_in_ring(operation, error) < 0 || send_in_ring(operation, error) < 0)
            return -1;
    } else if (receive_from_all(operation, error) < 0 || send_to_all(operation, error) < 0) {
        return -1;
    }
    return operation->sent == operation->messages && operation->received == operation->messages;
}
