/* The collectives' sizes and formulas, as in nccl-tests. */
#include <ubtools/collectives.h>

#include "base/util.h"

enum { ELEMENT_BYTES = sizeof(uint32_t), PIECE_ALIGNMENT = 16 };

uint64_t ubt_collective_size(enum ubt_collective collective, uint64_t bytes, uint32_t ranks)
{
    uint64_t unit =
        collective == UBT_ALL_REDUCE ? ELEMENT_BYTES : (uint64_t)PIECE_ALIGNMENT * ranks;
    return MAX(bytes / unit, 1) * unit;
}

uint64_t ubt_collective_count(enum ubt_collective collective, uint64_t size, uint32_t ranks)
{
    return size / ELEMENT_BYTES / (collective == UBT_ALL_REDUCE ? 1 : ranks);
}

double ubt_bus_factor(enum ubt_collective collective, uint32_t ranks)
{
    return (collective == UBT_ALL_REDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}
