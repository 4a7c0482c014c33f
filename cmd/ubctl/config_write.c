/* config set, and the port commands */
#include <ubtools/parse.h>

#include "base/util.h"
#include "ubctl/registers.h"

#include <inttypes.h>

enum { POLL_MS = 200 };

static bool read_value(const struct selection *selection, const char *text, uint64_t *value)
{
    unsigned named;
    const struct ubt_value_name *names = selection->field ? selection->field->value_names : NULL;
    /* A name that is a number, as an MTU's is, counts if it is no code of the field. */
    bool is_number =
        ubt_parse_number(text, value) && (selection->width >= 64 || !(*value >> selection->width));
    if (!is_number && ubt_value_named(names, text, &named)) {
        *value = named;
        return true;
    }
    if (!is_number) {
        g_autoptr(GString) list = g_string_new(NULL);
        for (; names && names->name; names++)
            g_string_append_printf(list, "%s%s", list->len ? ", " : ", or one of ", names->name);
        complain("'%s' is no number of %u bit%s%s", text, MIN(selection->width, 64),
                 PLURAL(selection->width), list->str);
    }
    return is_number;
}

/* Adds a change for each dword that REGISTER=VALUE[:MASK] touches. */
static bool add_changes(GArray *changes, const char *assignment, const struct ubt_port *port)
{
    g_auto(GStrv) parts = g_strsplit_set(assignment, "=:", 3);
    struct selection selection;
    uint64_t value, mask = UINT64_MAX;
    if (!strchr(assignment, '=')) {
        complain("expected REGISTER=VALUE, not '%s'", assignment);
        return false;
    }
    if (!select_register(parts[0], port, &selection) || !read_value(&selection, parts[1], &value) ||
        (parts[2] && !read_value(&selection, parts[2], &mask)))
        return false;
    if (selection.field && selection.field->access < UBT_ACCESS_RW) {
        complain("%s is read-only", parts[0]);
        return false;
    }
    for (uint32_t bit = 0; bit < selection.width; bit++) {
        uint32_t place = selection.bit % 32 + bit;
        uint64_t address = ubt_address_of(selection.at) + place / 32 * 4;
        struct change *last =
            changes->len ? &g_array_index(changes, struct change, changes->len - 1) : NULL;
        if (bit < 64 ? !(mask >> bit & 1) : parts[2] != NULL)
            continue;
        if (!last || last->address != address) {
            g_array_append_vals(changes, &(struct change){address}, 1);
            last = &g_array_index(changes, struct change, changes->len - 1);
        }
        last->mask |= 1U << place % 32;
        last->value = (last->value & ~(1U << place % 32)) | (uint32_t)(bit < 64 && value >> bit & 1)
                                                                << place % 32;
    }
    return true;
}

static uint32_t wanted_value(const struct change *change)
{
    struct ubt_write_masks masks = ubt_write_masks(change->address);
    uint32_t stored = change->mask & ~masks.clears & ~masks.triggers;
    return ((uint32_t)change->before & ~stored & ~(change->value & masks.clears)) |
           (change->value & stored);
}

/* A flag that was cleared may be set again at once, and a trigger reads as it likes. */
static bool was_taken(const struct change *change)
{
    struct ubt_write_masks masks = ubt_write_masks(change->address);
    return change->after >= 0 &&
           !((change->after ^ change->value) & change->mask & ~masks.clears & ~masks.triggers);
}

static void write_changes(struct output *out, const GArray *changes, bool dry_run)
{
    static const struct column columns[] = {{"register", "REGISTER"},
                                            {"old", "OLD", AS_HEX},
                                            {"new", "NEW", AS_HEX},
                                            {"read_back", "READ BACK", AS_HEX | IF_KNOWN},
                                            {"result", "RESULT"},
                                            {"danger", "DANGER", IF_ANY},
                                            {0}};
    output_table(out, "changes", NULL, columns);
    for (unsigned i = 0; i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        g_autofree char *name =
            name_selection(&(struct selection){.at = ubt_locate(change->address)});
        json_object *item = json_object_new_object();
        put_text(item, "register", name);
        put_count(item, "address", change->address);
        put_count(item, "mask", change->mask);
        put_count(item, "old", (uint64_t)change->before);
        put_count(item, "new", wanted_value(change));
        put_int_if(item, "read_back", change->after >= 0, change->after);
        put_text(item, "result",
                 dry_run              ? "dry run"
                 : was_taken(change)  ? "done"
                 : change->after >= 0 ? "not taken"
                 : change->written    ? "not read back"
                                      : "not confirmed");
        put_text(item, "danger", dry_run ? danger_of(change) : NULL);
        output_item(out, item);
    }
}

static bool prepare_all(struct context *context, const struct ubt_node *node, GArray *changes,
                        const struct consent *consent)
{
    for (unsigned i = 0; i < changes->len; i++)
        if (!prepare_change(context, node, &g_array_index(changes, struct change, i)))
            return false;
    for (unsigned i = 0; i < changes->len && !consent->dry_run; i++) {
        const char *danger = danger_of(&g_array_index(changes, struct change, i));
        if (danger && !has_consent(consent, "on %s, this %s", context->operands.values[0], danger))
            return false;
    }
    return true;
}

int run_config_set(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct consent consent;
    prepare_consent(&consent);
    if (!parse(context, consent.options,
               "Registers are named as for 'config get'. Only the bits of MASK change.\n\n"
               "Examples:\n  ubctl config set npu0 mtu_cfg=8192\n  ubctl config set npu0:3 "
               "target_tx_width=x2 retrain_link=1 --dry-run\n"
               "  ubctl config set npu0:3 0x80c=1:1\n\nExit status: 0 done, 1 the device did not "
               "take a value, 2 could not do it.\n",
               argc, argv))
        return context->operands.status;
    struct ubt_port *port;
    const struct ubt_node *node = scan_for_operand(context, &port);
    g_autoptr(GArray) changes = g_array_new(false, true, sizeof(struct change));
    for (int i = 1; i < context->operands.count; i++)
        if (!node || !add_changes(changes, context->operands.values[i], port))
            return EXIT_TROUBLE;
    if (!prepare_all(context, node, changes, &consent))
        return EXIT_TROUBLE;

    int status = EXIT_FINE;
    for (unsigned i = 0; i < changes->len && !consent.dry_run && status != EXIT_TROUBLE; i++) {
        struct change *change = &g_array_index(changes, struct change, i);
        /* An earlier change of this command may have touched the same dword. */
        if (i && !prepare_change(context, node, change))
            status = EXIT_TROUBLE;
        else if (!make_change(context, node, change))
            status = fail_with(&context->error);
        else if (!was_taken(change))
            status = EXIT_AT_FAULT;
    }
    struct output out;
    begin(context, &out);
    write_changes(&out, changes, consent.dry_run);
    output_end(&out);
    return status;
}

/* The port as it is now, or else its far end: a node is out of reach once its only link is down. */
static const struct ubt_port *look_again(struct context *context, const struct ubt_port *port)
{
    const struct ubt_port *ends[] = {port, ubt_far_end(port)};
    for (size_t i = 0; i < 2 && ends[i]; i++) {
        struct ubt_node *node = ubt_counterpart(context->fabric, ends[i]->node);
        if (node && node->presence == UBT_OBSERVED && ends[i]->number < node->port_count &&
            ubt_survey(context->source, context->fabric, node, UBT_PORT_DETAILS, NULL) == 0)
            return &node->ports[ends[i]->number];
    }
    return NULL;
}

int run_port(void *data, int argc, char **argv)
{
    enum { PATIENCE_POLLS = 75 }; /* as long as Linux gives a port after a reset */
    static const struct {
        const char *command, *assignment;
    } actions[] = {{"port enable", "link_disable=0"},
                   {"port disable", "link_disable=1"},
                   {"port retrain", "retrain_link=1"},
                   {"port reset", "port_reset=1"}};
    static const struct column lines[] = {{"port", "Port"},
                                          {"state", "State"},
                                          {"peer", "Peer", IF_ANY},
                                          {"speed", "Speed", IF_ANY},
                                          {0}};
    struct context *context = data;
    struct consent consent;
    prepare_consent(&consent);
    if (!parse(context, consent.options,
               "Example:\n  ubctl port retrain leaf0:3 --yes\n\nExit status: 0 done, 1 the link is "
               "not as wanted afterwards, 2 could not do it.\n",
               argc, argv))
        return context->operands.status;
    struct ubt_port *port = NULL;
    const struct ubt_node *node = scan_for_operand(context, &port);
    if (node && (!port || port->kind != UBT_PORT_PHYSICAL))
        complain("expected a physical port, such as %s:0", node->name);
    size_t action = 0;
    while (strcmp(actions[action].command, context->command->name) != 0)
        action++;
    bool wants_up = action != 1;
    consent.yes |= action == 0; /* enabling cuts nothing */
    g_autoptr(GArray) changes = g_array_new(false, true, sizeof(struct change));
    if (!port || port->kind != UBT_PORT_PHYSICAL ||
        !add_changes(changes, actions[action].assignment, port) ||
        !prepare_all(context, node, changes, &consent))
        return EXIT_TROUBLE;
    struct change *change = &g_array_index(changes, struct change, 0);
    if (!consent.dry_run && !make_change(context, node, change) &&
        context->error.code != UBT_ERR_TIMEOUT)
        return fail_with(&context->error);

    struct ubt_fabric *before = context->fabric;
    const struct ubt_port *now = NULL;
    context->fabric = NULL;
    for (int polls = consent.dry_run || before->simulated ? 1 : PATIENCE_POLLS;
         polls-- && scan(context, 0);)
        if (((now = look_again(context, port)) && (now->state == UBT_PORT_UP) == wants_up) ||
            !polls || !pause_for(POLL_MS * NS_PER_MS))
            break;
    struct output out;
    begin_document(&out, context->settings.json ? OUTPUT_JSON : OUTPUT_TEXT, before->simulated);
    write_changes(&out, changes, consent.dry_run);
    output_record(&out, "link", NULL, context->fabric && now ? describe_port(now) : NULL, lines);
    output_end(&out);
    ubt_fabric_free(before);
    if (!context->fabric || !now)
        return EXIT_TROUBLE;
    return consent.dry_run || (now->state == UBT_PORT_UP) == wants_up ? EXIT_FINE : EXIT_AT_FAULT;
}
