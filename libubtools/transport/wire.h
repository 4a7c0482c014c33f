/* What carries a software endpoint's packets. */
#ifndef UBTOOLS_TRANSPORT_WIRE_H
#define UBTOOLS_TRANSPORT_WIRE_H

#include <ubtools/build.h>
#include <ubtools/decode.h>
#include <ubtools/error.h>

enum { LEAST_MTU = 1024, USUAL_MTU = 4096, LARGEST_MTU = 8192, PACKET_BYTES = LARGEST_MTU + 192 };
enum { FIRST_FREE_JETTY = 1024, JETTY_IDS = 1 << 20 };
/* Wires on one UDP port, and the half of them that further threads may take. */
enum { PORT_PLACES = 128, MOST_SIBLINGS = PORT_PLACES / 2 };

static inline bool is_mtu(uint32_t bytes)
{
    return bytes == LEAST_MTU || bytes == USUAL_MTU || bytes == LARGEST_MTU;
}

struct route {
    struct ubt_address local, peer;
    uint32_t flow;
    bool spray;
    bool offload; /* only after begin_udp_offload() */
};

struct outgoing {
    struct outgoing *next;     /* in a list of the endpoint's */
    const struct route *route; /* to tell channels apart; it may be gone */
    uint32_t length;
    uint32_t socket; /* which of a UDP wire's sockets sends it */
    uint8_t bytes[PACKET_BYTES];
};

typedef void packet_taker(void *context, const struct ubt_frame *frame, int64_t now);

struct wire {
    /* Appends the headers that come before the transport's. */
    void (*head)(struct wire *wire, struct ubt_builder *builder, struct outgoing *packet,
                 const struct route *route, bool compact);
    /* The packet must last until the next flush. */
    void (*send)(struct wire *wire, const struct outgoing *packet);
    void (*flush)(struct wire *wire);
    /* Takes what has come, waiting until `deadline` for the first. Returns how many. */
    int (*receive)(struct wire *wire, int64_t deadline, packet_taker *take, void *context);
    int64_t (*clock)(struct wire *wire);
    /* The largest MTU that reaches a peer, or 0 with `error` set. */
    uint32_t (*path_mtu)(struct wire *wire, const struct ubt_address *peer,
                         struct ubt_error *error);
    void (*close)(struct wire *wire);

    bool native;      /* it has CTP, and switches that mark congestion */
    bool is_full;     /* what has no window must wait */
    bool is_modelled; /* this and the next are as in ubt_device_facts */
    uint32_t sharers;
    int fd;
    uint16_t port; /* UDP */
    struct ubt_address address;
    struct ubt_error error; /* once it has failed */
    /* Of its port's packets it gets those whose TPN or jetty is this, modulo PORT_PLACES. */
    uint32_t place;
    struct ip_id_table *ip_ids; /* while packets may come with IPv4 IDs that offload counted up */

    int64_t ack_delay_ns;
    int64_t least_timeout_ns,
        calm_timeout_ns; /* once a channel has lost a packet, and until then */
    int64_t queueing_ns; /* that a sender may cause */
    int64_t patience_ns; /* without any progress */
    uint32_t least_window, window_bytes;
};

/*
 * `local` may have no family, and then follows from `toward`. With `toward`, a port that this
 * user's listener owns is borrowed from it.
 */
struct wire *open_udp_wire(struct ubt_address local, const struct ubt_address *toward,
                           uint16_t port, bool sleeps, struct ubt_error *error);
/* Lets this user's clients borrow the port, if the wire owns it. Call it before any sibling opens.
 */
int lend_udp_port(struct wire *wire, struct ubt_error *error);
/* Another wire on a UDP wire's port, of `most` in all. Close it before that one, in its thread. */
struct wire *open_udp_sibling(struct wire *wire, unsigned most, struct ubt_error *error);
/* A UDP wire takes packets that were sent with offload until each begin has had its end. */
int begin_udp_offload(struct wire *wire, struct ubt_error *error);
void end_udp_offload(struct wire *wire);

#endif
