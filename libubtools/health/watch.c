/*
 * A long watch. Rates come from the readings at its two ends. Those in between show whether a
 * counter wrapped or was cleared, after which the ends would tell too little.
 */
#include "fabric/values.h"
#include "health/accepting.h"

#define LONGEST_PROOF_NS (7 * 24 * 3600 * NS_PER_S)
#define PROGRESS_STEP_NS (100 * NS_PER_MS)
#define SHORTEST_STEP_NS (500 * NS_PER_MS)
/* At 400 Gb/s, 32 bits of corrected errors last this long up to a rate of 2e-3, where FEC fails. */
#define LONGEST_STEP_NS (5 * NS_PER_S)

enum { STEPS_OF_A_SHORT_WATCH = 8 };

struct watch {
    const struct ubt_fabric *first;
    /* For each of its ports. */
    struct ubt_reading *previous;
    uint8_t *events;
};

/* The bound falls as the time grows, so that after one second without errors tells how long. */
static double seconds_to_prove(const struct ubt_port *port, double limit)
{
    struct ubt_port clean = *port;
    clean.before = port->latest;
    clean.before.time_ns -= NS_PER_S;
    return ubt_port_ber(&clean).bound / limit;
}

/* In whole seconds, for the slowest link; 0 if no link has the counters for it. */
static int64_t time_to_prove(const struct ubt_fabric *fabric, double limit)
{
    double seconds = 0;
    EACH_PORT(port, fabric)
        if (port->kind == UBT_PORT_PHYSICAL && port->state == UBT_PORT_UP)
            seconds = fmax(seconds, seconds_to_prove(port, limit));
    return (int64_t)fmin(ceil(seconds), (double)(INT64_MAX / NS_PER_S)) * NS_PER_S;
}

/* The difference from the first reading allows for one wrap, and only while it is below that. */
static bool has_lost_count(const struct ubt_reading *first, const struct ubt_reading *previous,
                           const struct ubt_reading *latest, enum ubt_measurement_id id)
{
    uint64_t at_first, before, now;
    if (!find_count(&first->values, id, &at_first) || !find_count(&previous->values, id, &before) ||
        !find_count(&latest->values, id, &now))
        return false;
    bool had_wrapped = before < at_first;
    if (now >= before)
        return had_wrapped && now >= at_first;
    return had_wrapped || now >= at_first ||
           ubt_delta_between(previous, latest, id).change != UBT_WRAPPED;
}

static const struct ubt_port *port_at_first(const struct watch *watch, const struct ubt_port *port)
{
    const struct ubt_node *node = ubt_counterpart(watch->first, port->node);
    return node && port->number < node->port_count ? &node->ports[port->number] : NULL;
}

static void note_events(struct watch *watch, const struct ubt_fabric *fabric)
{
    EACH_PORT(port, fabric) {
        const struct ubt_port *first = port_at_first(watch, port);
        if (!first)
            continue;
        uint8_t *events = &watch->events[ubt_port_index(first)];
        struct ubt_reading *previous = &watch->previous[ubt_port_index(first)];
        if (ubt_is_dark(port) || ubt_is_dark(first))
            *events |= WENT_DOWN;
        const struct ubt_measurement *row;
        EACH_KNOWN(row, &port->latest.values)
            if (row->kind == UBT_KIND_COUNTER &&
                has_lost_count(&first->latest, previous, &port->latest, row->id))
                *events |= LOST_COUNT;
        /* A counter that could not be read this time keeps its last value. */
        ubt_values_merge(&previous->values, &port->latest.values);
        previous->time_ns = port->latest.time_ns;
    }
}

static int read_counters(struct watch *watch, struct ubt_source *source, struct ubt_error *error)
{
    struct ubt_fabric *fabric = ubt_scan(source, error);
    int result = fabric ? ubt_survey(source, fabric, NULL, UBT_COUNTERS, error) : -1;
    if (result == 0)
        note_events(watch, fabric);
    ubt_fabric_free(fabric);
    return result;
}

static int wait_and_read(struct accepting *accepting, struct watch *watch,
                         struct ubt_source *source, int64_t total_ns, struct ubt_error *error)
{
    const struct ubt_acceptance_options *options = accepting->options;
    int64_t step_ns =
        MIN(MAX(total_ns / STEPS_OF_A_SHORT_WATCH, SHORTEST_STEP_NS), LONGEST_STEP_NS);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t next_reading_ns = step_ns;
    for (int64_t elapsed_ns; (elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns) < total_ns;) {
        if (options->on_progress && !options->on_progress(options->context, elapsed_ns, total_ns)) {
            accepting->acceptance->was_interrupted = true;
            return 0;
        }
        if (elapsed_ns < next_reading_ns) {
            sleep_ns(MIN(PROGRESS_STEP_NS, total_ns - elapsed_ns));
            continue;
        }
        if (read_counters(watch, source, error) < 0)
            return -1;
        next_reading_ns = clock_ns(CLOCK_MONOTONIC) - start_ns + step_ns;
    }
    return 0;
}

static int take_last_look(struct accepting *accepting, struct ubt_monitor *monitor,
                          struct ubt_error *error)
{
    struct ubt_health *health = accepting->acceptance->health = ubt_monitor_look(monitor, error);
    if (!health)
        return -1;
    accepting->acceptance->needed_ns =
        time_to_prove(health->fabric, accepting->options->limits.ber_after_fec);
    accepting->events = calloc(health->fabric->port_count + 1, sizeof *accepting->events);
    return accepting->events ? 0 : ubt_fail_memory(error);
}

static int run_watch(struct accepting *accepting, struct watch *watch, struct ubt_monitor *monitor,
                     struct ubt_source *source, struct ubt_error *error)
{
    double limit = accepting->options->limits.ber_after_fec;
    int64_t total_ns = accepting->options->window_ns;
    if (total_ns < 0) {
        total_ns = MAX(time_to_prove(watch->first, limit), NS_PER_S);
        if (total_ns > LONGEST_PROOF_NS)
            return ubt_fail(error, UBT_ERR_LIMIT,
                            "proving an error rate of %g after FEC would take more than a week; "
                            "give a window or a higher limit",
                            limit);
    }
    EACH_PORT(port, watch->first)
        ubt_copy_reading(&watch->previous[ubt_port_index(port)], &port->latest);
    if (wait_and_read(accepting, watch, source, total_ns, error) < 0 ||
        take_last_look(accepting, monitor, error) < 0)
        return -1;
    const struct ubt_fabric *last = accepting->acceptance->health->fabric;
    note_events(watch, last);
    EACH_PORT(port, last) {
        const struct ubt_port *first = port_at_first(watch, port);
        if (first)
            accepting->events[ubt_port_index(port)] = watch->events[ubt_port_index(first)];
    }
    return 0;
}

int watch_fabric(struct accepting *accepting, struct ubt_monitor *monitor,
                 struct ubt_source *source, struct ubt_error *error)
{
    if (!ubt_source_can(source, UBT_IS_LIVE) || accepting->options->window_ns == 0)
        return take_last_look(accepting, monitor, error);
    struct ubt_health *start = ubt_monitor_look(monitor, error);
    if (!start)
        return -1;
    size_t count = start->fabric->port_count;
    struct watch watch = {.first = start->fabric,
                          .previous = calloc(count + 1, sizeof *watch.previous),
                          .events = calloc(count + 1, sizeof *watch.events)};
    int result = watch.previous && watch.events
                     ? run_watch(accepting, &watch, monitor, source, error)
                     : ubt_fail_memory(error);
    for (size_t i = 0; watch.previous && i < count; i++)
        ubt_values_clear(&watch.previous[i].values);
    free(watch.previous);
    free(watch.events);
    ubt_health_free(start);
    return result;
}
