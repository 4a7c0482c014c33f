/* A UDP wire's insides. */
#ifndef UBTOOLS_TRANSPORT_UDP_WIRE_H
#define UBTOOLS_TRANSPORT_UDP_WIRE_H

#include "base/sockets.h"
#include "base/util.h"
#include "transport/ip_id.h"
#include "transport/port_lending.h"
#include "transport/udp_port.h"

enum {
    BATCH = 32,
    FLOW_PORTS = 64,      /* source ports, which steer load balancing */
    HEAD_ROOM = 64,       /* for the IP and UDP headers */
    JOINED_BYTES = 65536, /* of datagrams that GRO hands over as one */
    JOINED_BATCH = 4,
};

struct sending_socket {
    int fd;
    uint16_t port;
};

/* A control message that holds the size of segments. */
struct segment_size {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

struct udp_wire {
    struct wire base;
    bool sleeps;
    uint32_t outer_size; /* of the IP and UDP headers */

    struct udp_wire *parent; /* of a sibling, which has a socket of its group */
    struct port_group group;
    uint64_t siblings; /* a bit for each that is open */
    struct port_lender *lender;
    struct port_loan loan;
    unsigned offloading_queues;

    struct sending_socket senders[2 * FLOW_PORTS]; /* the second half is for offload */
    const struct route *spraying;
    uint32_t spray_runs, left_in_run;

    /* The packets that wait to be sent. All are for one socket. */
    unsigned queued;
    uint32_t queued_socket;
    const struct route *queued_route;
    struct mmsghdr out[MOST_SEGMENTS];
    struct iovec out_parts[MOST_SEGMENTS];
    union socket_address to[MOST_SEGMENTS];

    unsigned streak; /* of looks that found a packet */
    int64_t heard_ns;
    struct mmsghdr in[BATCH];
    struct iovec in_parts[BATCH];
    union socket_address from[BATCH];
    struct segment_size sizes[JOINED_BATCH];
    union {
        uint8_t single[BATCH][HEAD_ROOM + PACKET_BYTES];
        uint8_t joined[JOINED_BATCH][HEAD_ROOM + JOINED_BYTES];
    } buffers;
    struct ip_id_table ip_ids;
};

static inline struct udp_wire *udp_wire_of(struct wire *wire)
{
    return (struct udp_wire *)wire;
}

/* udp_send.c: the first three are the wire's head, send and flush. */
void add_udp_headers(struct wire *base, struct ubt_builder *builder, struct outgoing *packet,
                     const struct route *route, bool compact);
void queue_udp_packet(struct wire *base, const struct outgoing *packet);
void flush_udp_packets(struct wire *base);
void prepare_sending(struct udp_wire *wire);

/* udp_receive.c */
int receive_udp_packets(struct wire *base, int64_t deadline, packet_taker *take, void *context);
void prepare_receiving(struct udp_wire *wire);

static inline socklen_t socket_address_size(const struct udp_wire *wire)
{
    return wire->base.address.family == UBT_IPV4 ? sizeof(struct sockaddr_in)
                                                 : sizeof(struct sockaddr_in6);
}

#endif
