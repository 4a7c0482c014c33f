/* Which of a plan's nodes a host is. */
#include "cluster/cluster.h"
#include "fabric/machines.h"

int index_planned_hosts(struct ubt_cluster *cluster, struct ubt_error *error)
{
    return index_machines(&cluster->planned_hosts, cluster->plan, error);
}

void free_planned_hosts(struct ubt_cluster *cluster)
{
    free_machines(&cluster->planned_hosts);
}

void place_host(const struct ubt_cluster *cluster, struct host *host)
{
    const struct machine *planned = find_machine(&cluster->planned_hosts, host->name);
    if (!planned && host->machine_name)
        planned = find_machine(&cluster->planned_hosts, host->machine_name);
    if (planned) {
        host->nodes = planned->nodes;
        host->node_count = planned->node_count;
    }
}
