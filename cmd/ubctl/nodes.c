/* list and show */
#include "ubctl/ids.h"
#include "ubctl/ubctl.h"

json_object *describe_node(const struct ubt_node *node)
{
    json_object *item = json_object_new_object();
    size_t ports = 0;
    size_t up = 0;
    for (uint32_t i = 0; i < node->port_count; i++) {
        ports += ubt_is_port(&node->ports[i]);
        up += node->ports[i].state == UBT_PORT_UP;
    }
    bool ports_known = node->presence == UBT_OBSERVED &&
                       (ports || ubt_number(&node->values, UBT_ENTITY_INDEX) > 0);
    put_text(item, "name", node->name);
    put_guid(item, "guid", node->guid);
    put_text(item, "type",
             ubt_is_switch(node)                               ? "switch"
             : ubt_number(&node->values, UBT_ENTITY_INDEX) > 0 ? "entity"
                                                               : "endpoint");
    put_text(item, "state", ubt_name_of(ubt_presence_names(), node->presence));
    put_fact(item, "cna", ubt_number(&node->values, UBT_CNA));
    if (ubt_has(&node->values, UBT_RANK))
        put_fact(item, "rank", ubt_number(&node->values, UBT_RANK));
    put_count_if(item, "port_count", ports_known, ports);
    put_count_if(item, "ports_up", ports_known, up);
    return item;
}

static json_object *describe_fully(const struct ubt_node *node, GHashTable *ids)
{
    json_object *item = describe_node(node);
    put_measurements(item, UBT_OF_NODE, &node->values);
    put_product(item, ids, node);
    return item;
}

#define IDS_OPTION(path)                                                                           \
    {                                                                                              \
        "ids", 0, "FILE", "take vendor and class names from this ub.ids", .text = (path)           \
    }

int run_list(void *data, int argc, char **argv)
{
    struct context *context = data;
    const char *ids_path = NULL;
    const struct cli_option options[] = {IDS_OPTION(&ids_path), {0}};
    if (!parse(context, options, "Example:\n  ubctl -S soft:ubmesh:rack list\n", argc, argv))
        return context->operands.status;
    g_autoptr(GHashTable) ids = load_ids(ids_path);
    g_autoptr(GArray) targets = ids ? scan_for_targets(context, UBT_NODE_DETAILS) : NULL;
    if (!targets)
        return EXIT_TROUBLE;

    bool any_named = false;
    bool all_observed = true;
    for (unsigned i = 0; i < targets->len; i++) {
        const struct ubt_node *node = TARGET_AT(targets, i).node;
        if (TARGET_AT(targets, i).port)
            return cli_misuse("ubctl list", "expected nodes, not ports");
        any_named |= node->named;
        all_observed &= node->presence == UBT_OBSERVED;
    }
    const struct column columns[] = {{"name", "NAME", any_named ? 0 : HIDDEN},
                                     {"guid", "GUID", IF_ANY},
                                     {"entity_number", "ENTITY", IF_ANY | AS_HEX},
                                     {"rank", "RANK", IF_KNOWN},
                                     {"type", "TYPE"},
                                     {"cna", "CNA", IF_ANY | AS_HEX},
                                     {"eid", "EID", IF_ANY | AS_HEX},
                                     {"ports_up", "UP"},
                                     {"port_count", "PORTS"},
                                     {"state", "STATE", all_observed ? HIDDEN : 0},
                                     {"host", "HOST", IF_ANY},
                                     {"urma_devices", "URMA", IF_ANY},
                                     {"class", "CLASS", IF_ANY},
                                     {"device", "DEVICE", IF_ANY},
                                     {0}};
    struct output out;
    begin(context, &out);
    output_table(&out, "nodes", NULL, columns);
    for (unsigned i = 0; i < targets->len; i++)
        output_item(&out, describe_fully(TARGET_AT(targets, i).node, ids));
    return finish(context, &out);
}

int run_show(void *data, int argc, char **argv)
{
    static const struct column lines[] = {
        {"name", "Name"},
        {"guid", "GUID"},
        {"type", "Type"},
        {"state", "State"},
        {"class", "Class", IF_ANY},
        {"vendor", "Vendor", IF_ANY},
        {"device", "Device", IF_ANY},
        {"cna", "CNA", AS_HEX},
        {"eid", "EID", AS_HEX},
        {"upi", "UPI", AS_HEX},
        {"mtu_bytes", "MTU"},
        {"firmware", "Firmware"},
        {"entities", "Entities", IF_ANY},
        {"entity_index", "Entity index", IF_ANY},
        {"entity_number", "Entity number", IF_ANY | AS_HEX},
        {"primary_entity_number", "Its Entity 0", IF_ANY | AS_HEX},
        {"instance_eid", "Bus instance", IF_ANY | AS_HEX},
        {"host", "Host", IF_ANY},
        {"local_id", "Local id", IF_KNOWN},
        {"rank", "Rank", IF_KNOWN},
        {"address", "Address", IF_KNOWN},
        {"driver", "Driver", IF_ANY},
        {"driver_version", "Driver version", IF_ANY},
        {"urma_devices", "URMA devices", IF_ANY},
        {"eids", "EIDs", IF_ANY},
        {"errors", "Errors seen", IF_ANY},
        {0}};
    struct context *context = data;
    const char *ids_path = NULL;
    const struct cli_option options[] = {IDS_OPTION(&ids_path), {0}};
    if (!parse(context, options, "Example:\n  ubctl -S soft:mesh:4x4 show npu5\n", argc, argv))
        return context->operands.status;
    g_autoptr(GHashTable) ids = load_ids(ids_path);
    struct ubt_target target = {.node = ids ? scan_for_operand(context, NULL) : NULL};
    const struct ubt_node *node = target.node;
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof target);
    g_array_append_val(targets, target);
    if (!node || !survey_targets(context, targets, UBT_NODE_DETAILS | UBT_PORT_DETAILS))
        return EXIT_TROUBLE;

    char errors[1024];
    struct ubt_text text = UBT_TEXT(errors);
    ubt_text_error_flags(&text, (uint32_t)MAX(ubt_number(&node->values, UBT_DEVICE_ERRORS), 0));
    json_object *item = describe_fully(node, ids);
    put_text(item, "errors", ubt_number(&node->values, UBT_DEVICE_ERRORS) < 0 ? NULL : errors);
    struct output out;
    begin(context, &out);
    output_record(&out, "node", NULL, item, lines);
    write_ports(&out, node);
    return finish(context, &out);
}
