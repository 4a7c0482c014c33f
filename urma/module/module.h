/* The data path on liburma. */
#ifndef UBTOOLS_URMA_MODULE_H
#define UBTOOLS_URMA_MODULE_H

#include "base/buffer.h"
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
    urma_context_t *context;
    urma_jfce_t *jfce;
    urma_jfc_t *jfc;
    uint32_t free_completions;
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
/* Ends a queue's open work. */
void drain(struct urma_adapter *adapter, struct urma_queue *queue);

struct ubt_queue *open_queue(struct ubt_device *device, const struct ubt_queue_options *options,
                             struct ubt_card *card, struct ubt_error *error);
int connect_queue(struct ubt_queue *base, const struct ubt_card *card, struct ubt_error *error);
void close_queue(struct ubt_queue *base);

int post_work(struct ubt_queue *base, const struct ubt_work *work, struct ubt_error *error);
int post_receive(struct ubt_queue *base, uint64_t id, size_t offset, uint32_t length,
                 struct ubt_error *error);
int poll_device(struct ubt_device *device, struct ubt_completion *completions, int most,
                int64_t deadline, struct ubt_error *error);

#endif
