/* Reading a source again and again, and having it judged. */
#include <ubtools/snapshot.h>
#include <ubtools/topology.h>

#include "base/files.h"
#include "fabric/building.h"
#include "fabric/labels.h"
#include "health/judge.h"
#include "health/memory.h"
#include "source/ops.h"

#define USUAL_HOLD_NS (600 * NS_PER_S)
#define SETTLING_NS (250 * NS_PER_MS)
#define JUST_NOW_NS (300 * NS_PER_MS)

struct ubt_monitor {
    struct ubt_source *source;
    struct ubt_monitor_options options; /* without its texts */
    struct ubt_fabric *expected;
    bool expects_folder;
    struct job *job;             /* to which verdicts are limited, or NULL */
    struct ubt_source *baseline; /* that `expected` is from; NULL for a plan */
    struct state state;
    bool has_judged; /* from then on, the look before covers the time since the last run */
    struct ubt_fabric *earlier, *latest; /* from the last two looks */
    char watched[UBT_PORT_TEXT];
};

struct ubt_monitor_options ubt_usual_monitor_options(void)
{
    return (struct ubt_monitor_options){
        .details = UBT_ALL_DETAILS,
        .limits = {
            .ber_before_fec =
                ubt_measurement(UBT_BER_BEFORE_FEC)->limit->thresholds[UBT_HIGH_WARNING],
            .ber_after_fec = ubt_measurement(UBT_BER_AFTER_FEC)->limit->thresholds[UBT_HIGH_ALARM],
            .retries_per_second = 1,
            .hold_ns = USUAL_HOLD_NS,
            .max_age_ns = UBT_UNKNOWN,
        }};
}

static struct ubt_fabric *load_expected(struct ubt_monitor *monitor,
                                        const struct ubt_monitor_options *options,
                                        struct ubt_error *error)
{
    struct ubt_source_name name = ubt_parse_source_name(options->expect);
    if (name.kind == UBT_SOURCE_IN_PROCESS)
        return ubt_topology_load_columns(name.argument, options->expect_options.columns, error);
    if (!ubt_is_snapshot(options->expect) || is_ns3_case(options->expect))
        return ubt_topology_load_columns(options->expect, options->expect_options.columns, error);
    monitor->baseline = ubt_source_open(options->expect, &options->expect_options, error);
    return monitor->baseline ? ubt_scan(monitor->baseline, error) : NULL;
}

struct ubt_monitor *ubt_monitor_new(struct ubt_source *source,
                                    const struct ubt_monitor_options *options,
                                    struct ubt_error *error)
{
    struct ubt_monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor) {
        ubt_fail_memory(error);
        return NULL;
    }
    monitor->source = source;
    monitor->options = (struct ubt_monitor_options){
        .details = options->details, .probes = options->probes, .limits = options->limits};
    if (options->limits.skipped >> UBT_CHECK_OPTICS & 1)
        monitor->options.details &= ~(unsigned)UBT_LANE_DETAILS;
    if (options->nodes) {
        monitor->job = load_job(options->nodes, error);
        if (!monitor->job) {
            ubt_monitor_free(monitor);
            return NULL;
        }
    }
    if (options->expect) {
        monitor->expected = load_expected(monitor, options, error);
        monitor->expects_folder = is_folder(options->expect);
    }
    if ((options->expect && !monitor->expected) ||
        ((options->state || options->keeps_history) &&
         open_state(&monitor->state, options->state, error) < 0)) {
        ubt_monitor_free(monitor);
        return NULL;
    }
    return monitor;
}

void ubt_monitor_free(struct ubt_monitor *monitor)
{
    if (!monitor)
        return;
    ubt_fabric_free(monitor->expected);
    ubt_source_close(monitor->baseline);
    free_job(monitor->job);
    ubt_fabric_free(monitor->earlier);
    ubt_fabric_free(monitor->latest);
    close_state(&monitor->state);
    free(monitor);
}

const char *ubt_monitor_notice(const struct ubt_monitor *monitor)
{
    const struct ubt_history *history = monitor->state.history;
    return history && *history->notice ? history->notice : NULL;
}

struct ubt_history *ubt_monitor_history(struct ubt_monitor *monitor)
{
    return monitor->state.history;
}

void ubt_monitor_watch(struct ubt_monitor *monitor, const char *port)
{
    snprintf(monitor->watched, sizeof monitor->watched, "%s", port ? port : "");
}

static int read_watched(struct ubt_monitor *monitor, struct ubt_fabric *fabric,
                        struct ubt_error *error)
{
    struct ubt_port *port = NULL;
    if (*monitor->watched)
        ubt_find_target(fabric, monitor->watched, &port, NULL);
    if (!port)
        return 0;
    if (ubt_survey_port(monitor->source, fabric, port, UBT_LANE_DETAILS, error) < 0)
        return -1;
    if (!port->peer)
        return 0;
    return ubt_survey_port(monitor->source, fabric, ubt_far_end(port), UBT_LANE_DETAILS, error);
}

/* A plan, which unlike a snapshot has no time, also gives far ends to nodes that name none. */
static struct ubt_fabric *scan(struct ubt_monitor *monitor, struct ubt_error *error)
{
    if (!monitor->expected || monitor->expected->time_ns)
        return ubt_scan(monitor->source, error);
    struct ubt_fabric *fabric = scan_with_plan(monitor->source, monitor->expected, error);
    if (fabric && number_as_in(&monitor->expected, fabric, error) < 0) {
        ubt_fabric_free(fabric);
        return NULL;
    }
    return fabric;
}

/* A plan that stands for each host's NPUs has been laid over them, and no name of it is theirs. */
static const struct ubt_fabric *expected_by_name(const struct ubt_monitor *monitor)
{
    if (monitor->expected && goes_by_local_ids(monitor->expected, monitor->latest))
        return NULL;
    return monitor->expected;
}

/* What the state recalls, unless it is later than the latest look, as for an old recording. */
static const struct ubt_fabric *if_past(const struct ubt_monitor *monitor,
                                        const struct ubt_fabric *recalled)
{
    if (monitor->has_judged || !recalled || recalled->time_ns > monitor->latest->time_ns)
        return NULL;
    return recalled;
}

/* Replaces the latest fabric, and leaves the earlier one. */
static int read_again(struct ubt_monitor *monitor, unsigned details, struct ubt_error *error)
{
    ubt_fabric_free(monitor->latest);
    struct ubt_fabric *fabric = monitor->latest = scan(monitor, error);
    if (!fabric || ubt_survey(monitor->source, fabric, NULL, details, error) < 0 ||
        read_watched(monitor, fabric, error) < 0)
        return -1;
    const struct recollection *recalled = &monitor->state.recalled;
    const struct ubt_fabric *past =
        monitor->earlier ? monitor->earlier : if_past(monitor, recalled->last_run);
    if (!monitor->earlier && if_past(monitor, recalled->away))
        remember_ports(fabric, recalled->away);
    if (past)
        ubt_carry_readings(fabric, past);
    remember_ports(fabric, past);
    return 0;
}

static int read_next(struct ubt_monitor *monitor, unsigned details, struct ubt_error *error)
{
    /* A recording has its own readings before. */
    if (monitor->latest && ubt_source_can(monitor->source, UBT_IS_LIVE)) {
        ubt_fabric_free(monitor->earlier);
        monitor->earlier = monitor->latest;
        monitor->latest = NULL;
    }
    return read_again(monitor, details, error);
}

static void probe(struct ubt_monitor *monitor, struct ubt_sweep *sweep)
{
    struct ubt_error failure;
    if (ubt_probe_links(monitor->source, monitor->latest, 0, sweep, &failure) < 0)
        ubt_add_gap(monitor->latest,
                    failure.code == UBT_ERR_UNSUPPORTED ? UBT_GAP_UNSUPPORTED : UBT_GAP_NO_ANSWER,
                    "delay: %s", failure.message);
    if (sweep->unprobed_links)
        ubt_add_gap(monitor->latest, UBT_GAP_NO_ANSWER,
                    "the delay of %zu links, which no probe reached", sweep->unprobed_links);
}

/* A host by itself answers for its own board. A folder stands for the whole machine. */
static const struct ubt_fabric *plan_of_boards(const struct ubt_monitor *monitor)
{
    return monitor->source->is_folder && !expected_by_name(monitor) ? monitor->expected : NULL;
}

static void note_age(const struct ubt_monitor *monitor)
{
    int64_t most = monitor->options.limits.max_age_ns;
    bool is_folder = monitor->source->is_folder;
    if (most < 0)
        most = is_folder ? UBT_USUAL_MAX_AGE_NS : 0;
    if (!most || ubt_source_can(monitor->source, UBT_IS_LIVE))
        return;
    int64_t time_ns = monitor->latest->time_ns;
    int64_t age = clock_ns(CLOCK_REALTIME) - MAX(time_ns, 0);
    if (age > most)
        ubt_add_gap(monitor->latest, UBT_GAP_STALE,
                    "the present: the %s is %s old; the limit is %s",
                    is_folder ? "newest snapshot" : "recording", duration_text(age).text,
                    duration_text(most).text);
    else if (is_in_future(time_ns) && !ubt_has_gap(monitor->latest, UBT_GAP_STALE))
        ubt_add_gap(monitor->latest, UBT_GAP_STALE, "the recording is from the future");
}

/* What the baseline lacks is not missed later. A file that is no snapshot hides a whole host. */
static void note_baseline_gaps(const struct ubt_monitor *monitor)
{
    const struct ubt_fabric *baseline = monitor->expected;
    for (size_t i = 0; baseline && baseline->time_ns && i < baseline->gap_count; i++) {
        const struct ubt_gap *gap = &baseline->gaps[i];
        bool is_unread = gap->kind == UBT_GAP_NO_ANSWER || gap->kind == UBT_GAP_PERMISSION;
        bool is_grave = (is_unread && monitor->expects_folder) ||
                        (gap->kind == UBT_GAP_STALE && is_in_future(baseline->time_ns));
        if (gap->kind != UBT_GAP_UNSUPPORTED)
            ubt_add_gap(monitor->latest, is_grave ? gap->kind : UBT_GAP_UNSUPPORTED,
                        "in the baseline, %s", gap->text);
    }
}

static struct ubt_health *judge_latest(struct ubt_monitor *monitor, struct ubt_error *error)
{
    struct ubt_sweep sweep = {0};
    /* A single verdict that is not kept has no use for trends, which take much memory. */
    bool has_past = monitor->has_judged || monitor->state.history;
    if (has_past && follow_trends(&monitor->state.trends, monitor->latest, error) < 0)
        return NULL;
    note_age(monitor);
    note_baseline_gaps(monitor);
    consult_state(&monitor->state, monitor->latest,
                  monitor->source->is_folder && !monitor->expected);
    if (monitor->options.probes)
        probe(monitor, &sweep);
    struct judge_input input = {
        .source = monitor->source,
        .fabric = monitor->latest,
        .earlier = monitor->earlier,
        .last_run = if_past(monitor, monitor->state.recalled.last_run),
        .expected = expected_by_name(monitor),
        .plan_of_boards = plan_of_boards(monitor),
        .baseline = expected_by_name(monitor) ? monitor->baseline : NULL,
        .job = monitor->job,
        .limits = monitor->options.limits,
        .trends = &monitor->state.trends,
        .suspects = sweep.suspects,
        .suspect_count = sweep.suspect_count,
        .acknowledgements = &monitor->state.acknowledgements,
    };
    input.sight = sight_of(&input, &monitor->options);
    struct ubt_health *health = judge_fabric(&input, error);
    free(sweep.suspects);
    monitor->has_judged = true;
    if (health && keep_verdict(&monitor->state, &input, &monitor->options, health, error) < 0) {
        ubt_health_free(health);
        return NULL;
    }
    return health;
}

struct ubt_health *ubt_monitor_look(struct ubt_monitor *monitor, struct ubt_error *error)
{
    if (read_next(monitor, monitor->options.details, error) < 0)
        return NULL;
    return judge_latest(monitor, error);
}

struct ubt_health *judge_as_next_run(struct ubt_monitor *monitor, struct ubt_source *source,
                                     struct ubt_error *error)
{
    renew_state(&monitor->state);
    monitor->has_judged = false;
    monitor->source = source;
    struct ubt_health *health = ubt_monitor_look(monitor, error);
    monitor->source = NULL;
    return health;
}

struct ubt_history *take_history(struct ubt_monitor *monitor, struct ubt_error *error)
{
    struct state *state = &monitor->state;
    struct ubt_history *history = state->history;
    if (state->unread.code != UBT_OK) {
        ubt_fail(error, state->unread.code, "%s", state->unread.message);
        return NULL;
    }
    state->history = NULL;
    return history;
}

/* Another look may show that such a link comes back, and so that it flaps. */
static bool has_fresh_outage(const struct ubt_fabric *fabric)
{
    EACH_PORT(port, fabric) {
        int64_t fell_ago = port->latest.time_ns - last_time(port, UBT_DOWN_TIMES);
        if (ubt_is_dark(port) && !ubt_port_delta(port, UBT_LINK_UPS).count &&
            ubt_has(&port->values, UBT_DOWN_TIMES) &&
            (fell_ago < JUST_NOW_NS || ubt_port_delta(port, UBT_LINK_DOWNS).count))
            return true;
    }
    return false;
}

struct ubt_health *ubt_monitor_assess(struct ubt_monitor *monitor, int64_t window_ns,
                                      struct ubt_error *error)
{
    unsigned details = monitor->options.details;
    if (window_ns <= 0 || !ubt_source_can(monitor->source, UBT_IS_LIVE))
        return ubt_monitor_look(monitor, error);
    /* Two whole scans, so that a link that goes down in between is known to have been up. Light is
     * no rate, and takes long to read. */
    if (read_next(monitor, details & ~(unsigned)UBT_LANE_DETAILS, error) < 0)
        return NULL;
    bool waited = sleep_ns(window_ns);
    if (read_next(monitor, details, error) < 0)
        return NULL;
    if (waited && has_fresh_outage(monitor->latest) && sleep_ns(SETTLING_NS) &&
        read_again(monitor, details, error) < 0)
        return NULL;
    return judge_latest(monitor, error);
}
