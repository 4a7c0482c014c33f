/* What each kind of device provides. The URMA module is built against this. */
#ifndef UBTOOLS_DATAPATH_DEVICE_H
#define UBTOOLS_DATAPATH_DEVICE_H

#include <ubtools/datapath.h>

struct device_ops {
    void (*close)(struct ubt_device *device);
    int64_t (*now)(struct ubt_device *device);
    int (*poll)(struct ubt_device *device, struct ubt_completion *completions, int most,
                int64_t deadline, struct ubt_error *error);
    struct ubt_queue *(*open_queue)(struct ubt_device *device,
                                    const struct ubt_queue_options *options,
                                    struct ubt_queue_descriptor *descriptor,
                                    struct ubt_error *error);
    int (*connect)(struct ubt_queue *queue, const struct ubt_queue_descriptor *peer,
                   struct ubt_error *error);
    void (*close_queue)(struct ubt_queue *queue);
    int (*post)(struct ubt_queue *queue, const struct ubt_work *work, struct ubt_error *error);
    int (*post_receive)(struct ubt_queue *queue, uint64_t id, size_t offset, uint32_t length,
                        struct ubt_error *error);
    uint64_t (*retransmitted)(const struct ubt_queue *queue);
    /* These may be NULL, as may the one above. */
    struct ubt_device *(*open_sibling)(struct ubt_device *device, unsigned most,
                                       struct ubt_error *error);
    uint32_t (*largest_work)(const struct ubt_device *device, enum ubt_op op,
                             enum ubt_transport transport);
    void (*bonding)(const struct ubt_queue *queue, struct ubt_bonding *bonding);
    /* Gives a connected UBT_DATAGRAM queue other ends, or another flow. */
    void (*redirect)(struct ubt_queue *queue, const struct ubt_address *local,
                     const struct ubt_address *peer, uint32_t flow);
};

/* These two are the first members of each kind's own. */
struct ubt_device {
    const struct device_ops *ops;
    struct ubt_device_facts facts;
    struct ubt_device *parent; /* of a sibling */
    unsigned sibling_count;
};

struct ubt_queue {
    struct ubt_device *device;
    struct ubt_queue_options options;
};

typedef struct ubt_device *device_opener(const struct ubt_device_options *options,
                                         struct ubt_error *error);
device_opener open_software_device;
/* What the module exports. */
__attribute__((visibility("default"))) device_opener ubt_open_urma_device;
__attribute__((visibility("default"))) __typeof__(ubt_list_devices) ubt_list_urma_devices;

struct wire;
struct wire *open_soft_wire(struct ubt_source *source, struct ubt_error *error);

#endif
