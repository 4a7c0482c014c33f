/* Reading and writing a `layers:` specification. */
#include "fabric/layers.h"

#include <ubtools/parse.h>

#include "base/util.h"

#include <stdlib.h>

enum { LONGEST_SPECIFICATION = 4096, LARGEST_NUMBER = UBT_MAX_PLANNED_NODES };

#define EXAMPLE "layers:32,4,2+link=0-1,blocks=4+link=1-2"

static const char *const rule_names[] = {
    [RULE_LINK] = "link", [RULE_MESH] = "mesh", [RULE_RING] = "ring"};

enum { IN_LINK = 1 << RULE_LINK, IN_MESH = 1 << RULE_MESH, IN_RING = 1 << RULE_RING };

static const struct parameter {
    const char *name;
    unsigned rules;  /* that take it */
    uint32_t offset; /* in struct link_rule */
    uint32_t least;
} parameters[] = {
    {"blocks", IN_LINK, offsetof(struct link_rule, blocks), .least = 1},
    {"shift", IN_LINK, offsetof(struct link_rule, shift), .least = 0},
    {"peers", IN_LINK, offsetof(struct link_rule, peers), .least = 1},
    {"dim", IN_MESH | IN_RING, offsetof(struct link_rule, dimension), .least = 1},
    {"step", IN_RING, offsetof(struct link_rule, step), .least = 0},
    {"scale", IN_RING, offsetof(struct link_rule, scale), .least = 1},
    {"skew", IN_RING, offsetof(struct link_rule, skew), .least = 0},
    {"links", IN_LINK | IN_MESH | IN_RING, offsetof(struct link_rule, links), .least = 1},
};

static uint32_t *parameter_in(struct link_rule *rule, const struct parameter *parameter)
{
    return (uint32_t *)((char *)rule + parameter->offset);
}

/* Cuts off the text up to the next separator, and gives it without spaces around it. */
static char *next_word(char **text, const char *separators)
{
    char *word = strsep(text, separators);
    if (!word)
        return NULL;
    word += strspn(word, " ");
    for (size_t length = strlen(word); length && word[length - 1] == ' '; length--)
        word[length - 1] = '\0';
    return word;
}

static bool read_number(const char *word, uint32_t least, uint32_t *value)
{
    uint64_t number;
    if (!word || word[strspn(word, "0123456789")] || !ubt_parse_number(word, &number) ||
        number < least || number > LARGEST_NUMBER)
        return false;
    *value = (uint32_t)number;
    return true;
}

static int read_layer(char *text, struct layer *layer, struct ubt_error *error)
{
    uint64_t size = 1;
    while (text) {
        if (layer->dimension_count == MOST_DIMENSIONS)
            return ubt_fail(error, UBT_ERR_LIMIT, "a layer has %d dimensions at most",
                            MOST_DIMENSIONS);
        uint32_t *dimension = &layer->dimensions[layer->dimension_count++];
        if (!read_number(next_word(&text, "xX"), 1, dimension))
            return ubt_fail(error, UBT_ERR_INVALID,
                            "expected the layers' sizes, from 1 to %d, and then rules after '+', "
                            "as in " EXAMPLE,
                            LARGEST_NUMBER);
        size *= *dimension;
        if (size > UBT_MAX_PLANNED_NODES)
            return ubt_fail(error, UBT_ERR_LIMIT, "too large: the limit is %d nodes",
                            UBT_MAX_PLANNED_NODES);
    }
    return 0;
}

static int read_layers(char *text, struct layers *shape, struct ubt_error *error)
{
    while (text) {
        if (shape->layer_count == MOST_LAYERS)
            return ubt_fail(error, UBT_ERR_LIMIT, "there are %d layers at most", MOST_LAYERS);
        if (read_layer(next_word(&text, ","), &shape->layers[shape->layer_count++], error) < 0)
            return -1;
    }
    return 0;
}

/* Reads link=A-B, mesh=A or ring=A. */
static bool read_rule_head(char *text, struct link_rule *rule)
{
    const char *name = next_word(&text, "=");
    for (enum rule_kind kind = RULE_LINK; kind <= RULE_RING; kind++) {
        if (strcasecmp(name, rule_names[kind]) != 0)
            continue;
        *rule = default_rule(kind, 0);
        if (!read_number(next_word(&text, "-"), 0, &rule->layer))
            return false;
        if (kind == RULE_LINK && !read_number(next_word(&text, "-"), 0, &rule->other_layer))
            return false;
        return !text;
    }
    return false;
}

static int refuse_parameter(const char *name, enum rule_kind kind, struct ubt_error *error)
{
    char names[80];
    struct ubt_text text = UBT_TEXT(names);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i].rules & 1U << kind)
            ubt_text_printf(&text, "%s%s", names[0] ? ", " : "", parameters[i].name);
    return ubt_fail(error, UBT_ERR_INVALID, "%s takes %s, and not '%.40s'; a '+' starts a new rule",
                    rule_names[kind], names, name);
}

/* `given` has a bit for each parameter that the rule has had. */
static int read_parameter(char *text, struct link_rule *rule, unsigned *given,
                          struct ubt_error *error)
{
    const char *name = next_word(&text, "=");
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        if (strcasecmp(name, parameter->name) != 0 || !(parameter->rules & 1U << rule->kind))
            continue;
        if (*given & 1U << i)
            return ubt_fail(error, UBT_ERR_INVALID, "%s is given twice", parameter->name);
        *given |= 1U << i;
        if (!read_number(next_word(&text, ""), parameter->least, parameter_in(rule, parameter)))
            return ubt_fail(error, UBT_ERR_INVALID, "%s takes a number from %u to %d",
                            parameter->name, parameter->least, LARGEST_NUMBER);
        return 0;
    }
    return refuse_parameter(name, rule->kind, error);
}

static int check_blocks(const struct layers *shape, const struct link_rule *rule,
                        struct ubt_error *error)
{
    uint32_t size = layer_size(&shape->layers[rule->layer]);
    uint32_t other_size = layer_size(&shape->layers[rule->other_layer]);
    if (rule->layer == rule->other_layer)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "link joins two layers; within one, use mesh or ring");
    if (rule->blocks > MIN(size, other_size))
        return ubt_fail(error, UBT_ERR_INVALID, "a layer of %u cannot be cut into %u blocks",
                        MIN(size, other_size), rule->blocks);
    if (rule->peers > other_size / rule->blocks)
        return ubt_fail(error, UBT_ERR_INVALID, "a block of layer %u has only %u to be peers",
                        rule->other_layer, other_size / rule->blocks);
    return 0;
}

static int check_rule(const struct layers *shape, const struct link_rule *rule,
                      struct ubt_error *error)
{
    uint32_t highest = MAX(rule->layer, rule->other_layer);
    if (highest >= shape->layer_count)
        return ubt_fail(error, UBT_ERR_INVALID, "there is no layer %u: they go from 0 to %u",
                        highest, shape->layer_count - 1);
    if (rule->kind == RULE_LINK)
        return check_blocks(shape, rule, error);
    uint32_t dimensions = shape->layers[rule->layer].dimension_count;
    if (rule->dimension > dimensions)
        return ubt_fail(error, UBT_ERR_INVALID, "layer %u has only %u dimension%s", rule->layer,
                        dimensions, PLURAL(dimensions));
    return 0;
}

static int read_rule(char *text, struct layers *shape, struct ubt_error *error)
{
    if (shape->rule_count == MOST_RULES)
        return ubt_fail(error, UBT_ERR_LIMIT, "there are %d rules at most", MOST_RULES);
    struct link_rule *rule = &shape->rules[shape->rule_count++];
    if (!read_rule_head(next_word(&text, ","), rule))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "a rule starts with link=LAYER-LAYER, mesh=LAYER or ring=LAYER");
    unsigned given = 0;
    while (text)
        if (read_parameter(next_word(&text, ","), rule, &given, error) < 0)
            return -1;
    return check_rule(shape, rule, error);
}

int parse_layers(const char *text, struct layers *shape, struct ubt_error *error)
{
    char copy[LONGEST_SPECIFICATION + 1];
    size_t length = strlen(text);
    if (length > LONGEST_SPECIFICATION)
        return ubt_fail(error, UBT_ERR_LIMIT, "layers: takes %d characters at most",
                        LONGEST_SPECIFICATION);
    *shape = (struct layers){0};
    char *rest = memcpy(copy, text, length + 1);
    while (rest) {
        const char *original = text + (rest - copy);
        char *part = next_word(&rest, "+");
        struct ubt_error cause;
        int status =
            shape->layer_count ? read_rule(part, shape, &cause) : read_layers(part, shape, &cause);
        if (status < 0)
            return ubt_fail(error, cause.code, "layers: at '%.*s': %s",
                            (int)MIN(strcspn(original, "+"), 80), original, cause.message);
    }
    if (!shape->rule_count)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "layers: expected rules after the sizes, as in " EXAMPLE);
    return 0;
}

static void format_rule(struct ubt_text *text, struct link_rule rule)
{
    struct link_rule defaults = default_rule(rule.kind, rule.layer);
    ubt_text_printf(text, "+%s=%u", rule_names[rule.kind], rule.layer);
    if (rule.kind == RULE_LINK)
        ubt_text_printf(text, "-%u", rule.other_layer);
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        uint32_t value = *parameter_in(&rule, &parameters[i]);
        if (value != *parameter_in(&defaults, &parameters[i]))
            ubt_text_printf(text, ",%s=%u", parameters[i].name, value);
    }
}

void format_layers(struct ubt_text *text, const struct layers *shape)
{
    for (uint32_t i = 0; i < shape->layer_count; i++) {
        const struct layer *layer = &shape->layers[i];
        ubt_text_printf(text, "%s%u", i ? "," : "layers:", layer->dimensions[0]);
        for (uint32_t k = 1; k < layer->dimension_count; k++)
            ubt_text_printf(text, "x%u", layer->dimensions[k]);
    }
    for (uint32_t i = 0; i < shape->rule_count; i++)
        format_rule(text, shape->rules[i]);
}
