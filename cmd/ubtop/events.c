/* The list of events: findings as they begin and end, here or in a state that others share. */
#include "base/util.h"
#include "ubtop/model.h"

enum { EVENTS_KEPT = 1000 };

static struct event *new_event(int64_t time_ns, const char *severity, const char *text)
{
    struct event *event = g_malloc(sizeof *event + strlen(text) + 1);
    *event = (struct event){.time_ns = time_ns, .severity = severity};
    memcpy(event->text, text, strlen(text) + 1);
    return event;
}

static struct event *beginning_of(int64_t time_ns, enum ubt_severity severity, const char *title,
                                  const char *evidence)
{
    g_autofree char *text = g_strdup_printf("%s: %s", title, evidence);
    return new_event(time_ns, ubt_name_of(ubt_severity_names(), severity), text);
}

static struct event *end_of(int64_t time_ns, const char *title)
{
    g_autofree char *text = g_strconcat("no longer seen: ", title, NULL);
    return new_event(time_ns, "info", text);
}

static void add_event(struct model *model, struct event *event)
{
    g_queue_push_head(&model->events, event);
    if (model->events.length > EVENTS_KEPT)
        g_free(g_queue_pop_tail(&model->events));
    model->new_events = MIN(model->new_events + 1, EVENTS_KEPT);
}

static void note_findings(struct model *model, const struct frame *frame)
{
    int64_t now_ns = frame->fabric->time_ns;
    GHashTable *open = new_name_table();
    for (size_t i = 0; i < frame->health->finding_count; i++) {
        const struct ubt_finding *finding = frame->health->findings[i];
        char *name = name_finding(finding);
        if (!g_hash_table_remove(model->open_findings, name) && !g_hash_table_contains(open, name))
            add_event(model, beginning_of(now_ns, finding->severity, name, finding->evidence));
        g_hash_table_insert(open, name, NULL);
    }
    GHashTableIter each;
    void *name;
    for (g_hash_table_iter_init(&each, model->open_findings);
         g_hash_table_iter_next(&each, &name, NULL);) {
        /* Without rates we cannot say that anything has ended. */
        if (frame->has_rates)
            add_event(model, end_of(now_ns, name));
        else
            g_hash_table_insert(open, g_strdup(name), NULL);
    }
    g_hash_table_unref(model->open_findings);
    model->open_findings = open;
}

static int by_time(const void *a, const void *b)
{
    return COMPARE((*(struct event *const *)a)->time_ns, (*(struct event *const *)b)->time_ns);
}

/* A state also has what happened before ubtop began, and what only others can find. */
static void note_stored_events(struct model *model, const struct frame *frame)
{
    g_autoptr(GPtrArray) news = g_ptr_array_new();
    for (size_t i = 0; i < frame->stored.count; i++) {
        const struct ubt_event *event = &frame->stored.items[i];
        if (!g_hash_table_contains(model->open_findings, event->title)) {
            g_hash_table_insert(model->open_findings, g_strdup(event->title), NULL);
            g_ptr_array_add(news, beginning_of(event->first_seen_ns, event->severity, event->title,
                                               event->evidence));
        }
        if (event->ended_ns && event->ended_ns <= frame->stored_ns) {
            g_hash_table_remove(model->open_findings, event->title);
            g_ptr_array_add(news, end_of(event->ended_ns, event->title));
        }
    }
    g_ptr_array_sort(news, by_time);
    for (unsigned i = 0; i < news->len; i++)
        add_event(model, news->pdata[i]);
}

static void note_resets(struct model *model, const struct frame *frame)
{
    const struct ubt_node *reset = NULL;
    for (const struct row *row = frame->rows; row < frame->rows + frame->row_count; row++) {
        if (!row->was_reset || row->port->node == reset)
            continue;
        reset = row->port->node;
        g_autofree char *text = g_strconcat("counters were reset on ", reset->name, NULL);
        add_event(model, new_event(frame->fabric->time_ns, "info", text));
    }
}

void note_events(struct model *model, const struct frame *frame)
{
    if (!frame->fabric) {
        if (!model->failure)
            add_event(model, new_event(clock_ns(CLOCK_REALTIME), "critical", frame->error.message));
        return;
    }
    if (model->failure)
        add_event(model, new_event(frame->fabric->time_ns, "info", "the source is back"));
    if (frame->stored_ns)
        note_stored_events(model, frame);
    else
        note_findings(model, frame);
    note_resets(model, frame);
}
