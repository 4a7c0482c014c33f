/* Whether sprayed flows take the longer paths of all-path routing. */
#include "base/util.h"
#include "fabric/all_paths.h"
#include "flow/route_graph.h"

#include <math.h>
#include <stdlib.h>

/* Each flow takes some searches of the network, and so many flows leave few links idle. */
enum { MOST_STEERED_FLOWS = 2048, MOST_FLOWS_TIMES_LINKS = 100000000 };

/* The model's owner may have taken links away, or given them back. */
static void follow_links(const struct ubt_model *model)
{
    for (size_t i = 0; i < model->link_count; i++) {
        const struct ubt_model_link *link = &model->links[i];
        model->all_paths->ports[i].peer = link->bits_per_second > 0 ? link->to : NO_PEER;
    }
    all_paths_changed(model->all_paths);
}

static double longest_time(const struct ubt_model *model, const double *offered)
{
    double time = 0;
    for (size_t i = 0; i < model->link_count; i++)
        if (offered[i] > 0)
            time = fmax(time, offered[i] / model->links[i].bits_per_second);
    return time;
}

/* Until the busiest link has carried the flows' weights. Negative on failure. */
static double time_to_carry(struct ubt_model model, enum ubt_model_steering steering,
                            struct ubt_model_flow *flows, size_t count, struct ubt_error *error)
{
    struct route_graph graph;
    double time = -1;
    double *offered = calloc(model.link_count + 1, sizeof *offered);
    model.steering = steering;
    if (route_graph_init(&graph, &model, flows, count, error) == 0) {
        if (offered && offer_all(&graph, offered))
            time = longest_time(&model, offered);
        else
            ubt_fail_memory(error);
    }
    route_graph_free(&graph);
    free(offered);
    return time;
}

static int compare_with_routes(const struct ubt_model *model, const struct ubt_model_flow *flows,
                               size_t sprayed_count, struct ubt_error *error)
{
    struct ubt_model_flow *sprayed = calloc(sprayed_count, sizeof *sprayed);
    if (!sprayed)
        return ubt_fail_memory(error);
    for (size_t copied = 0; copied < sprayed_count; flows++)
        if (flows->spread == UBT_SPRAYED)
            sprayed[copied++] = *flows;
    double routed = time_to_carry(*model, UBT_STEER_NEVER, sprayed, sprayed_count, error);
    double steered = time_to_carry(*model, UBT_STEER_ALWAYS, sprayed, sprayed_count, error);
    free(sprayed);
    if (routed < 0 || steered < 0)
        return -1;
    return steered < 1.001 * routed;
}

int should_steer(const struct ubt_model *model, const struct ubt_model_flow *flows, size_t count,
                 struct ubt_error *error)
{
    if (!model->all_paths || model->steering == UBT_STEER_NEVER)
        return 0;
    size_t sprayed = 0;
    for (size_t i = 0; i < count; i++)
        sprayed += flows[i].spread == UBT_SPRAYED;
    if (!sprayed || sprayed > MOST_STEERED_FLOWS ||
        sprayed * model->link_count > MOST_FLOWS_TIMES_LINKS)
        return 0;
    follow_links(model);
    /* A flow that is alone goes as its packets do. */
    if (model->steering == UBT_STEER_ALWAYS || sprayed == 1)
        return 1;
    return compare_with_routes(model, flows, sprayed, error);
}
