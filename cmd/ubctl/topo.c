/* topo and topo stats */
#include <ubtools/collective_model.h>
#include <ubtools/topology.h>

#include "base/util.h"
#include "common/files.h"
#include "ubctl/collective_cost.h"
#include "ubctl/picture.h"
#include "ubctl/slurm.h"

enum format { BY_FILE_NAME, AS_TEXT, AS_JSON, AS_CSV, AS_DOT, AS_SVG, AS_SLURM };

static const struct ubt_value_name formats[] = {{AS_TEXT, "text"},
                                                {AS_JSON, "json"},
                                                {AS_CSV, "csv"},
                                                {AS_DOT, "dot"},
                                                {AS_SVG, "svg"},
                                                {AS_SLURM, "slurm"},
                                                {0}};

static json_object *describe_link(const struct ubt_port *port, bool details)
{
    json_object *item = json_object_new_object();
    put_port(item, "a", port);
    put_port(item, "b", ubt_far_end(port));
    if (port->peer_planned) {
        put_bool(item, "peer_planned", true);
        put_text(item, "remark", "planned, not seen");
    }
    if (details) {
        put_speed(item, "speed", ubt_number(&port->values, UBT_TX_WIDTH),
                  ubt_number(&port->values, UBT_LANE_KBPS));
        put_fact(item, "width", ubt_number(&port->values, UBT_TX_WIDTH));
        put_fact(item, "lane_kbps", ubt_number(&port->values, UBT_LANE_KBPS));
        put_text(item, "state", ubt_is_degraded(port) ? "degraded" : NULL);
    }
    return item;
}

static void put_port_label(json_object *item, const char *key, const struct ubt_port *port)
{
    const char *label = ubt_string(&port->values, UBT_LABEL);
    put(item, key, label ? json_object_new_string(label) : json_object_new_int(port->number));
}

/* A port whose planned far end is down is linked to something else. */
static bool is_linked(const struct ubt_port *port)
{
    return port->peer && port->state == UBT_PORT_UP &&
           !(port->peer_planned && ubt_is_dark(ubt_far_end(port)));
}

/* Ports that are up, and in no link that is known. */
static size_t count_open_ends(const struct ubt_fabric *fabric)
{
    size_t count = 0;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        count += port->state == UBT_PORT_UP && !is_linked(port);
    return count;
}

/* What the link can do, so that the file describes the cabling and not today's faults. */
static json_object *describe_cable(const struct ubt_port *port)
{
    struct ubt_potential best = ubt_link_potential(port);
    json_object *item = json_object_new_object();
    put_text(item, "node", port->node->name);
    put_port_label(item, "port", port);
    put_text(item, "peer_node", port->peer->name);
    put_port_label(item, "peer_port", ubt_far_end(port));
    put_fact(item, "width", best.width);
    put_real(item, "lane_gbps", best.lane_kbps > 0 ? best.lane_kbps / 1e6 : NAN);
    return item;
}

static void write_links(struct output *out, const struct ubt_fabric *fabric, bool details)
{
    static const struct column link_columns[] = {
        {"a", "PORT"},         {"b", "PEER"},          {"speed", "SPEED", IF_ANY},
        {"state", "", IF_ANY}, {"remark", "", IF_ANY}, {0}};
    static const struct column cable_columns[] = {
        {"node"}, {"port"}, {"peer_node"}, {"peer_port"}, {"width"}, {"lane_gbps"}, {0}};
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    g_autofree bool *listed = g_new0(bool, fabric->port_count);
    output_table(out, "nodes", NULL, NULL);
    for (unsigned i = 0; i < nodes->len && out->format == OUTPUT_JSON; i++)
        output_item(out, describe_node(nodes->pdata[i]));
    output_table(out, "links", NULL, out->format == OUTPUT_CSV ? cable_columns : link_columns);
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *node = nodes->pdata[i];
        for (const struct ubt_port *port = node->ports;
             port < END_OF(node->ports, node->port_count); port++) {
            if (!is_linked(port) || listed[ubt_port_index(port)])
                continue;
            listed[ubt_port_index(ubt_far_end(port))] = true;
            output_item(out, out->format == OUTPUT_CSV ? describe_cable(port)
                                                       : describe_link(port, details));
        }
    }
    output_remark(out, "%zu node%s, %zu link%s.", fabric->node_count, PLURAL(fabric->node_count),
                  out->items, PLURAL(out->items));
    size_t open_ends = count_open_ends(fabric);
    if (open_ends)
        output_remark(out, "%zu more port%s up, with no known far end.", open_ends,
                      open_ends == 1 ? " is" : "s are");
}

int run_topo(void *data, int argc, char **argv)
{
    struct context *context = data;
    unsigned format = BY_FILE_NAME;
    const char *path = NULL;
    bool every_node = false, details = false;
    const struct cli_option options[] = {
        {"format", 0, "FORMAT", "what to write, unless the file's ending says", .choice = &format,
         .choices = formats},
        {"output", 'o', "FILE", "write to this file", .text = &path, .file = CLI_OUTPUT},
        {"every-node", 0, NULL, "draw each node, and no boards or racks", .flag = &every_node},
        {"speeds", 0, NULL, "give each link's speed in JSON too, which takes longer",
         .flag = &details},
        {0},
    };
    if (!parse(context, options,
               "Examples:\n  ubctl topo -o fabric.svg\n  ubctl topo --format csv >cabling.csv\n  "
               "ubctl topo --format slurm -o /etc/slurm/topology.conf\n",
               argc, argv))
        return context->operands.status;
    if (!format && (context->settings.json || !path || !strrchr(path, '.') ||
                    !ubt_value_named(formats, strrchr(path, '.') + 1, &format)))
        format = context->settings.json ? AS_JSON : AS_TEXT;
    details |= format != AS_JSON && format != AS_SLURM;
    if (!scan(context, details ? UBT_PORT_DETAILS : 0))
        return EXIT_TROUBLE;

    struct draft draft;
    path = g_strcmp0(path, "-") == 0 ? NULL : path;
    FILE *file = path ? draft_begin(&draft) : stdout;
    int status = EXIT_TROUBLE;
    bool is_written = true;
    if (format == AS_DOT || format == AS_SVG || format == AS_SLURM) {
        if (format == AS_DOT)
            write_dot(file, context->fabric, every_node);
        else if (format == AS_SVG)
            is_written = write_svg(file, context->fabric, every_node);
        else
            is_written = write_slurm_topology(file, context->fabric);
        if (is_written)
            status = complain_of_gaps(context->fabric);
    } else {
        struct output out;
        output_begin(&out, file,
                     format == AS_JSON  ? OUTPUT_JSON
                     : format == AS_CSV ? OUTPUT_CSV
                                        : OUTPUT_TEXT);
        say_if_simulated(&out, context->fabric->simulated);
        write_links(&out, context->fabric, details);
        status = finish(context, &out);
    }
    return !path || draft_save(&draft, is_written ? path : NULL) ? status : EXIT_TROUBLE;
}

static size_t count_cables_between_switches(const struct ubt_fabric *fabric)
{
    size_t ends = 0;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        ends += is_linked(port) && ubt_is_switch(port->node) && ubt_is_switch(port->peer);
    return ends / 2;
}

static double time_of(const struct collective_cost *cost)
{
    return cost->pattern && !cost->left_out ? round(cost->time_ns) : NAN;
}

static void put_modelled_times(json_object *item, const struct collective_costs *costs,
                               uint64_t size)
{
    double all_reduce_ns = time_of(&costs->items[COSTED_ALL_REDUCE]);
    double all_to_all_ns = time_of(&costs->items[COSTED_ALL_TO_ALL]);
    bool is_modelled = !isnan(all_reduce_ns) || !isnan(all_to_all_ns);
    put_bool(item, "modelled", is_modelled);
    put_count_if(item, "size_bytes", is_modelled, size);
    put_real(item, "all_reduce_time_ns", all_reduce_ns);
    put_real(item, "all_to_all_time_ns", all_to_all_ns);
    put_count_if(item, "links_of_unknown_speed", is_modelled, costs->assumed_links);
}

int run_topo_stats(void *data, int argc, char **argv)
{
    static const struct column lines[] = {
        {"endpoints", "Endpoints"},
        {"switches", "Switches"},
        {"links", "Links"},
        {"cables", "Cables"},
        {"cables_between_switches", "  between switches", IF_ANY},
        {"ports_without_far_end", "Ports up with no known far end", IF_ANY},
        {"diameter_hops", "Diameter (hops)"},
        {"mean_path_hops", "Mean path (hops)"},
        {"disconnected_pairs", "Pairs not connected", IF_ANY},
        {"oversubscription", "Oversubscription", IF_KNOWN},
        {"mean_path_after_switch_failure_hops", "Mean path, one switch failed", IF_KNOWN},
        {"worst_path_after_switch_failure_hops", "  at worst", IF_KNOWN},
        {"worst_switch", "  which is", IF_KNOWN},
        {"most_pairs_cut_off", "  most pairs cut off", IF_ANY},
        {"sampled", "  from a sample", IF_ANY},
        {"size_bytes", "Modelled collectives of", IF_KNOWN},
        {"all_reduce_time_ns", "  all-reduce", IF_KNOWN},
        {"all_to_all_time_ns", "  all-to-all", IF_KNOWN},
        {"links_of_unknown_speed", "  links of unknown speed", IF_ANY},
        {0}};
    struct context *context = data;
    struct ubt_topology_stats stats;
    struct collective_costs costs = {0};
    uint64_t asked_size = 0;
    bool no_model = false;
    const struct cli_option options[] = {
        {"size", 's', "BYTES",
         "of the modelled all-reduce and all-to-all (32M), also on a large fabric",
         .size = &asked_size, .least = 1, .most = UBT_LARGEST_COLLECTIVE},
        {"no-model", 0, NULL, "leave their times out, which is quicker", .flag = &no_model},
        {0},
    };
    if (!parse(context, options,
               "Paths and modelled times go by the shortest paths between endpoints, whatever the "
               "routes.\n\nExample:\n  "
               "ubctl -S soft:zcube:n=4,levels=2 topo stats\n",
               argc, argv))
        return context->operands.status;
    if (!scan(context, UBT_PORT_DETAILS))
        return EXIT_TROUBLE;
    uint64_t size = asked_size ? asked_size : UBT_USUAL_COLLECTIVE_BYTES;
    if (ubt_topology_stats(context->fabric, &stats, &context->error) < 0 ||
        (!no_model && find_collective_times(context, size, asked_size > 0, &costs) < 0))
        return fail_with(&context->error);
    json_object *item = json_object_new_object();
    put_count(item, "nodes", context->fabric->node_count);
    put_count(item, "endpoints", stats.endpoints);
    put_count(item, "switches", stats.switches);
    put_count(item, "links", stats.links);
    size_t open_ends = count_open_ends(context->fabric);
    put_count(item, "cables", stats.links + open_ends);
    put_count(item, "cables_between_switches", count_cables_between_switches(context->fabric));
    put_count(item, "ports_without_far_end", open_ends);
    put_count_if(item, "diameter_hops", stats.diameter, stats.diameter);
    put_real(item, "mean_path_hops", stats.mean_path);
    put_count(item, "disconnected_pairs", stats.disconnected_pairs);
    put_real(item, "oversubscription", stats.oversubscription);
    put_real(item, "mean_path_after_switch_failure_hops", stats.mean_path_after_failure);
    put_real(item, "worst_path_after_switch_failure_hops", stats.worst_path_after_failure);
    put_text(item, "worst_switch", stats.worst_switch ? stats.worst_switch->name : NULL);
    put_count_if(item, "most_pairs_cut_off", stats.switches, stats.most_pairs_cut_off);
    put_bool(item, "sampled", stats.sampled);
    put_modelled_times(item, &costs, size);
    struct output out;
    begin(context, &out);
    output_members(&out, item, lines);
    for (size_t i = 0; i < COSTED_COLLECTIVES; i++)
        if (costs.items[i].left_out)
            output_remark(&out, "The time of %s is left out, as %s.%s", costs.items[i].pattern,
                          costs.items[i].left_out,
                          costs.items[i].would_take_long ? " --size asks for it." : "");
    return finish(context, &out);
}
