/*
 * The start of a control connection, in which a client is admitted or not:
 *
 *   client    {"ubperf": VERSION, "release": TEXT, "nonce": HEX}
 *   listener  {"ubperf": VERSION, "release": TEXT}, which admits it; or with "refused": TEXT; or
 *             with "challenge": HEX, and then
 *   client    {"proof": HEX}
 *   listener  as before, but without a challenge
 *
 * The first two members stay in every version, so that a mismatch can be named.
 */
#ifndef UBPERF_GREETING_H
#define UBPERF_GREETING_H

#include "ubperf/control.h"
#include "ubperf/key.h"

/* The client's part. `key` may be NULL. */
int greet_listener(struct control *control, GBytes *key, struct ubt_error *error);

/* One who has connected to a listener, and is not yet admitted. */
struct stranger {
    struct control control;
    int64_t since_ns;
    struct digits proof; /* that is awaited; empty before a challenge */
};

enum standing { UNDECIDED, ELIGIBLE, TURNED_AWAY };

/*
 * Answers what a stranger has said, and never waits. One who is eligible awaits answer_greeting().
 * One who is turned away has been told why, and `error` is set if the reason is worth a log line.
 */
enum standing hear_stranger(struct stranger *stranger, GBytes *key, struct ubt_error *error);
/* Admits, unless there is a `refusal`. */
void answer_greeting(struct control *control, const char *refusal);

#endif
