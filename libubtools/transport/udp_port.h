/* A UDP wire's sockets, and how several readers receive on one port. */
#ifndef UBTOOLS_TRANSPORT_UDP_PORT_H
#define UBTOOLS_TRANSPORT_UDP_PORT_H

#include "transport/wire.h"

enum { SOCKET_BUFFER_BYTES = 4 << 20 };

bool set_socket_option(int fd, int level, int name, int value);

struct udp_socket_options {
    bool receives;
    bool has_checksum; /* which segmentation offload needs, and UB does not have */
    bool joins_group;  /* else it owns the port */
};

/* Binds a socket to `*port`, or to any if that is 0, and stores which. -1 with errno set. */
int open_udp_socket(const struct ubt_address *local, uint16_t *port,
                    struct udp_socket_options options);

/* The sockets that receive on one port, each for one reader. Starts as all zero. */
struct port_group {
    unsigned count;
    int fds[PORT_PLACES]; /* the first stays its opener's */
    int guard_fd;
};

/* A group of only the bound socket `first`. */
void begin_port_group(struct port_group *group, int first);
/*
 * Adds or closes sockets at the end, until there are `count`. The kernel gives each the packets for
 * its `place` in struct wire. Nobody else can join. If it fails, with errno set, the group is as
 * before. Packets can go astray for a moment when a group first grows, but not later.
 */
int resize_port_group(struct port_group *group, const struct ubt_address *local, uint16_t port,
                      unsigned count);
void close_port_group(struct port_group *group);

#endif
