/* The transaction layer's target (7.4): guarded access to memory, messages, and the echo. */
#include "transport/scatter.h"
#include "transport/state.h"

enum { RESPONSES = 2 * OPEN_SEGMENTS, MOST_MERGED = 31 };

/* NULL unless a segment allows all of that. */
static uint8_t *reach(const struct channel *channel, uint32_t token_id, uint32_t token,
                      uint64_t address, uint64_t length, unsigned right)
{
    for (const struct segment *each = channel->endpoint->segments; each; each = each->next)
        if (each->token_id == token_id && (!each->needs_token || each->token == token) &&
            each->rights & right && (!each->only || each->only == channel) &&
            address >= each->address && length <= each->size &&
            address - each->address <= each->size - length)
            return each->base + (address - each->address);
    return NULL;
}

static uint8_t *reach_for(const struct channel *channel, const struct ubt_packet *packet,
                          uint64_t length, unsigned right)
{
    return reach(channel, ubt_get32(packet->headers.maetah, UBT_maetah_token_id),
                 (uint32_t)FIELD_IN(packet, tvetah, token_value), ubt_memory_address(packet),
                 length, right);
}

static void fail(struct target *target, uint8_t status, uint8_t info)
{
    if (target->status == UBT_RSPST_OK) {
        target->status = status;
        target->info = info;
    }
}

static struct jetty *jetty_for(const struct endpoint *endpoint, const struct channel *channel,
                               const struct ubt_packet *packet)
{
    const uint8_t *mtetah = header_in(packet, UBT_HDR_mtetah);
    uint64_t token = packet->headers.maetah ? FIELD_IN(packet, immetah, immediate_token_value)
                                            : FIELD_IN(packet, tvetah, token_value);
    for (struct jetty *jetty = endpoint->jetties; jetty && mtetah; jetty = jetty->next)
        if (jetty->id == ubt_get(mtetah, UBT_mtetah_tgt_tc_id) && jetty->inbox &&
            (!jetty->needs_token || jetty->token == token) &&
            (channel ? !jetty->only || jetty->only == channel
                     : jetty->takes_datagrams &&
                           (!jetty->only ||
                            ubt_address_equal(&jetty->only->options.route.peer, &packet->source))))
            return jetty;
    return NULL;
}

static struct receive take_receive(struct inbox *inbox)
{
    struct receive receive = inbox->ring[inbox->first];
    inbox->first = (inbox->first + 1) % inbox->depth;
    inbox->count--;
    return receive;
}

static void claim_receive(struct channel *channel, const struct ubt_packet *packet)
{
    struct target *target = &channel->target;
    struct jetty *jetty = jetty_for(channel->endpoint, channel, packet);
    uint16_t tassn = (uint16_t)ubt_get(packet->headers.tah, UBT_btah_ini_tassn);
    target->refusing &= tassn != target->refused_tassn;
    if (!jetty) {
        fail(target, UBT_RSPST_ERROR, INFO_ABORT);
    } else if (target->refusing || !jetty->inbox->count) {
        target->refused_tassn = target->refusing ? target->refused_tassn : tassn;
        target->refusing = true;
        fail(target, UBT_RSPST_RNR, RNR_TIMER);
    } else {
        target->jetty = jetty;
        target->receive = take_receive(jetty->inbox);
    }
}

static void end_receive(struct endpoint *endpoint, const struct jetty *jetty,
                        const struct ubt_packet *packet, uint64_t id, uint32_t length, bool fits)
{
    const uint8_t *immetah = header_in(packet, UBT_HDR_immetah);
    end_work(endpoint, jetty,
             (struct ending){{NULL, id, immetah ? ubt_get(immetah, UBT_immetah_immediate_data) : 0,
                              length, fits ? UBT_DONE : UBT_LOCAL_LENGTH, true},
                             immetah,
                             packet->headers.maetah,
                             &packet->source,
                             ubt_get32(packet->headers.tah, UBT_btah_ini_rc_id)});
}

static void fill_receive(const struct receive *receive, uint32_t offset,
                         const struct ubt_packet *packet)
{
    if (receive->element_count)
        scatter(receive->elements, offset, payload_of(packet), packet->payload_length);
    else
        memcpy(receive->bytes + offset, payload_of(packet), packet->payload_length);
}

static void take_message(struct channel *channel, const struct ubt_packet *packet, bool is_first)
{
    struct target *target = &channel->target;
    if (is_first)
        claim_receive(channel, packet);
    if (!target->jetty || packet->payload_length > target->receive.length - target->received)
        fail(target, UBT_RSPST_ERROR, INFO_ABORT);
    if (target->status == UBT_RSPST_OK && packet->payload_length) {
        fill_receive(&target->receive, target->received, packet);
        target->received += packet->payload_length;
    }
}

/* The first packet answers for the whole segment, so that a refused write changes nothing. */
static void take_write(struct channel *channel, const struct ubt_packet *packet, bool is_first)
{
    struct target *target = &channel->target;
    uint8_t *place =
        reach_for(channel, packet,
                  MAX(packet->payload_length, is_first ? ubt_memory_length(packet) : 0), MAY_WRITE);
    if (!place)
        fail(target, UBT_RSPST_ERROR, INFO_ABORT);
    else if (target->status == UBT_RSPST_OK)
        memcpy(place, payload_of(packet), packet->payload_length);
    if (target->status == UBT_RSPST_OK && packet->headers.tah[0] == UBT_TA_WRITE_IMMEDIATE &&
        ends_operation(packet) && !target->jetty) {
        claim_receive(channel, packet);
        target->received = (uint32_t)FIELD_IN(packet, immetah, msg_length);
    }
}

static uint64_t combine(unsigned opcode, uint64_t old, const uint64_t *operands)
{
    const uint64_t results[] = {old == operands[1] ? operands[0] : old,
                                operands[0],
                                old,
                                old,
                                old + operands[0],
                                old - operands[0],
                                old & operands[0],
                                old | operands[0],
                                old ^ operands[0]};
    return results[opcode - UBT_TA_COMPARE_SWAP];
}

/* With the processor's own atomics, since the memory's owner may be using them too. */
static uint64_t take_atomic(struct channel *channel, const struct ubt_packet *packet)
{
    unsigned opcode = packet->headers.tah[0];
    uint32_t size = ubt_memory_length(packet);
    uint64_t operands[2] = {0};
    if ((size != 4 && size != 8) || packet->payload_length != 2 * size ||
        opcode == UBT_TA_ATOMIC_STORE || opcode == UBT_TA_ATOMIC_LOAD)
        fail(&channel->target, UBT_RSPST_ERROR, INFO_UNSUPPORTED);
    void *place = channel->target.status ? NULL : reach_for(channel, packet, size, MAY_ATOMIC);
    if (!place || (uintptr_t)place % size) {
        fail(&channel->target, UBT_RSPST_ERROR, INFO_ABORT);
        return 0;
    }
    for (size_t i = 0; i < 2; i++)
        memcpy(&operands[i], payload_of(packet) + i * size, size);
    uint64_t wide = 0;
    uint32_t narrow = 0;
    while (size == 8 ? !__atomic_compare_exchange_n((uint64_t *)place, &wide,
                                                    combine(opcode, wide, operands), false,
                                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
                     : !__atomic_compare_exchange_n((uint32_t *)place, &narrow,
                                                    (uint32_t)combine(opcode, narrow, operands),
                                                    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
    return wide | narrow;
}

static bool is_plain_ack(const struct response *response)
{
    return response->opcode == UBT_TA_ACK && response->status == UBT_RSPST_OK;
}

static void queue_response(struct channel *channel, const struct response *response)
{
    struct target *target = &channel->target;
    struct response *last =
        target->count ? &target->responses[(target->first + target->count - 1) % RESPONSES] : NULL;
    int64_t due =
        channel->endpoint->now + (response->can_wait ? channel->endpoint->wire->ack_delay_ns : 0);
    target->due_ns = last ? MIN(target->due_ns, due) : due;
    if (last && is_plain_ack(last) && is_plain_ack(response) &&
        last->initiator == response->initiator && last->info < MOST_MERGED &&
        (uint16_t)(last->tassn + last->info + 1) == response->tassn) {
        if (++last->info >= MERGED_ACKS - 1)
            target->due_ns = channel->endpoint->now;
    } else if (target->count == RESPONSES ||
               (!target->responses && !(target->responses = calloc(RESPONSES, sizeof *response)))) {
        fail_channel(channel, UBT_REMOTE_FAILURE);
    } else {
        target->responses[(target->first + target->count++) % RESPONSES] = *response;
    }
}

void take_request(struct channel *channel, const struct ubt_packet *packet)
{
    struct target *target = &channel->target;
    const uint8_t *btah = packet->headers.tah;
    unsigned opcode = btah[0];
    bool is_first = !target->inside;
    struct response response = {UBT_TA_ACK, .optional = packet->optional,
                                (uint16_t)ubt_get(btah, UBT_btah_ini_tassn),
                                .initiator = ubt_get32(btah, UBT_btah_ini_rc_id)};
    if (is_first) {
        target->status = target->info = 0;
        target->received = 0;
    }
    if (opcode <= UBT_TA_SEND_IMMEDIATE) {
        take_message(channel, packet, is_first);
        response.can_wait =
            packet->carrier == UBT_CARRIER_RTP && !ubt_get(packet->headers.tph, UBT_rtph_a);
    } else if (opcode == UBT_TA_WRITE || opcode == UBT_TA_WRITE_IMMEDIATE) {
        take_write(channel, packet, is_first);
    } else if (opcode == UBT_TA_READ || ubt_ta_is_atomic(opcode)) {
        response.opcode = opcode == UBT_TA_READ ? UBT_TA_READ_RESPONSE : UBT_TA_ATOMIC_RESPONSE;
        response.task = (uint16_t)FIELD_IN(packet, taidetah, taid);
        response.offset = (uint32_t)FIELD_IN(packet, ofstetah, offset);
        response.length = ubt_memory_length(packet);
        response.token_id = ubt_get32(packet->headers.maetah, UBT_maetah_token_id);
        response.token = (uint32_t)FIELD_IN(packet, tvetah, token_value);
        response.value =
            opcode == UBT_TA_READ ? ubt_memory_address(packet) : take_atomic(channel, packet);
        if (opcode == UBT_TA_READ && packet->carrier != UBT_CARRIER_RTP &&
            response.length > channel->options.mtu)
            fail(target, UBT_RSPST_ERROR, INFO_UNSUPPORTED);
    } else {
        fail(target, UBT_RSPST_ERROR, INFO_UNSUPPORTED);
    }
    if ((target->inside = !ends_operation(packet)))
        return;
    if (target->jetty)
        end_receive(channel->endpoint, target->jetty, packet, target->receive.id, target->received,
                    target->status == UBT_RSPST_OK);
    target->jetty = NULL;
    response.status = target->status;
    response.info = target->info;
    response.can_wait &= target->status == UBT_RSPST_OK;
    /* No_TAACK is valid only under CTP (7.2.1), and holds back no response that carries data. */
    bool is_unwanted = packet->carrier == UBT_CARRIER_CTP && response.opcode == UBT_TA_ACK &&
                       ubt_get(btah, UBT_btah_no_taack);
    if (opcode != UBT_TA_PREFETCH && !is_unwanted)
        queue_response(channel, &response);
}

bool has_response(const struct channel *channel)
{
    return channel->target.count && channel->target.due_ns <= channel->endpoint->now;
}

void write_response(struct channel *channel, struct draft *draft)
{
    struct target *target = &channel->target;
    struct response *response = &target->responses[target->first];
    bool reads = response->opcode == UBT_TA_READ_RESPONSE;
    /* Anew for each packet, as the segment may have been withdrawn since the last. */
    const uint8_t *bytes =
        reads && !response->status
            ? reach(channel, response->token_id, response->token, response->value + response->sent,
                    response->length - response->sent, MAY_READ)
            : NULL;
    if (reads && !bytes && !response->status) {
        response->status = UBT_RSPST_ERROR;
        response->info = INFO_ABORT;
    }
    uint8_t *atah = ubt_build_header(&draft->builder, UBT_HDR_atah);
    ubt_set(atah, UBT_atah_ta_opcode, response->opcode);
    ubt_set(atah, UBT_atah_ini_tassn, response->tassn);
    ubt_set(atah, UBT_atah_rspst, response->status);
    ubt_set(atah, UBT_atah_rspinfo, response->info);
    ubt_set(atah, UBT_atah_ini_rc_id, response->initiator);
    if (response->opcode != UBT_TA_ACK &&
        (response->optional == UBT_OPTIONAL_TAID || response->optional == UBT_OPTIONAL_BOTH))
        ubt_set(ubt_build_header(&draft->builder, UBT_HDR_taidetah), UBT_taidetah_taid,
                response->task);
    if (reads && response->optional >= UBT_OPTIONAL_OFFSET)
        ubt_set(ubt_build_header(&draft->builder, UBT_HDR_ofstetah), UBT_ofstetah_offset,
                response->offset + response->sent / 1024);
    if (bytes) {
        uint32_t size = MIN(response->length - response->sent, channel->options.mtu);
        ubt_build_bytes(&draft->builder, bytes, size);
        draft->last = (response->sent += size) == response->length;
    } else if (response->opcode == UBT_TA_ATOMIC_RESPONSE && !response->status) {
        uint64_t high_first = htobe64(response->value);
        ubt_build_bytes(&draft->builder, (const uint8_t *)&high_first + 8 - response->length,
                        response->length);
    }
    target->first = (target->first + draft->last) % RESPONSES;
    target->count -= draft->last;
}

/* A reply's flow follows from its request's, so that one who varies the flow tries all ways back.
 */
static uint32_t flow_of_reply(const struct endpoint *endpoint, const struct ubt_packet *packet)
{
    if (endpoint->wire->native)
        return (uint32_t)FIELD_IN(packet, nth24, lbf);
    return ubt_get32(packet->headers.udp, UBT_udp_srcport) - endpoint->wire->port;
}

/* Never longer than the request, and never to another responder, so it cannot be used to flood. */
static void echo(struct endpoint *endpoint, const struct ubt_packet *packet)
{
    const uint8_t *immetah = header_in(packet, UBT_HDR_immetah);
    uint32_t asker = ubt_get32(packet->headers.tah, UBT_btah_ini_rc_id);
    bool compact = packet->carrier == UBT_CARRIER_CTP;
    struct route back = {.local = packet->destination,
                         .peer = packet->source,
                         .flow = flow_of_reply(endpoint, packet)};
    struct draft draft;
    if (!immetah || asker == UBT_ECHO_JETTY || packet->payload_length > UBT_LARGEST_ECHO ||
        !begin_packet(endpoint, &back, compact ? UBT_CTP : UBT_UTP, &draft))
        return;
    uint8_t *btah = ubt_build_header(&draft.builder, UBT_HDR_btah);
    ubt_set(btah, UBT_btah_ta_opcode, UBT_TA_SEND_IMMEDIATE);
    ubt_set(btah, UBT_btah_ee_bits, NON_TEE);
    ubt_set(btah, UBT_btah_ini_tassn, ubt_get(packet->headers.tah, UBT_btah_ini_tassn));
    ubt_set(btah, UBT_btah_mt_en, 1);
    ubt_set(btah, UBT_btah_ini_rc_id, UBT_ECHO_JETTY);
    ubt_set(ubt_build_header(&draft.builder, UBT_HDR_mtetah), UBT_mtetah_tgt_tc_id, asker);
    if (header_in(packet, UBT_HDR_ofstetah))
        ubt_build_header(&draft.builder, UBT_HDR_ofstetah);
    ubt_set(ubt_build_header(&draft.builder, UBT_HDR_immetah), UBT_immetah_immediate_data,
            ubt_get(immetah, UBT_immetah_immediate_data));
    ubt_build_bytes(&draft.builder, payload_of(packet), packet->payload_length);
    size_t asked = (size_t)(packet->data + packet->length - UBT_SIZE_icrc - packet->headers.tph);
    if (roundup(ubt_build_bytes_from(&draft.builder, draft.tph), (size_t)4) <= asked)
        send_packet_once(endpoint, &draft);
    else
        spend_buffer(endpoint, draft.packet);
}

void take_datagram(struct endpoint *endpoint, const struct ubt_packet *packet)
{
    if (packet->headers.tah[0] > UBT_TA_SEND_IMMEDIATE)
        return;
    struct jetty *jetty = jetty_for(endpoint, NULL, packet);
    if (!jetty && endpoint->options.answers_echo &&
        FIELD_IN(packet, mtetah, tgt_tc_id) == UBT_ECHO_JETTY)
        echo(endpoint, packet);
    if (!jetty || !jetty->inbox->count)
        return;
    struct receive receive = take_receive(jetty->inbox);
    bool fits = packet->payload_length <= receive.length;
    if (fits && packet->payload_length)
        fill_receive(&receive, 0, packet);
    end_receive(endpoint, jetty, packet, receive.id, packet->payload_length, fits);
}
