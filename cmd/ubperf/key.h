/* --key: showing that one has the listener's key, without sending it. */
#ifndef UBPERF_KEY_H
#define UBPERF_KEY_H

#include <glib.h>
#include <stdbool.h>

/* The file's bytes, without a BOM and without white space at the end. NULL after a complaint. */
GBytes *read_key(const char *path);

/* Random bytes, or an HMAC-SHA256, in hexadecimal. */
struct digits {
    char text[65];
};

struct digits new_nonce(void);
/* Each side gives a nonce, so neither chooses alone what is signed. */
struct digits prove_key(GBytes *key, const char *client_nonce, const char *listener_nonce);
/* Takes the same time wherever they differ. `given` may be NULL. */
bool is_same_proof(const struct digits *expected, const char *given);

#endif
