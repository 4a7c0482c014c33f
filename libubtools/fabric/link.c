/* What follows from a port's facts and counters. */
#include <ubtools/fabric.h>

#include "base/util.h"
#include "fabric/plan.h"

#include <math.h>

enum { FLIT_BITS = 8 * UBT_FLIT };

bool ubt_is_switch(const struct ubt_node *node)
{
    int32_t class = node->facts[UBT_CLASS];
    return ubt_guid_type(node->guid) == UBT_GUID_SWITCH ||
           (class >= 0 && (class & 0xff) == CLASS_SWITCH);
}

bool ubt_forwards(const struct ubt_node *node)
{
    return ubt_guid_type(node->guid) >= UBT_GUID_INTEGRATED_CONTROLLER;
}

const struct ubt_readings *ubt_readings_of(const struct ubt_port *port)
{
    static const struct ubt_readings none;
    return port->node->readings ? &port->node->readings[port->number] : &none;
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
    const int32_t *near = port->facts;
    bool both_ends = far && far->facts[UBT_MAX_WIDTH] > 0 && near[UBT_MAX_WIDTH] > 0;
    const int32_t *other = both_ends ? far->facts : near;
    struct ubt_potential best = {.both_ends = both_ends};
    int32_t rates = near[UBT_RATES] & other[UBT_RATES];
    best.width = lesser(near[UBT_MAX_WIDTH], other[UBT_MAX_WIDTH]);
    best.target_width = lesser(
        best.width, lesser(near[UBT_TARGET_TX_WIDTH], both_ends ? other[UBT_TARGET_RX_WIDTH] : 0));
    best.rate = highest_rate(rates, UBT_UNKNOWN);
    best.target_rate = MIN(highest_rate(rates, near[UBT_TARGET_RATE]),
                           highest_rate(rates, other[UBT_TARGET_RATE]));
    best.lane_kbps = best.rate >= 0 && best.rate == near[UBT_RATE]
                         ? near[UBT_LANE_KBPS]
                         : ubt_lane_kbps(near[UBT_PHY_MODE], best.rate);
    return best;
}

double ubt_line_rate(const struct ubt_port *port, bool sending)
{
    int32_t width = port->facts[sending ? UBT_TX_WIDTH : UBT_RX_WIDTH];
    int32_t kbps = port->facts[UBT_LANE_KBPS];
    return port->state == UBT_PORT_UP && width > 0 && kbps > 0 ? 1e3 * width * kbps : NAN;
}

double ubt_utilisation(const struct ubt_port *port, bool sending)
{
    double flits = ubt_counter_delta(ubt_readings_of(port),
                                     sending ? UBT_COUNTER_tx_flits : UBT_COUNTER_rx_flits)
                       .per_second;
    return flits * FLIT_BITS /
           (ubt_line_rate(port, sending) * (port->facts[UBT_FEC] ? 120.0 / 128 : 1));
}

struct ubt_ber ubt_port_ber(const struct ubt_port *port)
{
    /* A codeword fails with one bad symbol more than it corrects, so with at least so many bits. */
    static const double bits_in_failure[] = {1, 3, 5, 9, 17};
    const struct ubt_readings *readings = ubt_readings_of(port);
    int32_t fec = port->facts[UBT_FEC];
    struct ubt_delta corrected = ubt_counter_delta(readings, UBT_COUNTER_fec_corrected_bits);
    struct ubt_delta failed =
        ubt_counter_delta(readings, fec ? UBT_COUNTER_fec_failed_blocks : UBT_COUNTER_crc_errors);
    double each = fec >= 0 && fec < (int32_t)COUNT_OF(bits_in_failure) ? bits_in_failure[fec] : 5;
    if (!ubt_is_counted(failed)) {
        failed = ubt_counter_delta(readings, UBT_COUNTER_flit_errors);
        each = 1;
    }
    double rate = ubt_line_rate(port, false);
    double bits = rate * (double)(readings->latest.time_ns - readings->before.time_ns) / 1e9;
    return (struct ubt_ber){
        .bound = ubt_is_counted(failed) && !failed.count ? 3 * each / bits : NAN,
        .before_fec = fec ? corrected.per_second / rate : NAN,
        .after_fec = failed.per_second * each / rate,
        .failures = failed.count,
    };
}
