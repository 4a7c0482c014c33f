/* Packets on their way, hop by hop, in a client's simulated time. */
#include <ubtools/topology.h>

#include "base/array.h"
#include "base/random.h"
#include "fabric/messages.h"
#include "soft/model.h"

#include <math.h>

enum {
    PS_PER_NS = 1000,
    FORWARD_NS = 100,
    MANAGEMENT_NS = 2000,
    MARKING_QUEUE_NS = 4000,
    MOST_PACKET_HOPS = 512, /* the wire has no hop limit, but a simulation must end */
    MOST_FLIGHT_BYTES = 64 << 20,
    MOST_STEPS_A_RUN = 100000,
    NTH = UBT_SIZE_lph,
    SCAN_HEADER = NTH + UBT_SIZE_nth16 + 4,
};

#define LATEST_NS (INT64_MAX / PS_PER_NS / 4)

static bool is_earlier(const struct flight *a, const struct flight *b)
{
    return a->time_ps != b->time_ps ? a->time_ps < b->time_ps : a->order < b->order;
}

static void discard(struct soft_session *session, struct parcel *parcel)
{
    session->flight_bytes -= sizeof *parcel + parcel->length;
    free(parcel);
}

static void schedule(struct soft_session *session, struct parcel *parcel, int64_t time_ps)
{
    struct flight flight = {MIN(time_ps, LATEST_NS * PS_PER_NS), session->next_order++, parcel};
    if (!PUSH(session->flights, session->flight_count)) {
        discard(session, parcel);
        return;
    }
    size_t at = session->flight_count - 1;
    for (; at && is_earlier(&flight, &session->flights[(at - 1) / 2]); at = (at - 1) / 2)
        session->flights[at] = session->flights[(at - 1) / 2];
    session->flights[at] = flight;
}

static struct flight take_earliest(struct soft_session *session)
{
    struct flight *heap = session->flights;
    struct flight earliest = heap[0];
    struct flight last = heap[--session->flight_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < session->flight_count; at = child) {
        child += child + 1 < session->flight_count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    heap[session->flight_count].parcel = NULL;
    return earliest;
}

void drop_flights(struct soft_session *session)
{
    while (session->flight_count)
        discard(session, session->flights[--session->flight_count].parcel);
}

/* NULL if too many are on their way. */
static struct parcel *new_parcel(struct soft_session *session, struct soft_node *node,
                                 const uint8_t *bytes, size_t length)
{
    struct parcel *parcel =
        session->flight_bytes < MOST_FLIGHT_BYTES ? malloc(sizeof *parcel + length) : NULL;
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){node, .length = (uint32_t)length};
    memcpy(parcel->bytes, bytes, length);
    session->flight_bytes += sizeof *parcel + length;
    return parcel;
}

static unsigned cfg_of(const uint8_t *bytes)
{
    return ubt_get32(bytes, UBT_lph_cfg);
}

static bool is_enumeration(const uint8_t *bytes)
{
    return cfg_of(bytes) == UBT_CFG_CNA16 &&
           ubt_get(bytes + NTH, UBT_nth16_nlp) == UBT_NTH_ENUMERATION;
}

/* A field that both CNA headers have. */
#define NTH_GET(bytes, field)                                                                      \
    (cfg_of(bytes) == UBT_CFG_CNA24 ? ubt_get32((bytes) + NTH, UBT_nth24_##field)                  \
                                    : ubt_get32((bytes) + NTH, UBT_nth16_##field))

static unsigned flits_of(const struct parcel *parcel)
{
    return ubt_plength_flits(ubt_get32(parcel->bytes, UBT_lph_plength));
}

static void mark_congested(struct parcel *parcel)
{
    uint8_t *cci =
        parcel->bytes + NTH +
        UBT_PLACE_BYTE(cfg_of(parcel->bytes) == UBT_CFG_CNA24 ? UBT_nth24_cci : UBT_nth16_cci);
    if (ubt_get(cci, UBT_cci_fecn_mode) == UBT_CCI_FECN &&
        ubt_get(cci, UBT_cci_fecn_fecn) == UBT_FECN_NONE)
        ubt_set(cci, UBT_cci_fecn_fecn, UBT_FECN_LIGHT);
}

static bool is_transport_response(const struct parcel *parcel)
{
    const uint8_t *nth = parcel->bytes + NTH;
    return cfg_of(parcel->bytes) == UBT_CFG_CNA24 && ubt_get(nth, UBT_nth24_nlp) == UBT_NTH_RTPH &&
           parcel->length >= NTH + UBT_SIZE_nth24 + UBT_SIZE_rtph &&
           ubt_get(nth + UBT_SIZE_nth24, UBT_rtph_tp_opcode) > UBT_TP_DATA;
}

/* Links are lossless, so a packet waits its turn. The link is as fast as others leave it. */
static void transmit(struct soft_session *session, struct parcel *parcel, struct soft_port *port)
{
    int64_t *busy_until = &session->busy_until[port - session->soft->ports];
    int32_t forward_ns = ubt_number(&port->node->plan->values, UBT_FORWARD_NS);
    int64_t ready = session->now_ps + (!parcel->ingress ? 0
                                       : forward_ns < 0 ? FORWARD_NS
                                                        : forward_ns) *
                                          (int64_t)PS_PER_NS;
    int64_t sending_ps = llround(flits_of(parcel) * 1e12 / speed_for(session, port));
    session->met_modelled_traffic |= port->carried > 0;
    parcel->has_queued |= *busy_until > ready;
    if (parcel->ingress && *busy_until - ready > (int64_t)MARKING_QUEUE_NS * PS_PER_NS)
        mark_congested(parcel);
    parcel->slowest_ps = MAX(parcel->slowest_ps, sending_ps);
    *busy_until = MIN(MAX(*busy_until, ready) + sending_ps, LATEST_NS * PS_PER_NS);
    /* Acknowledgements pass a slowed client's queue, or it would starve its other direction. */
    int64_t sent_ps =
        session->link_shares && is_transport_response(parcel) ? ready + sending_ps : *busy_until;
    parcel->is_counted =
        !is_modelled_on(session, port) && count_sent_packet(session->soft, port, flits_of(parcel));
    port->vl1_tx_packets += parcel->is_counted && ubt_get(parcel->bytes, UBT_lph_vl) == 1;
    parcel->node = port->peer->node;
    parcel->ingress = port->peer;
    schedule(session, parcel,
             sent_ps + (port->cable->delay_ns + port->cable->faults.delay_ns) * PS_PER_NS);
}

/* Only at the node where the tool is attached, so that a packet is seen once and its times hold. */
static void record(struct soft_session *session, const uint8_t *bytes, uint32_t length,
                   int64_t time_ns, enum ubt_direction direction)
{
    struct soft *soft = session->soft;
    if (soft->capture && !soft->capture_error.code)
        ubt_capture_write_native(soft->capture,
                                 &(struct ubt_frame){bytes, length, length, UBT_FORM_PACKET},
                                 session->epoch_ns + time_ns, direction, &soft->capture_error);
}

static bool is_management_request(const struct ubt_packet *packet)
{
    const uint8_t *pdu = packet->headers.management;
    return pdu && (packet->headers.tah ? !ubt_get(pdu, UBT_mgmtetah_rsp)
                                       : ubt_get(pdu, UBT_scan_request_opcode) != SCAN_RESPONSE);
}

/* The node answers management requests itself. All else is for the client's software on that node.
 */
static void deliver(struct soft_session *session, const struct parcel *parcel, struct buffer *reply)
{
    if (cfg_of(parcel->bytes) == UBT_CFG_CNA16) {
        struct ubt_packet packet;
        ubt_decode(
            &packet,
            &(struct ubt_frame){parcel->bytes, parcel->length, parcel->length, UBT_FORM_PACKET},
            &(struct ubt_decode_options){0});
        if (is_management_request(&packet)) {
            uint8_t answer[MESSAGE_BYTES];
            size_t length = answer_management(session->soft, parcel->node, &packet, answer);
            struct parcel *response =
                length ? new_parcel(session, parcel->node, answer, length) : NULL;
            if (response)
                schedule(session, response, session->now_ps + (int64_t)MANAGEMENT_NS * PS_PER_NS);
            return;
        }
    }
    struct soft_packet header = {howmany(session->now_ps, PS_PER_NS), parcel->length};
    buffer_add(reply, &header, sizeof header);
    buffer_add(reply, parcel->bytes, parcel->length);
    if (parcel->node == session->home)
        record(session, parcel->bytes, parcel->length, header.time_ns, UBT_RECEIVED);
}

enum { HERE = -1, NOWHERE = -2 };

static int port_by_path(struct parcel *parcel)
{
    uint8_t *header = parcel->bytes + SCAN_HEADER;
    unsigned type = ubt_get32(header, UBT_scan_header_type);
    unsigned hops = ubt_get32(header, UBT_scan_header_hops);
    unsigned step = ubt_get32(header, UBT_scan_header_step) + (parcel->ingress != NULL);
    size_t size = ubt_path_size(type, hops);
    if (step > hops || (hops && !size) ||
        SCAN_HEADER + UBT_SIZE_scan_header + size > parcel->length)
        return NOWHERE;
    ubt_set(header, UBT_scan_header_step, step);
    return step == hops ? HERE
                        : (int)ubt_get(header + UBT_SIZE_scan_header, ubt_path_place(type, step));
}

static struct flow_key flow_of(const struct parcel *parcel)
{
    bool is_sprayed = ubt_get(parcel->bytes, UBT_lph_rt) & UBT_RT_PER_PACKET;
    return (struct flow_key){.source = NTH_GET(parcel->bytes, scna),
                             .destination = NTH_GET(parcel->bytes, dcna),
                             .lbf = is_sprayed ? 0 : (uint16_t)NTH_GET(parcel->bytes, lbf),
                             .is_sprayed = is_sprayed};
}

static int port_by_seed(struct soft *soft, struct soft_node *node, uint32_t cna, uint64_t seed)
{
    uint16_t ports[UBT_MAX_PLANNED_PORTS];
    size_t choices = route_ports(soft, node, cna, ports);
    return choices ? ports[random_below(&seed, (uint32_t)choices)] : NOWHERE;
}

int port_by_hash(struct soft *soft, struct soft_node *node, const struct flow_key *key)
{
    uint64_t flow = (uint64_t)key->source << 32 | key->destination << 8 | key->lbf;
    return port_by_seed(soft, node, key->destination,
                        hash_mix(hash_mix(soft->seed, flow), node->index));
}

static int port_by_route(struct soft_session *session, const struct parcel *parcel)
{
    struct soft_node *node = parcel->node;
    struct flow_key key = flow_of(parcel);
    if (key.destination == node->cna || (!key.destination && !parcel->ingress))
        return HERE;
    if (key.is_sprayed)
        return port_by_seed(session->soft, node, key.destination, random_next(&session->seed));
    return port_by_hash(session->soft, node, &key);
}

/* A switch may rewrite the VL (5.3.6), and the ICRC does not cover it. */
static int port_by_source_route(struct parcel *parcel)
{
    ubt_set(parcel->bytes, UBT_lph_vl, parcel->route.lanes[parcel->hops]);
    return parcel->route.ports[parcel->hops];
}

static int choose_egress(struct soft_session *session, struct parcel *parcel)
{
    if (parcel->hops < parcel->route.hops)
        return port_by_source_route(parcel);
    return is_enumeration(parcel->bytes) ? port_by_path(parcel) : port_by_route(session, parcel);
}

/* Returns whether the packet got across the link that it arrives on. */
static bool receive(struct soft_session *session, const struct parcel *parcel)
{
    struct soft_port *port = parcel->ingress;
    if (!port->peer)
        return false;
    if (session->soft->tap_count)
        tap_packet(session, parcel);
    if (parcel->is_counted) {
        count(port, SOFT_RX_PACKETS, 1);
        port->vl1_rx_packets += ubt_get(parcel->bytes, UBT_lph_vl) == 1;
        count(port, SOFT_RX_FLITS, flits_of(parcel));
    }
    if (port->cable->faults.loss == 0 ||
        random_fraction(&session->seed) >= port->cable->faults.loss)
        return true;
    count(port, SOFT_RX_ERROR_DROPS, parcel->is_counted);
    return false;
}

static bool is_node(const struct soft *soft, uint32_t cna)
{
    return cna <= soft->highest_cna && soft->by_cna[cna];
}

/* Management, which has the 16-bit header, makes no flows. */
static void note_end_of_way(struct soft_session *session, const struct parcel *parcel)
{
    if (!parcel->ingress || cfg_of(parcel->bytes) == UBT_CFG_CNA16)
        return;
    struct flow_key key = flow_of(parcel);
    if (is_node(session->soft, key.source) && is_node(session->soft, key.destination) &&
        key.source != key.destination)
        note_packet(session, &key, parcel, flits_of(parcel));
}

static void step(struct soft_session *session, struct parcel *parcel, struct buffer *reply)
{
    struct soft_node *node = parcel->node;
    if (!node->dead && (!parcel->ingress || receive(session, parcel))) {
        int egress = choose_egress(session, parcel);
        if (egress == HERE) {
            deliver(session, parcel, reply);
        } else if (egress >= 0 && (uint32_t)egress < node->port_count && node->ports[egress].peer &&
                   (!parcel->ingress || soft_forwards(node)) && parcel->hops++ < MOST_PACKET_HOPS) {
            transmit(session, parcel, &node->ports[egress]);
            return;
        } else if (parcel->ingress) {
            count(parcel->ingress, egress == NOWHERE ? SOFT_ROUTE_ERRORS : SOFT_FORWARDING_DROPS,
                  1);
        }
    }
    note_end_of_way(session, parcel);
    discard(session, parcel);
}

/* The sender's controller says in the RT field that the packet need not take a shortest path. */
static void steer_if_sprayed(struct soft_session *session, struct parcel *parcel)
{
    if (!(ubt_get(parcel->bytes, UBT_lph_rt) & UBT_RT_PER_PACKET) || is_enumeration(parcel->bytes))
        return;
    choose_source_route(session, parcel->node, NTH_GET(parcel->bytes, dcna), &parcel->route);
    if (parcel->route.hops)
        ubt_set(parcel->bytes, UBT_lph_rt, UBT_RT_PER_PACKET);
}

static int take_in(struct soft_session *session, struct reading_head *body, struct ubt_error *error)
{
    struct soft *soft = session->soft;
    struct soft_packet header;
    const uint8_t *bytes =
        take_bytes(body, &header, sizeof header) ? skip_bytes(body, header.length) : NULL;
    if (!bytes || header.length < SCAN_HEADER + UBT_SIZE_scan_header ||
        (int)ubt_get(bytes, UBT_lph_plength) !=
            ubt_plength_encode(header.length - UBT_SIZE_lph, UBT_CRC_MODE) ||
        (cfg_of(bytes) != UBT_CFG_CNA16 && cfg_of(bytes) != UBT_CFG_CNA24 &&
         cfg_of(bytes) != UBT_CFG_MEMORY))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "soft-ub carries whole packets with a CNA header only");
    uint32_t source = NTH_GET(bytes, scna);
    struct soft_node *node =
        source != session->home->cna && source <= soft->highest_cna && soft->by_cna[source]
            ? &soft->nodes[soft->by_cna[source] - 1]
            : session->home;
    int64_t time_ps = MAX(MIN(MAX(header.time_ns, 0), LATEST_NS) * PS_PER_NS, session->now_ps);
    struct parcel *parcel = new_parcel(session, node, bytes, header.length);
    if (!parcel)
        return ubt_fail(error, UBT_ERR_LIMIT, "too many packets are on their way");
    if (soft->all_paths)
        steer_if_sprayed(session, parcel);
    if (node == session->home)
        record(session, parcel->bytes, parcel->length, time_ps / PS_PER_NS, UBT_SENT);
    schedule(session, parcel, time_ps);
    return 0;
}

int run_packets(struct soft_session *session, struct reading_head body, struct buffer *reply,
                struct ubt_error *error)
{
    struct soft *soft = session->soft;
    struct soft_run run;
    if (!take_bytes(&body, &run, sizeof run))
        return ubt_fail(error, UBT_ERR_INVALID, "the request is too short");
    if (!session->busy_until &&
        !(session->busy_until = calloc(soft->plan->port_count, sizeof(int64_t))))
        return ubt_fail_memory(error);
    /* A client that has paused finds the real clock has gone on. */
    if (!session->flight_count && run.until_ns >= LATEST_NS)
        session->epoch_ns = MAX(session->epoch_ns, soft->now - session->now_ps / PS_PER_NS);
    while (body.left)
        if (take_in(session, &body, error) < 0)
            return -1;

    size_t start = reply->size;
    buffer_add(reply, &run, sizeof run);
    int64_t until = MIN(MAX(run.until_ns, 0), LATEST_NS) * PS_PER_NS;
    bool cut_short = false;
    for (size_t steps = 0; session->flight_count && session->flights[0].time_ps <= until; steps++) {
        /* Other clients get their turn, also while routes are being worked out. */
        if ((cut_short =
                 steps == MOST_STEPS_A_RUN || reply->size > LARGEST_REQUEST ||
                 (steps % 256 == 255 &&
                  clock_ns(CLOCK_MONOTONIC) + soft->clock_offset - soft->now > 100 * NS_PER_MS)))
            break;
        struct flight flight = take_earliest(session);
        session->now_ps = flight.time_ps;
        step(session, flight.parcel, reply);
        if (reply->size > start + sizeof run)
            until = MIN(until, session->now_ps + MIN(MAX(run.grace_ns, 0), LATEST_NS) * PS_PER_NS);
    }
    if (!cut_short && until < LATEST_NS * PS_PER_NS)
        session->now_ps = MAX(session->now_ps, until);
    run = (struct soft_run){.until_ns = session->now_ps / PS_PER_NS,
                            .on_the_way = (uint32_t)session->flight_count,
                            .sharers = count_sharers(session),
                            .is_modelled = session->met_modelled_traffic};
    session->met_modelled_traffic = false;
    if (!reply->failed)
        memcpy(reply->data + start, &run, sizeof run);
    return 0;
}
