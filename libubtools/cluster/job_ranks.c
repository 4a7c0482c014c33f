/* Who takes part in a modelled job, who cannot, and which spare stands in. */
#include <ubtools/hostlist.h>

#include "base/array.h"
#include "base/util.h"
#include "cluster/job_state.h"

/* From an NPU by its switch and the spare's. Another rack's spare is farther. */
enum { MOST_HOPS_TO_SPARE = 3 };

struct candidate {
    const char *name;
    const struct ubt_node *node; /* NULL if it is absent */
};

struct chooser {
    struct ubt_modelled_job *job;
    struct candidate *candidates;
    size_t count;
    bool *is_taken; /* for each node */
    struct ubt_error *error;
};

static int add_candidate(struct chooser *chooser, const char *name, const struct ubt_node *node)
{
    if (node && chooser->is_taken[node->index])
        return 0;
    struct candidate *candidate = PUSH(chooser->candidates, chooser->count);
    if (!candidate)
        return ubt_fail_memory(chooser->error);
    candidate->name = name;
    if (node)
        chooser->is_taken[node->index] = true;
    if (node && node->presence != UBT_SILENT)
        candidate->node = node;
    return 0;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct candidate *)a)->name, ((const struct candidate *)b)->name);
}

/* Adds the endpoints of `expected` that neither the fabric nor `done` has. Either may be NULL. */
static int add_missing(struct chooser *chooser, const struct ubt_fabric *expected,
                       const struct ubt_fabric *done)
{
    for (size_t i = 0; expected && i < expected->node_count; i++) {
        const struct ubt_node *node = expected->nodes[i];
        if (!ubt_is_usual_rank(node) || ubt_counterpart(chooser->job->fabric, node) ||
            (done && ubt_counterpart(done, node)))
            continue;
        if (add_candidate(chooser, node->name, NULL) < 0)
            return -1;
    }
    return 0;
}

static int add_all_endpoints(struct chooser *chooser)
{
    const struct ubt_fabric *fabric = chooser->job->fabric;
    const struct ubt_job_state *state = chooser->job->state;
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        /* An entity has no ports of its own. */
        bool is_entity = !node->port_count && node->presence == UBT_OBSERVED;
        if (ubt_is_usual_rank(node) && !is_entity && add_candidate(chooser, node->name, node) < 0)
            return -1;
    }
    if (add_missing(chooser, state->plan, NULL) < 0 ||
        add_missing(chooser, state->named, state->plan) < 0)
        return -1;
    if (chooser->count)
        qsort(chooser->candidates, chooser->count, sizeof *chooser->candidates, by_name);
    return 0;
}

static int add_listed_node(struct chooser *chooser, const struct ubt_node *node, bool is_there)
{
    if (ubt_is_switch(node))
        return ubt_fail(chooser->error, UBT_ERR_INVALID, "%s is a switch, and cannot be a rank",
                        node->name);
    for (size_t i = 0; !is_there && i < chooser->count; i++)
        if (chooser->candidates[i].name == node->name)
            return 0;
    return add_candidate(chooser, node->name, is_there ? node : NULL);
}

static int add_name(struct chooser *chooser, const char *name)
{
    const struct ubt_fabric *fabric = chooser->job->fabric;
    const struct ubt_job_state *state = chooser->job->state;
    const struct ubt_node *node = ubt_node_by_name(fabric, name);
    if (node)
        return add_listed_node(chooser, node, true);
    node = ubt_node_by_name(state->named, name);
    if (!node && state->plan)
        node = ubt_node_by_name(state->plan, name);
    if (node) {
        const struct ubt_node *seen = ubt_counterpart(fabric, node);
        return add_listed_node(chooser, seen ? seen : node, seen != NULL);
    }
    struct ubt_targets targets = {0};
    int status = ubt_find_targets(fabric, name, &targets, chooser->error);
    for (size_t i = 0; i < targets.count && status == 0; i++) {
        if (targets.items[i].port)
            status = ubt_fail(chooser->error, UBT_ERR_INVALID, "%s is a port, and cannot be a rank",
                              name);
        else
            status = add_listed_node(chooser, targets.items[i].node, true);
    }
    free(targets.items);
    return status;
}

static int add_listed(struct chooser *chooser, const char *nodes)
{
    struct ubt_hostlist list = {0};
    int status = ubt_expand_hostlist(nodes, &list, chooser->error);
    for (size_t i = 0; i < list.count && status == 0; i++)
        status = add_name(chooser, list.names[i]);
    ubt_hostlist_free(&list);
    return status;
}

static bool has_lost_link(const struct ubt_model *model, const struct ubt_node *node)
{
    for (uint32_t i = 0; node && i < node->port_count; i++)
        if (model->links[node->first_port + i].bits_per_second <= 0)
            return true;
    return false;
}

/* A scan does not show where a dead NPU was. The one before or after it has lost a link to it. */
static const struct ubt_node *find_neighbour(const struct chooser *chooser, size_t place)
{
    const struct ubt_model *model = chooser->job->model;
    if (place + 1 < chooser->count && has_lost_link(model, chooser->candidates[place + 1].node))
        return chooser->candidates[place + 1].node;
    if (place && has_lost_link(model, chooser->candidates[place - 1].node))
        return chooser->candidates[place - 1].node;
    return NULL;
}

static int take_spare(struct chooser *chooser, size_t place, struct ubt_absent_rank *absent)
{
    const struct ubt_fabric *fabric = chooser->job->fabric;
    const struct ubt_node *neighbour = find_neighbour(chooser, place);
    for (uint32_t i = 0; neighbour && i < fabric->node_count && !absent->spare; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (chooser->is_taken[i] || node->presence != UBT_OBSERVED || ubt_is_switch(node) ||
            !ubt_is_spare(node))
            continue;
        struct ubt_model_flow flow = {.from = neighbour->index, .to = i};
        if (ubt_model_offer(chooser->job->model, &flow, 1, chooser->error) < 0)
            return -1;
        if (!flow.is_unreachable && flow.hops < MOST_HOPS_TO_SPARE + 0.5) {
            chooser->is_taken[i] = true;
            absent->spare = node;
        }
    }
    return 0;
}

static int seat_candidates(struct chooser *chooser, bool takes_spares)
{
    struct ubt_modelled_job *job = chooser->job;
    if (chooser->count < 2)
        return ubt_fail(chooser->error, UBT_ERR_INVALID,
                        "a pattern needs two endpoints or more, and there %s",
                        chooser->count ? "is only one" : "is none");
    job->ranks = calloc(chooser->count, sizeof *job->ranks);
    job->absent = calloc(2 * chooser->count, sizeof *job->absent);
    if (!job->ranks || !job->absent)
        return ubt_fail_memory(chooser->error);
    for (size_t i = 0; i < chooser->count; i++) {
        const struct ubt_node *node = chooser->candidates[i].node;
        if (!node) {
            struct ubt_absent_rank *absent = &job->absent[job->absent_count++];
            absent->name = chooser->candidates[i].name;
            if (takes_spares && take_spare(chooser, i, absent) < 0)
                return -1;
            node = absent->spare;
        }
        if (node)
            job->ranks[job->rank_count++] = node->index;
    }
    return 0;
}

int choose_ranks(struct ubt_modelled_job *job, const char *nodes, struct ubt_error *error)
{
    struct chooser chooser = {
        .job = job, .is_taken = calloc(job->fabric->node_count + 1, sizeof(bool)), .error = error};
    if (!chooser.is_taken)
        return ubt_fail_memory(error);
    int status = nodes ? add_listed(&chooser, nodes) : add_all_endpoints(&chooser);
    if (status == 0)
        status = seat_candidates(&chooser, !nodes);
    free(chooser.candidates);
    free(chooser.is_taken);
    return status;
}
