/* Counting round trips, and summing them up. */
#include "base/names.h"
#include "ubping/ubping.h"

#include <inttypes.h>

void count_reply(struct tally *tally, int64_t rtt_ns)
{
    tally->steps_ns += tally->received++ ? (double)llabs(rtt_ns - tally->latest_ns) : 0;
    tally->latest_ns = rtt_ns;
    ubt_histogram_add(&tally->rtt, rtt_ns);
}

void count_fate(struct tally *tally, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    if (fate == UBT_ECHO_ANSWERED)
        count_reply(tally, rtt_ns);
    tally->corrupted += fate == UBT_ECHO_CORRUPTED;
    tally->duplicates += fate == UBT_ECHO_DUPLICATE;
    tally->late += fate == UBT_ECHO_LATE;
}

bool is_flawless(const struct tally *tally)
{
    return tally->sent && tally->received == tally->sent && !tally->corrupted;
}

void put_tally(json_object *object, const struct tally *tally)
{
    put_count(object, "sent", tally->sent);
    put_count(object, "received", tally->received);
    put_real(object, "loss_percent",
             100.0 * (double)(tally->sent - tally->received) / (double)tally->sent);
    put_percentiles(object, "rtt_ns", &tally->rtt);
    put_int_if(object, "jitter_ns", tally->received > 1,
               tally->received > 1 ? llround(tally->steps_ns / (double)(tally->received - 1)) : 0);
}

void print_fate(const struct settings *settings, const char *name, uint64_t number,
                enum ubt_echo_fate fate, int64_t rtt_ns)
{
    static const char *const remarks[] = {[UBT_ECHO_ANSWERED] = "",
                                          [UBT_ECHO_CORRUPTED] = " (wrong data)",
                                          [UBT_ECHO_DUPLICATE] = " (duplicate)",
                                          [UBT_ECHO_LATE] = " (too late)"};
    char time[32];
    struct ubt_text text = UBT_TEXT(time);
    if (settings->quiet || settings->ends.source.json ||
        (settings->flood && fate == UBT_ECHO_ANSWERED))
        return;
    ubt_text_duration(&text, rtt_ns);
    if (settings->flood)
        putchar('.');
    else if (fate == UBT_ECHO_LOST)
        printf("no reply from %s: seq=%" PRIu64 "\n", name, number);
    else
        printf("reply from %s: seq=%" PRIu64 " time=%s%s\n", name, number, time, remarks[fate]);
    fflush(stdout);
}

static void print_cells(json_object *object, const struct column *columns)
{
    const char *gap = "";
    for (const struct column *column = columns; column->key; column++) {
        g_autofree char *cell = format_cell(object, column);
        json_object *value = value_at(object, column->key);
        if (value && (!(column->flags & IF_ANY) || json_object_get_boolean(value))) {

            bool is_time = strstr(column->key, "_ns");
            printf("%s%s %s", gap, is_time ? column->title : cell, is_time ? cell : column->title);
            gap = ", ";
        }
    }
    fputs(*gap ? "\n" : "", stdout);
}

void print_summary(const struct settings *settings, const struct ends *ends,
                   const struct tally *tally, const char *method, const char *failure)
{
    static const struct column counts[] = {{"sent", "sent"},
                                           {"received", "received"},
                                           {"loss_percent", "lost"},
                                           {"corrupted", "corrupted", IF_ANY},
                                           {"late", "too late", IF_ANY},
                                           {"duplicates", "duplicates", IF_ANY},
                                           {0}};
    static const struct column times[] = {{"rtt_ns.min", "round trip min"},
                                          {"rtt_ns.p50", "median"},
                                          {"rtt_ns.p99", "p99"},
                                          {"rtt_ns.max", "max"},
                                          {"rtt_ns.mean", "mean"},
                                          {"jitter_ns", "jitter"},
                                          {0}};
    bool json = settings->ends.source.json;
    json_object *summary = describe_ends(ends);
    if (ends->device && ubt_device_facts(ends->device)->echo_responder.family)
        put_text(summary, "responder", address_text(&ends->peer).text);
    put_text(summary, "method", method);
    put_tally(summary, tally);
    put_count(summary, "corrupted", tally->corrupted);
    put_count(summary, "late", tally->late);
    put_count(summary, "duplicates", tally->duplicates);
    put_foreign_text(summary, "failure", failure);
    if (!json) {
        g_autofree char *name = printable(ends->to_name ? ends->to_name : "all targets");
        printf("--- %s, by %s ---\n", name, method);
        print_cells(summary, counts);
        print_cells(summary, times);
    }
    struct output out;
    begin_document(&out, json ? OUTPUT_JSON : OUTPUT_TEXT, is_simulated(ends));
    output_members(&out, summary, NULL);
    output_end(&out);
}
