/* What shows that a link has got worse, for comparing two looks and for following many. */
#ifndef UBTOOLS_FABRIC_INDICATORS_H
#define UBTOOLS_FABRIC_INDICATORS_H

#include <ubtools/fabric.h>

#include <math.h>

enum {
    WORSE_FACTOR = 10,           /* for an error rate */
    WORSE_DB = 3,                /* for light, and its signal-to-noise ratio */
    NOISE_SHARE_OF_LIMIT = 1000, /* before FEC; below it a healthy link's rate wanders by decades */
    LIGHT_INDICATORS = 4,
};

static inline enum ubt_measurement_id light_indicator(size_t index)
{
    static const enum ubt_measurement_id ids[LIGHT_INDICATORS] = {UBT_RX_POWER, UBT_TX_POWER,
                                                                  UBT_MEDIA_SNR, UBT_HOST_SNR};
    return ids[index];
}

/* The bit error rate before FEC below which a change says nothing. */
static inline double ber_noise(void)
{
    return ubt_measurement(UBT_BER_BEFORE_FEC)->limit->thresholds[UBT_HIGH_WARNING] /
           NOISE_SHARE_OF_LIMIT;
}

/* The weakest of a port's lanes; NAN if none is known. */
static inline double least_of_lanes(const struct ubt_port *port, enum ubt_measurement_id id)
{
    double least = NAN;
    for (uint32_t i = 0; port && i < port->lane_count; i++)
        least = fmin(least, ubt_real(&port->lanes[i].values, id));
    return least;
}

#endif
