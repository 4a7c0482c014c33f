/* A history from dated snapshots, for a fabric that no monitor was watching. */
#ifndef UBTOOLS_REPLAY_H
#define UBTOOLS_REPLAY_H

#include <ubtools/history.h>
#include <ubtools/monitor.h>

UBT_BEGIN_DECLS

struct ubt_replay {
    const char *const *paths; /* snapshots, or folders that have some at any depth */
    size_t path_count;
    struct ubt_source_options source;   /* for their names and plan */
    struct ubt_monitor_options monitor; /* its state and the limit on age do not count */
    void (*on_progress)(void *context, double share); /* may be NULL */
    void *context;
};

/*
 * Has a monitor judge the snapshots in the order of their own times. Those of different hosts at
 * about one time are one look. Each file is read twice, and only one look is in memory at a time.
 * The history lives in memory; close it with ubt_history_close(). `passed_over` gets a line for
 * each file in a folder that is no snapshot; free it with ubt_texts_free(), also after a failure.
 */
struct ubt_history *ubt_history_of_snapshots(const struct ubt_replay *replay,
                                             struct ubt_texts *passed_over,
                                             struct ubt_error *error);

UBT_END_DECLS

#endif
