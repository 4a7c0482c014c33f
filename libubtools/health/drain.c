/* The endpoints that should take no job: those at fault themselves, and those that are cut off. */
#include "health/job.h"

/* Vertices that wires join. Each points to another of its part, and one to itself. */
struct part {
    uint32_t parent;
    uint32_t endpoints; /* of the whole part, at its root */
};

struct drainer {
    struct judge *judge;
    const struct wiring *wiring;
    bool *is_unfit; /* for each vertex */
    struct ubt_hostlist machines;
};

static bool is_fault(const struct judge *judge, const struct ubt_finding *finding)
{
    return finding && finding->severity > UBT_INFO && is_wanted(judge, finding->check);
}

/* A job goes at the pace of its slowest link. Other warnings cost it nothing yet, or are not the
 * endpoint's doing. */
static bool harms_jobs(const struct ubt_finding *finding)
{
    switch (finding->check) {
    case UBT_CHECK_LINK_DOWN:
    case UBT_CHECK_LINK_FLAP:
    case UBT_CHECK_LINK_WIDTH:
    case UBT_CHECK_LINK_RATE:
    case UBT_CHECK_BER_PRE_FEC:
    case UBT_CHECK_LINK_RETRY:
    case UBT_CHECK_LINK_RETRAIN:
    case UBT_CHECK_LINK_DELAY:
    case UBT_CHECK_DROPS:
        return true;
    case UBT_CHECK_OPTICS: /* it lists what is wrong with the links that it explains */
        return finding->severity == UBT_CRITICAL || finding->consequences.count;
    default:
        return finding->severity == UBT_CRITICAL;
    }
}

/* Of a node that only a neighbour or a plan tells of, nothing is known. */
static void mark_unfit(struct drainer *drainer, const struct ubt_node *node)
{
    if (is_ours(drainer->judge, node) && node->presence != UBT_NOT_OBSERVED)
        drainer->is_unfit[node->index] = true;
}

static void mark_culprits(struct drainer *drainer, const struct ubt_finding *finding)
{
    for (size_t i = 0; i < finding->node_count; i++) {
        uint32_t vertex = vertex_of(drainer->judge, finding->nodes[i]);
        if (vertex != NO_VERTEX)
            drainer->is_unfit[vertex] = true;
    }
    /* A dead node's ports are its neighbours' too, which are not at fault. */
    for (size_t i = 0; i < finding->port_count && finding->check != UBT_CHECK_NODE_MISSING; i++)
        mark_unfit(drainer, finding->ports[i]->node);
}

static void mark_hosts_of_dead_switches(struct drainer *drainer)
{
    const struct wiring *wiring = drainer->wiring;
    for (uint32_t i = 0; i < wiring->vertex_count; i++) {
        const struct vertex *vertex = &wiring->vertices[i];
        if (vertex->kind != VERTEX_SWITCH || !is_fault(drainer->judge, vertex->death))
            continue;
        for (uint32_t k = 0; k < vertex->wire_count; k++)
            drainer->is_unfit[other_end(wire_at(wiring, i, k), i)] = true;
    }
}

static bool is_unusable(const struct drainer *drainer, const struct wire *wire)
{
    for (size_t end = 0; end < 2; end++) {
        const struct ubt_finding *finding = finding_of(drainer->judge, wire->ports[end]);
        if (is_fault(drainer->judge, drainer->wiring->vertices[wire->ends[end]].death))
            return true;
        if (is_fault(drainer->judge, finding) &&
            (wire->is_down ||
             (finding->severity == UBT_CRITICAL && finding->check != UBT_CHECK_MISCABLED)))
            return true;
    }
    return false;
}

static uint32_t root_of(struct part *parts, uint32_t vertex)
{
    while (parts[vertex].parent != vertex) {
        parts[vertex].parent = parts[parts[vertex].parent].parent;
        vertex = parts[vertex].parent;
    }
    return vertex;
}

static bool is_live_endpoint(const struct vertex *vertex)
{
    return vertex->kind == VERTEX_ENDPOINT && !vertex->death && vertex->wire_count;
}

/* The lowest vertex of a part is its root. */
static void find_parts(const struct drainer *drainer, struct part *parts, bool with_unusable)
{
    const struct wiring *wiring = drainer->wiring;
    for (uint32_t i = 0; i < wiring->vertex_count; i++)
        parts[i] = (struct part){.parent = i};
    for (size_t i = 0; i < wiring->wire_count; i++) {
        if (!with_unusable && is_unusable(drainer, &wiring->wires[i]))
            continue;
        uint32_t a = root_of(parts, wiring->wires[i].ends[0]);
        uint32_t b = root_of(parts, wiring->wires[i].ends[1]);
        parts[MAX(a, b)].parent = MIN(a, b);
    }
    for (uint32_t i = 0; i < wiring->vertex_count; i++)
        parts[root_of(parts, i)].endpoints += is_live_endpoint(&wiring->vertices[i]);
}

/* Where faults split what was joined, the largest side stays; of equal ones, the one we see from.
 */
static void mark_cut_off(struct drainer *drainer)
{
    size_t count = drainer->wiring->vertex_count;
    struct part *wholes = allocate(drainer->judge, count, sizeof *wholes);
    struct part *sides = allocate(drainer->judge, count, sizeof *sides);
    uint32_t *largest = allocate(drainer->judge, count, sizeof *largest);
    if (wholes && sides && largest) {
        find_parts(drainer, wholes, true);
        find_parts(drainer, sides, false);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t whole = root_of(wholes, i), side = root_of(sides, i);
            if (i == whole || sides[side].endpoints > sides[largest[whole]].endpoints)
                largest[whole] = side;
        }
        for (uint32_t i = 0; i < count; i++)
            if (is_live_endpoint(&drainer->wiring->vertices[i]) &&
                root_of(sides, i) != largest[root_of(wholes, i)])
                drainer->is_unfit[i] = true;
    }
    free(wholes);
    free(sides);
    free(largest);
}

static void add_to_drain(struct drainer *drainer, const struct ubt_node *node)
{
    struct judge *judge = drainer->judge;
    char machine[UBT_MAX_NAME];
    /* A plan calls another host's NPU by its local id, which is no machine's name. */
    bool is_of_unknown_host = judge->fabric->partial && ubt_has(&node->values, UBT_LOCAL_ID) &&
                              !ubt_has(&node->values, UBT_HOST);
    if (ubt_hostlist_add(&judge->health->drain, node->name, judge->error) < 0)
        judge->failed = true;
    if (!is_of_unknown_host && ubt_machine_name(node, machine) &&
        ubt_hostlist_add(&drainer->machines, machine, judge->error) < 0)
        judge->failed = true;
}

static bool is_out_of_sight(const struct judge *judge, const struct ubt_node *named)
{
    return !ubt_is_switch(named) && !ubt_counterpart(judge->fabric, named) &&
           !(judge->reference && ubt_counterpart(judge->reference, named));
}

/* With nothing expected, the far side of an outage is known only by a list of names. */
static void drain_out_of_sight(struct drainer *drainer)
{
    struct judge *judge = drainer->judge;
    const struct ubt_fabric *named = drainer->wiring->named;
    size_t lost = 0, known = 0;
    for (size_t i = 0; i < named->node_count; i++)
        lost += is_out_of_sight(judge, named->nodes[i]);
    for (size_t i = 0; i < drainer->wiring->vertex_count; i++)
        known += is_live_endpoint(&drainer->wiring->vertices[i]);
    if (lost > known) {
        for (size_t i = 0; i < judge->fabric->node_count; i++)
            mark_unfit(drainer, judge->fabric->nodes[i]);
        return;
    }
    for (size_t i = 0; i < named->node_count; i++)
        if (is_out_of_sight(judge, named->nodes[i]) && (!judge->scope || judge->scope->is_lost[i]))
            add_to_drain(drainer, named->nodes[i]);
}

static void find_unfit(struct drainer *drainer)
{
    struct judge *judge = drainer->judge;
    const struct wiring *wiring = drainer->wiring;
    for (size_t i = 0; i < judge->health->finding_count; i++) {
        const struct ubt_finding *finding = judge->health->findings[i];
        if (is_fault(judge, finding) && harms_jobs(finding))
            mark_culprits(drainer, finding);
    }
    mark_hosts_of_dead_switches(drainer);
    mark_cut_off(drainer);
    if (wiring->named && wiring->has_unseen_side)
        drain_out_of_sight(drainer);
    for (size_t i = 0; i < wiring->vertex_count; i++)
        if (drainer->is_unfit[i] && wiring->vertices[i].kind == VERTEX_ENDPOINT &&
            (!judge->scope || judge->scope->is_chosen[i]))
            add_to_drain(drainer, wiring->vertices[i].node);
}

void list_drain(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    struct drainer drainer = {.judge = judge};
    bool has_fault = false;
    for (size_t i = 0; i < health->finding_count; i++)
        has_fault |= is_fault(judge, health->findings[i]);
    if (has_fault)
        drainer.wiring = wiring_of(judge);
    if (drainer.wiring)
        drainer.is_unfit = allocate(judge, drainer.wiring->vertex_count, sizeof(bool));
    if (drainer.is_unfit)
        find_unfit(&drainer);
    ubt_sort_hostlist(&health->drain);
    health->drain_hostlist = ubt_fold_hostlist(&drainer.machines);
    if (!health->drain_hostlist)
        judge->failed = ubt_fail_memory(judge->error);
    ubt_hostlist_free(&drainer.machines);
    free(drainer.is_unfit);
}
