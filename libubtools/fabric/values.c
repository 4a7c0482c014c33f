/* How values are stored. A large fabric has a million sets of them, each with few of the rows. */
#include "fabric/values.h"

#include "base/files.h"
#include "base/util.h"

#include <math.h>
#include <stdlib.h>

/* In cells. These sizes fill malloc()'s chunks. No row has the number CONTINUED. */
enum { FIRST_ROOM = 12, GROWTH = 16, CONTINUED = 0 };

struct times {
    size_t count;
    int64_t ns[];
};

union slot {
    uint64_t count;
    int64_t scaled; /* of a signed row; a row's decimals are in the lowest digits */
    char *text;
    struct times *times;
};

/*
 * Most values are small, so a slot takes only the cells of 16 bits that it needs, lowest first,
 * and the last gives the sign. After the `room` cells come as many bytes, each with the number of
 * its cell's row, or CONTINUED.
 */
struct ubt_storage {
    uint16_t count, room;
    uint16_t cells[];
};

static uint8_t *ids_of(struct ubt_storage *storage)
{
    return (uint8_t *)(storage->cells + storage->room);
}

static size_t size_for(size_t room)
{
    return sizeof(struct ubt_storage) + room * (sizeof(uint16_t) + 1);
}

/* The first cell of a row's slot, or UBT_UNKNOWN. */
static inline int find_cell(const struct ubt_values *values, enum ubt_measurement_id id)
{
    struct ubt_storage *storage = values->storage;
    if (!storage || (uint8_t)id == CONTINUED)
        return UBT_UNKNOWN;
    const uint8_t *found = memchr(ids_of(storage), (int)id, storage->count);
    return found ? (int)(found - ids_of(storage)) : UBT_UNKNOWN;
}

static inline size_t end_of_slot(struct ubt_storage *storage, size_t first)
{
    size_t end = first + 1;
    while (end < storage->count && ids_of(storage)[end] == CONTINUED)
        end++;
    return end;
}

static inline union slot slot_at(struct ubt_storage *storage, size_t first)
{
    size_t cell = end_of_slot(storage, first) - 1;
    union slot slot = {.scaled = (int16_t)storage->cells[cell]};
    while (cell > first)
        slot.count = slot.count << 16 | storage->cells[--cell];
    return slot;
}

/* A slot that is not there is zero. */
static inline bool find_slot(const struct ubt_values *values, enum ubt_measurement_id id,
                             union slot *slot)
{
    int cell = find_cell(values, id);
    *slot = cell < 0 ? (union slot){0} : slot_at(values->storage, (size_t)cell);
    return cell >= 0;
}

static void remove_slot(struct ubt_storage *storage, size_t first)
{
    size_t end = end_of_slot(storage, first);
    size_t after = storage->count - end;
    memmove(storage->cells + first, storage->cells + end, after * sizeof(uint16_t));
    memmove(ids_of(storage) + first, ids_of(storage) + end, after);
    storage->count = (uint16_t)(first + after);
}

static bool grow(struct ubt_values *values)
{
    size_t count = values->storage ? values->storage->count : 0;
    size_t old_room = values->storage ? values->storage->room : 0;
    size_t room = old_room ? old_room + GROWTH : FIRST_ROOM;
    struct ubt_storage *storage = realloc(values->storage, size_for(room));
    if (!storage)
        return false;
    storage->count = (uint16_t)count;
    storage->room = (uint16_t)room;
    memmove(ids_of(storage), storage->cells + old_room, count);
    values->storage = storage;
    return true;
}

/* False if memory ran out, which leaves the row unknown. It frees nothing that the old slot has. */
static bool set_slot(struct ubt_values *values, enum ubt_measurement_id id, union slot slot)
{
    int old = find_cell(values, id);
    if (old >= 0 && slot_at(values->storage, (size_t)old).count == slot.count)
        return true;
    if (old >= 0)
        remove_slot(values->storage, (size_t)old);
    size_t cells = 1;
    for (int64_t rest = slot.scaled; rest != (int16_t)rest; rest >>= 16)
        cells++;
    if ((!values->storage || values->storage->count + cells > values->storage->room) &&
        !grow(values))
        return false;
    struct ubt_storage *storage = values->storage;
    size_t first = storage->count;
    uint8_t *ids = ids_of(storage);
    for (size_t i = 0; i < cells; i++) {
        storage->cells[first + i] = (uint16_t)(slot.count >> 16 * i);
        ids[first + i] = i ? CONTINUED : (uint8_t)id;
    }
    storage->count = (uint16_t)(first + cells);
    return true;
}

const struct ubt_measurement *next_known(const struct ubt_values *values, size_t *place)
{
    struct ubt_storage *storage = values->storage;
    if (!storage || *place >= storage->count)
        return NULL;
    const struct ubt_measurement *row = ubt_measurement(ids_of(storage)[*place]);
    *place = end_of_slot(storage, *place);
    return row;
}

static bool is_number(const struct ubt_measurement *row)
{
    return row && row->kind != UBT_KIND_TEXT && row->kind != UBT_KIND_TIMES;
}

static bool is_kind(enum ubt_measurement_id id, enum ubt_measurement_kind kind)
{
    return ubt_measurement(id) && ubt_measurement(id)->kind == kind;
}

static double scale_of(const struct ubt_measurement *row)
{
    double scale = 1;
    for (unsigned i = 0; i < row->decimals; i++)
        scale *= 10;
    return scale;
}

bool ubt_has(const struct ubt_values *values, enum ubt_measurement_id id)
{
    return find_cell(values, id) >= 0;
}

bool ubt_has_any(const struct ubt_values *values)
{
    return values->storage && values->storage->count;
}

int32_t ubt_number(const struct ubt_values *values, enum ubt_measurement_id id)
{
    union slot slot;
    bool known = find_slot(values, id, &slot);
    return known && slot.count <= INT32_MAX ? (int32_t)slot.count : UBT_UNKNOWN;
}

uint64_t ubt_count(const struct ubt_values *values, enum ubt_measurement_id id)
{
    union slot slot;
    find_slot(values, id, &slot);
    return slot.count;
}

bool find_count(const struct ubt_values *values, enum ubt_measurement_id id, uint64_t *count)
{
    union slot slot;
    bool known = find_slot(values, id, &slot);
    *count = slot.count;
    return known;
}

double ubt_real(const struct ubt_values *values, enum ubt_measurement_id id)
{
    const struct ubt_measurement *row = ubt_measurement(id);
    union slot slot;
    if (!find_slot(values, id, &slot) || !is_number(row))
        return NAN;
    return (row->is_signed ? (double)slot.scaled : (double)slot.count) / scale_of(row);
}

const char *ubt_string(const struct ubt_values *values, enum ubt_measurement_id id)
{
    union slot slot;
    return find_slot(values, id, &slot) && is_kind(id, UBT_KIND_TEXT) ? slot.text : NULL;
}

size_t ubt_times(const struct ubt_values *values, enum ubt_measurement_id id,
                 const int64_t **times_ns)
{
    union slot slot;
    bool known = find_slot(values, id, &slot) && is_kind(id, UBT_KIND_TIMES);
    *times_ns = known ? slot.times->ns : NULL;
    return known ? slot.times->count : 0;
}

static void free_slot(union slot slot, const struct ubt_measurement *row)
{
    if (row->kind == UBT_KIND_TEXT)
        free(slot.text);
    if (row->kind == UBT_KIND_TIMES)
        free(slot.times);
}

void ubt_unset(struct ubt_values *values, enum ubt_measurement_id id)
{
    int cell = find_cell(values, id);
    if (cell < 0)
        return;
    free_slot(slot_at(values->storage, (size_t)cell), ubt_measurement(id));
    remove_slot(values->storage, (size_t)cell);
}

void ubt_set_count(struct ubt_values *values, enum ubt_measurement_id id, uint64_t count)
{
    const struct ubt_measurement *row = ubt_measurement(id);
    if (is_number(row) && (row->is_signed || row->decimals))
        ubt_set_real(values, id, (double)count);
    else if (is_number(row) && count <= UINT64_MAX >> (64 - row->bits))
        set_slot(values, id, (union slot){.count = count});
    else
        ubt_unset(values, id);
}

void ubt_set_number(struct ubt_values *values, enum ubt_measurement_id id, int64_t number)
{
    if (number < 0)
        ubt_unset(values, id);
    else
        ubt_set_count(values, id, (uint64_t)number);
}

void ubt_set_real(struct ubt_values *values, enum ubt_measurement_id id, double real)
{
    const struct ubt_measurement *row = ubt_measurement(id);
    double scaled = is_number(row) ? round(real * scale_of(row)) : NAN;
    if (!is_number(row) || !(fabs(scaled) < ldexp(1, (int)MIN(row->bits, 63))) ||
        (scaled < 0 && !row->is_signed))
        ubt_unset(values, id);
    else
        set_slot(values, id, (union slot){.scaled = (int64_t)scaled});
}

void ubt_set_string(struct ubt_values *values, enum ubt_measurement_id id, const char *text)
{
    char *copy = text && is_kind(id, UBT_KIND_TEXT) ? strdup(text) : NULL;
    ubt_unset(values, id);
    if (!copy)
        return;
    mend_text(copy);
    union slot slot = {0};
    slot.text = copy;
    if (!set_slot(values, id, slot))
        free(copy);
}

void ubt_add_time(struct ubt_values *values, enum ubt_measurement_id id, int64_t time_ns)
{
    const int64_t *known;
    size_t count = ubt_times(values, id, &known);
    size_t place = 0;
    while (place < count && known[place] < time_ns)
        place++;
    if (time_ns < 0 || (place < count && known[place] == time_ns) || !is_kind(id, UBT_KIND_TIMES))
        return;
    union slot slot;
    find_slot(values, id, &slot);
    struct times *times = realloc(slot.times, sizeof *times + (count + 1) * sizeof time_ns);
    if (!times) {
        ubt_unset(values, id);
        return;
    }
    memmove(times->ns + place + 1, times->ns + place, (count - place) * sizeof time_ns);
    times->ns[place] = time_ns;
    if (count == UBT_MOST_TIMES)
        memmove(times->ns, times->ns + 1, count * sizeof time_ns);
    times->count = MIN(count + 1, UBT_MOST_TIMES);
    slot.times = times;
    if (!set_slot(values, id, slot))
        free(times);
}

static bool has_only_numbers(const struct ubt_values *values)
{
    const struct ubt_measurement *row;
    EACH_KNOWN(row, values)
        if (!is_number(row))
            return false;
    return true;
}

static void copy_numbers(struct ubt_values *into, struct ubt_storage *from)
{
    struct ubt_storage *storage = malloc(size_for(from->count));
    if (!storage)
        return;
    storage->count = storage->room = from->count;
    memcpy(storage->cells, from->cells, from->count * sizeof(uint16_t));
    memcpy(ids_of(storage), ids_of(from), from->count);
    into->storage = storage;
}

void ubt_values_merge(struct ubt_values *into, const struct ubt_values *from)
{
    if (!into->storage && ubt_has_any(from) && has_only_numbers(from)) {
        copy_numbers(into, from->storage);
        return;
    }
    const struct ubt_measurement *row;
    EACH_KNOWN(row, from) {
        union slot slot;
        find_slot(from, row->id, &slot);
        if (row->kind == UBT_KIND_TEXT)
            ubt_set_string(into, row->id, slot.text);
        else if (row->kind == UBT_KIND_TIMES)
            for (size_t i = 0; i < slot.times->count; i++)
                ubt_add_time(into, row->id, slot.times->ns[i]);
        else
            set_slot(into, row->id, slot);
    }
}

void ubt_values_clear(struct ubt_values *values)
{
    struct ubt_storage *storage = values->storage;
    for (size_t cell = 0; storage && cell < storage->count; cell = end_of_slot(storage, cell)) {
        const struct ubt_measurement *row = ubt_measurement(ids_of(storage)[cell]);
        if (!is_number(row))
            free_slot(slot_at(storage, cell), row);
    }
    free(storage);
    values->storage = NULL;
}
