/* One side of a test: its streams, through warm-up and measurement. */
#ifndef UBPERF_SIDE_H
#define UBPERF_SIDE_H

#include <ubtools/variation.h>

#include "ubperf/workers.h"

enum phase { WAITING, WARMING, MEASURING, UNLOADING, FINISHED };

struct side {
    struct test test;
    struct ubt_device *device;
    size_t count;
    struct stream streams[MOST_STREAMS];
    struct ubt_queue_descriptor descriptors[MOST_STREAMS];
    enum phase phase;
    bool stopping;
    bool waits_when_warm, is_waiting; /* between warm-up and measurement, for other sides */
    int64_t phase_end_ns;             /* by the real clock */
    int64_t start_ns, polled_ns;      /* by the device's */
    struct meter meter;
    struct ubt_slices slices;   /* of the measurement */
    struct overlap overlap;     /* with other clients of soft-ub */
    struct workers workers;     /* for the streams that have another device than the side's */
    int64_t next_collection_ns; /* from them, by the real clock */
};

/* Fails if a URMA device says that it cannot run the test. */
int check_device(const struct ubt_device *device, const struct test *test, struct ubt_error *error);
/* NULL if it fails. */
struct side *open_side(struct ubt_device *device, const struct test *test, bool is_client,
                       const struct ubt_address *local, const struct ubt_address *peer,
                       struct ubt_error *error);
int connect_side(struct side *side, const struct ubt_queue_descriptor *descriptors,
                 struct ubt_error *error);
void close_side(struct side *side);

/* On hardware, importing a peer's queue can take a tenth of a second. */
static inline int connecting_seconds(const struct side *side)
{
    return (int)side->count / 4;
}

/*
 * One round for the sides that share a device: post, wait briefly, take what completed. The first
 * starts the threads of a side that has several flows, which run until it is settled or closed.
 */
int step(struct side *const *sides, size_t count, int64_t real_ns, struct ubt_error *error);
/* Posts what the peer waits for, and begins no phase. The caller polls the side's device. */
int answer_peer(struct side *side, struct ubt_error *error);
/* Whether all that the peer has posted is here. `posted` is by the peer's streams. */
bool side_has_all(struct side *side, const uint64_t *posted);
/* At the end: counts what is missing or wrong. */
int check_side(struct side *side, const uint64_t *posted, struct ubt_error *error);
/* Waits a little until the side has all, and checks it. */
int settle_side(struct side *side, const uint64_t *posted, struct ubt_error *error);
struct tally tally_of(const struct side *side);
/* How much its rate varied, or in a latency test its round trips, as a share; NAN if unknown. */
double spread_of_side(const struct side *side);

#endif
