/*
 * TAIDETAH and OFSTETAH. The specification calls them optional and gives no flag, so their
 * presence is inferred from lengths and reserved bits, and guessed where those leave it open.
 */
#include "wire/cursor.h"

struct reading {
    enum ubt_optional optional;
    bool guessed;
};

static struct reading certain(enum ubt_optional optional)
{
    return (struct reading){optional, false};
}

static struct reading guess(const struct cursor *cursor, enum ubt_optional likeliest)
{
    enum ubt_optional chosen = cursor->options->optional;
    return chosen == UBT_OPTIONAL_GUESS ? (struct reading){likeliest, true} : certain(chosen);
}

/* Exactly one of the two is there. Only an offset can have a bit set in its second byte. */
static struct reading one_header(struct cursor *cursor)
{
    const uint8_t *bytes = peek(cursor, 2);
    if (bytes && bytes[1])
        return certain(UBT_OPTIONAL_OFFSET);
    struct reading reading = guess(cursor, UBT_OPTIONAL_TAID);
    if (reading.optional == UBT_OPTIONAL_NONE || reading.optional == UBT_OPTIONAL_BOTH)
        return (struct reading){UBT_OPTIONAL_TAID, true};
    return reading;
}

static struct reading by_extra_bytes(struct cursor *cursor, uint32_t extra)
{
    return extra == 4 ? one_header(cursor)
                      : certain(extra == 8 ? UBT_OPTIONAL_BOTH : UBT_OPTIONAL_NONE);
}

/* Bytes beyond a request's MAETAH and TVETAH. Wraps if there are too few, and then fits nothing. */
static uint32_t beyond_memory_headers(const struct cursor *cursor, const uint8_t *btah)
{
    return left(cursor) - (cursor->packet->compact ? UBT_SIZE_maetah_compact : UBT_SIZE_maetah) -
           ubt_get32(btah, UBT_btah_tv_en) * UBT_SIZE_tvetah;
}

static struct reading in_atomic_request(struct cursor *cursor, const uint8_t *btah)
{
    const struct ubt_packet *packet = cursor->packet;
    uint32_t rest = beyond_memory_headers(cursor, btah);
    bool fits_without = rest % 2 == 0 && is_operand_size(rest / 2);
    bool fits_with = rest % 2 == 0 && is_operand_size((rest - UBT_SIZE_taidetah) / 2);
    if (packet->compact && fits_with && fits_without)
        return guess(cursor, UBT_OPTIONAL_NONE);
    if (packet->compact ||
        (cursor->at + UBT_SIZE_maetah > packet->captured && fits_with != fits_without))
        return certain(fits_with ? UBT_OPTIONAL_TAID : UBT_OPTIONAL_NONE);

    /* Behind a TAIDETAH, this word would be the token's, which is a multiple of 256. */
    const uint8_t *maetah = peek(cursor, UBT_SIZE_maetah);
    bool absent = maetah && ubt_get(maetah, UBT_maetah_length) % 256;
    return certain(absent ? UBT_OPTIONAL_NONE : UBT_OPTIONAL_TAID);
}

static struct reading in_read_response(struct cursor *cursor)
{
    const struct ubt_packet *packet = cursor->packet;
    bool whole_mtu =
        packet->carrier == UBT_CARRIER_RTP && !ubt_get(packet->headers.tph, UBT_rtph_last);
    uint32_t extra = left(cursor) % (packet->compact ? 64 : 256);
    if ((whole_mtu || packet->compact) && (extra == 0 || extra == 4 || extra == 8))
        return by_extra_bytes(cursor, extra);
    if (left(cursor) < UBT_SIZE_taidetah)
        return certain(UBT_OPTIONAL_NONE);
    if (cursor->options->optional != UBT_OPTIONAL_GUESS || left(cursor) <= 8 ||
        left(cursor) % 64 == 0)
        return guess(cursor, UBT_OPTIONAL_NONE);
    const uint8_t *bytes = peek(cursor, 5);
    bool reserved_bytes_zero = bytes && !(bytes[0] | bytes[1] | bytes[4]);
    return guess(cursor, reserved_bytes_zero ? UBT_OPTIONAL_BOTH : UBT_OPTIONAL_NONE);
}

static struct reading in_atomic_response(const struct cursor *cursor)
{
    uint32_t bytes = left(cursor);
    if (bytes == 4 || bytes == 8)
        return guess(cursor, UBT_OPTIONAL_NONE);
    return certain(is_operand_size(bytes - UBT_SIZE_taidetah) ? UBT_OPTIONAL_TAID
                                                              : UBT_OPTIONAL_NONE);
}

void take_optional_headers(struct cursor *cursor, const uint8_t *tah)
{
    unsigned opcode = ubt_get32(tah, UBT_btah_ta_opcode);
    struct reading reading;
    if (opcode == UBT_TA_READ)
        reading = by_extra_bytes(cursor, beyond_memory_headers(cursor, tah));
    else if (opcode == UBT_TA_READ_RESPONSE)
        reading = in_read_response(cursor);
    else if (opcode == UBT_TA_ATOMIC_RESPONSE)
        reading = in_atomic_response(cursor);
    else
        reading = in_atomic_request(cursor, tah);
    if (cursor->stopped)
        return;

    note_if(cursor, reading.guessed, UBT_NOTE_guess_optional);
    cursor->packet->optional = (uint8_t)reading.optional;
    unsigned flags = reading.guessed ? UBT_LAYER_GUESSED : 0;
    bool both = reading.optional == UBT_OPTIONAL_BOTH;
    if (both || reading.optional == UBT_OPTIONAL_TAID)
        take(cursor, UBT_HDR_taidetah, UBT_SIZE_taidetah, flags);
    if ((both || reading.optional == UBT_OPTIONAL_OFFSET) &&
        (opcode == UBT_TA_READ || opcode == UBT_TA_READ_RESPONSE))
        take(cursor, UBT_HDR_ofstetah, UBT_SIZE_ofstetah, flags);
}
