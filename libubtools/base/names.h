/* Addresses and GUIDs as text in one expression, for the library and the programs. Not installed.
 */
#ifndef UBTOOLS_BASE_NAMES_H
#define UBTOOLS_BASE_NAMES_H

#include <ubtools/ids.h>

struct address_text {
    char text[UBT_ADDRESS_TEXT];
};

static inline struct address_text address_text(const struct ubt_address *address)
{
    struct address_text result;
    struct ubt_text text = UBT_TEXT(result.text);
    ubt_text_address(&text, address);
    return result;
}

struct guid_text {
    char text[UBT_GUID_TEXT];
};

static inline struct guid_text guid_text(struct ubt_guid guid)
{
    struct guid_text result;
    struct ubt_text text = UBT_TEXT(result.text);
    ubt_text_guid(&text, guid);
    return result;
}

#endif
