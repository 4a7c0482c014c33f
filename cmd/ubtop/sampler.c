#include "ubtop/sampler.h"

#include "base/util.h"
#include "ubtop/worker.h"

enum { SHORT_CAPTURE_STEPS = 20, FLOWS_KEPT = 1000 };

static void clear_frame(void *data)
{
    struct frame *frame = data;
    ubt_health_free(frame->health);
    json_object_put(frame->flows);
    g_free(frame->rows);
    ubt_events_free(&frame->stored);
}

struct frame *hold_frame(struct frame *frame)
{
    return frame ? g_atomic_rc_box_acquire(frame) : NULL;
}

void release_frame(struct frame *frame)
{
    if (frame)
        g_atomic_rc_box_release_full(frame, clear_frame);
}

static struct row measure(const struct ubt_health *health, const struct ubt_port *port)
{
    const struct ubt_rates *rates = &health->rates[ubt_port_index(port)];
    return (struct row){
        .port = port,
        .tx = (float)rates->tx_bits_per_second,
        .rx = (float)rates->rx_bits_per_second,
        .tx_share = (float)rates->tx_utilisation,
        .rx_share = (float)rates->rx_utilisation,
        .ber = (float)rates->ber.before_fec,
        .errors = (float)fmax(rates->crc_errors_per_second, rates->retries_per_second),
        .drops = (float)rates->drops_per_second,
        .status = ubt_port_status(health, port),
        .was_reset = rates->was_reset,
    };
}

static void make_rows(struct frame *frame)
{
    g_autoptr(GPtrArray) nodes = sorted_nodes(frame->fabric);
    frame->rows = g_new(struct row, frame->fabric->port_count);
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *node = nodes->pdata[i];
        for (uint32_t k = 0; k < node->port_count && node->presence == UBT_OBSERVED; k++)
            if (node->ports[k].kind != UBT_PORT_ABSENT)
                frame->rows[frame->row_count++] = measure(frame->health, &node->ports[k]);
    }
}

const struct row *find_row(const struct frame *frame, const char *name)
{
    for (const struct row *row = frame->rows; row < frame->rows + frame->row_count; row++)
        if (strcmp(port_text(row->port).text, name) == 0)
            return row;
    return NULL;
}

const struct column flow_columns[] = {{"flow", "FLOW"},
                                      {"bits_per_second", "GOODPUT"},
                                      {"payload_bytes", "PAYLOAD"},
                                      {"packets", "PACKETS"},
                                      {"retransmitted", "RESENT"},
                                      {"late", "LATE"},
                                      {"marks", "MARKED"},
                                      {0}};

struct busy_flow {
    const struct ubt_flow *flow;
    uint64_t new_bytes;
};

static int by_business(const void *first, const void *second)
{
    const struct busy_flow *a = first, *b = second;
    return a->new_bytes != b->new_bytes ? COMPARE(b->new_bytes, a->new_bytes)
                                        : COMPARE(b->flow->counts.frames, a->flow->counts.frames);
}

static void list_flows(struct sampler *sampler, struct frame *frame)
{
    const struct ubt_analysis *analysis = ubt_source_analysis(sampler->source);
    g_autoptr(GArray) flows = g_array_new(false, false, sizeof(struct busy_flow));
    for (const struct ubt_flow *flow = NULL; (flow = ubt_next_flow(analysis, flow));) {
        g_array_set_size(sampler->flow_bytes, MAX(sampler->flow_bytes->len, flow->number + 1));
        uint64_t *before = &g_array_index(sampler->flow_bytes, uint64_t, flow->number);
        g_array_append_vals(flows, &(struct busy_flow){flow, flow->counts.payload_bytes - *before},
                            1);
        *before = flow->counts.payload_bytes;
    }
    g_array_sort(flows, by_business);
    frame->flows = json_object_new_array();
    for (unsigned i = 0; i < MIN(flows->len, FLOWS_KEPT); i++) {
        struct busy_flow busy = g_array_index(flows, struct busy_flow, i);
        const struct ubt_counts *counts = &busy.flow->counts;
        char name[160];
        struct ubt_text text = UBT_TEXT(name);
        ubt_text_flow(&text, busy.flow);
        json_object *item = append(frame->flows, json_object_new_object());
        put_text(item, "flow", name);
        put_real(item, "bits_per_second",
                 round(8e9 * (double)busy.new_bytes / (double)frame->step_ns));
        put_count(item, "payload_bytes", counts->payload_bytes);
        put_count(item, "packets", counts->frames);
        put_count(item, "retransmitted", counts->retransmitted);
        put_count(item, "late", counts->late);
        put_count(item, "marks", counts->fecn_marks + counts->caqm_marks);
    }
}

/* Negative if the capture cannot be read twice. */
static int64_t length_of_capture(const struct source_settings *settings)
{
    struct ubt_error ignored;
    struct ubt_source *source =
        g_file_test(source_name(settings), G_FILE_TEST_IS_REGULAR)
            ? ubt_source_open(source_name(settings), &settings->options, &ignored)
            : NULL;
    int64_t length = -1;
    if (source && ubt_replay(source, INT64_MAX, &ignored) <= 0)
        length = ubt_analysis_totals(ubt_source_analysis(source))->last_ns -
                 ubt_analysis_totals(ubt_source_analysis(source))->first_ns;
    ubt_source_close(source);
    return length;
}

static bool replay(struct sampler *sampler, struct frame *frame, struct pace pace)
{
    if (!sampler->flow_bytes) {
        int64_t length = pace.speed > 0 ? -1 : length_of_capture(&sampler->settings);
        sampler->flow_bytes = g_array_new(false, true, sizeof(uint64_t));
        sampler->step_ns = length >= 0 && length < SHORT_CAPTURE_STEPS * pace.interval_ns
                               ? length / SHORT_CAPTURE_STEPS + 1
                               : 0;
    }
    double step = pace.boost * (sampler->step_ns
                                    ? (double)sampler->step_ns
                                    : (double)pace.interval_ns * (pace.speed > 0 ? pace.speed : 1));
    frame->step_ns = (int64_t)fmin(fmax(step, 1), 1e16);
    frame->elapsed_ns = sampler->elapsed_ns =
        MIN(sampler->elapsed_ns + frame->step_ns, INT64_MAX / 2);
    int result = ubt_replay(sampler->source, sampler->elapsed_ns, &frame->error);
    frame->is_last = result <= 0;
    list_flows(sampler, frame);
    return result >= 0;
}

/* Of links only: the other checks would take too long to repeat every second. */
static bool start_monitor(struct sampler *sampler, struct ubt_error *error)
{
    struct ubt_monitor_options options = ubt_usual_monitor_options();
    options.state = sampler->state;
    options.details = UBT_PORT_DETAILS | UBT_COUNTERS;
    options.limits.skipped = UINT64_C(1) << UBT_CHECK_UNREACHABLE;
    options.limits.skipped |= UINT64_C(1) << UBT_CHECK_CREDIT_LOOP;
    sampler->settings.options.is_cancelled = is_ending;
    sampler->source =
        ubt_source_open(source_name(&sampler->settings), &sampler->settings.options, error);
    sampler->monitor = sampler->source ? ubt_monitor_new(sampler->source, &options, error) : NULL;
    return sampler->monitor;
}

static void stop_monitor(struct sampler *sampler)
{
    if (sampler->monitor && !sampler->notice)
        sampler->notice = g_strdup(ubt_monitor_notice(sampler->monitor));
    g_clear_pointer(&sampler->monitor, ubt_monitor_free);
    g_clear_pointer(&sampler->source, ubt_source_close);
}

/* If the state cannot be read, the verdict says so, and the events are the frames' own. */
static void read_events(struct sampler *sampler, struct frame *frame)
{
    struct ubt_history *history = ubt_monitor_history(sampler->monitor);
    int64_t latest_ns = ubt_history_latest_ns(history);
    if (latest_ns >= frame->fabric->time_ns &&
        ubt_history_events(history, NULL, sampler->stored_ns + 1, &frame->stored, NULL) == 0)
        frame->stored_ns = sampler->stored_ns = latest_ns;
}

static bool look(struct sampler *sampler, struct frame *frame, struct pace pace)
{
    bool is_first = !sampler->monitor;
    if (is_first && !start_monitor(sampler, &frame->error))
        return false;
    bool live = ubt_source_can(sampler->source, UBT_IS_LIVE);
    frame->is_last = !live;
    frame->has_rates = !live || !is_first;
    if (ubt_source_can(sampler->source, UBT_CAN_REPLAY) && !replay(sampler, frame, pace))
        return false;
    ubt_monitor_watch(sampler->monitor, sampler->watched);
    if (!(frame->health = ubt_monitor_look(sampler->monitor, &frame->error)))
        return false;
    frame->fabric = frame->health->fabric;
    make_rows(frame);
    if (ubt_monitor_history(sampler->monitor))
        read_events(sampler, frame);
    return true;
}

struct frame *take_frame(struct sampler *sampler, struct pace pace)
{
    struct frame *frame = g_atomic_rc_box_new0(struct frame);
    frame->elapsed_ns = -1;
    if (!look(sampler, frame, pace)) {
        frame->is_last = sampler->source && !ubt_source_can(sampler->source, UBT_IS_LIVE);
        stop_monitor(sampler);
    }
    release_frame(sampler->previous);
    sampler->previous = hold_frame(frame);
    return frame;
}

void close_sampler(struct sampler *sampler)
{
    release_frame(sampler->previous);
    stop_monitor(sampler);
    if (sampler->notice)
        complain("%s", sampler->notice);
    g_clear_pointer(&sampler->notice, g_free);
    g_clear_pointer(&sampler->flow_bytes, g_array_unref);
}
