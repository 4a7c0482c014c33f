#include <ubtools/wire.h>

#include "base/util.h"

#include <isa-l/crc.h>

enum {
    HEAD = 64,   /* holds every masked byte; ISA-L is quickest on multiples of 16 */
    SHORT = 512, /* up to here, copying costs less than a second call */
};

/* The bits that a switch may change count as ones (5.3.7). */
static const uint8_t cna16_mask[HEAD] = {[4] = 0xff, 0xff, 0xff};
static const uint8_t cna24_mask[HEAD] = {[6] = 0xff, 0xff, 0xff};
static const uint8_t ipv4_mask[HEAD] = {[1] = 0xff, [8] = 0xff,  [10] = 0xff,
                                        0xff,       [26] = 0xff, 0xff};
static const uint8_t ipv6_mask[HEAD] = {0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [46] = 0xff, 0xff};

uint32_t ubt_icrc(enum ubt_header_id first, const uint8_t *bytes, size_t length)
{
    const uint8_t *mask = first == UBT_HDR_ipv4    ? ipv4_mask
                          : first == UBT_HDR_ipv6  ? ipv6_mask
                          : first == UBT_HDR_nth24 ? cna24_mask
                                                   : cna16_mask;
    uint8_t head[SHORT];
    if (length < HEAD) {
        for (size_t i = 0; i < length; i++)
            head[i] = bytes[i] | mask[i];
        return crc32_gzip_refl(0, head, length);
    }
    for (size_t i = 0; i < HEAD; i++)
        head[i] = bytes[i] | mask[i];
    if (length > SHORT)
        return crc32_gzip_refl(crc32_gzip_refl(0, head, HEAD), bytes + HEAD, length - HEAD);
    mempcpy(head + HEAD, bytes + HEAD, length - HEAD);
    return crc32_gzip_refl(0, head, length);
}
