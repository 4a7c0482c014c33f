/* Name maps: reading either kind, and finding a fabric's nodes in them. */
#include <ubtools/names.h>
#include <ubtools/parse.h>
#include <ubtools/topology.h>

#include "base/files.h"
#include "base/json_stream.h"
#include "base/names.h"
#include "base/util.h"
#include "base/workbook.h"
#include "fabric/building.h"
#include "fabric/index.h"
#include "fabric/name_sheet.h"
#include "fabric/notes.h"
#include "fabric/rank_table.h"

#include <stdlib.h>

enum { LARGEST_FILE = 1 << 30, LONGEST_SERVER = 64 };

/* One of the two is empty. */
struct ubt_names {
    struct ubt_fabric *listed; /* the spreadsheet's nodes */
    struct rank_table table;
};

static int read_names(struct ubt_names *names, const char *path, const char *text, size_t size,
                      const char *columns, struct ubt_error *error)
{
    if (!looks_like_json(text))
        return read_name_sheets(names->listed, path, text, size, columns, error);
    struct ubt_error failure;
    if (read_rank_table(&names->table, text, size, &failure) < 0)
        return ubt_fail(error, failure.code, "%s: %s%s", path, failure.message,
                        names->table.rank_count ? "" : "; " NAMES_EXPECTED);
    if (!names->table.rank_count)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "%s: this JSON has no rank_list or server_list with NPUs; " NAMES_EXPECTED,
                        path);
    return 0;
}

struct ubt_names *ubt_names_load(const char *path, struct ubt_error *error)
{
    return ubt_names_load_columns(path, NULL, error);
}

struct ubt_names *ubt_names_load_columns(const char *path, const char *columns,
                                         struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_error ignored;
    if (!error)
        error = &ignored;
    size_t size;
    char *text = read_workbook_or_text(path, LARGEST_FILE, &size, error);
    if (!text && error->code == UBT_ERR_INVALID)
        ubt_fail(error, error->code, "%s, if it is a name map; " NAMES_EXPECTED, error->message);
    if (!text)
        return NULL;
    struct ubt_names *names = calloc(1, sizeof *names);
    if (names)
        names->listed = fabric_new();
    int status = names && names->listed ? read_names(names, path, text, size, columns, error)
                                        : ubt_fail_memory(error);
    free(text);
    if (status == 0)
        return names;
    ubt_names_free(names);
    return NULL;
}

void ubt_names_free(struct ubt_names *names)
{
    if (!names)
        return;
    ubt_fabric_free(names->listed);
    free_rank_table(&names->table);
    free(names);
}

bool ubt_find_rank(const struct ubt_names *names, const struct ubt_address *address,
                   struct ubt_rank_entry *found)
{
    return rank_at_address(&names->table, address, found);
}

void ubt_text_npu(struct ubt_text *text, const struct ubt_rank_entry *rank)
{
    if (rank->server && *rank->server) {
        char server[LONGEST_SERVER + 1];
        snprintf(server, sizeof server, "%s", rank->server);
        mend_text(server);
        ubt_text_add(text, server);
        ubt_text_add(text, "-");
    }
    ubt_text_add(text, "npu");
    ubt_text_decimal(text, (uint64_t)rank->device_id, 1);
}

void ubt_text_rank(struct ubt_text *text, const struct ubt_rank_entry *rank)
{
    if (rank->rank >= 0) {
        ubt_text_add(text, "rank");
        ubt_text_decimal(text, (uint64_t)rank->rank, 1);
        ubt_text_add(text, "@");
    }
    ubt_text_npu(text, rank);
}

struct ubt_address ubt_packet_eid(const struct ubt_packet *packet, bool of_source)
{
    const uint8_t *header = packet->headers.eidh;
    struct ubt_address eid = {.family = header ? UBT_IPV6 : UBT_NO_ADDRESS};
    if (header && packet->eidh_size == UBT_SIZE_eidh128)
        memcpy(eid.bytes, of_source ? header : header + sizeof eid.bytes, sizeof eid.bytes);
    else if (header)
        store_be32(eid.bytes + 12,
                   ubt_get32(header, of_source ? UBT_eidh20_seid : UBT_eidh20_deid));
    return eid;
}

/* `list` has addresses with spaces between them, or is NULL. */
static bool rank_in_list(const struct rank_table *table, const char *list,
                         struct ubt_rank_entry *found)
{
    while (list && *list) {
        char word[UBT_ADDRESS_TEXT];
        struct ubt_address address;
        int length = (int)strcspn(list, " ");
        snprintf(word, sizeof word, "%.*s", length, list);
        if (ubt_parse_address(word, &address) && rank_at_address(table, &address, found))
            return true;
        list += length;
        list += strspn(list, " ");
    }
    return false;
}

static bool rank_by_address(const struct rank_table *table, const struct ubt_node *node,
                            struct ubt_rank_entry *found)
{
    if (rank_in_list(table, ubt_string(&node->values, UBT_EIDS), found))
        return true;
    for (uint32_t i = 0; i < node->port_count; i++)
        if (rank_in_list(table, ubt_string(&node->ports[i].values, UBT_PORT_EIDS), found))
            return true;
    return rank_in_list(table, ubt_string(&node->values, UBT_ADDRESS), found);
}

/* A simulated NPU has no host and no true EID, so it is the one entry that has its local id. */
static bool rank_by_local_id(const struct rank_table *table, int32_t local_id,
                             struct ubt_rank_entry *found)
{
    size_t matches = 0;
    for (size_t i = 0; i < table->rank_count && matches < 2; i++) {
        const struct ubt_rank_entry *rank = &table->ranks[i];
        if ((rank->local_id >= 0 ? rank->local_id : rank->device_id) == local_id) {
            *found = *rank;
            matches++;
        }
    }
    return matches == 1;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcasecmp(a, b) == 0 : a == b;
}

/*
 * A server's id need not be its host's name. A table of one server is still taken for a fabric of
 * one host, unless it has EIDs, which would have shown that the two are the same.
 */
static bool is_for_only_host(const struct rank_table *table, const struct ubt_fabric *fabric)
{
    const char *host = NULL;
    for (size_t i = 0; i < fabric->node_count; i++) {
        const char *own = ubt_string(&fabric->nodes[i]->values, UBT_HOST);
        if (host && own && !same_text(host, own))
            return false;
        host = own ? own : host;
    }
    return (!table->has_eids || fabric->simulated) &&
           same_text(table->ranks[0].server, table->ranks[table->rank_count - 1].server);
}

static bool rank_of_node(const struct rank_table *table, const struct ubt_node *node,
                         bool for_only_host, struct ubt_rank_entry *found)
{
    const char *host = ubt_string(&node->values, UBT_HOST);
    int32_t device_id = ubt_number(&node->values, UBT_DEVICE_ID);
    int32_t local_id = ubt_number(&node->values, UBT_LOCAL_ID);
    if (rank_by_address(table, node, found))
        return true;
    if (device_id < 0)
        return local_id >= 0 && rank_by_local_id(table, local_id, found);
    if (host && rank_at_device(table, host, device_id, found))
        return true;
    return for_only_host && rank_at_device(table, table->ranks[0].server, device_id, found);
}

/* A capture knows a node by one address, and an NPU has many, so further ones say which. */
static int name_after_rank(struct ubt_fabric *fabric, struct ubt_node *node,
                           const struct ubt_rank_entry *rank, struct ubt_error *error)
{
    char name[UBT_MAX_NAME];
    struct ubt_text text = UBT_TEXT(name);
    ubt_text_rank(&text, rank);
    const struct ubt_node *namesake = ubt_node_by_name(fabric, name);
    if (namesake && namesake != node)
        ubt_text_printf(&text, "(%s)", ubt_string(&node->values, UBT_ADDRESS));
    return fabric_set_name(fabric, node, name, error);
}

static int rank_nodes(const struct rank_table *table, struct ubt_fabric *fabric,
                      struct ubt_error *error)
{
    bool for_only_host = is_for_only_host(table, fabric);
    size_t ranked = 0;
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        struct ubt_rank_entry rank;
        ubt_unset(&node->values, UBT_RANK); /* a snapshot may have that of an earlier job */
        if (!rank_of_node(table, node, for_only_host, &rank))
            continue;
        ranked++;
        ubt_set_number(&node->values, UBT_RANK, rank.rank);
        if (!ubt_has(&node->values, UBT_LOCAL_ID) && ubt_has(&node->values, UBT_DEVICE_ID))
            ubt_set_number(&node->values, UBT_LOCAL_ID, rank.local_id);
        if (ubt_has(&node->values, UBT_ADDRESS) && name_after_rank(fabric, node, &rank, error) < 0)
            return -1;
    }
    if (!ranked && fabric->node_count)
        ubt_add_gap(fabric, UBT_GAP_UNSUPPORTED,
                    "ranks: no node has an EID, an address or a host of the rank table");
    return 0;
}

bool has_ranks(const struct ubt_names *names)
{
    return names->table.rank_count;
}

int list_ranked_nodes(const struct ubt_names *names, const struct ubt_fabric *fabric,
                      struct ubt_hostlist *list, struct ubt_error *error)
{
    const struct rank_table *table = &names->table;
    bool for_only_host = is_for_only_host(table, fabric);
    bool *is_found = calloc(table->rank_count, sizeof *is_found);
    int status = is_found ? 0 : ubt_fail_memory(error);
    for (size_t i = 0; is_found && i < fabric->node_count && status == 0; i++) {
        struct ubt_rank_entry rank;
        if (rank_of_node(table, fabric->nodes[i], for_only_host, &rank)) {
            is_found[place_of_device(table, &rank)] = true;
            status = ubt_hostlist_add(list, fabric->nodes[i]->name, error);
        }
    }
    for (size_t i = 0; is_found && i < table->rank_count && status == 0; i++) {
        char name[UBT_MAX_NAME];
        struct ubt_text text = UBT_TEXT(name);
        ubt_text_npu(&text, &table->ranks[i]);
        if (!is_found[place_of_device(table, &table->ranks[i])])
            status = ubt_hostlist_add(list, name, error);
    }
    free(is_found);
    return status;
}

/* A node may take the name that another gives up, so all are named before any is checked. */
static int refuse_namesakes(const struct ubt_names *names, struct ubt_fabric *fabric,
                            struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const struct ubt_node *listed = ubt_node_by_name(names->listed, node->name);
        const struct ubt_node *namesake = listed ? ubt_node_by_guid(fabric, listed->guid) : NULL;
        if (namesake && namesake != node)
            return ubt_fail(error, UBT_ERR_INVALID,
                            "two nodes would be %s: the name map calls %s so, and another node has "
                            "that name; give that one a name too",
                            node->name, guid_text(listed->guid).text);
        /* Its name was still another's when it got it. */
        if (namesake && ubt_node_by_name(fabric, node->name) != node &&
            fabric_set_name(fabric, node, listed->name, error) < 0)
            return -1;
    }
    return 0;
}

/* A row without a GUID is about the node of that name, or about all nodes of that host. */
static void place_nodes(const struct ubt_names *names, struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const char *host = ubt_string(&node->values, UBT_HOST);
        const struct ubt_node *of_host = host ? ubt_node_by_name(names->listed, host) : NULL;
        const struct ubt_node *own = ubt_counterpart(names->listed, node);
        if (of_host && !ubt_is_guid(of_host->guid))
            copy_place(node, of_host);
        if (own)
            copy_place(node, own);
    }
}

int ubt_name_nodes(const struct ubt_names *names, struct ubt_fabric *fabric,
                   struct ubt_error *error)
{
    if (names->table.rank_count)
        return rank_nodes(&names->table, fabric, error);
    for (size_t i = 0; i < names->listed->node_count; i++) {
        const struct ubt_node *listed = names->listed->nodes[i];
        struct ubt_node *node = ubt_node_by_guid(fabric, listed->guid);
        if (node && listed->named && fabric_set_name(fabric, node, listed->name, error) < 0)
            return -1;
    }
    place_nodes(names, fabric);
    return refuse_namesakes(names, fabric, error);
}

int add_listed_nodes(const struct ubt_names *names, struct ubt_fabric *fabric,
                     struct ubt_error *error)
{
    for (size_t i = 0; i < names->listed->node_count; i++) {
        const struct ubt_node *listed = names->listed->nodes[i];
        if (!ubt_is_guid(listed->guid)) /* a row that only gives a place */
            continue;
        struct ubt_node *node = fabric_need_node(fabric, listed->guid, error);
        if (!node)
            return -1;
        if (listed->named && !node->named && fabric_set_name(fabric, node, listed->name, error) < 0)
            return -1;
    }
    return 0;
}
