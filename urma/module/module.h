/* The data path on liburma. */
#ifndef UBTOOLS_URMA_MODULE_H
#define UBTOOLS_URMA_MODULE_H

#include "base/buffer.h"
#include "datapath/bonding.h"
#include "datapath/device.h"
#include "urma/eid.h"

/* A request's user_ctx is its queue's tag and its own ID. Tags are not reused soon. */
enum { MOST_QUEUES = 1024, ID_BITS = 48 };

struct urma_queue {
    struct ubt_queue base;
    uint16_t tag;
    bool has_open_work, is_bonded;
    uint64_t latest_id;
    urma_jfr_t *jfr;
    urma_jetty_t *jetty;
    urma_target_seg_t *segment, *peer_segment;
    urma_target_jetty_t *peer;
    uint64_t peer_base;
};

struct urma_adapter {
    struct ubt_device base;
    bool began_liburma, sleeps, armed, has_posted;
    bool balances; /* a bonding device's mode: balance, or else standalone */
    urma_context_t *context;
    urma_jfce_t *jfce;
    urma_jfc_t *jfc;
    uint32_t free_completions;
    unsigned open_queues;
    unsigned busy_queues; /* whose peer may be working at any time */
    int64_t posted_ns;
    uint16_t next_tag;
    struct urma_queue *queues[MOST_QUEUES];
    struct buffer early; /* completions that came while another queue was being closed */
    /* A later liburma may fill in more than these headers know of. */
    urma_device_attr_t attributes, spare[3];
};

static inline struct urma_adapter *adapter_of(const struct ubt_queue *queue)
{
    return (struct urma_adapter *)queue->device;
}

/* `status` is liburma's; for a constructor, errno. */
int fail_in_urma(struct ubt_error *error, const char *call, int status);
/* The completion queue, which all queues share, and its event channel. */
int create_jfc(struct urma_adapter *adapter, struct ubt_error *error);
void delete_jfc(struct urma_adapter *adapter);

/* capabilities.c: what a device says that it can do. */
void read_capabilities(const urma_device_attr_t *attributes, struct ubt_device_facts *facts);
uint32_t largest_work(const struct ubt_device *device, enum ubt_op op,
                      enum ubt_transport transport);
uint8_t priority_of(const urma_device_cap_t *can, enum ubt_transport transport);

/* bonding.c */
/* The mode can change only while no queue is open. */
int set_bonding_mode(struct urma_adapter *adapter, bool balances, struct ubt_error *error);
void query_bonding(const struct ubt_queue *base, struct ubt_bonding *bonding);

/* echo_path.c. Each end has no family if the kernel does not know it. */
struct echo_path {
    struct ubt_address responder; /* the target's main primary EID */
    struct ubt_address source;    /* the primary EID of our bonding device on the same chip */
};
/* `bonding` is the EID of a local bonding device, or NULL. */
struct echo_path find_echo_path(const struct ubt_address *target,
                                const struct ubt_address *bonding);

/* Ends a queue's open work. */
void drain(struct urma_adapter *adapter, struct urma_queue *queue);

struct ubt_queue *open_queue(struct ubt_device *device, const struct ubt_queue_options *options,
                             struct ubt_queue_descriptor *descriptor, struct ubt_error *error);
int connect_queue(struct ubt_queue *base, const struct ubt_queue_descriptor *descriptor,
                  struct ubt_error *error);
void close_queue(struct ubt_queue *base);

int post_work(struct ubt_queue *base, const struct ubt_work *work, struct ubt_error *error);
int post_receive(struct ubt_queue *base, uint64_t id, size_t offset, uint32_t length,
                 struct ubt_error *error);
int poll_device(struct ubt_device *device, struct ubt_completion *completions, int most,
                int64_t deadline, struct ubt_error *error);

#endif
