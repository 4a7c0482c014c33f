/*
 * All-to-all, straight or along a grid. On a grid each piece is cut in two. One half takes the
 * dimensions in rising order and one in falling order, and ranks on the way pass them on.
 */
#include "base/util.h"
#include "flow/collective_plan.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_FLOWS_AT_ONCE = 1 << 16 };

struct exchange {
    const struct planner *planner;
    const struct grid *grid;
    uint32_t ranks;
    float *pieces; /* that go from one rank to another without a stop, by receiver and sender */
    uint32_t *coordinates; /* by rank and dimension */
    uint32_t *cells;       /* for each rank */
};

struct stops {
    uint32_t ranks[MOST_DIMENSIONS + 1];
    uint32_t count;
    bool meets_hole;
};

static float *pieces_between(const struct exchange *exchange, uint32_t from, uint32_t to)
{
    return &exchange->pieces[(size_t)to * exchange->ranks + from];
}

static const uint32_t *coordinates_of(const struct exchange *exchange, uint32_t rank)
{
    return exchange->coordinates + (size_t)rank * exchange->grid->dimensions;
}

static void find_stops(const struct exchange *exchange, uint32_t from, uint32_t to, bool is_rising,
                       struct stops *stops)
{
    const struct grid *grid = exchange->grid;
    const uint32_t *here = coordinates_of(exchange, from), *there = coordinates_of(exchange, to);
    uint32_t cell = exchange->cells[from];
    stops->ranks[0] = from;
    stops->count = 1;
    stops->meets_hole = false;
    for (uint32_t i = 0; i < grid->dimensions; i++) {
        uint32_t d = is_rising ? i : grid->dimensions - 1 - i;
        if (here[d] == there[d])
            continue;
        cell = cell - here[d] * grid->strides[d] + there[d] * grid->strides[d];
        if (grid->rank_at[cell] == NOBODY)
            stops->meets_hole = true;
        else
            stops->ranks[stops->count++] = grid->rank_at[cell];
    }
}

static void send_by_stops(struct exchange *exchange, const struct stops *stops, float pieces)
{
    for (uint32_t i = 1; i < stops->count; i++)
        *pieces_between(exchange, stops->ranks[i - 1], stops->ranks[i]) += pieces;
}

static void send_along_grid(struct exchange *exchange, uint32_t from, uint32_t to)
{
    struct stops rising, falling;
    find_stops(exchange, from, to, true, &rising);
    find_stops(exchange, from, to, false, &falling);
    float share = 0.5F;
    if (rising.meets_hole != falling.meets_hole)
        share = rising.meets_hole ? 0 : 1;
    send_by_stops(exchange, &rising, share);
    send_by_stops(exchange, &falling, 1 - share);
}

/* The rate of the two links by which a neighbour can pass data on, or 0. */
static double rate_by_relay(const struct rank_graph *graph, const struct arc *first, uint32_t to)
{
    const struct arc *second = find_arc(graph, first->to, to);
    return second ? fmin(first->bits_per_second, second->bits_per_second) : 0;
}

/*
 * Where two ranks of a line have a slow link or none, the others pass on so much that all are done
 * at the same time. Their links are taken to have as much to carry already.
 */
static void relay_around_weak_link(struct exchange *exchange, uint32_t from, uint32_t to)
{
    const struct rank_graph *graph = &exchange->planner->graph;
    const struct arc *direct = find_arc(graph, from, to);
    double own_rate = direct ? direct->bits_per_second : 0, sum = 0, relays = 0;
    EACH_ARC(first, graph, from) {
        double rate = rate_by_relay(graph, first, to);
        sum += rate;
        relays += rate > 0;
    }
    if (relays == 0 || own_rate >= 0.95 * sum / relays)
        return;
    float *pieces = pieces_between(exchange, from, to);
    double moved = *pieces * (1 - own_rate * (relays + 1) / (sum + own_rate));
    *pieces -= (float)moved;
    EACH_ARC(first, graph, from) {
        float part = (float)(moved * rate_by_relay(graph, first, to) / sum);
        *pieces_between(exchange, from, first->to) += part;
        *pieces_between(exchange, first->to, to) += part;
    }
}

static void route_along_grid(struct exchange *exchange)
{
    const struct grid *grid = exchange->grid;
    for (uint32_t cell = 0; cell < grid->cell_count; cell++) {
        uint32_t rank = grid->rank_at[cell];
        if (rank == NOBODY)
            continue;
        exchange->cells[rank] = cell;
        for (uint32_t d = 0; d < grid->dimensions; d++)
            exchange->coordinates[(size_t)rank * grid->dimensions + d] =
                coordinate_of(grid, cell, d);
    }
    for (uint32_t to = 0; to < exchange->ranks; to++)
        for (uint32_t from = 0; from < exchange->ranks; from++)
            send_along_grid(exchange, from, to);
    for (uint32_t to = 0; to < exchange->ranks; to++)
        for (uint32_t from = 0; from < exchange->ranks; from++)
            if (*pieces_between(exchange, from, to) > 0)
                relay_around_weak_link(exchange, from, to);
}

/* The dimension in which two ranks differ first. */
static uint32_t dimension_between(const struct exchange *exchange, uint32_t a, uint32_t b)
{
    uint32_t d = 0;
    while (exchange->grid && coordinates_of(exchange, a)[d] == coordinates_of(exchange, b)[d])
        d++;
    return d;
}

/* Offers all pieces to the model, some receivers at a time. Returns 1, or 0 if some cannot arrive,
 * or -1. */
static int offer_pieces(const struct exchange *exchange, struct ubt_model_flow *flows,
                        struct way *way)
{
    const struct planner *planner = exchange->planner;
    const uint32_t *nodes = planner->job->ranks;
    double most_hops[MOST_DIMENSIONS] = {0};
    size_t count = 0;
    for (uint32_t to = 0; to < exchange->ranks; to++) {
        for (uint32_t from = 0; from < exchange->ranks; from++) {
            double pieces = exchange->grid ? *pieces_between(exchange, from, to) : 1;
            /* A sprayed flow has no use for its seed, which so keeps its dimension. */
            if (from != to && pieces > 0)
                flows[count++] =
                    (struct ubt_model_flow){.from = nodes[from],
                                            .to = nodes[to],
                                            .seed = dimension_between(exchange, from, to),
                                            .weight = pieces / exchange->ranks};
        }
        if (count + exchange->ranks <= MOST_FLOWS_AT_ONCE && to + 1 < exchange->ranks)
            continue;
        for (size_t i = 0; i < count; i++)
            if (!steer_if_stand_in(planner->stand_ins, &flows[i]))
                return ubt_fail_memory(planner->error);
        if (ubt_model_offer(planner->model, flows, count, planner->error) < 0)
            return -1;
        for (const struct ubt_model_flow *flow = flows; flow < flows + count; flow++) {
            if (flow->is_unreachable)
                return 0;
            most_hops[flow->seed] = fmax(most_hops[flow->seed], flow->hops);
        }
        count = 0;
    }
    for (uint32_t d = 0; d < way->estimate.dimensions; d++)
        way->estimate.latency_ns += ubt_model_delay_ns(most_hops[d]);
    for (size_t i = 0; i < planner->model->link_count; i++)
        way->loads[i] = planner->model->links[i].offered;
    return 1;
}

int plan_all_to_all(const struct planner *planner, const struct grid *grid, struct way *way)
{
    uint32_t ranks = planner->job->rank_count;
    struct exchange exchange = {.planner = planner, .grid = grid, .ranks = ranks};
    struct ubt_model_flow *flows =
        calloc(MIN(MOST_FLOWS_AT_ONCE, (size_t)ranks * ranks), sizeof *flows);
    if (grid) {
        exchange.pieces = calloc((size_t)ranks * ranks, sizeof *exchange.pieces);
        exchange.coordinates = calloc((size_t)ranks * grid->dimensions, sizeof(uint32_t));
        exchange.cells = calloc(ranks, sizeof *exchange.cells);
    }
    int status;
    if (!flows || (grid && !(exchange.pieces && exchange.coordinates && exchange.cells))) {
        status = ubt_fail_memory(planner->error);
    } else {
        if (grid)
            route_along_grid(&exchange);
        ubt_model_clear_offers(planner->model);
        status = offer_pieces(&exchange, flows, way);
    }
    free(flows);
    free(exchange.pieces);
    free(exchange.coordinates);
    free(exchange.cells);
    return status;
}
