#include "ubctl/registers.h"

#include <ubtools/parse.h>

#include <inttypes.h>

enum { CANDIDATES_NAMED = 6 };

static bool select_offset(const char *text, const char *size, const struct ubt_port *port,
                          struct selection *selection)
{
    static const struct ubt_value_name sizes[] = {{1, "b"}, {2, "w"}, {4, "l"}, {0}};
    uint64_t offset;
    unsigned bytes = 4;
    uint64_t base = port ? ubt_port_base(port->number) : 0;
    if (!ubt_parse_number(text, &offset) || (size && !ubt_value_named(sizes, size, &bytes)) ||
        offset % bytes || offset >= (port ? UBT_CFG1_BASE : UBT_CONFIG_END)) {
        complain("'%s' is no aligned offset in the %s; write it as 0x700, 0x702.w or 0x703.b", text,
                 port ? "port's space" : "space");
        return false;
    }
    selection->at = ubt_locate(base + offset / 4 * 4);
    /* The route table is too large for bits to be counted from its start. */
    bool is_entry = selection->at.group == UBT_GROUP_ROUTES && selection->at.offset >= 0x40;
    selection->slice = is_entry ? NULL : ubt_find_slice(selection->at.group, selection->at.number);
    selection->bit = 8 * ((is_entry ? 0 : selection->at.offset) + (uint32_t)(offset % 4));
    selection->width = 8 * bytes;
    return true;
}

enum match { NO_MATCH, AS_REGISTER, AS_FIELD };

static enum match match(char **parts, const struct ubt_slice *slice, const struct ubt_bits *field)
{
    if (parts[1] && strcasecmp(parts[0], slice->name) == 0)
        parts++;
    if (parts[1])
        return !parts[2] && !strcasecmp(parts[0], field->reg) && !strcasecmp(parts[1], field->name)
                   ? AS_FIELD
                   : NO_MATCH;
    return !strcasecmp(parts[0], field->reg)    ? AS_REGISTER
           : !strcasecmp(parts[0], field->name) ? AS_FIELD
                                                : NO_MATCH;
}

/* Element `index` of a register whose fields repeat together, or all of one that packs an array. */
static void cover(struct selection *selection, const struct ubt_bits *field, bool whole_register,
                  int64_t index)
{
    const struct ubt_bits *end = selection->slice->fields + selection->slice->field_count;
    bool alone = !whole_register || ((field + 1 == end || strcmp(field[1].reg, field->reg) != 0) &&
                                     (field->count == 1 || index >= 0));
    selection->index = (uint32_t)MAX(index, 0);
    selection->field = alone && (field->count == 1 || index >= 0) ? field : NULL;
    selection->bit =
        alone ? ubt_first_bit(field, selection->index)
              : 8U * field->offset + (field->stride > 32 ? selection->index * field->stride : 0);
    uint32_t stop = 0;
    for (const struct ubt_bits *each = field;
         each < end && (each == field || (!alone && !strcmp(each->reg, field->reg))); each++)
        stop = MAX(stop, ubt_first_bit(each, index >= 0 || each->stride > 32 ? selection->index
                                                                             : each->count - 1) +
                             each->width);
    selection->width = alone ? stop - selection->bit : (stop - selection->bit + 31) / 32 * 32;
    selection->at.offset = selection->bit / 32 * 4;
}

static bool select_name(const char *text, char **parts, int64_t index, const struct ubt_port *port,
                        struct selection *selection)
{
    g_autoptr(GString) candidates = g_string_new(NULL);
    struct suggestion suggestion = {.typed = parts[g_strv_length(parts) - 1]};
    size_t slice_count, found = 0;
    bool elsewhere = false;
    const struct ubt_slice *slice = ubt_slices(&slice_count);
    for (; slice_count--; slice++) {
        for (const struct ubt_bits *field = slice->fields;
             field < slice->fields + slice->field_count; field++) {
            enum match how = match(parts, slice, field);
            suggest(&suggestion, field->reg);
            suggest(&suggestion, field->name);
            bool reachable = (slice->group == UBT_GROUP_PORT) == (port != NULL);
            elsewhere |= how && !reachable;
            if (!how || !reachable ||
                (how == AS_REGISTER && field > slice->fields && !strcmp(field[-1].reg, field->reg)))
                continue;
            if (index >= (int64_t)field->count ||
                (slice->group == UBT_GROUP_ROUTES && field->offset >= 0x40)) {
                complain(index >= (int64_t)field->count
                             ? "'%s' has no such element"
                             : "'%s': see 'ubtools route' for the offset of an entry",
                         text);
                return false;
            }
            if (found++ < CANDIDATES_NAMED)
                g_string_append_printf(candidates, " %s.%s%s%s", slice->name, field->reg,
                                       how == AS_FIELD ? "." : "",
                                       how == AS_FIELD ? field->name : "");
            *selection = (struct selection){
                slice, .at = {slice->group, port ? port->number : 0, slice->number}};
            cover(selection, field, how == AS_REGISTER, index);
        }
    }
    if (found > 1)
        complain("'%s' may be%s%s", text, candidates->str,
                 found > CANDIDATES_NAMED ? " and more" : "");
    else if (!found && elsewhere)
        complain("'%s' belongs to a %s", text,
                 port ? "node; leave out the port" : "port; give NODE:PORT");
    else if (!found)
        complain("no register or field is called '%s'%s", text,
                 *suggestion.text ? suggestion.text : "; see 'ubtools config list'");
    return found == 1;
}

bool select_register(const char *text, const struct ubt_port *port, struct selection *selection)
{
    g_autofree char *name = g_strdup(text);
    char *bracket = strchr(name, '[');
    uint64_t index = 0;
    if (bracket) {
        *bracket++ = '\0';
        *strchrnul(bracket, ']') = '\0';
    }
    g_auto(GStrv) parts = g_strsplit(name, ".", 4);
    *selection = (struct selection){0};
    if (!parts[0] || (bracket && (!ubt_parse_number(bracket, &index) || index > UINT16_MAX))) {
        complain("'%s' is no register's name or offset", text);
        return false;
    }
    if (g_ascii_isdigit(*name))
        return select_offset(parts[0], parts[1], port, selection);
    return select_name(text, parts, bracket ? (int64_t)index : UBT_UNKNOWN, port, selection);
}

char *name_selection(const struct selection *selection)
{
    char buffer[160];
    struct ubt_text text = UBT_TEXT(buffer);
    const struct ubt_bits *field = selection->field;
    if (field)
        ubt_text_printf(&text, field->count > 1 ? "%s.%s.%s[%u]" : "%s.%s.%s",
                        selection->slice->name, field->reg, field->name, selection->index);
    else
        ubt_text_register(&text, ubt_address_of(selection->at));
    return g_strdup(g_str_has_prefix(buffer, "port ") ? strchr(buffer + 5, ' ') + 1 : buffer);
}

const struct column field_columns[] = {{"offset", "OFFSET", AS_HEX},
                                       {"register", "REGISTER"},
                                       {"field", "FIELD"},
                                       {"access", "ACCESS"},
                                       {"text", "VALUE"},
                                       {"meaning", "MEANING", IF_ANY},
                                       {0}};

static json_object *describe_field(const struct selection *selection, const struct ubt_bits *field,
                                   uint32_t index, const int64_t *dwords, size_t count)
{
    struct ubt_location at = selection->at;
    uint32_t bit = ubt_first_bit(field, index) - 8 * at.offset;
    char digits[256];
    char meaning[256];
    struct ubt_text digits_text = UBT_TEXT(digits);
    struct ubt_text meaning_text = UBT_TEXT(meaning);
    uint64_t value = 0;
    if (!ubt_text_dwords(&digits_text, dwords, count, bit, field->width))
        return NULL;
    bool fits = ubt_parse_number(digits, &value);
    if (fits)
        ubt_text_meaning(&meaning_text, field, value);
    if (fits && field->format == UBT_BITS_NUMBER)
        snprintf(digits, sizeof digits, "%" PRIu64, value);
    g_autofree char *name = g_strdup_printf(field->count > 1 ? "%s[%u]" : "%s", field->name, index);
    at.offset += bit / 32 * 4;
    json_object *item = json_object_new_object();
    put_text(item, "slice", selection->slice->name);
    put_text(item, "register", field->reg);
    put_text(item, "field", name);
    put_count(item, "offset",
              ubt_address_of(at) - (at.group == UBT_GROUP_PORT ? ubt_port_base(at.port) : 0));
    put_text(item, "access", ubt_access_name(field->access));
    put_count_if(item, "value", fits, value);
    put_text(item, "text", digits);
    put_text(item, "meaning", meaning);
    return item;
}

void write_fields(struct output *out, const struct selection *selection, const int64_t *dwords,
                  size_t count)
{
    for (size_t i = 0; selection->slice && i < selection->slice->field_count; i++) {
        const struct ubt_bits *field = &selection->slice->fields[i];
        for (uint32_t index = 0; index < field->count &&
                                 ubt_first_bit(field, index) < selection->bit + selection->width;
             index++) {
            uint32_t bit = ubt_first_bit(field, index);
            json_object *item =
                bit >= selection->bit && (!selection->field || selection->field == field)
                    ? describe_field(selection, field, index, dwords, count)
                    : NULL;
            if (item)
                output_item(out, item);
        }
    }
}

bool prepare_change(struct context *context, const struct ubt_node *node, struct change *change)
{
    change->after = UBT_UNKNOWN;
    if (!ubt_source_can(context->source, UBT_IS_LIVE)) {
        complain("a capture or a snapshot cannot be changed");
        return false;
    }
    if (ubt_config_read(context->source, node, change->address, &change->before, &context->error) <
        0)
        return !fail_with(&context->error);
    if (change->before < 0)
        complain("%s: offset 0x%" PRIx64 " cannot be read", node->name, change->address);
    return change->before >= 0;
}

const char *danger_of(const struct change *change)
{
    struct ubt_write_masks masks = ubt_write_masks(change->address);
    uint32_t acts = masks.triggers | masks.clears;
    uint32_t changed = change->mask & ((change->value & acts) |
                                       ((change->value ^ (uint32_t)change->before) & ~acts));
    return changed ? ubt_write_danger(change->address, changed) : NULL;
}

bool make_change(struct context *context, const struct ubt_node *node, struct change *change)
{
    /* Writing back a 1 that was read would clear a flag or set something off. */
    struct ubt_write_masks masks = ubt_write_masks(change->address);
    uint32_t kept = (uint32_t)change->before & ~change->mask & ~masks.clears & ~masks.triggers;
    unsigned byte_enables = 0;
    for (unsigned lane = 0; lane < 4; lane++)
        byte_enables |= (unsigned)((change->mask >> 8 * lane & 0xff) != 0) << lane;
    change->written =
        ubt_config_write(context->source, node, change->address,
                         kept | (change->value & change->mask), byte_enables, &context->error) == 0;
    return change->written && ubt_config_read(context->source, node, change->address,
                                              &change->after, &context->error) == 0;
}
