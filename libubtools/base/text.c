#include <ubtools/text.h>

#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_DIGITS = 20 };

static inline void add_number(struct ubt_text *text, uint64_t number, unsigned base,
                              unsigned digits)
{
    char reversed[MOST_DIGITS];
    unsigned count = 0;
    do {
        reversed[count++] = "0123456789abcdef"[number % base];
        number /= base;
    } while ((number || count < digits) && count < MOST_DIGITS);
    char *at = text->at;
    const char *last = text->last;
    while (count && at < last)
        *at++ = reversed[--count];
    *at = '\0';
    text->at = at;
}

void ubt_text_decimal(struct ubt_text *text, uint64_t number, unsigned digits)
{
    add_number(text, number, 10, digits);
}

void ubt_text_hex(struct ubt_text *text, uint64_t number, unsigned digits)
{
    add_number(text, number, 16, digits);
}

void ubt_text_printf(struct ubt_text *text, const char *format, ...)
{
    size_t room = (size_t)(text->last - text->at);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text->at, room + 1, format, arguments);
    va_end(arguments);
    if (length > 0)
        text->at += MIN((size_t)length, room);
}

static uint64_t add_sign(struct ubt_text *text, int64_t number)
{
    if (number >= 0)
        return (uint64_t)number;
    ubt_text_add(text, "-");
    return -(uint64_t)number;
}

void ubt_text_seconds(struct ubt_text *text, int64_t ns)
{
    uint64_t magnitude = add_sign(text, ns);
    ubt_text_decimal(text, magnitude / NS_PER_S, 1);
    ubt_text_add(text, ".");
    ubt_text_decimal(text, magnitude % NS_PER_S, 9);
}

static void add_scaled(struct ubt_text *text, double value, double step, const char *const *units)
{
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    ubt_text_printf(text, "%.*f %s", decimals, value, units[unit]);
}

void ubt_text_duration(struct ubt_text *text, int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    add_scaled(text, (double)add_sign(text, ns), 1000, units);
}

void ubt_text_rate(struct ubt_text *text, double bits_per_second)
{
    static const char *const units[] = {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s", NULL};
    add_scaled(text, bits_per_second, 1000, units);
}

void ubt_text_size(struct ubt_text *text, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    add_scaled(text, (double)bytes, 1024, units);
}
