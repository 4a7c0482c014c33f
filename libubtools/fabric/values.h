/* Going through the values that are known, without asking for every row of the table. */
#ifndef UBTOOLS_FABRIC_VALUES_H
#define UBTOOLS_FABRIC_VALUES_H

#include <ubtools/measurement.h>

/* The next row that has a value, or NULL. `place` starts at 0. */
const struct ubt_measurement *next_known(const struct ubt_values *values, size_t *place);

#define EACH_KNOWN(row, values) for (size_t place_ = 0; ((row) = next_known(values, &place_));)

/* ubt_has() and ubt_count() in one search. */
bool find_count(const struct ubt_values *values, enum ubt_measurement_id id, uint64_t *count);

#endif
