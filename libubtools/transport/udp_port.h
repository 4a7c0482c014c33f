/* A UDP wire's sockets, and how the threads of one owner receive on one port. */
#ifndef UBTOOLS_TRANSPORT_UDP_PORT_H
#define UBTOOLS_TRANSPORT_UDP_PORT_H

#include "transport/wire.h"

enum { SOCKET_BUFFER_BYTES = 4 << 20 };

bool set_socket_option(int fd, int level, int name, int value);

struct udp_socket_options {
    bool receives;
    bool has_checksum; /* which segmentation offload needs, and UB does not have */
    int shares_by;     /* SO_REUSEADDR or SO_REUSEPORT, or 0 to own the port */
};

/* Binds a socket to `*port`, or to any if that is 0, and stores which. -1 with errno set. */
int open_udp_socket(const struct ubt_address *local, uint16_t *port,
                    struct udp_socket_options options);

/* The sockets that receive on one port, a thread each. Starts as all zero. */
struct port_group {
    unsigned count;
    int fds[MOST_SIBLINGS]; /* the first stays its opener's */
    int guard_fd;
};

/*
 * Adds sockets beside the bound socket `first`, up to `count` in all. The kernel then gives each
 * the packets for its place: see `sibling` in struct wire. Nobody else can join. -1 with errno set.
 */
int open_port_group(struct port_group *group, int first, const struct ubt_address *local,
                    uint16_t port, unsigned count);
void close_port_group(struct port_group *group);

#endif
