/*
 * Asking for the echo on jetty 5, which openEuler's kernel and our endpoint answer alike. A request
 * is never resent, and its reply counts only if the payload is right and it comes in time.
 *
 * A function that fails returns -1 or NULL and fills in `error`, which may be NULL.
 */
#ifndef UBTOOLS_ECHO_H
#define UBTOOLS_ECHO_H

#include <ubtools/datapath.h>

UBT_BEGIN_DECLS

/* What became of a request. One that was lost or answered may later be late or a duplicate too. */
enum ubt_echo_fate {
    UBT_ECHO_AWAITED,
    UBT_ECHO_ANSWERED,
    UBT_ECHO_CORRUPTED,
    UBT_ECHO_DUPLICATE,
    UBT_ECHO_LATE,
    UBT_ECHO_LOST,
};

struct ubt_echo_options {
    struct ubt_address local, peer;
    uint32_t size; /* of the payload, up to UBT_LARGEST_ECHO */
    int64_t timeout_ns;
    /* Called from ubt_echo_wait(). Requests count from 1. */
    void (*on_fate)(void *context, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns);
    void *context;
};

struct ubt_echo;

/*
 * Opens a queue on the device and connects it to the peer's echo, which on hardware can take a
 * tenth of a second. It sends nothing. The caller closes it with ubt_echo_close().
 */
struct ubt_echo *ubt_echo_open(struct ubt_device *device, const struct ubt_echo_options *options,
                               struct ubt_error *error);
/* Frees an echo, and forgets the requests that are still open. NULL is allowed. */
void ubt_echo_close(struct ubt_echo *echo);

/* Whether another request may be sent now. If not, wait. */
bool ubt_echo_has_room(const struct ubt_echo *echo);
/* Whether any request is neither answered nor lost yet. */
bool ubt_echo_is_waiting(const struct ubt_echo *echo);
/* Whether the device has failed a send or a receive, so that the fault is its own or the path's. */
bool ubt_echo_has_failed(const struct ubt_echo *echo);

/* Posts one request, and does not wait. */
int ubt_echo_send(struct ubt_echo *echo, struct ubt_error *error);
/*
 * Polls the device for `ns` by its clock, or until something happens, and reports each fate that
 * became known. The echo must have the device's only queue.
 */
int ubt_echo_wait(struct ubt_echo *echo, int64_t ns, struct ubt_error *error);

UBT_END_DECLS

#endif
