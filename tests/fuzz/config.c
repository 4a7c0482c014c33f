/* Input: dwords, with which a whole configuration space is tiled. */
#include "support/fuzz.h"

static int read_tiles(const struct ubt_config_reader *reader, const struct ubt_span *spans,
                      size_t count, int64_t *dwords, struct ubt_error *error)
{
    (void)error;
    const struct reading_head *input = reader->node;
    for (; count--; spans++) {
        for (uint64_t at = spans->address / 4; at < spans->address / 4 + spans->dwords; at++) {
            uint32_t value =
                load_le32(input->at + 4 * ((at / 256 * 61 + at % 256) % (input->left / 4)));
            *dwords++ = value == 0xbad ? UBT_UNKNOWN : (int64_t)value;
        }
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char buffer[1024];
    if (size < 12)
        return 0;
    exercise_registers(
        &(struct ubt_config_reader){read_tiles, NULL, &(struct reading_head){data, size}});
    struct ubt_text text = UBT_TEXT(buffer);
    uint64_t address = load_le64(data) % UBT_CONFIG_END / 4 * 4;
    ubt_text_register(&text, address);
    ubt_text_register_value(&text, address, load_le32(data + 8));
    ubt_write_danger(address, load_le32(data + 8));
    return 0;
}
