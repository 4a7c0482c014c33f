#include "health/faults.h"

#include <ubtools/hostlist.h>

#include <ctype.h>

enum { LATEST_OUTAGES = 5 };

/* Names are found in either letter case. */
static struct port_text in_lower_case(const char *name)
{
    struct port_text lower = {{0}};
    for (size_t i = 0; name[i] && i + 1 < sizeof lower.text; i++)
        lower.text[i] = (char)(isascii(name[i]) ? tolower(name[i]) : name[i]);
    return lower;
}

static void add_name(json_object *set, const char *name)
{
    if (set && name)
        json_object_object_add(set, in_lower_case(name).text, json_object_new_boolean(true));
}

static void add_node_nearby(json_object *fault, const struct ubt_node *node)
{
    char machine[UBT_MAX_NAME];
    add_name(member_of(fault, "nearby"), node->name);
    if (ubt_machine_name(node, machine))
        add_name(member_of(fault, "nearby"), machine);
}

static void add_link_nearby(json_object *fault, const struct ubt_port *port)
{
    const struct ubt_port *ends[] = {port, ubt_far_end(port)};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        add_name(member_of(fault, "nearby"), PORT_NAME(ends[i]));
        add_node_nearby(fault, ends[i]->node);
    }
    add_name(member_of(fault, "nearby"), ubt_string(&port->values, UBT_LAST_PEER));
}

/* `pick` is fmin or fmax. What is not above zero is left out. */
static void keep_worst(json_object *fault, const char *key, double value,
                       double (*pick)(double, double))
{
    json_object *known = member_of(fault, key);
    if (value > 0 && isfinite(value))
        put_real(fault, key, known ? pick(json_object_get_double(known), value) : value);
}

static double outages_per_second(const struct ubt_port *port)
{
    const int64_t *times;
    size_t count = ubt_times(&port->values, UBT_DOWN_TIMES, &times);
    size_t used = MIN(count, LATEST_OUTAGES);
    if (used < 2)
        return NAN;
    return (double)(used - 1) * 1e9 / (double)MAX(times[count - 1] - times[count - used], NS_PER_S);
}

static void measure_port(json_object *fault, const struct ubt_finding *finding,
                         const struct ubt_health *health, const struct ubt_port *port)
{
    const struct ubt_rates *rates = rates_of(health, port);
    if (last_time(port, UBT_UP_TIMES) > json_object_get_int64(member_of(fault, "last_up_ns")))
        put_int_if(fault, "last_up_ns", true, last_time(port, UBT_UP_TIMES));
    if (finding->check == UBT_CHECK_LINK_FLAP)
        keep_worst(fault, "rate", outages_per_second(port), fmax);
    if (port->state != UBT_PORT_UP)
        return;
    if (finding->check == UBT_CHECK_LINK_WORSENING)
        keep_worst(fault, "rate", rates->ber.before_fec, fmax);
    keep_worst(fault, "width", ubt_link_width(port), fmin);
    keep_worst(fault, "lane_kbps", ubt_number(&port->values, UBT_LANE_KBPS), fmin);
    /* The rates of its consequences go by the names of their checks. */
    keep_worst(fault, "ber-pre-fec", rates->ber.before_fec, fmax);
    keep_worst(fault, "ber-post-fec", rates->ber.after_fec, fmax);
    keep_worst(fault, "link-retry", rates->repairs_per_second, fmax);
    keep_worst(fault, "drops", rates->drops_per_second, fmax);
}

static json_object *new_fault(const struct judge *judge)
{
    json_object *fault = json_object_new_object();
    if (fault) {
        put_int_if(fault, "time_ns", true, judge->fabric->time_ns);
        put_count(fault, "sight", judge->input->sight);
        put_bool(fault, "expected", judge->input->expected || judge->input->plan_of_boards);
    }
    return fault;
}

static void describe_finding(json_object *fault, const struct ubt_health *health,
                             const struct ubt_finding *finding)
{
    char title[UBT_FINDING_TEXT];
    struct ubt_text text = UBT_TEXT(title);
    ubt_text_finding(&text, finding);
    put_text(fault, "title", title);
    put_text(fault, "check", ubt_name_of(ubt_check_names(), finding->check));
    put_count(fault, "severity", finding->severity);
    put_bool(fault, "disabled", finding->is_disabled);
    keep_worst(fault, "rate", finding->rate, fmax);
    json_object *symptoms = put_object(fault, "symptoms");
    json_object *ports = put_object(fault, "ports");
    json_object *nodes = put_object(fault, "nodes");
    put_object(fault, "nearby");
    for (enum ubt_check check = 0; check < UBT_CHECK_COUNT; check++)
        if (finding->symptoms >> check & 1)
            add_name(symptoms, ubt_name_of(ubt_check_names(), check));
    for (size_t i = 0; i < finding->port_count; i++) {
        add_name(ports, PORT_NAME(finding->ports[i]));
        add_link_nearby(fault, finding->ports[i]);
        if (belongs_to(health->fabric, finding->ports[i]->node))
            measure_port(fault, finding, health, finding->ports[i]);
    }
    for (size_t i = 0; i < finding->node_count; i++) {
        add_name(nodes, finding->nodes[i]->name);
        add_node_nearby(fault, finding->nodes[i]);
    }
}

/* A finding also explains ports that it does not name, such as those that face a dead node. */
static bool add_explained_ports(const struct ubt_health *health, json_object *faults)
{
    size_t orders = 0;
    for (size_t i = 0; i < health->finding_count; i++)
        orders = MAX(orders, health->findings[i]->order + 1);
    json_object **by_order = calloc(orders + 1, sizeof(json_object *));
    if (!by_order)
        return false;
    for (size_t i = 0; i < health->finding_count; i++)
        by_order[health->findings[i]->order] = json_object_array_get_idx(faults, i);
    EACH_PORT(port, health->fabric) {
        const struct ubt_finding *finding = health->of_port[ubt_port_index(port)];
        if (finding && finding->order < orders && by_order[finding->order]) {
            add_link_nearby(by_order[finding->order], port);
            measure_port(by_order[finding->order], finding, health, port);
        }
    }
    free(by_order);
    return true;
}

static bool add_gap(json_object *faults, const struct judge *judge, const char *text)
{
    json_object *fault = append(faults, new_fault(judge));
    if (fault)
        put_text(fault, "gap", text);
    return fault;
}

static bool add_faults(json_object *faults, const struct judge *judge)
{
    const struct ubt_health *health = judge->health;
    for (size_t i = 0; i < health->finding_count; i++) {
        const struct ubt_finding *finding = health->findings[i];
        json_object *fault = NULL;
        if (finding->severity > UBT_INFO) {
            fault = new_fault(judge);
            if (!fault)
                return false;
            describe_finding(fault, health, finding);
        }
        append(faults, fault);
    }
    if (health->finding_count && !add_explained_ports(health, faults))
        return false;
    for (size_t i = 0; i < judge->unobserved.count; i++)
        if (!add_gap(faults, judge, judge->unobserved.items[i]))
            return false;
    for (size_t i = 0; i < health->unchecked_count; i++)
        if (may_be_absence(&health->unchecked[i]) &&
            !add_gap(faults, judge, health->unchecked[i].text))
            return false;
    return true;
}

json_object *describe_faults(const struct judge *judge)
{
    json_object *faults = json_object_new_array();
    if (faults && add_faults(faults, judge))
        return faults;
    json_object_put(faults);
    return NULL;
}

static bool begins_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

static bool begins_with_name(const char *text, const char *name)
{
    static const char *const sequels[] = {".",    ":",         "-npu",     ", which ",
                                          " of ", " is stale", " is from", " holds no"};
    if (!begins_with(text, name))
        return false;
    const char *rest = text + strlen(name);
    for (size_t i = 0; i < COUNT_OF(sequels); i++)
        if (begins_with(rest, sequels[i]))
            return true;
    return !*rest;
}

/* A sentence may begin with a port, with "NODE of HOST", or with the path of a host's snapshot. */
bool is_about(const char *text, const char *name)
{
    size_t first_word = strcspn(text, " ,:");
    const char *slash = memrchr(text, '/', first_word);
    if (!*name || strchr(name, ':') || strstr(text, ", which are "))
        return false;
    if (begins_with(text + first_word, " of ") &&
        begins_with_name(text + first_word + strlen(" of "), name))
        return true;
    return begins_with_name(slash ? slash + 1 : text, name);
}

bool is_fault_at(const json_object *fault, const char *name)
{
    if (get_text(fault, "gap"))
        return is_about(get_text(fault, "gap"), name);
    if (get_text(fault, "away"))
        return strcasecmp(get_text(fault, "away"), name) == 0;
    return has_name(member_of(fault, "nearby"), in_lower_case(name).text);
}

json_object *describe_absence(const json_object *gap, const char *name)
{
    char title[UBT_FINDING_TEXT];
    const char *check = ubt_name_of(ubt_check_names(), UBT_CHECK_NODE_SILENT);
    json_object *fault = json_object_new_object();
    if (!fault)
        return NULL;
    snprintf(title, sizeof title, "%s at %s", check, name);
    put_text(fault, "title", title);
    put_text(fault, "check", check);
    put_text(fault, "away", name);
    put(fault, "time_ns", json_object_get(member_of(gap, "time_ns")));
    put(fault, "expected", json_object_get(member_of(gap, "expected")));
    return fault;
}
