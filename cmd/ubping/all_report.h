/* The results of --all, as a matrix, JSON or CSV. */
#ifndef UBPING_ALL_REPORT_H
#define UBPING_ALL_REPORT_H

#include <ubtools/all_pairs.h>

#include "common/verdict.h"
#include "ubping/ubping.h"

/*
 * Finds the suspects, and prints all. It takes over `head`, which says who took part; its
 * "unreachable" and "duplicate_guid" are faults. Returns the exit status.
 */
int report_all_pairs(const struct settings *settings, struct ubt_all_pairs *results,
                     json_object *head, bool is_simulated);

#endif
