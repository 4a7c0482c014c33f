/* What a monitor remembers from look to look, and in its state file from run to run. */
#ifndef UBTOOLS_HEALTH_MEMORY_H
#define UBTOOLS_HEALTH_MEMORY_H

#include "health/faults.h"
#include "health/port_trends.h"
#include "history/store.h"

/* memory.c */
/* Adds to each port what `earlier`, which may be NULL, knew of its past. */
void remember_ports(struct ubt_fabric *fabric, const struct ubt_fabric *earlier);
/* Without a history: dates findings back to when they were first seen, and keeps their titles. */
int remember_findings(struct table *open, struct ubt_health *health, struct ubt_error *error);

/* state.c */
struct state {
    struct ubt_history *history; /* NULL if none is kept, or it could not be opened */
    struct recollection recalled;
    struct fabric_trends trends;
    struct table open_findings;
    struct acknowledgements acknowledgements; /* as they were before the latest look */
    struct ubt_error unread; /* why what the state holds is not known; else its code is UBT_OK */
};

/*
 * With a NULL path the history lives in memory. It fails only for a file that is not ours to write.
 * Other trouble is left for the verdicts to tell.
 */
int open_state(struct state *state, const char *path, struct ubt_error *error);
void close_state(struct state *state);
/* Reads again what it recalls, as a new run would. */
void renew_state(struct state *state);
/* Before a look is judged. `expects_former_hosts` adds a gap for each that the fabric lacks. */
void consult_state(struct state *state, struct ubt_fabric *fabric, bool expects_former_hosts);
/* Stores a verdict and dates its findings. If the history fails, the verdict says so. */
int keep_verdict(struct state *state, const struct judge_input *input,
                 const struct ubt_monitor_options *options, struct ubt_health *health,
                 struct ubt_error *error);

/* monitor.c, for a monitor that was made without a source */
/* One look at a recording, which need not outlive the call. */
struct ubt_health *judge_as_next_run(struct ubt_monitor *monitor, struct ubt_source *source,
                                     struct ubt_error *error);
/* The caller then owns it, and the monitor takes no more looks. NULL if it could not be kept. */
struct ubt_history *take_history(struct ubt_monitor *monitor, struct ubt_error *error);

/* sight.c */
struct sighting {
    const struct judge_input *input;
    const struct ubt_health *health;
    unsigned sight;
};

/* What a look can see that not every look can, as bits that the history stores. */
unsigned sight_of(const struct judge_input *input, const struct ubt_monitor_options *options);
/* Whether a look, given as a struct sighting, would have found the event if it still lasted. */
event_is_over would_have_seen;

#endif
