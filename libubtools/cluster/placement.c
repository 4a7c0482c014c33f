/* Which of a plan's nodes a host is. */
#include "base/array.h"
#include "cluster/cluster.h"

#include <ctype.h>

struct planned_host {
    struct table_entry entry;
    uint32_t *nodes;
    size_t node_count;
    char name[]; /* in lower case */
};

/* Returns the length, which is `length` at most. */
static size_t lower_case(const char *name, size_t length, char lower[UBT_MAX_NAME])
{
    length = MIN(length, UBT_MAX_NAME);
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    return length;
}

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

static bool add_node(struct ubt_cluster *cluster, const struct ubt_node *node, size_t length)
{
    char name[UBT_MAX_NAME];
    length = lower_case(node->name, length, name);
    struct planned_host *host = table_find(&cluster->planned_hosts, name, length);
    if (!host)
        host = table_new_entry(&cluster->planned_hosts, sizeof *host + length,
                               offsetof(struct planned_host, name), name, length);
    if (!host || !PUSH(host->nodes, host->node_count))
        return false;
    host->nodes[host->node_count - 1] = node->index;
    return true;
}

int index_planned_hosts(struct ubt_cluster *cluster, struct ubt_error *error)
{
    for (size_t i = 0; i < cluster->plan->node_count; i++) {
        const struct ubt_node *node = cluster->plan->nodes[i];
        size_t whole = strlen(node->name);
        size_t machine = MIN(without_device(node->name), without_domain(node->name));
        if (!add_node(cluster, node, whole) ||
            (machine < whole && !add_node(cluster, node, machine)))
            return ubt_fail_memory(error);
    }
    return 0;
}

static void free_planned_host(void *entry)
{
    free(((struct planned_host *)entry)->nodes);
    free(entry);
}

void free_planned_hosts(struct ubt_cluster *cluster)
{
    table_clear(&cluster->planned_hosts, free_planned_host);
}

static const struct planned_host *find_host(const struct ubt_cluster *cluster, const char *name)
{
    char lower[UBT_MAX_NAME];
    size_t length = lower_case(name, strlen(name), lower);
    const struct planned_host *host = table_find(&cluster->planned_hosts, lower, length);
    if (host)
        return host;
    return table_find(&cluster->planned_hosts, lower, MIN(length, without_domain(name)));
}

void place_host(const struct ubt_cluster *cluster, struct host *host)
{
    const struct planned_host *planned = find_host(cluster, host->name);
    if (!planned && host->machine_name)
        planned = find_host(cluster, host->machine_name);
    if (planned) {
        host->nodes = planned->nodes;
        host->node_count = planned->node_count;
    }
}
