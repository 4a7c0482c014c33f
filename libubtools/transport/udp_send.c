/*
 * Sending over UDP. Packets go to the kernel in batches. Segmentation offload is quicker still, but
 * needs a UDP checksum where UB has none, so a route must ask for it.
 */
#include "transport/udp_wire.h"

#include <errno.h>
#include <netinet/udp.h>

enum {
    SPRAY_PORTS = 8,
    SPRAY_RUN = 30, /* packets that leave by one port, so that they make a batch */
    LARGEST_DATAGRAM = 65507,
};

/* Steps of the golden ratio use all ports evenly, also for routes that take turns. */
static uint32_t spray_port(struct udp_wire *wire, const struct route *route)
{
    if (route != wire->spraying || !wire->left_in_run) {
        wire->spraying = route;
        wire->left_in_run = SPRAY_RUN;
        wire->spray_runs++;
    }
    wire->left_in_run--;
    return wire->spray_runs * 0x9e3779b9U / (UINT32_MAX / SPRAY_PORTS + 1);
}

static bool open_sender(struct udp_wire *wire, uint32_t index)
{
    struct sending_socket *sender = &wire->senders[index];
    if (sender->fd < 0)
        sender->fd =
            open_udp_socket(&wire->base.address, &sender->port,
                            (struct udp_socket_options){.has_checksum = index >= FLOW_PORTS});
    return sender->fd >= 0;
}

INLINES_ALL void add_udp_headers(struct wire *base, struct ubt_builder *builder,
                                 struct outgoing *packet, const struct route *route, bool compact)
{
    (void)compact;
    struct udp_wire *wire = udp_wire_of(base);
    uint32_t index = route->flow;
    if (route->spray)
        index = route->flow * SPRAY_PORTS + spray_port(wire, route);
    index = index % FLOW_PORTS + (route->offload ? FLOW_PORTS : 0);
    packet->route = route;
    packet->socket = open_sender(wire, index) ? index : 0;
    ubt_set(
        ubt_build_ip_udp(builder, &base->address, &route->peer, wire->senders[packet->socket].port),
        UBT_udp_dstport, base->port);
}

/* A packet that the kernel will not take is lost like any other, unless it is too large. */
static void note_refusal(struct udp_wire *wire, unsigned index)
{
    if (errno == EMSGSIZE)
        ubt_fail(&wire->base.error, UBT_ERR_LIMIT,
                 "the path's MTU is too small for an IP packet of %zu bytes",
                 wire->out_parts[index].iov_len + wire->outer_size);
}

static void send_batch(struct udp_wire *wire, int fd)
{
    for (unsigned done = 0; done < wire->queued;) {
        const struct msghdr *first = &wire->out[done].msg_hdr;
        int sent = 1;
        /* For a lone packet, the plain call is quicker. */
        if (done + 1 < wire->queued)
            sent = sendmmsg(fd, wire->out + done, wire->queued - done, 0);
        else if (sendto(fd, first->msg_iov->iov_base, first->msg_iov->iov_len, 0, first->msg_name,
                        first->msg_namelen) < 0)
            sent = -1;
        if (sent < 0)
            note_refusal(wire, done);
        done += (unsigned)MAX(sent, 1);
    }
}

/* Makes each ICRC right for the IPv4 ID that its segment will get. A second call undoes that. */
static void toggle_icrcs(struct udp_wire *wire)
{
    for (unsigned id = 1; id < wire->queued && wire->base.ip_ids; id++) {
        const struct iovec *part = &wire->out_parts[id];
        uint8_t *icrc = (uint8_t *)part->iov_base + part->iov_len - UBT_SIZE_icrc;
        uint32_t length = wire->outer_size + (uint32_t)part->iov_len;
        store_le32(icrc, load_le32(icrc) ^ icrc_change_by_id(&wire->ip_ids, length, id));
    }
}

/* As one datagram, which the kernel or the network card cuts at the size of the first packet. */
static void send_segments(struct udp_wire *wire, int fd)
{
    struct segment_size control = {0};
    struct msghdr message = wire->out->msg_hdr;
    uint16_t size = (uint16_t)wire->out_parts->iov_len;
    message.msg_iovlen = wire->queued;
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(sizeof size);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof size);
    header->cmsg_level = IPPROTO_UDP;
    header->cmsg_type = UDP_SEGMENT;
    memcpy(CMSG_DATA(header), &size, sizeof size);
    toggle_icrcs(wire);
    ssize_t sent = sendmsg(fd, &message, 0);
    if (sent < 0 && (errno == EIO || errno == EINVAL))
        ubt_fail(&wire->base.error, UBT_ERR_UNSUPPORTED,
                 "the kernel refuses segmentation offload: the interface needs checksum offload, "
                 "and the path an MTU of %u bytes",
                 wire->outer_size + size);
    else if (sent < 0)
        note_refusal(wire, 0);
    toggle_icrcs(wire);
}

static void send_queued(struct udp_wire *wire)
{
    int fd = wire->senders[wire->queued_socket].fd;
    if (wire->queued > 1 && wire->queued_socket >= FLOW_PORTS)
        send_segments(wire, fd);
    else
        send_batch(wire, fd);
    wire->queued = 0;
}

void flush_udp_packets(struct wire *base)
{
    send_queued(udp_wire_of(base));
    udp_wire_of(base)->spraying = NULL;
}

/* Segments are of one channel and one size, but for a shorter one at the end. */
static bool can_join_queued(const struct udp_wire *wire, const struct outgoing *packet)
{
    if (packet->socket != wire->queued_socket)
        return false;
    if (packet->socket < FLOW_PORTS)
        return wire->queued < BATCH;
    size_t segment = wire->out_parts->iov_len;
    size_t size = packet->length - wire->outer_size;
    return packet->route == wire->queued_route && wire->queued < MOST_SEGMENTS && size <= segment &&
           wire->out_parts[wire->queued - 1].iov_len == segment &&
           wire->queued * segment + size <= LARGEST_DATAGRAM;
}

void queue_udp_packet(struct wire *base, const struct outgoing *packet)
{
    struct udp_wire *wire = udp_wire_of(base);
    if (wire->queued && !can_join_queued(wire, packet))
        send_queued(wire);
    union socket_address *to = &wire->to[wire->queued];
    if (base->address.family == UBT_IPV4)
        memcpy(&to->v4.sin_addr, packet->bytes + UBT_PLACE_BYTE(UBT_ipv4_dst), 4);
    else
        memcpy(&to->v6.sin6_addr, packet->bytes + UBT_PLACE_BYTE(UBT_ipv6_dst), 16);
    wire->out_parts[wire->queued++] =
        (struct iovec){.iov_base = (void *)(packet->bytes + wire->outer_size),
                       .iov_len = packet->length - wire->outer_size};
    wire->queued_socket = packet->socket;
    wire->queued_route = packet->route;
}

void prepare_sending(struct udp_wire *wire)
{
    wire->senders[0] = (struct sending_socket){.fd = wire->base.fd, .port = wire->base.port};
    for (size_t i = 0; i < MOST_SEGMENTS; i++) {
        wire->to[i] = socket_address_of(&wire->base.address, wire->base.port);
        wire->out[i].msg_hdr = (struct msghdr){.msg_name = &wire->to[i],
                                               .msg_namelen = socket_address_size(wire),
                                               .msg_iov = &wire->out_parts[i],
                                               .msg_iovlen = 1};
    }
}
