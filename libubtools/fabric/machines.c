#include "fabric/machines.h"

#include "base/array.h"
#include "fabric/index.h"

#include <ctype.h>

/* The length of "node7" in "node7.example.org". An IP address stays whole. */
static size_t without_domain(const char *name)
{
    size_t length = strcspn(name, ".");
    return name[length] && isalpha((unsigned char)name[length + 1]) ? length : strlen(name);
}

/* The length of "node7" in "node7-npu3". Any other name stays whole. */
static size_t without_device(const char *name)
{
    const char *dash = strrchr(name, '-');
    if (dash && !strncasecmp(dash, "-npu", 4) && dash[4] &&
        !dash[4 + strspn(dash + 4, "0123456789")])
        return (size_t)(dash - name);
    return strlen(name);
}

/* Returns a text that starts with the machine's name. */
static const char *machine_of(const struct ubt_node *node, size_t *length)
{
    const char *host = ubt_string(&node->values, UBT_HOST);
    if (host) {
        *length = without_domain(host);
        return host;
    }
    *length = MIN(without_device(node->name), without_domain(node->name));
    return node->name;
}

bool ubt_machine_name(const struct ubt_node *node, char name[UBT_MAX_NAME])
{
    size_t length;
    const char *start = machine_of(node, &length);
    *name = '\0';
    if ((start == node->name && !node->named) || length >= UBT_MAX_NAME ||
        !isalnum((unsigned char)*start))
        return false;
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)start[i]) && !strchr("-_.", start[i]))
            return false;
    *(char *)mempcpy(name, start, length) = '\0';
    return true;
}

static struct machine *look_up(const struct table *machines, const char *name, size_t length)
{
    char key[UBT_MAX_NAME] = "";
    length = MIN(length, sizeof key);
    return table_find(machines, fold_case(key, name, length), length);
}

static bool add_node(struct table *machines, const struct ubt_node *node, const char *name,
                     size_t length)
{
    char key[UBT_MAX_NAME] = "";
    length = MIN(length, sizeof key);
    struct machine *machine = look_up(machines, name, length);
    if (!machine)
        machine =
            table_new_entry(machines, sizeof *machine + length, offsetof(struct machine, name),
                            fold_case(key, name, length), length);
    if (!machine)
        return false;
    if (machine->node_count && machine->nodes[machine->node_count - 1] == node->index)
        return true;
    uint32_t *slot = PUSH(machine->nodes, machine->node_count);
    if (slot)
        *slot = node->index;
    return slot;
}

int index_machines(struct table *machines, const struct ubt_fabric *fabric, struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        size_t length;
        const char *machine = machine_of(node, &length);
        if (!add_node(machines, node, node->name, strlen(node->name)) ||
            !add_node(machines, node, machine, length))
            return ubt_fail_memory(error);
    }
    return 0;
}

static void free_machine(void *entry)
{
    free(((struct machine *)entry)->nodes);
    free(entry);
}

void free_machines(struct table *machines)
{
    table_clear(machines, free_machine);
}

const struct machine *find_machine(const struct table *machines, const char *name)
{
    const struct machine *machine = look_up(machines, name, strlen(name));
    return machine ? machine : look_up(machines, name, without_domain(name));
}
