/* The schedules, and a run of rounds with a tester that only pretends. */
#include <ubtools/rounds.h>
#include <ubtools/times.h>

#include "support/unit.h"

#include <string.h>

enum { MOST_HOSTS = 33, HOSTS = 8, DEAD = 5 };

TEST(all_pairs_meet_once_and_no_host_has_two_partners)
{
    for (uint32_t hosts = 2; hosts <= MOST_HOSTS; hosts++) {
        unsigned meetings[MOST_HOSTS][MOST_HOSTS] = {0};
        uint32_t rounds = ubt_round_count(UBT_ALL_PAIRS, hosts);
        assert_int_equal(rounds, hosts % 2 ? hosts : hosts - 1);
        for (uint32_t round = 0; round < rounds; round++) {
            struct ubt_pair pairs[MOST_HOSTS];
            unsigned partners[MOST_HOSTS] = {0};
            assert_int_equal(ubt_plan_round(UBT_ALL_PAIRS, hosts, round, pairs), hosts / 2);
            for (const struct ubt_pair *pair = pairs; pair < pairs + hosts / 2; pair++) {
                assert_int_equal(++partners[pair->from], 1);
                assert_int_equal(++partners[pair->target], 1);
                meetings[pair->from][pair->target]++;
            }
        }
        for (uint32_t a = 0; a < hosts; a++)
            for (uint32_t b = 0; b < hosts; b++)
                assert_int_equal(meetings[a][b], a < b);
    }
}

TEST(one_round_leaves_no_host_out)
{
    struct ubt_pair pairs[5];
    assert_int_equal(ubt_round_count(UBT_ONE_ROUND, 1), 0);
    assert_int_equal(ubt_round_count(UBT_ONE_ROUND, 4), 1);
    assert_int_equal(ubt_plan_round(UBT_ONE_ROUND, 5, 0, pairs), 2);
    assert_int_equal(ubt_plan_round(UBT_ONE_ROUND, 5, 1, pairs + 2), 1);
    assert_int_equal(ubt_plan_round(UBT_ONE_ROUND, 5, 2, pairs), 0);
    const struct ubt_pair expected[] = {{0, 2}, {1, 3}, {0, 4}};
    assert_memory_equal(pairs, expected, sizeof expected);
}

/* Its results come a round late. Host DEAD always fails, and the pair of 0 and 1 does at first. */
struct pretender {
    struct ubt_cluster *cluster;
    struct ubt_pair_test started[HOSTS], ready[HOSTS];
    size_t started_count, ready_count, first_tests, retries;
};

static int run_round(void *context, const struct ubt_round *round, struct ubt_error *error)
{
    (void)error;
    struct pretender *pretender = context;
    assert_true(!round->attempt || round->count <= 1);
    assert_int_equal(pretender->ready_count, 0);
    memcpy(pretender->ready, pretender->started, sizeof pretender->ready);
    pretender->ready_count = pretender->started_count;
    pretender->started_count = round->count;
    for (size_t i = 0; i < round->count; i++) {
        struct ubt_pair pair = round->pairs[i];
        bool is_unlucky = !round->attempt && pair.from == 0 && pair.target == 1;
        pretender->started[i] =
            (struct ubt_pair_test){.from = pair.from,
                                   .target = pair.target,
                                   .attempt = round->attempt,
                                   .failed = is_unlucky || pair.from == DEAD || pair.target == DEAD,
                                   .bits_per_second = 1e9};
    }
    return 0;
}

static bool take_result(void *context, void *result)
{
    struct pretender *pretender = context;
    if (!pretender->ready_count)
        return false;
    memcpy(result, &pretender->ready[--pretender->ready_count], sizeof *pretender->ready);
    return true;
}

static int record_result(void *context, const void *result, struct ubt_error *error)
{
    struct pretender *pretender = context;
    const struct ubt_pair_test *test = result;
    pretender->first_tests += !test->attempt;
    pretender->retries += test->attempt > 0;
    return ubt_cluster_add_test(pretender->cluster, test, error);
}

static void pretend(struct pretender *pretender, size_t most_retries)
{
    *pretender = (struct pretender){.cluster = ubt_cluster_new(NULL, 0, NULL)};
    for (int host = 0; host < HOSTS; host++)
        ubt_cluster_add_host(pretender->cluster, (char[]){'h', (char)('0' + host), 0}, NULL, NULL);
    struct ubt_rounds_options options = {.cluster = pretender->cluster,
                                         .hosts = HOSTS,
                                         .most_attempts = 2,
                                         .most_retries = most_retries};
    struct ubt_pair_tester tester = {.context = pretender,
                                     .result_size = sizeof(struct ubt_pair_test),
                                     .run = run_round,
                                     .take = take_result,
                                     .record = record_result};
    assert_int_equal(ubt_run_rounds(&options, &tester, NULL), 0);
    assert_int_equal(pretender->first_tests, HOSTS * (HOSTS - 1) / 2);
}

TEST(bad_pairs_are_tried_again_alone_within_a_bound)
{
    struct pretender pretender;
    struct ubt_suspects suspects;
    pretend(&pretender, 100);
    assert_int_equal(pretender.retries, 2 * (HOSTS - 1) + 1);
    assert_int_equal(ubt_find_suspects(pretender.cluster, &suspects, NULL), 0);
    assert_int_equal(suspects.count, 1);
    assert_string_equal(suspects.items[0].nodes[0], "h5");
    assert_int_equal(suspects.cleared_pairs, 1);
    ubt_suspects_free(&suspects);
    ubt_cluster_free(pretender.cluster);

    pretend(&pretender, 3);
    assert_int_equal(pretender.retries, 3);
    ubt_cluster_free(pretender.cluster);
}

TEST(percentiles_of_samples_are_exact)
{
    int64_t samples[200];
    for (int i = 0; i < 200; i++)
        samples[i] = 1000200 - i;
    struct ubt_times times = ubt_times_of_samples(samples, 200);
    assert_int_equal(times.spread.min, 1000001);
    assert_int_equal(times.p50, 1000100);
    assert_int_equal(times.p99, 1000198);
    assert_int_equal(times.p999, 1000200);
    assert_int_equal(ubt_times_of_samples(NULL, 0).spread.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_pairs_meet_once_and_no_host_has_two_partners),
        cmocka_unit_test(one_round_leaves_no_host_out),
        cmocka_unit_test(bad_pairs_are_tried_again_alone_within_a_bound),
        cmocka_unit_test(percentiles_of_samples_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
