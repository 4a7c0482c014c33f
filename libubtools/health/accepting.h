/* What the steps of an acceptance share: the watch, the lists of links and nodes, the verdict. */
#ifndef UBTOOLS_HEALTH_ACCEPTING_H
#define UBTOOLS_HEALTH_ACCEPTING_H

#include <ubtools/acceptance.h>

#include "health/judge.h"

/* What happened to a port between the two ends of a watch, which need not show at either. */
enum port_event { LOST_COUNT = 1, WENT_DOWN = 2 };

struct accepting {
    const struct ubt_acceptance_options *options;
    struct ubt_acceptance *acceptance;
    uint8_t *events; /* of enum port_event, for each of the fabric's ports */
    bool is_out_of_memory;
};

/* watch.c: sets the acceptance's health, needed_ns and was_interrupted, and the events. */
int watch_fabric(struct accepting *accepting, struct ubt_monitor *monitor,
                 struct ubt_source *source, struct ubt_error *error);

/* accepted_parts.c: sets its map, links and nodes. */
void list_parts(struct accepting *accepting);

static inline bool is_acknowledged(const struct ubt_finding *finding)
{
    return finding && finding->acknowledged_why;
}

#endif
