/*
 * In a product of graphs, a triangle's sides lie in one dimension, and so do a square's opposite
 * sides. That still holds when links or nodes are missing, so it sorts the arcs into dimensions. A
 * rank's coordinate in one of them is the part that it is in when those arcs are taken away.
 */
#include "flow/grid.h"

#include "base/sets.h"
#include "base/util.h"

#include <stdlib.h>

enum { MOST_CLASSES = 2048, MOST_TWO_HOP_PATHS = 1 << 27 };

struct two_hops {
    uint32_t start; /* plus 1 */
    uint32_t first, second;
};

struct finder {
    const struct rank_graph *graph;
    uint32_t *classes;       /* sets of arcs that lie in one dimension */
    uint32_t *class_numbers; /* from 0, for each set's least arc */
    uint32_t class_count;
    bool *span_square;     /* for each two classes; NULL until they are numbered */
    struct two_hops *ways; /* for each rank: the first way there from the latest start */
    uint32_t *islands;     /* sets of ranks that arcs join */
    uint32_t *layers;      /* the same without one dimension */
    uint32_t *members;     /* of one island */
    uint32_t *coordinates; /* for each layer's least rank */
    uint32_t *cells;       /* for each rank */
};

static uint32_t number_of(const struct finder *finder, const struct arc *arc)
{
    return (uint32_t)(arc - finder->graph->arcs);
}

static bool *spans_square(struct finder *finder, uint32_t a, uint32_t b)
{
    a = finder->class_numbers[a];
    b = finder->class_numbers[b];
    return &finder->span_square[MIN(a, b) * finder->class_count + MAX(a, b)];
}

static void note_way(struct finder *finder, struct two_hops way, uint32_t end)
{
    struct two_hops *known = &finder->ways[end];
    if (known->start != way.start) {
        *known = way;
    } else if (known->second == NOBODY) {
        join_sets(finder->classes, way.first, way.second);
    } else if (finder->span_square) {
        *spans_square(finder, way.first, way.second) = true;
    } else {
        join_sets(finder->classes, way.first, known->second);
        join_sets(finder->classes, way.second, known->first);
    }
}

static void visit_triangles_and_squares(struct finder *finder)
{
    const struct rank_graph *graph = finder->graph;
    memset(finder->ways, 0, graph->count * sizeof *finder->ways);
    for (uint32_t start = 0; start < graph->count; start++) {
        EACH_ARC(direct, graph, start)
            finder->ways[direct->to] = (struct two_hops){.start = start + 1, .second = NOBODY};
        EACH_ARC(first, graph, start) {
            EACH_ARC(second, graph, first->to) {
                struct two_hops way = {.start = start + 1,
                                       .first = number_of(finder, first),
                                       .second = number_of(finder, second)};
                if (second->to == start)
                    join_sets(finder->classes, way.first, way.second);
                else
                    note_way(finder, way, second->to);
            }
        }
    }
}

/* The arcs along a torus's ring are in no triangle. They meet, and never span a square. */
static void join_straight_arcs(struct finder *finder)
{
    const struct rank_graph *graph = finder->graph;
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        EACH_ARC(a, graph, rank) {
            for (const struct arc *b = graph->arcs + graph->first_arc[rank]; b < a; b++)
                if (!*spans_square(finder, number_of(finder, a), number_of(finder, b)))
                    join_sets(finder->classes, number_of(finder, a), number_of(finder, b));
        }
    }
}

/* Returns 1, or 0 if the arcs are too irregular, or -1 if memory ran out. */
static int classify_arcs(struct finder *finder)
{
    size_t arcs = finder->graph->arc_count;
    separate_sets(finder->classes, arcs);
    visit_triangles_and_squares(finder);
    for (uint32_t i = 0; i < arcs; i++) {
        uint32_t least = set_of(finder->classes, i);
        finder->class_numbers[i] =
            least == i ? finder->class_count++ : finder->class_numbers[least];
    }
    if (finder->class_count > MOST_CLASSES)
        return 0;
    finder->span_square = calloc((size_t)finder->class_count * finder->class_count + 1, 1);
    if (!finder->span_square)
        return -1;
    visit_triangles_and_squares(finder);
    join_straight_arcs(finder);
    return 1;
}

/* Adds the coordinates of one dimension to the members' cells, and returns its size. */
static uint32_t add_coordinates(struct finder *finder, uint32_t count, uint32_t class,
                                uint32_t stride)
{
    const uint32_t *members = finder->members;
    for (uint32_t i = 0; i < count; i++)
        finder->layers[members[i]] = members[i];
    for (uint32_t i = 0; i < count; i++)
        EACH_ARC(arc, finder->graph, members[i])
            if (set_of(finder->classes, number_of(finder, arc)) != class)
                join_sets(finder->layers, members[i], arc->to);
    uint32_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t layer = set_of(finder->layers, members[i]);
        if (layer == members[i])
            finder->coordinates[layer] = size++;
        finder->cells[members[i]] += stride * finder->coordinates[layer];
    }
    return size;
}

/* The classes of an island's arcs, by size, so that all islands have them in one order. */
static uint32_t list_classes(struct finder *finder, uint32_t count, uint32_t *classes)
{
    uint32_t sizes[MOST_DIMENSIONS], found = 0;
    for (uint32_t i = 0; i < count; i++) {
        EACH_ARC(arc, finder->graph, finder->members[i]) {
            uint32_t class = number_of(finder, arc);
            if (set_of(finder->classes, class) != class)
                continue;
            if (found == MOST_DIMENSIONS - 1)
                return 0;
            uint32_t size = add_coordinates(finder, count, class, 0);
            uint32_t place = found++;
            for (; place && sizes[place - 1] < size; place--) {
                sizes[place] = sizes[place - 1];
                classes[place] = classes[place - 1];
            }
            sizes[place] = size;
            classes[place] = class;
        }
    }
    return found;
}

/* Gives an island's members their cells. False if it is no grid, or one that is half empty. */
static bool shape_island(struct finder *finder, uint32_t count, struct grid *shape)
{
    uint32_t classes[MOST_DIMENSIONS];
    *shape = (struct grid){.dimensions = list_classes(finder, count, classes), .cell_count = 1};
    for (uint32_t d = 0; d < shape->dimensions; d++) {
        shape->strides[d] = shape->cell_count;
        shape->sizes[d] = add_coordinates(finder, count, classes[d], shape->cell_count);
        shape->cell_count *= shape->sizes[d];
        if (shape->sizes[d] < 2 || shape->cell_count >= 2 * count)
            return false;
    }
    return shape->dimensions;
}

/* False unless all islands are grids of one shape. */
static bool shape_islands(struct finder *finder, struct grid *grid)
{
    const struct rank_graph *graph = finder->graph;
    separate_sets(finder->islands, graph->count);
    for (uint32_t rank = 0; rank < graph->count; rank++)
        EACH_ARC(arc, graph, rank)
            join_sets(finder->islands, rank, arc->to);
    uint32_t islands = 0;
    for (uint32_t first = 0; first < graph->count; first++) {
        if (set_of(finder->islands, first) != first || is_loose(graph, first))
            continue;
        uint32_t count = 0;
        for (uint32_t rank = first; rank < graph->count; rank++) {
            if (set_of(finder->islands, rank) == first) {
                finder->members[count++] = rank;
                finder->cells[rank] = islands * grid->cell_count;
            }
        }
        struct grid shape;
        if (!shape_island(finder, count, &shape))
            return false;
        if (islands++ && memcmp(shape.sizes, grid->sizes, sizeof shape.sizes) != 0)
            return false;
        *grid = shape;
    }
    if (islands > 1) {
        grid->strides[grid->dimensions] = grid->cell_count;
        grid->sizes[grid->dimensions++] = islands;
        grid->cell_count *= islands;
    }
    return islands;
}

/* False if two ranks have one cell, or one has none. */
static bool place_ranks(const struct finder *finder, struct grid *grid)
{
    const struct rank_graph *graph = finder->graph;
    for (uint32_t cell = 0; cell < grid->cell_count; cell++)
        grid->rank_at[cell] = NOBODY;
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        if (is_loose(graph, rank))
            continue;
        if (grid->rank_at[finder->cells[rank]] != NOBODY)
            return false;
        grid->rank_at[finder->cells[rank]] = rank;
    }
    uint32_t hole = 0;
    for (uint32_t rank = 0; rank < graph->count; rank++) {
        if (!is_loose(graph, rank))
            continue;
        while (hole < grid->cell_count && grid->rank_at[hole] != NOBODY)
            hole++;
        if (hole == grid->cell_count)
            return false;
        grid->rank_at[hole] = rank;
    }
    return true;
}

/* Returns 1 if there is a grid, 0 if not, and -1 if memory ran out. */
static int search_grid(struct finder *finder, struct grid *grid)
{
    int status = classify_arcs(finder);
    if (status <= 0)
        return status;
    if (!shape_islands(finder, grid))
        return 0;
    grid->rank_at = calloc(grid->cell_count, sizeof *grid->rank_at);
    return grid->rank_at ? place_ranks(finder, grid) : -1;
}

bool find_grid(const struct rank_graph *graph, struct grid *grid)
{
    *grid = (struct grid){0};
    size_t ranks = graph->count, arcs = graph->arc_count;
    if (!arcs || arcs * arcs / ranks > MOST_TWO_HOP_PATHS)
        return true;
    uint32_t *numbers = calloc(2 * arcs + 5 * ranks, sizeof *numbers);
    struct finder finder = {.graph = graph, .ways = calloc(ranks, sizeof *finder.ways)};
    int status = -1;
    if (numbers && finder.ways) {
        finder.classes = numbers;
        finder.class_numbers = finder.classes + arcs;
        finder.islands = finder.class_numbers + arcs;
        finder.layers = finder.islands + ranks;
        finder.members = finder.layers + ranks;
        finder.coordinates = finder.members + ranks;
        finder.cells = finder.coordinates + ranks;
        status = search_grid(&finder, grid);
    }
    if (status <= 0) {
        free(grid->rank_at);
        *grid = (struct grid){0};
    }
    free(numbers);
    free(finder.ways);
    free(finder.span_square);
    return status >= 0;
}

bool make_single_line(uint32_t ranks, struct grid *grid)
{
    *grid = (struct grid){.dimensions = 1,
                          .sizes = {ranks},
                          .strides = {1},
                          .cell_count = ranks,
                          .rank_at = calloc(ranks, sizeof *grid->rank_at)};
    for (uint32_t rank = 0; grid->rank_at && rank < ranks; rank++)
        grid->rank_at[rank] = rank;
    return grid->rank_at;
}
