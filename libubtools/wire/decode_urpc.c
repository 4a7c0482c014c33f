/* URPC messages in Send payloads (Appendix H), little-endian as UMDK writes them. */
#include "wire/cursor.h"

enum { VERSION = 1, REQUEST = 0, ACK = 1, LAST_TYPE = 3, MOST_OFFSETS = 512 };

/* Nothing in the UB headers marks URPC, so a payload that does not fit is left as data. */
static bool fits(const struct cursor *cursor, uint32_t size)
{
    return size <= left(cursor);
}

static void take_request(struct cursor *cursor)
{
    uint32_t start = cursor->at;
    const uint8_t *request = TAKE(cursor, urpc_request);
    if (!request)
        return;
    add_layer(cursor, UBT_HDR_urpc_function, start + UBT_PLACE_BYTE(UBT_urpc_request_function),
              UBT_SIZE_urpc_function, UBT_LAYER_REVERSED);
    uint32_t count = ubt_get32(request, UBT_urpc_request_arg_dma_count);
    if (fits(cursor, count * UBT_SIZE_urpc_arg_dma))
        take_records(cursor, UBT_HDR_urpc_arg_dma, count);
}

static void take_response(struct cursor *cursor)
{
    const uint8_t *response = TAKE(cursor, urpc_response);
    if (!response)
        return;
    uint32_t range =
        __builtin_bswap16((uint16_t)ubt_get(response, UBT_urpc_response_request_id_range));
    if (range > 1 && range <= MOST_OFFSETS &&
        fits(cursor, (range - 1) * UBT_SIZE_urpc_return_offset))
        take_records(cursor, UBT_HDR_urpc_return_offset, range - 1);
}

void decode_urpc(struct cursor *cursor)
{
    const uint8_t *first = fits(cursor, UBT_SIZE_urpc_ack) ? peek(cursor, 1) : NULL;
    if (!first || ubt_get(first, UBT_urpc_request_version) != VERSION)
        return;
    unsigned type = ubt_get32(first, UBT_urpc_request_type);
    if (type == REQUEST && fits(cursor, UBT_SIZE_urpc_request))
        take_request(cursor);
    else if (type == ACK)
        TAKE(cursor, urpc_ack);
    else if (type > ACK && type <= LAST_TYPE && fits(cursor, UBT_SIZE_urpc_response))
        take_response(cursor);
}
