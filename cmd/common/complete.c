#include "common/complete.h"
#include "fabric/port_text.h"

#include <ubtools/health.h>

void offer(struct completion *completion, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *word = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* A name that a shell would take apart, or a terminal obey, is better typed by hand. */
    for (const char *at = word; *at; at++)
        if (!(*at & 0x80) && !g_ascii_isalnum(*at) && !strchr("-_.:,=@+/[]", *at))
            return;
    if (g_str_has_prefix(word, completion->begun))
        g_ptr_array_add(completion->offers, g_steal_pointer(&word));
}

/* Nodes, and a node's ports once its name and a colon are there. */
static void offer_targets(struct completion *completion, bool nodes, bool ports)
{
    const struct ubt_fabric *fabric = completion->fabric();
    for (size_t i = 0; fabric && i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        bool at_ports = g_str_has_prefix(completion->begun, node->name) &&
                        completion->begun[strlen(node->name)] == ':';
        if (!at_ports)
            offer(completion, nodes ? "%s" : "%s:", node->name);
        for (uint32_t k = 0; at_ports && ports && k < node->port_count; k++)
            offer(completion, "%s", PORT_NAME(&node->ports[k]));
    }
}

static void offer_registers(struct completion *completion, const char *target, bool slices)
{
    const struct ubt_fabric *fabric = completion->fabric();
    struct ubt_port *port = NULL;
    bool of_port = fabric && ubt_find_target(fabric, target, &port, NULL)
                       ? port != NULL
                       : strchr(target, ':') != NULL;
    bool dotted = strchr(completion->begun, '.');
    size_t count;
    for (const struct ubt_slice *slice = ubt_slices(&count); count--; slice++) {
        if ((slice->group == UBT_GROUP_PORT) != of_port)
            continue;
        if (slices)
            offer(completion, "%s", slice->name);
        for (const struct ubt_bits *field = slice->fields;
             !slices && field < slice->fields + slice->field_count; field++) {
            offer(completion, "%s", field->reg);
            offer(completion, "%s", field->name);
            if (dotted) {
                offer(completion, "%s.%s", field->reg, field->name);
                offer(completion, "%s.%s.%s", slice->name, field->reg, field->name);
            }
        }
    }
}

static void offer_fields(struct completion *completion)
{
    size_t count;
    for (const struct ubt_field *field = ubt_fields(&count); count--; field++) {
        char name[UBT_FIELD_NAME_TEXT];
        struct ubt_text text = UBT_TEXT(name);
        ubt_text_field_name(&text, field);
        offer(completion, "%s", name);
    }
}

void offer_value(struct completion *completion, const char *placeholder, const char *first)
{
    static const char *const words[][2] = {
        {"SOURCE", "hw soft soft:"},
        {"TOPOLOGY", "mesh: torus: clos: fattree: rail: zcube: bcube: dragonfly: atlas:950 "
                     "layers: ubmesh:rack ubmesh:pod ubmesh:superpod"},
        {"PATTERN", "uniform all-reduce all-to-all incast none"},
        {"FAULT", "down up clear stuck flap= width= rate= ber= loss= delay= swap= dead silent "
                  "ramp= rx-power= tx-power= module= route= firmware= guid="},
        {"FIELD", "frame.number frame.time_epoch frame.time_relative frame.len"},
    };
    bool of_nodes = g_regex_match_simple("NODE|FROM|^TO$|TARGET|DESTINATION", placeholder, 0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_auto(GStrv) list = g_strsplit(words[i][1], " ", -1);
        bool is_shape = strcmp(placeholder, "SOURCE") == 0 &&
                        strcmp(words[i][0], "TOPOLOGY") == 0 &&
                        g_str_has_prefix(completion->begun, "soft:");
        for (char **word = list; *word && (is_shape || strstr(placeholder, words[i][0])); word++)
            offer(completion, "%s%s", is_shape ? "soft:" : "", *word);
    }
    if (of_nodes || strstr(placeholder, "PORT"))
        offer_targets(completion, of_nodes, strstr(placeholder, "PORT"));
    if (first && (strstr(placeholder, "REGISTER") || strstr(placeholder, "SLICE")))
        offer_registers(completion, first, strstr(placeholder, "SLICE"));
    if (strstr(placeholder, "FIELD") || strstr(placeholder, "CONDITION"))
        offer_fields(completion);
    for (const struct ubt_value_name *check = ubt_check_names();
         check->name && strstr(placeholder, "CHECK"); check++)
        offer(completion, "%s", check->name);
}

void offer_operand(struct completion *completion, const char *placeholders, char **words, int count)
{
    g_auto(GStrv) list = g_strsplit(placeholders, " ", -1);
    offer_value(completion, list[MIN((unsigned)count, g_strv_length(list) - 1)],
                count ? words[0] : NULL);
}
