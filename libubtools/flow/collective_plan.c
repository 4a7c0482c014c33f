/* Tries each way in which a collective can be run, and keeps what each costs. */
#include "flow/collective_plan.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_WAYS = 4, SEND_NS = 150, HOP_NS = 122 };
/* With more ranks, rings through all of them have too many steps to beat a grid. */
enum { MOST_RANKS_FOR_BOTH_WAYS = 1024 };
enum { MOST_STEERED_RANKS = 128 };

/* Links whose times or rates differ by less are alike. */
#define ALIKE 0.99

struct ubt_collective_plan {
    double bus_factor;
    struct way ways[MOST_WAYS];
    size_t way_count;
};

bool ubt_is_spare(const struct ubt_node *node)
{
    return strcasestr(node->name, "spare") || strcasestr(node->name, "backup");
}

bool ubt_is_usual_rank(const struct ubt_node *node)
{
    return !ubt_is_switch(node) && !ubt_is_spare(node);
}

double ubt_model_delay_ns(double hops)
{
    return SEND_NS + HOP_NS * hops;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sorts `ends`, which has two nodes and a direction for each. Both directions are one link. */
static size_t count_links(uint64_t *ends, size_t count)
{
    size_t links = 0, by_direction[2] = {0};
    qsort(ends, count, sizeof *ends, by_value);
    for (size_t i = 0; i < count; i++) {
        by_direction[ends[i] & 1]++;
        if (i + 1 == count || ends[i + 1] >> 1 != ends[i] >> 1) {
            links += MAX(by_direction[0], by_direction[1]);
            by_direction[0] = by_direction[1] = 0;
        }
    }
    return links;
}

static double ns_per_byte(const struct ubt_model *model, const struct way *way, size_t link)
{
    return way->loads[link] > 0 ? 8e9 * way->loads[link] / goodput_of(&model->links[link]) : 0;
}

static bool is_busiest(const struct ubt_model *model, const struct way *way, size_t link)
{
    return ns_per_byte(model, way, link) >= ALIKE * way->ns_per_byte;
}

/* Of the busiest links, the slowest; or one that their rings avoid. */
static void choose_limit(const struct ubt_model *model, struct way *way)
{
    struct ubt_collective_estimate *estimate = &way->estimate;
    for (size_t i = 0; i < model->link_count; i++)
        way->ns_per_byte = fmax(way->ns_per_byte, ns_per_byte(model, way, i));
    double least_rate = INFINITY;
    for (uint32_t i = 0; i < model->link_count; i++) {
        const struct ubt_model_link *link = &model->links[i];
        if (!is_busiest(model, way, i))
            continue;
        if (way->avoided != UBT_NO_LINK && link->from == model->links[way->avoided].from)
            estimate->avoids_limit = true;
        if (goodput_of(link) < least_rate) {
            least_rate = goodput_of(link);
            estimate->limit = i;
        }
    }
    if (estimate->avoids_limit)
        estimate->limit = way->avoided;
}

static bool find_limit(const struct ubt_model *model, struct way *way)
{
    choose_limit(model, way);
    uint64_t *ends = calloc(model->link_count, sizeof *ends);
    if (!ends)
        return false;
    size_t count = 0;
    double limit_rate = goodput_of(&model->links[way->estimate.limit]);
    for (size_t i = 0; i < model->link_count; i++) {
        const struct ubt_model_link *link = &model->links[i];
        if (is_busiest(model, way, i) && ALIKE * goodput_of(link) <= limit_rate)
            ends[count++] = (uint64_t)MIN(link->from, link->to) << 33 |
                            (uint64_t)MAX(link->from, link->to) << 1 | (link->from > link->to);
    }
    way->estimate.limit_count = MAX(count_links(ends, count), 1);
    free(ends);
    return true;
}

static int try_way(struct ubt_collective_plan *plan, const struct planner *planner,
                   enum ubt_collective_algorithm algorithm, const struct grid *grid)
{
    struct way way = {
        .estimate = {.algorithm = algorithm, .dimensions = grid ? grid->dimensions : 1},
        .loads = calloc(planner->model->link_count + 1, sizeof *way.loads),
        .avoided = UBT_NO_LINK};
    if (!way.loads)
        return ubt_fail_memory(planner->error);
    int status = planner->job->collective == UBT_ALL_TO_ALL ? plan_all_to_all(planner, grid, &way)
                                                            : plan_rings(planner, grid, &way);
    if (status > 0 && !find_limit(planner->model, &way))
        status = ubt_fail_memory(planner->error);
    if (status > 0)
        plan->ways[plan->way_count++] = way;
    else
        free(way.loads);
    return status;
}

/* Ranks that have no direct links may have dimensions by their switches, as in BCube. */
static bool find_grid_of_job(const struct planner *planner, struct grid *grid)
{
    if (planner->graph.arc_count || planner->job->collective == UBT_ALL_TO_ALL)
        return find_grid(&planner->graph, grid);
    struct rank_graph graph;
    bool has_memory = build_rank_graph(&graph, planner->model, planner->job, BY_SHARED_SWITCHES) &&
                      find_grid(&graph, grid);
    free_rank_graph(&graph);
    return has_memory;
}

static int try_ways(struct ubt_collective_plan *plan, const struct planner *planner,
                    const struct grid *grid)
{
    const struct ubt_collective_job *job = planner->job;
    if (job->collective == UBT_ALL_TO_ALL) {
        if (grid->dimensions && try_way(plan, planner, UBT_BY_DIMENSIONS, grid) < 0)
            return -1;
        return try_way(plan, planner, UBT_DIRECTLY, NULL);
    }
    bool is_whole = grid->dimensions > 1 && grid->cell_count == job->rank_count;
    if (is_whole && !job->most_rings && try_way(plan, planner, UBT_BY_DIMENSIONS, grid) < 0)
        return -1;
    if (plan->way_count && job->rank_count > MOST_RANKS_FOR_BOTH_WAYS)
        return 0;
    struct grid line;
    int status = make_single_line(job->rank_count, &line)
                     ? try_way(plan, planner, UBT_BY_RINGS, &line)
                     : ubt_fail_memory(planner->error);
    free(line.rank_at);
    return status;
}

static int check_job(const struct ubt_model *model, const struct ubt_collective_job *job,
                     struct ubt_error *error)
{
    bool is_all_to_all = job->collective == UBT_ALL_TO_ALL;
    unsigned most = is_all_to_all ? UBT_MOST_MODELLED_ALL_TO_ALL_RANKS : UBT_MOST_MODELLED_RANKS;
    if (job->rank_count > most)
        return ubt_fail(error, UBT_ERR_LIMIT, "%s is modelled for up to %u ranks, and these are %u",
                        is_all_to_all ? "all-to-all" : "a collective", most, job->rank_count);
    if (job->rank_count < 2)
        return ubt_fail(error, UBT_ERR_INVALID, "a collective needs two ranks or more");
    bool *is_rank = calloc(model->node_count + 1, sizeof *is_rank);
    if (!is_rank)
        return ubt_fail_memory(error);
    uint32_t good = 0;
    while (good < job->rank_count && job->ranks[good] < model->node_count &&
           !is_rank[job->ranks[good]])
        is_rank[job->ranks[good++]] = true;
    free(is_rank);
    if (good < job->rank_count)
        return ubt_fail(error, UBT_ERR_INVALID, "rank %u has no node of its own", good);
    return 0;
}

struct ubt_collective_plan *ubt_plan_collective(struct ubt_model *model,
                                                const struct ubt_collective_job *job,
                                                struct ubt_error *error)
{
    if (check_job(model, job, error) < 0)
        return NULL;
    struct ubt_collective_plan *plan = calloc(1, sizeof *plan);
    struct ubt_model network = *model;
    network.steering = UBT_STEER_NEVER;
    struct stand_ins stand_ins = {0};
    struct planner planner = {
        .model = &network, .job = job, .stand_ins = &stand_ins, .error = error};
    struct grid grid = {0};
    int status = -1;
    if (plan && build_rank_graph(&planner.graph, model, job, BY_DIRECT_LINKS) &&
        find_stand_ins(&stand_ins, model, job, &planner.graph) && find_grid_of_job(&planner, &grid))
        status = try_ways(plan, &planner, &grid);
    else
        ubt_fail_memory(error);
    /* Longer paths help a few ranks, and only take links from the other rings of many. */
    if (status >= 0 && model->all_paths && model->steering != UBT_STEER_NEVER &&
        job->rank_count <= MOST_STEERED_RANKS) {
        network.steering = UBT_STEER_ALWAYS;
        status = try_ways(plan, &planner, &grid);
    }
    free(grid.rank_at);
    free_stand_ins(&stand_ins);
    free_rank_graph(&planner.graph);
    if (status >= 0 && plan->way_count) {
        plan->bus_factor = ubt_bus_factor(job->collective, job->rank_count);
        return plan;
    }
    if (status >= 0)
        ubt_fail(error, UBT_ERR_NOT_FOUND, "the routes do not lead from each rank to each other");
    ubt_collective_plan_free(plan);
    return NULL;
}

struct ubt_collective_estimate ubt_estimate_collective(const struct ubt_collective_plan *plan,
                                                       uint64_t size)
{
    struct ubt_collective_estimate best = {.time_ns = INFINITY};
    for (const struct way *way = plan->ways; way < plan->ways + plan->way_count; way++) {
        double time_ns = way->estimate.latency_ns + way->ns_per_byte * (double)size;
        if (time_ns <= best.time_ns) {
            best = way->estimate;
            best.time_ns = time_ns;
            best.loads = way->loads;
        }
    }
    best.bus_bits_per_second = 8e9 * (double)size / best.time_ns * plan->bus_factor;
    return best;
}

void ubt_collective_plan_free(struct ubt_collective_plan *plan)
{
    for (size_t i = 0; plan && i < plan->way_count; i++)
        free(plan->ways[i].loads);
    free(plan);
}
