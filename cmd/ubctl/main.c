/* ubctl: the table of commands. */
#include <ubtools/health.h>

#include "ubctl/ubctl.h"
#include "ubctl/vendor.h"

const struct command commands[] = {
    {"health", NULL, "Find what is wrong, with the evidence and what to do.", 0, 0, run_health},
    {"history", "[PORT|NODE] [SNAPSHOT...]", "List what happened, and draw the trend of a port.", 0,
     CLI_ANY_NUMBER, run_history},
    {"list", "[NODES]", "List the nodes.", 0, 1, run_list},
    {"show", "NODE", "Show a node and its ports.", 1, 1, run_show},
    {"ports", "[NODE|PORT]",
     "Show ports: both ends, state, and speed against what the link can do.", 0, 1, run_ports},
    {"counters", "[NODE|PORT]", "Show the ports' counters, or their rates.", 0, 1, run_counters},
    {"topo", NULL, "Show the topology as text, JSON, a cabling CSV, DOT, SVG or for Slurm.", 0, 0,
     run_topo},
    {"topo stats", NULL, "Count nodes and links, and measure paths and oversubscription.", 0, 0,
     run_topo_stats},
    {"topo search", NULL, "Find the best shapes for so many endpoints and ports.", 0, 0,
     run_topo_search},
    {"route", "NODE [DESTINATION]", "Show a node's route table.", 1, 2, run_route},
    {"trace", "FROM TO", "Follow the routes between two nodes.", 2, 2, run_trace},
    {"config dump", "NODE|PORT [SLICE...]", "Decode a configuration space.", 1, CLI_ANY_NUMBER,
     run_config_dump},
    {"config get", "NODE|PORT REGISTER...", "Read registers, by name or offset.", 2, CLI_ANY_NUMBER,
     run_config_get},
    {"config set", "NODE|PORT REGISTER=VALUE[:MASK]...", "Write registers, and read them back.", 2,
     CLI_ANY_NUMBER, run_config_set},
    {"config list", "[WORD]", "List the registers and their fields.", 0, 1, run_config_list},
    {"port enable", "PORT...", "Let ports' links come up.", 1, CLI_ANY_NUMBER, run_port},
    {"port disable", "PORT...", "Take links down, after saying who would be cut off.", 1,
     CLI_ANY_NUMBER, run_port},
    {"port retrain", "PORT...", "Train links again.", 1, CLI_ANY_NUMBER, run_port},
    {"port reset", "PORT...", "Return ports to their power-on settings.", 1, CLI_ANY_NUMBER,
     run_port},
    {"ack", "[PORT|NODE...]", "Acknowledge what is wrong, so that it leaves the status for a time.",
     0, CLI_ANY_NUMBER, run_ack},
    {"metrics", NULL, "Write every port and finding as Prometheus text.", 0, 0, run_metrics},
    {"snapshot", NULL, "Record all that the source knows, as JSON.", 0, 0, run_snapshot},
    {"diff", "OLD [NEW]", "Show what changed between two snapshots, or since one.", 1, 2, run_diff},
    {"instance list", NULL, "List the host's bus instances.", 0, 0, run_instance_list},
    {"instance create", "GUID", "Create a bus instance.", 1, 1, run_instance_change},
    {"instance destroy", "GUID", "Destroy a bus instance.", 1, 1, run_instance_change},
    {"instance bind", "GUID NODE", "Bind an entity to a bus instance.", 2, 2, run_instance_change},
    {"instance unbind", "GUID NODE", "Unbind an entity from a bus instance.", 2, 2,
     run_instance_change},
    {"shell", "[FILE]", "Take commands from the keyboard, a file or a pipe.", 0, 1, run_shell},
    {0},
};

static const char examples[] =
    "A node is a name, a GUID, cna:N or eid:N, and a port is NODE:NUMBER.\n"
    "Several are a host list, such as 'leaf[0-1]:3'. A host stands for its nodes.\n"
    "This program is also called ubtools: use that name where ubctl is the vendor's.\n"
    "\n"
    "Examples:\n"
    "  ubctl -S soft:ubmesh:rack list       try it without hardware\n"
    "  ubctl health                         is anything wrong?\n"
    "  ubctl ports --degraded\n"
    "  ubctl config get leaf0:3 phy_link_status1\n"
    "\n"
    "Exit status: 0 fine, 1 something examined is at fault, 2 could not do it. health has its "
    "own.\n";

int main(int argc, char **argv)
{
    if (argc > 1 && is_vendors_word(argv[1]))
        return hand_over(argv);
    struct context context = {0};
    struct source_option_table common = source_options(&context.settings);
    g_autofree char *epilogue = list_commands(commands, examples);
    const struct cli_command program = {
        .name = "ubctl",
        .operands = "COMMAND [ARGUMENT...]",
        .summary = "Inspect, configure and diagnose a UnifiedBus fabric.",
        .epilogue = epilogue,
        .least_operands = 1,
        .most_operands = CLI_ANY_NUMBER,
        .stops_at_operand = true,
        .groups = {{"Options", common.rows}},
        .commands = commands,
    };
    struct cli_operands operands;
    bool parsed = cli_parse(&program, argc, argv, &operands);
    /* To a monitor, 2 would mean that the fabric is critical. */
    bool for_monitor = parsed ? strcmp(operands.values[0], "health") == 0
                              : g_strv_contains((const char *const *)argv, "health");
    int trouble = for_monitor ? UBT_STATUS_UNKNOWN : EXIT_TROUBLE;
    int status = parsed ? run_command(&context, operands) : operands.status ? trouble : EXIT_FINE;
    ubt_fabric_free(context.fabric);
    ubt_source_close(context.source);
    return finish_stdout(status, trouble);
}
