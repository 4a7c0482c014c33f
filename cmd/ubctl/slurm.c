/*
 * Slurm knows only trees of switches with machines at the bottom. So a switch lists what is one hop
 * nearer to the endpoints, endpoints that are joined directly get a switch that stands for their
 * board, and parts that are joined in no such way get one above them.
 */
#include "ubctl/slurm.h"

#include "ubctl/ubctl.h"

#define NO_LEVEL UINT_MAX

struct entry {
    unsigned level; /* hops to the nearest endpoint */
    unsigned part;  /* of the fabric that links join, from 1 */
    bool has_parent;
};

/* A switch with none above it. */
struct top {
    unsigned part;
    char *name, *children;
};

struct tree {
    FILE *file;
    GPtrArray *nodes;      /* in the order in which people count */
    struct entry *entries; /* by a node's index */
    GArray *tops;
    unsigned part_count, board_count;
};

static const struct ubt_node *neighbour_at(const struct ubt_node *node, uint32_t number)
{
    const struct ubt_port *port = &node->ports[number];
    return port->state == UBT_PORT_UP && port->kind == UBT_PORT_PHYSICAL ? port->peer : NULL;
}

static bool is_endpoint(const struct ubt_node *node)
{
    return !ubt_is_switch(node) && node->port_count && node->presence != UBT_NOT_OBSERVED;
}

static struct entry *entry_of(const struct tree *tree, const struct ubt_node *node)
{
    return &tree->entries[node->index];
}

static void find_levels(struct tree *tree)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    for (unsigned i = 0; i < tree->nodes->len; i++) {
        struct ubt_node *node = tree->nodes->pdata[i];
        entry_of(tree, node)->level = is_endpoint(node) ? 0 : NO_LEVEL;
        if (is_endpoint(node))
            g_ptr_array_add(queue, node);
    }
    for (unsigned i = 0; i < queue->len; i++) {
        const struct ubt_node *node = queue->pdata[i];
        for (uint32_t k = 0; k < node->port_count; k++) {
            const struct ubt_node *far = neighbour_at(node, k);
            if (far && ubt_is_switch(far) && entry_of(tree, far)->level == NO_LEVEL) {
                entry_of(tree, far)->level = entry_of(tree, node)->level + 1;
                g_ptr_array_add(queue, node->ports[k].peer);
            }
        }
    }
}

static void mark_part(struct tree *tree, struct ubt_node *first)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    entry_of(tree, first)->part = ++tree->part_count;
    g_ptr_array_add(queue, first);
    for (unsigned i = 0; i < queue->len; i++) {
        const struct ubt_node *node = queue->pdata[i];
        for (uint32_t k = 0; k < node->port_count; k++) {
            const struct ubt_node *far = neighbour_at(node, k);
            if (!far)
                continue;
            if (entry_of(tree, far)->level != NO_LEVEL &&
                entry_of(tree, far)->level == entry_of(tree, node)->level + 1)
                entry_of(tree, node)->has_parent = true;
            if (!entry_of(tree, far)->part) {
                entry_of(tree, far)->part = tree->part_count;
                g_ptr_array_add(queue, node->ports[k].peer);
            }
        }
    }
}

/* Slurm's names have no room for what a host list or its file gives a meaning. */
static char *switch_name(const struct ubt_node *node)
{
    return g_strcanon(g_strdup(node->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
}

static void add_child(struct ubt_hostlist *children, const struct ubt_node *node)
{
    char machine[UBT_MAX_NAME];
    g_autofree char *name = ubt_is_switch(node) ? switch_name(node) : NULL;
    if (!name)
        ubt_machine_name(node, machine);
    if (ubt_hostlist_add(children, name ? name : machine, NULL) < 0)
        g_error("out of memory");
}

/* Takes over the children, and returns them as written. */
static char *write_line(FILE *file, const char *name, const char *key,
                        struct ubt_hostlist *children)
{
    char *folded = ubt_fold_hostlist(children);
    if (!folded)
        g_error("out of memory");
    fprintf(file, "SwitchName=%s %s=%s\n", name, key, folded);
    ubt_hostlist_free(children);
    return folded;
}

static void write_switch(struct tree *tree, const struct ubt_node *node)
{
    const struct entry *entry = entry_of(tree, node);
    struct ubt_hostlist children = {0};
    for (uint32_t i = 0; i < node->port_count; i++)
        if (neighbour_at(node, i) &&
            entry_of(tree, neighbour_at(node, i))->level == entry->level - 1)
            add_child(&children, neighbour_at(node, i));
    if (!children.count)
        return;
    struct top top = {.part = entry->part, .name = switch_name(node)};
    top.children =
        write_line(tree->file, top.name, entry->level == 1 ? "Nodes" : "Switches", &children);
    if (entry->has_parent) {
        g_free(top.name);
        free(top.children);
    } else {
        g_array_append_val(tree->tops, top);
    }
}

static bool is_linked_to_all(const struct ubt_node *node, const GPtrArray *others)
{
    for (unsigned i = 0; i < others->len; i++) {
        bool is_linked = false;
        for (uint32_t k = 0; k < node->port_count && !is_linked; k++)
            is_linked = neighbour_at(node, k) == others->pdata[i];
        if (!is_linked)
            return false;
    }
    return true;
}

/* A board is an endpoint and, in the order of its ports, those that all have links to each other.
 */
static void write_board(struct tree *tree, struct ubt_node *first)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    struct ubt_hostlist children = {0};
    g_ptr_array_add(members, first);
    entry_of(tree, first)->has_parent = true;
    for (uint32_t i = 0; i < first->port_count; i++) {
        const struct ubt_node *far = neighbour_at(first, i);
        if (far && is_endpoint(far) && !entry_of(tree, far)->has_parent &&
            is_linked_to_all(far, members)) {
            entry_of(tree, far)->has_parent = true;
            g_ptr_array_add(members, first->ports[i].peer);
        }
    }
    for (unsigned i = 0; i < members->len; i++)
        add_child(&children, members->pdata[i]);
    struct top top = {.part = entry_of(tree, first)->part,
                      .name = g_strdup_printf("ub-board%u", tree->board_count++)};
    top.children = write_line(tree->file, top.name, "Nodes", &children);
    g_array_append_val(tree->tops, top);
}

static int by_part(const void *a, const void *b)
{
    return COMPARE(((const struct top *)a)->part, ((const struct top *)b)->part);
}

/* Slurm gives a job only machines that are under one switch. Spines that are alike are such. */
static void write_roots(struct tree *tree)
{
    g_array_sort(tree->tops, by_part);
    const struct top *tops = (const struct top *)(const void *)tree->tops->data;
    unsigned roots = 0;
    for (unsigned first = 0, end = 0; first < tree->tops->len; first = end) {
        struct ubt_hostlist children = {0};
        bool are_alike = true;
        for (; end < tree->tops->len && tops[end].part == tops[first].part; end++) {
            are_alike &= strcmp(tops[end].children, tops[first].children) == 0;
            if (ubt_hostlist_add(&children, tops[end].name, NULL) < 0)
                g_error("out of memory");
        }
        if (!are_alike) {
            g_autofree char *name = g_strdup_printf("ub-top%u", roots++);
            free(write_line(tree->file, name, "Switches", &children));
        }
        ubt_hostlist_free(&children);
    }
}

static bool has_machine_names(const struct ubt_fabric *fabric)
{
    char name[UBT_MAX_NAME];
    size_t endpoints = 0;
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        endpoints += is_endpoint(node);
        if (is_endpoint(node) && !ubt_machine_name(node, name)) {
            complain("Slurm needs a host's name for %s; --names gives one", node->name);
            return false;
        }
    }
    if (!endpoints)
        complain("there is no endpoint for Slurm to place");
    return endpoints;
}

bool write_slurm_topology(FILE *file, const struct ubt_fabric *fabric)
{
    if (!has_machine_names(fabric))
        return false;
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    g_autoptr(GArray) tops = g_array_new(false, false, sizeof(struct top));
    g_autofree struct entry *entries = g_new0(struct entry, fabric->node_count);
    struct tree tree = {.file = file, .nodes = nodes, .entries = entries, .tops = tops};
    find_levels(&tree);
    for (unsigned i = 0; i < nodes->len; i++)
        if (!entry_of(&tree, nodes->pdata[i])->part)
            mark_part(&tree, nodes->pdata[i]);
    fprintf(file, "# topology.conf for TopologyPlugin=topology/tree, written by ubtools%s\n",
            fabric->simulated ? " (simulated by soft-ub)" : "");
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct entry *entry = entry_of(&tree, nodes->pdata[i]);
        if (entry->level == 0 && !entry->has_parent)
            write_board(&tree, nodes->pdata[i]);
        else if (entry->level != 0 && entry->level != NO_LEVEL)
            write_switch(&tree, nodes->pdata[i]);
    }
    write_roots(&tree);
    for (unsigned i = 0; i < tops->len; i++) {
        g_free(g_array_index(tops, struct top, i).name);
        free(g_array_index(tops, struct top, i).children);
    }
    return true;
}
