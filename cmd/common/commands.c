#include "common/commands.h"

const struct command *find_command(const char *program, const struct command *commands,
                                   struct cli_operands *operands)
{
    const char *first = operands->values[0];
    g_autofree char *both =
        g_strjoin(" ", first, operands->count > 1 ? operands->values[1] : "", NULL);
    g_autoptr(GString) second_words = g_string_new(NULL);
    struct suggestion suggestion = {.typed = first};
    const struct command *found = NULL;
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, both) == 0) {
            operands->count--;
            operands->values++;
            return command;
        }
        if (strcmp(command->name, first) == 0)
            found = command;
        else if (g_str_has_prefix(command->name, first) && command->name[strlen(first)] == ' ')
            g_string_append_printf(second_words, "%s%s", second_words->len ? "," : "",
                                   command->name + strlen(first));
        suggest(&suggestion, command->name);
    }
    if (!found && second_words->len)
        cli_misuse(program, "%s needs one of:%s", first, second_words->str);
    else if (!found)
        cli_misuse(program, "unknown command '%s'%s", first, suggestion.text);
    return found;
}

const struct command *offer_commands(struct completion *completion, const struct command *commands,
                                     char ***words, int *count)
{
    const struct command *found = NULL;
    int taken = 0;
    for (const struct command *command = commands; command->name; command++) {
        g_auto(GStrv) parts = g_strsplit(command->name, " ", 2);
        int same = 0;
        while (same < *count && parts[same] && strcmp(parts[same], (*words)[same]) == 0)
            same++;
        if (same == *count && parts[same])
            offer(completion, "%s", parts[same]);
        if (!parts[same] && same > taken) {
            found = command;
            taken = same;
        }
    }
    *words += taken;
    *count -= taken;
    return found;
}

char *list_commands(const struct command *commands, const char *epilogue)
{
    GString *list = g_string_new("Commands:\n");
    for (; commands->name; commands++)
        g_string_append_printf(list, "  %-17s %s\n", commands->name, commands->summary);
    g_string_append_printf(list, "\nEach has its own --help.\n\n%s", epilogue);
    return g_string_free(list, false);
}

bool parse_command(const char *program, const struct command *command, struct cli_command details,
                   int argc, char **argv, struct cli_operands *operands)
{
    g_autofree char *name = g_strjoin(" ", program, command->name, NULL);
    details.name = name;
    details.operands = command->operands;
    details.summary = command->summary;
    details.least_operands = command->least_operands;
    details.most_operands = command->most_operands;
    return cli_parse(&details, argc, argv, operands);
}
