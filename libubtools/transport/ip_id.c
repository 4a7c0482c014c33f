#include "transport/ip_id.h"

static const uint32_t *changes_for(struct ip_id_table *table, uint32_t length)
{
    uint32_t *changes = table->changes[length / 4];
    if (changes[0])
        return changes;
    uint8_t zeros[PACKET_BYTES] = {0};
    uint32_t plain = ubt_icrc(UBT_HDR_ipv4, zeros, length - UBT_SIZE_icrc);
    for (unsigned bit = 0; bit < IP_ID_BITS; bit++) {
        ubt_set(zeros, UBT_ipv4_id, 1U << bit);
        changes[bit] = plain ^ ubt_icrc(UBT_HDR_ipv4, zeros, length - UBT_SIZE_icrc);
    }
    return changes;
}

uint32_t icrc_change_by_id(struct ip_id_table *table, uint32_t length, unsigned id)
{
    const uint32_t *changes = changes_for(table, length);
    uint32_t change = 0;
    for (; id; id &= id - 1)
        change ^= changes[__builtin_ctz(id)];
    return change;
}

bool has_icrc_of_other_id(struct ip_id_table *table, const struct ubt_packet *packet)
{
    if (packet->icrc != UBT_CRC_BAD || packet->length % 4 || packet->length > PACKET_BYTES)
        return false;
    const uint32_t *changes = changes_for(table, packet->length);
    uint32_t difference = packet->icrc_found ^ packet->icrc_expected;
    /* In the order of a Gray code, each ID differs from the one before in a single bit. */
    for (unsigned i = 1; i < MOST_SEGMENTS && difference; i++)
        difference ^= changes[__builtin_ctz(i)];
    return !difference;
}
