/* A fabric as some source knows it: nodes, ports and links. What it lacks is UBT_UNKNOWN or NULL.
 */
#ifndef UBTOOLS_FABRIC_H
#define UBTOOLS_FABRIC_H

#include <ubtools/config.h>
#include <ubtools/counters.h>

UBT_BEGIN_DECLS

enum {
    UBT_MAX_NODES = 1 << 18,
    UBT_MAX_NODE_PORTS = 16384,
    UBT_MAX_PORTS = 1 << 21,
    UBT_MAX_LANES = 16,
    UBT_MAX_NAME = 128, /* bytes */
    UBT_MAX_LABEL = 32,
    UBT_PORT_TEXT = UBT_MAX_NAME + UBT_MAX_LABEL,
    UBT_DIE_PORTS = 16, /* the numbers that each die of an NPU takes */
};

enum ubt_port_state {
    UBT_PORT_UNKNOWN,
    UBT_PORT_DOWN,
    UBT_PORT_TRAINED, /* the physical layer is up and the data link is not, so it carries nothing */
    UBT_PORT_UP,
};

enum ubt_port_kind {
    UBT_PORT_PHYSICAL,
    UBT_PORT_VIRTUAL,
    UBT_PORT_ETHERNET,
    UBT_PORT_ABSENT, /* no port: a hole in the numbering */
    UBT_PORT_SUM,    /* no port: a capture's counts for a node, whichever ports they went through */
};

enum ubt_presence {
    UBT_NOT_OBSERVED, /* only a neighbour tells of it */
    UBT_SILENT,       /* it was asked, and did not answer */
    UBT_OBSERVED,
};

/* The words of JSON for those, in lists that are never freed. */
const struct ubt_value_name *ubt_port_state_names(void);
const struct ubt_value_name *ubt_port_kind_names(void);
const struct ubt_value_name *ubt_presence_names(void);

/* An optical module. Its lanes may serve the ports of several nodes. */
struct ubt_module {
    uint32_t index;
    char *name; /* unique in a fabric of many hosts, such as "node7/Optical_9" */
    struct ubt_values values;
    /* Its own limits, for its measurements and for those of its lanes. */
    struct ubt_values limits[UBT_THRESHOLDS];
};

/* The bits of UBT_LOSS_FLAGS. */
enum ubt_loss_flag {
    UBT_TX_FAULT = 1,
    UBT_TX_LOSS_OF_SIGNAL = 2,
    UBT_RX_LOSS_OF_SIGNAL = 4,
    UBT_TX_LOSS_OF_LOCK = 8,
    UBT_RX_LOSS_OF_LOCK = 16,
};

/* A SerDes lane of a port. */
struct ubt_lane {
    struct ubt_values values;
    struct ubt_module *module; /* that it passes through, or NULL */
    uint8_t module_lane;       /* its number there */
};

struct ubt_port {
    struct ubt_node *node;
    struct ubt_node *peer;
    uint16_t number, peer_port;
    uint8_t state;     /* enum ubt_port_state */
    uint8_t kind;      /* enum ubt_port_kind */
    bool boundary;     /* a host's own view ends here */
    bool peer_planned; /* a plan names the peer, and nothing has seen that it is there */
    struct ubt_values values;
    struct ubt_reading before, latest; /* the last two readings of its counters */
    struct ubt_lane *lanes;
    uint32_t lane_count;
};

struct ubt_node {
    uint32_t index;
    struct ubt_guid guid; /* zero if unknown */
    char *name;           /* its GUID or address, unless it is `named` */
    bool named;
    bool duplicated; /* neighbours' reports fit only if several nodes have this GUID */
    enum ubt_presence presence;
    struct ubt_values values;
    uint32_t port_count;
    uint32_t first_port; /* its ports' place among all the fabric's, once that is sealed */
    struct ubt_port *ports;
};

enum ubt_gap_kind {
    UBT_GAP_PERMISSION,
    UBT_GAP_NO_ANSWER,
    UBT_GAP_UNSUPPORTED,
    UBT_GAP_DISAGREEMENT,
    UBT_GAP_STALE,
};

const struct ubt_value_name *ubt_gap_names(void);

/* Something that could not be read, or that does not add up. */
struct ubt_gap {
    enum ubt_gap_kind kind;
    char *text;
};

/* A host's bus instance. */
struct ubt_instance {
    struct ubt_guid guid;
    int32_t type; /* 0 static server, 1 static cluster, 2 dynamic server, 3 dynamic cluster */
    int32_t eid, upi;
};

/* Numbered as Linux does. */
enum ubt_instance_change {
    UBT_CREATE_INSTANCE,
    UBT_DESTROY_INSTANCE,
    UBT_BIND_INSTANCE,
    UBT_UNBIND_INSTANCE
};

struct ubt_fabric {
    struct ubt_node **nodes;
    size_t node_count;
    size_t port_count;
    struct ubt_module **modules;
    size_t module_count;
    struct ubt_gap *gaps;
    size_t gap_count;
    struct ubt_instance *instances;
    size_t instance_count;
    int64_t time_ns; /* when it was seen, since 1970 */
    bool simulated;
    bool partial;   /* the source cannot see all, so a node that is not here may yet be there */
    bool full_mesh; /* of a topology to simulate: ports are numbered dimension by dimension */
    struct ubt_fabric_index *index;
};

/* Frees a fabric from ubt_scan() or ubt_topology_load(), with all that is in it. Takes NULL too. */
void ubt_fabric_free(struct ubt_fabric *fabric);

/* Records a gap. A text that is there already is not added again, and past a few hundred none is.
 */
void ubt_add_gap(struct ubt_fabric *fabric, enum ubt_gap_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool ubt_has_gap(const struct ubt_fabric *fabric, enum ubt_gap_kind kind);
/*
 * Sorts out a failed read. If only one node is concerned, it becomes a gap and this returns 0. If
 * the whole source has failed, it is passed on to `error`.
 */
int ubt_gap_or_fail(struct ubt_fabric *fabric, const struct ubt_error *failure,
                    struct ubt_error *error);

/* The next four take constant time, and return what the fabric owns, or NULL if it has none such.
 */
struct ubt_node *ubt_node_by_guid(const struct ubt_fabric *fabric, struct ubt_guid guid);
/* In either letter case. */
struct ubt_node *ubt_node_by_name(const struct ubt_fabric *fabric, const char *name);
/* The node of `fabric` that is another fabric's `node`: by GUID, else by name. */
struct ubt_node *ubt_counterpart(const struct ubt_fabric *fabric, const struct ubt_node *node);
struct ubt_module *ubt_module_by_name(const struct ubt_fabric *fabric, const char *name);
/* As users name one: by name, GUID, cna:N or eid:N. All but the first two go through every node. */
struct ubt_node *ubt_find_node(const struct ubt_fabric *fabric, const char *text,
                               struct ubt_error *error);
/* By its label, or by its number if it has none; NULL if there is no such port. */
struct ubt_port *ubt_find_port(const struct ubt_node *node, const char *text);
/* A node, or NODE:PORT, in which case `port` is set and not NULL. */
struct ubt_node *ubt_find_target(const struct ubt_fabric *fabric, const char *text,
                                 struct ubt_port **port, struct ubt_error *error);

/* The next port of a sealed fabric. Pass NULL for the first; returns NULL after the last. */
static inline struct ubt_port *ubt_next_port(const struct ubt_fabric *fabric,
                                             const struct ubt_port *port)
{
    if (port && port->number + 1U < port->node->port_count)
        return &port->node->ports[port->number + 1];
    for (size_t i = port ? port->node->index + 1U : 0; i < fabric->node_count; i++)
        if (fabric->nodes[i]->port_count)
            return fabric->nodes[i]->ports;
    return NULL;
}

static inline bool ubt_is_port(const struct ubt_port *port)
{
    return port->kind < UBT_PORT_ABSENT;
}

/* Known to carry nothing. */
static inline bool ubt_is_dark(const struct ubt_port *port)
{
    return port->state == UBT_PORT_DOWN || port->state == UBT_PORT_TRAINED;
}

/* It is up, and nothing tells what its cable leads to. */
static inline bool ubt_leads_out_of_sight(const struct ubt_port *port)
{
    return port->state == UBT_PORT_UP && port->kind == UBT_PORT_PHYSICAL && !port->peer;
}

/* From the register port_link_status0. */
static inline uint8_t ubt_port_state_of(int64_t status)
{
    return (status & 3) == 3 ? UBT_PORT_UP : status & 1 ? UBT_PORT_TRAINED : UBT_PORT_DOWN;
}

static inline struct ubt_port *ubt_far_end(const struct ubt_port *port)
{
    return port->peer ? &port->peer->ports[port->peer_port] : NULL;
}

static inline size_t ubt_port_index(const struct ubt_port *port)
{
    return port->node->first_port + port->number;
}

/* True for just one end of each link that is up. */
static inline bool ubt_heads_link(const struct ubt_port *port)
{
    return port->peer && port->state == UBT_PORT_UP &&
           ubt_port_index(port) < ubt_port_index(ubt_far_end(port));
}

/*
 * How much a counter grew from an earlier reading of the port to its latest. More than the link can
 * carry is UBT_IMPOSSIBLE. What exceeds it only by the readings' timing has the link's rate.
 */
struct ubt_delta ubt_port_delta_since(const struct ubt_port *port, const struct ubt_reading *before,
                                      enum ubt_measurement_id id);

/* The same between the port's last two readings. */
static inline struct ubt_delta ubt_port_delta(const struct ubt_port *port,
                                              enum ubt_measurement_id id)
{
    return ubt_port_delta_since(port, &port->before, id);
}

/* The sum of that over the kinds of drop. It is zero only if each kind that was read says so. */
struct ubt_delta ubt_port_drops(const struct ubt_port *port);
/* Adds the names of the counters that stand at their maximum. False if there is none. */
bool ubt_text_stuck_counters(struct ubt_text *text, const struct ubt_port *port);
/*
 * Adds the text of a gap for counters that are UBT_IMPOSSIBLE since `before`, and, if that is
 * &port->before, for those of errors that were cleared by themselves. False if there is none.
 */
bool ubt_text_counter_gap(struct ubt_text *text, const struct ubt_port *port,
                          const struct ubt_reading *before);

/* Any number of a port: from its values, from its latest reading, or derived. NAN if unknown. */
double ubt_port_real(const struct ubt_port *port, enum ubt_measurement_id id);

/* "leaf3:17", or "node7-npu3:1/7" */
void ubt_text_port(struct ubt_text *text, const struct ubt_port *port);
/* Only what follows the colon. */
void ubt_text_port_label(struct ubt_text *text, const struct ubt_port *port);
/* "x4 106.25G"; a width of UBT_UNKNOWN is left out, and so is a rate. */
void ubt_text_speed(struct ubt_text *text, int32_t width, int32_t lane_kbps);

/* A node that only forwards, by its GUID or its class. */
bool ubt_is_switch(const struct ubt_node *node);
/* Switches, and nodes that have one built in. */
bool ubt_forwards(const struct ubt_node *node);

/* What a link could be. Each member may be UBT_UNKNOWN. */
struct ubt_potential {
    int32_t width, rate, lane_kbps;    /* that both ends can do */
    int32_t target_width, target_rate; /* that, within what they are set to; for sending */
    bool both_ends;                    /* else it goes by this end alone */
};

/* From the details of the port and, if they were surveyed, of its far end. */
struct ubt_potential ubt_link_potential(const struct ubt_port *port);

/* Where a link that is up falls short of what it should be. */
struct ubt_shortfall {
    bool is_narrow, is_slow;
    int32_t width, lane_kbps;                 /* that it should have, or UBT_UNKNOWN */
    bool width_is_expected, rate_is_expected; /* that comes from `expected`, not from the ports */
};

/*
 * A link should do what both its ends can do, and what `expected` has, which is its port in a plan
 * or a baseline, or NULL. Where only one end is known, `expected` goes before what that end can do.
 */
struct ubt_shortfall ubt_link_shortfall(const struct ubt_port *port,
                                        const struct ubt_port *expected);
/* It falls short of what its ends can do, or has trained and carries nothing. */
bool ubt_is_degraded(const struct ubt_port *port);
/* The lanes in use in the narrower direction, or UBT_UNKNOWN. */
int32_t ubt_link_width(const struct ubt_port *port);
/* On the wire, FEC included; NAN if unknown. */
double ubt_line_rate(const struct ubt_port *port, bool sending);
/* The share of the flit rate that was used between the last two readings; NAN if unknown. */
double ubt_utilisation(const struct ubt_port *port, bool sending);

/* Bit error rates between the last two readings. Each is NAN if unknown. */
struct ubt_ber {
    double before_fec, after_fec;
    double bound; /* if there was no failure: the rate after FEC is below it, with 95% confidence */
    uint64_t failures; /* the events behind after_fec */
};

/* It takes two readings and the port's details. */
struct ubt_ber ubt_port_ber(const struct ubt_port *port);

/* What a port's last two readings show. Each real number is NAN if unknown. */
struct ubt_rates {
    double tx_bits_per_second, rx_bits_per_second; /* of flits */
    double tx_utilisation, rx_utilisation;         /* as from ubt_utilisation() */
    struct ubt_ber ber;
    double crc_errors_per_second, retries_per_second, drops_per_second;
    /* The most of CRC errors, retries and, without FEC, flit errors. A single one is no rate. */
    double repairs_per_second;
    uint32_t retrainings; /* without the link going down */
    bool bypasses_fec;
    bool was_reset;
    bool is_doubtful; /* ubt_text_counter_gap() has something to say */
};

/* It goes through the counters once, as ubt_port_ber() and its like each do. */
struct ubt_rates ubt_port_rates(const struct ubt_port *port);

UBT_END_DECLS

#endif
