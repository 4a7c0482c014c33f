#include "ubperf/modelled.h"

#include "base/util.h"
#include "common/verdict.h"
#include "ubperf/baseline.h"
#include "ubperf/pattern.h"

#define COUNTING_NS (50 * NS_PER_MS)

bool is_modelled(const struct settings *settings)
{
    enum ubt_datapath datapath = ubt_datapath_of(source_name(&settings->ends.source));
    return settings->pattern && (datapath == UBT_DATAPATH_FABRIC || datapath == UBT_DATAPATH_NONE);
}

const char *find_modelled_flaw(const struct settings *settings)
{
    const struct test *test = &settings->test;
    if (!is_modelled(settings) && (settings->nodes || settings->rings))
        return "--nodes and --rings are for --pattern on soft-ub or a snapshot";
    if (!is_modelled(settings))
        return NULL;
    if (settings->rings && settings->pattern <= PATTERN_ALL_TO_ALL)
        return "--rings is for all-reduce, all-gather and reduce-scatter";
    if (test->under_load)
        return "a modelled pattern has no queues, so it takes no --load";
    if (test->rate && is_collective(settings->pattern))
        return "a modelled collective takes no --rate";
    return NULL;
}

void put_limit(json_object *object, const struct ubt_modelled_job *job, struct limit limit)
{
    if (limit.link == UBT_NO_LINK) {
        put(object, "limit", NULL);
        return;
    }
    const struct ubt_port *port = ubt_port_of_link(job, limit.link);
    json_object *member = put_object(object, "limit");
    json_object *ports = put_array(member, "ports");
    append(ports, port_name(port));
    append(ports, port_name(ubt_far_end(port)));
    put_real(member, "bits_per_second", round(job->model->links[limit.link].bits_per_second));
    put_count(member, "equal_links", limit.count - 1);
    put_bool(member, "avoided", limit.is_avoided);
}

char *tell_limit(const struct ubt_modelled_job *job, struct limit limit)
{
    if (limit.link == UBT_NO_LINK)
        return NULL;
    const struct ubt_port *port = ubt_port_of_link(job, limit.link);
    char link[2 * UBT_PORT_TEXT + 32];
    struct ubt_text text = UBT_TEXT(link);
    ubt_text_printf(&text, "%s - %s (", port_text(port).text, port_text(ubt_far_end(port)).text);
    ubt_text_rate(&text, job->model->links[limit.link].bits_per_second);
    if (limit.is_avoided)
        return g_strdup_printf("The limit is the link %s), which the rings do better without.",
                               link);
    if (limit.count > 1)
        return g_strdup_printf("%zu links limit it alike, such as %s).", limit.count, link);
    return g_strdup_printf("The limit is the link %s).", link);
}

void output_model_remarks(struct output *out, const struct modelled *modelled)
{
    const struct ubt_modelled_job *job = modelled->job;
    if (modelled->method_remark)
        output_remark(out, "%s", modelled->method_remark);
    if (modelled->limit_remark)
        output_remark(out, "%s", modelled->limit_remark);
    g_autoptr(GString) text = g_string_new("Modelled: no data was sent.");
    if (!job->knows_routes && job->rank_count > 1)
        g_string_append(text, " Shortest paths stand in for the route tables.");
    if (job->assumed_links)
        g_string_append_printf(text, " Links of unknown speed, taken to be like the slowest: %zu.",
                               job->assumed_links);
    if (job->unseen_nodes)
        g_string_append_printf(text, " Nodes that were not seen, taken to work: %zu.",
                               job->unseen_nodes);
    if (job->unseen_ports)
        g_string_append_printf(text, " Ports that lead out of sight, left out: %zu.",
                               job->unseen_ports);
    if (job->down_ports)
        g_string_append_printf(text, " Ports of the ranks that are down: %zu.", job->down_ports);
    output_remark(out, "%s", text->str);
    if (out->format == OUTPUT_CSV)
        complain("%s", text->str);
}

static json_object *describe_job(const struct ubt_modelled_job *job)
{
    json_object *head = json_object_new_object();
    put_bool(head, "modelled", true);
    put_bool(head, "complete", true);
    json_object *ranks = put_array(head, "ranks");
    for (uint32_t i = 0; i < job->rank_count; i++) {
        json_object *item = append(ranks, json_object_new_object());
        put_count(item, "rank", i);
        put_foreign_text(item, "name", job->fabric->nodes[job->ranks[i]]->name);
    }
    json_object *absent = put_array(head, "absent");
    for (size_t i = 0; i < job->absent_count; i++) {
        json_object *item = append(absent, json_object_new_object());
        put_foreign_text(item, "name", job->absent[i].name);
        put_foreign_text(item, "spare", job->absent[i].spare ? job->absent[i].spare->name : NULL);
    }
    put_text(head, "routes", job->knows_routes ? "tables" : "shortest paths");
    put_count(head, "links_of_unknown_speed", job->assumed_links);
    put_count(head, "unseen_nodes", job->unseen_nodes);
    put_count(head, "ports_out_of_sight", job->unseen_ports);
    put_count(head, "down_ports", job->down_ports);
    return head;
}

static struct ubt_modelled_job *load_job(const struct settings *settings,
                                         const struct ubt_fabric *plan, struct ubt_error *error)
{
    const char *name = source_name(&settings->ends.source);
    struct ubt_source *source = ubt_source_open(name, &settings->ends.source.options, error);
    if (!source)
        return NULL;
    /* A fabric inside this process has no faults to count. */
    bool is_new = ubt_parse_source_name(name).kind == UBT_SOURCE_IN_PROCESS;
    struct ubt_job_request request = {
        .nodes = settings->nodes, .plan = plan, .window_ns = is_new ? 0 : COUNTING_NS};
    struct ubt_modelled_job *job = NULL;
    if (ubt_source_can(source, UBT_CAN_REPLAY))
        ubt_fail(error, UBT_ERR_INVALID,
                 "%s is a capture, and --pattern needs soft-ub, snapshots or a launcher", name);
    else
        job = ubt_model_job(source, &request, error);
    ubt_source_close(source);
    return job;
}

static int name_ranks(struct modelled *modelled, struct ubt_error *error)
{
    const struct ubt_modelled_job *job = modelled->job;
    modelled->cluster = ubt_cluster_new(NULL, 0, error);
    for (uint32_t i = 0; modelled->cluster && i < job->rank_count; i++)
        if (ubt_cluster_add_host(modelled->cluster, job->fabric->nodes[job->ranks[i]]->name, NULL,
                                 error) < 0)
            return -1;
    return modelled->cluster ? 0 : -1;
}

int run_modelled(struct settings *settings)
{
    struct ubt_error error;
    struct ubt_fabric *plan;
    if (settings->test.verify)
        complain("--verify has no effect: a modelled pattern sends no data");
    settings->test.verify = false;
    if (read_baseline(settings, &error) < 0)
        return fail_with(&error);
    if (load_plan(settings->expect, &settings->ends.source, &plan, &error) < 0)
        return fail_with(&error);
    struct modelled modelled = {.job = load_job(settings, plan, &error)};
    int status;
    if (!modelled.job || name_ranks(&modelled, &error) < 0)
        status = fail_with(&error);
    else if (is_collective(settings->pattern))
        status = model_collective(settings, &modelled, describe_job(modelled.job));
    else
        status = model_pairs(settings, &modelled, describe_job(modelled.job));
    g_free(modelled.method_remark);
    g_free(modelled.limit_remark);
    ubt_suspects_free(&modelled.suspects);
    ubt_cluster_free(modelled.cluster);
    ubt_modelled_job_free(modelled.job);
    ubt_fabric_free(plan);
    return status;
}
