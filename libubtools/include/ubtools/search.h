/* A search for topologies among the `layers:` shapes, after ATOP. See docs/shapes.md. */
#ifndef UBTOOLS_SEARCH_H
#define UBTOOLS_SEARCH_H

#include <ubtools/topology.h>

UBT_BEGIN_DECLS

enum {
    UBT_MOST_SEARCH_ENDPOINTS = 4096,
    UBT_MOST_SEARCH_PORTS = 64,
    UBT_MOST_SEARCH_RADIX = 1024,
    UBT_MOST_SEARCH_GENERATIONS = 2000,
    UBT_USUAL_SEARCH_GENERATIONS = 200,
};

struct ubt_search_options {
    uint32_t endpoints;
    uint32_t ports; /* of an endpoint, at most */
    uint32_t radix; /* ports of a switch, at most */
    uint64_t seed;
    uint32_t generations; /* at most; 0 for the usual number. The limit on work grows with it */
    /* Called often, with a fraction that rises to 1. Returns false to stop early. May be NULL. */
    bool (*progress)(void *context, double fraction);
    void *context;
};

struct ubt_found_shape {
    const char *topology; /* its specification */
    uint64_t cost;        /* in ports: all of each switch's, and both ends of each cable */
    double all_to_all_ns; /* modelled, for UBT_USUAL_COLLECTIVE_BYTES */
    struct ubt_topology_stats stats; /* without `worst_switch` */
};

struct ubt_search_result {
    struct ubt_found_shape *front; /* by rising cost */
    size_t front_count;
    size_t shapes_tried;
    uint32_t generations;
    bool was_stopped; /* by `progress` */
    bool is_sample;   /* there was too much work to measure all that may belong to the front */
};

/*
 * Finds shapes that no other that it met beats in all of cost, all-to-all time, mean path, and
 * mean path after a switch fails. In the last, a shape in which a failure cuts endpoints off is
 * worse than any in which none does, and is ranked by the pairs that are cut off.
 *
 * The same options give the same result, since work is counted and never timed. That takes seconds
 * for 64 endpoints, and minutes for thousands, in up to 8 threads. `progress` is called in the
 * caller's. The caller frees the result. NULL if the
 * options are out of range (UBT_ERR_INVALID) or no shape meets them (UBT_ERR_NOT_FOUND).
 */
struct ubt_search_result *ubt_search_topologies(const struct ubt_search_options *options,
                                                struct ubt_error *error);

/* Takes NULL too. */
void ubt_search_result_free(struct ubt_search_result *result);

UBT_END_DECLS

#endif
