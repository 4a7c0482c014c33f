#include "flow/rings.h"

#include "base/sets.h"
#include "base/util.h"
#include "flow/cycles.h"

#include <stdlib.h>

/* Links that differ by less are alike. */
#define SLOW_SHARE 0.95

struct member {
    uint32_t first_switch, island; /* of its island's first rank, and that rank */
    uint32_t rank;
};

struct island {
    uint32_t size;
    const uint32_t *ranks; /* in rising order */
    struct cycles cycles;  /* of places in `ranks` */
};

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Islands on one switch follow each other, so that a ring leaves each switch only once. */
static int by_switch(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    if (first->first_switch != second->first_switch)
        return COMPARE(first->first_switch, second->first_switch);
    if (first->island != second->island)
        return COMPARE(first->island, second->island);
    return COMPARE(first->rank, second->rank);
}

/* The graph among some ranks, numbered by their places. Free it even if memory ran out. */
static bool cut_out(const struct rank_graph *graph, const uint32_t *ranks, uint32_t count,
                    struct rank_graph *part)
{
    size_t room = 1;
    for (uint32_t i = 0; i < count; i++)
        room += graph->first_arc[ranks[i] + 1] - graph->first_arc[ranks[i]];
    *part = (struct rank_graph){.count = count,
                                .first_arc = calloc(count + 1, sizeof *part->first_arc),
                                .arcs = calloc(room, sizeof *part->arcs)};
    if (!part->first_arc || !part->arcs)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        EACH_ARC(arc, graph, ranks[i]) {
            const uint32_t *found = bsearch(&arc->to, ranks, count, sizeof *ranks, by_number);
            if (found) {
                part->arcs[part->arc_count] = *arc;
                part->arcs[part->arc_count++].to = (uint32_t)(found - ranks);
            }
        }
        part->first_arc[i + 1] = part->arc_count;
    }
    return true;
}

/* For an island without a cycle: a depth-first order, in which most steps are direct. */
static bool walk_depth_first(const struct rank_graph *graph, struct cycles *cycles)
{
    uint32_t *stack = calloc(graph->arc_count + graph->count, sizeof *stack);
    bool *is_visited = calloc(graph->count, sizeof *is_visited);
    free(cycles->ranks);
    *cycles = (struct cycles){.count = 1, .ranks = calloc(graph->count, sizeof *cycles->ranks)};
    bool has_memory = stack && is_visited && cycles->ranks;
    size_t depth = 0, length = 0;
    for (uint32_t rank = graph->count; has_memory && rank--;)
        stack[depth++] = rank;
    while (depth) {
        uint32_t rank = stack[--depth];
        if (is_visited[rank])
            continue;
        is_visited[rank] = true;
        cycles->ranks[length++] = rank;
        for (size_t i = graph->first_arc[rank + 1]; i-- > graph->first_arc[rank];)
            stack[depth++] = graph->arcs[i].to;
    }
    free(stack);
    free(is_visited);
    return has_memory;
}

/* A slow link slows its own rings, so fewer rings that avoid slow links may carry more. */
static bool avoid_slow_links(const struct rank_graph *graph, uint32_t most, struct cycles *cycles,
                             uint32_t *avoided)
{
    const struct arc *slowest = graph->arcs;
    double sum = 0;
    for (size_t i = 0; i < graph->arc_count; i++) {
        sum += graph->arcs[i].bits_per_second;
        if (graph->arcs[i].bits_per_second < slowest->bits_per_second)
            slowest = &graph->arcs[i];
    }
    double least_rate = SLOW_SHARE * sum / (double)graph->arc_count;
    if (slowest->bits_per_second >= least_rate)
        return true;
    struct cycles fast;
    bool has_memory = find_cycles(graph, least_rate, most, &fast);
    if (has_memory && fast.bits_per_second > 1.001 * cycles->bits_per_second) {
        if (fast.count < most)
            *avoided = slowest->link;
        struct cycles slow = *cycles;
        *cycles = fast;
        fast = slow;
    }
    free(fast.ranks);
    return has_memory;
}

static bool search_island(const struct rank_graph *graph, uint32_t most, struct island *island,
                          uint32_t *avoided)
{
    struct rank_graph part;
    bool has_memory = cut_out(graph, island->ranks, island->size, &part);
    if (has_memory && island->size > 2)
        has_memory = find_cycles(&part, 0, most, &island->cycles) &&
                     avoid_slow_links(&part, most, &island->cycles, avoided);
    if (has_memory && !island->cycles.count)
        has_memory = walk_depth_first(&part, &island->cycles);
    free_rank_graph(&part);
    return has_memory;
}

/* Stores the members in `sorted`, island by island. Returns the islands' number, or 0 without
 * memory. */
static uint32_t find_islands(const struct rank_graph *graph, const uint32_t *members,
                             uint32_t count, uint32_t *sorted, struct island *islands)
{
    struct rank_graph part;
    struct member *order = calloc(count, sizeof *order);
    uint32_t *sets = sorted, found = 0;
    if (cut_out(graph, members, count, &part) && order) {
        separate_sets(sets, count);
        for (uint32_t i = 0; i < count; i++)
            EACH_ARC(arc, &part, i)
                join_sets(sets, i, arc->to);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t first = members[set_of(sets, i)];
            order[i] = (struct member){
                .first_switch = graph->first_switch[first], .island = first, .rank = members[i]};
        }
        qsort(order, count, sizeof *order, by_switch);
        for (uint32_t i = 0; i < count; i++) {
            sorted[i] = order[i].rank;
            if (order[i].rank == order[i].island)
                islands[found++].ranks = &sorted[i];
            islands[found - 1].size++;
        }
    }
    free_rank_graph(&part);
    free(order);
    return found;
}

/* Each ring enters an island at another rank, so that they use all its ways out. */
static bool join_islands(const struct island *islands, uint32_t island_count, uint32_t members,
                         struct rings *rings)
{
    for (uint32_t i = 0; i < island_count; i++)
        if (islands[i].size > 1 && (!rings->count || islands[i].cycles.count < rings->count))
            rings->count = islands[i].cycles.count;
    rings->count = MAX(rings->count, 1);
    rings->ranks = calloc((size_t)rings->count * members, sizeof *rings->ranks);
    uint32_t *next = rings->ranks;
    for (uint32_t ring = 0; next && ring < rings->count; ring++) {
        for (const struct island *island = islands; island < islands + island_count; island++) {
            const uint32_t *cycle =
                island->cycles.ranks + (size_t)(ring % island->cycles.count) * island->size;
            uint32_t entry = ring * island->size / rings->count, offset = 0;
            while (cycle[offset] != entry)
                offset++;
            for (uint32_t i = 0; i < island->size; i++)
                *next++ = island->ranks[cycle[(offset + i) % island->size]];
        }
    }
    return rings->ranks;
}

bool lay_rings(const struct rank_graph *graph, uint32_t *members, uint32_t count, uint32_t most,
               struct rings *rings)
{
    *rings = (struct rings){.avoided = UBT_NO_LINK};
    qsort(members, count, sizeof *members, by_number);
    uint32_t *sorted = calloc(count, sizeof *sorted);
    struct island *islands = calloc(count, sizeof *islands);
    uint32_t found = sorted && islands ? find_islands(graph, members, count, sorted, islands) : 0;
    bool has_memory = found;
    for (uint32_t i = 0; i < found && has_memory; i++)
        has_memory = search_island(graph, most, &islands[i], &rings->avoided);
    if (has_memory)
        has_memory = join_islands(islands, found, count, rings);
    for (uint32_t i = 0; i < found; i++)
        free(islands[i].cycles.ranks);
    free(islands);
    free(sorted);
    return has_memory;
}
