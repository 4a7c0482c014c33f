/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The library's tables as Wireshark's fields and expert items, and a packet's layers as a tree. */
#include "plugin.h"

#include <epan/expert.h>

/* How Wireshark knows one row of the tables. */
struct registered_field {
    int id;
    expert_field expert;
    unsigned shift; /* of the value within its mask */
};

static struct registered_field *registered;
static int header_ids[UBT_HEADER_COUNT];
static int header_subtrees[UBT_HEADER_COUNT];
static int root_subtree = -1;

/* IP and UDP are left to Wireshark. */
static bool is_ours(const struct ubt_header *header)
{
    return g_str_has_prefix(header->prefix, "ub");
}

static bool has_subtree(enum ubt_header_id id)
{
    const char *prefix = ubt_header(id)->prefix;
    return g_str_has_prefix(prefix, "ub.") && id != UBT_HDR_note && id != UBT_HDR_bcrc_check;
}

static bool shows_mask(const struct ubt_field *field)
{
    return (field->format == UBT_FORMAT_DEC || field->format == UBT_FORMAT_HEX) &&
           (field->bit % 8 || field->width % 8) && field->bit % 8 + field->width <= 32;
}

/* A filter is checked against one variant of a name, so all take the widest one's type. */
static enum ftenum integer_type(const struct ubt_field *field)
{
    size_t count;
    const struct ubt_field *other = ubt_fields(&count);
    unsigned bits = 0;
    for (; count--; other++)
        if (!strcmp(other->name, field->name) &&
            !strcmp(other->header->prefix, field->header->prefix))
            bits = MAX(bits, ubt_field_bits(other) + (shows_mask(other) ? other->bit % 8 : 0));
    return bits <= 8    ? FT_UINT8
           : bits <= 16 ? FT_UINT16
           : bits <= 24 ? FT_UINT24
           : bits <= 32 ? FT_UINT32
                        : FT_UINT64;
}

static const value_string *value_strings(const struct ubt_value_name *names)
{
    size_t count = 0;
    while (names[count].name)
        count++;
    value_string *strings = wmem_alloc0(wmem_epan_scope(), (count + 1) * sizeof *strings);
    for (size_t i = 0; i < count; i++)
        strings[i] = (value_string){names[i].value, names[i].name};
    return strings;
}

static void describe(const struct ubt_field *field, header_field_info *info, unsigned *shift)
{
    static const enum ftenum types[] = {
        [UBT_TYPE_FRAME] = FT_FRAMENUM, [UBT_TYPE_DURATION] = FT_RELATIVE_TIME,
        [UBT_TYPE_BYTES] = FT_BYTES,    [UBT_TYPE_IPV4] = FT_IPv4,
        [UBT_TYPE_IPV6] = FT_IPv6,      [UBT_TYPE_GUID] = FT_STRING,
        [UBT_TYPE_TEXT] = FT_STRING,
    };
    enum ubt_type type = ubt_field_type(field);
    if (type != UBT_TYPE_DECIMAL && type != UBT_TYPE_HEX) {
        info->type = types[type];
        if (type == UBT_TYPE_FRAME)       /* for the arrows beside the packet list */
            info->strings = FRAMENUM_TYPE(/* NOLINT(performance-no-int-to-ptr) */
                                          !strcmp(field->name, "request_in")   ? FT_FRAMENUM_REQUEST
                                          : !strcmp(field->name, "acks_frame") ? FT_FRAMENUM_ACK
                                                                               : FT_FRAMENUM_NONE);
        return;
    }
    info->type = integer_type(field);
    info->display = type == UBT_TYPE_HEX ? BASE_HEX : BASE_DEC;
    if (field->value_names)
        info->strings = value_strings(field->value_names);
    if (shows_mask(field)) {
        *shift = -(unsigned)(field->bit + field->width) % 8;
        info->bitmask = ((UINT64_C(1) << field->width) - 1) << *shift;
    }
}

static void register_field(int *id, header_field_info info)
{
    hf_register_info *entry = wmem_new(wmem_epan_scope(), hf_register_info);
    *entry = (hf_register_info){
        id,
        {info.name, info.abbrev, info.type, info.display, info.strings, info.bitmask, NULL, HFILL}};
    *id = -1;
    proto_register_field_array(proto_ub, entry, 1);
}

static void register_expert(expert_module_t *module, expert_field *id, const char *name,
                            const struct ubt_note *note)
{
    static const struct {
        int group, severity;
    } kinds[] = {
        [UBT_LEVEL_INFO] = {PI_PROTOCOL, PI_CHAT},
        [UBT_LEVEL_GUESS] = {PI_ASSUMPTION, PI_NOTE},
        [UBT_LEVEL_WARNING] = {PI_PROTOCOL, PI_WARN},
        [UBT_LEVEL_ERROR] = {PI_CHECKSUM, PI_ERROR},
        [UBT_LEVEL_MALFORMED] = {PI_MALFORMED, PI_ERROR},
        [UBT_LEVEL_EVENT] = {PI_SEQUENCE, PI_NOTE},
        [UBT_LEVEL_SETBACK] = {PI_SEQUENCE, PI_WARN},
    };
    char *summary = wmem_strdup_printf(
        wmem_epan_scope(), "%s%s", note->text,
        note == ubt_note(UBT_NOTE_ns3) ? "; set the Dialect preference (ub.dialect) to ns3" : "");
    summary[0] = g_ascii_toupper(summary[0]);
    ei_register_info *entry = wmem_new(wmem_epan_scope(), ei_register_info);
    *entry = (ei_register_info){
        id, {name, kinds[note->level].group, kinds[note->level].severity, summary, EXPFILL}};
    *id = (expert_field){-1, -1};
    expert_register_field_array(module, entry, 1);
}

static struct registered_field *registration_of(const struct ubt_field *field)
{
    size_t count;
    return &registered[field - ubt_fields(&count)];
}

static void register_header(expert_module_t *experts, enum ubt_header_id id)
{
    const struct ubt_header *header = ubt_header(id);
    if (has_subtree(id)) {
        register_field(&header_ids[id],
                       (header_field_info){header->title, header->prefix, FT_NONE});
        header_subtrees[id] = -1;
        proto_register_subtree_array((int *[]){&header_subtrees[id]}, 1);
    }
    size_t count;
    const struct ubt_field *field = ubt_header_fields(id, &count);
    for (; count--; field++) {
        struct registered_field *entry = registration_of(field);
        const char *name =
            wmem_strdup_printf(wmem_epan_scope(), "%s.%s", header->prefix, field->name);
        if (ubt_note_of(field)) {
            register_expert(experts, &entry->expert, name, ubt_note_of(field));
        } else {
            header_field_info info = {field->label, name};
            describe(field, &info, &entry->shift);
            register_field(&entry->id, info);
        }
    }
}

void register_fields(void)
{
    size_t count;
    ubt_fields(&count);
    registered = wmem_alloc0(wmem_epan_scope(), count * sizeof *registered);
    proto_register_subtree_array((int *[]){&root_subtree}, 1);
    expert_module_t *experts = expert_register_protocol(proto_ub);
    for (enum ubt_header_id id = 0; id < UBT_HEADER_COUNT; id++)
        if (is_ours(ubt_header(id)))
            register_header(experts, id);
}

static proto_item *add_value(proto_tree *tree, tvbuff_t *tvb, const struct ubt_field *field,
                             const struct ubt_value *value)
{
    const struct registered_field *entry = registration_of(field);
    int at = (int)value->frame_offset;
    int size = (int)value->frame_size;
    char guid[UBT_GUID_TEXT];
    struct ubt_text text = UBT_TEXT(guid);
    nstime_t time = as_nstime((int64_t)value->number);
    uint32_t ipv4;
    switch (proto_registrar_get_ftype(entry->id)) {
    case FT_UINT64:
        return proto_tree_add_uint64(tree, entry->id, tvb, at, size, value->number);
    case FT_RELATIVE_TIME:
        return proto_tree_add_time(tree, entry->id, tvb, at, size, &time);
    case FT_BYTES:
        return proto_tree_add_bytes_with_length(tree, entry->id, tvb, at, size, value->bytes,
                                                (int)value->byte_count);
    case FT_IPv4:
        memcpy(&ipv4, value->address.bytes, sizeof ipv4);
        return proto_tree_add_ipv4(tree, entry->id, tvb, at, size, ipv4);
    case FT_IPv6:
        return proto_tree_add_ipv6(tree, entry->id, tvb, at, size,
                                   (const ws_in6_addr *)value->address.bytes);
    case FT_STRING:
        if (ubt_field_type(field) == UBT_TYPE_TEXT)
            return proto_tree_add_string(tree, entry->id, tvb, at, size, value->text);
        ubt_text_value(&text, field, value);
        return proto_tree_add_string(tree, entry->id, tvb, at, size, guid);
    default:
        return proto_tree_add_uint(tree, entry->id, tvb, at, size,
                                   (uint32_t)value->number << entry->shift);
    }
}

/* The packet's own fields repeat the columns and notes, and are there for filters. */
static bool is_hidden(const struct ubt_layer *layer, const struct ubt_field *field,
                      const struct ubt_value *value)
{
    return ubt_is_blank(field, value) ||
           (layer->header == UBT_HDR_packet && strcmp(field->name, "payload_len") != 0);
}

static void show_fields(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree,
                        const struct ubt_packet *packet, const struct ubt_layer *layer)
{
    size_t count;
    const struct ubt_field *field = ubt_header_fields(layer->header, &count);
    struct registered_field *entry = registration_of(field);
    for (struct ubt_value value; count--; field++, entry++) {
        bool is_expert = entry->id == 0;
        if ((!is_expert && !proto_field_is_referenced(tree, entry->id)) ||
            !ubt_field_read(packet, layer, field, &value))
            continue;
        if (is_expert) {
            proto_tree_add_expert(tree, pinfo, &entry->expert, tvb, 0, 0);
            continue;
        }
        proto_item *item = add_value(tree, tvb, field, &value);
        if (field->derived)
            proto_item_set_generated(item);
        if (is_hidden(layer, field, &value))
            proto_item_set_hidden(item);
    }
}

static proto_tree *add_subtree(tvbuff_t *tvb, proto_tree *root, const struct ubt_packet *packet,
                               const struct ubt_layer *layer)
{
    if (!root || !has_subtree(layer->header))
        return root;
    uint32_t at;
    uint32_t size = ubt_layer_in_frame(packet, layer, &at);
    proto_item *item =
        proto_tree_add_item(root, header_ids[layer->header], tvb, (int)at, (int)size, ENC_NA);
    if (layer->flags & UBT_LAYER_GUESSED)
        proto_item_append_text(item, " [guessed]");
    if (!layer->size)
        proto_item_set_generated(item);
    return proto_item_add_subtree(item, header_subtrees[layer->header]);
}

static proto_tree *add_root(tvbuff_t *tvb, proto_tree *tree, const struct ubt_packet *packet,
                            uint32_t first, uint32_t end, const char *title)
{
    uint32_t start = UINT32_MAX;
    uint32_t stop = 0;
    for (uint32_t i = first; i < end; i++) {
        uint32_t at;
        uint32_t size = ubt_layer_in_frame(packet, &packet->layers[i], &at);
        if (size && is_ours(ubt_header(packet->layers[i].header))) {
            start = MIN(start, at);
            stop = MAX(stop, at + size);
        }
    }
    start = MIN(start, stop);
    proto_item *item = proto_tree_add_protocol_format(tree, proto_ub, tvb, (int)start,
                                                      (int)(stop - start), "UnifiedBus, %s", title);
    return proto_item_add_subtree(item, root_subtree);
}

proto_tree *show_layers(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree,
                        const struct ubt_packet *packet, uint32_t first, uint32_t end,
                        const char *title)
{
    proto_tree *root = tree ? add_root(tvb, tree, packet, first, end, title) : NULL;
    for (uint32_t i = first; i < end; i++) {
        const struct ubt_layer *layer = &packet->layers[i];
        /* Expert items are due whether or not a tree is being built. */
        if (root ? is_ours(ubt_header(layer->header)) : layer->header >= UBT_HDR_note)
            show_fields(tvb, pinfo, add_subtree(tvb, root, packet, layer), packet, layer);
    }
    return root;
}
