/* soft-ub as a daemon. Programs reach it, or a fabric in their own process, through source.h. */
#ifndef UBTOOLS_SOFT_H
#define UBTOOLS_SOFT_H

#include <ubtools/error.h>
#include <ubtools/field.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

UBT_BEGIN_DECLS

enum ubt_soft_routing {
    UBT_ROUTING_TABLES,
    UBT_ROUTING_ALL_PATHS, /* sprayed packets take longer paths too */
};

/* "tables" and "all-paths". */
const struct ubt_value_name *ubt_soft_routing_names(void);

/* All zero but for the topology gives the defaults. */
struct ubt_soft_options {
    const char *topology;
    const char *socket;
    const char *capture; /* a file for the packets that tools send into the fabric and get back */
    uint64_t seed;
    bool ns3_routes;     /* follow the case folder's routing_table.csv */
    bool all_optical;    /* every link has optical modules */
    const char *columns; /* as in ubt_source_options */
    enum ubt_soft_routing routing;
    unsigned virtual_lanes; /* of all-path routing: 2, or 1, on which it can deadlock; 0 for 2 */
};

struct ubt_soft_daemon;

/* The socket is there once this returns, and only its owner can open it. */
struct ubt_soft_daemon *ubt_soft_start(const struct ubt_soft_options *options,
                                       struct ubt_error *error);
/* Serves what is due, waiting for a fifth of a second at most. */
int ubt_soft_serve(struct ubt_soft_daemon *daemon, struct ubt_error *error);
/* Removes the socket. Fails if the capture could not be completed. */
int ubt_soft_stop(struct ubt_soft_daemon *daemon, struct ubt_error *error);

struct ubt_soft_summary {
    size_t nodes, links;
    const char *socket;
};

struct ubt_soft_summary ubt_soft_summary(const struct ubt_soft_daemon *daemon);

UBT_END_DECLS

#endif
