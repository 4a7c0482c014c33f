/*
 * Waiting on soft-ub's socket. A look at a fabric takes thousands of short calls, and waking a
 * sleeping core can take longer than the call itself. Not installed.
 */
#ifndef UBTOOLS_SOFT_EAGER_POLL_H
#define UBTOOLS_SOFT_EAGER_POLL_H

#include <poll.h>

struct eagerness {
    unsigned calm_waits; /* that are to go straight to sleep, since spinning has not paid */
};

/* As poll(), but it spins for a moment before it sleeps. */
int eager_poll(struct eagerness *eagerness, struct pollfd *polled, nfds_t count, int timeout_ms);

#endif
