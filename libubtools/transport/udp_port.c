#include "transport/udp_port.h"

#include "base/sockets.h"
#include "base/util.h"

#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <netinet/udp.h>
#include <unistd.h>

bool set_socket_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* The IPv4 ID is known to start at 0 only on an unconnected socket that forbids fragments. */
static bool set_packet_form(int fd, enum ubt_family family, bool has_checksum)
{
    if (family == UBT_IPV4)
        return set_socket_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) &&
               set_socket_option(fd, SOL_SOCKET, SO_NO_CHECK, !has_checksum);
    return set_socket_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO) &&
           set_socket_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_TX, !has_checksum) &&
           set_socket_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
}

int open_udp_socket(const struct ubt_address *local, uint16_t *port,
                    struct udp_socket_options options)
{
    union socket_address address = socket_address_of(local, *port);
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_usec = 100000};
    if (fd < 0)
        return -1;
    if (set_packet_form(fd, local->family, options.has_checksum) &&
        set_socket_option(fd, SOL_SOCKET, SO_RCVBUF, options.receives ? SOCKET_BUFFER_BYTES : 0) &&
        set_socket_option(fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES) &&
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, options.joins_group) &&
        bind(fd, &address.any, sizeof address) == 0 &&
        getsockname(fd, &address.any, &(socklen_t){sizeof address}) == 0) {
        *port = port_of_socket(&address);
        return fd;
    }
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

/* The program sees the UDP payload, and returns a socket's place in the group. */
static bool steer_by_destination(int fd, unsigned count)
{
    enum {
        TPN_END = UBT_PLACE_BYTE(UBT_rtph_dst_tpn) + 2,
        MTETAH = UBT_SIZE_utph + UBT_SIZE_btah,
        JETTY_MASK = (1 << UBT_PLACE_WIDTH(UBT_mtetah_tgt_tc_id)) - 1,
    };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UBT_TP_UTP, 2, 0),
        /* RTP goes by its channel. */
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, TPN_END),
        BPF_STMT(BPF_JMP | BPF_JA, 3),
        /* UTP goes by its jetty, unless that is a well-known one such as the echo's. */
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, MTETAH),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, JETTY_MASK),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_FREE_JETTY, 0, 3),
        /* Either number ends in the place. */
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PORT_PLACES - 1),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, count, 1, 0),
        BPF_STMT(BPF_RET | BPF_A, 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog program = {.len = COUNT_OF(code), .filter = code};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program) == 0;
}

/*
 * The kernel keeps other users out of a group, but any process of the same user could join. It asks
 * the socket that was bound last, so one that does not share goes in front. That one is tied to an
 * interface that does not exist, and so receives nothing. Before Linux 5.7 only root can do this.
 */
static void add_guard(struct port_group *group, const struct ubt_address *local, uint16_t port)
{
    union socket_address address = socket_address_of(local, port);
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (set_socket_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, INT_MAX) &&
        set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) &&
        bind(fd, &address.any, sizeof address) == 0 &&
        set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, 0))
        group->guard_fd = fd;
    else
        close(fd);
}

static void remove_guard(struct port_group *group)
{
    if (group->guard_fd >= 0)
        close(group->guard_fd);
    group->guard_fd = -1;
}

static bool grow_group(struct port_group *group, const struct ubt_address *local, uint16_t port,
                       unsigned count)
{
    struct udp_socket_options options = {.receives = true, .joins_group = true};
    if (!set_socket_option(group->fds[0], SOL_SOCKET, SO_REUSEPORT, 1))
        return false;
    while (group->count < count) {
        int fd = open_udp_socket(local, &port, options);
        if (fd < 0)
            return false;
        group->fds[group->count++] = fd;
        if (!steer_by_destination(group->fds[0], group->count))
            return false;
    }
    return true;
}

/* The program stays with the first socket, for when the group grows again. */
static void shrink_group(struct port_group *group, unsigned count)
{
    steer_by_destination(group->fds[0], count);
    while (group->count > count)
        close(group->fds[--group->count]);
    if (count == 1) {
        set_socket_option(group->fds[0], SOL_SOCKET, SO_REUSEPORT, 0);
        remove_guard(group);
    }
}

void begin_port_group(struct port_group *group, int first)
{
    *group = (struct port_group){.count = 1, .fds = {first}, .guard_fd = -1};
}

int resize_port_group(struct port_group *group, const struct ubt_address *local, uint16_t port,
                      unsigned count)
{
    unsigned former = group->count;
    if (count < former)
        shrink_group(group, count);
    if (count <= former)
        return 0;
    remove_guard(group);
    bool has_grown = grow_group(group, local, port, count);
    int reason = errno;
    if (!has_grown)
        shrink_group(group, former);
    if (group->count > 1)
        add_guard(group, local, port);
    errno = reason;
    return has_grown ? 0 : -1;
}

void close_port_group(struct port_group *group)
{
    if (group->count)
        remove_guard(group);
    while (group->count > 1)
        close(group->fds[--group->count]);
    group->count = 0;
}
