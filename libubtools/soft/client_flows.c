/*
 * Clients declare no flows, so soft-ub finds them in the packets. A flow's demand is measured by
 * its client's simulated clock, and so does not depend on how much of the CPU that client gets.
 */
#include "soft/client_flows.h"

#include <math.h>

enum {
    MOST_FLOWS = 4096, /* of a client */
    PACKETS_TO_ENTER = 64,
    PACKETS_A_REVIEW = 256,
    PACKETS_A_SAMPLE = 2048,
    SMALL_PACKET_FLITS = 16,
};

#define IDLE_NS (2 * NS_PER_S)
#define SLIGHT_SHARE 0.02    /* of a link; acknowledgements and pings stay below it */
#define MOST_IDLE_SHARE 0.03 /* of its time, for a flow that takes all that it gets */

static void begin_anew(struct client_flow *flow)
{
    flow->earlier = flow->recent = (struct flow_sample){0};
}

void set_flow_rate(struct client_flow *flow, double rate, bool is_held)
{
    if (is_held && flow->demand > 0) {
        begin_anew(flow);
        flow->demand = 0;
    }
    flow->rate = rate;
    flow->is_held = is_held;
}

/* 0 if the flow would send more if it could. */
static double find_demand(const struct client_flow *flow)
{
    double seconds = flow->earlier.seconds + flow->recent.seconds;
    if (flow->earlier.idle_seconds + flow->recent.idle_seconds <= MOST_IDLE_SHARE * seconds)
        return 0;
    return (flow->earlier.flits + flow->recent.flits) / seconds;
}

/* Small packets are watched for longer, since a read's requests begin with a burst. */
static void consider_entering(struct soft *soft, struct client_flow *flow, double capacity)
{
    const struct flow_sample *sample = &flow->recent;
    bool has_small_packets = sample->flits < SMALL_PACKET_FLITS * sample->packets;
    if (has_small_packets && sample->packets < PACKETS_A_REVIEW)
        return;
    bool is_slight = has_small_packets && sample->flits < SLIGHT_SHARE * capacity * sample->seconds;
    if (is_slight || soft->now - flow->first_ns > IDLE_NS) {
        begin_anew(flow);
        return;
    }
    flow->has_entered = soft->shares.are_stale = true;
    flow->demand = find_demand(flow);
}

static void review(struct soft *soft, struct client_flow *flow)
{
    double demand = find_demand(flow);
    if (fabs(demand - flow->demand) > flow->demand / 100) {
        flow->demand = demand;
        soft->shares.are_stale = true;
    }
    if (flow->recent.packets == PACKETS_A_SAMPLE) {
        flow->earlier = flow->recent;
        flow->recent = (struct flow_sample){0};
    }
}

void note_packet(struct soft_session *session, const struct flow_key *key,
                 const struct parcel *parcel, unsigned flits)
{
    struct soft *soft = session->soft;
    struct client_flow *flow = table_find(&session->flows, key, sizeof *key);
    bool is_first = !flow;
    if (is_first && table_count(&session->flows) < MOST_FLOWS)
        flow = TABLE_NEW(&session->flows, struct client_flow, key, key);
    if (!flow)
        return;
    double seconds = (double)(session->now_ps - flow->latest_ps) / 1e12;
    flow->latest_ps = session->now_ps;
    flow->latest_packet = session->packet_count++;
    flow->seen_ns = soft->now;
    if (is_first)
        return;
    struct flow_sample *sample = &flow->recent;
    if (!sample->packets++)
        flow->first_ns = soft->now;
    sample->flits += flits;
    sample->seconds += seconds;
    double sending = flow->is_held ? flits / flow->rate : (double)parcel->slowest_ps / 1e12;
    if (!parcel->has_queued)
        sample->idle_seconds += fmax(seconds - sending, 0);
    if (!flow->has_entered && sample->packets % PACKETS_TO_ENTER == 0)
        consider_entering(soft, flow, capacity_of(parcel->ingress));
    else if (sample->packets % PACKETS_A_REVIEW == 0)
        review(soft, flow);
}

/* A flow has ended once its client has been idle, or has long sent only others' packets. */
void forget_ended_flows(struct soft_session *session)
{
    uint64_t many = (uint64_t)PACKETS_A_SAMPLE * (table_count(&session->flows) + 1);
    for (struct client_flow *flow = table_first(&session->flows), *next; flow; flow = next) {
        next = table_next(flow);
        if (session->soft->now - flow->seen_ns > IDLE_NS ||
            session->packet_count - flow->latest_packet > many) {
            session->soft->shares.are_stale |= flow->has_entered;
            table_remove(&session->flows, flow);
            free(flow);
        }
    }
}

void forget_flows(struct soft_session *session)
{
    for (struct client_flow *flow = table_first(&session->flows); flow; flow = table_next(flow))
        session->soft->shares.are_stale |= flow->has_entered;
    table_clear(&session->flows, free);
    free(session->link_shares);
}
