/* The ports that a name stands for. */
#include "base/array.h"
#include "history/store.h"

#include <stdio.h>
#include <stdlib.h>

static bool add_port(struct ubt_texts *ports, const char *node, const char *label, size_t length)
{
    char *name;
    if (asprintf(&name, "%s:%.*s", node, (int)length, label) < 0)
        return false;
    char **slot = PUSH(ports->items, ports->count);
    if (slot)
        *slot = name;
    else
        free(name);
    return slot;
}

/* With `port` UBT_UNKNOWN, all of the node's. */
static void read_place(struct database *database, int64_t node_id, int port,
                       struct ubt_history_place *place)
{
    struct sqlite3_stmt *row =
        query(database, "SELECT name, labels FROM nodes WHERE id = ?", "i", node_id);
    if (!fetch_row(database, row))
        return;
    const char *node = text_at(database, row, 0), *labels = text_at(database, row, 1);
    for (int number = 0; *labels; number++) {
        size_t length = strcspn(labels, "\n");
        if (length && (port < 0 || port == number) &&
            !add_port(&place->ports, node, labels, length))
            fail_for_memory(database);
        labels += length + (labels[length] != '\0');
    }
    place->is_port = port >= 0 && place->ports.count;
    snprintf(place->name, sizeof place->name, "%s", place->is_port ? place->ports.items[0] : node);
}

int ubt_history_find(struct ubt_history *history, const char *name, struct ubt_history_place *place,
                     struct ubt_error *error)
{
    struct database *database = history->database;
    int64_t node_id;
    int port;
    *place = (struct ubt_history_place){0};
    begin_reading(database);
    bool is_known = find_place(database, name, &node_id, &port);
    if (is_known)
        read_place(database, node_id, port, place);
    if (end_transaction(database, error) < 0)
        return -1;
    if (!is_known)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "the history has no node or port '%s'", name);
    return 0;
}

bool ubt_history_is_simulated(struct ubt_history *history)
{
    struct database *database = history->database;
    begin_reading(database);
    bool is_simulated =
        only_number(database, query(database, "SELECT is_simulated FROM looks", ""));
    end_transaction(database, NULL);
    return is_simulated;
}
