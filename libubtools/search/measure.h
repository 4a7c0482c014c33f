/* Measures a shape as a user would: run in soft-ub, discovered, and given to the common code. */
#ifndef UBTOOLS_SEARCH_MEASURE_H
#define UBTOOLS_SEARCH_MEASURE_H

#include "search/pareto.h"

enum { MOST_THREADS = 8 };

/* Fills in the shape's figures from its `topology`, and corrects its estimated score. */
int measure_shape(struct ubt_found_shape *shape, struct score *score, struct ubt_error *error);
/* The same for up to MOST_THREADS candidates at once. Each then owns its `measured`. */
int measure_side_by_side(struct candidate **candidates, size_t count, struct ubt_error *error);
/* In the unit of an estimate's work. */
uint64_t work_to_measure(uint32_t endpoints, uint64_t links);

#endif
