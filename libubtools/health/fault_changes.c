/* Whether a fault is still what it was, is worse, or has ended. */
#include "health/faults.h"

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

/* Whether the look has the port in a state in which the check would show, and it is not dark. */
static bool is_port_judged(const struct ubt_health *health, const char *name, enum ubt_check check)
{
    struct ubt_port *port = NULL;
    ubt_find_target(health->fabric, name, &port, NULL);
    if (!port || port->state != UBT_PORT_UP || port->node->presence != UBT_OBSERVED)
        return false;
    const struct ubt_finding *other = health->of_port[ubt_port_index(port)];
    switch (check) {
    case UBT_CHECK_LINK_DOWN:
    case UBT_CHECK_NODE_MISSING:
        return true;
    case UBT_CHECK_BER_POST_FEC:
    case UBT_CHECK_BER_PRE_FEC:
    case UBT_CHECK_BER_OUTLIER:
    case UBT_CHECK_LINK_WORSENING:
    case UBT_CHECK_LINK_RETRY:
    case UBT_CHECK_LINK_RETRAIN:
    case UBT_CHECK_DROPS:
    case UBT_CHECK_CONGESTION:
        return has_error_rates(health, port) && !(other && other->symptoms >> check & 1);
    default:
        return !(other && other->symptoms >> check & 1);
    }
}

static bool is_place_judged(const json_object *fault, const struct ubt_health *health)
{
    EACH_NAME(entry, member_of(fault, "ports"))
    if (is_port_judged(health, lh_entry_k(entry), check_of(fault)))
        return true;
    EACH_NAME(entry, member_of(fault, "nodes"))
    {
        const struct ubt_node *node = ubt_node_by_name(health->fabric, lh_entry_k(entry));
        if (node && node->presence == UBT_OBSERVED)
            return true;
    }
    return false;
}

static bool is_node_back(const char *name, const struct ubt_health *health)
{
    const struct ubt_node *node = ubt_node_by_name(health->fabric, name);
    return node && node->presence == UBT_OBSERVED;
}

/* Such a finding needs something to compare with. */
static bool may_rest_on_expected(enum ubt_check check)
{
    switch (check) {
    case UBT_CHECK_MISCABLED:
    case UBT_CHECK_NODE_EXTRA:
    case UBT_CHECK_LINK_EXTRA:
    case UBT_CHECK_PAST_ERRORS:
    case UBT_CHECK_FEWER_PATHS:
        return true;
    default:
        return false;
    }
}

/* A link that was too narrow or slow only for a plan has no finding without that. */
static bool has_same_speed(const json_object *fault, const struct ubt_health *health)
{
    EACH_NAME(entry, member_of(fault, "ports"))
    {
        struct ubt_port *port = NULL;
        ubt_find_target(health->fabric, lh_entry_k(entry), &port, NULL);
        if (port && (ubt_link_width(port) > number_of(fault, "width") ||
                     ubt_number(&port->values, UBT_LANE_KBPS) > number_of(fault, "lane_kbps")))
            return false;
    }
    return true;
}

static bool could_find(const json_object *fault, const struct judge_input *look,
                       const struct ubt_health *health)
{
    enum ubt_check check = check_of(fault);
    bool lacks_expected = is_set(fault, "expected") && !look->expected && !look->plan_of_boards;
    if (get_text(fault, "away"))
        return is_node_back(get_text(fault, "away"), health) || (!lacks_expected && !look->job);
    if (check == UBT_CHECK_COUNT || look->limits.skipped >> check & 1)
        return false;
    if (lacks_expected && may_rest_on_expected(check))
        return false;
    if (lacks_expected && (check == UBT_CHECK_LINK_WIDTH || check == UBT_CHECK_LINK_RATE) &&
        has_same_speed(fault, health))
        return false;
    if (check == UBT_CHECK_LINK_DELAY && !look->has_probed)
        return false;
    return is_place_judged(fault, health);
}

bool has_fault_ended(const json_object *fault, const struct judge_input *look,
                     const struct ubt_health *health, const json_object *faults)
{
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
    return could_find(fault, look, health);
}
