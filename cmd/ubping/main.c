/* ubping: is a node there, and how far away? */
#include <ubtools/all_pairs.h>

#include "base/util.h"
#include "ubping/ubping.h"

enum { USUAL_SIZE = 56 };

static const char examples[] =
    "A TARGET is a node of soft-ub, a host with -S uboe, or any EID of the peer with -S hw.\n"
    "On an Ascend host it is an NPU, one of its ports, or an EID, and --from is the same.\n"
    "\n"
    "Examples:\n"
    "  ubping -S soft:ubmesh:rack -c 3 npu9\n"
    "  ubping -S soft --all                    which link loses or delays packets?\n"
    "  mpirun -H a,b,c ubping -S uboe --all --expect cabling.csv\n"
    "  ubping -S uboe:192.0.2.1 --listen       and on another host:\n"
    "  ubping -S uboe 192.0.2.1\n"
    "  ubping --from npu0 npu3                 between two Ascend NPUs of this host\n"
    "  ubping -S run.pcap --from 192.0.2.2 192.0.2.1\n"
    "\n"
    "Exit status: 0 all came back whole, 1 loss, wrong data or a suspect, 2 could not do "
    "it.\n";

static int answer_echoes(const struct settings *settings, const struct ends *ends)
{
    struct ubt_completion none;
    struct ubt_error error;
    announce_listener(settings->ends.source.json, ends->from_name);
    while (!interrupted())
        if (ubt_poll(ends->device, &none, 1, ubt_now(ends->device) + 100 * NS_PER_MS, &error) < 0)
            return fail_with(&error);
    return EXIT_FINE;
}

static const char *find_misuse(enum ubt_datapath datapath, bool has_target, bool all, bool hops,
                               bool listens)
{
    if (all + hops + listens > 1)
        return "--all, --hops and --listen exclude each other";
    if (hops && datapath != UBT_DATAPATH_FABRIC)
        return "--hops needs management packets, which only soft-ub lets a program send";
    if (listens && (datapath == UBT_DATAPATH_FABRIC || datapath == UBT_DATAPATH_NONE))
        return "--listen is for -S uboe:IP and -S hw; soft-ub's nodes answer by themselves";
    if (all || listens)
        return has_target ? "--all and --listen take no TARGET" : NULL;
    return has_target || datapath == UBT_DATAPATH_NONE ? NULL : "expected TARGET";
}

static const char *find_misuse_of_all(const struct settings *settings, bool all)
{
    if (!all && (settings->quick || settings->expect || settings->csv))
        return "--quick, --expect and --csv are for --all";
    const char *source = source_name(&settings->ends.source);
    bool is_file = ubt_datapath_of(source) == UBT_DATAPATH_NONE;
    if (all && is_file && !ubt_is_ping_results(source))
        return "--all is for -S hw, -S uboe, soft-ub, and MindCluster's ping_result_*.csv or a "
               "folder of them";
    if (all && is_file && settings->quick)
        return "--quick is for pings that are sent, and not for a file";
    if (settings->csv && settings->ends.source.json)
        return "--csv and --json exclude each other";
    if (all && settings->count > UBT_MOST_PAIR_ECHOES)
        return "with --all, --count is for each pair, and 100000 at most";
    return NULL;
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .ends.asks_for_echo = true, .size = USUAL_SIZE, .interval_ns = -1, .timeout_ns = NS_PER_S};
    bool all = false, hops = false, listens = false;
    struct source_option_table common = source_options(&settings.ends.source);
    struct source_option_table device = device_options(&settings.ends);
    const struct cli_option options[] = {
        {"count", 'c', "N", "stop after this many echoes", .number = &settings.count, .least = 1},
        {"interval", 'i', "SECONDS", "the time between two echoes (1)",
         .duration = &settings.interval_ns},
        {"size", 's', "BYTES", "the size of the payload (56)", .size = &settings.size, .least = 1,
         .most = UBT_LARGEST_ECHO},
        {"timeout", 'W', "SECONDS", "how long to wait for each reply (1)",
         .duration = &settings.timeout_ns, .least = 1},
        {"deadline", 'w', "SECONDS", "stop after this long", .duration = &settings.deadline_ns,
         .least = 1},
        {"quiet", 'q', NULL, "print only the summary", .flag = &settings.quiet},
        {"flood", 'f', NULL, "send as soon as a reply is in, and print a dot for each one lost",
         .flag = &settings.flood},
        {"hops", 0, NULL, "probe each node on the way to the target", .flag = &hops},
        {"listen", 0, NULL, "answer the echo", .flag = &listens},
        {0},
    };
    const struct cli_option all_options[] = {
        {"all", 0, NULL,
         "ping all pairs of a launcher's ranks or of soft-ub, and name the suspects", .flag = &all},
        {"quick", 0, NULL, "only one round of pairs", .flag = &settings.quick},
        {"expect", 0, "PLAN", "the cabling, by which links and switches can be named as suspects",
         .text = &settings.expect, .file = CLI_SOURCE},
        {"csv", 0, NULL, "print the pairs as CSV", .flag = &settings.csv},
        {0},
    };
    const struct cli_command program = {"ubping",
                                        "[TARGET]",
                                        "Measure round trips and loss over UnifiedBus.",
                                        examples,
                                        0,
                                        1,
                                        .groups = {{"Options", options},
                                                   {"All pairs", all_options},
                                                   {"Device options", device.rows},
                                                   {"Common options", common.rows}}};
    struct cli_operands operands;
    if (!cli_parse(&program, argc, argv, &operands))
        return finish_stdout(operands.status, EXIT_TROUBLE);
    if (settings.ends.lists_devices)
        return finish_stdout(list_devices(&settings.ends), EXIT_TROUBLE);
    const char *target = operands.count ? operands.values[0] : NULL;
    enum ubt_datapath datapath = ubt_datapath_of(source_name(&settings.ends.source));
    const char *misuse = find_misuse(datapath, target, all, hops, listens);
    if (!misuse)
        misuse = find_misuse_of_all(&settings, all);
    if (misuse)
        return cli_misuse(program.name, "%s", misuse);
    if (settings.interval_ns < 0)
        settings.interval_ns = settings.flood ? 0 : NS_PER_S;

    if (all && datapath == UBT_DATAPATH_NONE)
        return finish_stdout(judge_ping_results(&settings, source_name(&settings.ends.source)),
                             EXIT_TROUBLE);
    if (all && datapath != UBT_DATAPATH_FABRIC)
        return ping_all_ranks(&settings);

    struct ends ends = {0};
    int status = EXIT_TROUBLE;
    if (datapath == UBT_DATAPATH_NONE) {
        status = ping_in_capture(&settings, &ends, target);
    } else if (datapath == UBT_DATAPATH_URMA && target &&
               open_npus(&ends, &settings.ends, target)) {
        catch_interrupts();
        status = ping_from_npus(&settings, &ends, target);
    } else if (open_ends(&ends, &settings.ends, target)) {
        catch_interrupts();
        if (listens)
            status = answer_echoes(&settings, &ends);
        else if (all)
            status = ping_all_endpoints(&settings, &ends);
        else if (hops)
            status = ping_hops(&settings, &ends);
        else
            status = ping_target(&settings, &ends);
    }
    close_ends(&ends);
    return finish_stdout(status, EXIT_TROUBLE);
}
