/* Enumeration packets (10.4.3.2). */
#include "wire/cursor.h"

#include <ubtools/field.h>

enum { WIDEST_PATH_TYPE = 2, PREFIX_PADDING = 2 };

size_t ubt_path_size(unsigned type, unsigned hops)
{
    return type > WIDEST_PATH_TYPE ? 0 : 4 * (size_t)howmany(hops * (4U << type), 32);
}

/* Hop 0 lies in the low bits of its dword. The specification is silent; this follows Linux. */
unsigned ubt_path_place(unsigned type, unsigned hop)
{
    unsigned width = 4U << type;
    unsigned low_bit = hop * width;
    return UBT_PLACE(low_bit / 32 * 32 + 32 - low_bit % 32 - width, width);
}

static enum ubt_header_id tlv_header_of(unsigned type)
{
    switch (type) {
    case UBT_TLV_SLICE:
        return UBT_HDR_tlv_slice_info;
    case UBT_TLV_PORT_COUNT:
        return UBT_HDR_tlv_port_num;
    case UBT_TLV_PORT:
        return UBT_HDR_tlv_port_info;
    case UBT_TLV_CAPABILITIES:
        return UBT_HDR_tlv_cap_info;
    default:
        return UBT_HDR_tlv_header;
    }
}

void take_tlvs(struct cursor *cursor)
{
    const uint8_t *tlv;
    while (left(cursor) && (tlv = peek(cursor, 2))) {
        enum ubt_header_id header = tlv_header_of(ubt_get32(tlv, UBT_tlv_header_type));
        uint32_t length = ubt_get32(tlv, UBT_tlv_header_length);
        if (length < ubt_header(header)->size || length % 4 || length > left(cursor)) {
            TAKE(cursor, tlv_header);
            stop(cursor, UBT_NOTE_tlv_length);
        }
        take(cursor, header, length, 0);
    }
}

static void take_scan_body(struct cursor *cursor, const uint8_t *pdu)
{
    bool request = ubt_get(pdu, UBT_scan_request_opcode);
    if (!request && !left(cursor) && ubt_get(pdu, UBT_scan_response_status))
        return;
    switch (ubt_get(pdu, UBT_scan_request_cmd)) {
    case UBT_SCAN_TOPOLOGY:
        if (!request)
            take_tlvs(cursor);
        break;
    case UBT_SCAN_CNA_CONFIG:
        if (request)
            TAKE(cursor, cna_config_request);
        break;
    case UBT_SCAN_CNA_QUERY:
        if (request)
            TAKE(cursor, cna_query_request);
        else
            TAKE(cursor, cna_query_response);
        break;
    default:
        take_opaque(cursor, UBT_NOTE_reserved_value);
    }
}

static void decode_scan_body(struct cursor *cursor)
{
    take_scan_body(cursor, cursor->packet->headers.management);
    if (!cursor->packet->has_payload)
        expect_end(cursor);
}

static void take_paths(struct cursor *cursor)
{
    const uint8_t *header = TAKE(cursor, scan_header);
    if (!header)
        return;
    unsigned type = ubt_get32(header, UBT_scan_header_type);
    unsigned hops = ubt_get32(header, UBT_scan_header_hops);
    if (type > WIDEST_PATH_TYPE && hops) {
        take_opaque(cursor, UBT_NOTE_reserved_value);
        cursor->stopped = true;
        return;
    }
    uint32_t dwords = (uint32_t)ubt_path_size(type, hops) / 4;
    take_records(cursor, UBT_HDR_scan_path_dword_4bit + type,
                 ubt_get(header, UBT_scan_header_r) ? 2 * dwords : dwords);
}

void decode_enumeration(struct cursor *cursor, uint32_t nth_offset)
{
    struct ubt_packet *packet = cursor->packet;
    packet->carrier = UBT_CARRIER_ENUMERATION;
    TAKE(cursor, upih16);
    if (peek(cursor, PREFIX_PADDING))
        cursor->at += PREFIX_PADDING;
    take_paths(cursor);

    const uint8_t *pdu = peek(cursor, 3);
    if (pdu)
        pdu = ubt_get(pdu, UBT_scan_request_opcode) ? TAKE(cursor, scan_request)
                                                    : TAKE(cursor, scan_response);
    packet->headers.management = pdu;
    if (!pdu)
        return;
    uint32_t body = 4 * ubt_get32(pdu, UBT_scan_request_length) - UBT_SIZE_scan_request;
    if (body > left(cursor)) {
        stop(cursor, UBT_NOTE_pdu_length);
    } else if (left(cursor) - body == UBT_SIZE_icrc) {
        /* The ICRC is the administrator's choice, with no flag. */
        decode_with_icrc(cursor, UBT_HDR_nth16, nth_offset, decode_scan_body);
    } else {
        note_if(cursor, body < left(cursor), UBT_NOTE_extra_bytes);
        cursor->end = cursor->at + body;
        decode_scan_body(cursor);
    }
}
