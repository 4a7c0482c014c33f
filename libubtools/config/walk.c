/* The capability walk. It reads many slices at a time, as each read may be a round trip. */
#include <ubtools/config.h>

#include "base/array.h"
#include "base/util.h"

enum { SLICE_DWORDS = UBT_SLICE_BYTES / 4, SLICES_IN_GROUP = 256 };

static int add_image(struct ubt_config *config, struct ubt_location location,
                     struct ubt_error *error)
{
    struct ubt_slice_image *image = PUSH(config->images, config->count);
    if (!image)
        return ubt_fail_memory(error);
    image->location = location;
    image->slice = ubt_find_slice(location.group, location.number);
    return 0;
}

static uint32_t size_to_read(const struct ubt_slice_image *image, int64_t header)
{
    const struct ubt_slice *slice = image->slice;
    if (header == UINT32_MAX) /* an entity that is gone reads as all ones */
        return 0;
    if (header < 0) /* a capture may hold a register without its slice's header */
        return slice && slice->used_dwords ? slice->used_dwords : 0;
    uint32_t used = (uint32_t)ubt_reg_get(header, UBT_REG_cfg0_slice_header_slice_used_size);
    /* The specification gives these two a size that leaves out their last dword. */
    bool one_short =
        slice && slice->group == UBT_GROUP_CFG0 && used == slice->used_dwords &&
        (slice->number == UBT_SLICE_OF_error_info || slice->number == UBT_SLICE_OF_emq);
    return MIN(used + one_short, SLICE_DWORDS);
}

/* Keeps the images of which anything is known. */
static int keep_known(struct ubt_config *config, size_t first, const struct ubt_span *spans,
                      const int64_t *dwords, struct ubt_error *error)
{
    size_t count = config->count - first;
    config->count = first;
    for (size_t i = 0; i < count; dwords += spans[i++].dwords) {
        struct ubt_slice_image image = config->images[first + i];
        bool any = false;
        for (uint32_t k = 0; k < spans[i].dwords; k++)
            any |= dwords[k] >= 0;
        if (!any)
            continue;
        image.count = spans[i].dwords;
        if (!(image.dwords = malloc(image.count * sizeof *dwords)))
            return ubt_fail_memory(error);
        memcpy(image.dwords, dwords, image.count * sizeof *dwords);
        config->images[config->count++] = image;
    }
    return 0;
}

/* Reads the images from `first` on: their headers, and then as much as those say. */
static int load(const struct ubt_config_reader *reader, struct ubt_config *config, size_t first,
                struct ubt_error *error)
{
    size_t count = config->count - first;
    if (!count)
        return 0;
    struct ubt_span *spans = calloc(count, sizeof *spans);
    int64_t *dwords = malloc(count * SLICE_DWORDS * sizeof *dwords);
    if (!spans || !dwords) {
        free(spans);
        free(dwords);
        return ubt_fail_memory(error);
    }
    for (size_t i = 0; i < count; i++)
        spans[i] = (struct ubt_span){ubt_address_of(config->images[first + i].location), 1};
    int status = reader->read(reader, spans, count, dwords, error);
    for (size_t i = 0; status == 0 && i < count; i++)
        spans[i].dwords = size_to_read(&config->images[first + i], dwords[i]);
    if (status == 0 && (status = reader->read(reader, spans, count, dwords, error)) == 0)
        status = keep_known(config, first, spans, dwords, error);
    free(spans);
    free(dwords);
    return status;
}

/* `basic` is NULL if the group's first slice is unknown. Without a bitmap, any slice may be there.
 */
static bool may_have(const struct ubt_slice_image *basic, enum ubt_group group, unsigned number,
                     bool undefined)
{
    static const unsigned bitmaps[] = {UBT_REG_cfg0_cfg0_cap_bitmap_cfg0_cap_bitmap,
                                       UBT_REG_cfg1_cfg1_cap_bitmap_cfg1_cap_bitmap,
                                       UBT_REG_port_port_cap_bitmap_port_cap_bitmap};
    uint64_t bit;
    if (basic && group == UBT_GROUP_PORT &&
        ubt_dwords_read(basic->dwords, basic->count,
                        UBT_PLACE_BIT(UBT_REG_port_port_info_port_type), 1, &bit) &&
        bit)
        return false; /* a virtual port has no bitmap */
    if (basic && ubt_dwords_read(basic->dwords, basic->count,
                                 UBT_PLACE_BIT(bitmaps[group]) + number, 1, &bit))
        return bit && (undefined || ubt_find_slice(group, number));
    return ubt_find_slice(group, number);
}

static struct ubt_location group_at(const struct ubt_walk *walk, unsigned index)
{
    return index < UBT_GROUP_PORT
               ? (struct ubt_location){index}
               : (struct ubt_location){UBT_GROUP_PORT, walk->first_port + index - UBT_GROUP_PORT};
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(ubt_address_of(((const struct ubt_slice_image *)a)->location),
                   ubt_address_of(((const struct ubt_slice_image *)b)->location));
}

int ubt_config_walk(const struct ubt_config_reader *reader, const struct ubt_walk *walk,
                    struct ubt_config *config, struct ubt_error *error)
{
    unsigned first_group = walk->node ? 0 : UBT_GROUP_PORT;
    unsigned end_group = UBT_GROUP_PORT + walk->port_count;
    size_t next_basic = config->count;
    for (unsigned i = first_group; i < end_group; i++)
        if (add_image(config, group_at(walk, i), error) < 0)
            return -1;
    if (load(reader, config, next_basic, error) < 0)
        return -1;

    size_t basics_end = config->count;
    for (unsigned i = first_group; i < end_group; i++) {
        struct ubt_location at = group_at(walk, i);
        struct ubt_slice_image basic = {0};
        if (next_basic < basics_end &&
            ubt_address_of(config->images[next_basic].location) == ubt_address_of(at))
            basic = config->images[next_basic++];
        for (at.number = 1; at.number < SLICES_IN_GROUP; at.number++)
            if (may_have(basic.dwords ? &basic : NULL, at.group, at.number, walk->undefined) &&
                add_image(config, at, error) < 0)
                return -1;
    }
    if (load(reader, config, basics_end, error) < 0)
        return -1;
    if (config->count)
        qsort(config->images, config->count, sizeof *config->images, by_address);
    return 0;
}

void ubt_config_free(struct ubt_config *config)
{
    for (size_t i = 0; i < config->count; i++)
        free(config->images[i].dwords);
    free(config->images);
    *config = (struct ubt_config){0};
}
