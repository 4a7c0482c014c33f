/* Single values, from the library into JSON and from JSON into text. */
#include <ubtools/text.h>

#include "base/util.h"
#include "common/output.h"

#include <inttypes.h>

void put_spread(json_object *object, const char *key, const struct ubt_spread *spread)
{
    json_object *times = put_object(object, key);
    bool known = spread->count;
    put_count(times, "samples", spread->count);
    put_int_if(times, "min", known, spread->min);
    put_int_if(times, "mean", known, known ? llround(spread->sum / (double)spread->count) : 0);
    put_int_if(times, "max", known, spread->max);
}

void put_times(json_object *object, const char *key, const struct ubt_times *times)
{
    bool known = times->spread.count;
    put_spread(object, key, &times->spread);
    json_object *figures = json_object_object_get(object, key);
    put_int_if(figures, "p50", known, times->p50);
    put_int_if(figures, "p90", known, times->p90);
    put_int_if(figures, "p99", known, times->p99);
    put_int_if(figures, "p999", known, times->p999);
    put_int_if(figures, "p9999", known, times->p9999);
}

void put_percentiles(json_object *object, const char *key, const struct ubt_histogram *histogram)
{
    struct ubt_times times = ubt_times_of_histogram(histogram);
    put_times(object, key, &times);
}

void put_foreign_text(json_object *object, const char *key, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    put_text(object, key, valid);
}

json_object *value_at(json_object *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char key[64] = {0};
        object = json_object_object_get(object, memcpy(key, path, (size_t)(dot - path)));
    }
    return json_object_object_get(object, path);
}

static bool has_unit(const char *key, const char *unit)
{
    const char *at = strstr(key, unit);
    if (!at)
        return false;
    at += strlen(unit);
    return !*at || (*at == '.' && strcmp(at, ".samples") != 0);
}

static void add_number(GString *cell, json_object *value, const struct column *column)
{
    char buffer[64];
    struct ubt_text text = UBT_TEXT(buffer);
    double real = json_object_get_double(value);
    if (has_unit(column->key, "_ns"))
        ubt_text_duration(&text, json_object_get_int64(value));
    else if (has_unit(column->key, "bits_per_second"))
        ubt_text_rate(&text, real);
    else if (has_unit(column->key, "_bytes"))
        ubt_text_size(&text, json_object_get_uint64(value));
    else if (has_unit(column->key, "_percent"))
        ubt_text_printf(&text, real > 0 && real < 0.1 ? "%.1g%%" : "%.1f%%", real);
    else if (column->flags & AS_HEX)
        ubt_text_printf(&text, "0x%04" PRIx64, json_object_get_uint64(value));
    else if (column->flags & IN_HUNDREDTHS && fabs(real) < 1e4)
        ubt_text_printf(&text, "%.2f", real);
    else if (json_object_is_type(value, json_type_double))
        ubt_text_printf(&text, fabs(real) >= 100 ? "%.0f" : "%.3g", real);
    else
        ubt_text_add(&text, json_object_get_string(value));
    g_string_append(cell, buffer);
}

static void add_value(GString *cell, json_object *value, const struct column *column)
{
    if (json_object_is_type(value, json_type_array) && length_of(value)) {
        for (size_t i = 0; i < length_of(value); i++) {
            g_string_append(cell, i ? ", " : "");
            add_value(cell, json_object_array_get_idx(value, i), column);
        }
    } else if (json_object_is_type(value, json_type_string)) {
        g_autofree char *safe = printable(json_object_get_string(value));
        g_string_append(cell, safe);
    } else if (json_object_is_type(value, json_type_boolean)) {
        g_string_append(cell, json_object_get_boolean(value) ? "yes" : "no");
    } else if (json_object_is_type(value, json_type_int) ||
               json_object_is_type(value, json_type_double)) {
        add_number(cell, value, column);
    } else {
        g_string_append(cell, "-");
    }
}

char *format_cell(json_object *object, const struct column *column)
{
    GString *cell = g_string_new(NULL);
    add_value(cell, value_at(object, column->key), column);
    return g_string_free(cell, false);
}

enum tint tint_of_word(const char *word)
{
    static const struct {
        const char *word;
        enum tint tint;
    } words[] = {{"critical", TINT_BAD},
                 {"warning", TINT_WARNING},
                 {"unknown", TINT_WARNING},
                 {"degraded", TINT_WARNING},
                 {"ok", TINT_GOOD},
                 {"up", TINT_GOOD},
                 {"down", TINT_DIM},
                 {"passed", TINT_GOOD},
                 {"failed", TINT_BAD},
                 {"missing", TINT_BAD},
                 {"unplanned", TINT_WARNING},
                 {"suspect", TINT_WARNING},
                 {"acknowledged", TINT_WARNING},
                 {"not-judged", TINT_WARNING},
                 {"unproven", TINT_WARNING},
                 {"one-way", TINT_WARNING}};
    for (size_t i = 0; word && i < COUNT_OF(words); i++)
        if (strcmp(word, words[i].word) == 0)
            return words[i].tint;
    return TINT_NONE;
}
