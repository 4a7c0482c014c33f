#include "fabric/link_graph.h"

#include "base/array.h"
#include "base/util.h"
#include "fabric/node_order.h"

#include <math.h>

struct builder {
    struct link_graph *graph;
    const struct ubt_fabric *fabric;
    const struct ubt_fabric *plan; /* or NULL */
    uint32_t *of_planned;          /* the graph's node for each of the plan's */
    bool *is_lost, *is_linked;     /* for each of the fabric's ports */
};

static void add_node(struct link_graph *graph, const struct ubt_node *node)
{
    graph->nodes[graph->node_count++] = (struct graph_node){
        .node = node,
        .forwards = ubt_forwards(node),
        .is_endpoint = !ubt_is_switch(node),
        .has_unseen_links = node->presence != UBT_OBSERVED,
    };
}

static void add_planned_nodes(struct builder *builder)
{
    struct link_graph *graph = builder->graph;
    for (size_t i = 0; i < builder->plan->node_count; i++) {
        const struct ubt_node *planned = builder->plan->nodes[i];
        const struct ubt_node *ours = ubt_counterpart(builder->fabric, planned);
        builder->of_planned[i] = ours ? ours->index : (uint32_t)graph->node_count;
        if (!ours)
            add_node(graph, planned);
        else if (planned->presence == UBT_OBSERVED)
            graph->nodes[ours->index].has_unseen_links = false;
    }
}

/* A port's state is that of its link, so either end may tell. */
static bool carries_packets(const struct ubt_port *port, const struct ubt_port *far)
{
    if (ubt_is_dark(port) || (far && ubt_is_dark(far)))
        return false;
    return port->state == UBT_PORT_UP || far || port->node->presence == UBT_OBSERVED;
}

/* In the slower direction, by whichever end knows. */
static double speed_of(const struct ubt_port *port, const struct ubt_port *far)
{
    double speed = fmin(ubt_line_rate(port, true), ubt_line_rate(port, false));
    return far && isnan(speed) ? fmin(ubt_line_rate(far, true), ubt_line_rate(far, false)) : speed;
}

static void add_link(struct link_graph *graph, struct graph_link link)
{
    link.is_lost |= graph->nodes[link.ends[0]].is_removed || graph->nodes[link.ends[1]].is_removed;
    graph->links[graph->link_count++] = link;
}

static void add_seen_links(struct builder *builder)
{
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(builder->fabric, port));) {
        const struct ubt_port *far = ubt_far_end(port);
        size_t index = ubt_port_index(port);
        if (!far || builder->is_linked[index] || !carries_packets(port, far))
            continue;
        builder->is_linked[index] = builder->is_linked[ubt_port_index(far)] = true;
        add_link(builder->graph,
                 (struct graph_link){
                     .ends = {port->node->index, far->node->index},
                     .bits_per_second = speed_of(port, far),
                     .is_lost = builder->is_lost[index] || builder->is_lost[ubt_port_index(far)],
                     .is_planned = port->peer_planned,
                 });
    }
}

/* The fabric's port for one of the plan's, or NULL. */
static const struct ubt_port *our_port(const struct builder *builder,
                                       const struct ubt_port *planned)
{
    uint32_t index = builder->of_planned[planned->node->index];
    if (index >= builder->fabric->node_count)
        return NULL;
    const struct ubt_node *node = builder->fabric->nodes[index];
    return planned->number < node->port_count ? &node->ports[planned->number] : NULL;
}

/* What was seen of a port goes before the plan. */
static bool is_left_to_plan(const struct builder *builder, const struct ubt_port *planned)
{
    const struct ubt_port *port = our_port(builder, planned);
    if (port)
        return !port->peer && !ubt_is_dark(port);
    uint32_t index = builder->of_planned[planned->node->index];
    return index >= builder->fabric->node_count ||
           builder->fabric->nodes[index]->presence != UBT_OBSERVED;
}

static void add_planned_link(struct builder *builder, const struct ubt_port *planned)
{
    const struct ubt_port *ends[] = {planned, ubt_far_end(planned)};
    if (!ends[1] || !is_left_to_plan(builder, ends[0]) || !is_left_to_plan(builder, ends[1]))
        return;
    struct graph_link link = {.bits_per_second = speed_of(ends[0], ends[1]), .is_planned = true};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const struct ubt_port *port = our_port(builder, ends[i]);
        link.ends[i] = builder->of_planned[ends[i]->node->index];
        if (!port)
            continue;
        builder->is_linked[ubt_port_index(port)] = true;
        link.is_lost |= builder->is_lost[ubt_port_index(port)];
        if (!isnan(speed_of(port, NULL)))
            link.bits_per_second = speed_of(port, NULL);
    }
    add_link(builder->graph, link);
}

/* All that is out of sight is taken to be joined, so whoever is still cut off surely is. */
static void add_guessed_links(struct builder *builder)
{
    struct link_graph *graph = builder->graph;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(builder->fabric, port));) {
        size_t index = ubt_port_index(port);
        if (port->kind == UBT_PORT_PHYSICAL && !port->peer && !builder->is_linked[index] &&
            (carries_packets(port, NULL) || (builder->is_lost[index] && !ubt_is_dark(port))))
            add_link(graph, (struct graph_link){.ends = {port->node->index, graph->beyond},
                                                .bits_per_second = speed_of(port, NULL),
                                                .is_lost = builder->is_lost[index],
                                                .is_guessed = true});
    }
    for (uint32_t i = 0; i < graph->beyond; i++)
        if (graph->nodes[i].has_unseen_links)
            add_link(graph, (struct graph_link){.ends = {i, graph->beyond},
                                                .bits_per_second = NAN,
                                                .is_guessed = true});
}

static void fill(struct builder *builder, const struct ubt_removal *removal)
{
    struct link_graph *graph = builder->graph;
    for (size_t i = 0; i < builder->fabric->node_count; i++)
        add_node(graph, builder->fabric->nodes[i]);
    if (builder->plan)
        add_planned_nodes(builder);
    graph->beyond = (uint32_t)graph->node_count;
    graph->nodes[graph->node_count++] = (struct graph_node){.forwards = true, .is_endpoint = true};
    for (size_t i = 0; i < removal->node_count; i++)
        graph->nodes[removal->nodes[i]->index].is_removed = true;
    for (size_t i = 0; i < removal->port_count; i++)
        builder->is_lost[ubt_port_index(removal->ports[i])] = true;
    add_seen_links(builder);
    for (const struct ubt_port *port = NULL;
         builder->plan && (port = ubt_next_port(builder->plan, port));)
        if (ubt_heads_link(port))
            add_planned_link(builder, port);
    add_guessed_links(builder);
}

bool build_link_graph(struct link_graph *graph, const struct ubt_fabric *fabric,
                      const struct ubt_removal *removal)
{
    const struct ubt_fabric *plan = fabric->partial ? removal->plan : NULL;
    size_t most_nodes = fabric->node_count + (plan ? plan->node_count : 0) + 1;
    size_t most_links = fabric->port_count + (plan ? plan->port_count : 0) + most_nodes;
    *graph = (struct link_graph){.nodes = calloc(most_nodes, sizeof *graph->nodes),
                                 .links = calloc(most_links, sizeof *graph->links),
                                 .is_partial = fabric->partial};
    struct builder builder = {.graph = graph,
                              .fabric = fabric,
                              .plan = plan,
                              .of_planned = calloc(most_nodes, sizeof(uint32_t)),
                              .is_lost = calloc(fabric->port_count + 1, sizeof(bool)),
                              .is_linked = calloc(fabric->port_count + 1, sizeof(bool))};
    bool allocated =
        graph->nodes && graph->links && builder.of_planned && builder.is_lost && builder.is_linked;
    if (allocated)
        fill(&builder, removal);
    free(builder.of_planned);
    free(builder.is_lost);
    free(builder.is_linked);
    return allocated;
}

void free_link_graph(struct link_graph *graph)
{
    free(graph->nodes);
    free(graph->links);
}

bool add_to_node_list(struct ubt_node_list *list, const struct ubt_node *node)
{
    const struct ubt_node **slot = PUSH(list->items, list->count);
    if (slot)
        *slot = node;
    return slot;
}

void sort_node_list(struct ubt_node_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(struct ubt_node *), by_node_name);
}
