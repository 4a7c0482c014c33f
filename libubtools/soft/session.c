/* Serving one client's requests. */
#include "fabric/labels.h"
#include "soft/model.h"

#include "base/util.h"

#include <stdio.h>

struct soft_session *session_new(struct soft *soft)
{
    struct soft_session *session = calloc(1, sizeof *session);
    if (session) {
        *session =
            (struct soft_session){soft, soft->sessions, .seed = soft->seed, .epoch_ns = soft->now};
        soft->sessions = session;
    }
    return session;
}

void session_free(struct soft_session *session)
{
    if (!session)
        return;
    UNLINK(session->soft->sessions, session)
    session->soft->tap_count -= session->tap.port != NULL;
    drop_flights(session);
    forget_flows(session);
    forget_steered_pairs(session);
    free(session->flights);
    free(session->busy_until);
    free(session->tap.frames.data);
    free(session);
}

static int bad_request(struct ubt_error *error)
{
    return ubt_fail(error, UBT_ERR_INVALID, "soft-ub cannot follow this request");
}

static int greet(struct soft_session *session, struct reading_head body, struct ubt_error *error)
{
    uint32_t version = 0;
    struct soft_port *port;
    if (!take_bytes(&body, &version, sizeof version) || version != SOFT_VERSION)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                        "soft-ub is of another version than this tool; start it again");
    const char *name = take_word(&body);
    if (!session->home) /* a client that moves to another node keeps its clock */
        session->epoch_ns = session->soft->now;
    session->home = name ? soft_find(session->soft, name, &port, error) : session->soft->nodes;
    return session->home ? 0 : -1;
}

static void list_names(const struct soft *soft, struct buffer *reply)
{
    for (size_t i = 0; i < soft->plan->node_count; i++) {
        const struct ubt_node *node = soft->plan->nodes[i];
        if (!ubt_is_guid(node->guid)) /* the stand-in for a network that the plan does not name */
            continue;
        buffer_add(reply, &node->guid, sizeof node->guid);
        buffer_add(reply, &(uint32_t){soft->nodes[i].cna}, sizeof(uint32_t));
        buffer_add(reply, node->name, strlen(node->name) + 1);
    }
}

static void list_labels(const struct soft *soft, struct buffer *reply)
{
    for (size_t i = 0; i < soft->plan->node_count; i++) {
        const struct ubt_node *node = soft->plan->nodes[i];
        for (uint32_t k = 0; has_port_labels(node) && k < node->port_count; k++) {
            const char *label = ubt_string(&node->ports[k].values, UBT_LABEL);
            buffer_add(reply, &node->guid, sizeof node->guid);
            buffer_add(reply, &k, sizeof k);
            buffer_add(reply, label, strlen(label) + 1);
        }
    }
}

static void list_hosted_nodes(const struct soft *soft, struct buffer *reply)
{
    for (size_t i = 0; i < soft->plan->node_count; i++) {
        const struct ubt_node *node = soft->plan->nodes[i];
        if (!ubt_has(&node->values, UBT_OUT_OF_BAND))
            continue;
        struct soft_hosted_node hosted = {.guid = node->guid,
                                          .local_id = ubt_number(&node->values, UBT_LOCAL_ID)};
        for (uint32_t k = 0; k < MIN(node->port_count, 8 * sizeof hosted.die_ports); k++) {
            if (ubt_has(&node->ports[k].values, UBT_LABEL)) {
                hosted.has_dies = true;
                hosted.die_ports[k / 8] |= (uint8_t)(1U << k % 8);
            }
        }
        buffer_add(reply, &hosted, sizeof hosted);
    }
}

/* As on a host, a node can be read only while management messages or its own host reach it. */
static bool can_be_read(const struct soft_session *session, const struct soft_node *node)
{
    return !node->dead && !node->hung &&
           (node->island == session->home->island || ubt_has(&node->plan->values, UBT_OUT_OF_BAND));
}

static struct soft_node *reach(struct soft_session *session, struct reading_head *body,
                               struct ubt_error *error)
{
    struct soft *soft = session->soft;
    struct ubt_guid guid = {0};
    uint32_t cna = UINT32_MAX;
    take_bytes(body, &guid, sizeof guid);
    if (!ubt_is_guid(guid))
        take_bytes(body, &cna, sizeof cna);
    const struct ubt_node *planned = ubt_node_by_guid(soft->plan, guid);
    refresh_routes(soft);
    /* The search starts at the node that had the GUID to begin with, which nearly always has it. */
    size_t count = soft->plan->node_count, first = planned ? planned->index : 0;
    for (size_t i = 0; i < count; i++) {
        struct soft_node *node = &soft->nodes[(first + i) % count];
        bool is_meant = planned ? memcmp(&node->guid, &guid, sizeof guid) == 0 : node->cna == cna;
        if (is_meant && can_be_read(session, node))
            return node;
    }
    ubt_fail(error, UBT_ERR_TIMEOUT, "%s does not answer", planned ? planned->name : "the node");
    return NULL;
}

static int read_spans(struct soft *soft, struct soft_node *node, struct reading_head body,
                      struct buffer *reply, struct ubt_error *error)
{
    uint64_t all = 0;
    uint64_t routes = 0;
    for (struct ubt_span span; take_bytes(&body, &span, sizeof span);) {
        all += span.dwords;
        if (span.address % 4 ||
            span.address > UBT_CONFIG_END - 4 * (uint64_t)MIN(span.dwords, MOST_DWORDS_A_READ))
            return bad_request(error);
        routes += span.address + 4 * (uint64_t)span.dwords > UBT_ROUTES_BASE ? span.dwords : 0;
        if (all > MOST_DWORDS_A_READ || routes > MOST_ROUTE_DWORDS_A_READ)
            return bad_request(error);
        /* The reply so far is whole dwords, so these are aligned. */
        void *dwords = buffer_room(reply, span.dwords * sizeof(uint32_t));
        if (!dwords)
            return ubt_fail_memory(error);
        read_span(soft, node, span.address, span.dwords, dwords);
        reply->size += span.dwords * sizeof(uint32_t);
    }
    return 0;
}

static void list_modules(const struct soft *soft, const struct soft_node *node,
                         struct buffer *reply)
{
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct soft_port *port = &node->ports[i];
        struct soft_module module;
        if (port->cable && port->cable->is_optical) {
            fill_module(soft, port, &module);
            buffer_add(reply, &module, sizeof module);
        }
    }
}

static int serve_node(struct soft_session *session, uint32_t kind, struct reading_head body,
                      struct buffer *reply, struct ubt_error *error)
{
    struct soft *soft = session->soft;
    struct soft_node *node = reach(session, &body, error);
    struct soft_reading reading;
    uint32_t port;
    if (!node)
        return -1;
    if (kind == SOFT_READ)
        return read_spans(soft, node, body, reply, error);
    if (kind == SOFT_FIRMWARE) {
        char version[FIRMWARE_TEXT] = "B0001_0000";
        buffer_add(reply, *node->firmware ? node->firmware : version, sizeof version);
    } else if (kind == SOFT_ROUTING) {
        describe_routing(soft, node, reply);
    } else if (kind == SOFT_MODULES) {
        list_modules(soft, node, reply);
    } else if (kind == SOFT_COUNTERS) {
        for (port = 0; port < node->port_count; port++) {
            read_counters(soft, &node->ports[port], &reading);
            buffer_add(reply, &reading, sizeof reading);
        }
    } else {
        if (!take_bytes(&body, &port, sizeof port) || port >= node->port_count)
            return bad_request(error);
        read_counters(soft, &node->ports[port], &reading);
        uint64_t sent = MIN(node->ports[port].vl1_tx_packets, reading.values[SOFT_TX_PACKETS]);
        uint64_t received = MIN(node->ports[port].vl1_rx_packets, reading.values[SOFT_RX_PACKETS]);
        struct ubt_virtual_lanes lanes = {{reading.values[SOFT_TX_PACKETS] - sent, sent},
                                          {reading.values[SOFT_RX_PACKETS] - received, received}};
        for (size_t vl = 0; vl < 8 && node->ports[port].peer; vl++)
            lanes.credits[vl] = vl ? INITIAL_CREDIT : (uint32_t)reading.values[SOFT_LEAST_CREDIT];
        buffer_add(reply, &lanes, sizeof lanes);
    }
    return 0;
}

static int begin_tap(struct soft_session *session, struct reading_head body,
                     struct ubt_error *error)
{
    const char *form = take_word(&body);
    const char *name = take_word(&body);
    if (!name || session->tap.port)
        return bad_request(error);
    if (!soft_find(session->soft, name, &session->tap.port, error))
        return -1;
    if (!session->tap.port)
        return ubt_fail(error, UBT_ERR_INVALID, "a link is given as NODE:PORT, such as %s:0", name);
    session->tap.form =
        strcmp(form, ubt_form_name(UBT_FORM_PACKET)) == 0 ? UBT_FORM_PACKET : UBT_FORM_FLITS;
    session->soft->tap_count++;
    return 0;
}

static int serve_load(struct soft *soft, struct reading_head body, struct buffer *reply,
                      struct ubt_error *error)
{
    const char *pattern = take_word(&body);
    const char *level = take_word(&body);
    const char *target = take_word(&body);
    if (target && set_load(soft, pattern, level, target, error) < 0)
        return -1;
    advance_load(soft);
    uint32_t pending = soft->load.pending;
    buffer_add(reply, &pending, sizeof pending);
    return 0;
}

static int dispatch(struct soft_session *session, uint32_t kind, struct reading_head body,
                    struct buffer *reply, struct ubt_error *error)
{
    const char *target;
    if (kind == SOFT_HELLO)
        return greet(session, body, error);
    switch (session->home ? kind : 0) {
    case SOFT_NAMES:
        list_names(session->soft, reply);
        return 0;
    case SOFT_LABELS:
        list_labels(session->soft, reply);
        return 0;
    case SOFT_HOSTED_NODES:
        list_hosted_nodes(session->soft, reply);
        return 0;
    case SOFT_PACKETS:
        return run_packets(session, body, reply, error);
    case SOFT_READ:
    case SOFT_FIRMWARE:
    case SOFT_COUNTERS:
    case SOFT_LANES:
    case SOFT_MODULES:
    case SOFT_ROUTING:
        return serve_node(session, kind, body, reply, error);
    case SOFT_FAULT:
        target = body.left < 4096 ? take_word(&body) : NULL;
        return target ? apply_faults(session->soft, target, body, error) : bad_request(error);
    case SOFT_LOAD:
        return serve_load(session->soft, body, reply, error);
    case SOFT_TAP:
        return begin_tap(session, body, error);
    case SOFT_TAPPED:
        buffer_add(reply, &session->tap.dropped, sizeof session->tap.dropped);
        buffer_add(reply, session->tap.frames.data, session->tap.frames.size);
        session->tap.frames.size = 0;
        return 0;
    default:
        return bad_request(error);
    }
}

void session_serve(struct soft_session *session, uint32_t kind, struct reading_head body,
                   struct buffer *reply)
{
    struct soft_header header = {0};
    struct ubt_error error = {0};
    size_t start = reply->size;
    buffer_add(reply, &header, sizeof header);
    soft_tick(session->soft);
    update_shares(session->soft);
    if (dispatch(session, kind, body, reply, &error) < 0 && !reply->failed) {
        reply->size = start + sizeof header;
        buffer_add(reply, error.message, strlen(error.message) + 1);
        header.kind = error.code;
    }
    header.size = (uint32_t)(reply->size - start - sizeof header);
    if (!reply->failed)
        memcpy(reply->data + start, &header, sizeof header);
}
