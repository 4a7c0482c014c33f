#include "support/exercise.h"

#include <stdlib.h>

static void require_in_frame(const struct ubt_packet *packet, uint32_t offset, uint32_t size)
{
    if ((uint64_t)offset + size > packet->frame.captured)
        abort();
}

void exercise_packet(const struct ubt_packet *packet)
{
    char buffer[UBT_SUMMARY_TEXT];
    struct ubt_text text = UBT_TEXT(buffer);
    ubt_text_summary(&text, packet);
    for (uint32_t i = 0; i < packet->layer_count; i++) {
        const struct ubt_layer *layer = &packet->layers[i];
        uint32_t offset;
        uint32_t size = ubt_layer_in_frame(packet, layer, &offset);
        require_in_frame(packet, offset, size);
        size_t count;
        const struct ubt_field *field = ubt_header_fields(layer->header, &count);
        for (struct ubt_value value; count--; field++) {
            if (!ubt_field_read(packet, layer, field, &value))
                continue;
            require_in_frame(packet, value.frame_offset, value.frame_size);
            if (ubt_is_blank(field, &value))
                continue;
            /* The last bytes of a long field are the ones that could lie outside. */
            if (ubt_field_type(field) == UBT_TYPE_BYTES && value.byte_count > 4) {
                value.bytes += value.byte_count - 4;
                value.byte_count = 4;
            }
            text = UBT_TEXT(buffer);
            ubt_text_value(&text, field, &value);
        }
    }
}
