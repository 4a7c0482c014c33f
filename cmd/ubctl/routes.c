/* route and trace */
#include <ubtools/trace.h>

#include "base/util.h"
#include "ubctl/ubctl.h"

/* `cna` UBT_UNKNOWN is the default entry. Returns NULL for an empty one that is for no known node.
 */
static json_object *describe_entry(const struct ubt_node *node, const struct ubt_routes *routes,
                                   int64_t cna, const struct ubt_node *owner)
{
    const int64_t *entry =
        routes->entries + (cna < 0 ? 0 : (cna - routes->first_cna + 1) * routes->words);
    bool known = true;
    for (uint32_t i = 0; i < routes->words; i++)
        known &= entry[i] >= 0;
    if ((!known || ubt_next_route_port(routes, entry, 0) < 0) &&
        (cna < 0 || !owner || owner == node))
        return NULL;
    json_object *item = json_object_new_object();
    put_int_if(item, "cna", cna >= 0, cna);
    put_text(item, "destination", cna < 0 ? "default" : owner ? owner->name : NULL);
    put_count(item, "address", ubt_route_address(routes->words, cna));
    json_object *ports = known ? put_array(item, "ports") : put(item, "ports", NULL);
    json_object *next = put_array(item, "next");
    for (int port = 0; known && (port = ubt_next_route_port(routes, entry, port)) >= 0; port++) {
        const struct ubt_node *peer =
            (uint32_t)port < node->port_count ? node->ports[port].peer : NULL;
        json_object *last =
            length_of(next) ? json_object_array_get_idx(next, length_of(next) - 1) : NULL;
        append(ports, json_object_new_int(port));
        if (g_strcmp0(json_object_get_string(last), peer ? peer->name : "nowhere") != 0)
            append(next, json_object_new_string(peer ? peer->name : "nowhere"));
    }
    return item;
}

int run_route(void *data, int argc, char **argv)
{
    static const struct column columns[] = {{"cna", "CNA", AS_HEX},
                                            {"destination", "DESTINATION"},
                                            {"address", "OFFSET", AS_HEX},
                                            {"ports", "PORTS"},
                                            {"next", "NEXT"},
                                            {0}};
    struct context *context = data;
    if (!parse(context, NULL, "Examples:\n  ubctl route leaf0\n  ubctl route leaf0 host9\n", argc,
               argv))
        return context->operands.status;
    char **names = context->operands.values;
    const struct ubt_node *node = scan_for_operand(context, NULL);
    const struct ubt_node *only = node && names[1] ? find_target(context, names[1], NULL, 0) : NULL;
    if (!node || (names[1] && !only))
        return EXIT_TROUBLE;
    struct ubt_routes routes;
    struct ubt_config_reader reader = ubt_config_reader(context->source, node);
    int read = ubt_routes_read(&reader, only ? (uint32_t)ubt_number(&only->values, UBT_CNA) : 0,
                               only ? 1 : UINT32_MAX, &routes, &context->error);
    if (read == 0 && (!routes.known || !routes.supported))
        read = ubt_fail(&context->error, UBT_ERR_UNSUPPORTED,
                        routes.known ? "%s has no route table"
                                     : "the route table of %s is not known to this source",
                        node->name);
    if (read < 0) {
        ubt_routes_free(&routes);
        return fail_with(&context->error);
    }

    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (size_t i = context->fabric->node_count; i--;)
        g_hash_table_insert(
            owners, GINT_TO_POINTER(ubt_number(&context->fabric->nodes[i]->values, UBT_CNA)),
            context->fabric->nodes[i]);
    struct output out;
    json_object *head = json_object_new_object();
    put_text(head, "node", node->name);
    put_count(head, "max_index", routes.max_index);
    put_bool(head, "exact_routes", routes.exact);
    begin(context, &out);
    output_members(&out, head, NULL);
    if (!routes.exact)
        output_remark(&out, "Exact routes are off, so only the default entry counts.");
    output_table(&out, "routes", NULL, columns);
    for (int64_t i = UBT_UNKNOWN; i < (int64_t)routes.count; i++) {
        int64_t cna = i < 0 ? i : routes.first_cna + i;
        json_object *item =
            describe_entry(node, &routes, cna, g_hash_table_lookup(owners, GINT_TO_POINTER(cna)));
        if (item)
            output_item(&out, item);
    }
    ubt_routes_free(&routes);
    /* The table was read, and what the scan lacks does not change it. */
    context->harmless_gaps = context->fabric->gap_count;
    return finish(context, &out);
}

static const char *describe_traffic(const struct ubt_path *path)
{
    if (!path->is_steered)
        return "unsprayed";
    return path->is_sprayed_only ? "sprayed" : "any";
}

/* Packets that follow the tables stay on lane 0. */
static void put_steering(json_object *item, const struct ubt_path *path)
{
    json_object *lanes = put_array(item, "virtual_lanes");
    for (size_t i = 0; i < path->hops; i++)
        append(lanes, json_object_new_int(path->is_steered ? path->virtual_lanes[i] : 0));
    put_text(item, "traffic", describe_traffic(path));
    put_real(item, "sprayed_percent", 100 * path->share);
}

static json_object *describe_path(const struct ubt_trace *trace, const struct ubt_path *path)
{
    size_t size = (path->hops + 1) * (UBT_PORT_TEXT + 3);
    g_autofree char *buffer = g_malloc(size);
    struct ubt_text text = ubt_text_on(buffer, size);
    ubt_text_path(&text, path);
    json_object *item = json_object_new_object();
    put_text(item, "result", ubt_name_of(ubt_path_end_names(), path->end));
    put_count(item, "hops", path->hops);
    json_object *ports = put_array(item, "ports");
    for (size_t i = 0; i < path->hops; i++)
        append(ports, port_name(path->ports[i]));
    put_text(item, "ends_at", path->last ? path->last->name : NULL);
    put_text(item, "path", buffer);
    if (trace->has_steered_paths)
        put_steering(item, path);
    return item;
}

int run_trace(void *data, int argc, char **argv)
{
    static const struct column columns[] = {{"result", "RESULT"},
                                            {"hops", "HOPS"},
                                            {"traffic", "TRAFFIC", IF_ANY},
                                            {"sprayed_percent", "SPRAYED%", IF_ANY},
                                            {"virtual_lanes", "VLS", IF_ANY},
                                            {"path", "PATH"},
                                            {0}};
    struct context *context = data;
    uint64_t most = 256;
    const struct cli_option options[] = {{"max-paths", 0, "N",
                                          "list this many of the paths that arrive (256)",
                                          .number = &most, .most = 1000000},
                                         {0}};
    if (!parse(context, options,
               "Example:\n  ubctl trace host0 host9\n\nExit status: 0 every path arrives, 1 one "
               "loops or ends in a black hole, 2 could not tell.\n",
               argc, argv))
        return context->operands.status;
    const struct ubt_node *from = scan_for_operand(context, NULL);
    const struct ubt_node *to =
        from ? find_target(context, context->operands.values[1], NULL, 0) : NULL;
    struct ubt_trace trace;
    if (!to)
        return EXIT_TROUBLE;
    /* Sprayed packets are split by the links' rates. */
    if (ubt_has(&from->values, UBT_ALL_PATH_LANES) &&
        ubt_survey(context->source, context->fabric, NULL, UBT_PORT_DETAILS, &context->error) < 0)
        return fail_with(&context->error);
    if (ubt_trace_all_paths(context->source, context->fabric, from, to, most, &trace,
                            &context->error) < 0) {
        ubt_trace_free(&trace);
        return fail_with(&context->error);
    }
    struct output out;
    size_t ends[UBT_PATH_UNKNOWN + 1] = {0};
    begin(context, &out);
    output_table(&out, "paths", NULL, columns);
    for (size_t i = 0; i < trace.count; i++) {
        ends[trace.paths[i].end]++;
        output_item(&out, describe_path(&trace, &trace.paths[i]));
    }
    json_object *sums = json_object_new_object();
    put_real(sums, "arriving", trace.arriving);
    if (trace.has_uncounted_paths)
        put_bool(sums, "more_uncounted", true);
    put_count(sums, "loops", ends[UBT_LOOPS]);
    put_count(sums, "black_holes", ends[UBT_NO_ROUTE] + ends[UBT_DEAD_PORT]);
    output_members(&out, sums, NULL);
    if (trace.arriving > (double)ends[UBT_ARRIVES])
        output_remark(&out, "%s%.0f paths arrive; --max-paths lists more.",
                      trace.has_uncounted_paths ? "At least " : "", trace.arriving);
    ubt_trace_free(&trace);
    finish(context, &out);
    return ends[UBT_LOOPS] || ends[UBT_NO_ROUTE] || ends[UBT_DEAD_PORT] ? EXIT_AT_FAULT
           : ends[UBT_PATH_UNKNOWN]                                     ? EXIT_TROUBLE
                                                                        : EXIT_FINE;
}
