/* The fields that are computed and not read. */
#include "wire/tables.h"

void text_path(struct ubt_text *text, const uint8_t *path, unsigned type, unsigned hops)
{
    for (unsigned hop = 0; hop < hops; hop++) {
        if (hop)
            ubt_text_add(text, ",");
        ubt_text_decimal(text, ubt_get(path, ubt_path_place(type, hop)), 1);
    }
}

void text_sack_ranges(struct ubt_text *text, const struct ubt_packet *packet)
{
    const uint8_t *saetph = packet->headers.saetph;
    uint32_t psn = ubt_get32(packet->headers.tph, UBT_rtph_psn);
    unsigned entries = ubt_sack_entries(saetph);
    const char *separator = "";
    for (unsigned i = 0; i < entries; i++) {
        if (!ubt_get(saetph, ubt_sack_place(i)))
            continue;
        if (text->last - text->at < 24) {
            ubt_text_add(text, ",...");
            return;
        }
        unsigned first = i;
        while (i + 1 < entries && ubt_get(saetph, ubt_sack_place(i + 1)))
            i++;
        ubt_text_add(text, separator);
        ubt_text_decimal(text, (psn + first) & UBT_PSN_MASK, 1);
        if (i > first) {
            ubt_text_add(text, "-");
            ubt_text_decimal(text, (psn + i) & UBT_PSN_MASK, 1);
        }
        separator = ",";
    }
}

static void add_path(struct ubt_text *text, const struct ubt_packet *packet,
                     const struct ubt_layer *layer, bool return_path)
{
    const uint8_t *header = ubt_layer_bytes(packet, layer);
    if (!header || (return_path && !ubt_get(header, UBT_scan_header_r)))
        return;
    unsigned type = ubt_get32(header, UBT_scan_header_type);
    unsigned hops = ubt_get32(header, UBT_scan_header_hops);
    size_t size = ubt_path_size(type, hops);
    size_t start = layer->offset + UBT_SIZE_scan_header + (return_path ? size : 0);
    if (size && start + size <= packet->captured)
        text_path(text, packet->data + start, type, hops);
}

static bool read_text(const struct ubt_packet *packet, const struct ubt_layer *layer,
                      enum field_index index, struct ubt_value *value)
{
    struct ubt_text text = UBT_TEXT(value->text);
    if (index == INDEX_packet_src || index == INDEX_packet_dst)
        ubt_text_address(&text, index == INDEX_packet_src ? &packet->source : &packet->destination);
    else if (index == INDEX_packet_op)
        ubt_text_operation(&text, packet);
    else if (index == INDEX_scan_header_forward_path || index == INDEX_scan_header_return_path)
        add_path(&text, packet, layer, index == INDEX_scan_header_return_path);
    else if (index == INDEX_saetph_received && packet->headers.saetph)
        text_sack_ranges(&text, packet);
    return ubt_text_length(&text) > 0;
}

static bool give(struct ubt_value *value, bool present, uint64_t number)
{
    value->number = number;
    return present;
}

static bool read_payload_bytes(const struct ubt_packet *packet, struct ubt_value *value)
{
    if (!packet->headers.lph)
        return false;
    int bytes = ubt_plength_decode(ubt_get32(packet->headers.lph, UBT_lph_plength),
                                   packet->frame.form == UBT_FORM_FLITS_NOCRC ? UBT_NO_CRC_MODE
                                                                              : UBT_CRC_MODE);
    return give(value, bytes >= 0, (uint64_t)bytes);
}

void annotate(struct ubt_packet *packet, enum field_index field, uint64_t value)
{
    size_t count;
    uint8_t header = (uint8_t)(ubt_fields(&count)[field].header - ubt_header(0));
    if (packet->annotation_count == UBT_MAX_ANNOTATIONS || packet->layer_count == UBT_MAX_LAYERS)
        return;
    if (packet->layers[packet->layer_count - 1].header != header)
        packet->layers[packet->layer_count++] = (struct ubt_layer){.header = header};
    packet->annotations[packet->annotation_count++] =
        (struct ubt_annotation){(uint32_t)field, value};
}

void annotate_text(struct ubt_packet *packet, enum field_index field, const char *text)
{
    size_t size = strlen(text) + 1;
    if (size > sizeof packet->annotation_text - packet->annotation_text_length)
        return;
    memcpy(packet->annotation_text + packet->annotation_text_length, text, size);
    annotate(packet, field, packet->annotation_text_length);
    packet->annotation_text_length += (uint16_t)size;
}

static bool read_annotation(const struct ubt_packet *packet, enum field_index index,
                            struct ubt_value *value)
{
    for (size_t count, i = 0; i < packet->annotation_count; i++) {
        if (packet->annotations[i].field != (uint32_t)index)
            continue;
        value->number = packet->annotations[i].value;
        if (ubt_fields(&count)[index].format == UBT_FORMAT_TEXT) {
            struct ubt_text text = UBT_TEXT(value->text);
            ubt_text_add(&text, packet->annotation_text + value->number);
        }
        return true;
    }
    return false;
}

bool read_derived_field(const struct ubt_packet *packet, const struct ubt_layer *layer,
                        enum field_index index, struct ubt_value *value)
{
    if (layer->header == UBT_HDR_note)
        return give(value, ubt_has_note(packet, (enum ubt_note_id)(index - FIRST_OF_note)), 1);
    if (layer->header > UBT_HDR_note)
        return read_annotation(packet, index, value);
    const uint8_t *management = packet->headers.management;
    bool icrc_checked = packet->icrc != UBT_CRC_NOT_CHECKED;
    switch (index) {
    case INDEX_lph_payload_bytes:
        return read_payload_bytes(packet, value);
    case INDEX_bcrc_check_status:
        return give(value, true, packet->bcrc);
    case INDEX_icrc_status:
        return give(value, true, packet->icrc);
    case INDEX_icrc_swapped:
        return give(value, icrc_checked, ubt_has_note(packet, UBT_NOTE_icrc_swapped));
    case INDEX_icrc_expected:
        return give(value, packet->icrc == UBT_CRC_BAD, packet->icrc_expected);
    case INDEX_mgmtetah_message:
        value->frame_size = value->frame_size > 0;
        return management && give(value, true, management[0] & ~1U);
    case INDEX_packet_payload_len:
        return give(value, packet->has_payload, packet->payload_length);
    case INDEX_packet_malformed:
        return give(value, true, packet->malformed);
    case INDEX_packet_truncated:
        return give(value, true, ubt_has_note(packet, UBT_NOTE_truncated));
    case INDEX_packet_guessed:
        return give(value, true, ubt_is_guessed(packet));
    default:
        return read_text(packet, layer, index, value);
    }
}
