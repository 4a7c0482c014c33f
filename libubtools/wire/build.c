#include <ubtools/build.h>
#include <ubtools/field.h>

#include "wire/cursor.h"

#include <netinet/in.h>

enum { HOP_LIMIT = 64, DONT_FRAGMENT = 2 };

void ubt_build_begin(struct ubt_builder *builder, uint8_t *buffer, size_t capacity)
{
    memset(builder, 0, offsetof(struct ubt_builder, overflow));
    builder->data = buffer;
    builder->capacity = capacity;
}

uint8_t *ubt_build_bytes(struct ubt_builder *builder, const void *bytes, size_t count)
{
    if (count > builder->capacity - builder->length) {
        builder->overflowed = true;
        return NULL;
    }
    uint8_t *start = builder->data + builder->length;
    builder->length += count;
    return bytes ? memcpy(start, bytes, count) : memset(start, 0, count);
}

static void set_fixed_fields(uint8_t *bytes, enum ubt_header_id header, size_t size)
{
    const struct control_kind *kind = size % UBT_FLIT ? NULL : control_kind_of(header);
    if (header == UBT_HDR_ipv4) {
        ubt_set(bytes, UBT_ipv4_version, 4);
        ubt_set(bytes, UBT_ipv4_hdr_len, UBT_SIZE_ipv4 / 4);
        ubt_set(bytes, UBT_ipv4_flags, DONT_FRAGMENT);
        ubt_set(bytes, UBT_ipv4_ttl, HOP_LIMIT);
        ubt_set(bytes, UBT_ipv4_proto, IPPROTO_UDP);
    } else if (header == UBT_HDR_ipv6) {
        ubt_set(bytes, UBT_ipv6_version, 6);
        ubt_set(bytes, UBT_ipv6_hlim, HOP_LIMIT);
        ubt_set(bytes, UBT_ipv6_nxt, IPPROTO_UDP);
    } else if (kind) {
        ubt_set(bytes, UBT_lch_clength, size / UBT_FLIT - 1);
        ubt_set(bytes, UBT_lch_fixed1, 0x20);
        bytes[2] = kind->type;
    }
}

uint8_t *ubt_build_header(struct ubt_builder *builder, enum ubt_header_id header)
{
    size_t size = ubt_header(header)->size;
    uint8_t *bytes = ubt_build_bytes(builder, NULL, size);
    if (!bytes)
        return builder->overflow;
    set_fixed_fields(bytes, header, size);
    switch (header) {
    case UBT_HDR_lph:
        builder->lph = bytes;
        break;
    case UBT_HDR_nth16:
    case UBT_HDR_nth24:
    case UBT_HDR_ipv4:
    case UBT_HDR_ipv6:
        builder->network = bytes;
        builder->network_header = header;
        break;
    case UBT_HDR_udp:
        builder->udp = bytes;
        break;
    case UBT_HDR_rtph:
    case UBT_HDR_utph:
    case UBT_HDR_ctph:
        builder->tph = bytes;
        builder->tph_header = header;
        builder->icrc = true;
        break;
    case UBT_HDR_dllcb_param_exchg_next:
        ubt_set(builder->data, UBT_lch_clength, builder->length / UBT_FLIT - 1);
        break;
    default:
        break;
    }
    return bytes;
}

uint8_t *ubt_build_ip_udp(struct ubt_builder *builder, const struct ubt_address *source,
                          const struct ubt_address *destination, uint16_t source_port)
{
    bool ipv4 = source->family == UBT_IPV4;
    size_t size = ubt_address_size(source->family);
    uint8_t *addresses = ubt_build_header(builder, ipv4 ? UBT_HDR_ipv4 : UBT_HDR_ipv6) +
                         UBT_PLACE_BYTE(ipv4 ? UBT_ipv4_src : UBT_ipv6_src);
    memcpy(addresses, source->bytes, size);
    memcpy(addresses + size, destination->bytes, size);
    uint8_t *udp = ubt_build_header(builder, UBT_HDR_udp);
    ubt_set(udp, UBT_udp_srcport, source_port);
    ubt_set(udp, UBT_udp_dstport, UBT_UDP_PORT);
    return udp;
}

size_t ubt_build_bytes_from(const struct ubt_builder *builder, const uint8_t *start)
{
    return builder->overflowed ? 0 : (size_t)(builder->data + builder->length - start);
}

static bool finish_ip(const struct ubt_builder *builder)
{
    uint8_t *ip = builder->network;
    size_t length = ubt_build_bytes_from(builder, ip);
    if (builder->udp)
        ubt_set(builder->udp, UBT_udp_length, ubt_build_bytes_from(builder, builder->udp));
    if (builder->network_header == UBT_HDR_ipv6) {
        ubt_set(ip, UBT_ipv6_plen, length - UBT_SIZE_ipv6);
        return length - UBT_SIZE_ipv6 <= UINT16_MAX;
    }
    ubt_set(ip, UBT_ipv4_len, length);
    uint32_t sum = 0;
    for (size_t i = 0; i < UBT_SIZE_ipv4; i += 2)
        sum += load_be16(ip + i);
    ubt_set(ip, UBT_ipv4_checksum, 0xfffe - (sum - 1) % 0xffff);
    return length <= UINT16_MAX;
}

size_t ubt_build_finish(struct ubt_builder *builder)
{
    if (builder->tph) {
        size_t padding = -ubt_build_bytes_from(builder, builder->tph) % 4;
        ubt_build_bytes(builder, NULL, padding);
        ubt_set(builder->tph,
                builder->tph_header == UBT_HDR_ctph ? UBT_ctph_padding : UBT_rtph_padding, padding);
    }
    uint8_t *icrc = builder->icrc ? ubt_build_bytes(builder, NULL, UBT_SIZE_icrc) : NULL;
    bool is_ip = builder->network_header == UBT_HDR_ipv4 || builder->network_header == UBT_HDR_ipv6;
    if (builder->overflowed || (icrc && !builder->network) || (is_ip && !finish_ip(builder)))
        return 0;
    if (icrc) {
        uint32_t value =
            ubt_icrc(builder->network_header, builder->network, (size_t)(icrc - builder->network));
        store_le32(icrc, builder->icrc_swapped ? __builtin_bswap32(value) : value);
    }
    if (builder->lph) {
        int plength = ubt_plength_encode(ubt_build_bytes_from(builder, builder->lph) - UBT_SIZE_lph,
                                         UBT_CRC_MODE);
        if (plength < 0)
            return 0;
        ubt_set(builder->lph, UBT_lph_plength, (uint64_t)plength);
    }
    return builder->length;
}
