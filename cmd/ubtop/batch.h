/* Each refresh as text or as a line of JSON, for scripts. */
#ifndef UBTOP_BATCH_H
#define UBTOP_BATCH_H

#include "ubtop/model.h"

/* `count` and `top` 0 set no limit. Returns an exit status. */
int run_batch(struct model *model, struct sampler *sampler, struct pace pace, uint64_t count,
              uint64_t top);

#endif
