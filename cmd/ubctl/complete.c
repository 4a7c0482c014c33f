#include "ubctl/complete.h"

static void offer_registers(struct completion *completion, const struct ubt_fabric *fabric,
                            const char *target, bool slices)
{
    struct ubt_port *port = NULL;
    bool of_port = fabric && ubt_find_target(fabric, target, &port, NULL)
                       ? port != NULL
                       : strchr(target, ':') != NULL;
    bool dotted = strchr(completion->begun, '.');
    size_t count;
    for (const struct ubt_slice *slice = ubt_slices(&count); count--; slice++) {
        if ((slice->group == UBT_GROUP_PORT) != of_port)
            continue;
        if (slices)
            offer(completion, "%s", slice->name);
        for (const struct ubt_bits *field = slice->fields;
             !slices && field < slice->fields + slice->field_count; field++) {
            offer(completion, "%s", field->reg);
            offer(completion, "%s", field->name);
            if (dotted) {
                offer(completion, "%s.%s", field->reg, field->name);
                offer(completion, "%s.%s.%s", slice->name, field->reg, field->name);
            }
        }
    }
}

void complete_operand(struct completion *completion, const struct ubt_fabric *fabric, char **words,
                      int count)
{
    const struct command *command = offer_commands(completion, commands, &words, &count);
    if (!command || count >= command->most_operands)
        return;
    const char *operands = command->operands;
    if (count && (strstr(operands, "REGISTER") || strstr(operands, "SLICE")))
        offer_registers(completion, fabric, words[0], strstr(operands, "SLICE"));
    else if (strstr(operands, "NODE") || strstr(operands, "PORT") || strstr(operands, "FROM"))
        offer_targets(completion, fabric, strcmp(operands, "PORT") != 0, strstr(operands, "PORT"));
}
