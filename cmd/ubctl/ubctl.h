/* What ubctl's commands share. */
#ifndef UBCTL_UBCTL_H
#define UBCTL_UBCTL_H

#include <ubtools/hostlist.h>
#include <ubtools/snapshot.h>

#include "base/util.h"
#include "common/commands.h"
#include "common/sources.h"

/* It lasts for one command, or for a shell's many. */
struct context {
    struct source_settings settings;
    const struct command *command;
    struct cli_operands operands;
    struct ubt_source *source;
    struct ubt_fabric *fabric; /* from the latest scan */
    struct ubt_error error;
    size_t harmless_gaps; /* that many of its first gaps cannot change the command's answer */
    GQueue turns;         /* the names for which the command is still to be run */
    bool in_shell;
    const char *script; /* that the shell reads, or NULL */
};

extern const struct command commands[];

/* Runs the command that the operands start with. */
int run_command(struct context *context, struct cli_operands operands);

/* Parses a command's own options and the common ones. If false, return operands.status. */
bool parse(struct context *context, const struct cli_option *options, const char *epilogue,
           int argc, char **argv);
/* These complain if they fail. */
bool open_source(struct context *context);
bool scan(struct context *context, unsigned details);

#define TARGET_AT(targets, index) g_array_index(targets, struct ubt_target, index)

/* What a host list names in the latest scan, as struct ubt_target. */
GArray *find_targets(struct context *context, const char *text);
/* Reads `details` of their nodes and, for their links' sake, of the neighbours. */
bool survey_targets(struct context *context, const GArray *targets, unsigned details);
/* Scans, and does both for the command's first operand. Without one, all nodes are targets. */
GArray *scan_for_targets(struct context *context, unsigned details);
/* The ports that are named, and all those of the nodes that are. */
GPtrArray *ports_of_targets(const GArray *targets);
/* NULL unless just one port is named. */
struct ubt_port *only_port(const GArray *targets);
/* Finds and surveys just one. `port` NULL refuses a port. */
struct ubt_node *find_target(struct context *context, const char *text, struct ubt_port **port,
                             unsigned details);
/*
 * Scans without details, and finds the command's first operand. If that names several, this gives
 * the next of them, and run_command() runs the command again until there is none or it fails.
 */
struct ubt_node *scan_for_operand(struct context *context, struct ubt_port **port);

/* Every detail, with the counters read twice, `window_ns` apart. A recording has its own window. */
bool scan_over_window(struct context *context, int64_t window_ns);
/* Another source than the command's own, with its node and port details. Free both even if it
 * fails. */
struct other_source {
    struct ubt_source *source;
    struct ubt_fabric *fabric;
};
bool open_other(struct context *context, const char *name, struct other_source *other);
void close_other(struct other_source *other);

/* To stdout if `path` is NULL. */
bool save_snapshot(struct context *context, const struct ubt_snapshot_options *options,
                   const char *path);

void begin(const struct context *context, struct output *out);
/*
 * Adds what could not be read, and gives the exit status: trouble if that could change the answer,
 * and at fault if a silent node is the reason.
 */
int finish(const struct context *context, struct output *out);
/* The same for output that has no room for gaps. */
int complain_of_gaps(const struct ubt_fabric *fabric);
/* Whether something could not be read, for lack of permission or an answer. */
bool is_incomplete(const struct ubt_fabric *fabric);

struct consent {
    bool yes, dry_run;
    struct cli_option options[3];
};

void prepare_consent(struct consent *consent);
/* Asks on a terminal, and otherwise refuses, unless --yes was given. */
bool has_consent(const struct consent *consent, const char *format, ...) G_GNUC_PRINTF(2, 3);

json_object *describe_node(const struct ubt_node *node);
json_object *describe_port(const struct ubt_port *port);
void write_ports(struct output *out, const struct ubt_node *node);

typedef int command_function(void *context, int argc, char **argv);
command_function run_list, run_show, run_ports, run_counters, run_config_dump, run_config_get,
    run_config_set, run_config_list, run_port, run_topo, run_topo_stats, run_topo_search, run_route,
    run_trace, run_shell, run_health, run_history, run_ack, run_metrics, run_snapshot, run_diff,
    run_instance_list, run_instance_change;

#endif
