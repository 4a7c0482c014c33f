/*
 * A UB endpoint in software: jetties, memory segments and transport channels on a wire. One thread
 * at a time may use it, and nothing happens between calls.
 */
#ifndef UBTOOLS_TRANSPORT_ENDPOINT_H
#define UBTOOLS_TRANSPORT_ENDPOINT_H

#include <ubtools/datapath.h>

#include "transport/wire.h"

#include <sys/uio.h>

struct endpoint;
struct jetty;
struct channel;

struct ending {
    struct ubt_completion completion;
    bool has_immediate, by_write;
    const struct ubt_address *source; /* of a receive */
    uint32_t source_jetty, jetty;
};

struct endpoint_options {
    void (*on_ending)(void *context, const struct ending *ending);
    void *context;
    bool answers_echo;
    /* A peer may open a channel unannounced: both TPNs alike, starting at first_psn_of(). */
    bool accepts_channels;
    /* As in struct ubt_device_options. */
    bool challenges_peers;
    size_t packet_memory;
};

/* Takes over the wire, even if it fails. */
struct endpoint *endpoint_new(struct wire *wire, const struct endpoint_options *options);
void endpoint_free(struct endpoint *endpoint);
/* Sends what is due. Returns when it is to be called again at the latest. */
int64_t endpoint_transmit(struct endpoint *endpoint);
/* As the wire's receive. Call endpoint_transmit() after it. */
int endpoint_receive(struct endpoint *endpoint, int64_t deadline);
/* Sends at once the acknowledgements that were being held back. */
void endpoint_say_goodbye(struct endpoint *endpoint);
/* Unforeseeable, on soft-ub too, so that no two runs share their TPNs and PSNs. */
uint32_t endpoint_random(struct endpoint *endpoint);
/* The same for a TPN or a jetty, whose packets then come to this wire and not to a sibling. */
uint32_t endpoint_random_id(struct endpoint *endpoint);

enum { TOKEN_IDS = 1 << 20 };
enum { MAY_READ = 1, MAY_WRITE = 2, MAY_ATOMIC = 4 };

struct segment {
    uint8_t *base;
    uint64_t size;
    uint64_t address; /* by which peers know its base */
    uint32_t token_id, token;
    bool needs_token;
    unsigned rights;
    const struct channel *only; /* NULL lets any channel in */
    struct segment *next;
};

/* The segment must last until it is withdrawn. */
void expose_segment(struct endpoint *endpoint, struct segment *segment);
void withdraw_segment(struct endpoint *endpoint, struct segment *segment);

enum { MOST_RECEIVE_ELEMENTS = 4 };

/* Buffers for what arrives. Jetties may share one. Starts as all zero but for `depth`. */
struct inbox {
    uint32_t depth;
    uint32_t first, count;
    struct receive {
        uint8_t *bytes;
        uint32_t length;
        uint64_t id;
        /* A scatter list of `length` bytes in all stands for `bytes`, if it has any element. */
        uint32_t element_count;
        struct iovec elements[MOST_RECEIVE_ELEMENTS];
    } * ring;
};

bool post_receive(struct inbox *inbox, struct receive receive);

struct jetty {
    uint32_t id; /* 0 picks one */
    struct inbox *inbox;
    uint32_t token;
    bool needs_token, takes_datagrams;
    const struct channel *only;
    void *owner;
    struct jetty *next;
};

/* False if the ID is taken. The jetty must last until it is removed, after its channels. */
bool add_jetty(struct endpoint *endpoint, struct jetty *jetty);
void remove_jetty(struct endpoint *endpoint, struct jetty *jetty);

struct channel_options {
    enum ubt_transport transport;
    struct route route;
    struct jetty *jetty; /* whose work it carries; NULL for one that only answers */
    uint32_t tpn, peer_tpn, first_psn, peer_first_psn;
    uint32_t peer_jetty, peer_token;
    uint32_t mtu;
    bool go_back_n, waits_for_receiver; /* for ever */
};

static inline uint32_t first_psn_of(uint32_t tpn)
{
    return tpn * 0x9e3779b1U >> 8;
}

struct channel *channel_new(struct endpoint *endpoint, const struct channel_options *options);
/* For a channel of datagrams, which shares no state with its peer. */
void channel_reroute(struct channel *channel, const struct route *route);
/* Open work ends as flushed. */
void channel_abort(struct channel *channel);
/* Open work is dropped. */
void channel_free(struct channel *channel);
/* Requests that have not ended. */
uint32_t channel_backlog(const struct channel *channel);
uint64_t channel_retransmitted(const struct channel *channel);

struct request {
    enum ubt_ta_opcode opcode;
    uint64_t id;
    uint8_t *bytes;
    uint32_t length;
    uint64_t address;
    uint32_t token_id, token;
    uint64_t operands[2]; /* the first is also the immediate */
    bool quiet;
    bool copied; /* its bytes may change as soon as it is posted */
    /* As in a receive. The list is copied when the request is posted. */
    uint32_t element_count;
    const struct iovec *elements;
};

int post_request(struct channel *channel, const struct request *request, struct ubt_error *error);

#endif
