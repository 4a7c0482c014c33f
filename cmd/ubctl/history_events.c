/* The history's events, as a table or with their evidence. */
#include "common/findings.h"
#include "ubctl/history.h"

enum { EVENTS_SHOWN = 100, EVENTS_TOLD = 20 };

static char *format_length(int64_t ns)
{
    int64_t seconds = MAX(ns, 0) / NS_PER_S;
    int minutes = (int)(seconds / 60);
    if (minutes >= 2 * 1440)
        return g_strdup_printf("%d days", minutes / 1440);
    if (minutes >= 120)
        return g_strdup_printf("%d h", minutes / 60);
    if (minutes >= 2)
        return g_strdup_printf("%d min", minutes);
    return seconds ? g_strdup_printf("%d s", (int)seconds) : g_strdup("< 1 s");
}

static json_object *describe_event(const struct ubt_event *event, bool for_people)
{
    json_object *item = json_object_new_object();
    put_text(item, "check", ubt_name_of(ubt_check_names(), event->check));
    put_text(item, "severity", ubt_name_of(ubt_severity_names(), event->severity));
    put_texts(item, "ports", &event->ports);
    put_texts(item, "nodes", &event->nodes);
    put_foreign_text(item, "title", event->title);
    put_foreign_text(item, "evidence", event->evidence);
    put_int_if(item, "first_seen_ns", event->first_seen_ns > 0, event->first_seen_ns);
    put_int_if(item, "last_seen_ns", event->last_seen_ns > 0, event->last_seen_ns);
    put_bool(item, "ended", event->ended_ns);
    put_int_if(item, "ended_ns", event->ended_ns, event->ended_ns);
    if (!for_people)
        return item;
    int64_t end_ns = event->ended_ns ? event->ended_ns : event->last_seen_ns;
    g_autofree char *began = format_local(event->first_seen_ns, "%F %T");
    g_autofree char *length = format_length(MAX(end_ns, 0) - MAX(event->first_seen_ns, 0));
    put_text(item, "began", began);
    put_text(item, "length", length);
    put_text(item, "state", event->ended_ns ? "ended" : "open");
    return item;
}

static char *tell_event(json_object *item)
{
    bool has_ended = json_object_get_boolean(value_at(item, "ended"));
    g_autofree char *title = printable(get_text(item, "title"));
    g_autofree char *evidence = printable(get_text(item, "evidence"));
    g_autofree char *end = format_local(
        json_object_get_int64(value_at(item, has_ended ? "ended_ns" : "last_seen_ns")), "%F %T");
    return g_strdup_printf("%s\nFrom %s, %s %s (%s).\n%s", title, get_text(item, "began"),
                           has_ended ? "over by" : "still open at", end, get_text(item, "length"),
                           evidence);
}

void write_events(struct output *out, const struct history_query *query,
                  const struct ubt_events *events)
{
    static const struct column columns[] = {{"began", "BEGAN"}, {"length", "LASTED"},
                                            {"state", "STATE"}, {"severity", "SEVERITY"},
                                            {"title", "EVENT"}, {0}};
    bool for_people = out->format != OUTPUT_JSON;
    size_t left_out = 0;
    if (query->place && events->count <= EVENTS_TOLD)
        output_prose(out, "events", NULL, tell_event);
    else
        output_table(out, "events", NULL, columns);
    for (size_t i = 0; i < events->count; i++) {
        if (for_people && events->items[i].ended_ns && i + EVENTS_SHOWN < events->count)
            left_out++;
        else
            output_item(out, describe_event(&events->items[i], for_people));
    }
    if (left_out)
        output_remark(out, "--json has %zu more, which are older and have ended.", left_out);
    if (!events->count)
        output_remark(out, "No events.");
}
