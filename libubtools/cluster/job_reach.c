/* Whether the routes join a modelled job's ranks. */
#include "cluster/job_state.h"

#include <stdlib.h>

enum { MOST_REFERENCES = 4, TARGETS_AT_ONCE = 32 };

/* Marks the ranks that one of them reaches both ways, and returns their number, or -1. */
static int64_t reach_from(struct ubt_modelled_job *job, uint32_t reference,
                          struct ubt_model_flow *flows, bool *is_reached, struct ubt_error *error)
{
    size_t count = 0;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        if (i == reference)
            continue;
        flows[count++] =
            (struct ubt_model_flow){.from = job->ranks[i], .to = job->ranks[reference]};
        /* Without tables, what leads there leads back. */
        if (job->knows_routes)
            flows[count++] =
                (struct ubt_model_flow){.from = job->ranks[reference], .to = job->ranks[i]};
    }
    if (ubt_model_offer(job->model, flows, count, error) < 0)
        return -1;
    int64_t reached = 0;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        is_reached[i] = true;
        for (int way = 0; i != reference && way <= job->knows_routes; way++)
            is_reached[i] &= !(flows++)->is_unreachable;
        reached += is_reached[i];
    }
    return reached;
}

/* Any one rank may be the one that is cut off, so several are tried. */
static int find_largest_part(struct ubt_modelled_job *job, struct ubt_model_flow *flows,
                             bool *is_reached, struct ubt_error *error)
{
    uint32_t best = 0;
    int64_t most = 0;
    for (uint32_t i = 0; i < MOST_REFERENCES; i++) {
        uint32_t reference = (job->rank_count - 1) * i / (MOST_REFERENCES - 1);
        int64_t reached = reach_from(job, reference, flows, is_reached, error);
        if (reached < 0 || reached == job->rank_count)
            return reached < 0 ? -1 : 0;
        if (reached > most) {
            most = reached;
            best = reference;
        }
    }
    return reach_from(job, best, flows, is_reached, error) < 0 ? -1 : 0;
}

static int keep_reached(struct ubt_modelled_job *job, const bool *is_reached,
                        struct ubt_error *error)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        const char *name = job->fabric->nodes[job->ranks[i]]->name;
        if (is_reached[i])
            job->ranks[kept++] = job->ranks[i];
        else if (job->unseen_ports || job->unseen_nodes)
            return ubt_fail(
                error, UBT_ERR_NOT_FOUND,
                "no known link joins %s to the other ranks, and part of the fabric is out "
                "of sight; the switches' snapshots, or a plan of the far ends, would tell",
                name);
        else
            job->absent[job->absent_count++] =
                (struct ubt_absent_rank){.name = name, .lacks_routes = true};
    }
    job->rank_count = kept;
    return 0;
}

static int find_unrouted_pairs(struct ubt_modelled_job *job, struct ubt_model_flow *flows,
                               struct ubt_error *error)
{
    struct ubt_job_state *state = job->state;
    size_t count = 0;
    for (uint32_t to = 0; to < job->rank_count; to++) {
        for (uint32_t from = 0; from < job->rank_count; from++)
            if (from != to)
                flows[count++] =
                    (struct ubt_model_flow){.from = job->ranks[from], .to = job->ranks[to]};
        if ((to + 1) % TARGETS_AT_ONCE && to + 1 < job->rank_count)
            continue;
        if (ubt_model_offer(job->model, flows, count, error) < 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            if (flows[i].is_unreachable && state->unrouted_count < MOST_UNROUTED_PAIRS)
                state->unrouted[state->unrouted_count] =
                    (struct ubt_pair){.from = flows[i].from, .target = flows[i].to};
            state->unrouted_count += flows[i].is_unreachable;
        }
        count = 0;
    }
    return 0;
}

int check_reach(struct ubt_modelled_job *job, struct ubt_error *error)
{
    if (job->rank_count < 2)
        return 0;
    struct ubt_model_flow *flows = calloc(TARGETS_AT_ONCE * (size_t)job->rank_count, sizeof *flows);
    bool *is_reached = calloc(job->rank_count, sizeof *is_reached);
    int status = -1;
    if (!flows || !is_reached)
        ubt_fail_memory(error);
    else if (find_largest_part(job, flows, is_reached, error) == 0)
        status = keep_reached(job, is_reached, error);
    if (status == 0 && job->knows_routes)
        status = find_unrouted_pairs(job, flows, error);
    free(flows);
    free(is_reached);
    return status;
}
