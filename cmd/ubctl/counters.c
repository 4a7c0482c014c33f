/* counters */
#include "ubctl/ubctl.h"

static json_object *describe_counters(const struct ubt_port *port)
{
    const struct ubt_counters *latest = &ubt_readings_of(port)->latest;
    json_object *item = json_object_new_object();
    put_port(item, "port", port);
    put_text(item, "state", ubt_name_of(ubt_port_state_names(), port->state));
    put_int_if(item, "time_ns", latest->valid, latest->time_ns);
    json_object *totals = put_object(item, "counters");
    uint64_t drops = 0;
    bool drops_known = false;
    for (enum ubt_counter_id id = 0; id < UBT_COUNTER_COUNT; id++) {
        put_count_if(totals, ubt_counter(id)->name, ubt_has_counter(latest, id),
                     latest->values[id]);
        if (ubt_counter(id)->kind == UBT_KIND_DROP && ubt_has_counter(latest, id)) {
            drops += latest->values[id];
            drops_known = true;
        }
    }
    put_count_if(item, "tx_bytes", ubt_has_counter(latest, UBT_COUNTER_tx_flits),
                 UBT_FLIT * latest->values[UBT_COUNTER_tx_flits]);
    put_count_if(item, "rx_bytes", ubt_has_counter(latest, UBT_COUNTER_rx_flits),
                 UBT_FLIT * latest->values[UBT_COUNTER_rx_flits]);
    put_count_if(item, "drops", drops_known, drops);
    put_rates(item, port);
    return item;
}

static void write_one_port(struct context *context, struct output *out, const struct ubt_port *port)
{
    static const struct column columns[] = {{"name", "COUNTER"},
                                            {"total", "TOTAL"},
                                            {"per_second", "A SECOND", IF_KNOWN},
                                            {"meaning", "MEANING"},
                                            {0}};
    static const struct column lane_columns[] = {{"vl", "VL"},
                                                 {"tx_packets", "SENT"},
                                                 {"rx_packets", "RECEIVED"},
                                                 {"credit_cells", "CREDIT", IF_ANY},
                                                 {0}};
    const struct ubt_readings *readings = ubt_readings_of(port);
    output_table(out, "ports", NULL, NULL);
    output_item(out, describe_counters(port));
    output_table(out, "counters", NULL, columns);
    for (enum ubt_counter_id id = 0; id < UBT_COUNTER_last_down_ns; id++) {
        json_object *item = json_object_new_object();
        put_text(item, "name", ubt_counter(id)->name);
        put_count_if(item, "total", ubt_has_counter(&readings->latest, id),
                     readings->latest.values[id]);
        put_real(item, "per_second", ubt_counter_delta(readings, id).per_second);
        put_count(item, "bits", ubt_counter(id)->bits);
        put_text(item, "meaning", ubt_counter(id)->meaning);
        output_item(out, item);
    }
    struct ubt_lanes lanes = {0};
    ubt_read_lanes(context->source, port, &lanes, NULL);
    output_table(out, "virtual_lanes", NULL, lane_columns);
    for (unsigned vl = 0; vl < UBT_VL_COUNT; vl++) {
        if (!lanes.tx_packets[vl] && !lanes.rx_packets[vl] && !lanes.credits[vl])
            continue;
        json_object *item = json_object_new_object();
        put_count(item, "vl", vl);
        put_count(item, "tx_packets", lanes.tx_packets[vl]);
        put_count(item, "rx_packets", lanes.rx_packets[vl]);
        put_count_if(item, "credit_cells", port->kind != UBT_PORT_SUM, lanes.credits[vl]);
        output_item(out, item);
    }
}

int run_counters(void *data, int argc, char **argv)
{
    static const struct column total_columns[] = {
        {"port", "PORT"},
        {"tx_bytes", "SENT"},
        {"rx_bytes", "RECEIVED"},
        {"counters.tx_packets", "PACKETS OUT"},
        {"counters.rx_packets", "PACKETS IN"},
        {"counters.fec_corrected_bits", "FEC BITS", IF_KNOWN},
        {"counters.fec_failed_blocks", "FEC FAILED", IF_KNOWN},
        {"counters.crc_errors", "CRC"},
        {"counters.retry_requests", "RETRIES", IF_KNOWN},
        {"drops", "DROPS", IF_KNOWN},
        {"counters.link_downs", "DOWNS", IF_KNOWN},
        {0}};
    static const struct column rate_columns[] = {{"port", "PORT"},
                                                 {"tx_bits_per_second", "SENDING"},
                                                 {"tx_percent", "USE", IF_KNOWN},
                                                 {"rx_bits_per_second", "RECEIVING"},
                                                 {"rx_percent", "USE", IF_KNOWN},
                                                 {"ber_before_fec", "BER", IF_KNOWN},
                                                 {"ber_after_fec", "AFTER FEC", IF_KNOWN},
                                                 {"crc_errors_per_second", "CRC/S"},
                                                 {"retries_per_second", "RETRIES/S", IF_KNOWN},
                                                 {"drops_per_second", "DROPS/S", IF_KNOWN},
                                                 {0}};
    struct context *context = data;
    int64_t window_ns = 0;
    const struct cli_option options[] = {
        {"window", 'w', "SECONDS",
         "read twice, this far apart, and show rates; a recording has its own window",
         .duration = &window_ns, .least = 1},
        {0},
    };
    if (!parse(context, options,
               "Examples:\n  ubctl counters leaf0 --window 1\n  ubctl counters leaf0:3\n", argc,
               argv))
        return context->operands.status;
    const char *target = context->operands.values[0];
    unsigned details = UBT_COUNTERS | (window_ns ? UBT_PORT_DETAILS : 0);
    struct ubt_port *port = NULL;
    struct ubt_node *only = NULL;
    if (!scan(context, target ? 0 : details) ||
        (target && !(only = find_target(context, target, &port, details))))
        return EXIT_TROUBLE;
    if (window_ns && ubt_source_can(context->source, UBT_IS_LIVE) && pause_for(window_ns) &&
        ubt_survey(context->source, context->fabric, only, UBT_COUNTERS, &context->error) < 0)
        return fail_with(&context->error);

    struct output out;
    begin(context, &out);
    if (port) {
        write_one_port(context, &out, port);
        return finish(context, &out);
    }
    g_autoptr(GPtrArray) nodes = sorted_nodes(context->fabric);
    output_table(&out, "ports", NULL, window_ns ? rate_columns : total_columns);
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *node = nodes->pdata[i];
        for (uint32_t k = 0; k < node->port_count && (!only || only == node); k++)
            if (ubt_readings_of(&node->ports[k])->latest.valid)
                output_item(&out, describe_counters(&node->ports[k]));
    }
    bool any = out.items;
    int status = finish(context, &out);
    if (!any)
        complain("no counters could be read");
    return any ? status : EXIT_TROUBLE;
}
