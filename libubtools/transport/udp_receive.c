/* Receiving over UDP: single datagrams, or those that the kernel has joined (GRO). */
#include "transport/udp_wire.h"

#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>

enum { SPIN_NS = 30000, YIELD_NS = 2000000 };

/* The size of the datagrams in a message, of which GRO may have joined several. */
static uint32_t datagram_size(struct mmsghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message->msg_hdr);
    int size = 0;
    if (header && header->cmsg_level == IPPROTO_UDP && header->cmsg_type == UDP_GRO)
        memcpy(&size, CMSG_DATA(header), sizeof size);
    return size > 0 ? (uint32_t)size : message->msg_len;
}

/*
 * A socket hides the IP and UDP headers, which the ICRC covers, so they are put back: in the head
 * room, or over the end of the datagram before.
 */
INLINES_ALL static void pass_on(struct udp_wire *wire, size_t index, packet_taker *take,
                                void *context)
{
    struct ubt_address peer = address_of_socket(&wire->from[index]);
    uint16_t port = port_of_socket(&wire->from[index]);
    uint32_t total = wire->in[index].msg_len;
    uint32_t size = datagram_size(&wire->in[index]);
    for (uint32_t at = 0; at < total; at += size) {
        uint8_t *start = (uint8_t *)wire->in_parts[index].iov_base + at - wire->outer_size;
        uint32_t length = wire->outer_size + MIN(size, total - at);
        struct ubt_builder builder;
        ubt_build_begin(&builder, start, length);
        ubt_set(ubt_build_ip_udp(&builder, &peer, &wire->base.address, port), UBT_udp_dstport,
                wire->base.port);
        builder.length = length;
        if (length <= PACKET_BYTES && ubt_build_finish(&builder))
            take(context, &(struct ubt_frame){start, length, length, UBT_FORM_IP}, wire->heard_ns);
    }
}

/* A batch costs one more look into an empty socket, which a lone packet should not wait for. */
static int read_socket(struct udp_wire *wire)
{
    int fd = wire->base.fd;
    if (wire->offloading_queues) {
        for (size_t i = 0; i < JOINED_BATCH; i++)
            wire->in[i].msg_hdr.msg_controllen = sizeof wire->sizes[i];
        return recvmmsg(fd, wire->in, wire->streak > 1 ? JOINED_BATCH : 1, MSG_DONTWAIT, NULL);
    }
    if (wire->streak > 1)
        return recvmmsg(fd, wire->in, BATCH, MSG_DONTWAIT, NULL);
    ssize_t size = recvfrom(fd, wire->in_parts->iov_base, wire->in_parts->iov_len, MSG_DONTWAIT,
                            &wire->from->any, &(socklen_t){sizeof *wire->from});
    wire->in->msg_len = (unsigned)size;
    return size >= 0;
}

static int take_waiting(struct udp_wire *wire, int64_t now, packet_taker *take, void *context)
{
    int count = read_socket(wire);
    wire->streak = count > 0 ? MIN(wire->streak + 1, 2) : 0;
    wire->heard_ns = count > 0 ? now : wire->heard_ns;
    for (int i = 0; i < count; i++)
        pass_on(wire, (size_t)i, take, context);
    return MAX(count, 0);
}

/* Spinning is quickest, but must give way where the peer needs this very core. */
int receive_udp_packets(struct wire *base, int64_t deadline, packet_taker *take, void *context)
{
    struct udp_wire *wire = udp_wire_of(base);
    for (;;) {
        int64_t now = clock_ns(CLOCK_MONOTONIC);
        int count = take_waiting(wire, now, take, context);
        if (count || now >= deadline)
            return count;
        if (wire->sleeps || now - wire->heard_ns > YIELD_NS) {
            struct timespec left = {(deadline - now) / NS_PER_S, (deadline - now) % NS_PER_S};
            if (ppoll(&(struct pollfd){base->fd, POLLIN}, 1, &left, NULL) < 0)
                return -1;
        } else if (wire->parent || wire->siblings || now - wire->heard_ns > SPIN_NS) {
            sched_yield();
        }
    }
}

/* Many small buffers, or a few that each hold what GRO joins. */
void prepare_receiving(struct udp_wire *wire)
{
    for (size_t i = 0; i < BATCH; i++) {
        wire->in_parts[i] = (struct iovec){.iov_base = wire->buffers.single[i] + HEAD_ROOM,
                                           .iov_len = PACKET_BYTES - HEAD_ROOM};
        wire->in[i].msg_hdr = (struct msghdr){.msg_name = &wire->from[i],
                                              .msg_namelen = socket_address_size(wire),
                                              .msg_iov = &wire->in_parts[i],
                                              .msg_iovlen = 1};
    }
    for (size_t i = 0; i < JOINED_BATCH && wire->offloading_queues; i++) {
        wire->in_parts[i] = (struct iovec){.iov_base = wire->buffers.joined[i] + HEAD_ROOM,
                                           .iov_len = JOINED_BYTES};
        wire->in[i].msg_hdr.msg_control = &wire->sizes[i];
    }
}

static void set_offloading_queues(struct udp_wire *wire, unsigned count)
{
    flush_udp_packets(&wire->base);
    wire->offloading_queues = count;
    wire->base.ip_ids = count && wire->base.address.family == UBT_IPV4 ? &wire->ip_ids : NULL;
    prepare_receiving(wire);
}

int begin_udp_offload(struct wire *base, struct ubt_error *error)
{
    if (!set_socket_option(base->fd, IPPROTO_UDP, UDP_GRO, 1))
        return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                        "this kernel has no segmentation offload for UDP, which came in Linux 5.0");
    set_offloading_queues(udp_wire_of(base), udp_wire_of(base)->offloading_queues + 1);
    return 0;
}

void end_udp_offload(struct wire *base)
{
    set_offloading_queues(udp_wire_of(base), udp_wire_of(base)->offloading_queues - 1);
    set_socket_option(base->fd, IPPROTO_UDP, UDP_GRO, udp_wire_of(base)->offloading_queues > 0);
}
