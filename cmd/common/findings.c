#include "common/findings.h"

#include <ubtools/places.h>

#include "base/util.h"
#include "common/sources.h"

enum { MOST_LINES = 8 };

void put_texts(json_object *object, const char *key, const struct ubt_texts *texts)
{
    json_object *array = put_array(object, key);
    for (size_t i = 0; i < texts->count; i++) {
        g_autofree char *valid = g_utf8_make_valid(texts->items[i], -1);
        append(array, json_object_new_string(valid));
    }
}

char *name_finding(const struct ubt_finding *finding)
{
    char title[UBT_FINDING_TEXT];
    struct ubt_text text = UBT_TEXT(title);
    ubt_text_finding(&text, finding);
    return g_utf8_make_valid(title, -1);
}

size_t count_acknowledged(const struct ubt_health *health)
{
    size_t count = 0;
    for (size_t i = 0; i < health->finding_count; i++)
        count += health->findings[i]->acknowledged_why && !health->findings[i]->is_elsewhere;
    return count;
}

static void put_culprits(json_object *item, const struct ubt_finding *finding)
{
    json_object *ports = put_array(item, "ports");
    json_object *nodes = put_array(item, "nodes");
    for (size_t i = 0; i < finding->port_count; i++)
        append(ports, port_name(finding->ports[i]));
    for (size_t i = 0; i < finding->node_count; i++)
        append(nodes, json_object_new_string(finding->nodes[i]->name));
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

/* The ranks of the nodes at fault and of those with a port at fault, each once. */
static void put_ranks(json_object *item, const struct ubt_finding *finding)
{
    size_t count = finding->port_count + finding->node_count;
    g_autofree int32_t *ranks = g_new(int32_t, count + 1);
    for (size_t i = 0; i < finding->port_count; i++)
        ranks[i] = ubt_number(&finding->ports[i]->node->values, UBT_RANK);
    for (size_t i = 0; i < finding->node_count; i++)
        ranks[finding->port_count + i] = ubt_number(&finding->nodes[i]->values, UBT_RANK);
    qsort(ranks, count, sizeof *ranks, by_number);
    json_object *array = put_array(item, "ranks");
    for (size_t i = 0; i < count; i++)
        if (ranks[i] >= 0 && (i == 0 || ranks[i] != ranks[i - 1]))
            append(array, json_object_new_int(ranks[i]));
}

static void put_notes(json_object *object, const char *notes)
{
    json_object *members = json_object_new_object();
    for (struct ubt_sheet_note note; ubt_next_note(&notes, &note);) {
        g_autofree char *heading = g_strndup(note.heading, (gsize)note.heading_length);
        json_object_object_add(members, heading,
                               json_object_new_string_len(note.text, note.text_length));
    }
    put(object, "notes", members);
}

static void add_place(json_object *places, GHashTable *listed, const struct ubt_node *node)
{
    struct ubt_place place = ubt_node_place(node);
    if ((!place.room && !place.rack && !place.notes) || !g_hash_table_add(listed, node->name))
        return;
    json_object *item = json_object_new_object();
    put_text(item, "node", node->name);
    put_text(item, "room", place.room);
    put_text(item, "rack", place.rack);
    put_notes(item, place.notes);
    append(places, item);
}

/* Where the nodes at fault stand, those with a port at fault, and those at the far ends. */
static void put_places(json_object *item, const struct ubt_finding *finding)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    json_object *places = put_array(item, "places");
    for (size_t i = 0; i < finding->node_count; i++)
        add_place(places, listed, finding->nodes[i]);
    for (size_t i = 0; i < finding->port_count; i++)
        add_place(places, listed, finding->ports[i]->node);
    for (size_t i = 0; i < finding->port_count; i++)
        if (finding->ports[i]->peer)
            add_place(places, listed, finding->ports[i]->peer);
}

/* The cables that are planned for the ports at fault. Both ends of one have the same texts. */
static void put_cables(json_object *item, const struct ubt_finding *finding)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_object *cables = put_array(item, "cables");
    for (size_t i = 0; i < finding->port_count; i++) {
        struct ubt_cable cable = ubt_port_cable(finding->ports[i]);
        if (!cable.id && !cable.notes)
            continue;
        char *key = g_strconcat(cable.id ? cable.id : "", "\n", cable.notes, NULL);
        json_object *entry = g_hash_table_lookup(listed, key);
        if (!entry) {
            entry = json_object_new_object();
            put_text(entry, "id", cable.id);
            put_array(entry, "ports");
            put_notes(entry, cable.notes);
            append(cables, entry);
        }
        g_hash_table_insert(listed, key, entry);
        append(value_at(entry, "ports"), port_name(finding->ports[i]));
    }
}

static json_object *describe_acknowledgement(const struct ubt_finding *finding)
{
    if (!finding->acknowledged_why)
        return NULL;
    json_object *object = json_object_new_object();
    put_foreign_text(object, "why", finding->acknowledged_why);
    put_int_if(object, "until_ns", true, finding->acknowledged_until_ns);
    return object;
}

json_object *describe_finding(const struct ubt_finding *finding)
{
    g_autofree char *name = name_finding(finding);
    json_object *item = json_object_new_object();
    put_text(item, "check", ubt_name_of(ubt_check_names(), finding->check));
    put_text(item, "severity", ubt_name_of(ubt_severity_names(), finding->severity));
    put_culprits(item, finding);
    put_ranks(item, finding);
    put_cables(item, finding);
    put_places(item, finding);
    put_text(item, "title", name);
    put_foreign_text(item, "evidence", finding->evidence);
    put_foreign_text(item, "advice", finding->advice);
    put_texts(item, "consequences", &finding->consequences);
    put_texts(item, "spare_paths", &finding->spare_paths);
    put_int_if(item, "first_seen_ns", finding->first_seen_ns > 0, finding->first_seen_ns);
    put_int_if(item, "last_seen_ns", finding->last_seen_ns > 0, finding->last_seen_ns);
    put_bool(item, "disabled", finding->is_disabled);
    put(item, "acknowledged", describe_acknowledgement(finding));
    return item;
}

char *format_local(int64_t time_ns, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ns / NS_PER_S);
    return time ? g_date_time_format(time, format) : g_strdup("an unknown time");
}

char *format_time(int64_t time_ns)
{
    return format_local(time_ns, "%F %T %Z");
}

static void add_line(GString *text, const char *prefix, const char *line)
{
    g_autofree char *safe = printable(line);
    g_string_append_printf(text, "%s%s", prefix, safe);
}

static void add_lines(GString *text, const char *prefix, json_object *lines)
{
    for (size_t i = 0; i < length_of(lines); i++)
        add_line(text, prefix, json_object_get_string(json_object_array_get_idx(lines, i)));
}

/* Adds ": room 2, rack R1, U: 17". */
static void add_details(GString *text, json_object *item)
{
    static const char *const keys[] = {"room", "rack"};
    const char *separator = ": ";
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (value_at(item, keys[i])) {
            g_string_append_printf(text, "%s%s", separator, keys[i]);
            add_line(text, " ", get_text(item, keys[i]));
            separator = ", ";
        }
    }
    json_object_iter note;
    json_object_object_foreachC(value_at(item, "notes"), note)
    {
        add_line(text, separator, note.key);
        add_line(text, ": ", json_object_get_string(note.val));
        separator = ", ";
    }
}

static void add_cable(GString *text, json_object *cable)
{
    json_object *ports = value_at(cable, "ports");
    g_string_append(text, "\nCable");
    if (value_at(cable, "id"))
        add_line(text, " ", get_text(cable, "id"));
    for (size_t i = 0; i < MIN(length_of(ports), MOST_LINES); i++)
        add_line(text, i ? ", " : " at ",
                 json_object_get_string(json_object_array_get_idx(ports, i)));
    add_details(text, cable);
}

static void add_whereabouts(GString *text, json_object *item)
{
    json_object *cables = value_at(item, "cables");
    json_object *places = value_at(item, "places");
    for (size_t i = 0; i < MIN(length_of(cables), MOST_LINES); i++)
        add_cable(text, json_object_array_get_idx(cables, i));
    for (size_t i = 0; i < MIN(length_of(places), MOST_LINES); i++) {
        json_object *place = json_object_array_get_idx(places, i);
        add_line(text, "\nPlace of ", get_text(place, "node"));
        add_details(text, place);
    }
    if (length_of(cables) > MOST_LINES || length_of(places) > MOST_LINES)
        g_string_append(text, "\nMore cables and places are in the output of --json.");
}

static void add_acknowledgement(GString *text, int64_t until_ns, const char *why)
{
    g_autofree char *until = format_time(until_ns);
    g_string_append_printf(text, "Acknowledged until %s", until);
    add_line(text, ": ", why);
}

char *tell_acknowledgement(const struct ubt_finding *finding)
{
    GString *text = g_string_new(NULL);
    add_acknowledgement(text, finding->acknowledged_until_ns, finding->acknowledged_why);
    return g_string_free(text, false);
}

char *tell_finding(json_object *item)
{
    GString *text = g_string_new(NULL);
    add_line(text, "", get_text(item, "title"));
    json_object *acknowledged = value_at(item, "acknowledged");
    if (acknowledged) {
        g_string_append_c(text, '\n');
        add_acknowledgement(text, json_object_get_int64(value_at(acknowledged, "until_ns")),
                            get_text(acknowledged, "why"));
    }
    add_line(text, "\n", get_text(item, "evidence"));
    json_object *ranks = value_at(item, "ranks");
    for (size_t i = 0; i < length_of(ranks); i++)
        g_string_append_printf(text, "%s rank %d", i ? "," : "\nIt touches",
                               json_object_get_int(json_object_array_get_idx(ranks, i)));
    if (length_of(ranks))
        g_string_append_c(text, '.');
    int64_t first = json_object_get_int64(value_at(item, "first_seen_ns"));
    int64_t last = json_object_get_int64(value_at(item, "last_seen_ns"));
    if (last - first >= NS_PER_S) {
        g_autofree char *from = format_time(first);
        g_autofree char *to = format_time(last);
        g_string_append_printf(text, "\nFirst seen %s, last seen %s.", from, to);
    }
    add_lines(text, "\n- ", value_at(item, "consequences"));
    add_whereabouts(text, item);
    add_line(text, "\nTo do: ", get_text(item, "advice"));
    add_lines(text, "\n- ", value_at(item, "spare_paths"));
    return g_string_free(text, false);
}
