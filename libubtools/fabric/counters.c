#include <ubtools/counters.h>

#include <math.h>

static const struct ubt_counter counters[] = {
#define UBT_COUNTER(name, bits, kind, meaning) {#name, meaning, bits, UBT_KIND_##kind},
#include <ubtools/tables/counters.def>
};

const struct ubt_counter *ubt_counter(enum ubt_counter_id id)
{
    return &counters[id];
}

/* A 64-bit counter never wraps. If one fell, others were reset too, and may have grown since. */
static bool port_was_reset(const struct ubt_readings *readings)
{
    uint64_t both = readings->before.valid & readings->latest.valid;
    for (enum ubt_counter_id id = 0; id <= UBT_COUNTER_rx_flits; id++)
        if (both >> id & 1 && readings->latest.values[id] < readings->before.values[id])
            return true;
    return false;
}

struct ubt_delta ubt_counter_delta(const struct ubt_readings *readings, enum ubt_counter_id id)
{
    uint64_t before = readings->before.values[id];
    uint64_t latest = readings->latest.values[id];
    uint64_t full = UINT64_MAX >> (64 - counters[id].bits);
    int64_t ns = readings->latest.time_ns - readings->before.time_ns;
    if (!ubt_has_counter(&readings->before, id) || !ubt_has_counter(&readings->latest, id) ||
        ns <= 0 || counters[id].kind == UBT_KIND_GAUGE)
        return (struct ubt_delta){UBT_NOT_READ, 0, NAN};
    if (before == full && latest == full)
        return (struct ubt_delta){UBT_SATURATED, 0, NAN};
    /* The driver keeps the link's history, which outlives a reset of the port. */
    bool is_history = id == UBT_COUNTER_link_ups || id == UBT_COUNTER_link_downs;
    /* A fall is a wrap only from near the top to near the bottom. */
    uint64_t count = (latest - before) & full;
    if ((!is_history && port_was_reset(readings)) ||
        (latest < before && (counters[id].bits == 64 || count > full / 4)))
        return (struct ubt_delta){UBT_WAS_RESET, 0, NAN};
    return (struct ubt_delta){latest < before ? UBT_WRAPPED : UBT_COUNTED, count,
                              (double)count * 1e9 / (double)ns};
}

struct ubt_delta ubt_drops_delta(const struct ubt_readings *readings)
{
    struct ubt_delta sum = {UBT_NOT_READ, 0, NAN};
    for (enum ubt_counter_id id = UBT_COUNTER_rx_error_drops; counters[id].kind == UBT_KIND_DROP;
         id++) {
        struct ubt_delta delta = ubt_counter_delta(readings, id);
        if (ubt_is_counted(delta) && ubt_is_counted(sum)) {
            sum.count += delta.count;
            sum.per_second += delta.per_second;
        } else if (!ubt_is_counted(sum) && delta.change != UBT_NOT_READ) {
            sum = delta;
        }
    }
    return sum;
}
