/* A port's counters, and the one way to take their differences. */
#ifndef UBTOOLS_COUNTERS_H
#define UBTOOLS_COUNTERS_H

#include <ubtools/wire.h>

enum ubt_counter_id {
#define UBT_COUNTER(name, ...) UBT_COUNTER_##name,
#include <ubtools/tables/counters.def>
    UBT_COUNTER_COUNT
};

enum ubt_counter_kind { UBT_KIND_TRAFFIC, UBT_KIND_ERROR, UBT_KIND_DROP, UBT_KIND_GAUGE };

struct ubt_counter {
    const char *name, *meaning;
    unsigned bits;
    enum ubt_counter_kind kind;
};

const struct ubt_counter *ubt_counter(enum ubt_counter_id id);

/* One reading. All zero is a reading of nothing. */
struct ubt_counters {
    int64_t time_ns; /* since 1970 */
    uint64_t valid;  /* a bit for each counter that was read */
    uint64_t values[UBT_COUNTER_COUNT];
};

static inline bool ubt_has_counter(const struct ubt_counters *reading, enum ubt_counter_id id)
{
    return reading->valid >> id & 1;
}

static inline void ubt_set_counter(struct ubt_counters *reading, enum ubt_counter_id id,
                                   uint64_t value)
{
    reading->valid |= UINT64_C(1) << id;
    reading->values[id] = value;
}

/* A port's last two readings. */
struct ubt_readings {
    struct ubt_counters before, latest;
};

enum ubt_change { UBT_NOT_READ, UBT_COUNTED, UBT_WRAPPED, UBT_WAS_RESET, UBT_SATURATED };

/* `count` and `per_second` hold only if the counter counted or wrapped; else 0 and NAN. */
struct ubt_delta {
    enum ubt_change change;
    uint64_t count;
    double per_second;
};

struct ubt_delta ubt_counter_delta(const struct ubt_readings *readings, enum ubt_counter_id id);
/* The sum over the kinds of drop that were read. */
struct ubt_delta ubt_drops_delta(const struct ubt_readings *readings);

static inline bool ubt_is_counted(struct ubt_delta delta)
{
    return delta.change == UBT_COUNTED || delta.change == UBT_WRAPPED;
}

/* One reading by virtual lane. */
struct ubt_lanes {
    uint64_t tx_packets[UBT_VL_COUNT], rx_packets[UBT_VL_COUNT];
    uint32_t credits[UBT_VL_COUNT];
};

#endif
