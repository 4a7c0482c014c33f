#include "ubperf/control.h"

#include "base/names.h"
#include "base/sockets.h"
#include "base/util.h"
#include "common/terminal.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum { LONGEST_LINE = 2 << 20, CHUNK = 1 << 16, BACKLOG = 64 };

static int fail_at(int fd, const struct ubt_address *address, uint16_t port, const char *hint,
                   struct ubt_error *error)
{
    ubt_fail(error, UBT_ERR_IO, "TCP port %u of %s: %s%s", port, address_text(address).text,
             g_strerror(errno == EINPROGRESS ? ETIMEDOUT : errno), hint);
    if (fd >= 0)
        close(fd);
    return -1;
}

int listen_at(const struct ubt_address *address, uint16_t port, struct ubt_error *error)
{
    union socket_address at = socket_address_of(address, port);
    int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        (address->family == UBT_IPV6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &at.any, sizeof at) < 0 || listen(fd, BACKLOG) < 0)
        return fail_at(fd, address, port, errno == EADDRINUSE ? "; --port picks another" : "",
                       error);
    return fd;
}

static bool begin(struct control *control, int fd, const struct ubt_address *peer)
{
    struct timeval patience = {SILENCE_S};
    *control = (struct control){fd, *peer, .heard_ns = clock_ns(CLOCK_MONOTONIC)};
    return fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0;
}

int call_server(struct control *control, const struct ubt_address *local,
                const struct ubt_address *server, uint16_t port, struct ubt_error *error)
{
    union socket_address to = socket_address_of(server, port);
    union socket_address from =
        socket_address_of(local ? local : &(struct ubt_address){.family = server->family}, 0);
    int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!begin(control, fd, server) || bind(fd, &from.any, sizeof from) < 0 ||
        connect(fd, &to.any, sizeof to) < 0)
        control->fd = fail_at(fd, server, port, "; is 'ubperf --listen' running there?", error);
    return control->fd;
}

bool accept_client(struct control *control, int listener)
{
    union socket_address from = {0};
    int fd = accept4(listener, &from.any, &(socklen_t){sizeof from}, SOCK_CLOEXEC);
    struct ubt_address peer = address_of_socket(&from);
    if (!begin(control, fd, &peer))
        hang_up(control);
    return control->fd >= 0;
}

void hang_up(struct control *control)
{
    if (control->fd >= 0)
        close(control->fd);
    free(control->in.data);
    *control = (struct control){-1};
}

static void say_at_most(struct control *control, json_object *message, uint64_t most)
{
    g_autofree char *line =
        g_strconcat(json_object_to_json_string_ext(message, JSON_FLAGS), "\n", NULL);
    size_t size = strlen(line);
    if (size <= most && send(control->fd, line, size, MSG_NOSIGNAL) != (ssize_t)size)
        shutdown(control->fd, SHUT_RDWR);
    control->said_ns = clock_ns(CLOCK_MONOTONIC);
    json_object_put(message);
}

void say(struct control *control, json_object *message)
{
    say_at_most(control, message, UINT64_MAX);
}

void say_to_stranger(struct control *control, json_object *message)
{
    say_at_most(control, message, control->bytes_heard);
}

int hear(struct control *control, json_object **message, struct ubt_error *error)
{
    struct buffer *in = &control->in;
    uint8_t *end = NULL;
    while (!in->size ||
           !(end = memchr(in->data + control->scanned, '\n', in->size - control->scanned))) {
        uint8_t *room =
            (control->scanned = in->size) < LONGEST_LINE ? buffer_room(in, CHUNK) : NULL;
        ssize_t count = room ? recv(control->fd, room, CHUNK, MSG_DONTWAIT) : 0;
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return 0;
        if (count <= 0)
            return ubt_fail(error, UBT_ERR_IO,
                            room ? "the other side has gone away"
                                 : "the other side's message is too long");
        in->size += (size_t)count;
        control->bytes_heard += (size_t)count;
    }
    *end = '\0';
    *message = json_tokener_parse((const char *)in->data);
    buffer_consume(in, (size_t)(end - in->data) + 1);
    control->scanned = 0;
    control->heard_ns = clock_ns(CLOCK_MONOTONIC);
    if (json_object_is_type(*message, json_type_object))
        return 1;
    json_object_put(*message);
    return ubt_fail(error, UBT_ERR_INVALID, "the other side is not ubperf");
}

json_object *await_message(struct control *control, int seconds, struct ubt_error *error)
{
    json_object *message = NULL;
    for (int64_t deadline = clock_ns(CLOCK_MONOTONIC) + seconds * NS_PER_S;
         clock_ns(CLOCK_MONOTONIC) < deadline;) {
        int heard = hear(control, &message, error);
        if (heard < 0 || (heard && json_object_object_length(message)))
            return heard < 0 ? NULL : message;
        if (heard)
            json_object_put(message);
        else if (poll(&(struct pollfd){control->fd, POLLIN}, 1, 100) < 0 && interrupted()) {
            ubt_fail(error, UBT_ERR_IO, "interrupted");
            return NULL;
        }
    }
    ubt_fail(error, UBT_ERR_TIMEOUT, "the other side has not answered for %d seconds", seconds);
    return NULL;
}
