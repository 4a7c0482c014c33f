/* One rank's part in one collective operation: which chunks it sends, adds, checks and passes on.
 */
#ifndef UBTOOLS_CLUSTER_COLLECTIVE_STEPS_H
#define UBTOOLS_CLUSTER_COLLECTIVE_STEPS_H

#include "cluster/collective_peers.h"

/* A rank's element i is factor * (i + the operation's start) + offset, modulo 2^32. */
struct series {
    uint32_t factor, offset;
};

struct operation {
    struct peers *peers;
    enum ubt_collective collective;
    struct series sum; /* of all ranks' series, which is a series too */
    uint64_t number;   /* of operations begun */
    uint64_t wrong;    /* elements, in all of them */

    bool verifies;
    uint32_t start;
    uint64_t elements;       /* of the buffer, which has a piece for each rank */
    uint32_t chunk_elements; /* but for a piece's last */
    uint64_t chunks;         /* of a piece */
    uint64_t messages;       /* chunks to send, and as many to receive */
    uint64_t sent, received;
    uint64_t first_number; /* of this operation's chunks, on every queue */
};

struct operation new_operation(struct peers *peers, enum ubt_collective collective);
/* The former one must be done. All ranks begin the same ones in the same order. */
void begin_operation(struct operation *operation, uint64_t size, bool verifies);
/* Takes what has arrived and posts what it may. Returns 1 once it is done, else 0 or -1. */
int advance_operation(struct operation *operation, struct ubt_error *error);

#endif
