/* How well echoes cover a plan's links: before they are sent, and after. */
#include "cluster/coverage.h"

#include "base/array.h"
#include "cluster/paths.h"
#include "cluster/schedule.h"

#include <math.h>

/* An echo crosses a link twice. So many miss a loss of 1% once in a thousand runs. */
static const double ECHOES_A_LINK = 344;
static const double MOST_ECHOES_A_PAIR = 2048;
/* The loss that is called unseen is missed so often. */
static const double MISSED_SHARE = 0.01;

/* Returns the usage of each part, to be freed. */
static struct usage *usage_of_parts(struct ubt_cluster *cluster, struct paths *paths)
{
    struct usage *usages = calloc(number_parts(cluster).count + 1, sizeof *usages);
    if (usages)
        measure_usage(paths, usages);
    return usages;
}

/* Gives a copy of the cluster the pairs that are to be tested. */
static bool list_pairs(const struct ubt_rounds_options *rounds, struct ubt_cluster *copy)
{
    struct ubt_pair *round = calloc(rounds->hosts + 1, sizeof *round);
    bool has_memory = round;
    for (uint32_t i = 0; i < count_rounds_of_run(rounds) && has_memory; i++) {
        size_t count = plan_round_of_run(rounds, i, round);
        for (size_t j = 0; j < count && has_memory; j++) {
            struct pair *pair = PUSH(copy->pairs, copy->pair_count);
            if (pair)
                *pair = (struct pair){.from = round[j].from, .target = round[j].target};
            has_memory = pair;
        }
    }
    free(round);
    return has_memory;
}

/* If all pairs of a link send what it needs of each, it has enough. A pair heeds its neediest. */
static bool find_needs(struct ubt_cluster *copy, struct paths *paths, float *needs)
{
    struct part_numbers parts = number_parts(copy);
    struct usage *usages = usage_of_parts(copy, paths);
    float *of_links = calloc(parts.count + 1, sizeof *of_links);
    bool has_memory = usages && of_links;
    for (uint32_t i = parts.links; i < parts.count && has_memory; i++)
        if (usages[i].pairs > 0)
            of_links[i] = (float)fmin(ECHOES_A_LINK / usages[i].pairs, MOST_ECHOES_A_PAIR);
    if (has_memory)
        find_greatest_values(paths, of_links, needs);
    /* With unknown routes, only neighbours are sure to use the link between them. */
    if (!copy->routes)
        measure_distances(paths);
    for (size_t i = 0; i < copy->pair_count; i++)
        if (copy->pairs[i].hops == 1)
            needs[i] = fmaxf(needs[i], (float)ECHOES_A_LINK);
    free(usages);
    free(of_links);
    return has_memory;
}

static void fit_to_budget(const float *needs, size_t count, uint32_t least, double most_extra,
                          uint32_t *counts)
{
    double extra = 0;
    for (size_t i = 0; i < count; i++)
        extra += fmax((double)needs[i] - least, 0);
    double granted = extra > most_extra ? most_extra / extra : 1;
    for (size_t i = 0; i < count; i++)
        counts[i] = least + (uint32_t)ceil(granted * fmax((double)needs[i] - least, 0));
}

uint32_t *share_out_echoes(const struct ubt_rounds_options *rounds, uint32_t least,
                           double most_extra, struct ubt_error *error)
{
    struct ubt_cluster copy = *rounds->cluster;
    copy.pairs = NULL;
    copy.pair_count = 0;
    struct paths *paths = list_pairs(rounds, &copy) ? new_paths(&copy, error) : NULL;
    float *needs = calloc(copy.pair_count + 1, sizeof *needs);
    uint32_t *counts = NULL;
    if (paths && needs && find_needs(&copy, paths, needs))
        counts = calloc(copy.pair_count + 1, sizeof *counts);
    if (counts)
        fit_to_budget(needs, copy.pair_count, least, most_extra, counts);
    else
        ubt_fail_memory(error);
    free(needs);
    free_paths(paths);
    free(copy.pairs);
    return counts;
}

static double unseen_loss(double echoes)
{
    return -expm1(log(MISSED_SHARE) / (2 * echoes));
}

static bool cover_links(const struct ubt_cluster *cluster, const struct usage *usages,
                        struct ubt_echo_coverage *coverage)
{
    const struct usage *of_links = usages + number_parts(cluster).links;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(cluster->plan, port));) {
        if (!port->peer || ubt_is_dark(port) ||
            ubt_port_index(port) > ubt_port_index(ubt_far_end(port)))
            continue;
        double echoes = of_links[ubt_port_index(port)].echoes;
        if (echoes > 0) {
            coverage->used_links++;
            coverage->unseen_loss = fmax(coverage->unseen_loss, unseen_loss(echoes));
            continue;
        }
        if (!PUSH(coverage->unused_links, coverage->unused_link_count))
            return false;
        coverage->unused_links[coverage->unused_link_count - 1] = port;
    }
    return true;
}

int ubt_measure_echo_coverage(struct ubt_cluster *cluster, struct ubt_echo_coverage *coverage,
                              struct ubt_error *error)
{
    *coverage =
        (struct ubt_echo_coverage){.unseen_loss = NAN, .knows_routes = cluster->routes != NULL};
    for (size_t i = 0; i < cluster->pair_count; i++) {
        const struct pair *pair = &cluster->pairs[i];
        if (!cluster->hosts[pair->from].node_count || !cluster->hosts[pair->target].node_count)
            coverage->unseen_loss = fmax(coverage->unseen_loss, unseen_loss(echoes_of(pair)));
    }
    if (!cluster->plan)
        return 0;
    struct paths *paths = new_paths(cluster, error);
    struct usage *usages = paths ? usage_of_parts(cluster, paths) : NULL;
    bool has_memory = usages && cover_links(cluster, usages, coverage);
    free(usages);
    free_paths(paths);
    return has_memory ? 0 : ubt_fail_memory(error);
}
