#include "fabric/plan.h"
#include "base/util.h"

#include <ubtools/parse.h>

#include "base/files.h"
#include "base/json_stream.h"
#include "base/workbook.h"
#include "fabric/building.h"
#include "fabric/index.h"
#include "fabric/port_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PHY_MODE_2 = 1, DEFINED_RATES = 1 << 0 | 1 << 2 | 1 << 4 | 1 << 8, DEVICE_BASE = 0x5000 };

enum { LARGEST_FILE = 256 << 20 };

bool plan_allows(struct plan *plan, double nodes, double links)
{
    if (!plan->failed && (nodes > UBT_MAX_PLANNED_NODES || links > UBT_MAX_PLANNED_LINKS))
        plan->failed = ubt_fail(plan->error, UBT_ERR_LIMIT,
                                "the topology is too large: it has %.6g nodes and %.6g links or "
                                "more, and the limits are %d and %d",
                                nodes, links, UBT_MAX_PLANNED_NODES, UBT_MAX_PLANNED_LINKS);
    return !plan->failed;
}

size_t plan_nodes(struct plan *plan, const char *role, size_t count, enum node_class class)
{
    size_t first = plan->fabric->node_count;
    plan_allows(plan, (double)(first + count), 0);
    for (size_t i = 0; i < count && !plan->failed; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%zu", role, i);
        struct ubt_node *node =
            fabric_add_node(plan->fabric, (struct ubt_guid){0}, name, plan->error);
        if (node)
            ubt_set_number(&node->values, UBT_CLASS, (int32_t) class);
        plan->failed = !node;
    }
    return first;
}

static void equip(struct ubt_port *port, struct cable_kind cable)
{
    ubt_set_number(&port->values, UBT_MAX_WIDTH, cable.width);
    ubt_set_number(&port->values, UBT_TX_WIDTH, cable.width);
    ubt_set_number(&port->values, UBT_RX_WIDTH, cable.width);
    ubt_set_number(&port->values, UBT_RATE, cable.rate);
    ubt_set_number(&port->values, UBT_RATES, DEFINED_RATES & ((2 << cable.rate) - 1));
    ubt_set_number(&port->values, UBT_PHY_MODE, PHY_MODE_2);
    ubt_set_number(&port->values, UBT_LANE_KBPS, ubt_lane_kbps(PHY_MODE_2, cable.rate));
    ubt_set_number(&port->values, UBT_DELAY_NS, cable.delay_ns);
    ubt_set_number(&port->values, UBT_WIDTH_ASSUMED, cable.has_width ? UBT_UNKNOWN : 1);
    ubt_set_number(&port->values, UBT_RATE_ASSUMED, cable.has_rate ? UBT_UNKNOWN : 1);
}

static int make_port(struct plan *plan, struct ubt_node *node, uint64_t number)
{
    if (number >= UBT_MAX_PLANNED_PORTS)
        return ubt_fail(plan->error, UBT_ERR_LIMIT,
                        "%s would have a port %" PRIu64 ", and the limit is %d ports", node->name,
                        number, UBT_MAX_PLANNED_PORTS);
    return fabric_need_port(plan->fabric, node, number, plan->error) ? 0 : -1;
}

static int check_unused(struct plan *plan, const struct ubt_port *port)
{
    if (port->peer)
        return ubt_fail(plan->error, UBT_ERR_INVALID, "%s is cabled to %s already", PORT_NAME(port),
                        PORT_NAME(ubt_far_end(port)));
    if (port->state == UBT_PORT_UP)
        return ubt_fail(plan->error, UBT_ERR_INVALID, "%s leads to a network already",
                        PORT_NAME(port));
    return 0;
}

static int lay_cable(struct plan *plan, struct ubt_node *a, uint64_t a_port, struct ubt_node *b,
                     uint64_t b_port, struct cable_kind cable)
{
    if (make_port(plan, a, a_port) < 0 || make_port(plan, b, b_port) < 0)
        return -1;
    struct ubt_port *ends[] = {&a->ports[a_port], &b->ports[b_port]};
    if (ends[0] == ends[1])
        return ubt_fail(plan->error, UBT_ERR_INVALID, "%s is cabled to itself", PORT_NAME(ends[0]));
    if (ubt_far_end(ends[0]) == ends[1]) /* listed again, from its other end */
        return 0;
    if (check_unused(plan, ends[0]) < 0 || check_unused(plan, ends[1]) < 0)
        return -1;
    for (size_t i = 0; i < 2; i++) {
        ends[i]->peer = ends[!i]->node;
        ends[i]->peer_port = ends[!i]->number;
        ends[i]->state = UBT_PORT_UP;
        equip(ends[i], cable);
    }
    plan->links++;
    return 0;
}

void plan_cable(struct plan *plan, size_t a, uint64_t a_port, size_t b, uint64_t b_port,
                struct cable_kind cable)
{
    if (plan_allows(plan, (double)plan->fabric->node_count, (double)plan->links + 1))
        plan->failed =
            lay_cable(plan, plan->fabric->nodes[a], a_port, plan->fabric->nodes[b], b_port, cable);
}

void plan_open_end(struct plan *plan, size_t node, uint64_t port)
{
    if (!plan->failed)
        plan->failed = make_port(plan, plan->fabric->nodes[node], port);
    if (plan->failed)
        return;
    struct ubt_port *end = &plan->fabric->nodes[node]->ports[port];
    if (end->peer) /* without one it may be listed again, for another layer of the network */
        plan->failed = check_unused(plan, end);
    end->state = UBT_PORT_UP;
}

int plan_die_port(struct plan *plan, struct ubt_node *node, const char *text, uint64_t *number)
{
    char die_text[24];
    uint64_t die, port;
    const char *slash = strchrnul(text, '/');
    snprintf(die_text, sizeof die_text, "%.*s", (int)(slash - text), text);
    if (!*slash || !ubt_parse_number(die_text, &die) || !ubt_parse_number(slash + 1, &port))
        return ubt_fail(plan->error, UBT_ERR_INVALID,
                        "the port '%.40s' is not DIE/PORT, such as 1/7", text);
    const struct ubt_port *added = fabric_add_die_port(plan->fabric, node, die, port, plan->error);
    if (!added)
        return -1;
    *number = added->number;
    ubt_set_number(&node->values, UBT_OUT_OF_BAND, 1);
    return 0;
}

void plan_link(struct plan *plan, size_t a, size_t b)
{
    if (!plan->failed)
        plan_cable(plan, a, plan->fabric->nodes[a]->port_count, b,
                   plan->fabric->nodes[b]->port_count, USUAL_CABLE);
}

int32_t rate_code_near(double lane_rate)
{
    for (int32_t code = 0; code <= 8; code++)
        if (fabs(lane_rate / (1e3 * ubt_lane_kbps(PHY_MODE_2, code)) - 1) < 0.1)
            return code;
    return UBT_UNKNOWN;
}

/* From the name, so that a node keeps its GUID whatever else changes in the topology. */
static struct ubt_guid guid_of(const struct ubt_node *node)
{
    char folded[UBT_MAX_NAME];
    size_t length = strlen(node->name);
    uint64_t hash = 0;
    fold_case(folded, node->name, length);
    for (size_t i = 0; i < length; i++)
        hash = hash_mix(hash, (uint8_t)folded[i]);
    uint64_t class = (uint64_t)ubt_number(&node->values, UBT_CLASS);
    uint64_t type = class == CLASS_SWITCH  ? UBT_GUID_SWITCH
                    : node->port_count > 1 ? UBT_GUID_INTEGRATED_SWITCH
                                           : UBT_GUID_CONTROLLER;
    return (struct ubt_guid){(uint64_t)UBT_SIMULATED_VENDOR << 48 | (DEVICE_BASE + class) << 32 |
                                 type << 24,
                             hash_mix(hash, length)};
}

static void finish(struct plan *plan)
{
    struct ubt_fabric *fabric = plan->fabric;
    for (size_t i = 0; i < fabric->node_count && !plan->failed; i++) {
        struct ubt_node *node = fabric->nodes[i];
        node->presence = UBT_OBSERVED;
        if (ubt_number(&node->values, UBT_CNA) < 0)
            ubt_set_number(&node->values, UBT_CNA, (int32_t)i + 1);
        for (uint32_t k = 0; k < node->port_count; k++) {
            if (node->ports[k].state != UBT_PORT_UP)
                node->ports[k].state = UBT_PORT_DOWN;
            if (!node->ports[k].peer)
                equip(&node->ports[k], USUAL_CABLE);
        }
        struct ubt_guid guid;
        if (!ubt_parse_guid(node->name, &guid) || !ubt_is_guid(guid))
            guid = guid_of(node);
        plan->failed = fabric_set_guid(fabric, node, guid, plan->error);
    }
    fabric_seal(fabric);
}

static int plan_file(struct plan *plan, const char *path)
{
    struct ubt_error *error = plan->error;
    size_t size;
    char *text = read_workbook_or_text(path, LARGEST_FILE, &size, error);
    if (!text && error->code == UBT_ERR_INVALID)
        return ubt_fail(error, error->code, "%s, if it is a plan; " PLANS_EXPECTED, error->message);
    if (!text)
        return -1;
    int status;
    if (!is_workbook(text) && (looks_like_json(text) || is_ubsectl_listing(text))) {
        status = looks_like_json(text) ? plan_atlas(plan, text, size) : plan_ubsectl(plan, text);
        if (status < 0)
            ubt_fail(error, error->code, "%s: %s", path, error->message);
    } else {
        status = plan_cabling(plan, path, text, size);
    }
    free(text);
    return status;
}

/* Only a vendor's file may describe a machine without links. */
static void plan_topology(struct plan *plan, const char *topology)
{
    if (is_folder(topology)) {
        plan_ns3_case(plan, topology);
    } else if (access(topology, F_OK) == 0) {
        plan->failed = plan_file(plan, topology);
        return;
    } else if (!plan_shape(plan, topology)) {
        plan->failed =
            ubt_fail(plan->error, UBT_ERR_NOT_FOUND,
                     "'%s' is no file, and no shape such as mesh:8x8, torus:4x4x4, "
                     "clos:leaves=4,spines=2,hosts=8, fattree:, rail:, zcube:, bcube:, dragonfly:, "
                     "layers:, atlas:950 or ubmesh:rack",
                     topology);
    }
    if (!plan->failed && !plan->links)
        plan->failed = ubt_fail(plan->error, UBT_ERR_INVALID, "the topology has no links");
}

struct ubt_fabric *ubt_topology_load(const char *topology, struct ubt_error *error)
{
    return ubt_topology_load_columns(topology, NULL, error);
}

struct ubt_fabric *ubt_topology_load_columns(const char *topology, const char *columns,
                                             struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_error ignored;
    struct plan plan = {
        .fabric = fabric_new(), .columns = columns, .error = error ? error : &ignored};
    if (!plan.fabric) {
        ubt_fail_memory(error);
        return NULL;
    }
    plan_topology(&plan, topology);
    finish(&plan);
    if (!plan.failed)
        return plan.fabric;
    ubt_fabric_free(plan.fabric);
    return NULL;
}

int add_unnamed_network(struct ubt_fabric *fabric, struct ubt_error *error)
{
    struct plan plan = {.fabric = fabric, .error = error};
    struct ubt_node *network = NULL;
    for (struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));) {
        if (port->state != UBT_PORT_UP || port->peer)
            continue;
        if (!network)
            network = fabric_add_node(fabric, (struct ubt_guid){0}, "the network", error);
        port->state = UBT_PORT_DOWN;
        if (!network || lay_cable(&plan, port->node, port->number, network, network->port_count,
                                  USUAL_CABLE) < 0)
            return -1;
    }
    if (network) {
        ubt_set_number(&network->values, UBT_CLASS, CLASS_SWITCH);
        ubt_set_number(&network->values, UBT_CNA, network->index + 1);
        fabric_seal(fabric);
    }
    return 0;
}
