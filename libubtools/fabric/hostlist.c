/* Expanding and folding host lists. */
#include <ubtools/hostlist.h>

#include "base/array.h"
#include "base/util.h"

#include <ctype.h>
#include <stdio.h>

#define SEPARATORS ", \t\r\n"
#define DIGITS "0123456789"

enum { MOST_DIGITS = 18 };

struct expansion {
    struct ubt_hostlist *list;
    struct ubt_error *error;
    const char *start, *end; /* of the pattern in hand */
    char name[UBT_PORT_TEXT];
};

struct range {
    uint64_t first, last;
    int width;
};

int ubt_hostlist_add(struct ubt_hostlist *list, const char *name, struct ubt_error *error)
{
    if (list->count >= UBT_MAX_LISTED)
        return ubt_fail(error, UBT_ERR_LIMIT, "a host list has at most %d names", UBT_MAX_LISTED);
    char *copy = strdup(name);
    char **slot = copy ? PUSH(list->names, list->count) : NULL;
    if (!slot) {
        free(copy);
        return ubt_fail_memory(error);
    }
    *slot = copy;
    return 0;
}

void ubt_hostlist_free(struct ubt_hostlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct ubt_hostlist){0};
}

static int refuse(const struct expansion *expansion, const char *why)
{
    return ubt_fail(expansion->error, UBT_ERR_INVALID, "'%.*s' is no host list: %s",
                    (int)MIN(expansion->end - expansion->start, UBT_PORT_TEXT), expansion->start,
                    why);
}

/* Returns how many digits it has, or 0 if it is none. Spaces around it are passed over. */
static int take_number(const char **at, uint64_t *number)
{
    *at += strspn(*at, " ");
    size_t digits = strspn(*at, DIGITS);
    if (digits > MOST_DIGITS)
        return 0;
    *number = digits ? strtoull(*at, NULL, 10) : 0;
    *at += digits;
    *at += strspn(*at, " ");
    return (int)digits;
}

/* Leaves `at` on the comma or bracket after it. */
static bool take_range(const char **at, struct range *range)
{
    range->width = take_number(at, &range->first);
    if (!range->width)
        return false;
    range->last = range->first;
    if (**at == '-') {
        ++*at;
        if (!take_number(at, &range->last))
            return false;
    }
    return range->first <= range->last && (**at == ',' || **at == ']');
}

/* Each bracket adds to the name, whose length so bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int expand_from(struct expansion *expansion, const char *at, size_t length)
{
    size_t plain = strcspn(at, "[]" SEPARATORS);
    if (length + plain >= sizeof expansion->name)
        return refuse(expansion, "a name is too long");
    memcpy(expansion->name + length, at, plain);
    length += plain;
    at += plain;
    expansion->name[length] = '\0';
    if (at == expansion->end)
        return ubt_hostlist_add(expansion->list, expansion->name, expansion->error);
    const char *close = strchr(at, ']');
    if (*at != '[' || !close)
        return refuse(expansion, "its brackets do not match");
    while (at++ < close) {
        struct range range;
        if (!take_range(&at, &range))
            return refuse(expansion, "brackets hold numbers and rising ranges, as in npu[0-7,12]");
        for (uint64_t number = range.first; number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof expansion->name - length,
                                  "%0*llu", range.width, (unsigned long long)number);
            if (expand_from(expansion, close + 1, length + (size_t)digits) < 0)
                return -1;
        }
    }
    return 0;
}

static const char *end_of_pattern(const char *at)
{
    for (bool in_brackets = false; *at && (in_brackets || !strchr(SEPARATORS, *at)); at++)
        if (*at == '[' || *at == ']')
            in_brackets = *at == '[';
    return at;
}

int ubt_expand_hostlist(const char *text, struct ubt_hostlist *list, struct ubt_error *error)
{
    struct expansion expansion = {.list = list, .error = error, .end = text};
    size_t before = list->count;
    for (;;) {
        expansion.start = expansion.end + strspn(expansion.end, SEPARATORS);
        if (!*expansion.start)
            break;
        expansion.end = end_of_pattern(expansion.start);
        if (expand_from(&expansion, expansion.start, 0) < 0)
            return -1;
    }
    if (list->count == before)
        return ubt_fail(error, UBT_ERR_INVALID, "the host list is empty");
    return 0;
}

/* A name, taken apart before the number that ends it. */
struct numbered {
    size_t stem;
    int digits;
    uint64_t number;
};

static struct numbered take_apart(const char *name)
{
    struct numbered parts = {.stem = strlen(name)};
    while (parts.stem && parts.digits < MOST_DIGITS &&
           isdigit((unsigned char)name[parts.stem - 1])) {
        parts.stem--;
        parts.digits++;
    }
    parts.number = strtoull(name + parts.stem, NULL, 10);
    return parts;
}

static int by_stem_and_number(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    struct numbered of_a = take_apart(a), of_b = take_apart(b);
    int order = memcmp(a, b, MIN(of_a.stem, of_b.stem));
    if (order)
        return order;
    if (of_a.stem != of_b.stem)
        return COMPARE(of_a.stem, of_b.stem);
    if (of_a.digits != of_b.digits)
        return COMPARE(of_a.digits, of_b.digits);
    return COMPARE(of_a.number, of_b.number);
}

void ubt_sort_hostlist(struct ubt_hostlist *list)
{
    size_t kept = 0;
    if (list->count)
        qsort(list->names, list->count, sizeof *list->names, by_stem_and_number);
    for (size_t i = 0; i < list->count; i++) {
        if (kept && strcmp(list->names[kept - 1], list->names[i]) == 0)
            free(list->names[i]);
        else
            list->names[kept++] = list->names[i];
    }
    list->count = kept;
}

static bool share_brackets(const char *a, const char *b)
{
    struct numbered of_a = take_apart(a), of_b = take_apart(b);
    return of_a.digits && of_b.digits && of_a.stem == of_b.stem && memcmp(a, b, of_a.stem) == 0;
}

static bool is_written_as(const char *digits, int width, uint64_t number)
{
    char text[2 * MOST_DIGITS];
    snprintf(text, sizeof text, "%0*llu", width, (unsigned long long)number);
    return strcmp(text, digits) == 0;
}

static void write_brackets(FILE *file, char *const *names, size_t count)
{
    size_t stem = take_apart(names[0]).stem;
    fprintf(file, "%.*s[", (int)stem, names[0]);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        struct numbered low = take_apart(names[first]);
        while (end < count &&
               is_written_as(names[end] + stem, low.digits, low.number + end - first))
            end++;
        fprintf(file, "%s%s", first ? "," : "", names[first] + stem);
        if (end - first > 1)
            fprintf(file, "-%s", names[end - 1] + stem);
    }
    fputc(']', file);
}

char *ubt_fold_hostlist(struct ubt_hostlist *list)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return NULL;
    ubt_sort_hostlist(list);
    for (size_t first = 0, end = 1; first < list->count; first = end++) {
        while (end < list->count && share_brackets(list->names[first], list->names[end]))
            end++;
        if (first)
            fputc(',', file);
        if (end - first > 1)
            write_brackets(file, list->names + first, end - first);
        else
            fputs(list->names[first], file);
    }
    bool failed = ferror(file);
    if (fclose(file) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
