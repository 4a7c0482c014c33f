/*
 * A cycle grows as a path beside some loops. The path's end takes a free arc: into a loop or to a
 * new rank, which the path takes in, or back into the path, which then sheds a loop. Cycles are
 * found one after another, and since the last ones may then be impossible, all is tried many times.
 */
#include "flow/cycles.h"

#include "base/random.h"
#include "base/util.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TRIES = 1000, MOVES_PER_RANK = 24 };
enum { STEPS_FOR_RETRIES = 1 << 19, MOST_STEPS = 1 << 26 };

struct search {
    const struct rank_graph *graph;
    uint64_t seed, steps;
    bool *is_taken; /* for each arc */
    /* For each rank. One that is in no path and no loop is its own next and previous. */
    uint32_t *next, *previous;
    bool *is_on_path;
    uint32_t start, end, length; /* of the path */
};

/* Marks the ranks from `first` to `last` as on the path or off it, and returns their number. */
static uint32_t mark(struct search *search, uint32_t first, uint32_t last, bool is_on_path)
{
    uint32_t count = 1;
    for (; first != last; first = search->next[first], count++)
        search->is_on_path[first] = is_on_path;
    search->is_on_path[last] = is_on_path;
    search->steps += count;
    return count;
}

static void open_loop(struct search *search, uint32_t start)
{
    search->start = start;
    search->end = search->previous[start];
    search->length = mark(search, start, search->end, true);
}

/* The start if that completes the cycle; else a rank off the path; else any. NOBODY if none. */
static uint32_t choose_next(struct search *search)
{
    const struct rank_graph *graph = search->graph;
    size_t first = graph->first_arc[search->end];
    uint32_t count = (uint32_t)(graph->first_arc[search->end + 1] - first);
    uint32_t offset = random_below(&search->seed, count);
    bool is_whole = search->length == graph->count;
    /* Always leaving the path would only undo the move before. */
    bool takes_any = !is_whole && search->next[search->end] != search->end &&
                     random_below(&search->seed, 4) == 0;
    uint32_t fallback = NOBODY;
    for (uint32_t i = 0; i < count; i++) {
        size_t place = first + (offset + i) % count;
        uint32_t to = graph->arcs[place].to;
        search->steps++;
        if (search->is_taken[place])
            continue;
        if (takes_any || !search->is_on_path[to] || (is_whole && to == search->start))
            return to;
        if (fallback == NOBODY)
            fallback = to;
    }
    return fallback;
}

/* Leaves the cycle in `next`. */
static bool find_cycle(struct search *search)
{
    uint32_t ranks = search->graph->count;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        search->next[rank] = search->previous[rank] = rank;
        search->is_on_path[rank] = false;
    }
    open_loop(search, random_below(&search->seed, ranks));
    for (uint32_t move = 0; move < MOVES_PER_RANK * ranks && search->steps < MOST_STEPS; move++) {
        uint32_t from = search->end, to = choose_next(search);
        if (to == NOBODY)
            return false;
        search->end = search->previous[to];
        search->next[from] = to;
        search->previous[to] = from;
        if (to == search->start && search->length == ranks)
            return true;
        if (search->is_on_path[to])
            search->length -= mark(search, to, from, false);
        else
            search->length += mark(search, to, search->end, true);
        if (to == search->start)
            open_loop(search, random_below(&search->seed, ranks));
    }
    return false;
}

static void take_cycle(struct search *search, struct cycles *cycles)
{
    const struct rank_graph *graph = search->graph;
    uint32_t *ranks = cycles->ranks + (size_t)cycles->count++ * graph->count;
    double slowest = INFINITY;
    for (uint32_t i = 0, rank = 0; i < graph->count; i++, rank = search->next[rank]) {
        const struct arc *arc = find_arc(graph, rank, search->next[rank]);
        search->is_taken[arc - graph->arcs] = true;
        slowest = fmin(slowest, arc->bits_per_second);
        ranks[i] = rank;
    }
    cycles->bits_per_second += slowest;
}

static uint32_t fewest_arcs(const struct rank_graph *graph, double least_rate)
{
    uint32_t fewest = UINT32_MAX;
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        uint32_t count = 0;
        EACH_ARC(arc, graph, rank)
            count += arc->bits_per_second >= least_rate;
        fewest = MIN(fewest, count);
    }
    return fewest;
}

static void keep_best_try(struct search *search, double least_rate, uint32_t most,
                          struct cycles *latest, struct cycles *best)
{
    const struct rank_graph *graph = search->graph;
    for (int i = 0; i < MOST_TRIES && best->count < most && search->steps < STEPS_FOR_RETRIES;
         i++) {
        for (size_t arc = 0; arc < graph->arc_count; arc++)
            search->is_taken[arc] = graph->arcs[arc].bits_per_second < least_rate;
        *latest = (struct cycles){.ranks = latest->ranks};
        while (latest->count < most && find_cycle(search))
            take_cycle(search, latest);
        if (latest->count > best->count) {
            struct cycles worse = *best;
            *best = *latest;
            *latest = worse;
        }
    }
}

bool find_cycles(const struct rank_graph *graph, double least_rate, uint32_t most,
                 struct cycles *cycles)
{
    most = MIN(most, fewest_arcs(graph, least_rate));
    size_t room = (size_t)most * graph->count + 1;
    struct cycles latest = {.ranks = calloc(room, sizeof *latest.ranks)};
    struct search search = {.graph = graph,
                            .is_taken = calloc(graph->arc_count + 1, sizeof(bool)),
                            .next = calloc(graph->count, sizeof(uint32_t)),
                            .previous = calloc(graph->count, sizeof(uint32_t)),
                            .is_on_path = calloc(graph->count, sizeof(bool))};
    *cycles = (struct cycles){.ranks = calloc(room, sizeof *cycles->ranks)};
    bool has_memory = cycles->ranks && latest.ranks && search.is_taken && search.next &&
                      search.previous && search.is_on_path;
    if (has_memory)
        keep_best_try(&search, least_rate, most, &latest, cycles);
    free(latest.ranks);
    free(search.is_taken);
    free(search.next);
    free(search.previous);
    free(search.is_on_path);
    return has_memory;
}
