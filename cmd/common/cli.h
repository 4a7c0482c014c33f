/* Command lines. One table for each command drives parsing and help. */
#ifndef UBTOOLS_CMD_CLI_H
#define UBTOOLS_CMD_CLI_H

#include <ubtools/field.h>

#include <glib.h>

#include "base/suggestion.h"

enum exit_status { EXIT_FINE, EXIT_AT_FAULT, EXIT_TROUBLE };

/* What a command does with the file that an option names. "-" is standard input or output. */
enum cli_file {
    CLI_NO_FILE,
    CLI_INPUT,
    CLI_SOURCE, /* an input that is named as a source is, and so may be no file */
    CLI_OUTPUT,
};

/* Exactly one of the pointers says where the value goes. A list ends with a NULL name. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): tables give the first four in order */
struct cli_option {
    const char *name;
    char letter;
    const char *argument; /* "FILE"; "[IP]" if it may be left out */
    const char *help;

    bool *flag;
    unsigned *repeats;
    const char **text; /* "" for an argument left out */
    GPtrArray *texts;
    uint64_t *number;
    uint64_t *size;
    int64_t *duration;
    double *real;
    double *rate;
    unsigned *choice;

    enum cli_file file; /* of a text; parsing refuses an output that is also another file here */
    const struct ubt_value_name *choices;
    uint64_t least, most; /* for numbers, sizes and durations; `most` 0 sets no limit */
};

struct cli_group {
    const char *title;
    const struct cli_option *options;
};

enum { CLI_MOST_GROUPS = 8, CLI_ANY_NUMBER = 1 << 20 };

struct cli_command {
    const char *name; /* "ubctl config get" */
    const char *operands;
    const char *summary;
    const char *epilogue; /* examples and exit statuses */
    int least_operands, most_operands;
    bool stops_at_operand; /* the rest is a subcommand's */
    struct cli_group groups[CLI_MOST_GROUPS];
    const struct command *commands; /* of a program that has such */
    const char *script;             /* the file that this command line is from, or NULL */
};

struct cli_operands {
    int count;
    char **values;
    int status; /* to exit with, if parsing says to stop */
};

/* Returns false after --help, --version or a usage error, each of which it has printed. */
bool cli_parse(const struct cli_command *command, int argc, char **argv,
               struct cli_operands *operands);
/* Takes an option's value from elsewhere, such as a line of a file. Complains if it is bad. */
bool cli_take(const struct cli_option *option, char *value, const char *place);
/* Prints the complaint and where to find help. Returns EXIT_TROUBLE. */
int cli_misuse(const char *command, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
