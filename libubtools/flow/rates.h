/* What a link's flits are worth as payload. Not installed. */
#ifndef UBTOOLS_FLOW_RATES_H
#define UBTOOLS_FLOW_RATES_H

enum {
    FULL_PACKET_BYTES = 4096, /* of payload */
    FULL_PACKET_FLITS = 210,  /* of a write with that much */
    RETRY_COST_NS = 200,      /* for which a link retry holds the link */
};

#define PAYLOAD_BITS_PER_FLIT (8.0 * FULL_PACKET_BYTES / FULL_PACKET_FLITS)

/* The share of what a flow sends that is new to its receiver, when it loses so many packets. */
static inline double goodput_share(double loss)
{
    return 1 - loss;
}

#endif
