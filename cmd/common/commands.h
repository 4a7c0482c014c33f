/* Programs that have subcommands. */
#ifndef UBTOOLS_CMD_COMMANDS_H
#define UBTOOLS_CMD_COMMANDS_H

#include "common/cli.h"
#include "common/complete.h"

/* A list ends with a NULL name. */
struct command {
    const char *name; /* one word or two */
    const char *operands;
    const char *summary;
    int least_operands, most_operands;
    int (*run)(void *context, int argc, char **argv);
};

/* Takes the command's name off the operands, but for its last word. Complains if there is none. */
const struct command *find_command(const char *program, const struct command *commands,
                                   struct cli_operands *operands);
/* Offers the words of a command that is not yet whole. Else takes them off, and returns it. */
const struct command *offer_commands(struct completion *completion, const struct command *commands,
                                     char ***words, int *count);
/* For a program's help. */
char *list_commands(const struct command *commands, const char *epilogue);
/* As cli_parse(), with the command's name, operands and summary filled in. */
bool parse_command(const char *program, const struct command *command, struct cli_command details,
                   int argc, char **argv, struct cli_operands *operands);

#endif
