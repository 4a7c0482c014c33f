/* RTP's receiving side (6.4): packets go up in order, and once. */
#include "transport/state.h"

enum { LARGEST_BITMAP = 4 };

static void count_units(struct receiver *receiver, const struct ubt_packet *packet)
{
    const uint8_t *cci = packet->headers.cci;
    uint32_t units = (uint32_t)(packet->data + packet->length - packet->headers.tph + 1) / 2;
    unsigned fecn = cci && ubt_get(cci, UBT_cci_fecn_mode) == UBT_CCI_FECN
                        ? ubt_get32(cci, UBT_cci_fecn_fecn)
                        : 0;
    receiver->units += units;
    receiver->marked_units += fecn == UBT_FECN_LIGHT || fecn == UBT_FECN_SEVERE ? units : 0;
}

static void hold(struct channel *channel, uint32_t psn, const struct ubt_packet *packet)
{
    struct receiver *receiver = &channel->receiver;
    if (channel->endpoint->in_use >= channel->endpoint->most_buffers / 2 ||
        packet->length > PACKET_BYTES ||
        (!receiver->held && !(receiver->held = calloc(WINDOW, sizeof(struct outgoing *)))))
        return;
    struct outgoing **place = &receiver->held[psn % WINDOW];
    if (*place || !(*place = take_buffer(channel->endpoint)))
        return;
    memcpy((*place)->bytes, packet->data, (*place)->length = packet->length);
    if (!receiver->held_count++ || (int32_t)(psn - receiver->highest) > 0)
        receiver->highest = psn;
}

/* This reuses the endpoint's packet. */
static void release_held(struct channel *channel, enum ubt_form form)
{
    struct receiver *receiver = &channel->receiver;
    struct endpoint *endpoint = channel->endpoint;
    for (struct outgoing *held;
         receiver->held_count && (held = receiver->held[receiver->expected % WINDOW]);) {
        receiver->held[receiver->expected++ % WINDOW] = NULL;
        receiver->held_count--;
        ubt_decode(&endpoint->packet,
                   &(struct ubt_frame){held->bytes, held->length, held->length, form},
                   &endpoint->decoding);
        deliver(channel, &endpoint->packet);
        spend_buffer(endpoint, held);
    }
}

void take_rtp_data(struct channel *channel, const struct ubt_packet *packet)
{
    struct receiver *receiver = &channel->receiver;
    const struct channel_options *options = &channel->options;
    int64_t now = channel->endpoint->now;
    uint32_t ahead =
        (ubt_get32(packet->headers.tph, UBT_rtph_psn) - receiver->expected) & UBT_PSN_MASK;
    bool is_duplicate = ahead > UBT_PSN_MASK / 2;
    /* Sprayed packets overtake each other all the time, which is no news to the sender. */
    bool is_news = is_duplicate ||
                   (!options->route.spray && (ahead || receiver->held_count || receiver->nak_sent));
    if (ahead >= WINDOW && !is_duplicate)
        return;
    count_units(receiver, packet);
    receiver->msn = ubt_get32(packet->headers.tph, UBT_rtph_tpmsn);
    if (ahead && !is_duplicate && options->go_back_n) {
        if (options->route.spray)
            hold(channel, receiver->expected + ahead, packet);
        receiver->nak_due |= !options->route.spray && !receiver->nak_sent;
        receiver->ack_ns = receiver->nak_due ? now : receiver->ack_ns;
        return;
    }
    bool at_once = is_news || ubt_get(packet->headers.tph, UBT_rtph_a) ||
                   ++receiver->unacknowledged > MERGED_ACKS + 1;
    receiver->ack_ns =
        MIN(receiver->ack_ns, now + (at_once ? 0 : channel->endpoint->wire->ack_delay_ns));
    if (ahead && !is_duplicate)
        hold(channel, receiver->expected + ahead, packet);
    if (ahead)
        return;
    receiver->expected++;
    receiver->nak_due = false;
    deliver(channel, packet);
    release_held(channel, packet->frame.form);
}

static void add_bitmap(const struct receiver *receiver, struct ubt_builder *builder)
{
    uint8_t *saetph = ubt_build_header(builder, UBT_HDR_saetph);
    uint32_t base = receiver->expected - 1;
    unsigned code = 0;
    while (code < LARGEST_BITMAP && receiver->highest - base >= 64U << code)
        code++;
    ubt_build_bytes(builder, NULL, (8U << code) - 8);
    ubt_set(saetph, UBT_saetph_bitmap_size, code);
    ubt_set(saetph, UBT_saetph_max_rcv_psn, receiver->highest);
    for (uint32_t i = 0; i < 64U << code && i <= receiver->highest - base; i++)
        ubt_set(saetph, ubt_sack_place(i), !i || receiver->held[(base + i) % WINDOW]);
}

void send_acknowledgement(struct channel *channel)
{
    struct receiver *receiver = &channel->receiver;
    bool with_feedback = channel->endpoint->wire->native;
    bool selective = receiver->held_count && !channel->options.go_back_n;
    struct draft draft;
    if (!begin_packet(channel->endpoint, &channel->options.route, UBT_RTP, &draft))
        return;
    ubt_set(draft.tph, UBT_rtph_tp_opcode,
            (selective ? UBT_TP_SACK : UBT_TP_ACK) + (unsigned)with_feedback);
    ubt_set(draft.tph, UBT_rtph_src_tpn, channel->options.tpn);
    ubt_set(draft.tph, UBT_rtph_dst_tpn, channel->options.peer_tpn);
    ubt_set(draft.tph, UBT_rtph_psn, receiver->expected - !receiver->nak_due);
    ubt_set(draft.tph, UBT_rtph_rspst, receiver->nak_due ? UBT_RSPST_ERROR : UBT_RSPST_OK);
    ubt_set(draft.tph, UBT_rtph_tpmsn, receiver->msn);
    if (with_feedback) {
        uint8_t *cetph = ubt_build_header(&draft.builder, UBT_HDR_cetph_ldcp);
        ubt_set(cetph, UBT_cetph_ldcp_ack_seq, receiver->units);
        ubt_set(cetph, UBT_cetph_ldcp_ce_seq, receiver->marked_units);
    }
    if (selective)
        add_bitmap(receiver, &draft.builder);
    send_packet_once(channel->endpoint, &draft);
    receiver->nak_sent = receiver->nak_due;
    receiver->nak_due = false;
    receiver->unacknowledged = 0;
    receiver->ack_ns = NEVER;
}

void free_receiver(struct channel *channel)
{
    struct receiver *receiver = &channel->receiver;
    for (size_t i = 0; receiver->held && i < WINDOW; i++)
        if (receiver->held[i])
            spend_buffer(channel->endpoint, receiver->held[i]);
    free(receiver->held);
    receiver->held = NULL;
    receiver->held_count = 0;
}
