#include "ubtop/batch.h"

#include "base/util.h"

static void write_frame(struct output *out, const struct model *model, uint64_t top)
{
    static const struct column columns[] = {{"port", "PORT"},
                                            {"peer", "PEER", IF_KNOWN},
                                            {"peer_planned", "PLANNED", IF_ANY},
                                            {"health", "HEALTH"},
                                            {"speed", "SPEED", IF_KNOWN},
                                            {"tx_bits_per_second", "TX"},
                                            {"tx_percent", "USE", IF_KNOWN},
                                            {"rx_bits_per_second", "RX"},
                                            {"rx_percent", "USE", IF_KNOWN},
                                            {"ber_before_fec", "BER", IF_KNOWN},
                                            {"crc_errors_per_second", "CRC/S"},
                                            {"drops_per_second", "DROPS/S", IF_KNOWN},
                                            {0}};
    const struct frame *frame = model->frame;
    output_table(out, "ports", NULL, columns);
    for (unsigned i = 0; i < model->shown->len && (!top || i < top); i++) {
        const struct row *row = model->shown->pdata[i];
        json_object *item = json_object_new_object();
        put_port(item, "port", row->port);
        put_port(item, "peer", ubt_far_end(row->port));
        put_bool(item, "peer_planned", row->port->peer_planned);
        put_text(item, "state", ubt_name_of(ubt_port_state_names(), row->port->state));
        put_text(item, "health", ubt_name_of(ubt_status_names(), row->status));
        put_speed(item, "speed", ubt_number(&row->port->values, UBT_TX_WIDTH),
                  ubt_number(&row->port->values, UBT_LANE_KBPS));
        put_rates(item, row->port);
        output_item(out, item);
    }
    output_table(out, "flows", NULL, flow_columns);
    for (size_t i = 0; i < length_of(frame->flows) && (!top || i < top); i++)
        output_item(out, json_object_get(json_object_array_get_idx(frame->flows, i)));
    output_table(out, "findings", NULL, NULL);
    for (size_t i = 0; i < frame->health->finding_count; i++)
        output_item(out, describe_finding(frame->health->findings[i]));
    for (size_t i = 0; i < frame->health->finding_count; i++) {
        const struct ubt_finding *finding = frame->health->findings[i];
        if (!finding->acknowledged_why)
            continue;
        g_autofree char *name = name_finding(finding);
        g_autofree char *note = tell_acknowledgement(finding);
        output_remark(out, "%s. %s", name, note);
    }
}

static void write_refresh(struct model *model, size_t events, bool json, uint64_t top)
{
    static const struct column columns[] = {
        {"time", "TIME"}, {"severity", "SEVERITY"}, {"text", "EVENT"}, {0}};
    const struct frame *frame = model->frame;
    int64_t time_ns = model->failure ? clock_ns(CLOCK_REALTIME) : frame->fabric->time_ns;
    const char *status = ubt_name_of(ubt_status_names(),
                                     model->failure ? UBT_STATUS_UNKNOWN : frame->health->status);
    g_autofree char *clock = format_local(time_ns, "%F %T");
    struct output out;
    begin_document(&out, json ? OUTPUT_JSON : OUTPUT_TEXT, frame->fabric->simulated);
    out.in_one_line = true;
    json_object *head = json_object_new_object();
    put_int_if(head, "time_ns", true, time_ns);
    put_int_if(head, "elapsed_ns", frame->elapsed_ns >= 0, frame->elapsed_ns);
    put_text(head, "status", status);
    put_foreign_text(head, "error", model->failure ? model->failure->error.message : NULL);
    output_members(&out, head, NULL);
    output_remark(&out, "== %s  %s", clock, status);
    if (!model->failure)
        write_frame(&out, model, top);
    output_table(&out, "events", NULL, columns);
    while (events--) {
        const struct event *event = g_queue_peek_nth(&model->events, (unsigned)events);
        json_object *item = json_object_new_object();
        g_autofree char *time = format_local(event->time_ns, "%F %T");
        if (!json)
            put_text(item, "time", time);
        put_int_if(item, "time_ns", event->time_ns > 0, event->time_ns);
        put_text(item, "severity", event->severity);
        put_foreign_text(item, "text", event->text);
        output_item(&out, item);
    }
    output_end(&out);
}

int run_batch(struct model *model, struct sampler *sampler, struct pace pace, uint64_t count,
              uint64_t top)
{
    size_t events = 0;
    for (uint64_t done = 0; !ferror(stdout);) {
        int64_t started = clock_ns(CLOCK_MONOTONIC);
        struct frame *frame = take_frame(sampler, pace);
        absorb(model, frame);
        if (!model->frame || (model->failure && frame->is_last))
            return fail_with(&frame->error);
        events = MIN(events + model->new_events, model->events.length);
        if (frame->has_rates || model->failure) {
            write_refresh(model, events, sampler->settings.json, top);
            fflush(stdout);
            events = 0;
            done++;
        }
        if (frame->is_last || (count && done == count) || interrupted() ||
            (frame->elapsed_ns < 0 &&
             !pause_for(started + pace.interval_ns - clock_ns(CLOCK_MONOTONIC))))
            break;
    }
    if (model->failure)
        return fail_with(&model->failure->error);
    return model->frame && complain_of_permission(model->frame->fabric) ? EXIT_TROUBLE : EXIT_FINE;
}
