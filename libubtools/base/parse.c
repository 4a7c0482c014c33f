#include <ubtools/parse.h>

#include "base/util.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

struct unit {
    const char *name;
    double factor;
};

bool ubt_parse_number(const char *text, uint64_t *number)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    const char *digits = hex ? text + 2 : text;
    if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(digits, NULL, hex ? 16 : 10);
    return errno == 0;
}

/* Returns what follows the number and its spaces, or NULL. */
static const char *leading_real(const char *text, double *real)
{
    text += *text == '+';
    if (!isdigit((unsigned char)*text) && *text != '.')
        return NULL;
    /* The host program's locale may write decimals with a comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return NULL;
    char *end;
    *real = strtod_l(text, &end, plain);
    freelocale(plain);
    return end > text && isfinite(*real) ? end + strspn(end, " ") : NULL;
}

bool ubt_parse_real(const char *text, double *real)
{
    const char *rest = leading_real(text, real);
    return rest && !*rest;
}

static bool parse_scaled(const char *text, const struct unit *units, double most, double *value)
{
    const char *rest = leading_real(text, value);
    for (; rest && units->name; units++)
        if (strcasecmp(rest, units->name) == 0)
            return (*value *= units->factor) <= most;
    return false;
}

bool ubt_parse_duration(const char *text, int64_t *ns)
{
    static const struct unit units[] = {{"", 1e9},     {"s", 1e9},    {"ms", 1e6},    {"us", 1e3},
                                        {"µs", 1e3},   {"ns", 1},     {"ps", 1e-3},   {"m", 60e9},
                                        {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {NULL, 0}};
    double value;
    if (!parse_scaled(text, units, 366 * 86400e9, &value))
        return false;
    *ns = llround(value);
    return true;
}

bool ubt_parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},         {"B", 1},        {"K", 0x1p10},
                                        {"KiB", 0x1p10}, {"M", 0x1p20},   {"MiB", 0x1p20},
                                        {"G", 0x1p30},   {"GiB", 0x1p30}, {NULL, 0}};
    double value;
    if (!parse_scaled(text, units, 0x1p52, &value) || value != floor(value))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

bool ubt_parse_rate(const char *text, double bare_unit, double *bits_per_second)
{
    static const char prefixes[] = "kmgt";
    static const char *const suffixes[] = {"", "b", "bps", "b/s", "bit", "bit/s"};
    const char *rest = leading_real(text, bits_per_second);
    if (!rest)
        return false;
    const char *prefix = *rest ? strchr(prefixes, tolower((unsigned char)*rest)) : NULL;
    *bits_per_second *= prefix ? pow(1000, (double)(prefix - prefixes + 1)) : *rest ? 1 : bare_unit;
    rest += prefix != NULL;
    if (strcmp(rest, "B/s") == 0 || strcmp(rest, "Bps") == 0)
        *bits_per_second *= 8;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcasecmp(rest, suffixes[i]) == 0)
            return isfinite(*bits_per_second);
    return false;
}

bool ubt_parse_guid(const char *text, struct ubt_guid *guid)
{
    static const char form[] = "xxxx-xxxx-x-x-xxxxxx-xxxxxxxxxxxxxxxx";
    *guid = (struct ubt_guid){0};
    for (const char *want = form; *want; want++, text++) {
        int digit = tolower((unsigned char)*text);
        if (*want == '-' ? digit != '-' : !isxdigit(digit))
            return false;
        if (*want == '-')
            continue;
        guid->high = guid->high << 4 | guid->low >> 60;
        guid->low = guid->low << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return !*text;
}

bool ubt_parse_address(const char *text, struct ubt_address *address)
{
    *address = (struct ubt_address){0};
    struct ubt_guid guid;
    uint64_t cna;
    if (inet_pton(AF_INET, text, address->bytes) == 1)
        address->family = UBT_IPV4;
    else if (inet_pton(AF_INET6, text, address->bytes) == 1)
        address->family = UBT_IPV6;
    else if (ubt_parse_guid(text, &guid))
        *address = ubt_guid_address(guid);
    else if (!strncasecmp(text, "cna:", 4) && ubt_parse_number(text + 4, &cna) && cna >> 24 == 0)
        *address = ubt_cna_address((uint32_t)cna);
    return address->family != UBT_NO_ADDRESS;
}
