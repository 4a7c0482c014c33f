#include "source/pages.h"

struct place {
    struct table_entry entry;
    struct place_key {
        struct ubt_guid node;
        uint64_t number;
    } key;
    struct page *page;
};

struct page *new_page(struct pages *pages, size_t count)
{
    struct page *page = malloc(sizeof *page + count * sizeof *page->dwords);
    if (!page)
        return NULL;
    *page = (struct page){pages->owned, count};
    memset(page->dwords, UBT_UNKNOWN, count * sizeof *page->dwords);
    return pages->owned = page;
}

static struct place *find_place(const struct pages *pages, struct ubt_guid key, uint64_t address)
{
    return table_find(&pages->places, &(struct place_key){key, address / UBT_SLICE_BYTES},
                      sizeof(struct place_key));
}

struct page *find_page(const struct pages *pages, struct ubt_guid key, uint64_t address)
{
    const struct place *place = find_place(pages, key, address);
    return place ? place->page : NULL;
}

bool place_page(struct pages *pages, struct ubt_guid key, uint64_t address, struct page *page)
{
    struct place_key new_key = {key, address / UBT_SLICE_BYTES};
    struct place *place = find_place(pages, key, address);
    if (!place && !(place = TABLE_NEW(&pages->places, struct place, key, &new_key)))
        return false;
    place->page = page;
    return true;
}

void read_pages(const struct pages *pages, struct ubt_guid key, const struct ubt_span *spans,
                size_t count, int64_t *dwords)
{
    for (; count--; spans++) {
        const struct page *page = NULL;
        for (uint32_t i = 0; i < spans->dwords; i++) {
            uint64_t address = spans->address + 4 * (uint64_t)i;
            size_t index = address / 4 % PAGE_DWORDS;
            if (!i || !index)
                page = find_page(pages, key, address);
            *dwords++ = page && index < page->count ? page->dwords[index] : UBT_UNKNOWN;
        }
    }
}

void free_pages(struct pages *pages)
{
    table_clear(&pages->places, free);
    for (struct page *next; pages->owned; pages->owned = next) {
        next = pages->owned->next;
        free(pages->owned);
    }
}
