#include <ubtools/declines.h>

#include "base/util.h"
#include "fabric/indicators.h"

#include <math.h>

enum { LEAST_EVENTS = 2 }; /* a single event in a short window is no rate */

struct rate {
    const char *what;
    double value; /* NAN if unknown */
    double limit;
    bool is_noise;
};

enum { BEFORE_FEC, AFTER_FEC, RETRIES, DROPS, RATES };

static double threshold_of(enum ubt_measurement_id id, enum ubt_threshold which)
{
    return ubt_measurement(id)->limit->thresholds[which];
}

static void measure_rates(const struct ubt_port *port, struct rate rates[RATES])
{
    struct ubt_ber ber = ubt_port_ber(port);
    struct ubt_delta crc = ubt_port_delta(port, UBT_CRC_ERRORS);
    struct ubt_delta retries = ubt_port_delta(port, UBT_RETRY_REQUESTS);
    struct ubt_delta drops = ubt_port_drops(port);
    double fec_limit = threshold_of(UBT_BER_BEFORE_FEC, UBT_HIGH_WARNING);
    rates[BEFORE_FEC] = (struct rate){.what = "ber_before_fec",
                                      .value = ber.before_fec,
                                      .limit = fec_limit,
                                      .is_noise = ber.before_fec < ber_noise()};
    rates[AFTER_FEC] = (struct rate){.what = "ber_after_fec",
                                     .value = ber.after_fec,
                                     .limit = threshold_of(UBT_BER_AFTER_FEC, UBT_HIGH_ALARM),
                                     .is_noise = ber.failures < LEAST_EVENTS};
    rates[RETRIES] = (struct rate){.what = "retries_per_second",
                                   .value = fmax(crc.per_second, retries.per_second),
                                   .limit = 1,
                                   .is_noise = MAX(crc.count, retries.count) < LEAST_EVENTS};
    rates[DROPS] = (struct rate){.what = "drops_per_second",
                                 .value = drops.per_second,
                                 .is_noise = drops.count < LEAST_EVENTS};
}

static bool has_grown(const struct rate *before, const struct rate *after)
{
    bool has_crossed = after->value > after->limit && !(before->value > after->limit);
    return !after->is_noise && (has_crossed || after->value > WORSE_FACTOR * before->value);
}

static bool has_faded(enum ubt_measurement_id id, double before, double after)
{
    double limit = threshold_of(id, UBT_LOW_WARNING);
    return before - after >= WORSE_DB || (before >= limit && after < limit);
}

size_t ubt_port_declines(const struct ubt_port *before, const struct ubt_port *after,
                         struct ubt_decline declines[UBT_MOST_DECLINES])
{
    /* A look with one reading has its rates since the other look. */
    struct ubt_port later = *after;
    if (!ubt_has_any(&after->before.values) && before->latest.time_ns < after->latest.time_ns)
        later.before = before->latest;
    struct rate old[RATES], new[RATES];
    size_t count = 0;
    measure_rates(before, old);
    measure_rates(&later, new);
    for (size_t i = 0; i < RATES; i++)
        if (has_grown(&old[i], &new[i]))
            declines[count++] = (struct ubt_decline){.what = new[i].what,
                                                     .lane = UBT_UNKNOWN,
                                                     .before = old[i].value,
                                                     .after = new[i].value};
    for (uint32_t lane = 0; lane < MIN(before->lane_count, after->lane_count); lane++) {
        for (size_t i = 0; i < LIGHT_INDICATORS; i++) {
            enum ubt_measurement_id id = light_indicator(i);
            struct ubt_decline decline = {.what = ubt_measurement(id)->name,
                                          .lane = (int)lane,
                                          .before = ubt_real(&before->lanes[lane].values, id),
                                          .after = ubt_real(&after->lanes[lane].values, id)};
            if (has_faded(id, decline.before, decline.after))
                declines[count++] = decline;
        }
    }
    return count;
}
