/* The endpoint's objects, and which channel a packet is for. */
#include "transport/ip_id.h"
#include "transport/state.h"

#include <sys/random.h>

enum {
    BURST = 64,
    OFFLOADED_BURST = 60, /* the packets that fill whole batches of 64 KiB */
    MOST_ACCEPTED = 1024,
    DEFAULT_UPI = 0x7fff
};

struct endpoint *endpoint_new(struct wire *wire, const struct endpoint_options *options)
{
    struct endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint) {
        wire->close(wire);
        return NULL;
    }
    endpoint->wire = wire;
    endpoint->options = *options;
    size_t buffers = options->packet_memory / sizeof(struct outgoing);
    endpoint->most_buffers =
        options->packet_memory ? MIN(MAX(buffers, LEAST_BUFFERS), MOST_BUFFERS) : MOST_BUFFERS;
    endpoint->decoding = (struct ubt_decode_options){
        .optional = UBT_OPTIONAL_BOTH, .cetph = UBT_CETPH_LDCP, .udp_port = wire->port};
    return endpoint;
}

static void reclaim(struct endpoint *endpoint)
{
    for (struct outgoing *packet; (packet = endpoint->spent); endpoint->in_use--) {
        endpoint->spent = packet->next;
        packet->next = endpoint->idle;
        endpoint->idle = packet;
    }
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    while (endpoint->channels)
        channel_free(endpoint->channels);
    reclaim(endpoint);
    for (struct outgoing *packet; (packet = endpoint->idle); free(packet))
        endpoint->idle = packet->next;
    endpoint->wire->close(endpoint->wire);
    free(endpoint);
}

uint32_t endpoint_random(struct endpoint *endpoint)
{
    uint32_t number = 0;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        ubt_fail_errno(&endpoint->wire->error, "getrandom");
    return number;
}

uint32_t endpoint_random_id(struct endpoint *endpoint)
{
    uint32_t number = endpoint_random(endpoint);
    if (endpoint->wire->native)
        return number;
    return number - number % PORT_PLACES + endpoint->wire->place;
}

struct outgoing *take_buffer(struct endpoint *endpoint)
{
    struct outgoing *packet = endpoint->idle ? endpoint->idle : calloc(1, sizeof *packet);
    if (!packet) {
        ubt_fail_memory(&endpoint->wire->error);
        return NULL;
    }
    endpoint->idle = packet->next;
    endpoint->in_use++;
    return packet;
}

void spend_buffer(struct endpoint *endpoint, struct outgoing *packet)
{
    packet->next = endpoint->spent;
    endpoint->spent = packet;
}

bool begin_packet(struct endpoint *endpoint, const struct route *route,
                  enum ubt_transport transport, struct draft *draft)
{
    struct ubt_builder *builder = &draft->builder;
    bool compact = transport == UBT_CTP || (transport == UBT_DATAGRAM && endpoint->wire->native);
    if (!(draft->packet = take_buffer(endpoint)))
        return false;
    draft->last = true;
    draft->urgent = false;
    ubt_build_begin(builder, draft->packet->bytes, sizeof draft->packet->bytes);
    endpoint->wire->head(endpoint->wire, builder, draft->packet, route, compact);
    draft->tph = ubt_build_header(builder, compact                ? UBT_HDR_ctph
                                           : transport == UBT_RTP ? UBT_HDR_rtph
                                                                  : UBT_HDR_utph);
    if (compact) {
        ubt_set(draft->tph, UBT_ctph_nlp, UBT_NLP_EID20);
        ubt_set(ubt_build_header(builder, UBT_HDR_upih16), UBT_upih16_upi, DEFAULT_UPI);
        uint8_t *eidh = ubt_build_header(builder, UBT_HDR_eidh20);
        ubt_set(eidh, UBT_eidh20_seid, (uint64_t)ubt_cna_of(&route->local));
        ubt_set(eidh, UBT_eidh20_deid, (uint64_t)ubt_cna_of(&route->peer));
    }
    return true;
}

void send_packet_once(struct endpoint *endpoint, struct draft *draft)
{
    if ((draft->packet->length = (uint32_t)ubt_build_finish(&draft->builder)))
        endpoint->wire->send(endpoint->wire, draft->packet);
    spend_buffer(endpoint, draft->packet);
}

void end_work(struct endpoint *endpoint, const struct jetty *jetty, struct ending ending)
{
    ending.completion.owner = jetty->owner;
    ending.jetty = jetty->id;
    endpoint->options.on_ending(endpoint->options.context, &ending);
}

void expose_segment(struct endpoint *endpoint, struct segment *segment)
{
    segment->next = endpoint->segments;
    endpoint->segments = segment;
}

void withdraw_segment(struct endpoint *endpoint, struct segment *segment)
{
    UNLINK(endpoint->segments, segment)
}

bool post_receive(struct inbox *inbox, struct receive receive)
{
    if (inbox->count == inbox->depth ||
        (!inbox->ring && !(inbox->ring = calloc(inbox->depth, sizeof receive))))
        return false;
    inbox->ring[(inbox->first + inbox->count++) % inbox->depth] = receive;
    return true;
}

static bool is_taken(const struct endpoint *endpoint, uint32_t id)
{
    const struct jetty *jetty = endpoint->jetties;
    while (jetty && jetty->id != id)
        jetty = jetty->next;
    return jetty;
}

bool add_jetty(struct endpoint *endpoint, struct jetty *jetty)
{
    uint32_t id = jetty->id;
    if (!id)
        id = FIRST_FREE_JETTY + endpoint_random_id(endpoint) % (JETTY_IDS / 2);
    while (!jetty->id && is_taken(endpoint, id))
        id += PORT_PLACES;
    if (id >= JETTY_IDS || is_taken(endpoint, id))
        return false;
    jetty->id = id;
    jetty->next = endpoint->jetties;
    endpoint->jetties = jetty;
    return true;
}

void remove_jetty(struct endpoint *endpoint, struct jetty *jetty)
{
    UNLINK(endpoint->jetties, jetty)
    for (struct channel *channel = endpoint->channels; channel; channel = channel->next)
        if (channel->target.jetty == jetty)
            channel->target.jetty = NULL;
}

struct channel *channel_new(struct endpoint *endpoint, const struct channel_options *options)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    uint32_t psn = options->first_psn;
    /* This much leaves before anything is known of the path, so a slow one's queue must hold it. */
    uint32_t first_window = MIN(2 * MERGED_ACKS + 8, 3 * endpoint->wire->least_window);
    *channel = (struct channel){endpoint,
                                endpoint->channels,
                                *options,
                                .progress_ns = NEVER,
                                .sender = {.oldest = psn,
                                           .next = psn,
                                           .highest_received = psn,
                                           .recovery = psn,
                                           .window = first_window,
                                           .threshold = WINDOW,
                                           .since_asking = WINDOW,
                                           .timeout_ns = NEVER},
                                .receiver = {.expected = options->peer_first_psn,
                                             .highest = options->peer_first_psn,
                                             .ack_ns = NEVER}};
    endpoint->accepted += !options->jetty;
    return endpoint->channels = channel;
}

void channel_reroute(struct channel *channel, const struct route *route)
{
    channel->options.route = *route;
}

void fail_channel(struct channel *channel, unsigned outcome)
{
    /* A listener must learn that its peer is gone, even if it was only responding. */
    if (outcome == UBT_ACK_TIMEOUT && channel->endpoint->options.challenges_peers &&
        !channel->initiator.backlog)
        end_work(channel->endpoint, channel->options.jetty,
                 (struct ending){.completion = {.outcome = outcome}});
    channel->failed = true;
    end_all_work(channel, outcome);
    free_sender(channel);
    free_receiver(channel);
}

void channel_abort(struct channel *channel)
{
    fail_channel(channel, UBT_FLUSHED);
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    fail_channel(channel, UBT_DONE);
    UNLINK(channel->endpoint->channels, channel)
    channel->endpoint->accepted -= !channel->options.jetty;
    free(channel->initiator.parts);
    free(channel->target.responses);
    free(channel);
}

uint32_t channel_backlog(const struct channel *channel)
{
    return channel->initiator.backlog;
}

uint64_t channel_retransmitted(const struct channel *channel)
{
    return channel->sender.retransmitted;
}

/* An operation's packets have consecutive PSNs, so a response cannot cut into a request. */
INLINES_ALL static bool send_next(struct channel *channel)
{
    struct endpoint *endpoint = channel->endpoint;
    enum ubt_transport transport = channel->options.transport;
    bool responding = !channel->initiator.sending && has_response(channel);
    struct draft draft;
    if (!(responding || has_request(channel)) || !has_credit(channel) ||
        (transport == UBT_RTP ? !sender_has_room(channel)
                              : !responding && endpoint->wire->is_full) ||
        !begin_packet(endpoint, &channel->options.route, transport, &draft))
        return false;
    (responding ? write_response : write_request)(channel, &draft);
    if (transport == UBT_RTP) {
        send_reliably(channel, &draft);
    } else {
        send_packet_once(endpoint, &draft);
        channel->challenge.credit -= draft.packet->length;
    }
    if (channel->initiator.early_status)
        take_early_status(channel);
    return !channel->failed;
}

static int64_t serve_channel(struct channel *channel)
{
    struct endpoint *endpoint = channel->endpoint;
    int64_t now = endpoint->now;
    int64_t patience = endpoint->wire->patience_ns;
    if (channel->progress_ns != NEVER && now - channel->progress_ns >= patience) {
        fail_channel(channel, UBT_ACK_TIMEOUT);
        return NEVER;
    }
    resend_lost(channel);
    int burst = channel->options.route.offload ? OFFLOADED_BURST : BURST;
    int sent = 0;
    while (sent < burst && send_next(channel))
        sent++;
    if (channel->receiver.ack_ns <= now)
        send_acknowledgement(channel);
    int64_t challenge_ns = challenge_peer(channel);
    bool awaits = channel->initiator.awaited || channel->sender.oldest != channel->sender.next;
    channel->progress_ns = awaits ? MIN(channel->progress_ns, now) : NEVER;
    const int64_t times[] = {channel->receiver.ack_ns,
                             channel->sender.timeout_ns,
                             awaits ? channel->progress_ns + patience : NEVER,
                             channel->target.count ? channel->target.due_ns : NEVER,
                             channel->initiator.paused_until,
                             challenge_ns};
    int64_t due = sent == burst ? now : NEVER;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        due = times[i] > now ? MIN(due, times[i]) : due;
    return due;
}

int64_t endpoint_transmit(struct endpoint *endpoint)
{
    int64_t due = NEVER;
    endpoint->now = endpoint->wire->clock(endpoint->wire);
    for (struct channel *channel = endpoint->channels; channel; channel = channel->next) {
        int64_t own = channel->failed ? NEVER : serve_channel(channel);
        due = MIN(due, own);
        /* Datagrams have no window, so only this keeps their buffers within the limit. */
        if (endpoint->in_use >= endpoint->most_buffers) {
            endpoint->wire->flush(endpoint->wire);
            reclaim(endpoint);
        }
    }
    endpoint->wire->flush(endpoint->wire);
    reclaim(endpoint);
    return due;
}

void endpoint_say_goodbye(struct endpoint *endpoint)
{
    for (struct channel *channel = endpoint->channels; channel; channel = channel->next) {
        channel->target.due_ns = 0;
        channel->receiver.ack_ns = channel->receiver.ack_ns == NEVER ? NEVER : 0;
    }
    endpoint_transmit(endpoint);
}

void deliver(struct channel *channel, const struct ubt_packet *packet)
{
    if (packet->headers.tah && packet->has_payload)
        (ubt_ta_is_response(packet->headers.tah[0]) ? take_response : take_request)(channel,
                                                                                    packet);
}

static struct channel *accept_channel(struct endpoint *endpoint, const struct ubt_packet *packet,
                                      uint32_t tpn)
{
    uint32_t psn = first_psn_of(tpn);
    if (!endpoint->options.accepts_channels || packet->role != UBT_ROLE_DATA ||
        ubt_get(packet->headers.tph, UBT_rtph_src_tpn) != tpn ||
        ((ubt_get32(packet->headers.tph, UBT_rtph_psn) - psn) & UBT_PSN_MASK) >= WINDOW)
        return NULL;
    struct channel *idlest = NULL;
    for (struct channel *each = endpoint->channels; each && endpoint->accepted == MOST_ACCEPTED;
         each = each->next)
        if (!each->options.jetty && (!idlest || each->heard_ns < idlest->heard_ns))
            idlest = each;
    channel_free(idlest);
    uint32_t mtu = endpoint->wire->path_mtu(endpoint->wire, &packet->source, NULL);
    return !mtu ? NULL
                : channel_new(endpoint,
                              &(struct channel_options){UBT_RTP,
                                                        {packet->destination, packet->source},
                                                        NULL,
                                                        tpn,
                                                        tpn,
                                                        psn,
                                                        psn,
                                                        .mtu = MIN(mtu, USUAL_MTU)});
}

/* CTP has no channel numbers, so its packets go by the initiator's jetty. */
static struct channel *channel_for(struct endpoint *endpoint, const struct ubt_packet *packet)
{
    const struct ubt_headers *headers = &packet->headers;
    bool reliable = packet->carrier == UBT_CARRIER_RTP;
    uint32_t number = reliable ? ubt_get32(headers->tph, UBT_rtph_dst_tpn)
                               : ubt_get32(headers->tah, UBT_btah_ini_rc_id);
    for (struct channel *channel = endpoint->channels; channel; channel = channel->next) {
        const struct channel_options *options = &channel->options;
        if (options->transport == (reliable ? UBT_RTP : UBT_CTP) &&
            (reliable ? options->tpn == number &&
                            options->peer_tpn == ubt_get(headers->tph, UBT_rtph_src_tpn)
                      : number == (ubt_ta_is_response(headers->tah[0]) ? options->jetty->id
                                                                       : options->peer_jetty)) &&
            ubt_address_equal(&options->route.peer, &packet->source))
            return channel;
    }
    return reliable ? accept_channel(endpoint, packet, number) : NULL;
}

static bool has_right_icrc(const struct wire *wire, const struct ubt_packet *packet)
{
    return packet->icrc == UBT_CRC_GOOD ||
           (wire->ip_ids && has_icrc_of_other_id(wire->ip_ids, packet));
}

static void take_frame(void *context, const struct ubt_frame *frame, int64_t now)
{
    struct endpoint *endpoint = context;
    struct ubt_packet *packet = &endpoint->packet;
    endpoint->now = now;
    ubt_decode(packet, frame, &endpoint->decoding);
    if (!has_right_icrc(endpoint->wire, packet) || packet->malformed || packet->compact ||
        !packet->headers.tph ||
        (packet->carrier != UBT_CARRIER_RTP && !(packet->headers.tah && packet->has_payload)))
        return;
    if (packet->carrier == UBT_CARRIER_UTP && take_challenge(endpoint, packet))
        return;
    struct channel *channel =
        packet->carrier == UBT_CARRIER_UTP ? NULL : channel_for(endpoint, packet);
    if (!channel && packet->carrier != UBT_CARRIER_RTP)
        take_datagram(endpoint, packet);
    if (!channel || channel->failed)
        return;
    channel->heard_ns = endpoint->now;
    earn_credit(channel, packet->length);
    if (packet->carrier == UBT_CARRIER_CTP) {
        deliver(channel, packet);
    } else if (packet->role == UBT_ROLE_DATA) {
        take_rtp_data(channel, packet);
    } else {
        take_transport_status(channel, packet);
        take_acknowledgement(channel, packet);
    }
}

int endpoint_receive(struct endpoint *endpoint, int64_t deadline)
{
    return endpoint->wire->receive(endpoint->wire, deadline, take_frame, endpoint);
}
