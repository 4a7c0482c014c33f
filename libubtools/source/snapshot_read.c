#include "source/snapshot_read.h"

#include <ubtools/parse.h>
#include <ubtools/snapshot.h>

#include "base/array.h"
#include "base/json_stream.h"
#include "fabric/building.h"

struct reader {
    struct ubt_fabric *fabric;
    struct pages *pages;
    struct ubt_error *error;
    bool failed, has_version;
};

struct ubt_guid page_key(const struct ubt_node *node)
{
    struct ubt_guid key = node->guid;
    for (const char *each = node->name; !ubt_is_guid(node->guid) && *each; each++)
        key.low = hash_mix(key.low, (uint8_t)*each);
    return key;
}

static bool refuse(struct reader *reader, const char *what)
{
    if (!reader->failed)
        ubt_fail(reader->error, UBT_ERR_INVALID, "the snapshot has a bad \"%.40s\"", what);
    reader->failed = true;
    return false;
}

/* False if it is absent or null. */
static bool number_in(struct reader *reader, const json_object *value, const char *key,
                      uint64_t most, uint64_t *number)
{
    if (!value)
        return false;
    *number = json_object_get_uint64(value);
    return (json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
            *number <= most) ||
           refuse(reader, key);
}

static int32_t fact_in(struct reader *reader, const json_object *value, const char *key)
{
    uint64_t number;
    return number_in(reader, value, key, INT32_MAX, &number) ? (int32_t)number : UBT_UNKNOWN;
}

static int32_t fact_of(struct reader *reader, const json_object *object, const char *key)
{
    return fact_in(reader, json_object_object_get(object, key), key);
}

static unsigned name_in(struct reader *reader, json_object *value, const char *key,
                        const struct ubt_value_name *names)
{
    unsigned code = 0;
    if (value && !ubt_value_named(names, json_object_get_string(value), &code))
        refuse(reader, key);
    return code;
}

static json_object *cell(const json_object *column, size_t port)
{
    return port < length_of(column) ? json_object_array_get_idx(column, port) : NULL;
}

static bool is_real(const json_object *value)
{
    return json_object_is_type(value, json_type_double) ||
           json_object_is_type(value, json_type_int);
}

static void read_value(struct reader *reader, struct ubt_values *values,
                       const struct ubt_measurement *row, json_object *value)
{
    uint64_t number;
    if (!value)
        return;
    if (row->kind == UBT_KIND_TIMES) {
        for (size_t i = 0; i < length_of(value); i++)
            if (number_in(reader, cell(value, i), row->name, INT64_MAX, &number))
                ubt_add_time(values, row->id, (int64_t)number);
        return;
    }
    if (row->kind == UBT_KIND_TEXT) {
        if (json_object_is_type(value, json_type_string))
            ubt_set_string(values, row->id, json_object_get_string(value));
    } else if (row->is_signed || row->decimals) {
        if (is_real(value))
            ubt_set_real(values, row->id, json_object_get_double(value));
    } else if (number_in(reader, value, row->name, UINT64_MAX, &number)) {
        ubt_set_count(values, row->id, number);
    }
    if (!ubt_has(values, row->id))
        refuse(reader, row->name);
}

static void read_values(struct reader *reader, struct ubt_values *values, enum ubt_scope scope,
                        const json_object *item)
{
    UBT_EACH_MEASUREMENT(row, scope)
        read_value(reader, values, row, json_object_object_get(item, row->name));
}

static struct ubt_module *module_called(struct reader *reader, const char *name)
{
    struct ubt_module *module = fabric_need_module(reader->fabric, name, reader->error);
    reader->failed |= !module;
    return module;
}

static struct ubt_lane *lane_at(struct reader *reader, struct ubt_port *port, size_t number)
{
    struct ubt_lane *lane = reader->failed ? NULL : fabric_need_lane(port, number, reader->error);
    reader->failed |= !lane;
    return lane;
}

static void read_lanes(struct reader *reader, struct ubt_port *port, const json_object *columns)
{
    const json_object *modules = json_object_object_get(columns, "module");
    const json_object *numbers = json_object_object_get(columns, "module_lane");
    struct ubt_lane *lane;
    for (size_t i = 0; i < length_of(modules) && (lane = lane_at(reader, port, i)); i++) {
        uint64_t number;
        if (cell(modules, i))
            lane->module = module_called(reader, json_object_get_string(cell(modules, i)));
        if (number_in(reader, cell(numbers, i), "module_lane", UINT8_MAX, &number))
            lane->module_lane = (uint8_t)number;
    }
    UBT_EACH_MEASUREMENT(row, UBT_OF_LANE) {
        const json_object *column = json_object_object_get(columns, row->name);
        for (size_t i = 0; i < length_of(column) && (lane = lane_at(reader, port, i)); i++)
            read_value(reader, &lane->values, row, cell(column, i));
    }
}

static void read_module(struct reader *reader, const json_object *item)
{
    const char *name = get_text(item, "name");
    if (!name) {
        refuse(reader, "modules");
        return;
    }
    struct ubt_module *module = module_called(reader, name);
    if (!module)
        return;
    read_values(reader, &module->values, UBT_OF_MODULE, item);
    for (enum ubt_threshold which = 0; which < UBT_THRESHOLDS; which++) {
        const json_object *limits =
            json_object_object_get(item, ubt_name_of(ubt_threshold_names(), which));
        read_values(reader, &module->limits[which], UBT_OF_MODULE, limits);
        read_values(reader, &module->limits[which], UBT_OF_LANE, limits);
    }
}

/* By its GUID, or else by its name. */
static struct ubt_node *node_called(struct reader *reader, const char *guid_text, const char *name)
{
    struct ubt_guid guid;
    struct ubt_node *node = NULL;
    if (guid_text && ubt_parse_guid(guid_text, &guid) && ubt_is_guid(guid))
        node = fabric_need_node(reader->fabric, guid, reader->error);
    else if (!name)
        refuse(reader, "guid");
    else if (!(node = ubt_node_by_name(reader->fabric, name)))
        node = fabric_add_node(reader->fabric, (struct ubt_guid){0}, name, reader->error);
    reader->failed |= !node;
    return node;
}

static json_object *cell_of(const json_object *columns, const char *key, size_t port)
{
    return cell(json_object_object_get(columns, key), port);
}

static void read_peer(struct reader *reader, struct ubt_node *node, const json_object *columns,
                      size_t port)
{
    const char *name = json_object_get_string(cell_of(columns, "peer", port));
    const char *label = json_object_get_string(cell_of(columns, "peer_label", port));
    int32_t peer_port = fact_in(reader, cell_of(columns, "peer_port", port), "peer_port");
    node->ports[port].peer = NULL;
    node->ports[port].peer_planned =
        json_object_get_boolean(cell_of(columns, "peer_planned", port));
    if (!name)
        return;
    if (peer_port < 0) {
        refuse(reader, "peer_port");
        return;
    }
    struct ubt_node *peer = node_called(reader, name, name);
    if (!peer ||
        fabric_claim_link(reader->fabric, node, port, peer, (uint64_t)peer_port, reader->error) < 0)
        reader->failed = true;
    else if (label)
        ubt_set_string(&peer->ports[peer_port].values, UBT_LABEL, label);
}

static void read_ports(struct reader *reader, struct ubt_node *node, const json_object *columns)
{
    size_t count = length_of(json_object_object_get(columns, "kind"));
    if (count && !fabric_need_port(reader->fabric, node, count - 1, reader->error))
        reader->failed = true;
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT) {
        const json_object *column = json_object_object_get(columns, row->name);
        for (size_t i = 0; column && i < count && !reader->failed; i++)
            read_value(reader, &node->ports[i].values, row, cell(column, i));
    }
    for (size_t i = 0; i < count && !reader->failed; i++) {
        struct ubt_port *port = &node->ports[i];
        port->kind =
            (uint8_t)name_in(reader, cell_of(columns, "kind", i), "kind", ubt_port_kind_names());
        port->state =
            (uint8_t)name_in(reader, cell_of(columns, "state", i), "state", ubt_port_state_names());
        port->boundary = json_object_get_boolean(cell_of(columns, "boundary", i));
        if (cell_of(columns, "lanes", i))
            read_lanes(reader, port, cell_of(columns, "lanes", i));
        read_peer(reader, node, columns, i);
    }
}

static struct ubt_reading *reading_of(struct ubt_port *port, bool latest)
{
    return latest ? &port->latest : &port->before;
}

static void read_reading(struct reader *reader, struct ubt_node *node, const json_object *columns,
                         bool latest)
{
    uint64_t time_ns;
    for (size_t i = 0; i < node->port_count; i++)
        if (number_in(reader, cell_of(columns, "time_ns", i), "time_ns", INT64_MAX, &time_ns))
            reading_of(&node->ports[i], latest)->time_ns = (int64_t)time_ns;
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT) {
        const json_object *column = json_object_object_get(columns, row->name);
        for (size_t i = 0; row->in_reading && i < MIN(length_of(column), node->port_count); i++)
            read_value(reader, &reading_of(&node->ports[i], latest)->values, row, cell(column, i));
    }
}

static struct page *read_page(struct reader *reader, const char *text)
{
    int64_t dwords[PAGE_DWORDS];
    size_t count = 0;
    for (char *end; *text; text = end + (*end == ' ')) {
        uint64_t value = strtoull(text, &end, 16);
        bool unknown = *text == '?';
        end += unknown;
        uint64_t run = end > text && *end == '*' ? strtoull(end + 1, &end, 10) : 1;
        if (end == text || value > UINT32_MAX || run > PAGE_DWORDS - count) {
            refuse(reader, "registers");
            return NULL;
        }
        while (run--)
            dwords[count++] = unknown ? UBT_UNKNOWN : (int64_t)value;
    }
    struct page *page = new_page(reader->pages, count);
    if (page)
        memcpy(page->dwords, dwords, count * sizeof *dwords);
    else
        reader->failed = ubt_fail_memory(reader->error);
    return page;
}

static void read_register_pages(struct reader *reader, const struct ubt_node *node,
                                json_object *registers)
{
    if (!registers ||
        (!json_object_is_type(registers, json_type_object) && !refuse(reader, "registers")))
        return;
    json_object_object_foreach(registers, text, addresses)
    {
        struct page *page = reader->failed ? NULL : read_page(reader, text);
        uint64_t address;
        for (size_t i = 0; page && i < length_of(addresses) && !reader->failed; i++)
            if (number_in(reader, cell(addresses, i), "registers", UBT_CONFIG_END, &address) &&
                !place_page(reader->pages, page_key(node), address, page))
                reader->failed = ubt_fail_memory(reader->error);
    }
}

static void read_routes(struct reader *reader, const struct ubt_node *node,
                        const json_object *table)
{
    if (!table || reader->failed)
        return;
    const char *header = get_text(table, "header");
    const char *entries = get_text(table, "entries");
    int32_t words = fact_of(reader, table, "words");
    if (!header || !entries || words < 0) {
        refuse(reader, "routes");
        return;
    }
    struct page *page = read_page(reader, header);
    struct route_runs *runs =
        page ? parse_route_runs(entries, (uint32_t)words, reader->error) : NULL;
    if (!runs)
        reader->failed = true;
    else if (!place_routes(reader->pages, page_key(node), runs) ||
             !place_page(reader->pages, page_key(node), UBT_ROUTES_BASE, page))
        reader->failed = ubt_fail_memory(reader->error);
}

static void read_node(struct reader *reader, const json_object *item)
{
    const char *name = get_text(item, "name");
    struct ubt_node *node = node_called(reader, get_text(item, "guid"), name);
    if (!node || (node->presence != UBT_NOT_OBSERVED && !refuse(reader, "guid")) ||
        (reader->failed |= name && fabric_set_name(reader->fabric, node, name, reader->error) < 0))
        return;
    node->presence =
        name_in(reader, json_object_object_get(item, "state"), "state", ubt_presence_names());
    node->duplicated = json_object_get_boolean(json_object_object_get(item, "duplicated"));
    read_values(reader, &node->values, UBT_OF_NODE, item);
    read_ports(reader, node, json_object_object_get(item, "ports"));
    const json_object *readings = json_object_object_get(item, "readings");
    for (size_t i = 0; readings && i < 2 && !reader->failed; i++)
        read_reading(reader, node, cell(readings, i), i);
    read_register_pages(reader, node, json_object_object_get(item, "registers"));
    read_routes(reader, node, json_object_object_get(item, "routes"));
}

static void read_instance(struct reader *reader, const json_object *item)
{
    const char *guid = get_text(item, "guid");
    struct ubt_instance *instance = PUSH(reader->fabric->instances, reader->fabric->instance_count);
    if (!instance) {
        reader->failed = ubt_fail_memory(reader->error);
        return;
    }
    *instance = (struct ubt_instance){{0},
                                      fact_of(reader, item, "type"),
                                      fact_of(reader, item, "eid"),
                                      fact_of(reader, item, "upi")};
    if (guid && !ubt_parse_guid(guid, &instance->guid))
        refuse(reader, "instances");
}

static void read_member(struct reader *reader, const char *key, json_object *value)
{
    uint64_t number;
    if (!strcmp(key, "snapshot_version") &&
        (reader->has_version = number_in(reader, value, key, INT32_MAX, &number)) &&
        number != UBT_SNAPSHOT_VERSION)
        reader->failed = ubt_fail(
            reader->error, UBT_ERR_UNSUPPORTED,
            "the snapshot has version %d, and this ubtools reads version %d; use a newer one",
            (int)number, UBT_SNAPSHOT_VERSION);
    if (!strcmp(key, "time_ns") && number_in(reader, value, key, INT64_MAX, &number))
        reader->fabric->time_ns = (int64_t)number;
    reader->fabric->simulated |= !strcmp(key, "simulated") && json_object_get_boolean(value);
    reader->fabric->partial |= !strcmp(key, "partial") && json_object_get_boolean(value);
    for (size_t i = 0; i < length_of(value) && !reader->failed; i++) {
        const json_object *item = cell(value, i);
        if (!strcmp(key, "instances"))
            read_instance(reader, item);
        if (!strcmp(key, "gaps") && (get_text(item, "text") || refuse(reader, key)))
            ubt_add_gap(reader->fabric,
                        name_in(reader, json_object_object_get(item, "kind"), key, ubt_gap_names()),
                        "%s", get_text(item, "text"));
    }
}

/* One at a time: as a whole, a large fabric's JSON objects would take gigabytes. */
static void read_list(struct reader *reader, struct json_stream *stream,
                      void (*read_item)(struct reader *, const json_object *))
{
    for (json_object *item; !reader->failed && json_next_item(stream, &item);)
        read_item(reader, item);
}

int parse_snapshot(const char *text, size_t size, struct snapshot_parts *parts,
                   struct ubt_error *error)
{
    if (!size)
        return ubt_fail(error, UBT_ERR_INVALID, "the file is empty");
    if (!strstr(text, "\"snapshot_version\""))
        return ubt_fail(error, UBT_ERR_INVALID, "this is no snapshot; %s",
                        strstr(text, "\"edge_list\"")
                            ? "an Ascend topology file is a source as soft:FILE"
                            : "'ubtools snapshot' makes one");
    struct ubt_fabric *fabric = parts->fabric;
    struct reader reader = {.fabric = fabric, .pages = parts->pages, .error = error};
    struct json_stream stream = json_stream_begin("the snapshot", text, size, error);
    for (const char *key; (key = json_next_key(&stream));) {
        if (strcmp(key, "nodes") == 0) {
            read_list(&reader, &stream, read_node);
        } else if (strcmp(key, "modules") == 0) {
            read_list(&reader, &stream, read_module);
        } else {
            json_object *value = json_take_value(&stream);
            if (!stream.failed)
                read_member(&reader, key, value);
        }
        stream.failed |= reader.failed;
    }
    if (json_stream_end(&stream) < 0)
        return -1;
    if (!reader.has_version || !fabric->node_count)
        refuse(&reader, reader.has_version ? "nodes" : "snapshot_version");
    return reader.failed ? -1 : 0;
}
