/* The nodes and ports that a command line names. */
#include "ubctl/ubctl.h"

static void complain_of_name(const struct context *context, const char *text)
{
    g_autofree char *name = g_strndup(text, strcspn(text, ":"));
    struct suggestion suggestion = {.typed = name};
    bool is_misspelt = !strpbrk(name, "[,") && !ubt_node_by_name(context->fabric, name);
    for (size_t i = 0; is_misspelt && i < context->fabric->node_count; i++)
        suggest(&suggestion, context->fabric->nodes[i]->name);
    complain("%s%s", context->error.message, suggestion.text);
}

static int survey_target(struct context *context, struct ubt_target target, unsigned details)
{
    struct ubt_node *node = target.node;
    int status = ubt_survey(context->source, context->fabric, node, details, &context->error);
    for (uint32_t i = 0; i < node->port_count && status == 0 && details & UBT_PORT_DETAILS; i++) {
        struct ubt_port *far = ubt_far_end(&node->ports[i]);
        if (far && (!target.port || target.port->number == i) &&
            ubt_number(&far->values, UBT_MAX_WIDTH) < 0)
            status = ubt_survey(context->source, context->fabric, far->node, UBT_PORT_DETAILS,
                                &context->error);
    }
    return status;
}

bool survey_targets(struct context *context, const GArray *targets, unsigned details)
{
    /* A second reading of a node's counters would take the place of the one before. */
    g_autofree bool *is_read = g_new0(bool, context->fabric->node_count + 1);
    for (unsigned i = 0; i < targets->len && details; i++) {
        struct ubt_target target = TARGET_AT(targets, i);
        if (is_read[target.node->index])
            continue;
        is_read[target.node->index] = true;
        if (targets->len > 1)
            target.port = NULL;
        if (survey_target(context, target, details) < 0) {
            fail_with(&context->error);
            return false;
        }
    }
    return true;
}

GArray *find_targets(struct context *context, const char *text)
{
    struct ubt_targets found;
    if (strcasestr(text, "eid:") &&
        ubt_survey(context->source, context->fabric, NULL, UBT_NODE_DETAILS, &context->error) < 0) {
        fail_with(&context->error);
        return NULL;
    }
    if (ubt_find_targets(context->fabric, text, &found, &context->error) < 0) {
        complain_of_name(context, text);
        return NULL;
    }
    GArray *targets = g_array_new(false, false, sizeof *found.items);
    g_array_append_vals(targets, found.items, (unsigned)found.count);
    free(found.items);
    return targets;
}

GArray *scan_for_targets(struct context *context, unsigned details)
{
    const char *text = context->operands.values[0];
    if (!scan(context, text ? 0 : details))
        return NULL;
    if (text) {
        g_autoptr(GArray) targets = find_targets(context, text);
        return targets && survey_targets(context, targets, details) ? g_steal_pointer(&targets)
                                                                    : NULL;
    }
    g_autoptr(GPtrArray) nodes = sorted_nodes(context->fabric);
    GArray *all = g_array_new(false, false, sizeof(struct ubt_target));
    for (unsigned i = 0; i < nodes->len; i++)
        g_array_append_vals(all, &(struct ubt_target){.node = nodes->pdata[i]}, 1);
    return all;
}

GPtrArray *ports_of_targets(const GArray *targets)
{
    GPtrArray *ports = g_ptr_array_new();
    for (unsigned i = 0; i < targets->len; i++) {
        struct ubt_target target = TARGET_AT(targets, i);
        if (target.port)
            g_ptr_array_add(ports, target.port);
        for (uint32_t k = 0; !target.port && k < target.node->port_count; k++)
            g_ptr_array_add(ports, &target.node->ports[k]);
    }
    return ports;
}

struct ubt_port *only_port(const GArray *targets)
{
    return targets->len == 1 ? TARGET_AT(targets, 0).port : NULL;
}

struct ubt_node *find_target(struct context *context, const char *text, struct ubt_port **port,
                             unsigned details)
{
    g_autoptr(GArray) targets = find_targets(context, text);
    if (!targets)
        return NULL;
    if (targets->len > 1) {
        complain("expected one %s here, and %s stands for %u", port ? "node or port" : "node", text,
                 targets->len);
        return NULL;
    }
    if (only_port(targets) && !port) {
        complain("expected a node, not the port %s", text);
        return NULL;
    }
    if (port)
        *port = only_port(targets);
    return survey_targets(context, targets, details) ? TARGET_AT(targets, 0).node : NULL;
}

/* Names, since each turn has a scan of its own. */
static bool plan_turns(struct context *context)
{
    g_autoptr(GArray) targets = find_targets(context, context->operands.values[0]);
    for (unsigned i = 0; targets && targets->len > 1 && i < targets->len; i++) {
        struct ubt_target target = TARGET_AT(targets, i);
        g_queue_push_tail(&context->turns,
                          g_strdup(target.port ? PORT_NAME(target.port) : target.node->name));
    }
    return targets;
}

struct ubt_node *scan_for_operand(struct context *context, struct ubt_port **port)
{
    if (!scan(context, 0) || (g_queue_is_empty(&context->turns) && !plan_turns(context)))
        return NULL;
    g_autofree char *name = g_queue_pop_head(&context->turns);
    if (name && !context->settings.json) {
        g_autofree char *safe = printable(name);
        printf("== %s\n", safe);
    }
    return find_target(context, name ? name : context->operands.values[0], port, 0);
}
