/*
 * Probes: management queries that are sent from the fabric's first node along a path of our choice,
 * whatever the routes. They reach switches too. A round trip includes the node's time to answer.
 */
#ifndef UBTOOLS_PROBE_H
#define UBTOOLS_PROBE_H

#include <ubtools/source.h>

UBT_BEGIN_DECLS

enum { UBT_MOST_PROBES = 10000 };

/* `ports` are those by which the path leaves each node. A probe that is lost gets a negative time.
 */
int ubt_probe_path(struct ubt_source *source, const struct ubt_port *const *ports, size_t hops,
                   int64_t *rtts_ns, size_t count, struct ubt_error *error);

struct ubt_probed_link {
    const struct ubt_port *port;
    double loss;      /* the share of round trips that the link loses */
    int64_t delay_ns; /* that it adds to a round trip, beyond what its peers do */
};

struct ubt_sweep {
    struct ubt_probed_link *suspects; /* free it */
    size_t suspect_count;
    size_t links, unprobed_links;
    size_t probes_each, lost_probes;
};

/* Probes every link, over links that have proved good where there are any. `count` 0 goes by the
 * fabric's size. */
int ubt_probe_links(struct ubt_source *source, const struct ubt_fabric *fabric, size_t count,
                    struct ubt_sweep *sweep, struct ubt_error *error);

UBT_END_DECLS

#endif
