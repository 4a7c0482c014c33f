/* A node stands alone in the file, so that neither writer nor reader holds more than one as JSON.
 */
#include <ubtools/snapshot.h>

#include "base/names.h"
#include "fabric/values.h"
#include "fabric/values_json.h"
#include "source/pages.h"

#include <inttypes.h>

enum { PAGE_TEXT = PAGE_DWORDS * 9 + 1, ROUTE_HEADER_DWORDS = 16, FEATURE_DWORDS = 11 };

static json_object *guid_or_null(struct ubt_guid guid)
{
    return ubt_is_guid(guid) ? json_object_new_string(guid_text(guid).text) : NULL;
}

static json_object *name_or_null(const char *name)
{
    return name ? json_object_new_string(name) : NULL;
}

/* A column has a value for each port, and is left out while it has none. */
static void set_cell(json_object *columns, const char *key, uint32_t port, json_object *value)
{
    json_object *column = value ? json_object_object_get(columns, key) : NULL;
    if (value)
        json_object_array_put_idx(column ? column : put_array(columns, key), port, value);
}

static void set_cells(json_object *columns, uint32_t place, const struct ubt_values *values)
{
    const struct ubt_measurement *row;
    EACH_KNOWN(row, values)
        set_cell(columns, row->name, place, value_to_json(values, row));
}

static void put_values(json_object *item, const struct ubt_values *values)
{
    const struct ubt_measurement *row;
    EACH_KNOWN(row, values)
        put(item, row->name, value_to_json(values, row));
}

/* Columns again, with a value for each lane. NULL if the port has no lanes. */
static json_object *describe_lanes(const struct ubt_port *port)
{
    json_object *columns = port->lane_count ? json_object_new_object() : NULL;
    for (uint32_t i = 0; i < port->lane_count; i++) {
        const struct ubt_lane *lane = &port->lanes[i];
        if (lane->module) {
            set_cell(columns, "module", i, json_object_new_string(lane->module->name));
            set_cell(columns, "module_lane", i, json_object_new_int(lane->module_lane));
        }
        set_cells(columns, i, &lane->values);
    }
    return columns;
}

static json_object *describe_module(const struct ubt_module *module)
{
    json_object *item = json_object_new_object();
    put_text(item, "name", module->name);
    put_values(item, &module->values);
    for (enum ubt_threshold which = 0; which < UBT_THRESHOLDS; which++)
        if (ubt_has_any(&module->limits[which]))
            put_values(put_object(item, ubt_name_of(ubt_threshold_names(), which)),
                       &module->limits[which]);
    return item;
}

static void put_ports(json_object *columns, const struct ubt_node *node)
{
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct ubt_port *port = &node->ports[i];
        set_cell(columns, "kind", i, name_or_null(ubt_name_of(ubt_port_kind_names(), port->kind)));
        set_cell(columns, "state", i,
                 name_or_null(ubt_name_of(ubt_port_state_names(), port->state)));
        set_cell(columns, "boundary", i, port->boundary ? json_object_new_boolean(true) : NULL);
        if (port->peer) {
            set_cell(columns, "peer", i,
                     ubt_is_guid(port->peer->guid) ? guid_or_null(port->peer->guid)
                                                   : name_or_null(port->peer->name));
            set_cell(columns, "peer_port", i, json_object_new_int(port->peer_port));
            set_cell(columns, "peer_label", i,
                     name_or_null(ubt_string(&ubt_far_end(port)->values, UBT_LABEL)));
            set_cell(columns, "peer_planned", i,
                     port->peer_planned ? json_object_new_boolean(true) : NULL);
        }
        set_cells(columns, i, &port->values);
        set_cell(columns, "lanes", i, describe_lanes(port));
    }
}

static void put_reading(json_object *columns, uint32_t port, const struct ubt_reading *reading)
{
    if (ubt_has_any(&reading->values))
        set_cell(columns, "time_ns", port, json_object_new_int64(reading->time_ns));
    set_cells(columns, port, &reading->values);
}

static void put_readings(json_object *item, const struct ubt_node *node)
{
    json_object *readings = put_array(item, "readings");
    json_object *before = append(readings, json_object_new_object());
    json_object *latest = append(readings, json_object_new_object());
    for (uint32_t i = 0; i < node->port_count; i++) {
        put_reading(before, i, &node->ports[i].before);
        put_reading(latest, i, &node->ports[i].latest);
    }
}

/* "2c0 0*3 ?": hex dwords, with a count for a run. */
static void format_dwords(char buffer[PAGE_TEXT], const int64_t *dwords, size_t count)
{
    struct ubt_text text = ubt_text_on(buffer, PAGE_TEXT);
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && dwords[i + run] == dwords[i];)
            run++;
        ubt_text_add(&text, i ? " " : "");
        if (dwords[i] < 0)
            ubt_text_add(&text, "?");
        else
            ubt_text_hex(&text, (uint64_t)dwords[i], 1);
        if (run > 1) {
            ubt_text_add(&text, "*");
            ubt_text_decimal(&text, run, 1);
        }
    }
}

/* A page's dwords are the key to the addresses that hold them. */
static void put_page(json_object *registers, uint64_t address, const int64_t *dwords, size_t count)
{
    char buffer[PAGE_TEXT];
    format_dwords(buffer, dwords, count);
    json_object *addresses = json_object_object_get(registers, buffer);
    if (!addresses)
        json_object_object_add(registers, buffer, addresses = json_object_new_array_ext(1));
    append(addresses, json_object_new_uint64(address));
}

static int put_slices(json_object *registers, const struct ubt_config_reader *reader,
                      const struct ubt_node *node, struct ubt_error *error)
{
    struct ubt_config config = {0};
    struct ubt_walk walk = {true, 0,
                            ubt_number(&node->values, UBT_ENTITY_INDEX) > 0 ? 0 : node->port_count};
    int status = ubt_config_walk(reader, &walk, &config, error);
    for (size_t i = 0; i < config.count; i++)
        put_page(registers, ubt_address_of(config.images[i].location), config.images[i].dwords,
                 config.images[i].count);
    ubt_config_free(&config);
    return status;
}

/* Of the registers, routes need the count of ports and the supported features. */
static int put_features(json_object *registers, const struct ubt_config_reader *reader,
                        struct ubt_error *error)
{
    static const struct ubt_span spans[] = {
        {UBT_REG_OFFSET(UBT_REG_cfg0_totals_total_ports), 1},
        {UBT_REG_OFFSET(UBT_REG_cfg0_supported_feature_route_table_supported), 1},
    };
    int64_t values[COUNT_OF(spans)];
    int64_t page[FEATURE_DWORDS];
    if (reader->read(reader, spans, COUNT_OF(spans), values, error) < 0)
        return -1;
    memset(page, UBT_UNKNOWN, sizeof page);
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        page[spans[i].address / 4] = values[i];
    if (values[0] >= 0)
        put_page(registers, 0, page, FEATURE_DWORDS);
    return 0;
}

/* The header stays out of "registers", where ubtools 0.1.0 would take it for a whole table. */
static int put_routes(json_object *item, const struct ubt_config_reader *reader,
                      struct ubt_error *error)
{
    struct ubt_routes routes;
    struct ubt_span span = {.address = UBT_ROUTES_BASE, .dwords = ROUTE_HEADER_DWORDS};
    int64_t header[ROUTE_HEADER_DWORDS] = {0};
    struct buffer entries = {0};
    int status = ubt_routes_read(reader, 0, UINT32_MAX, &routes, error);
    if (status == 0 && routes.entries) {
        format_route_runs(&entries, &routes);
        status =
            entries.failed ? ubt_fail_memory(error) : reader->read(reader, &span, 1, header, error);
    }
    if (status == 0 && routes.entries) {
        char header_text[PAGE_TEXT];
        format_dwords(header_text, header, ROUTE_HEADER_DWORDS);
        json_object *table = put_object(item, "routes");
        put_text(table, "header", header_text);
        put_count(table, "words", routes.words);
        put(table, "entries", json_object_new_string((const char *)entries.data));
    }
    free(entries.data);
    ubt_routes_free(&routes);
    return status;
}

static int put_config(json_object *item, struct ubt_source *source, const struct ubt_node *node,
                      const struct ubt_snapshot_options *options, struct ubt_error *error)
{
    struct ubt_config_reader reader = ubt_config_reader(source, node);
    bool routes = options->routes && ubt_number(&node->values, UBT_ENTITY_INDEX) <= 0;
    if (node->presence != UBT_OBSERVED || (!options->registers && !routes))
        return 0;
    json_object *registers = put_object(item, "registers");
    int status = options->registers ? put_slices(registers, &reader, node, error)
                                    : put_features(registers, &reader, error);
    return status == 0 && routes ? put_routes(item, &reader, error) : status;
}

static json_object *describe_node(const struct ubt_node *node)
{
    json_object *item = json_object_new_object();
    put(item, "guid", guid_or_null(node->guid));
    put_text(item, "name", node->named ? node->name : NULL);
    put_text(item, "state", ubt_name_of(ubt_presence_names(), node->presence));
    if (node->duplicated)
        put_bool(item, "duplicated", true);
    put_values(item, &node->values);
    if (node->presence == UBT_OBSERVED) {
        put_ports(put_object(item, "ports"), node);
        put_readings(item, node);
    }
    return item;
}

static void write_value(FILE *file, const char *before, json_object *value)
{
    fputs(before, file);
    write_json(file, value);
    json_object_put(value);
}

static void write_notes(FILE *file, const struct ubt_fabric *fabric, const char *transcript)
{
    json_object *list = json_object_new_array();
    for (const struct ubt_instance *each = fabric->instances;
         each < END_OF(fabric->instances, fabric->instance_count); each++) {
        json_object *item = append(list, json_object_new_object());
        put(item, "guid", guid_or_null(each->guid));
        put_int_if(item, "type", each->type >= 0, each->type);
        put_int_if(item, "eid", each->eid >= 0, each->eid);
        put_int_if(item, "upi", each->upi >= 0, each->upi);
    }
    write_value(file, ",\n\"instances\":", list);
    list = json_object_new_array();
    for (size_t i = 0; i < fabric->gap_count; i++) {
        json_object *item = append(list, json_object_new_object());
        put_text(item, "kind", ubt_name_of(ubt_gap_names(), fabric->gaps[i].kind));
        put_text(item, "text", fabric->gaps[i].text);
    }
    write_value(file, ",\n\"gaps\":", list);
    if (transcript)
        write_value(file, ",\n\"transcript\":", json_object_new_string(transcript));
}

int ubt_snapshot_write(struct ubt_source *source, struct ubt_fabric *fabric,
                       const struct ubt_snapshot_options *options, FILE *file,
                       struct ubt_error *error)
{
    fprintf(file,
            "{\"schema\":%d,\"snapshot_version\":%d,\"ubtools\":\"%s\",\"simulated\":%s,"
            "\"partial\":%s,\"time_ns\":%" PRId64 ",\"nodes\":[",
            JSON_SCHEMA, UBT_SNAPSHOT_VERSION, ubt_version(), fabric->simulated ? "true" : "false",
            fabric->partial ? "true" : "false", fabric->time_ns);
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        struct ubt_error failure;
        json_object *item = describe_node(node);
        bool failed = put_config(item, source, node, options, &failure) < 0;
        write_value(file, i ? ",\n" : "\n", item);
        if (failed && ubt_gap_or_fail(fabric, &failure, error) < 0)
            return -1;
    }
    fputs("],\n\"modules\":[", file);
    for (size_t i = 0; i < fabric->module_count; i++)
        write_value(file, i ? ",\n" : "\n", describe_module(fabric->modules[i]));
    fputc(']', file);
    write_notes(file, fabric, options->transcript);
    fputs("}\n", file);
    return 0;
}
