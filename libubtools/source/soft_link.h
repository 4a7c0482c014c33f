/* A client's line to soft-ub, whether that is a daemon or in this process. */
#ifndef UBTOOLS_SOURCE_SOFT_LINK_H
#define UBTOOLS_SOURCE_SOFT_LINK_H

#include <ubtools/source.h>

#include "soft/eager_poll.h"
#include "soft/protocol.h"

struct soft_link {
    int fd; /* negative in the process */
    struct eagerness eagerness;
    struct soft *soft;
    struct soft_session *session;
    struct buffer request, reply;
};

/* Give a topology, or else a socket, or neither for the usual socket. Close it even if this fails.
 */
int link_open(struct soft_link *link, const char *topology, const char *socket,
              const struct ubt_source_options *options, struct ubt_error *error);
void link_close(struct soft_link *link);

/* Starts a request, whose body the caller adds. */
struct buffer *link_begin(struct soft_link *link);
/* The reply lasts until the next call. */
int link_call(struct soft_link *link, enum request kind, struct reading_head *reply,
              struct ubt_error *error);

/* The line of a source that carries packets. */
struct ubt_source;
struct soft_link *link_of(struct ubt_source *source, struct ubt_error *error);

#endif
