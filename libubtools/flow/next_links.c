#include "flow/next_links.h"

#include <stdlib.h>
#include <string.h>

#define NOT_YET UINT32_MAX

bool groups_init(struct groups *groups, size_t group_count)
{
    groups->first = calloc(group_count + 1, sizeof *groups->first);
    return groups->first != NULL;
}

bool groups_make_room(struct groups *groups, size_t group_count)
{
    for (size_t i = 1; i <= group_count; i++)
        groups->first[i] += groups->first[i - 1];
    groups->items = calloc((size_t)groups->first[group_count] + 1, sizeof *groups->items);
    return groups->items != NULL;
}

void groups_free(struct groups *groups)
{
    free(groups->first);
    free(groups->items);
    *groups = (struct groups){0};
}

bool next_links_init(struct next_links *next, const struct ubt_model *model)
{
    size_t nodes = model->node_count;
    *next = (struct next_links){.model = model};
    next->lists = calloc(model->link_count + 3 * nodes + 1, sizeof *next->lists);
    if (!next->lists || !groups_init(&next->leaving, nodes) || !groups_init(&next->arriving, nodes))
        return false;
    next->counts = next->lists + model->link_count;
    next->distances = next->counts + nodes;
    next->queue = next->distances + nodes;
    for (size_t i = 0; i < model->link_count; i++) {
        next->leaving.first[model->links[i].from]++;
        next->arriving.first[model->links[i].to]++;
    }
    if (!groups_make_room(&next->leaving, nodes) || !groups_make_room(&next->arriving, nodes))
        return false;
    for (uint32_t i = (uint32_t)model->link_count; i--;) {
        groups_add(&next->leaving, model->links[i].from, i);
        groups_add(&next->arriving, model->links[i].to, i);
    }
    return true;
}

void next_links_free(struct next_links *next)
{
    groups_free(&next->leaving);
    groups_free(&next->arriving);
    free(next->lists);
}

void next_links_aim(struct next_links *next, uint32_t destination)
{
    memset(next->counts, 0xff, next->model->node_count * sizeof *next->counts);
    memset(next->distances, 0xff, next->model->node_count * sizeof *next->distances);
    next->destination = destination;
    next->distances[destination] = 0;
    next->queue[0] = destination;
    next->queued = 1;
    next->searched = 0;
}

static bool takes_traffic(const struct next_links *next, uint32_t node)
{
    return next->model->forwards[node] || node == next->destination;
}

/* Once a node has its distance, so have all that are nearer. */
static void search_up_to(struct next_links *next, uint32_t wanted)
{
    const struct groups *arriving = &next->arriving;
    while (next->distances[wanted] == NOT_YET && next->searched < next->queued) {
        uint32_t node = next->queue[next->searched++];
        if (!takes_traffic(next, node))
            continue;
        for (uint32_t i = arriving->first[node]; i < arriving->first[node + 1]; i++) {
            const struct ubt_model_link *link = &next->model->links[arriving->items[i]];
            if (next->distances[link->from] == NOT_YET && link->bits_per_second > 0) {
                next->distances[link->from] = next->distances[node] + 1;
                next->queue[next->queued++] = link->from;
            }
        }
    }
}

static uint32_t list_shortest(struct next_links *next, uint32_t node, uint32_t *list)
{
    search_up_to(next, node);
    if (next->distances[node] == NOT_YET)
        return 0;
    uint32_t nearer = next->distances[node] - 1;
    uint32_t count = 0;
    for (uint32_t i = next->leaving.first[node]; i < next->leaving.first[node + 1]; i++) {
        const struct ubt_model_link *link = &next->model->links[next->leaving.items[i]];
        if (next->distances[link->to] == nearer && link->bits_per_second > 0 &&
            takes_traffic(next, link->to))
            list[count++] = next->leaving.items[i];
    }
    return count;
}

static uint32_t list_routed(const struct next_links *next, uint32_t node, uint32_t *list)
{
    const struct ubt_model *model = next->model;
    size_t given = model->routes(model->routes_context, node, next->destination, list);
    uint32_t count = 0;
    for (size_t i = 0; i < given; i++)
        if (list[i] < model->link_count && model->links[list[i]].from == node &&
            model->links[list[i]].bits_per_second > 0)
            list[count++] = list[i];
    return count;
}

const uint32_t *next_links_of(struct next_links *next, uint32_t node, uint32_t *count)
{
    uint32_t *list = next->lists + next->leaving.first[node];
    if (next->counts[node] == NOT_YET)
        next->counts[node] =
            next->model->routes ? list_routed(next, node, list) : list_shortest(next, node, list);
    *count = next->counts[node];
    return list;
}
