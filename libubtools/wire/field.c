/* Reading a field that the tables describe. */
#include "base/util.h"
#include "wire/blocks.h"
#include "wire/tables.h"

enum ubt_type ubt_field_type(const struct ubt_field *field)
{
    static const enum ubt_type types[] = {
        [UBT_FORMAT_DEC] = UBT_TYPE_DECIMAL,         [UBT_FORMAT_HEX] = UBT_TYPE_HEX,
        [UBT_FORMAT_DEC_LE] = UBT_TYPE_DECIMAL,      [UBT_FORMAT_HEX_LE] = UBT_TYPE_HEX,
        [UBT_FORMAT_TIMES_4] = UBT_TYPE_DECIMAL,     [UBT_FORMAT_TIMES_64] = UBT_TYPE_HEX,
        [UBT_FORMAT_LOG_64] = UBT_TYPE_DECIMAL,      [UBT_FORMAT_WHOLE] = UBT_TYPE_HEX,
        [UBT_FORMAT_BYTES] = UBT_TYPE_BYTES,         [UBT_FORMAT_REST] = UBT_TYPE_BYTES,
        [UBT_FORMAT_IPV4] = UBT_TYPE_IPV4,           [UBT_FORMAT_IPV6] = UBT_TYPE_IPV6,
        [UBT_FORMAT_EID_LOW_FIRST] = UBT_TYPE_IPV6,  [UBT_FORMAT_GUID] = UBT_TYPE_GUID,
        [UBT_FORMAT_GUID_LOW_FIRST] = UBT_TYPE_GUID, [UBT_FORMAT_GUID_BY_FLIT] = UBT_TYPE_GUID,
        [UBT_FORMAT_TEXT] = UBT_TYPE_TEXT,           [UBT_FORMAT_DURATION] = UBT_TYPE_DURATION,
        [UBT_FORMAT_FRAME] = UBT_TYPE_FRAME,
    };
    return types[field->format];
}

unsigned ubt_field_bits(const struct ubt_field *field)
{
    switch (field->format) {
    case UBT_FORMAT_TIMES_4:
        return field->width + 2U;
    case UBT_FORMAT_TIMES_64:
    case UBT_FORMAT_WHOLE:
        return 64;
    case UBT_FORMAT_LOG_64:
        return 32;
    default:
        return field->width ? field->width : 32;
    }
}

void ubt_text_field_name(struct ubt_text *text, const struct ubt_field *field)
{
    ubt_text_add(text, field->header->prefix);
    ubt_text_add(text, ".");
    ubt_text_add(text, field->name);
}

static uint32_t captured_size(const struct ubt_packet *packet, const struct ubt_layer *layer)
{
    uint32_t captured =
        layer->flags & UBT_LAYER_IN_FRAME ? packet->frame.captured : packet->captured;
    return captured > layer->offset ? MIN(captured - layer->offset, layer->size) : 0;
}

static const uint8_t *start_of(const struct ubt_packet *packet, const struct ubt_layer *layer)
{
    return (layer->flags & UBT_LAYER_IN_FRAME ? packet->frame.data : packet->data) + layer->offset;
}

const struct ubt_layer *ubt_find_layer(const struct ubt_packet *packet, enum ubt_header_id header)
{
    for (uint32_t i = 0; i < packet->layer_count; i++)
        if (packet->layers[i].header == header)
            return &packet->layers[i];
    return NULL;
}

const uint8_t *ubt_layer_bytes(const struct ubt_packet *packet, const struct ubt_layer *layer)
{
    if (!layer || captured_size(packet, layer) < MAX(ubt_header(layer->header)->size, layer->size))
        return NULL;
    return start_of(packet, layer);
}

/* A span that crosses a block boundary takes in the trailer and LBH between its parts. */
static uint32_t span_in_frame(const struct ubt_packet *packet, const struct ubt_layer *layer,
                              uint32_t first, uint32_t size, uint32_t *frame_offset)
{
    enum ubt_form form = packet->frame.form;
    uint32_t start = layer->offset + first;
    *frame_offset = size ? start : 0;
    if (!size || layer->flags & UBT_LAYER_IN_FRAME ||
        (form != UBT_FORM_FLITS && form != UBT_FORM_FLITS_NOCRC) ||
        packet->carrier == UBT_CARRIER_CONTROL)
        return size;
    enum ubt_flit_mode mode = form == UBT_FORM_FLITS ? UBT_CRC_MODE : UBT_NO_CRC_MODE;
    *frame_offset = (uint32_t)offset_in_flits(start, mode);
    return (uint32_t)offset_in_flits(start + size - 1, mode) + 1 - *frame_offset;
}

uint32_t ubt_layer_in_frame(const struct ubt_packet *packet, const struct ubt_layer *layer,
                            uint32_t *frame_offset)
{
    return span_in_frame(packet, layer, 0, captured_size(packet, layer), frame_offset);
}

static uint64_t read_number(const uint8_t *bytes, const struct ubt_layer *layer,
                            const struct ubt_field *field)
{
    uint8_t reversed[8] = {0};
    if (layer->flags & UBT_LAYER_REVERSED) {
        for (unsigned i = 0; i < layer->size; i++)
            reversed[i] = bytes[layer->size - 1 - i];
        bytes = reversed;
    }
    unsigned width = field->format == UBT_FORMAT_WHOLE ? 8U * layer->size : field->width;
    uint64_t number = ubt_get(bytes, UBT_PLACE((unsigned)field->bit, width));
    switch (field->format) {
    case UBT_FORMAT_DEC_LE:
    case UBT_FORMAT_HEX_LE:
        return __builtin_bswap64(number) >> (-width % 64);
    case UBT_FORMAT_TIMES_4:
        return number * 4;
    case UBT_FORMAT_TIMES_64:
        return number * 64;
    case UBT_FORMAT_LOG_64:
        return UINT64_C(64) << number;
    default:
        return number;
    }
}

static void read_address(const uint8_t *bytes, const struct ubt_field *field,
                         struct ubt_address *address)
{
    enum ubt_type type = ubt_field_type(field);
    *address = (struct ubt_address){.family = type == UBT_TYPE_IPV4   ? UBT_IPV4
                                              : type == UBT_TYPE_IPV6 ? UBT_IPV6
                                                                      : UBT_GUID};
    size_t stride = field->format == UBT_FORMAT_GUID_BY_FLIT ? UBT_FLIT : 4;
    if (stride == UBT_FLIT || field->format == UBT_FORMAT_GUID_LOW_FIRST ||
        field->format == UBT_FORMAT_EID_LOW_FIRST) {
        for (size_t i = 0; i < 4; i++)
            memcpy(address->bytes + 12 - 4 * i, bytes + stride * i, 4);
    } else {
        memcpy(address->bytes, bytes, ubt_address_size(address->family));
    }
}

bool ubt_field_read(const struct ubt_packet *packet, const struct ubt_layer *layer,
                    const struct ubt_field *field, struct ubt_value *value)
{
    if (field->derived) {
        size_t count;
        value->frame_size = ubt_layer_in_frame(packet, layer, &value->frame_offset);
        return read_derived_field(packet, layer, (enum field_index)(field - ubt_fields(&count)),
                                  value);
    }
    uint32_t captured = captured_size(packet, layer);
    uint32_t first = field->bit / 8U;
    uint32_t end = (field->bit + field->width + 7U) / 8;
    if (field->format == UBT_FORMAT_REST) {
        /* A payload is worth showing in part; a mask or an operand is not. */
        end = layer->header == UBT_HDR_payload ? captured : layer->size;
    } else if (field->format == UBT_FORMAT_WHOLE || layer->flags & UBT_LAYER_REVERSED) {
        if (layer->size > 8 || captured < layer->size)
            return false;
        end = field->width ? end : layer->size;
    }
    if (end > captured || end <= first)
        return false;

    const uint8_t *bytes = start_of(packet, layer);
    switch (ubt_field_type(field)) {
    case UBT_TYPE_BYTES:
        value->bytes = bytes + first;
        value->byte_count = end - first;
        break;
    case UBT_TYPE_IPV4:
    case UBT_TYPE_IPV6:
    case UBT_TYPE_GUID:
        read_address(bytes + first, field, &value->address);
        break;
    default:
        value->number = read_number(bytes, layer, field);
    }
    uint32_t start = layer->flags & UBT_LAYER_REVERSED ? layer->size - end : first;
    value->frame_size = span_in_frame(packet, layer, start, end - first, &value->frame_offset);
    return true;
}

bool ubt_is_blank(const struct ubt_field *field, const struct ubt_value *value)
{
    if (!field->reserved || field->format != UBT_FORMAT_BYTES)
        return field->reserved && !value->number;
    /* A long reserved run may share its first byte with the field before it. */
    unsigned bits = value->bytes[0] & 0xffU >> field->bit % 8;
    for (size_t i = 1; i < value->byte_count; i++)
        bits |= value->bytes[i];
    return !bits;
}

void ubt_text_value(struct ubt_text *text, const struct ubt_field *field,
                    const struct ubt_value *value)
{
    switch (ubt_field_type(field)) {
    case UBT_TYPE_DECIMAL:
    case UBT_TYPE_FRAME:
        ubt_text_decimal(text, value->number, 1);
        break;
    case UBT_TYPE_HEX:
        ubt_text_add(text, "0x");
        ubt_text_hex(text, value->number, (field->width + 3U) / 4);
        break;
    case UBT_TYPE_DURATION:
        ubt_text_seconds(text, (int64_t)value->number);
        break;
    case UBT_TYPE_BYTES:
        for (size_t i = 0; i < value->byte_count; i++)
            ubt_text_hex(text, value->bytes[i], 2);
        break;
    case UBT_TYPE_IPV4:
    case UBT_TYPE_IPV6:
    case UBT_TYPE_GUID:
        ubt_text_address(text, &value->address);
        break;
    case UBT_TYPE_TEXT:
        ubt_text_add(text, value->text);
        break;
    }
}
