/* Registers and their values as text. */
#include <ubtools/config.h>

#include "base/util.h"

#include <inttypes.h>

bool ubt_dwords_read(const int64_t *dwords, size_t count, uint32_t bit, unsigned width,
                     uint64_t *value)
{
    *value = 0;
    for (unsigned done = 0; done < width;) {
        size_t index = (bit + done) / 32;
        unsigned shift = (bit + done) % 32;
        unsigned take = MIN(32 - shift, width - done);
        if (index >= count || dwords[index] < 0)
            return false;
        *value |= ((uint64_t)dwords[index] >> shift & ((UINT64_C(1) << take) - 1)) << done;
        done += take;
    }
    return true;
}

bool ubt_text_dwords(struct ubt_text *text, const int64_t *dwords, size_t count, uint32_t bit,
                     unsigned width)
{
    bool started = false;
    for (unsigned part = howmany(width, 32); part--;) {
        uint64_t value;
        if (!ubt_dwords_read(dwords, count, bit + 32 * part, MIN(width - 32 * part, 32), &value))
            return false;
        if (!started && !value && part)
            continue;
        ubt_text_add(text, started ? "" : "0x");
        ubt_text_hex(text, value, started ? 8 : 1);
        started = true;
    }
    return true;
}

static void add_bit_list(struct ubt_text *text, uint64_t value, bool as_powers)
{
    ubt_text_add(text, value ? "" : "none");
    for (uint64_t rest = value; rest;) {
        unsigned first = (unsigned)__builtin_ctzll(rest);
        unsigned last = first;
        while (!as_powers && last < 63 && rest >> (last + 1) & 1)
            last++;
        ubt_text_add(text, rest == value ? "" : ",");
        ubt_text_decimal(text, as_powers ? UINT64_C(1) << first : first, 1);
        if (last > first)
            ubt_text_printf(text, "-%u", last);
        rest &= ~(UINT64_MAX >> (63 - last));
    }
}

void ubt_text_meaning(struct ubt_text *text, const struct ubt_bits *field, uint64_t value)
{
    const char *name = ubt_name_of(field->value_names, value);
    if (name)
        ubt_text_add(text, name);
    else if (field->format == UBT_BITS_BITMAP || field->format == UBT_BITS_POWERS)
        add_bit_list(text, value, field->format == UBT_BITS_POWERS);
    else if (field->format == UBT_BITS_LOG2 || field->format == UBT_BITS_EIGHT_SHIFTED)
        ubt_text_decimal(text, (uint64_t)(field->format == UBT_BITS_LOG2 ? 1 : 8) << value, 1);
    else if (field->format == UBT_BITS_ADDRESS_64)
        ubt_text_printf(text, "0x%" PRIx64, value * 64);
    else if (field->unit)
        ubt_text_decimal(text, value, 1);
    if (field->unit)
        ubt_text_printf(text, " %s", field->unit);
}

const char *ubt_register_value_name(enum ubt_group group, unsigned place, int64_t value)
{
    const struct ubt_slice *slice = ubt_find_slice(group, UBT_REG_OFFSET(place) / UBT_SLICE_BYTES);
    for (size_t i = 0; slice && i < slice->field_count; i++)
        if (ubt_first_bit(&slice->fields[i], 0) == UBT_PLACE_BIT(place) % (8 * UBT_SLICE_BYTES))
            return ubt_name_of(slice->fields[i].value_names, (uint64_t)value);
    return NULL;
}

void ubt_text_slice(struct ubt_text *text, struct ubt_location location)
{
    static const char *const groups[] = {"cfg0", "cfg1", "port"};
    const struct ubt_slice *slice = ubt_find_slice(location.group, location.number);
    if (slice)
        ubt_text_add(text, slice->name);
    else
        ubt_text_printf(text, "%s_cap%u", groups[MIN(location.group, UBT_GROUP_PORT)],
                        location.number);
}

void ubt_text_register(struct ubt_text *text, uint64_t address)
{
    struct ubt_location at = ubt_locate(address);
    const struct ubt_slice *slice = ubt_find_slice(at.group, at.number);
    if (at.group == UBT_GROUP_PORT)
        ubt_text_printf(text, "port %u ", at.port);
    ubt_text_slice(text, at);
    /* Which entry a dword of the route table belongs to depends on the node's port count. */
    for (size_t i = 0; slice && at.offset <= UBT_SLICE_BYTES && i < slice->field_count; i++) {
        const struct ubt_bits *field = &slice->fields[i];
        if (!ubt_bits_mask(field, at.offset) || (at.group == UBT_GROUP_ROUTES && at.offset > 0x40))
            continue;
        ubt_text_printf(text, ".%s", field->reg);
        if (at.offset > field->offset)
            ubt_text_printf(text, "+0x%x", at.offset - field->offset);
        return;
    }
    ubt_text_printf(text, "+0x%x", at.offset);
}

static void add_field_value(struct ubt_text *text, const struct ubt_bits *field, uint32_t index,
                            uint32_t value)
{
    ubt_text_add(text, ubt_text_length(text) ? ", " : "");
    ubt_text_add(text, field->name);
    if (field->count > 1 && field->width < 32)
        ubt_text_printf(text, "[%u]", index);
    ubt_text_add(text, "=");
    size_t length = ubt_text_length(text);
    if (field->width <= 32)
        ubt_text_meaning(text, field, value);
    if (ubt_text_length(text) == length)
        ubt_text_printf(text, field->format == UBT_BITS_NUMBER ? "%u" : "0x%x", value);
}

void ubt_text_register_value(struct ubt_text *text, uint64_t address, uint32_t value)
{
    struct ubt_location at = ubt_locate(address);
    const struct ubt_slice *slice = ubt_find_slice(at.group, at.number);
    for (size_t i = 0; slice && i < slice->field_count; i++) {
        const struct ubt_bits *field = &slice->fields[i];
        /* Of a record's many flags, only those that are set say anything. */
        bool quiet = field->access == UBT_ACCESS_RW1CS;
        for (uint32_t rest = ubt_bits_mask(field, at.offset); rest;) {
            unsigned low = (unsigned)__builtin_ctz(rest);
            uint32_t mask = rest & ubt_reg_mask(UBT_PLACE(low, MIN(field->width, 32U)));
            uint32_t bit = 8 * at.offset + low - ubt_first_bit(field, 0);
            if (!quiet || value & mask)
                add_field_value(text, field, field->stride ? bit / field->stride : 0,
                                (value & mask) >> low);
            rest &= ~mask;
        }
    }
}

void ubt_text_error_flags(struct ubt_text *text, uint32_t flags)
{
    const struct ubt_slice *record = ubt_find_slice(UBT_GROUP_PORT, UBT_SLICE_OF_errors);
    const char *separator = "";
    for (size_t i = 0; i < record->field_count; i++) {
        const struct ubt_bits *field = &record->fields[i];
        if (field->access == UBT_ACCESS_RW1CS && flags >> field->lsb & 1) {
            ubt_text_printf(text, "%s%s", separator, field->name);
            flags &= ~(1U << field->lsb);
            separator = ", ";
        }
    }
    if (flags)
        ubt_text_printf(text, "%sreserved bits 0x%x", separator, flags);
}
