/* An EID holds an IPv6 address as it is, and an IPv4 address mapped into one. */
#ifndef UBTOOLS_URMA_EID_H
#define UBTOOLS_URMA_EID_H

#include <ubtools/ids.h>

#include <urma_api.h>

static inline urma_eid_t eid_of(const struct ubt_address *address)
{
    urma_eid_t eid = {{[10] = 0xff, 0xff}};
    size_t size = address->family == UBT_IPV4 ? 4 : sizeof eid;
    memcpy(eid.raw + sizeof eid - size, address->bytes, size);
    return eid;
}

static inline struct ubt_address address_of_eid(const urma_eid_t *eid)
{
    bool is_mapped = memcmp(eid->raw, (const uint8_t[12]){[10] = 0xff, 0xff}, 12) == 0;
    struct ubt_address address = {.family = is_mapped ? UBT_IPV4 : UBT_IPV6};
    memcpy(address.bytes, eid->raw + (is_mapped ? 12 : 0), is_mapped ? 4 : sizeof *eid);
    return address;
}

#endif
