/* The parts of the search for topologies. */
#include "support/unit.h"

#include "search/measure.h"

#include <math.h>

enum { MOST_TEST_NODES = 1024 };

static bool count_ports(void *context, uint32_t a, uint32_t b)
{
    uint32_t *ports = context;
    ports[a]++;
    ports[b]++;
    return a != b;
}

TEST(any_genome_keeps_the_limits_and_reads_back)
{
    uint64_t seed = 1;
    for (uint32_t i = 0; i < 1500; i++) {
        struct ubt_search_options limits = {
            .endpoints = 2 + i % 61, .ports = 1 + i % 7, .radix = 2 + i % 23};
        struct search_space space;
        struct layers shape, again;
        make_search_space(&space, &limits);
        struct genome genome = random_genome(&space, &seed);
        mutate_genome(&genome, &space, &seed);
        express_genome(&genome, &space, &shape);

        uint32_t ports[MOST_TEST_NODES] = {0};
        assert_true(visit_links(&shape, count_ports, ports));
        for (uint32_t node = 0; node < first_of_layer(&shape, shape.layer_count); node++)
            assert_true(ports[node] <= (node < limits.endpoints ? limits.ports : limits.radix));
        if (!shape.rule_count)
            continue;
        char topology[LONGEST_TOPOLOGY];
        struct ubt_text text = UBT_TEXT(topology);
        format_layers(&text, &shape);
        assert_int_equal(parse_layers(topology + strlen("layers:"), &again, NULL), 0);
        assert_int_equal(again.rule_count, shape.rule_count);
        assert_memory_equal(again.rules, shape.rules, shape.rule_count * sizeof *shape.rules);
    }
}

static struct score estimate_of(const char *layers)
{
    struct layers shape;
    struct estimate estimate;
    assert_int_equal(parse_layers(layers, &shape, NULL), 0);
    assert_int_equal(estimate_shape(&shape, 64, &estimate, NULL), 0);
    return estimate.score;
}

TEST(estimates_give_the_published_paths_of_zcube)
{
    struct score score = estimate_of("1024,32,32+link=0-1,blocks=32+link=0-2,peers=1+link=1-2");
    assert_true(fabs(score.objectives[MEAN_PATH] - 2.93939) < 1e-5);
    assert_true(fabs(score.objectives[AFTER_FAILURE] - 2.94129) < 1e-5);
    assert_int_equal(score.objectives[COST], 64 * 64 + 2 * 3072);
}

TEST(estimates_of_symmetric_shapes_are_exact)
{
    static const char *const shapes[] = {
        "layers:16,4,4+link=0-1,blocks=4+link=0-2,peers=1",
        "layers:16,8,8,4+link=0-1,blocks=8+link=1-2,blocks=4+link=2-3,peers=2",
        "layers:12,3,1+link=0-1,blocks=3+link=1-2,links=2",
        "layers:7+ring=0",
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct score estimated = estimate_of(shapes[i] + strlen("layers:"));
        struct score measured = {0};
        struct ubt_found_shape shape = {.topology = shapes[i]};
        assert_int_equal(measure_shape(&shape, &measured, NULL), 0);
        for (size_t k = ALL_TO_ALL; k < OBJECTIVES; k++)
            assert_true(fabs(estimated.objectives[k] / measured.objectives[k] - 1.0) < 1e-5);
    }
}

TEST(islands_and_idle_switches_are_flaws)
{
    assert_int_equal(estimate_of("8,2+link=0-1,blocks=2").flaws, 5);
    assert_int_equal(estimate_of("8,2,3+link=0-1+link=1-2").flaws, 3);
    assert_int_not_equal(estimate_of("600+ring=0").flaws, 0);
}

TEST(fitness_goes_by_rank_and_then_by_crowding)
{
    /* Four on the front, of which the second is the most crowded; then one that they beat. */
    static const float points[][2] = {{1, 100}, {2, 90}, {3, 80}, {100, 1}, {101, 101}};
    static const size_t by_fitness[] = {0, 3, 2, 1, 4};
    struct candidate *candidates[COUNT_OF(points)];
    struct individual individuals[COUNT_OF(points)];
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        candidates[i] = calloc(1, sizeof(struct candidate) + 1);
        memcpy(candidates[i]->score.objectives, points[i], sizeof points[i]);
        individuals[COUNT_OF(points) - 1 - i].candidate = candidates[i];
    }
    sort_by_fitness(individuals, COUNT_OF(points));
    for (size_t i = 0; i < COUNT_OF(points); i++)
        assert_ptr_equal(individuals[i].candidate, candidates[by_fitness[i]]);
    assert_int_equal(move_front_first(candidates, COUNT_OF(points)), 4);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        free(candidates[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_genome_keeps_the_limits_and_reads_back),
        cmocka_unit_test(estimates_give_the_published_paths_of_zcube),
        cmocka_unit_test(estimates_of_symmetric_shapes_are_exact),
        cmocka_unit_test(islands_and_idle_switches_are_flaws),
        cmocka_unit_test(fitness_goes_by_rank_and_then_by_crowding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
