#include "health/wiring.h"

#include "base/array.h"

static enum vertex_kind kind_of(bool is_switch)
{
    return is_switch ? VERTEX_SWITCH : VERTEX_ENDPOINT;
}

static uint32_t add_vertex(struct wiring *wiring, const struct ubt_node *node,
                           enum vertex_kind kind)
{
    wiring->vertices[wiring->vertex_count] = (struct vertex){.node = node, .kind = kind};
    return (uint32_t)wiring->vertex_count++;
}

static bool is_our_port(const struct judge *judge, const struct ubt_port *port)
{
    return port && is_ours(judge, port->node);
}

static void add_wire(struct judge *judge, struct wire wire)
{
    struct wiring *wiring = judge->wiring;
    struct wire *slot = PUSH(wiring->wires, wiring->wire_count);
    if (!slot) {
        judge->failed = ubt_fail_memory(judge->error);
        return;
    }
    for (size_t end = 0; end < 2; end++) {
        if (!is_our_port(judge, wire.ports[end]))
            continue;
        uint32_t *of_port = &wiring->wire_of_port[ubt_port_index(wire.ports[end])];
        wire.is_down |= ubt_is_dark(wire.ports[end]);
        if (*of_port == NO_WIRE)
            *of_port = (uint32_t)wiring->wire_count - 1;
    }
    *slot = wire;
}

static void join_ports(struct judge *judge, const struct ubt_port *a, const struct ubt_port *b)
{
    add_wire(judge, (struct wire){.ends = {vertex_of(judge, a->node), vertex_of(judge, b->node)},
                                  .ports = {a, b}});
}

static void add_found(struct judge *judge)
{
    const struct ubt_fabric *fabric = judge->fabric;
    for (size_t i = 0; i < fabric->node_count; i++)
        add_vertex(judge->wiring, fabric->nodes[i],
                   kind_of(is_switch_by_either(judge, fabric->nodes[i])));
    for (size_t i = 0; i < fabric->port_count; i++)
        judge->wiring->wire_of_port[i] = NO_WIRE;
    EACH_PORT(port, fabric)
        if (port->peer && judge->wiring->wire_of_port[ubt_port_index(port)] == NO_WIRE)
            join_ports(judge, port, ubt_far_end(port));
}

static void add_expected(struct judge *judge)
{
    struct wiring *wiring = judge->wiring;
    const struct ubt_fabric *reference = judge->reference;
    for (size_t i = 0; i < reference->node_count; i++) {
        const struct ubt_node *node = reference->nodes[i];
        if (judge->present[i])
            wiring->vertex_of_planned[i] = judge->present[i]->index;
        else
            wiring->vertex_of_planned[i] = add_vertex(wiring, node, kind_of(ubt_is_switch(node)));
    }
    EACH_PORT(planned, reference) {
        if (!ubt_heads_link(planned))
            continue;
        const struct ubt_port *a = present_port(judge, planned);
        const struct ubt_port *b = present_port(judge, ubt_far_end(planned));
        if (!a || !b || ubt_far_end(a) != b)
            join_ports(judge, a ? a : planned, b ? b : ubt_far_end(planned));
    }
}

static bool is_loose(const struct judge *judge, const struct ubt_port *port)
{
    return is_our_port(judge, port) && ubt_is_dark(port) &&
           judge->wiring->wire_of_port[ubt_port_index(port)] == NO_WIRE;
}

bool leads_to_unseen(const struct judge *judge, const struct ubt_port *port)
{
    if (!is_our_port(judge, port) || !ubt_is_dark(port))
        return false;
    uint32_t wire = judge->wiring->wire_of_port[ubt_port_index(port)];
    return wire == NO_WIRE || !judge->wiring->wires[wire].ports[1];
}

static void need_names(struct judge *judge)
{
    struct wiring *wiring = judge->wiring;
    if (wiring->named || judge->input->expected || judge->fabric->partial)
        return;
    wiring->named = ubt_named_nodes(judge->input->source, judge->error);
    judge->failed |= !wiring->named;
}

/* Stands for the node to which a finding's ports led. */
static uint32_t add_lost_node(struct judge *judge, const struct ubt_finding *finding)
{
    struct wiring *wiring = judge->wiring;
    const struct ubt_node *node = finding->node_count ? finding->nodes[0] : NULL;
    const struct ubt_node *named =
        node && wiring->named ? ubt_node_by_name(wiring->named, node->name) : NULL;
    return add_vertex(wiring, node, named ? kind_of(ubt_is_switch(named)) : VERTEX_UNKNOWN);
}

static void join_through_lost_node(struct judge *judge, const struct ubt_finding *finding,
                                   uint32_t lost)
{
    /* A node that was replaced is missing, and yet one is there. */
    if (lost >= judge->fabric->node_count || judge->fabric->nodes[lost]->presence != UBT_OBSERVED)
        judge->wiring->vertices[lost].death = finding;
    for (size_t i = 0; i < finding->port_count; i++)
        if (is_loose(judge, finding->ports[i]))
            add_wire(judge, (struct wire){.ends = {finding->ports[i]->node->index, lost},
                                          .ports = {finding->ports[i], NULL}});
}

/* The two uplinks of a dead leaf fall together, as the two ends of one cable do. */
static bool may_share_dead_switch(const struct judge *judge, const struct ubt_finding *finding)
{
    const struct wiring *wiring = judge->wiring;
    for (size_t end = 0; end < 2; end++)
        if (wiring->vertices[finding->ports[end]->node->index].kind != VERTEX_SWITCH)
            return false;
    for (size_t i = 0; wiring->named && i < wiring->named->node_count; i++)
        if (ubt_is_switch(wiring->named->nodes[i]) &&
            !ubt_counterpart(judge->fabric, wiring->named->nodes[i]))
            return true;
    return false;
}

/* A port that is down has forgotten its neighbour, but a finding has those that fell together. */
static void add_outage(struct judge *judge, const struct ubt_finding *finding)
{
    bool is_node = finding->check == UBT_CHECK_NODE_MISSING;
    uint32_t lost =
        is_node && finding->node_count ? vertex_of(judge, finding->nodes[0]) : NO_VERTEX;
    size_t loose = 0;
    for (size_t i = 0; i < finding->port_count; i++)
        loose += is_loose(judge, finding->ports[i]);
    if (loose)
        need_names(judge);
    if (!is_node && loose == 2 && finding->port_count == 2 &&
        finding->ports[0]->node != finding->ports[1]->node) {
        if (may_share_dead_switch(judge, finding)) {
            join_through_lost_node(judge, finding, add_lost_node(judge, finding));
            judge->wiring->has_unseen_side = true;
        }
        join_ports(judge, finding->ports[0], finding->ports[1]);
        return;
    }
    judge->wiring->has_unseen_side |= loose != 0;
    if (lost == NO_VERTEX && loose > 1)
        lost = add_lost_node(judge, finding);
    if (lost != NO_VERTEX)
        join_through_lost_node(judge, finding, lost);
}

static void index_wires(struct judge *judge)
{
    struct wiring *wiring = judge->wiring;
    wiring->adjacent = allocate(judge, 2 * wiring->wire_count, sizeof *wiring->adjacent);
    if (!wiring->adjacent)
        return;
    for (size_t i = 0; i < 2 * wiring->wire_count; i++)
        wiring->vertices[wiring->wires[i / 2].ends[i % 2]].wire_count++;
    uint32_t first = 0;
    for (size_t i = 0; i < wiring->vertex_count; i++) {
        wiring->vertices[i].first_wire = first;
        first += wiring->vertices[i].wire_count;
        wiring->vertices[i].wire_count = 0;
    }
    for (size_t i = 0; i < 2 * wiring->wire_count; i++) {
        struct wire *wire = &wiring->wires[i / 2];
        struct vertex *vertex = &wiring->vertices[wire->ends[i % 2]];
        wiring->adjacent[vertex->first_wire + vertex->wire_count++] = (uint32_t)(i / 2);
        wire->is_down |= vertex->death != NULL;
    }
}

static void make_wiring(struct judge *judge)
{
    const struct ubt_health *health = judge->health;
    struct wiring *wiring = judge->wiring;
    bool has_reference = judge->reference && !judge->unmatchable;
    size_t planned = has_reference ? judge->reference->node_count : 0;
    wiring->vertices = allocate(judge, judge->fabric->node_count + planned + health->finding_count,
                                sizeof *wiring->vertices);
    wiring->wire_of_port = allocate(judge, judge->fabric->port_count, sizeof(uint32_t));
    if (has_reference)
        wiring->vertex_of_planned = allocate(judge, planned, sizeof(uint32_t));
    if (judge->failed)
        return;
    add_found(judge);
    if (has_reference)
        add_expected(judge);
    for (size_t i = 0; i < health->finding_count && !judge->failed; i++) {
        enum ubt_check check = health->findings[i]->check;
        if (check == UBT_CHECK_NODE_MISSING || check == UBT_CHECK_LINK_DOWN ||
            check == UBT_CHECK_LINK_FLAP || check == UBT_CHECK_OPTICS)
            add_outage(judge, health->findings[i]);
    }
    index_wires(judge);
}

const struct wiring *wiring_of(struct judge *judge)
{
    if (!judge->wiring) {
        judge->wiring = allocate(judge, 0, sizeof *judge->wiring);
        if (judge->wiring)
            make_wiring(judge);
    }
    return judge->failed ? NULL : judge->wiring;
}

void free_wiring(struct wiring *wiring)
{
    if (!wiring)
        return;
    free(wiring->vertices);
    free(wiring->wires);
    free(wiring->adjacent);
    free(wiring->wire_of_port);
    free(wiring->vertex_of_planned);
    ubt_fabric_free(wiring->named);
    free(wiring);
}

bool is_planned_node(const struct judge *judge, const struct ubt_node *node)
{
    return belongs_to(judge->reference, node);
}

uint32_t vertex_of(const struct judge *judge, const struct ubt_node *node)
{
    const struct wiring *wiring = judge->wiring;
    if (is_ours(judge, node))
        return node->index;
    if (wiring->vertex_of_planned && is_planned_node(judge, node))
        return wiring->vertex_of_planned[node->index];
    for (size_t i = judge->fabric->node_count; i < wiring->vertex_count; i++)
        if (wiring->vertices[i].node == node)
            return (uint32_t)i;
    return NO_VERTEX;
}
