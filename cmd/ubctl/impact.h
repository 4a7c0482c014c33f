/* Telling what a change would cut off, and refusing it without --force. */
#ifndef UBCTL_IMPACT_H
#define UBCTL_IMPACT_H

#include <ubtools/impact.h>

#include "ubctl/collective_cost.h"

/* The options of a command that may take links down. */
struct safeguard {
    struct consent consent;
    bool force;
    const char *expect;
    struct cli_option options[5];
};

void prepare_safeguard(struct safeguard *safeguard);

/* All zero is that of a change which takes no link down. */
typedef struct forecast {
    struct ubt_impact impact;
    struct ubt_fabric *plan;       /* or NULL */
    struct collective_costs costs; /* only in a dry run */
} Forecast;

/* For taking out these ports and nodes of the context's fabric; `nodes` may be NULL. It complains.
 */
bool make_forecast(struct context *context, const struct safeguard *safeguard,
                   const GPtrArray *ports, const GPtrArray *nodes, struct forecast *forecast);
void clear_forecast(struct forecast *forecast);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forecast, clear_forecast)

void write_forecast(struct output *out, const struct forecast *forecast);
/* Complains if it needs --force and lacks it. */
bool passes_safeguard(const struct safeguard *safeguard, const struct forecast *forecast);

#endif
