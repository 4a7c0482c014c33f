/* Input: three bytes that choose the form and the options, then a record. */
#include <ubtools/unwrap.h>

#include "support/exercise.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int link_types[] = {UBT_LINK_ETHERNET, UBT_LINK_RAW_IP, UBT_LINK_COOKED,
                                     UBT_LINK_COOKED2, UBT_LINK_EXPORTED_PDU};
    if (size < 3)
        return 0;
    struct ubt_decode_options options = {
        .dialect = data[0] >> 4 & 1,
        .urpc = data[0] >> 5 & 1,
        .host_dwords = data[0] >> 6 == 3,
        .old_value_little = data[0] >> 6 == 2,
        .interrupt_address = data[0] >> 6 == 1 ? 64 : 0,
        .optional = data[1] % 5U,
        .cetph = data[1] / 5U % 3,
        .ta_format = data[1] / 15U % 3,
    };
    uint32_t captured = (uint32_t)size - 3;
    uint32_t length = captured + (data[2] < 128 ? data[2] : (data[2] - 128U) * 100);
    unsigned kind = data[0] & 15;
    struct ubt_unwrapped found = {.frame = {data + 3, captured, length, (enum ubt_form)kind}};
    struct ubt_record record = {data + 3, captured, length,
                                .link_type = link_types[kind % COUNT_OF(link_types)]};
    if (kind > UBT_FORM_LINUX && !ubt_unwrap(&record, 0, &found))
        return 0;
    struct ubt_packet packet;
    ubt_decode(&packet, &found.frame, &options);
    exercise_packet(&packet);
    return 0;
}
