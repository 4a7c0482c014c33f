/*
 * Reduce-scatter goes round the rings of one dimension after another, each with what the one before
 * has left. All-gather is the same backwards, and all-reduce is both. Slices of the data take the
 * dimensions in different orders, and overlap, so that all links work all the time.
 */
#include "base/array.h"
#include "base/util.h"
#include "flow/collective_plan.h"
#include "flow/rings.h"

#include <math.h>

enum { SLICES = 1680 }; /* which 1 to 8 dimensions can share evenly */

/* The rings of all lines along one dimension. */
struct phase {
    uint32_t size;                /* of a ring */
    struct ubt_model_flow *flows; /* each ring's in turn */
    size_t flow_count;
    size_t *line_ends; /* places in `flows` */
    size_t line_count;
    /* For a unit of data in each line. */
    double *loads, time;
    double latency_ns;
    /* The data in each line, as a share of the size. */
    double amount;
};

static bool add_line(const struct planner *planner, uint32_t *members, struct phase *phase,
                     struct way *way, uint32_t *fewest_rings)
{
    const struct ubt_collective_job *job = planner->job;
    struct rings rings;
    bool has_memory = lay_rings(&planner->graph, members, phase->size,
                                job->most_rings ? job->most_rings : UINT32_MAX, &rings);
    for (size_t i = 0; has_memory && i < (size_t)rings.count * phase->size; i++) {
        size_t next = (i + 1) % phase->size ? i + 1 : i + 1 - phase->size;
        struct ubt_model_flow *flow = PUSH(phase->flows, phase->flow_count);
        if (flow)
            *flow = (struct ubt_model_flow){.from = job->ranks[rings.ranks[i]],
                                            .to = job->ranks[rings.ranks[next]]};
        has_memory = flow && steer_if_stand_in(planner->stand_ins, flow);
    }
    phase->line_ends[phase->line_count++] = phase->flow_count;
    *fewest_rings = MIN(*fewest_rings, rings.count);
    if (rings.avoided != UBT_NO_LINK)
        way->avoided = rings.avoided;
    free(rings.ranks);
    return has_memory;
}

static bool add_lines(const struct planner *planner, const struct grid *grid, uint32_t dimension,
                      struct phase *phase, struct way *way)
{
    uint32_t *members = calloc(phase->size, sizeof *members);
    uint32_t fewest_rings = UINT32_MAX;
    bool has_memory = members;
    for (uint32_t cell = 0; cell < grid->cell_count && has_memory; cell++) {
        if (coordinate_of(grid, cell, dimension) != 0)
            continue;
        for (uint32_t i = 0; i < phase->size; i++)
            members[i] = grid->rank_at[cell + i * grid->strides[dimension]];
        has_memory = add_line(planner, members, phase, way, &fewest_rings);
    }
    way->estimate.rings += fewest_rings;
    free(members);
    return has_memory;
}

static double rate_of_ring(const struct ubt_model_flow *flows, uint32_t size)
{
    double rate = INFINITY;
    for (uint32_t i = 0; i < size; i++)
        rate = fmin(rate, flows[i].bits_per_second);
    return rate;
}

/* Weighs the flows by their rings' rates, and drops rings that carry nothing. False if all of a
 * line's do. */
static bool split_data(struct phase *phase)
{
    size_t start = 0, kept = 0;
    for (size_t line = 0; line < phase->line_count; start = phase->line_ends[line++]) {
        double sum = 0;
        for (size_t ring = start; ring < phase->line_ends[line]; ring += phase->size)
            sum += rate_of_ring(&phase->flows[ring], phase->size);
        if (sum <= 0)
            return false;
        for (size_t ring = start; ring < phase->line_ends[line]; ring += phase->size) {
            double share = rate_of_ring(&phase->flows[ring], phase->size) / sum;
            double round_ns = 0;
            for (uint32_t i = 0; share > 0 && i < phase->size; i++) {
                round_ns += ubt_model_delay_ns(phase->flows[ring + i].hops);
                phase->flows[kept] = phase->flows[ring + i];
                phase->flows[kept++].weight = share * (phase->size - 1) / phase->size;
            }
            phase->latency_ns = fmax(phase->latency_ns, round_ns * (phase->size - 1) / phase->size);
        }
    }
    phase->flow_count = kept;
    return true;
}

static int plan_phase(const struct planner *planner, const struct grid *grid, uint32_t dimension,
                      struct phase *phase, struct way *way)
{
    struct ubt_model *model = planner->model;
    phase->size = grid->sizes[dimension];
    phase->line_ends = calloc(grid->cell_count / phase->size, sizeof *phase->line_ends);
    phase->loads = calloc(model->link_count + 1, sizeof *phase->loads);
    if (!phase->line_ends || !phase->loads || !add_lines(planner, grid, dimension, phase, way))
        return ubt_fail_memory(planner->error);
    if (ubt_model_share(model, phase->flows, phase->flow_count, planner->error) < 0)
        return -1;
    if (!split_data(phase))
        return 0;
    ubt_model_clear_offers(model);
    if (ubt_model_offer(model, phase->flows, phase->flow_count, planner->error) < 0)
        return -1;
    for (size_t i = 0; i < model->link_count; i++) {
        phase->loads[i] = model->links[i].offered;
        if (phase->loads[i] > 0)
            phase->time = fmax(phase->time, phase->loads[i] / goodput_of(&model->links[i]));
    }
    return 1;
}

/* A slice's first dimension carries most of it, so each slice begins with the least busy. */
static void order_dimensions(struct phase *phases, uint32_t count)
{
    for (uint32_t d = 0; d < count; d++)
        phases[d].amount = 0;
    for (int slice = 0; slice < SLICES; slice++) {
        bool is_done[MOST_DIMENSIONS] = {0};
        double left = 1.0 / SLICES;
        for (uint32_t step = 0; step < count; step++) {
            uint32_t best = 0;
            double least = INFINITY;
            for (uint32_t d = 0; d < count; d++) {
                double time = (phases[d].amount + left) * phases[d].time;
                if (!is_done[d] && time <= least) {
                    best = d;
                    least = time;
                }
            }
            is_done[best] = true;
            phases[best].amount += left;
            left /= phases[best].size;
        }
    }
}

static double time_of_all(const struct ubt_model *model, const struct phase *phases, uint32_t count)
{
    double longest = 0;
    for (size_t i = 0; i < model->link_count; i++) {
        double load = 0;
        for (uint32_t d = 0; d < count; d++)
            load += phases[d].amount * phases[d].loads[i];
        if (load > 0)
            longest = fmax(longest, load / goodput_of(&model->links[i]));
    }
    return longest;
}

/* A dimension whose routes cross the others' links costs more than its own time. */
static void balance_dimensions(const struct ubt_model *model, struct phase *phases, uint32_t count)
{
    static const double penalties[] = {1e6, 2, 1.25};
    order_dimensions(phases, count);
    double least = time_of_all(model, phases, count);
    for (uint32_t d = 0; d < count && count > 1; d++) {
        double own = phases[d].time, best = own;
        for (size_t i = 0; i < COUNT_OF(penalties); i++) {
            phases[d].time = own * penalties[i];
            order_dimensions(phases, count);
            double time = time_of_all(model, phases, count);
            if (time < 0.999 * least) {
                least = time;
                best = phases[d].time;
            }
        }
        phases[d].time = best;
    }
    order_dimensions(phases, count);
}

int plan_rings(const struct planner *planner, const struct grid *grid, struct way *way)
{
    struct phase phases[MOST_DIMENSIONS] = {0};
    int status = 1;
    for (uint32_t d = 0; d < grid->dimensions && status > 0; d++)
        status = plan_phase(planner, grid, d, &phases[d], way);
    if (status > 0)
        balance_dimensions(planner->model, phases, grid->dimensions);
    double passes = planner->job->collective == UBT_ALL_REDUCE ? 2 : 1;
    for (struct phase *phase = phases; phase < phases + grid->dimensions; phase++) {
        for (size_t i = 0; status > 0 && i < planner->model->link_count; i++)
            way->loads[i] += passes * phase->amount * phase->loads[i];
        way->estimate.latency_ns += passes * phase->latency_ns;
        free(phase->flows);
        free(phase->line_ends);
        free(phase->loads);
    }
    return status;
}
