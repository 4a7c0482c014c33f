/* Asking the kernel how it reaches an IP address. Not installed. */
#ifndef UBTOOLS_BASE_ROUTING_H
#define UBTOOLS_BASE_ROUTING_H

#include <ubtools/error.h>

#include "base/names.h"
#include "base/sockets.h"

#include <unistd.h>

/*
 * Returns the MTU of the route to `peer`, and sets the address that packets would come from.
 * `local` may be NULL. Connecting sends nothing.
 */
static inline int ask_route(const struct ubt_address *local, const struct ubt_address *peer,
                            struct ubt_address *source, struct ubt_error *error)
{
    union socket_address to = socket_address_of(peer, 1); /* any port will do */
    union socket_address from =
        socket_address_of(local ? local : &(struct ubt_address){.family = peer->family}, 0);
    int fd = socket(to.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int mtu = 0;
    bool ipv4 = peer->family == UBT_IPV4;
    if (fd < 0 || bind(fd, &from.any, sizeof from) < 0 || connect(fd, &to.any, sizeof to) < 0 ||
        getsockname(fd, &from.any, &(socklen_t){sizeof from}) < 0 ||
        getsockopt(fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_MTU : IPV6_MTU, &mtu,
                   &(socklen_t){sizeof mtu}) < 0)
        mtu = ubt_fail_errno(error, address_text(peer).text);
    if (fd >= 0)
        close(fd);
    if (mtu > 0)
        *source = address_of_socket(&from);
    return mtu;
}

#endif
