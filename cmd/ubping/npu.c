/* Pinging from an NPU, which sends the packets by itself. */
#include <ubtools/ping.h>

#include "base/names.h"
#include "base/util.h"
#include "ubping/ubping.h"

#include <unistd.h>

/* Replies come only when a run is over, so runs are short while somebody watches. */
#define WATCHED_RUN_NS NS_PER_S
#define LONGEST_RUN_NS (30 * NS_PER_S)

enum { ENDLESS_RUN_PINGS = 10 };

static void count_device(void *count, const char *device, uint32_t eid_index,
                         const struct ubt_address *eid)
{
    (void)device, (void)eid_index, (void)eid;
    ++*(size_t *)count;
}

static bool has_npus(const struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++)
        if (ubt_can_ping_from(fabric->nodes[i]))
            return true;
    return false;
}

bool open_npus(struct ends *ends, const struct end_settings *settings, const char *target)
{
    struct ubt_source_options options = settings->source.options;
    options.is_cancelled = interrupted;
    if (settings->device)
        return false;
    ends->source = ubt_source_open(source_name(&settings->source), &options, NULL);
    ends->fabric = ends->source ? ubt_scan(ends->source, NULL) : NULL;
    if (ends->fabric && has_npus(ends->fabric)) {
        struct ubt_ping ping = {0};
        size_t devices = 0;
        ubt_choose_ping_ends(ends->fabric, NULL, target, &ping, NULL);
        if (options.from || ping.target)
            return true;
        ubt_list_devices(count_device, &devices, NULL);
        if (!devices)
            return true;
    }
    close_ends(ends);
    *ends = (struct ends){0};
    return false;
}

static uint32_t size_of_run(const struct settings *settings, const struct tally *tally,
                            int64_t left_ns)
{
    bool is_watched = isatty(STDOUT_FILENO) && !settings->quiet && !settings->ends.source.json;
    int64_t span_ns =
        MIN(is_watched || !settings->count ? WATCHED_RUN_NS : LONGEST_RUN_NS, left_ns);
    uint64_t most = settings->count ? settings->count - tally->sent : ENDLESS_RUN_PINGS;
    uint64_t fitting = (uint64_t)(span_ns / MAX(settings->interval_ns, NS_PER_MS));
    return (uint32_t)MIN(MIN(most, MAX(fitting, 1)), UBT_MOST_PINGS);
}

static void count_run(const struct settings *settings, const char *name, const int64_t *rtts_ns,
                      int sent, struct tally *tally)
{
    for (int i = 0; i < sent; i++) {
        enum ubt_echo_fate fate = UBT_ECHO_ANSWERED;
        if (rtts_ns[i] < 0)
            fate = UBT_ECHO_LOST;
        else if (rtts_ns[i] > settings->timeout_ns)
            fate = UBT_ECHO_LATE;
        count_fate(tally, fate, rtts_ns[i]);
        print_fate(settings, name, ++tally->sent, fate, rtts_ns[i]);
    }
}

static bool run_pings(const struct settings *settings, const struct ends *ends,
                      struct ubt_ping *ping, struct tally *tally, struct ubt_error *error)
{
    g_autofree char *name = printable(ends->to_name);
    int64_t now = clock_ns(CLOCK_MONOTONIC);
    int64_t end_ns = settings->deadline_ns ? now + settings->deadline_ns : INT64_MAX;
    while (!interrupted() && !ferror(stdout) && now < end_ns) {
        int64_t rtts_ns[UBT_MOST_PINGS];
        ping->count = size_of_run(settings, tally, end_ns - now);
        int sent = ubt_ping(ends->source, ping, rtts_ns, error);
        if (sent < 0)
            return interrupted();
        count_run(settings, name, rtts_ns, sent, tally);
        if (settings->count && tally->sent >= settings->count)
            break;
        int64_t next_ns = MIN(now + sent * settings->interval_ns, end_ns);
        pause_for(MAX(next_ns - clock_ns(CLOCK_MONOTONIC), 0));
        now = clock_ns(CLOCK_MONOTONIC);
    }
    return true;
}

int ping_from_npus(const struct settings *settings, struct ends *ends, const char *target)
{
    const char *from = settings->ends.eid ? settings->ends.eid : settings->ends.source.options.from;
    struct ubt_ping ping = {
        .size = (uint32_t)settings->size,
        .interval_ns = settings->interval_ns,
    };
    struct ubt_error error;
    if (ubt_choose_ping_ends(ends->fabric, from, target, &ping, &error) < 0)
        return fail_with(&error);
    ends->local = ping.from_eid;
    ends->peer = ping.target_eid;
    ends->from_name = g_strdup(ping.from->name);
    ends->to_name = g_strdup(ping.target ? ping.target->name : address_text(&ends->peer).text);

    bool json = settings->ends.source.json;
    if (!json) {
        g_autofree char *to_name = printable(ends->to_name);
        g_autofree char *from_name = printable(ends->from_name);
        printf("UBPING %s from %s: %u bytes by the NPU's own ping, from EID %s to %s\n", to_name,
               from_name, ping.size, address_text(&ends->local).text,
               address_text(&ends->peer).text);
        fflush(stdout);
    }
    g_autofree struct tally *tally = g_new0(struct tally, 1);
    bool done = run_pings(settings, ends, &ping, tally, &error);
    if (tally->sent && !json && !settings->quiet)
        putchar('\n');
    if (tally->sent)
        print_summary(settings, ends, tally, "hccn_tool", done ? NULL : error.message);
    if (!done)
        return fail_with(&error);
    if (tally->sent && !tally->received && !tally->late)
        complain("nothing answered: the target is unreachable from this EID; give each end as "
                 "NPU:DIE/PORT to try one link");
    return is_flawless(tally) ? EXIT_FINE : EXIT_AT_FAULT;
}
