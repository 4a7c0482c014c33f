/* The modules at the ends of an optical cable. Only faults are stored; the rest is worked out. */
#include "soft/model.h"

#include "base/random.h"

#include <math.h>
#include <stdio.h>

#define NO_LIGHT_DBM (-40.0)
#define LOSS_OF_SIGNAL_DBM (-14.0)

/*
 * A signal's Q factor gives its bit error rate and its SNR. The receiver's own noise is constant,
 * so its share of Q goes with the light. At the low alarm FEC is nearly at its limit, as on a
 * module whose limits are well set.
 */
#define CLEAN_Q 6.0
#define RECEIVER_Q_PER_MW 54.0
#define HOT_MODULE_Q 5.2
#define NOISY_RECEIVER_Q 4.0

enum { USUAL_SERDES_SNR = 440000, HOT_CELSIUS = 78 };

/* What varies from one healthy module or lane to the next. */
enum variation { OF_TX_POWER, OF_FIBRE_LOSS, OF_BIAS, OF_SNR, OF_SERDES, OF_TEMPERATURE };

static const struct end_faults *faults_at(const struct soft_port *port)
{
    return &port->cable->faults.ends[end_of(port)];
}

static unsigned lane_count(const struct cable *cable)
{
    return MIN(MIN(cable->ends[0]->max_width, cable->ends[1]->max_width), CMIS_MOST_LANES);
}

/* A module stays with its cable when that is moved. */
static size_t module_number(const struct soft *soft, const struct soft_port *port)
{
    return 2 * (size_t)(port->cable - soft->cables) + end_of(port);
}

/* From -1 to 1, and the same at every reading. */
static double vary(const struct soft *soft, const struct soft_port *port, unsigned lane,
                   enum variation variation)
{
    uint64_t seed = hash_mix(soft->seed + module_number(soft, port), lane << 8 | variation);
    return 2 * random_fraction(&seed) - 1;
}

static bool has_failed_laser(const struct soft_port *port, unsigned lane)
{
    enum module_fault fault = faults_at(port)->module;
    return fault == MODULE_DEAD || (fault == MODULE_LASER && lane == lane_count(port->cable) - 1);
}

static double light_sent(const struct soft *soft, const struct soft_port *port, unsigned lane)
{
    if (port->node->dead || has_failed_laser(port, lane))
        return NO_LIGHT_DBM;
    if (faults_at(port)->sets_tx_power)
        return faults_at(port)->tx_power_dbm;
    return 1.5 + 0.4 * vary(soft, port, lane, OF_TX_POWER);
}

static double light_received(const struct soft *soft, const struct soft_port *port, unsigned lane)
{
    double sent = light_sent(soft, other_end(port), lane);
    if (port->cable->faults.cut || sent <= NO_LIGHT_DBM)
        return NO_LIGHT_DBM;
    if (faults_at(port)->sets_rx_power)
        return faults_at(port)->rx_power_dbm;
    return sent - 1 + 0.3 * vary(soft, port, lane, OF_FIBRE_LOSS);
}

double weakest_light(const struct soft *soft, const struct soft_port *port, bool sending)
{
    double weakest = sending ? light_sent(soft, port, 0) : light_received(soft, port, 0);
    for (unsigned lane = 1; lane < lane_count(port->cable); lane++) {
        double light = sending ? light_sent(soft, port, lane) : light_received(soft, port, lane);
        if (light > NO_LIGHT_DBM)
            weakest = fmin(weakest, light);
    }
    return weakest;
}

static double milliwatts(double dbm)
{
    return exp(dbm * M_LN10 / 10);
}

static double q_factor(const struct soft_port *port, double received_mw)
{
    double best = CLEAN_Q;
    if (faults_at(port)->module == MODULE_RECEIVER)
        best = NOISY_RECEIVER_Q;
    else if (faults_at(port)->module == MODULE_HOT)
        best = HOT_MODULE_Q;
    double from_light = RECEIVER_Q_PER_MW * received_mw;
    return 1 / sqrt(1 / (best * best) + 1 / (from_light * from_light));
}

unsigned lit_lanes(const struct soft *soft, const struct cable *cable)
{
    unsigned lane = 0;
    while (lane < lane_count(cable) &&
           light_received(soft, cable->ends[0], lane) > LOSS_OF_SIGNAL_DBM &&
           light_received(soft, cable->ends[1], lane) > LOSS_OF_SIGNAL_DBM)
        lane++;
    return lane == lane_count(cable) ? UINT8_MAX : lane;
}

double optical_ber(const struct soft *soft, const struct soft_port *port)
{
    double q = q_factor(port, milliwatts(light_received(soft, port, 0)));
    return erfc(q / M_SQRT2) / 2;
}

static void put_number(struct cmis_memory *memory, enum cmis_place place, size_t index,
                       double value)
{
    uint16_t raw = htobe16((uint16_t)MIN(value + 0.5, UINT16_MAX));
    memcpy(&memory->bytes[place + 2 * index], &raw, sizeof raw);
}

static void put_snr(struct cmis_memory *memory, enum cmis_place place, size_t lane, double db)
{
    uint16_t raw = htole16((uint16_t)(256 * MAX(db, 0)));
    memcpy(&memory->bytes[place + 2 * lane], &raw, sizeof raw);
}

static void put_text(struct cmis_memory *memory, enum cmis_place place, const char *text)
{
    memset(&memory->bytes[place], ' ', CMIS_TEXT_BYTES);
    memcpy(&memory->bytes[place], text, strnlen(text, CMIS_TEXT_BYTES));
}

/* The limits for light and bias are those that Huawei gives for the Ascend 950's modules. */
static void put_limits(struct cmis_memory *memory)
{
    static const struct {
        enum cmis_place place;
        uint16_t raw[UBT_THRESHOLDS];
    } limits[] = {
        {CMIS_TEMPERATURE_LIMITS, {80 * 256, (uint16_t)(-10 * 256), 70 * 256, 0}},
        {CMIS_SUPPLY_LIMITS, {36300, 29700, 34650, 31350}},
        {CMIS_TX_POWER_LIMITS, {50119, 1738, 35481, 3467}}, /* 7, -7.6, 5.5 and -4.6 dBm */
        {CMIS_RX_POWER_LIMITS, {50119, 1148, 35481, 2291}}, /* 7, -9.4, 5.5 and -6.4 dBm */
        {CMIS_BIAS_LIMITS, {6000, 250, 5500, 500}},         /* 12, 0.5, 11 and 1 mA */
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (size_t k = 0; k < UBT_THRESHOLDS; k++)
            put_number(memory, limits[i].place, k, limits[i].raw[k]);
}

static void put_lane(const struct soft *soft, const struct soft_port *port, unsigned lane,
                     struct soft_module *module)
{
    struct cmis_memory *memory = &module->memory;
    double received = light_received(soft, port, lane);
    double received_mw = milliwatts(received);
    double noise_db = 0.2 * vary(soft, port, lane, OF_SNR);
    put_number(memory, CMIS_TX_POWER, lane, 1e4 * milliwatts(light_sent(soft, port, lane)));
    put_number(memory, CMIS_RX_POWER, lane, 1e4 * received_mw);
    put_snr(memory, CMIS_HOST_SNR, lane, 24 + noise_db);
    if (has_failed_laser(port, lane))
        memory->bytes[CMIS_TX_FAULT] |= (uint8_t)(1U << lane);
    else
        put_number(memory, CMIS_BIAS, lane, 500 * (7.5 + 0.3 * vary(soft, port, lane, OF_BIAS)));
    if (received <= LOSS_OF_SIGNAL_DBM) {
        memory->bytes[CMIS_RX_LOSS_OF_SIGNAL] |= (uint8_t)(1U << lane);
        memory->bytes[CMIS_RX_LOSS_OF_LOCK] |= (uint8_t)(1U << lane);
        return;
    }
    /* With PAM4's four levels the SNR is five times the square of Q. */
    double q = q_factor(port, received_mw);
    put_snr(memory, CMIS_MEDIA_SNR, lane, 10 * log10(5 * q * q) + noise_db);
    module->serdes_snr[lane] =
        (uint32_t)(USUAL_SERDES_SNR * (1 + 0.04 * vary(soft, port, lane, OF_SERDES)));
}

void fill_module(const struct soft *soft, const struct soft_port *port, struct soft_module *module)
{
    *module = (struct soft_module){.port = port->number, .lane_count = lane_count(port->cable)};
    struct cmis_memory *memory = &module->memory;
    char serial_number[32];
    snprintf(serial_number, sizeof serial_number, "SIM%07zu", module_number(soft, port) + 1);
    memory->pages_read = (1U << CMIS_PAGES) - 1;
    memory->bytes[CMIS_IDENTIFIER] = module->lane_count > 4 ? CMIS_OSFP : CMIS_QSFP;
    memory->bytes[CMIS_MEDIUM] = CMIS_MULTIMODE;
    memory->bytes[CMIS_MODULE_MONITORS] = 3;
    memory->bytes[CMIS_LANE_MONITORS] = 7;
    memory->bytes[CMIS_DIAGNOSTICS_SELECTOR] = CMIS_SELECTS_SNR;
    put_text(memory, CMIS_VENDOR, "soft-ub");
    put_text(memory, CMIS_PART_NUMBER, "SIMULATED");
    put_text(memory, CMIS_SERIAL_NUMBER, serial_number);
    put_limits(memory);
    double celsius = 45 + 5 * vary(soft, port, 0, OF_TEMPERATURE);
    put_number(memory, CMIS_TEMPERATURE, 0,
               256 * (faults_at(port)->module == MODULE_HOT ? HOT_CELSIUS : celsius));
    put_number(memory, CMIS_SUPPLY, 0, 33000);
    for (unsigned lane = 0; lane < module->lane_count; lane++)
        put_lane(soft, port, lane, module);
}
