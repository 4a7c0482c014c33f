/* From tests between pairs to suspects. */
#include "support/unit.h"

#include <ubtools/topology.h>

#include "support/drawn_cluster.h"

#include <stdio.h>

#define SMALL_CLOS "clos:leaves=4,spines=4,hosts=6"

/* Fills in the test of a pair, which starts as a good one. */
typedef void spoiler(struct ubt_pair_test *test);

struct outcome {
    struct ubt_cluster *cluster;
    struct ubt_suspects suspects;
};

static void add_pair(struct ubt_cluster *cluster, struct ubt_pair_test test, spoiler *spoil)
{
    test.sent = 100;
    test.least_rtt_ns = 2000;
    test.bits_per_second = 400e9;
    test.packets = 10000;
    spoil(&test);
    assert_int_equal(ubt_cluster_add_test(cluster, &test, NULL), 0);
}

/* Hosts are called host0 and so on, and each four of them are a machine if `has_machines`. */
static struct outcome test_all(const struct ubt_fabric *plan, uint32_t hosts, bool has_machines,
                               spoiler *spoil)
{
    struct outcome outcome = {.cluster = ubt_cluster_new(plan, 0, NULL)};
    for (uint32_t i = 0; i < hosts; i++) {
        char name[32], machine[32];
        snprintf(name, sizeof name, "host%u", i);
        snprintf(machine, sizeof machine, "machine%u", i / 4);
        ubt_cluster_add_host(outcome.cluster, name, has_machines ? machine : NULL, NULL);
        for (uint32_t j = 0; j < i; j++)
            add_pair(outcome.cluster, (struct ubt_pair_test){.from = j, .target = i}, spoil);
    }
    struct ubt_bad_pairs bad;
    assert_int_equal(ubt_pairs_to_retry(outcome.cluster, &bad, NULL), 0);
    for (size_t i = 0; i < bad.count; i++) {
        struct ubt_pair_test again = {
            .from = bad.items[i].from, .target = bad.items[i].target, .attempt = 1};
        add_pair(outcome.cluster, again, spoil);
    }
    free(bad.items);
    assert_int_equal(ubt_find_suspects(outcome.cluster, &outcome.suspects, NULL), 0);
    return outcome;
}

/* Compares the suspects with text like "host1 host1:0, pair host2 host3", and releases them. */
static void expect(struct outcome outcome, const char *expected)
{
    char buffer[1024];
    struct ubt_text text = UBT_TEXT(buffer);
    size_t explained = 0;
    for (size_t i = 0; i < outcome.suspects.count; i++) {
        const struct ubt_suspect *suspect = &outcome.suspects.items[i];
        explained += suspect->bad_pairs;
        ubt_text_add(&text, i ? "," : "");
        if (suspect->kind == UBT_SUSPECT_WIDESPREAD) {
            ubt_text_printf(&text, " %zu hosts", suspect->node_count);
            continue;
        }
        ubt_text_add(&text, suspect->kind == UBT_SUSPECT_PAIR ? " pair" : "");
        for (size_t j = 0; j < suspect->node_count; j++)
            ubt_text_printf(&text, " %s", suspect->nodes[j]);
        for (size_t j = 0; j < suspect->link_count; j++) {
            ubt_text_add(&text, " ");
            ubt_text_port(&text, suspect->links[j]);
        }
    }
    assert_string_equal(buffer + (*buffer == ' '), expected);
    assert_true(explained >= outcome.suspects.bad.count);
    ubt_suspects_free(&outcome.suspects);
    ubt_cluster_free(outcome.cluster);
}

static bool has(const struct ubt_pair_test *test, uint32_t host)
{
    return test->from == host || test->target == host;
}

static void host1_loses(struct ubt_pair_test *test)
{
    test->lost = has(test, 1) ? 5 : 0;
}

static void host1_is_slow(struct ubt_pair_test *test)
{
    test->least_rtt_ns += has(test, 1) ? 50000 : 0;
}

static void host1_is_narrow(struct ubt_pair_test *test)
{
    test->bits_per_second /= has(test, 1) ? 2 : 1;
}

static void host1_retransmits(struct ubt_pair_test *test)
{
    test->retransmissions = has(test, 1) ? 100 : 2;
}

TEST(each_symptom_names_its_host)
{
    static const struct {
        spoiler *spoil;
        unsigned symptom;
    } cases[] = {{host1_loses, UBT_SYMPTOM_LOSS},
                 {host1_is_slow, UBT_SYMPTOM_LATENCY},
                 {host1_is_narrow, UBT_SYMPTOM_BANDWIDTH},
                 {host1_retransmits, UBT_SYMPTOM_RETRANSMISSIONS}};
    struct ubt_fabric *plan = ubt_topology_load(SMALL_CLOS, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (uint32_t hosts = 3; hosts <= 24; hosts += hosts < 9 ? 1 : 15) {
            struct outcome outcome = test_all(NULL, hosts, false, cases[i].spoil);
            require(outcome.suspects.count == 1);
            assert_int_equal(outcome.suspects.items->symptoms, cases[i].symptom);
            assert_int_equal(outcome.suspects.items->pairs, hosts - 1);
            assert_int_equal(outcome.suspects.items->confirmed, hosts - 1);
            expect(outcome, "host1");
            expect(test_all(plan, hosts, false, cases[i].spoil), "host1 host1:0");
        }
    }
    ubt_fabric_free(plan);
}

static void host1_is_slow_and_host2_loses(struct ubt_pair_test *test)
{
    host1_is_slow(test);
    test->lost = has(test, 2) ? 5 : 0;
}

TEST(a_pair_may_have_two_causes)
{
    struct outcome outcome = test_all(NULL, 8, false, host1_is_slow_and_host2_loses);
    require(outcome.suspects.count == 2);
    assert_int_equal(outcome.suspects.items[0].symptoms, UBT_SYMPTOM_LOSS);
    assert_int_equal(outcome.suspects.items[1].symptoms, UBT_SYMPTOM_LATENCY);
    assert_int_equal(outcome.suspects.items[1].bad_pairs, 7);
    expect(outcome, "host2, host1");
}

TEST(two_hosts_cannot_be_told_apart)
{
    struct outcome outcome = test_all(NULL, 2, false, host1_loses);
    require(outcome.suspects.count == 1);
    assert_int_equal(outcome.suspects.items->alternatives, 2);
    expect(outcome, "host0 host1");
}

static void one_pair_fails(struct ubt_pair_test *test)
{
    test->failed = has(test, 0) && has(test, 2);
}

static void two_hosts_fail(struct ubt_pair_test *test)
{
    test->failed = has(test, 0) || has(test, 2);
}

static void a_host_and_a_pair_fail(struct ubt_pair_test *test)
{
    test->failed = has(test, 1) || (has(test, 0) && has(test, 2));
}

static void machine1_fails(struct ubt_pair_test *test)
{
    test->failed = test->from / 4 == 1 || test->target / 4 == 1;
}

TEST(the_fewest_are_named_and_no_pair_is_left_out)
{
    expect(test_all(NULL, 3, false, one_pair_fails), "pair host0 host2");
    expect(test_all(NULL, 30, false, one_pair_fails), "pair host0 host2");
    expect(test_all(NULL, 4, false, two_hosts_fail), "host0, host2");
    expect(test_all(NULL, 5, false, a_host_and_a_pair_fail), "host1, pair host0 host2");
    expect(test_all(NULL, 30, false, a_host_and_a_pair_fail), "host1, pair host0 host2");
    expect(test_all(NULL, 12, true, machine1_fails), "machine1");
    expect(test_all(NULL, 12, true, host1_loses), "host1");
}

static void machines_are_quick_within(struct ubt_pair_test *test)
{
    test->bits_per_second *= test->from / 4 == test->target / 4 ? 10 : 1;
}

static void machine1_is_narrow(struct ubt_pair_test *test)
{
    machines_are_quick_within(test);
    test->bits_per_second /= (test->from / 4 == 1) != (test->target / 4 == 1) ? 2 : 1;
}

TEST(pairs_within_a_machine_say_nothing_of_its_network)
{
    expect(test_all(NULL, 13, true, machines_are_quick_within), "");
    expect(test_all(NULL, 12, true, machine1_is_narrow), "machine1");
    expect(test_all(NULL, 32, true, machine1_is_narrow), "machine1");
}

static void all_lose(struct ubt_pair_test *test)
{
    test->lost = 2;
}

static void all_lose_and_host1_more(struct ubt_pair_test *test)
{
    test->lost = has(test, 1) ? 60 : 2;
}

static void all_retransmit(struct ubt_pair_test *test)
{
    test->retransmissions = 1000;
}

TEST(a_cluster_that_is_bad_all_over_is_not_healthy)
{
    expect(test_all(NULL, 3, false, all_lose), "3 hosts");
    expect(test_all(NULL, 16, false, all_lose), "16 hosts");
    expect(test_all(NULL, 16, false, all_retransmit), "16 hosts");
    expect(test_all(NULL, 16, false, all_lose_and_host1_more), "host1, 15 hosts");
}

static void host1_is_busy_at_first(struct ubt_pair_test *test)
{
    if (has(test, 1) && test->attempt == 0) {
        test->lost = 10;
        test->least_rtt_ns *= 100;
        test->bits_per_second /= 10;
        test->retransmissions = 500;
    }
}

static void host1_waits_for_a_cpu(struct ubt_pair_test *test)
{
    if (has(test, 1)) {
        test->bits_per_second /= 4;
        test->cpu_wait = 0.75;
    }
}

TEST(a_busy_host_is_no_suspect)
{
    for (uint32_t hosts = 2; hosts <= 16; hosts++) {
        struct outcome outcome = test_all(NULL, hosts, false, host1_is_busy_at_first);
        assert_int_equal(outcome.suspects.cleared_pairs, hosts - 1);
        expect(outcome, "");
        expect(test_all(NULL, hosts, false, host1_waits_for_a_cpu), "");
    }
}

static void leaves_are_apart(struct ubt_pair_test *test)
{
    if (test->from / 6 != test->target / 6)
        test->least_rtt_ns *= 3;
}

static void uplinks_are_narrow(struct ubt_pair_test *test)
{
    leaves_are_apart(test);
    if (test->from / 6 != test->target / 6)
        test->bits_per_second /= 3;
}

TEST(distance_is_no_fault)
{
    struct ubt_fabric *plan = ubt_topology_load(SMALL_CLOS, NULL);
    for (uint32_t hosts = 7; hosts <= 24; hosts++) {
        /* Without a plan, a host that is alone on its leaf may as well have a narrow link. */
        expect(test_all(NULL, hosts, false, hosts % 6 == 1 ? leaves_are_apart : uplinks_are_narrow),
               "");
        expect(test_all(plan, hosts, false, uplinks_are_narrow), "");
    }
    ubt_fabric_free(plan);
}

static void host25_loses(struct ubt_pair_test *test)
{
    test->lost = has(test, 25) ? 5 : 0;
}

TEST(hosts_that_the_plan_lacks_are_judged_too)
{
    struct ubt_fabric *plan = ubt_topology_load(SMALL_CLOS, NULL);
    struct outcome outcome = test_all(plan, 26, false, host25_loses);
    require(outcome.suspects.unplanned_count == 2);
    assert_int_equal(outcome.suspects.unplanned[0], 24);
    expect(outcome, "host25");
    ubt_fabric_free(plan);
}

TEST(impossible_tests_are_refused)
{
    static const struct ubt_pair_test tests[] = {{.from = 0, .target = 0},
                                                 {.from = 0, .target = 2},
                                                 {.from = 0, .target = 1, .lost = 1},
                                                 {.from = 0, .target = 1, .attempt = 1}};
    struct ubt_cluster *cluster = ubt_cluster_new(NULL, 0, NULL);
    ubt_cluster_add_host(cluster, "a", NULL, NULL);
    ubt_cluster_add_host(cluster, "b", NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        assert_int_equal(ubt_cluster_add_test(cluster, &tests[i], NULL), -1);
    expect((struct outcome){.cluster = cluster}, "");
}

/* Each link in turn has the fault, and must be in the only suspect. */
static void find_each_link(struct drawn_cluster *drawn, struct link_fault fault, size_t most_links)
{
    for (uint32_t i = 0; i < drawn->link_count; i += 3) {
        struct ubt_suspects suspects;
        clear_faults(drawn);
        *fault_at(drawn, drawn->links[i]) = fault;
        struct ubt_cluster *cluster = draw_tests(drawn, drawn->plan, &suspects);
        require(suspects.count == 1);
        assert_true(suspect_has_link(suspects.items, drawn->links[i]));
        assert_in_range(suspects.items->link_count, 1, most_links);
        ubt_suspects_free(&suspects);
        ubt_cluster_free(cluster);
    }
}

TEST(links_are_found_whatever_the_hash)
{
    static const struct {
        const char *topology;
        size_t most_links;
    } shapes[] = {{SMALL_CLOS, 4}, {"clos:leaves=2,spines=2,hosts=4", 4}, {"mesh:4x4", 1}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct drawn_cluster drawn;
        open_drawn_cluster(&drawn, shapes[i].topology);
        drawn.echoes = 16;
        find_each_link(&drawn, (struct link_fault){.loss = 0.02}, shapes[i].most_links);
        find_each_link(&drawn, (struct link_fault){.loss = 1}, shapes[i].most_links);
        find_each_link(&drawn, (struct link_fault){.delay_ns = 5000}, shapes[i].most_links);
        close_drawn_cluster(&drawn);
    }
}

TEST(flows_tell_uplinks_from_a_hosts_own_link)
{
    struct drawn_cluster drawn;
    struct ubt_suspects suspects;
    open_drawn_cluster(&drawn, "clos:leaves=5,spines=4,hosts=1");
    drawn.flows = drawn.echoes = 8;
    const struct ubt_port *uplink = &ubt_node_by_name(drawn.plan, "spine1")->ports[2];
    fault_at(&drawn, uplink)->loss = 1;
    struct ubt_cluster *cluster = draw_tests(&drawn, drawn.plan, &suspects);
    require(suspects.count == 1);
    assert_true(suspect_has_link(suspects.items, uplink));
    assert_int_equal(suspects.items->alternatives, 4);
    ubt_suspects_free(&suspects);
    ubt_cluster_free(cluster);
    close_drawn_cluster(&drawn);
}

TEST(a_detour_makes_no_second_suspect)
{
    struct drawn_cluster drawn;
    struct outcome outcome;
    open_drawn_cluster(&drawn, "ubmesh:rack");
    drawn.flows = 8;
    const struct ubt_port *port = ubt_node_by_name(drawn.plan, "npu23")->ports;
    while (strcmp(port->peer->name, "npu47") != 0)
        port++;
    fault_at(&drawn, port)->loss = 1;
    outcome.cluster = draw_tests(&drawn, drawn.plan, &outcome.suspects);
    require(outcome.suspects.count == 1);
    assert_true(suspect_has_link(outcome.suspects.items, port));
    assert_true(outcome.suspects.items->pairs > 15); /* which have it on a shortest path */
    ubt_suspects_free(&outcome.suspects);
    ubt_cluster_free(outcome.cluster);
    close_drawn_cluster(&drawn);
}

TEST(unknown_routes_put_no_sure_blame_on_a_good_link)
{
    static const char *const shapes[] = {"torus:5x5", "dragonfly:groups=4,switches=3,hosts=2"};
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
        struct drawn_cluster drawn;
        open_drawn_cluster(&drawn, shapes[shape]);
        for (uint32_t link = 0; link < drawn.link_count; link++) {
            struct ubt_suspects suspects;
            clear_faults(&drawn);
            fault_at(&drawn, drawn.links[link])->loss = 0.9;
            struct ubt_cluster *cluster = draw_tests(&drawn, drawn.plan, &suspects);
            require(suspects.count == 1);
            assert_true(suspect_has_link(suspects.items, drawn.links[link]));
            ubt_suspects_free(&suspects);
            ubt_cluster_free(cluster);
        }
        close_drawn_cluster(&drawn);
    }
}

static void host1_is_a_little_narrow(struct ubt_pair_test *test)
{
    test->bits_per_second *= has(test, 1) ? 0.9 : 1;
}

static void host1_varies(struct ubt_pair_test *test)
{
    if (has(test, 1))
        test->bits_per_second *= test->attempt ? 0.85 : 0.7;
}

static void all_differ(struct ubt_pair_test *test)
{
    test->bits_per_second *= 1 - 0.03 * (test->from + test->target);
}

TEST(the_limit_of_bandwidth_follows_the_spread)
{
    expect(test_all(NULL, 4, false, host1_is_a_little_narrow), "host1");
    expect(test_all(NULL, 4, false, host1_varies), "");
    expect(test_all(NULL, 6, false, all_differ), "");
}

TEST(noisy_hosts_are_healthy_and_hide_no_fault)
{
    struct drawn_cluster drawn;
    open_drawn_cluster(&drawn, "clos:leaves=8,spines=4,hosts=8");
    drawn.noise = 0.2;
    for (int round = 0; round < 8; round++) {
        struct outcome outcome;
        drawn.transfers = round & 1;
        outcome.cluster = draw_tests(&drawn, round & 2 ? drawn.plan : NULL, &outcome.suspects);
        assert_true(outcome.suspects.cleared_pairs > 100);
        expect(outcome, "");
    }
    struct outcome outcome;
    drawn.noise = 0.05;
    fault_at(&drawn, drawn.hosts[9]->ports)->lost_bandwidth = 0.5;
    outcome.cluster = draw_tests(&drawn, drawn.plan, &outcome.suspects);
    expect(outcome, "host9 host9:0");
    close_drawn_cluster(&drawn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_symptom_names_its_host),
        cmocka_unit_test(a_pair_may_have_two_causes),
        cmocka_unit_test(two_hosts_cannot_be_told_apart),
        cmocka_unit_test(the_fewest_are_named_and_no_pair_is_left_out),
        cmocka_unit_test(pairs_within_a_machine_say_nothing_of_its_network),
        cmocka_unit_test(a_cluster_that_is_bad_all_over_is_not_healthy),
        cmocka_unit_test(a_busy_host_is_no_suspect),
        cmocka_unit_test(distance_is_no_fault),
        cmocka_unit_test(hosts_that_the_plan_lacks_are_judged_too),
        cmocka_unit_test(impossible_tests_are_refused),
        cmocka_unit_test(links_are_found_whatever_the_hash),
        cmocka_unit_test(flows_tell_uplinks_from_a_hosts_own_link),
        cmocka_unit_test(a_detour_makes_no_second_suspect),
        cmocka_unit_test(unknown_routes_put_no_sure_blame_on_a_good_link),
        cmocka_unit_test(the_limit_of_bandwidth_follows_the_spread),
        cmocka_unit_test(noisy_hosts_are_healthy_and_hide_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
