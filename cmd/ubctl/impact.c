#include "ubctl/impact.h"

#include "common/verdict.h"

enum { NAMES_SHOWN = 8, LOSSES_SHOWN = 20 };

void prepare_safeguard(struct safeguard *safeguard)
{
    *safeguard = (struct safeguard){
        .options = {
            [2] = {"force", 0, NULL, "go ahead without asking, even if that may cut nodes off",
                   .flag = &safeguard->force},
            [3] = {"expect", 0, "WHAT",
                   "take the links that are out of sight from this plan, snapshot or folder",
                   .text = &safeguard->expect, .file = CLI_SOURCE},
        }};
    prepare_consent(&safeguard->consent);
    memcpy(safeguard->options, safeguard->consent.options, 2 * sizeof *safeguard->options);
}

static void add_ends(GHashTable *ends, const struct ubt_port *port)
{
    g_hash_table_add(ends, port->node);
    if (port->peer)
        g_hash_table_add(ends, port->peer);
}

/* Only the nodes at the ends of the lost links are read, since a whole fabric takes long. */
static int read_speeds(struct context *context, const struct ubt_removal *removal)
{
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < removal->port_count; i++)
        add_ends(ends, removal->ports[i]);
    for (size_t i = 0; i < removal->node_count; i++)
        for (uint32_t k = 0; k < removal->nodes[i]->port_count; k++)
            add_ends(ends, &removal->nodes[i]->ports[k]);
    GHashTableIter each;
    void *node;
    for (g_hash_table_iter_init(&each, ends); g_hash_table_iter_next(&each, &node, NULL);)
        if (ubt_survey(context->source, context->fabric, node, UBT_PORT_DETAILS, &context->error) <
            0)
            return -1;
    return 0;
}

bool make_forecast(struct context *context, const struct safeguard *safeguard,
                   const GPtrArray *ports, const GPtrArray *nodes, struct forecast *forecast)
{
    const char *expect = safeguard->expect ? safeguard->expect : context->settings.options.plan;
    int loaded = load_plan(expect, &context->settings, &forecast->plan, &context->error);
    struct ubt_removal removal = {
        .ports = (const struct ubt_port *const *)ports->pdata,
        .port_count = ports->len,
        .nodes = nodes ? (const struct ubt_node *const *)nodes->pdata : NULL,
        .node_count = nodes ? nodes->len : 0,
        .manager = ubt_source_can(context->source, UBT_IS_LIVE) ? context->fabric->nodes[0] : NULL,
        .plan = forecast->plan,
    };
    if (loaded < 0 || read_speeds(context, &removal) < 0 ||
        ubt_find_impact(context->fabric, &removal, &forecast->impact, &context->error) < 0 ||
        (safeguard->consent.dry_run &&
         find_collective_costs(context, &removal, &forecast->costs) < 0)) {
        fail_with(&context->error);
        return false;
    }
    return true;
}

void clear_forecast(struct forecast *forecast)
{
    ubt_impact_free(&forecast->impact);
    ubt_fabric_free(forecast->plan);
}

/* "host2, host3 and 9 more" */
static char *name_some(const struct ubt_node_list *list)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(list->count, NAMES_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", list->items[i]->name);
    if (list->count > NAMES_SHOWN)
        g_string_append_printf(text, " and %zu more", list->count - NAMES_SHOWN);
    return g_string_free(text, false);
}

static void put_names(json_object *object, const char *key, const struct ubt_node_list *list)
{
    json_object *names = put_array(object, key);
    for (size_t i = 0; i < list->count; i++)
        append(names, json_object_new_string(list->items[i]->name));
}

static bool needs_force(const struct ubt_impact *impact)
{
    return impact->cut_off.count || impact->unmanaged.count ||
           impact->certainty == UBT_IMPACT_UNKNOWN;
}

static char *tell_cut_off(const struct ubt_impact *impact)
{
    g_autofree char *names = name_some(&impact->cut_off);
    const char *who = *names ? names : "nobody";
    if (impact->certainty == UBT_IMPACT_PLANNED)
        return g_strconcat(who, ", if the planned links that are out of sight are up", NULL);
    if (impact->certainty == UBT_IMPACT_SEEN)
        return g_strdup(who);
    if (*names)
        return g_strconcat(names, "; who else is unknown, as links are out of sight", NULL);
    return g_strdup("unknown, as links are out of sight");
}

static double percent_lost(const struct ubt_bandwidth_loss *loss)
{
    if (loss->links_lost == loss->links)
        return 100;
    return 100 * loss->lost_bits_per_second / loss->bits_per_second;
}

static char *tell_loss(const struct ubt_bandwidth_loss *loss)
{
    bool is_switch = ubt_is_switch(loss->node);
    g_autofree char *endpoints = name_some(&loss->endpoints);
    GString *text = g_string_new(loss->node->name);
    if (isnan(percent_lost(loss)))
        g_string_append(text, " loses an unknown share");
    else
        g_string_append_printf(text, " loses %.3g%%", percent_lost(loss));
    g_string_append_printf(text, " of its %s (%zu of %zu link%s",
                           is_switch ? "uplink bandwidth" : "bandwidth", loss->links_lost,
                           loss->links, PLURAL(loss->links));
    if (!isnan(loss->bits_per_second))
        g_string_append_printf(text, ", %.6g of %.6g Gb/s", loss->lost_bits_per_second / 1e9,
                               loss->bits_per_second / 1e9);
    g_string_append_c(text, ')');
    if (is_switch && *endpoints)
        g_string_append_printf(text, ", for %s", endpoints);
    return g_string_free(text, false);
}

static json_object *describe_loss(const struct ubt_bandwidth_loss *loss)
{
    json_object *item = json_object_new_object();
    put_text(item, "node", loss->node->name);
    put_count(item, "links", loss->links);
    put_count(item, "links_lost", loss->links_lost);
    put_real(item, "bits_per_second", loss->bits_per_second);
    put_real(item, "lost_bits_per_second", loss->lost_bits_per_second);
    put_real(item, "lost_percent", percent_lost(loss));
    put_names(item, "endpoints", &loss->endpoints);
    return item;
}

static json_object *describe_impact(const struct ubt_impact *impact)
{
    json_object *object = json_object_new_object();
    put_count(object, "links_lost", impact->links_lost);
    put_names(object, "cut_off", &impact->cut_off);
    put_text(object, "certainty", ubt_name_of(ubt_certainty_names(), impact->certainty));
    put_names(object, "unmanaged", &impact->unmanaged);
    put_bool(object, "needs_force", needs_force(impact));
    json_object *losses = put_array(object, "bandwidth");
    for (size_t i = 0; i < impact->loss_count; i++)
        append(losses, describe_loss(&impact->losses[i]));
    return object;
}

static void print_line(struct output *out, const char *title, const char *text)
{
    g_autofree char *safe = printable(text);
    fprintf(out->file, "%-11s%s\n", title, safe);
    out->has_content = true;
}

static void print_impact(struct output *out, const struct ubt_impact *impact)
{
    g_autofree char *cut_off = tell_cut_off(impact);
    g_autofree char *unmanaged = name_some(&impact->unmanaged);
    print_line(out, "Cut off", cut_off);
    if (*unmanaged) {
        g_autofree char *line = g_strdup_printf("we lose our own way to %s", unmanaged);
        print_line(out, "Access", line);
    }
    for (size_t i = 0; i < MIN(impact->loss_count, LOSSES_SHOWN); i++) {
        g_autofree char *line = tell_loss(&impact->losses[i]);
        print_line(out, i ? "" : "Bandwidth", line);
    }
    if (impact->loss_count > LOSSES_SHOWN) {
        g_autofree char *line = g_strdup_printf("--json has %zu more nodes, which lose no more",
                                                impact->loss_count - LOSSES_SHOWN);
        print_line(out, "", line);
    }
    if (!impact->links_lost)
        print_line(out, "Bandwidth", "none is lost, as no link that is up goes down");
    else if (!impact->loss_count)
        print_line(out, "Bandwidth", "the share that is lost is unknown");
}

void write_forecast(struct output *out, const struct forecast *forecast)
{
    json_object *members = describe_impact(&forecast->impact);
    put_collective_costs(members, &forecast->costs);
    output_members(out, members, NULL);
    if (out->format != OUTPUT_TEXT)
        return;
    print_impact(out, &forecast->impact);
    g_autoptr(GPtrArray) costs = tell_collective_costs(&forecast->costs);
    for (unsigned i = 0; i < costs->len; i++)
        print_line(out, i ? "" : "Modelled", costs->pdata[i]);
    fflush(out->file); /* before any question */
}

bool passes_safeguard(const struct safeguard *safeguard, const struct forecast *forecast)
{
    const struct ubt_impact *impact = &forecast->impact;
    if (safeguard->force || !needs_force(impact))
        return true;
    g_autofree char *cut_off = name_some(&impact->cut_off);
    g_autofree char *unmanaged = name_some(&impact->unmanaged);
    if (*cut_off)
        complain("this would cut off %s", cut_off);
    if (*unmanaged)
        complain("this would cut our own way to %s, so it could not be undone from here",
                 unmanaged);
    if (!*cut_off && !*unmanaged)
        complain("it is unknown whom this would cut off; a plan given with --expect may tell");
    complain("nothing was changed; give --force to go ahead");
    return false;
}
