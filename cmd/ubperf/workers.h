/*
 * The threads that run a side's flows beside its own, each on a sibling of the side's device.
 *
 * A worker holds its lock except while it polls. The side's own thread takes all locks now and
 * then, to collect what they have measured and to move the test on.
 */
#ifndef UBPERF_WORKERS_H
#define UBPERF_WORKERS_H

#include "ubperf/stream.h"

#include <pthread.h>

/* How often a side looks at its workers. */
#define WORKERS_ROUND_NS NS_PER_MS

struct worker {
    struct ubt_device *device;
    struct stream *streams[MOST_STREAMS];
    size_t stream_count;
    pthread_t thread;
    bool is_running;

    pthread_mutex_t lock; /* for its streams, and for all that follows */
    struct meter meter;   /* since it was last collected */
    uint64_t retransmitted;
    bool has_measured, is_stopping;
    struct ubt_error error; /* that ended it */
};

/* Starts as all zero. */
struct workers {
    size_t count;
    struct worker *items;
    bool have_started;
    uint64_t retransmitted; /* as last collected */
};

/* Up to `most`: there may be fewer cores, and some devices are for one thread only. */
void open_workers(struct workers *workers, struct ubt_device *device, size_t most);
/* Before the stream is opened, gives it to the worker whose turn its flow is, if any. */
void assign_stream(struct workers *workers, struct stream *stream);
int start_workers(struct workers *workers, struct ubt_error *error);
void lock_workers(struct workers *workers);
/* They go on, and measure if `measuring`. */
void unlock_workers(struct workers *workers, bool measuring);
/* With the locks held, moves what they have measured into `meter`. Fails if one of them has. */
int collect_from_workers(struct workers *workers, struct meter *meter, struct ubt_error *error);
/* Waits until their threads have ended. */
void stop_workers(struct workers *workers);
/* After they are stopped and their streams closed. */
void close_workers(struct workers *workers);

#endif
