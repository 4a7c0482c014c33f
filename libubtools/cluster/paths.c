#include "cluster/search.h"

#include "base/random.h"

#include <math.h>

static const struct host *far_host(const struct paths *paths, const struct pair *pair, size_t near)
{
    return &paths->cluster->hosts[pair->from == near ? pair->target : pair->from];
}

/* A pair that stands under both of its hosts comes first under the lower one. */
static bool is_first_way(const struct pair *pair, size_t near)
{
    return near == MIN(pair->from, pair->target);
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
            search_toward(paths, (uint32_t)host);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair, host);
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
    sum->echoes += share * more->echoes;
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
            add_usage(&usages[arrival->part], &far->usage, arrival->share);
            add_usage(&paths->vertices[arrival->from].usage, &far->usage, arrival->share);
        }
        far->usage = (struct usage){0};
    }
}

void measure_usage(struct paths *paths, struct usage *usages)
{
    const struct ubt_cluster *cluster = paths->cluster;
    double ways = cluster->routes ? 2 : 1;
    for (size_t host = 0; host < cluster->host_count; host++) {
        if (paths->first_pair[host] == paths->first_pair[host + 1])
            continue;
        search_toward(paths, (uint32_t)host);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            const struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair, host);
            uint64_t seed = hash_mix(0, paths->pairs[at]);
            struct usage usage = {.pairs = 1, .echoes = echoes_of(pair)};
            usage.fingerprints[0] = random_fraction(&seed) - 0.5;
            usage.fingerprints[1] = random_fraction(&seed) - 0.5;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                add_usage(&usages[ends[i]], &usage, 1 / ways);
            size_t away = count_nodes_away(paths, far);
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    add_usage(&paths->vertices[far->nodes[i]].usage, &usage,
                              1 / (ways * (double)away));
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
            double share = far->usage.pairs * arrival->share;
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

/* One of a pair's two ways along the route tables, whose branches may differ in length. */
static void walk_route(struct paths *paths, uint32_t pair, uint32_t from, uint32_t to,
                       share_visitor *visit, void *context)
{
    const struct host *hosts = paths->cluster->hosts;
    if (!hosts[from].node_count || !hosts[to].node_count ||
        hosts[from].nodes[0] == hosts[to].nodes[0])
        return;
    search_route(paths, to, hosts[from].nodes[0]);
    paths->vertices[hosts[from].nodes[0]].usage.pairs = 0.5;
    for (uint32_t at = paths->reached_count; at-- > 0;) {
        struct vertex *far = &paths->vertices[paths->reached[at]];
        visit(context, pair, paths->parts.nodes + paths->reached[at], far->usage.pairs);
        for (uint32_t i = 0; i < far->arrival_count; i++) {
            const struct arrival *arrival = &paths->arrivals[far->first_edge + i];
            visit(context, pair, arrival->part, far->usage.pairs * arrival->share);
            paths->vertices[arrival->from].usage.pairs += far->usage.pairs * arrival->share;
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
            if (!pair->at_first || !is_first_way(pair, host))
                continue;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                visit(context, paths->pairs[at], ends[i], 1);
            if (cluster->routes) {
                walk_route(paths, paths->pairs[at], pair->from, pair->target, visit, context);
                walk_route(paths, paths->pairs[at], pair->target, pair->from, visit, context);
                continue;
            }
            if (!has_searched)
                search_shortest(paths, &cluster->hosts[host]);
            has_searched = true;
            const struct host *far = far_host(paths, pair, host);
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
        search_toward(paths, (uint32_t)host);
        carry_marks_out(paths, marks);
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            const struct pair *pair = &cluster->pairs[paths->pairs[at]];
            const struct host *far = far_host(paths, pair, host);
            uint64_t crossed = 0;
            uint32_t ends[4];
            for (size_t i = list_ends(paths, pair, ends); i-- > 0;)
                crossed |= marks[ends[i]];
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    crossed |= paths->vertices[far->nodes[i]].marks;
            if (cluster->routes && is_first_way(pair, host))
                paths->crossed[paths->pairs[at]] = crossed;
            else if (cluster->routes)
                crossed &= ~paths->crossed[paths->pairs[at]];
            for (; crossed; crossed &= crossed - 1)
                counts[__builtin_ctzll(crossed)]++;
        }
    }
}

void find_greatest_values(struct paths *paths, const float *of_parts, float *of_pairs)
{
    const struct ubt_cluster *cluster = paths->cluster;
    for (size_t host = 0; host < cluster->host_count; host++) {
        if (paths->first_pair[host] == paths->first_pair[host + 1])
            continue;
        search_toward(paths, (uint32_t)host);
        for (uint32_t at = 0; at < paths->reached_count; at++) {
            struct vertex *far = &paths->vertices[paths->reached[at]];
            far->greatest = 0;
            for (uint32_t i = 0; i < far->arrival_count; i++) {
                const struct arrival *arrival = &paths->arrivals[far->first_edge + i];
                float before = paths->vertices[arrival->from].greatest;
                far->greatest = MAX(far->greatest, MAX(before, of_parts[arrival->part]));
            }
        }
        for (uint32_t at = paths->first_pair[host]; at < paths->first_pair[host + 1]; at++) {
            uint32_t pair = paths->pairs[at];
            const struct host *far = far_host(paths, &cluster->pairs[pair], host);
            for (size_t i = 0; i < far->node_count; i++)
                if (is_away(&paths->vertices[far->nodes[i]]))
                    of_pairs[pair] = MAX(of_pairs[pair], paths->vertices[far->nodes[i]].greatest);
        }
    }
}

void measure_from_link(struct paths *paths, uint32_t part, int end, uint32_t *hops)
{
    uint32_t node = NOTHING;
    for (uint32_t i = 0; i < paths->parts.count - paths->parts.links && node == NOTHING; i++)
        if (paths->edges[i].part == part && end-- == 0)
            node = paths->edges[i].to;
    search_shortest(paths, &(struct host){.nodes = &node, .node_count = node != NOTHING});
    for (size_t i = 0; i < paths->cluster->host_count; i++) {
        const struct host *host = &paths->cluster->hosts[i];
        hops[i] = NOTHING;
        for (size_t j = 0; j < host->node_count; j++)
            hops[i] = MIN(hops[i], paths->vertices[host->nodes[j]].hops);
    }
}
