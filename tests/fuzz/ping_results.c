/* Input: a ping_result_*.csv of MindCluster. It is judged without a plan, and with one. */
#include "support/fuzz.h"

#include <ubtools/suspects.h>
#include <ubtools/topology.h>

/* Whatever the file, each bad pair belongs to a suspect, and each suspect names something. */
static void judge(const char *path, const struct ubt_fabric *plan)
{
    struct ubt_suspects suspects = {0};
    struct ubt_cluster *cluster = ubt_cluster_new(plan, 0, NULL);
    if (ubt_read_ping_results(cluster, path, NULL) == 0) {
        if (ubt_find_suspects(cluster, &suspects, NULL) < 0)
            abort();
        size_t explained = 0;
        for (size_t i = 0; i < suspects.count; i++) {
            explained += suspects.items[i].bad_pairs;
            if (suspects.items[i].node_count + suspects.items[i].link_count == 0)
                abort();
        }
        if (explained < suspects.bad.count || suspects.cleared_pairs > 0)
            abort();
    }
    ubt_suspects_free(&suspects);
    ubt_cluster_free(cluster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = put_file("ping_result_0.csv", data, size);
    struct ubt_fabric *plan = ubt_topology_load("clos:leaves=3,spines=2,hosts=2", NULL);
    judge(path, NULL);
    judge(path, plan);
    ubt_fabric_free(plan);
    return 0;
}
