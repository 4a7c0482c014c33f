/* Collectives in the flow model, against their bounds. */
#include "support/unit.h"

#include <ubtools/collective_model.h>
#include <ubtools/topology.h>

#include "base/random.h"
#include "base/util.h"

#include <math.h>
#include <stdlib.h>

#define HUGE_SIZE (UINT64_C(1) << 44)

struct setup {
    struct ubt_fabric *fabric;
    struct ubt_model *model;
    uint32_t ranks[256];
    struct ubt_collective_job job;
    double link_rate;
    struct ubt_collective_estimate estimate; /* the latest, without its loads */
};

static void set_up(struct setup *setup, const char *shape)
{
    *setup = (struct setup){.fabric = ubt_topology_load(shape, NULL), .job.ranks = setup->ranks};
    assert_non_null(setup->fabric);
    setup->model = ubt_model_of_fabric(setup->fabric, NULL);
    assert_non_null(setup->model);
    for (uint32_t i = 0; i < setup->fabric->node_count; i++)
        if (ubt_is_usual_rank(setup->fabric->nodes[i]))
            setup->ranks[setup->job.rank_count++] = i;
    setup->link_rate =
        setup->model->links[setup->fabric->nodes[setup->ranks[0]]->first_port].bits_per_second;
}

static void tear_down(struct setup *setup)
{
    ubt_model_free(setup->model);
    ubt_fabric_free(setup->fabric);
}

static void scale_link(struct setup *setup, const struct ubt_port *port, double factor)
{
    setup->model->links[ubt_port_index(port)].bits_per_second *= factor;
    setup->model->links[ubt_port_index(ubt_far_end(port))].bits_per_second *= factor;
}

/* No link carries more than it can, and each rank sends what the bus bandwidth says. */
static void check_loads(const struct setup *setup, uint64_t size)
{
    const struct ubt_collective_estimate *estimate = &setup->estimate;
    const struct ubt_model *model = setup->model;
    double *sent = calloc(model->node_count, sizeof *sent);
    for (size_t i = 0; i < model->link_count; i++) {
        double rate = 8e9 * estimate->loads[i] * (double)size / estimate->time_ns;
        assert_true(rate <= 1.000001 * model->links[i].bits_per_second);
        sent[model->links[i].from] += rate;
    }
    for (uint32_t i = 0; i < setup->job.rank_count; i++)
        assert_true(sent[setup->ranks[i]] >= 0.9999 * estimate->bus_bits_per_second);
    free(sent);
}

/* The bus bandwidth in links, or 0 if ranks are cut off. */
static double links_of(struct setup *setup, enum ubt_collective collective, uint64_t size)
{
    struct ubt_error error;
    setup->job.collective = collective;
    struct ubt_collective_plan *plan = ubt_plan_collective(setup->model, &setup->job, &error);
    if (!plan) {
        assert_int_equal(error.code, UBT_ERR_NOT_FOUND);
        return 0;
    }
    setup->estimate = ubt_estimate_collective(plan, size);
    check_loads(setup, size);
    ubt_collective_plan_free(plan);
    return setup->estimate.bus_bits_per_second / setup->link_rate;
}

static void expect_between(const char *what, double value, double least, double most)
{
    if (value < least * 0.999 || value > most * 1.001)
        fail_msg("%s: %.3f is not from %.3f to %.3f", what, value, least, most);
}

TEST(shapes_come_near_their_bounds)
{
    static const struct {
        const char *shape;
        enum ubt_collective collective;
        uint64_t size;
        double least, most;
    } cases[] = {
        {"mesh:2", UBT_ALL_REDUCE, HUGE_SIZE, 1, 1},
        {"mesh:4", UBT_ALL_REDUCE, HUGE_SIZE, 2, 2}, /* 4 and 6 have no n-1 rings */
        {"mesh:6", UBT_ALL_GATHER, HUGE_SIZE, 4, 4},
        {"mesh:7", UBT_REDUCE_SCATTER, HUGE_SIZE, 6, 6},
        {"mesh:8", UBT_ALL_REDUCE, HUGE_SIZE, 7, 7},
        {"mesh:8", UBT_ALL_REDUCE, UBT_USUAL_COLLECTIVE_BYTES, 6.3, 7},
        {"mesh:8", UBT_ALL_REDUCE, 4096, 0, 0.1},
        {"mesh:16", UBT_ALL_REDUCE, HUGE_SIZE, 14, 15},
        {"mesh:8x8", UBT_ALL_REDUCE, HUGE_SIZE, 14, 14},
        {"mesh:8x8", UBT_ALL_REDUCE, UBT_USUAL_COLLECTIVE_BYTES, 12, 14},
        {"mesh:8x8", UBT_ALL_TO_ALL, HUGE_SIZE, 7.875, 7.875},
        {"mesh:8x8", UBT_ALL_TO_ALL, UBT_USUAL_COLLECTIVE_BYTES, 7, 7.875},
        {"mesh:3x5x2", UBT_ALL_REDUCE, HUGE_SIZE, 6.95, 7},
        {"torus:8", UBT_ALL_REDUCE, HUGE_SIZE, 2, 2},
        {"torus:6x5", UBT_ALL_REDUCE, HUGE_SIZE, 4, 4},
        {"clos:leaves=4,spines=1,hosts=4", UBT_ALL_REDUCE, HUGE_SIZE, 1, 1},
        {"clos:leaves=4,spines=4,hosts=4", UBT_ALL_TO_ALL, HUGE_SIZE, 1, 1},
        {"clos:leaves=4,spines=1,hosts=4", UBT_ALL_TO_ALL, HUGE_SIZE, 15.0 / 48, 15.0 / 48},
        {"rail:servers=4,gpus=4,per-leaf=4,spines=2,planes=2", UBT_ALL_REDUCE, HUGE_SIZE, 2, 2},
        {"zcube:n=4,levels=2", UBT_ALL_REDUCE, HUGE_SIZE, 2, 2},
        {"bcube:n=4,levels=2", UBT_ALL_REDUCE, HUGE_SIZE, 2, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct setup setup;
        set_up(&setup, cases[i].shape);
        expect_between(cases[i].shape, links_of(&setup, cases[i].collective, cases[i].size),
                       cases[i].least, cases[i].most);
        tear_down(&setup);
    }
}

TEST(dimensions_do_not_depend_on_the_order_of_ranks)
{
    struct setup setup;
    uint64_t seed = 1;
    set_up(&setup, "mesh:8x8");
    for (uint32_t i = 1; i < 64; i++) {
        uint32_t other = random_below(&seed, i + 1), rank = setup.ranks[i];
        setup.ranks[i] = setup.ranks[other];
        setup.ranks[other] = rank;
    }
    expect_between("shuffled", links_of(&setup, UBT_ALL_REDUCE, UBT_USUAL_COLLECTIVE_BYTES), 12,
                   14);
    assert_int_equal(setup.estimate.dimensions, 2);
    assert_int_equal(setup.estimate.limit_count, 448);
    setup.job.most_rings = 1;
    expect_between("one ring", links_of(&setup, UBT_ALL_REDUCE, HUGE_SIZE), 1, 1);
    tear_down(&setup);
}

TEST(a_narrow_link_is_the_limit)
{
    static const double factors[] = {0.5, 0.25, 0.01};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        struct setup setup;
        set_up(&setup, "mesh:8");
        const struct ubt_port *port = &setup.fabric->nodes[2]->ports[4];
        scale_link(&setup, port, factors[i]);
        for (enum ubt_collective each = UBT_ALL_TO_ALL; each <= UBT_ALL_REDUCE; each++) {
            expect_between("narrow", links_of(&setup, each, HUGE_SIZE), 6, 6 + factors[i]);
            assert_true(setup.estimate.limit == ubt_port_index(port) ||
                        setup.estimate.limit == ubt_port_index(ubt_far_end(port)));
            assert_int_equal(setup.estimate.limit_count, 1);
        }
        tear_down(&setup);
    }
}

TEST(the_spare_has_4_links_for_14)
{
    struct setup setup;
    set_up(&setup, "ubmesh:rack");
    expect_between("whole", links_of(&setup, UBT_ALL_REDUCE, HUGE_SIZE), 14, 14);
    ubt_model_remove_node(setup.model, setup.ranks[9]);
    assert_true(links_of(&setup, UBT_ALL_REDUCE, HUGE_SIZE) == 0);
    setup.ranks[9] = ubt_node_by_name(setup.fabric, "spare0")->index;
    expect_between("spare", links_of(&setup, UBT_ALL_REDUCE, HUGE_SIZE), 4, 4);
    expect_between("spare", links_of(&setup, UBT_ALL_TO_ALL, HUGE_SIZE), 2.25, 4);
    tear_down(&setup);
}

TEST(faults_never_help_much)
{
    static const char *const shapes[] = {"mesh:5",
                                         "mesh:6",
                                         "mesh:8",
                                         "mesh:4x3",
                                         "mesh:5x5",
                                         "mesh:2x2x2",
                                         "torus:5x4",
                                         "zcube:n=3,levels=2",
                                         "clos:leaves=3,spines=2,hosts=3",
                                         "dragonfly:groups=3,switches=2,hosts=2"};
    uint64_t seed = 19;
    for (size_t i = 0; i < 4 * COUNT_OF(shapes); i++) {
        struct setup setup;
        set_up(&setup, shapes[i / 4]);
        enum ubt_collective collective = i % 2 ? UBT_ALL_REDUCE : UBT_ALL_TO_ALL;
        if (i % 4 > 1)
            setup.job.rank_count -= random_below(&seed, setup.job.rank_count - 2);
        double healthy = links_of(&setup, collective, HUGE_SIZE);
        assert_true(healthy > 0);
        for (int fault = 0; fault < 3; fault++) {
            const struct ubt_fabric *fabric = setup.fabric;
            const struct ubt_node *node =
                fabric->nodes[random_below(&seed, (uint32_t)fabric->node_count)];
            scale_link(&setup, &node->ports[random_below(&seed, node->port_count)],
                       0.25 * random_below(&seed, 3));
            expect_between(shapes[i / 4], links_of(&setup, collective, HUGE_SIZE), 0,
                           1.25 * healthy);
        }
        tear_down(&setup);
    }
}

TEST(senseless_jobs_are_refused)
{
    struct setup setup;
    struct ubt_error error;
    set_up(&setup, "mesh:4");
    setup.ranks[3] = 0;
    assert_null(ubt_plan_collective(setup.model, &setup.job, &error));
    assert_int_equal(error.code, UBT_ERR_INVALID);
    setup.job.rank_count = 1;
    assert_null(ubt_plan_collective(setup.model, &setup.job, NULL));
    setup.job.rank_count = UBT_MOST_MODELLED_RANKS + 1;
    assert_null(ubt_plan_collective(setup.model, &setup.job, &error));
    assert_int_equal(error.code, UBT_ERR_LIMIT);
    tear_down(&setup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_come_near_their_bounds),
        cmocka_unit_test(dimensions_do_not_depend_on_the_order_of_ranks),
        cmocka_unit_test(a_narrow_link_is_the_limit),
        cmocka_unit_test(the_spare_has_4_links_for_14),
        cmocka_unit_test(faults_never_help_much),
        cmocka_unit_test(senseless_jobs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
