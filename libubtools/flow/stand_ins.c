#include "flow/stand_ins.h"

#include "base/array.h"

enum { RANKS_FOR_EACH_STAND_IN = 8, MOST_PATHS = 64, MOST_HOPS = 3 };

struct detours {
    uint32_t count;
    struct ubt_model_path paths[MOST_PATHS];
    uint32_t links[MOST_PATHS][MOST_HOPS];
};

bool find_stand_ins(struct stand_ins *stand_ins, const struct ubt_model *model,
                    const struct ubt_collective_job *job, const struct rank_graph *graph)
{
    *stand_ins = (struct stand_ins){.model = model};
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < graph->count; rank++)
        count += is_loose(graph, rank);
    if (!count || count * RANKS_FOR_EACH_STAND_IN > graph->count)
        return true;
    stand_ins->is_stand_in = calloc(model->node_count, sizeof *stand_ins->is_stand_in);
    for (uint32_t rank = 0; stand_ins->is_stand_in && rank < graph->count; rank++)
        stand_ins->is_stand_in[job->ranks[rank]] = is_loose(graph, rank);
    return stand_ins->is_stand_in && next_links_init(&stand_ins->links, model);
}

/* A search from the stand-in, along the links or against them. */
struct walk {
    const struct ubt_model *model;
    const struct groups *links; /* of each node, in the search's direction */
    bool is_forward;
    uint32_t goal;
    uint32_t trail[MOST_HOPS];
    struct detours *found;
};

static void keep_trail(struct walk *walk, uint32_t hops)
{
    struct detours *found = walk->found;
    if (found->count == MOST_PATHS)
        return;
    for (uint32_t i = 0; i < hops; i++)
        found->links[found->count][i] = walk->trail[walk->is_forward ? i : hops - 1 - i];
    found->paths[found->count++].link_count = hops;
}

/* Takes a link as the trail's next, and keeps each way on from there that has `hops` in all. */
static void follow(struct walk *walk, uint32_t link, uint32_t done, uint32_t hops)
{
    const struct ubt_model_link *taken = &walk->model->links[link];
    uint32_t node = walk->is_forward ? taken->to : taken->from;
    if (taken->bits_per_second <= 0)
        return;
    walk->trail[done++] = link;
    if (done == hops && node == walk->goal)
        keep_trail(walk, hops);
    if (done == hops || !walk->model->forwards[node])
        return;
    for (uint32_t i = walk->links->first[node]; i < walk->links->first[node + 1]; i++)
        follow(walk, walk->links->items[i], done, hops);
}

/* Each link of the stand-in gets a share by its rate, which its shortest paths divide. */
static void find_detours(struct walk *walk, uint32_t stand_in)
{
    struct detours *found = walk->found;
    for (uint32_t i = walk->links->first[stand_in]; i < walk->links->first[stand_in + 1]; i++) {
        uint32_t link = walk->links->items[i], first = found->count;
        for (uint32_t hops = 2; hops <= MOST_HOPS && found->count == first; hops++)
            follow(walk, link, 0, hops);
        for (uint32_t k = first; k < found->count; k++)
            found->paths[k].weight =
                walk->model->links[link].bits_per_second / (found->count - first);
    }
}

bool steer_if_stand_in(struct stand_ins *stand_ins, struct ubt_model_flow *flow)
{
    const bool *is_stand_in = stand_ins->is_stand_in;
    if (!is_stand_in || is_stand_in[flow->from] == is_stand_in[flow->to])
        return true;
    bool is_forward = is_stand_in[flow->from];
    struct detours found = {0};
    struct walk walk = {.model = stand_ins->model,
                        .links =
                            is_forward ? &stand_ins->links.leaving : &stand_ins->links.arriving,
                        .is_forward = is_forward,
                        .goal = is_forward ? flow->to : flow->from,
                        .found = &found};
    find_detours(&walk, is_forward ? flow->from : flow->to);
    if (!found.count)
        return true;
    struct detours **kept = PUSH(stand_ins->detours, stand_ins->detour_count);
    if (kept)
        *kept = malloc(sizeof found);
    if (!kept || !*kept)
        return false;
    **kept = found;
    for (uint32_t i = 0; i < found.count; i++)
        (*kept)->paths[i].links = (*kept)->links[i];
    flow->spread = UBT_GIVEN_PATHS;
    flow->paths = (*kept)->paths;
    flow->path_count = found.count;
    return true;
}

void free_stand_ins(struct stand_ins *stand_ins)
{
    for (size_t i = 0; i < stand_ins->detour_count; i++)
        free(stand_ins->detours[i]);
    free(stand_ins->detours);
    free(stand_ins->is_stand_in);
    next_links_free(&stand_ins->links);
}
