/* The goodput of a capture's flows. */
#include "ubperf/report.h"

enum { MOST_TIMED_FLOWS = 4096 };

struct seen {
    const struct ends *ends;
    GHashTable *rtts; /* histograms, by flow number */
};

static void on_frame(void *context, int64_t time_ns, const struct ubt_packet *packet,
                     const struct ubt_verdict *verdict)
{
    (void)time_ns;
    struct seen *seen = context;
    if (!verdict->has_rtt || !is_between(seen->ends, &packet->destination, &packet->source))
        return;
    struct ubt_histogram *rtt = g_hash_table_lookup(seen->rtts, GUINT_TO_POINTER(verdict->flow));
    if (!rtt && g_hash_table_size(seen->rtts) < MOST_TIMED_FLOWS)
        g_hash_table_insert(seen->rtts, GUINT_TO_POINTER(verdict->flow),
                            rtt = g_new0(struct ubt_histogram, 1));
    if (rtt)
        ubt_histogram_add(rtt, verdict->ack_rtt_ns);
}

static json_object *describe_flow(const struct ubt_flow *flow)
{
    const struct ubt_counts *counts = &flow->counts;
    char name[200];
    struct ubt_text text = UBT_TEXT(name);
    ubt_text_flow(&text, flow);
    json_object *result = json_object_new_object();
    put_text(result, "flow", name);
    put_count(result, "size", counts->payload_bytes);
    put_int_if(result, "elapsed_ns", true, flow->last_ns - flow->first_ns);
    put_real(result, "bits_per_second", round(ubt_flow_goodput(flow)));
    put_count_if(result, "retransmitted", flow->carrier == UBT_CARRIER_RTP, counts->retransmitted);
    return result;
}

int measure_capture(struct settings *settings, struct ends *ends, const char *target)
{
    static const struct ubt_histogram none;
    g_autoptr(GHashTable) rtts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct seen seen = {ends, rtts};
    struct report report = {settings, ends};
    struct end_settings reading = settings->ends;
    reading.source.options.on_frame = on_frame;
    reading.source.options.context = &seen;
    if (!read_recording(ends, &reading, target))
        return EXIT_TROUBLE;
    for (const struct ubt_flow *flow = NULL;
         (flow = ubt_next_flow(ubt_source_analysis(ends->source), flow));) {
        const struct ubt_histogram *rtt = g_hash_table_lookup(rtts, GUINT_TO_POINTER(flow->number));
        if (flow->counts.payload_bytes && is_between(ends, &flow->source, &flow->destination))
            report_result(&report, describe_flow(flow), rtt ? rtt : &none);
    }
    if (report.results)
        return finish_report(&report, describe_ends(ends),
                             "Goodput by flow, with the round trips of acknowledgements", NULL);
    complain("the capture has no flow that carries data%s; 'ubdump --stats' lists what it has",
             target || ends->from_name ? " between those ends" : "");
    return EXIT_TROUBLE;
}
