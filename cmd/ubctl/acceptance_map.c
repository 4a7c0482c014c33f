/*
 * The topology in an acceptance report. Nodes are grouped into boxes as for `topo`. Boxes stand in
 * a column for each tier if all links join one tier to the next, and otherwise in a ring.
 */
#include "common/page.h"
#include "ubctl/acceptance.h"
#include "ubctl/picture.h"

enum { MOST_BOXES = 96, FAULTS_NAMED = 3, LONGEST_LINE = 44 };
/* In pixels. */
enum { WIDTH = 1120, LEAST_HEIGHT = 200, LINE = 14, LETTER = 7, PADDING = 5, GAP = 6 };

/* From best to worst. */
enum mark { UNMARKED, NOT_JUDGED, DOUBTED, FAULTY };

static const char *const mark_classes[] = {
    [UNMARKED] = "fine", [NOT_JUDGED] = "unjudged", [DOUBTED] = "doubted", [FAULTY] = "faulty"};

struct map_box {
    GPtrArray *nodes;
    GPtrArray *lines; /* of its label: its members, and then its faults */
    unsigned member_lines;
    GHashTable *faults; /* their lines, also those that there is no room for */
    enum mark mark;
    bool has_endpoints;
    unsigned tier;
    double x, y, width, height; /* x and y are its middle */
};

struct map_edge {
    unsigned links;
    enum mark mark;
};

struct map {
    const struct ubt_acceptance *acceptance;
    uint32_t *box_of; /* for each node */
    struct map_box boxes[MOST_BOXES];
    unsigned count;
    struct map_edge edges[MOST_BOXES][MOST_BOXES]; /* the same both ways */
    bool is_layered;
    double height;
};

static enum mark mark_of(enum ubt_acceptance_result result)
{
    if (result == UBT_RESULT_FAILED)
        return FAULTY;
    if (result >= UBT_RESULT_ACKNOWLEDGED)
        return DOUBTED;
    return result == UBT_RESULT_NOT_JUDGED ? NOT_JUDGED : UNMARKED;
}

static void choose(GHashTable *chosen, const struct grouping *grouping, const struct ubt_node *node)
{
    if (node && g_hash_table_size(chosen) < MOST_BOXES - 1)
        g_hash_table_add(chosen, &grouping->copies[grouping->box_of[node->index]]);
}

/* Of too many groups, those with faults get a box. Each is known by the address of its `copies`. */
static GHashTable *choose_groups(const struct ubt_acceptance *acceptance,
                                 const struct grouping *grouping)
{
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < acceptance->node_count; i++)
        if (mark_of(acceptance->nodes[i].result) >= DOUBTED)
            choose(chosen, grouping, acceptance->nodes[i].on_map);
    for (size_t i = 0; i < acceptance->link_count; i++)
        for (size_t end = 0; end < 2 && mark_of(acceptance->links[i].result) >= DOUBTED; end++)
            choose(chosen, grouping, acceptance->links[i].on_map[end]);
    return chosen;
}

static void add_line(struct map_box *box, const char *text)
{
    g_autofree char *safe = printable(text);
    if (g_utf8_strlen(safe, -1) > LONGEST_LINE) {
        *g_utf8_offset_to_pointer(safe, LONGEST_LINE - 1) = '\0';
        g_ptr_array_add(box->lines, g_strconcat(safe, "…", NULL));
    } else {
        g_ptr_array_add(box->lines, g_steal_pointer(&safe));
    }
}

static void label_box(struct map_box *box, bool holds_the_rest)
{
    g_autofree char *members = holds_the_rest ? g_strdup_printf("%u other nodes", box->nodes->len)
                                              : name_members(box->nodes);
    g_auto(GStrv) lines = g_strsplit(members, "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(box, *line);
    box->member_lines = box->lines->len;
}

static void fill_boxes(struct map *map)
{
    const struct ubt_fabric *fabric = map->acceptance->map;
    struct grouping grouping = group_nodes(fabric, false);
    g_autoptr(GHashTable) chosen = choose_groups(map->acceptance, &grouping);
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    size_t rest = fabric->node_count;
    g_autofree struct map_box **box_of_group = g_new0(struct map_box *, rest + 1);
    for (unsigned i = 0; i < nodes->len; i++) {
        struct ubt_node *node = nodes->pdata[i];
        size_t group = grouping.box_of[node->index];
        if (grouping.count > MOST_BOXES && !g_hash_table_contains(chosen, &grouping.copies[group]))
            group = rest;
        struct map_box *box = box_of_group[group];
        if (!box) {
            box = box_of_group[group] = &map->boxes[map->count++];
            box->nodes = g_ptr_array_new();
            box->faults = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            box->lines = g_ptr_array_new_with_free_func(g_free);
        }
        g_ptr_array_add(box->nodes, node);
        box->has_endpoints |= !ubt_is_switch(node);
        map->box_of[node->index] = (uint32_t)(box - map->boxes);
    }
    for (unsigned i = 0; i < map->count; i++)
        label_box(&map->boxes[i], &map->boxes[i] == box_of_group[rest]);
    g_free(grouping.box_of);
    g_free(grouping.copies);
}

static void name_fault(struct map_box *box, const char *name, const struct ubt_finding *finding,
                       enum ubt_acceptance_result result)
{
    bool has_finding = finding && finding->severity > UBT_INFO && result == UBT_RESULT_FAILED;
    g_autofree char *line =
        g_strconcat(name, " ",
                    has_finding ? ubt_name_of(ubt_check_names(), finding->check)
                                : ubt_name_of(ubt_acceptance_result_names(), result),
                    NULL);
    /* A port that leads to the wrong place has two links: as planned, and as it is. */
    if (g_hash_table_add(box->faults, g_strdup(line)) &&
        g_hash_table_size(box->faults) <= FAULTS_NAMED)
        add_line(box, line);
}

static struct map_box *box_with(struct map *map, const struct ubt_node *node)
{
    return node ? &map->boxes[map->box_of[node->index]] : NULL;
}

static void mark_link(struct map *map, const struct ubt_accepted_link *link)
{
    struct map_box *ends[] = {box_with(map, link->on_map[0]), box_with(map, link->on_map[1])};
    enum mark mark = mark_of(link->result);
    bool is_drawn = ends[0] && ends[1] && ends[0] != ends[1];
    for (size_t i = 0; i < 2; i++) {
        if (!ends[i])
            continue;
        if (is_drawn) {
            struct map_edge *edge = &map->edges[ends[i] - map->boxes][ends[1 - i] - map->boxes];
            edge->links++;
            edge->mark = MAX(edge->mark, mark);
        }
        if (mark < DOUBTED)
            continue;
        ends[i]->mark = MAX(ends[i]->mark, mark);
        name_fault(ends[i], PORT_NAME(link->ends[i]), link->finding, link->result);
    }
}

static void mark_faults(struct map *map)
{
    const struct ubt_acceptance *acceptance = map->acceptance;
    for (size_t i = 0; i < acceptance->node_count; i++) {
        const struct ubt_accepted_node *item = &acceptance->nodes[i];
        struct map_box *box = box_with(map, item->on_map);
        if (!box)
            continue;
        box->mark = MAX(box->mark, mark_of(item->result));
        if (mark_of(item->result) >= DOUBTED)
            name_fault(box, item->node->name, item->finding, item->result);
    }
    for (size_t i = 0; i < acceptance->link_count; i++)
        mark_link(map, &acceptance->links[i]);
}

static void measure_box(struct map_box *box)
{
    unsigned faults = g_hash_table_size(box->faults);
    if (faults > FAULTS_NAMED)
        g_ptr_array_add(box->lines, g_strdup_printf("and %u more", faults - FAULTS_NAMED));
    for (unsigned i = 0; i < box->lines->len; i++)
        box->width = fmax(box->width, (double)display_width(box->lines->pdata[i]) * LETTER);
    box->width += 3 * PADDING;
    box->height = box->lines->len * LINE + PADDING;
}

/* A tier is the hops from the nearest endpoint. Returns how many there are, or 0 for no layers. */
static unsigned count_tiers(struct map *map)
{
    unsigned tiers = 1;
    for (unsigned tier = 1; tier <= tiers; tier++) {
        for (unsigned i = 0; i < map->count * map->count; i++) {
            const struct map_box *from = &map->boxes[i / map->count];
            struct map_box *to = &map->boxes[i % map->count];
            if (map->edges[i / map->count][i % map->count].links && from->tier == tier - 1 &&
                (from->tier || from->has_endpoints) && !to->tier && !to->has_endpoints) {
                to->tier = tier;
                tiers = tier + 1;
            }
        }
    }
    /* A miscabled link should not change the layout. */
    for (unsigned i = 0; i < map->count; i++)
        for (unsigned k = 0; k < i; k++)
            if (map->edges[i][k].links && map->edges[i][k].mark != FAULTY &&
                map->boxes[i].tier == map->boxes[k].tier)
                return 0;
    return tiers > 1 && tiers <= 5 ? tiers : 0;
}

static double column_height(const struct map *map, unsigned column)
{
    double height = 0;
    for (unsigned i = 0; i < map->count; i++)
        if (map->boxes[i].tier == column)
            height += map->boxes[i].height + GAP;
    return height;
}

/* Spreads a column's boxes evenly from the top to the bottom, or the other way. */
static void stack_column(struct map *map, unsigned column, bool upwards)
{
    unsigned count = 0;
    for (unsigned i = 0; i < map->count; i++)
        count += map->boxes[i].tier == column;
    double spare = (map->height - column_height(map, column)) / MAX(count, 1) + GAP;
    double top = 0;
    for (struct map_box *box = map->boxes; box < map->boxes + map->count; box++) {
        if (box->tier != column)
            continue;
        double middle = top + (spare + box->height) / 2;
        box->y = upwards ? map->height - middle : middle;
        top += spare + box->height;
    }
}

/* A ring is two bowed columns, so that no label lies on another or on a link. */
static void lay_out(struct map *map)
{
    unsigned columns = count_tiers(map);
    map->is_layered = columns;
    double widest = 0;
    for (unsigned i = 0; i < map->count; i++) {
        measure_box(&map->boxes[i]);
        widest = fmin(fmax(widest, map->boxes[i].width), WIDTH / 3.0);
        if (!map->is_layered)
            map->boxes[i].tier = i < (map->count + 1) / 2;
    }
    columns = map->is_layered ? columns : 2;
    map->height = map->is_layered ? LEAST_HEIGHT : MIN(LEAST_HEIGHT + 24 * map->count, 600);
    for (unsigned i = 0; i < columns; i++)
        map->height = fmax(map->height, column_height(map, i));
    for (unsigned i = 0; i < columns; i++)
        stack_column(map, i, !map->is_layered && i == 0);
    double room = WIDTH - widest - 2 * GAP;
    for (struct map_box *box = map->boxes; box < map->boxes + map->count; box++) {
        double radius = fmin(WIDTH / 2.0 - widest - GAP, 0.8 * map->height);
        double bow = radius * sqrt(fmax(1 - pow(2 * box->y / map->height - 1, 2), 0));
        if (map->is_layered)
            box->x = GAP + widest / 2 + room * box->tier / (columns - 1);
        else
            box->x = WIDTH / 2.0 + (box->tier ? 1 : -1) * (bow + box->width / 2);
    }
}

/* The middle of the side that faces the other box, or the ring's inside. */
static double side_of(const struct map *map, const struct map_box *box, const struct map_box *other)
{
    double towards = map->is_layered ? other->x : WIDTH / 2.0;
    return box->x + (towards >= box->x ? box->width : -box->width) / 2;
}

static void write_edge(FILE *file, const struct map *map, unsigned first, unsigned second)
{
    const struct map_box *a = &map->boxes[first], *b = &map->boxes[second];
    const struct map_edge *edge = &map->edges[first][second];
    double ax = side_of(map, a, b), bx = side_of(map, b, a);
    double bend_x = (ax + bx) / 2, bend_y = (a->y + b->y) / 2;
    if (!map->is_layered) { /* inwards, clear of the boxes in between */
        bend_x += (WIDTH / 2.0 - bend_x) / 3;
        bend_y += (map->height / 2 - bend_y) / 3;
    } else if (a->tier == b->tier) {
        bend_x += 8 * LETTER;
    }
    print_markup(file,
                 "<path class=%s d='M%.0f %.0fQ%.0f %.0f %.0f %.0f' stroke-width=%.1f>"
                 "<title>%s to %s: %u link%s</title></path>\n",
                 mark_classes[edge->mark], ax, a->y, bend_x, bend_y, bx, b->y,
                 edge->mark >= DOUBTED ? 2.5 : 1 + log2(edge->links) / 4,
                 (const char *)a->lines->pdata[0], (const char *)b->lines->pdata[0], edge->links,
                 PLURAL(edge->links));
}

static void write_map_box(FILE *file, const struct map_box *box)
{
    double top = box->y - box->height / 2;
    fprintf(file, "<g class='%s %s'><rect x=%.0f y=%.0f width=%.0f height=%.0f rx=4></rect>",
            box->has_endpoints ? "endpoints" : "switches", mark_classes[box->mark],
            box->x - box->width / 2, top, box->width, box->height);
    for (unsigned i = 0; i < box->lines->len; i++)
        print_markup(file, "<text class=%s x=%.0f y=%.0f>%s</text>",
                     i < box->member_lines ? "member" : "fault", box->x, top + (i + 1) * LINE - 1,
                     (const char *)box->lines->pdata[i]);
    fputs("</g>\n", file);
}

static void write_map(FILE *file, const struct map *map)
{
    fprintf(file, "<svg viewBox='0 0 %d %.0f' role=img aria-label=Topology>\n", WIDTH, map->height);
    /* The worst lie on top. */
    for (enum mark mark = UNMARKED; mark <= FAULTY; mark++)
        for (unsigned i = 0; i < map->count; i++)
            for (unsigned k = 0; k < i; k++)
                if (map->edges[i][k].links && map->edges[i][k].mark == mark)
                    write_edge(file, map, k, i);
    for (unsigned i = 0; i < map->count; i++)
        write_map_box(file, &map->boxes[i]);
    fprintf(file,
            "</svg>\n<p class=note>%sRed failed, amber is suspect or acknowledged, and dashed was "
            "not judged. A box names its ports and nodes that are at fault.</p>\n",
            map->count < map->acceptance->map->node_count
                ? "A box is a group of nodes, and a line is all the links between two groups. "
                : "");
}

void write_acceptance_map(FILE *file, const struct ubt_acceptance *acceptance)
{
    g_autofree struct map *map = g_new0(struct map, 1);
    g_autofree uint32_t *box_of = g_new0(uint32_t, acceptance->map->node_count + 1);
    map->acceptance = acceptance;
    map->box_of = box_of;
    fill_boxes(map);
    mark_faults(map);
    lay_out(map);
    write_map(file, map);
    for (unsigned i = 0; i < map->count; i++) {
        g_ptr_array_unref(map->boxes[i].nodes);
        g_ptr_array_unref(map->boxes[i].lines);
        g_hash_table_unref(map->boxes[i].faults);
    }
}
