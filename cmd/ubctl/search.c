/* topo search */
#include <ubtools/collective_model.h>
#include <ubtools/search.h>

#include "ubctl/ubctl.h"

static const char epilogue[] =
    "It looks through the layers: shapes with NSGA-II, and prints those that no other beats\n"
    "in cost, modelled all-to-all time, mean path, and mean path after a switch fails. The\n"
    "cost counts ports: all of each switch's, and both ends of each cable. It needs no source.\n"
    "The same options give the same shapes, and another --seed another search. Ctrl-C prints\n"
    "the best so far.\n"
    "\n"
    "Example:\n"
    "  ubctl topo search --endpoints 64 --radix 16 --ports 2\n"
    "\n"
    "Exit status: 0 shapes were found, 2 none meets the limits, or bad usage.\n";

static bool show_progress(void *progress, double fraction)
{
    progress_show(progress, fraction);
    return !interrupted();
}

static json_object *describe_shape(const struct ubt_found_shape *shape, bool for_people)
{
    const struct ubt_topology_stats *stats = &shape->stats;
    json_object *item = json_object_new_object();
    put_text(item, "topology", shape->topology);
    put_count(item, "cost", shape->cost);
    put_count(item, "endpoints", stats->endpoints);
    put_count(item, "switches", stats->switches);
    put_count(item, "links", stats->links);
    put_real(item, "all_to_all_time_ns", shape->all_to_all_ns);
    put_count(item, "diameter_hops", stats->diameter);
    put_real(item, "mean_path_hops", stats->mean_path);
    /* The mean leaves out pairs that are cut off, and in a table would seem better than it is. */
    if (!for_people || !stats->most_pairs_cut_off)
        put_real(item, "mean_path_after_switch_failure_hops", stats->mean_path_after_failure);
    put_count_if(item, "most_pairs_cut_off", stats->switches, stats->most_pairs_cut_off);
    put_bool(item, "sampled", stats->sampled);
    return item;
}

static void write_front(struct output *out, const struct ubt_search_options *options,
                        const struct ubt_search_result *result)
{
    static const struct column columns[] = {
        {"cost", "COST"},
        {"switches", "SWITCHES"},
        {"links", "LINKS"},
        {"all_to_all_time_ns", "ALL-TO-ALL"},
        {"mean_path_hops", "PATH", IN_HUNDREDTHS},
        {"mean_path_after_switch_failure_hops", "FAILED", IN_HUNDREDTHS | IF_KNOWN},
        {"most_pairs_cut_off", "CUT OFF", IF_ANY},
        {"topology", "TOPOLOGY"},
        {0}};
    json_object *head = json_object_new_object();
    put_count(head, "endpoints", options->endpoints);
    put_count(head, "radix", options->radix);
    put_count(head, "ports", options->ports);
    put_count(head, "seed", options->seed);
    put_count(head, "generations", result->generations);
    put_count(head, "shapes_tried", result->shapes_tried);
    put_bool(head, "modelled", true);
    put_bool(head, "interrupted", result->was_stopped);
    put_bool(head, "front_sampled", result->is_sample);
    output_members(out, head, NULL);
    output_table(out, "front", NULL, columns);
    for (size_t i = 0; i < result->front_count; i++)
        output_item(out, describe_shape(&result->front[i], out->format != OUTPUT_JSON));
    output_remark(out, "The best %zu of %zu shapes. Times are modelled, for %d MiB.",
                  result->front_count, result->shapes_tried, UBT_USUAL_COLLECTIVE_BYTES >> 20);
    output_remark(out, "PATH is the mean in hops, and FAILED that with one switch failed, unless "
                       "pairs are CUT OFF.");
    if (result->was_stopped)
        output_remark(out, "Interrupted: these are the best so far.");
    else if (result->is_sample)
        output_remark(out, "These are a sample: there were too many good shapes to measure all.");
}

int run_topo_search(void *data, int argc, char **argv)
{
    struct context *context = data;
    uint64_t endpoints = 0, radix = 0, ports = 0;
    uint64_t generations = UBT_USUAL_SEARCH_GENERATIONS;
    const struct cli_option options[] = {
        {"endpoints", 0, "N", "how many endpoints to connect", .number = &endpoints, .least = 2,
         .most = UBT_MOST_SEARCH_ENDPOINTS},
        {"radix", 0, "R", "the most ports of a switch", .number = &radix, .least = 2,
         .most = UBT_MOST_SEARCH_RADIX},
        {"ports", 0, "P", "the most ports of an endpoint", .number = &ports, .least = 1,
         .most = UBT_MOST_SEARCH_PORTS},
        {"generations", 0, "G", "search for longer or shorter (default 200)",
         .number = &generations, .least = 1, .most = UBT_MOST_SEARCH_GENERATIONS},
        {0},
    };
    if (!parse(context, options, epilogue, argc, argv))
        return context->operands.status;
    if (!endpoints || !radix || !ports)
        return cli_misuse("ubctl topo search", "give all of --endpoints, --radix and --ports");

    struct progress progress = {.label = "Searching"};
    const struct ubt_search_options search = {.endpoints = (uint32_t)endpoints,
                                              .ports = (uint32_t)ports,
                                              .radix = (uint32_t)radix,
                                              .seed = context->settings.options.seed,
                                              .generations = (uint32_t)generations,
                                              .progress = show_progress,
                                              .context = &progress};
    catch_interrupts();
    struct ubt_search_result *result = ubt_search_topologies(&search, &context->error);
    progress_clear(&progress);
    if (!result)
        return fail_with(&context->error);
    struct output out;
    begin_document(&out, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT, false);
    write_front(&out, &search, result);
    output_end(&out);
    ubt_search_result_free(result);
    return EXIT_FINE;
}
