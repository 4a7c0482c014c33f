#include "common/findings.h"

enum { PLACES_NAMED = 4 };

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
    const struct ubt_texts *places = finding->nodes.count ? &finding->nodes : &finding->ports;
    GString *name = g_string_new(ubt_name_of(ubt_check_names(), finding->check));
    for (size_t i = 0; i < MIN(places->count, PLACES_NAMED); i++)
        g_string_append_printf(name, "%s%s", i ? ", " : " at ", places->items[i]);
    if (places->count > PLACES_NAMED)
        g_string_append_printf(name, " and %zu more", places->count - PLACES_NAMED);
    return g_string_free(name, false);
}

json_object *describe_finding(const struct ubt_finding *finding)
{
    g_autofree char *name = name_finding(finding);
    json_object *item = json_object_new_object();
    put_text(item, "check", ubt_name_of(ubt_check_names(), finding->check));
    put_text(item, "severity", ubt_name_of(ubt_severity_names(), finding->severity));
    put_texts(item, "ports", &finding->ports);
    put_texts(item, "nodes", &finding->nodes);
    put_text(item, "title", name);
    put_foreign_text(item, "evidence", finding->evidence);
    put_foreign_text(item, "advice", finding->advice);
    put_texts(item, "consequences", &finding->consequences);
    put_texts(item, "spare_paths", &finding->spare_paths);
    return item;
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

char *tell_finding(json_object *item)
{
    GString *text = g_string_new(NULL);
    add_line(text, "", get_text(item, "title"));
    add_line(text, "\n", get_text(item, "evidence"));
    add_lines(text, "\n- ", value_at(item, "consequences"));
    add_line(text, "\nTo do: ", get_text(item, "advice"));
    add_lines(text, "\n- ", value_at(item, "spare_paths"));
    return g_string_free(text, false);
}
