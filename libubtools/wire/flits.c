#include "base/util.h"
#include "wire/blocks.h"

enum { TAIL_SHIFT = 11 }; /* tail codes from 24 up stand for (code - 11) bytes */

static unsigned last_trailer(enum ubt_flit_mode mode)
{
    return mode == UBT_CRC_MODE ? UBT_SIZE_bcrc : UBT_SIZE_end;
}

static int plength_of(size_t block, size_t flits, size_t tail)
{
    return block < 16 ? (int)(block << 10 | (flits - 1) << 5 | tail) : -1;
}

int ubt_plength_encode(size_t payload, enum ubt_flit_mode mode)
{
    if (payload == 0 || payload > UBT_MAX_FLIT_BYTES)
        return -1;
    size_t last_byte = offset_in_flits(UBT_SIZE_lph + payload - 1, mode);
    size_t block = last_byte / UBT_BLOCK;
    size_t used = last_byte % UBT_BLOCK + 1;
    if (used == UBT_BLOCK) /* no room for END, which gets a block of its own */
        return plength_of(block + 1, 1, UBT_FLIT - 1);

    size_t flits = howmany(used + last_trailer(mode), UBT_FLIT);
    size_t end_flit = (used - 1) / UBT_FLIT;
    size_t in_flit = used - end_flit * UBT_FLIT;
    if (end_flit == 0)
        in_flit -= block ? UBT_SIZE_lbh : UBT_SIZE_lph;
    bool ends_in_last_flit = end_flit == flits - 1;
    bool plain = ends_in_last_flit == (in_flit <= 16);
    return plength_of(block, flits, plain ? in_flit - 1 : in_flit + TAIL_SHIFT);
}

int ubt_plength_decode(unsigned plength, enum ubt_flit_mode mode)
{
    int block = (int)(plength >> 10 & 15);
    int tail = (int)(plength & 31);
    int end_flit = (int)(plength >> 5 & 31) - (tail >= 16 && tail < 28);
    int in_flit = tail < UBT_FLIT ? tail + 1 : tail - TAIL_SHIFT;

    int payload = block ? (int)bytes_in_blocks((size_t)block, mode) - UBT_SIZE_lph : 0;
    if (end_flit >= 0)
        payload += in_flit;
    if (end_flit > 0)
        payload += end_flit * UBT_FLIT - (block ? UBT_SIZE_lbh : UBT_SIZE_lph);
    return ubt_plength_encode((size_t)payload, mode) == (int)plength ? payload : -1;
}

unsigned ubt_plength_flits(unsigned plength)
{
    return (plength >> 5) + 1;
}

/* The CRC is linear, so the compiler can make the byte table from its eight one-bit entries. */
enum { CRC30_MASK = 0x3fffffff, CRC30_POLYNOMIAL = 0x15a94ad5 };
#define SHIFT(crc) (((crc) << 1 & CRC30_MASK) ^ ((crc) >> 29) * CRC30_POLYNOMIAL)
enum {
    BIT0 = CRC30_POLYNOMIAL,
    BIT1 = SHIFT(BIT0),
    BIT2 = SHIFT(BIT1),
    BIT3 = SHIFT(BIT2),
    BIT4 = SHIFT(BIT3),
    BIT5 = SHIFT(BIT4),
    BIT6 = SHIFT(BIT5),
    BIT7 = SHIFT(BIT6),
};
#define ROW4(x) (x), (x) ^ BIT0, (x) ^ BIT1, (x) ^ BIT1 ^ BIT0
#define ROW16(x) ROW4(x), ROW4((x) ^ BIT2), ROW4((x) ^ BIT3), ROW4((x) ^ BIT3 ^ BIT2)
#define ROW64(x) ROW16(x), ROW16((x) ^ BIT4), ROW16((x) ^ BIT5), ROW16((x) ^ BIT5 ^ BIT4)
static const uint32_t crc30_table[256] = {ROW64(0), ROW64(BIT6), ROW64(BIT7), ROW64(BIT7 ^ BIT6)};

uint32_t ubt_bcrc(const uint8_t *bytes, size_t length, unsigned bits)
{
    uint32_t crc = CRC30_MASK;
    for (size_t i = 0; i < length; i++)
        crc = (crc << 8 & CRC30_MASK) ^ crc30_table[crc >> 22 ^ bytes[i]];
    for (unsigned i = 0; i < bits; i++) {
        crc ^= (uint32_t)(bytes[length] >> (7 - i) & 1) << 29;
        crc = SHIFT(crc);
    }
    return crc;
}

static size_t spread_over_blocks(const uint8_t *packet, size_t length, enum ubt_flit_mode mode,
                                 uint8_t *flits)
{
    int plength = ubt_plength_encode(length - UBT_SIZE_lph, mode);
    if (plength < 0)
        return 0;
    size_t size = (size_t)ubt_plength_flits((unsigned)plength) * UBT_FLIT;
    memset(flits, 0, size);
    for (size_t block = 0; block * UBT_BLOCK < size; block++) {
        uint8_t *to = flits + block * UBT_BLOCK;
        if (block) {
            ubt_set(to, UBT_lbh_vl, ubt_get(packet, UBT_lph_vl));
            ubt_set(to, UBT_lbh_cfg, ubt_get(packet, UBT_lph_cfg));
            to += UBT_SIZE_lbh;
        }
        size_t from = bytes_in_blocks(block, mode);
        memcpy(to, packet + from, MIN(length, bytes_in_blocks(block + 1, mode)) - from);
    }
    ubt_set(flits, UBT_lph_plength, (uint64_t)plength);
    return size;
}

size_t ubt_flits_encode(const uint8_t *packet, size_t length, enum ubt_flit_mode mode,
                        uint8_t *flits)
{
    if (length < UBT_SIZE_lph)
        return 0;
    size_t size = length;
    if (ubt_get(packet, UBT_lph_cfg) != UBT_CFG_CONTROL) {
        size = spread_over_blocks(packet, length, mode, flits);
    } else if (length % UBT_FLIT == 0 && length <= UBT_BLOCK) {
        memcpy(flits, packet, length);
        memset(flits + length - UBT_SIZE_bcrc, 0, UBT_SIZE_bcrc);
    } else {
        return 0;
    }
    for (size_t start = 0; mode == UBT_CRC_MODE && start < size; start += UBT_BLOCK) {
        size_t covered = MIN(size - start, UBT_BLOCK) - UBT_SIZE_bcrc;
        ubt_set(flits + start + covered, UBT_bcrc_crc30, ubt_bcrc(flits + start, covered, 2));
    }
    return size;
}
