/* How many echoes each pair must send, so that every link that is used sees enough of them. */
#ifndef UBTOOLS_CLUSTER_COVERAGE_H
#define UBTOOLS_CLUSTER_COVERAGE_H

#include <ubtools/rounds.h>

/*
 * Returns a count of at least `least` for each pair of the rounds, in their order. Together they
 * exceed that by about `most_extra` at most. The cluster must have a plan. free() the result.
 */
uint32_t *share_out_echoes(const struct ubt_rounds_options *rounds, uint32_t least,
                           double most_extra, struct ubt_error *error);

#endif
