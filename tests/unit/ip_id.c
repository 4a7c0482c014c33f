/* How the IPv4 IDs of segmentation offload change the ICRC. */
#include "support/unit.h"

#include "transport/ip_id.h"

static struct ip_id_table table;

/* An IPv4 packet whose ICRC is for `id`, decoded as a socket's reader has it: with the ID 0. */
static void receive_with_id(struct ubt_packet *packet, uint32_t payload, unsigned id)
{
    static uint8_t bytes[PACKET_BYTES];
    struct ubt_address address = {.bytes = {192, 0, 2, 1}, .family = UBT_IPV4};
    struct ubt_builder builder;
    ubt_build_begin(&builder, bytes, sizeof bytes);
    ubt_build_ip_udp(&builder, &address, &address, 1234);
    ubt_set(bytes, UBT_ipv4_id, id);
    ubt_build_header(&builder, UBT_HDR_utph);
    memset(ubt_build_bytes(&builder, NULL, payload), 0xa5, payload);
    uint32_t length = (uint32_t)ubt_build_finish(&builder);
    ubt_set(bytes, UBT_ipv4_id, 0);
    struct ubt_frame frame = {
        .data = bytes, .captured = length, .length = length, .form = UBT_FORM_IP};
    ubt_decode(packet, &frame, &(struct ubt_decode_options){0});
}

static void each_id_of_a_batch_is_known_and_no_other(void **state)
{
    (void)state;
    static const uint32_t payloads[] = {0, 13, 1024, 4096, LARGEST_MTU};
    static struct ubt_packet packet;
    for (size_t i = 0; i < sizeof payloads / sizeof *payloads; i++) {
        for (unsigned id = 1; id < 4 * MOST_SEGMENTS; id++) {
            receive_with_id(&packet, payloads[i], id);
            assert_int_equal(has_icrc_of_other_id(&table, &packet), id < MOST_SEGMENTS);
            if (id < MOST_SEGMENTS)
                assert_int_equal(icrc_change_by_id(&table, packet.length, id),
                                 packet.icrc_found ^ packet.icrc_expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_id_of_a_batch_is_known_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
