/* The TCP connection beside a test. */
#ifndef UBPERF_CONTROL_H
#define UBPERF_CONTROL_H

#include <ubtools/error.h>
#include <ubtools/ids.h>

#include "base/buffer.h"
#include "base/json.h"

enum { SILENCE_S = 5 };

struct control {
    int fd; /* negative if it is closed */
    struct ubt_address peer;
    struct buffer in;
    size_t scanned;        /* of `in`, without a line's end */
    bool takes_long_lines; /* which the descriptors of bonding devices need */
    uint64_t bytes_heard, bytes_said;
    int64_t heard_ns, said_ns;
};

/* Each of these two returns a socket. */
int listen_at(const struct ubt_address *address, uint16_t port, struct ubt_error *error);
/* `local` may have no family. */
int call_server(struct control *control, const struct ubt_address *local,
                const struct ubt_address *server, uint16_t port, struct ubt_error *error);
bool accept_client(struct control *control, int listener);
void hang_up(struct control *control);

/* Takes over the message. A failure shows at the next hearing. */
void say(struct control *control, json_object *message);
/* As say(), but never with more bytes in all than have been heard. */
void say_to_stranger(struct control *control, json_object *message);
/* Returns 1 with a message to put, 0 if none is there yet, or -1. */
int hear(struct control *control, json_object **message, struct ubt_error *error);
/* The next message that is not empty. */
json_object *await_message(struct control *control, int seconds, struct ubt_error *error);
/* Fails with the listener's words if the message is a refusal. */
int check_refusal(json_object *message, struct ubt_error *error);

#endif
