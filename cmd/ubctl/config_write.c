/* config set, and what the port commands share with it. */
#include "ubctl/config_write.h"

#include "ubctl/impact.h"
#include "ubctl/registers.h"

typedef struct ubt_changes Changes;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Changes, ubt_changes_free)

static const char *result_of(const struct ubt_config_change *change)
{
    if (ubt_change_was_taken(change))
        return "done";
    if (change->after >= 0)
        return "not taken";
    return change->written ? "not read back" : "not confirmed";
}

void begin_changes(struct output *out, bool names_nodes)
{
    static const struct column columns[] = {{"node", "NODE"},
                                            {"register", "REGISTER"},
                                            {"old", "OLD", AS_HEX},
                                            {"new", "NEW", AS_HEX},
                                            {"read_back", "READ BACK", AS_HEX | IF_KNOWN},
                                            {"result", "RESULT"},
                                            {"danger", "DANGER", IF_ANY},
                                            {0}};
    output_table(out, "changes", NULL, names_nodes ? columns : columns + 1);
}

void write_changes(struct output *out, const struct ubt_node *node,
                   const struct ubt_changes *changes, bool dry_run)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct ubt_config_change *change = &changes->items[i];
        g_autofree char *name =
            name_selection(&(struct ubt_selection){.at = ubt_locate(change->address)});
        bool is_known = change->before >= 0;
        json_object *item = json_object_new_object();
        put_text(item, "node", node->name);
        put_text(item, "register", name);
        put_count(item, "address", change->address);
        put_count(item, "mask", change->mask);
        put_count_if(item, "old", is_known, (uint64_t)change->before);
        put_count_if(item, "new", is_known, ubt_value_after(change, (uint32_t)change->before));
        put_int_if(item, "read_back", change->after >= 0, change->after);
        put_text(item, "result", dry_run ? "dry run" : result_of(change));
        put_text(item, "danger", dry_run ? ubt_change_danger(change) : NULL);
        output_item(out, item);
    }
}

bool prepare_changes(struct context *context, const struct ubt_node *node,
                     struct ubt_changes *changes, bool dry_run)
{
    bool can_be_read = ubt_source_can(context->source, UBT_IS_LIVE) &&
                       node->presence == UBT_OBSERVED && !ubt_has(&node->values, UBT_DEVICE_ID);
    if ((dry_run && !can_be_read) ||
        ubt_prepare_changes(context->source, node, changes, &context->error) == 0)
        return true;
    fail_with(&context->error);
    return false;
}

static bool agrees_to_dangers(const struct context *context, const struct ubt_changes *changes,
                              const struct safeguard *safeguard)
{
    for (size_t i = 0; i < changes->count && !safeguard->force; i++) {
        const char *danger = ubt_change_danger(&changes->items[i]);
        if (danger && !has_consent(&safeguard->consent, "on %s, this %s",
                                   context->operands.values[0], danger))
            return false;
    }
    return true;
}

/* Of the node's ports, those whose links the changes take down. */
static GPtrArray *interrupted_ports(const struct context *context, struct ubt_node *node,
                                    const struct ubt_changes *changes)
{
    struct ubt_config_reader reader = ubt_config_reader(context->source, node);
    GPtrArray *ports = g_ptr_array_new();
    for (uint32_t number = 0; number < node->port_count; number++) {
        bool is_interrupted = false;
        for (size_t i = 0; i < changes->count && !is_interrupted; i++)
            is_interrupted = ubt_change_interrupts(&reader, &changes->items[i], number);
        if (is_interrupted)
            g_ptr_array_add(ports, &node->ports[number]);
    }
    return ports;
}

static int make_changes(struct context *context, const struct ubt_node *node,
                        struct ubt_changes *changes)
{
    if (ubt_make_changes(context->source, node, changes, &context->error) < 0)
        return fail_with(&context->error);
    for (size_t i = 0; i < changes->count; i++)
        if (!ubt_change_was_taken(&changes->items[i]))
            return EXIT_AT_FAULT;
    return EXIT_FINE;
}

int run_config_set(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct safeguard safeguard;
    const struct consent *consent = &safeguard.consent;
    prepare_safeguard(&safeguard);
    if (!parse(
            context, safeguard.options,
            "Registers are named as for 'config get'. Only the bits of MASK change.\n"
            "The value Clear clears an error flag, or a whole register of them. Reserved codes,\n"
            "settings that the device lacks and forbidden combinations are refused.\n"
            "A write that takes links down is judged as 'port disable' is.\n\n"
            "Examples:\n  ubctl config set npu0 mtu_cfg=8192\n  ubctl config set npu0:3 "
            "target_tx_width=x2 retrain_link=1 --dry-run\n"
            "  ubctl config set npu0:3 uncorrectable_status=Clear\n"
            "  ubctl config set npu0:3 0x80c=1:1\n\nExit status: 0 done, 1 the device did not "
            "take a value, 2 could not do it.\n",
            argc, argv))
        return context->operands.status;
    struct ubt_port *port;
    struct ubt_node *node = scan_for_operand(context, &port);
    if (!node)
        return EXIT_TROUBLE;
    g_auto(Changes) changes = {0};
    for (int i = 1; i < context->operands.count; i++) {
        const char *assignment = context->operands.values[i];
        if (ubt_add_assignment(&changes, assignment, port ? port->number : UBT_UNKNOWN,
                               &context->error) < 0)
            return fail_with_register(assignment, &context->error);
    }
    if (!prepare_changes(context, node, &changes, consent->dry_run))
        return EXIT_TROUBLE;
    g_autoptr(GPtrArray) ports = interrupted_ports(context, node, &changes);
    g_auto(Forecast) forecast = {0};
    if (ports->len && !make_forecast(context, &safeguard, ports, NULL, &forecast))
        return EXIT_TROUBLE;

    struct output out;
    begin(context, &out);
    if (ports->len)
        write_forecast(&out, &forecast);
    int status = EXIT_TROUBLE;
    if (consent->dry_run || (passes_safeguard(&safeguard, &forecast) &&
                             agrees_to_dangers(context, &changes, &safeguard))) {
        status = consent->dry_run ? EXIT_FINE : make_changes(context, node, &changes);
        begin_changes(&out, false);
        write_changes(&out, node, &changes, consent->dry_run);
    }
    output_end(&out);
    return status;
}
