/* UB says nothing of boards or racks, so they are told from the links. */
#include "base/util.h"
#include "ubctl/picture.h"

enum {
    FEW_NODES = 48,
    FEW_BOXES = 24,
    READABLE_BOXES = 40,
    NOBODY = UINT32_MAX >> 1,
    SEVERAL = NOBODY - 1
};

#define EACH_PEER(peer, node)                                                                      \
    for (const struct ubt_port *port_ = (node)->ports;                                             \
         port_ < END_OF((node)->ports, (node)->port_count); port_++)                               \
        for (const struct ubt_node *(peer) = port_->peer; (peer); (peer) = NULL)

static bool are_linked(const struct ubt_node *a, const struct ubt_node *b)
{
    EACH_PEER(peer, a)
    if (peer == b)
        return true;
    return false;
}

static void count_boxes(const struct ubt_fabric *fabric, struct grouping *grouping)
{
    grouping->count = 0;
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        if (grouping->box_of[i] >= SEVERAL)
            grouping->box_of[i] = i;
        grouping->copies[i] = 1;
        grouping->count += grouping->box_of[i] == i;
    }
}

/* Endpoints that are all linked to each other, as on a board. */
static void group_boards(const struct ubt_fabric *fabric, uint32_t *box_of)
{
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    g_autoptr(GPtrArray) board = g_ptr_array_new();
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *first = nodes->pdata[i];
        if (box_of[first->index] != NOBODY || ubt_is_switch(first))
            continue;
        box_of[first->index] = first->index;
        g_ptr_array_set_size(board, 0);
        EACH_PEER(peer, first)
        {
            bool fits = box_of[peer->index] == NOBODY && !ubt_is_switch(peer);
            for (unsigned k = 0; fits && k < board->len; k++)
                fits = are_linked(peer, board->pdata[k]);
            if (fits) {
                box_of[peer->index] = first->index;
                g_ptr_array_add(board, (void *)peer);
            }
        }
    }
}

/* Endpoints that reach each other without a switch, with the nodes that are nearest to just them.
 */
static void group_racks(const struct ubt_fabric *fabric, uint32_t *box_of)
{
    g_autofree uint32_t *queue = g_new(uint32_t, fabric->node_count);
    g_autofree uint32_t *distance = g_new0(uint32_t, fabric->node_count);
    size_t end = 0;
    for (uint32_t first = 0; first < fabric->node_count; first++) {
        if (box_of[first] != NOBODY || ubt_is_switch(fabric->nodes[first]))
            continue;
        size_t start = end;
        box_of[queue[end++] = first] = first;
        for (size_t next = start; next < end; next++)
            EACH_PEER(peer, fabric->nodes[queue[next]])
        if (box_of[peer->index] == NOBODY && !ubt_is_switch(peer))
            box_of[queue[end++] = peer->index] = first;
        if (end == start + 1)
            box_of[queue[--end]] = NOBODY;
    }
    for (size_t next = 0; next < end; next++) {
        uint32_t from = queue[next];
        EACH_PEER(peer, fabric->nodes[from])
        {
            if (box_of[peer->index] == NOBODY) {
                box_of[queue[end++] = peer->index] = box_of[from];
                distance[peer->index] = distance[from] + 1;
            } else if (distance[peer->index] == distance[from] + 1 &&
                       box_of[peer->index] != box_of[from]) {
                box_of[peer->index] = SEVERAL;
            }
        }
    }
}

/* An endpoint with one link goes with its switch. */
static void group_leaves(const struct ubt_fabric *fabric, uint32_t *box_of)
{
    for (uint32_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (box_of[i] == NOBODY && node->port_count == 1 && node->ports->peer &&
            ubt_is_switch(node->ports->peer))
            box_of[i] = box_of[node->ports->peer->index] >= SEVERAL
                            ? node->ports->peer->index
                            : box_of[node->ports->peer->index];
    }
}

/* Boxes of one make-up that have the same neighbours, not counting each other, become one. */
static void merge_twins(const struct ubt_fabric *fabric, struct grouping *grouping, bool linked,
                        bool switches_only)
{
    size_t count = fabric->node_count;
    g_autofree int64_t *signatures = g_new0(int64_t, count);
    g_autofree int64_t *pairs = g_new(int64_t, fabric->port_count + count);
    g_autofree uint32_t *twin_of = g_new(uint32_t, count);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t box = grouping->box_of[i];
        uint64_t sum =
            (uint64_t)signatures[box] + hash_mix(1, ubt_is_switch(fabric->nodes[i]) + 2U);
        sum += linked && box == i ? hash_mix(hash_mix(7, box), 7) : 0;
        EACH_PEER(peer, fabric->nodes[i])
        {
            uint32_t other = grouping->box_of[peer->index];
            pairs[used] = (int64_t)(hash_mix(box + 1, other * UINT64_C(0x100000001)));
            if (other != box && !g_hash_table_contains(seen, &pairs[used]) &&
                g_hash_table_add(seen, &pairs[used++]))
                sum += hash_mix(hash_mix(7, other), 7);
        }
        signatures[box] = (int64_t)sum;
    }

    g_hash_table_remove_all(seen);
    for (uint32_t i = 0; i < count; i++) {
        bool may_merge =
            grouping->box_of[i] == i && (!switches_only || ubt_is_switch(fabric->nodes[i]));
        const int64_t *twin = may_merge ? g_hash_table_lookup(seen, &signatures[i]) : NULL;
        twin_of[i] = twin ? (uint32_t)(twin - signatures) : i;
        if (twin) {
            grouping->copies[twin_of[i]] += grouping->copies[i];
            grouping->count--;
        } else if (may_merge) {
            g_hash_table_add(seen, &signatures[i]);
        }
    }
    for (size_t i = 0; i < count; i++)
        grouping->box_of[i] = twin_of[grouping->box_of[i]];
}

static void try_level(const struct ubt_fabric *fabric, struct grouping *grouping,
                      void (*group)(const struct ubt_fabric *, uint32_t *))
{
    for (size_t i = 0; i < fabric->node_count; i++)
        grouping->box_of[i] = NOBODY;
    if (group)
        group(fabric, grouping->box_of);
    if (group == group_racks)
        group_leaves(fabric, grouping->box_of);
    count_boxes(fabric, grouping);
    for (unsigned step = 0; step < 4 && group && grouping->count > FEW_BOXES; step++)
        merge_twins(fabric, grouping, step % 2, step < 2);
}

struct grouping group_nodes(const struct ubt_fabric *fabric, bool every_node)
{
    struct grouping grouping = {g_new(uint32_t, fabric->node_count),
                                g_new(uint32_t, fabric->node_count)};
    try_level(fabric, &grouping,
              every_node || (fabric->node_count <= FEW_NODES) ? NULL : group_boards);
    if (every_node || fabric->node_count <= FEW_NODES || grouping.count <= READABLE_BOXES)
        return grouping;
    size_t boards = grouping.count;
    try_level(fabric, &grouping, group_racks);
    if (grouping.count == 1 || grouping.count >= boards)
        try_level(fabric, &grouping, group_boards);
    return grouping;
}
