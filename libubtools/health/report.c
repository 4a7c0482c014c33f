/* Writing findings down. */
#include "base/array.h"
#include "fabric/index.h"
#include "health/judge.h"

#include <stdarg.h>

enum { NAMES_LISTED = 5, PLACES_IN_A_TITLE = 4 };

static void run_out(struct judge *judge)
{
    judge->failed = ubt_fail_memory(judge->error);
}

void *allocate(struct judge *judge, size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        run_out(judge);
    return memory;
}

/* Sentences are joined with a space. */
__attribute__((format(printf, 3, 0))) static void extend(struct judge *judge, char **text,
                                                         const char *format, va_list arguments)
{
    char *more = NULL;
    char *whole = NULL;
    if (judge->failed)
        return;
    if (vasprintf(&more, format, arguments) < 0) {
        run_out(judge);
        return;
    }
    if (asprintf(&whole, "%s%s%s", *text ? *text : "", *text ? " " : "", more) < 0) {
        run_out(judge);
    } else {
        free(*text);
        *text = whole;
    }
    free(more);
}

#define EXTEND(judge, text, format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        extend(judge, text, format, arguments);                                                    \
        va_end(arguments);                                                                         \
    } while (0)

struct ubt_finding *new_finding(struct judge *judge, enum ubt_check check, const char *format, ...)
{
    static const enum ubt_severity severities[] = {
#define UBT_CHECK(id, name, severity) UBT_##severity,
#include <ubtools/tables/checks.def>
    };
    struct ubt_health *health = judge->health;
    struct ubt_finding *finding = allocate(judge, 0, sizeof *finding);
    struct ubt_finding **slot = finding ? PUSH(health->findings, health->finding_count) : NULL;
    if (!slot) {
        free(finding);
        run_out(judge);
        return &judge->spare_finding;
    }
    int64_t now = judge->fabric->time_ns;
    *finding = (struct ubt_finding){.check = check,
                                    .severity = severities[check],
                                    .first_seen_ns = now,
                                    .last_seen_ns = now,
                                    .order = health->finding_count};
    EXTEND(judge, &finding->evidence, format);
    return *slot = finding;
}

void add_evidence(struct judge *judge, struct ubt_finding *finding, const char *format, ...)
{
    EXTEND(judge, &finding->evidence, format);
}

void advise(struct judge *judge, struct ubt_finding *finding, const char *format, ...)
{
    EXTEND(judge, &finding->advice, format);
}

void add_text(struct judge *judge, struct ubt_texts *texts, const char *format, ...)
{
    char **slot = judge->failed ? NULL : PUSH(texts->items, texts->count);
    if (slot)
        EXTEND(judge, slot, format);
    else if (!judge->failed)
        run_out(judge);
}

void not_checked(struct judge *judge, enum ubt_gap_kind kind, const char *format, ...)
{
    struct ubt_gap *gap = PUSH(judge->health->unchecked, judge->health->unchecked_count);
    if (!gap) {
        run_out(judge);
        return;
    }
    gap->kind = kind;
    EXTEND(judge, &gap->text, format);
}

void note_failure(struct judge *judge, const struct ubt_error *failure)
{
    enum ubt_gap_kind kind;
    if (!is_gap(failure, &kind)) {
        judge->failed = ubt_fail(judge->error, failure->code, "%s", failure->message);
        return;
    }
    for (size_t i = 0; i < judge->health->unchecked_count; i++)
        if (i == MOST_GAPS || strcmp(judge->health->unchecked[i].text, failure->message) == 0)
            return;
    not_checked(judge, kind, "%s", failure->message);
}

struct duration_text duration_text(int64_t ns)
{
    struct duration_text result;
    struct ubt_text text = UBT_TEXT(result.text);
    if (ns >= 2 * 86400 * NS_PER_S)
        ubt_text_printf(&text, "%.0f days", (double)ns / 86400e9);
    else if (ns >= 2 * 3600 * NS_PER_S)
        ubt_text_printf(&text, "%.0f hours", (double)ns / 3600e9);
    else if (ns >= 2 * 60 * NS_PER_S)
        ubt_text_printf(&text, "%.0f minutes", (double)ns / 60e9);
    else
        ubt_text_duration(&text, ns);
    return result;
}

bool is_ours(const struct judge *judge, const struct ubt_node *node)
{
    return belongs_to(judge->fabric, node);
}

struct ubt_finding *finding_of(const struct judge *judge, const struct ubt_port *port)
{
    return port && is_ours(judge, port->node) ? judge->health->of_port[ubt_port_index(port)] : NULL;
}

void explain_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port)
{
    const struct ubt_finding *old = finding_of(judge, port);
    if (port && is_ours(judge, port->node) &&
        (!old || (is_wanted(judge, finding->check) &&
                  (old->severity < finding->severity || !is_wanted(judge, old->check)))))
        judge->health->of_port[ubt_port_index(port)] = finding;
}

void name_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port)
{
    if (!port || judge->failed)
        return;
    const struct ubt_port **slot = PUSH(finding->ports, finding->port_count);
    if (slot)
        *slot = port;
    else
        run_out(judge);
}

void name_node(struct judge *judge, struct ubt_finding *finding, const struct ubt_node *node)
{
    if (judge->failed)
        return;
    const struct ubt_node **slot = PUSH(finding->nodes, finding->node_count);
    if (slot)
        *slot = node;
    else
        run_out(judge);
}

void blame_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port)
{
    if (port && !is_ours(judge, port->node) && present_port(judge, port))
        port = present_port(judge, port);
    name_port(judge, finding, port);
    explain_port(judge, finding, port);
}

void blame_node(struct judge *judge, struct ubt_finding *finding, const struct ubt_node *node)
{
    name_node(judge, finding, node);
    if (is_ours(judge, node) && !judge->of_node[node->index])
        judge->of_node[node->index] = finding;
}

bool is_wanted(const struct judge *judge, enum ubt_check check)
{
    return !(judge->input->limits.skipped >> check & 1);
}

void list_name(struct name_list *list, const char *name)
{
    size_t used = strlen(list->text);
    if (list->count++ < NAMES_LISTED)
        snprintf(list->text + used, sizeof list->text - used, "%s%s", used ? ", " : "", name);
}

const char *listed_names(struct name_list *list)
{
    size_t used = strlen(list->text);
    if (list->count > NAMES_LISTED)
        snprintf(list->text + used, sizeof list->text - used, " and %zu more",
                 list->count - NAMES_LISTED);
    return list->text;
}

void ubt_text_finding(struct ubt_text *text, const struct ubt_finding *finding)
{
    size_t places = finding->node_count ? finding->node_count : finding->port_count;
    ubt_text_add(text, ubt_name_of(ubt_check_names(), finding->check));
    for (size_t i = 0; i < MIN(places, PLACES_IN_A_TITLE); i++) {
        ubt_text_add(text, i ? ", " : " at ");
        if (finding->node_count)
            ubt_text_add(text, finding->nodes[i]->name);
        else
            ubt_text_port(text, finding->ports[i]);
    }
    if (places > PLACES_IN_A_TITLE)
        ubt_text_printf(text, " and %zu more", places - PLACES_IN_A_TITLE);
}
