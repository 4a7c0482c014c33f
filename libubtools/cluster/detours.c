/*
 * Routes that must not deadlock are not always the shortest, except in a Clos. Without the route
 * tables, one thing can still be relied on: the hosts right at a link's two ends use that link.
 * They are its witnesses. Pairs whose cause has no such support are put down to detours over a link
 * that has, and if there is none, their cause is marked as uncertain.
 */
#include "cluster/blame.h"
#include "cluster/search.h"

#include <stdlib.h>

static const double ALL_PATHS = 0.99;

struct place {
    uint32_t level; /* hops from the nearest host */
    uint32_t hosts; /* that are so near, at the levels 0 and 1 */
};

/* What speaks for a group. */
struct support {
    uint32_t link;         /* a part of it that can have witnesses, or NOTHING */
    uint32_t witness_hops; /* between those */
    size_t witnesses, bad_witnesses;
    uint32_t witnessed_link; /* the group of one, whose witnesses this group explains; or 0 */
    bool has_several_links;  /* of those */
    size_t rows;             /* that it explains */
    unsigned symptoms;
    bool holds;
};

struct review {
    struct blame *blame;
    struct place *places;     /* for each node */
    struct support *supports; /* for each group */
    uint32_t *hops;           /* two for each host */
    uint32_t *least_detours;  /* for each row */
};

/* Returns whether a link joins two nodes of one level, as none does in a Clos. */
static bool place_nodes(struct review *review, uint32_t *nodes)
{
    const struct ubt_cluster *cluster = review->blame->cluster;
    struct paths *paths = review->blame->paths;
    struct host all = {.nodes = nodes};
    for (uint32_t i = 0; i < cluster->plan->node_count; i++)
        if (!ubt_is_switch(cluster->plan->nodes[i]))
            nodes[all.node_count++] = i;
    search_shortest(paths, &all);
    for (size_t i = 0; i < cluster->host_count; i++)
        for (size_t j = 0; j < cluster->hosts[i].node_count; j++)
            review->places[cluster->hosts[i].nodes[j]].hosts = 1;
    bool may_detour = false;
    for (uint32_t i = 0; i < cluster->plan->node_count; i++) {
        const struct vertex *vertex = &paths->vertices[i];
        const struct edge *edges = &paths->edges[vertex->first_edge];
        review->places[i].level = vertex->hops;
        for (uint32_t j = 0; j < vertex->edge_count && vertex->hops != NOTHING; j++) {
            uint32_t far_level = paths->vertices[edges[j].to].hops;
            may_detour |= far_level == vertex->hops;
            if (vertex->hops == 1 && far_level == 0 && (j == 0 || edges[j].to != edges[j - 1].to))
                review->places[i].hosts += review->places[edges[j].to].hosts;
        }
    }
    return may_detour;
}

static void find_witnesses(struct review *review, uint32_t *group_of_part)
{
    const struct groups *groups = &review->blame->groups;
    const struct paths *paths = review->blame->paths;
    for (uint32_t i = 0; i < groups->count; i++) {
        review->supports[i].link = NOTHING;
        for (uint32_t j = 0; j < groups->items[i].part_count; j++)
            group_of_part[groups->parts[groups->items[i].first_part + j]] = i;
    }
    for (uint32_t node = 0; node < review->blame->cluster->plan->node_count; node++) {
        const struct vertex *vertex = &paths->vertices[node];
        for (uint32_t i = 0; i < vertex->edge_count; i++) {
            const struct edge *edge = &paths->edges[vertex->first_edge + i];
            const struct place *near = &review->places[node], *far = &review->places[edge->to];
            if (near->level != far->level || near->level > 1 || !group_of_part[edge->part])
                continue;
            struct support *support = &review->supports[group_of_part[edge->part]];
            support->link = edge->part;
            support->witness_hops = 2 * near->level + 1;
            support->witnesses = (size_t)near->hosts * far->hosts;
        }
    }
}

/* The group of the link whose witness a row is, or 0. */
static uint32_t link_witnessed_by(const struct review *review, size_t index)
{
    const struct groups *groups = &review->blame->groups;
    const struct row *row = &groups->rows[index];
    for (size_t i = 0; i < row->share_count && review->blame->rows[index].symptoms; i++) {
        const struct share *share = &groups->by_row[row->first_share + i];
        const struct support *support = &review->supports[share->index];
        double links = groups->items[share->index].part_count;
        if (support->link != NOTHING && support->witness_hops == row->pair->hops &&
            share->share * links > ALL_PATHS)
            return share->index;
    }
    return 0;
}

static bool is_witnessed(const struct support *support)
{
    return 2 * support->bad_witnesses > support->witnesses;
}

/* A host needs half of its own pairs, or witnesses of several of its links. So does a switch. */
static bool holds(const struct review *review, uint32_t index)
{
    const struct groups *groups = &review->blame->groups;
    const struct support *support = &review->supports[index];
    struct part_numbers parts = review->blame->paths->parts;
    uint32_t part = groups->parts[groups->items[index].first_part];
    if (part >= parts.links)
        return false;
    if (support->witnessed_link)
        return support->has_several_links || support->witnessed_link == index;
    return part < parts.nodes && 2 * (double)support->rows >= groups->usages[part].pairs;
}

static void weigh_support(struct review *review)
{
    const struct blame *blame = review->blame;
    struct support *supports = review->supports;
    for (size_t i = 0; i < blame->groups.row_count; i++)
        supports[link_witnessed_by(review, i)].bad_witnesses++;
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        uint32_t link = link_witnessed_by(review, i);
        for (size_t j = 0; j < blame->rows[i].cause_count; j++) {
            struct support *cause = &supports[blame->rows[i].causes[j].group];
            cause->rows++;
            if (!link || !is_witnessed(&supports[link]))
                continue;
            cause->has_several_links |= cause->witnessed_link && cause->witnessed_link != link;
            cause->witnessed_link = link;
        }
    }
    for (uint32_t i = FIRST_GROUP_OF_PARTS; i < blame->groups.count; i++)
        supports[i].holds = supports[i].rows && holds(review, i);
}

static bool has_sure_cause(const struct review *review, const struct row_blame *row)
{
    for (size_t i = 0; i < row->cause_count; i++)
        if (review->supports[row->causes[i].group].holds)
            return true;
    return false;
}

static void set_cause(struct row_blame *row, uint32_t group)
{
    row->causes[0] = (struct cause){.group = group, .symptoms = row->symptoms};
    row->cause_count = 1;
}

static void blame_witnessed_links(struct review *review)
{
    struct blame *blame = review->blame;
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        uint32_t link = link_witnessed_by(review, i);
        struct support *support = &review->supports[link];
        if (!link || !is_witnessed(support))
            continue;
        if (!has_sure_cause(review, &blame->rows[i]))
            set_cause(&blame->rows[i], link);
        for (size_t j = 0; j < blame->rows[i].cause_count; j++) {
            if (blame->rows[i].causes[j].group == link) {
                support->holds = true;
                support->symptoms |= blame->rows[i].symptoms;
            }
        }
    }
}

/* Each pair without a sure cause goes to the link that takes it least out of its way. */
static void offer_link(struct review *review, uint32_t group)
{
    struct blame *blame = review->blame;
    const struct support *support = &review->supports[group];
    uint32_t *near = review->hops, *far = review->hops + blame->cluster->host_count;
    measure_from_link(blame->paths, support->link, 0, near);
    measure_from_link(blame->paths, support->link, 1, far);
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        const struct pair *pair = blame->groups.rows[i].pair;
        uint64_t one_way = (uint64_t)near[pair->from] + far[pair->target];
        uint64_t other_way = (uint64_t)far[pair->from] + near[pair->target];
        uint64_t hops = MIN(one_way, other_way) + 1;
        if (!(blame->rows[i].symptoms & support->symptoms) || pair->hops == 0 ||
            hops >= review->least_detours[i])
            continue;
        review->least_detours[i] = (uint32_t)hops;
        set_cause(&blame->rows[i], group);
        blame->rows[i].took_detour = hops > pair->hops;
    }
}

static void review_blame(struct review *review)
{
    struct blame *blame = review->blame;
    weigh_support(review);
    blame_witnessed_links(review);
    bool are_all_sure = true;
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        bool is_sure = !blame->rows[i].symptoms || has_sure_cause(review, &blame->rows[i]);
        review->least_detours[i] = is_sure ? 0 : NOTHING;
        are_all_sure &= is_sure;
    }
    for (uint32_t i = FIRST_GROUP_OF_PARTS; i < blame->groups.count; i++) {
        blame->is_uncertain[i] = !review->supports[i].holds;
        if (review->supports[i].symptoms && !are_all_sure)
            offer_link(review, i);
    }
}

int blame_detours(struct blame *blame, struct ubt_error *error)
{
    const struct ubt_cluster *cluster = blame->cluster;
    if (cluster->routes || !cluster->plan)
        return 0;
    struct review review = {
        .blame = blame,
        .places = calloc(cluster->plan->node_count + 1, sizeof *review.places),
        .supports = calloc(blame->groups.count, sizeof *review.supports),
        .hops = calloc(2 * cluster->host_count, sizeof *review.hops),
        .least_detours = calloc(blame->groups.row_count + 1, sizeof *review.least_detours),
    };
    uint32_t *nodes = calloc(cluster->plan->node_count + 1, sizeof *nodes);
    uint32_t *group_of_part = calloc(blame->paths->parts.count, sizeof *group_of_part);
    bool has_memory = review.places && review.supports && review.hops && review.least_detours &&
                      nodes && group_of_part;
    if (has_memory && place_nodes(&review, nodes)) {
        find_witnesses(&review, group_of_part);
        review_blame(&review);
    }
    free(review.places);
    free(review.supports);
    free(review.hops);
    free(review.least_detours);
    free(nodes);
    free(group_of_part);
    return has_memory ? 0 : ubt_fail_memory(error);
}
