/*
 * One rank's queues to its peers in a collective, and the chunks that pass through them.
 *
 * A chunk is a write with its number as the immediate, into the peer's slot of that number. The
 * peer returns credit as it frees its slots, so nothing is overwritten and no receive is missing.
 */
#ifndef UBTOOLS_CLUSTER_COLLECTIVE_PEERS_H
#define UBTOOLS_CLUSTER_COLLECTIVE_PEERS_H

#include <ubtools/collectives.h>

#include "base/pace.h"

enum {
    CHUNKS_IN_FLIGHT = 8,
    /* A ring cannot block while its slots outnumber the chunks in flight and the credit owed. */
    MOST_SLOTS = 3 * CHUNKS_IN_FLIGHT,
    RING_NEXT = 0, /* a ring's peers, by index */
    RING_PREVIOUS = 1,
};

enum slot_state { SLOT_FREE, SLOT_ARRIVED, SLOT_TAKEN };

struct peer {
    struct peers *peers;
    uint32_t rank;
    struct ubt_queue *queue;
    uint8_t *memory;     /* the queue's */
    size_t own, remote;  /* where this peer's slots start in it, and ours in the peer's */
    uint32_t mtu;        /* 0 if unknown */
    unsigned outcome;    /* of the first work that failed */
    uint64_t packets;    /* that its work has needed, if `mtu` is known */
    uint32_t open_tests; /* writes of post_test_write() */
    uint64_t completed_tests;

    /* Chunks to the peer, which are numbered from the queue's start. */
    uint64_t posted, credit;
    struct outgoing_slot {
        bool is_open;
        enum slot_state *forwarded; /* the slot that the bytes are in, if they came from a peer */
    } outgoing[MOST_SLOTS];

    /* Chunks from it. */
    uint64_t taken, freed, credited;
    bool is_crediting;
    enum slot_state incoming[MOST_SLOTS];
};

struct peers {
    struct ubt_device *device;
    uint32_t rank, ranks;
    bool is_ring;
    uint32_t count, slots, slot_bytes;
    struct peer *items; /* without a ring, item i is rank + 1 + i */
    uint8_t *memory;
    uint32_t open_chunks;
    bool has_failed; /* some peer has an outcome */

    uint64_t rate; /* as in the options */
    struct pace pace;
    bool awaits_turn; /* the rate has held a write back since the last poll */
};

/*
 * Sets out the peers and their memory, given the members up to `is_ring`. `largest_write` must be
 * the same on all ranks. Close the peers even if this fails.
 */
int plan_peers(struct peers *peers, uint32_t largest_write, struct ubt_error *error);
/* `options` has the transport and the two addresses. */
int open_peer(struct peer *peer, struct ubt_queue_options options,
              struct ubt_queue_descriptor *descriptor, struct ubt_error *error);
int connect_peer(struct peer *peer, const struct ubt_queue_descriptor *descriptor,
                 struct ubt_error *error);
void close_peers(struct peers *peers);

/* Whether the rate lets a write go now. */
bool is_within_rate(struct peers *peers);
bool may_post_chunk(const struct peer *peer);
/* Where to put the next chunk's bytes. */
uint32_t *outgoing_chunk(const struct peer *peer);
int post_chunk(struct peer *peer, uint32_t bytes, struct ubt_error *error);
/* In a ring, posts the taken chunk of that number from where it lies, and frees it once it is sent.
 */
int forward_chunk(struct peers *peers, uint64_t number, uint32_t bytes, struct ubt_error *error);

/* The next chunk from the peer, or NULL if it has not arrived. Then free or forward it. */
uint32_t *take_chunk(struct peer *peer);
void free_taken_chunk(struct peer *peer);
/* Tells the peer of freed slots, if they are enough to be worth a message. */
int return_credit(struct peer *peer, struct ubt_error *error);

/* A write of one slot that the peer does not notice. No collective may be running on either side.
 */
int post_test_write(struct peer *peer, struct ubt_error *error);

/* Polls the device once, for all peers that are on it. Returns the number of completions, or -1. */
int poll_peers(struct ubt_device *device, int64_t deadline, struct ubt_error *error);

#endif
