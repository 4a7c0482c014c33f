/*
 * The monitor: it reads a source, remembers what it saw, and judges. It changes no device and
 * clears no counter.
 */
#ifndef UBTOOLS_MONITOR_H
#define UBTOOLS_MONITOR_H

#include <ubtools/history.h>
#include <ubtools/source.h>

UBT_BEGIN_DECLS

#define UBT_USUAL_MAX_AGE_NS INT64_C(3600000000000)

struct ubt_limits {
    double ber_before_fec, ber_after_fec;
    double retries_per_second, drops_per_second; /* on one port */
    int64_t hold_ns;  /* a link that flapped is at fault for this long after its last outage */
    uint64_t skipped; /* a bit for each enum ubt_check that is left out */
    /*
     * An older recording is unknown; 0 allows any age. With UBT_UNKNOWN, a folder of snapshots is
     * held to UBT_USUAL_MAX_AGE_NS, and a single file is judged as of its time.
     */
    int64_t max_age_ns;
};

struct ubt_monitor_options {
    const char *expect; /* a snapshot, a folder of them, a plan or a shape; or NULL */
    struct ubt_source_options expect_options; /* for reading such a snapshot or plan */
    const char *state;  /* the file that keeps the history, which need not be there; or NULL */
    bool keeps_history; /* in memory, if there is no such file */
    /* A host list, or the path of a rank table: only these and their paths count. Or NULL. */
    const char *nodes;
    unsigned details; /* of enum ubt_detail: what is read, and so what is judged */
    bool probes;      /* send probes over every link too, which finds delay */
    struct ubt_limits limits;
};

/* Every detail, the usual limits, nothing expected and no state. */
struct ubt_monitor_options ubt_usual_monitor_options(void);

struct ubt_monitor;

/*
 * Loads what is expected and the state; it does not read the source yet. The source must outlive
 * the monitor, and the options are copied. It fails for a file at `state` that is somebody else's.
 * A damaged state is moved aside, and one of version 0.1.0 is kept beside the next.
 */
struct ubt_monitor *ubt_monitor_new(struct ubt_source *source,
                                    const struct ubt_monitor_options *options,
                                    struct ubt_error *error);
void ubt_monitor_free(struct ubt_monitor *monitor);

/*
 * The history in which each look is stored, which the monitor owns. NULL if none is kept, or if it
 * could not be opened. A look that could not be stored says so among its gaps, and is never ok.
 */
struct ubt_history *ubt_monitor_history(struct ubt_monitor *monitor);

/* What was done with the state file, for the user; NULL if there is nothing to tell. */
const char *ubt_monitor_notice(const struct ubt_monitor *monitor);

/*
 * Reads the source once, and judges rates since the look before; the first look at a live source
 * has none. It takes as long as a scan and a survey. The caller frees the result. NULL if the
 * source failed.
 */
struct ubt_health *ubt_monitor_look(struct ubt_monitor *monitor, struct ubt_error *error);

/*
 * A whole verdict in one call: reads a live source twice, `window_ns` apart, and once more a moment
 * later if a link has only just gone down. A signal cuts the wait short. A recording has its own
 * window. The result is as that of ubt_monitor_look().
 */
struct ubt_health *ubt_monitor_assess(struct ubt_monitor *monitor, int64_t window_ns,
                                      struct ubt_error *error);

/* Later looks also read the lanes and modules of this port and its far end. NULL ends that. */
void ubt_monitor_watch(struct ubt_monitor *monitor, const char *port);

UBT_END_DECLS

#endif
