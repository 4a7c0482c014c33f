/* The software fabric's state. */
#ifndef UBTOOLS_SOFT_MODEL_H
#define UBTOOLS_SOFT_MODEL_H

#include <ubtools/capture.h>
#include <ubtools/flow_model.h>
#include <ubtools/hostlist.h>
#include <ubtools/trace.h>

#include "base/table.h"
#include "config/places.h"
#include "soft/protocol.h"

#include <limits.h>

enum { NO_ISLAND = 0, INITIAL_CREDIT = 1024, CELL_FLITS = 8, RETRY_BUFFER = 4096 };

enum module_fault { MODULE_SOUND, MODULE_LASER, MODULE_RECEIVER, MODULE_HOT, MODULE_DEAD };

/* Of one end of an optical cable. */
struct end_faults {
    float rx_power_dbm, tx_power_dbm;
    bool sets_rx_power, sets_tx_power;
    uint8_t module; /* enum module_fault */
};

enum { NO_RANK = INT32_MAX, MOST_ROUTE_WORDS = UBT_MAX_NODE_PORTS / 32 };

struct faults {
    bool cut, stuck;
    uint8_t width; /* 0 for no limit */
    int8_t rate;   /* a code; negative for no limit */
    double ber, loss;
    int64_t delay_ns;
    int64_t flap_ns, flap_start;
    struct end_faults ends[2];
};

struct cable {
    struct soft_port *ends[2];
    struct faults faults;
    double usual_ber;
    int32_t delay_ns;
    bool is_optical; /* it has a module at each end */
    bool flapped_down;
    uint64_t flap_edges; /* so far */
    /* What follows from the faults. The arrays go by the end that receives. */
    double ber[2], failures_per_codeword[2];
    double efficiency;
};

enum ramp_quantity { RAMP_BER, RAMP_LOSS, RAMP_DELAY, RAMP_RX_POWER, RAMP_TX_POWER, RAMP_ANY };

/* One of a cable's faults on its way from one value to another. */
struct ramp {
    struct cable *cable;
    enum ramp_quantity quantity;
    unsigned steps_taken;
    size_t end; /* whose light it is */
    double from, to;
    int64_t start_ns, length_ns;
};

/* With the fraction, a rate of less than one event a step still adds up. */
struct total {
    uint64_t whole;
    double fraction;
};

struct soft_port {
    struct soft_node *node;
    struct soft_port *peer;     /* while the link carries packets */
    struct cable *cable, *home; /* the one plugged in, and the one that belongs here */
    uint32_t peer_rank;         /* or NO_RANK, as of refresh_routes() */
    uint16_t number;
    uint8_t max_width, max_rate;
    uint8_t state; /* enum ubt_port_state */
    uint8_t tx_width, rate;
    bool counts_flit_errors;
    uint32_t correctable, uncorrectable, exit_info;
    /* In flits a second. */
    float offered, load;      /* by the background load, and what that gets without clients */
    float carried;            /* the load and the clients that share links, by the flow model */
    int64_t counted_until_ns; /* the real time that the packets counted so far would have taken */
    /* A counter is its total, plus its present rate times the time since `settled_ns`. */
    int64_t settled_ns;
    struct total *totals;                    /* NULL while all are zero */
    uint64_t vl1_tx_packets, vl1_rx_packets; /* of the totals; all others are on VL 0 */
    uint32_t ups, downs;
    struct link_event *events; /* room for SOFT_HISTORY; NULL until the link first goes down */
    uint32_t event_count;
};

struct soft_node {
    const struct ubt_node *plan;
    struct soft_port *ports;
    uint32_t port_count;
    uint32_t index;
    struct ubt_guid guid; /* that it tells others */
    uint16_t cna;
    bool dead, hung;
    bool entity_was_reset;
    bool is_incast_target;
    uint32_t correctable, uncorrectable; /* the device's error record */
    struct table written;                /* registers that differ from their start-up values */
    char firmware[FIRMWARE_TEXT];
    /* Routing: 0 is the root's rank, and a link to a lower rank goes up. */
    uint32_t rank, island;
};

enum pattern { LOAD_NONE, LOAD_UNIFORM, LOAD_RING, LOAD_ALL_TO_ALL, LOAD_INCAST };

struct load {
    enum pattern pattern;
    double level;
    bool pending;  /* it is being worked out, a slice at a time */
    bool in_place; /* some load is */
    int64_t advanced_ns;
    struct ubt_model *model; /* its links' `offered` counts flows */
    struct ubt_model_flow *flows;
    size_t flow_count;
    bool has_too_many_flows; /* `flows` has only the latest */
    uint32_t next_destination;
    bool is_routed, capacities_changed;
    double demand;           /* of each flow, in flits a second */
    struct sharing *sharing; /* while an overload is being shared out */
};

/* Of the links, among clients and the load. */
struct shares {
    bool are_stale;
    uint32_t party_count; /* clients that share a link with others, and the load */
    int64_t earliest_ns;  /* for working them out again */
    int64_t swept_ns;     /* for flows that have ended */
};

/* What the packets of one flow have in common. */
struct flow_key {
    uint32_t source, destination; /* CNAs */
    uint16_t lbf;                 /* the load-balance factor; 0 if it is sprayed */
    uint16_t is_sprayed;
};

struct soft {
    struct ubt_fabric *plan;
    struct soft_node *nodes;
    struct soft_port *ports;
    struct cable *cables;
    size_t cable_count;
    uint32_t *by_cna; /* node index + 1, by the plan */
    uint32_t highest_cna;
    uint64_t seed;
    bool all_optical;
    int64_t now;          /* the real clock, as of this request */
    int64_t clock_offset; /* from the monotonic clock to 1970 */
    struct cable **flapping;
    size_t flapping_count;
    struct ramp *ramps;
    size_t ramp_count;

    bool routes_stale, whole_mesh;
    uint32_t *by_rank, *queue;
    uint32_t *first_link, *neighbours; /* live links, as arrays */
    struct route_cache *route_cache;   /* NULL until needed */

    struct all_paths *all_paths; /* NULL unless it routes so; see current_all_paths() */
    uint8_t all_path_lanes;
    bool all_paths_stale;
    uint64_t all_paths_version;

    struct load load;
    struct shares shares;
    struct soft_session *sessions;
    size_t tap_count;
    struct ubt_capture_writer *capture;
    struct ubt_error capture_error;
};

/* It stands for UB-Mesh's source-routing header. UB 2.0 has none, so it is in no packet's bytes. */
struct source_route {
    uint16_t ports[UBT_MAX_STEERED_HOPS];
    uint8_t lanes[UBT_MAX_STEERED_HOPS];
    uint8_t hops; /* 0 if the packet follows the route tables */
};

/* A packet on its way. */
struct flight {
    int64_t time_ps;
    uint64_t order;
    struct parcel {
        struct soft_node *node;    /* where it arrives */
        struct soft_port *ingress; /* NULL where it enters the fabric */
        uint32_t length, hops;
        int64_t slowest_ps; /* the longest that any link has taken to send it */
        bool has_queued;    /* on any link so far */
        bool is_counted;    /* on the link that it is crossing */
        struct source_route route;
        uint8_t bytes[];
    } * parcel;
};

struct tap {
    struct soft_port *port; /* NULL if there is none */
    enum ubt_form form;
    struct buffer frames;
    uint64_t dropped;
    int64_t latest_ns;
    uint32_t write_pointer[2], unacked[2]; /* of each direction's retry buffer */
};

struct soft_session {
    struct soft *soft;
    struct soft_session *next;
    struct soft_node *home; /* NULL until it has said hello */
    uint64_t seed;
    int64_t now_ps;
    int64_t epoch_ns;       /* the real time of its clock's zero, for captures */
    struct flight *flights; /* a heap */
    size_t flight_count, flight_bytes;
    uint64_t next_order;
    int64_t *busy_until; /* for each port; NULL until needed */
    struct tap tap;
    struct table flows; /* struct client_flow */
    uint64_t packet_count;
    /* The share of each link's speed that it gets, or 0. NULL while it shares no link. */
    float *link_shares;
    bool met_modelled_traffic;  /* in this run */
    struct table steered_pairs; /* as of `all_paths_version` */
    uint64_t all_paths_version;
};

static inline struct soft_port *other_end(const struct soft_port *port)
{
    return port->cable ? port->cable->ends[port->cable->ends[0] == port] : NULL;
}

/* Which of its cable's ends the port is. */
static inline size_t end_of(const struct soft_port *port)
{
    return port->cable->ends[1] == port;
}

static inline bool soft_forwards(const struct soft_node *node)
{
    return ubt_forwards(node->plan) || ubt_is_switch(node->plan);
}

/* The flow model gives the client's packets their speed there, and the counters their rate. */
static inline bool is_modelled_on(const struct soft_session *session, const struct soft_port *port)
{
    return session->link_shares && session->link_shares[port - session->soft->ports] > 0;
}

/* model.c */
/* Brings the clock, ramps and flapping links up to date. */
void soft_tick(struct soft *soft);
struct soft_node *soft_find(struct soft *soft, const char *text, struct soft_port **port,
                            struct ubt_error *error);
/* The same for a host list; the nodes and ports are the plan's. The caller frees the items. */
int soft_find_all(struct soft *soft, const char *text, struct ubt_targets *targets,
                  struct ubt_error *error);
/* Works out a link's state anew. With `bounce` it goes down first. */
void train(struct soft *soft, struct soft_port *port, bool bounce);

/* counters.c */
/* Call it before anything changes that a counter's rate depends on. */
void settle(struct soft *soft, struct soft_port *port);
void count(struct soft_port *port, enum soft_counter id, uint64_t amount);
void read_counters(const struct soft *soft, const struct soft_port *port,
                   struct soft_reading *reading);
void clear_counter(struct soft *soft, struct soft_port *port, enum soft_counter id);
void update_error_rates(const struct soft *soft, struct cable *cable);
/* In flits a second. */
double capacity_of(const struct soft_port *port);
/* The same without faults, for a link that is up. */
double best_capacity(const struct soft_port *port);
double carried_by(const struct soft_port *port);
/* Counts a packet as sent, unless the link has no room left for it by the real clock. */
bool count_sent_packet(const struct soft *soft, struct soft_port *port, unsigned flits);

/* optics.c; all are for optical cables only. */
/* How many lanes, from the first on, have light both ways; UINT8_MAX if all have. */
unsigned lit_lanes(const struct soft *soft, const struct cable *cable);
/* The bit error rate that a port's light and module give it. */
double optical_ber(const struct soft *soft, const struct soft_port *port);
/* In dBm, of the lane that sends or receives the least. */
double weakest_light(const struct soft *soft, const struct soft_port *port, bool sending);
void fill_module(const struct soft *soft, const struct soft_port *port, struct soft_module *module);

/* registers.c */
uint32_t read_register(struct soft *soft, struct soft_node *node, uint64_t address);
void read_span(struct soft *soft, struct soft_node *node, uint64_t address, uint32_t count,
               uint32_t *dwords);
void write_register(struct soft *soft, struct soft_node *node, uint64_t address, uint32_t value,
                    uint32_t mask);
void forget_writes(struct soft_node *node, uint64_t from, uint64_t to);
uint32_t read_port_register(struct soft *soft, const struct soft_port *port, uint32_t offset);

/* errors.c: each takes a port's record, or the device's if `port` is NULL. */
/* 0 if an error record has no such flag. */
uint32_t error_flag_named(const char *name);
void record_errors(struct soft *soft, struct soft_node *node, struct soft_port *port,
                   uint32_t flags);
/* Clears the flags that call for a reset, as whoever repairs a fault would. */
void repair_errors(struct soft_node *node, struct soft_port *port);

/* routing.c */
void refresh_routes(struct soft *soft);
/* The ports that the node's table gives for a CNA. `ports` has room for all of the node's. */
size_t route_ports(struct soft *soft, struct soft_node *node, uint32_t cna, uint16_t *ports);
int load_ns3_routes(struct soft *soft, const char *folder, struct ubt_error *error);

/* planned_routes.c */
/* The entries that the fabric manager would write, for `count` CNAs from `cna` on. */
void planned_routes(struct soft *soft, const struct soft_node *node, uint32_t cna, uint32_t count,
                    uint32_t *dwords);
void forget_routes(struct soft *soft);

/* steering.c */
/* Turns all-path routing on. 0 lanes stands for two. */
int begin_all_paths(struct soft *soft, unsigned lanes, struct ubt_error *error);
/* As the links are now; NULL if it is off. */
struct all_paths *current_all_paths(struct soft *soft);
/* Has the model's sprayed flows take all paths, by a copy of `routing`. False if memory ran out. */
bool steer_in_model(const struct soft *soft, const struct all_paths *routing,
                    struct ubt_model *model);
/* Appends the answer to SOFT_ROUTING. */
void describe_routing(struct soft *soft, const struct soft_node *node, struct buffer *reply);
/* For the next sprayed packet to a CNA. It leaves `route` alone where the tables are as good. */
void choose_source_route(struct soft_session *session, struct soft_node *from, uint32_t cna,
                         struct source_route *route);
/* The client keeps it until its next call. NULL if memory ran out. */
const struct path_split *split_of_pair(struct soft_session *session, struct soft_node *from,
                                       const struct soft_node *to);
void forget_steered_pairs(struct soft_session *session);

/* agent.c: writes a node's answer to a management request, and returns its length, or 0. */
size_t answer_management(struct soft *soft, struct soft_node *node,
                         const struct ubt_packet *request, uint8_t *answer);

/* packets.c */
int run_packets(struct soft_session *session, struct reading_head body, struct buffer *reply,
                struct ubt_error *error);
void drop_flights(struct soft_session *session);
/* The port by which a node sends a flow that is not sprayed; negative if it has no route. */
int port_by_hash(struct soft *soft, struct soft_node *node, const struct flow_key *key);

/* tap.c */
void tap_packet(struct soft_session *sender, const struct parcel *parcel);
void tap_link_up(struct soft *soft, const struct soft_port *port);
void tap_width_change(struct soft *soft, const struct soft_port *port, bool wider);

/* faults.c */
int apply_faults(struct soft *soft, const char *target, struct reading_head words,
                 struct ubt_error *error);

/* Sets the error flags that the cable's faults bring with them. */
void flag_link_faults(struct soft *soft, const struct cable *cable);

/* ramps.c */
/* From its present value to that in `goal`. The port's cable must have no such ramp. */
int begin_ramp(struct soft *soft, const struct soft_port *port, enum ramp_quantity quantity,
               const struct faults *goal, int64_t length_ns, struct ubt_error *error);
/* Stops them where they are. `end` matters only for light. */
void end_ramps(struct soft *soft, const struct cable *cable, enum ramp_quantity quantity,
               size_t end);
void advance_ramps(struct soft *soft);

/* load.c */
int set_load(struct soft *soft, const char *pattern, const char *level, const char *target,
             struct ubt_error *error);
/* Does a few hundredths of a second's work, if the load is pending. */
void advance_load(struct soft *soft);
/* After routes have changed. It frees all that the load holds. */
void restart_load(struct soft *soft);
void note_new_capacity(struct soft *soft);

/* client_flows.c */
/* For a packet that has crossed a link, and has arrived or been lost. */
void note_packet(struct soft_session *session, const struct flow_key *key,
                 const struct parcel *parcel, unsigned flits);
void forget_flows(struct soft_session *session);

/* shares.c */
/* The links as they are, with capacities in flits a second. NULL if memory ran out. */
struct ubt_model *model_of_links(struct soft *soft);
/* Works out the clients' shares and what the links carry, if anything has changed. */
void update_shares(struct soft *soft);
/* In flits a second, for the client's packets. */
double speed_for(const struct soft_session *session, const struct soft_port *port);
/* The other clients that share links just now, and the load; 0 if this one shares none. */
uint16_t count_sharers(const struct soft_session *session);

#endif
