#include <ubtools/ids.h>

#include "base/util.h"

#include <arpa/inet.h>

struct ubt_guid ubt_guid_load(const uint8_t *bytes)
{
    return (struct ubt_guid){
        .high = (uint64_t)load_be32(bytes + 12) << 32 | load_be32(bytes + 8),
        .low = (uint64_t)load_be32(bytes + 4) << 32 | load_be32(bytes),
    };
}

void ubt_guid_store(uint8_t *bytes, struct ubt_guid guid)
{
    store_be32(bytes, (uint32_t)guid.low);
    store_be32(bytes + 4, (uint32_t)(guid.low >> 32));
    store_be32(bytes + 8, (uint32_t)guid.high);
    store_be32(bytes + 12, (uint32_t)(guid.high >> 32));
}

static const unsigned guid_high_digits[] = {4, 4, 1, 1, 6};

void ubt_text_guid(struct ubt_text *text, struct ubt_guid guid)
{
    for (size_t i = 0; i < COUNT_OF(guid_high_digits); i++) {
        unsigned bits = 4 * guid_high_digits[i];
        ubt_text_hex(text, guid.high >> (64 - bits), guid_high_digits[i]);
        ubt_text_add(text, "-");
        guid.high <<= bits;
    }
    ubt_text_hex(text, guid.low, 16);
}

struct ubt_address ubt_guid_address(struct ubt_guid guid)
{
    struct ubt_address address = {.family = UBT_GUID};
    uint64_t halves[] = {htobe64(guid.high), htobe64(guid.low)};
    memcpy(address.bytes, halves, sizeof halves);
    return address;
}

struct ubt_address ubt_cna_address(uint32_t cna)
{
    struct ubt_address address = {.family = cna > UINT16_MAX ? UBT_CNA24 : UBT_CNA16};
    store_be32(address.bytes, cna << (cna > UINT16_MAX ? 8 : 16));
    return address;
}

static struct ubt_address narrowest(const struct ubt_address *address)
{
    return address->family == UBT_CNA24 ? ubt_cna_address(load_be32(address->bytes) >> 8)
                                        : *address;
}

bool ubt_address_equal(const struct ubt_address *a, const struct ubt_address *b)
{
    struct ubt_address first = narrowest(a);
    struct ubt_address second = narrowest(b);
    return first.family == second.family && !memcmp(first.bytes, second.bytes, sizeof first.bytes);
}

size_t ubt_address_size(enum ubt_family family)
{
    static const uint8_t sizes[] = {
        [UBT_CNA16] = 2, [UBT_CNA24] = 3, [UBT_IPV4] = 4, [UBT_IPV6] = 16, [UBT_GUID] = 16,
    };
    return sizes[family];
}

INLINES_ALL void ubt_text_address(struct ubt_text *text, const struct ubt_address *address)
{
    const uint8_t *bytes = address->bytes;
    char ipv6[INET6_ADDRSTRLEN];
    switch (address->family) {
    case UBT_NO_ADDRESS:
        break;
    case UBT_CNA16:
    case UBT_CNA24:
        ubt_text_add(text, "cna:0x");
        for (size_t i = 0; i < ubt_address_size(address->family); i++)
            ubt_text_hex(text, bytes[i], 2);
        break;
    case UBT_IPV4:
        /* inet_ntop would take longer than all the rest of a packet's line. */
        for (size_t i = 0; i < 4; i++) {
            if (i)
                ubt_text_add(text, ".");
            ubt_text_decimal(text, bytes[i], 1);
        }
        break;
    case UBT_IPV6:
        ubt_text_add(text, inet_ntop(AF_INET6, bytes, ipv6, sizeof ipv6));
        break;
    case UBT_GUID:
        ubt_text_guid(text, (struct ubt_guid){__builtin_bswap64(load_le64(bytes)),
                                              __builtin_bswap64(load_le64(bytes + 8))});
        break;
    }
}

int32_t ubt_cna_of(const struct ubt_address *address)
{
    if (address->family != UBT_CNA16 && address->family != UBT_CNA24)
        return -1;
    return (int32_t)(load_be32(address->bytes) >> (address->family == UBT_CNA16 ? 16 : 8));
}
