/* --listen: this thread admits clients and never waits for one. Each then gets its own thread. */
#include "base/names.h"
#include "base/util.h"
#include "ubperf/greeting.h"
#include "ubperf/session.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

/* For clients, and again for strangers. */
enum { PLACES = 64, PLACES_AN_ADDRESS = 16 };
enum { IDLE_MS = 50 };

struct client {
    GThread *thread; /* NULL if the place is free */
    atomic_bool is_done;
    struct service *service;
    struct ubt_address address;
    struct control control;
};

struct server {
    struct service service;
    GBytes *key;
    int listener;
    struct stranger strangers[PLACES];
    struct client clients[PLACES];
};

static void *answer_echoes(void *context)
{
    struct ubt_device *device = context;
    struct ubt_completion none;
    /* A failure here comes from some stranger's echo, and is no reason to stop. */
    while (!interrupted())
        ubt_poll(device, &none, 1, ubt_now(device) + IDLE_MS * NS_PER_MS, NULL);
    return NULL;
}

static void *run_session(void *context)
{
    struct client *client = context;
    serve_client(client->service, &client->control);
    hang_up(&client->control);
    client->is_done = true;
    return NULL;
}

static void join_client(struct client *client)
{
    if (client->thread)
        g_thread_join(g_steal_pointer(&client->thread));
}

/* Takes over the connection, or returns why not. */
static const char *admit(struct server *server, struct control *control)
{
    struct client *place = NULL;
    size_t from_there = 0;
    for (struct client *each = server->clients; each < server->clients + PLACES; each++) {
        if (!each->thread)
            place = each;
        else
            from_there += ubt_address_equal(&each->address, &control->peer);
    }
    if (from_there >= PLACES_AN_ADDRESS)
        return "too many clients from this address";
    if (!place)
        return "too many clients";
    answer_greeting(control, NULL);
    place->is_done = false;
    place->service = &server->service;
    place->address = control->peer;
    place->control = *control;
    place->thread = g_thread_try_new("client", run_session, place, NULL);
    if (!place->thread)
        return "no thread is left";
    *control = (struct control){.fd = -1};
    return NULL;
}

static void attend_stranger(struct server *server, struct stranger *stranger)
{
    struct control *control = &stranger->control;
    struct ubt_error error = {0};
    enum standing standing = hear_stranger(stranger, server->key, &error);
    const char *refusal = standing == ELIGIBLE ? admit(server, control) : NULL;
    if (refusal)
        answer_greeting(control, refusal);
    if (refusal || error.code)
        complain("%s: %s", address_text(&control->peer).text, refusal ? refusal : error.message);
    if (standing != UNDECIDED ||
        clock_ns(CLOCK_MONOTONIC) - stranger->since_ns > SILENCE_S * NS_PER_S)
        hang_up(control);
}

/* The oldest stranger gives way, so that those who say nothing keep nobody out. */
static struct stranger *find_place(struct server *server, const struct ubt_address *address)
{
    struct stranger *vacant = NULL, *oldest = server->strangers, *oldest_from_there = NULL;
    size_t from_there = 0;
    for (struct stranger *each = server->strangers; each < server->strangers + PLACES; each++) {
        if (each->control.fd < 0) {
            vacant = each;
            continue;
        }
        if (each->since_ns < oldest->since_ns)
            oldest = each;
        if (!ubt_address_equal(&each->control.peer, address))
            continue;
        from_there++;
        if (!oldest_from_there || each->since_ns < oldest_from_there->since_ns)
            oldest_from_there = each;
    }
    if (from_there >= PLACES_AN_ADDRESS)
        return oldest_from_there;
    return vacant ? vacant : oldest;
}

/* One newcomer a round, so that each is heard before later ones can push it out. */
static void attend(struct server *server)
{
    struct pollfd watched[PLACES + 1] = {[PLACES] = {.fd = server->listener, .events = POLLIN}};
    for (size_t i = 0; i < PLACES; i++)
        watched[i] = (struct pollfd){.fd = server->strangers[i].control.fd, .events = POLLIN};
    poll(watched, COUNT_OF(watched), IDLE_MS);
    for (size_t i = 0; i < PLACES; i++)
        if (server->clients[i].is_done)
            join_client(&server->clients[i]);
    for (size_t i = 0; i < PLACES; i++)
        if (server->strangers[i].control.fd >= 0)
            attend_stranger(server, &server->strangers[i]);
    struct control newcomer;
    if (!watched[PLACES].revents || !accept_client(&newcomer, server->listener))
        return;
    struct stranger *place = find_place(server, &newcomer.peer);
    hang_up(&place->control);
    *place = (struct stranger){.control = newcomer, .since_ns = clock_ns(CLOCK_MONOTONIC)};
}

/* Many clients take more than the usual 1,024 descriptors. */
static void allow_many_sockets(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int run_server(const struct settings *settings, const struct ends *ends,
               const struct ubt_address *address)
{
    g_autoptr(GBytes) key = settings->key_path ? read_key(settings->key_path) : NULL;
    if (settings->key_path && !key)
        return EXIT_TROUBLE;
    struct ubt_error error;
    struct server server = {.service = {.settings = settings, .ends = ends},
                            .key = key,
                            .listener = listen_at(address, port_of(settings), &error)};
    if (server.listener < 0)
        return fail_with(&error);
    allow_many_sockets();
    g_mutex_init(&server.service.lock);
    g_cond_init(&server.service.memory_freed);
    for (size_t i = 0; i < PLACES; i++)
        server.strangers[i].control.fd = -1;
    /* On hardware the kernel answers. */
    GThread *echo = ends->datapath == UBT_DATAPATH_UDP
                        ? g_thread_new("echo", answer_echoes, ends->device)
                        : NULL;
    announce_listener(settings->ends.source.json, address_text(address).text);
    while (!interrupted())
        attend(&server);
    close(server.listener);
    for (size_t i = 0; i < PLACES; i++) {
        hang_up(&server.strangers[i].control);
        join_client(&server.clients[i]);
    }
    if (echo)
        g_thread_join(echo);
    g_cond_clear(&server.service.memory_freed);
    g_mutex_clear(&server.service.lock);
    return EXIT_FINE;
}
