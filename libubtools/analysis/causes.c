/*
 * Why a packet came late, again or never. No bit marks a retransmission, so this goes by what the
 * receiver had asked for, by the flow's silences, and by what cannot happen in so short a time.
 */
#include "analysis/state.h"

enum {
    SHORTEST_TIMEOUT_NS = 4000,   /* 6.4.2.1 */
    SHORTEST_ROUND_TRIP_NS = 500, /* to the sender and back, if the capture shows none */
    SILENT_GAPS = 8,              /* so many of the flow's usual gaps make a silence */
    LONG_WAIT_GAPS = 64,
    LONG_WAIT_NS = 20000,
};

/* From the capture point to the sender and back, as the other direction's data shows it. */
static const struct ubt_spread *sender_round_trip(const struct flow *flow)
{
    return flow->reverse && flow->reverse->facts.ack_rtt.count ? &flow->reverse->facts.ack_rtt
                                                               : NULL;
}

static bool follows_silence(const struct flow *flow)
{
    const struct ubt_spread *round_trip = sender_round_trip(flow);
    return flow->silence_ns >= SHORTEST_TIMEOUT_NS &&
           flow->silence_ns / SILENT_GAPS >= flow->typical_gap_ns &&
           (!round_trip || flow->silence_ns / 2 > round_trip->min);
}

static bool sack_asks_for(const struct flow *flow, int64_t psn)
{
    int64_t entry = psn - flow->sack_psn;
    return flow->sack && entry >= 0 && psn < flow->sack_highest &&
           entry < ubt_sack_entries(flow->sack) &&
           !ubt_get(flow->sack, ubt_sack_place((unsigned)entry));
}

/* A sender that goes back sends the following packets again too, lost or not. */
static bool continues_resend(const struct flow *flow, int64_t psn)
{
    return flow->was_resent && psn > flow->latest && !follows_silence(flow);
}

static void note_resend(struct ubt_analysis *analysis, struct flow *flow, enum cause cause)
{
    flow->was_resent = true;
    flow->resend_cause = (uint8_t)cause;
    if (cause == CAUSE_NAK) {
        mark(analysis, UBT_MARK_after_nak);
        analysis->verdict->asked_in = flow->nak_frame;
        flow->facts.after_nak++;
    } else if (cause == CAUSE_SACK) {
        mark(analysis, UBT_MARK_after_sack);
        analysis->verdict->asked_in = flow->sack_frame;
        flow->facts.after_sack++;
    } else if (cause == CAUSE_TIMEOUT) {
        mark(analysis, UBT_MARK_after_timeout);
        flow->facts.after_timeout++;
    }
}

static void add_packet_sign(struct ubt_analysis *analysis, const struct flow *flow,
                            enum finding_kind kind, int64_t psn)
{
    add_sign(analysis, &(struct sign){kind, flow, .value = (uint32_t)psn & UBT_PSN_MASK,
                                      .ns = analysis->verdict->delay_ns});
}

static enum cause cause_of_late(const struct ubt_analysis *analysis, const struct flow *flow,
                                int64_t psn, const struct hole *hole)
{
    if (flow->nak_frame && psn == flow->nak_psn)
        return CAUSE_NAK;
    if (continues_resend(flow, psn) && flow->resend_cause != CAUSE_SACK)
        return flow->resend_cause;
    if (follows_silence(flow) && hears_receiver(flow))
        return CAUSE_TIMEOUT;
    /* A sprayed flow's sender waits for its timer whatever a SACK says (6.4.2). */
    if (flow->facts.sprayed || !hole || hole->sacked_ns < 0)
        return CAUSE_UNKNOWN;
    const struct ubt_spread *round_trip = sender_round_trip(flow);
    int64_t soonest = round_trip ? round_trip->min / 4 * 3 : SHORTEST_ROUND_TRIP_NS;
    return since(analysis, hole->sacked_ns) >= soonest ? CAUSE_SACK : CAUSE_UNKNOWN;
}

void explain_late(struct ubt_analysis *analysis, struct flow *flow, int64_t psn,
                  const struct hole *hole)
{
    int64_t wait = since(analysis, hole ? hole->opened_ns : flow->facts.first_ns);
    analysis->verdict->has_delay = true;
    analysis->verdict->delay_ns = wait;
    enum cause cause = cause_of_late(analysis, flow, psn, hole);
    if (cause != CAUSE_UNKNOWN) {
        note_resend(analysis, flow, cause);
        /* Below the flow's first PSN, it may have passed before the capture began. */
        if (hole) {
            mark(analysis, UBT_MARK_lost_before);
            flow->facts.lost_before++;
        }
        add_packet_sign(analysis, flow,
                        hole ? FOUND_lost_before_nak + (cause - CAUSE_NAK) : FOUND_resent_early,
                        psn);
        return;
    }
    flow->was_resent = false;
    bool timer_possible = follows_silence(flow) ||
                          (wait >= LONG_WAIT_NS && wait / LONG_WAIT_GAPS >= flow->typical_gap_ns);
    if (!timer_possible && (flow->facts.sprayed || hears_receiver(flow))) {
        mark(analysis, UBT_MARK_reordered);
        flow->facts.reordered++;
        add_packet_sign(analysis, flow, FOUND_reordered, psn);
    } else {
        mark(analysis, UBT_MARK_undecided);
        flow->facts.undecided++;
        add_packet_sign(analysis, flow, timer_possible ? FOUND_late_undecided : FOUND_late_unheard,
                        psn);
    }
}

/* Of a resend that is not just following another. */
static enum cause cause_of_resend(const struct ubt_analysis *analysis, const struct flow *flow,
                                  int64_t psn, const struct sending *previous)
{
    uint64_t last_sent = previous ? previous->frame : 0;
    if (flow->nak_frame > last_sent && psn == flow->nak_psn)
        return CAUSE_NAK;
    if (flow->sack_frame > last_sent && sack_asks_for(flow, psn) && !follows_silence(flow) &&
        !flow->facts.sprayed)
        return CAUSE_SACK;
    bool timer_could_run = !previous || since(analysis, previous->time_ns) >= SHORTEST_TIMEOUT_NS;
    /* With the receiver in sight and not asking, only the timer is left. */
    return timer_could_run && (follows_silence(flow) || hears_receiver(flow)) ? CAUSE_TIMEOUT
                                                                              : CAUSE_UNKNOWN;
}

void explain_resend(struct ubt_analysis *analysis, struct flow *flow, int64_t psn,
                    const struct sending *previous)
{
    struct ubt_verdict *verdict = analysis->verdict;
    bool acked = flow->has_ack && psn <= flow->acked;
    if (previous) {
        verdict->original = previous->frame;
        verdict->has_delay = true;
        verdict->delay_ns = since(analysis, previous->time_ns);
    }
    if (acked)
        mark(analysis, UBT_MARK_already_acked);
    if (ubt_has_mark(verdict, UBT_MARK_link_replay))
        return;
    if (continues_resend(flow, psn) && !sack_asks_for(flow, psn)) {
        note_resend(analysis, flow, flow->resend_cause);
        return;
    }
    enum cause cause = continues_resend(flow, psn) && flow->resend_cause == CAUSE_TIMEOUT
                           ? CAUSE_TIMEOUT
                           : cause_of_resend(analysis, flow, psn, previous);
    note_resend(analysis, flow, cause);
    if (cause == CAUSE_UNKNOWN || !hears_receiver(flow)) {
        mark(analysis, UBT_MARK_undecided);
        add_packet_sign(analysis, flow, cause ? FOUND_resend_unheard : FOUND_resend_undecided, psn);
    } else if (acked) {
        add_packet_sign(analysis, flow, FOUND_ack_lost, psn);
    } else {
        mark(analysis, UBT_MARK_lost_after);
        flow->facts.lost_after++;
        add_packet_sign(analysis, flow, FOUND_lost_after_nak + (cause - CAUSE_NAK), psn);
    }
}

void explain_hole(struct ubt_analysis *analysis, const struct flow *flow, const struct hole *hole)
{
    bool naked = flow->nak_frame && flow->nak_psn >= hole->first && flow->nak_psn <= hole->last;
    enum finding_kind kind = FOUND_missing;
    if (flow->has_ack && hole->last <= flow->acked)
        kind = FOUND_missing_acked;
    else if (naked || (hole->sacked_ns >= 0 && !flow->facts.sprayed))
        kind = FOUND_unrepaired;
    else if (flow->facts.sprayed && hole->sacked_ns < 0)
        kind = FOUND_missing_sprayed;
    add_sign(analysis, &(struct sign){kind, flow, .value = (uint32_t)hole->first & UBT_PSN_MASK,
                                      .frame = hole->frame,
                                      .count = (uint64_t)(hole->last - hole->first + 1)});
}
