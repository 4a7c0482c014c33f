/* Who would be cut off. Two nodes reach each other if they are on one segment. */
#include "base/sets.h"
#include "base/util.h"
#include "fabric/link_graph.h"

#include <stdlib.h>

enum { BATCH = 64 };

struct attachment {
    uint32_t node, segment;
};

/*
 * A segment is a set of forwarding nodes that are linked, and has the index of one of them. A link
 * between two nodes that do not forward is a segment too, numbered after the nodes.
 */
struct segments {
    uint32_t *parents; /* a union-find forest of the nodes */
    struct attachment *attachments;
    size_t attachment_count;
    uint64_t *on_segment, *reached; /* a bit for each node of a batch */
};

struct search {
    const struct link_graph *graph;
    const struct ubt_removal *removal;
    struct segments before, after;
    uint64_t *marks; /* for each node, its bit in the batch */
    uint64_t *standing;
    bool *is_cut_off;
};

const struct ubt_value_name *ubt_certainty_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_IMPACT_SEEN, "seen"},
                                                  {UBT_IMPACT_PLANNED, "planned"},
                                                  {UBT_IMPACT_UNKNOWN, "unknown"},
                                                  {0}};
    return names;
}

enum link_choice { WITHOUT_LOST = 1, WITHOUT_GUESSED = 2, WITHOUT_PLANNED = 4 };

static bool is_chosen(const struct graph_link *link, unsigned choice)
{
    return !(link->is_lost && choice & WITHOUT_LOST) &&
           !(link->is_guessed && choice & WITHOUT_GUESSED) &&
           !(link->is_planned && choice & WITHOUT_PLANNED);
}

static void attach(struct segments *segments, uint32_t node, uint32_t segment)
{
    segments->attachments[segments->attachment_count++] =
        (struct attachment){.node = node, .segment = segment};
}

static void find_segments(const struct link_graph *graph, unsigned choice,
                          struct segments *segments)
{
    uint32_t *parents = segments->parents;
    segments->attachment_count = 0;
    separate_sets(parents, graph->node_count);
    for (size_t i = 0; i < graph->link_count; i++) {
        const uint32_t *ends = graph->links[i].ends;
        if (is_chosen(&graph->links[i], choice) && graph->nodes[ends[0]].forwards &&
            graph->nodes[ends[1]].forwards)
            join_sets(parents, ends[0], ends[1]);
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        attach(segments, i, set_of(parents, i));
    for (size_t i = 0; i < graph->link_count; i++) {
        const uint32_t *ends = graph->links[i].ends;
        for (size_t k = 0; k < 2 && is_chosen(&graph->links[i], choice); k++) {
            if (graph->nodes[ends[k]].forwards)
                continue;
            if (graph->nodes[ends[1 - k]].forwards)
                attach(segments, ends[k], set_of(parents, ends[1 - k]));
            else
                attach(segments, ends[k], (uint32_t)(graph->node_count + i));
        }
    }
}

/* Gives each node the marks of all nodes that it reaches, its own too. */
static void spread_marks(const struct search *search, const struct segments *segments)
{
    const struct attachment *first = segments->attachments;
    const struct attachment *end = first + segments->attachment_count;
    memset(segments->reached, 0, search->graph->node_count * sizeof(uint64_t));
    for (const struct attachment *at = first; at < end; at++)
        segments->on_segment[at->segment] = 0;
    for (const struct attachment *at = first; at < end; at++)
        segments->on_segment[at->segment] |= search->marks[at->node];
    for (const struct attachment *at = first; at < end; at++)
        segments->reached[at->node] |= segments->on_segment[at->segment];
}

static void clear_marks(const struct search *search)
{
    memset(search->marks, 0, search->graph->node_count * sizeof *search->marks);
}

/* Marks the endpoints among the nodes from `first` on. False if there is none. */
static bool mark_batch(const struct search *search, size_t first)
{
    bool any = false;
    clear_marks(search);
    for (size_t i = first; i < MIN(first + BATCH, search->graph->node_count); i++) {
        search->marks[i] = (uint64_t)search->graph->nodes[i].is_endpoint << (i - first);
        any |= search->graph->nodes[i].is_endpoint;
    }
    return any;
}

static void mark_one(const struct search *search, size_t node)
{
    clear_marks(search);
    search->marks[node] = 1;
}

/*
 * Whether the ends of each lost link still reach each other by the chosen links. Then every path
 * has a way round, even one to a node that is out of sight.
 */
static bool has_ways_round(struct search *search, unsigned choice)
{
    const struct link_graph *graph = search->graph;
    size_t batch[BATCH];
    find_segments(graph, choice | WITHOUT_LOST, &search->after);
    for (size_t next = 0, count; next < graph->link_count;) {
        clear_marks(search);
        for (count = 0; count < BATCH && next < graph->link_count; next++) {
            if (!graph->links[next].is_lost)
                continue;
            search->marks[graph->links[next].ends[0]] |= UINT64_C(1) << count;
            batch[count++] = next;
        }
        spread_marks(search, &search->after);
        for (size_t i = 0; i < count; i++)
            if (!(search->after.reached[graph->links[batch[i]].ends[1]] >> i & 1))
                return false;
    }
    return true;
}

/*
 * Afterwards, a node stands higher the more endpoints it reaches, and then if it reaches the
 * manager. What a partial fabric does not show is taken for its greater part.
 */
static void find_standing(struct search *search)
{
    const struct link_graph *graph = search->graph;
    mark_one(search, search->removal->manager ? search->removal->manager->index : 0);
    spread_marks(search, &search->after);
    memcpy(search->standing, search->after.reached, graph->node_count * sizeof(uint64_t));
    mark_one(search, graph->beyond);
    spread_marks(search, &search->after);
    for (size_t i = 0; i < graph->node_count && graph->is_partial; i++)
        search->standing[i] += search->after.reached[i] * 4 * UBT_MAX_NODES;
    for (size_t first = 0; first < graph->node_count; first += BATCH) {
        if (!mark_batch(search, first))
            continue;
        spread_marks(search, &search->after);
        for (size_t i = 0; i < graph->node_count; i++)
            search->standing[i] += 2 * (uint64_t)__builtin_popcountll(search->after.reached[i]);
    }
}

static void find_endpoints_cut_off(struct search *search)
{
    const struct link_graph *graph = search->graph;
    find_standing(search);
    for (size_t first = 0; first < graph->node_count; first += BATCH) {
        if (!mark_batch(search, first))
            continue;
        spread_marks(search, &search->before);
        spread_marks(search, &search->after);
        for (size_t i = 0; i < graph->beyond; i++) {
            uint64_t lost = search->before.reached[i] & ~search->after.reached[i];
            for (; lost && graph->nodes[i].is_endpoint && !search->is_cut_off[i]; lost &= lost - 1)
                search->is_cut_off[i] =
                    search->standing[i] <= search->standing[first + (size_t)__builtin_ctzll(lost)];
        }
    }
}

static bool loses_marks(const struct search *search, size_t node)
{
    return search->before.reached[node] && !search->after.reached[node];
}

static void find_switches_cut_off(struct search *search)
{
    const struct link_graph *graph = search->graph;
    for (size_t i = 0; i < graph->node_count; i++)
        search->marks[i] = graph->nodes[i].is_endpoint && !search->is_cut_off[i];
    spread_marks(search, &search->before);
    spread_marks(search, &search->after);
    for (size_t i = 0; i < graph->beyond; i++)
        if (!graph->nodes[i].is_endpoint && !graph->nodes[i].is_removed)
            search->is_cut_off[i] = loses_marks(search, i);
}

static bool list_unmanaged(struct search *search, struct ubt_node_list *list)
{
    if (!search->removal->manager)
        return true;
    mark_one(search, search->removal->manager->index);
    spread_marks(search, &search->before);
    spread_marks(search, &search->after);
    for (size_t i = 0; i < search->removal->port_count; i++) {
        const struct ubt_node *node = search->removal->ports[i]->node;
        if (!loses_marks(search, node->index))
            continue;
        search->before.reached[node->index] = 0; /* so that it is listed once */
        if (!add_to_node_list(list, node))
            return false;
    }
    sort_node_list(list);
    return true;
}

static enum ubt_certainty find_certainty(struct search *search)
{
    bool any_guessed = false, any_planned = false;
    for (size_t i = 0; i < search->graph->link_count; i++) {
        any_guessed |= search->graph->links[i].is_guessed;
        any_planned |= search->graph->links[i].is_planned;
    }
    if ((!any_guessed && !any_planned) || has_ways_round(search, WITHOUT_GUESSED | WITHOUT_PLANNED))
        return UBT_IMPACT_SEEN;
    if (!any_guessed || has_ways_round(search, WITHOUT_GUESSED))
        return UBT_IMPACT_PLANNED;
    return UBT_IMPACT_UNKNOWN;
}

static bool list_cut_off(struct search *search, struct ubt_impact *impact)
{
    const struct link_graph *graph = search->graph;
    impact->certainty = find_certainty(search);
    if (has_ways_round(search, 0))
        return true;
    find_segments(graph, 0, &search->before);
    find_segments(graph, WITHOUT_LOST, &search->after);
    find_endpoints_cut_off(search);
    find_switches_cut_off(search);
    for (size_t i = 0; i < graph->beyond; i++)
        if (search->is_cut_off[i] && !add_to_node_list(&impact->cut_off, graph->nodes[i].node))
            return false;
    sort_node_list(&impact->cut_off);
    return list_unmanaged(search, &impact->unmanaged);
}

static bool allocate_segments(const struct link_graph *graph, struct segments *segments)
{
    *segments = (struct segments){
        .parents = calloc(graph->node_count, sizeof(uint32_t)),
        .attachments = calloc(graph->node_count + 2 * graph->link_count, sizeof(struct attachment)),
        .on_segment = calloc(graph->node_count + graph->link_count, sizeof(uint64_t)),
        .reached = calloc(graph->node_count, sizeof(uint64_t)),
    };
    return segments->parents && segments->attachments && segments->on_segment && segments->reached;
}

static void free_segments(struct segments *segments)
{
    free(segments->parents);
    free(segments->attachments);
    free(segments->on_segment);
    free(segments->reached);
}

static bool find_cut_off(const struct link_graph *graph, const struct ubt_removal *removal,
                         struct ubt_impact *impact)
{
    struct search search = {.graph = graph,
                            .removal = removal,
                            .marks = calloc(graph->node_count, sizeof(uint64_t)),
                            .standing = calloc(graph->node_count, sizeof(uint64_t)),
                            .is_cut_off = calloc(graph->node_count, sizeof(bool))};
    bool done = search.marks && search.standing && search.is_cut_off &&
                allocate_segments(graph, &search.before) &&
                allocate_segments(graph, &search.after) && list_cut_off(&search, impact);
    free_segments(&search.before);
    free_segments(&search.after);
    free(search.marks);
    free(search.standing);
    free(search.is_cut_off);
    return done;
}

int ubt_find_impact(const struct ubt_fabric *fabric, const struct ubt_removal *removal,
                    struct ubt_impact *impact, struct ubt_error *error)
{
    struct link_graph graph;
    *impact = (struct ubt_impact){.certainty = UBT_IMPACT_UNKNOWN};
    bool done = build_link_graph(&graph, fabric, removal) &&
                find_cut_off(&graph, removal, impact) && find_bandwidth_losses(&graph, impact);
    for (size_t i = 0; i < graph.link_count; i++)
        impact->links_lost += graph.links[i].is_lost;
    free_link_graph(&graph);
    return done ? 0 : ubt_fail_memory(error);
}

void ubt_impact_free(struct ubt_impact *impact)
{
    for (size_t i = 0; i < impact->loss_count; i++)
        free(impact->losses[i].endpoints.items);
    free(impact->losses);
    free(impact->cut_off.items);
    free(impact->unmanaged.items);
    *impact = (struct ubt_impact){.certainty = UBT_IMPACT_UNKNOWN};
}
