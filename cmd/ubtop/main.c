/* ubtop: a fabric's counters, live. */
#include "base/util.h"
#include "ubtop/batch.h"
#include "ubtop/screen.h"

#include <locale.h>
#include <malloc.h>
#include <unistd.h>

enum { TEXT_ROWS = 20, KEPT_HEAP = 1 << 30 };

static const char examples[] =
    "On the screen, ? lists the keys and q quits.\n"
    "\n"
    "Examples:\n"
    "  ubtop -S soft\n"
    "  ubtop -S run.pcap                    replay a capture\n"
    "  ubtop --json --count 10 --top 5 --sort ber\n"
    "\n"
    "Exit status: 0 fine, whatever the fabric's health; 2 could not do it.\n";

int main(int argc, char **argv)
{
    struct sampler sampler = {0};
    struct model model = {0};
    struct screen screen = {&model, .wishes.pace = {NS_PER_S, 0, 1}};
    struct pace *pace = &screen.wishes.pace;
    bool batch = false, stuck = false;
    uint64_t count = 0, top = UINT64_MAX;
    const char *search = "";
    struct source_option_table common = source_options(&sampler.settings);
    const struct cli_option options[] = {
        {"interval", 'i', "SECONDS", "the time between refreshes (1)",
         .duration = &pace->interval_ns, .least = 1},
        {"sort", 0, "BY", "the order of the ports", .choice = &model.order,
         .choices = order_names()},
        {"search", 0, "TEXT", "only ports with this in their name, or those of a host list",
         .text = &search},
        {"state", 0, "FILE", "keep the history in this file, which health and metrics may share",
         .text = &sampler.state, .file = CLI_OUTPUT},
        {"speed", 0, "X",
         "replay a capture at this many times its own speed; by default a short one is slowed down",
         .real = &pace->speed},
        {"monochrome", 0, NULL, "no colour, as with NO_COLOR", .flag = &screen.monochrome},
        {"ascii", 0, NULL, "no block characters", .flag = &screen.ascii},
        {"batch", 'b', NULL, "print each refresh as text; so it does when there is no terminal",
         .flag = &batch},
        {"count", 'n', "N", "print this many refreshes", .number = &count, .least = 1},
        {"top", 0, "N", "print this many ports: 20 as text, and all as JSON or with 0",
         .number = &top},
        {0},
    };
    const struct cli_command program = {
        "ubtop", NULL, "Watch a UnifiedBus fabric's ports: traffic, errors and health.", examples,
        .groups = {{"Options", options}, {"Common options", common.rows}}};
    struct cli_operands operands;
    if (!cli_parse(&program, argc, argv, &operands))
        return finish_stdout(operands.status, EXIT_TROUBLE);

    if (g_strcmp0(sampler.state, "-") == 0) {
        complain("a state is read again, so it must be a file");
        return EXIT_TROUBLE;
    }

    /* Each refresh frees about as much as the next one needs. */
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP / 32);
    mallopt(M_ARENA_MAX, 1);
    setlocale(LC_CTYPE, "");
    catch_interrupts();
    batch |= sampler.settings.json || count || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO);
    screen.source = source_name(&sampler.settings);
    screen.ascii |= !g_get_charset(NULL);
    screen.monochrome |= !wants_colour(stdout);
    model.search = g_string_new(search);
    begin_model(&model, !batch);
    int status = batch ? run_batch(&model, &sampler, *pace, count,
                                   top != UINT64_MAX       ? top
                                   : sampler.settings.json ? 0
                                                           : TEXT_ROWS)
                       : run_screen(&screen, &sampler, &stuck);
    status = finish_stdout(status, EXIT_TROUBLE);
    if (stuck)
        _exit(status);
    end_model(&model);
    close_sampler(&sampler);
    g_string_free(model.search, true);
    return status;
}
