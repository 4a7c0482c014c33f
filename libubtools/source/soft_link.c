#include "source/soft_link.h"

#include <ubtools/parse.h>
#include <ubtools/soft.h>

#include "base/util.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_S = 10, STARTING_MS = 1000, RETRY_MS = 20 };

/* People start soft-ub in the background and a tool right after it. */
static bool connect_soon(int fd, const struct sockaddr_un *address)
{
    for (int waited = 0; connect(fd, (const struct sockaddr *)address, sizeof *address) < 0;
         waited += RETRY_MS)
        if ((errno != ENOENT && errno != ECONNREFUSED) || waited >= STARTING_MS ||
            poll(NULL, 0, RETRY_MS) < 0)
            return false;
    return true;
}

static int connect_to(struct soft_link *link, const char *path, struct ubt_error *error)
{
    struct sockaddr_un address;
    struct ucred owner;
    socklen_t size = sizeof owner;
    if (soft_socket_address(path, &address, error) < 0)
        return -1;
    link->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link->fd < 0 || !connect_soon(link->fd, &address) ||
        getsockopt(link->fd, SOL_SOCKET, SO_PEERCRED, &owner, &size) < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? ubt_fail(
                         error, UBT_ERR_NOT_FOUND,
                         "no soft-ub is running at %s; start one with 'soft-ub run ubmesh:rack'",
                         address.sun_path)
                   : ubt_fail_errno(error, address.sun_path);
    /* Anyone can make the usual socket in /tmp. */
    if (!path && owner.uid != geteuid())
        return ubt_fail(error, UBT_ERR_PERMISSION,
                        "%s is another user's; name it with soft@ if you trust it",
                        address.sun_path);
    return 0;
}

/* A fabric inside the process has no command line of its own. */
static int read_routing_variables(struct ubt_soft_options *options, struct ubt_error *error)
{
    const char *routing = secure_getenv("UBTOOLS_ROUTING");
    const char *lanes = secure_getenv("UBTOOLS_VIRTUAL_LANES");
    uint64_t count = 0;
    if (routing && *routing &&
        !ubt_value_named(ubt_soft_routing_names(), routing, &options->routing))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "UBTOOLS_ROUTING is '%.40s'; expected tables or all-paths", routing);
    if (lanes && *lanes && (!ubt_parse_number(lanes, &count) || count < 1 || count > 2))
        return ubt_fail(error, UBT_ERR_INVALID, "UBTOOLS_VIRTUAL_LANES is '%.40s'; expected 1 or 2",
                        lanes);
    options->virtual_lanes = (unsigned)count;
    return 0;
}

int link_open(struct soft_link *link, const char *topology, const char *socket,
              const struct ubt_source_options *options, struct ubt_error *error)
{
    *link = (struct soft_link){-1};
    if (!topology)
        return connect_to(link, socket, error);
    struct ubt_soft_options soft_options = {
        .topology = topology, .seed = options->seed, .columns = options->columns};
    if (read_routing_variables(&soft_options, error) < 0)
        return -1;
    link->soft = soft_new(&soft_options, error);
    if (!link->soft)
        return -1;
    return (link->session = session_new(link->soft)) ? 0 : ubt_fail_memory(error);
}

void link_close(struct soft_link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    session_free(link->session);
    soft_free(link->soft);
    free(link->request.data);
    free(link->reply.data);
}

struct buffer *link_begin(struct soft_link *link)
{
    link->request.size = 0;
    buffer_add(&link->request, &(struct soft_header){0}, sizeof(struct soft_header));
    return &link->request;
}

static int transfer(struct soft_link *link, uint8_t *bytes, size_t size, bool sending,
                    int64_t deadline, struct ubt_error *error)
{
    while (size) {
        ssize_t count =
            sending ? send(link->fd, bytes, size, MSG_NOSIGNAL) : read(link->fd, bytes, size);
        int64_t left = deadline - clock_ns(CLOCK_MONOTONIC);
        if (count > 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR) || left <= 0) {
            /* A late reply would be taken for the next request's. */
            shutdown(link->fd, SHUT_RDWR);
            return left <= 0 ? ubt_fail(error, UBT_ERR_IO,
                                        "soft-ub has not answered for %d seconds", PATIENCE_S)
                             : ubt_fail(error, UBT_ERR_IO, "soft-ub has gone away");
        } else {
            eager_poll(&link->eagerness, &(struct pollfd){link->fd, sending ? POLLOUT : POLLIN}, 1,
                       (int)(left / NS_PER_MS) + 1);
        }
    }
    return 0;
}

static int call_daemon(struct soft_link *link, struct ubt_error *error)
{
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_S * NS_PER_S;
    struct soft_header header;
    if (transfer(link, link->request.data, link->request.size, true, deadline, error) < 0 ||
        transfer(link, (uint8_t *)&header, sizeof header, false, deadline, error) < 0)
        return -1;
    if (header.size > LARGEST_REPLY || header.kind > UBT_ERR_IO)
        return ubt_fail(error, UBT_ERR_IO, "what answers on that socket is not soft-ub");
    buffer_add(&link->reply, &header, sizeof header);
    uint8_t *body = buffer_room(&link->reply, header.size);
    if (!body)
        return ubt_fail_memory(error);
    link->reply.size += header.size;
    return transfer(link, body, header.size, false, deadline, error);
}

int link_call(struct soft_link *link, enum request kind, struct reading_head *reply,
              struct ubt_error *error)
{
    struct soft_header header = {(uint32_t)(link->request.size - sizeof header), kind};
    if (link->request.failed)
        return ubt_fail_memory(error);
    memcpy(link->request.data, &header, sizeof header);
    link->reply.size = 0;
    if (link->session)
        session_serve(link->session, kind,
                      (struct reading_head){link->request.data + sizeof header, header.size},
                      &link->reply);
    else if (call_daemon(link, error) < 0)
        return -1;
    *reply = (struct reading_head){link->reply.data, link->reply.size};
    if (link->reply.failed || !take_bytes(reply, &header, sizeof header))
        return ubt_fail_memory(error);
    return header.kind ? ubt_fail(error, header.kind, "%.*s", (int)reply->left, reply->at) : 0;
}
