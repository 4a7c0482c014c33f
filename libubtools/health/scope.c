/* Limiting a verdict to a job: which findings and gaps are elsewhere. In doubt they are not. */
#include "fabric/index.h"
#include "health/job.h"
#include "source/ops.h"

bool is_node_in_scope(const struct judge *judge, const struct ubt_node *node)
{
    if (!judge->scope)
        return true;
    uint32_t vertex = vertex_of(judge, node);
    return vertex != NO_VERTEX && judge->scope->has_vertex[vertex];
}

bool is_port_in_scope(const struct judge *judge, const struct ubt_port *port)
{
    if (!judge->scope)
        return true;
    if (is_ours(judge, port->node))
        return judge->scope->has_port[ubt_port_index(port)];
    return is_planned_node(judge, port->node) &&
           judge->scope->has_planned_port[ubt_port_index(port)];
}

/* Such a port may have led to another one that we see, since nothing could pair the two. */
static bool may_have_been_on_path(const struct judge *judge, const struct ubt_port *port)
{
    return is_node_in_scope(judge, port->node) &&
           judge->wiring->wire_of_port[ubt_port_index(port)] == NO_WIRE &&
           (judge->fabric->partial || !ubt_count(&port->latest.values, UBT_LAST_DOWN_NS));
}

static void add_doubtful_outages(struct judge *judge)
{
    struct scope *scope = judge->scope;
    EACH_PORT(port, judge->fabric)
        if (finding_of(judge, port) && leads_to_unseen(judge, port) &&
            (scope->has_lost || may_have_been_on_path(judge, port)))
            scope->has_port[ubt_port_index(port)] = true;
}

static void name_unseen_nodes(struct judge *judge)
{
    struct scope *scope = judge->scope;
    struct name_list unfound = {0}, unobserved = {0};
    for (size_t i = 0; i < scope->unfound.count; i++)
        list_name(&unfound, scope->unfound.names[i]);
    for (size_t i = 0; i < judge->wiring->vertex_count; i++) {
        const struct vertex *vertex = &judge->wiring->vertices[i];
        if (scope->is_chosen[i] && !vertex->death &&
            (i >= judge->fabric->node_count || vertex->node->presence != UBT_OBSERVED))
            list_name(&unobserved, vertex->node->name);
        /* Coverage goes by the fabric or the plan, which lack a node that is only a name. */
        if (scope->is_chosen[i] && !is_ours(judge, vertex->node) &&
            !(judge->input->expected && is_planned_node(judge, vertex->node)))
            judge->health->coverage.nodes_expected++;
    }
    if (unfound.count)
        not_checked(judge, UBT_GAP_NO_ANSWER, "%s, which %s not found", listed_names(&unfound),
                    unfound.count == 1 ? "is" : "are");
    if (unobserved.count)
        not_checked(judge, UBT_GAP_NO_ANSWER, "%s, which %s not observed",
                    listed_names(&unobserved), unobserved.count == 1 ? "is" : "are");
    judge->health->coverage.nodes_expected += unfound.count;
}

void find_scope(struct judge *judge)
{
    const struct wiring *wiring = judge->input->job ? wiring_of(judge) : NULL;
    struct scope *scope = wiring ? allocate(judge, 0, sizeof *scope) : NULL;
    if (!scope)
        return;
    judge->scope = scope;
    scope->is_chosen = allocate(judge, wiring->vertex_count, sizeof(bool));
    scope->has_vertex = allocate(judge, wiring->vertex_count, sizeof(bool));
    scope->has_port = allocate(judge, judge->fabric->port_count, sizeof(bool));
    scope->has_planned_port =
        allocate(judge, judge->reference ? judge->reference->port_count : 0, sizeof(bool));
    scope->is_lost = allocate(judge, wiring->named ? wiring->named->node_count : 0, sizeof(bool));
    if (!judge->failed)
        choose_nodes(judge);
    if (!judge->failed)
        add_job_paths(judge);
    if (!judge->failed)
        add_doubtful_outages(judge);
}

void free_scope(struct scope *scope)
{
    if (!scope)
        return;
    free(scope->is_chosen);
    free(scope->has_vertex);
    free(scope->has_port);
    free(scope->has_planned_port);
    free(scope->is_lost);
    free_machines(&scope->machines);
    free_machines(&scope->planned_machines);
    ubt_hostlist_free(&scope->unfound);
    free(scope);
}

static bool is_finding_elsewhere(const struct judge *judge, const struct ubt_finding *finding)
{
    for (size_t i = 0; i < finding->port_count; i++)
        if (is_port_in_scope(judge, finding->ports[i]))
            return false;
    for (size_t i = 0; i < finding->node_count; i++)
        if (is_node_in_scope(judge, finding->nodes[i]))
            return false;
    return finding->port_count || finding->node_count || finding->check == UBT_CHECK_SPARE;
}

/* A gap is a sentence, from a source of any version. What it is about is told by the names in it.
 */
enum mention { NAMES_NOTHING, NAMES_OTHERS, NAMES_OURS };

static enum mention mention_of_machine(const struct judge *judge, const struct table *machines,
                                       const struct ubt_fabric *fabric, const char *word)
{
    const struct machine *machine = find_machine(machines, word);
    for (size_t i = 0; machine && i < machine->node_count; i++)
        if (is_node_in_scope(judge, fabric->nodes[machine->nodes[i]]))
            return NAMES_OURS;
    return machine ? NAMES_OTHERS : NAMES_NOTHING;
}

/* A snapshot's file, such as node7.json, is found as a host with a domain is. */
static enum mention mention_in(const struct judge *judge, const char *text, size_t length)
{
    const struct scope *scope = judge->scope;
    enum mention mention = NAMES_NOTHING;
    for (const char *at = text; at < text + length; at++) {
        char word[UBT_MAX_NAME];
        size_t size = strcspn(at, " ,;:/()'");
        snprintf(word, sizeof word, "%.*s", (int)size, at);
        at += size;
        if (strspn(word, "0123456789") == size)
            continue;
        enum mention found = mention_of_machine(judge, &scope->machines, judge->fabric, word);
        enum mention planned =
            mention_of_machine(judge, &scope->planned_machines, judge->reference, word);
        mention = MAX(mention, MAX(found, planned));
    }
    return mention;
}

static bool is_gap_elsewhere(const struct judge *judge, const struct ubt_gap *gap, bool is_sources)
{
    /* A source with so many may have left out one that concerns the job. */
    if (is_sources && judge->fabric->gap_count >= MOST_GAPS)
        return false;
    /* A stale snapshot is named first, and then the newest. */
    size_t length = gap->kind == UBT_GAP_STALE ? strcspn(gap->text, " ") : strlen(gap->text);
    enum mention mention = mention_in(judge, gap->text, length);
    if (mention != NAMES_NOTHING)
        return mention == NAMES_OTHERS;
    /* A folder's file that is no snapshot hides a host. One of the job's is then not observed. */
    return is_sources && gap->kind == UBT_GAP_NO_ANSWER && judge->input->source->is_folder &&
           memchr(gap->text, '/', strcspn(gap->text, " "));
}

void set_aside(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    if (!judge->scope || judge->failed)
        return;
    for (size_t i = 0; i < health->finding_count; i++)
        health->findings[i]->is_elsewhere = is_finding_elsewhere(judge, health->findings[i]);
    size_t first_of_source = health->unchecked_count - judge->fabric->gap_count;
    size_t kept = 0;
    for (size_t i = 0; i < health->unchecked_count; i++) {
        if (is_gap_elsewhere(judge, &health->unchecked[i], i >= first_of_source))
            free(health->unchecked[i].text);
        else
            health->unchecked[kept++] = health->unchecked[i];
    }
    health->unchecked_count = kept;
    name_unseen_nodes(judge);
    if (!health->coverage.links_judged || !health->links_with_rates)
        not_checked(judge, UBT_GAP_NO_ANSWER, "the quality of any link of these nodes");
}
