/*
 * Routes that must not deadlock are not always the shortest. So a link that is blamed already also
 * explains the odd bad pair that would cross it by a path one hop longer. A Clos has no such paths.
 */
#include "cluster/blame.h"

#include <stdlib.h>

/* What a group explains so far. */
struct explained {
    size_t pairs;
    unsigned symptoms;
};

/* `near` and `far` have each host's hops from the two ends of a link. */
static bool is_a_hop_off(const struct pair *pair, const uint32_t *near, const uint32_t *far)
{
    uint64_t one_way = (uint64_t)near[pair->from] + far[pair->target];
    uint64_t other_way = (uint64_t)far[pair->from] + near[pair->target];
    return pair->hops > 0 && MIN(one_way, other_way) == pair->hops;
}

static void blame_link(struct blame *blame, uint32_t group, uint32_t link, unsigned symptoms,
                       uint32_t *hops)
{
    uint32_t *near = hops, *far = hops + blame->cluster->host_count;
    measure_from_link(blame->paths, link, 0, near);
    measure_from_link(blame->paths, link, 1, far);
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        struct row_blame *row = &blame->rows[i];
        if (!is_unexplained(row) || !(row->symptoms & symptoms) ||
            !is_a_hop_off(blame->groups.rows[i].pair, near, far))
            continue;
        row->causes[row->cause_count++] = (struct cause){.group = group, .symptoms = row->symptoms};
        row->took_detour = true;
    }
}

static void blame_links(struct blame *blame, struct explained *explained, uint32_t *hops)
{
    const struct groups *groups = &blame->groups;
    size_t unexplained = 0;
    for (size_t i = 0; i < groups->row_count; i++) {
        const struct row_blame *row = &blame->rows[i];
        unexplained += is_unexplained(row);
        for (size_t j = 0; j < row->cause_count; j++) {
            explained[row->causes[j].group].pairs++;
            explained[row->causes[j].group].symptoms |= row->causes[j].symptoms;
        }
    }
    uint32_t first_link = number_parts(blame->cluster).links;
    for (uint32_t i = FIRST_GROUP_OF_PARTS; i < groups->count && unexplained > 0; i++) {
        uint32_t part = groups->parts[groups->items[i].first_part];
        if (part >= first_link && explained[i].pairs >= unexplained)
            blame_link(blame, i, part, explained[i].symptoms, hops);
    }
}

int blame_detours(struct blame *blame, struct ubt_error *error)
{
    struct explained *explained = calloc(blame->groups.count, sizeof *explained);
    uint32_t *hops = calloc(2 * blame->cluster->host_count, sizeof *hops);
    bool has_memory = explained && hops;
    if (has_memory)
        blame_links(blame, explained, hops);
    free(explained);
    free(hops);
    return has_memory ? 0 : ubt_fail_memory(error);
}
