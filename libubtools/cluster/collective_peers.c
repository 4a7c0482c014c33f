#include "cluster/collective_peers.h"

#include "base/util.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LARGEST_SLOT = 256 << 10,
    LEAST_SLOTS = 4,
    CREDITS_A_ROUND = 4, /* messages of credit for one round through the slots */
    MEMORY_BUDGET = 64 << 20,
    /* Each port of a bonding device has its own share of the receives. */
    RECEIVES = 128,
    POLL_BATCH = 64,
};

/* A work's id and its immediate have its kind in the low bits, and a number above them. */
enum kind { KIND_CHUNK, KIND_CREDIT, KIND_TEST, KINDS = 4 };

/* A peer's memory has the incoming slots, the outgoing ones, and a word that credit is written to.
 */
static size_t incoming_offset(const struct peers *peers, uint64_t number)
{
    return number % peers->slots * peers->slot_bytes;
}

static size_t outgoing_offset(const struct peers *peers, uint64_t number)
{
    return (peers->slots + number % peers->slots) * peers->slot_bytes;
}

static size_t credit_offset(const struct peers *peers)
{
    return (size_t)2 * peers->slots * peers->slot_bytes;
}

static size_t bytes_for_a_peer(const struct peers *peers)
{
    size_t page = (size_t)getpagesize();
    return roundup(credit_offset(peers) + sizeof(uint64_t), page);
}

static void choose_slots(struct peers *peers, uint32_t largest_write)
{
    peers->slots = MOST_SLOTS;
    peers->slot_bytes = LARGEST_SLOT;
    while (peers->slot_bytes > MAX(largest_write, sizeof(uint64_t)))
        peers->slot_bytes /= 2;
    while (credit_offset(peers) * peers->count > MEMORY_BUDGET) {
        if (peers->slots > LEAST_SLOTS)
            peers->slots -= CREDITS_A_ROUND;
        else
            peers->slot_bytes /= 2;
    }
}

int plan_peers(struct peers *peers, uint32_t largest_write, struct ubt_error *error)
{
    if (!peers->is_ring && peers->ranks > UBT_MOST_ALL_TO_ALL_RANKS)
        return ubt_fail(error, UBT_ERR_LIMIT, "all-to-all takes %d ranks at most, not %u",
                        UBT_MOST_ALL_TO_ALL_RANKS, peers->ranks);
    peers->count = peers->is_ring ? 2 : peers->ranks - 1;
    choose_slots(peers, largest_write);
    size_t each = bytes_for_a_peer(peers);
    peers->items = calloc(peers->count, sizeof *peers->items);
    peers->memory = aligned_alloc((size_t)getpagesize(), each * peers->count);
    if (!peers->items || !peers->memory)
        return ubt_fail_memory(error);
    memset(peers->memory, 0, each * peers->count);
    for (uint32_t i = 0; i < peers->count; i++)
        peers->items[i] = (struct peer){.peers = peers,
                                        .rank = (peers->rank + 1 + i) % peers->ranks,
                                        .memory = peers->memory + i * each};
    if (peers->is_ring) {
        /* Both queues have all the memory, so that a chunk can go on from where it arrived. */
        struct peer *next = &peers->items[RING_NEXT], *previous = &peers->items[RING_PREVIOUS];
        previous->rank = (peers->rank + peers->ranks - 1) % peers->ranks;
        previous->memory = peers->memory;
        previous->own = next->remote = each;
    }
    return 0;
}

static int post_receive(struct peer *peer, struct ubt_error *error)
{
    return ubt_post_receive(peer->queue, 0, peer->own + credit_offset(peer->peers),
                            sizeof(uint64_t), error);
}

int open_peer(struct peer *peer, struct ubt_queue_options options,
              struct ubt_queue_descriptor *descriptor, struct ubt_error *error)
{
    const struct peers *peers = peer->peers;
    options.depth = peers->slots + CHUNKS_IN_FLIGHT + 1;
    options.receive_depth = RECEIVES;
    options.memory = peer->memory;
    options.size = bytes_for_a_peer(peers) * (peers->is_ring ? peers->count : 1);
    options.exposed = true;
    options.owner = peer;
    peer->queue = ubt_queue_open(peers->device, &options, descriptor, error);
    if (!peer->queue)
        return -1;
    peer->mtu = descriptor->mtu;
    for (int i = 0; i < RECEIVES; i++)
        if (post_receive(peer, error) < 0)
            return -1;
    return 0;
}

int connect_peer(struct peer *peer, const struct ubt_queue_descriptor *descriptor,
                 struct ubt_error *error)
{
    peer->mtu = MIN(peer->mtu, descriptor->mtu);
    return ubt_queue_connect(peer->queue, descriptor, error);
}

void close_peers(struct peers *peers)
{
    for (uint32_t i = 0; peers->items && i < peers->count; i++)
        ubt_queue_close(peers->items[i].queue);
    free(peers->items);
    free(peers->memory);
}

/* `work` has the two offsets, the remote one from the start of our slots there, and the length. */
static int post_write(struct peer *peer, enum kind kind, uint64_t number, struct ubt_work work,
                      struct ubt_error *error)
{
    work.op = UBT_WRITE;
    work.id = work.immediate = number * KINDS + kind;
    work.has_immediate = kind != KIND_TEST;
    work.remote += peer->remote;
    if (peer->mtu)
        peer->packets += howmany(work.length, peer->mtu);
    struct peers *peers = peer->peers;
    if (peers->rate && kind != KIND_CREDIT)
        use_turn(&peers->pace, ubt_now(peers->device), ns_at_rate(work.length, peers->rate));
    return ubt_post(peer->queue, &work, error);
}

bool is_within_rate(struct peers *peers)
{
    peers->awaits_turn = peers->rate && ubt_now(peers->device) < next_turn_ns(&peers->pace);
    return !peers->awaits_turn;
}

bool may_post_chunk(const struct peer *peer)
{
    uint32_t slots = peer->peers->slots;
    return peer->posted < peer->credit + slots && !peer->outgoing[peer->posted % slots].is_open &&
           is_within_rate(peer->peers);
}

uint32_t *outgoing_chunk(const struct peer *peer)
{
    return (uint32_t *)(peer->memory + peer->own + outgoing_offset(peer->peers, peer->posted));
}

static int post_chunk_from(struct peer *peer, size_t offset, enum slot_state *forwarded,
                           uint32_t bytes, struct ubt_error *error)
{
    struct peers *peers = peer->peers;
    uint64_t number = peer->posted++;
    peer->outgoing[number % peers->slots] =
        (struct outgoing_slot){.is_open = true, .forwarded = forwarded};
    peers->open_chunks++;
    /* An empty chunk still has to be announced, and a device may take no empty write. */
    struct ubt_work work = {.local = offset,
                            .remote = incoming_offset(peers, number),
                            .length = MAX(bytes, (uint32_t)sizeof(uint32_t))};
    return post_write(peer, KIND_CHUNK, number, work, error);
}

int post_chunk(struct peer *peer, uint32_t bytes, struct ubt_error *error)
{
    size_t offset = peer->own + outgoing_offset(peer->peers, peer->posted);
    return post_chunk_from(peer, offset, NULL, bytes, error);
}

int forward_chunk(struct peers *peers, uint64_t number, uint32_t bytes, struct ubt_error *error)
{
    struct peer *previous = &peers->items[RING_PREVIOUS];
    return post_chunk_from(&peers->items[RING_NEXT], previous->own + incoming_offset(peers, number),
                           &previous->incoming[number % peers->slots], bytes, error);
}

uint32_t *take_chunk(struct peer *peer)
{
    enum slot_state *state = &peer->incoming[peer->taken % peer->peers->slots];
    if (*state != SLOT_ARRIVED)
        return NULL;
    *state = SLOT_TAKEN;
    return (uint32_t *)(peer->memory + peer->own + incoming_offset(peer->peers, peer->taken++));
}

void free_taken_chunk(struct peer *peer)
{
    peer->incoming[(peer->taken - 1) % peer->peers->slots] = SLOT_FREE;
}

int return_credit(struct peer *peer, struct ubt_error *error)
{
    const struct peers *peers = peer->peers;
    while (peer->freed < peer->taken && peer->incoming[peer->freed % peers->slots] == SLOT_FREE)
        peer->freed++;
    if (peer->is_crediting || peer->freed - peer->credited < peers->slots / CREDITS_A_ROUND)
        return 0;
    peer->is_crediting = true;
    peer->credited = peer->freed;
    struct ubt_work work = {.local = peer->own + credit_offset(peers),
                            .remote = credit_offset(peers),
                            .length = sizeof(uint64_t)};
    return post_write(peer, KIND_CREDIT, peer->credited, work, error);
}

int post_test_write(struct peer *peer, struct ubt_error *error)
{
    const struct peers *peers = peer->peers;
    uint64_t number = peer->completed_tests + peer->open_tests++;
    struct ubt_work work = {.local = peer->own + outgoing_offset(peers, number),
                            .remote = incoming_offset(peers, number),
                            .length = peers->slot_bytes};
    return post_write(peer, KIND_TEST, number, work, error);
}

static int take_arrival(struct peer *peer, uint64_t immediate, struct ubt_error *error)
{
    uint64_t number = immediate / KINDS;
    if (immediate % KINDS == KIND_CREDIT)
        peer->credit = MAX(peer->credit, number);
    else if (number - peer->taken < peer->peers->slots)
        peer->incoming[number % peer->peers->slots] = SLOT_ARRIVED;
    return post_receive(peer, error);
}

static int finish_work(struct peer *peer, uint64_t id, struct ubt_error *error)
{
    struct peers *peers = peer->peers;
    if (id % KINDS == KIND_TEST) {
        peer->open_tests--;
        peer->completed_tests++;
        return 0;
    }
    if (id % KINDS == KIND_CREDIT) {
        peer->is_crediting = false;
        return return_credit(peer, error);
    }
    struct outgoing_slot *slot = &peer->outgoing[id / KINDS % peers->slots];
    slot->is_open = false;
    peers->open_chunks--;
    if (!slot->forwarded)
        return 0;
    *slot->forwarded = SLOT_FREE;
    return return_credit(&peers->items[RING_PREVIOUS], error);
}

static int take_completion(const struct ubt_completion *completion, struct ubt_error *error)
{
    struct peer *peer = completion->owner;
    /* All that follow the first failure are only flushed. */
    if (peer->outcome)
        return 0;
    if (completion->outcome) {
        peer->outcome = completion->outcome;
        peer->peers->has_failed = true;
        return 0;
    }
    if (completion->is_receive)
        return take_arrival(peer, completion->immediate, error);
    return finish_work(peer, completion->id, error);
}

int poll_peers(struct ubt_device *device, int64_t deadline, struct ubt_error *error)
{
    struct ubt_completion completions[POLL_BATCH];
    int count = ubt_poll(device, completions, POLL_BATCH, deadline, error);
    for (int i = 0; i < count; i++)
        if (take_completion(&completions[i], error) < 0)
            return -1;
    return count;
}
