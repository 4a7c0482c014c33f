/* Making, listing and ending the acknowledgements in a state. */
#include <ubtools/acknowledge.h>

#include "base/array.h"
#include "health/faults.h"
#include "history/store.h"

/* For so long, a look that expects nothing leaves the faults of one that did. */
#define KEPT_FAULTS_NS (3600 * NS_PER_S)

static const char faults_note[] = "faults";

static char *copy_text(struct database *database, const char *text)
{
    char *copy = strdup(text ? text : "");
    if (!copy)
        fail_for_memory(database);
    return copy;
}

void clear_acknowledgements(struct acknowledgements *all)
{
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].place);
        free(all->items[i].why);
        free(all->items[i].who);
        json_object_put(all->items[i].fault);
    }
    free(all->items);
    *all = (struct acknowledgements){0};
}

void read_acknowledgements(struct database *database, struct acknowledgements *all)
{
    enum { ID, PLACE, FAULT, WHY, WHO, MADE_NS, UNTIL_NS };
    struct sqlite3_stmt *rows = query(database,
                                      "SELECT id, place, fault, why, who, made_ns, until_ns "
                                      "FROM acknowledgements WHERE until_ns > ? ORDER BY id",
                                      "i", clock_ns(CLOCK_REALTIME));
    clear_acknowledgements(all);
    while (fetch_row(database, rows)) {
        struct acknowledgement *item = PUSH(all->items, all->count);
        if (!item) {
            fail_for_memory(database);
            break;
        }
        *item = (struct acknowledgement){
            .id = number_at(database, rows, ID),
            .place = copy_text(database, text_at(database, rows, PLACE)),
            .fault = json_tokener_parse(text_at(database, rows, FAULT)),
            .why = copy_text(database, text_at(database, rows, WHY)),
            .who = copy_text(database, text_at(database, rows, WHO)),
            .made_ns = number_at(database, rows, MADE_NS),
            .until_ns = number_at(database, rows, UNTIL_NS),
        };
    }
    if (has_failed(database))
        clear_acknowledgements(all);
}

/* A row's number may be given again once it is free, so the time must match too. */
static void remove_row(struct database *database, const struct acknowledgement *item)
{
    EXECUTE(database, "DELETE FROM acknowledgements WHERE id = ? AND made_ns = ?", "ii", item->id,
            item->made_ns);
}

/* An array, or NULL. */
static json_object *read_last_faults(struct database *database)
{
    size_t size = 0;
    const char *text = read_note(database, faults_note, &size);
    return text && size && !text[size - 1] ? json_tokener_parse(text) : NULL;
}

static bool is_worth_keeping(const json_object *fault, const struct ubt_health *health)
{
    int64_t age_ns = health->fabric->time_ns - json_object_get_int64(member_of(fault, "time_ns"));
    return !faults_of(health)->has_expected &&
           json_object_get_boolean(member_of(fault, "expected")) && age_ns < KEPT_FAULTS_NS &&
           !has_fault_ended(fault, health);
}

static void write_last_faults(struct database *database, const struct ubt_health *health)
{
    const json_object *found = faults_of(health)->list;
    json_object *last = read_last_faults(database);
    json_object *kept = json_object_new_array();
    for (size_t i = 0; kept && i < length_of(found); i++)
        if (json_object_array_get_idx(found, i))
            append(kept, json_object_get(json_object_array_get_idx(found, i)));
    for (size_t i = 0; kept && i < length_of(last); i++)
        if (is_worth_keeping(json_object_array_get_idx(last, i), health))
            append(kept, json_object_get(json_object_array_get_idx(last, i)));
    const char *text = kept ? json_object_to_json_string_ext(kept, JSON_FLAGS) : NULL;
    if (!text)
        fail_for_memory(database);
    else if (length_of(kept) || length_of(last))
        write_note(database, faults_note, text, strlen(text) + 1);
    json_object_put(kept);
    json_object_put(last);
}

void settle_acknowledgements(struct database *database, const struct acknowledgements *all,
                             const struct ubt_health *health)
{
    for (size_t i = 0; i < all->count; i++)
        if (has_fault_ended(all->items[i].fault, health))
            remove_row(database, &all->items[i]);
    EXECUTE(database, "DELETE FROM acknowledgements WHERE until_ns <= ?", "i",
            clock_ns(CLOCK_REALTIME));
    write_last_faults(database, health);
}

void ubt_acknowledgements_free(struct ubt_acknowledgements *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].place);
        free(list->items[i].title);
        free(list->items[i].why);
        free(list->items[i].who);
    }
    free(list->items);
    *list = (struct ubt_acknowledgements){0};
}

/* A finding may be stored twice in a row, as the last look had it and as it was just then. */
static void add_to_list(struct database *database, struct ubt_acknowledgements *list,
                        const struct acknowledgement *item)
{
    const char *title = get_text(item->fault, "title");
    const struct ubt_acknowledgement *last = list->count ? &list->items[list->count - 1] : NULL;
    if (has_failed(database) || !title ||
        (last && last->made_ns == item->made_ns && strcmp(last->title, title) == 0))
        return;
    struct ubt_acknowledgement *added = PUSH(list->items, list->count);
    if (!added) {
        fail_for_memory(database);
        return;
    }
    *added = (struct ubt_acknowledgement){.place = copy_text(database, item->place),
                                          .title = copy_text(database, title),
                                          .why = copy_text(database, item->why),
                                          .who = copy_text(database, item->who),
                                          .made_ns = item->made_ns,
                                          .until_ns = item->until_ns};
}

static bool is_at_any(const struct acknowledgement *item, const struct ubt_hostlist *places)
{
    for (size_t i = 0; places && i < places->count; i++)
        if (strcasecmp(item->place, places->names[i]) == 0 ||
            is_fault_at(item->fault, places->names[i]))
            return true;
    return !places;
}

static void list_rows(struct database *database, const struct ubt_hostlist *places, bool removes,
                      struct ubt_acknowledgements *list)
{
    struct acknowledgements all = {0};
    read_acknowledgements(database, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (!is_at_any(&all.items[i], places))
            continue;
        add_to_list(database, list, &all.items[i]);
        if (removes)
            remove_row(database, &all.items[i]);
    }
    clear_acknowledgements(&all);
}

int ubt_list_acknowledgements(struct ubt_history *history, const struct ubt_hostlist *places,
                              struct ubt_acknowledgements *list, struct ubt_error *error)
{
    begin_reading(history->database);
    list_rows(history->database, places, false, list);
    return end_transaction(history->database, error);
}

int ubt_withdraw_acknowledgements(struct ubt_history *history, const struct ubt_hostlist *places,
                                  struct ubt_acknowledgements *list, struct ubt_error *error)
{
    size_t before = list->count;
    begin_writing(history->database);
    list_rows(history->database, places, true, list);
    if (end_transaction(history->database, error) < 0)
        return -1;
    if (list->count == before)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "nothing is acknowledged there");
    return 0;
}

struct making {
    struct database *database;
    const struct ubt_acknowledging *request;
    json_object *last_faults;
    struct acknowledgements old, new;
    int64_t now_ns;
};

/* Takes over the fault. One that those chosen so far already allow for is left out. */
static void choose(struct making *making, const char *place, json_object *fault)
{
    for (size_t i = 0; i < making->new.count; i++) {
        const json_object *chosen = making->new.items[i].fault;
        if (is_same_fault(chosen, fault) && !how_worse(chosen, fault)) {
            json_object_put(fault);
            return;
        }
    }
    struct acknowledgement *item = fault ? PUSH(making->new.items, making->new.count) : NULL;
    if (!item) {
        json_object_put(fault);
        fail_for_memory(making->database);
        return;
    }
    *item = (struct acknowledgement){.place = copy_text(making->database, place),
                                     .fault = fault,
                                     .why = copy_text(making->database, making->request->why),
                                     .who = copy_text(making->database, making->request->who),
                                     .made_ns = making->now_ns,
                                     .until_ns = making->request->until_ns};
}

/* Returns whether any of the faults is at the place, and has not ended by the present verdict. */
static bool choose_among(struct making *making, const char *place, const json_object *faults)
{
    const struct ubt_health *present = making->request->present;
    bool any = false;
    for (size_t i = 0; i < length_of(faults); i++) {
        json_object *fault = json_object_array_get_idx(faults, i);
        if (!is_fault_at(fault, place) || (present && has_fault_ended(fault, present)))
            continue;
        any = true;
        choose(making, place,
               get_text(fault, "gap") ? describe_absence(fault, place) : json_object_get(fault));
    }
    return any;
}

static int choose_at(struct making *making, const char *typed, struct ubt_error *error)
{
    const struct ubt_health *present = making->request->present;
    struct ubt_port *port = NULL;
    const struct ubt_node *node =
        present ? ubt_find_target(present->fabric, typed, &port, NULL) : NULL;
    char place[UBT_PORT_TEXT];
    snprintf(place, sizeof place, "%s", node ? node->name : typed);
    if (node && port)
        snprintf(place, sizeof place, "%s", PORT_NAME(port));
    bool any = present && choose_among(making, place, faults_of(present)->list);
    any |= choose_among(making, place, making->last_faults);
    if (any)
        return 0;
    int64_t node_id;
    int number;
    if (node || find_place(making->database, place, &node_id, &number))
        return ubt_fail(error, UBT_ERR_NOT_FOUND,
                        "nothing is wrong at %s%s, so nothing is acknowledged", place,
                        present ? "" : " as of the state's last look");
    return ubt_fail(error, UBT_ERR_NOT_FOUND,
                    "no port or node is called '%s', so nothing is acknowledged", place);
}

static void store_chosen(struct making *making, struct ubt_acknowledgements *made)
{
    read_acknowledgements(making->database, &making->old);
    for (size_t i = 0; i < making->new.count && !has_failed(making->database); i++) {
        const struct acknowledgement *item = &making->new.items[i];
        for (size_t k = 0; k < making->old.count; k++)
            if (is_same_fault(making->old.items[k].fault, item->fault))
                remove_row(making->database, &making->old.items[k]);
        EXECUTE(making->database,
                "INSERT INTO acknowledgements (place, fault, why, who, made_ns, until_ns) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                "ttttii", item->place, json_object_to_json_string_ext(item->fault, JSON_FLAGS),
                item->why, item->who, item->made_ns, item->until_ns);
        add_to_list(making->database, made, item);
    }
}

int ubt_acknowledge(const char *state, const struct ubt_acknowledging *request,
                    struct ubt_acknowledgements *made, struct ubt_error *error)
{
    struct making making = {.request = request, .now_ns = clock_ns(CLOCK_REALTIME)};
    if (!request->why || !*request->why || strlen(request->why) > UBT_MAX_REASON)
        return ubt_fail(error, UBT_ERR_INVALID, "the reason must have 1 to %d bytes",
                        UBT_MAX_REASON);
    struct ubt_history *history = open_history_to_write(state, error);
    if (!history)
        return -1;
    making.database = history->database;
    begin_writing(making.database);
    making.last_faults = read_last_faults(making.database);
    int status = 0;
    for (size_t i = 0; i < request->places->count && status == 0; i++)
        status = choose_at(&making, request->places->names[i], error);
    if (status == 0)
        store_chosen(&making, made);
    if (end_transaction(making.database, error) < 0)
        status = -1;
    json_object_put(making.last_faults);
    clear_acknowledgements(&making.old);
    clear_acknowledgements(&making.new);
    ubt_history_close(history);
    return status;
}
