/* What soft-ub's commands share. */
#ifndef SOFT_UB_H
#define SOFT_UB_H

#include "common/commands.h"
#include "common/sources.h"

struct context {
    const struct command *command;
    struct cli_operands operands;
    const char *socket;
    bool json;
    struct ubt_error error;
};

/* If false, return operands.status. */
bool parse(struct context *context, const struct cli_option *options, const char *epilogue,
           int argc, char **argv);
/* To the running daemon. Complains if it fails. */
struct ubt_source *connect_to_daemon(struct context *context, const char *from);

int run_exec(void *data, int argc, char **argv);
int run_mount(void *data, int argc, char **argv);

#endif
