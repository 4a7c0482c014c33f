/* What the parts of the history command share. */
#ifndef UBCTL_HISTORY_H
#define UBCTL_HISTORY_H

#include <ubtools/replay.h>

#include "ubctl/ubctl.h"

/* What was asked for. */
struct history_query {
    struct ubt_history *history;
    const char *place;                  /* a port or a node; NULL for all */
    int64_t since_ns;                   /* 0 for all time */
    struct ubt_monitor_options monitor; /* its limits are drawn, and it judges snapshots */
    bool ascii;
};

/* history_events.c */
void write_events(struct output *out, const struct history_query *query,
                  const struct ubt_events *events);

/* history_trends.c: charts for a port that was asked for, and else a line for each. */
int write_trends(struct output *out, const struct history_query *query,
                 const struct ubt_texts *ports, bool with_charts, struct ubt_error *error);

#endif
