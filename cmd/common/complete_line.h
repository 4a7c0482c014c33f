/* The shells' scripts call `PROGRAM --complete WORD...`, whose last word is the one begun. */
#ifndef UBTOOLS_CMD_COMPLETE_LINE_H
#define UBTOOLS_CMD_COMPLETE_LINE_H

#include "common/cli.h"

bool is_completing(int argc, char **argv);
/* Stands in for cli_parse(). It prints the offers, unless a subcommand is to go on with the rest.
 */
bool complete_line(const struct cli_command *command, int argc, char **argv,
                   struct cli_operands *operands);

#endif
