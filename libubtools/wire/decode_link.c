/* The link layer: packet form, and flits with their block headers and trailers (4.3.2). */
#include "wire/blocks.h"
#include "wire/cursor.h"

static bool is_control_block(struct cursor *cursor)
{
    const uint8_t *first = peek(cursor, UBT_SIZE_lbh);
    return first && ubt_get(first, UBT_lph_cfg) == UBT_CFG_CONTROL;
}

void decode_packet_form(struct cursor *cursor)
{
    struct ubt_packet *packet = cursor->packet;
    if (is_control_block(cursor)) {
        packet->bcrc = UBT_CRC_NOT_CHECKED;
        decode_control_block(cursor);
        return;
    }
    const uint8_t *lph = packet->headers.lph = TAKE(cursor, lph);
    if (!lph)
        return;
    int plength = (int)ubt_get(lph, UBT_lph_plength);
    if (plength != ubt_plength_encode(left(cursor), UBT_CRC_MODE) &&
        plength != ubt_plength_encode(left(cursor), UBT_NO_CRC_MODE))
        note(cursor, looks_like_ns3(packet) ? UBT_NOTE_ns3 : UBT_NOTE_plength);
    decode_network(cursor, ubt_get32(lph, UBT_lph_cfg));
}

static void gather_blocks(struct ubt_packet *packet, enum ubt_flit_mode mode)
{
    const struct ubt_frame *frame = &packet->frame;
    size_t gathered = 0;
    for (size_t block = 0; gathered < packet->length; block++) {
        size_t from = offset_in_flits(gathered, mode);
        size_t wanted = MIN(packet->length, bytes_in_blocks(block + 1, mode)) - gathered;
        size_t present = frame->captured > from ? MIN(wanted, frame->captured - from) : 0;
        if (present)
            memcpy(packet->scratch + gathered, frame->data + from, present);
        gathered += present;
        if (present < wanted)
            break;
    }
    packet->data = packet->scratch;
    packet->captured = (uint32_t)gathered;
}

static void decode_packet_in_flits(struct cursor *cursor, enum ubt_flit_mode mode)
{
    struct ubt_packet *packet = cursor->packet;
    const uint8_t *lph = packet->headers.lph = TAKE(cursor, lph);
    if (!lph)
        return;
    unsigned plength = ubt_get32(lph, UBT_lph_plength);
    int payload = ubt_plength_decode(plength, mode);
    if (payload < 0 || ubt_plength_flits(plength) * UBT_FLIT != packet->frame.length) {
        stop(cursor, UBT_NOTE_flit_count);
        return;
    }
    cursor->end = packet->length = UBT_SIZE_lph + (uint32_t)payload;
    gather_blocks(packet, mode);
    decode_network(cursor, ubt_get32(lph, UBT_lph_cfg));
}

static void check_lbh(struct cursor *cursor, uint32_t start)
{
    const struct ubt_frame *frame = &cursor->packet->frame;
    if (start + UBT_SIZE_lbh > frame->captured)
        return;
    add_layer(cursor, UBT_HDR_lbh, start, UBT_SIZE_lbh, UBT_LAYER_IN_FRAME);
    const uint8_t *lbh = frame->data + start;
    note_if(cursor,
            ubt_get(lbh, UBT_lbh_vl) != ubt_get(frame->data, UBT_lph_vl) ||
                ubt_get(lbh, UBT_lbh_cfg) != ubt_get(frame->data, UBT_lph_cfg),
            UBT_NOTE_lbh_mismatch);
}

static void check_bcrc(struct cursor *cursor, uint32_t start, uint32_t end)
{
    const uint8_t *block = cursor->packet->frame.data + start;
    uint32_t covered = end - start - UBT_SIZE_bcrc;
    add_layer(cursor, UBT_HDR_bcrc, start + covered, UBT_SIZE_bcrc, UBT_LAYER_IN_FRAME);
    uint32_t found = ubt_get32(block + covered, UBT_bcrc_crc30);
    if (found != ubt_bcrc(block, covered, 2))
        note(cursor,
             found == ubt_bcrc(block, covered, 0) ? UBT_NOTE_bcrc_short_form : UBT_NOTE_bad_bcrc);
}

/* Goes by the frame's size and not by PLENGTH, which may be what a bit error hit. */
static void check_blocks(struct cursor *cursor, enum ubt_flit_mode mode)
{
    struct ubt_packet *packet = cursor->packet;
    const struct ubt_frame *frame = &packet->frame;
    if (mode == UBT_CRC_MODE)
        packet->bcrc = UBT_CRC_NOT_CHECKED;
    if (!frame->length || frame->length % UBT_FLIT || frame->length > UBT_MAX_FLIT_BYTES)
        return;
    for (uint32_t start = 0; start < frame->length; start += UBT_BLOCK) {
        uint32_t end = MIN(start + UBT_BLOCK, frame->length);
        if (start)
            check_lbh(cursor, start);
        if (mode == UBT_CRC_MODE && end <= frame->captured)
            check_bcrc(cursor, start, end);
    }
    if (frame->captured == frame->length) {
        const uint8_t *end = frame->data + frame->length;
        if (mode == UBT_CRC_MODE) {
            packet->bcrc = UBT_CRC_GOOD;
            note_if(cursor, ubt_get(end - UBT_SIZE_bcrc, UBT_bcrc_error_flag), UBT_NOTE_poisoned);
        } else {
            add_layer(cursor, UBT_HDR_end, frame->length - UBT_SIZE_end, UBT_SIZE_end,
                      UBT_LAYER_IN_FRAME);
            note_if(cursor, ubt_get(end - UBT_SIZE_end, UBT_end_error_flag), UBT_NOTE_poisoned);
        }
    }
    if (ubt_has_note(packet, UBT_NOTE_bad_bcrc))
        packet->bcrc = UBT_CRC_BAD;
}

void decode_flits(struct cursor *cursor, enum ubt_flit_mode mode)
{
    const struct ubt_frame *frame = &cursor->packet->frame;
    if (is_control_block(cursor))
        decode_control_block(cursor);
    else
        decode_packet_in_flits(cursor, mode);
    check_blocks(cursor, mode);
    note_if(cursor, frame->captured < frame->length, UBT_NOTE_truncated);
}
