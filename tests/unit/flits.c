/* PLENGTH, BCRC and ICRC against values worked out from the specification by other code. */
#include <ubtools/decode.h>

#include "support/unit.h"

static const uint8_t cna_packet[] = {
    0x00, 0x66, 0x80, 0x2b, 0x00, 0x01, 0x00, 0x02, 0x80, 0x02, 0x5a, 0x30, 0x02, 0x00, 0x01, 0x00,
    0x01, 0x10, 0x00, 0x22, 0xa0, 0xa1, 0xa2, 0xa3, 0xa4, 0xa5, 0xa6, 0xa7, 0xae, 0x68, 0x78, 0x0b};

TEST(plength_has_the_known_values)
{
    static const int known[][3] = {
        {10, 0x009, 0x009},     {13, 0x038, 0x00c},     {16, 0x03b, 0x03b},  {17, 0x020, 0x020},
        {33, 0x050, 0x03c},     {632, 0x3ef, 0x3ef},    {633, 0x400, 0x3fc}, {647, 0x43a, 0x40a},
        {4096, 0x19cf, 0x19ab}, {10142, 0x3fef, 0x3f8f}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        assert_int_equal(ubt_plength_encode((size_t)known[i][0], UBT_CRC_MODE), known[i][1]);
        assert_int_equal(ubt_plength_encode((size_t)known[i][0], UBT_NO_CRC_MODE), known[i][2]);
    }
}

TEST(every_length_has_one_code_and_no_other_code_decodes)
{
    static const int largest[] = {[UBT_CRC_MODE] = 10142, [UBT_NO_CRC_MODE] = 10205};
    for (enum ubt_flit_mode mode = UBT_CRC_MODE; mode <= UBT_NO_CRC_MODE; mode++) {
        for (int length = 1; length <= largest[mode]; length++)
            assert_int_equal(
                ubt_plength_decode((unsigned)ubt_plength_encode((size_t)length, mode), mode),
                length);
        assert_int_equal(ubt_plength_encode((size_t)largest[mode] + 1, mode), -1);
        int valid = 0;
        for (unsigned code = 0; code < 1 << 14; code++)
            valid += ubt_plength_decode(code, mode) >= 0;
        assert_int_equal(valid, largest[mode]);
    }
}

TEST(bcrc_has_the_known_values)
{
    assert_int_equal(ubt_bcrc((const uint8_t *)"123456789", 9, 0), 0x3c103723);
    uint8_t flits[UBT_MAX_FLIT_BYTES];
    const uint8_t null_block[UBT_FLIT] = {0x02};
    assert_int_equal(ubt_flits_encode(null_block, UBT_FLIT, UBT_CRC_MODE, flits), UBT_FLIT);
    assert_int_equal(load_be32(flits + 16), 0x3d3b4dd6);
    assert_int_equal(ubt_flits_encode(cna_packet, sizeof cna_packet, UBT_CRC_MODE, flits), 40);
    assert_memory_equal(flits, cna_packet, sizeof cna_packet);
    assert_int_equal(load_be32(flits + 36), 0x0bcad9fc);
}

TEST(each_form_of_a_trailer_is_told_apart)
{
    static const struct {
        uint32_t trailer;
        enum ubt_note_id note;
        enum ubt_crc_status status;
    } cases[] = {{0x5e639329, UBT_NOTE_poisoned, UBT_CRC_GOOD},
                 {0x02f2b67f, UBT_NOTE_bcrc_short_form, UBT_CRC_GOOD},
                 {0x0bcad9fd, UBT_NOTE_bad_bcrc, UBT_CRC_BAD}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t flits[40] = {0};
        memcpy(flits, cna_packet, sizeof cna_packet);
        store_be32(flits + 36, cases[i].trailer);
        struct ubt_packet packet;
        ubt_decode(&packet, &(struct ubt_frame){flits, 40, 40, UBT_FORM_FLITS},
                   &(struct ubt_decode_options){0});
        assert_true(ubt_has_note(&packet, cases[i].note));
        assert_int_equal(packet.bcrc, cases[i].status);
        assert_int_equal(packet.icrc, UBT_CRC_GOOD);
    }
}

TEST(icrc_has_the_known_values)
{
    assert_int_equal(ubt_icrc(UBT_HDR_nth16, cna_packet + 4, 24), 0x0b7868ae);
    uint8_t ipv4[44] = {0x45, 0, 0, 0x30, 0, 0, 0x40, 0,    0x40, 0x11, 0xb6, 0xb9, 0xc0,
                        0,    2, 1, 0xc0, 0, 2, 2,    0xc3, 0x50, 0x12, 0xb8, 0,    0x1c};
    for (uint8_t i = 0; i < 16; i++)
        ipv4[28 + i] = i;
    assert_int_equal(ubt_icrc(UBT_HDR_ipv4, ipv4, sizeof ipv4), 0x5b73f189);
    uint8_t ipv6[64] = {0x60, [5] = 0x1c, 17,   64,   0x20, 0x01, 0x0d,
                        0xb8, [23] = 1,   0x20, 0x01, 0x0d, 0xb8, [39] = 2};
    memcpy(ipv6 + 40, ipv4 + 20, 24);
    assert_int_equal(ubt_icrc(UBT_HDR_ipv6, ipv6, sizeof ipv6), 0xa2b2266f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plength_has_the_known_values),
        cmocka_unit_test(every_length_has_one_code_and_no_other_code_decodes),
        cmocka_unit_test(bcrc_has_the_known_values),
        cmocka_unit_test(each_form_of_a_trailer_is_told_apart),
        cmocka_unit_test(icrc_has_the_known_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
