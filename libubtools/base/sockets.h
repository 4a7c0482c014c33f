/* Between our addresses and the socket interface's, for the library and the programs. Not
 * installed. */
#ifndef UBTOOLS_BASE_SOCKETS_H
#define UBTOOLS_BASE_SOCKETS_H

#include <ubtools/ids.h>

#include <netinet/in.h>

union socket_address {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
};

static inline union socket_address socket_address_of(const struct ubt_address *address,
                                                     uint16_t port)
{
    union socket_address result = {{address->family == UBT_IPV4 ? AF_INET : AF_INET6, htons(port)}};
    if (address->family == UBT_IPV4)
        memcpy(&result.v4.sin_addr, address->bytes, 4);
    else
        memcpy(&result.v6.sin6_addr, address->bytes, 16);
    return result;
}

static inline struct ubt_address address_of_socket(const union socket_address *address)
{
    struct ubt_address result = {.family = address->any.sa_family == AF_INET ? UBT_IPV4 : UBT_IPV6};
    if (result.family == UBT_IPV4)
        memcpy(result.bytes, &address->v4.sin_addr, 4);
    else
        memcpy(result.bytes, &address->v6.sin6_addr, 16);
    return result;
}

static inline uint16_t port_of_socket(const union socket_address *address)
{
    return ntohs(address->v4.sin_port);
}

/* Not "any", a group, or one that needs an interface's name. */
static inline bool is_host_address(const struct ubt_address *address)
{
    union socket_address each = socket_address_of(address, 0);
    const struct in6_addr *v6 = &each.v6.sin6_addr;
    return address->family == UBT_IPV4
               ? address->bytes[0] && address->bytes[0] < 224
               : address->family == UBT_IPV6 && !IN6_IS_ADDR_UNSPECIFIED(v6) &&
                     !IN6_IS_ADDR_MULTICAST(v6) && !IN6_IS_ADDR_LINKLOCAL(v6) &&
                     !IN6_IS_ADDR_V4MAPPED(v6);
}

#endif
