#include "search/measure.h"

#include <ubtools/collective_model.h>
#include <ubtools/source.h>

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORK_TO_DISCOVER_A_LINK = 1000, WORK_TO_ROUTE_A_LINK = 4 };

uint64_t work_to_measure(uint32_t endpoints, uint64_t links)
{
    return links * (WORK_TO_DISCOVER_A_LINK + (uint64_t)WORK_TO_ROUTE_A_LINK * endpoints);
}

static struct ubt_collective_plan *plan_all_to_all(const struct ubt_fabric *fabric,
                                                   struct ubt_model *model, struct ubt_error *error)
{
    uint32_t *ranks = calloc(fabric->node_count, sizeof *ranks);
    if (!ranks) {
        ubt_fail_memory(error);
        return NULL;
    }
    struct ubt_collective_job job = {.collective = UBT_ALL_TO_ALL, .ranks = ranks};
    /* In the order of their names, and not that of discovery. */
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (ubt_is_switch(node))
            continue;
        ranks[strtoul(node->name + strlen("npu"), NULL, 10)] = i;
        job.rank_count++;
    }
    struct ubt_collective_plan *plan = ubt_plan_collective(model, &job, error);
    free(ranks);
    return plan;
}

static uint32_t count_idle_switches(const struct ubt_fabric *fabric, const double *loads)
{
    uint32_t idle = 0;
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        double load = 0;
        for (uint32_t port = 0; port < node->port_count; port++)
            load += loads[ubt_port_index(&node->ports[port])];
        idle += ubt_is_switch(node) && load == 0;
    }
    return idle;
}

static int time_all_to_all(const struct ubt_fabric *fabric, struct ubt_found_shape *shape,
                           struct score *score, struct ubt_error *error)
{
    struct ubt_model *model = ubt_model_of_fabric(fabric, error);
    struct ubt_collective_plan *plan = model ? plan_all_to_all(fabric, model, error) : NULL;
    if (plan) {
        uint32_t ranks = (uint32_t)shape->stats.endpoints;
        uint64_t size = ubt_collective_size(UBT_ALL_TO_ALL, UBT_USUAL_COLLECTIVE_BYTES, ranks);
        struct ubt_collective_estimate estimate = ubt_estimate_collective(plan, size);
        shape->all_to_all_ns = round(estimate.time_ns);
        score->objectives[ALL_TO_ALL] = (float)(estimate.loads[estimate.limit] * ranks);
        score->flaws = count_idle_switches(fabric, estimate.loads);
    }
    int status = plan ? 0 : -1;
    ubt_collective_plan_free(plan);
    ubt_model_free(model);
    return status;
}

static int measure_fabric(const struct ubt_fabric *fabric, struct ubt_found_shape *shape,
                          struct score *score, struct ubt_error *error)
{
    struct ubt_topology_stats *stats = &shape->stats;
    if (ubt_topology_stats(fabric, stats, error) < 0)
        return -1;
    stats->worst_switch = NULL;
    if (fabric->gap_count || stats->disconnected_pairs) {
        score->flaws = 1;
        return 0;
    }
    score->objectives[MEAN_PATH] = (float)stats->mean_path;
    score->objectives[AFTER_FAILURE] = (float)stats->mean_path;
    if (stats->switches)
        score->objectives[AFTER_FAILURE] =
            score_after_failure(stats->mean_path_after_failure, (double)stats->most_pairs_cut_off);
    return time_all_to_all(fabric, shape, score, error);
}

int measure_shape(struct ubt_found_shape *shape, struct score *score, struct ubt_error *error)
{
    char name[sizeof "soft:" + LONGEST_TOPOLOGY];
    snprintf(name, sizeof name, "soft:%s", shape->topology);
    struct ubt_source *source = ubt_source_open(name, &(struct ubt_source_options){0}, error);
    struct ubt_fabric *fabric = source ? ubt_scan(source, error) : NULL;
    int status = fabric ? ubt_survey(source, fabric, NULL, UBT_PORT_DETAILS, error) : -1;
    if (status == 0)
        status = measure_fabric(fabric, shape, score, error);
    ubt_fabric_free(fabric);
    ubt_source_close(source);
    return status;
}

/* One shape's measuring, in a thread of its own. */
struct measuring {
    struct candidate *candidate;
    pthread_t thread;
    bool has_thread;
    int status;
    struct ubt_error error;
};

static void *measure_candidate(void *argument)
{
    struct measuring *measuring = argument;
    struct candidate *candidate = measuring->candidate;
    struct ubt_found_shape *shape = calloc(1, sizeof *shape);
    if (!shape) {
        measuring->status = ubt_fail_memory(&measuring->error);
        return NULL;
    }
    candidate->measured = shape;
    shape->topology = candidate->topology;
    shape->cost = candidate->cost;
    measuring->status = measure_shape(shape, &candidate->score, &measuring->error);
    return NULL;
}

int measure_side_by_side(struct candidate **candidates, size_t count, struct ubt_error *error)
{
    struct measuring all[MOST_THREADS];
    for (size_t i = 0; i < count; i++) {
        all[i] = (struct measuring){.candidate = candidates[i]};
        if (i > 0)
            all[i].has_thread = !pthread_create(&all[i].thread, NULL, measure_candidate, &all[i]);
    }
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        if (all[i].has_thread)
            pthread_join(all[i].thread, NULL);
        else
            measure_candidate(&all[i]);
        if (all[i].status < 0) {
            *error = all[i].error;
            status = -1;
        }
    }
    return status;
}
