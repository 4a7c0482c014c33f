/* UB over Ethernet, through ordinary UDP sockets: a wire's address and port, and its siblings. */
#include "base/names.h"
#include "base/routing.h"
#include "transport/udp_wire.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* RTPH, the longest transaction headers that we send, and ICRC. */
enum { TRANSPORT_OVERHEAD = 68 };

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
    uint32_t overhead = udp_wire_of(base)->outer_size + TRANSPORT_OVERHEAD;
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
    struct udp_wire *wire = udp_wire_of(base);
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
    struct udp_wire *wire = udp_wire_of(base);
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

static struct udp_wire *new_wire(struct ubt_address local, uint16_t port, bool sleeps,
                                 struct ubt_error *error)
{
    struct udp_wire *wire = calloc(1, sizeof *wire);
    if (!wire) {
        ubt_fail_memory(error);
        return NULL;
    }
    wire->base = (struct wire){.head = add_udp_headers,
                               .send = queue_udp_packet,
                               .flush = flush_udp_packets,
                               .receive = receive_udp_packets,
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
    wire->outer_size =
        UBT_SIZE_udp + (wire->base.address.family == UBT_IPV4 ? UBT_SIZE_ipv4 : UBT_SIZE_ipv6);
    prepare_sending(wire);
    prepare_receiving(wire);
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
    struct udp_wire *parent = udp_wire_of(base);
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
