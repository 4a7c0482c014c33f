/* Serving one admitted client, in a thread of its own and with a device for each test. */
#ifndef UBPERF_SESSION_H
#define UBPERF_SESSION_H

#include "ubperf/control.h"
#include "ubperf/ubperf.h"

/* What all of a listener's sessions have in common. */
struct service {
    const struct settings *settings;
    const struct ends *ends;
    GMutex lock; /* for all that follows */
    GCond memory_freed;
    uint64_t memory_taken;
    uint64_t tests_begun, tests_ended;
};

/* Runs the client's tests until it is done, fails or is out of time. Complains of a failure. */
void serve_client(struct service *service, struct control *control);

#endif
