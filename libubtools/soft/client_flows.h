/* The flows that soft-ub sees in a client's packets. Rates are in flits a second. */
#ifndef UBTOOLS_SOFT_CLIENT_FLOWS_H
#define UBTOOLS_SOFT_CLIENT_FLOWS_H

#include "soft/model.h"

/* What a flow has sent in a stretch of its client's time. */
struct flow_sample {
    uint32_t packets;
    double flits, seconds;
    double idle_seconds; /* in which it could have sent, and did not */
};

struct client_flow {
    struct table_entry entry;
    struct flow_key key;
    bool has_entered; /* it is steady and large enough for the model */
    double demand;    /* 0 if it takes all that it gets */
    /* From the model. */
    double rate;  /* 0 until it has been worked out */
    bool is_held; /* by a full link */
    struct flow_sample earlier, recent;
    int64_t latest_ps;         /* by its client's clock */
    int64_t first_ns, seen_ns; /* by the real one: the start of `recent`, and its latest packet */
    uint64_t latest_packet;    /* its number among the client's */
};

/* Takes over what the model has given the flow. */
void set_flow_rate(struct client_flow *flow, double rate, bool is_held);
void forget_ended_flows(struct soft_session *session);

#endif
