#include "fabric/rank_table.h"

#include <ubtools/parse.h>

#include "base/array.h"
#include "base/json_stream.h"
#include "base/util.h"

enum { ADDRESS_BYTES = 16, EID_DIGITS = 2 * ADDRESS_BYTES, SHORT_EID_MASK = 0xfffff };

/* One NPU's claim to an address. Several may claim the same. */
struct rank_address {
    uint8_t bytes[ADDRESS_BYTES];
    struct ubt_rank_entry owner;
    bool ambiguous;
};

struct reader {
    struct rank_table *table;
    struct ubt_error *error;
    uint8_t taken_ranks[UBT_MAX_RANKS / 8];
};

/* UB over Ethernet makes an EID of an IPv4 address as IPv6 maps one, so both find the same NPU. */
static bool key_of(const struct ubt_address *address, uint8_t *key)
{
    if (address->family == UBT_IPV4) {
        memset(key, 0, 10);
        memset(key + 10, 0xff, 2);
        memcpy(key + 12, address->bytes, 4);
        return true;
    }
    memcpy(key, address->bytes, ADDRESS_BYTES);
    return address->family == UBT_IPV6;
}

/* An IP address, or an EID as 32 hex digits. */
static bool parse_key(const char *text, uint8_t *key)
{
    struct ubt_address address;
    if (strlen(text) != EID_DIGITS || strspn(text, "0123456789abcdefABCDEF") != EID_DIGITS)
        return ubt_parse_address(text, &address) && key_of(&address, key);
    for (size_t i = 0; i < ADDRESS_BYTES; i++)
        key[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

static int add_key(struct reader *reader, const uint8_t *key, const struct ubt_rank_entry *owner)
{
    struct rank_address *added = PUSH(reader->table->addresses, reader->table->address_count);
    if (!added)
        return ubt_fail_memory(reader->error);
    memcpy(added->bytes, key, ADDRESS_BYTES);
    added->owner = *owner;
    return 0;
}

static int add_address(struct reader *reader, const char *text, bool is_eid,
                       const struct ubt_rank_entry *owner)
{
    uint8_t key[ADDRESS_BYTES];
    if (!text || !*text) /* a job on one server needs none */
        return 0;
    if (!parse_key(text, key))
        return ubt_fail(reader->error, UBT_ERR_INVALID,
                        "'%.60s' is no IP address, and no EID of 32 hex digits", text);
    if (add_key(reader, key, owner) < 0)
        return -1;
    if (!is_eid)
        return 0;
    /* Within a domain, packets may leave out the EID's prefix (10.3.1). */
    uint8_t short_key[ADDRESS_BYTES] = {0};
    store_be32(short_key + 12, load_be32(key + 12) & SHORT_EID_MASK);
    reader->table->has_eids = true;
    return add_key(reader, short_key, owner);
}

/* Takes the numbers of a rank or a device. The result lasts until the next is added. */
static struct ubt_rank_entry *add_rank(struct reader *reader, const json_object *item,
                                       const char *server)
{
    struct rank_table *table = reader->table;
    struct ubt_rank_entry rank = {.rank = get_whole(item, "rank_id"),
                                  .device_id = get_whole(item, "device_id"),
                                  .local_id = get_whole(item, "local_id")};
    if (table->rank_count == UBT_MAX_RANKS || rank.rank >= UBT_MAX_RANKS) {
        ubt_fail(reader->error, UBT_ERR_LIMIT, "a rank table may have %d ranks", UBT_MAX_RANKS);
        return NULL;
    }
    if (rank.device_id < 0 || (rank.rank < 0 && json_object_object_get(item, "rank_id"))) {
        ubt_fail(reader->error, UBT_ERR_INVALID, "entry %zu has no number as its %s",
                 table->rank_count + 1, rank.device_id < 0 ? "device_id" : "rank_id");
        return NULL;
    }
    if (rank.rank >= 0 && isset(reader->taken_ranks, rank.rank)) {
        ubt_fail(reader->error, UBT_ERR_INVALID, "rank %d is there twice", rank.rank);
        return NULL;
    }
    if (rank.rank >= 0)
        reader->taken_ranks[rank.rank / 8] |= (uint8_t)(1U << rank.rank % 8);
    char *copy = server ? strndup(server, 1024) : NULL;
    struct ubt_rank_entry *added = copy || !server ? PUSH(table->ranks, table->rank_count) : NULL;
    if (!added) {
        free(copy);
        ubt_fail_memory(reader->error);
        return NULL;
    }
    *added = rank;
    added->server = copy;
    return added;
}

static int read_level(struct reader *reader, const json_object *level, struct ubt_rank_entry owner)
{
    const json_object *addresses = json_object_object_get(level, "rank_addr_list");
    for (size_t i = 0; i < length_of(addresses); i++) {
        const json_object *item = json_object_array_get_idx(addresses, i);
        const json_object *ports = json_object_object_get(item, "ports");
        const char *type = get_text(item, "addr_type");
        const char *port = length_of(ports) == 1
                               ? json_object_get_string(json_object_array_get_idx(ports, 0))
                               : "";
        bool on_die =
            port && strlen(port) < sizeof owner.port && !port[strspn(port, "0123456789/")];
        snprintf(owner.port, sizeof owner.port, "%s", on_die ? port : "");
        if (add_address(reader, get_text(item, "addr"), type && !strcasecmp(type, "EID"), &owner) <
            0)
            return -1;
    }
    return 0;
}

/* Version 2.0 names no server. The network of layer 0, the links within one, stands for it. */
static int read_rank(struct reader *reader, const json_object *item)
{
    const json_object *levels = json_object_object_get(item, "level_list");
    const char *server = NULL;
    for (size_t i = 0; i < length_of(levels); i++) {
        const json_object *level = json_object_array_get_idx(levels, i);
        if (get_whole(level, "net_layer") == 0)
            server = get_text(level, "net_instance_id");
    }
    const struct ubt_rank_entry *rank = add_rank(reader, item, server);
    if (!rank)
        return -1;
    for (size_t i = 0; i < length_of(levels); i++)
        if (read_level(reader, json_object_array_get_idx(levels, i), *rank) < 0)
            return -1;
    return 0;
}

/* A server of versions 1.x, or an instance of the oldest form. */
static int read_server(struct reader *reader, const json_object *server, const char *list_name)
{
    const json_object *devices = json_object_object_get(server, list_name);
    for (size_t i = 0; i < length_of(devices); i++) {
        const json_object *device = json_object_array_get_idx(devices, i);
        const struct ubt_rank_entry *rank = add_rank(reader, device, get_text(server, "server_id"));
        if (!rank || add_address(reader, get_text(device, "device_ip"), false, rank) < 0)
            return -1;
    }
    return 0;
}

static int read_group(struct reader *reader, const json_object *group)
{
    const json_object *instances = json_object_object_get(group, "instance_list");
    for (size_t i = 0; i < length_of(instances); i++)
        if (read_server(reader, json_object_array_get_idx(instances, i), "devices") < 0)
            return -1;
    return 0;
}

static int read_member(struct reader *reader, struct json_stream *stream, const char *key)
{
    json_object *item;
    int status = 0;
    if (strcmp(key, "rank_list") == 0) {
        while (status == 0 && json_next_item(stream, &item))
            status = read_rank(reader, item);
    } else if (strcmp(key, "server_list") == 0) {
        while (status == 0 && json_next_item(stream, &item))
            status = read_server(reader, item, "device");
    } else if (strcmp(key, "group_list") == 0) {
        while (status == 0 && json_next_item(stream, &item))
            status = read_group(reader, item);
    } else if (json_object_is_type(item = json_take_value(stream), json_type_string)) {
        const char *text = json_object_get_string(item);
        if (strcmp(key, "status") == 0 && strcasecmp(text, "initializing") == 0)
            return ubt_fail(reader->error, UBT_ERR_INVALID,
                            "the rank table is not complete yet: its status is initializing");
        if (strcmp(key, "topo_file_path") == 0 && *text && !reader->table->plan_path) {
            reader->table->plan_path = strdup(text);
            status = reader->table->plan_path ? 0 : ubt_fail_memory(reader->error);
        }
    }
    return status;
}

static int by_device(const void *first, const void *second)
{
    const struct ubt_rank_entry *a = first, *b = second;
    int order = strcasecmp(a->server ? a->server : "", b->server ? b->server : "");
    return order ? order : COMPARE(a->device_id, b->device_id);
}

static int by_bytes(const void *a, const void *b)
{
    return memcmp(a, b, ADDRESS_BYTES);
}

/* Leaves one entry for each address, with what all its claims have in common. */
static void join_claims(struct rank_table *table)
{
    size_t kept = 0;
    qsort(table->addresses, table->address_count, sizeof *table->addresses, by_bytes);
    for (size_t i = 0; i < table->address_count; i++) {
        const struct rank_address *claim = &table->addresses[i];
        if (!kept || by_bytes(&table->addresses[kept - 1], claim) != 0) {
            table->addresses[kept++] = *claim;
            continue;
        }
        struct rank_address *joined = &table->addresses[kept - 1];
        bool same_rank = joined->owner.rank == claim->owner.rank;
        if (by_device(&joined->owner, &claim->owner) != 0 || (!same_rank && !claim->owner.server))
            joined->ambiguous = true;
        if (!same_rank)
            joined->owner.rank = UBT_UNKNOWN;
        if (strcmp(joined->owner.port, claim->owner.port) != 0)
            joined->owner.port[0] = '\0';
    }
    table->address_count = kept;
}

int read_rank_table(struct rank_table *table, const char *text, size_t size,
                    struct ubt_error *error)
{
    struct reader reader = {.table = table, .error = error};
    struct json_stream stream = json_stream_begin("the file", text, size, error);
    for (const char *key; (key = json_next_key(&stream));)
        if (read_member(&reader, &stream, key) < 0)
            stream.failed = true;
    if (json_stream_end(&stream) < 0)
        return -1;
    if (table->rank_count)
        qsort(table->ranks, table->rank_count, sizeof *table->ranks, by_device);
    if (table->address_count)
        join_claims(table);
    return 0;
}

void free_rank_table(struct rank_table *table)
{
    for (size_t i = 0; i < table->rank_count; i++)
        free((char *)table->ranks[i].server);
    free(table->ranks);
    free(table->addresses);
    free(table->plan_path);
    *table = (struct rank_table){0};
}

bool rank_at_address(const struct rank_table *table, const struct ubt_address *address,
                     struct ubt_rank_entry *found)
{
    uint8_t key[ADDRESS_BYTES];
    if (!table->address_count || !key_of(address, key))
        return false;
    const struct rank_address *entry =
        bsearch(key, table->addresses, table->address_count, sizeof *entry, by_bytes);
    if (!entry || entry->ambiguous)
        return false;
    *found = entry->owner;
    return true;
}

bool rank_at_device(const struct rank_table *table, const char *server, int32_t device_id,
                    struct ubt_rank_entry *found)
{
    struct ubt_rank_entry key = {.server = server, .device_id = device_id};
    const struct ubt_rank_entry *entry =
        table->rank_count ? bsearch(&key, table->ranks, table->rank_count, sizeof key, by_device)
                          : NULL;
    if (!entry)
        return false;
    *found = *entry;
    if ((entry > table->ranks && by_device(entry - 1, entry) == 0) ||
        (entry + 1 < table->ranks + table->rank_count && by_device(entry + 1, entry) == 0))
        found->rank = UBT_UNKNOWN;
    return true;
}

size_t place_of_device(const struct rank_table *table, const struct ubt_rank_entry *rank)
{
    const struct ubt_rank_entry *entry =
        bsearch(rank, table->ranks, table->rank_count, sizeof *rank, by_device);
    return (size_t)(entry - table->ranks);
}
