/* Running a test: with both sides in this process, or against another over a control connection. */
#ifndef UBPERF_RUN_H
#define UBPERF_RUN_H

#include "ubperf/control.h"
#include "ubperf/side.h"

/* Called now and then while a test runs. Returning false ends it at once, with the error set. */
struct watcher {
    bool (*watch)(void *context, struct side *side, int64_t real_ns, struct ubt_error *error);
    void *context;
};

/* If these return 0, the test has run; a failure of its work is in the meter of the first side. */
int run_both_sides(struct side *client, struct side *server, struct watcher watcher,
                   struct ubt_error *error);
int run_one_side(struct side *side, struct control *control, struct watcher watcher,
                 struct ubt_error *error);

#endif
