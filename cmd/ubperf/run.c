#include "ubperf/run.h"

#include "base/util.h"
#include "ubperf/messages.h"

#define WATCH_NS (10 * NS_PER_MS)
#define HEARTBEAT_NS (500 * NS_PER_MS)
enum { MOST_MESSAGES_AT_ONCE = 16 };

static void list_posted(const struct side *side, uint64_t *posted)
{
    for (size_t i = 0; i < side->count; i++)
        posted[i] = side->streams[i].posted;
}

static void take_failure(struct side *side, const char *failure)
{
    if (failure && *failure && !*side->meter.failure)
        snprintf(side->meter.failure, sizeof side->meter.failure, "on the other side, %.150s",
                 failure);
}

int run_both_sides(struct side *client, struct side *server, struct watcher watcher,
                   struct ubt_error *error)
{
    struct side *sides[] = {client, server};
    for (int64_t next_watch = 0; client->phase != FINISHED || server->phase != FINISHED;) {
        int64_t now = clock_ns(CLOCK_MONOTONIC);
        if (now >= next_watch && !watcher.watch(watcher.context, client, now, error))
            return -1;
        next_watch = now >= next_watch ? now + WATCH_NS : next_watch;
        server->stopping = client->stopping;
        if (step(sides, 2, now, error) < 0)
            return -1;
        take_failure(client, server->meter.failure);
        if (*client->meter.failure)
            return 0;
    }
    for (size_t i = 0; i < 2; i++) {
        uint64_t posted[MOST_STREAMS];
        list_posted(sides[1 - i], posted);
        if (settle_side(sides[i], posted, error) < 0)
            return -1;
    }
    take_failure(client, server->meter.failure);
    return 0;
}

struct talk {
    struct side *side;
    struct control *control;
    bool said_stop, said_done, heard_done, heard_failure;
    uint64_t peer_posted[MOST_STREAMS];
};

/* Once the peer is done, what it says next is for the caller. */
static int listen_to_peer(struct talk *talk, struct ubt_error *error)
{
    json_object *message;
    int heard = 0;
    for (int i = 0; i < MOST_MESSAGES_AT_ONCE && !talk->heard_failure &&
                    !(talk->heard_done && talk->said_done) &&
                    (heard = hear(talk->control, &message, error)) > 0;
         i++) {
        if (json_object_object_get(message, "stop"))
            talk->side->stopping = talk->said_stop = true;
        talk->heard_done |= read_posted(message, talk->peer_posted, talk->side->count);
        talk->heard_failure = get_text(message, "failure");
        take_failure(talk->side, get_text(message, "failure"));
        int status = check_refusal(message, error);
        json_object_put(message);
        if (status < 0)
            return -1;
    }
    return MIN(heard, 0);
}

static int keep_in_touch(struct talk *talk, int64_t now, struct ubt_error *error)
{
    struct control *control = talk->control;
    if (talk->side->stopping && !talk->said_stop)
        say(control, write_word("stop", NULL));
    talk->said_stop = talk->side->stopping;
    if (talk->side->phase == FINISHED && !talk->said_done) {
        uint64_t posted[MOST_STREAMS];
        list_posted(talk->side, posted);
        say(control, write_posted(posted, talk->side->count));
        talk->said_done = true;
    }
    if (now - control->said_ns > HEARTBEAT_NS)
        say(control, json_object_new_object());
    if (listen_to_peer(talk, error) < 0)
        return -1;
    return now - control->heard_ns < SILENCE_S * NS_PER_S
               ? 0
               : ubt_fail(error, UBT_ERR_TIMEOUT, "the other side has been silent for %d seconds",
                          SILENCE_S);
}

int run_one_side(struct side *side, struct control *control, struct watcher watcher,
                 struct ubt_error *error)
{
    struct talk talk = {side, control};
    for (int64_t next_watch = 0; !*side->meter.failure && !talk.heard_failure;) {
        int64_t now = side->polled_ns ? side->polled_ns : ubt_now(side->device);
        if (now >= next_watch) {
            if (!watcher.watch(watcher.context, side, now, error) ||
                keep_in_touch(&talk, now, error) < 0)
                return -1;
            next_watch = now + WATCH_NS;
            if (talk.said_done && talk.heard_done)
                return settle_side(side, talk.peer_posted, error);
        }
        if (step(&side, 1, now, error) < 0)
            return -1;
    }
    /* Work fails when the peer has died, which is another matter than a bad path. */
    if (!talk.heard_failure && listen_to_peer(&talk, error) < 0)
        return -1;
    if (!talk.heard_failure && clock_ns(CLOCK_MONOTONIC) - control->heard_ns > 4 * HEARTBEAT_NS)
        return ubt_fail(error, UBT_ERR_TIMEOUT, "the other side has fallen silent, and a %s",
                        side->meter.failure);
    if (!talk.heard_failure)
        say(control, write_word("failure", side->meter.failure));
    return 0;
}
