/* Names for dead nodes when nothing is expected: from what ports remember, or from a list of names.
 */
#include "fabric/building.h"
#include "health/judge.h"

static bool has_lost_peer(const struct judge *judge, const struct ubt_port *port)
{
    const char *name = ubt_string(&port->values, UBT_LAST_PEER);
    return port->state == UBT_PORT_DOWN && name && !finding_of(judge, port) &&
           !ubt_find_node(judge->fabric, name, NULL);
}

static int by_last_peer(const void *first, const void *second)
{
    const struct ubt_port *a = *(struct ubt_port *const *)first;
    const struct ubt_port *b = *(struct ubt_port *const *)second;
    return strcmp(ubt_string(&a->values, UBT_LAST_PEER), ubt_string(&b->values, UBT_LAST_PEER));
}

void name_absent_node(struct judge *judge, struct ubt_finding *finding, const char *name)
{
    if (!judge->absent)
        judge->absent = fabric_new();
    struct ubt_node *node = NULL;
    if (judge->absent)
        node = fabric_add_node(judge->absent, (struct ubt_guid){0}, name, NULL);
    if (node)
        name_node(judge, finding, node);
    else
        judge->failed = ubt_fail_memory(judge->error);
}

static void report_remembered(struct judge *judge, struct ubt_port *const *ports, size_t count)
{
    const char *name = ubt_string(&ports[0]->values, UBT_LAST_PEER);
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_NODE_MISSING,
                    "%s is missing. All %zu links that led to it are down.", name, count);
    name_absent_node(judge, finding, name);
    for (size_t i = 0; i < count; i++)
        blame_port(judge, finding, ports[i]);
    advise(judge, finding,
           "Check its power, and then its log. If it is no longer used, a baseline "
           "says so.");
}

void check_remembered_nodes(struct judge *judge)
{
    if (judge->input->expected || judge->fabric->partial)
        return;
    struct ubt_port **ports = allocate(judge, judge->fabric->port_count, sizeof(struct ubt_port *));
    size_t count = 0;
    if (!ports)
        return;
    EACH_PORT(port, judge->fabric)
        if (has_lost_peer(judge, port))
            ports[count++] = port;
    qsort(ports, count, sizeof(struct ubt_port *), by_last_peer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_last_peer(&ports[first], &ports[end]) == 0)
            end++;
        /* With one link to go by, a dead node and a pulled cable look the same. */
        if (end - first > 1)
            report_remembered(judge, ports + first, end - first);
    }
    free(ports);
}

/* The nodes that have a name, and that neither the fabric nor a finding has. */
struct unfound {
    struct ubt_fabric *named; /* has those nodes; free it */
    struct name_list names;
    const struct ubt_node *last, *last_switch;
    size_t switch_count;
};

static bool is_reported(const struct judge *judge, const struct ubt_node *node)
{
    return (judge->absent && ubt_node_by_name(judge->absent, node->name)) ||
           (judge->reference && ubt_counterpart(judge->reference, node));
}

static bool list_unfound(struct judge *judge, struct unfound *unfound)
{
    struct ubt_fabric *named = ubt_named_nodes(judge->input->source, judge->error);
    *unfound = (struct unfound){.named = named};
    judge->failed |= !named;
    for (size_t i = 0; named && i < named->node_count; i++) {
        const struct ubt_node *node = named->nodes[i];
        if (ubt_counterpart(judge->fabric, node) || is_reported(judge, node))
            continue;
        list_name(&unfound->names, node->name);
        unfound->last = node;
        if (ubt_is_switch(node)) {
            unfound->last_switch = node;
            unfound->switch_count++;
        }
    }
    return named;
}

static bool lacks_name(const struct ubt_finding *finding)
{
    return finding->check == UBT_CHECK_NODE_MISSING && !finding->node_count;
}

static bool is_outage(const struct ubt_finding *finding)
{
    return finding->check == UBT_CHECK_NODE_MISSING || finding->check == UBT_CHECK_NODE_SILENT ||
           finding->check == UBT_CHECK_LINK_DOWN || finding->check == UBT_CHECK_LINK_FLAP;
}

/* A switch takes the hosts behind it out of reach, but so may any other outage. */
static const struct ubt_node *dead_node_among(const struct unfound *unfound, size_t outages)
{
    if (unfound->names.count == 1)
        return unfound->last;
    return unfound->switch_count == 1 && outages == 1 ? unfound->last_switch : NULL;
}

void name_dead_nodes(struct judge *judge)
{
    const struct ubt_health *health = judge->health;
    size_t nameless = 0, outages = 0;
    for (size_t i = 0; i < health->finding_count; i++) {
        nameless += lacks_name(health->findings[i]);
        outages += is_outage(health->findings[i]);
    }
    if (!nameless || judge->input->expected)
        return;
    struct unfound unfound;
    if (!list_unfound(judge, &unfound))
        return;
    const struct ubt_node *dead = nameless == 1 ? dead_node_among(&unfound, outages) : NULL;
    const char *names = listed_names(&unfound.names);
    for (size_t i = 0; i < health->finding_count; i++) {
        struct ubt_finding *finding = health->findings[i];
        if (!lacks_name(finding))
            continue;
        if (unfound.names.count)
            add_evidence(judge, finding, "Of the nodes that have a name, %s cannot be found.",
                         names);
        if (dead)
            name_absent_node(judge, finding, dead->name);
        else
            advise(judge, finding, "A plan or a baseline would name it.");
    }
    ubt_fabric_free(unfound.named);
}

/* A disabled port whose far end is out of reach, with no look before that had the node there. */
static bool hides_nodes(const struct ubt_finding *finding)
{
    return finding->is_disabled && finding->port_count == 1;
}

void name_nodes_behind_disabled_ports(struct judge *judge)
{
    const struct ubt_health *health = judge->health;
    size_t hiding = 0, outages = 0;
    for (size_t i = 0; i < health->finding_count; i++) {
        hiding += hides_nodes(health->findings[i]);
        outages += is_outage(health->findings[i]) && !health->findings[i]->is_disabled;
    }
    if (!hiding || judge->input->expected || judge->fabric->partial)
        return;
    struct unfound unfound;
    if (!list_unfound(judge, &unfound))
        return;
    const char *names = listed_names(&unfound.names);
    for (size_t i = 0; i < health->finding_count; i++) {
        struct ubt_finding *finding = health->findings[i];
        if (!hides_nodes(finding))
            continue;
        const char *peer = ubt_string(&finding->ports[0]->values, UBT_LAST_PEER);
        if (unfound.names.count && hiding == 1 && !outages)
            add_text(judge, &finding->consequences, "%s cannot be reached.", names);
        else if (peer && !ubt_find_node(judge->fabric, peer, NULL))
            add_text(judge, &finding->consequences, "%s cannot be reached.", peer);
        else if (unfound.names.count)
            add_evidence(judge, finding, "Of the nodes that have a name, %s cannot be found.",
                         names);
    }
    ubt_fabric_free(unfound.named);
}
