/*
 * What a tool and soft-ub say to each other, in one process or over the socket. A message is a
 * header and a body; each request gets one reply. Beside packets, a tool gets only what a host's
 * kernel and firmware would give it.
 */
#ifndef UBTOOLS_SOFT_PROTOCOL_H
#define UBTOOLS_SOFT_PROTOCOL_H

#include <ubtools/fabric.h>

#include "base/buffer.h"
#include "host/cmis.h"

#include <sys/un.h>

enum {
    SOFT_VERSION = 2,
    LARGEST_REQUEST = 4 << 20,
    LARGEST_REPLY = 64 << 20,
    MOST_DWORDS_A_READ = 1 << 18,
    MOST_ROUTE_DWORDS_A_READ = 16384, /* each 64 may take a search of the whole fabric */
    FIRMWARE_TEXT = 32,
    SOFT_HISTORY = 10, /* events of a link that are kept, as by the vendor's driver */
};

enum request {
    /* uint32 version, then the node to attach at, or nothing. Comes first. */
    SOFT_HELLO = 0x55420001,
    /* -> for each node a GUID, a uint32 CNA and a name with its terminator */
    SOFT_NAMES,
    /* struct soft_run, then struct soft_packet and its bytes for each -> the same */
    SOFT_PACKETS,
    /* Below, a node whose GUID another has too is given as a GUID of zero and a uint32 CNA. */
    /* a GUID, then struct ubt_span for each -> a uint32 for each dword */
    SOFT_READ,
    /* a GUID -> its firmware's version in FIRMWARE_TEXT bytes */
    SOFT_FIRMWARE,
    /* a GUID -> struct soft_reading for each port */
    SOFT_COUNTERS,
    /* a GUID and a uint32 port -> struct ubt_virtual_lanes */
    SOFT_LANES,
    /* These four are the operator's. Words are separated by their terminators. */
    SOFT_FAULT,  /* a port or node, and faults */
    SOFT_LOAD,   /* a pattern, a level in percent and a target -> uint32, 1 until it is in place */
    SOFT_TAP,    /* a form's name and a port */
    SOFT_TAPPED, /* -> uint64 frames dropped, then struct soft_packet and its bytes for each */
    /* -> struct soft_hosted_node for each. Like SOFT_NAMES, it is what hosts know. */
    SOFT_HOSTED_NODES,
    /* a GUID -> struct soft_module for each port that has one */
    SOFT_MODULES,
    /* -> a GUID, a uint32 port and a text with its terminator, for each label such as 1/0/3 */
    SOFT_LABELS,
    /* a GUID -> under all-path routing, uint32 virtual lanes and struct soft_port_routing for each
     */
    SOFT_ROUTING,
    SOFT_LAST_REQUEST = SOFT_ROUTING,
};

/* A node that its own host reaches without the fabric, as the driver reaches an NPU. */
struct soft_hosted_node {
    struct ubt_guid guid;
    int32_t local_id;
    uint32_t has_dies;                                    /* its ports are labelled DIE/PORT */
    uint8_t die_ports[UBT_DIE_PORTS * UBT_DIE_PORTS / 8]; /* a bit for each such port */
};

/* What the fabric manager has set on a port; see fabric/all_paths.h. */
struct soft_port_routing {
    uint16_t dimension, leads_up;
};

struct soft_header {
    uint32_t size; /* of the body */
    uint32_t
        kind; /* enum request; in a reply, enum ubt_error_code, and a failure's body is its text */
};

/*
 * Each client has its own simulated clock. A run ends at `until_ns`, when nothing is left on the
 * way, or `grace_ns` after the first packet has come back. The reply gives the time reached.
 */
struct soft_run {
    int64_t until_ns;
    int64_t grace_ns;
    /* In the reply. */
    uint32_t on_the_way;
    uint16_t sharers;     /* as in ubt_device_facts */
    uint16_t is_modelled; /* the flow model has slowed its packets in this run */
};

/* A packet enters at the node that has its SCNA, or at the client's own if it has none. */
struct soft_packet {
    int64_t time_ns;
    uint32_t length;
    uint32_t direction; /* of a tapped frame */
};

/* The measurements that soft-ub's firmware has in a reading. */
/* clang-format off */
#define EACH_SOFT_COUNTER(X) \
    X(TX_PACKETS) \
    X(RX_PACKETS) \
    X(TX_FLITS) \
    X(RX_FLITS) \
    X(FEC_CORRECTED_BITS) \
    X(FEC_FAILED_BLOCKS) \
    X(FLIT_ERRORS) \
    X(CRC_ERRORS) \
    X(RETRY_REQUESTS) \
    X(PHY_REINITS) \
    X(LINK_UPS) \
    X(LINK_DOWNS) \
    X(RX_ERROR_DROPS) \
    X(TX_ERROR_DROPS) \
    X(BUFFER_DROPS) \
    X(PARTIAL_DROPS) \
    X(RX_QUEUE_DROPS) \
    X(TX_QUEUE_DROPS) \
    X(RX_OVERSIZE_DROPS) \
    X(TX_OVERSIZE_DROPS) \
    X(FORWARDING_DROPS) \
    X(ROUTE_ERRORS) \
    X(LEAST_CREDIT)
/* clang-format on */

enum soft_counter {
#define NUMBER(id) SOFT_##id,
    EACH_SOFT_COUNTER(NUMBER)
#undef NUMBER
        SOFT_COUNTER_COUNT
};

static inline enum ubt_measurement_id measurement_of(enum soft_counter counter)
{
#define MEASUREMENT(id) [SOFT_##id] = UBT_##id,
    static const enum ubt_measurement_id ids[] = {EACH_SOFT_COUNTER(MEASUREMENT)};
#undef MEASUREMENT
    return ids[counter];
}

struct link_event {
    int64_t time_ns;
    uint64_t came_up;
};

struct soft_reading {
    int64_t time_ns;
    uint32_t valid; /* a bit for each enum soft_counter that was read */
    uint32_t event_count;
    uint64_t values[SOFT_COUNTER_COUNT];
    struct link_event events[SOFT_HISTORY]; /* oldest first */
};

struct soft_module {
    uint32_t port, lane_count;
    uint32_t serdes_snr[CMIS_MOST_LANES];
    struct cmis_memory memory;
};

int soft_socket_address(const char *path, struct sockaddr_un *address, struct ubt_error *error);

struct soft;
struct soft_session;
struct ubt_soft_options;

struct soft *soft_new(const struct ubt_soft_options *options, struct ubt_error *error);
void soft_free(struct soft *soft);
struct soft_session *session_new(struct soft *soft);
void session_free(struct soft_session *session);
/* Appends the reply, header and all. */
void session_serve(struct soft_session *session, uint32_t kind, struct reading_head body,
                   struct buffer *reply);

#endif
