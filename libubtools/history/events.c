/* Findings over time. A row lists its ports and its nodes with a line for each. */
#include "history/store.h"

#include <stdlib.h>

enum { MOST_EVENTS = 50000, MOST_EVIDENCE = 600 };

#define EVENT_COLUMNS                                                                              \
    "check_name, severity, ports, nodes, title, evidence, first_seen_ns, last_seen_ns, ended_ns"

static const char *const check_names[] = {
#define UBT_CHECK(id, name, severity) [UBT_CHECK_##id] = (name),
#include <ubtools/tables/checks.def>
};

/* The caller frees it. */
static char *list_places(const struct ubt_finding *finding, bool of_ports)
{
    size_t count = of_ports ? finding->port_count : finding->node_count;
    size_t room = count * (UBT_PORT_TEXT + 1) + 1;
    char *lines = calloc(1, room);
    if (!lines)
        return NULL;
    struct ubt_text text = ubt_text_on(lines, room);
    for (size_t i = 0; i < count; i++) {
        if (of_ports)
            ubt_text_port(&text, finding->ports[i]);
        else
            ubt_text_add(&text, finding->nodes[i]->name);
        ubt_text_add(&text, "\n");
    }
    return lines;
}

int64_t event_began_ns(struct database *database, const char *title)
{
    return only_number(database,
                       query(database,
                             "SELECT first_seen_ns FROM events WHERE title = ? AND ended_ns = 0",
                             "t", title));
}

/* The far end of a link that is down may be lost from sight, and the outage is still the same. */
static bool continue_outage(struct database *database, const struct ubt_finding *finding,
                            const char *ports, int64_t time_ns)
{
    if (finding->check != UBT_CHECK_LINK_DOWN || finding->port_count != 1)
        return false;
    int64_t id = only_number(
        database,
        query(database,
              "SELECT id FROM events INDEXED BY open_events WHERE ended_ns = 0 AND "
              "check_name = ?1 AND ports != ?2 AND instr(char(10) || ports, char(10) || ?2)",
              "tt", check_names[finding->check], ports));
    if (id)
        EXECUTE(database,
                "UPDATE events SET last_seen_ns = max(last_seen_ns, ?), stored_ns = ? WHERE id = ?",
                "iii", finding->last_seen_ns, time_ns, id);
    return id;
}

void store_event(struct database *database, const struct ubt_finding *finding, const char *title,
                 int64_t time_ns, unsigned sight)
{
    char *ports = list_places(finding, true), *nodes = list_places(finding, false);
    if (!ports || !nodes)
        fail_for_memory(database);
    else if (!continue_outage(database, finding, ports, time_ns))
        EXECUTE(
            database,
            "INSERT INTO events VALUES (NULL, ?1, ?2, ?3, ?4, ?5, substr(?6, 1, ?11), ?7, ?8, 0, "
            "?9, ?10) ON CONFLICT (title) WHERE ended_ns = 0 DO UPDATE SET severity = "
            "max(severity, ?2), ports = ?3, nodes = ?4, evidence = excluded.evidence, "
            "first_seen_ns = min(first_seen_ns, ?7), last_seen_ns = max(last_seen_ns, ?8), "
            "sight = sight & ?9, stored_ns = ?10",
            "tittttiiiii", check_names[finding->check], (int64_t)finding->severity, ports, nodes,
            title, finding->evidence, finding->first_seen_ns, finding->last_seen_ns, (int64_t)sight,
            time_ns, (int64_t)MOST_EVIDENCE);
    free(ports);
    free(nodes);
}

void ubt_texts_free(struct ubt_texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
    *texts = (struct ubt_texts){0};
}

static void free_event(struct ubt_event *event)
{
    ubt_texts_free(&event->ports);
    ubt_texts_free(&event->nodes);
    free(event->title);
    free(event->evidence);
}

static bool split_lines(const char *text, struct ubt_texts *lines)
{
    size_t count = 0;
    for (const char *at = text; *at; at++)
        count += *at == '\n';
    lines->items = calloc(count + 1, sizeof(char *));
    while (lines->items && lines->count < count) {
        size_t length = strcspn(text, "\n");
        char *line = strndup(text, length);
        if (!line)
            return false;
        lines->items[lines->count++] = line;
        text += length + 1;
    }
    return lines->items;
}

/* False, with nothing to free, for a check that this version lacks or if memory ran out. */
static bool read_event(struct database *database, struct sqlite3_stmt *row, struct ubt_event *event)
{
    size_t check = 0;
    while (check < COUNT_OF(check_names) &&
           strcmp(check_names[check], text_at(database, row, 0)) != 0)
        check++;
    if (check == COUNT_OF(check_names))
        return false;
    int64_t severity = number_at(database, row, 1);
    *event = (struct ubt_event){
        .check = (enum ubt_check)check,
        .severity = (enum ubt_severity)MIN(MAX(severity, UBT_INFO), UBT_CRITICAL),
        .title = strdup(text_at(database, row, 4)),
        .evidence = strdup(text_at(database, row, 5)),
        .first_seen_ns = number_at(database, row, 6),
        .last_seen_ns = number_at(database, row, 7),
        .ended_ns = number_at(database, row, 8),
    };
    if (event->title && event->evidence && split_lines(text_at(database, row, 2), &event->ports) &&
        split_lines(text_at(database, row, 3), &event->nodes))
        return true;
    free_event(event);
    fail_for_memory(database);
    return false;
}

void end_events(struct database *database, int64_t time_ns, event_is_over *is_over,
                const void *data)
{
    struct sqlite3_stmt *rows = query(database,
                                      "SELECT " EVENT_COLUMNS ", id, sight FROM events INDEXED BY "
                                      "open_events WHERE ended_ns = 0 AND stored_ns != ?",
                                      "i", time_ns);
    while (fetch_row(database, rows)) {
        struct ubt_event event;
        if (!read_event(database, rows, &event))
            continue;
        if (is_over(&event, (unsigned)number_at(database, rows, 10), data))
            EXECUTE(database, "UPDATE events SET ended_ns = max(?, last_seen_ns) WHERE id = ?",
                    "ii", time_ns, number_at(database, rows, 9));
        free_event(&event);
    }
    EXECUTE(database,
            "DELETE FROM events WHERE ended_ns AND id <= (SELECT max(id) FROM events) - ?", "i",
            (int64_t)MOST_EVENTS);
}

static void read_events(struct database *database, const char *place, int64_t since_ns,
                        struct ubt_events *events)
{
    size_t room = (size_t)only_number(database, query(database, "SELECT count(*) FROM events", ""));
    events->items = calloc(room + 1, sizeof *events->items);
    if (!events->items) {
        fail_for_memory(database);
        return;
    }
    struct sqlite3_stmt *rows = query(
        database,
        "SELECT " EVENT_COLUMNS " FROM events WHERE (ended_ns = 0 OR ended_ns >= ?1) AND (?2 IS "
        "NULL OR instr(lower(char(10) || ports || nodes), lower(char(10) || ?2 || char(10))) OR "
        "instr(lower(char(10) || ports), lower(char(10) || ?2 || ':'))) ORDER BY first_seen_ns, id",
        "it", since_ns, place);
    while (events->count < room && fetch_row(database, rows))
        events->count += read_event(database, rows, &events->items[events->count]);
}

int ubt_history_events(struct ubt_history *history, const char *place, int64_t since_ns,
                       struct ubt_events *events, struct ubt_error *error)
{
    struct database *database = history->database;
    int64_t node_id;
    int port;
    *events = (struct ubt_events){0};
    begin_reading(database);
    read_events(database, place, since_ns, events);
    bool is_known = !place || events->count || find_place(database, place, &node_id, &port);
    int result = end_transaction(database, error);
    if (result == 0 && !is_known)
        result = ubt_fail(error, UBT_ERR_NOT_FOUND, "the history has no node or port '%s'", place);
    if (result < 0)
        ubt_events_free(events);
    return result;
}

void ubt_events_free(struct ubt_events *events)
{
    for (size_t i = 0; i < events->count; i++)
        free_event(&events->items[i]);
    free(events->items);
    *events = (struct ubt_events){0};
}
