/*
 * A channel that begins again under the same addresses and TPNs. UB sets channels up out of band,
 * so no packet says so: it shows as a PSN that no sender could be resending or have reached.
 */
#include "analysis/requests.h"

enum {
    LARGEST_REORDERING = 2048, /* 6.5.1.4.1 */
    BEYOND_ANY_WINDOW = 1 << 16,
    FIRST_FEW = 4, /* the new run's very first packets may be lost */
};

/* A sender that has had an acknowledgement never goes back to its first packet. */
static bool sender_has_heard(const struct flow *flow)
{
    return flow->sent_after_ack || (flow->reverse && flow->reverse->has_ack);
}

/* A young channel with data open may have lost all acknowledgements past the capture point. */
static bool may_be_resending_first(const struct flow *flow, int64_t silence_ns)
{
    bool has_open_data = flow->unacked || (flow->reverse && flow->reverse->unacked);
    return has_open_data && silence_ns <= LONGEST_TIMEOUT_NS &&
           flow->highest - flow->lowest < LARGEST_REORDERING;
}

bool begins_again(const struct ubt_analysis *analysis, const struct flow *flow)
{
    const uint8_t *rtph = analysis->packet->headers.tph;
    int64_t psn = unwrap_psn(flow, ubt_get32(rtph, UBT_rtph_psn));
    int64_t silence_ns = since(analysis, flow->facts.last_ns);
    if (!flow->has_data || flow->acks_go_astray || silence_ns / SILENT_GAPS < flow->typical_gap_ns)
        return false;
    if (psn > flow->highest) /* else the capture may just have dropped that many */
        return psn - flow->highest > BEYOND_ANY_WINDOW && !flow->unacked &&
               !ubt_get(rtph, UBT_rtph_tpmsn);
    if (flow->highest - psn > BEYOND_ANY_WINDOW || flow->lowest - psn > LARGEST_REORDERING)
        return true;
    if (!flow->has_ack)
        return psn == flow->lowest && silence_ns > LONGEST_TIMEOUT_NS &&
               !flow->facts.counts.retransmitted;
    if (psn > flow->acked)
        return false;
    if (silence_ns > LONGEST_TIMEOUT_NS && !flow->was_resent)
        return true;
    bool is_at_start = psn <= flow->lowest ||
                       (psn < flow->lowest + FIRST_FEW && flow->acked - psn > LARGEST_REORDERING);
    return is_at_start && psn < flow->first_acked + FIRST_FEW && flow->first_acked < flow->acked &&
           sender_has_heard(flow) && !may_be_resending_first(flow, silence_ns);
}

/* The next run will use the same transaction numbers. */
static void close_requests(struct ubt_analysis *analysis, const struct flow *flow)
{
    struct queue *queue = flow->latest_queue;
    while (queue && queue->flow == flow && queue->oldest != queue->next)
        give_up_request(analysis, queue, request_by_ticket(queue, queue->oldest));
}

static void end_run(struct ubt_analysis *analysis, struct flow *flow)
{
    if (!flow || flow->has_ended)
        return;
    finish_sequence(analysis, flow);
    close_requests(analysis, flow);
    free_window(analysis, flow);
    flow->has_ended = true;
}

struct flow *begin_run(struct ubt_analysis *analysis, struct flow *ended)
{
    end_run(analysis, ended);
    end_run(analysis, ended->reverse);
    memset(analysis->recent_flows, 0, sizeof analysis->recent_flows);
    struct flow *flow = flow_of_packet(analysis);
    if (!flow)
        return NULL;
    uint32_t psn = ubt_get32(analysis->packet->headers.tph, UBT_rtph_psn);
    bool same_psns = llabs(unwrap_psn(ended, psn) - ended->lowest) <= LARGEST_REORDERING;
    if (same_psns && ended->has_ack && ended->first_acked < ended->acked)
        flow->earlier_run = ended;
    mark(analysis, UBT_MARK_new_run);
    SIGN(analysis, new_run, flow, .value = psn);
    return flow;
}

void confirm_run(struct ubt_analysis *analysis, struct flow *flow, int64_t acked)
{
    const struct flow *earlier = flow->earlier_run;
    flow->earlier_run = NULL;
    if (((uint32_t)acked ^ (uint32_t)earlier->acked) & UBT_PSN_MASK)
        return;
    /* The receiver is where it was, so all that looked like a new run was sent in vain. */
    uint64_t resent = flow->facts.counts.frames - flow->facts.counts.retransmitted;
    flow->acks_go_astray = true;
    COUNT(analysis, flow, retransmitted, resent);
    analysis->totals.counts.payload_bytes -= flow->facts.counts.payload_bytes;
    flow->facts.counts.payload_bytes = 0;
    SIGN(analysis, ack_lost, flow, .value = (uint32_t)flow->origin & UBT_PSN_MASK, .count = resent);
    flow->highest = MAX(flow->highest, acked);
}
