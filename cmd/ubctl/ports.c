/* ports */
#include "ubctl/optics.h"
#include "ubctl/ubctl.h"

static const char *far_end_remark(const struct ubt_port *port)
{
    if (port->peer_planned)
        return "far end planned, not seen";
    if (port->state == UBT_PORT_UP && (!port->peer || port->peer->presence == UBT_NOT_OBSERVED))
        return "far end not observed";
    return NULL;
}

static void put_remarks(json_object *item, const struct ubt_port *port)
{
    json_object *remarks = put_array(item, "remarks");
    const char *words[] = {
        port->kind == UBT_PORT_PHYSICAL ? NULL : ubt_name_of(ubt_port_kind_names(), port->kind),
        port->boundary ? "boundary" : NULL,
        ubt_number(&port->values, UBT_DISABLED) > 0 ? "disabled" : NULL,
        ubt_number(&port->values, UBT_IN_SERVICE) == 0 ? "unused" : NULL,
        port->state == UBT_PORT_TRAINED ? "carries nothing"
        : ubt_is_degraded(port)         ? "degraded"
                                        : NULL,
        ubt_number(&port->values, UBT_RX_WIDTH) != ubt_number(&port->values, UBT_TX_WIDTH)
            ? "receives at another width"
            : NULL,
        far_end_remark(port),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (words[i])
            append(remarks, json_object_new_string(words[i]));
}

json_object *describe_port(const struct ubt_port *port)
{
    struct ubt_potential best = ubt_link_potential(port);
    json_object *item = json_object_new_object();
    put_port(item, "port", port);
    put_text(item, "state", ubt_name_of(ubt_port_state_names(), port->state));
    put_port(item, "peer", ubt_far_end(port));
    put_bool(item, "peer_planned", port->peer_planned);
    put_fact(item, "rank", ubt_number(&port->node->values, UBT_RANK));
    put_fact(item, "peer_rank",
             port->peer ? ubt_number(&port->peer->values, UBT_RANK) : UBT_UNKNOWN);
    put_text(item, "kind", ubt_name_of(ubt_port_kind_names(), port->kind));
    put_bool(item, "boundary", port->boundary);
    put_speed(item, "speed", ubt_number(&port->values, UBT_TX_WIDTH),
              ubt_number(&port->values, UBT_LANE_KBPS));
    put_speed(item, "best_speed", best.width, best.lane_kbps);
    put(item, "degraded",
        ubt_number(&port->values, UBT_TX_WIDTH) > 0 ? json_object_new_boolean(ubt_is_degraded(port))
                                                    : NULL);
    put_real(item, "line_bits_per_second", ubt_line_rate(port, true));
    put_fact(item, "best_width", best.width);
    put_fact(item, "best_lane_kbps", best.lane_kbps);
    put_measurements(item, UBT_OF_PORT, &port->values);
    put_remarks(item, port);
    return item;
}

static void begin_port_table(struct output *out)
{
    static const struct column first[] = {{"port", "PORT"},
                                          {"rank", "RANK", IF_KNOWN},
                                          {"state", "STATE"},
                                          {"peer", "PEER"},
                                          {"peer_rank", "RANK", IF_KNOWN},
                                          {"speed", "SPEED"},
                                          {"best_speed", "CAN DO"},
                                          {0}};
    static const struct column last = {"remarks", "REMARKS", IF_ANY};
    /* The writer prints a table when the next one begins, so its columns must last. */
    static GArray *columns;
    if (!columns) {
        columns = new_columns(first);
        add_measurement_columns(columns, UBT_OF_PORT);
        g_array_append_val(columns, last);
    }
    output_table(out, "ports", NULL, (const struct column *)columns->data);
}

static void add_port(struct output *out, const struct ubt_port *port, bool only_degraded,
                     bool only_down)
{
    if (ubt_is_port(port) && port->node->presence == UBT_OBSERVED &&
        ((!only_degraded && !only_down) || (only_degraded && ubt_is_degraded(port)) ||
         (only_down && port->state == UBT_PORT_DOWN)))
        output_item(out, describe_port(port));
}

void write_ports(struct output *out, const struct ubt_node *node)
{
    begin_port_table(out);
    for (uint32_t i = 0; i < node->port_count; i++)
        add_port(out, &node->ports[i], false, false);
}

static json_object *describe_one(const struct ubt_port *port)
{
    json_object *item = describe_port(port);
    char buffer[1024];
    const enum ubt_measurement_id records[] = {UBT_CORRECTABLE, UBT_UNCORRECTABLE};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        struct ubt_text text = UBT_TEXT(buffer);
        ubt_text_error_flags(&text, (uint32_t)MAX(ubt_number(&port->values, records[i]), 0));
        put_text(item, i ? "uncorrectable_errors" : "correctable_errors",
                 ubt_number(&port->values, records[i]) < 0 ? NULL
                 : *buffer                                 ? buffer
                                                           : "none");
    }
    put_text(item, "fec",
             ubt_register_value_name(UBT_GROUP_PORT, UBT_REG_link_phy_link_status2_current_fec_mode,
                                     ubt_number(&port->values, UBT_FEC)));
    put_text(item, "training",
             ubt_register_value_name(UBT_GROUP_PORT,
                                     UBT_REG_link_phy_link_status1_current_lmsm_state,
                                     ubt_number(&port->values, UBT_TRAINING)));
    put_optics(item, port);
    return item;
}

/* A port that is not listed must not be taken for a good one if it could not be judged. */
static void note_unjudged_ports(struct ubt_fabric *fabric, const GPtrArray *ports, bool needs_speed)
{
    size_t count = 0;
    for (unsigned i = 0; i < ports->len; i++) {
        const struct ubt_port *port = ports->pdata[i];
        if (port->kind != UBT_PORT_PHYSICAL || port->node->presence != UBT_OBSERVED)
            continue;
        count += port->state == UBT_PORT_UNKNOWN ||
                 (needs_speed && port->state == UBT_PORT_UP && ubt_link_width(port) <= 0);
    }
    if (count)
        ubt_add_gap(fabric, UBT_GAP_NO_ANSWER, "the %s of %zu port%s is not known",
                    needs_speed ? "speed" : "state", count, PLURAL(count));
}

int run_ports(void *data, int argc, char **argv)
{
    static const struct column lines[] = {
        {"port", "Port"},
        {"state", "State"},
        {"rank", "Rank", IF_KNOWN},
        {"peer", "Peer"},
        {"peer_rank", "Peer's rank", IF_KNOWN},
        {"planned_peer", "Planned to lead to", IF_KNOWN},
        {"speed", "Speed"},
        {"rx_width", "Lanes receiving"},
        {"best_speed", "Can do"},
        {"fec", "FEC"},
        {"training", "Training"},
        {"training_state", "Training code"},
        {"link_down_code", "Last failure's code", IF_KNOWN | AS_HEX},
        {"cna", "CNA", IF_KNOWN | AS_HEX},
        {"eids", "EIDs", IF_KNOWN},
        {"chip", "Chip", IF_KNOWN},
        {"die", "Die", IF_KNOWN},
        {"firmware_port", "Firmware's port", IF_KNOWN},
        {"correctable_errors", "Correctable errors seen"},
        {"uncorrectable_errors", "Uncorrectable errors seen"},
        {"remarks", "Remarks", IF_ANY},
        {0}};
    struct context *context = data;
    bool degraded = false;
    bool down = false;
    const struct cli_option options[] = {
        {"degraded", 0, NULL, "only links below the width or rate that both ends can do",
         .flag = &degraded},
        {"down", 0, NULL, "only ports that are down", .flag = &down},
        {0},
    };
    if (!parse(context, options, "Examples:\n  ubctl ports --degraded\n  ubctl ports leaf0:3\n",
               argc, argv))
        return context->operands.status;
    g_autoptr(GArray) targets = scan_for_targets(context, UBT_PORT_DETAILS);
    if (!targets)
        return EXIT_TROUBLE;
    struct ubt_port *port = only_port(targets);
    if (port && ubt_survey_port(context->source, context->fabric, port, UBT_LANE_DETAILS,
                                &context->error) < 0) {
        complain("%s", context->error.message);
        return EXIT_TROUBLE;
    }

    struct output out;
    begin(context, &out);
    if (port && !context->settings.json) {
        output_members(&out, describe_one(port), lines);
        write_optics(&out, port);
        return finish(context, &out);
    }
    g_autoptr(GPtrArray) ports = ports_of_targets(targets);
    begin_port_table(&out);
    if (port)
        output_item(&out, describe_one(port));
    for (unsigned i = 0; i < ports->len && !port; i++)
        add_port(&out, ports->pdata[i], degraded, down);
    if (degraded || down)
        note_unjudged_ports(context->fabric, ports, degraded);
    if (!out.items && is_incomplete(context->fabric))
        output_remark(&out, "Not all could be read, so there may be such ports.");
    else if (!out.items)
        output_remark(&out, degraded || down ? "No such ports." : "No ports are known.");
    return finish(context, &out);
}
