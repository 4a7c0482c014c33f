/*
 * The owner binds its port for itself alone, so a second owner fails. Its group grows and shrinks
 * with the borrowers. Sockets are handed over through an abstract Unix socket, which belongs to the
 * network namespace as the port does. Both ends check the other's user, since whoever holds one of
 * the sockets could steer the packets of all.
 */
#include "transport/port_lending.h"

#include "base/names.h"
#include "base/util.h"
#include "transport/udp_port.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_S = 5, MOST_STALE_PACKETS = 1 << 16, PAUSE_US = 10000, MOST_TRIES = 20 };

struct port_lender {
    struct ubt_address address;
    uint16_t port;
    pthread_t thread;
    struct port_group group;
    struct pollfd
        watched[PORT_PLACES]; /* the Unix listener, and then each place's borrower or -1 */
};

union fd_message {
    struct cmsghdr header;
    uint8_t bytes[CMSG_SPACE(PORT_PLACES * sizeof(int))];
};

static socklen_t name_lender(const struct ubt_address *address, uint16_t port,
                             struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "ubtools/udp/%s/%u",
                          address_text(address).text, port);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool is_same_user(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static int resize(struct port_lender *lender, unsigned count)
{
    return resize_port_group(&lender->group, &lender->address, lender->port, count);
}

/* Only the last socket may go, so that the others keep their places. */
static void close_spare_sockets(struct port_lender *lender)
{
    unsigned count = lender->group.count;
    while (count > 1 && lender->watched[count - 1].fd < 0)
        count--;
    resize(lender, count);
}

/* Takes away what a socket's former borrower left. */
static void clean_socket(int fd)
{
    set_socket_option(fd, IPPROTO_UDP, UDP_GRO, 0);
    for (int i = 0; i < MOST_STALE_PACKETS; i++)
        if (recv(fd, NULL, 0, MSG_DONTWAIT) < 0)
            break;
}

/* Returns 0 if there is none to be had. */
static uint32_t find_free_place(struct port_lender *lender)
{
    for (uint32_t place = 1; place < lender->group.count; place++) {
        if (lender->watched[place].fd < 0) {
            clean_socket(lender->group.fds[place]);
            return place;
        }
    }
    if (lender->group.count == PORT_PLACES || resize(lender, lender->group.count + 1) < 0)
        return 0;
    return lender->group.count - 1;
}

static bool hand_over(int connection, const int *fds, uint32_t count)
{
    size_t size = count * sizeof *fds;
    union fd_message control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.bytes + CMSG_LEN(0), fds, size);
    struct iovec part = {.iov_base = &count, .iov_len = sizeof count};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = CMSG_SPACE(size)};
    return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void lend_socket(struct port_lender *lender)
{
    int connection = accept4(lender->watched[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0) {
        usleep(PAUSE_US); /* until there are descriptors again */
        return;
    }
    uint32_t place = is_same_user(connection) ? find_free_place(lender) : 0;
    if (place && hand_over(connection, lender->group.fds, place + 1))
        lender->watched[place].fd = connection;
    else
        close(connection);
}

static void *lend(void *context)
{
    struct port_lender *lender = context;
    for (;;) {
        if (poll(lender->watched, lender->group.count, -1) < 0)
            continue;
        if (lender->watched[0].revents & POLLHUP)
            return NULL;
        for (uint32_t place = 1; place < lender->group.count; place++) {
            if (lender->watched[place].revents) {
                close(lender->watched[place].fd);
                lender->watched[place].fd = -1;
            }
        }
        if (lender->watched[0].revents)
            lend_socket(lender);
        close_spare_sockets(lender);
    }
}

/* Signals are for the program's own threads. */
static int start_thread(struct port_lender *lender)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int status = pthread_create(&lender->thread, NULL, lend, lender);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    errno = status;
    return status ? -1 : 0;
}

static int prepare_lender(struct port_lender *lender)
{
    struct sockaddr_un name;
    socklen_t size = name_lender(&lender->address, lender->port, &name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    lender->watched[0].fd = fd;
    if (fd < 0 || bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, PORT_PLACES) < 0)
        return -1;
    /* A group first grows now, while there are no packets that could go astray. */
    return resize(lender, 2) < 0 ? -1 : resize(lender, 1);
}

struct port_lender *start_lending(int fd, const struct ubt_address *address, uint16_t port,
                                  struct ubt_error *error)
{
    struct port_lender *lender = malloc(sizeof *lender);
    if (!lender) {
        ubt_fail_memory(error);
        return NULL;
    }
    *lender = (struct port_lender){.address = *address, .port = port};
    begin_port_group(&lender->group, fd);
    for (size_t i = 0; i < PORT_PLACES; i++)
        lender->watched[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (prepare_lender(lender) == 0 && start_thread(lender) == 0)
        return lender;
    ubt_fail_errno(error, "offering the UDP port to this host's clients");
    if (lender->watched[0].fd >= 0)
        close(lender->watched[0].fd);
    free(lender);
    return NULL;
}

void stop_lending(struct port_lender *lender)
{
    if (!lender)
        return;
    shutdown(lender->watched[0].fd, SHUT_RDWR);
    pthread_join(lender->thread, NULL);
    for (uint32_t place = 0; place < lender->group.count; place++)
        if (lender->watched[place].fd >= 0)
            close(lender->watched[place].fd);
    close_port_group(&lender->group);
    free(lender);
}

int fail_port_in_use(const struct ubt_address *address, uint16_t port, struct ubt_error *error)
{
    return ubt_fail(error, UBT_ERR_INVALID,
                    "UDP port %u of %s is in use, and has only one owner; give another address or "
                    "port",
                    port, address_text(address).text);
}

/* Returns how many sockets came, of which the last is ours, or 0 unless all did. */
static uint32_t take_sockets(int connection, int *fds)
{
    uint32_t announced = 0;
    union fd_message control = {.bytes = {0}};
    struct iovec part = {.iov_base = &announced, .iov_len = sizeof announced};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control};
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) <= 0 ||
        control.header.cmsg_type != SCM_RIGHTS)
        return 0;
    size_t count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds;
    memcpy(fds, control.bytes + CMSG_LEN(0), count * sizeof *fds);
    if (count == announced && count > 1)
        return announced;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    return 0;
}

static int ask_lender(int connection, struct port_loan *loan, const struct ubt_address *address,
                      uint16_t port, struct ubt_error *error)
{
    struct sockaddr_un name;
    socklen_t size = name_lender(address, port, &name);
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    /* An owner that has only just bound its port needs a moment before it lends. */
    for (int tries = 1; connect(connection, (struct sockaddr *)&name, size) < 0; tries++) {
        if (errno != ECONNREFUSED || tries == MOST_TRIES)
            return fail_port_in_use(address, port, error);
        usleep(PAUSE_US);
    }
    if (!is_same_user(connection))
        return ubt_fail(error, UBT_ERR_PERMISSION,
                        "UDP port %u of %s is in use by another user's listener; run as that user, "
                        "or give another address or port",
                        port, address_text(address).text);
    uint32_t count = take_sockets(connection, loan->earlier_fds);
    if (!count)
        return ubt_fail(error, UBT_ERR_LIMIT,
                        "UDP port %u of %s is in use by a listener that is suspended, or has no "
                        "room for another client",
                        port, address_text(address).text);
    loan->place = count - 1;
    loan->connection = connection;
    return loan->earlier_fds[loan->place];
}

int borrow_port(struct port_loan *loan, const struct ubt_address *address, uint16_t port,
                struct ubt_error *error)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return ubt_fail_errno(error, "socket");
    int fd = ask_lender(connection, loan, address, port, error);
    if (fd < 0)
        close(connection);
    return fd;
}

void end_loan(struct port_loan *loan)
{
    if (!loan->place)
        return;
    for (uint32_t i = 0; i < loan->place; i++)
        close(loan->earlier_fds[i]);
    close(loan->connection);
    loan->place = 0;
}
