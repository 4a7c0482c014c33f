/* Writing a history, and reading what a monitor remembers. docs/state.md has the format. */
#ifndef UBTOOLS_HISTORY_STORE_H
#define UBTOOLS_HISTORY_STORE_H

#include <ubtools/history.h>

#include "history/database.h"

#include <limits.h>
#include <sys/types.h>

struct ubt_history {
    struct database *database;
    char path[PATH_MAX]; /* without links; empty if it lives in memory */
    ino_t inode;
    char notice[512]; /* what was done with the file, for the user */
};

/* file.c */
/*
 * Creates the file if need be, imports that of version 0.1.0, and sets a damaged one aside. With a
 * NULL path it lives in memory. UBT_ERR_INVALID is for a file that is not ours to write.
 */
struct ubt_history *open_history_to_write(const char *path, struct ubt_error *error);
/* After a failure: if the file proved to be damaged, sets it aside and begins anew. */
bool replace_if_damaged(struct ubt_history *history);

/* first_release.c: UBT_ERR_INVALID if it is damaged, and UBT_ERR_UNSUPPORTED if it is no state. */
struct ubt_fabric *read_first_release(const char *path, struct ubt_error *error);

/* All that follows is for use within a transaction, which also reports its failures. */

/* notes.c: bytes that a check keeps from run to run, under a name. */
void write_note(struct database *database, const char *name, const void *bytes, size_t size);
/* They last until the next call. NULL if there are none. */
const void *read_note(struct database *database, const char *name, size_t *size);

/* nodes.c */
struct look {
    const struct ubt_fabric *fabric;
    const struct ubt_rates *rates;   /* by ubt_port_index(); NULL to store no samples */
    const struct ubt_fabric *before; /* has the readings of ports that gave none; may be NULL */
    bool is_folder;                  /* so its endpoints are expected in later ones */
    bool is_whole;                   /* no check was left out */
};

struct recollection {
    struct ubt_fabric *last_run; /* NULL if there was none */
    struct ubt_fabric *away;     /* nodes as they were when last observed, before that; or NULL */
};

/* Of the latest look that is stored, or 0. */
int64_t latest_look_ns(struct database *database);
/*
 * Stores the nodes and their samples, and makes the look the latest. Returns whether it is the last
 * run now: one that is not whole leaves that to a whole one of the last hour.
 */
bool store_look(struct database *database, const struct look *look);
/* The caller frees both fabrics, also after a failure. */
struct recollection recall(struct database *database);
/* Adds a gap for each endpoint that a folder once had, and that this one's fabric lacks. */
void note_vanished(struct database *database, struct ubt_fabric *fabric);
/* Finds NODE or NODE:PORT. False if it was never seen. The port of a node is UBT_UNKNOWN. */
bool find_place(struct database *database, const char *name, int64_t *node_id, int *port);

/* samples.c: `node_ids` has each of the fabric's nodes' row. */
void store_samples(struct database *database, const struct look *look, const int64_t *node_ids);

/* events.c */
/* Opens the event or continues it. `sight` is what the look could see. */
void store_event(struct database *database, const struct ubt_finding *finding, const char *title,
                 int64_t time_ns, unsigned sight);
/* When the open event with that title began, or 0. */
int64_t event_began_ns(struct database *database, const char *title);
/* `sight` is what all the looks that had the event could see. */
typedef bool event_is_over(const struct ubt_event *event, unsigned sight, const void *data);
/* Asks about each open event that was not stored at this time. */
void end_events(struct database *database, int64_t time_ns, event_is_over *is_over,
                const void *data);

#endif
