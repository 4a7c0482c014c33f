/*
 * Moving data: over soft-ub, over UDP (UBoE), or on hardware through liburma.
 *
 * Each side opens a device and a queue on it. The two exchange their queues' descriptors by other
 * means, such as TCP, and connect. Then they post work, and poll for its completions.
 *
 * One thread at a time may use a device and its queues. A function that fails returns -1 or NULL
 * and fills in `error`, which may be NULL.
 */
#ifndef UBTOOLS_DATAPATH_H
#define UBTOOLS_DATAPATH_H

#include <ubtools/source.h>

UBT_BEGIN_DECLS

enum {
    UBT_ECHO_JETTY = 5,           /* where openEuler's kernel and our endpoint answer pings */
    UBT_LARGEST_ECHO = 4096,      /* bytes */
    UBT_MOST_DEPTH = 4096,        /* of a queue */
    UBT_LARGEST_EXTENSION = 4096, /* bytes that a bonding device may add to a description */
    UBT_MOST_BONDED_PORTS = 18,
};

/* UBT_DATAGRAM is for the echo, which is never resent: CTP where the wire has it, and else UTP. */
enum ubt_transport { UBT_RTP, UBT_CTP, UBT_UTP, UBT_DATAGRAM };
/* URMA's modes: reliable message, reliable connection, unreliable message. Only liburma uses them.
 */
enum ubt_mode { UBT_RM, UBT_RC, UBT_UM };
/* UBT_FETCH_ADD adds the work's `immediate` to 8 remote bytes, and fetches their old value. */
enum ubt_op { UBT_WRITE, UBT_READ, UBT_SEND, UBT_FETCH_ADD };

enum ubt_datapath {
    UBT_DATAPATH_URMA,   /* liburma */
    UBT_DATAPATH_UDP,    /* our software endpoint, over UDP */
    UBT_DATAPATH_FABRIC, /* our software endpoint, on soft-ub */
    UBT_DATAPATH_NONE,   /* a capture or a snapshot */
};

/* How the source of that name moves data. It looks only at the name, and opens nothing. */
enum ubt_datapath ubt_datapath_of(const char *name);

/* Set `name` or `fabric`. Zero gives the default for all else. */
struct ubt_device_options {
    const char *name;          /* hw, uboe, uboe:LOCAL_IP; or NULL with `fabric` */
    struct ubt_source *fabric; /* a source that carries packets; it must outlast the device */
    const struct ubt_address *toward; /* by which UBoE chooses a local address, if it has none */
    uint16_t port;                    /* UDP */
    const char *device, *eid;         /* a URMA device's name; an EID of it, or that EID's index */
    bool answers_echo; /* a software endpoint then answers pings while it is polled */
    bool sleeps;       /* wait for events, and do not spin */
    /*
     * On hardware, any EID of a host that is to be pinged. The kernel is asked where that host
     * answers, which becomes `echo_responder` among the facts. Unless `eid` is set or `device`
     * names a physical device, the bonding device's member on the responder's chip is opened.
     */
    const struct ubt_address *echo_target;
    /*
     * For a software endpoint that serves strangers. A queue then sends no more bytes than it has
     * received, unless its peer keeps returning random numbers that it gets on the data path, as
     * software endpoints do. Work that waits 4 seconds for that fails with UBT_ACK_TIMEOUT.
     */
    bool challenges_peers;
    size_t packet_memory; /* bytes of packets that it, and each sibling, may keep; 0 for 130 MiB */
};

struct ubt_device;

struct ubt_device_facts {
    char name[96];
    struct ubt_address address;
    bool simulated;
    bool counts_retransmissions;
    double line_rate; /* bits a second; NAN if unknown, as it is for a bonding device */
    enum ubt_datapath datapath;
    /* All are true if the device does not say. */
    bool has_transport[UBT_UTP + 1], has_mode[UBT_UM + 1];
    bool is_bonding;
    struct ubt_address echo_responder; /* without a family if the kernel does not know it */
    /* On soft-ub, ubt_poll() keeps these two up to date. */
    bool is_modelled; /* its packets have met other traffic, so the flow model set their speed */
    uint32_t
        sharers; /* other clients with which it shares the fabric now; the load counts as one */
};

typedef void ubt_device_visitor(void *context, const char *device, uint32_t eid_index,
                                const struct ubt_address *eid);
/*
 * Calls `visit` for each EID of each URMA device; its arguments last only for the call. This loads
 * liburma, and fails with UBT_ERR_UNSUPPORTED if that or our module for it is missing.
 */
int ubt_list_devices(ubt_device_visitor *visit, void *context, struct ubt_error *error);
/* Writes the path that an optional part of the library has if it is installed. It reads no file. */
void ubt_module_path(const char *name, char *path, size_t size);

/*
 * Opens a device: binds a UDP port, attaches to soft-ub, or creates a context in liburma. It keeps
 * no pointer of the options but `fabric`. The caller closes it with ubt_device_close().
 *
 * A UDP port has one owner. An owner that `answers_echo` starts a thread, which lets devices of the
 * same user that have `toward` use the port too. Only the owner gets pings.
 *
 * On hardware it fails with UBT_ERR_NOT_FOUND if there is no device at all, and with
 * UBT_ERR_INVALID unless the options choose exactly one.
 */
struct ubt_device *ubt_device_open(const struct ubt_device_options *options,
                                   struct ubt_error *error);
/*
 * Opens another device at the same address, for use by another thread. Peers cannot tell the two
 * apart, and the UDP port stays closed to all others. The thread that uses `device` opens and
 * closes its siblings, and closes them before it.
 *
 * It fails with UBT_ERR_LIMIT once there is a device for each core that the process may use, and
 * with UBT_ERR_UNSUPPORTED where threads cannot help, as on soft-ub.
 */
struct ubt_device *ubt_device_open_sibling(struct ubt_device *device, struct ubt_error *error);
/* Frees a device, whose queues must be closed first. NULL is allowed. */
void ubt_device_close(struct ubt_device *device);
/* What was learnt when the device was opened. The device owns it. */
const struct ubt_device_facts *ubt_device_facts(const struct ubt_device *device);
/*
 * The most bytes that the device takes in one piece of work, or UINT32_MAX if it names no limit.
 * Without RTP, a software endpoint's send must also fit the `mtu` of its queue's descriptor.
 */
uint32_t ubt_largest_work(const struct ubt_device *device, enum ubt_op op,
                          enum ubt_transport transport);
/* The device's clock in nanoseconds: CLOCK_MONOTONIC, or on soft-ub one that ubt_poll() moves. */
int64_t ubt_now(struct ubt_device *device);

struct ubt_queue_options {
    enum ubt_transport transport;
    enum ubt_mode mode;
    uint32_t depth, receive_depth; /* how much work, and how many receives, may be open at once */
    uint8_t *memory;               /* the caller's, aligned to a page; it must outlast the queue */
    size_t size;
    bool exposed;                   /* the peer may write and read it, with a random token */
    struct ubt_address local, peer; /* nodes of soft-ub; on UBoE, the peer's gives the path's MTU */
    uint32_t mtu;                   /* 0 for the path's */
    uint32_t flow;                  /* flows that differ may take different paths */
    bool go_back_n;                 /* resend so, and not selectively */
    bool spray;  /* use all paths; a bonding device's open queues must agree on it */
    void *owner; /* comes back in each completion */
    /*
     * Over UDP, use the kernel's segmentation offload if the peer's queue asks for it too. Packets
     * then have a UDP checksum and IPv4 IDs, which only another software endpoint is known to take.
     */
    bool offload;
};

/* What a peer needs to reach a queue. It holds the tokens, so give it to that peer only. */
struct ubt_queue_descriptor {
    struct ubt_address address;
    uint32_t uasid, jetty, jetty_token;
    uint32_t channel, first_psn, mtu; /* of a software endpoint */
    bool offload;        /* the queue asks for segmentation offload, and its device has it */
    uint64_t base, size; /* of the memory, if it is exposed */
    uint32_t token_id, token;
    /* What a bonding device adds to the jetty's and to the segment's description. */
    uint32_t extension_sizes[2];
    uint8_t extensions[2][UBT_LARGEST_EXTENSION];
};

struct ubt_queue;

/*
 * Creates a queue (a jetty with its own receive queue and segment), and fills in its descriptor.
 * On hardware this pins the memory. The caller closes it with ubt_queue_close().
 */
struct ubt_queue *ubt_queue_open(struct ubt_device *device, const struct ubt_queue_options *options,
                                 struct ubt_queue_descriptor *descriptor, struct ubt_error *error);
/*
 * Connects a queue, once, to the one that `peer` describes, and keeps no pointer to that. For the
 * echo, `peer` has only an address and UBT_ECHO_JETTY. On hardware this can take a tenth of a
 * second; a software endpoint sends nothing.
 */
int ubt_queue_connect(struct ubt_queue *queue, const struct ubt_queue_descriptor *peer,
                      struct ubt_error *error);
/*
 * Frees a queue, but not its memory. Open work is dropped without completions, which on hardware
 * takes up to a second. NULL is allowed.
 */
void ubt_queue_close(struct ubt_queue *queue);
/* Packets that the queue has sent again; 0 unless the device `counts_retransmissions`. */
uint64_t ubt_queue_retransmitted(const struct ubt_queue *queue);

struct ubt_bonding {
    bool
        balances; /* work is spread over the ports; else it takes the first that reaches the peer */
    size_t port_count;
    struct ubt_bonded_port {
        uint8_t die, port;
    } ports[UBT_MOST_BONDED_PORTS];
};

/* Asks a bonding device which ports are active for the queue. Any other device has none. */
void ubt_queue_bonding(const struct ubt_queue *queue, struct ubt_bonding *bonding);

struct ubt_work {
    enum ubt_op op;
    uint64_t id;          /* of 48 bits; comes back in the completion */
    size_t local, remote; /* offsets in the two memories */
    uint32_t length;
    uint64_t immediate;
    bool has_immediate; /* a write then uses up a receive */
    bool quiet;         /* it has no completion unless it fails; a later one's stands for it */
};

/*
 * Queues work, and does not wait. `work` is copied, but its bytes in the queue's memory are the
 * device's until it completes. A software endpoint sends it in the next ubt_poll().
 */
int ubt_post(struct ubt_queue *queue, const struct ubt_work *work, struct ubt_error *error);
/*
 * Offers a part of the queue's memory for one message, and does not wait. That part is the
 * device's until a completion with this `id` comes.
 */
int ubt_post_receive(struct ubt_queue *queue, uint64_t id, size_t offset, uint32_t length,
                     struct ubt_error *error);

/* Numbered as URMA's completion statuses are. Hardware may give others. */
enum ubt_outcome {
    UBT_DONE,
    UBT_LOCAL_LENGTH = 2,
    UBT_RESPONSE_LENGTH = 5,
    UBT_UNSUPPORTED_REQUEST,
    UBT_REMOTE_FAILURE,
    UBT_ACCESS_REFUSED,
    UBT_ACK_TIMEOUT,
    UBT_NEVER_READY,
    UBT_FLUSHED,
};

/* A few words for any outcome, as a constant string. */
const char *ubt_outcome_name(unsigned outcome);

struct ubt_completion {
    void *owner; /* its queue's */
    uint64_t id, immediate;
    uint32_t length;
    unsigned outcome;
    bool is_receive;
};

/*
 * Waits until something completes or ubt_now() reaches `deadline`, and returns how many
 * completions it stored, up to `most`. It may return 0 early. Work that failed is a completion with
 * an outcome, and no error.
 *
 * It keeps a core busy unless the device `sleeps`. A software endpoint sends, acknowledges and
 * serves its peers only within this call, so both sides must keep calling it.
 */
int ubt_poll(struct ubt_device *device, struct ubt_completion *completions, int most,
             int64_t deadline, struct ubt_error *error);

UBT_END_DECLS

#endif
