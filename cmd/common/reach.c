#include "common/reach.h"

#include <ubtools/echo.h>

#include "base/sockets.h"
#include "base/util.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { TRIES = 25 };
/* In both directions, so that a path that drops large packets still carries the handshake. */
enum { TCP_SEGMENT_BYTES = 1024 };
#define GAP_NS (20 * NS_PER_MS)

static void note_fate(void *context, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    (void)number;
    (void)rtt_ns;
    bool *has_returned = context;
    *has_returned |= fate == UBT_ECHO_ANSWERED;
}

bool echo_returns(struct ubt_device *device, const struct ubt_address *peer, uint32_t size)
{
    bool has_returned = false;
    struct ubt_echo_options options = {.local = ubt_device_facts(device)->address,
                                       .peer = *peer,
                                       .size = size,
                                       .timeout_ns = TRIES * GAP_NS,
                                       .on_fate = note_fate,
                                       .context = &has_returned};
    struct ubt_echo *echo = ubt_echo_open(device, &options, NULL);
    int status = echo ? 0 : -1;
    for (int try = 0; try < TRIES && status == 0 && !has_returned; try++) {
        int64_t until = ubt_now(device) + GAP_NS;
        if (ubt_echo_has_room(echo))
            status = ubt_echo_send(echo, NULL);
        while (status == 0 && !has_returned && ubt_now(device) < until)
            status = ubt_echo_wait(echo, until - ubt_now(device), NULL);
    }
    ubt_echo_close(echo);
    return has_returned;
}

int connect_by_tcp(const struct ubt_address *local, const struct ubt_address *peer, uint16_t port,
                   int seconds)
{
    struct timeval patience = {.tv_sec = seconds};
    union socket_address from = socket_address_of(local, 0);
    union socket_address to = socket_address_of(peer, port);
    int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){TCP_SEGMENT_BYTES}, sizeof(int)) == 0 &&
        (!local->family || bind(fd, &from.any, sizeof from) == 0) &&
        connect(fd, &to.any, sizeof to) == 0)
        return fd;
    int reason = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    errno = reason;
    return -1;
}
