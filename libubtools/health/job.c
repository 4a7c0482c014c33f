/* Reading which nodes a job has, and finding them. */
#include "health/job.h"

#include <ubtools/parse.h>

#include "fabric/index.h"

#include <unistd.h>

/* A search by number goes through every node, and is given up once this many names have failed. */
enum { MOST_SEARCHES_IN_VAIN = 256 };

/* A file that is named as a host, as a snapshot may be, is not meant. */
static bool is_file_name(const char *text)
{
    const char *ending = strrchr(text, '.');
    return strchr(text, '/') ||
           (ending && (strcasecmp(ending, ".json") == 0 || access(text, F_OK) == 0));
}

static int read_job(struct job *job, const char *nodes, struct ubt_error *error)
{
    if (is_file_name(nodes) && !strchr(nodes, ':')) {
        job->rank_table = ubt_names_load(nodes, error);
        if (job->rank_table && !has_ranks(job->rank_table))
            return ubt_fail(error, UBT_ERR_INVALID, "%s is no rank table", nodes);
        return job->rank_table ? 0 : -1;
    }
    struct ubt_hostlist list = {0};
    int status = ubt_expand_hostlist(nodes, &list, error);
    ubt_hostlist_free(&list);
    if (status < 0)
        return -1;
    job->hostlist = strdup(nodes);
    return job->hostlist ? 0 : ubt_fail_memory(error);
}

struct job *load_job(const char *nodes, struct ubt_error *error)
{
    struct job *job = calloc(1, sizeof *job);
    if (!job) {
        ubt_fail_memory(error);
        return NULL;
    }
    if (read_job(job, nodes, error) == 0)
        return job;
    free_job(job);
    return NULL;
}

void free_job(struct job *job)
{
    if (!job)
        return;
    free(job->hostlist);
    ubt_names_free(job->rank_table);
    free(job);
}

static bool choose(struct judge *judge, const struct ubt_node *node)
{
    uint32_t vertex = node ? vertex_of(judge, node) : NO_VERTEX;
    if (vertex != NO_VERTEX)
        judge->scope->is_chosen[vertex] = true;
    return vertex != NO_VERTEX;
}

static bool choose_machine(struct judge *judge, const struct table *machines,
                           const struct ubt_fabric *fabric, const char *name)
{
    const struct machine *machine = find_machine(machines, name);
    for (size_t i = 0; machine && i < machine->node_count; i++)
        choose(judge, fabric->nodes[machine->nodes[i]]);
    return machine;
}

/* An outage has taken a node out of sight if the source has a name for it. */
static void note_lost(struct judge *judge, const struct ubt_fabric *named,
                      const struct table *named_machines, const char *name)
{
    const struct machine *machine = find_machine(named_machines, name);
    for (size_t i = 0; machine && i < machine->node_count; i++) {
        if (!ubt_counterpart(judge->fabric, named->nodes[machine->nodes[i]])) {
            judge->scope->is_lost[machine->nodes[i]] = true;
            judge->scope->has_lost = true;
        }
    }
}

static bool choose_by_name(struct judge *judge, const char *name)
{
    struct scope *scope = judge->scope;
    bool found = choose_machine(judge, &scope->machines, judge->fabric, name);
    found |= choose_machine(judge, &scope->planned_machines, judge->reference, name);
    if (!found && judge->absent)
        found = choose(judge, ubt_node_by_name(judge->absent, name));
    if (!found && scope->unfound.count < MOST_SEARCHES_IN_VAIN)
        found = choose(judge, ubt_find_node(judge->fabric, name, NULL));
    return found;
}

static int list_names(const struct judge *judge, struct ubt_hostlist *names)
{
    const struct job *job = judge->input->job;
    if (job->rank_table)
        return list_ranked_nodes(job->rank_table, judge->fabric, names, judge->error);
    if (ubt_node_by_name(judge->fabric, job->hostlist))
        return ubt_hostlist_add(names, job->hostlist, judge->error);
    return ubt_expand_hostlist(job->hostlist, names, judge->error);
}

void choose_nodes(struct judge *judge)
{
    struct scope *scope = judge->scope;
    const struct wiring *wiring = judge->wiring;
    struct ubt_hostlist names = {0};
    struct table named_machines = {0};
    int status = list_names(judge, &names);
    if (status == 0)
        status = index_machines(&scope->machines, judge->fabric, judge->error);
    if (status == 0 && wiring->vertex_of_planned)
        status = index_machines(&scope->planned_machines, judge->reference, judge->error);
    if (status == 0 && wiring->named)
        status = index_machines(&named_machines, wiring->named, judge->error);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        if (wiring->named)
            note_lost(judge, wiring->named, &named_machines, names.names[i]);
        if (!choose_by_name(judge, names.names[i]))
            status = ubt_hostlist_add(&scope->unfound, names.names[i], judge->error);
    }
    judge->failed |= status < 0;
    free_machines(&named_machines);
    ubt_hostlist_free(&names);
}
