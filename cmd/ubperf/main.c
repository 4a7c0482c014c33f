/* ubperf: bandwidth and latency. */
#include <ubtools/collectives.h>
#include <ubtools/parse.h>

#include "base/util.h"
#include "ubperf/baseline.h"
#include "ubperf/modelled.h"
#include "ubperf/pattern.h"
#include "ubperf/side.h"
#include "ubperf/ubperf.h"

#include <sched.h>

enum { USUAL_DEPTH = 128, MOST_OPEN_BYTES = 16 << 20, LONGEST_WARMUP = 256, UNSET = 99 };

static const char examples[] =
    "A TARGET is a node of soft-ub, or the host at which 'ubperf --listen' runs.\n"
    "\n"
    "Examples:\n"
    "  ubperf -S soft:ubmesh:rack --from npu0 npu9\n"
    "  ubperf -S uboe:192.0.2.1 --listen       and on another host:\n"
    "  ubperf -S uboe 192.0.2.1 --op send --latency --histogram\n"
    "  ubperf -S hw 192.0.2.1 -s 1K:1M --verify --min-bandwidth 100Gb/s\n"
    "  mpirun -H a,b,c ubperf -S hw --pattern all-reduce -s 1M:1G\n"
    "  ubperf -S soft:mesh:8x8 --pattern all-reduce     modelled; also for a snapshot\n"
    "  ubperf -S run.pcap                      goodput by flow\n"
    "\n"
    "Exit status: 0 fine, 1 a limit missed, a regression, a suspect, wrong or lost data, or work\n"
    "that failed, 2 could not do it.\n";

struct test test_of_size(const struct settings *settings, uint64_t size)
{
    struct test test = settings->test;
    test.size = size;
    test.key = (uint64_t)g_random_int() << 32;
    if (!test.depth)
        test.depth = test.latency ? 1 : CLAMP(MOST_OPEN_BYTES / size / test.flows, 2, USUAL_DEPTH);
    if (test.warmup_ns < 0) {
        test.warmup_count = MIN(test.count, LONGEST_WARMUP);
        test.warmup_ns = test.count ? 0 : MIN(test.duration_ns / 10, NS_PER_S);
    }
    return test;
}

static bool parse_sizes(struct settings *settings, const char *text)
{
    uint64_t largest = is_collective(settings->pattern) ? UBT_LARGEST_COLLECTIVE : LARGEST_MESSAGE;
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) bounds = g_strsplit(*item, ":", 2);
        uint64_t size, last;
        if (!*bounds || !ubt_parse_size(bounds[0], &size) ||
            !ubt_parse_size(bounds[bounds[1] != NULL], &last) || !size || size > last ||
            last > largest)
            return false;
        for (; size <= last; size *= 2) {
            if (settings->size_count == MOST_SIZES)
                return false;
            settings->sizes[settings->size_count++] = size;
        }
    }
    return settings->size_count;
}

static uint64_t default_size(const struct test *test)
{
    if (test->op == UBT_FETCH_ADD)
        return sizeof(uint64_t);
    if (test->latency)
        return 64;
    /* Without RTP a send is one packet, and this fits any MTU. */
    return test->op == UBT_SEND && test->transport != UBT_RTP ? 1024 : 65536;
}

/* Fills in what was left to defaults. */
static const char *complete_settings(struct settings *settings, const char *sizes)
{
    struct test *test = &settings->test;
    settings->chose_transport = test->transport != UNSET;
    settings->chose_time = test->duration_ns != 0;
    settings->chose_mode = test->mode != UNSET;
    if (test->transport == UNSET)
        test->transport = test->mode == UBT_UM ? UBT_UTP : UBT_RTP;
    if (test->mode == UNSET)
        test->mode = test->transport == UBT_UTP ? UBT_UM : UBT_RM;
    if (!test->count && !test->duration_ns)
        test->duration_ns = NS_PER_S;
    if (test->op == UBT_FETCH_ADD && sizes && strcmp(sizes, "8") != 0) {
        complain("an atomic operation has 8 bytes, whatever --size says");
        sizes = NULL;
    }
    settings->chose_sizes = sizes != NULL;
    if (!sizes && is_collective(settings->pattern))
        settings->sizes[settings->size_count++] = UBT_USUAL_COLLECTIVE_BYTES;
    else if (!sizes)
        settings->sizes[settings->size_count++] = default_size(test);
    else if (!parse_sizes(settings, sizes))
        return is_collective(settings->pattern)
                   ? "--size wants up to 64 sizes from 1 to 16G, such as 32M, 8,1K or 1M:1G"
                   : "--size wants up to 64 sizes from 1 to 256M, such as 4096, 64,1K or 64:1M";
    if (settings->csv && settings->ends.source.json)
        return "--csv and --json exclude each other";
    if (test->offload && ubt_datapath_of(source_name(&settings->ends.source)) != UBT_DATAPATH_UDP)
        return "--offload is for -S uboe";
    if (settings->percentile > 100)
        return "--percentile is 100 at most";
    if (!isnan(settings->tolerance_percent) && !settings->baselines->len)
        return "--tolerance needs --baseline";
    if (settings->tolerance_percent < 0 || settings->tolerance_percent >= 100)
        return "--tolerance is a percentage from 0 to below 100";
    if (find_pattern_flaw(settings))
        return find_pattern_flaw(settings);
    for (size_t i = 0; i < settings->size_count && !is_collective(settings->pattern); i++) {
        struct test each = test_of_size(settings, settings->sizes[i]);
        if (find_flaw(&each))
            return find_flaw(&each);
        if (memory_needed(&each, true) + memory_needed(&each, false) > MOST_OWN_MEMORY)
            return "the test would need more than 8 GiB of memory; lower --size, --depth or "
                   "--flows";
    }
    return NULL;
}

int fit_to_device(struct settings *settings, const struct ubt_device *device,
                  struct ubt_error *error)
{
    const struct ubt_device_facts *facts = ubt_device_facts(device);
    struct test *test = &settings->test;
    if (!settings->chose_transport && !facts->has_transport[test->transport])
        test->transport = UBT_CTP;
    if (!settings->chose_mode && test->mode == UBT_RM && !facts->has_mode[UBT_RM])
        test->mode = UBT_RC;
    if (!settings->chose_sizes)
        settings->sizes[0] =
            MIN(default_size(test), ubt_largest_work(device, test->op, test->transport));
    for (size_t i = 0; i < settings->size_count; i++) {
        struct test each = test_of_size(settings, settings->sizes[i]);
        if (check_device(device, &each, error) < 0)
            return -1;
    }
    if (test->spray && !facts->is_bonding)
        complain("--spray has no effect: %s is no bonding device, and chooses its own paths",
                 facts->name);
    return 0;
}

static bool pin(uint64_t cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) == 0)
        return true;
    complain("--cpu: this process may not run on CPU %u", (unsigned)cpu);
    return false;
}

static int listen_for_clients(struct settings *settings, struct ends *ends, const char *host)
{
    const char *name = source_name(&settings->ends.source);
    g_autofree char *with_host = g_strconcat("uboe:", host, NULL);
    struct end_settings own = settings->ends;
    struct ubt_address address;
    bool by_udp = ubt_datapath_of(name) == UBT_DATAPATH_UDP;
    if (by_udp && strchr(name, ':') && *host && strcmp(name, with_host) != 0)
        return cli_misuse("ubperf", "with -S uboe:IP, the listener is at that address");
    if (!*host && !(by_udp && strchr(name, ':')))
        return cli_misuse("ubperf",
                          "a listener needs an address: -S uboe:IP --listen, or -S hw --listen=IP");
    own.source.name = by_udp && *host ? with_host : name;
    if (!open_ends(ends, &own, NULL) || (!by_udp && !resolve_host(host, UBT_NO_ADDRESS, &address)))
        return EXIT_TROUBLE;
    catch_interrupts();
    return run_server(settings, ends, by_udp ? &ends->local : &address);
}

static int run(struct settings *settings, struct ends *ends, const char *target, const char *listen)
{
    enum ubt_datapath datapath = ubt_datapath_of(source_name(&settings->ends.source));
    if (settings->ends.lists_devices)
        return list_devices(&settings->ends);
    if (settings->pattern && (target || listen))
        return cli_misuse("ubperf", "--pattern takes no TARGET and needs no --listen");
    if (is_modelled(settings))
        return run_modelled(settings);
    if (settings->baselines->len && (listen || datapath == UBT_DATAPATH_NONE))
        return cli_misuse("ubperf", "--baseline is for a test, not for a listener or a capture");
    if (settings->pattern)
        return run_pattern(settings);
    if (listen && (target || datapath == UBT_DATAPATH_FABRIC || datapath == UBT_DATAPATH_NONE))
        return cli_misuse(
            "ubperf", target ? "--listen takes no TARGET; write --listen=IP"
                             : "--listen is for -S uboe:IP and -S hw; soft-ub needs no listener");
    if (listen)
        return listen_for_clients(settings, ends, listen);
    if (datapath == UBT_DATAPATH_NONE)
        return measure_capture(settings, ends, target);
    if (!target)
        return cli_misuse("ubperf", "expected TARGET");
    struct ubt_error error;
    if (read_baseline(settings, &error) < 0)
        return fail_with(&error);
    if (!open_ends(ends, &settings->ends, target))
        return EXIT_TROUBLE;
    if (ends->source && (ends->to == ends->from || ubt_is_switch(ends->from) ||
                         (ends->to && ubt_is_switch(ends->to)))) {
        complain(ends->to == ends->from
                     ? "the target is the node that we are at; choose another with --from"
                     : "a switch has no memory to test; ubping can probe it");
        return EXIT_TROUBLE;
    }
    if (datapath == UBT_DATAPATH_URMA && fit_to_device(settings, ends->device, &error) < 0)
        return fail_with(&error);
    catch_interrupts();
    return run_client(settings, ends);
}

static struct source_option_table pattern_options(struct settings *settings)
{
    return (struct source_option_table){{
        {"pattern", 0, "PATTERN", "what the ranks send each other", .choice = &settings->pattern,
         .choices = pattern_names()},
        {"quick", 0, NULL, "only one round of pairs", .flag = &settings->quick},
        {"nodes", 0, "HOSTLIST", "on soft-ub or a snapshot, the ranks (all endpoints but spares)",
         .text = &settings->nodes},
        {"rings", 0, "N", "there, use at most so many rings, each through all ranks",
         .number = &settings->rings, .least = 1, .most = UBT_MAX_NODE_PORTS},
        {"expect", 0, "PLAN", "the cabling, by which links and switches can be named as suspects",
         .text = &settings->expect, .file = CLI_SOURCE},
    }};
}

int main(int argc, char **argv)
{
    static const struct ubt_value_name repairs[] = {{false, "selective"}, {true, "go-back-n"}, {0}};
    g_autoptr(GPtrArray) baselines = g_ptr_array_new();
    struct settings settings = {
        .test = {.transport = UNSET, .mode = UNSET, .flows = 1, .warmup_ns = -1},
        .percentile = 100,
        .baselines = baselines,
        .tolerance_percent = NAN,
        .most_memory = 1 << 30,
        .longest_test_ns = 3600 * NS_PER_S};
    struct test *test = &settings.test;
    const char *sizes = NULL, *rate = NULL, *listen = NULL;
    uint64_t cpu = UINT64_MAX;
    const struct cli_option test_options[] = {
        {"op", 0, "OP", "the operation (write)", .choice = &test->op, .choices = op_names()},
        {"latency", 'l', NULL, "one operation at a time; a send is answered by a send",
         .flag = &test->latency},
        {"size", 's', "BYTES",
         "each operation's size (64K, or 64 with --latency); A,B is a list, and A:B doubles",
         .text = &sizes},
        {"time", 't', "SECONDS", "measure each size for this long (1)",
         .duration = &test->duration_ns, .least = 1},
        {"count", 'n', "N", "measure this many operations for each size and flow",
         .number = &test->count, .least = 1, .most = UINT64_C(1) << 47},
        {"warmup", 0, "SECONDS", "run this long before measuring (a tenth of the time)",
         .duration = &test->warmup_ns},
        {"depth", 0, "N", "operations open at once (up to 128)", .number = &test->depth, .least = 1,
         .most = UBT_MOST_DEPTH},
        {"flows", 0, "N", "queue pairs, each with its own path and thread (1)",
         .number = &test->flows, .least = 1, .most = MOST_FLOWS},
        {"both-directions", 'b', NULL, "the target does the same in return; bandwidths add up",
         .flag = &test->both_directions},
        {"load", 0, NULL, "run 64 KiB writes meanwhile, for latency under load",
         .flag = &test->under_load},
        {"rate", 0, "RATE", "the most that a sender offers over all its flows, such as 10Gb/s",
         .text = &rate},
        {"verify", 0, NULL, "check every byte of every operation", .flag = &test->verify},
        {"cpu", 0, "N", "run only on this CPU", .number = &cpu, .most = CPU_SETSIZE - 1},
        {0},
    };
    const struct cli_option transport_options[] = {
        {"transport", 0, "NAME", "the transport (rtp, or ctp if the device has no rtp)",
         .choice = &test->transport, .choices = transport_names()},
        {"mode", 0, "NAME", "URMA's transport mode (rm)", .choice = &test->mode,
         .choices = mode_names()},
        {"mtu", 0, "BYTES", "1024, 4096 or 8192 (4096, or what the path takes)", .size = &test->mtu,
         .least = 1024, .most = 8192},
        {"spray", 0, NULL, "spread each flow's packets over all paths", .flag = &test->spray},
        {"offload", 0, NULL, "with -S uboe, use segmentation offload; packets get a UDP checksum",
         .flag = &test->offload},
        {"retransmit", 0, "HOW", "RTP's way of resending (selective)", .choice = &test->go_back_n,
         .choices = repairs},
        {0},
    };
    const struct cli_option result_options[] = {
        {"interval", 'i', "SECONDS", "print a line this often", .duration = &settings.interval_ns,
         .least = 1},
        {"histogram", 0, NULL, "show how the round trips are spread", .flag = &settings.histogram},
        {"csv", 0, NULL, "print CSV: the results, or with --interval its lines",
         .flag = &settings.csv},
        {"min-bandwidth", 0, "RATE", "exit with 1 below this, such as 350Gb/s",
         .rate = &settings.least_rate},
        {"max-latency", 0, "TIME", "exit with 1 if a round trip took longer, such as 5us",
         .duration = &settings.longest_rtt_ns, .least = 1},
        {"percentile", 0, "P", "hold only this percentile to --max-latency (100)",
         .real = &settings.percentile},
        {"baseline", 0, "FILE",
         "exit with 1 on a regression from this earlier --json; may be repeated",
         .texts = baselines, .file = CLI_INPUT},
        {"tolerance", 0, "PERCENT",
         "a change that is no regression however steady the runs (5; 20 with -S uboe)",
         .real = &settings.tolerance_percent},
        {0},
    };
    const struct cli_option listener_options[] = {
        {"listen", 0, "[IP]", "serve tests and the echo, until stopped", .text = &listen},
        {"max-memory", 0, "BYTES", "the most memory that all clients together may take (1G)",
         .size = &settings.most_memory, .least = 1},
        {"max-time", 0, "SECONDS", "the longest that a client's tests may take together (3600)",
         .duration = &settings.longest_test_ns, .least = 1},
        {"key", 0, "FILE", "admit only clients that give a file with the same key",
         .text = &settings.key_path, .file = CLI_INPUT},
        {0},
    };
    struct source_option_table patterns = pattern_options(&settings);
    struct source_option_table common = source_options(&settings.ends.source);
    struct source_option_table device = device_options(&settings.ends);
    const struct cli_command program = {"ubperf",
                                        "[TARGET]",
                                        "Measure bandwidth and latency over UnifiedBus.",
                                        examples,
                                        0,
                                        1,
                                        .groups = {{"The test", test_options},
                                                   {"Many nodes at once", patterns.rows},
                                                   {"Its transport", transport_options},
                                                   {"Results", result_options},
                                                   {"Listening", listener_options},
                                                   {"Device options", device.rows},
                                                   {"Common options", common.rows}}};
    struct cli_operands operands;
    if (!cli_parse(&program, argc, argv, &operands))
        return finish_stdout(operands.status, EXIT_TROUBLE);
    if (rate && !parse_offered_rate(rate, &test->rate))
        return cli_misuse(program.name,
                          "--rate wants a rate from 1kb/s up, such as 500M or 10Gb/s");
    const char *misuse = complete_settings(&settings, sizes);
    if (misuse)
        return cli_misuse(program.name, "%s", misuse);
    if (cpu != UINT64_MAX && !pin(cpu))
        return EXIT_TROUBLE;
    struct ends ends = {0};
    int status = run(&settings, &ends, operands.count ? operands.values[0] : NULL, listen);
    close_ends(&ends);
    free_baseline(settings.baseline);
    return finish_stdout(status, EXIT_TROUBLE);
}
