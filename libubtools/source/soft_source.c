/* soft-ub as a source. It is discovered and configured by packets, as a fabric manager would. */
#include <ubtools/unwrap.h>

#include "base/util.h"
#include "fabric/building.h"
#include "fabric/messages.h"
#include "source/ops.h"
#include "source/soft_scan.h"

#include <stdio.h>

enum { MOST_RUNS = 10000 };

struct soft_source {
    struct ubt_source base;
    struct soft_link link;
    struct exchange exchange;
    struct buffer outgoing;
    char home[UBT_PORT_TEXT]; /* the node at which we attach; empty for the first */
    uint16_t own_cna;
    struct buffer tapped;
    struct reading_head untaken;
    enum ubt_form tap_form;
    uint64_t tap_count, tap_dropped;
    uint8_t record[UBT_MAX_NATIVE_PREFIX + UBT_MAX_FLIT_BYTES];
};

static struct soft_source *own(struct ubt_source *source)
{
    return (struct soft_source *)source;
}

static int bad_reply(struct ubt_error *error)
{
    return ubt_fail(error, UBT_ERR_IO, "soft-ub's reply makes no sense");
}

static void add_word(struct buffer *request, const char *word)
{
    buffer_add(request, word, strlen(word) + 1);
}

static void send_packet(void *channel, const uint8_t *packet, size_t length)
{
    struct soft_source *source = channel;
    buffer_add(&source->outgoing, &(struct soft_packet){source->exchange.send_ns, (uint32_t)length},
               sizeof(struct soft_packet));
    buffer_add(&source->outgoing, packet, length);
}

/* When nothing is left on its way, all that is unanswered has timed out. */
static int collect_packets(void *channel, int (*take)(void *, const struct ubt_packet *),
                           void *context, struct ubt_error *error)
{
    struct soft_source *source = channel;
    struct soft_run run = {.on_the_way = 1};
    for (int round = 0; run.on_the_way && round < MOST_RUNS; round++) {
        struct reading_head reply;
        struct buffer *request = link_begin(&source->link);
        buffer_add(request, &(struct soft_run){INT64_MAX, INT64_MAX}, sizeof run);
        buffer_add(request, source->outgoing.data, source->outgoing.size);
        source->outgoing.size = 0;
        if (link_call(&source->link, SOFT_PACKETS, &reply, error) < 0)
            return -1;
        if (!take_bytes(&reply, &run, sizeof run))
            return bad_reply(error);
        const uint8_t *bytes;
        for (struct soft_packet header; take_bytes(&reply, &header, sizeof header) &&
                                        (bytes = skip_bytes(&reply, header.length));) {
            struct ubt_packet packet;
            source->exchange.now_ns = header.time_ns;
            ubt_decode(&packet,
                       &(struct ubt_frame){bytes, header.length, header.length, UBT_FORM_PACKET},
                       &(struct ubt_decode_options){0});
            if (take(context, &packet) < 0)
                return -1;
        }
        source->exchange.now_ns = run.until_ns;
    }
    return 0;
}

static struct ubt_node *twin_by_cna(const struct ubt_fabric *fabric, uint32_t cna)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_values *values = &fabric->nodes[i]->values;
        if (ubt_has(values, UBT_SHARED_GUID) && (uint32_t)ubt_number(values, UBT_CNA) == cna)
            return fabric->nodes[i];
    }
    return NULL;
}

static int apply_own_names(struct ubt_source *base, struct ubt_fabric *fabric, bool adds_nodes,
                           struct ubt_error *error)
{
    struct soft_source *source = own(base);
    struct reading_head reply;
    link_begin(&source->link);
    if (link_call(&source->link, SOFT_NAMES, &reply, error) < 0)
        return -1;
    bool has_twins = false;
    for (size_t i = 0; i < fabric->node_count; i++)
        has_twins |= ubt_has(&fabric->nodes[i]->values, UBT_SHARED_GUID);
    for (struct ubt_guid guid; take_bytes(&reply, &guid, sizeof guid);) {
        uint32_t cna = 0;
        const char *name = take_bytes(&reply, &cna, sizeof cna) ? take_word(&reply) : NULL;
        if (!name)
            return bad_reply(error);
        struct ubt_node *node = ubt_node_by_guid(fabric, guid);
        if (!node && has_twins)
            node = twin_by_cna(fabric, cna);
        if (node ? fabric_set_name(fabric, node, name, error) < 0
                 : adds_nodes && !fabric_add_node(fabric, guid, name, error))
            return -1;
    }
    return 0;
}

static int apply_labels(struct soft_source *source, struct ubt_fabric *fabric,
                        struct ubt_error *error)
{
    struct reading_head reply;
    link_begin(&source->link);
    if (link_call(&source->link, SOFT_LABELS, &reply, error) < 0)
        return -1;
    for (struct ubt_guid guid; take_bytes(&reply, &guid, sizeof guid);) {
        uint32_t port;
        const char *label = take_bytes(&reply, &port, sizeof port) ? take_word(&reply) : NULL;
        struct ubt_node *node = ubt_node_by_guid(fabric, guid);
        if (!label)
            return bad_reply(error);
        if (node && port < node->port_count)
            ubt_set_string(&node->ports[port].values, UBT_LABEL, label);
    }
    return 0;
}

static struct buffer *ask_about(struct soft_source *source, const struct ubt_node *node)
{
    struct buffer *request = link_begin(&source->link);
    buffer_add(request, &node->guid, sizeof node->guid);
    if (!ubt_is_guid(node->guid))
        buffer_add(request, &(uint32_t){(uint32_t)ubt_number(&node->values, UBT_CNA)},
                   sizeof(uint32_t));
    return request;
}

/* Firmware says how the fabric manager has set a node up. It sets up all alike, or none. */
static int read_routing(struct soft_source *source, struct ubt_fabric *fabric,
                        struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        struct reading_head reply;
        struct ubt_error failure;
        struct soft_port_routing routing;
        uint32_t lanes;
        if (node->presence != UBT_OBSERVED)
            continue;
        ask_about(source, node);
        if (link_call(&source->link, SOFT_ROUTING, &reply, &failure) < 0) {
            if (ubt_gap_or_fail(fabric, &failure, error) < 0)
                return -1;
            continue;
        }
        if (!take_bytes(&reply, &lanes, sizeof lanes))
            return 0;
        ubt_set_number(&node->values, UBT_ALL_PATH_LANES, lanes);
        for (uint32_t k = 0; k < node->port_count && take_bytes(&reply, &routing, sizeof routing);
             k++) {
            if (!ubt_is_port(&node->ports[k]))
                continue;
            ubt_set_number(&node->ports[k].values, UBT_DIMENSION, routing.dimension);
            ubt_set_number(&node->ports[k].values, UBT_LEADS_UP, routing.leads_up);
        }
    }
    return 0;
}

static int scan(struct ubt_source *base, struct ubt_fabric *fabric, struct ubt_error *error)
{
    struct soft_source *source = own(base);
    fabric->simulated = true;
    fabric->time_ns = clock_ns(CLOCK_REALTIME);
    if (discover_soft(&source->link, &source->exchange, source->home, fabric, error) < 0)
        return -1;
    source->own_cna = (uint16_t)MAX(ubt_number(&fabric->nodes[0]->values, UBT_CNA), 0);
    if (apply_labels(source, fabric, error) < 0 || read_routing(source, fabric, error) < 0)
        return -1;
    return apply_own_names(base, fabric, false, error);
}

static int read_config(struct ubt_source *base, const struct ubt_node *node,
                       const struct ubt_span *spans, size_t count, int64_t *dwords,
                       struct ubt_error *error)
{
    for (uint32_t done = 0; count;) {
        struct buffer *request = ask_about(own(base), node);
        uint32_t asked = 0;
        uint32_t room = MOST_DWORDS_A_READ;
        for (size_t listed = 0; count && asked < room && listed < MOST_DWORDS_A_READ / 8;
             listed++) {
            room = spans->address >= UBT_ROUTES_BASE
                       ? MIN(room, asked + MOST_ROUTE_DWORDS_A_READ / 4)
                       : room;
            struct ubt_span part = {0};
            part.address = spans->address + 4 * (uint64_t)done;
            part.dwords = MIN(spans->dwords - done, room - asked);
            buffer_add(request, &part, sizeof part);
            asked += part.dwords;
            if ((done += part.dwords) == spans->dwords) {
                done = 0;
                spans++;
                count--;
            }
        }
        struct reading_head reply;
        if (link_call(&own(base)->link, SOFT_READ, &reply, error) < 0)
            return -1;
        if (reply.left != asked * sizeof(uint32_t))
            return bad_reply(error);
        for (uint32_t i = 0; i < asked; i++) {
            uint32_t value;
            memcpy(&value, reply.at + i * sizeof value, sizeof value);
            *dwords++ = value;
        }
    }
    return 0;
}

static int send_message(struct soft_source *source, const struct ubt_node *node, uint64_t address,
                        const uint32_t *write, unsigned byte_enables, int64_t *value,
                        struct ubt_error *error)
{
    struct envelope envelope = {.upi = MANAGER_UPI, .from_manager = true};
    if (node->index && ubt_number(&node->values, UBT_CNA) <= 0)
        return ubt_fail(error, UBT_ERR_TIMEOUT, "%s does not answer, or has no address",
                        node->name);
    if (node->index) {
        envelope.source = source->own_cna;
        envelope.destination = (uint16_t)ubt_number(&node->values, UBT_CNA);
    }
    if (access_register(&source->exchange, envelope, address, write, byte_enables, value, error) ==
        0)
        return 0;
    return ubt_fail(error, error->code, "%s: %s", node->name, error->message);
}

static int read_dword(struct ubt_source *base, const struct ubt_node *node, uint64_t address,
                      int64_t *value, struct ubt_error *error)
{
    return send_message(own(base), node, address, NULL, 0xf, value, error);
}

static int write_dword(struct ubt_source *base, const struct ubt_node *node, uint64_t address,
                       uint32_t value, unsigned byte_enables, struct ubt_error *error)
{
    int64_t ignored;
    bool resets_device =
        address == UBT_REG_OFFSET(UBT_REG_cfg0_dev_rst_dev_rst) && value & byte_enables & 1;
    return send_message(own(base), node, address, &value, byte_enables,
                        resets_device ? NULL : &ignored, error);
}

static int take_counters(const struct survey *survey, struct ubt_node *node,
                         struct reading_head reply, struct ubt_error *error)
{
    struct soft_reading reading;
    for (uint32_t i = 0; i < node->port_count && take_bytes(&reply, &reading, sizeof reading);
         i++) {
        struct ubt_port *port = &node->ports[i];
        if (reading.event_count > SOFT_HISTORY)
            return bad_reply(error);
        if (!ubt_is_port(port) || !surveys_port(survey, port))
            continue;
        port->latest.time_ns = reading.time_ns;
        for (enum soft_counter counter = 0; counter < SOFT_COUNTER_COUNT; counter++)
            if (reading.valid >> counter & 1)
                ubt_set_count(&port->latest.values, measurement_of(counter),
                              reading.values[counter]);
        for (uint32_t k = 0; k < reading.event_count; k++)
            fabric_add_link_event(port, reading.events[k].time_ns, reading.events[k].came_up);
    }
    return 0;
}

static int take_module(struct ubt_fabric *fabric, struct ubt_port *port,
                       const struct soft_module *read, struct ubt_error *error)
{
    char name[UBT_PORT_TEXT];
    snprintf(name, sizeof name, "%s/Optical_%u", port->node->name, port->number);
    struct ubt_module *module = fabric_need_module(fabric, name, error);
    if (!module || decode_cmis(&read->memory, module, port, 0, read->lane_count, error) < 0)
        return -1;
    ubt_set_string(&module->values, UBT_MODULE_LABEL, name + strlen(port->node->name) + 1);
    for (uint32_t i = 0; i < port->lane_count && i < CMIS_MOST_LANES; i++)
        ubt_set_count(&port->lanes[i].values, UBT_SERDES_SNR, read->serdes_snr[i]);
    return 0;
}

static int read_modules(struct soft_source *source, const struct survey *survey,
                        struct ubt_node *node, struct ubt_error *error)
{
    struct reading_head reply;
    ask_about(source, node);
    if (link_call(&source->link, SOFT_MODULES, &reply, error) < 0)
        return -1;
    for (struct soft_module module; take_bytes(&reply, &module, sizeof module);) {
        struct ubt_port *port = module.port < node->port_count ? &node->ports[module.port] : NULL;
        if (port && surveys_port(survey, port) &&
            take_module(survey->fabric, port, &module, error) < 0)
            return -1;
    }
    return 0;
}

static int read_firmware(struct ubt_source *base, const struct survey *survey,
                         struct ubt_node *node, struct ubt_error *error)
{
    struct soft_source *source = own(base);
    struct reading_head reply;
    if (survey->details & UBT_NODE_DETAILS) {
        ask_about(source, node);
        if (link_call(&source->link, SOFT_FIRMWARE, &reply, error) < 0)
            return -1;
        ubt_set_string(&node->values, UBT_FIRMWARE, take_word(&reply));
    }
    /* Before the counters, which then tell if a link without light has only just gone down. */
    if (survey->details & UBT_LANE_DETAILS && read_modules(source, survey, node, error) < 0)
        return -1;
    if (!(survey->details & UBT_COUNTERS))
        return 0;
    ask_about(source, node);
    if (link_call(&source->link, SOFT_COUNTERS, &reply, error) < 0)
        return -1;
    return take_counters(survey, node, reply, error);
}

static int survey_soft(struct ubt_source *base, const struct survey *survey,
                       struct ubt_error *error)
{
    return survey_each_node(base, survey, read_firmware, error);
}

static int read_lanes(struct ubt_source *base, const struct ubt_port *port,
                      struct ubt_virtual_lanes *lanes, struct ubt_error *error)
{
    struct reading_head reply;
    uint32_t number = port->number;
    buffer_add(ask_about(own(base), port->node), &number, sizeof number);
    if (link_call(&own(base)->link, SOFT_LANES, &reply, error) < 0)
        return -1;
    return take_bytes(&reply, lanes, sizeof *lanes) ? 0 : bad_reply(error);
}

static void close_soft(struct ubt_source *base)
{
    link_close(&own(base)->link);
    free(own(base)->outgoing.data);
    free(own(base)->tapped.data);
}

static struct exchange *own_exchange(struct ubt_source *base)
{
    return &own(base)->exchange;
}

static struct soft_link *own_link(struct ubt_source *base)
{
    return &own(base)->link;
}

static const struct source_ops ops = {
    .close = close_soft,
    .scan = scan,
    .read_config = read_config,
    .survey = survey_soft,
    .read_dword = read_dword,
    .write_dword = write_dword,
    .read_virtual_lanes = read_lanes,
    .apply_names = apply_own_names,
    .exchange = own_exchange,
    .soft_link = own_link,
};

struct ubt_source *open_soft(const char *topology, const char *socket,
                             const struct ubt_source_options *options, struct ubt_error *error)
{
    struct soft_source *source = calloc(1, sizeof *source);
    if (!source) {
        ubt_fail_memory(error);
        return NULL;
    }
    source->base.ops = &ops;
    source->exchange = (struct exchange){send_packet, collect_packets, source};
    snprintf(source->home, sizeof source->home, "%s", options->from ? options->from : "");
    if (link_open(&source->link, topology, socket, options, error) == 0 &&
        attach_at(&source->link, source->home, error) == 0)
        return &source->base;
    ubt_source_close(&source->base);
    return NULL;
}

/* The words end with NULL. */
static int command(struct ubt_source *source, enum request kind, const char *first,
                   const char *const *words, struct reading_head *reply, struct ubt_error *error)
{
    struct soft_link *link = link_of(source, error);
    if (!link)
        return -1;
    struct buffer *request = link_begin(link);
    for (const char *word = first; word; word = *words++)
        add_word(request, word);
    return link_call(link, kind, reply, error);
}

int ubt_soft_fault(struct ubt_source *source, const char *target, char *const *faults,
                   struct ubt_error *error)
{
    struct reading_head reply;
    return command(source, SOFT_FAULT, target, (const char *const *)faults, &reply, error);
}

int ubt_soft_load(struct ubt_source *source, const char *pattern, double percent,
                  const char *target, struct ubt_error *error)
{
    char level[32];
    struct reading_head reply;
    uint32_t pending;
    snprintf(level, sizeof level, "%.0fe-3", 1000 * percent);
    if (command(source, SOFT_LOAD, pattern, (const char *[]){level, target ? target : "", NULL},
                &reply, error) < 0)
        return -1;
    return take_bytes(&reply, &pending, sizeof pending) ? pending != 0 : bad_reply(error);
}

int ubt_soft_tap(struct ubt_source *source, const char *port, enum ubt_form form,
                 struct ubt_error *error)
{
    struct reading_head reply;
    if (command(source, SOFT_TAP, ubt_form_name(form), (const char *[]){port, NULL}, &reply,
                error) < 0)
        return -1;
    own(source)->tap_form = form;
    return 0;
}

int ubt_soft_tapped(struct ubt_source *base, struct ubt_record *record, uint64_t *dropped,
                    struct ubt_error *error)
{
    struct soft_source *source = own(base);
    struct soft_packet header;
    if (!link_of(base, error))
        return -1;
    if (!source->untaken.left) {
        struct reading_head reply;
        if (command(base, SOFT_TAPPED, NULL, NULL, &reply, error) < 0)
            return -1;
        take_bytes(&reply, &source->tap_dropped, sizeof source->tap_dropped);
        source->tapped.size = 0;
        buffer_add(&source->tapped, reply.at, reply.left);
        source->untaken = (struct reading_head){source->tapped.data, source->tapped.size};
    }
    *dropped = source->tap_dropped;
    if (!source->untaken.left)
        return 0;
    const uint8_t *bytes = take_bytes(&source->untaken, &header, sizeof header)
                               ? skip_bytes(&source->untaken, header.length)
                               : NULL;
    if (!bytes || header.length > UBT_MAX_FLIT_BYTES)
        return bad_reply(error);
    uint32_t prefix =
        (uint32_t)ubt_native_prefix(source->record, source->tap_form, header.direction & 1);
    memcpy(source->record + prefix, bytes, header.length);
    *record =
        (struct ubt_record){source->record,         prefix + header.length,
                            prefix + header.length, MIN(MAX(header.time_ns, 0), UBT_LATEST_TIME),
                            ++source->tap_count,    0,
                            UBT_LINK_EXPORTED_PDU};
    return 1;
}
