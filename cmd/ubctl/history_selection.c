/* The events and the ports that the command line means. */
#include <ubtools/hostlist.h>

#include "ubctl/history.h"

enum { PORTS_OF_EVENTS = 16 };

/* `wanted` has the names of nodes and ports in lower case. */
static bool is_wanted(GHashTable *wanted, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (g_hash_table_contains(wanted, lower))
        return true;
    char *colon = strrchr(lower, ':');
    if (colon)
        *colon = '\0';
    return g_hash_table_contains(wanted, lower);
}

static bool touches(const struct ubt_event *event, GHashTable *wanted)
{
    for (size_t i = 0; i < event->ports.count; i++)
        if (is_wanted(wanted, event->ports.items[i]))
            return true;
    for (size_t i = 0; i < event->nodes.count; i++)
        if (is_wanted(wanted, event->nodes.items[i]))
            return true;
    return false;
}

/* A node that was planned and never seen is known only to its events. */
static int add_unseen_place(const struct history_query *query, const char *name, GHashTable *wanted,
                            struct ubt_error *error)
{
    struct ubt_events events;
    if (ubt_history_events(query->history, name, 0, &events, error) < 0)
        return -1;
    ubt_events_free(&events);
    g_hash_table_add(wanted, g_ascii_strdown(name, -1));
    return 0;
}

static int add_place(struct selection *selection, const struct history_query *query,
                     const char *name, GHashTable *wanted, struct ubt_error *error)
{
    struct ubt_history_place place;
    int status = ubt_history_find(query->history, name, &place, error);
    if (status < 0 && error->code == UBT_ERR_NOT_FOUND) {
        status = add_unseen_place(query, name, wanted, error);
    } else if (status == 0 && g_hash_table_add(wanted, g_ascii_strdown(place.name, -1))) {
        selection->are_ports &= place.is_port;
        for (size_t i = 0; i < place.ports.count; i++)
            g_ptr_array_add(selection->ports, g_strdup(place.ports.items[i]));
    }
    ubt_texts_free(&place.ports);
    return status;
}

static int add_places(struct selection *selection, const struct history_query *query,
                      GHashTable *wanted, struct ubt_error *error)
{
    struct ubt_hostlist list = {0};
    int status = strpbrk(query->place, "[,") ? ubt_expand_hostlist(query->place, &list, error)
                                             : ubt_hostlist_add(&list, query->place, error);
    for (size_t i = 0; i < list.count && status == 0; i++)
        status = add_place(selection, query, list.names[i], wanted, error);
    ubt_hostlist_free(&list);
    return status;
}

static void add_ports_of_events(GPtrArray *ports, const struct ubt_events *events)
{
    for (size_t i = events->count; i-- > 0;) {
        const struct ubt_texts *named = &events->items[i].ports;
        for (size_t k = 0; k < named->count && ports->len < PORTS_OF_EVENTS; k++)
            if (!g_ptr_array_find_with_equal_func(ports, named->items[k], g_str_equal, NULL))
                g_ptr_array_add(ports, g_strdup(named->items[k]));
    }
}

int select_history(struct selection *selection, const struct history_query *query,
                   struct ubt_error *error)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    *selection = (struct selection){.ports = g_ptr_array_new_with_free_func(g_free),
                                    .are_ports = query->place != NULL};
    if (query->place && add_places(selection, query, wanted, error) < 0)
        return -1;
    if (ubt_history_events(query->history, NULL, query->since_ns, &selection->all, error) < 0)
        return -1;
    struct ubt_events *events = &selection->events;
    *events = (struct ubt_events){.items = g_new(struct ubt_event, selection->all.count + 1)};
    for (size_t i = 0; i < selection->all.count; i++)
        if (!query->place || touches(&selection->all.items[i], wanted))
            events->items[events->count++] = selection->all.items[i];
    if (!query->place)
        add_ports_of_events(selection->ports, events);
    return 0;
}

void free_selection(struct selection *selection)
{
    g_free(selection->events.items);
    ubt_events_free(&selection->all);
    g_ptr_array_unref(selection->ports);
}
