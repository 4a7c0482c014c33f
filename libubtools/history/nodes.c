/* The nodes that a history knows, each with what was last seen of it. */
#include <ubtools/parse.h>

#include "base/table.h"
#include "fabric/building.h"
#include "history/packing.h"
#include "history/store.h"

#include <stdio.h>
#include <stdlib.h>

#define WHOLE_RUN_KEPT_NS (3600 * NS_PER_S)
#define AWAY_KEPT_NS (7 * 86400 * NS_PER_S)

/* A node's key is its GUID, or else its name, after a letter that tells which. */
enum { KEY_BYTES = UBT_MAX_NAME + 2, BY_GUID = 'g', BY_NAME = 'n' };

static void make_key(const struct ubt_node *node, char key[KEY_BYTES])
{
    struct ubt_text text = ubt_text_on(key, KEY_BYTES);
    if (ubt_is_guid(node->guid)) {
        ubt_text_put(&text, &(char){BY_GUID}, 1);
        ubt_text_guid(&text, node->guid);
    } else {
        snprintf(key, KEY_BYTES, "%c%s", BY_NAME, node->name);
    }
}

static struct ubt_guid guid_in(const char *key)
{
    struct ubt_guid guid;
    return *key == BY_GUID && ubt_parse_guid(key + 1, &guid) ? guid : (struct ubt_guid){0};
}

/* A line for each port, empty for a hole in the numbering. The caller frees it. */
static char *list_labels(const struct ubt_node *node)
{
    size_t room = (size_t)node->port_count * (UBT_MAX_LABEL + 1) + 1;
    char *labels = calloc(1, room);
    if (!labels)
        return NULL;
    struct ubt_text text = ubt_text_on(labels, room);
    for (uint32_t i = 0; i < node->port_count; i++) {
        if (ubt_is_port(&node->ports[i]))
            ubt_text_port_label(&text, &node->ports[i]);
        ubt_text_add(&text, "\n");
    }
    return labels;
}

/* Returns its row. A look that saw less of it, or knows no name for it, changes nothing. */
static int64_t store_node(struct database *database, const struct ubt_node *node, bool is_folder)
{
    char key[KEY_BYTES];
    make_key(node, key);
    bool is_observed = node->presence == UBT_OBSERVED;
    bool is_expected = is_folder && is_observed && !ubt_is_switch(node);
    struct sqlite3_stmt *row = query(
        database, "SELECT id, name, port_count, is_expected FROM nodes WHERE key = ?", "t", key);
    if (fetch_row(database, row)) {
        bool is_renamed = node->named && strcmp(text_at(database, row, 1), node->name) != 0;
        bool has_grown = node->port_count > number_at(database, row, 2);
        bool has_joined = is_expected && !number_at(database, row, 3);
        if (!is_renamed && !has_grown && !has_joined)
            return number_at(database, row, 0);
    }
    char *labels = list_labels(node);
    if (!labels)
        fail_for_memory(database);
    EXECUTE(database,
            "INSERT INTO nodes VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (key) DO UPDATE "
            "SET name = iif(?7, ?2, name), host = coalesce(?3, host), port_count = max(port_count, "
            "?4), labels = iif(?4 >= port_count, ?5, labels), is_expected = max(is_expected, ?6)",
            "tttitii", key, node->name, ubt_string(&node->values, UBT_HOST),
            (int64_t)node->port_count, labels, (int64_t)is_expected, (int64_t)node->named);
    free(labels);
    return only_number(database, query(database, "SELECT id FROM nodes WHERE key = ?", "t", key));
}

static bool is_expected(struct database *database, int64_t id)
{
    return only_number(database,
                       query(database, "SELECT is_expected FROM nodes WHERE id = ?", "i", id));
}

/* What a look left out must still be there for the next whole one to find. */
static bool should_renew(struct database *database, const struct look *look)
{
    int64_t whole_ns =
        only_number(database, query(database, "SELECT run_ns FROM looks WHERE is_whole", ""));
    int64_t age_ns = look->fabric->time_ns - whole_ns;
    return look->is_whole || !whole_ns || age_ns < 0 || age_ns > WHOLE_RUN_KEPT_NS;
}

static void store_memories(struct database *database, const struct look *look, const int64_t *ids)
{
    const struct ubt_fabric *fabric = look->fabric;
    struct packer packer = {0};
    EXECUTE(database,
            "UPDATE looks SET run = run + 1, run_ns = ?, is_whole = ?, is_simulated = ?, "
            "is_partial = ?",
            "iiii", fabric->time_ns, (int64_t)look->is_whole, (int64_t)fabric->simulated,
            (int64_t)fabric->partial);
    int64_t run = only_number(database, query(database, "SELECT run FROM looks", ""));
    for (size_t i = 0; i < fabric->node_count && !has_failed(database); i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (node->presence != UBT_OBSERVED && is_expected(database, ids[i]))
            continue;
        pack_node(&packer, node, look->before ? ubt_counterpart(look->before, node) : NULL, ids);
        if (packer.failed)
            fail_for_memory(database);
        EXECUTE(database, "REPLACE INTO memories VALUES (?, ?, ?, ?)", "iiib", ids[i], run,
                fabric->time_ns, packer.bytes, packer.size);
    }
    EXECUTE(database, "DELETE FROM memories WHERE seen_ns < ?", "i",
            fabric->time_ns - AWAY_KEPT_NS);
    free(packer.bytes);
}

int64_t latest_look_ns(struct database *database)
{
    return only_number(database, query(database, "SELECT latest_ns FROM looks", ""));
}

int64_t ubt_history_latest_ns(struct ubt_history *history)
{
    begin_reading(history->database);
    int64_t time_ns = latest_look_ns(history->database);
    end_transaction(history->database, NULL);
    return time_ns;
}

bool store_look(struct database *database, const struct look *look)
{
    const struct ubt_fabric *fabric = look->fabric;
    int64_t *ids = calloc(fabric->node_count + 1, sizeof *ids);
    if (!ids) {
        fail_for_memory(database);
        return false;
    }
    for (size_t i = 0; i < fabric->node_count; i++)
        ids[i] = store_node(database, fabric->nodes[i], look->is_folder);
    bool is_renewed = should_renew(database, look);
    if (is_renewed)
        store_memories(database, look, ids);
    if (look->rates && fabric->time_ns != latest_look_ns(database))
        store_samples(database, look, ids);
    EXECUTE(database, "UPDATE looks SET latest_ns = ?", "i", fabric->time_ns);
    free(ids);
    return is_renewed;
}

struct recalled_node {
    struct table_entry entry;
    int64_t id;
    struct ubt_node *node;
};

struct recaller {
    struct database *database;
    struct ubt_fabric *fabric;
    struct table nodes;
};

/* Adds it to the fabric at its first mention, as a node that only a neighbour tells of. */
static struct ubt_node *recall_node(int64_t id, void *data)
{
    struct recaller *recaller = data;
    struct database *database = recaller->database;
    struct recalled_node *known = table_find(&recaller->nodes, &id, sizeof id);
    if (known)
        return known->node;
    struct sqlite3_stmt *row = query(database, "SELECT key, name FROM nodes WHERE id = ?", "i", id);
    if (!fetch_row(database, row))
        return NULL;
    known = TABLE_NEW(&recaller->nodes, struct recalled_node, id, &id);
    if (!known) {
        fail_for_memory(database);
        return NULL;
    }
    const char *key = text_at(database, row, 0), *name = text_at(database, row, 1);
    /* A device that was replaced has left its name to another. */
    bool has_name = *key && (*key == BY_NAME || strcmp(key + 1, name) != 0) &&
                    !ubt_node_by_name(recaller->fabric, name);
    if (has_name || ubt_is_guid(guid_in(key)))
        known->node = fabric_add_node(recaller->fabric, guid_in(key), has_name ? name : NULL, NULL);
    if (known->node)
        known->node->presence = UBT_NOT_OBSERVED;
    return known->node;
}

/* Each link gets a far end, also at a node of which nothing else is remembered. */
static void complete_links(struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        for (uint32_t k = 0; k < node->port_count; k++) {
            struct ubt_node *peer = node->ports[k].peer;
            if (peer && !fabric_need_port(fabric, peer, node->ports[k].peer_port, NULL))
                node->ports[k].peer = NULL;
        }
    }
    fabric_seal(fabric);
}

static struct ubt_fabric *recall_fabric(struct database *database, bool of_last_run)
{
    struct recaller recaller = {.database = database};
    struct sqlite3_stmt *rows = query(database,
                                      "SELECT node, bytes, run_ns, is_simulated, is_partial FROM "
                                      "looks, memories WHERE (memories.run = looks.run) = ?",
                                      "i", (int64_t)of_last_run);
    while (fetch_row(database, rows)) {
        if (!recaller.fabric)
            recaller.fabric = fabric_new();
        if (!recaller.fabric) {
            fail_for_memory(database);
            break;
        }
        recaller.fabric->time_ns = number_at(database, rows, 2);
        recaller.fabric->simulated = number_at(database, rows, 3);
        recaller.fabric->partial = number_at(database, rows, 4);
        struct ubt_node *node = recall_node(number_at(database, rows, 0), &recaller);
        size_t size;
        const uint8_t *bytes = bytes_at(database, rows, 1, &size);
        if (node && !unpack_node(recaller.fabric, node, bytes, size, recall_node, &recaller))
            fail_as_damaged(database);
    }
    table_clear(&recaller.nodes, free);
    if (recaller.fabric)
        complete_links(recaller.fabric);
    return recaller.fabric;
}

struct recollection recall(struct database *database)
{
    struct recollection recollection = {.last_run = recall_fabric(database, true)};
    recollection.away = recall_fabric(database, false);
    return recollection;
}

static bool is_observed(const struct ubt_node *node)
{
    return node && node->presence != UBT_NOT_OBSERVED;
}

void note_vanished(struct database *database, struct ubt_fabric *fabric)
{
    struct sqlite3_stmt *rows =
        query(database, "SELECT key, name, host FROM nodes WHERE is_expected", "");
    while (fetch_row(database, rows)) {
        struct ubt_guid guid = guid_in(text_at(database, rows, 0));
        const char *name = text_at(database, rows, 1), *host = text_at(database, rows, 2);
        if ((ubt_is_guid(guid) && is_observed(ubt_node_by_guid(fabric, guid))) ||
            is_observed(ubt_node_by_name(fabric, name)))
            continue;
        bool needs_host = *host && strncmp(name, host, strlen(host)) != 0;
        ubt_add_gap(fabric, UBT_GAP_NO_ANSWER, "%s%s%s, which had a snapshot before and has none",
                    name, needs_host ? " of " : "", needs_host ? host : "");
    }
}

static int find_label(const char *labels, const char *label)
{
    size_t length = strlen(label);
    for (int number = 0; *labels && length; number++) {
        size_t line = strcspn(labels, "\n");
        if (line == length && strncasecmp(labels, label, length) == 0)
            return number;
        labels += line + (labels[line] != '\0');
    }
    return UBT_UNKNOWN;
}

static struct sqlite3_stmt *nodes_named(struct database *database, const char *name)
{
    return query(database,
                 "SELECT id, labels FROM nodes WHERE name = ?1 OR key = 'g' || lower(?1) "
                 "ORDER BY id DESC",
                 "t", name);
}

bool find_place(struct database *database, const char *name, int64_t *node_id, int *port)
{
    *port = UBT_UNKNOWN;
    *node_id = only_number(database, nodes_named(database, name));
    const char *colon = strrchr(name, ':');
    if (*node_id || !colon)
        return *node_id;
    char node_name[UBT_PORT_TEXT];
    snprintf(node_name, sizeof node_name, "%.*s", (int)(colon - name), name);
    struct sqlite3_stmt *row = nodes_named(database, node_name);
    if (!fetch_row(database, row))
        return false;
    *node_id = number_at(database, row, 0);
    *port = find_label(text_at(database, row, 1), colon + 1);
    return *port >= 0;
}

int ubt_history_forget(struct ubt_history *history, const char *name, struct ubt_error *error)
{
    struct database *database = history->database;
    begin_writing(database);
    struct sqlite3_stmt *rows =
        query(database, "SELECT name FROM nodes WHERE name = ?1 OR host = ?1", "t", name);
    bool is_known = false;
    while (fetch_row(database, rows)) {
        is_known = true;
        EXECUTE(database,
                "UPDATE events SET ended_ns = max(last_seen_ns, (SELECT latest_ns FROM looks)) "
                "WHERE ended_ns = 0 AND (instr(char(10) || ports, char(10) || ?1 || ':') OR "
                "instr(char(10) || nodes, char(10) || ?1 || char(10)))",
                "t", text_at(database, rows, 0));
    }
    EXECUTE(database, "UPDATE nodes SET is_expected = 0 WHERE name = ?1 OR host = ?1", "t", name);
    if (end_transaction(database, error) < 0)
        return -1;
    return is_known ? 0 : ubt_fail(error, UBT_ERR_NOT_FOUND, "the state knows no '%s'", name);
}
