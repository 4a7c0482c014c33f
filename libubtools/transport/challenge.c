/*
 * Making sure that a peer receives. Acknowledgements prove nothing, as whoever set up the channel
 * knows its PSNs. So a channel of an endpoint that `challenges_peers` sends on credit: as many
 * bytes as it has received, and a grant for each random number that the peer has sent back.
 *
 * The challenge and its answer are empty UTP sends with the number as their immediate. They are
 * told from other messages by their initiator, which is no real jetty.
 */
#include "transport/state.h"

enum { CHALLENGER = 1022, ANSWERER = 1023 };
enum { GRANT_BYTES = 4 << 20, LEAST_GRANT_BYTES = 256 << 10 };
#define FIRST_PAUSE_NS (4 * NS_PER_MS)
#define LONGEST_PAUSE_NS (500 * NS_PER_MS)
/* A peer that has answered before may be losing packets under load, and is asked more often. */
#define LONGEST_PAUSE_AFTER_ANSWER_NS (16 * NS_PER_MS)

static void send_number(struct channel *channel, uint32_t initiator, uint64_t number)
{
    struct draft draft;
    if (!begin_packet(channel->endpoint, &channel->options.route, UBT_UTP, &draft))
        return;
    uint8_t *btah = ubt_build_header(&draft.builder, UBT_HDR_btah);
    ubt_set(btah, UBT_btah_ta_opcode, UBT_TA_SEND_IMMEDIATE);
    ubt_set(btah, UBT_btah_ee_bits, NON_TEE);
    ubt_set(btah, UBT_btah_ini_tassn, channel->challenge.tassn++);
    ubt_set(btah, UBT_btah_mt_en, 1);
    ubt_set(btah, UBT_btah_ini_rc_id, initiator);
    ubt_set(ubt_build_header(&draft.builder, UBT_HDR_mtetah), UBT_mtetah_tgt_tc_id,
            channel->options.peer_jetty);
    ubt_build_header(&draft.builder, UBT_HDR_ofstetah);
    ubt_set(ubt_build_header(&draft.builder, UBT_HDR_immetah), UBT_immetah_immediate_data, number);
    send_packet_once(channel->endpoint, &draft);
}

void earn_credit(struct channel *channel, uint32_t bytes)
{
    channel->challenge.credit = MIN(channel->challenge.credit + bytes, GRANT_BYTES);
}

/* Once a peer has answered, the next challenge goes out early, so that sending need not pause. */
static bool needs_credit(struct channel *channel)
{
    const struct challenge *challenge = &channel->challenge;
    if (challenge->credit > 0)
        return challenge->credit < challenge->grant / 2;
    return has_request(channel) || has_response(channel) || channel->sender.lost_count;
}

int64_t challenge_peer(struct channel *channel)
{
    struct endpoint *endpoint = channel->endpoint;
    struct challenge *challenge = &channel->challenge;
    if (!endpoint->options.challenges_peers || channel->failed || !needs_credit(channel))
        return NEVER;
    if (!challenge->number) {
        challenge->number = (uint64_t)endpoint_random(endpoint) << 32;
        challenge->number |= endpoint_random(endpoint) | 1;
        challenge->since_ns = challenge->due_ns = endpoint->now;
    }
    int64_t waited = endpoint->now - challenge->since_ns;
    if (waited >= endpoint->wire->patience_ns) {
        fail_channel(channel, UBT_ACK_TIMEOUT);
        return NEVER;
    }
    if (endpoint->now >= challenge->due_ns) {
        send_number(channel, CHALLENGER, challenge->number);
        int64_t longest = challenge->grant ? LONGEST_PAUSE_AFTER_ANSWER_NS : LONGEST_PAUSE_NS;
        challenge->due_ns = endpoint->now + MIN(MAX(waited, FIRST_PAUSE_NS), longest);
    }
    return challenge->due_ns;
}

/* Datagrams have no window that would stop them sooner, so their channels split one grant. */
static int64_t grant_for(const struct channel *channel)
{
    int64_t channels = 0;
    if (!is_datagram(channel))
        return GRANT_BYTES;
    for (const struct channel *each = channel->endpoint->channels; each; each = each->next)
        channels++;
    return MAX(GRANT_BYTES / MAX(channels, 1), LEAST_GRANT_BYTES);
}

static struct channel *channel_of_jetty(const struct endpoint *endpoint,
                                        const struct ubt_packet *packet)
{
    uint64_t jetty = FIELD_IN(packet, mtetah, tgt_tc_id);
    for (struct channel *channel = endpoint->channels; channel; channel = channel->next)
        if (channel->options.jetty && channel->options.jetty->id == jetty &&
            ubt_address_equal(&channel->options.route.peer, &packet->source))
            return channel;
    return NULL;
}

bool take_challenge(struct endpoint *endpoint, const struct ubt_packet *packet)
{
    uint64_t initiator = ubt_get(packet->headers.tah, UBT_btah_ini_rc_id);
    if ((initiator != CHALLENGER && initiator != ANSWERER) || packet->payload_length ||
        packet->headers.tah[0] != UBT_TA_SEND_IMMEDIATE)
        return false;
    struct channel *channel = channel_of_jetty(endpoint, packet);
    if (!channel)
        return false;
    struct challenge *challenge = &channel->challenge;
    uint64_t number = FIELD_IN(packet, immetah, immediate_data);
    if (initiator == CHALLENGER) {
        send_number(channel, ANSWERER, number);
    } else if (number && number == challenge->number) {
        challenge->number = 0;
        challenge->credit = challenge->grant = grant_for(channel);
    }
    return true;
}
