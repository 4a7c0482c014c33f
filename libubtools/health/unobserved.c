/* Endpoints that are expected, and that nothing observed: a host without a snapshot. */
#include "fabric/plan.h"
#include "health/judge.h"

/* An operating system sees one board, whose local ids start at a multiple of this. */
enum { BOARD_NPUS = 8, BOARDS = HIGHEST_LOCAL_ID / BOARD_NPUS, MOST_NAMED = 4096 };

static bool is_reported(const struct judge *judge, const struct ubt_node *planned)
{
    const struct ubt_node *node = judge->present[planned->index];
    if (node && judge->of_node[node->index])
        return true;
    for (size_t i = 0; i < judge->health->finding_count; i++) {
        const struct ubt_finding *finding = judge->health->findings[i];
        if (finding->check == UBT_CHECK_NODE_MISSING && finding->node_count &&
            finding->nodes[0] == planned)
            return true;
    }
    return false;
}

/* No host can see a switch, and a baseline expects only what it saw itself. */
static bool is_unobserved(const struct judge *judge, const struct ubt_node *planned)
{
    const struct ubt_node *node = judge->present[planned->index];
    if (planned->presence == UBT_NOT_OBSERVED || ubt_is_switch(planned))
        return false;
    if (node && (node->presence != UBT_NOT_OBSERVED || ubt_is_switch(node)))
        return false;
    return !is_reported(judge, planned);
}

static void call_by_name(const struct ubt_node *node, char name[UBT_PORT_TEXT])
{
    const char *host = ubt_string(&node->values, UBT_HOST);
    if (host && !node->named && ubt_is_guid(node->guid))
        snprintf(name, UBT_PORT_TEXT, "%s of %s", node->name, host);
    else
        snprintf(name, UBT_PORT_TEXT, "%s", node->name);
}

/* One line names the first few, and each of the others gets a line of its own. */
static void name_all(struct judge *judge, const struct ubt_node **nodes, size_t count)
{
    struct name_list names = {0};
    char name[UBT_PORT_TEXT];
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(names.text);
        call_by_name(nodes[i], name);
        list_name(&names, name);
        add_text(judge, &judge->unobserved, "%s", name);
        listed += strlen(names.text) > length;
    }
    if (count)
        not_checked(judge, UBT_GAP_NO_ANSWER, "%s, which %s " UNOBSERVED_WORDS,
                    listed_names(&names), count == 1 ? "is" : "are");
    for (size_t i = listed; i < MIN(count, MOST_NAMED); i++) {
        call_by_name(nodes[i], name);
        not_checked(judge, UBT_GAP_NO_ANSWER, "%s, which is " UNOBSERVED_WORDS, name);
    }
}

static void check_named_endpoints(struct judge *judge)
{
    const struct ubt_fabric *expected = judge->reference;
    const struct ubt_node **nodes =
        allocate(judge, expected->node_count, sizeof(struct ubt_node *));
    size_t count = 0;
    for (size_t i = 0; nodes && i < expected->node_count; i++)
        if (is_unobserved(judge, expected->nodes[i]))
            nodes[count++] = expected->nodes[i];
    name_all(judge, nodes, count);
    free(nodes);
}

/* Or UBT_UNKNOWN, as for a rack's spare, which is on no host's board. */
static int board_of(const struct ubt_node *node)
{
    int32_t id = ubt_number(&node->values,
                            ubt_has(&node->values, UBT_LOCAL_ID) ? UBT_LOCAL_ID : UBT_DEVICE_ID);
    return id >= 0 && id < HIGHEST_LOCAL_ID ? id / BOARD_NPUS : UBT_UNKNOWN;
}

/* A plan of several boards expects a snapshot from the host of each. */
static void check_boards(struct judge *judge, const struct ubt_fabric *plan)
{
    bool is_seen[BOARDS] = {false};
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        if (node->presence == UBT_OBSERVED && board_of(node) >= 0)
            is_seen[board_of(node)] = true;
    }
    const struct ubt_node **nodes = allocate(judge, plan->node_count, sizeof(struct ubt_node *));
    size_t count = 0;
    for (size_t i = 0; nodes && i < plan->node_count; i++)
        if (board_of(plan->nodes[i]) >= 0 && !is_seen[board_of(plan->nodes[i])])
            nodes[count++] = plan->nodes[i];
    name_all(judge, nodes, count);
    judge->health->coverage.nodes_expected += count;
    free(nodes);
}

void check_unobserved(struct judge *judge)
{
    if (judge->input->plan_of_boards)
        check_boards(judge, judge->input->plan_of_boards);
    else if (judge->input->expected && judge->reference && !judge->unmatchable &&
             judge->fabric->partial)
        check_named_endpoints(judge);
}
