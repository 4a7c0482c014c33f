/* Bus instances: listed in sysfs, and changed through /dev/unified_bus. */
#include <ubtools/parse.h>

#include "base/array.h"
#include "base/util.h"
#include "host/entities.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BUS_INSTANCE_IOCTL 0xc0285501

enum { MOST_INSTANCES = 1 << 16, MOST_RETRIES = 8, DYNAMIC = 2 };

/* The hex number after a label; UBT_UNKNOWN if there is none. */
static int32_t labelled(const char *line, const char *label)
{
    const char *start = strstr(line, label);
    char *end = NULL;
    unsigned long number = start ? strtoul(start + strlen(label), &end, 16) : 0;
    return !start || end == start + strlen(label) || number > INT32_MAX ? UBT_UNKNOWN
                                                                        : (int32_t)number;
}

static int add_instances(char *lines, struct ubt_fabric *fabric, struct ubt_error *error)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        struct ubt_instance instance = {.type = labelled(line, " type:"),
                                        .eid = labelled(line, " eid:"),
                                        .upi = labelled(line, " upi:")};
        *strchrnul(line, ' ') = '\0';
        if (strncmp(line, "guid:", 5) != 0 || !ubt_parse_guid(line + 5, &instance.guid))
            continue;
        struct ubt_instance *slot = PUSH(fabric->instances, fabric->instance_count);
        if (!slot)
            return ubt_fail_memory(error);
        *slot = instance;
    }
    return 0;
}

/* A saved copy of the tree would keep what is written to it. */
static bool is_served(const struct host *host)
{
    struct statfs status;
    return statfs(host->path, &status) == 0 && status.f_type == SYSFS_MAGIC;
}

/* A read shows 50. Root can set where the next one starts, but any process may use that up. */
int scan_instances(struct host *host, struct ubt_fabric *fabric, struct ubt_error *error)
{
    int32_t total = 0;
    fabric->instance_count = 0;
    at(host, BUS "/instance");
    for (int retries = 0; retries < MOST_RETRIES && fabric->instance_count < MOST_INSTANCES;) {
        char start[24];
        size_t before = fabric->instance_count;
        snprintf(start, sizeof start, "%zu", before);
        if (before && (!is_served(host) || write_attribute(host, start, NULL) < 0))
            break;
        char *lines = read_attribute(host);
        if (!lines) {
            report_trouble(host, fabric);
            return 0;
        }
        const char *first = strsep(&lines, "\n");
        total = labelled(first, "count ");
        if (labelled(first, "from ") == (int32_t)before && add_instances(lines, fabric, error) < 0)
            return -1;
        if ((int32_t)fabric->instance_count >= total)
            return 0;
        retries += fabric->instance_count == before;
    }
    ubt_add_gap(fabric, UBT_GAP_PERMISSION,
                "only %zu of %d bus instances could be listed; the rest need root",
                fabric->instance_count, total);
    return 0;
}

int change_instance(struct host *host, enum ubt_instance_change change,
                    struct ubt_instance *instance, struct ubt_guid entity, struct ubt_error *error)
{
    static const uint32_t sizes[] = {24, 16, 32, 32};
    uint64_t guids[] = {instance->guid.low, instance->guid.high, entity.low, entity.high};
    struct {
        uint32_t size, command;
        union {
            struct {
                uint8_t type, reserved;
                uint16_t upi;
                uint32_t eid;
                uint8_t guid[16];
            } create;
            uint8_t guids[32];
        };
    } request = {sizes[change], change, .guids = {0}};
    if (change == UBT_CREATE_INSTANCE) {
        request.create.type = DYNAMIC;
        request.create.upi = (uint16_t)instance->upi;
        request.create.eid = (uint32_t)instance->eid;
        memcpy(request.create.guid, guids, sizeof request.create.guid);
    } else {
        memcpy(request.guids, guids, request.size);
    }
    int fd = open_file(at(host, "/dev/unified_bus"), O_RDWR);
    if (fd < 0)
        return ubt_fail_errno(error, host->path);
    int status =
        ioctl(fd, BUS_INSTANCE_IOCTL, &request) == 0 ? 0
        : errno == EEXIST ? ubt_fail(error, UBT_ERR_INVALID, "that instance is there already")
        : errno == EBUSY
            ? ubt_fail(error, UBT_ERR_INVALID, "the instance is in use; unbind its entities first")
            : ubt_fail_errno(error, "the kernel refused");
    close(fd);
    if (change == UBT_CREATE_INSTANCE) {
        instance->upi = request.create.upi;
        instance->eid = (int32_t)request.create.eid;
    }
    return status;
}
