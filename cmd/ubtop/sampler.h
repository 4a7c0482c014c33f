/* Looking at a source again and again. */
#ifndef UBTOP_SAMPLER_H
#define UBTOP_SAMPLER_H

#include <ubtools/monitor.h>

#include "common/findings.h"
#include "common/sources.h"

/* Each figure is NAN if unknown. */
struct row {
    const struct ubt_port *port;
    float tx, rx; /* bits a second */
    float tx_share, rx_share;
    float ber, errors, drops;
    enum ubt_status status;
    bool was_reset;
};

/* It does not change once it is made, so threads can share it. */
struct frame {
    const struct ubt_fabric *fabric; /* the verdict's; NULL if the source failed */
    struct ubt_health *health;
    struct ubt_error error;
    struct row *rows; /* in the order in which people count */
    size_t row_count;
    json_object *flows; /* of a capture, busiest first */
    int64_t elapsed_ns; /* of a replay; else negative */
    int64_t step_ns;
    bool has_rates, is_last;
    struct ubt_events stored; /* in the state: those that last, or ended since the frame before */
    int64_t stored_ns;        /* of the state's latest look; 0 without a state */
};

struct frame *hold_frame(struct frame *frame);
void release_frame(struct frame *frame);

/* By its name; NULL if there is none. */
const struct row *find_row(const struct frame *frame, const char *name);

extern const struct column flow_columns[];

struct sampler {
    struct source_settings settings;
    const char *state; /* the file that keeps the history, or NULL */
    char *notice;      /* what was done with that file; it is told once the screen is gone */
    struct ubt_source *source;
    struct ubt_monitor *monitor;
    struct frame *previous;
    int64_t elapsed_ns, step_ns; /* of a replay; the step is at a speed of 1 */
    int64_t stored_ns;           /* as in the latest frame that had it */
    GArray *flow_bytes;
    char watched[UBT_PORT_TEXT]; /* the port whose SerDes lanes and modules are wanted, or empty */
};

/* `speed` 0 lets a short capture last for some refreshes; `boost` multiplies whichever it is. */
struct pace {
    int64_t interval_ns;
    double speed, boost;
};

struct frame *take_frame(struct sampler *sampler, struct pace pace);
void close_sampler(struct sampler *sampler);

#endif
