#include "cluster/groups.h"

#include "base/array.h"

#include <math.h>

enum { MOST_SHARES = 1 << 27 }; /* 2 GiB in all */

/* Above the sums' rounding, and below what one pair in millions changes. */
static const double FINGERPRINT_TOLERANCE = 1e-11;

struct fingerprint {
    double first, second;
    uint32_t part;
};

struct collector {
    const struct ubt_cluster *cluster;
    struct groups *groups;
    uint32_t *group_led;  /* by each part: one part of a group gives the shares for all */
    size_t *latest_share; /* of each group, in `by_row` */
    bool is_full;
};

static int by_first_fingerprint(const void *left, const void *right)
{
    return COMPARE(((const struct fingerprint *)left)->first,
                   ((const struct fingerprint *)right)->first);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool look_alike(const struct fingerprint *a, const struct fingerprint *b)
{
    return fabs(a->first - b->first) < FINGERPRINT_TOLERANCE &&
           fabs(a->second - b->second) < FINGERPRINT_TOLERANCE;
}

static void sort_into_groups(struct collector *collector, struct fingerprint *prints,
                             uint32_t part_count)
{
    struct groups *groups = collector->groups;
    uint32_t used = 0;
    for (uint32_t part = 0; part < part_count; part++) {
        const struct usage *usage = &groups->usages[part];
        if (usage->pairs > 0)
            prints[used++] = (struct fingerprint){.first = usage->fingerprints[0] / usage->pairs,
                                                  .second = usage->fingerprints[1] / usage->pairs,
                                                  .part = part};
    }
    qsort(prints, used, sizeof *prints, by_first_fingerprint);
    struct group all = {.pairs = (double)collector->cluster->pair_count};
    for (size_t i = 0; i < collector->cluster->pair_count; i++)
        all.echoes += echoes_of(&collector->cluster->pairs[i]);
    for (; groups->count < FIRST_GROUP_OF_PARTS; groups->count++)
        groups->items[groups->count] = all;
    for (uint32_t at = 0; at < used; groups->count++) {
        struct group *group = &groups->items[groups->count];
        uint32_t leader = prints[at].part;
        for (group->first_part = at;
             at < used && look_alike(&prints[group->first_part], &prints[at]); at++) {
            groups->parts[at] = prints[at].part;
            if (groups->usages[prints[at].part].pairs > groups->usages[leader].pairs)
                leader = prints[at].part;
        }
        group->part_count = at - group->first_part;
        group->pairs = groups->usages[leader].pairs;
        group->echoes = groups->usages[leader].echoes;
        collector->group_led[leader] = (uint32_t)groups->count;
        qsort(groups->parts + group->first_part, group->part_count, sizeof *groups->parts,
              by_number);
    }
}

static void add_share(struct collector *collector, uint32_t group, double share)
{
    struct groups *groups = collector->groups;
    struct row *row = &groups->rows[groups->row_count - 1];
    size_t *latest = &collector->latest_share[group];
    if (groups->items[group].row_count > 0 && *latest >= row->first_share) {
        groups->by_row[*latest].share += (float)share;
        return;
    }
    if (groups->share_count == MOST_SHARES || !PUSH(groups->by_row, groups->share_count)) {
        collector->is_full = true;
        return;
    }
    *latest = groups->share_count - 1;
    groups->by_row[*latest] = (struct share){.index = group, .share = (float)share};
    groups->items[group].row_count++;
    row->share_count++;
}

static void collect_share(void *context, uint32_t pair_index, uint32_t part, double share)
{
    struct collector *collector = context;
    struct groups *groups = collector->groups;
    const struct pair *pair = &collector->cluster->pairs[pair_index];
    if (groups->row_count == 0 || groups->rows[groups->row_count - 1].pair != pair) {
        groups->rows[groups->row_count++] =
            (struct row){.pair = pair, .first_share = groups->share_count};
        add_share(collector, GROUP_CHANCE, 1);
        add_share(collector, GROUP_EVERYTHING, 1);
    }
    if (collector->group_led[part] >= FIRST_GROUP_OF_PARTS)
        add_share(collector, collector->group_led[part], share);
}

static int list_rows_by_group(struct groups *groups, struct ubt_error *error)
{
    groups->by_group = calloc(groups->share_count + 1, sizeof *groups->by_group);
    if (!groups->by_group)
        return ubt_fail_memory(error);
    struct share *next = groups->by_group;
    for (size_t i = 0; i < groups->count; i++) {
        groups->items[i].rows = next;
        next += groups->items[i].row_count;
        groups->items[i].row_count = 0;
    }
    for (uint32_t i = 0; i < groups->row_count; i++) {
        const struct share *shares = &groups->by_row[groups->rows[i].first_share];
        for (size_t j = 0; j < groups->rows[i].share_count; j++) {
            struct group *group = &groups->items[shares[j].index];
            group->rows[group->row_count++] = (struct share){.index = i, .share = shares[j].share};
        }
    }
    return 0;
}

int form_groups(const struct ubt_cluster *cluster, struct paths *paths, struct groups *groups,
                struct ubt_error *error)
{
    uint32_t part_count = number_parts(cluster).count;
    size_t room = part_count + FIRST_GROUP_OF_PARTS, rows = 0;
    for (size_t i = 0; i < cluster->pair_count; i++)
        rows += cluster->pairs[i].at_first != 0;
    *groups = (struct groups){
        .items = calloc(room, sizeof *groups->items),
        .parts = calloc(room, sizeof *groups->parts),
        .usages = calloc(room, sizeof *groups->usages),
        .rows = calloc(rows + 1, sizeof *groups->rows),
    };
    struct collector collector = {
        .cluster = cluster,
        .groups = groups,
        .group_led = calloc(room, sizeof *collector.group_led),
        .latest_share = calloc(room, sizeof *collector.latest_share),
    };
    struct fingerprint *prints = calloc(room, sizeof *prints);
    bool has_memory = groups->items && groups->parts && groups->usages && groups->rows &&
                      collector.group_led && collector.latest_share && prints;
    if (has_memory) {
        measure_usage(paths, groups->usages);
        sort_into_groups(&collector, prints, part_count);
        visit_shares(paths, collect_share, &collector);
    }
    free(collector.group_led);
    free(collector.latest_share);
    free(prints);
    if (!has_memory)
        return ubt_fail_memory(error);
    if (collector.is_full)
        return ubt_fail(error, UBT_ERR_LIMIT,
                        "%zu bad pairs are too many to follow through the plan", rows);
    return list_rows_by_group(groups, error);
}

void free_groups(struct groups *groups)
{
    free(groups->items);
    free(groups->parts);
    free(groups->usages);
    free(groups->rows);
    free(groups->by_row);
    free(groups->by_group);
}
