/* The rounds of a run, which may be only some of its schedule's. */
#ifndef UBTOOLS_CLUSTER_SCHEDULE_H
#define UBTOOLS_CLUSTER_SCHEDULE_H

#include <ubtools/rounds.h>

uint32_t count_rounds_of_run(const struct ubt_rounds_options *options);
/* As ubt_plan_round(). */
size_t plan_round_of_run(const struct ubt_rounds_options *options, uint32_t round,
                         struct ubt_pair *pairs);

#endif
