#include "soft/eager_poll.h"

#include "base/util.h"

#define SPIN_NS (150 * NS_PER_US)

/* On a busy or single core the other side cannot run while we spin, so few waits try it there. */
enum { CALM_WAITS = 16 };

int eager_poll(struct eagerness *eagerness, struct pollfd *polled, nfds_t count, int timeout_ms)
{
    if (eagerness->calm_waits) {
        eagerness->calm_waits--;
    } else if (timeout_ms) {
        int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + SPIN_NS;
        do {
            int ready = poll(polled, count, 0);
            if (ready)
                return ready;
        } while (clock_ns(CLOCK_MONOTONIC) < end_ns);
        eagerness->calm_waits = CALM_WAITS;
    }
    return poll(polled, count, timeout_ms);
}
