#include "common/complete.h"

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

void offer_targets(struct completion *completion, const struct ubt_fabric *fabric, bool nodes,
                   bool ports)
{
    for (size_t i = 0; fabric && i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        bool at_ports = g_str_has_prefix(completion->begun, node->name) &&
                        completion->begun[strlen(node->name)] == ':';
        if (!at_ports)
            offer(completion, nodes ? "%s" : "%s:", node->name);
        for (uint32_t k = 0; at_ports && ports && k < node->port_count; k++)
            offer(completion, "%s:%u", node->name, k);
    }
}
