/* What follows from a port's facts and counters. */
#include <ubtools/fabric.h>

#include "base/util.h"
#include "fabric/derived.h"
#include "fabric/plan.h"

#include <math.h>

/* Rates that differ by their coding alone, such as 100 and 106.25 Gb/s, are the same. */
#define SAME_RATE 0.9

bool ubt_is_switch(const struct ubt_node *node)
{
    int32_t class = ubt_number(&node->values, UBT_CLASS);
    return ubt_guid_type(node->guid) == UBT_GUID_SWITCH ||
           (class >= 0 && (class & 0xff) == CLASS_SWITCH);
}

bool ubt_forwards(const struct ubt_node *node)
{
    /* A GUID that two devices have says nothing of either's type. */
    if (ubt_has(&node->values, UBT_SHARED_GUID))
        return node->port_count > 1;
    return ubt_guid_type(node->guid) >= UBT_GUID_INTEGRATED_CONTROLLER || ubt_is_switch(node);
}

void ubt_text_speed(struct ubt_text *text, int32_t width, int32_t lane_kbps)
{
    if (width > 0)
        ubt_text_printf(text, "x%d%s", width, lane_kbps > 0 ? " " : "");
    if (lane_kbps > 0)
        ubt_text_printf(text, "%.5gG", lane_kbps / 1e6);
}

/* Zero is a width or a limit that nobody has set. */
static int32_t lesser(int32_t a, int32_t b)
{
    return a <= 0 ? (b <= 0 ? UBT_UNKNOWN : b) : b <= 0 ? a : MIN(a, b);
}

static int32_t highest_rate(int32_t rates, int32_t at_most)
{
    if (rates > 0 && at_most >= 0 && at_most < 30)
        rates &= (2 << at_most) - 1;
    return rates > 0 ? 31 - __builtin_clz((unsigned)rates) : UBT_UNKNOWN;
}

struct ubt_potential ubt_link_potential(const struct ubt_port *port)
{
    const struct ubt_port *far = ubt_far_end(port);
    const struct ubt_values *near = &port->values;
    bool both_ends =
        far && ubt_number(&far->values, UBT_MAX_WIDTH) > 0 && ubt_number(near, UBT_MAX_WIDTH) > 0;
    const struct ubt_values *other = both_ends ? &far->values : near;
    struct ubt_potential best = {.both_ends = both_ends};
    int32_t rates = ubt_number(near, UBT_RATES) & ubt_number(other, UBT_RATES);
    best.width = lesser(ubt_number(near, UBT_MAX_WIDTH), ubt_number(other, UBT_MAX_WIDTH));
    best.target_width = lesser(best.width, ubt_number(near, UBT_TARGET_TX_WIDTH));
    if (both_ends)
        best.target_width = lesser(best.target_width, ubt_number(other, UBT_TARGET_RX_WIDTH));
    best.rate = highest_rate(rates, UBT_UNKNOWN);
    best.target_rate = MIN(highest_rate(rates, ubt_number(near, UBT_TARGET_RATE)),
                           highest_rate(rates, ubt_number(other, UBT_TARGET_RATE)));
    best.lane_kbps = best.rate >= 0 && best.rate == ubt_number(near, UBT_RATE)
                         ? ubt_number(near, UBT_LANE_KBPS)
                         : ubt_lane_kbps(ubt_number(near, UBT_PHY_MODE), best.rate);
    return best;
}

int32_t ubt_link_width(const struct ubt_port *port)
{
    int32_t sending = ubt_number(&port->values, UBT_TX_WIDTH);
    int32_t receiving = ubt_number(&port->values, UBT_RX_WIDTH);
    return MIN(sending, receiving);
}

/* A plan may give a speed only so that it can be simulated. */
static int32_t stated(const struct ubt_port *expected, enum ubt_measurement_id id, int32_t value)
{
    return ubt_number(&expected->values, id) > 0 ? UBT_UNKNOWN : value;
}

struct ubt_shortfall ubt_link_shortfall(const struct ubt_port *port,
                                        const struct ubt_port *expected)
{
    struct ubt_potential best = ubt_link_potential(port);
    struct ubt_shortfall result = {.width = best.width, .lane_kbps = best.lane_kbps};
    if (port->state != UBT_PORT_UP)
        return result;
    int32_t width = ubt_link_width(port);
    int32_t rate = ubt_number(&port->values, UBT_RATE);
    int32_t lane_kbps = ubt_number(&port->values, UBT_LANE_KBPS);
    int32_t wanted_width = UBT_UNKNOWN, wanted_kbps = UBT_UNKNOWN;
    if (expected && expected->state == UBT_PORT_UP) {
        wanted_width = stated(expected, UBT_WIDTH_ASSUMED, ubt_link_width(expected));
        wanted_kbps =
            stated(expected, UBT_RATE_ASSUMED, ubt_number(&expected->values, UBT_LANE_KBPS));
    }
    /* Eight lanes at half the rate of four are what a plan means by 400G, too. */
    if (wanted_width > 0 && wanted_kbps > 0 && width > 0 && width != wanted_width &&
        (double)width * lane_kbps >= SAME_RATE * wanted_width * wanted_kbps) {
        wanted_width = width;
        wanted_kbps = lane_kbps;
    }
    result.width_is_expected =
        wanted_width > 0 && (!best.both_ends || (wanted_width > best.width && width >= best.width));
    if (result.width_is_expected)
        result.width = wanted_width;
    result.is_narrow = width > 0 && width < result.width;

    result.is_slow = rate >= 0 && rate < best.rate;
    result.rate_is_expected =
        wanted_kbps > 0 && lane_kbps > 0 && !(best.both_ends && result.is_slow);
    if (result.rate_is_expected) {
        result.lane_kbps = wanted_kbps;
        result.is_slow = lane_kbps < SAME_RATE * wanted_kbps;
    }
    return result;
}

bool ubt_is_degraded(const struct ubt_port *port)
{
    struct ubt_shortfall shortfall = ubt_link_shortfall(port, NULL);
    return port->state == UBT_PORT_TRAINED || shortfall.is_narrow || shortfall.is_slow;
}

double ubt_line_rate(const struct ubt_port *port, bool sending)
{
    int32_t width = ubt_number(&port->values, sending ? UBT_TX_WIDTH : UBT_RX_WIDTH);
    int32_t kbps = ubt_number(&port->values, UBT_LANE_KBPS);
    return port->state == UBT_PORT_UP && width > 0 && kbps > 0 ? 1e3 * width * kbps : NAN;
}

double derive_up(const struct ubt_port *port)
{
    return port->state == UBT_PORT_UNKNOWN ? NAN : (double)(port->state == UBT_PORT_UP);
}

static double known(int32_t number)
{
    return number < 0 ? NAN : (double)number;
}

double derive_width(const struct ubt_port *port)
{
    return known(ubt_link_width(port));
}

double derive_best_width(const struct ubt_port *port)
{
    return known(ubt_link_potential(port).width);
}

double derive_line_rate(const struct ubt_port *port)
{
    return ubt_line_rate(port, true);
}

double derive_ber_before_fec(const struct ubt_port *port)
{
    return ubt_port_ber(port).before_fec;
}

double derive_ber_after_fec(const struct ubt_port *port)
{
    return ubt_port_ber(port).after_fec;
}

double ubt_port_real(const struct ubt_port *port, enum ubt_measurement_id id)
{
    const struct ubt_measurement *row = ubt_measurement(id);
    if (!row)
        return NAN;
    if (row->derive)
        return row->derive(port);
    /* Whoever takes a rate from such totals would get one that cannot be. */
    if (row->kind == UBT_KIND_COUNTER && ubt_port_delta(port, id).change == UBT_IMPOSSIBLE)
        return NAN;
    return ubt_real(row->in_reading ? &port->latest.values : &port->values, id);
}
