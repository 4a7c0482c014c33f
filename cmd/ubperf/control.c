#include "ubperf/control.h"

#include "base/names.h"
#include "base/sockets.h"
#include "base/util.h"
#include "common/reach.h"
#include "common/terminal.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum { CHUNK = 1 << 13, BACKLOG = 256 };
/* About twice what a test with the most flows needs. A parsed object takes a kilobyte. */
enum {
    LONGEST_LINE = 1 << 16,
    LONGEST_BONDING_LINE = 2 << 20,
    MOST_CONTAINERS = 256,
    MOST_VALUES = 4096,
    MOST_NESTING = 4,
};

static int fail_at(int fd, const struct ubt_address *address, uint16_t port, const char *hint,
                   struct ubt_error *error)
{
    ubt_fail(error, UBT_ERR_IO, "TCP port %u of %s: %s%s", port, address_text(address).text,
             g_strerror(errno), hint);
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
    int fd = connect_by_tcp(local, server, port, SILENCE_S);
    if (!begin(control, fd, server))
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
    if (size <= most) {
        control->bytes_said += size;
        if (send(control->fd, line, size, MSG_NOSIGNAL) != (ssize_t)size)
            shutdown(control->fd, SHUT_RDWR);
    }
    control->said_ns = clock_ns(CLOCK_MONOTONIC);
    json_object_put(message);
}

void say(struct control *control, json_object *message)
{
    say_at_most(control, message, UINT64_MAX);
}

void say_to_stranger(struct control *control, json_object *message)
{
    say_at_most(control, message,
                control->bytes_heard - MIN(control->bytes_said, control->bytes_heard));
}

/* NULL if it is no JSON, or far more than any message. It counts first, as parsing takes memory. */
static json_object *parse_line(const char *line, size_t length)
{
    size_t containers = 0, values = 0;
    for (size_t i = 0; i < length; i++) {
        containers += line[i] == '{' || line[i] == '[';
        values += line[i] == ',';
    }
    if (containers > MOST_CONTAINERS || values > MOST_VALUES)
        return NULL;
    json_tokener *tokener = json_tokener_new_ex(MOST_NESTING + 1);
    if (!tokener)
        return NULL;
    json_object *message = json_tokener_parse_ex(tokener, line, (int)length);
    json_tokener_free(tokener);
    return message;
}

static const uint8_t *find_line_end(struct control *control)
{
    const struct buffer *in = &control->in;
    size_t from = control->scanned;
    control->scanned = in->size;
    return from < in->size ? memchr(in->data + from, '\n', in->size - from) : NULL;
}

int hear(struct control *control, json_object **message, struct ubt_error *error)
{
    struct buffer *in = &control->in;
    size_t longest = control->takes_long_lines ? LONGEST_BONDING_LINE : LONGEST_LINE;
    const uint8_t *end;
    while (!(end = find_line_end(control))) {
        if (in->size >= longest)
            return ubt_fail(error, UBT_ERR_IO, "the other side's message is too long");
        uint8_t *room = buffer_room(in, CHUNK);
        if (!room)
            return ubt_fail_memory(error);
        ssize_t count = recv(control->fd, room, CHUNK, MSG_DONTWAIT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return 0;
        if (count <= 0)
            return ubt_fail(error, UBT_ERR_IO, "the other side has gone away");
        in->size += (size_t)count;
        control->bytes_heard += (size_t)count;
    }
    *message = parse_line((const char *)in->data, (size_t)(end - in->data));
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
    bool was_interrupted = interrupted();
    for (int64_t deadline = clock_ns(CLOCK_MONOTONIC) + seconds * NS_PER_S;
         clock_ns(CLOCK_MONOTONIC) < deadline;) {
        int heard = hear(control, &message, error);
        if (heard < 0 || (heard && json_object_object_length(message)))
            return heard < 0 ? NULL : message;
        if (heard)
            json_object_put(message);
        else
            poll(&(struct pollfd){.fd = control->fd, .events = POLLIN}, 1, 100);
        /* Only one thread gets a signal. After an earlier one, a client still awaits its result. */
        if (interrupted() && !was_interrupted) {
            ubt_fail(error, UBT_ERR_IO, "interrupted");
            return NULL;
        }
    }
    ubt_fail(error, UBT_ERR_TIMEOUT, "the other side has not answered for %d seconds", seconds);
    return NULL;
}

int check_refusal(json_object *message, struct ubt_error *error)
{
    const char *refusal = get_text(message, "refused");
    return refusal ? ubt_fail(error, UBT_ERR_INVALID, "the listener says: %s", refusal) : 0;
}
