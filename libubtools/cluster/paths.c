#include "cluster/paths.h"

#include "base/random.h"
#include "fabric/plan.h"

#include <math.h>

/* One direction of a link. */
struct edge {
    uint32_t to, part;
    float rate;
};

/* A link by which shortest paths arrive at a node. */
struct arrival {
    uint32_t from, part;
};

struct vertex {
    uint32_t first_edge, edge_count; /* its arrivals have the same room as its edges */
    bool forwards;

    /* From the host that was searched from last. */
    uint32_t hops; /* NOTHING if it was not reached */
    uint32_t arrival_count;
    double path_count;
    float rate; /* of the widest of those paths */

    struct usage usage; /* on its way back to that host; zero between two walks */
    uint64_t marks;
};

struct paths {
    struct ubt_cluster *cluster;
    struct part_numbers parts;
    struct vertex *vertices;
    struct edge *edges;
    struct arrival *arrivals;
    uint32_t *reached, reached_count; /* the nearest first */
    uint32_t *walk;
    /* The pairs by their lower host, and where each host's begin. */
    uint32_t *pairs, *first_pair;
};

struct part_numbers number_parts(const struct ubt_cluster *cluster)
{
    const struct ubt_fabric *plan = cluster->plan;
    struct part_numbers parts = {.machines = (uint32_t)cluster->host_count};
    parts.nodes = 2 * parts.machines;
    parts.links = parts.nodes + (uint32_t)(plan ? plan->node_count : 0);
    parts.count = parts.links + (uint32_t)(plan ? plan->port_count : 0);
    return parts;
}

/* NPUs forward, and so do hosts that are cabled to each other. One on two switches does not. */
static bool forwards(const struct ubt_node *node)
{
    if (ubt_is_switch(node) || ubt_number(&node->values, UBT_CLASS) != CLASS_HOST)
        return true;
    for (uint32_t i = 0; i < node->port_count; i++)
        if (node->ports[i].peer && !ubt_is_switch(node->ports[i].peer))
            return true;
    return false;
}

static void copy_plan(struct paths *paths, const struct ubt_fabric *plan)
{
    for (size_t i = 0; i < plan->node_count; i++) {
        const struct ubt_node *node = plan->nodes[i];
        struct vertex *vertex = &paths->vertices[i];
        vertex->first_edge = node->first_port;
        vertex->forwards = forwards(node);
        vertex->hops = NOTHING;
        for (uint32_t number = 0; number < node->port_count; number++) {
            const struct ubt_port *port = &node->ports[number];
            if (!port->peer || ubt_is_dark(port))
                continue;
            size_t head = MIN(ubt_port_index(port), ubt_port_index(ubt_far_end(port)));
            double rate = ubt_line_rate(port, true);
            paths->edges[vertex->first_edge + vertex->edge_count++] = (struct edge){
                .to = port->peer->index,
                .part = paths->parts.links + (uint32_t)head,
                .rate = rate > 0 ? (float)rate : INFINITY,
            };
        }
    }
}

static void sort_pairs(struct paths *paths)
{
    const struct ubt_cluster *cluster = paths->cluster;
    const struct pair *pairs = cluster->pairs;
    for (size_t i = 0; i < cluster->pair_count; i++)
        paths->first_pair[MIN(pairs[i].from, pairs[i].target)]++;
    for (size_t host = 0; host < cluster->host_count; host++)
        paths->first_pair[host + 1] += paths->first_pair[host];
    for (uint32_t i = (uint32_t)cluster->pair_count; i-- > 0;)
        paths->pairs[--paths->first_pair[MIN(pairs[i].from, pairs[i].target)]] = i;
}

struct paths *new_paths(struct ubt_cluster *cluster, struct ubt_error *error)
{
    struct paths *paths = calloc(1, sizeof *paths);
    if (!paths) {
        ubt_fail_memory(error);
        return NULL;
    }
    paths->cluster = cluster;
    paths->parts = number_parts(cluster);
    size_t nodes = paths->parts.links - paths->parts.nodes + 1;
    size_t ports = paths->parts.count - paths->parts.links + 1;
    paths->vertices = calloc(nodes, sizeof *paths->vertices);
    paths->reached = calloc(nodes, sizeof *paths->reached);
    paths->walk = calloc(nodes, sizeof *paths->walk);
    paths->edges = calloc(ports, sizeof *paths->edges);
    paths->arrivals = calloc(ports, sizeof *paths->arrivals);
    paths->pairs = calloc(cluster->pair_count + 1, sizeof *paths->pairs);
    paths->first_pair = calloc(cluster->host_count + 1, sizeof *paths->first_pair);
    if (!paths->vertices || !paths->reached || !paths->walk || !paths->edges || !paths->arrivals ||
        !paths->pairs || !paths->first_pair) {
        free_paths(paths);
        ubt_fail_memory(error);
        return NULL;
    }
    if (cluster->plan)
        copy_plan(paths, cluster->plan);
    sort_pairs(paths);
    return paths;
}

void free_paths(struct paths *paths)
{
    if (!paths)
        return;
    free(paths->vertices);
    free(paths->reached);
    free(paths->walk);
    free(paths->edges);
    free(paths->arrivals);
    free(paths->pairs);
    free(paths->first_pair);
    free(paths);
}

static void reach(struct paths *paths, uint32_t node, uint32_t hops)
{
    struct vertex *vertex = &paths->vertices[node];
    vertex->hops = hops;
    vertex->arrival_count = 0;
    vertex->path_count = hops ? 0 : 1;
    vertex->rate = hops ? 0 : INFINITY;
    paths->reached[paths->reached_count++] = node;
}

/* Breadth first, counting the shortest paths to each node. */
static void search_from(struct paths *paths, const struct host *host)
{
    while (paths->reached_count > 0)
        paths->vertices[paths->reached[--paths->reached_count]].hops = NOTHING;
    for (size_t i = 0; i < host->node_count; i++)
        reach(paths, host->nodes[i], 0);
    for (uint32_t next = 0; next < paths->reached_count; next++) {
        const struct vertex *near = &paths->vertices[paths->reached[next]];
        if (near->hops > 0 && !near->forwards)
            continue;
        for (uint32_t i = 0; i < near->edge_count; i++) {
            const struct edge *edge = &paths->edges[near->first_edge + i];
            struct vertex *far = &paths->vertices[edge->to];
            if (far->hops == NOTHING)
                reach(paths, edge->to, near->hops + 1);
            if (far->hops != near->hops + 1)
                continue;
            /* A large torus has more paths than a double can count. */
            far->path_count = MIN(far->path_count + near->path_count, 1e300);
            far->rate = MAX(far->rate, MIN(near->rate, edge->rate));
            paths->arrivals[far->first_edge + far->arrival_count++] =
                (struct arrival){.from = paths->reached[next], .part = edge->part};
        }
    }
}

static const struct host *far_host(const struct paths *paths, const struct pair *pair)
{
    return &paths->cluster->hosts[MAX(pair->from, pair->target)];
}

/* Whether a packet crosses any link to get there. */
static bool is_away(const struct vertex *vertex)
{
    return vertex->hops != NOTHING && vertex->hops > 0;
}

static size_t count_nodes_away(const struct paths *paths, const struct host *host)
{
    size_t count = 0;
    for (size_t i = 0; i < host->node_count; i++)
        count += is_away(&paths->vertices[host->nodes[i]]);
    return count;
}

/* The two hosts and their machines. Returns how many parts those are. */
static size_t list_ends(const struct paths *paths, const struct pair *pair, uint32_t ends[4])
{
    uint32_t first = paths->cluster->hosts[pair->from].machine;
    uint32_t second = paths->cluster->hosts[pair->target].machine;
    size_t count = 0;
    ends[count++] = pair->from;
    ends[count++] = pair->target;
    if (first != NOTHING)
        ends[count++] = paths->parts.machines + first;
    if (second != NOTHING && second != first)
        ends[count++] = paths->parts.machines + second;
    return count;
}

void measure_distances(struct paths *paths)
{
    struct ubt_cluster *cluster = paths->cluster;
    for (size_t host = 0; host < cluster->host_count; host++) {
        if (paths->first_pair[host] < paths->first_pair[host + 1])
            search_from(paths, &cluster->hosts[host]);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair);
            for (size_t i = 0; i < far->node_count; i++) {
                const struct vertex *vertex = &paths->vertices[far->nodes[i]];
                if (is_away(vertex) && vertex->hops > pair->hops) {
                    pair->hops = (uint16_t)MIN(vertex->hops, UINT16_MAX);
                    pair->planned_rate = vertex->rate;
                }
            }
        }
    }
    cluster->has_distances = true;
}

static void add_usage(struct usage *sum, const struct usage *more, double share)
{
    sum->pairs += share * more->pairs;
    sum->fingerprints[0] += share * more->fingerprints[0];
    sum->fingerprints[1] += share * more->fingerprints[1];
}

/* Takes what has gathered at the nodes back along all paths at once, as Brandes' algorithm does. */
static void carry_usage_back(struct paths *paths, struct usage *usages)
{
    for (uint32_t at = paths->reached_count; at-- > 0;) {
        struct vertex *far = &paths->vertices[paths->reached[at]];
        add_usage(&usages[paths->parts.nodes + paths->reached[at]], &far->usage, 1);
        for (uint32_t i = 0; i < far->arrival_count; i++) {
            const struct arrival *arrival = &paths->arrivals[far->first_edge + i];
            struct vertex *near = &paths->vertices[arrival->from];
            double share = near->path_count / far->path_count;
            add_usage(&usages[arrival->part], &far->usage, share);
            add_usage(&near->usage, &far->usage, share);
        }
        far->usage = (struct usage){0};
    }
}

void measure_usage(struct paths *paths, struct usage *usages)
{
    const struct ubt_cluster *cluster = paths->cluster;
    uint64_t seed = 0;
    for (size_t host = 0; host < cluster->host_count; host++) {
        if (paths->first_pair[host] == paths->first_pair[host + 1])
            continue;
        search_from(paths, &cluster->hosts[host]);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            const struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair);
            struct usage usage = {.pairs = 1};
            usage.fingerprints[0] = random_fraction(&seed) - 0.5;
            usage.fingerprints[1] = random_fraction(&seed) - 0.5;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                add_usage(&usages[ends[i]], &usage, 1);
            size_t away = count_nodes_away(paths, far);
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    add_usage(&paths->vertices[far->nodes[i]].usage, &usage, 1 / (double)away);
        }
        carry_usage_back(paths, usages);
    }
}

/* From one node back to the host, touching only the nodes between them. */
static void walk_back(struct paths *paths, uint32_t pair, uint32_t start, double start_share,
                      share_visitor *visit, void *context)
{
    uint32_t count = 0;
    paths->walk[count++] = start;
    paths->vertices[start].usage.pairs = start_share;
    for (uint32_t next = 0; next < count; next++) {
        struct vertex *far = &paths->vertices[paths->walk[next]];
        visit(context, pair, paths->parts.nodes + paths->walk[next], far->usage.pairs);
        for (uint32_t i = 0; i < far->arrival_count; i++) {
            const struct arrival *arrival = &paths->arrivals[far->first_edge + i];
            struct vertex *near = &paths->vertices[arrival->from];
            double share = far->usage.pairs * near->path_count / far->path_count;
            if (share <= 0)
                continue;
            visit(context, pair, arrival->part, share);
            if (near->usage.pairs == 0)
                paths->walk[count++] = arrival->from;
            near->usage.pairs += share;
        }
        far->usage.pairs = 0;
    }
}

void visit_shares(struct paths *paths, share_visitor *visit, void *context)
{
    const struct ubt_cluster *cluster = paths->cluster;
    for (size_t host = 0; host < cluster->host_count; host++) {
        bool has_searched = false;
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            const struct pair *pair = &cluster->pairs[paths->pairs[at]];
            if (!pair->at_first)
                continue;
            if (!has_searched)
                search_from(paths, &cluster->hosts[host]);
            has_searched = true;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                visit(context, paths->pairs[at], ends[i], 1);
            const struct host *far = far_host(paths, pair);
            size_t away = count_nodes_away(paths, far);
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    walk_back(paths, paths->pairs[at], far->nodes[i], 1 / (double)away, visit,
                              context);
        }
    }
}

/* Gives each node the marks of all that lies on the way to it. */
static void carry_marks_out(struct paths *paths, const uint64_t *marks)
{
    for (uint32_t at = 0; at < paths->reached_count; at++) {
        struct vertex *far = &paths->vertices[paths->reached[at]];
        far->marks = marks[paths->parts.nodes + paths->reached[at]];
        for (uint32_t i = 0; i < far->arrival_count; i++) {
            const struct arrival *arrival = &paths->arrivals[far->first_edge + i];
            far->marks |= marks[arrival->part] | paths->vertices[arrival->from].marks;
        }
    }
}

void count_crossing_pairs(struct paths *paths, const uint64_t *marks, size_t counts[64])
{
    const struct ubt_cluster *cluster = paths->cluster;
    for (size_t host = 0; host < cluster->host_count; host++) {
        if (paths->first_pair[host] == paths->first_pair[host + 1])
            continue;
        search_from(paths, &cluster->hosts[host]);
        carry_marks_out(paths, marks);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            const struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair);
            uint64_t crossed = 0;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                crossed |= marks[ends[i]];
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    crossed |= paths->vertices[far->nodes[i]].marks;
            for (; crossed; crossed &= crossed - 1)
                counts[__builtin_ctzll(crossed)]++;
        }
    }
}

void measure_from_link(struct paths *paths, uint32_t part, int end, uint32_t *hops)
{
    uint32_t node = NOTHING;
    for (uint32_t i = 0; i < paths->parts.count - paths->parts.links && node == NOTHING; i++)
        if (paths->edges[i].part == part && end-- == 0)
            node = paths->edges[i].to;
    search_from(paths, &(struct host){.nodes = &node, .node_count = node != NOTHING});
    for (size_t i = 0; i < paths->cluster->host_count; i++) {
        const struct host *host = &paths->cluster->hosts[i];
        hops[i] = NOTHING;
        for (size_t j = 0; j < host->node_count; j++)
            hops[i] = MIN(hops[i], paths->vertices[host->nodes[j]].hops);
    }
}
