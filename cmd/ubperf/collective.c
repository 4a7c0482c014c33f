/* A collective under a launcher. */
#include <ubtools/rounds.h>

#include "common/ranks.h"
#include "common/verdict.h"
#include "ubperf/collective_report.h"
#include "ubperf/pattern.h"

const char *find_collective_flaw(const struct settings *settings)
{
    const struct test *test = &settings->test;
    if (test->op != UBT_WRITE || test->mode == UBT_UM || test->transport == UBT_UTP)
        return "a collective uses reliable writes, so it takes no other --op, --mode or "
               "--transport";
    if (test->latency || test->both_directions || test->under_load || test->depth ||
        test->flows > 1)
        return "a collective makes its own traffic, so it takes no --latency, --both-directions, "
               "--load, --depth or --flows";
    if (test->rate && test->rate < 1000000)
        return "a collective's --rate is 1Mb/s at least";
    if (settings->longest_rtt_ns)
        return "a collective has no round trips, so it takes no --max-latency";
    return NULL;
}

/* Chunks are cut to what the device takes, so only the transport has to fit. */
static int fit_transport(struct settings *settings, const struct ubt_device *device,
                         struct ubt_error *error)
{
    if (ubt_device_facts(device)->datapath != UBT_DATAPATH_URMA)
        return 0;
    struct settings fitted = *settings;
    fitted.size_count = 1;
    fitted.chose_sizes = false;
    int status = fit_to_device(&fitted, device, error);
    settings->test = fitted.test;
    return status;
}

static struct ubt_collective_options options_of(const struct settings *settings)
{
    struct test test = test_of_size(settings, 1);
    return (struct ubt_collective_options){.collective = collective_of(settings->pattern),
                                           .queue = {.transport = test.transport,
                                                     .mode = test.mode,
                                                     .mtu = (uint32_t)test.mtu,
                                                     .go_back_n = test.go_back_n,
                                                     .spray = test.spray,
                                                     .offload = test.offload},
                                           .verify = test.verify,
                                           .rate = test.rate,
                                           .iterations = test.count,
                                           .duration_ns = test.duration_ns,
                                           .warmup_ns = test.warmup_ns};
}

static int measure_sizes(struct collective_report *report, struct ubt_collective_run *run,
                         bool shows_progress, struct ubt_error *error)
{
    uint64_t sizes[MOST_SIZES];
    size_t count = collective_sizes(report->settings, report->ranks, sizes);
    struct progress progress = {.label = "Measuring"};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        if (shows_progress)
            progress_show(&progress, (double)i / (double)count);
        status = ubt_collective_measure(run, sizes[i], &report->results[i], error);
        report->result_count += status == 0;
    }
    progress_clear(&progress);
    return status;
}

static int prepare(struct collective_report *report, struct settings *settings,
                   struct ubt_ranks *ranks, const struct ubt_fabric *plan, struct ubt_error *error)
{
    if (fit_transport(settings, ubt_ranks_device(ranks), error) < 0)
        return -1;
    if (!ubt_ranks_keeps_results(ranks))
        return 0;
    report->cluster = ubt_cluster_of_ranks(ranks, plan, error);
    if (!report->cluster)
        return -1;
    return add_routes(report->cluster, plan, settings->expect, &settings->ends.source, error);
}

int run_collective(struct settings *settings, struct ubt_ranks *ranks,
                   const struct ubt_fabric *plan)
{
    const struct ubt_device_facts *device = ubt_device_facts(ubt_ranks_device(ranks));
    struct collective_report report = {
        .settings = settings, .simulated = device->simulated, .ranks = ubt_rank_count(ranks)};
    struct ubt_error error, failure;
    if (prepare(&report, settings, ranks, plan, &error) < 0)
        ubt_ranks_fail(ranks, &error);
    struct ubt_collective_options options = options_of(settings);
    struct ubt_collective_run *run = ubt_collective_open(ranks, &options, NULL);
    if (run && measure_sizes(&report, run, ubt_own_rank(ranks) == 0, &failure) < 0 &&
        ubt_ranks_check(ranks, NULL) == 0)
        report.failure = failure.message;
    if (run)
        report.neighbours =
            ubt_collective_test_neighbours(run, report.cluster, &report.neighbour_count, NULL);

    int status = EXIT_FINE;
    if (ubt_ranks_reports(ranks)) {
        json_object *head = json_object_new_object();
        describe_ranks(ranks, head);
        put_foreign_text(head, "device", device->name);
        report.is_complete = json_object_get_boolean(value_at(head, "complete"));
        status = report_collective(&report, head);
        /* Closing can take longer than a launcher waits once a rank has died. */
        fflush(stdout);
    }
    ubt_collective_close(run);
    ubt_cluster_free(report.cluster);
    return status;
}
