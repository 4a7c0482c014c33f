/* DOT, and SVG through Graphviz. */
#include "ubctl/picture.h"

#include "base/util.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    LABELLED_EDGES = 70,
    FAULTS_NAMED = 3,
    ROLES_NAMED = 4,
    LAYOUT_SECONDS = 60,
    LAYERED_BOXES = 80
};

struct box {
    GPtrArray *nodes;
    bool has_endpoints, has_switches, has_silent;
    unsigned links_within;
    unsigned tier;   /* hops from the nearest endpoint */
    GString *faults; /* of the links within */
    unsigned fault_count;
};

struct edge {
    int64_t key;
    uint32_t a, b;
    unsigned links, fault_count;
    GString *faults;
};

static void append_escaped(GString *label, const char *text)
{
    g_autofree char *safe = printable(text);
    for (const char *at = safe; *at; at++) {
        /* Graphviz reads both backslash escapes and HTML entities in a label. */
        if (*at == '&')
            g_string_append(label, "&amp;");
        else
            g_string_append_printf(label, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
}

static size_t role_length(const char *name)
{
    size_t length = strlen(name);
    while (length && g_ascii_isdigit(name[length - 1]))
        length--;
    return length;
}

static void append_name(GString *label, const struct ubt_node *node)
{
    g_autofree char *safe = printable(node->name);
    g_string_append(label, safe);
}

char *name_members(const GPtrArray *nodes)
{
    GString *label = g_string_new(NULL);
    for (unsigned first = 0, end, roles = 0; first < nodes->len; first = end, roles++) {
        const struct ubt_node *node = nodes->pdata[first];
        size_t length = node->named ? role_length(node->name) : 0;
        for (end = first + 1; end < nodes->len; end++) {
            const struct ubt_node *next = nodes->pdata[end];
            if (roles < ROLES_NAMED && ((next->named ? role_length(next->name) : 0) != length ||
                                        strncmp(next->name, node->name, length) != 0))
                break;
        }
        g_string_append(label, first ? "\n" : "");
        append_name(label, node);
        if (end - first > 1) {
            if (node->named)
                g_string_append(label, end - first == 2 ? ", " : " .. ");
            else
                g_string_append(label, "\n.. ");
            append_name(label, nodes->pdata[end - 1]);
        }
        if (end - first > 2)
            g_string_append_printf(label, " (%u)", end - first);
    }
    return g_string_free(label, false);
}

static void append_members(GString *label, const GPtrArray *nodes)
{
    g_autofree char *members = name_members(nodes);
    g_auto(GStrv) lines = g_strsplit(members, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_string_append(label, line == lines ? "" : "\\n");
        append_escaped(label, *line);
    }
}

static void note_fault(GString **faults, unsigned *count, const struct ubt_port *port)
{
    char buffer[UBT_PORT_TEXT + 32];
    struct ubt_text text = UBT_TEXT(buffer);
    ubt_text_port(&text, port);
    ubt_text_add(&text, " ");
    ubt_text_speed(&text, ubt_link_width(port), ubt_number(&port->values, UBT_LANE_KBPS));
    if (!*faults)
        *faults = g_string_new(NULL);
    if (++*count <= FAULTS_NAMED + 1) {
        g_string_append(*faults, "\\n");
        append_escaped(*faults, *count > FAULTS_NAMED ? "and more" : buffer);
    }
}

static GPtrArray *gather_edges(const struct ubt_fabric *fabric, const uint32_t *box_of,
                               struct box *boxes)
{
    GPtrArray *edges = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) index = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));) {
        if (!ubt_heads_link(port))
            continue;
        uint32_t a = MIN(box_of[port->node->index], box_of[port->peer->index]);
        uint32_t b = MAX(box_of[port->node->index], box_of[port->peer->index]);
        if (a == b && port->peer != port->node) {
            boxes[a].links_within++;
            if (ubt_is_degraded(port))
                note_fault(&boxes[a].faults, &boxes[a].fault_count, port);
            continue;
        }
        int64_t key = (int64_t)a * UBT_MAX_NODES + b;
        struct edge *edge = g_hash_table_lookup(index, &key);
        if (!edge) {
            edge = g_new(struct edge, 1);
            *edge = (struct edge){.key = key, .a = a, .b = b};
            g_hash_table_add(index, edge);
            g_ptr_array_add(edges, edge);
        }
        edge->links++;
        if (ubt_is_degraded(port))
            note_fault(&edge->faults, &edge->fault_count, port);
    }
    return edges;
}

static void write_box(FILE *file, uint32_t id, struct box *box, uint32_t copies)
{
    g_return_if_fail(box->nodes);
    g_autoptr(GString) label = g_string_new(NULL);
    append_members(label, box->nodes);
    if (copies > 1 && copies < box->nodes->len)
        g_string_append_printf(label, "\\n%u alike groups", copies);
    if (box->links_within)
        g_string_append_printf(label, "\\n%u link%s within", box->links_within,
                               PLURAL(box->links_within));
    fprintf(file, "  n%u [label=\"%s%s%s\", fillcolor=\"%s\"%s];\n", id, label->str,
            box->faults ? box->faults->str : "", box->has_silent ? "\\nsilent" : "",
            !box->has_switches   ? "#dbeafe"
            : box->has_endpoints ? "#dcfce7"
                                 : "#fef3c7",
            box->faults || box->has_silent ? ", color=\"#d92d20\", penwidth=2.5" : "");
    if (box->faults)
        g_string_free(box->faults, true);
    g_ptr_array_unref(box->nodes);
}

static void write_edge(FILE *file, struct edge *edge, const struct box *boxes, bool labelled)
{
    g_autofree char *count = g_strdup_printf("%u", edge->links);
    bool turned = boxes[edge->a].tier > boxes[edge->b].tier;
    fprintf(file, "  n%u -- n%u [label=\"%s%s\", penwidth=%.1f%s];\n", turned ? edge->b : edge->a,
            turned ? edge->a : edge->b, labelled && edge->links > 1 ? count : "",
            edge->faults ? edge->faults->str : "", edge->faults ? 3 : 1 + log2(edge->links) / 4,
            edge->faults ? ", color=\"#d92d20\", fontcolor=\"#d92d20\"" : "");
    if (edge->faults)
        g_string_free(edge->faults, true);
}

static void find_tiers(const GPtrArray *edges, struct box *boxes)
{
    for (unsigned tier = 1, found = 1; found; tier++) {
        found = 0;
        for (unsigned i = 0; i < 2 * edges->len; i++) {
            const struct edge *edge = edges->pdata[i / 2];
            const struct box *from = &boxes[i % 2 ? edge->a : edge->b];
            struct box *to = &boxes[i % 2 ? edge->b : edge->a];
            if (from->tier == tier - 1 && (from->tier || from->has_endpoints) && !to->tier &&
                !to->has_endpoints)
                found = to->tier = tier;
        }
    }
}

void write_dot(FILE *file, const struct ubt_fabric *fabric, bool every_node)
{
    struct grouping grouping = group_nodes(fabric, every_node);
    g_autofree uint32_t *box_of = grouping.box_of;
    g_autofree uint32_t *copies = grouping.copies;
    g_autofree struct box *boxes = g_new0(struct box, fabric->node_count);
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));
    for (unsigned i = 0; i < nodes->len; i++) {
        struct ubt_node *node = nodes->pdata[i];
        struct box *box = &boxes[box_of[node->index]];
        if (!box->nodes) {
            box->nodes = g_ptr_array_new();
            g_array_append_val(order, box_of[node->index]);
        }
        g_ptr_array_add(box->nodes, node);
        *(ubt_is_switch(node) ? &box->has_switches : &box->has_endpoints) = true;
        box->has_silent |= node->presence == UBT_SILENT;
    }
    g_autoptr(GPtrArray) edges = gather_edges(fabric, box_of, boxes);

    /* Layers suit a fabric whose links all join one tier to the next. */
    bool layered = grouping.count <= LAYERED_BOXES;
    if (layered)
        find_tiers(edges, boxes);
    for (unsigned i = 0; i < edges->len; i++) {
        const struct edge *edge = edges->pdata[i];
        layered &= boxes[edge->a].tier != boxes[edge->b].tier;
    }
    fprintf(file,
            "graph fabric {\n  layout=%s; overlap=prism; sep=\"+24\"; outputorder=edgesfirst; "
            "rankdir=LR; ranksep=1.2; pad=0.3;\n"
            "  fontname=\"sans-serif\"; labelloc=t; label=\"%zu nodes%s%s\";\n"
            "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=11, "
            "color=\"#64748b\"];\n"
            "  edge [color=\"#94a3b8\", fontname=\"sans-serif\", fontsize=10, "
            "fontcolor=\"#334155\"];\n",
            layered                 ? "dot"
            : grouping.count <= 200 ? "neato"
                                    : "sfdp",
            fabric->node_count,
            grouping.count < fabric->node_count ? "; a number on a line counts its links" : "",
            fabric->simulated ? " (simulated)" : "");
    if (!layered)
        fputs("  edge [len=3];\n", file);

    for (unsigned i = 0; i < order->len; i++)
        write_box(file, g_array_index(order, uint32_t, i),
                  &boxes[g_array_index(order, uint32_t, i)],
                  copies[g_array_index(order, uint32_t, i)]);
    for (unsigned i = 0; i < edges->len; i++)
        write_edge(file, edges->pdata[i], boxes, edges->len <= LABELLED_EDGES);
    fputs("}\n", file);
}

static void feed_graphviz(void *input)
{
    dup2(fileno(input), STDIN_FILENO);
    alarm(LAYOUT_SECONDS);
}

bool write_svg(FILE *file, const struct ubt_fabric *fabric, bool every_node)
{
    FILE *input = fdopen(memfd_create("dot", MFD_CLOEXEC), "w+");
    if (!input) {
        complain("%s", g_strerror(errno));
        return false;
    }
    write_dot(input, fabric, every_node);
    rewind(input);
    g_auto(GStrv) command = g_strsplit("dot -Tsvg", " ", -1);
    g_autofree char *svg = NULL;
    g_autoptr(GError) error = NULL;
    int status;
    bool ran = g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, feed_graphviz, input, &svg,
                            NULL, &status, &error);
    fclose(input);
    if (!ran)
        complain("a picture needs Graphviz's dot: %s", error->message);
    else if (status)
        complain("Graphviz failed, or took more than %d seconds", LAYOUT_SECONDS);
    else
        fputs(svg, file);
    return ran && !status;
}
