/* Whether a fault is still what it was, is worse, or has ended. */
#include "health/faults.h"
#include "health/memory.h"

/* Rates vary from window to window, but not by this factor. */
enum { MUCH_HIGHER = 5 };

static double number_of(const json_object *fault, const char *key)
{
    return member_of(fault, key) ? json_object_get_double(member_of(fault, key)) : NAN;
}

static bool is_set(const json_object *fault, const char *key)
{
    return json_object_get_boolean(member_of(fault, key));
}

/* UBT_CHECK_COUNT for a gap, or for a check of a later version. */
static enum ubt_check check_of(const json_object *fault)
{
    unsigned check;
    const char *name = get_text(fault, "check");
    return name && ubt_value_named(ubt_check_names(), name, &check) ? check : UBT_CHECK_COUNT;
}

static size_t count_names(const json_object *set)
{
    return json_object_is_type(set, json_type_object) ? (size_t)json_object_object_length(set) : 0;
}

static size_t count_common(const json_object *set, const json_object *other)
{
    size_t count = 0;
    EACH_NAME(entry, set)
    count += has_name(other, lh_entry_k(entry));
    return count;
}

static bool share_a_place(const json_object *then, const json_object *now)
{
    const json_object *ports = member_of(now, "ports"), *nodes = member_of(now, "nodes");
    if (get_text(then, "away"))
        return is_fault_at(now, get_text(then, "away"));
    if (count_names(nodes) && count_names(member_of(then, "nodes")))
        return count_common(nodes, member_of(then, "nodes"));
    return count_common(ports, member_of(then, "nearby")) ||
           count_common(member_of(then, "ports"), member_of(now, "nearby"));
}

static bool has_same_check(const json_object *then, const json_object *now)
{
    const char *check = get_text(then, "check"), *other = get_text(now, "check");
    return check && other && strcmp(check, other) == 0;
}

/* The link came back between two looks, and went down again. */
static bool is_new_outage(const json_object *then, const json_object *now)
{
    enum ubt_check check = check_of(then);
    int64_t came_up_ns = json_object_get_int64(member_of(now, "last_up_ns"));
    return (check == UBT_CHECK_LINK_DOWN || check == UBT_CHECK_NODE_MISSING) &&
           came_up_ns > json_object_get_int64(member_of(then, "time_ns"));
}

bool is_same_fault(const json_object *then, const json_object *now)
{
    return has_same_check(then, now) && share_a_place(then, now) && !is_new_outage(then, now);
}

static bool has_more_places(const json_object *then, const json_object *now)
{
    const json_object *ports = member_of(now, "ports"), *nodes = member_of(now, "nodes");
    if (count_names(member_of(then, "nodes")) &&
        count_common(nodes, member_of(then, "nodes")) < count_names(nodes))
        return true;
    /* Which ends of dark links can be named depends on what is expected, or was seen before. */
    if (check_of(now) == UBT_CHECK_NODE_MISSING)
        return !count_names(nodes) &&
               count_common(ports, member_of(then, "nearby")) < count_names(ports);
    if (check_of(now) == UBT_CHECK_LINK_DOWN && count_names(ports) <= 2)
        return false;
    return count_common(ports, member_of(then, "nearby")) < count_names(ports);
}

static bool is_much_higher(const json_object *then, const json_object *now, const char *key)
{
    return number_of(now, key) > MUCH_HIGHER * number_of(then, key);
}

/* Retries, drops and error flags come with each outage of a flapping link, and go between them. */
static bool comes_with_outages(const json_object *fault, const char *symptom)
{
    return check_of(fault) == UBT_CHECK_LINK_FLAP && strncmp(symptom, "ber-", strlen("ber-")) != 0;
}

static const char *how_symptoms_are_worse(const json_object *then, const json_object *now)
{
    EACH_NAME(entry, member_of(now, "symptoms"))
    {
        const char *symptom = lh_entry_k(entry);
        if (comes_with_outages(now, symptom))
            continue;
        if (!has_name(member_of(then, "symptoms"), symptom))
            return "another check fails too";
        if (is_much_higher(then, now, symptom))
            return "a rate is much higher";
    }
    return NULL;
}

const char *how_worse(const json_object *then, const json_object *now)
{
    if (is_set(then, "disabled") && !is_set(now, "disabled"))
        return "the link is no longer disabled, and still down";
    /* A disabled link is a warning, or critical, by whether anything is expected. */
    if (!is_set(now, "disabled") && number_of(now, "severity") > number_of(then, "severity"))
        return "it is graver";
    if (has_more_places(then, now))
        return "it takes in more ports or nodes";
    if (number_of(now, "width") < number_of(then, "width"))
        return "the link is narrower";
    if (number_of(now, "lane_kbps") < number_of(then, "lane_kbps"))
        return "the link is slower";
    if (is_much_higher(then, now, "rate"))
        return "the rate is much higher";
    return how_symptoms_are_worse(then, now);
}

/* The names stay the set's. False if memory ran out. */
static bool list_names(const json_object *set, struct ubt_texts *texts)
{
    texts->items = calloc(count_names(set) + 1, sizeof *texts->items);
    EACH_NAME(entry, set)
    if (texts->items)
        texts->items[texts->count++] = lh_entry_k(entry);
    return texts->items;
}

/* By the rules that end an event. */
static bool could_find(const json_object *fault, const struct ubt_health *health)
{
    const struct faults *look = faults_of(health);
    struct judge_input input = {.limits = {.skipped = look->skipped}};
    struct sighting sighting = {.input = &input, .health = health, .sight = look->sight};
    struct ubt_event event = {.check = check_of(fault)};
    unsigned sight = (unsigned)json_object_get_int(member_of(fault, "sight"));
    bool could = event.check != UBT_CHECK_COUNT &&
                 list_names(member_of(fault, "ports"), &event.ports) &&
                 list_names(member_of(fault, "nodes"), &event.nodes) &&
                 would_have_seen(&event, sight, &sighting);
    free(event.ports.items);
    free(event.nodes.items);
    return could;
}

/* A look for a job passes over other hosts, and one that expects nothing misses none. */
static bool could_miss(const json_object *fault, const struct ubt_health *health)
{
    const struct faults *look = faults_of(health);
    const struct ubt_node *node = ubt_node_by_name(health->fabric, get_text(fault, "away"));
    if (look->is_for_job)
        return false;
    return look->has_expected || !is_set(fault, "expected") ||
           (node && node->presence == UBT_OBSERVED);
}

bool has_fault_ended(const json_object *fault, const struct ubt_health *health)
{
    const json_object *faults = faults_of(health)->list;
    const char *away = get_text(fault, "away");
    /* An older recording says nothing of what came after it. */
    if (health->fabric->time_ns < json_object_get_int64(member_of(fault, "time_ns")))
        return false;
    for (size_t i = 0; i < length_of(faults); i++) {
        const json_object *now = json_object_array_get_idx(faults, i);
        if (away && get_text(now, "gap") && is_fault_at(now, away))
            return false;
        if (!away && has_same_check(fault, now) && share_a_place(fault, now))
            return is_new_outage(fault, now);
    }
    return away ? could_miss(fault, health) : could_find(fault, health);
}
