/* What all devices have in common, and loading the URMA module. */
#include "datapath/device.h"

#include "base/cores.h"
#include "base/util.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

/* Beside this library, wherever that is installed. */
void ubt_module_path(const char *name, char *path, size_t size)
{
    static const char anchor;
    Dl_info own;
    const char *library = dladdr(&anchor, &own) ? own.dli_fname : "";
    snprintf(path, size, "%.*subtools/%s", (int)(basename(library) - library), library, name);
}

static void *find_in_module(const char *name, struct ubt_error *error)
{
    char path[PATH_MAX];
    ubt_module_path("urma.so", path, sizeof path);
    if (access(path, F_OK) < 0) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED,
                 "moving data on hardware needs the URMA module: install UMDK's liburma and its "
                 "headers (umdk-urma-lib and umdk-urma-devel), and build ubtools again");
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    void *symbol = module ? dlsym(module, name) : NULL;
    if (!symbol)
        ubt_fail(error, UBT_ERR_UNSUPPORTED,
                 "the URMA module cannot be loaded; is umdk-urma-lib installed? %s", dlerror());
    if (module)
        dlclose(module);
    return symbol;
}

#define IN_MODULE(function, error)                                                                 \
    (__extension__(__typeof__(&(function))) find_in_module(#function, error))

int ubt_list_devices(ubt_device_visitor *visit, void *context, struct ubt_error *error)
{
    __typeof__(ubt_list_devices) *list = IN_MODULE(ubt_list_urma_devices, error);
    return list ? list(visit, context, error) : -1;
}

enum ubt_datapath ubt_datapath_of(const char *name)
{
    switch (ubt_parse_source_name(name).kind) {
    case UBT_SOURCE_HARDWARE:
        return UBT_DATAPATH_URMA;
    case UBT_SOURCE_UBOE:
        return UBT_DATAPATH_UDP;
    case UBT_SOURCE_DAEMON:
    case UBT_SOURCE_IN_PROCESS:
        return UBT_DATAPATH_FABRIC;
    case UBT_SOURCE_FILE:
        break;
    }
    return UBT_DATAPATH_NONE;
}

struct ubt_device *ubt_device_open(const struct ubt_device_options *options,
                                   struct ubt_error *error)
{
    bool is_hardware = !options->fabric && ubt_datapath_of(options->name) == UBT_DATAPATH_URMA;
    device_opener *opener =
        is_hardware ? IN_MODULE(ubt_open_urma_device, error) : open_software_device;
    return opener ? opener(options, error) : NULL;
}

struct ubt_device *ubt_device_open_sibling(struct ubt_device *device, struct ubt_error *error)
{
    unsigned cores = usable_cores();
    if (!device->ops->open_sibling || device->parent) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED, "%s can have no sibling", device->facts.name);
        return NULL;
    }
    if (device->sibling_count + 1 >= cores) {
        ubt_fail(error, UBT_ERR_LIMIT, "there is a device for each of the %u cores", cores);
        return NULL;
    }
    struct ubt_device *sibling = device->ops->open_sibling(device, cores, error);
    if (sibling) {
        sibling->parent = device;
        device->sibling_count++;
    }
    return sibling;
}

void ubt_device_close(struct ubt_device *device)
{
    if (!device)
        return;
    if (device->parent)
        device->parent->sibling_count--;
    device->ops->close(device);
}

const struct ubt_device_facts *ubt_device_facts(const struct ubt_device *device)
{
    return &device->facts;
}

int64_t ubt_now(struct ubt_device *device)
{
    return device->ops->now(device);
}

int ubt_poll(struct ubt_device *device, struct ubt_completion *completions, int most,
             int64_t deadline, struct ubt_error *error)
{
    return device->ops->poll(device, completions, most, deadline, error);
}

struct ubt_queue *ubt_queue_open(struct ubt_device *device, const struct ubt_queue_options *options,
                                 struct ubt_queue_descriptor *descriptor, struct ubt_error *error)
{
    *descriptor = (struct ubt_queue_descriptor){0};
    return device->ops->open_queue(device, options, descriptor, error);
}

int ubt_queue_connect(struct ubt_queue *queue, const struct ubt_queue_descriptor *peer,
                      struct ubt_error *error)
{
    return queue->device->ops->connect(queue, peer, error);
}

void ubt_queue_close(struct ubt_queue *queue)
{
    if (queue)
        queue->device->ops->close_queue(queue);
}

uint64_t ubt_queue_retransmitted(const struct ubt_queue *queue)
{
    return queue->device->ops->retransmitted ? queue->device->ops->retransmitted(queue) : 0;
}

void ubt_queue_bonding(const struct ubt_queue *queue, struct ubt_bonding *bonding)
{
    *bonding = (struct ubt_bonding){0};
    if (queue->device->ops->bonding)
        queue->device->ops->bonding(queue, bonding);
}

uint32_t ubt_largest_work(const struct ubt_device *device, enum ubt_op op,
                          enum ubt_transport transport)
{
    return device->ops->largest_work ? device->ops->largest_work(device, op, transport)
                                     : UINT32_MAX;
}

static int check_bounds(const struct ubt_queue *queue, size_t offset, uint32_t length,
                        struct ubt_error *error)
{
    return offset <= queue->options.size && length <= queue->options.size - offset
               ? 0
               : ubt_fail(error, UBT_ERR_INVALID, "the buffer lies outside the queue's memory");
}

int ubt_post(struct ubt_queue *queue, const struct ubt_work *work, struct ubt_error *error)
{
    if (work->op == UBT_FETCH_ADD && work->length != sizeof(uint64_t))
        return ubt_fail(error, UBT_ERR_INVALID, "an atomic operation has 8 bytes");
    return check_bounds(queue, work->local, work->length, error) < 0
               ? -1
               : queue->device->ops->post(queue, work, error);
}

int ubt_post_receive(struct ubt_queue *queue, uint64_t id, size_t offset, uint32_t length,
                     struct ubt_error *error)
{
    return check_bounds(queue, offset, length, error) < 0
               ? -1
               : queue->device->ops->post_receive(queue, id, offset, length, error);
}

const char *ubt_outcome_name(unsigned outcome)
{
    static const char *const names[] = {"success",
                                        "unsupported opcode",
                                        "local length error",
                                        "local operation error",
                                        "local access error",
                                        "remote response length error",
                                        "remote unsupported request",
                                        "remote operation error",
                                        "remote access abort",
                                        "ack timeout",
                                        "receiver not ready, retries exhausted",
                                        "flushed",
                                        "suspend done",
                                        "flush done",
                                        "unhandled",
                                        "local data poison",
                                        "remote data poison"};
    return outcome < COUNT_OF(names) ? names[outcome] : "unknown status";
}
