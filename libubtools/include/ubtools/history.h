/*
 * What monitors saw over time: findings with their beginning and end, and each port's error rates,
 * light and load. It is kept in a state file, an SQLite database that programs may share.
 */
#ifndef UBTOOLS_HISTORY_H
#define UBTOOLS_HISTORY_H

#include <ubtools/health.h>

UBT_BEGIN_DECLS

/* One thread at a time may use it. A call waits at most ten seconds for another program's lock. */
struct ubt_history;

/*
 * Opens a state file that is there, also one that may not be written, and never creates or moves
 * one. That of version 0.1.0 is read into memory. NULL if it is no state, or a damaged or newer
 * one.
 */
struct ubt_history *ubt_history_open(const char *path, struct ubt_error *error);
/* Takes NULL too. */
void ubt_history_close(struct ubt_history *history);

/* The time of the latest look that is stored, or 0. */
int64_t ubt_history_latest_ns(struct ubt_history *history);

/* Whether the latest run looked at soft-ub. */
bool ubt_history_is_simulated(struct ubt_history *history);

/* A node or a port, spelt as the history has it. */
struct ubt_history_place {
    char name[UBT_PORT_TEXT];
    bool is_port;
    struct ubt_texts ports; /* that one, or all of the node's */
};

/*
 * Finds NODE or NODE:PORT, by name or GUID; UBT_ERR_NOT_FOUND if it was never seen. Free the ports
 * with ubt_texts_free(), also after a failure.
 */
int ubt_history_find(struct ubt_history *history, const char *name, struct ubt_history_place *place,
                     struct ubt_error *error);

/* A finding, from the look that first had it to the one that showed it to be over. */
struct ubt_event {
    enum ubt_check check;
    enum ubt_severity severity; /* the worst that it had */
    struct ubt_texts ports, nodes;
    char *title;    /* as from ubt_text_finding() */
    char *evidence; /* when it was last seen */
    int64_t first_seen_ns, last_seen_ns;
    int64_t ended_ns; /* 0 while it lasts */
};

struct ubt_events {
    struct ubt_event *items;
    size_t count;
};

/*
 * The events that last or that ended at `since_ns` or later, oldest first. `place` is a port, or a
 * node with its ports, or NULL for all; a place that was never seen is UBT_ERR_NOT_FOUND. It goes
 * through all events. Free the result with ubt_events_free().
 */
int ubt_history_events(struct ubt_history *history, const char *place, int64_t since_ns,
                       struct ubt_events *events, struct ubt_error *error);
void ubt_events_free(struct ubt_events *events);

enum ubt_sampled {
    UBT_SAMPLED_BER_BEFORE_FEC,
    UBT_SAMPLED_BER_AFTER_FEC,
    UBT_SAMPLED_RETRIES, /* or CRC errors, whichever are more, a second */
    UBT_SAMPLED_DROPS,   /* a second */
    UBT_SAMPLED_TX_LOAD, /* as a share of the link's rate */
    UBT_SAMPLED_RX_LOAD,
    UBT_SAMPLED_DOWN,     /* 1 if the port carried nothing, else 0 */
    UBT_SAMPLED_TX_POWER, /* in dBm, of the weakest lane */
    UBT_SAMPLED_RX_POWER,
    UBT_SAMPLED_COUNT
};

/* One look at a port, or the worst of several: the lowest light, and the highest of the rest. */
struct ubt_sample {
    int64_t first_ns, last_ns;        /* of those looks */
    double values[UBT_SAMPLED_COUNT]; /* to three digits; NAN if unknown */
};

/*
 * A port's samples from `since_ns` on, oldest first: 9,000 at most, with one lookup for each. The
 * caller frees `*samples`. A port that was never seen is UBT_ERR_NOT_FOUND.
 */
int ubt_history_samples(struct ubt_history *history, const char *port, int64_t since_ns,
                        struct ubt_sample **samples, size_t *count, struct ubt_error *error);

/*
 * The node of that name, or each node of that host, is no longer expected in a folder of
 * snapshots, and its events end. Its samples stay. UBT_ERR_NOT_FOUND if there is none such.
 */
int ubt_history_forget(struct ubt_history *history, const char *name, struct ubt_error *error);

UBT_END_DECLS

#endif
