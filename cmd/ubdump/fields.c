#include "ubdump/fields.h"

#include "base/util.h"
#include "common/cli.h"
#include "common/output.h"

enum frame_field { NUMBER, EPOCH, RELATIVE, LENGTH, CAPTURED, INTERFACE, DIRECTION };

static const struct ubt_header frame_header = {.prefix = "frame", .title = "Frame"};
static const struct ubt_value_name directions[] = {
    {UBT_SENT, "Sent"}, {UBT_RECEIVED, "Received"}, {0}};
static const struct ubt_field frame_fields[] = {
    [NUMBER] = {&frame_header, "number", "Number, among all frames of the file"},
    [EPOCH] = {&frame_header, "time_epoch", "Time since 1970", .format = UBT_FORMAT_DURATION},
    [RELATIVE] = {&frame_header, "time_relative", "Time since the first frame",
                  .format = UBT_FORMAT_DURATION},
    [LENGTH] = {&frame_header, "len", "Length"},
    [CAPTURED] = {&frame_header, "cap_len", "Length captured"},
    [INTERFACE] = {&frame_header, "interface_id", "Interface, in a pcapng"},
    [DIRECTION] = {&frame_header, "p2p_dir", "Direction, in a native capture", directions},
};

static bool read_frame_field(const struct frame *frame, enum frame_field field, uint64_t *number)
{
    const struct ubt_record *record = &frame->record;
    const uint64_t values[] = {
        [NUMBER] = record->number,
        [EPOCH] = (uint64_t)record->time_ns,
        [RELATIVE] = (uint64_t)(record->time_ns - frame->first_ns),
        [LENGTH] = record->length,
        [CAPTURED] = record->captured,
        [INTERFACE] = record->interface,
        [DIRECTION] = frame->unwrapped.direction,
    };
    *number = values[field];
    return field != DIRECTION || *number != UBT_NO_DIRECTION;
}

/* The frame's fields and then the library's; NULL past the last. */
static const struct ubt_field *field_at(size_t index, char name[UBT_FIELD_NAME_TEXT])
{
    size_t count;
    const struct ubt_field *fields = ubt_fields(&count);
    if (index >= COUNT_OF(frame_fields) + count)
        return NULL;
    const struct ubt_field *field = index < COUNT_OF(frame_fields)
                                        ? &frame_fields[index]
                                        : &fields[index - COUNT_OF(frame_fields)];
    struct ubt_text text = ubt_text_on(name, UBT_FIELD_NAME_TEXT);
    ubt_text_field_name(&text, field);
    return field;
}

bool selector_find(struct selector *selector, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    char known[UBT_FIELD_NAME_TEXT];
    const struct ubt_field *field;
    selector->count = 0;
    for (size_t i = 0; (field = field_at(i, known)) && selector->count < MOST_VARIANTS; i++) {
        if (strcasecmp(known, name) != 0)
            continue;
        if (field->header != &frame_header)
            selector->headers[selector->count] = (uint8_t)(field->header - ubt_header(0));
        selector->variants[selector->count++] = field;
    }
    if (selector->count)
        return true;
    for (size_t i = 0; field_at(i, known); i++)
        suggest(&suggestion, known);
    complain("no field is called '%s'%s", name,
             *suggestion.text ? suggestion.text : "; --list-fields shows them all");
    return false;
}

const struct ubt_field *selector_next(const struct selector *selector, const struct frame *frame,
                                      uint32_t *position, struct ubt_value *value)
{
    const struct ubt_field *first = selector->variants[0];
    if (first->header == &frame_header) {
        enum frame_field field = (enum frame_field)(first - frame_fields);
        return !(*position)++ && read_frame_field(frame, field, &value->number) ? first : NULL;
    }
    while (*position < frame->packet.layer_count) {
        const struct ubt_layer *layer = &frame->packet.layers[(*position)++];
        for (size_t i = 0; i < selector->count; i++)
            if (selector->headers[i] == layer->header &&
                ubt_field_read(&frame->packet, layer, selector->variants[i], value))
                return selector->variants[i];
    }
    return NULL;
}

void list_fields(bool json)
{
    static const char *const types[] = {
        [UBT_TYPE_DECIMAL] = "number", [UBT_TYPE_HEX] = "number",  [UBT_TYPE_FRAME] = "frame",
        [UBT_TYPE_DURATION] = "time",  [UBT_TYPE_BYTES] = "bytes", [UBT_TYPE_IPV4] = "ipv4",
        [UBT_TYPE_IPV6] = "ipv6",      [UBT_TYPE_GUID] = "guid",   [UBT_TYPE_TEXT] = "text",
    };
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char name[UBT_FIELD_NAME_TEXT];
    const struct ubt_field *field;
    for (size_t i = 0; (field = field_at(i, name)); i++) {
        if (!g_hash_table_add(listed, g_strdup(name)))
            continue;
        const char *type = types[ubt_field_type(field)];
        if (!json) {
            printf("%s\t%s\t%s: %s\n", name, type, field->header->title, field->label);
            continue;
        }
        json_object *line = json_object_new_object();
        put_text(line, "name", name);
        put_text(line, "type", type);
        put_text(line, "header", field->header->title);
        put_text(line, "label", field->label);
        json_object *values = put_object(line, "values");
        for (const struct ubt_value_name *v = field->value_names; v && v->name; v++)
            put_count(values, v->name, v->value);
        print_json_line(line);
    }
}
