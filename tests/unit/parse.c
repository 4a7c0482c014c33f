#include <ubtools/parse.h>

#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>

TEST(numbers_are_decimal_or_hex_and_whole)
{
    uint64_t number;
    assert_true(ubt_parse_number("010", &number) && number == 10);
    assert_true(ubt_parse_number("0XfF", &number) && number == 255);
    assert_true(ubt_parse_number("18446744073709551615", &number) && number == UINT64_MAX);
    static const char *const bad[] = {"",   "0x",  "-1",    " 1",
                                      "1 ", "1.0", "0x0x1", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(ubt_parse_number(bad[i], &number));
}

TEST(quantities_take_their_units)
{
    int64_t ns;
    uint64_t bytes;
    double rate;
    assert_true(ubt_parse_duration("0.2", &ns) && ns == 200000000);
    assert_true(ubt_parse_duration("1.5 US", &ns) && ns == 1500);
    assert_true(ubt_parse_duration("+20ns", &ns) && ns == 20);
    assert_true(ubt_parse_duration("5m", &ns) && ns == 300000000000);
    assert_false(ubt_parse_duration("5y", &ns) || ubt_parse_duration("-1", &ns) ||
                 ubt_parse_duration("1e30", &ns) || ubt_parse_duration("nan", &ns));
    assert_true(ubt_parse_size("64k", &bytes) && bytes == 65536);
    assert_false(ubt_parse_size("1.5", &bytes) || ubt_parse_size("1kB", &bytes));
    assert_true(ubt_parse_rate("400Gbps", 1, &rate) && rate == 400e9);
    assert_true(ubt_parse_rate("2 GB/s", 1, &rate) && rate == 16e9);
    assert_true(ubt_parse_rate("53.125", 1e9, &rate) && rate == 53.125e9);
    assert_false(ubt_parse_rate("fast", 1, &rate) || ubt_parse_rate("1Gx", 1, &rate));
}

TEST(addresses_read_back_as_they_print)
{
    static const char *const texts[] = {"192.0.2.1", "2001:db8::1", "cna:0x0012", "cna:0x123456",
                                        "cc08-a001-0-1-000000-1122334455667788"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct ubt_address address;
        char buffer[UBT_ADDRESS_TEXT];
        struct ubt_text text = UBT_TEXT(buffer);
        assert_true(ubt_parse_address(texts[i], &address));
        ubt_text_address(&text, &address);
        assert_string_equal(buffer, texts[i]);
    }
    struct ubt_guid guid;
    assert_false(ubt_parse_guid("cc08-a001-0-1-000000-112233445566778", &guid));
    assert_false(ubt_parse_guid("cc08-a001-0-1-000000-11223344556677889", &guid));
}

TEST(text_is_cut_at_its_buffer)
{
    char buffer[6];
    struct ubt_text text = UBT_TEXT(buffer);
    ubt_text_decimal(&text, 1234, 1);
    ubt_text_printf(&text, "%s", "abc");
    ubt_text_add(&text, "def");
    ubt_text_hex(&text, 15, 2);
    assert_string_equal(buffer, "1234a");
}

TEST(decimals_are_printfs_at_every_width_and_in_any_room)
{
    for (uint64_t power = 1; power <= UINT64_MAX / 10; power *= 10) {
        for (uint64_t number = power - 1; number < power + 1000; number++) {
            for (unsigned digits = 0; digits <= 11; digits++) {
                char ours[24], expected[sizeof ours];
                size_t size = 1 + number % sizeof ours;
                struct ubt_text text = ubt_text_on(ours + sizeof ours - size, size);
                ubt_text_decimal(&text, number, digits);
                snprintf(expected, size, "%0*" PRIu64, (int)digits, number);
                assert_string_equal(text.start, expected);
                assert_int_equal(ubt_text_length(&text), strlen(expected));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_decimal_or_hex_and_whole),
        cmocka_unit_test(quantities_take_their_units),
        cmocka_unit_test(addresses_read_back_as_they_print),
        cmocka_unit_test(text_is_cut_at_its_buffer),
        cmocka_unit_test(decimals_are_printfs_at_every_width_and_in_any_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
