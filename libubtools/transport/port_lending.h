/*
 * A listener owns its UDP port, and lends sockets on it to clients of the same user. They are
 * a port group, in which the kernel sorts what arrives by TPN or jetty. So every packet
 * reaches one reader, at no cost to the others, and looks on the wire as it always does.
 */
#ifndef UBTOOLS_TRANSPORT_PORT_LENDING_H
#define UBTOOLS_TRANSPORT_PORT_LENDING_H

#include "transport/wire.h"

struct port_lender;

/* Starts a thread that lends. `fd` is the owner's bound socket, and must outlast the lender. */
struct port_lender *start_lending(int fd, const struct ubt_address *address, uint16_t port,
                                  struct ubt_error *error);
/* Sockets that are out on loan go on working. NULL is allowed. */
void stop_lending(struct port_lender *lender);

struct port_loan {
    uint32_t place; /* in the group; 0 if there is no loan */
    int connection; /* to the lender, who takes its end as the socket's return */
    /* The kernel renumbers sockets when one closes, so those before ours are kept open. */
    int earlier_fds[PORT_PLACES];
};

/*
 * Returns a bound socket, or -1 if the port's owner is no listener of this user. The caller closes
 * the socket, and then ends the loan. `loan` starts as all zero.
 */
int borrow_port(struct port_loan *loan, const struct ubt_address *address, uint16_t port,
                struct ubt_error *error);
/* Does nothing if there is none. */
void end_loan(struct port_loan *loan);
/* Says that a port has an owner already, and returns -1. */
int fail_port_in_use(const struct ubt_address *address, uint16_t port, struct ubt_error *error);

#endif
