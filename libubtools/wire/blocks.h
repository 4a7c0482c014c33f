/* Where a packet's bytes lie in its blocks. */
#ifndef UBTOOLS_WIRE_BLOCKS_H
#define UBTOOLS_WIRE_BLOCKS_H

#include <ubtools/flits.h>

/* The trailer of a block that is not the last. */
static inline unsigned inner_trailer(enum ubt_flit_mode mode)
{
    return mode == UBT_CRC_MODE ? UBT_SIZE_bcrc : 0;
}

/* Bytes of the packet form, LPH included, that the first `blocks` full blocks hold. */
static inline size_t bytes_in_blocks(size_t blocks, enum ubt_flit_mode mode)
{
    return blocks ? blocks * (UBT_BLOCK - inner_trailer(mode) - UBT_SIZE_lbh) + UBT_SIZE_lbh : 0;
}

static inline size_t block_holding(size_t offset, enum ubt_flit_mode mode)
{
    size_t later = UBT_BLOCK - inner_trailer(mode) - UBT_SIZE_lbh;
    return offset < UBT_SIZE_lbh ? 0 : (offset - UBT_SIZE_lbh) / later;
}

/* From an offset in the packet form to one in the flits. */
static inline size_t offset_in_flits(size_t offset, enum ubt_flit_mode mode)
{
    return offset + block_holding(offset, mode) * (inner_trailer(mode) + UBT_SIZE_lbh);
}

#endif
