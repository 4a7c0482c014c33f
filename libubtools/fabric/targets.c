/* The nodes and ports that a host list names. */
#include "base/array.h"
#include "fabric/machines.h"

#include <stdio.h>

struct search {
    const struct ubt_fabric *fabric;
    struct table machines;
    bool *is_listed; /* for each node, and then for each port */
    struct ubt_targets *targets;
    struct ubt_error *error;
};

static int add_target(struct search *search, struct ubt_node *node, struct ubt_port *port)
{
    size_t place = port ? search->fabric->node_count + ubt_port_index(port) : node->index;
    if (search->is_listed[place])
        return 0;
    search->is_listed[place] = true;
    struct ubt_target *target = PUSH(search->targets->items, search->targets->count);
    if (!target)
        return ubt_fail_memory(search->error);
    *target = (struct ubt_target){.node = node, .port = port};
    return 0;
}

/* Adds a machine's nodes, or that port of each which has it. Returns how many, or -1. */
static int add_machine(struct search *search, const struct machine *machine, const char *label)
{
    int count = 0;
    for (size_t i = 0; i < machine->node_count; i++) {
        struct ubt_node *node = search->fabric->nodes[machine->nodes[i]];
        struct ubt_port *port = label ? ubt_find_port(node, label) : NULL;
        if (label && !port)
            continue;
        if (add_target(search, node, port) < 0)
            return -1;
        count++;
    }
    return count;
}

static int add_name(struct search *search, const char *text)
{
    char name[UBT_PORT_TEXT];
    const char *colon = strrchr(text, ':');
    const char *label = colon ? colon + 1 : NULL;
    snprintf(name, sizeof name, "%.*s", (int)(colon ? (size_t)(colon - text) : strlen(text)), text);
    struct ubt_node *node = ubt_node_by_name(search->fabric, name);
    struct ubt_port *port = node && label ? ubt_find_port(node, label) : NULL;
    if (node && (port || !label))
        return add_target(search, node, port);
    const struct machine *machine = node ? NULL : find_machine(&search->machines, name);
    int count = machine ? add_machine(search, machine, label) : 0;
    if (count)
        return MIN(count, 0);
    node = ubt_find_target(search->fabric, text, &port, search->error);
    return node ? add_target(search, node, port) : -1;
}

static int add_list(struct search *search, const char *text)
{
    /* A name from a name map may have a space, a comma or a bracket. */
    struct ubt_port *port;
    struct ubt_node *node = ubt_find_target(search->fabric, text, &port, NULL);
    if (node)
        return add_target(search, node, port);
    struct ubt_hostlist list = {0};
    int status = ubt_expand_hostlist(text, &list, search->error);
    if (status == 0)
        status = index_machines(&search->machines, search->fabric, search->error);
    for (size_t i = 0; i < list.count && status == 0; i++)
        status = add_name(search, list.names[i]);
    ubt_hostlist_free(&list);
    return status;
}

int ubt_find_targets(const struct ubt_fabric *fabric, const char *text, struct ubt_targets *targets,
                     struct ubt_error *error)
{
    struct search search = {
        .fabric = fabric,
        .is_listed = calloc(fabric->node_count + fabric->port_count + 1, sizeof(bool)),
        .targets = targets,
        .error = error,
    };
    *targets = (struct ubt_targets){0};
    int status = search.is_listed ? add_list(&search, text) : ubt_fail_memory(error);
    free_machines(&search.machines);
    free(search.is_listed);
    if (status < 0) {
        free(targets->items);
        *targets = (struct ubt_targets){0};
    }
    return status;
}
