/* Comparing by several objectives at once, as NSGA-II does (Deb and others, 2002). */
#ifndef UBTOOLS_SEARCH_PARETO_H
#define UBTOOLS_SEARCH_PARETO_H

#include "base/table.h"
#include "search/genome.h"
#include "search/score.h"

/* A shape that the search has met. Many genomes may give the same one. */
struct candidate {
    struct table_entry entry;
    struct score score; /* an estimate, until it is measured */
    uint64_t links, cost;
    struct ubt_found_shape *measured; /* or NULL */
    size_t length;
    char topology[];
};

struct individual {
    struct genome genome;
    struct candidate *candidate;
    uint32_t rank;   /* 0 if no other beats it, 1 if only those do, and so on */
    double crowding; /* the distance to its neighbours of the same rank */
};

/* Sorts them from the fittest down: by rank, then by crowding distance. Time is quadratic. */
void sort_by_fitness(struct individual *individuals, size_t count);

/*
 * Reorders them so that those that no other beats come first, by rising cost, and returns their
 * number. Of equals it takes only the one with the shortest specification.
 */
size_t move_front_first(struct candidate **candidates, size_t count);

#endif
