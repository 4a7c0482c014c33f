/*
 * A job on a fabric as a source shows it now, in the flow model: its ranks, the routes, and what is
 * wrong on their way. Nothing is sent, so a snapshot does as well as soft-ub.
 */
#ifndef UBTOOLS_MODELLED_JOB_H
#define UBTOOLS_MODELLED_JOB_H

#include <ubtools/collective_model.h>
#include <ubtools/rounds.h>

UBT_BEGIN_DECLS

struct ubt_job_request {
    /* A host list. NULL for all endpoints but the spares, which then take dead NPUs' places. */
    const char *nodes;
    const struct ubt_fabric *plan; /* may be NULL, and else must outlive the job */
    int64_t
        window_ns; /* for so long a live source's retries and drops are counted; 0 for not at all */
};

/* A node that was asked for, and cannot take part. */
struct ubt_absent_rank {
    const char *name;
    bool lacks_routes;            /* else it is not there, or does not answer */
    const struct ubt_node *spare; /* that takes its place, or NULL */
};

struct ubt_modelled_job {
    struct ubt_fabric *fabric;
    struct ubt_model *model;
    uint32_t *ranks; /* nodes; fewer than two only if others are absent */
    uint32_t rank_count;
    struct ubt_absent_rank *absent;
    size_t absent_count;

    /* What the source does not tell. */
    bool knows_routes;    /* else all shortest paths stand in for the tables */
    size_t assumed_links; /* whose speed is unknown */
    size_t unseen_ports;  /* that are up and lead out of sight; they carry nothing here */
    size_t unseen_nodes;  /* that only neighbours tell of; they are taken to work */
    size_t down_ports;    /* of the ranks; they may never have had a cable */

    /* For each link: what the traffic so far has done to it, as enum ubt_link_use. */
    uint8_t *uses;
    struct ubt_job_state *state;
};

enum ubt_link_use {
    UBT_LINK_USED = 1,      /* or avoided for being slow */
    UBT_LINK_CONTENDED = 2, /* several flows fill it */
};

/*
 * Scans and surveys the source, and reads each node's route table, up to 128 MiB of them. It fails
 * for a name that nothing knows, for fewer than two nodes, and if ranks may be joined only by what
 * is out of sight. The caller frees the job, which needs the source no longer.
 */
struct ubt_modelled_job *ubt_model_job(struct ubt_source *source,
                                       const struct ubt_job_request *request,
                                       struct ubt_error *error);
/* Takes NULL too. */
void ubt_modelled_job_free(struct ubt_modelled_job *job);

/* The port that sends on a link of the model. */
const struct ubt_port *ubt_port_of_link(const struct ubt_modelled_job *job, uint32_t link);

/* What each pair of a round sends. */
struct ubt_pair_traffic {
    uint64_t size;  /* of an operation */
    uint32_t depth; /* operations that a flow has open */
    uint32_t flows; /* each takes one path, unless it is sprayed */
    bool is_sprayed;
    bool is_read;     /* the data comes from the target */
    bool is_two_way;  /* the target does the same in return */
    double most_rate; /* that a side offers, in bits a second; 0 for no limit */
};

struct ubt_modelled_pair {
    double bits_per_second; /* 0 if the routes do not lead there and back */
    double rtt_ns;          /* of one operation alone */
    double loss;
    uint32_t limit; /* the full link that holds back its slowest flow, or UBT_NO_LINK */
};

/* Gives a result for each pair of ranks when all send at once, and adds to the job's `uses`. */
int ubt_model_round(struct ubt_modelled_job *job, const struct ubt_round *round,
                    const struct ubt_pair_traffic *traffic, struct ubt_modelled_pair *results,
                    struct ubt_error *error);
/* Adds what a collective does to the job's `uses`. */
void ubt_note_collective(struct ubt_modelled_job *job,
                         const struct ubt_collective_estimate *estimate);

/* Whether a link is narrower or slower than it should be, or loses much to retries or drops. */
bool ubt_is_weak_link(const struct ubt_modelled_job *job, uint32_t link);
/*
 * Names the absent ranks, pairs without a route, the weak links that were used, and the links that
 * have gone down beside contended ones. Each suspect has a `reason`, and points into the job and
 * the plan. It goes through all ports once. Release the result with ubt_suspects_free(), also after
 * a failure.
 */
int ubt_find_job_suspects(const struct ubt_modelled_job *job, struct ubt_suspects *suspects,
                          struct ubt_error *error);

UBT_END_DECLS

#endif
