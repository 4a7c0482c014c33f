/* Finding out what gets through to a host. */
#ifndef UBTOOLS_CMD_REACH_H
#define UBTOOLS_CMD_REACH_H

#include <ubtools/datapath.h>

/* The payload of an echo that any path takes, and the least of UB's MTUs. */
enum { SMALL_ECHO = 56, SMALL_MTU = 1024 };

/*
 * Whether an echo of `size` bytes comes back. It tries often for half a second, so that chance loss
 * does not decide. No other queue of the device may be open.
 */
bool echo_returns(struct ubt_device *device, const struct ubt_address *peer, uint32_t size);

/*
 * A TCP connection, or -1 with errno set. Connecting and each send wait `seconds` at most. `local`
 * may have no family.
 */
int connect_by_tcp(const struct ubt_address *local, const struct ubt_address *peer, uint16_t port,
                   int seconds);

#endif
