/* Two readings of a port, for taking many differences between them. counters.c has the functions.
 */
#ifndef UBTOOLS_FABRIC_WINDOW_H
#define UBTOOLS_FABRIC_WINDOW_H

#include <ubtools/fabric.h>

#include <math.h>

enum { FLIT_BITS = 8 * UBT_FLIT };

struct window {
    const struct ubt_port *port; /* NULL if it is not known */
    const struct ubt_reading *before, *latest;
    bool was_reset;

    /* What a counter's growth is held against. It is worked out once one has grown. */
    bool has_bounds;
    double longest_ns;
    double fastest_tx, fastest_rx, fastest; /* bits a second: each way, and the greater */
};

struct window window_of(const struct ubt_port *port, const struct ubt_reading *before,
                        const struct ubt_reading *latest);
struct ubt_delta delta_in(struct window *window, const struct ubt_measurement *row);
/* Whether a counter of faults fell while the others went on. */
bool was_cleared(const struct window *window, const struct ubt_measurement *row,
                 struct ubt_delta delta);

static inline struct ubt_delta no_delta(enum ubt_change change)
{
    return (struct ubt_delta){.change = change, .per_second = NAN};
}

#endif
