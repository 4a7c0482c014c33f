/*
 * How long a collective takes in the flow model. Rings and dimensions are found from the links, so
 * any fabric and any choice of its endpoints will do. See docs/model.md.
 */
#ifndef UBTOOLS_COLLECTIVE_MODEL_H
#define UBTOOLS_COLLECTIVE_MODEL_H

#include <ubtools/collectives.h>
#include <ubtools/flow_model.h>

UBT_BEGIN_DECLS

enum { UBT_MOST_MODELLED_RANKS = 16384, UBT_MOST_MODELLED_ALL_TO_ALL_RANKS = 4096 };
enum { UBT_USUAL_COLLECTIVE_BYTES = 32 << 20 };

struct ubt_collective_job {
    enum ubt_collective collective;
    const uint32_t *ranks; /* two or more different nodes of the model */
    uint32_t rank_count;
    /* If not 0: no more than so many rings, each through all ranks. All-to-all has no rings. */
    uint32_t most_rings;
};

enum ubt_collective_algorithm {
    UBT_BY_RINGS,      /* each through all ranks */
    UBT_BY_DIMENSIONS, /* along the lines of a grid, with the dimensions in different orders */
    UBT_DIRECTLY,      /* all-to-all, by the routes */
};

struct ubt_collective_estimate {
    enum ubt_collective_algorithm algorithm;
    uint32_t dimensions; /* 1 unless it goes by dimensions */
    uint32_t rings;      /* the fewest that pass through any rank */
    double time_ns;
    double latency_ns; /* the part of that which does not grow with the size */
    double bus_bits_per_second;
    /* The busiest link, and how many are as busy. One that is slower than those counts alone. */
    uint32_t limit;
    bool avoids_limit; /* it is so slow that the rings go without it */
    size_t limit_count;
    const double *loads; /* of each link, as a share of the size; the plan owns them */
};

/* The ways in which a job can be run. Which is best depends on the size. */
struct ubt_collective_plan;

/*
 * Sends between ranks are sprayed over the model's routes. The time grows with ranks times links,
 * and for all-to-all also with the square of the ranks. It overwrites the links' results, and keeps
 * no pointer to the model or the job. It fails with UBT_ERR_LIMIT for too many ranks, and with
 * UBT_ERR_NOT_FOUND if the routes do not join them. The caller frees the plan.
 */
struct ubt_collective_plan *ubt_plan_collective(struct ubt_model *model,
                                                const struct ubt_collective_job *job,
                                                struct ubt_error *error);
/* The quickest way for a size from ubt_collective_size(). It takes constant time. */
struct ubt_collective_estimate ubt_estimate_collective(const struct ubt_collective_plan *plan,
                                                       uint64_t size);
/* Takes NULL too. */
void ubt_collective_plan_free(struct ubt_collective_plan *plan);

/* From sending a short message until it has arrived over so many links, as in soft-ub. */
double ubt_model_delay_ns(double hops);

/* A UB-Mesh rack's spare NPU, which is known by its name. */
bool ubt_is_spare(const struct ubt_node *node);
/* An endpoint that takes part unless others are asked for: no switch, and no spare. */
bool ubt_is_usual_rank(const struct ubt_node *node);

UBT_END_DECLS

#endif
