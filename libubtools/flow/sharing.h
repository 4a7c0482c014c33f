/* ubt_model_share() in steps, for a caller that has others to serve meanwhile. Not installed. */
#ifndef UBTOOLS_FLOW_SHARING_H
#define UBTOOLS_FLOW_SHARING_H

#include <ubtools/flow_model.h>

struct sharing;

/* The model, its routes and the flows must stay as they are until the work is done or freed. */
struct sharing *sharing_new(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                            struct ubt_error *error);
/* Works until about that time on the monotonic clock. Returns 1 if more is left, 0 or -1. */
int sharing_advance(struct sharing *sharing, int64_t deadline_ns, struct ubt_error *error);
void sharing_free(struct sharing *sharing);

#endif
