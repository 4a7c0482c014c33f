#include "flow/route_graph.h"

#include "base/random.h"
#include "base/util.h"
#include "fabric/all_paths.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_FLOWS = 1 << 30, MOST_ARCS = 1 << 30 };

enum visit_state { UNSEEN, SEARCHING, ROUTED, BROKEN };

/* The way from a node to the destination. */
struct visit {
    enum visit_state state;
    uint32_t links_done;
    uint32_t vertex;
    double hops, loss;
};

static bool is_amount(double value)
{
    return value >= 0 && isfinite(value);
}

static bool is_joined_up(const struct ubt_model *model, const struct ubt_model_flow *flow,
                         const struct ubt_model_path *path)
{
    uint32_t node = flow->from;
    for (uint32_t i = 0; i < path->link_count; i++) {
        if (path->links[i] >= model->link_count || model->links[path->links[i]].from != node)
            return false;
        node = model->links[path->links[i]].to;
    }
    return node == flow->to;
}

/* NULL if nothing is. */
static const char *what_is_wrong(const struct ubt_model *model, const struct ubt_model_flow *flow)
{
    if (flow->from >= model->node_count || flow->to >= model->node_count || flow->from == flow->to)
        return "its ends are not two nodes of the network";
    if (!is_amount(flow->weight) || !(flow->demand >= 0))
        return "its weight or demand is negative or no number";
    if ((unsigned)flow->spread > UBT_GIVEN_PATHS)
        return "there is no such way to spread it";
    for (uint32_t i = 0; flow->spread == UBT_GIVEN_PATHS && i < flow->path_count; i++) {
        if (!is_joined_up(model, flow, &flow->paths[i]))
            return "a path does not lead from its source to its destination";
        if (!is_amount(flow->paths[i].weight))
            return "a path's weight is negative or no number";
    }
    return NULL;
}

static int check(const struct ubt_model *model, const struct ubt_model_flow *flows, size_t count,
                 struct ubt_error *error)
{
    if (count > MOST_FLOWS)
        return ubt_fail(error, UBT_ERR_LIMIT, "the model takes up to %d flows", MOST_FLOWS);
    for (size_t i = 0; i < model->link_count; i++) {
        const struct ubt_model_link *link = &model->links[i];
        if (link->from >= model->node_count || link->to >= model->node_count ||
            !is_amount(link->bits_per_second) || !is_amount(link->loss) || link->loss > 1)
            return ubt_fail(error, UBT_ERR_INVALID,
                            "link %zu needs two nodes, a capacity, and a loss from 0 to 1", i);
    }
    for (size_t i = 0; i < count; i++) {
        const char *wrong = what_is_wrong(model, &flows[i]);
        if (wrong)
            return ubt_fail(error, UBT_ERR_INVALID, "flow %zu: %s", i, wrong);
    }
    return 0;
}

int route_graph_init(struct route_graph *graph, const struct ubt_model *model,
                     struct ubt_model_flow *flows, size_t count, struct ubt_error *error)
{
    *graph = (struct route_graph){.model = model, .flows = flows};
    if (check(model, flows, count, error) < 0)
        return -1;
    int steers = should_steer(model, flows, count, error);
    if (steers < 0)
        return -1;
    graph->steers = steers;
    graph->starts = calloc(count + 1, sizeof *graph->starts);
    graph->visits = calloc(model->node_count + 1, sizeof *graph->visits);
    graph->trail = calloc(model->node_count + 1, sizeof *graph->trail);
    if (!graph->starts || !graph->visits || !graph->trail ||
        !next_links_init(&graph->next, model) ||
        !groups_init(&graph->by_destination, model->node_count))
        return ubt_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        graph->by_destination.first[flows[i].to]++;
    if (!groups_make_room(&graph->by_destination, model->node_count))
        return ubt_fail_memory(error);
    for (uint32_t i = (uint32_t)count; i--;)
        groups_add(&graph->by_destination, flows[i].to, i);
    return 0;
}

void route_graph_free(struct route_graph *graph)
{
    groups_free(&graph->by_destination);
    next_links_free(&graph->next);
    free(graph->starts);
    free(graph->vertices);
    free(graph->arcs);
    free(graph->visits);
    free(graph->trail);
}

/* Returns the new vertex's arcs for the caller to fill in, or NULL if memory ran out. */
static struct arc *add_vertex(struct route_graph *graph, uint32_t arc_count, double share)
{
    if (graph->arc_count + arc_count > MOST_ARCS)
        return NULL;
    if (graph->vertex_count == graph->vertex_room) {
        size_t room = 2 * graph->vertex_room + 256;
        struct vertex *vertices = reallocarray(graph->vertices, room, sizeof *vertices);
        if (!vertices)
            return NULL;
        graph->vertices = vertices;
        graph->vertex_room = room;
    }
    if (graph->arc_count + arc_count > graph->arc_room) {
        size_t room = 2 * graph->arc_room + arc_count + 256;
        struct arc *arcs = reallocarray(graph->arcs, room, sizeof *arcs);
        if (!arcs)
            return NULL;
        graph->arcs = arcs;
        graph->arc_room = room;
    }
    graph->vertices[graph->vertex_count++] = (struct vertex){
        .first_arc = (uint32_t)graph->arc_count, .arc_count = arc_count, .share = share};
    graph->arc_count += arc_count;
    return graph->arcs + graph->arc_count - arc_count;
}

static uint32_t newest_vertex(const struct route_graph *graph)
{
    return (uint32_t)graph->vertex_count - 1;
}

static double loss_of_both(double first, double second)
{
    return first + second - first * second;
}

/* All the nodes that the links lead to are routed. */
static bool add_node(struct route_graph *graph, struct visit *visit, const uint32_t *links,
                     uint32_t count)
{
    struct arc *arcs = add_vertex(graph, count, 1.0 / count);
    if (!arcs)
        return false;
    double hops = 0, loss = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct ubt_model_link *link = &graph->model->links[links[i]];
        const struct visit *onward = &graph->visits[link->to];
        arcs[i] = (struct arc){.link = links[i], .to = onward->vertex};
        hops += 1 + onward->hops;
        loss += loss_of_both(link->loss, onward->loss);
    }
    *visit = (struct visit){.state = ROUTED,
                            .vertex = newest_vertex(graph),
                            .hops = hops / count,
                            .loss = loss / count};
    return true;
}

static bool is_dead_end(const struct route_graph *graph, uint32_t node)
{
    return node != graph->next.destination && !graph->model->forwards[node];
}

/* A depth-first search, so that a node gets its vertex after all those that it sends to. */
static bool route_sprayed(struct route_graph *graph, uint32_t source, struct visit *way)
{
    size_t depth = 0;
    if (graph->visits[source].state == UNSEEN)
        graph->trail[depth++] = source;
    while (depth) {
        uint32_t count;
        const uint32_t *links = next_links_of(&graph->next, graph->trail[depth - 1], &count);
        struct visit *visit = &graph->visits[graph->trail[depth - 1]];
        visit->state = SEARCHING;
        uint32_t onward = 0;
        for (; visit->links_done < count; visit->links_done++) {
            onward = graph->model->links[links[visit->links_done]].to;
            if (graph->visits[onward].state != ROUTED || is_dead_end(graph, onward))
                break;
        }
        if (count && visit->links_done == count) {
            if (!add_node(graph, visit, links, count))
                return false;
            depth--;
        } else if (count && graph->visits[onward].state == UNSEEN && !is_dead_end(graph, onward)) {
            graph->trail[depth++] = onward;
        } else {
            visit->state = BROKEN;
            depth--;
        }
    }
    *way = graph->visits[source];
    return true;
}

/* The first vertex of the chain lets `share` of what arrives take the path. */
static bool add_chain(struct route_graph *graph, const uint32_t *links, uint32_t count,
                      double share, struct visit *way)
{
    *way = (struct visit){.state = ROUTED, .vertex = NO_VERTEX, .hops = count};
    while (count--) {
        struct arc *arc = add_vertex(graph, 1, count ? 1 : share);
        if (!arc)
            return false;
        *arc = (struct arc){.link = links[count], .to = way->vertex};
        way->vertex = newest_vertex(graph);
        way->loss = loss_of_both(graph->model->links[links[count]].loss, way->loss);
    }
    return true;
}

static bool route_one_path(struct route_graph *graph, const struct ubt_model_flow *flow,
                           struct visit *way)
{
    uint64_t hash = hash_mix(hash_mix(flow->seed, flow->from), flow->to);
    uint32_t hops = 0;
    for (uint32_t node = flow->from; node != flow->to; hops++) {
        uint32_t count;
        const uint32_t *links = next_links_of(&graph->next, node, &count);
        if (!count || hops == graph->model->node_count || (hops && is_dead_end(graph, node)))
            return true;
        uint64_t seed = hash_mix(hash, node);
        graph->trail[hops] = links[random_below(&seed, count)];
        node = graph->model->links[graph->trail[hops]].to;
    }
    return add_chain(graph, graph->trail, hops, 1, way);
}

static double path_weight(const struct ubt_model_path *path)
{
    return path->weight > 0 ? path->weight : 1;
}

static bool is_open(const struct route_graph *graph, const struct ubt_model_path *path)
{
    for (uint32_t i = 0; i < path->link_count; i++) {
        const struct ubt_model_link *link = &graph->model->links[path->links[i]];
        if (link->bits_per_second == 0 || is_dead_end(graph, link->to))
            return false;
    }
    return true;
}

static bool route_given(struct route_graph *graph, const struct ubt_model_flow *flow,
                        struct visit *way)
{
    double all = 0;
    for (uint32_t i = 0; i < flow->path_count; i++) {
        if (!is_open(graph, &flow->paths[i]))
            return true;
        all += path_weight(&flow->paths[i]);
    }
    if (!flow->path_count)
        return true;
    uint32_t chain_end = (uint32_t)graph->vertex_count;
    for (uint32_t i = 0; i < flow->path_count; i++) {
        const struct ubt_model_path *path = &flow->paths[i];
        double share = path_weight(path) / all;
        struct visit chain;
        if (!add_chain(graph, path->links, path->link_count, share, &chain))
            return false;
        way->hops += share * chain.hops;
        way->loss += share * chain.loss;
    }
    struct arc *arcs = add_vertex(graph, flow->path_count, 1);
    if (!arcs)
        return false;
    for (uint32_t i = 0; i < flow->path_count; i++) {
        chain_end += flow->paths[i].link_count;
        arcs[i] = (struct arc){.link = UBT_NO_LINK, .to = chain_end - 1};
    }
    way->state = ROUTED;
    way->vertex = newest_vertex(graph);
    return true;
}

/* With the split that soft-ub gives a pair's packets. */
static bool route_steered(struct route_graph *graph, const struct ubt_model_flow *flow,
                          struct visit *way)
{
    uint32_t table_ports;
    struct path_split split;
    next_links_of(&graph->next, flow->from, &table_ports);
    if (!split_over_paths(graph->model->all_paths, flow->from, flow->to, table_ports, &split))
        return false;
    if (!split.count)
        return route_sprayed(graph, flow->from, way);
    struct ubt_model_path *paths = calloc(split.count, sizeof *paths);
    for (size_t i = 0; paths && i < split.count; i++)
        paths[i] = (struct ubt_model_path){.links = split.paths[i].ports,
                                           .link_count = split.paths[i].hops,
                                           .weight = split.paths[i].share};
    struct ubt_model_flow given = {.paths = paths, .path_count = (uint32_t)split.count};
    bool has_memory = paths && route_given(graph, &given, way);
    free(paths);
    free(split.paths);
    return has_memory;
}

static bool route_flow(struct route_graph *graph, const struct ubt_model_flow *flow,
                       struct visit *way)
{
    switch (flow->spread) {
    case UBT_SPRAYED:
        return graph->steers ? route_steered(graph, flow, way)
                             : route_sprayed(graph, flow->from, way);
    case UBT_ONE_PATH:
        return route_one_path(graph, flow, way);
    default:
        return route_given(graph, flow, way);
    }
}

bool route_flows_to(struct route_graph *graph, uint32_t destination)
{
    const struct groups *group = &graph->by_destination;
    if (group->first[destination] == group->first[destination + 1])
        return true;
    next_links_aim(&graph->next, destination);
    memset(graph->visits, 0, graph->model->node_count * sizeof *graph->visits);
    graph->visits[destination] = (struct visit){.state = ROUTED, .vertex = NO_VERTEX};
    for (uint32_t i = group->first[destination]; i < group->first[destination + 1]; i++) {
        struct ubt_model_flow *flow = &graph->flows[group->items[i]];
        struct visit way = {.state = BROKEN};
        if (!route_flow(graph, flow, &way))
            return false;
        flow->is_unreachable = way.state != ROUTED;
        flow->hops = (float)way.hops;
        flow->loss = (float)way.loss;
        graph->starts[group->items[i]] = flow->is_unreachable ? NO_VERTEX : way.vertex;
        if (!flow->is_unreachable)
            graph->vertices[way.vertex].arrived += weight_of(flow);
    }
    return true;
}

void pass_all_on(struct route_graph *graph, size_t first, double *on_links)
{
    for (size_t i = graph->vertex_count; i-- > first;) {
        struct vertex *vertex = &graph->vertices[i];
        double each = vertex->arrived * vertex->share;
        vertex->arrived = 0;
        const struct arc *arcs = graph->arcs + vertex->first_arc;
        for (uint32_t k = 0; k < vertex->arc_count; k++) {
            if (arcs[k].link != UBT_NO_LINK)
                on_links[arcs[k].link] += each;
            if (arcs[k].to != NO_VERTEX)
                graph->vertices[arcs[k].to].arrived += each;
        }
    }
}

bool offer_all(struct route_graph *graph, double *offered)
{
    for (uint32_t destination = 0; destination < graph->model->node_count; destination++) {
        graph->vertex_count = graph->arc_count = 0;
        if (!route_flows_to(graph, destination))
            return false;
        pass_all_on(graph, 0, offered);
    }
    return true;
}

int ubt_model_offer(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                    struct ubt_error *error)
{
    struct route_graph graph;
    int status = route_graph_init(&graph, model, flows, count, error);
    double *offered = calloc(model->link_count + 1, sizeof *offered);
    if (status == 0 && offered && offer_all(&graph, offered)) {
        for (size_t i = 0; i < model->link_count; i++)
            model->links[i].offered += offered[i];
    } else if (status == 0) {
        status = ubt_fail_memory(error);
    }
    free(offered);
    route_graph_free(&graph);
    return status;
}
