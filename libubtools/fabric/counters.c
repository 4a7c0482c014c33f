/* Differences of counters, and telling those that cannot be true. */
#include "base/util.h"
#include "fabric/values.h"
#include "fabric/window.h"

/* Stand in for a speed that is not known: the widest link, at twice the fastest standard rate. */
#define MOST_LANES 8
#define FASTEST_LANE 224e9
/* Rates are often given without their coding, and a reading's time is not exact. */
#define RATE_SLACK 1.25
#define TIME_SLACK_NS (20 * NS_PER_MS)
#define MOST_TRAININGS_PER_SECOND 1e4

enum { ALWAYS_A_WRAP = 1024, WRAP_SHARE_OF_RANGE = 64 };

void ubt_copy_reading(struct ubt_reading *into, const struct ubt_reading *from)
{
    ubt_values_clear(&into->values);
    ubt_values_merge(&into->values, &from->values);
    into->time_ns = from->time_ns;
}

/* A 64-bit counter never wraps. If one fell, others were reset too, and may have grown since. */
static bool port_was_reset(const struct ubt_reading *before, const struct ubt_reading *latest)
{
    static const enum ubt_measurement_id traffic[] = {UBT_TX_PACKETS, UBT_RX_PACKETS, UBT_TX_FLITS,
                                                      UBT_RX_FLITS};
    for (size_t i = 0; i < COUNT_OF(traffic); i++)
        if (ubt_count(&latest->values, traffic[i]) < ubt_count(&before->values, traffic[i]) &&
            ubt_has(&latest->values, traffic[i]))
            return true;
    return false;
}

struct window window_of(const struct ubt_port *port, const struct ubt_reading *before,
                        const struct ubt_reading *latest)
{
    return (struct window){.port = port,
                           .before = before,
                           .latest = latest,
                           .was_reset = port_was_reset(before, latest)};
}

static double raw_growth(const struct window *window, enum ubt_measurement_id id)
{
    return (double)ubt_count(&window->latest->values, id) -
           (double)ubt_count(&window->before->values, id);
}

static void find_bounds(struct window *window)
{
    const struct ubt_port *port = window->port;
    const struct ubt_reading *before = window->before, *latest = window->latest;
    window->has_bounds = true;
    /* A slow tool takes the counters some while away from the time that a reading bears. */
    window->longest_ns = (double)(latest->time_ns - before->time_ns) + TIME_SLACK_NS +
                         (double)ubt_count(&before->values, UBT_READ_NS) +
                         (double)ubt_count(&latest->values, UBT_READ_NS);
    int32_t lanes = port ? ubt_number(&port->values, UBT_MAX_WIDTH) : UBT_UNKNOWN;
    double at_best = (lanes > 0 ? lanes : MOST_LANES) * FASTEST_LANE;
    /* A link that has trained in between may have been faster than it is now. */
    bool is_steady =
        port && raw_growth(window, UBT_PHY_REINITS) == 0 && raw_growth(window, UBT_LINK_UPS) == 0;
    double sending = is_steady ? ubt_line_rate(port, true) : NAN;
    double receiving = is_steady ? ubt_line_rate(port, false) : NAN;
    double either = fmax(sending, receiving);
    window->fastest_tx = isnan(sending) ? at_best : sending;
    window->fastest_rx = isnan(receiving) ? at_best : receiving;
    window->fastest = isnan(either) ? at_best : either;
}

/* No packet, block or codeword is shorter than a flit. */
static double most_per_second(const struct window *window, enum ubt_measurement_id id)
{
    /* A capture's counts are our own, and are of all of a node's ports. */
    if (window->port && window->port->kind == UBT_PORT_SUM)
        return INFINITY;
    switch (id) {
    case UBT_LINK_UPS:
    case UBT_LINK_DOWNS:
    case UBT_PHY_REINITS:
        return MOST_TRAININGS_PER_SECOND;
    case UBT_FEC_CORRECTED_BITS:
        return window->fastest;
    case UBT_TX_FLITS:
        return window->fastest_tx / FLIT_BITS;
    case UBT_RX_FLITS:
        return window->fastest_rx / FLIT_BITS;
    default:
        return window->fastest / FLIT_BITS;
    }
}

static uint64_t maximum_of(const struct ubt_measurement *row)
{
    return UINT64_MAX >> (64 - row->bits);
}

/* A fall is a wrap only from near the top to near the bottom, by no more than traffic explains. */
static bool is_wrap(const struct window *window, const struct ubt_measurement *row, uint64_t count)
{
    if (row->bits == 64 || ubt_count(&window->latest->values, row->id) == 0)
        return false;
    if (count <= ALWAYS_A_WRAP)
        return true;
    double packets = raw_growth(window, UBT_RX_PACKETS) + raw_growth(window, UBT_TX_PACKETS);
    return count <= maximum_of(row) / WRAP_SHARE_OF_RANGE && (double)count <= packets;
}

struct ubt_delta delta_in(struct window *window, const struct ubt_measurement *row)
{
    const struct ubt_reading *before = window->before, *latest = window->latest;
    int64_t ns = latest->time_ns - before->time_ns;
    uint64_t old, new;
    if (!row || row->kind != UBT_KIND_COUNTER || ns <= 0 ||
        !find_count(&before->values, row->id, &old) || !find_count(&latest->values, row->id, &new))
        return no_delta(UBT_NOT_READ);
    /* A device may keep in 32 bits what its tool prints with 64. */
    if (old == new && (new == maximum_of(row) || new == UINT32_MAX))
        return no_delta(UBT_SATURATED);
    uint64_t count = (new - old) & maximum_of(row);
    if ((window->was_reset && !row->outlives_reset) || (new < old && !is_wrap(window, row, count)))
        return no_delta(UBT_WAS_RESET);
    if (!count)
        return (struct ubt_delta){.change = UBT_COUNTED};

    if (!window->has_bounds)
        find_bounds(window);
    double most = most_per_second(window, row->id);
    if ((double)count > RATE_SLACK * most * window->longest_ns / 1e9)
        return no_delta(UBT_IMPOSSIBLE);
    return (struct ubt_delta){.change = new < old ? UBT_WRAPPED : UBT_COUNTED,
                              .count = count,
                              .per_second = fmin((double)count * 1e9 / (double)ns, most)};
}

struct ubt_delta ubt_delta_between(const struct ubt_reading *before,
                                   const struct ubt_reading *latest, enum ubt_measurement_id id)
{
    struct window window = window_of(NULL, before, latest);
    return delta_in(&window, ubt_measurement(id));
}

struct ubt_delta ubt_port_delta_since(const struct ubt_port *port, const struct ubt_reading *before,
                                      enum ubt_measurement_id id)
{
    struct window window = window_of(port, before, &port->latest);
    return delta_in(&window, ubt_measurement(id));
}

static bool is_stuck(const struct ubt_port *port, const struct ubt_measurement *row)
{
    uint64_t value = row->kind == UBT_KIND_COUNTER ? ubt_count(&port->latest.values, row->id) : 0;
    return value == maximum_of(row) ||
           (value == UINT32_MAX && ubt_port_delta(port, row->id).change == UBT_SATURATED);
}

bool ubt_text_stuck_counters(struct ubt_text *text, const struct ubt_port *port)
{
    size_t found = 0;
    const struct ubt_measurement *row;
    EACH_KNOWN(row, &port->latest.values)
        if (is_stuck(port, row))
            ubt_text_printf(text, "%s%s", found++ ? ", " : "", row->name);
    return found;
}

static bool counts_faults(const struct ubt_measurement *row)
{
    return row->tally == UBT_TALLY_ERROR || ubt_counts_drops(row) ||
           row->id == UBT_FEC_CORRECTED_BITS;
}

bool was_cleared(const struct window *window, const struct ubt_measurement *row,
                 struct ubt_delta delta)
{
    return delta.change == UBT_WAS_RESET && !window->was_reset && counts_faults(row);
}

bool ubt_text_counter_gap(struct ubt_text *text, const struct ubt_port *port,
                          const struct ubt_reading *before)
{
    struct window window = window_of(port, before, &port->latest);
    size_t found = 0;
    const struct ubt_measurement *row;
    EACH_KNOWN(row, &port->latest.values) {
        struct ubt_delta delta = delta_in(&window, row);
        bool fell = was_cleared(&window, row, delta) && before == &port->before;
        if (delta.change != UBT_IMPOSSIBLE && !fell)
            continue;
        if (!found++) {
            ubt_text_add(text, "the counters of ");
            ubt_text_port(text, port);
        }
        ubt_text_printf(text, "%s %s %s", found == 1 ? ":" : ";", row->name,
                        fell ? "fell, as if cleared" : "grew by more than the link can carry");
    }
    return found;
}
