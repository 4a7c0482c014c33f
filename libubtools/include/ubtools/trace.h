/* Following the route tables from one node to another. */
#ifndef UBTOOLS_TRACE_H
#define UBTOOLS_TRACE_H

#include <ubtools/source.h>

UBT_BEGIN_DECLS

enum ubt_path_end {
    UBT_ARRIVES,
    UBT_LOOPS,
    UBT_NO_ROUTE,     /* the last node has none, or does not forward */
    UBT_DEAD_PORT,    /* the route leads to a port that is down or not there */
    UBT_PATH_UNKNOWN, /* a table could not be read, or the path leaves what is observed */
};

const struct ubt_value_name *ubt_path_end_names(void);

/* The hops that a source can steer under all-path routing. */
enum { UBT_MAX_STEERED_HOPS = 6 };

struct ubt_path {
    enum ubt_path_end end;
    const struct ubt_node *last; /* where it ends */
    size_t hops;
    const struct ubt_port **ports; /* by which it leaves each node */
    /* Only from ubt_trace_all_paths(), for a path that a source may steer sprayed packets over. */
    bool is_steered;
    bool is_sprayed_only; /* the route tables do not give it */
    uint8_t virtual_lanes[UBT_MAX_STEERED_HOPS];
    double share; /* of the sprayed packets; 0 if it is permitted and not needed */
};

struct ubt_trace {
    struct ubt_path *paths; /* one for each way of going wrong, then some of those that arrive */
    size_t count;
    double arriving; /* all of those, listed or not */
    bool has_steered_paths;
    bool has_uncounted_paths; /* there are too many steered ones to count them all */
};

/*
 * Follows the route tables, reading one entry of each node on the way. A switch may choose any port
 * of an entry, so all are followed. Free the trace even on failure; its paths point into the
 * fabric.
 */
int ubt_trace(struct ubt_source *source, const struct ubt_fabric *fabric,
              const struct ubt_node *from, const struct ubt_node *to, size_t most_listed,
              struct ubt_trace *trace, struct ubt_error *error);
/*
 * The same, and where the nodes say that they route over all paths, also the paths that sprayed
 * packets may take: those in use, then the others, shortest first. That reads no more registers,
 * and searches the fabric. Shares go by the links' rates, or are equal without port details.
 */
int ubt_trace_all_paths(struct ubt_source *source, const struct ubt_fabric *fabric,
                        const struct ubt_node *from, const struct ubt_node *to, size_t most_listed,
                        struct ubt_trace *trace, struct ubt_error *error);
void ubt_trace_free(struct ubt_trace *trace);
/* "host0:0 > leaf0:9 > spine1" */
void ubt_text_path(struct ubt_text *text, const struct ubt_path *path);

/* Whether a node passes on packets for others: by its registers, or else by its GUID. */
bool ubt_passes_on(const struct ubt_node *node, const struct ubt_routes *routes);

/* The ports that a node may use for a CNA, of which `ports` has room for all; or UBT_UNKNOWN. */
int ubt_next_hops(const struct ubt_node *node, const struct ubt_routes *routes, uint32_t cna,
                  uint16_t *ports);

UBT_END_DECLS

#endif
