/* RTP's sending side (6.4): the window, timers and retransmission. */
#include "transport/state.h"

#define FIRST_TIMEOUT_NS (128 * NS_PER_MS)
#define LONGEST_TIMEOUT_NS (500 * NS_PER_MS)

enum { MOST_BACKOFF = 16 };

static struct slot *slot_of(const struct sender *sender, uint32_t psn)
{
    return &sender->slots[psn % WINDOW];
}

/* A busy host stalls for milliseconds, which must not look like loss on a path that has had none.
 */
static void start_timer(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    const struct wire *wire = channel->endpoint->wire;
    int64_t usual =
        !sender->smooth_rtt
            ? FIRST_TIMEOUT_NS
            : MAX(2 * sender->smooth_rtt + 4 * sender->rtt_variation + wire->ack_delay_ns,
                  sender->has_lost ? wire->least_timeout_ns : wire->calm_timeout_ns);

    sender->timeout_ns = sender->oldest == sender->next
                             ? NEVER
                             : channel->endpoint->now +
                                   MIN(usual << sender->backoff, MAX(LONGEST_TIMEOUT_NS, usual));
}

static double largest_window(const struct channel *channel)
{
    return MIN(WINDOW, channel->endpoint->wire->window_bytes / (channel->options.mtu + 512.0));
}

bool sender_has_room(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    if (!sender->slots && !(sender->slots = calloc(WINDOW, sizeof *sender->slots))) {
        ubt_fail_memory(&channel->endpoint->wire->error);
        return false;
    }
    sender->window = MIN(sender->window, largest_window(channel));
    sender->is_limited = sender->in_flight >= sender->window;
    return !sender->is_limited && !sender->lost_count && sender->next - sender->oldest < WINDOW &&
           (channel->endpoint->in_use < channel->endpoint->most_buffers ||
            sender->next - sender->oldest < RESERVED_BUFFERS);
}

static void transmit(struct channel *channel, struct slot *slot)
{
    struct endpoint *endpoint = channel->endpoint;
    slot->sent_ns = endpoint->now;
    slot->order = ++channel->sender.orders;
    channel->sender.in_flight++;
    channel->challenge.credit -= slot->packet->length;
    endpoint->wire->send(endpoint->wire, slot->packet);
    if (channel->sender.timeout_ns == NEVER)
        start_timer(channel);
}

/* Each acknowledgement costs the receiver a packet, so one is asked for only a few times a window.
 */
void send_reliably(struct channel *channel, struct draft *draft)
{
    struct sender *sender = &channel->sender;
    bool asks = draft->urgent ||
                (++sender->since_asking >= MIN(MAX(sender->window / 4, 2), MERGED_ACKS) &&
                 (sender->in_flight >= sender->window / 2 || sender->since_asking > MERGED_ACKS));
    sender->since_asking *= !asks;
    ubt_set(draft->tph, UBT_rtph_tp_opcode, UBT_TP_DATA);
    ubt_set(draft->tph, UBT_rtph_last, draft->last);
    ubt_set(draft->tph, UBT_rtph_src_tpn, channel->options.tpn);
    ubt_set(draft->tph, UBT_rtph_dst_tpn, channel->options.peer_tpn);
    ubt_set(draft->tph, UBT_rtph_a, asks);
    ubt_set(draft->tph, UBT_rtph_psn, sender->next);
    ubt_set(draft->tph, UBT_rtph_tpmsn, sender->msn);
    sender->msn += draft->last;
    draft->packet->length = (uint32_t)ubt_build_finish(&draft->builder);
    struct slot *slot = slot_of(sender, sender->next++);
    *slot = (struct slot){draft->packet, .asked = asks};
    transmit(channel, slot);
}

static void yield(struct channel *channel, double share)
{
    struct sender *sender = &channel->sender;
    if ((int32_t)(sender->oldest - sender->recovery) < 0)
        return;
    sender->recovery = sender->next;
    sender->window = sender->threshold =
        MAX(sender->window * share, channel->endpoint->wire->least_window);
}

static void mark_lost(struct channel *channel, struct slot *slot)
{
    struct sender *sender = &channel->sender;
    if (!slot->packet || slot->lost)
        return;
    slot->lost = sender->has_lost = true;
    sender->lost_count++;
    sender->in_flight--;
    yield(channel, 0.7);
}

static void time_out(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    uint32_t end = channel->options.go_back_n ? sender->next
                   : (int32_t)(sender->highest_received - sender->oldest) > 0
                       ? sender->highest_received
                       : sender->oldest + 1;
    for (uint32_t psn = sender->oldest; psn != end; psn++)
        if (psn == sender->oldest || channel->options.go_back_n ||
            channel->endpoint->now - slot_of(sender, psn)->sent_ns > 2 * sender->smooth_rtt)
            mark_lost(channel, slot_of(sender, psn));
    slot_of(sender, sender->oldest)->is_probe = true;
    sender->backoff = MIN(sender->backoff + 1, MOST_BACKOFF);
    start_timer(channel);
}

void resend_lost(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    if (sender->timeout_ns <= channel->endpoint->now)
        time_out(channel);
    for (uint32_t psn = sender->oldest;
         sender->lost_count && has_credit(channel) &&
         (psn == sender->oldest || sender->in_flight < sender->window);
         psn++) {
        struct slot *slot = slot_of(sender, psn);
        if (!slot->lost)
            continue;
        slot->lost = false;
        slot->resent = true;
        sender->lost_count--;
        sender->retransmitted++;
        transmit(channel, slot);
    }
}

/* What one acknowledgement has settled. */
struct tally {
    uint32_t count;
    int64_t rtt; /* 0 if it gives none */
    bool any_resent;
};

static void settle(struct channel *channel, struct slot *slot, struct tally *tally)
{
    struct sender *sender = &channel->sender;
    if (!slot->packet)
        return;
    /* Which copy of a resent packet arrived is not known, unless the timer says the first is long
     * gone. */
    if (!slot->resent || slot->is_probe)
        sender->delivered_order = MAX(sender->delivered_order, slot->order);
    if (slot->asked)
        tally->rtt = MAX(channel->endpoint->now - slot->sent_ns, 1);
    tally->any_resent |= slot->resent;
    tally->count++;
    *(slot->lost ? &sender->lost_count : &sender->in_flight) -= 1;
    spend_buffer(channel->endpoint, slot->packet);
    *slot = (struct slot){0};
}

static void adapt(struct channel *channel, const struct tally *tally, const uint8_t *cetph)
{
    struct sender *sender = &channel->sender;
    int64_t target = channel->endpoint->wire->queueing_ns;
    if (tally->rtt && !tally->any_resent) {
        sender->latest_rtt = tally->rtt;
        sender->least_rtt = sender->least_rtt ? MIN(sender->least_rtt, tally->rtt) : tally->rtt;
        sender->rtt_variation +=
            sender->smooth_rtt
                ? (llabs(tally->rtt - sender->smooth_rtt) - sender->rtt_variation) / 4
                : tally->rtt / 2;
        sender->smooth_rtt +=
            sender->smooth_rtt ? (tally->rtt - sender->smooth_rtt) / 8 : tally->rtt;
    }
    uint32_t marked = cetph ? ubt_get32(cetph, UBT_cetph_ldcp_ce_seq) : sender->marked;
    int64_t queueing = sender->smooth_rtt - sender->least_rtt;
    /* The mean lags by several windows, in which a doubling window would overrun the queue. */
    int64_t latest_queueing = queueing;
    if (sender->window < sender->threshold)
        latest_queueing = MAX(queueing, sender->latest_rtt - sender->least_rtt);
    if ((int32_t)(marked - sender->marked) > 0 || queueing > 2 * target + sender->least_rtt)
        yield(channel, 0.85);
    else if (sender->is_limited && latest_queueing < target + sender->least_rtt / 2)
        sender->window +=
            sender->window < sender->threshold ? tally->count : 4 * tally->count / sender->window;
    sender->marked = (int32_t)(marked - sender->marked) > 0 ? marked : sender->marked;
}

static void take_bitmap(struct channel *channel, uint32_t base, const uint8_t *saetph,
                        struct tally *tally)
{
    struct sender *sender = &channel->sender;
    for (uint32_t i = 2; i < ubt_sack_entries(saetph) && i < sender->next - base; i++) {
        if (!ubt_get(saetph, ubt_sack_place(i)))
            continue;
        settle(channel, slot_of(sender, base + i), tally);
        if ((int32_t)(base + i - sender->highest_received) > 0)
            sender->highest_received = base + i;
    }
}

void take_acknowledgement(struct channel *channel, const struct ubt_packet *packet)
{
    struct sender *sender = &channel->sender;
    uint32_t psn = ubt_get32(packet->headers.tph, UBT_rtph_psn);
    uint32_t count = (psn + (packet->role != UBT_ROLE_NAK) - sender->oldest) & UBT_PSN_MASK;
    struct tally tally = {0};
    if (packet->role == UBT_ROLE_CNP)
        yield(channel, 0.5);
    if (packet->role == UBT_ROLE_NONE || packet->role == UBT_ROLE_CNP ||
        count > sender->next - sender->oldest || !sender->slots)
        return;
    for (uint32_t end = sender->oldest + count; sender->oldest != end; sender->oldest++)
        settle(channel, slot_of(sender, sender->oldest), &tally);
    if ((int32_t)(sender->oldest - sender->highest_received) > 0)
        sender->highest_received = sender->oldest;
    if (packet->headers.saetph)
        take_bitmap(channel, sender->oldest - 1, packet->headers.saetph, &tally);
    adapt(channel, &tally, packet->headers.cetph);
    /* On one path nothing overtakes, so whatever went before a packet that has arrived is lost. */
    if (packet->role == UBT_ROLE_NAK ||
        (!channel->options.route.spray && (packet->headers.saetph || tally.any_resent)))
        for (uint32_t each = sender->oldest; each != sender->next; each++)
            if (packet->role == UBT_ROLE_NAK ||
                slot_of(sender, each)->order < sender->delivered_order)
                mark_lost(channel, slot_of(sender, each));
    if (count) {
        sender->backoff = 0;
        channel->progress_ns = channel->endpoint->now;
        start_timer(channel);
    }
}

void free_sender(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    for (; sender->oldest != sender->next; sender->oldest++)
        settle(channel, slot_of(sender, sender->oldest), &(struct tally){0});
    free(sender->slots);
    sender->slots = NULL;
}
