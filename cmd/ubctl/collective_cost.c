#include "ubctl/collective_cost.h"

#include <ubtools/collective_model.h>

#define NOT_JOINED "no known links join all endpoints now"

/* This and `most_ranks` are such that an answer takes a few seconds at most. */
enum { MOST_PORTS = 1 << 17 };
static const char too_many_ports[] = "there are more than 131,072 ports";

static const struct {
    const char *pattern;
    enum ubt_collective collective;
    uint32_t most_modelled_ranks, most_ranks;
    const char *too_large;
} costed[COSTED_COLLECTIVES] = {
    [COSTED_ALL_REDUCE] = {"all-reduce", UBT_ALL_REDUCE, UBT_MOST_MODELLED_RANKS, 2048,
                           "there are more than 2,048 endpoints"},
    [COSTED_ALL_TO_ALL] = {"all-to-all", UBT_ALL_TO_ALL, UBT_MOST_MODELLED_ALL_TO_ALL_RANKS, 1024,
                           "there are more than 1,024 endpoints"},
};

static bool is_removed(const struct ubt_removal *removal, const struct ubt_node *node)
{
    for (size_t i = 0; i < removal->node_count; i++)
        if (removal->nodes[i] == node)
            return true;
    return false;
}

static GArray *list_ranks(const struct ubt_fabric *fabric, const struct ubt_removal *removal)
{
    GArray *ranks = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *node = nodes->pdata[i];
        if (ubt_is_usual_rank(node) && node->port_count && node->presence != UBT_SILENT &&
            !is_removed(removal, node))
            g_array_append_val(ranks, node->index);
    }
    return ranks;
}

static bool has_unseen_links(const struct ubt_fabric *fabric)
{
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        if (ubt_leads_out_of_sight(port))
            return true;
    return false;
}

/* Its time and rate are 0 if the ranks are not joined. It has no loads. */
static int find_estimate(struct ubt_model *model, enum ubt_collective collective,
                         const GArray *ranks, uint64_t bytes,
                         struct ubt_collective_estimate *estimate, struct ubt_error *error)
{
    struct ubt_collective_job job = {
        .collective = collective, .ranks = (void *)ranks->data, .rank_count = ranks->len};
    *estimate = (struct ubt_collective_estimate){0};
    if (ranks->len < 2)
        return 0;
    struct ubt_collective_plan *plan = ubt_plan_collective(model, &job, error);
    if (!plan)
        return error->code == UBT_ERR_NOT_FOUND ? 0 : -1;
    *estimate = ubt_estimate_collective(plan, ubt_collective_size(collective, bytes, ranks->len));
    estimate->loads = NULL;
    ubt_collective_plan_free(plan);
    return 0;
}

static int find_bus_rate(struct ubt_model *model, enum ubt_collective collective,
                         const GArray *ranks, double *rate, struct ubt_error *error)
{
    struct ubt_collective_estimate estimate;
    int status =
        find_estimate(model, collective, ranks, UBT_USUAL_COLLECTIVE_BYTES, &estimate, error);
    *rate = estimate.bus_bits_per_second;
    return status;
}

static void take_out(struct ubt_model *model, const struct ubt_removal *removal)
{
    for (size_t i = 0; i < removal->node_count; i++)
        ubt_model_remove_node(model, removal->nodes[i]->index);
    for (size_t i = 0; i < removal->port_count; i++) {
        const struct ubt_port *port = removal->ports[i];
        model->links[ubt_port_index(port)].bits_per_second = 0;
        if (port->peer)
            model->links[ubt_port_index(ubt_far_end(port))].bits_per_second = 0;
    }
}

static int compare(struct context *context, struct ubt_model *model, const GArray *ranks,
                   const struct ubt_removal *removal, struct collective_costs *costs)
{
    costs->assumed_links = ubt_model_assumed_links(model);
    for (size_t i = 0; i < COSTED_COLLECTIVES; i++) {
        struct collective_cost *cost = &costs->items[i];
        if (cost->left_out)
            continue;
        if (find_bus_rate(model, costed[i].collective, ranks, &cost->before, &context->error) < 0)
            return -1;
        if (cost->before == 0)
            cost->left_out = NOT_JOINED;
    }
    take_out(model, removal);
    g_autoptr(GArray) remaining = list_ranks(context->fabric, removal);
    for (size_t i = 0; i < COSTED_COLLECTIVES; i++) {
        struct collective_cost *cost = &costs->items[i];
        if (!cost->left_out && find_bus_rate(model, costed[i].collective, remaining, &cost->after,
                                             &context->error) < 0)
            return -1;
    }
    return 0;
}

/* Says why each collective is left out, if it is. Returns whether any is not. */
static bool choose_collectives(const struct ubt_fabric *fabric, const GArray *ranks,
                               bool may_take_long, struct collective_costs *costs)
{
    bool is_partial = has_unseen_links(fabric), has_any = false;
    *costs = (struct collective_costs){.ranks = ranks->len};
    for (size_t i = 0; i < COSTED_COLLECTIVES; i++) {
        struct collective_cost *cost = &costs->items[i];
        cost->pattern = costed[i].pattern;
        if (is_partial)
            cost->left_out = "links are out of sight";
        else if (ranks->len < 2)
            cost->left_out = "there are fewer than two endpoints";
        else if (ranks->len > costed[i].most_modelled_ranks)
            cost->left_out = "the model does not take so many endpoints";
        else if (ranks->len > costed[i].most_ranks && !may_take_long)
            cost->left_out = costed[i].too_large;
        else if (fabric->port_count > MOST_PORTS && !may_take_long)
            cost->left_out = too_many_ports;
        else
            has_any = true;
        cost->would_take_long =
            cost->left_out == costed[i].too_large || cost->left_out == too_many_ports;
    }
    return has_any;
}

int find_collective_times(struct context *context, uint64_t bytes, bool may_take_long,
                          struct collective_costs *costs)
{
    g_autoptr(GArray) ranks = list_ranks(context->fabric, &(struct ubt_removal){0});
    if (!choose_collectives(context->fabric, ranks, may_take_long, costs))
        return 0;
    struct ubt_model *model = ubt_model_of_fabric(context->fabric, &context->error);
    int status = model ? 0 : -1;
    for (size_t i = 0; i < COSTED_COLLECTIVES && status == 0; i++) {
        struct collective_cost *cost = &costs->items[i];
        struct ubt_collective_estimate estimate;
        if (cost->left_out)
            continue;
        status =
            find_estimate(model, costed[i].collective, ranks, bytes, &estimate, &context->error);
        cost->time_ns = estimate.time_ns;
        if (estimate.time_ns == 0)
            cost->left_out = NOT_JOINED;
    }
    if (model)
        costs->assumed_links = ubt_model_assumed_links(model);
    ubt_model_free(model);
    return status;
}

int find_collective_costs(struct context *context, const struct ubt_removal *removal,
                          struct collective_costs *costs)
{
    g_autoptr(GArray) ranks = list_ranks(context->fabric, &(struct ubt_removal){0});
    if (!choose_collectives(context->fabric, ranks, false, costs))
        return 0;
    if (ubt_survey(context->source, context->fabric, NULL, UBT_PORT_DETAILS, &context->error) < 0)
        return -1;
    struct ubt_model *model = ubt_model_of_fabric(context->fabric, &context->error);
    int status = model ? compare(context, model, ranks, removal, costs) : -1;
    ubt_model_free(model);
    return status;
}

void put_collective_costs(json_object *object, const struct collective_costs *costs)
{
    if (!costs->items[0].pattern)
        return;
    json_object *list = put_array(object, "collectives");
    for (size_t i = 0; i < COSTED_COLLECTIVES; i++) {
        const struct collective_cost *cost = &costs->items[i];
        json_object *item = append(list, json_object_new_object());
        put_text(item, "pattern", cost->pattern);
        put_bool(item, "modelled", true);
        put_count(item, "rank_count", costs->ranks);
        put_real(item, "before_bus_bits_per_second", cost->left_out ? NAN : round(cost->before));
        put_real(item, "after_bus_bits_per_second", cost->left_out ? NAN : round(cost->after));
        put_count_if(item, "links_of_unknown_speed", !cost->left_out, costs->assumed_links);
        put_text(item, "left_out", cost->left_out);
    }
}

static char *tell_cost(const struct collective_cost *cost)
{
    if (cost->left_out)
        return g_strdup_printf("%s is left out, as %s", cost->pattern, cost->left_out);
    char line[128];
    struct ubt_text text = UBT_TEXT(line);
    ubt_text_printf(&text, "%s has ", cost->pattern);
    ubt_text_rate(&text, cost->before);
    if (cost->after == 0) {
        ubt_text_add(&text, " now, and could not run on all endpoints");
    } else {
        ubt_text_add(&text, " now, and then ");
        ubt_text_rate(&text, cost->after);
        ubt_text_printf(&text, " (%+.1f%%)", 100 * (cost->after / cost->before - 1));
    }
    return g_strdup(line);
}

GPtrArray *tell_collective_costs(const struct collective_costs *costs)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < COSTED_COLLECTIVES && costs->items[i].pattern; i++)
        g_ptr_array_add(lines, tell_cost(&costs->items[i]));
    if (lines->len && !costs->items[0].left_out)
        g_ptr_array_add(
            lines, g_strdup_printf("as bus bandwidth for %d MiB on %u endpoints, by shortest paths",
                                   UBT_USUAL_COLLECTIVE_BYTES >> 20, costs->ranks));
    if (costs->assumed_links)
        g_ptr_array_add(lines,
                        g_strdup_printf("links of unknown speed, taken to be like the slowest: %zu",
                                        costs->assumed_links));
    return lines;
}
