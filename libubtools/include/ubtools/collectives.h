/*
 * Collective operations between a launcher's ranks, sized and rated as in NVIDIA's nccl-tests.
 *
 * All-reduce, all-gather and reduce-scatter go round a ring in the order of the ranks; all-to-all
 * goes straight to each rank. Data passes through a few buffers in chunks, so memory does not grow
 * with the size. This tests the fabric between the ranks' devices, and no collective library.
 */
#ifndef UBTOOLS_COLLECTIVES_H
#define UBTOOLS_COLLECTIVES_H

#include <ubtools/ranks.h>
#include <ubtools/suspects.h>

UBT_BEGIN_DECLS

enum ubt_collective { UBT_ALL_TO_ALL, UBT_ALL_REDUCE, UBT_ALL_GATHER, UBT_REDUCE_SCATTER };

enum { UBT_MOST_ALL_TO_ALL_RANKS = 1024 };
#define UBT_LARGEST_COLLECTIVE (UINT64_C(16) << 30)

/*
 * The size that is run when `bytes` are asked for. Elements have 4 bytes, and except in all-reduce
 * each rank's piece is a multiple of 16. It rounds down, but never to nothing.
 */
uint64_t ubt_collective_size(enum ubt_collective collective, uint64_t bytes, uint32_t ranks);
/* The elements of such a size: all of them for all-reduce, and else those of one rank's piece. */
uint64_t ubt_collective_count(enum ubt_collective collective, uint64_t size, uint32_t ranks);
/* The bus bandwidth, which is what each rank sends, over the algorithm's: the size over the time.
 */
double ubt_bus_factor(enum ubt_collective collective, uint32_t ranks);

/* What one size gave. */
struct ubt_collective_result {
    uint64_t size, iterations;
    double time_ns; /* of one iteration; the mean over the ranks */
    double spread;  /* as ubt_slices_spread() gives it */
    bool checked;   /* every element of every iteration */
    uint64_t wrong; /* elements, on all ranks */
};

/* One direction between two ranks that exchange data. */
struct ubt_neighbour {
    uint32_t from, to;
    double bits_per_second; /* of writes that wait for no other rank; NAN if not measured */
    uint64_t packets;       /* of the whole run; 0 if the device does not count retransmissions */
    uint64_t retransmitted;
    unsigned outcome; /* of the first work that failed, or UBT_DONE */
};

struct ubt_slowest_rank {
    uint32_t rank;
    bool in_sending;               /* else in receiving */
    double bits_per_second;        /* its mean over its neighbours, in that direction */
    double median_bits_per_second; /* of the same figure for all ranks */
};

/*
 * In a collective all ranks wait for the slowest, so their times do not tell which it is. This goes
 * by the rates between neighbours, and takes time in proportion to their count and the ranks'.
 * Fails if none has a rate, or without memory.
 */
int ubt_find_slowest_rank(const struct ubt_neighbour *neighbours, size_t count, uint32_t ranks,
                          struct ubt_slowest_rank *slowest, struct ubt_error *error);

struct ubt_collective_options {
    enum ubt_collective collective;
    /* The transport, which must be reliable. Depths, memory and addresses are filled in. */
    struct ubt_queue_options queue;
    /*
     * Make, add and check the elements of every iteration. Otherwise only the first of the warm-up
     * does so, and the timed ones pass chunks on untouched, so that no CPU limits the fabric.
     */
    bool verify;
    uint64_t iterations; /* for each size; or 0 for as many as fit `duration_ns`, at least 3 */
    int64_t duration_ns;
    int64_t warmup_ns; /* it has at least one iteration */
    uint64_t rate;     /* bits a second that a rank may send, from a million up; 0 for no limit */
};

struct ubt_collective_run;

/*
 * All ranks make the following calls together, with the same arguments. Each fails once the run of
 * the ranks has ended, and ends it for what one rank cannot do.
 *
 * This one connects each rank to its neighbours, with at most 128 MiB of buffers. The caller closes
 * the run before it leaves the ranks.
 */
struct ubt_collective_run *ubt_collective_open(struct ubt_ranks *ranks,
                                               const struct ubt_collective_options *options,
                                               struct ubt_error *error);
/*
 * Warms up and measures a size from ubt_collective_size(), and gives every rank the result.
 *
 * If work fails, or no data moves for 8 seconds, it fails on all ranks and leaves them running.
 * Then no other size can be measured, but ubt_collective_test_neighbours() shows the fault.
 */
int ubt_collective_measure(struct ubt_collective_run *run, uint64_t size,
                           struct ubt_collective_result *result, struct ubt_error *error);
/*
 * Measures each rank's writes to its two neighbours in the ring, or for all-to-all to 8 others at
 * most, for a tenth of a second each. Pairs that look bad are tried again alone. Call it once,
 * after the last size.
 *
 * Ranks that keep results give a `cluster` from ubt_cluster_of_ranks(), which gets all the tests,
 * and the others NULL. Returns NULL, or the `count` figures of the first attempt, which the run
 * owns.
 */
const struct ubt_neighbour *ubt_collective_test_neighbours(struct ubt_collective_run *run,
                                                           struct ubt_cluster *cluster,
                                                           size_t *count, struct ubt_error *error);
/* Frees the run, without waiting for other ranks. NULL is allowed. */
void ubt_collective_close(struct ubt_collective_run *run);

UBT_END_DECLS

#endif
