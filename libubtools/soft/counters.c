/* Counters, which run by the real clock at rates that follow from load and faults. */
#include "flow/rates.h"
#include "soft/model.h"

#include <math.h>

enum {
    CODEWORD_SYMBOLS = 128,
    CORRECTABLE_SYMBOLS = 4,
    /* No real link is ever silent, and a fault on one that was would not show. */
    HOUSEKEEPING_PACKETS = 10000,
    HOUSEKEEPING_FLITS = 3,
    BURST_NS = 10000000, /* a client sends its packets in batches */
};

/* Rates within this factor of a link's capacity fill it, and do not overload it. */
#define FULL 1.0001

static double line_rate(const struct soft_port *port)
{
    return 1e3 * port->tx_width * ubt_lane_kbps(1, port->rate);
}

/* RS(128,120) fails on a codeword with more than four bad symbols. */
static double failures_per_codeword(double ber)
{
    double bad = -expm1(8 * log1p(-ber));
    double term = pow(1 - bad, CODEWORD_SYMBOLS);
    double within = 0;
    double beyond = 0;
    for (int k = 0; k <= CODEWORD_SYMBOLS && bad < 1; k++) {
        *(k <= CORRECTABLE_SYMBOLS ? &within : &beyond) += term;
        term *= bad / (1 - bad) * (CODEWORD_SYMBOLS - k) / (k + 1);
    }
    return within < 0.5 ? 1 - within : beyond;
}

void update_error_rates(const struct soft *soft, struct cable *cable)
{
    for (size_t i = 0; i < 2; i++) {
        double ber = fmax(cable->faults.ber, cable->usual_ber);
        if (cable->is_optical)
            ber = fmax(ber, optical_ber(soft, cable->ends[i]));
        cable->ber[i] = ber;
        cable->failures_per_codeword[i] = failures_per_codeword(ber);
    }
    double worse = fmax(cable->failures_per_codeword[0], cable->failures_per_codeword[1]);
    double failures = worse * line_rate(cable->ends[0]) / (8 * CODEWORD_SYMBOLS);
    cable->efficiency = 1 / (1 + failures * RETRY_COST_NS / 1e9);
}

static double flit_capacity(double line_bits_per_second)
{
    return line_bits_per_second * 120 / 128 / (8 * UBT_FLIT);
}

double capacity_of(const struct soft_port *port)
{
    return port->peer ? flit_capacity(line_rate(port)) * port->cable->efficiency : 0;
}

double best_capacity(const struct soft_port *port)
{
    return flit_capacity(1e3 * MIN(port->max_width, port->peer->max_width) *
                         ubt_lane_kbps(1, MIN(port->max_rate, port->peer->max_rate)));
}

double carried_by(const struct soft_port *port)
{
    return fmin(port->carried, capacity_of(port));
}

static double packet_rate(const struct soft_port *port)
{
    return HOUSEKEEPING_PACKETS + carried_by(port) / FULL_PACKET_FLITS;
}

static double flit_rate(const struct soft_port *port)
{
    return fmin(HOUSEKEEPING_PACKETS * HOUSEKEEPING_FLITS + carried_by(port), capacity_of(port));
}

static void find_rates(const struct soft_port *port, double *rates)
{
    const struct soft_port *far = port->peer;
    if (!far)
        return;
    const struct cable *cable = port->cable;
    double failures =
        cable->failures_per_codeword[end_of(port)] * line_rate(far) / (8 * CODEWORD_SYMBOLS);
    rates[SOFT_TX_PACKETS] = packet_rate(port);
    rates[SOFT_TX_FLITS] = flit_rate(port);
    rates[SOFT_RX_PACKETS] = packet_rate(far);
    rates[SOFT_RX_FLITS] = flit_rate(far);
    rates[SOFT_RX_ERROR_DROPS] = packet_rate(far) * cable->faults.loss;
    rates[SOFT_FEC_CORRECTED_BITS] = line_rate(far) * cable->ber[end_of(port)];
    rates[SOFT_FEC_FAILED_BLOCKS] = failures;
    rates[SOFT_CRC_ERRORS] = rates[SOFT_RETRY_REQUESTS] = failures * cable->efficiency;
    rates[SOFT_FLIT_ERRORS] = port->counts_flit_errors ? failures : 0;
}

static void find_totals(const struct soft *soft, const struct soft_port *port, struct total *totals)
{
    double rates[SOFT_COUNTER_COUNT] = {0};
    double seconds = (double)MAX(soft->now - port->settled_ns, 0) / 1e9;
    find_rates(port, rates);
    for (size_t i = 0; i < SOFT_COUNTER_COUNT; i++) {
        struct total settled = port->totals ? port->totals[i] : (struct total){0};
        double growth = fmin(settled.fraction + rates[i] * seconds, 0x1p63);
        uint64_t whole = (uint64_t)growth;
        totals[i] =
            (struct total){.whole = settled.whole + whole, .fraction = growth - (double)whole};
    }
}

static struct total *totals_of(struct soft_port *port)
{
    if (!port->totals)
        port->totals = calloc(SOFT_COUNTER_COUNT, sizeof *port->totals);
    return port->totals;
}

void settle(struct soft *soft, struct soft_port *port)
{
    if (totals_of(port))
        find_totals(soft, port, port->totals);
    port->settled_ns = MAX(port->settled_ns, soft->now);
}

void count(struct soft_port *port, enum soft_counter id, uint64_t amount)
{
    if (totals_of(port))
        port->totals[id].whole += amount;
}

bool count_sent_packet(const struct soft *soft, struct soft_port *port, unsigned flits)
{
    double room = capacity_of(port) - flit_rate(port);
    int64_t start_ns = MAX(port->counted_until_ns, soft->now - BURST_NS);
    if (1e9 * flits > room * (double)(soft->now - start_ns))
        return false;
    port->counted_until_ns = start_ns + (int64_t)ceil(1e9 * flits / room);
    count(port, SOFT_TX_PACKETS, 1);
    count(port, SOFT_TX_FLITS, flits);
    return true;
}

void clear_counter(struct soft *soft, struct soft_port *port, enum soft_counter id)
{
    settle(soft, port);
    if (port->totals)
        port->totals[id] = (struct total){0};
    if (id == SOFT_TX_PACKETS)
        port->vl1_tx_packets = 0;
    if (id == SOFT_RX_PACKETS)
        port->vl1_rx_packets = 0;
}

void read_counters(const struct soft *soft, const struct soft_port *port,
                   struct soft_reading *reading)
{
    *reading = (struct soft_reading){.time_ns = soft->now, .valid = (1U << SOFT_COUNTER_COUNT) - 1};
    struct total totals[SOFT_COUNTER_COUNT];
    find_totals(soft, port, totals);
    for (enum soft_counter id = 0; id < SOFT_COUNTER_COUNT; id++)
        reading->values[id] = totals[id].whole;
    reading->values[SOFT_LINK_UPS] = port->ups;
    reading->values[SOFT_LINK_DOWNS] = port->downs;
    for (enum soft_counter id = 0; id < SOFT_COUNTER_COUNT; id++)
        reading->values[id] &= UINT64_MAX >> (64 - ubt_measurement(measurement_of(id))->bits);
    /* The flit error counter is a register, and not the firmware's. */
    if (!port->counts_flit_errors)
        reading->valid &= ~(1U << SOFT_FLIT_ERRORS);
    double capacity = capacity_of(port);
    if (!port->peer)
        reading->valid &= ~(1U << SOFT_LEAST_CREDIT);
    else if (port->offered <= capacity * FULL || carried_by(port) * FULL < capacity)
        reading->values[SOFT_LEAST_CREDIT] =
            (uint64_t)(INITIAL_CREDIT * (1 - carried_by(port) / capacity / 2));
    reading->event_count = port->event_count;
    if (port->event_count)
        memcpy(reading->events, port->events, port->event_count * sizeof *port->events);
}
