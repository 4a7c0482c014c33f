/* One side's end of a queue pair: its operations, and the checks on their data. */
#ifndef UBPERF_STREAM_H
#define UBPERF_STREAM_H

#include "base/pace.h"
#include "ubperf/overlap.h"

enum { COMPLETION_BATCH = 64 };

/* What a side's streams add up to. */
struct meter {
    bool measuring;
    uint64_t operations, load_operations, lost, corrupted, duplicates;
    int64_t latest_ns;
    struct stretch done; /* with the warm-up, until the device's time of the latest */
    struct ubt_histogram rtt;
    struct ubt_histogram *interval; /* may be NULL */
    /* Datagrams may be lost, so their rate is taken where they arrive. */
    uint64_t arrivals;
    int64_t first_arrival_ns, last_arrival_ns;
    char failure[200];
};

struct stream {
    struct plan plan;
    struct meter *meter;
    struct ubt_device *device;
    struct ubt_queue *queue;
    uint8_t *memory;
    uint64_t key;
    bool unreliable;
    uint64_t limit; /* on `posted` */
    struct pace pace;
    _Atomic uint64_t posted, finished, received; /* any thread may read these */
    uint64_t *arrived,
        arrived_until;          /* a bit for each of the latest numbers; NULL if it has none */
    uint64_t confirmed;         /* of a ping-pong's sends, most of which are quiet */
    uint64_t owed, owed_number; /* pongs */
    uint64_t old_values; /* hashes of what atomics fetched, less those of what they should have */
    int64_t *posted_ns;  /* by slot; negative if it is free */
};

/* `options` has all but what follows from the plan. Close the stream even if this fails. */
int open_stream(struct stream *stream, struct ubt_queue_options options,
                struct ubt_queue_descriptor *descriptor, struct ubt_error *error);
void close_stream(struct stream *stream);
/* Posts all that it may. Only the thread that uses the stream's device may call this. */
int feed_stream(struct stream *stream, struct ubt_error *error);
/* When --rate next lets it post, or INT64_MAX if that is not what it waits for. */
int64_t stream_due_ns(const struct stream *stream);
int take_completion(const struct ubt_completion *completion, int64_t now, struct ubt_error *error);
/* Whether a target has seen the `posted` operations of its initiator, as far as it can see any. */
bool has_all(const struct stream *stream, uint64_t posted);
/* At the end: did the data move? */
void check_stream(struct stream *stream, uint64_t peer_posted);

#endif
