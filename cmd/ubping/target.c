/* Pinging one target: by the echo, or a switch by probes. */
#include <ubtools/probe.h>
#include <ubtools/trace.h>

#include "base/names.h"
#include "base/util.h"
#include "common/reach.h"
#include "ubping/ubping.h"

#include <inttypes.h>

#define FLOOD_GAP_NS (10 * NS_PER_MS)
#define LONGEST_WAIT_NS (100 * NS_PER_MS)

struct run {
    const struct settings *settings;
    const struct ends *ends;
    struct tally *tally;
    char *name;
    int64_t next_ns, end_ns; /* by the real clock */
};

static void on_fate(void *context, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    const struct run *run = context;
    count_fate(run->tally, fate, rtt_ns);
    print_fate(run->settings, run->name, number, fate, rtt_ns);
}

static bool has_more(const struct run *run, int64_t now)
{
    return !interrupted() && !ferror(stdout) && now < run->end_ns &&
           (!run->settings->count || run->tally->sent < run->settings->count);
}

/* A run that has fallen behind does not send a burst to catch up. */
static void plan_next(struct run *run, int64_t now)
{
    int64_t gap = run->settings->interval_ns;
    run->next_ns = !gap ? now + FLOOD_GAP_NS : MAX(run->next_ns + gap, now + gap / 2);
}

static bool run_echo(struct run *run, struct ubt_echo *echo, struct ubt_error *error)
{
    bool simulated = run->ends->source;
    for (int64_t now;
         now = clock_ns(CLOCK_MONOTONIC), has_more(run, now) || ubt_echo_is_waiting(echo);) {
        bool is_due =
            now >= run->next_ns || (!run->settings->interval_ns && !ubt_echo_is_waiting(echo));
        if (has_more(run, now) && is_due && ubt_echo_has_room(echo)) {
            plan_next(run, now);
            if (ubt_echo_send(echo, error) < 0)
                return false;
            run->tally->sent++;
        }
        int64_t wait = has_more(run, now) && ubt_echo_has_room(echo)
                           ? MIN(MAX(MIN(run->next_ns, run->end_ns) - now, 0), LONGEST_WAIT_NS)
                           : LONGEST_WAIT_NS;
        /* A simulated clock leaps to the reply, and keeps up with the real one in between. */
        if (simulated && !ubt_echo_is_waiting(echo))
            pause_for(wait);
        do {
            bool leaps = simulated && ubt_echo_is_waiting(echo);
            if (ubt_echo_wait(echo, leaps ? run->settings->timeout_ns : wait, error) < 0)
                return false;
        } while (simulated && ubt_echo_is_waiting(echo));
    }
    return true;
}

/* Without a path, nothing can answer. */
static bool run_probes(struct run *run, const struct ubt_path *path, struct ubt_error *error)
{
    while (has_more(run, clock_ns(CLOCK_MONOTONIC))) {
        int64_t rtt = -1;
        if (path && ubt_probe_path(run->ends->source, path->ports, path->hops, &rtt, 1, error) < 0)
            return false;
        enum ubt_echo_fate fate = UBT_ECHO_ANSWERED;
        if (rtt < 0)
            fate = UBT_ECHO_LOST;
        else if (rtt > run->settings->timeout_ns)
            fate = UBT_ECHO_LATE;
        on_fate(run, ++run->tally->sent, fate, rtt);
        int64_t now = clock_ns(CLOCK_MONOTONIC);
        plan_next(run, now);
        if (has_more(run, now) && (run->settings->interval_ns || !path))
            pause_for(MIN(run->next_ns, run->end_ns) - now);
    }
    return true;
}

static bool probe_target(struct run *run, struct ubt_error *error)
{
    const struct ends *ends = run->ends;
    struct ubt_trace trace = {0};
    bool done = (!ends->to || ubt_trace(ends->source, ends->fabric, ends->from, ends->to, 1, &trace,
                                        error) == 0) &&
                run_probes(run, trace.arriving > 0 ? &trace.paths[trace.count - 1] : NULL, error);
    ubt_trace_free(&trace);
    return done;
}

static void explain_silence(const struct settings *settings, const struct ends *ends)
{
    if (ubt_device_facts(ends->device)->echo_responder.family)
        complain("nothing answered: the peer is unreachable, or its kernel has no responder");
    else if (ends->datapath == UBT_DATAPATH_URMA)
        complain("nothing answered: the peer is unreachable, or its kernel has no responder, or "
                 "this is not its main primary EID, which this host's kernel does not know");
    else if (ends->datapath == UBT_DATAPATH_UDP && settings->size > SMALL_MTU &&
             echo_returns(ends->device, &ends->peer, SMALL_ECHO))
        complain("nothing answered, but a small echo does: the path probably drops large packets");
    else if (ends->datapath == UBT_DATAPATH_UDP)
        complain("nothing answered: the peer is unreachable, or runs neither 'ubping --listen' nor "
                 "'ubperf --listen', or UDP port %" PRIu64 " is filtered",
                 settings->ends.port ? settings->ends.port : UBT_UDP_PORT);
    else
        complain(ends->to ? "nothing answered; 'ubping --hops' shows how far packets get"
                          : "enumeration does not reach the target either; try 'ubtools health'");
}

int ping_target(const struct settings *settings, const struct ends *ends)
{
    g_autofree struct tally *tally = g_new0(struct tally, 1);
    g_autofree char *name = printable(ends->to_name);
    g_autofree char *from = printable(ends->from_name);
    struct run run = {settings, ends, tally, name};
    struct ubt_echo_options options = {.local = ends->local,
                                       .peer = ends->peer,
                                       .size = (uint32_t)settings->size,
                                       .timeout_ns = settings->timeout_ns,
                                       .on_fate = on_fate,
                                       .context = &run};
    struct ubt_error error;
    bool by_probes =
        ends->source && (!ends->to || (ubt_is_switch(ends->to) && ends->to != ends->from));
    bool json = settings->ends.source.json;
    struct ubt_echo *echo = by_probes ? NULL : ubt_echo_open(ends->device, &options, &error);
    bool done = by_probes || echo;
    if (done && !json && by_probes)
        printf("UBPING %s from %s: management queries, whose times include the node's answering\n",
               name, from);
    else if (done && !json)
        printf("UBPING %s from %s: %" PRIu64 " bytes%s\n", name, from, settings->size,
               ends->datapath == UBT_DATAPATH_URMA ? "; times include the remote kernel's work"
                                                   : "");
    if (done && !json && ubt_device_facts(ends->device)->echo_responder.family)
        printf("It answers at its main primary EID, %s\n", address_text(&ends->peer).text);
    run.next_ns = clock_ns(CLOCK_MONOTONIC);
    run.end_ns = settings->deadline_ns ? run.next_ns + settings->deadline_ns : INT64_MAX;
    done = done && (by_probes ? probe_target(&run, &error) : run_echo(&run, echo, &error));
    bool has_failed_work = echo && ubt_echo_has_failed(echo);
    ubt_echo_close(echo);
    if (tally->sent && !json && !settings->quiet)
        putchar('\n');
    if (tally->sent)
        print_summary(settings, ends, tally, by_probes ? "probe" : "echo",
                      done ? NULL : error.message);
    if (!done)
        fail_with(&error);
    if (tally->sent && !tally->received && !tally->late && !tally->corrupted &&
        (done || has_failed_work))
        explain_silence(settings, ends);
    if (!done && !has_failed_work)
        return EXIT_TROUBLE;
    return done && is_flawless(tally) ? EXIT_FINE : EXIT_AT_FAULT;
}
