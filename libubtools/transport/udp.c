/*
 * UB over Ethernet, through ordinary UDP sockets. Packets go to the kernel in batches. Segmentation
 * offload is quicker still, but needs a UDP checksum where UB has none, so a route must ask for it.
 */
#include "base/names.h"
#include "base/routing.h"
#include "base/sockets.h"
#include "base/util.h"
#include "transport/ip_id.h"
#include "transport/port_lending.h"
#include "transport/udp_port.h"

#include <errno.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BATCH = 32,
    FLOW_PORTS = 64, /* source ports, which steer load balancing */
    SPRAY_PORTS = 8,
    SPRAY_RUN = 30, /* packets that leave by one port, so that they make a batch */
    HEAD_ROOM = 64,
    LARGEST_DATAGRAM = 65507,
    JOINED_BYTES = 65536, /* of datagrams that GRO hands over as one */
    JOINED_BATCH = 4,
    TRANSPORT_OVERHEAD = 68, /* RTPH, the longest transaction headers that we send, and ICRC */
    SPIN_NS = 30000,
    YIELD_NS = 2000000,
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

static struct udp_wire *own(struct wire *wire)
{
    return (struct udp_wire *)wire;
}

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

INLINES_ALL static void head(struct wire *base, struct ubt_builder *builder,
                             struct outgoing *packet, const struct route *route, bool compact)
{
    (void)compact;
    struct udp_wire *wire = own(base);
    uint32_t index = route->flow;
    if (route->spray)
        index = route->flow * SPRAY_PORTS + spray_port(wire, route);
    index = index % FLOW_PORTS + (route->offload ? FLOW_PORTS : 0);
    packet->route = route;
    packet->socket = open_sender(wire, index) ? index : 0;
    ubt_set(ubt_build_ip_udp(builder, &base->address, &route->peer,
                             wire->senders[packet->socket].port),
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

static void flush(struct wire *base)
{
    send_queued(own(base));
    own(base)->spraying = NULL;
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

static void send_packet(struct wire *base, const struct outgoing *packet)
{
    struct udp_wire *wire = own(base);
    if (wire->queued && !can_join_queued(wire, packet))
        send_queued(wire);
    struct ubt_address peer = {.family = base->address.family};
    size_t size = ubt_address_size(peer.family);
    memcpy(peer.bytes, packet->bytes + wire->outer_size - UBT_SIZE_udp - size, size);
    wire->to[wire->queued] = socket_address_of(&peer, base->port);
    wire->out_parts[wire->queued++] =
        (struct iovec){.iov_base = (void *)(packet->bytes + wire->outer_size),
                       .iov_len = packet->length - wire->outer_size};
    wire->queued_socket = packet->socket;
    wire->queued_route = packet->route;
}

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
static int receive(struct wire *base, int64_t deadline, packet_taker *take, void *context)
{
    struct udp_wire *wire = own(base);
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

static int64_t read_clock(struct wire *base)
{
    (void)base;
    return clock_ns(CLOCK_MONOTONIC);
}

static uint32_t path_mtu(struct wire *base, const struct ubt_address *peer, struct ubt_error *error)
{
    static const uint32_t mtus[] = {LARGEST_MTU, USUAL_MTU, LEAST_MTU};
    struct ubt_address source;
    int path = peer->family != base->address.family
                   ? ubt_fail(error, UBT_ERR_INVALID, "%s and %s are not of one IP version",
                              address_text(&base->address).text, address_text(peer).text)
                   : ask_route(&base->address, peer, &source, error);
    uint32_t overhead = own(base)->outer_size + TRANSPORT_OVERHEAD;
    for (size_t i = 0; i < COUNT_OF(mtus) && path > 0; i++)
        if (mtus[i] + overhead <= (uint32_t)path)
            return mtus[i];
    if (path > 0)
        ubt_fail(error, UBT_ERR_LIMIT,
                 "the path to %s has an MTU of %d bytes, which is too small: UB needs %u",
                 address_text(peer).text, path, LEAST_MTU + overhead);
    return 0;
}

static void close_wire(struct wire *base)
{
    struct udp_wire *wire = own(base);
    for (size_t i = 1; i < COUNT_OF(wire->senders); i++)
        if (wire->senders[i].fd >= 0)
            close(wire->senders[i].fd);
    stop_lending(wire->lender);
    close_port_group(&wire->group);
    if (wire->parent)
        wire->parent->siblings &= ~(UINT64_C(1) << base->place);
    if (base->fd >= 0 && (!wire->parent || wire->loan.place))
        close(base->fd);
    end_loan(&wire->loan);
    free(base);
}

int lend_udp_port(struct wire *base, struct ubt_error *error)
{
    struct udp_wire *wire = own(base);
    if (wire->loan.place)
        return 0;
    wire->lender = start_lending(base->fd, &base->address, base->port, error);
    return wire->lender ? 0 : -1;
}

static int borrow_socket(struct udp_wire *wire, struct ubt_error *error)
{
    wire->base.fd = borrow_port(&wire->loan, &wire->base.address, wire->base.port, error);
    wire->base.place = wire->loan.place;
    return wire->base.fd < 0 ? -1 : 0;
}

/* On loopback the usual address is the listener's, and any other will do. */
static int take_address(struct udp_wire *wire, const struct ubt_address *toward,
                        struct ubt_error *error)
{
    struct ubt_address *local = &wire->base.address;
    bool any_loopback = !local->family && toward->family == UBT_IPV4 && toward->bytes[0] == 127;
    if (any_loopback)
        *local = (struct ubt_address){{127, 0, 0, 128}, UBT_IPV4};
    else if (!local->family && ask_route(NULL, toward, local, error) < 0)
        return -1;
    if (!is_host_address(local))
        return ubt_fail(error, UBT_ERR_INVALID, "%s is no single host's address, or is link-local",
                        address_text(local).text);
    while ((any_loopback && ubt_address_equal(local, toward) && (errno = EADDRINUSE)) ||
           (wire->base.fd = open_udp_socket(local, &wire->base.port,
                                            (struct udp_socket_options){.receives = true})) < 0) {
        if (errno == EADDRINUSE && any_loopback && ++local->bytes[3])
            continue;
        if (errno == EADDRINUSE && toward)
            return borrow_socket(wire, error);
        if (errno == EADDRINUSE)
            return fail_port_in_use(local, wire->base.port, error);
        return errno == EADDRNOTAVAIL
                   ? ubt_fail(error, UBT_ERR_INVALID, "%s is no address of this host",
                              address_text(local).text)
                   : ubt_fail_errno(error, address_text(local).text);
    }
    return 0;
}

/* Many small buffers, or a few that each hold what GRO joins. */
static void lay_out_messages(struct udp_wire *wire)
{
    socklen_t size = wire->base.address.family == UBT_IPV4 ? sizeof(struct sockaddr_in)
                                                           : sizeof(struct sockaddr_in6);
    for (size_t i = 0; i < MOST_SEGMENTS; i++)
        wire->out[i].msg_hdr = (struct msghdr){.msg_name = &wire->to[i],
                                               .msg_namelen = size,
                                               .msg_iov = &wire->out_parts[i],
                                               .msg_iovlen = 1};
    for (size_t i = 0; i < BATCH; i++) {
        wire->in_parts[i] = (struct iovec){.iov_base = wire->buffers.single[i] + HEAD_ROOM,
                                           .iov_len = PACKET_BYTES - HEAD_ROOM};
        wire->in[i].msg_hdr = (struct msghdr){.msg_name = &wire->from[i],
                                              .msg_namelen = size,
                                              .msg_iov = &wire->in_parts[i],
                                              .msg_iovlen = 1};
    }
    for (size_t i = 0; i < JOINED_BATCH && wire->offloading_queues; i++) {
        wire->in_parts[i] = (struct iovec){.iov_base = wire->buffers.joined[i] + HEAD_ROOM,
                                           .iov_len = JOINED_BYTES};
        wire->in[i].msg_hdr.msg_control = &wire->sizes[i];
    }
}

static struct udp_wire *new_wire(struct ubt_address local, uint16_t port, bool sleeps,
                                 struct ubt_error *error)
{
    struct udp_wire *wire = calloc(1, sizeof *wire);
    if (!wire) {
        ubt_fail_memory(error);
        return NULL;
    }
    wire->base = (struct wire){.head = head,
                               .send = send_packet,
                               .flush = flush,
                               .receive = receive,
                               .clock = read_clock,
                               .path_mtu = path_mtu,
                               .close = close_wire,
                               .fd = -1,
                               .port = port,
                               .address = local,
                               .ack_delay_ns = 250 * NS_PER_US,
                               .least_timeout_ns = 2 * NS_PER_MS,
                               .calm_timeout_ns = 128 * NS_PER_MS,
                               .queueing_ns = NS_PER_MS,
                               .patience_ns = 4 * NS_PER_S,
                               .least_window = 8};
    wire->sleeps = sleeps;
    for (size_t i = 0; i < COUNT_OF(wire->senders); i++)
        wire->senders[i].fd = -1;
    return wire;
}

/* Once the wire has its address and the socket that receives, which also sends the first flow. */
static struct wire *complete_wire(struct udp_wire *wire)
{
    /* We take the peer's buffer to be like ours. The kernel charges about twice a packet's size. */
    int buffer = 0;
    getsockopt(wire->base.fd, SOL_SOCKET, SO_RCVBUF, &buffer, &(socklen_t){sizeof buffer});
    wire->base.window_bytes = (uint32_t)MIN(buffer / 3, 1 << 20);
    wire->senders[0] = (struct sending_socket){.fd = wire->base.fd, .port = wire->base.port};
    wire->outer_size =
        UBT_SIZE_udp + (wire->base.address.family == UBT_IPV4 ? UBT_SIZE_ipv4 : UBT_SIZE_ipv6);
    lay_out_messages(wire);
    return &wire->base;
}

struct wire *open_udp_wire(struct ubt_address local, const struct ubt_address *toward,
                           uint16_t port, bool sleeps, struct ubt_error *error)
{
    struct udp_wire *wire = new_wire(local, port ? port : UBT_UDP_PORT, sleeps, error);
    if (!wire)
        return NULL;
    if (take_address(wire, toward, error) < 0) {
        close_wire(&wire->base);
        return NULL;
    }
    return complete_wire(wire);
}

static int take_group_socket(struct udp_wire *wire, struct udp_wire *parent, unsigned most,
                             struct ubt_error *error)
{
    struct port_group *group = &parent->group;
    if (!group->count)
        begin_port_group(group, parent->base.fd);
    if (group->count < most &&
        resize_port_group(group, &wire->base.address, wire->base.port, most) < 0)
        return ubt_fail_errno(error, "cannot receive in several threads");
    unsigned place = 1;
    while (place < group->count && parent->siblings >> place & 1)
        place++;
    if (place == group->count)
        return ubt_fail(error, UBT_ERR_LIMIT, "all %u sockets of the port are in use", place);
    wire->base.place = place;
    wire->base.fd = group->fds[place];
    return 0;
}

struct wire *open_udp_sibling(struct wire *base, unsigned most, struct ubt_error *error)
{
    struct udp_wire *parent = own(base);
    struct udp_wire *wire = new_wire(base->address, base->port, parent->sleeps, error);
    if (!wire)
        return NULL;
    int status = parent->lender || parent->loan.place
                     ? borrow_socket(wire, error)
                     : take_group_socket(wire, parent, most, error);
    if (status == 0 && wire->base.place >= MOST_SIBLINGS)
        status = ubt_fail(error, UBT_ERR_LIMIT, "the port's other sockets are kept for clients");
    if (status < 0) {
        close_wire(&wire->base);
        return NULL;
    }
    parent->siblings |= UINT64_C(1) << wire->base.place;
    wire->parent = parent;
    return complete_wire(wire);
}

static void set_offloading_queues(struct udp_wire *wire, unsigned count)
{
    send_queued(wire);
    wire->offloading_queues = count;
    wire->base.ip_ids = count && wire->base.address.family == UBT_IPV4 ? &wire->ip_ids : NULL;
    lay_out_messages(wire);
}

int begin_udp_offload(struct wire *base, struct ubt_error *error)
{
    if (!set_socket_option(base->fd, IPPROTO_UDP, UDP_GRO, 1))
        return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                        "this kernel has no segmentation offload for UDP, which came in Linux 5.0");
    set_offloading_queues(own(base), own(base)->offloading_queues + 1);
    return 0;
}

void end_udp_offload(struct wire *base)
{
    set_offloading_queues(own(base), own(base)->offloading_queues - 1);
    set_socket_option(base->fd, IPPROTO_UDP, UDP_GRO, own(base)->offloading_queues > 0);
}
