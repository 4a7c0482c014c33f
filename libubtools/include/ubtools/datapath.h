/*
 * Moving data: over soft-ub, over UDP (UBoE), or on hardware through liburma. Two queues, each with
 * its own memory, learn of each other through their cards, which travel by other means.
 */
#ifndef UBTOOLS_DATAPATH_H
#define UBTOOLS_DATAPATH_H

#include <ubtools/source.h>

enum { UBT_ECHO_JETTY = 5, UBT_LARGEST_ECHO = 4096, UBT_MOST_DEPTH = 4096, UBT_CARD_TAIL = 4096 };

/* The last is for what needs no answer: CTP where the wire has it, and else UTP. */
enum ubt_transport { UBT_RTP, UBT_CTP, UBT_UTP, UBT_DATAGRAM };
/* URMA's. A software endpoint has no use for it. */
enum ubt_mode { UBT_RM, UBT_RC, UBT_UM };

/* How a source of that name moves data. */
enum ubt_carriage { UBT_BY_URMA, UBT_BY_UDP, UBT_BY_FABRIC, UBT_RECORDED };
enum ubt_carriage ubt_carriage_of(const char *name);

/* All zero but for the source gives the defaults. */
struct ubt_device_options {
    const char *name;          /* hw, uboe, uboe:LOCAL_IP; or NULL with `fabric` */
    struct ubt_source *fabric; /* a source that carries packets; it must outlast the device */
    const struct ubt_address *toward; /* by which UBoE chooses a local address, if it has none */
    uint16_t port;                    /* UDP */
    const char *device, *eid;         /* URMA's */
    bool answers_echo;
    bool sleeps; /* wait for events, and do not spin */
};

struct ubt_device;

struct ubt_device_facts {
    char name[96];
    struct ubt_address address;
    bool simulated;
    bool counts_retransmissions;
    double line_rate; /* bits a second; NAN if unknown */
};

/* Tells of each EID of each URMA device. */
typedef void ubt_device_visitor(void *context, const char *device, uint32_t eid_index,
                                const struct ubt_address *eid);
int ubt_list_devices(ubt_device_visitor *visit, void *context, struct ubt_error *error);
/* Where an optional part of the library lies, if it was built. */
void ubt_module_path(const char *name, char *path, size_t size);

struct ubt_device *ubt_device_open(const struct ubt_device_options *options,
                                   struct ubt_error *error);
/* Its queues must be closed first. */
void ubt_device_close(struct ubt_device *device);
const struct ubt_device_facts *ubt_device_facts(const struct ubt_device *device);
/* In nanoseconds: CLOCK_MONOTONIC, or simulated on soft-ub. */
int64_t ubt_now(struct ubt_device *device);

struct ubt_queue_options {
    enum ubt_transport transport;
    enum ubt_mode mode;
    uint32_t depth, receive_depth;
    uint8_t *memory; /* aligned to a page */
    size_t size;
    bool exposed;                   /* the peer may write and read it, with a random token */
    struct ubt_address local, peer; /* nodes of soft-ub; on UBoE, the peer's gives the path's MTU */
    uint32_t mtu;                   /* 0 for the path's */
    uint32_t flow;                  /* flows that differ may take different paths */
    bool go_back_n, spray;
    void *owner;
};

struct ubt_card {
    struct ubt_address address;
    uint32_t uasid, jetty, jetty_token;
    uint32_t channel, first_psn, mtu;
    uint64_t base, size;
    uint32_t token_id, token;
    /* What a bonding device adds to a jetty's and a segment's description. */
    uint32_t tail_sizes[2];
    uint8_t tails[2][UBT_CARD_TAIL];
};

struct ubt_queue;

struct ubt_queue *ubt_queue_open(struct ubt_device *device, const struct ubt_queue_options *options,
                                 struct ubt_card *card, struct ubt_error *error);
/* The echo's card has only an address and UBT_ECHO_JETTY. */
int ubt_queue_connect(struct ubt_queue *queue, const struct ubt_card *peer,
                      struct ubt_error *error);
/* Work that is still open is dropped. */
void ubt_queue_close(struct ubt_queue *queue);
uint64_t ubt_queue_retransmitted(const struct ubt_queue *queue);

/* The atomic one adds `immediate` to 8 bytes, and fetches the old value. */
enum ubt_op { UBT_WRITE, UBT_READ, UBT_SEND, UBT_FETCH_ADD };

struct ubt_work {
    enum ubt_op op;
    uint64_t id;          /* of 48 bits */
    size_t local, remote; /* offsets in the two memories */
    uint32_t length;
    uint64_t immediate;
    bool has_immediate; /* a write then uses up a receive */
    bool quiet;         /* it has no completion unless it fails; a later one's stands for it */
};

/* A queue takes `depth` of these before their completions. */
int ubt_post(struct ubt_queue *queue, const struct ubt_work *work, struct ubt_error *error);
int ubt_post_receive(struct ubt_queue *queue, uint64_t id, size_t offset, uint32_t length,
                     struct ubt_error *error);

/* Numbered as URMA does. */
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

const char *ubt_outcome_name(unsigned outcome);

struct ubt_completion {
    void *owner; /* its queue's */
    uint64_t id, immediate;
    uint32_t length;
    unsigned outcome;
    bool is_receive;
};

/* Sends what was posted, and waits until something completes or the device's clock reaches
 * `deadline`. */
int ubt_poll(struct ubt_device *device, struct ubt_completion *completions, int most,
             int64_t deadline, struct ubt_error *error);

#endif
