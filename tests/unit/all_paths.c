/* All-path routing: its paths, and that two virtual lanes keep it free of deadlock. */
#include "support/unit.h"

#include <ubtools/flow_model.h>
#include <ubtools/monitor.h>
#include <ubtools/trace.h>

#include <math.h>
#include <stdio.h>

enum { ALL_LISTED = 100000 };

static struct ubt_source *open_fabric(const char *shape, const char *lanes)
{
    char name[64];
    snprintf(name, sizeof name, "soft:%s", shape);
    setenv("UBTOOLS_ROUTING", "all-paths", true);
    setenv("UBTOOLS_VIRTUAL_LANES", lanes, true);
    struct ubt_source *source = ubt_source_open(name, &(struct ubt_source_options){0}, NULL);
    require(source);
    return source;
}

static struct ubt_fabric *scan(struct ubt_source *source)
{
    struct ubt_fabric *fabric = ubt_scan(source, NULL);
    require(fabric);
    return fabric;
}

static struct ubt_trace trace_pair(struct ubt_source *source, const struct ubt_fabric *fabric,
                                   const struct ubt_node *from, const struct ubt_node *to)
{
    struct ubt_trace trace;
    require(from && to);
    require(ubt_trace_all_paths(source, fabric, from, to, ALL_LISTED, &trace, NULL) == 0);
    return trace;
}

/* The counts are those of a search that was written apart from ours. */
TEST(paths_on_8x8_are_as_many_as_the_rule_permits)
{
    static const struct {
        const char *from, *to;
        size_t by_hops[4];
    } pairs[] = {{"npu0", "npu1", {1, 6, 7, 42}},
                 {"npu29", "npu26", {1, 6, 7, 42}},
                 {"npu0", "npu9", {0, 2, 24, 36}},
                 {"npu63", "npu20", {0, 2, 24, 36}}};
    struct ubt_source *source = open_fabric("mesh:8x8", "2");
    struct ubt_fabric *fabric = scan(source);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct ubt_trace trace = trace_pair(source, fabric, ubt_node_by_name(fabric, pairs[i].from),
                                            ubt_node_by_name(fabric, pairs[i].to));
        size_t by_hops[4] = {0};
        size_t in_use = 0;
        for (size_t k = 0; k < trace.count; k++) {
            require(trace.paths[k].end == UBT_ARRIVES && trace.paths[k].hops <= 4);
            by_hops[trace.paths[k].hops - 1]++;
            in_use += trace.paths[k].share > 0;
        }
        assert_memory_equal(by_hops, pairs[i].by_hops, sizeof by_hops);
        assert_int_equal((size_t)trace.arriving, trace.count);
        assert_int_equal(in_use, 14);
        ubt_trace_free(&trace);
    }
    ubt_fabric_free(fabric);
    ubt_source_close(source);
}

static void cut_links(struct ubt_source *source, unsigned count, uint64_t seed)
{
    struct ubt_fabric *fabric = scan(source);
    while (count--) {
        const struct ubt_node *node =
            fabric->nodes[random_below(&seed, (uint32_t)fabric->node_count)];
        char port[UBT_PORT_TEXT];
        snprintf(port, sizeof port, "%s:%u", node->name, random_below(&seed, node->port_count));
        require(ubt_soft_fault(source, port, (char *[]){(char[]){"down"}, NULL}, NULL) == 0);
    }
    ubt_fabric_free(fabric);
}

static bool health_finds_credit_loop(struct ubt_source *source)
{
    struct ubt_monitor_options options = ubt_usual_monitor_options();
    struct ubt_monitor *monitor = ubt_monitor_new(source, &options, NULL);
    struct ubt_health *health = monitor ? ubt_monitor_look(monitor, NULL) : NULL;
    require(health);
    bool found = false;
    for (size_t i = 0; i < health->finding_count; i++)
        found |= health->findings[i]->check == UBT_CHECK_CREDIT_LOOP;
    for (size_t i = 0; i < health->unchecked_count; i++)
        assert_null(strstr(health->unchecked[i].text, "credit loops"));
    ubt_health_free(health);
    ubt_monitor_free(monitor);
    return found;
}

TEST(only_a_single_lane_has_credit_loops_whichever_links_fail)
{
    static const char *const shapes[] = {
        "mesh:8",      "mesh:4x4",  "mesh:8x8",          "mesh:3x3x3x3",
        "ubmesh:rack", "torus:4x5", "bcube:n=4,levels=2"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned round = 0; round < 6; round++) {
            bool is_single = round == 5;
            struct ubt_source *source = open_fabric(shapes[i], is_single ? "1" : "2");
            cut_links(source, is_single ? 1 : round * round, 100 * i + round);
            if (health_finds_credit_loop(source) != is_single)
                fail_msg("%s in round %u", shapes[i], round);
            ubt_source_close(source);
        }
    }
}

static size_t channel_of(const struct ubt_path *path, size_t hop)
{
    return 2 * ubt_port_index(path->ports[hop]) + (path->is_steered ? path->virtual_lanes[hop] : 0);
}

/* Takes away channels that wait for none, for as long as there are any. */
static bool has_cycle(const bool *waits_for, size_t channels)
{
    bool *is_gone = calloc(channels, sizeof *is_gone);
    size_t left = channels;
    require(is_gone);
    for (size_t before = 0; before != left;) {
        before = left;
        for (size_t i = 0; i < channels; i++) {
            bool waits = false;
            for (size_t k = 0; k < channels && !waits && !is_gone[i]; k++)
                waits = waits_for[i * channels + k] && !is_gone[k];
            if (!waits && !is_gone[i]) {
                is_gone[i] = true;
                left--;
            }
        }
    }
    free(is_gone);
    return left > 0;
}

/* From the paths themselves, of the tables and steered, and without the check's code. */
static bool traced_paths_have_cycle(struct ubt_source *source)
{
    struct ubt_fabric *fabric = scan(source);
    size_t nodes = fabric->node_count;
    size_t channels = 2 * fabric->port_count;
    bool *waits_for = calloc(channels * channels, sizeof *waits_for);
    require(waits_for);
    for (size_t pair = 0; pair < nodes * nodes; pair++) {
        struct ubt_trace trace =
            trace_pair(source, fabric, fabric->nodes[pair / nodes], fabric->nodes[pair % nodes]);
        for (const struct ubt_path *path = trace.paths; path < trace.paths + trace.count; path++)
            for (size_t hop = 1; hop < path->hops; hop++)
                waits_for[channel_of(path, hop - 1) * channels + channel_of(path, hop)] = true;
        ubt_trace_free(&trace);
    }
    bool found = has_cycle(waits_for, channels);
    free(waits_for);
    ubt_fabric_free(fabric);
    return found;
}

TEST(the_traced_paths_have_a_cycle_only_on_a_single_lane)
{
    static const char *const shapes[] = {"mesh:4x4", "mesh:3x2x3", "zcube:n=3,levels=2"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned round = 0; round < 6; round++) {
            bool is_single = round == 5;
            struct ubt_source *source = open_fabric(shapes[i], is_single ? "1" : "2");
            cut_links(source, is_single ? 0 : round, 100 * i + round);
            if (traced_paths_have_cycle(source) != is_single)
                fail_msg("%s in round %u", shapes[i], round);
            ubt_source_close(source);
        }
    }
}

/* What the first flow gets, in links, when each of the first `senders` nodes sends to `reach` more.
 */
static double links_worth(struct ubt_model *model, uint32_t senders, uint32_t reach,
                          enum ubt_model_spread spread)
{
    struct ubt_model_flow flows[64];
    for (uint32_t i = 0; i < senders * reach; i++)
        flows[i] = (struct ubt_model_flow){
            .from = i / reach, .to = (i / reach + 1 + i % reach) % 8, .spread = spread};
    require(ubt_model_share(model, flows, (size_t)senders * reach, NULL) == 0);
    return round(100 * flows[0].bits_per_second / model->links[0].bits_per_second) / 100;
}

TEST(the_flow_model_takes_longer_paths_where_they_help)
{
    struct ubt_source *source = open_fabric("mesh:8", "2");
    struct ubt_fabric *fabric = scan(source);
    struct ubt_model *model = ubt_model_of_fabric(fabric, NULL);
    require(model);
    assert_float_equal(links_worth(model, 1, 1, UBT_SPRAYED), 7, 0.001);
    assert_float_equal(links_worth(model, 1, 1, UBT_ONE_PATH), 1, 0.001);
    /* A link carries a seventh of two flows of a ring. */
    assert_float_equal(links_worth(model, 8, 1, UBT_SPRAYED), 3.5, 0.001);
    assert_float_equal(links_worth(model, 8, 7, UBT_SPRAYED), 1, 0.001);
    ubt_model_remove_node(model, 5);
    assert_float_equal(links_worth(model, 1, 1, UBT_SPRAYED), 6, 0.001);
    ubt_model_free(model);
    ubt_fabric_free(fabric);
    ubt_source_close(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_on_8x8_are_as_many_as_the_rule_permits),
        cmocka_unit_test(only_a_single_lane_has_credit_loops_whichever_links_fail),
        cmocka_unit_test(the_traced_paths_have_a_cycle_only_on_a_single_lane),
        cmocka_unit_test(the_flow_model_takes_longer_paths_where_they_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
