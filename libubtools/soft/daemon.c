/* The socket. No client is ever waited for, so none can hold up another. */
#include <ubtools/soft.h>

#include "soft/eager_poll.h"
#include "soft/model.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CLIENTS = 512, IDLE_MS = 200, CHUNK = 1 << 16 };

struct client {
    struct soft_session *session;
    struct buffer in, out;
    size_t sent;
    int64_t active_ns;
};

struct ubt_soft_daemon {
    struct soft *soft;
    struct sockaddr_un address;
    ino_t inode; /* of the socket, once it is ours */
    struct eagerness eagerness;
    size_t count;
    struct pollfd polled[1 + MOST_CLIENTS]; /* the listener, then the clients */
    struct client clients[1 + MOST_CLIENTS];
};

int soft_socket_address(const char *path, struct sockaddr_un *address, struct ubt_error *error)
{
    const char *folder = secure_getenv("XDG_RUNTIME_DIR");
    size_t room = sizeof address->sun_path - 1; /* one more is for the name that it is made under */
    *address = (struct sockaddr_un){AF_UNIX};
    int length = path ? snprintf(address->sun_path, room, "%s", path)
                 : folder && *folder
                     ? snprintf(address->sun_path, room, "%s/soft-ub.sock", folder)
                     : snprintf(address->sun_path, room, "/tmp/soft-ub-%u.sock", geteuid());
    if (length <= 0 || (size_t)length >= room)
        return ubt_fail(error, UBT_ERR_INVALID, "a socket's path has 1 to %zu bytes", room - 1);
    return 0;
}

/* Only a socket that nobody listens on is removed. */
static int clear_place(const struct sockaddr_un *address, struct ubt_error *error)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return ubt_fail(error, UBT_ERR_INVALID, "%s is there already, and is no socket",
                        address->sun_path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale = connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
                 errno == ECONNREFUSED;
    close(probe);
    if (!stale) {
        ubt_fail(error, UBT_ERR_INVALID, "%s is in use", address->sun_path);
        return ubt_offer_remedy(error, UBT_REMEDY_OTHER_SOCKET);
    }
    return unlink(address->sun_path) < 0 ? ubt_fail_errno(error, address->sun_path) : 0;
}

/* Under another name first, so that whoever finds the socket can connect to it. */
static int publish(struct ubt_soft_daemon *daemon, struct ubt_error *error)
{
    const char *path = daemon->address.sun_path;
    struct sockaddr_un draft = daemon->address;
    struct stat status = {0};
    draft.sun_path[strlen(path)] = '~';
    if (clear_place(&draft, error) < 0)
        return -1;
    int fd = daemon->polled[0].fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (const struct sockaddr *)&draft, sizeof draft) < 0)
        return ubt_fail_errno(error, path);
    int result = listen(fd, SOMAXCONN) < 0 || stat(draft.sun_path, &status) < 0 ||
                         link(draft.sun_path, path) < 0
                     ? ubt_fail_errno(error, path)
                     : 0;
    unlink(draft.sun_path);
    if (result == 0)
        daemon->inode = status.st_ino;
    return result;
}

struct ubt_soft_daemon *ubt_soft_start(const struct ubt_soft_options *options,
                                       struct ubt_error *error)
{
    struct ubt_soft_daemon *daemon = calloc(1, sizeof *daemon);
    if (!daemon) {
        ubt_fail_memory(error);
        return NULL;
    }
    daemon->polled[0] = (struct pollfd){-1, POLLIN};
    daemon->count = 1;
    if (soft_socket_address(options->socket, &daemon->address, error) == 0 &&
        (daemon->soft = soft_new(options, error)) && clear_place(&daemon->address, error) == 0 &&
        (!options->capture || ((daemon->soft->capture = ubt_capture_create(
                                    options->capture, UBT_LINK_EXPORTED_PDU, error)) &&
                               ubt_capture_flush(daemon->soft->capture, error) == 0)) &&
        publish(daemon, error) == 0)
        return daemon;
    ubt_soft_stop(daemon, NULL);
    return NULL;
}

static void dismiss(struct ubt_soft_daemon *daemon, size_t index)
{
    struct client *client = &daemon->clients[index];
    close(daemon->polled[index].fd);
    session_free(client->session);
    free(client->in.data);
    free(client->out.data);
    daemon->count--;
    *client = daemon->clients[daemon->count];
    daemon->polled[index] = daemon->polled[daemon->count];
}

/* When there is no room, the client that has been silent longest makes it. */
static void dismiss_idlest(struct ubt_soft_daemon *daemon)
{
    size_t idlest = 1;
    for (size_t i = 2; i < daemon->count; i++)
        if (daemon->clients[i].active_ns < daemon->clients[idlest].active_ns)
            idlest = i;
    if (daemon->count > 1)
        dismiss(daemon, idlest);
}

static void admit(struct ubt_soft_daemon *daemon)
{
    int fd = accept4(daemon->polled[0].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if ((fd < 0 && errno == EMFILE) || (fd >= 0 && daemon->count > MOST_CLIENTS))
        dismiss_idlest(daemon);
    struct soft_session *session = fd < 0 ? NULL : session_new(daemon->soft);
    if (!session) {
        if (fd >= 0)
            close(fd);
        return;
    }
    daemon->polled[daemon->count] = (struct pollfd){fd, POLLIN};
    daemon->clients[daemon->count++] = (struct client){session};
}

static bool would_block(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Reads no further than the request in hand. Returns false if the client is to go. */
static bool listen_to(struct ubt_soft_daemon *daemon, struct client *client, int fd)
{
    struct soft_header header = {0};
    for (;;) {
        if (client->in.size >= sizeof header)
            memcpy(&header, client->in.data, sizeof header);
        if (header.size > LARGEST_REQUEST ||
            (client->in.size >= sizeof header &&
             header.kind - SOFT_HELLO > SOFT_LAST_REQUEST - SOFT_HELLO))
            return false;
        size_t wanted = MIN(sizeof header + header.size - client->in.size, CHUNK);
        if (!wanted)
            break;
        uint8_t *room = buffer_room(&client->in, wanted);
        ssize_t count = room ? read(fd, room, wanted) : 0;
        if (count <= 0)
            return would_block(count);
        client->in.size += (size_t)count;
    }
    struct soft *soft = daemon->soft;
    session_serve(client->session, header.kind,
                  (struct reading_head){client->in.data + sizeof header, header.size},
                  &client->out);
    client->in.size = 0;
    client->active_ns = soft->now;
    /* Before the reply, so that a tool that has ended finds its packets in the file. */
    if (soft->capture && header.kind == SOFT_PACKETS && !soft->capture_error.code)
        ubt_capture_flush(soft->capture, &soft->capture_error);
    return !client->out.failed;
}

static bool attend(struct ubt_soft_daemon *daemon, struct client *client, struct pollfd *polled)
{
    if (!client->out.size && !listen_to(daemon, client, polled->fd))
        return false;
    if (client->out.size) {
        ssize_t count = send(polled->fd, client->out.data + client->sent,
                             client->out.size - client->sent, MSG_NOSIGNAL);
        if (count < 0 && !would_block(count))
            return false;
        if ((client->sent += (size_t)MAX(count, 0)) == client->out.size)
            client->sent = client->out.size = 0;
    }
    polled->events = client->out.size ? POLLOUT : POLLIN;
    return true;
}

int ubt_soft_serve(struct ubt_soft_daemon *daemon, struct ubt_error *error)
{
    struct soft *soft = daemon->soft;
    int ready = eager_poll(&daemon->eagerness, daemon->polled, daemon->count,
                           soft->load.pending ? 0 : IDLE_MS);
    if (ready < 0)
        return errno == EINTR ? 0 : ubt_fail_errno(error, "poll");
    for (size_t i = daemon->count; --i;)
        if (daemon->polled[i].revents && !attend(daemon, &daemon->clients[i], &daemon->polled[i]))
            dismiss(daemon, i);
    if (daemon->polled[0].revents)
        admit(daemon);
    /* Clients come first: the load gets a slice of time when they pause, and a few a second if not.
     */
    soft_tick(soft);
    update_shares(soft);
    if (!ready || soft->now - soft->load.advanced_ns > IDLE_MS * NS_PER_MS) {
        advance_load(soft);
        soft->load.advanced_ns = soft->now;
    }
    return soft->capture_error.code
               ? ubt_fail(error, soft->capture_error.code, "%s", soft->capture_error.message)
               : 0;
}

int ubt_soft_stop(struct ubt_soft_daemon *daemon, struct ubt_error *error)
{
    struct stat status;
    if (daemon->inode && lstat(daemon->address.sun_path, &status) == 0 &&
        status.st_ino == daemon->inode)
        unlink(daemon->address.sun_path);
    while (daemon->count > 1)
        dismiss(daemon, 1);
    if (daemon->polled[0].fd >= 0)
        close(daemon->polled[0].fd);
    int result = daemon->soft ? ubt_capture_finish(daemon->soft->capture, error) : 0;
    soft_free(daemon->soft);
    free(daemon);
    return result;
}

struct ubt_soft_summary ubt_soft_summary(const struct ubt_soft_daemon *daemon)
{
    return (struct ubt_soft_summary){daemon->soft->plan->node_count, daemon->soft->cable_count,
                                     daemon->address.sun_path};
}
