#include "common/reach.h"

#include "base/sockets.h"
#include "base/util.h"
#include "common/ends.h"

#include <unistd.h>

enum { TRIES = 25 };
#define GAP_NS (20 * NS_PER_MS)

static bool ask_for_echo(struct ubt_device *device, struct ubt_queue *queue, uint32_t size)
{
    for (uint64_t number = 1; number <= TRIES; number++) {
        struct ubt_work work = {
            .op = UBT_SEND, .length = size, .immediate = number, .has_immediate = true};
        if (ubt_post(queue, &work, NULL) < 0)
            return false;
        for (int64_t until = ubt_now(device) + GAP_NS; ubt_now(device) < until;) {
            struct ubt_completion completion;
            int count = ubt_poll(device, &completion, 1, until, NULL);
            if (count < 0)
                return false;
            if (count && completion.is_receive)
                return completion.length == size;
        }
    }
    return false;
}

bool echo_returns(struct ubt_device *device, const struct ubt_address *peer, uint32_t size)
{
    struct ubt_queue_options options = {.transport = UBT_DATAGRAM,
                                        .depth = TRIES,
                                        .receive_depth = 1,
                                        .memory = queue_memory((size_t)2 * size),
                                        .size = (size_t)2 * size,
                                        .local = ubt_device_facts(device)->address,
                                        .peer = *peer};
    struct ubt_queue_descriptor own, responder = {.address = *peer, .jetty = UBT_ECHO_JETTY};
    struct ubt_queue *queue = options.memory ? ubt_queue_open(device, &options, &own, NULL) : NULL;
    bool returns = queue && ubt_post_receive(queue, 0, size, size, NULL) == 0 &&
                   ubt_queue_connect(queue, &responder, NULL) == 0 &&
                   ask_for_echo(device, queue, size);
    ubt_queue_close(queue);
    free(options.memory);
    return returns;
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
        (!local->family || bind(fd, &from.any, sizeof from) == 0) &&
        connect(fd, &to.any, sizeof to) == 0)
        return fd;
    int reason = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    errno = reason;
    return -1;
}
