/* A UB-Mesh rack's spare NPU, which is known by its name. It reaches the others through one switch.
 */
#include <ubtools/collective_model.h>

#include "health/judge.h"

enum { RACK_NPUS = 64 };

/* The port by which a neighbour reaches a spare, and the switch's port that leads on to it. */
struct spare_path {
    const struct ubt_port *first, *onward;
};

/* `takers` has, by a spare's index, the finding to which it is offered. With a NULL `finding`, any
 * spare will do; otherwise the one that it has, or a free one if it has none. */
static bool find_path(const struct ubt_node *neighbour, struct ubt_finding *const *takers,
                      const struct ubt_finding *finding, struct spare_path *path)
{
    const struct ubt_finding *wanted = finding && finding->spare_paths.count ? finding : NULL;
    EACH_PORT_OF(first, neighbour) {
        if (!first->peer || !ubt_is_switch(first->peer))
            continue;
        EACH_PORT_OF(onward, first->peer) {
            if (onward->peer && onward->state == UBT_PORT_UP && ubt_is_spare(onward->peer) &&
                onward->peer->presence == UBT_OBSERVED &&
                (!finding || takers[onward->peer->index] == wanted)) {
                *path = (struct spare_path){.first = first, .onward = onward};
                return true;
            }
        }
    }
    return false;
}

static void offer_spare(struct judge *judge, struct ubt_finding **takers,
                        struct ubt_finding *finding, const struct ubt_node *neighbour)
{
    static const char taken[] = "The rack's spare NPU is needed for another NPU.";
    struct spare_path path;
    if (find_path(neighbour, takers, finding, &path)) {
        takers[path.onward->peer->index] = finding;
        add_text(judge, &finding->spare_paths, "%s > %s > %s", PORT_NAME(path.first),
                 PORT_NAME(path.onward), path.onward->peer->name);
        if (finding->spare_paths.count == 1)
            advise(judge, finding,
                   "The rack's spare NPU can take its place, over the paths listed.");
    } else if (!finding->spare_paths.count && find_path(neighbour, takers, NULL, &path) &&
               !(finding->advice && strstr(finding->advice, taken))) {
        advise(judge, finding, "%s", taken);
    }
}

static void check_count(struct judge *judge, size_t npus)
{
    const struct ubt_health *health = judge->health;
    size_t racks = howmany(npus, RACK_NPUS);
    for (size_t i = 0; i < health->finding_count && health->spares.count < racks; i++) {
        struct ubt_finding *finding = health->findings[i];
        if (finding->check == UBT_CHECK_NODE_MISSING &&
            (!finding->node_count || ubt_is_spare(finding->nodes[0]))) {
            add_text(judge, &finding->consequences, "A rack is without its spare NPU.");
            return;
        }
    }
    if (health->spares.count < racks && !judge->fabric->partial && !judge->twins)
        advise(judge,
               new_finding(judge, UBT_CHECK_SPARE,
                           "%zu UB-Mesh rack%s, and only %zu spare NPU%s can be reached.", racks,
                           PLURAL(racks), health->spares.count, PLURAL(health->spares.count)),
               "An NPU that fails there cannot be replaced. Check the spare's power and cables.");
}

/* Of a port that leads to a missing node: whether it is an NPU's direct link to another. */
static bool is_link_to_npu(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_port *planned = planned_far_end(judge, port);
    const struct ubt_finding *finding = finding_of(judge, port);
    if (ubt_is_switch(port->node) || ubt_is_spare(port->node))
        return false;
    if (planned)
        return !ubt_is_switch(planned->node);
    if (finding->node_count)
        return strcasestr(finding->nodes[0]->name, "npu");
    return finding->port_count < RACK_NPUS / 3;
}

void check_spares(struct judge *judge)
{
    size_t npus = 0;
    bool has_lrs = false;
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        has_lrs |= ubt_is_switch(node) && strcasestr(node->name, "lrs");
        npus += strcasestr(node->name, "npu") && !ubt_is_spare(node);
        if (ubt_is_spare(node) && node->presence == UBT_OBSERVED)
            add_text(judge, &judge->health->spares, "%s", node->name);
    }
    if (!has_lrs || !npus)
        return;
    check_count(judge, npus);
    struct ubt_finding **takers =
        allocate(judge, judge->fabric->node_count, sizeof(struct ubt_finding *));
    if (!takers)
        return;
    EACH_PORT(port, judge->fabric) {
        struct ubt_finding *finding = finding_of(judge, port);
        if (finding && finding->check == UBT_CHECK_NODE_MISSING && is_link_to_npu(judge, port))
            offer_spare(judge, takers, finding, port->node);
    }
    free(takers);
}
