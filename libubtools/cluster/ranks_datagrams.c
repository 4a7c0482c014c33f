/*
 * A second way between the hub and the ranks, over UDP. A rank's death often blocks MPI on those
 * that were talking to it, just when they have a second left to find out who it was.
 */
#include "cluster/ranks_state.h"

#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

enum { LARGEST_DATAGRAM = UBT_MOST_RANKS + 1024, MOST_PER_LOOK = 2 * UBT_MOST_RANKS };

/* A message follows it. */
struct datagram_head {
    uint8_t token[sizeof((struct hub_contact *)0)->token];
    uint32_t from;
};

static int open_udp(enum ubt_family family)
{
    return socket(family == UBT_IPV4 ? AF_INET : AF_INET6,
                  SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

void open_hub_socket(struct ubt_ranks *ranks, struct hub_contact *contact)
{
    union socket_address local = socket_address_of(&contact->address, 0);
    int fd = open_udp(contact->address.family);
    if (fd < 0)
        return;
    if (getrandom(contact->token, sizeof contact->token, 0) != sizeof contact->token ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int)) < 0 ||
        bind(fd, &local.any, sizeof local) < 0 ||
        getsockname(fd, &local.any, &(socklen_t){sizeof local}) < 0) {
        close(fd);
        return;
    }
    contact->port = port_of_socket(&local);
    pthread_mutex_lock(&ranks->lock);
    ranks->hub_contact = *contact;
    ranks->udp = fd;
    pthread_mutex_unlock(&ranks->lock);
}

void open_member_socket(struct ubt_ranks *ranks, const struct hub_contact *contact)
{
    union socket_address hub = socket_address_of(&contact->address, contact->port);
    int fd = contact->port ? open_udp(contact->address.family) : -1;
    if (fd >= 0 && connect(fd, &hub.any, sizeof hub) < 0) {
        close(fd);
        fd = -1;
    }
    pthread_mutex_lock(&ranks->lock);
    ranks->hub_contact = *contact;
    ranks->members[HUB].udp_address = hub;
    ranks->udp = fd;
    send_by_udp(ranks, HUB, &(uint8_t){SAYS_HELLO}, 1);
    pthread_mutex_unlock(&ranks->lock);
}

void send_by_udp(struct ubt_ranks *ranks, uint32_t to, const uint8_t *bytes, size_t size)
{
    union socket_address *address = &ranks->members[to].udp_address;
    if (ranks->udp < 0 || !address->any.sa_family)
        return;
    struct datagram_head head = {.from = ranks->own};
    memcpy(head.token, ranks->hub_contact.token, sizeof head.token);
    struct iovec parts[] = {{&head, sizeof head}, {(void *)bytes, size}};
    struct msghdr datagram = {.msg_name = address,
                              .msg_namelen = sizeof *address,
                              .msg_iov = parts,
                              .msg_iovlen = COUNT_OF(parts)};
    sendmsg(ranks->udp, &datagram, 0);
}

void take_datagrams(struct ubt_ranks *ranks, int64_t wait_ns)
{
    struct pollfd readable = {.fd = ranks->udp, .events = POLLIN};
    pthread_mutex_unlock(&ranks->lock);
    int ready = poll(&readable, 1, (int)(wait_ns / NS_PER_MS));
    pthread_mutex_lock(&ranks->lock);
    for (int i = 0; ready > 0 && i < MOST_PER_LOOK; i++) {
        uint8_t bytes[LARGEST_DATAGRAM];
        union socket_address sender;
        struct datagram_head head;
        ssize_t size =
            recvfrom(ranks->udp, bytes, sizeof bytes, 0, &sender.any, &(socklen_t){sizeof sender});
        if (size < 0)
            return;
        struct reading_head rest = {bytes, (size_t)size};
        if (!take_bytes(&rest, &head, sizeof head) || head.from >= ranks->count ||
            memcmp(head.token, ranks->hub_contact.token, sizeof head.token) != 0)
            continue;
        ranks->members[head.from].udp_address = sender;
        struct buffer message = {.data = bytes + sizeof head, .size = rest.left};
        take_message(ranks, head.from, &message, BY_UDP);
    }
}
