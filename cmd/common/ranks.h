/*
 * Running as one of a launcher's ranks:
 *
 *     struct ubt_ranks *ranks = join_ranks(&settings, plan, &status);
 *     if (!ranks)
 *         return status;
 *     ... measure, until an exchange or ubt_ranks_check() fails ...
 *     if (ubt_ranks_reports(ranks))
 *         ... print what there is, with describe_ranks() in the document ...
 *     return leave_ranks(ranks, status);
 */
#ifndef UBTOOLS_CMD_RANKS_H
#define UBTOOLS_CMD_RANKS_H

#include <ubtools/ranks.h>

#include "common/ends.h"

/*
 * Joins the run and opens this rank's device, which answers the echo. `plan` may be NULL. From now
 * on SIGTERM and SIGINT end the run. Without a launcher, with one rank only, or if any rank fails,
 * one of them complains, and all get NULL and the status to exit with.
 */
struct ubt_ranks *join_ranks(const struct end_settings *settings, const struct ubt_fabric *plan,
                             int *status);
/*
 * Adds "ranks" and "complete" to an object. If the run has ended early, it also adds "ended", which
 * says why, and "lost_ranks".
 */
void describe_ranks(const struct ubt_ranks *ranks, json_object *object);
/*
 * Flushes the output, complains if the run has ended early, and leaves it. Only the status of the
 * rank that reports counts, and a run that ended early never passes. Returns the one to exit with.
 */
int leave_ranks(struct ubt_ranks *ranks, int status);

#endif
