/* Input: the firmware's replies in turn, each after a byte of failure and a byte of dwords. */
#include "support/fuzz.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>

struct rpc {
    uint32_t size, scope, request_bytes, reply_bytes;
    const uint32_t *request;
    uint8_t *reply;
};

static struct reading_head input;

int ioctl(int fd, unsigned long request, ...)
{
    (void)fd;
    va_list arguments;
    va_start(arguments, request);
    const struct rpc *rpc = va_arg(arguments, void *);
    va_end(arguments);
    const uint8_t *head = request == 0x9a01 ? skip_bytes(&input, 2) : NULL;
    if (!head || head[0] > 128) {
        errno = head ? head[0] - 128 : ENOTTY;
        return -1;
    }
    /* Counters lie deep in a reply, so a short input may be repeated to fill it. */
    size_t size = MIN((size_t)4 * head[1], input.left);
    const uint8_t *bytes = skip_bytes(&input, size);
    for (size_t at = 0; size && at < (head[0] & 1 ? rpc->reply_bytes : MIN(size, rpc->reply_bytes));
         at++)
        rpc->reply[at] = bytes[at % size];
    return 0;
}

/* The rate limit would only slow the search. */
int clock_nanosleep(clockid_t clock_id, int flags, const struct timespec *req, struct timespec *rem)
{
    (void)clock_id, (void)flags, (void)req, (void)rem;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const files[][2] = {
        {"sys/bus/ub/devices/00001/guid", "cc08-a000-0-2-000000-0000000000000001"},
        {"sys/bus/ub/devices/00001/port0/linkup", "1"},
        {"sys/bus/ub/devices/00001/port1/linkup", "1"},
        {"sys/bus/ub/devices/00001/port1/cna", "0x0001"},
        {"sys/class/fwctl/fwctl0/device/uevent", "DRIVER=ubase\nUB_ENTITY_NAME=00001"},
        {"dev/fwctl/fwctl0", ""}};
    static char name[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(files) && !*name; i++)
        put_file(files[i][0], files[i][1], strlen(files[i][1]));
    snprintf(name, sizeof name, "hw:%s", scratch_folder());
    input = (struct reading_head){data, size};
    exercise_source(name);
    return 0;
}
