/* port enable, disable, retrain and reset */
#include "ubctl/config_write.h"
#include "ubctl/impact.h"

/* As long as Linux gives a port after a reset. */
enum { POLL_MS = 200, MOST_POLLS = 75 };

struct action {
    const char *command, *assignment;
    bool interrupts, wants_up;
};

struct request {
    const struct action *action;
    struct safeguard safeguard;
    GPtrArray *ports, *nodes;    /* as they were named */
    struct ubt_changes *changes; /* for each port */
};

static const struct action *action_of(const struct command *command)
{
    static const struct action actions[] = {
        {"port enable", "link_disable=0", .wants_up = true},
        {"port disable", "link_disable=1", .interrupts = true},
        {"port retrain", "retrain_link=1", .interrupts = true, .wants_up = true},
        {"port reset", "port_reset=1", .interrupts = true, .wants_up = true},
    };
    const struct action *action = actions;
    while (strcmp(action->command, command->name) != 0)
        action++;
    return action;
}

static bool take_target(struct request *request, struct ubt_node *node, struct ubt_port *port)
{
    bool takes_nodes = request->action->interrupts;
    if (!port && takes_nodes && request->safeguard.consent.dry_run) {
        g_ptr_array_add(request->nodes, node);
    } else if (!port || port->kind != UBT_PORT_PHYSICAL) {
        complain("expected a physical port, such as %s:0%s", node->name,
                 !port && takes_nodes ? "; a whole node is only for --dry-run" : "");
        return false;
    } else if (!g_ptr_array_find(request->ports, port, NULL)) {
        g_ptr_array_add(request->ports, port);
    }
    return true;
}

static bool take_operand(struct context *context, struct request *request, const char *text)
{
    g_autoptr(GArray) targets = find_targets(context, text);
    for (unsigned i = 0; targets && i < targets->len; i++)
        if (!take_target(request, TARGET_AT(targets, i).node, TARGET_AT(targets, i).port))
            return false;
    return targets;
}

/* A scan finds near nodes first. A change to one of those may cut the way to the others. */
static int farthest_first(const void *a, const void *b)
{
    const struct ubt_port *first = *(struct ubt_port *const *)a;
    const struct ubt_port *second = *(struct ubt_port *const *)b;
    int order = COMPARE(second->node->index, first->node->index);
    return order ? order : COMPARE(first->number, second->number);
}

static bool prepare_request(struct context *context, struct request *request)
{
    for (int i = 0; i < context->operands.count; i++)
        if (!take_operand(context, request, context->operands.values[i]))
            return false;
    g_ptr_array_sort(request->ports, farthest_first);
    request->changes = g_new0(struct ubt_changes, request->ports->len + 1);
    for (unsigned i = 0; i < request->ports->len; i++) {
        const struct ubt_port *port = request->ports->pdata[i];
        if (ubt_add_assignment(&request->changes[i], request->action->assignment, port->number,
                               &context->error) < 0) {
            fail_with(&context->error);
            return false;
        }
        if (!prepare_changes(context, port->node, &request->changes[i],
                             request->safeguard.consent.dry_run))
            return false;
    }
    return true;
}

static bool is_agreed(const struct context *context, const struct request *request,
                      const struct forecast *forecast)
{
    if (!request->action->interrupts || request->safeguard.force)
        return true;
    if (!passes_safeguard(&request->safeguard, forecast))
        return false;
    g_autoptr(GString) places = g_string_new(NULL);
    for (int i = 0; i < context->operands.count; i++)
        g_string_append_printf(places, "%s%s", i ? ", " : "", context->operands.values[i]);
    const char *danger = NULL; /* a port that is disabled already has none */
    for (unsigned i = 0; i < request->ports->len && !danger; i++)
        danger = ubt_change_danger(request->changes[i].items);
    return !danger ||
           has_consent(&request->safeguard.consent, "on %s, this %s", places->str, danger);
}

/* A port may lose its answer with its link, so silence is no failure. */
static bool make_changes(struct context *context, struct request *request)
{
    for (unsigned i = 0; i < request->ports->len; i++) {
        const struct ubt_port *port = request->ports->pdata[i];
        int status =
            ubt_make_changes(context->source, port->node, &request->changes[i], &context->error);
        if (status < 0 && context->error.code != UBT_ERR_TIMEOUT) {
            fail_with(&context->error);
            return false;
        }
    }
    return true;
}

/* The port as it is now, or else its far end: a node is out of reach once its only link is down. */
static const struct ubt_port *look_again(struct context *context, const struct ubt_port *port)
{
    const struct ubt_port *ends[] = {port, ubt_far_end(port)};
    for (size_t i = 0; i < COUNT_OF(ends) && ends[i]; i++) {
        struct ubt_node *node = ubt_counterpart(context->fabric, ends[i]->node);
        if (!node || node->presence != UBT_OBSERVED || ends[i]->number >= node->port_count)
            continue;
        struct ubt_port *now = &node->ports[ends[i]->number];
        if (ubt_survey_port(context->source, context->fabric, now, UBT_PORT_DETAILS, NULL) == 0)
            return now;
    }
    return NULL;
}

/* Fills `now` with each port as look_again() gives it, and returns the exit status. */
static int look_at_links(struct context *context, const struct request *request,
                         const struct ubt_port **now)
{
    int status = EXIT_FINE;
    for (unsigned i = 0; i < request->ports->len; i++) {
        now[i] = context->fabric ? look_again(context, request->ports->pdata[i]) : NULL;
        if (!now[i])
            status = EXIT_TROUBLE;
        else if ((now[i]->state == UBT_PORT_UP) != request->action->wants_up)
            status = MAX(status, EXIT_AT_FAULT);
    }
    return status;
}

static int await_links(struct context *context, const struct request *request, int polls,
                       const struct ubt_port **now)
{
    for (;;) {
        bool scanned = scan(context, 0);
        int status = look_at_links(context, request, now);
        if (status == EXIT_FINE || !scanned || --polls == 0 || !pause_for(POLL_MS * NS_PER_MS))
            return status;
    }
}

static void write_result(struct output *out, const struct request *request,
                         const struct ubt_port *const *now)
{
    static const struct column lines[] = {{"port", "Port"},
                                          {"state", "State"},
                                          {"peer", "Peer", IF_ANY},
                                          {"speed", "Speed", IF_ANY},
                                          {0}};
    static const struct column columns[] = {{"port", "PORT"},
                                            {"state", "STATE"},
                                            {"peer", "PEER", IF_ANY},
                                            {"speed", "SPEED", IF_ANY},
                                            {0}};
    unsigned count = request->ports->len;
    begin_changes(out, count > 1);
    for (unsigned i = 0; i < count; i++) {
        const struct ubt_port *port = request->ports->pdata[i];
        write_changes(out, port->node, &request->changes[i], request->safeguard.consent.dry_run);
    }
    output_record(out, "link", NULL, count == 1 && now[0] ? describe_port(now[0]) : NULL, lines);
    output_table(out, "links", NULL, count > 1 ? columns : NULL);
    for (unsigned i = 0; i < count; i++)
        if (now[i])
            output_item(out, describe_port(now[i]));
}

static int change_ports(struct context *context, struct request *request, struct output *out)
{
    g_autofree const struct ubt_port **now = g_new0(const struct ubt_port *, request->ports->len);
    bool made = make_changes(context, request);
    struct ubt_fabric *before = g_steal_pointer(&context->fabric);
    int status = await_links(context, request, before->simulated || !made ? 1 : MOST_POLLS, now);
    write_result(out, request, now);
    ubt_fabric_free(before);
    return made ? status : EXIT_TROUBLE;
}

static void show_ports(struct context *context, const struct request *request, struct output *out)
{
    g_autofree const struct ubt_port **now = g_new0(const struct ubt_port *, request->ports->len);
    look_at_links(context, request, now);
    write_result(out, request, now);
}

static int carry_out(struct context *context, struct request *request)
{
    g_auto(Forecast) forecast = {0};
    bool interrupts = request->action->interrupts;
    if (interrupts &&
        !make_forecast(context, &request->safeguard, request->ports, request->nodes, &forecast))
        return EXIT_TROUBLE;
    struct output out;
    begin(context, &out);
    if (interrupts)
        write_forecast(&out, &forecast);
    int status = EXIT_FINE;
    if (request->safeguard.consent.dry_run)
        show_ports(context, request, &out);
    else if (is_agreed(context, request, &forecast))
        status = change_ports(context, request, &out);
    else
        status = EXIT_TROUBLE;
    output_end(&out);
    return status;
}

int run_port(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct request request = {.action = action_of(context->command)};
    prepare_safeguard(&request.safeguard);
    if (!parse(context, request.safeguard.options,
               "disable, retrain and reset first say who would be cut off, and who loses "
               "bandwidth.\nIf anybody is cut off, or that is unknown, they need --force. With "
               "--dry-run they\nalso take whole nodes, and snapshots.\n\n"
               "Examples:\n  ubctl port disable -n spine0\n  ubctl port retrain leaf0:3 --yes\n\n"
               "Exit status: 0 done, 1 a link is not as wanted afterwards, 2 refused or could not "
               "do it.\n",
               argc, argv))
        return context->operands.status;
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    request.ports = ports;
    request.nodes = nodes;
    int status = EXIT_TROUBLE;
    if (scan(context, 0) && prepare_request(context, &request))
        status = carry_out(context, &request);
    for (unsigned i = 0; request.changes && i < ports->len; i++)
        ubt_changes_free(&request.changes[i]);
    g_free(request.changes);
    return status;
}
