/* The topology files of the Ascend driver, atlas_*.json, and the Atlas 950 as a shape. */
#include "base/json_stream.h"
#include "fabric/building.h"
#include "fabric/plan.h"

static struct ubt_node *npu_called(const struct plan *plan, int32_t local_id)
{
    char name[16];
    snprintf(name, sizeof name, "npu%d", local_id);
    return ubt_node_by_name(plan->fabric, name);
}

static int read_peers(struct plan *plan, const json_object *peers)
{
    if (!length_of(peers))
        return ubt_fail(plan->error, UBT_ERR_INVALID, "its peer_list has no NPU");
    for (size_t i = 0; i < length_of(peers); i++) {
        char name[16];
        int32_t local_id = get_whole(json_object_array_get_idx(peers, i), "local_id");
        if (local_id < 0 || local_id > HIGHEST_LOCAL_ID)
            return ubt_fail(plan->error, UBT_ERR_INVALID, "peer %zu has no local_id from 0 to %d",
                            i + 1, HIGHEST_LOCAL_ID);
        if (npu_called(plan, local_id))
            return ubt_fail(plan->error, UBT_ERR_INVALID, "local_id %d is there twice", local_id);
        snprintf(name, sizeof name, "npu%d", local_id);
        struct ubt_node *npu =
            fabric_add_node(plan->fabric, (struct ubt_guid){0}, name, plan->error);
        if (!npu)
            return -1;
        ubt_set_number(&npu->values, UBT_CLASS, CLASS_NPU);
        ubt_set_number(&npu->values, UBT_LOCAL_ID, local_id);
        ubt_set_number(&npu->values, UBT_OUT_OF_BAND, 1);
    }
    return 0;
}

/* One side of an edge. */
struct side {
    struct ubt_node *npu;
    const json_object *ports;
};

static int read_side(struct plan *plan, const json_object *edge, const char *npu_key,
                     const char *ports_key, struct side *side)
{
    side->npu = npu_called(plan, get_whole(edge, npu_key));
    side->ports = json_object_object_get(edge, ports_key);
    if (!side->npu)
        return ubt_fail(plan->error, UBT_ERR_INVALID, "its %s is no local_id of the peer_list",
                        npu_key);
    if (!length_of(side->ports))
        return ubt_fail(plan->error, UBT_ERR_INVALID, "its %s lists no port", ports_key);
    return 0;
}

static const char *port_text(const struct side *side, size_t index)
{
    const char *text = json_object_get_string(json_object_array_get_idx(side->ports, index));
    return text ? text : "null";
}

static bool leads_to_host(const struct side *side, size_t index)
{
    return strcasecmp(port_text(side, index), "d2h") == 0;
}

/* PCIe, RoCE and HCCS do not pass through UB ports. */
static bool carries_ub(const json_object *edge)
{
    const json_object *protocols = json_object_object_get(edge, "protocols");
    for (size_t i = 0; i < length_of(protocols); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(protocols, i));
        if (name && strncasecmp(name, "UB", 2) == 0)
            return true;
    }
    return !length_of(protocols);
}

static int read_network_ports(struct plan *plan, const struct side *side)
{
    for (size_t i = 0; i < length_of(side->ports); i++) {
        uint64_t number;
        if (leads_to_host(side, i))
            continue;
        if (plan_die_port(plan, side->npu, port_text(side, i), &number) < 0)
            return -1;
        plan_open_end(plan, side->npu->index, number);
    }
    return plan->failed ? -1 : 0;
}

/* The two lists of ports pair up by position. */
static int read_direct_links(struct plan *plan, const struct side *a, const struct side *b)
{
    if (length_of(a->ports) != length_of(b->ports))
        return ubt_fail(plan->error, UBT_ERR_INVALID,
                        "it has %zu ports at one end and %zu at the other", length_of(a->ports),
                        length_of(b->ports));
    for (size_t i = 0; i < length_of(a->ports) && !plan->failed; i++) {
        uint64_t a_port, b_port;
        if (leads_to_host(a, i) && leads_to_host(b, i))
            continue;
        if (plan_die_port(plan, a->npu, port_text(a, i), &a_port) < 0 ||
            plan_die_port(plan, b->npu, port_text(b, i), &b_port) < 0)
            return -1;
        plan_cable(plan, a->npu->index, a_port, b->npu->index, b_port, USUAL_CABLE);
    }
    return plan->failed ? -1 : 0;
}

static int read_edge(struct plan *plan, const json_object *edge)
{
    const char *type = get_text(edge, "link_type");
    struct side a, b;
    bool direct = type && strcasecmp(type, "PEER2PEER") == 0;
    if (!direct && !(type && strcasecmp(type, "PEER2NET") == 0))
        return ubt_fail(plan->error, UBT_ERR_INVALID,
                        "its link_type is neither PEER2PEER nor PEER2NET");
    if (!carries_ub(edge))
        return 0;
    if (read_side(plan, edge, "local_a", "local_a_ports", &a) < 0)
        return -1;
    if (!direct)
        return read_network_ports(plan, &a);
    if (read_side(plan, edge, "local_b", "local_b_ports", &b) < 0)
        return -1;
    return read_direct_links(plan, &a, &b);
}

static int read_topology(struct plan *plan, const json_object *peers, const json_object *edges)
{
    if (!peers || !json_object_is_type(edges, json_type_array))
        return ubt_fail(plan->error, UBT_ERR_INVALID,
                        "this JSON has no peer_list and edge_list; " PLANS_EXPECTED);
    if (read_peers(plan, peers) < 0)
        return -1;
    for (size_t i = 0; i < length_of(edges); i++)
        if (read_edge(plan, json_object_array_get_idx(edges, i)) < 0)
            return ubt_fail(plan->error, plan->error->code, "edge %zu: %s", i + 1,
                            plan->error->message);
    return 0;
}

int plan_atlas(struct plan *plan, const char *text, size_t size)
{
    json_object *peers = NULL;
    json_object *edges = NULL;
    struct json_stream stream = json_stream_begin("the file", text, size, plan->error);
    for (const char *key; (key = json_next_key(&stream));) {
        if (strcmp(key, "rank_list") == 0 || strcmp(key, "server_list") == 0) {
            ubt_fail(plan->error, UBT_ERR_INVALID, "a rank table gives names, and no cables");
            stream.failed = true;
        }
        json_object *value = json_take_value(&stream);
        if (!peers && strcmp(key, "peer_list") == 0)
            peers = json_object_get(value);
        if (!edges && strcmp(key, "edge_list") == 0)
            edges = json_object_get(value);
    }
    int status = json_stream_end(&stream);
    if (status == 0)
        status = read_topology(plan, peers, edges);
    else if (!peers && !edges)
        ubt_fail(plan->error, plan->error->code, "%s; " PLANS_EXPECTED, plan->error->message);
    json_object_put(peers);
    json_object_put(edges);
    return status;
}

enum { BOARD_NPUS = 8, RACK_NPUS = 64, SWITCHED_PORTS = 8 };

/* By the places on a board: the port by which one NPU reaches another, as in atlas_950_1.json. */
/* clang-format off */
static const char *const board_ports[BOARD_NPUS][BOARD_NPUS] = {
    {NULL,  "0/8", "0/0", "0/7", "0/6", "0/4", "0/5", "0/3"},
    {"0/7", NULL,  "0/0", "0/8", "0/3", "0/4", "0/5", "0/6"},
    {"0/0", "0/8", NULL,  "0/7", "0/6", "0/4", "0/5", "0/3"},
    {"0/7", "0/8", "0/0", NULL,  "0/3", "0/6", "0/5", "0/4"},
    {"1/7", "1/5", "1/0", "1/3", NULL,  "1/6", "1/8", "1/4"},
    {"1/7", "1/5", "1/0", "1/3", "1/6", NULL,  "1/4", "1/8"},
    {"1/7", "1/5", "1/0", "1/3", "1/8", "1/4", NULL,  "1/6"},
    {"1/7", "1/5", "1/0", "1/3", "1/4", "1/8", "1/6", NULL},
};
/* clang-format on */

/* For each half of a board: six ports to plane 0, then two to plane 1. */
static const char *const switched_ports[2][SWITCHED_PORTS] = {
    {"1/0", "1/1", "1/2", "1/3", "1/5", "1/6", "0/1", "0/2"},
    {"0/0", "0/1", "0/2", "0/3", "0/4", "0/5", "1/1", "1/2"},
};

static uint64_t make_die_port(struct plan *plan, size_t npu, const char *label)
{
    uint64_t number = 0;
    if (!plan->failed && plan_die_port(plan, plan->fabric->nodes[npu], label, &number) < 0)
        plan->failed = true;
    return number;
}

/* The vendor names no switches. In our model each of the eight has one link to every NPU. */
void plan_atlas_950(struct plan *plan)
{
    plan_nodes(plan, "npu", RACK_NPUS, CLASS_NPU);
    size_t first_switch = plan_nodes(plan, "switch", SWITCHED_PORTS, CLASS_SWITCH);
    for (size_t npu = 0; npu < RACK_NPUS && !plan->failed; npu++) {
        size_t place = npu % BOARD_NPUS;
        ubt_set_number(&plan->fabric->nodes[npu]->values, UBT_LOCAL_ID, (int32_t)npu);
        for (size_t other = place + 1; other < BOARD_NPUS; other++) {
            size_t peer = npu - place + other;
            uint64_t port = make_die_port(plan, npu, board_ports[place][other]);
            uint64_t peer_port = make_die_port(plan, peer, board_ports[other][place]);
            plan_cable(plan, npu, port, peer, peer_port, USUAL_CABLE);
        }
        for (size_t i = 0; i < SWITCHED_PORTS; i++) {
            uint64_t port = make_die_port(plan, npu, switched_ports[place / (BOARD_NPUS / 2)][i]);
            plan_cable(plan, npu, port, first_switch + i, npu, USUAL_CABLE);
        }
    }
}
