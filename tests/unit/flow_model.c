/* The flow model, against the definition of max-min fairness and cases worked out by hand. */
#include "support/unit.h"

#include <ubtools/flow_model.h>
#include <ubtools/topology.h>

#include <math.h>

enum { NODES = 9, LINKS = 30, FLOWS = 24, PATHS = 3, FAR = 1000 };

#define LINK_400G 388.57e9 /* 425 Gb/s x 120/128 x 4096/4200 */

static void assert_near(double value, double expected)
{
    if (!(fabs(value - expected) <= 1e-4 * fabs(expected) + 1e-9))
        fail_msg("%.9g is not %.9g", value, expected);
}

struct drawn {
    struct ubt_model *model;
    unsigned distance[NODES][NODES];
    struct ubt_model_flow flows[FLOWS];
    struct ubt_model_path paths[FLOWS][PATHS];
    uint32_t path_links[FLOWS][PATHS][NODES];
    double use[FLOWS][LINKS]; /* the share of each flow that crosses each link */
};

/* Floyd and Warshall's, which has nothing in common with the model's search. */
static void find_distances(struct drawn *drawn)
{
    for (unsigned i = 0; i < NODES * NODES; i++)
        drawn->distance[i / NODES][i % NODES] = i / NODES == i % NODES ? 0 : FAR;
    for (unsigned i = 0; i < LINKS; i++) {
        const struct ubt_model_link *link = &drawn->model->links[i];
        if (link->bits_per_second > 0 && link->from != link->to)
            drawn->distance[link->from][link->to] = 1;
    }
    for (unsigned via = 0; via < NODES; via++) {
        for (unsigned i = 0; drawn->model->forwards[via] && i < NODES * NODES; i++) {
            unsigned *direct = &drawn->distance[i / NODES][i % NODES];
            *direct =
                MIN(*direct, drawn->distance[i / NODES][via] + drawn->distance[via][i % NODES]);
        }
    }
}

static size_t nearer_links(void *context, uint32_t node, uint32_t to, uint32_t *links)
{
    const struct drawn *drawn = context;
    size_t count = 0;
    for (uint32_t i = 0; i < LINKS; i++) {
        const struct ubt_model_link *link = &drawn->model->links[i];
        if (link->from == node && link->bits_per_second > 0 &&
            drawn->distance[link->to][to] + 1 == drawn->distance[node][to] &&
            (link->to == to || drawn->model->forwards[link->to]))
            links[count++] = i;
    }
    return count;
}

static void spray(struct drawn *drawn, const struct ubt_model_flow *flow, double *use)
{
    double arrived[NODES] = {0};
    arrived[flow->from] = 1;
    for (unsigned distance = NODES; distance > 0; distance--) {
        for (uint32_t node = 0; node < NODES; node++) {
            uint32_t links[LINKS];
            if (drawn->distance[node][flow->to] != distance)
                continue;
            size_t count = nearer_links(drawn, node, flow->to, links);
            for (size_t i = 0; i < count; i++) {
                use[links[i]] += arrived[node] / (double)count;
                arrived[drawn->model->links[links[i]].to] += arrived[node] / (double)count;
            }
        }
    }
}

static void draw_paths(struct drawn *drawn, size_t index, uint64_t *seed)
{
    struct ubt_model_flow *flow = &drawn->flows[index];
    flow->spread = UBT_GIVEN_PATHS;
    flow->paths = drawn->paths[index];
    flow->path_count = 1 + random_below(seed, PATHS);
    /* The weights are 1, 2 and 3. */
    double all = flow->path_count * (flow->path_count + 1) / 2.0;
    for (uint32_t i = 0; i < flow->path_count; i++) {
        struct ubt_model_path *path = &drawn->paths[index][i];
        *path = (struct ubt_model_path){.links = drawn->path_links[index][i], .weight = i + 1};
        for (uint32_t node = flow->from; node != flow->to;) {
            uint32_t links[LINKS] = {0};
            size_t count = nearer_links(drawn, node, flow->to, links);
            uint32_t link = links[random_below(seed, (uint32_t)count)];
            drawn->path_links[index][i][path->link_count++] = link;
            drawn->use[index][link] += path->weight / all;
            node = drawn->model->links[link].to;
        }
    }
}

static void draw(struct drawn *drawn, uint64_t *seed)
{
    *drawn = (struct drawn){.model = ubt_model_new(NODES, LINKS, NULL)};
    require(drawn->model);
    drawn->model->forwards[random_below(seed, NODES)] = false;
    /* Few capacities and demands, so that there are ties. */
    for (size_t i = 0; i < LINKS; i++) {
        struct ubt_model_link *link = &drawn->model->links[i];
        link->from = random_below(seed, NODES);
        link->to = random_below(seed, NODES);
        link->bits_per_second = 100e9 * random_below(seed, 5);
    }
    find_distances(drawn);
    for (size_t i = 0; i < FLOWS; i++) {
        struct ubt_model_flow *flow = &drawn->flows[i];
        flow->from = random_below(seed, NODES);
        flow->to = (flow->from + 1 + random_below(seed, NODES - 1)) % NODES;
        flow->weight = 1 + random_below(seed, 3);
        flow->demand = random_below(seed, 3) ? 0 : 10e9 * random_below(seed, 9);
        if (drawn->distance[flow->from][flow->to] < FAR && !random_below(seed, 3))
            draw_paths(drawn, i, seed);
        else
            spray(drawn, flow, drawn->use[i]);
    }
}

/* A flow has what it asks for, or crosses a full link on which no other has more for its weight. */
static void assert_fair(const struct drawn *drawn, size_t index)
{
    const struct ubt_model_flow *flow = &drawn->flows[index];
    assert_int_equal(flow->is_unreachable, drawn->distance[flow->from][flow->to] == FAR);
    if (flow->is_unreachable) {
        assert_near(flow->bits_per_second, 0);
        return;
    }
    assert_near(flow->hops, drawn->distance[flow->from][flow->to]);
    assert_true(flow->bits_per_second > 0);
    if (flow->limit == UBT_NO_LINK) {
        assert_near(flow->bits_per_second, flow->demand);
        return;
    }
    const struct ubt_model_link *limit = &drawn->model->links[flow->limit];
    assert_true(flow->demand == 0 || flow->bits_per_second <= flow->demand);
    assert_true(drawn->use[index][flow->limit] > 0);
    assert_near(limit->load, limit->bits_per_second);
    for (size_t i = 0; i < FLOWS; i++)
        if (drawn->use[i][flow->limit] > 0)
            assert_true(drawn->flows[i].bits_per_second / drawn->flows[i].weight <=
                        flow->bits_per_second / flow->weight * 1.000001);
}

TEST(shares_are_max_min_fair_on_random_networks)
{
    uint64_t seed = 1;
    static struct drawn drawn;
    for (int round = 0; round < 1000; round++) {
        draw(&drawn, &seed);
        drawn.model->routes = round % 2 ? nearer_links : NULL;
        drawn.model->routes_context = &drawn;
        assert_int_equal(ubt_model_offer(drawn.model, drawn.flows, FLOWS, NULL), 0);
        assert_int_equal(ubt_model_share(drawn.model, drawn.flows, FLOWS, NULL), 0);
        for (size_t link = 0; link < LINKS; link++) {
            double load = 0, offered = 0;
            for (size_t i = 0; i < FLOWS; i++) {
                load += drawn.use[i][link] * drawn.flows[i].bits_per_second;
                offered += drawn.use[i][link] * drawn.flows[i].weight;
            }
            assert_near(drawn.model->links[link].load, load);
            assert_near(drawn.model->links[link].offered, offered);
            assert_true(load <= drawn.model->links[link].bits_per_second * 1.000001);
        }
        for (size_t i = 0; i < FLOWS; i++)
            assert_fair(&drawn, i);
        ubt_model_free(drawn.model);
    }
}

static uint32_t node(const struct ubt_fabric *fabric, const char *name)
{
    const struct ubt_node *found = ubt_node_by_name(fabric, name);
    require(found);
    return found->index;
}

TEST(five_senders_share_the_port_of_one_receiver)
{
    static const char *const senders[] = {"host1", "host2", "host3", "host4", "host5"};
    struct ubt_fabric *fabric = ubt_topology_load("clos:leaves=2,spines=2,hosts=3", NULL);
    require(fabric);
    struct ubt_model *model = ubt_model_of_fabric(fabric, NULL);
    require(model);
    struct ubt_model_flow flows[5];
    for (size_t i = 0; i < 5; i++)
        flows[i] = (struct ubt_model_flow){
            .from = node(fabric, senders[i]), .to = node(fabric, "host0"), .spread = UBT_ONE_PATH};
    assert_int_equal(ubt_model_share(model, flows, 5, NULL), 0);
    const struct ubt_port *last = ubt_far_end(fabric->nodes[node(fabric, "host0")]->ports);
    for (size_t i = 0; i < 5; i++) {
        assert_near(flows[i].bits_per_second, LINK_400G / 5);
        assert_int_equal(flows[i].limit, ubt_port_index(last));
        assert_near(flows[i].hops, i < 2 ? 2 : 4);
    }

    ubt_model_remove_node(model, node(fabric, "leaf1"));
    assert_int_equal(ubt_model_share(model, flows, 5, NULL), 0);
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(flows[i].is_unreachable, i >= 2);
        assert_near(flows[i].bits_per_second, i < 2 ? LINK_400G / 2 : 0);
    }
    ubt_model_free(model);
    ubt_fabric_free(fabric);
}

/* In a network whose link i leaves node i. */
static size_t only_link(void *context, uint32_t from, uint32_t to, uint32_t *links)
{
    (void)context;
    (void)to;
    links[0] = from;
    return 1;
}

TEST(a_routing_loop_is_unreachable_and_nonsense_is_refused)
{
    struct ubt_model *model = ubt_model_new(3, 3, NULL);
    require(model);
    for (uint32_t i = 0; i < 3; i++)
        model->links[i] = (struct ubt_model_link){.from = i, .to = !i, .bits_per_second = 1e9};
    model->routes = only_link;
    struct ubt_model_flow flows[] = {{.from = 0, .to = 2, .spread = UBT_SPRAYED},
                                     {.from = 1, .to = 2, .spread = UBT_ONE_PATH},
                                     {.from = 2, .to = 1}};
    assert_int_equal(ubt_model_share(model, flows, 3, NULL), 0);
    assert_true(flows[0].is_unreachable && flows[1].is_unreachable);
    assert_near(flows[2].bits_per_second, 1e9);

    struct ubt_model_path astray = {.links = (uint32_t[]){1}, .link_count = 1};
    struct ubt_model_flow wrong[] = {
        {.from = 1, .to = 1},
        {.from = 1, .to = 3},
        {.to = 1, .weight = -1},
        {.to = 1, .demand = NAN},
        {.to = 1, .spread = UBT_GIVEN_PATHS, .paths = &astray, .path_count = 1},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct ubt_error error = {0};
        assert_int_equal(ubt_model_share(model, &wrong[i], 1, &error), -1);
        assert_int_equal(error.code, UBT_ERR_INVALID);
    }
    ubt_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_are_max_min_fair_on_random_networks),
        cmocka_unit_test(five_senders_share_the_port_of_one_receiver),
        cmocka_unit_test(a_routing_loop_is_unreachable_and_nonsense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
