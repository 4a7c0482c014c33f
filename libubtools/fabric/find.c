/* Finding nodes and ports by what users call them, and the names of things. */
#include <ubtools/parse.h>

#include "fabric/index.h"

#include <inttypes.h>

struct ubt_node *ubt_node_by_guid(const struct ubt_fabric *fabric, struct ubt_guid guid)
{
    struct indexed_node *found = table_find(&fabric->index->by_guid, &guid, sizeof guid);
    return found ? &found->node : NULL;
}

struct ubt_node *ubt_node_by_name(const struct ubt_fabric *fabric, const char *name)
{
    char key[UBT_MAX_NAME];
    size_t length = strnlen(name, sizeof key);
    struct name_entry *found =
        table_find(&fabric->index->by_name, fold_case(key, name, length), length);
    return found ? found->node : NULL;
}

struct ubt_node *ubt_counterpart(const struct ubt_fabric *fabric, const struct ubt_node *node)
{
    struct ubt_node *found = ubt_node_by_guid(fabric, node->guid);
    return found || !node->named ? found : ubt_node_by_name(fabric, node->name);
}

static struct ubt_node *find_by_number(const struct ubt_fabric *fabric, const char *text,
                                       enum ubt_node_fact fact, uint64_t number,
                                       struct ubt_error *error)
{
    struct ubt_node *found = NULL;
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        /* A device's further entities share its CNA. */
        if (node->facts[fact] < 0 || (uint64_t)node->facts[fact] != number ||
            (fact == UBT_CNA && node->facts[UBT_ENTITY_INDEX] > 0))
            continue;
        if (found) {
            ubt_fail(error, UBT_ERR_INVALID, "%s is both %s and %s", text, found->name, node->name);
            return NULL;
        }
        found = node;
    }
    if (!found)
        ubt_fail(error, UBT_ERR_NOT_FOUND, "no node has %s", text);
    return found;
}

/* A die is named after its host, which need not be typed while there is only one. */
static struct ubt_node *find_without_host(const struct ubt_fabric *fabric, const char *text)
{
    struct ubt_node *found = NULL;
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        size_t length = node->texts[UBT_HOST] ? strlen(node->texts[UBT_HOST]) : 0;
        if (!length || strncmp(node->name, node->texts[UBT_HOST], length) != 0 ||
            node->name[length] != '-' || strcasecmp(node->name + length + 1, text) != 0)
            continue;
        if (found)
            return NULL;
        found = node;
    }
    return found;
}

struct ubt_node *ubt_find_node(const struct ubt_fabric *fabric, const char *text,
                               struct ubt_error *error)
{
    static const struct ubt_value_name prefixes[] = {
        {UBT_CNA, "cna:"}, {UBT_EID, "eid:"}, {UBT_ENTITY_NUMBER, "entity:"}, {0}};
    struct ubt_guid guid;
    uint64_t number;
    struct ubt_node *node = ubt_node_by_name(fabric, text);
    if (node || (ubt_parse_guid(text, &guid) && (node = ubt_node_by_guid(fabric, guid))))
        return node;
    for (const struct ubt_value_name *prefix = prefixes; prefix->name; prefix++) {
        size_t length = strlen(prefix->name);
        if (!strncasecmp(text, prefix->name, length) && ubt_parse_number(text + length, &number))
            return find_by_number(fabric, text, prefix->value, number, error);
    }
    if (!(node = find_without_host(fabric, text)))
        ubt_fail(error, UBT_ERR_NOT_FOUND, "no node is called '%s'", text);
    return node;
}

struct ubt_node *ubt_find_target(const struct ubt_fabric *fabric, const char *text,
                                 struct ubt_port **port, struct ubt_error *error)
{
    struct ubt_node *node = ubt_find_node(fabric, text, error);
    const char *colon = strrchr(text, ':');
    char name[UBT_MAX_NAME];
    uint64_t number;
    *port = NULL;
    if (node || !colon || colon - text >= UBT_MAX_NAME || !ubt_parse_number(colon + 1, &number) ||
        (colon - text == 3 && (!strncasecmp(text, "cna", 3) || !strncasecmp(text, "eid", 3))))
        return node;
    *(char *)mempcpy(name, text, (size_t)(colon - text)) = '\0';
    if (!(node = ubt_find_node(fabric, name, error)))
        return NULL;
    if (number >= node->port_count || node->ports[number].kind == UBT_PORT_ABSENT) {
        ubt_fail(error, UBT_ERR_NOT_FOUND, "%s has no port %" PRIu64 " that is known", node->name,
                 number);
        return NULL;
    }
    *port = &node->ports[number];
    return node;
}

void ubt_text_port(struct ubt_text *text, const struct ubt_port *port)
{
    ubt_text_add(text, port->node->name);
    ubt_text_add(text, port->kind == UBT_PORT_SUM ? ":*" : ":");
    if (port->kind != UBT_PORT_SUM)
        ubt_text_decimal(text, port->number, 1);
}

const char *ubt_node_fact_name(enum ubt_node_fact fact)
{
    static const char *const names[] = {
#define UBT_NODE_FACT(id, name) #name,
#include <ubtools/tables/facts.def>
    };
    return names[fact];
}

const char *ubt_node_text_name(enum ubt_node_text text)
{
    static const char *const names[] = {
#define UBT_NODE_TEXT(id, name) #name,
#include <ubtools/tables/facts.def>
    };
    return names[text];
}

const char *ubt_port_fact_name(enum ubt_port_fact fact)
{
    static const char *const names[] = {
#define UBT_PORT_FACT(id, name) #name,
#include <ubtools/tables/facts.def>
    };
    return names[fact];
}

const struct ubt_value_name *ubt_port_state_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_PORT_DOWN, "down"}, {UBT_PORT_TRAINED, "trained"}, {UBT_PORT_UP, "up"}, {0}};
    return names;
}

const struct ubt_value_name *ubt_port_kind_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_PORT_PHYSICAL, "physical"}, {UBT_PORT_VIRTUAL, "virtual"},
        {UBT_PORT_ETHERNET, "ethernet"}, {UBT_PORT_ABSENT, "absent"},
        {UBT_PORT_SUM, "sum"},           {0}};
    return names;
}

const struct ubt_value_name *ubt_presence_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_NOT_OBSERVED, "not observed"},
                                                  {UBT_SILENT, "silent"},
                                                  {UBT_OBSERVED, "observed"},
                                                  {0}};
    return names;
}

const struct ubt_value_name *ubt_gap_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_GAP_PERMISSION, "permission"},
                                                  {UBT_GAP_NO_ANSWER, "no-answer"},
                                                  {UBT_GAP_UNSUPPORTED, "unsupported"},
                                                  {UBT_GAP_DISAGREEMENT, "disagreement"},
                                                  {UBT_GAP_STALE, "stale"},
                                                  {0}};
    return names;
}
