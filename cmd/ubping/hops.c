/* --hops: probing each node along a path. */
#include <ubtools/probe.h>
#include <ubtools/trace.h>

#include "ubping/ubping.h"

enum { USUAL_PROBES = 200 };

static const struct column columns[] = {
    {"hop", "HOP"},        {"port", "LEAVES BY"},    {"node", "NODE"},
    {"sent", "SENT"},      {"loss_percent", "LOST"}, {"rtt_ns.p50", "MEDIAN"},
    {"rtt_ns.max", "MAX"}, {"added_ns", "ADDED"},    {0}};

static bool probe_hop(const struct ends *ends, const struct ubt_path *path, size_t hops,
                      struct tally *tally, struct ubt_error *error)
{
    g_autofree int64_t *rtts = g_new(int64_t, tally->sent);
    if (!path->ports[hops - 1]->peer)
        return true;
    if (ubt_probe_path(ends->source, path->ports, hops, rtts, tally->sent, error) < 0)
        return false;
    for (size_t i = 0; i < tally->sent; i++)
        if (rtts[i] >= 0)
            count_reply(tally, rtts[i]);
    return true;
}

static int probe_hops(const struct settings *settings, const struct ends *ends,
                      const struct ubt_path *path)
{
    g_autofree struct tally *tally = g_new0(struct tally, 1);
    int status = path->end == UBT_ARRIVES ? EXIT_FINE : EXIT_AT_FAULT;
    struct ubt_error error;
    struct output out;
    begin_document(&out, settings->ends.source.json ? OUTPUT_JSON : OUTPUT_TEXT,
                   is_simulated(ends));
    output_table(&out, "hops", NULL, columns);
    int64_t before = -1;
    for (size_t hop = 1; hop <= path->hops; hop++) {
        const struct ubt_port *port = path->ports[hop - 1];
        *tally =
            (struct tally){settings->count ? MIN(settings->count, UBT_MOST_PROBES) : USUAL_PROBES};
        if (!probe_hop(ends, path, hop, tally, &error)) {
            status = fail_with(&error);
            break;
        }
        json_object *item = json_object_new_object();
        put_count(item, "hop", hop);
        put_port(item, "port", port);
        put_text(item, "node", port->peer ? port->peer->name : NULL);
        put_tally(item, tally);
        put_int_if(item, "added_ns", tally->received && before >= 0,
                   tally->rtt.spread.min - before);
        before = tally->received ? tally->rtt.spread.min : -1;
        status = is_flawless(tally) ? status : EXIT_AT_FAULT;
        output_item(&out, item);
    }
    json_object *whole = describe_ends(ends);
    put_text(whole, "path", ubt_name_of(ubt_path_end_names(), path->end));
    output_members(&out, whole,
                   path->end == UBT_ARRIVES
                       ? NULL
                       : (const struct column[]){{"path", "The route ends:"}, {0}});
    output_end(&out);
    return status;
}

int ping_hops(const struct settings *settings, const struct ends *ends)
{
    struct ubt_trace trace = {0};
    struct ubt_error error;
    if (!ends->to) {
        complain("enumeration does not reach %s; try 'ubtools health'", ends->to_name);
        return EXIT_AT_FAULT;
    }
    int status = ubt_trace(ends->source, ends->fabric, ends->from, ends->to, 1, &trace, &error) < 0
                     ? fail_with(&error)
                     : probe_hops(settings, ends, trace.paths);
    if (trace.arriving > 1 && !settings->ends.source.json)
        complain("this is one of %.0f paths; 'ubping --all' probes every link", trace.arriving);
    ubt_trace_free(&trace);
    return status;
}
