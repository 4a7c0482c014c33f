/* soft-ub: runs a software fabric, and gives it faults and load. */
#include <ubtools/soft.h>

#include "soft-ub/soft-ub.h"

#include <signal.h>

bool parse(struct context *context, const struct cli_option *options, const char *epilogue,
           int argc, char **argv)
{
    const struct cli_option common[] = {
        {"socket", 0, "PATH", "the daemon's socket, if not soft-ub.sock in XDG_RUNTIME_DIR",
         .text = &context->socket, .file = CLI_OUTPUT},
        {"json", 0, NULL, "print JSON", .flag = &context->json},
        {0},
    };
    struct cli_command details = {.epilogue = epilogue,
                                  .groups = {{"Options", options ? options : common},
                                             {"Common options", options ? common : NULL}}};
    return parse_command("soft-ub", context->command, details, argc, argv, &context->operands);
}

struct ubt_source *connect_to_daemon(struct context *context, const char *from)
{
    const char *usual = getenv("UBTOOLS_SOURCE");
    g_autofree char *name =
        context->socket
            ? g_strconcat("soft@", context->socket, NULL)
            : g_strdup(usual && ubt_parse_source_name(usual).kind == UBT_SOURCE_DAEMON ? usual
                                                                                       : "soft");
    struct ubt_source *source =
        ubt_source_open(name, &(struct ubt_source_options){from}, &context->error);
    if (!source)
        fail_with(&context->error);
    return source;
}

static void announce(const struct context *context, struct ubt_soft_summary summary)
{
    if (!context->json) {
        complain("the fabric is ready (nodes: %zu, links: %zu); try 'ubtools -S soft%s%s list'",
                 summary.nodes, summary.links, context->socket ? "@" : "",
                 context->socket ? context->socket : "");
        return;
    }
    json_object *line = json_object_new_object();
    put_bool(line, "simulated", true);
    put_count(line, "nodes", summary.nodes);
    put_count(line, "links", summary.links);
    put_foreign_text(line, "socket", summary.socket);
    print_json_line(line);
    fflush(stdout);
}

static int run_daemon(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct ubt_soft_options settings = {0};
    uint64_t virtual_lanes = 0;
    const struct cli_option options[] = {
        {"capture", 0, "FILE", "record the packets that tools send into the fabric and get back",
         .text = &settings.capture, .file = CLI_OUTPUT},
        {"columns", 0, "LIST", "which column of the plan is which: node=A,port=B,...",
         .text = &settings.columns},
        {"seed", 0, "N", "the seed of all that is left to chance", .number = &settings.seed},
        {"ns3-routes", 0, NULL, "follow the routing_table.csv of an ns-3-ub case folder",
         .flag = &settings.ns3_routes},
        {"optical", 0, NULL, "give every link optical modules", .flag = &settings.all_optical},
        {"routing", 0, "KIND", "with all-paths, sprayed packets take longer paths too",
         .choice = &settings.routing, .choices = ubt_soft_routing_names()},
        {"virtual-lanes", 0, "N", "that all-paths uses (2); on one it can deadlock",
         .number = &virtual_lanes, .least = 1, .most = 2},
        {0},
    };
    if (!parse(
            context, options,
            "A TOPOLOGY is a cabling CSV (node, port, node, port, width, rate), an Ascend topology "
            "file, the listing of 'ubsectl display topo -t cpu', an ns-3-ub case folder, or one "
            "of:\n"
            "  mesh:AxB[x...]      torus:AxB[x...]      ubmesh:rack, ubmesh:pod, ubmesh:superpod\n"
            "  clos:leaves=L,spines=S,hosts=H[,links=K]\n"
            "  rail:servers=N,gpus=G,per-leaf=H,spines=S[,planes=P][,links=K]\n"
            "  zcube:n=N,levels=K      dragonfly:groups=G,switches=A,hosts=H\n"
            "  bcube:n=N,levels=K      fattree:k=K[,pods=P]      atlas:950\n"
            "  layers:SIZE[,SIZE...]+RULE[+RULE...], as in ubtools(7)\n\n"
            "Example:\n  soft-ub run ubmesh:rack &\n",
            argc, argv))
        return context->operands.status;
    settings.topology = context->operands.values[0];
    settings.socket = context->socket;
    settings.virtual_lanes = (unsigned)virtual_lanes;
    catch_interrupts();
    struct ubt_soft_daemon *daemon = ubt_soft_start(&settings, &context->error);
    if (!daemon)
        return fail_with(&context->error);
    signal(SIGPIPE, SIG_IGN);
    announce(context, ubt_soft_summary(daemon));
    int status = 0;
    while (!interrupted() && (status = ubt_soft_serve(daemon, &context->error)) == 0)
        continue;
    return ubt_soft_stop(daemon, status ? NULL : &context->error) == 0 && status == 0
               ? EXIT_FINE
               : fail_with(&context->error);
}

static int conclude(const struct context *context, struct ubt_source *source, int result,
                    bool is_modelled)
{
    ubt_source_close(source);
    if (result < 0)
        return fail_with(&context->error);
    if (context->json) {
        json_object *line = json_object_new_object();
        put_bool(line, "simulated", true);
        if (is_modelled)
            put_bool(line, "modelled", true);
        put_bool(line, "done", true);
        print_json_line(line);
    }
    return EXIT_FINE;
}

static int run_fault(void *data, int argc, char **argv)
{
    struct context *context = data;
    if (!parse(
            context, NULL,
            "Faults of a port's link, in both directions:\n"
            "  down, up        pull the cable, or plug it in again\n"
            "  stuck           the link trains, but carries nothing\n"
            "  flap=SECONDS    it goes down briefly once in each such period\n"
            "  width=N         it has only N lanes\n"
            "  rate=GBPS       a lane has only this rate: 2.578125, 25.78125 or 53.125\n"
            "  ber=X           this bit error rate before FEC\n"
            "  loss=P          it drops this share of its packets\n"
            "  delay=TIME      it takes this much longer\n"
            "  ramp=TIME       ber, loss, delay and light reach their value only after this long\n"
            "  error=FLAG      this port records that error, such as dl_retry_error\n"
            "  swap=PORT       exchange the cables of the two ports\n"
            "  clear           undo all of these, and leave the counters\n"
            "Faults of one port's optics, on a link that has modules; clear undoes them too:\n"
            "  rx-power=DBM    it receives this much light; the link is down from -14 on\n"
            "  tx-power=DBM    it sends this much\n"
            "  module=KIND     laser (of its last lane), receiver (noisy), hot or dead\n"
            "Faults of a node:\n"
            "  dead, up        switch it off, or on again\n"
            "  silent          it forwards, but answers no management\n"
            "  route=NODE:N    it sends what is for NODE out of its port N, or drops it for "
            "NODE:none\n"
            "  error=FLAG      the device records that error\n"
            "  firmware=TEXT   it has another firmware version\n"
            "  guid=NODE       it has the GUID of another node\n"
            "  clear           undo all of these\n\n"
            "Examples:\n  soft-ub fault npu3:2 width=1\n  soft-ub fault lrs4 dead\n"
            "  soft-ub fault 'npu[0-7]:2' down\n",
            argc, argv))
        return context->operands.status;
    struct ubt_source *source = connect_to_daemon(context, NULL);
    char **words = context->operands.values;
    return source ? conclude(context, source,
                             ubt_soft_fault(source, words[0], words + 1, &context->error), false)
                  : EXIT_TROUBLE;
}

static int run_load(void *data, int argc, char **argv)
{
    struct context *context = data;
    double level = 70;
    const char *target = NULL;
    const struct cli_option options[] = {
        {"level", 0, "PERCENT",
         "how busy the busiest link is (70); above 100 it runs out of credit", .real = &level},
        {"to", 0, "NODES", "the targets of an incast, if not the first node", .text = &target},
        {0},
    };
    if (!parse(context, options,
               "A PATTERN is uniform, all-reduce (a ring), all-to-all, incast or "
               "none.\n\nExample:\n  soft-ub load all-to-all\n",
               argc, argv))
        return context->operands.status;
    struct ubt_source *source = connect_to_daemon(context, NULL);
    if (!source)
        return EXIT_TROUBLE;
    /* A flapping link can make the daemon start over for ever; the load then follows when it can.
     */
    int64_t deadline = g_get_monotonic_time() + 120 * G_USEC_PER_SEC;
    int result = ubt_soft_load(source, context->operands.values[0], level, target, &context->error);
    while (result > 0 && g_get_monotonic_time() < deadline)
        result = ubt_soft_load(source, NULL, 0, NULL, &context->error);
    return conclude(context, source, result, true);
}

static const struct command commands[] = {
    {"run", "TOPOLOGY", "Run a fabric, in the foreground.", 1, 1, run_daemon},
    {"fault", "PORT|NODE FAULT...", "Give a link or a node a fault, or take it away.", 2,
     CLI_ANY_NUMBER, run_fault},
    {"load", "PATTERN", "Make the fabric look busy.", 1, 1, run_load},
    {"mount", "DIR", "Serve a running fabric under DIR, as a Linux host or an Ascend server.", 1, 1,
     run_mount},
    {"exec", "COMMAND [ARGUMENT...]", "Run a URMA program with a software device.", 1,
     CLI_ANY_NUMBER, run_exec},
    {0},
};

static const char examples[] = "Examples:\n"
                               "  soft-ub run ubmesh:rack &\n"
                               "  soft-ub fault npu3:2 width=1\n"
                               "  ubctl -S soft health\n"
                               "\n"
                               "Exit status: 0 fine, 2 could not do it.\n";

int main(int argc, char **argv)
{
    struct context context = {0};
    g_autofree char *epilogue = list_commands(commands, examples);
    const struct cli_option options[] = {
        {"socket", 0, "PATH", "the daemon's socket", .text = &context.socket},
        {"json", 0, NULL, "print JSON", .flag = &context.json},
        {0},
    };
    const struct cli_command program = {
        .name = "soft-ub",
        .operands = "COMMAND [ARGUMENT...]",
        .summary = "A UnifiedBus fabric in software, for trying tools and rehearsing faults.",
        .epilogue = epilogue,
        .least_operands = 1,
        .most_operands = CLI_ANY_NUMBER,
        .stops_at_operand = true,
        .groups = {{"Options", options}},
        .commands = commands,
    };
    struct cli_operands operands;
    if (!cli_parse(&program, argc, argv, &operands))
        return finish_stdout(operands.status, EXIT_TROUBLE);
    context.command = find_command(program.name, commands, &operands);
    return finish_stdout(context.command
                             ? context.command->run(&context, operands.count, operands.values)
                             : EXIT_TROUBLE,
                         EXIT_TROUBLE);
}
