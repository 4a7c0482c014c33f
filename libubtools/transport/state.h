/* The endpoint's insides. */
#ifndef UBTOOLS_TRANSPORT_STATE_H
#define UBTOOLS_TRANSPORT_STATE_H

#include "base/util.h"
#include "transport/endpoint.h"

#include <stdlib.h>

enum {
    WINDOW = 2048,       /* packets */
    OPEN_SEGMENTS = 512, /* of transactions, on a channel */
    SEGMENT_BYTES = 65536,
    MERGED_ACKS = 32,
    RNR_TIMER = 6, /* 2 us times 2 to this power */
    /* Of an endpoint in all. Packets that came out of order may take half. */
    MOST_BUFFERS = 16384,
    LEAST_BUFFERS = 16,
    RESERVED_BUFFERS = 4, /* for each channel beyond that, so that none starves */
};

/* Values of BTAH's EE bits, and of a failed response's RSPINFO. */
enum { NON_TEE = 1, INFO_UNSUPPORTED = 1, INFO_ABORT = 2 };
/* RSPINFO of a TPACK that stands for a TAACK, which has RSPST 5. */
enum { INFO_RETRY = 0, INFO_FAILED = 1, INFO_DONE = 2 };
#define NEVER INT64_MAX

struct endpoint {
    struct wire *wire;
    struct endpoint_options options;
    int64_t now;
    struct channel *channels;
    struct jetty *jetties;
    struct segment *segments;
    size_t accepted;
    struct outgoing *idle, *spent; /* the spent ones are idle after the next flush */
    size_t in_use, most_buffers;
    struct ubt_decode_options decoding;
    struct ubt_packet packet;
};

/* PSNs count on in 32 bits, and are cut to 24 on the wire. */
struct sender {
    struct slot {
        struct outgoing *packet; /* NULL once it is acknowledged */
        int64_t sent_ns;
        uint64_t order;
        bool asked, lost, resent, is_probe;
    } * slots;
    uint32_t oldest, next, msn;
    uint32_t highest_received;
    uint32_t in_flight, lost_count, since_asking;
    uint64_t orders, delivered_order, retransmitted;
    double window, threshold;
    uint32_t recovery; /* the window shrinks once until this PSN is acknowledged */
    uint32_t marked;
    int64_t least_rtt, latest_rtt, smooth_rtt, rtt_variation;
    int64_t timeout_ns;
    unsigned backoff;
    bool has_lost, is_limited;
};

struct receiver {
    struct outgoing **held; /* out of order; NULL until one is */
    uint32_t expected, highest, held_count;
    uint32_t unacknowledged, msn;
    uint32_t units, marked_units; /* LDCP's running totals */
    int64_t ack_ns;
    bool nak_due, nak_sent;
};

struct work {
    struct work *next;
    struct request request;
    uint32_t issued, open; /* bytes, and segments */
    uint16_t number;
    bool all_issued;
    unsigned outcome;
    struct iovec copy[]; /* of the scatter list, or of the bytes of inline data */
};

struct initiator {
    struct work *first, *last, *unissued;
    struct part {
        struct work *work; /* NULL once it is answered */
        uint32_t offset, length, received;
        uint32_t first_psn, packets; /* of its latest sending, over RTP */
        bool refused, retried;
    } * parts; /* segments of transactions, by TASSN */
    uint16_t oldest, next, tassn, works;
    uint32_t backlog, awaited, refused_count;
    bool retrying;
    struct part *sending; /* that of `tassn`, until its last packet has gone */
    uint32_t sent;
    int64_t paused_until, refused_since;
    /* A failure that a TPACK told of `sending`, before its last packet had gone. */
    uint8_t early_status, early_info;
};

struct response {
    uint8_t opcode, status, info;
    uint8_t optional; /* enum ubt_optional */
    uint16_t tassn, task;
    uint32_t initiator;
    uint32_t offset, length, sent; /* the offset is in KiB */
    uint64_t value;                /* an old one, or where to read */
    uint32_t token_id, token;
    bool can_wait;
};

struct target {
    struct response *responses; /* a ring */
    uint32_t first, count;
    int64_t due_ns;
    /* The request that is coming in. */
    bool inside;
    uint8_t status, info;
    struct jetty *jetty; /* if it has taken `receive` from one */
    struct receive receive;
    uint32_t received;
    /* After a message that found no buffer, later ones must not overtake it. */
    bool refusing;
    uint16_t refused_tassn;
};

struct challenge {
    int64_t credit, grant; /* bytes that may still be sent, and what the latest answer gave */
    uint64_t number;       /* that the peer is to send back; 0 if none is open */
    int64_t since_ns, due_ns;
    uint16_t tassn;
};

struct channel {
    struct endpoint *endpoint;
    struct channel *next;
    struct channel_options options;
    bool failed;
    int64_t progress_ns; /* NEVER while nothing is awaited */
    int64_t heard_ns;
    struct sender sender;
    struct receiver receiver;
    struct initiator initiator;
    struct target target;
    struct challenge challenge;
};

/* A packet in the making. */
struct draft {
    struct outgoing *packet;
    struct ubt_builder builder;
    uint8_t *tph;
    bool last, urgent;
};

/* endpoint.c */
struct outgoing *take_buffer(struct endpoint *endpoint);
void spend_buffer(struct endpoint *endpoint, struct outgoing *packet);
/* Through the transport header. False if memory ran out. */
bool begin_packet(struct endpoint *endpoint, const struct route *route,
                  enum ubt_transport transport, struct draft *draft);
void send_packet_once(struct endpoint *endpoint, struct draft *draft);
void end_work(struct endpoint *endpoint, const struct jetty *jetty, struct ending ending);
void fail_channel(struct channel *channel, unsigned outcome);
/* A transaction's packet, in order. */
void deliver(struct channel *channel, const struct ubt_packet *packet);

/* sender.c */
bool sender_has_room(struct channel *channel);
void send_reliably(struct channel *channel, struct draft *draft);
void resend_lost(struct channel *channel);
void take_acknowledgement(struct channel *channel, const struct ubt_packet *packet);
void free_sender(struct channel *channel);

/* receiver.c */
void take_rtp_data(struct channel *channel, const struct ubt_packet *packet);
void send_acknowledgement(struct channel *channel);
void free_receiver(struct channel *channel);

/* initiator.c */
bool has_request(struct channel *channel);
void write_request(struct channel *channel, struct draft *draft);
void take_response(struct channel *channel, const struct ubt_packet *packet);
/* A transport response may carry a transaction's status, and then no TAACK comes (7.3.1.1). */
void take_transport_status(struct channel *channel, const struct ubt_packet *packet);
/* To be called after a request's packet has been sent. */
void take_early_status(struct channel *channel);
/* With `outcome` UBT_DONE it is dropped without a word. */
void end_all_work(struct channel *channel, unsigned outcome);

/* target.c */
bool has_response(const struct channel *channel);
void write_response(struct channel *channel, struct draft *draft);
void take_request(struct channel *channel, const struct ubt_packet *packet);
void take_datagram(struct endpoint *endpoint, const struct ubt_packet *packet);

/* challenge.c */
void earn_credit(struct channel *channel, uint32_t bytes);
/* Asks for more credit if that is due. Returns when it is to be called again at the latest. */
int64_t challenge_peer(struct channel *channel);
/* False if the packet is neither a challenge nor an answer. */
bool take_challenge(struct endpoint *endpoint, const struct ubt_packet *packet);

static inline bool has_credit(const struct channel *channel)
{
    return !channel->endpoint->options.challenges_peers || channel->challenge.credit > 0;
}

static inline bool is_datagram(const struct channel *channel)
{
    return channel->options.transport >= UBT_UTP;
}

static inline const uint8_t *header_in(const struct ubt_packet *packet, enum ubt_header_id header)
{
    /* Transaction headers come last, and those of a packet that is not malformed are whole. */
    for (const struct ubt_layer *layer = packet->layers + packet->layer_count;
         layer-- != packet->layers && packet->data + layer->offset != packet->headers.tah;)
        if (layer->header == header)
            return packet->data + layer->offset;
    return NULL;
}

/* A field of a header that may be absent, and then is 0. */
#define FIELD_IN(packet, header, field)                                                            \
    (header_in(packet, UBT_HDR_##header)                                                           \
         ? ubt_get(header_in(packet, UBT_HDR_##header), UBT_##header##_##field)                    \
         : 0)

static inline const uint8_t *payload_of(const struct ubt_packet *packet)
{
    unsigned padding =
        ubt_get32(packet->headers.tph,
                  packet->carrier == UBT_CARRIER_CTP ? UBT_ctph_padding : UBT_rtph_padding);
    return packet->data + packet->length - UBT_SIZE_icrc - padding - packet->payload_length;
}

static inline bool ends_operation(const struct ubt_packet *packet)
{
    return packet->carrier != UBT_CARRIER_RTP || ubt_get(packet->headers.tph, UBT_rtph_last);
}

#endif
