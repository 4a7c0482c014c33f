#include "ubdump/where.h"

#include <ubtools/parse.h>

#include "common/terminal.h"

enum { MOST_TOKENS = 1000 }; /* bounds the recursion too */

enum relation { PRESENT, EQUAL, UNEQUAL, LESS, AT_MOST, MORE, AT_LEAST, SHARES_BITS, NOT, AND, OR };

static const struct ubt_value_name comparisons[] = {
    {EQUAL, "=="}, {EQUAL, "="},     {EQUAL, "eq"},    {UNEQUAL, "!="},    {UNEQUAL, "ne"},
    {LESS, "<"},   {LESS, "lt"},     {AT_MOST, "<="},  {AT_MOST, "le"},    {MORE, ">"},
    {MORE, "gt"},  {AT_LEAST, ">="}, {AT_LEAST, "ge"}, {SHARES_BITS, "&"}, {0}};

struct condition {
    enum relation relation;
    struct condition *left, *right;
    struct selector selector;
    uint64_t number;
    struct ubt_address address;
    char *text;
};

struct scanner {
    const char *rest;
    char *token; /* NULL at the end */
    bool quoted;
    unsigned count;
};

static void advance(struct scanner *scanner)
{
    const char *at = scanner->rest + strspn(scanner->rest, " \t\n");
    scanner->quoted = *at && strchr("\"'", *at) && strchr(at + 1, *at);
    size_t length = strcspn(at, " \t\n()=!<>&|");
    if (scanner->quoted)
        length = (size_t)(strchr(at + 1, *at) - at) - 1;
    else if (*at && !length)
        length =
            (strchr("=!<>", *at) && at[1] == '=') || (strchr("&|", *at) && at[1] == *at) ? 2 : 1;
    g_free(scanner->token);
    scanner->token = *at ? g_strndup(at + scanner->quoted, length) : NULL;
    scanner->rest = at + length + (scanner->quoted ? 2 : 0);
    scanner->count++;
}

static bool accept(struct scanner *scanner, const char *word, const char *symbol)
{
    bool found = scanner->token && !scanner->quoted &&
                 (strcasecmp(scanner->token, word) == 0 || strcmp(scanner->token, symbol) == 0);
    if (found)
        advance(scanner);
    return found;
}

static struct condition *expected(const struct scanner *scanner, const char *what,
                                  struct condition *partial)
{
    if (scanner->token)
        complain("--where: expected %s, not '%s'", what, scanner->token);
    else
        complain("--where: expected %s at the end", what);
    condition_free(partial);
    return NULL;
}

/* Returns what the field wants, if the text is not that. */
static const char *read_operand(struct condition *test, const char *text)
{
    const struct ubt_field *field = test->selector.variants[0];
    bool equality = test->relation == EQUAL || test->relation == UNEQUAL;
    unsigned named;
    int64_t ns;
    switch (ubt_field_type(field)) {
    case UBT_TYPE_DECIMAL:
    case UBT_TYPE_HEX:
    case UBT_TYPE_FRAME:
        if (ubt_parse_number(text, &test->number))
            return NULL;
        for (size_t i = 0; i < test->selector.count; i++) {
            if (ubt_value_named(test->selector.variants[i]->value_names, text, &named)) {
                test->number = named;
                return NULL;
            }
        }
        return field->value_names ? "a number or a value's name" : "a number";
    case UBT_TYPE_DURATION:
        if (!ubt_parse_duration(text, &ns))
            return "a time, such as 10us";
        test->number = (uint64_t)ns;
        return NULL;
    case UBT_TYPE_TEXT:
    case UBT_TYPE_BYTES:
        test->text = g_strdup(text);
        ubt_parse_address(text, &test->address);
        return equality ? NULL : "== or != before the text";
    default:
        if (!ubt_parse_address(text, &test->address))
            return "an address";
        return equality ? NULL : "== or != before the address";
    }
}

static struct condition *parse_test(struct scanner *scanner)
{
    if (!scanner->token)
        return expected(scanner, "a field", NULL);
    struct condition *test = g_new0(struct condition, 1);
    if (!selector_find(&test->selector, scanner->token)) {
        g_free(test);
        return NULL;
    }
    advance(scanner);
    if (!scanner->token || !ubt_value_named(comparisons, scanner->token, &test->relation))
        return test;
    advance(scanner);
    const char *wanted = scanner->token ? read_operand(test, scanner->token) : "a value";
    if (wanted)
        return expected(scanner, wanted, test);
    advance(scanner);
    return test;
}

static struct condition *combine(enum relation relation, struct condition *left,
                                 struct condition *right)
{
    if (!right) {
        condition_free(left);
        return NULL;
    }
    struct condition *both = g_new0(struct condition, 1);
    *both = (struct condition){.relation = relation, .left = left, .right = right};
    return both;
}

/* `loosest` is the loosest operator to take in: OR, AND, or NOT for a single term. */
static struct condition *parse(struct scanner *scanner, enum relation loosest)
{
    if (scanner->count > MOST_TOKENS) {
        complain("--where: a condition may have %d words at most", MOST_TOKENS);
        return NULL;
    }
    if (loosest != NOT) {
        struct condition *left = parse(scanner, loosest - 1);
        while (left && (loosest == OR ? accept(scanner, "or", "||") : accept(scanner, "and", "&&")))
            left = combine(loosest, left, parse(scanner, loosest - 1));
        return left;
    }
    if (accept(scanner, "not", "!"))
        return combine(NOT, NULL, parse(scanner, NOT));
    if (!accept(scanner, "(", "("))
        return parse_test(scanner);
    struct condition *inner = parse(scanner, OR);
    return !inner || accept(scanner, ")", ")") ? inner : expected(scanner, "')'", inner);
}

struct condition *condition_parse(const char *text)
{
    struct scanner scanner = {.rest = text};
    advance(&scanner);
    struct condition *condition = parse(&scanner, OR);
    if (condition && scanner.token)
        condition = expected(&scanner, "a comparison, 'and' or 'or'", condition);
    g_free(scanner.token);
    return condition;
}

bool condition_needs_analysis(const struct condition *condition)
{
    return condition &&
           ((condition->selector.count && condition->selector.headers[0] > UBT_HDR_note) ||
            condition_needs_analysis(condition->left) ||
            condition_needs_analysis(condition->right));
}

void condition_free(void *condition)
{
    struct condition *node = condition;
    if (!node)
        return;
    condition_free(node->left);
    condition_free(node->right);
    g_free(node->text);
    g_free(node);
}

static bool equals(const struct condition *test, const struct ubt_field *field,
                   const struct ubt_value *value)
{
    struct ubt_address address;
    char buffer[UBT_VALUE_TEXT];
    struct ubt_text text = UBT_TEXT(buffer);
    if (!test->text)
        return test->address.family ? ubt_address_equal(&test->address, &value->address)
                                    : test->number == value->number;
    ubt_text_value(&text, field, value);
    if (test->address.family && ubt_parse_address(buffer, &address))
        return ubt_address_equal(&test->address, &address);
    return strcasecmp(buffer, test->text) == 0;
}

static bool compares(const struct condition *test, const struct ubt_field *field,
                     const struct ubt_value *value)
{
    if (test->relation == PRESENT)
        return true;
    if (test->relation == EQUAL || test->relation == UNEQUAL)
        return equals(test, field, value);
    bool negative = ubt_field_type(field) == UBT_TYPE_DURATION && (int64_t)value->number < 0;
    bool less = negative || value->number < test->number;
    bool same = value->number == test->number;
    switch (test->relation) {
    case LESS:
        return less;
    case AT_MOST:
        return less || same;
    case MORE:
        return !less && !same;
    case AT_LEAST:
        return !less;
    default:
        return value->number & test->number;
    }
}

bool condition_holds(const struct condition *condition, const struct frame *frame)
{
    if (condition->relation == NOT)
        return !condition_holds(condition->right, frame);
    if (condition->relation == AND)
        return condition_holds(condition->left, frame) && condition_holds(condition->right, frame);
    if (condition->relation == OR)
        return condition_holds(condition->left, frame) || condition_holds(condition->right, frame);

    /* As in Wireshark: != holds if the field is there and no occurrence is equal. */
    struct ubt_value value;
    const struct ubt_field *field;
    bool present = false;
    for (uint32_t at = 0; (field = selector_next(&condition->selector, frame, &at, &value));) {
        if (compares(condition, field, &value))
            return condition->relation != UNEQUAL;
        present = true;
    }
    return present && condition->relation == UNEQUAL;
}
