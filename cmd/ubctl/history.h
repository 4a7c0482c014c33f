/* What the parts of the history command share. */
#ifndef UBCTL_HISTORY_H
#define UBCTL_HISTORY_H

#include <ubtools/replay.h>

#include "ubctl/ubctl.h"

/* What was asked for. */
struct history_query {
    struct ubt_history *history;
    const char *place;                  /* a port, a node or a host list of them; NULL for all */
    int64_t since_ns;                   /* 0 for all time */
    struct ubt_monitor_options monitor; /* its limits are drawn, and it judges snapshots */
    bool ascii;
};

/* history_selection.c */
struct selection {
    struct ubt_events events; /* at the place; it shares their texts with `all` */
    struct ubt_events all;
    GPtrArray *ports; /* the names of the place's, or else of those of the newest events */
    bool are_ports;   /* it names ports, and no whole node */
};

/* Free the selection even if it fails. */
int select_history(struct selection *selection, const struct history_query *query,
                   struct ubt_error *error);
void free_selection(struct selection *selection);

/* history_events.c */
void write_events(struct output *out, const struct history_query *query,
                  const struct ubt_events *events);

/* history_trends.c: charts, or else a line for each port. */
int write_trends(struct output *out, const struct history_query *query,
                 const struct ubt_texts *ports, bool with_charts, struct ubt_error *error);

#endif
