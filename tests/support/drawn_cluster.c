#include "support/drawn_cluster.h"

#include <ubtools/soft.h>
#include <ubtools/topology.h>

#include "base/random.h"
#include "soft/model.h"

#include <math.h>
#include <stdio.h>

enum { RETRY_ECHOES = 128, MOST_RETRIES = 1024, LINK_NS = 120, TRANSFER_PACKETS = 2000 };

struct next_hops {
    struct next_hops *next;
    uint32_t count;
    struct hop {
        uint32_t link, node;
    } hops[];
};

static void *need(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

static void check(int status, const struct ubt_error *error)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
}

void open_drawn_cluster(struct drawn_cluster *drawn, const char *topology)
{
    struct soft *soft = need(soft_new(&(struct ubt_soft_options){.topology = topology}, NULL));
    const struct ubt_fabric *plan = soft->plan;
    refresh_routes(soft);
    *drawn = (struct drawn_cluster){
        .soft = soft,
        .plan = plan,
        .hosts = need(calloc(plan->node_count, sizeof(struct ubt_node *))),
        .links = need(calloc(plan->port_count, sizeof(struct ubt_port *))),
        .faults = need(calloc(plan->port_count, sizeof *drawn->faults)),
        .routes = need(calloc(plan->node_count * plan->node_count, sizeof(struct next_hops *))),
        .distinct = need(calloc(plan->node_count, sizeof(struct next_hops *))),
        .flows = 4,
        .echoes = 1,
    };
    for (size_t i = 0; i < plan->node_count; i++)
        if (!ubt_is_switch(plan->nodes[i]))
            drawn->hosts[drawn->host_count++] = plan->nodes[i];
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(plan, port));)
        if (ubt_heads_link(port))
            drawn->links[drawn->link_count++] = port;
}

void close_drawn_cluster(struct drawn_cluster *drawn)
{
    for (size_t i = 0; i < drawn->plan->node_count; i++) {
        while (drawn->distinct[i]) {
            struct next_hops *route = drawn->distinct[i];
            drawn->distinct[i] = route->next;
            free(route);
        }
    }
    free(drawn->distinct);
    free(drawn->routes);
    free(drawn->hosts);
    free(drawn->links);
    free(drawn->faults);
    soft_free(drawn->soft);
}

void clear_faults(struct drawn_cluster *drawn)
{
    memset(drawn->faults, 0, drawn->plan->port_count * sizeof *drawn->faults);
}

static const struct ubt_port *head_of(const struct ubt_port *port)
{
    return ubt_heads_link(port) ? port : ubt_far_end(port);
}

struct link_fault *fault_at(const struct drawn_cluster *drawn, const struct ubt_port *port)
{
    return &drawn->faults[ubt_port_index(head_of(port))];
}

static struct next_hops *read_route(struct drawn_cluster *drawn, uint32_t node, uint32_t to)
{
    uint16_t ports[UBT_MAX_PLANNED_PORTS];
    struct soft *soft = drawn->soft;
    size_t count = route_ports(soft, &soft->nodes[node], soft->nodes[to].cna, ports);
    size_t size = count * sizeof(struct hop);
    struct next_hops *route = need(count ? calloc(1, sizeof *route + size) : NULL);
    route->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        const struct ubt_port *port = &drawn->plan->nodes[node]->ports[ports[i]];
        route->hops[i].link = (uint32_t)ubt_port_index(head_of(port));
        route->hops[i].node = port->peer->index;
    }
    for (struct next_hops *known = drawn->distinct[node]; known; known = known->next) {
        if (known->count == count && memcmp(known->hops, route->hops, size) == 0) {
            free(route);
            return known;
        }
    }
    route->next = drawn->distinct[node];
    drawn->distinct[node] = route;
    return route;
}

static const struct hop *next_hop(struct drawn_cluster *drawn, uint32_t node, uint32_t to,
                                  uint64_t flow)
{
    const struct next_hops *only = drawn->distinct[node];
    if (only && drawn->soft->nodes[node].port_count == 1)
        return only->hops;
    struct next_hops **route = &drawn->routes[node * drawn->plan->node_count + to];
    if (!*route)
        *route = read_route(drawn, node, to);
    uint64_t seed = hash_mix(flow, node);
    return &(*route)->hops[random_below(&seed, (*route)->count)];
}

static void follow(struct drawn_cluster *drawn, uint32_t from, uint32_t to, uint64_t flow,
                   struct flow_path *path)
{
    flow = hash_mix(hash_mix(flow, from), to);
    uint32_t node = drawn->hosts[from]->index, end = drawn->hosts[to]->index;
    while (node != end && path->count < MOST_FLOW_LINKS) {
        const struct hop *hop = next_hop(drawn, node, end, flow);
        path->links[path->count++] = hop->link;
        node = hop->node;
    }
}

static uint64_t draw_losses(struct drawn_cluster *drawn, uint64_t packets, double survival)
{
    uint64_t lost = 0;
    for (uint64_t i = 0; i < packets && survival < 1; i++)
        lost += random_fraction(&drawn->seed) >= survival;
    return lost;
}

static void measure(struct drawn_cluster *drawn, const struct flow_path *path,
                    struct ubt_pair_test *test)
{
    double survival = 1, rtt_ns = 0, bandwidth = 1;
    for (size_t i = 0; i < path->count; i++) {
        const struct link_fault *fault = &drawn->faults[path->links[i]];
        survival *= 1 - fault->loss;
        rtt_ns += (double)(LINK_NS + fault->delay_ns);
        bandwidth = MIN(bandwidth, 1 - fault->lost_bandwidth);
    }
    double slowdown = 1;
    if (drawn->noise > 0) {
        slowdown += 0.2 * random_fraction(&drawn->seed);
        if (test->attempt == 0 && random_fraction(&drawn->seed) < drawn->noise)
            slowdown *= 1 + 50 * random_fraction(&drawn->seed);
    }
    if (drawn->transfers) {
        test->packets = TRANSFER_PACKETS;
        test->retransmissions =
            draw_losses(drawn, test->packets, survival) + (slowdown > 10 ? 20 : 0);
        test->bits_per_second = 400e9 * bandwidth / slowdown;
        return;
    }
    test->sent = test->attempt ? RETRY_ECHOES : drawn->echoes;
    test->lost = draw_losses(drawn, test->sent, survival);
    if (test->lost < test->sent && !drawn->is_untimed)
        test->least_rtt_ns = (int64_t)(rtt_ns * slowdown);
}

static void test_pair(struct drawn_cluster *drawn, struct ubt_cluster *cluster, uint64_t hash_seed,
                      struct ubt_pair_test pair)
{
    for (unsigned flow = 0; flow < drawn->flows; flow++) {
        struct ubt_error error;
        struct ubt_pair_test test = pair;
        struct flow_path path;
        path.count = 0;
        follow(drawn, pair.from, pair.target, hash_seed + flow, &path);
        follow(drawn, pair.target, pair.from, hash_seed + flow, &path);
        measure(drawn, &path, &test);
        check(ubt_cluster_add_test(cluster, &test, &error), &error);
        if (test.lost && test.attempt == 0 && drawn->on_lossy_flow)
            drawn->on_lossy_flow(drawn->context, &path);
    }
}

struct ubt_cluster *draw_tests(struct drawn_cluster *drawn, const struct ubt_fabric *plan,
                               struct ubt_suspects *suspects)
{
    struct ubt_error error;
    struct ubt_cluster *cluster = need(ubt_cluster_new(plan, 0, &error));
    uint64_t hash_seed = random_next(&drawn->seed);
    for (uint32_t i = 0; i < drawn->host_count; i++)
        check(ubt_cluster_add_host(cluster, drawn->hosts[i]->name, NULL, &error), &error);
    for (uint32_t a = 0; a < drawn->host_count; a++)
        for (uint32_t b = a + 1; b < drawn->host_count; b++)
            if (!drawn->is_quick || b == a + drawn->host_count / 2)
                test_pair(drawn, cluster, hash_seed,
                          (struct ubt_pair_test){.from = a, .target = b});

    struct ubt_bad_pairs bad;
    check(ubt_pairs_to_retry(cluster, &bad, &error), &error);
    for (size_t i = 0; i < MIN(bad.count, MOST_RETRIES); i++)
        test_pair(drawn, cluster, hash_seed,
                  (struct ubt_pair_test){
                      .from = bad.items[i].from, .target = bad.items[i].target, .attempt = 1});
    free(bad.items);
    check(ubt_find_suspects(cluster, suspects, &error), &error);
    return cluster;
}

bool suspect_has_link(const struct ubt_suspect *suspect, const struct ubt_port *port)
{
    for (size_t i = 0; i < suspect->link_count; i++)
        if (suspect->links[i] == port || suspect->links[i] == ubt_far_end(port))
            return true;
    return false;
}
