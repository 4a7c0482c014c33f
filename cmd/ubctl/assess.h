/* Taking a fabric's health, for the health and metrics commands. */
#ifndef UBCTL_ASSESS_H
#define UBCTL_ASSESS_H

#include <ubtools/monitor.h>

#include "ubctl/acceptance.h"

struct assessment {
    struct ubt_monitor_options monitor;
    int64_t window_ns;    /* UBT_UNKNOWN unless it was given */
    uint64_t route_nodes; /* taken and ignored, since scripts for 0.1.0 may give it */
    const char *config;
    const char *forgotten; /* a node or host that the state should no longer expect */
    GPtrArray *skipped;
    GPtrArray *strings; /* that the options point into */
    struct cli_option options[28];
    struct acceptance_run *acceptance; /* if that is what it is; it then owns the health */
    struct ubt_health *health;
};

/* `extra` lists the command's own options. If false, return operands.status. */
bool parse_assessment(struct context *context, struct assessment *assessment,
                      const struct cli_option *extra, const char *epilogue, int argc, char **argv);
/* Complains if it fails. */
bool assess(struct context *context, struct assessment *assessment);
void free_assessment(struct assessment *assessment);

#endif
