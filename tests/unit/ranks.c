/* What ranks are called, and which network they choose. Runs under a launcher are in e2e/. */
#include <ubtools/parse.h>

#include "base/names.h"
#include "cluster/ranks_state.h"
#include "support/unit.h"

enum { MOST_HOSTS = 4 };

/* A machine of its own for each different `machine`. */
static struct host host_on(char machine, const char *name)
{
    struct host host = {.boot_id = {machine}};
    snprintf(host.name, sizeof host.name, "%s", name);
    CPU_SET(0, &host.cores);
    return host;
}

static void expect_names(const struct host *hosts, uint32_t count, const struct ubt_fabric *plan,
                         const char *wanted)
{
    struct ubt_rank ranks[MOST_HOSTS] = {0};
    char names[256];
    struct ubt_text text = UBT_TEXT(names);
    name_ranks(ranks, hosts, count, plan);
    for (uint32_t i = 0; i < count; i++)
        ubt_text_printf(&text, "%s%s/%u", i ? " " : "", ranks[i].name, ranks[i].local_rank);
    assert_string_equal(names, wanted);
}

static void a_domain_stays_only_where_it_tells_hosts_apart(void **state)
{
    (void)state;
    struct host hosts[] = {host_on('a', "n1.east.example"), host_on('b', "N1.west.example"),
                           host_on('c', "n10.east.example"), host_on('d', "192.0.2.7")};
    expect_names(hosts, 4, NULL, "n1.east.example/0 N1.west.example/0 n10/0 192.0.2.7/0");
}

static void ranks_of_one_host_are_numbered(void **state)
{
    (void)state;
    struct host hosts[] = {host_on('a', "n1"), host_on('b', "n2"), host_on('a', "n1"),
                           host_on('c', "N2")};
    expect_names(hosts, 4, NULL, "n1#0/0 n2#0/0 n1#1/1 N2#1/0");
    assert_int_equal(count_ranks_per_core(hosts, 4, 0), 2);
    assert_int_equal(count_ranks_per_core(hosts, 4, 1), 1);
    CPU_ZERO(&hosts[2].cores);
    CPU_SET(1, &hosts[2].cores);
    assert_int_equal(count_ranks_per_core(hosts, 4, 0), 1);
}

static void a_namespace_names_a_host_that_has_no_name_of_its_own(void **state)
{
    (void)state;
    struct host hosts[] = {host_on('a', "vm"), host_on('a', "vm"), host_on('a', "own")};
    for (unsigned i = 0; i < COUNT_OF(hosts); i++) {
        hosts[i].namespace_inode = i;
        snprintf(hosts[i].namespace_name, sizeof hosts[i].namespace_name, "ns%u", i);
    }
    expect_names(hosts, 3, NULL, "ns0/0 ns1/0 own/0");
}

static void add_address(struct host *host, const char *address)
{
    struct host_address *added = &host->addresses[host->address_count++];
    assert_true(ubt_parse_address(address, &added->address));
    assert_true(ubt_parse_address("255.255.255.0", &added->mask));
}

static void the_hub_takes_the_network_that_most_hosts_share(void **state)
{
    (void)state;
    static const char *const addresses[][3] = {{"172.17.0.1", "198.51.100.1", "192.0.2.1"},
                                               {"172.17.0.1", "198.51.100.2", "192.0.2.2"},
                                               {"172.17.0.1", "203.0.113.3", "192.0.2.3"}};
    struct host hosts[] = {host_on('a', "n"), host_on('b', "n"), host_on('c', "n")};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        for (size_t k = 0; k < COUNT_OF(addresses[i]); k++)
            add_address(&hosts[i], addresses[i][k]);
    struct ubt_address chosen = choose_hub_address(hosts, 3);
    assert_string_equal(address_text(&chosen).text, "192.0.2.1");
    chosen = choose_hub_address(hosts, 1);
    assert_string_equal(address_text(&chosen).text, "127.0.0.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_domain_stays_only_where_it_tells_hosts_apart),
        cmocka_unit_test(ranks_of_one_host_are_numbered),
        cmocka_unit_test(a_namespace_names_a_host_that_has_no_name_of_its_own),
        cmocka_unit_test(the_hub_takes_the_network_that_most_hosts_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
