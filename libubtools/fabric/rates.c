/* What a port's last two readings show: load, error rates and drops. */
#include "base/util.h"
#include "fabric/values.h"
#include "fabric/window.h"

/* Of the counters that rates follow from. */
struct deltas {
    struct ubt_delta tx_flits, rx_flits;
    struct ubt_delta corrected_bits, failed_blocks, flit_errors, crc_errors, retry_requests;
    struct ubt_delta reinits, link_ups;
    struct ubt_delta drops;       /* the sum of those kinds that were counted */
    enum ubt_change spoilt_drops; /* why one kind was not, or UBT_NOT_READ */
    bool is_doubtful;
};

static struct ubt_delta *place_of(struct deltas *deltas, enum ubt_measurement_id id)
{
    switch (id) {
    case UBT_TX_FLITS:
        return &deltas->tx_flits;
    case UBT_RX_FLITS:
        return &deltas->rx_flits;
    case UBT_FEC_CORRECTED_BITS:
        return &deltas->corrected_bits;
    case UBT_FEC_FAILED_BLOCKS:
        return &deltas->failed_blocks;
    case UBT_FLIT_ERRORS:
        return &deltas->flit_errors;
    case UBT_CRC_ERRORS:
        return &deltas->crc_errors;
    case UBT_RETRY_REQUESTS:
        return &deltas->retry_requests;
    case UBT_PHY_REINITS:
        return &deltas->reinits;
    case UBT_LINK_UPS:
        return &deltas->link_ups;
    default:
        return NULL;
    }
}

static void add_drops(struct deltas *deltas, struct ubt_delta delta)
{
    if (ubt_is_counted(delta)) {
        deltas->drops.change = UBT_COUNTED;
        deltas->drops.count += delta.count;
        deltas->drops.per_second += delta.per_second;
    } else if (delta.change != UBT_NOT_READ) {
        deltas->spoilt_drops = delta.change;
    }
}

static struct deltas take_deltas(const struct ubt_port *port)
{
    struct ubt_delta unread = no_delta(UBT_NOT_READ);
    struct deltas deltas = {.tx_flits = unread,
                            .rx_flits = unread,
                            .corrected_bits = unread,
                            .failed_blocks = unread,
                            .flit_errors = unread,
                            .crc_errors = unread,
                            .retry_requests = unread};
    struct window window = window_of(port, &port->before, &port->latest);
    const struct ubt_measurement *row;
    EACH_KNOWN(row, &port->latest.values) {
        struct ubt_delta delta = delta_in(&window, row);
        struct ubt_delta *place = place_of(&deltas, row->id);
        if (place)
            *place = delta;
        if (ubt_counts_drops(row))
            add_drops(&deltas, delta);
        if (delta.change == UBT_IMPOSSIBLE || was_cleared(&window, row, delta))
            deltas.is_doubtful = true;
    }
    /* Drops that were counted are certain. That there were none takes every counter's word. */
    if (deltas.drops.change == UBT_NOT_READ ||
        (!deltas.drops.count && deltas.spoilt_drops != UBT_NOT_READ))
        deltas.drops = no_delta(deltas.spoilt_drops);
    return deltas;
}

static double utilisation(double bits_per_second, double line_rate, int32_t fec)
{
    double after_coding = fec ? 120.0 / 128 : 1;
    double share = bits_per_second / (line_rate * after_coding);
    /* The readings' timing, or a link that has just narrowed, can make it seem more than full. */
    return share > 1 ? 1 : share;
}

static struct ubt_ber ber_of(const struct deltas *deltas, double line_rate, int64_t window_ns,
                             int32_t fec)
{
    /* A codeword fails with one bad symbol more than it corrects, so with at least so many bits. */
    static const double bits_in_failure[] = {1, 3, 5, 9, 17};
    struct ubt_delta failed = fec ? deltas->failed_blocks : deltas->crc_errors;
    double each = fec >= 0 && fec < (int32_t)COUNT_OF(bits_in_failure) ? bits_in_failure[fec] : 5;
    if (!ubt_is_counted(failed)) {
        failed = deltas->flit_errors;
        each = 1;
    }
    double bits = line_rate * (double)window_ns / 1e9;
    return (struct ubt_ber){
        .bound = ubt_is_counted(failed) && !failed.count ? 3 * each / bits : NAN,
        .before_fec = fec ? deltas->corrected_bits.per_second / line_rate : NAN,
        .after_fec = failed.per_second * each / line_rate,
        .failures = failed.count,
    };
}

static double repairs_per_second(const struct deltas *deltas, int32_t fec)
{
    double rate = fmax(deltas->retry_requests.per_second, deltas->crc_errors.per_second);
    uint64_t count = MAX(deltas->retry_requests.count, deltas->crc_errors.count);
    if (!fec) {
        rate = fmax(rate, deltas->flit_errors.per_second);
        count = MAX(count, deltas->flit_errors.count);
    }
    return count == 1 ? 0 : rate;
}

struct ubt_rates ubt_port_rates(const struct ubt_port *port)
{
    struct deltas deltas = take_deltas(port);
    int32_t fec = ubt_number(&port->values, UBT_FEC);
    double rx_rate = ubt_line_rate(port, false);
    double sent = FLIT_BITS * deltas.tx_flits.per_second;
    double received = FLIT_BITS * deltas.rx_flits.per_second;
    uint64_t ups = MIN(deltas.link_ups.count, deltas.reinits.count);
    return (struct ubt_rates){
        .tx_bits_per_second = sent,
        .rx_bits_per_second = received,
        .tx_utilisation = utilisation(sent, ubt_line_rate(port, true), fec),
        .rx_utilisation = utilisation(received, rx_rate, fec),
        .ber = ber_of(&deltas, rx_rate, port->latest.time_ns - port->before.time_ns, fec),
        .crc_errors_per_second = deltas.crc_errors.per_second,
        .retries_per_second = deltas.retry_requests.per_second,
        .repairs_per_second = repairs_per_second(&deltas, fec),
        .drops_per_second = deltas.drops.per_second,
        .retrainings = (uint32_t)MIN(deltas.reinits.count - ups, UINT32_MAX),
        .bypasses_fec = !fec,
        .was_reset = deltas.tx_flits.change == UBT_WAS_RESET,
        .is_doubtful = deltas.is_doubtful,
    };
}

struct ubt_delta ubt_port_drops(const struct ubt_port *port)
{
    return take_deltas(port).drops;
}

double ubt_utilisation(const struct ubt_port *port, bool sending)
{
    struct ubt_rates rates = ubt_port_rates(port);
    return sending ? rates.tx_utilisation : rates.rx_utilisation;
}

struct ubt_ber ubt_port_ber(const struct ubt_port *port)
{
    return ubt_port_rates(port).ber;
}
