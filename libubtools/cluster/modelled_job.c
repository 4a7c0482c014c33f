/* From a source to a model with its route tables. */
#include <ubtools/trace.h>

#include "base/util.h"
#include "cluster/job_state.h"

#include <stdlib.h>

enum { MOST_TABLE_WORDS = 1 << 24 };

static int look(struct ubt_modelled_job *job, struct ubt_source *source, int64_t window_ns,
                struct ubt_error *error)
{
    job->fabric = ubt_scan(source, error);
    if (!job->fabric)
        return -1;
    bool is_live = ubt_source_can(source, UBT_IS_LIVE);
    unsigned details = UBT_PORT_DETAILS | (window_ns || !is_live ? UBT_COUNTERS : 0);
    if (ubt_survey(source, job->fabric, NULL, details, error) < 0)
        return -1;
    if (is_live && window_ns) {
        sleep_ns(window_ns);
        if (ubt_survey(source, job->fabric, NULL, UBT_COUNTERS, error) < 0)
            return -1;
    }
    job->state->named = ubt_named_nodes(source, error);
    return job->state->named ? 0 : -1;
}

/* A switch that answers no management may still forward, and so only counts as unseen. */
static bool is_dead(const struct ubt_node *node)
{
    return node && node->presence == UBT_SILENT && !ubt_is_switch(node);
}

static int make_model(struct ubt_modelled_job *job, struct ubt_error *error)
{
    const struct ubt_fabric *fabric = job->fabric;
    job->model = ubt_model_of_fabric(fabric, error);
    if (!job->model)
        return -1;
    for (size_t i = 0; i < fabric->node_count; i++)
        job->unseen_nodes +=
            fabric->nodes[i]->presence != UBT_OBSERVED && !is_dead(fabric->nodes[i]);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));) {
        struct ubt_model_link *link = &job->model->links[ubt_port_index(port)];
        if (is_dead(port->node) || is_dead(port->peer) || link->loss >= 1)
            link->bits_per_second = 0;
        job->unseen_ports += ubt_leads_out_of_sight(port);
    }
    job->assumed_links = ubt_model_assumed_links(job->model);
    job->uses = calloc(fabric->port_count + 1, sizeof *job->uses);
    job->state->ports = calloc(UBT_MAX_NODE_PORTS, sizeof *job->state->ports);
    job->model->steering = UBT_STEER_NEVER; /* until traffic is known to be sprayed */
    return job->uses && job->state->ports ? 0 : ubt_fail_memory(error);
}

static int32_t cna_of(const struct ubt_modelled_job *job, uint32_t node)
{
    return (int32_t)ubt_number(&job->fabric->nodes[node]->values, UBT_CNA);
}

static size_t follow_tables(void *context, uint32_t node, uint32_t destination, uint32_t *links)
{
    const struct ubt_modelled_job *job = context;
    const struct ubt_node *sender = job->fabric->nodes[node];
    int count = ubt_next_hops(sender, &job->state->tables[node], (uint32_t)cna_of(job, destination),
                              job->state->ports);
    for (int i = 0; i < count; i++)
        links[i] = sender->first_port + job->state->ports[i];
    return (size_t)MAX(count, 0);
}

/* Whether a node's table could be read, as far as the ranks need it. */
static bool read_table(struct ubt_modelled_job *job, struct ubt_source *source,
                       const struct ubt_node *node, uint32_t first_cna, uint32_t span)
{
    if (node->presence != UBT_OBSERVED)
        return is_dead(node);
    struct ubt_routes *table = &job->state->tables[node->index];
    struct ubt_config_reader reader = ubt_config_reader(source, node);
    if (ubt_routes_read(&reader, first_cna, span, table, NULL) < 0)
        return false;
    for (uint32_t i = 0; i < job->rank_count && node->port_count > 1; i++)
        if (!table->known || !table->supported ||
            !ubt_route_of(table, (uint32_t)cna_of(job, job->ranks[i])))
            return false;
    return true;
}

/* The tables are used only if all are known. */
static int read_tables(struct ubt_modelled_job *job, struct ubt_source *source,
                       struct ubt_error *error)
{
    const struct ubt_fabric *fabric = job->fabric;
    int32_t first = INT32_MAX, last = 0;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        first = MIN(first, cna_of(job, job->ranks[i]));
        last = MAX(last, cna_of(job, job->ranks[i]));
    }
    if (first <= 0 || first >= last)
        return 0;
    uint32_t span = (uint32_t)(last - first) + 1;
    uint64_t words = 0;
    for (size_t i = 0; i < fabric->node_count; i++)
        words += (uint64_t)span * ubt_route_words(fabric->nodes[i]->port_count);
    if (words > MOST_TABLE_WORDS)
        return 0;
    job->state->tables = calloc(fabric->node_count + 1, sizeof *job->state->tables);
    if (!job->state->tables)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < fabric->node_count; i++)
        if (!read_table(job, source, fabric->nodes[i], (uint32_t)first, span))
            return 0;
    for (size_t i = 0; i < fabric->node_count; i++)
        job->model->forwards[i] = ubt_passes_on(fabric->nodes[i], &job->state->tables[i]);
    job->knows_routes = true;
    job->model->routes = follow_tables;
    job->model->routes_context = job;
    return 0;
}

static void count_down_ports(struct ubt_modelled_job *job)
{
    for (uint32_t i = 0; i < job->rank_count; i++) {
        const struct ubt_node *node = job->fabric->nodes[job->ranks[i]];
        for (uint32_t k = 0; k < node->port_count; k++)
            job->down_ports += ubt_is_port(&node->ports[k]) && ubt_is_dark(&node->ports[k]);
    }
}

struct ubt_modelled_job *ubt_model_job(struct ubt_source *source,
                                       const struct ubt_job_request *request,
                                       struct ubt_error *error)
{
    struct ubt_modelled_job *job = calloc(1, sizeof *job);
    struct ubt_job_state *state = calloc(1, sizeof *state);
    if (!job || !state) {
        free(job);
        free(state);
        ubt_fail_memory(error);
        return NULL;
    }
    job->state = state;
    state->plan = request->plan;
    if (look(job, source, request->window_ns, error) < 0 || make_model(job, error) < 0 ||
        choose_ranks(job, request->nodes, error) < 0 || read_tables(job, source, error) < 0 ||
        check_reach(job, error) < 0) {
        ubt_modelled_job_free(job);
        return NULL;
    }
    count_down_ports(job);
    return job;
}

void ubt_modelled_job_free(struct ubt_modelled_job *job)
{
    if (!job)
        return;
    for (size_t i = 0; job->state->tables && i < job->fabric->node_count; i++)
        ubt_routes_free(&job->state->tables[i]);
    free(job->state->tables);
    free(job->state->ports);
    ubt_fabric_free(job->state->named);
    free(job->state);
    free(job->uses);
    free(job->absent);
    free(job->ranks);
    ubt_model_free(job->model);
    ubt_fabric_free(job->fabric);
    free(job);
}

const struct ubt_port *ubt_port_of_link(const struct ubt_modelled_job *job, uint32_t link)
{
    const struct ubt_node *node = job->fabric->nodes[job->model->links[link].from];
    return &node->ports[link - node->first_port];
}
