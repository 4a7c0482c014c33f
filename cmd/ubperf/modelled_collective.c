/* A collective in the flow model. */
#include "base/util.h"
#include "ubperf/collective_report.h"
#include "ubperf/modelled.h"

static struct limit limit_of(const struct ubt_collective_estimate *estimate)
{
    return (struct limit){.link = estimate->limit,
                          .count = estimate->limit_count,
                          .is_avoided = estimate->avoids_limit};
}

void put_estimate(json_object *object, const struct ubt_modelled_job *job,
                  const struct ubt_collective_estimate *estimate)
{
    static const char *const algorithms[] = {
        [UBT_BY_RINGS] = "rings", [UBT_BY_DIMENSIONS] = "dimensions", [UBT_DIRECTLY] = "direct"};
    put_text(object, "algorithm", algorithms[estimate->algorithm]);
    put_count(object, "dimensions", estimate->dimensions);
    put_count_if(object, "rings", estimate->rings, estimate->rings);
    put_int_if(object, "latency_ns", true, llround(estimate->latency_ns));
    put_limit(object, job, limit_of(estimate));
}

static char *tell_estimate(const struct ubt_collective_estimate *estimate, uint64_t size)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "At %zu bytes it goes", (size_t)size);
    if (estimate->algorithm == UBT_DIRECTLY)
        g_string_append(text, " straight to each rank");
    if (estimate->algorithm == UBT_BY_RINGS)
        g_string_append_printf(text, " by %u ring%s", estimate->rings, PLURAL(estimate->rings));
    if (estimate->algorithm == UBT_BY_DIMENSIONS)
        g_string_append_printf(text, " along %u dimension%s", estimate->dimensions,
                               PLURAL(estimate->dimensions));
    if (estimate->algorithm == UBT_BY_DIMENSIONS && estimate->rings)
        g_string_append_printf(text, " with %u rings in all at each rank", estimate->rings);
    g_string_append_printf(text, ", and %.0f%% of the time is latency.",
                           100 * estimate->latency_ns / estimate->time_ns);
    return g_string_free(text, false);
}

static void estimate_sizes(struct collective_report *report, struct modelled *modelled,
                           const struct ubt_collective_plan *plan,
                           struct ubt_collective_estimate *estimates, json_object *head)
{
    uint64_t sizes[MOST_SIZES];
    size_t largest = 0;
    report->result_count = collective_sizes(report->settings, report->ranks, sizes);
    for (size_t i = 0; i < report->result_count; i++) {
        estimates[i] = ubt_estimate_collective(plan, sizes[i]);
        ubt_note_collective(modelled->job, &estimates[i]);
        report->results[i] = (struct ubt_collective_result){
            .size = sizes[i], .time_ns = estimates[i].time_ns, .spread = NAN};
        if (sizes[i] > sizes[largest])
            largest = i;
    }
    put_limit(head, modelled->job, limit_of(&estimates[largest]));
    modelled->method_remark = tell_estimate(&estimates[largest], sizes[largest]);
    modelled->limit_remark = tell_limit(modelled->job, limit_of(&estimates[largest]));
}

int model_collective(const struct settings *settings, struct modelled *modelled, json_object *head)
{
    struct ubt_modelled_job *job = modelled->job;
    struct ubt_collective_estimate estimates[MOST_SIZES] = {0};
    struct collective_report report = {.settings = settings,
                                       .simulated = job->fabric->simulated,
                                       .is_complete = true,
                                       .ranks = job->rank_count,
                                       .cluster = modelled->cluster,
                                       .modelled = modelled,
                                       .estimates = estimates};
    struct ubt_collective_job collective = {.collective = collective_of(settings->pattern),
                                            .ranks = job->ranks,
                                            .rank_count = job->rank_count,
                                            .most_rings = (uint32_t)settings->rings};
    struct ubt_error failure, error;
    if (settings->test.spray)
        job->model->steering = UBT_STEER_UNLESS_WORSE;
    struct ubt_collective_plan *plan = ubt_plan_collective(job->model, &collective, &failure);
    if (plan) {
        estimate_sizes(&report, modelled, plan, estimates, head);
    } else if (failure.code == UBT_ERR_NOT_FOUND || job->rank_count < 2) {
        report.failure = failure.message;
    } else {
        json_object_put(head);
        return fail_with(&failure);
    }
    ubt_collective_plan_free(plan);
    if (ubt_find_job_suspects(job, &modelled->suspects, &error) < 0) {
        json_object_put(head);
        return fail_with(&error);
    }
    put_text(head, "device", "model");
    return report_collective(&report, head);
}
