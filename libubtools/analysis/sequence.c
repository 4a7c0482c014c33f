/* An RTP flow's PSNs (6.4): which are new, late, repeated or missing, and what the receiver said.
 */
#include "analysis/state.h"
#include "base/array.h"

enum { MOST_HOLES = 8192, LARGEST_SAETPH = 4 + 1024 / 8 };

static int64_t unwrap_psn(const struct flow *flow, uint32_t psn)
{
    if (!flow->has_data && !flow->has_ack)
        return psn;
    int64_t near = flow->has_data ? flow->highest : flow->acked;
    int64_t ahead = (psn - (uint32_t)near) & UBT_PSN_MASK;
    return near + (ahead > UBT_PSN_MASK / 2 ? ahead - UBT_PSN_MASK - 1 : ahead);
}

/* The index of the first hole that ends at or after `psn`. */
static size_t hole_from(const struct flow *flow, int64_t psn)
{
    size_t low = 0;
    for (size_t high = flow->hole_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (flow->holes[middle].last < psn)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void remove_holes(struct flow *flow, size_t index, size_t count)
{
    flow->hole_count -= count;
    memmove(flow->holes + index, flow->holes + index + count,
            (flow->hole_count - index) * sizeof *flow->holes);
}

static void give_up_holes(struct ubt_analysis *analysis, struct flow *flow, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        COUNT(analysis, flow, missing, (uint64_t)(flow->holes[i].last - flow->holes[i].first + 1));
        explain_hole(analysis, flow, &flow->holes[i]);
    }
    if (count)
        remove_holes(flow, 0, count);
}

static void add_hole(struct ubt_analysis *analysis, struct flow *flow, struct hole hole)
{
    if (hole.first > hole.last)
        return;
    /* No receiver's window reaches this far back, so the oldest will not be filled. */
    if (flow->hole_count == MOST_HOLES)
        give_up_holes(analysis, flow, MOST_HOLES / 2);
    size_t index = hole_from(flow, hole.first);
    if (!checked(analysis, PUSH(flow->holes, flow->hole_count)))
        return;
    memmove(flow->holes + index + 1, flow->holes + index,
            (flow->hole_count - 1 - index) * sizeof hole);
    flow->holes[index] = hole;
}

static void open_hole(struct ubt_analysis *analysis, struct flow *flow, int64_t first, int64_t last)
{
    add_hole(analysis, flow, (struct hole){first, last, analysis->now, analysis->frame, -1});
}

static void fill_hole(struct ubt_analysis *analysis, struct flow *flow, size_t index, int64_t psn)
{
    struct hole rest = flow->holes[index];
    if (psn == rest.first && psn < rest.last) {
        flow->holes[index].first++;
        return;
    }
    if (psn == rest.first)
        remove_holes(flow, index, 1);
    else
        flow->holes[index].last = psn - 1;
    rest.first = psn + 1;
    add_hole(analysis, flow, rest);
}

/* Returns whether the PSN is new. */
static bool take_old_psn(struct ubt_analysis *analysis, struct flow *flow, int64_t psn)
{
    size_t index = hole_from(flow, psn);
    bool in_hole = index < flow->hole_count && flow->holes[index].first <= psn;
    if (!in_hole && psn >= flow->lowest) {
        struct sending *previous = find_sending(flow, psn);
        COUNT(analysis, flow, retransmitted, 1);
        mark(analysis, UBT_MARK_retransmitted);
        explain_resend(analysis, flow, psn, previous);
        if (previous) {
            previous->frame = analysis->frame;
            previous->time_ns = analysis->now;
            previous->resent = true;
        }
        return false;
    }
    COUNT(analysis, flow, late, 1);
    mark(analysis, UBT_MARK_late);
    explain_late(analysis, flow, psn, in_hole ? &flow->holes[index] : NULL);
    if (in_hole) {
        fill_hole(analysis, flow, index, psn);
    } else {
        open_hole(analysis, flow, psn + 1, flow->lowest - 1);
        flow->lowest = psn;
    }
    return true;
}

static void watch_spraying(const struct ubt_packet *packet, struct flow *flow)
{
    if (packet->headers.lph) {
        flow->facts.sprayed |= ubt_get(packet->headers.lph, UBT_lph_rt) & UBT_RT_PER_PACKET;
    } else if (packet->headers.udp) {
        /* One change of source port is only a change of path. */
        uint16_t port = (uint16_t)ubt_get(packet->headers.udp, UBT_udp_srcport);
        flow->port_changes += flow->has_data && port != flow->source_port;
        flow->source_port = port;
        flow->facts.sprayed = flow->port_changes * UINT64_C(16) >= flow->facts.counts.frames + 16;
    }
}

bool take_data(struct ubt_analysis *analysis, struct flow *flow)
{
    struct ubt_verdict *verdict = analysis->verdict;
    int64_t psn = unwrap_psn(flow, ubt_get32(analysis->packet->headers.tph, UBT_rtph_psn));
    watch_spraying(analysis->packet, flow);
    if (!flow->has_data) {
        flow->has_data = true;
        flow->origin = flow->lowest = psn;
        flow->highest = psn - 1;
        flow->wants_ack = INT64_MIN;
    }
    bool is_new = psn > flow->highest;
    if (is_new) {
        if ((verdict->skipped = (uint32_t)(psn - flow->highest - 1))) {
            mark(analysis, UBT_MARK_gap);
            open_hole(analysis, flow, flow->highest + 1, psn - 1);
        }
        flow->highest = psn;
        flow->was_resent = false;
    } else {
        is_new = take_old_psn(analysis, flow, psn);
    }
    if (is_new)
        record_sending(analysis, flow, psn);
    if (!is_new || ubt_get(analysis->packet->headers.tph, UBT_rtph_a))
        flow->wants_ack = MAX(flow->wants_ack, psn);
    flow->latest = psn;
    verdict->sequence = psn - flow->origin;
    verdict->has_in_flight = flow->has_ack;
    verdict->bytes_in_flight = flow->in_flight;
    return is_new;
}

static void take_sack(struct ubt_analysis *analysis, struct flow *flow, int64_t psn)
{
    const uint8_t *saetph = analysis->packet->headers.saetph;
    SIGN(analysis, sack, flow);
    /* A receiver that still lacks the flow's very first PSN may name it, with its entry clear. */
    acknowledge(analysis, flow, saetph && !ubt_get(saetph, ubt_sack_place(0)) ? psn - 1 : psn);
    if (!saetph || (!flow->sack && !(flow->sack = checked(analysis, malloc(LARGEST_SAETPH)))))
        return;
    memcpy(flow->sack, saetph, UBT_PLACE_BYTE(UBT_saetph_bitmap) + ubt_sack_entries(saetph) / 8);
    flow->sack_frame = analysis->frame;
    flow->sack_psn = psn;
    flow->sack_highest =
        psn + ((ubt_get32(saetph, UBT_saetph_max_rcv_psn) - (uint32_t)psn) & UBT_PSN_MASK);
    int64_t end = MIN(flow->sack_highest, psn + ubt_sack_entries(saetph));
    for (size_t i = hole_from(flow, psn); i < flow->hole_count && flow->holes[i].first < end; i++) {
        struct hole *hole = &flow->holes[i];
        unsigned entry = (unsigned)MAX(hole->first - psn, 0);
        if (hole->sacked_ns < 0 && !ubt_get(saetph, ubt_sack_place(entry)))
            hole->sacked_ns = analysis->now;
    }
}

void take_transport_response(struct ubt_analysis *analysis, struct flow *flow)
{
    const uint8_t *rtph = analysis->packet->headers.tph;
    uint32_t wire_psn = ubt_get32(rtph, UBT_rtph_psn);
    int64_t psn = unwrap_psn(flow, wire_psn);
    analysis->verdict->sequence = flow->has_data ? psn - flow->origin : 0;
    switch (analysis->packet->role) {
    case UBT_ROLE_SACK:
        take_sack(analysis, flow, psn);
        break;
    case UBT_ROLE_NAK:
        mark(analysis, UBT_MARK_nak);
        SIGN(analysis, nak, flow, .value = wire_psn);
        flow->nak_psn = psn;
        flow->nak_frame = analysis->frame;
        acknowledge(analysis, flow, psn - 1);
        break;
    case UBT_ROLE_RNR:
        mark(analysis, UBT_MARK_not_ready);
        SIGN(analysis, not_ready, flow, .ns = rnr_wait_ns(ubt_get32(rtph, UBT_rtph_rspinfo)));
        acknowledge(analysis, flow, psn);
        break;
    case UBT_ROLE_REFUSAL:
        mark(analysis, UBT_MARK_failed);
        SIGN(analysis, refused, flow, .value = wire_psn);
        acknowledge(analysis, flow, psn);
        break;
    default:
        acknowledge(analysis, flow, psn);
    }
}

void finish_sequence(struct ubt_analysis *analysis, struct flow *flow)
{
    give_up_holes(analysis, flow, flow->hole_count);
    if (!flow->has_data)
        return;
    if (!flow->has_ack) {
        flow->facts.most_in_flight = 0;
        const struct sending *latest = find_sending(flow, flow->latest);
        SIGN(analysis, one_way, .frame = latest ? latest->frame : 0);
        return;
    }
    /* Acknowledgements may be merged, so a tail is at fault only if it asked for one, or was
     * resent. */
    const struct sending *oldest = find_sending(flow, flow->acked + 1);
    int64_t waited = analysis->totals.last_ns - flow->facts.last_ns;
    if (oldest && flow->wants_ack > flow->acked &&
        waited > MAX(8 * MIN(flow->facts.ack_rtt.max, NS_PER_S), NS_PER_MS))
        SIGN(analysis, unacknowledged, flow, .value = oldest->psn & UBT_PSN_MASK,
             .frame = oldest->frame, .count = (uint64_t)(flow->highest - flow->acked),
             .ns = waited);
}
