/* Network control packets, CFG 5 (Appendix F). */
#include "wire/cursor.h"

enum {
    DHCP_V4 = 0x100,
    DHCP_V6 = 0x101,
    IP_NOTIFY = 0x102,
    ULAP = 0x104,
    NPIC = 0x106,
    LLDP = 0x109, /* as ub-lldpd uses it; also the first of the user-defined range */
    LAST_USER_DEFINED = 0x118,
    ETHERNET_HEADER = 14,
    ETHERTYPE_LLDP = 0x88cc,
};

static void hand_on(struct cursor *cursor, enum ubt_inner inner)
{
    cursor->packet->inner = (uint8_t)inner;
    cursor->packet->inner_offset = cursor->at;
}

static void take_ip_notify(struct cursor *cursor)
{
    const uint8_t *first = peek(cursor, 1);
    if (!first)
        return;
    unsigned version = ubt_get32(first, UBT_ip_notify_v4_version);
    if (version == 2) {
        TAKE(cursor, ip_notify_v6);
    } else {
        note_if(cursor, version != 1, UBT_NOTE_reserved_value);
        TAKE(cursor, ip_notify_v4);
    }
}

static bool holds_lldp(const struct cursor *cursor)
{
    const struct ubt_packet *packet = cursor->packet;
    return cursor->at + ETHERNET_HEADER <= packet->captured &&
           load_be16(packet->data + cursor->at + ETHERNET_HEADER - 2) == ETHERTYPE_LLDP;
}

void decode_netctl(struct cursor *cursor, enum ubt_header_id header)
{
    cursor->packet->carrier = UBT_CARRIER_NETCTL;
    uint32_t cfg_byte = header == UBT_HDR_linux_ubl_netctl;
    const uint8_t *netctl = take(cursor, header, cfg_byte + UBT_SIZE_netctl, 0);
    if (!netctl)
        return;
    netctl += cfg_byte;
    set_addresses(cursor, UBT_GUID, netctl + UBT_PLACE_BYTE(UBT_netctl_sguid),
                  netctl + UBT_PLACE_BYTE(UBT_netctl_dguid), 16);

    unsigned protocol = ubt_get32(netctl, UBT_netctl_protocol);
    if (protocol == DHCP_V4 || protocol == DHCP_V6) {
        hand_on(cursor, UBT_INNER_IP);
    } else if (protocol == ULAP) {
        hand_on(cursor, UBT_INNER_SLOW_PROTOCOL);
    } else if (protocol == LLDP && holds_lldp(cursor)) {
        hand_on(cursor, UBT_INNER_ETHERNET);
    } else if (protocol == IP_NOTIFY) {
        take_ip_notify(cursor);
    } else if (protocol == NPIC) {
        const uint8_t *npic = TAKE(cursor, npic);
        take_records(cursor, UBT_HDR_npic_entry, npic ? ubt_get32(npic, UBT_npic_sum) : 0);
    } else {
        note_if(cursor, protocol < LLDP || protocol > LAST_USER_DEFINED, UBT_NOTE_reserved_value);
    }
    take_payload(cursor);
}
