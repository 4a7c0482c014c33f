#include <ubtools/unwrap.h>

#include "base/util.h"

#include <netinet/in.h>

enum {
    MOST_LAYERS = 24,
    ETHERNET_HEADER = 14,
    HARDWARE_UB = 38,
    VXLAN_PORT = 4789,
    VXLAN_PORT_LINUX = 8472,
    TAG_END = 0,
    TAG_DISSECTOR = 12,
    TAG_DIRECTION = 35,
};

/* The next layer, by its EtherType where it has one. */
enum layer {
    FINISHED = 0,
    LINUX_UB = 0x0100, /* internal to Linux, so only in cooked captures */
    IPV4 = 0x0800,
    ERSPAN3 = 0x22eb,
    ETHERNET = 0x6558,
    VLAN = 0x8100,
    IPV6 = 0x86dd,
    QINQ = 0x88a8,
    ERSPAN2 = 0x88be,
    QINQ_OLD = 0x9100,
};

struct walk {
    struct ubt_frame rest;
    struct ubt_unwrapped *result;
    uint64_t tunnel; /* the interface and the tunnels passed */
    uint64_t hop;    /* MACs and VLANs since the last tunnel; those outside it may vary by route */
    uint16_t udp_port;
    bool mirror_cut; /* an ERSPAN source shortened the frame */
};

int64_t ubt_time_from(int64_t seconds, int64_t nanoseconds)
{
    if (seconds < 0)
        return 0;
    if (seconds >= UBT_LATEST_TIME / NS_PER_S)
        return UBT_LATEST_TIME;
    return seconds * NS_PER_S + MIN(MAX(nanoseconds, 0), NS_PER_S - 1);
}

static const uint8_t *skip(struct walk *walk, uint32_t size)
{
    const uint8_t *bytes = walk->rest.data;
    if (size > walk->rest.captured)
        return NULL;
    walk->rest.data += size;
    walk->rest.captured -= size;
    walk->rest.length -= size;
    return bytes;
}

static unsigned finish(struct walk *walk, enum ubt_content content, uint32_t detail)
{
    walk->result->content = content;
    walk->result->detail = detail;
    return FINISHED;
}

static unsigned found_ub(struct walk *walk, enum ubt_form form)
{
    walk->result->frame =
        (struct ubt_frame){walk->rest.data, walk->rest.captured, walk->rest.length, form};
    return finish(walk, UBT_CONTENT_UB, 0);
}

static unsigned by_ethertype(struct walk *walk, unsigned type)
{
    if (type == IPV4 || type == IPV6 || type == VLAN || type == QINQ || type == QINQ_OLD)
        return type;
    return finish(walk, UBT_CONTENT_OTHER_ETHERTYPE, type);
}

static unsigned by_ip_version(const struct walk *walk)
{
    return walk->rest.captured && walk->rest.data[0] >> 4 == 6 ? IPV6 : IPV4;
}

static unsigned skip_ethernet(struct walk *walk)
{
    const uint8_t *header = skip(walk, ETHERNET_HEADER);
    if (!header)
        return FINISHED;
    walk->hop = hash_mix(hash_mix(0, load_le64(header)), load_le32(header + 8));
    return by_ethertype(walk, load_be16(header + 12));
}

static unsigned skip_vlan(struct walk *walk)
{
    const uint8_t *tag = skip(walk, 4);
    if (!tag)
        return FINISHED;
    walk->hop = hash_mix(walk->hop + 1, load_be16(tag) & 0xfff);
    return by_ethertype(walk, load_be16(tag + 2));
}

static unsigned skip_cooked(struct walk *walk, bool version2)
{
    const uint8_t *header = skip(walk, version2 ? 20 : 16);
    if (!header)
        return FINISHED;
    unsigned protocol = load_be16(header + (version2 ? 0 : 14));
    unsigned hardware = load_be16(header + (version2 ? 8 : 2));
    unsigned address_size = MIN(header[version2 ? 11 : 5], 8);
    uint64_t address = 0; /* the bytes past its size are not always zero */
    memcpy(&address, header + (version2 ? 12 : 6), address_size);
    walk->hop = hash_mix(hash_mix(0, address), header[version2 ? 10 : 1]);
    if (version2)
        walk->tunnel = hash_mix(walk->tunnel, load_be32(header + 4));
    if (protocol == LINUX_UB && hardware == HARDWARE_UB)
        return found_ub(walk, UBT_FORM_LINUX);
    return by_ethertype(walk, protocol);
}

static unsigned skip_erspan(struct walk *walk, bool version3)
{
    const uint8_t *header = skip(walk, version3 ? 12 : 8);
    if (!header || (version3 && header[11] & 1 && !skip(walk, 8)))
        return FINISHED;
    walk->tunnel = hash_mix(walk->tunnel, load_be32(header) & 0x0fff03ff); /* VLAN and session */
    walk->mirror_cut = header[2] & 4;
    bool holds_ip = version3 && (header[10] >> 2 & 0x1f) == 2;
    return holds_ip ? by_ip_version(walk) : ETHERNET;
}

static unsigned skip_gre(struct walk *walk)
{
    enum { HAS_CHECKSUM = 0x80, HAS_KEY = 0x20, HAS_SEQUENCE = 0x10 };
    const uint8_t *header = skip(walk, 4);
    if (!header || (header[0] & HAS_CHECKSUM && !skip(walk, 4)))
        return FINISHED;
    if (header[0] & HAS_KEY) {
        const uint8_t *key = skip(walk, 4);
        if (!key)
            return FINISHED;
        walk->tunnel = hash_mix(walk->tunnel, load_be32(key));
    }
    if (header[0] & HAS_SEQUENCE && !skip(walk, 4))
        return FINISHED;
    unsigned type = load_be16(header + 2);
    if (type == ERSPAN2 && !(header[0] & HAS_SEQUENCE))
        return ETHERNET; /* ERSPAN I has no header of its own */
    return type == ERSPAN2 || type == ERSPAN3 || type == ETHERNET ? type : by_ethertype(walk, type);
}

static unsigned skip_vxlan(struct walk *walk)
{
    const uint8_t *udp = skip(walk, UBT_SIZE_udp + 8);
    if (!udp)
        return FINISHED;
    walk->tunnel = hash_mix(walk->tunnel, load_be32(udp + UBT_SIZE_udp + 4) >> 8);
    return ETHERNET;
}

static unsigned skip_ip(struct walk *walk, bool ipv4)
{
    const uint8_t *ip = walk->rest.data;
    if (walk->rest.captured < (ipv4 ? UBT_SIZE_ipv4 : UBT_SIZE_ipv6))
        return FINISHED;
    uint32_t size = ipv4 ? 4 * ubt_get32(ip, UBT_ipv4_hdr_len) : UBT_SIZE_ipv6;
    uint32_t total = ipv4 ? ubt_get32(ip, UBT_ipv4_len) : size + ubt_get32(ip, UBT_ipv6_plen);
    unsigned protocol = ipv4 ? ubt_get32(ip, UBT_ipv4_proto) : ubt_get32(ip, UBT_ipv6_nxt);
    if (ipv4 ? load_be16(ip + 6) & 0x3fff : protocol == IPPROTO_FRAGMENT)
        return finish(walk, UBT_CONTENT_FRAGMENT, 0);
    if (protocol != IPPROTO_UDP && protocol != IPPROTO_GRE)
        return finish(walk, UBT_CONTENT_OTHER_IP, protocol);
    if (size < UBT_SIZE_ipv4 || walk->rest.captured < size + 4)
        return FINISHED;
    if (walk->mirror_cut)
        walk->rest.length = MAX(walk->rest.length, total);

    if (protocol == IPPROTO_UDP) {
        unsigned port = ubt_get32(ip + size, UBT_udp_dstport);
        if (port == walk->udp_port)
            return found_ub(walk, UBT_FORM_IP);
        if (port != VXLAN_PORT && port != VXLAN_PORT_LINUX)
            return finish(walk, UBT_CONTENT_OTHER_UDP, port);
    }
    if (total >= size) {
        walk->rest.length = MIN(walk->rest.length, total);
        walk->rest.captured = MIN(walk->rest.captured, total);
    }
    for (uint32_t at = UBT_PLACE_BYTE(ipv4 ? UBT_ipv4_src : UBT_ipv6_src);
         at < (ipv4 ? UBT_SIZE_ipv4 : UBT_SIZE_ipv6); at += 4)
        walk->tunnel = hash_mix(walk->tunnel, load_be32(ip + at));
    walk->hop = 0;
    skip(walk, size);
    return protocol == IPPROTO_GRE ? skip_gre(walk) : skip_vxlan(walk);
}

const char *ubt_form_name(enum ubt_form form)
{
    static const char *const names[] = {
        [UBT_FORM_PACKET] = "ub",
        [UBT_FORM_FLITS] = "ub_flits",
        [UBT_FORM_FLITS_NOCRC] = "ub_flits_nocrc",
        [UBT_FORM_LINUX] = "ub_linux",
    };
    return names[form];
}

static unsigned by_dissector_name(struct walk *walk, const char *name, size_t size)
{
    size = name ? strnlen(name, size) : 0;
    for (enum ubt_form form = UBT_FORM_PACKET; size && form <= UBT_FORM_LINUX; form++)
        if (strlen(ubt_form_name(form)) == size && memcmp(name, ubt_form_name(form), size) == 0)
            return found_ub(walk, form);
    return finish(walk, UBT_CONTENT_OTHER_PDU, 0);
}

static unsigned skip_tags(struct walk *walk)
{
    const char *name = NULL;
    size_t name_size = 0;
    for (const uint8_t *tag; (tag = skip(walk, 4));) {
        uint16_t size = load_be16(tag + 2);
        const uint8_t *value = skip(walk, size);
        if (!value)
            break;
        if (load_be16(tag) == TAG_END)
            return by_dissector_name(walk, name, name_size);
        if (load_be16(tag) == TAG_DISSECTOR) {
            name = (const char *)value;
            name_size = size;
        } else if (load_be16(tag) == TAG_DIRECTION && size == 4 &&
                   load_be32(value) <= UBT_RECEIVED) {
            walk->result->direction = (enum ubt_direction)load_be32(value);
        }
    }
    return FINISHED;
}

size_t ubt_native_prefix(uint8_t *prefix, enum ubt_form form, enum ubt_direction direction)
{
    const char *name = ubt_form_name(form);
    size_t size = 4 * howmany(strlen(name) + 1, (size_t)4);
    memset(prefix, 0, UBT_MAX_NATIVE_PREFIX);
    store_be32(prefix, (uint32_t)(TAG_DISSECTOR << 16 | size));
    memcpy(prefix + 4, name, strlen(name) + 1);
    size += 4;
    if (direction != UBT_NO_DIRECTION) {
        store_be32(prefix + size, TAG_DIRECTION << 16 | 4);
        store_be32(prefix + size + 4, direction);
        size += 8;
    }
    return size + 4;
}

static unsigned skip_link_header(struct walk *walk, int link_type)
{
    switch (link_type) {
    case UBT_LINK_ETHERNET:
        return skip_ethernet(walk);
    case UBT_LINK_RAW_IP:
    case UBT_LINK_IPV4:
    case UBT_LINK_IPV6:
        return by_ip_version(walk);
    case UBT_LINK_COOKED:
    case UBT_LINK_COOKED2:
        return skip_cooked(walk, link_type == UBT_LINK_COOKED2);
    case UBT_LINK_USER0:
        return found_ub(walk, UBT_FORM_PACKET);
    case UBT_LINK_EXPORTED_PDU:
        return skip_tags(walk);
    default:
        return finish(walk, UBT_CONTENT_OTHER_LINK, (uint32_t)link_type);
    }
}

bool ubt_unwrap(const struct ubt_record *record, uint16_t udp_port, struct ubt_unwrapped *result)
{
    struct walk walk = {
        .rest = {record->data, record->captured, MAX(record->length, record->captured), 0},
        .result = result,
        .tunnel = record->interface,
        .udp_port = udp_port ? udp_port : UBT_UDP_PORT,
    };
    result->direction = UBT_NO_DIRECTION;
    finish(&walk, UBT_CONTENT_CUT, 0);
    unsigned next = skip_link_header(&walk, record->link_type);
    for (int depth = 0; next != FINISHED && depth < MOST_LAYERS; depth++) {
        if (next == IPV4 || next == IPV6)
            next = skip_ip(&walk, next == IPV4);
        else if (next == ETHERNET)
            next = skip_ethernet(&walk);
        else if (next == ERSPAN2 || next == ERSPAN3)
            next = skip_erspan(&walk, next == ERSPAN3);
        else
            next = skip_vlan(&walk);
    }
    result->point = (uint32_t)(hash_mix(hash_mix(0, walk.tunnel), walk.hop) >> 32);
    return result->content == UBT_CONTENT_UB;
}
