/* Links that get worse: one quantity's trend, and the monitor's warning. */
#include "base/random.h"
#include "base/util.h"
#include "health/port_trends.h"
#include "rounds/weather.h"
#include "support/unit.h"

#include <math.h>

#define MINUTE_NS (60 * NS_PER_S)
#define DAY_NS (1440 * MINUTE_NS)
#define START_NS (20000 * DAY_NS)

#define DAY INT64_C(1440) /* samples */

struct series {
    struct trend trend;
    int64_t interval_ns, samples;
    uint64_t seed;
    int64_t warned; /* samples after which it was getting worse */
};

static bool add(struct series *series, double value)
{
    add_sample(&series->trend,
               &(struct trend_sample){.time_ns = START_NS + series->samples++ * series->interval_ns,
                                      .value = (float)value,
                                      .decline = 1});
    series->warned += is_worsening(&series->trend);
    return is_worsening(&series->trend);
}

static void hold(struct series *series, double value, int samples)
{
    for (int i = 0; i < samples; i++)
        add(series, value);
}

/* A tenfold swing each day, noise, and about four spikes a day. */
static double weather(struct series *series, double phase)
{
    double noise = 0;
    for (int i = 0; i < 3; i++)
        noise += 0.4 * (random_fraction(&series->seed) - 0.5);
    double spike = random_below(&series->seed, 360) ? 0 : 2;
    return 0.5 * sin(phase + 2 * M_PI * (double)series->samples / DAY) + noise + spike;
}

TEST(dates_a_rehearsal_and_its_end)
{
    struct series series = {.interval_ns = 2 * NS_PER_S};
    for (int round = 0; round < 2; round++) {
        hold(&series, 0, 4);
        int64_t start_ns = series.trend.time_ns;
        for (int i = 1; i <= 8; i++)
            assert_int_equal(add(&series, 0.3 * i), i >= 5);
        assert_true(llabs(series.trend.excursion.began_ns - start_ns) < NS_PER_S);
        assert_true(llabs(time_of_reaching(&series.trend, 6) - start_ns - 40 * NS_PER_S) <
                    NS_PER_S);
        hold(&series, 2.4, 10);
        assert_true(is_worsening(&series.trend));
        assert_int_equal(time_of_reaching(&series.trend, 6), 0);
        assert_false(add(&series, 0));
    }
}

TEST(five_daily_samples_show_it)
{
    struct series series = {.interval_ns = DAY_NS};
    for (int day = 0; day < 5; day++)
        assert_int_equal(add(&series, day), day == 4);
}

TEST(spikes_bursts_and_a_jump_are_no_trend)
{
    struct series series = {.interval_ns = MINUTE_NS};
    for (int length = 1; length < 30; length++) {
        hold(&series, 0, 5);
        hold(&series, 3, length);
    }
    hold(&series, 3, 9 * DAY);
    assert_int_equal(series.warned, 0);
    assert_true(is_calm(&series.trend));
}

TEST(a_month_of_weather_is_no_trend)
{
    for (unsigned phase = 0; phase < 7; phase++) {
        struct series series = {.interval_ns = MINUTE_NS, .seed = phase};
        while (series.samples < 30 * DAY)
            add(&series, weather(&series, phase));
        assert_int_equal(series.warned, 0);
    }
}

TEST(finds_a_rise_over_months_in_that_weather)
{
    struct series series = {.interval_ns = MINUTE_NS, .seed = 1};
    while (series.samples < 10 * DAY)
        add(&series, weather(&series, 0));
    int64_t first = 0;
    for (int64_t i = 0; i < 60 * DAY; i++)
        if (add(&series, weather(&series, 0) + 3.0 * (double)i / (60 * DAY)) && !first)
            first = i;
    assert_in_range(first, 5 * DAY, 30 * DAY);
    assert_true(series.warned > 60 * DAY - first - 60);
    assert_in_range((series.trend.excursion.began_ns - START_NS) / DAY_NS, 7, 26);
}

TEST(a_level_that_stays_becomes_the_usual_one)
{
    struct series series = {.interval_ns = 10 * MINUTE_NS};
    for (int i = 0; i < 10; i++)
        add(&series, 0.25 * i);
    hold(&series, 2.25, 6 * DAY / 10);
    assert_true(is_worsening(&series.trend));
    hold(&series, 2.25, 2 * DAY / 10);
    assert_false(is_worsening(&series.trend));
}

TEST(another_cable_starts_anew)
{
    struct series series = {.interval_ns = MINUTE_NS};
    for (int i = 0; i < 10; i++)
        add(&series, 0.4 * i);
    struct trend_sample sample = {
        .time_ns = series.trend.time_ns + MINUTE_NS, .value = 3.5F, .decline = 1, .was_down = true};
    add_sample(&series.trend, &sample);
    assert_true(is_worsening(&series.trend));
    sample.time_ns += MINUTE_NS;
    sample.value = 1.5F;
    add_sample(&series.trend, &sample);
    assert_false(is_worsening(&series.trend));
}

/* Of a port that is looked at each minute. Its retries, and its load, grow by these factors. */
static bool retries_worsen(double retry_growth, double load_growth, struct fabric_trends *trends)
{
    struct ubt_node node = {.name = (char[]){"a"}, .presence = UBT_OBSERVED, .port_count = 1};
    struct ubt_port port = {.node = &node, .state = UBT_PORT_UP};
    struct ubt_fabric fabric = {.nodes = &(struct ubt_node *){&node}, .node_count = 1};
    double retries = 0, flits = 0;
    node.ports = &port;
    for (int i = 0; i < 25; i++) {
        retries += pow(retry_growth, MAX(i - 5, 0));
        flits += 1e9 * pow(load_growth, MAX(i - 5, 0));
        port.latest.time_ns = fabric.time_ns = START_NS + i * MINUTE_NS;
        ubt_set_count(&port.latest.values, UBT_RETRY_REQUESTS, (uint64_t)retries);
        ubt_set_count(&port.latest.values, UBT_RX_FLITS, (uint64_t)flits);
        assert_int_equal(follow_trends(trends, &fabric, NULL), 0);
    }
    ubt_values_clear(&port.latest.values);
    return is_worsening(&trends_of_node(trends, &node)->ports->trends[INDICATOR_RETRIES]);
}

TEST(retries_count_unless_load_explains_them)
{
    struct fabric_trends trends = {0};
    assert_true(retries_worsen(1.23, 1, &trends));
    clear_trends(&trends);
    assert_false(retries_worsen(1.23, 1.23, &trends));
    clear_trends(&trends);
    assert_false(retries_worsen(1, 0.8, &trends));
    clear_trends(&trends);
}

TEST(bytes_hold_all_or_nothing)
{
    struct fabric_trends trends = {0}, copy = {0};
    size_t size, copied_size;
    retries_worsen(1.23, 1, &trends);
    void *bytes = pack_trends(&trends, &size);
    for (size_t cut = 0; cut < size; cut++) {
        unpack_trends(&copy, bytes, cut);
        assert_int_equal(table_count(&copy.nodes), 0);
    }
    unpack_trends(&copy, bytes, size);
    void *copied = pack_trends(&copy, &copied_size);
    assert_int_equal(copied_size, size);
    assert_memory_equal(copied, bytes, size);
    free(bytes);
    free(copied);
    clear_trends(&trends);
    clear_trends(&copy);
}

TEST(the_monitor_warns_before_the_limit)
{
    for (unsigned fades = 0; fades < 2; fades++) {
        struct weather_score score =
            play_weather(&(struct weather){.shape = "clos:leaves=2,spines=2,hosts=1",
                                           .seed = 1,
                                           .interval_ns = 2500 * NS_PER_MS,
                                           .healthy_ns = 10 * NS_PER_S,
                                           .ramp_ns = 30 * NS_PER_S,
                                           .fades = fades});
        assert_true(score.warned < 0.7 && fabs(score.began) < 0.15 && score.ended);
        assert_int_equal(score.false_warnings + score.interruptions, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_a_rehearsal_and_its_end),
        cmocka_unit_test(five_daily_samples_show_it),
        cmocka_unit_test(spikes_bursts_and_a_jump_are_no_trend),
        cmocka_unit_test(a_month_of_weather_is_no_trend),
        cmocka_unit_test(finds_a_rise_over_months_in_that_weather),
        cmocka_unit_test(a_level_that_stays_becomes_the_usual_one),
        cmocka_unit_test(another_cable_starts_anew),
        cmocka_unit_test(retries_count_unless_load_explains_them),
        cmocka_unit_test(bytes_hold_all_or_nothing),
        cmocka_unit_test(the_monitor_warns_before_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
