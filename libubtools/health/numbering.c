/* A plan that counts ports from 1 where the devices count from 0, or the other way round. */
#include "health/judge.h"

/* One link that is a port off is just a misplaced cable. */
enum { LEAST_LINK_ENDS = 4 };

bool is_switch_by_either(const struct judge *judge, const struct ubt_node *node)
{
    const struct ubt_node *planned = judge->reference ? judge->planned[node->index] : NULL;
    return ubt_is_switch(node) || (planned && ubt_is_switch(planned));
}

/* Counts of link ends, with the judge's present offsets. */
struct fit {
    size_t seen, as_planned;
    size_t shifted, shifted_as_planned; /* of the links that an offset applies to */
};

static struct fit measure_fit(const struct judge *judge)
{
    struct fit fit = {0};
    EACH_PORT(port, judge->fabric) {
        if (port->state != UBT_PORT_UP || !port->peer || port->peer_planned ||
            !judge->planned[port->node->index] || !judge->planned[port->peer->index])
            continue;
        bool fits = present_port(judge, planned_far_end(judge, port)) == ubt_far_end(port);
        bool is_shifted = judge->port_offsets[is_switch_by_either(judge, port->node)] ||
                          judge->port_offsets[is_switch_by_either(judge, port->peer)];
        fit.seen++;
        fit.as_planned += fits;
        fit.shifted += is_shifted;
        fit.shifted_as_planned += is_shifted && fits;
    }
    return fit;
}

static void report_offsets(struct judge *judge, struct fit fit)
{
    int of_hosts = judge->port_offsets[false], of_switches = judge->port_offsets[true];
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_MISCABLED, "The plan's ports are off by one:");
    if (of_hosts == of_switches)
        add_evidence(judge, finding, "all its numbers are one too %s.",
                     of_hosts > 0 ? "high" : "low");
    if (of_hosts != of_switches && of_switches)
        add_evidence(judge, finding, "its numbers for the switches are one too %s%s",
                     of_switches > 0 ? "high" : "low", of_hosts ? ", and" : ".");
    if (of_hosts != of_switches && of_hosts)
        add_evidence(judge, finding, "its numbers for the endpoints are one too %s.",
                     of_hosts > 0 ? "high" : "low");
    add_evidence(judge, finding, "With that put right, %zu of %zu links are as planned.",
                 fit.as_planned / 2, fit.seen / 2);
    advise(judge, finding,
           "Renumber the plan's ports as 'ubtools ports' shows them, before you move any cable. "
           "The other findings allow for this.");
}

void check_numbering(struct judge *judge)
{
    /* For endpoints, and for switches. Of two that fit equally well, the earlier is taken. */
    static const int candidates[][2] = {{0, 0}, {1, 1},  {-1, -1}, {0, 1}, {0, -1},
                                        {1, 0}, {-1, 0}, {1, -1},  {-1, 1}};
    struct fit best = measure_fit(judge);
    size_t chosen = 0;
    for (size_t i = 1; i < COUNT_OF(candidates) && best.as_planned < best.seen; i++) {
        memcpy(judge->port_offsets, candidates[i], sizeof judge->port_offsets);
        struct fit fit = measure_fit(judge);
        if (fit.as_planned > best.as_planned && fit.shifted_as_planned >= LEAST_LINK_ENDS &&
            2 * fit.shifted_as_planned > fit.shifted) {
            best = fit;
            chosen = i;
        }
    }
    memcpy(judge->port_offsets, candidates[chosen], sizeof judge->port_offsets);
    if (chosen)
        report_offsets(judge, best);
}
