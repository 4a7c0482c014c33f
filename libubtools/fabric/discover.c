/* Enumeration, with many queries in flight, and single configuration accesses. */
#include "base/array.h"
#include "base/util.h"
#include "fabric/messages.h"

/* Over a link that loses half its packets, one query in a million still goes unanswered. */
enum { IN_FLIGHT = 256, MOST_ATTEMPTS = 48, CNA_QUERY = 256, FAILURE_COST = 8 };

struct query {
    uint32_t node;
    uint16_t slice; /* or CNA_QUERY */
    uint8_t attempts;
    bool answered;
};

/* How a node is reached. */
struct way {
    uint16_t ingress;
    uint16_t *failures; /* by ingress port; NULL until there is one */
    size_t failure_count;
    bool too_far;
};

struct discovery {
    struct exchange *exchange;
    struct ubt_fabric *fabric;
    struct ubt_error *error;
    struct query *queries; /* a queue, from `next` on */
    size_t query_count, next;
    struct way *ways;
    size_t way_count;
    struct query flight[IN_FLIGHT];
    size_t flying;
    uint16_t first_msn;
};

uint16_t take_msns(struct exchange *exchange, unsigned count)
{
    if (exchange->msn > UINT16_MAX - count)
        exchange->msn = 0;
    exchange->msn = (uint16_t)(exchange->msn + count);
    return (uint16_t)(exchange->msn - count + 1);
}

static int enqueue(struct discovery *discovery, struct query query)
{
    struct query *slot = PUSH(discovery->queries, discovery->query_count);
    if (!slot)
        return ubt_fail_memory(discovery->error);
    *slot = query;
    return 0;
}

/* The path's cost, or SIZE_MAX if it passes `avoided` or is too long. Fills `path` from its far
 * end. */
static size_t trace_back(const struct discovery *discovery, const struct ubt_node *node,
                         unsigned ingress, struct scan_path *path)
{
    const struct ubt_node *avoided = node;
    size_t cost = 0;
    for (path->hops = 0; node->index; ingress = discovery->ways[node->index].ingress) {
        const struct ubt_port *port = &node->ports[ingress];
        const struct way *way = &discovery->ways[node->index];
        if (path->hops == MOST_HOPS || !port->peer || port->peer == avoided ||
            port->peer->presence != UBT_OBSERVED || port->peer->index >= discovery->way_count)
            return SIZE_MAX;
        path->back[path->hops] = port->number;
        path->forward[path->hops++] = port->peer_port;
        cost +=
            1 + (ingress < way->failure_count ? FAILURE_COST * (size_t)way->failures[ingress] : 0);
        node = port->peer;
    }
    return cost;
}

static void choose_way(struct discovery *discovery, const struct ubt_node *node)
{
    struct scan_path path;
    size_t least = SIZE_MAX;
    for (unsigned i = 0; i < node->port_count; i++) {
        const struct ubt_node *via = node->ports[i].peer;
        size_t cost = via && (!via->index || ubt_forwards(via))
                          ? trace_back(discovery, node, i, &path)
                          : SIZE_MAX;
        if (cost < least) {
            least = cost;
            discovery->ways[node->index].ingress = (uint16_t)i;
        }
    }
}

static void send_query(struct discovery *discovery, struct query *query, uint16_t msn)
{
    const struct ubt_node *node = discovery->fabric->nodes[query->node];
    struct way *way = &discovery->ways[query->node];
    struct scan_path path;
    if (trace_back(discovery, node, way->ingress, &path) == SIZE_MAX) {
        way->too_far = path.hops == MOST_HOPS;
        return;
    }
    for (unsigned i = 0; i < path.hops / 2; i++) {
        uint16_t port = path.forward[i];
        path.forward[i] = path.forward[path.hops - 1 - i];
        path.forward[path.hops - 1 - i] = port;
    }
    uint8_t bytes[MESSAGE_BYTES];
    struct ubt_builder builder;
    struct envelope envelope = {.upi = MANAGER_UPI, .msn = msn, .from_manager = true};
    bool for_cna = query->slice == CNA_QUERY;
    ubt_build_begin(&builder, bytes, sizeof bytes);
    uint8_t *pdu =
        build_scan(&builder, &envelope, &path, for_cna ? UBT_SCAN_CNA_QUERY : UBT_SCAN_TOPOLOGY,
                   for_cna ? SCAN_PRIMARY_CNA : SCAN_QUERY, node->guid);
    if (for_cna)
        ubt_build_header(&builder, UBT_HDR_cna_query_request);
    else
        ubt_set(pdu, UBT_scan_request_slice_id, query->slice);
    discovery->exchange->send(discovery->exchange->channel, bytes, finish_scan(&builder, pdu));
}

static int take_answer(void *context, const struct ubt_packet *packet)
{
    struct discovery *discovery = context;
    const uint8_t *pdu = packet->headers.management;
    if (packet->carrier != UBT_CARRIER_ENUMERATION || !pdu || packet->malformed ||
        ubt_get(pdu, UBT_scan_response_opcode) != SCAN_RESPONSE ||
        ubt_get(pdu, UBT_scan_response_status))
        return 0;
    size_t index = (uint16_t)(ubt_get(pdu, UBT_scan_response_msn) - discovery->first_msn);
    if (index >= discovery->flying || discovery->flight[index].answered)
        return 0;
    struct query *query = &discovery->flight[index];
    unsigned slices = 1;
    query->answered = true;
    if (absorb_scan_response(discovery->fabric, packet, &slices, discovery->error) < 0)
        return -1;
    for (unsigned slice = 1; !query->slice && slice <= MAX(slices, 1); slice++)
        if (enqueue(discovery, (struct query){query->node,
                                              (uint16_t)(slice < slices ? slice : CNA_QUERY)}) < 0)
            return -1;
    return 0;
}

static int try_again(struct discovery *discovery, struct query query)
{
    struct ubt_node *node = discovery->fabric->nodes[query.node];
    struct way *way = &discovery->ways[query.node];
    if (way->too_far || ++query.attempts == MOST_ATTEMPTS) {
        node->presence = MAX(node->presence, UBT_SILENT);
        if (node->presence == UBT_OBSERVED)
            ubt_add_gap(discovery->fabric, UBT_GAP_NO_ANSWER, "%s answered only in part",
                        node->name);
        if (way->too_far)
            ubt_add_gap(discovery->fabric, UBT_GAP_NO_ANSWER,
                        "enumeration reaches no farther than %d hops", MOST_HOPS);
        return 0;
    }
    while (way->failure_count <= way->ingress)
        if (!PUSH(way->failures, way->failure_count))
            return ubt_fail_memory(discovery->error);
    way->failures[way->ingress]++;
    choose_way(discovery, node);
    return enqueue(discovery, query);
}

static int greet_new_nodes(struct discovery *discovery)
{
    while (discovery->way_count < discovery->fabric->node_count) {
        const struct ubt_node *node = discovery->fabric->nodes[discovery->way_count];
        if (!PUSH(discovery->ways, discovery->way_count))
            return ubt_fail_memory(discovery->error);
        choose_way(discovery, node);
        if (enqueue(discovery, (struct query){node->index}) < 0)
            return -1;
    }
    return 0;
}

static int run_batch(struct discovery *discovery)
{
    struct exchange *exchange = discovery->exchange;
    discovery->flying = MIN(discovery->query_count - discovery->next, IN_FLIGHT);
    discovery->first_msn = take_msns(exchange, (unsigned)discovery->flying);
    for (size_t i = 0; i < discovery->flying; i++) {
        discovery->flight[i] = discovery->queries[discovery->next++];
        send_query(discovery, &discovery->flight[i], (uint16_t)(discovery->first_msn + i));
    }
    if (exchange->collect(exchange->channel, take_answer, discovery, discovery->error) < 0)
        return -1;
    for (size_t i = 0; i < discovery->flying; i++)
        if (!discovery->flight[i].answered && try_again(discovery, discovery->flight[i]) < 0)
            return -1;
    return 0;
}

/* The local node answers to CNA 0. */
static int add_local_node(struct exchange *exchange, struct ubt_fabric *fabric,
                          struct ubt_error *error)
{
    uint64_t dwords[4];
    for (unsigned i = 0; i < 4; i++) {
        int64_t value = 0;
        if (access_register(exchange, (struct envelope){.upi = MANAGER_UPI, .from_manager = true},
                            UBT_REG_OFFSET(UBT_REG_cfg0_guid_sequence_number) + 4 * i, NULL, 0xf,
                            &value, error) < 0)
            return error->code == UBT_ERR_TIMEOUT
                       ? ubt_fail(
                             error, UBT_ERR_TIMEOUT,
                             "the node at which we attach does not answer; --from picks another")
                       : -1;
        dwords[i] = (uint64_t)value;
    }
    struct ubt_guid guid = {dwords[3] << 32 | dwords[2], dwords[1] << 32 | dwords[0]};
    return ubt_add_node(fabric, guid, NULL, error) ? 0 : -1;
}

int discover(struct exchange *exchange, struct ubt_fabric *fabric, struct ubt_error *error)
{
    struct discovery discovery = {exchange, fabric, error};
    int status = add_local_node(exchange, fabric, error);
    while (status == 0 && (status = greet_new_nodes(&discovery)) == 0 &&
           discovery.next < discovery.query_count)
        status = run_batch(&discovery);
    for (size_t i = 0; i < discovery.way_count; i++)
        free(discovery.ways[i].failures);
    free(discovery.ways);
    free(discovery.queries);
    return status;
}

struct access {
    uint16_t msn;
    int64_t status, value;
};

static int take_config_answer(void *context, const struct ubt_packet *packet)
{
    struct access *access = context;
    const uint8_t *mgmtetah = packet->headers.tah ? packet->headers.management : NULL;
    if (!mgmtetah || !ubt_get(mgmtetah, UBT_mgmtetah_rsp) ||
        ubt_get(packet->headers.tah, UBT_btah_ini_tassn) != access->msn)
        return 0;
    const uint8_t *pdu = ubt_find_header(packet, UBT_HDR_config_response);
    access->status = (int64_t)ubt_get(mgmtetah, UBT_mgmtetah_status);
    access->value = pdu ? (int64_t)ubt_get(pdu, UBT_config_response_data) : UBT_UNKNOWN;
    return 0;
}

int access_register(struct exchange *exchange, struct envelope envelope, uint64_t address,
                    const uint32_t *write, unsigned byte_enables, int64_t *value,
                    struct ubt_error *error)
{
    struct access access = {.status = UBT_UNKNOWN};
    /* What a write sets off must not be set off twice. */
    unsigned attempts =
        write && (!value || *write & ubt_write_masks(address).triggers) ? 1 : MOST_ATTEMPTS;
    while (attempts-- && access.status < 0) {
        uint8_t bytes[MESSAGE_BYTES];
        access.msn = envelope.msn = take_msns(exchange, 1);
        exchange->send(exchange->channel, bytes,
                       build_config_request(bytes, &envelope, address, write, byte_enables));
        if (exchange->collect(exchange->channel, take_config_answer, &access, error) < 0)
            return -1;
    }
    if (!value)
        return 0;
    if (access.status < 0)
        return ubt_fail(error, UBT_ERR_TIMEOUT, "no answer to a configuration message");
    if (access.status != STATUS_OK) {
        const char *name = ubt_name_of(ubt_names_at(UBT_HDR_mgmtetah, UBT_mgmtetah_status),
                                       (uint64_t)access.status);
        return ubt_fail(error, access.status == STATUS_DENIED ? UBT_ERR_PERMISSION : UBT_ERR_IO,
                        "a configuration message was refused: %s", name ? name : "unknown status");
    }
    *value = access.value;
    return 0;
}
