#include <ubtools/probe.h>

#include "base/array.h"
#include "base/util.h"
#include "fabric/messages.h"
#include "fabric/twins.h"
#include "source/ops.h"

#include <math.h>

enum {
    SPACING_NS = 1000,
    ALL_PROBES = 400000,
    LEAST_EACH = 8,
    MOST_EACH = 500,
    LEAST_DELAY_NS = 500,
    DEVIATIONS = 5,
    CONFIRMING = 2000,
    ALL_CONFIRMING = 1000000
};

struct volley {
    const struct exchange *exchange;
    uint16_t first_msn;
    int64_t first_ns;
    int64_t *rtts;
    size_t count;
};

static int take_answer(void *context, const struct ubt_packet *packet)
{
    struct volley *volley = context;
    const uint8_t *pdu =
        packet->carrier == UBT_CARRIER_ENUMERATION ? packet->headers.management : NULL;
    size_t index =
        pdu ? (uint16_t)(ubt_get(pdu, UBT_scan_response_msn) - volley->first_msn) : SIZE_MAX;
    if (index < volley->count)
        volley->rtts[index] =
            volley->exchange->now_ns - volley->first_ns - (int64_t)index * SPACING_NS;
    return 0;
}

static int probe_along(struct ubt_source *source, const struct ubt_port *const *ports, size_t hops,
                       const struct ubt_node *target, int64_t *rtts_ns, size_t count,
                       struct ubt_error *error)
{
    struct exchange *exchange = exchange_of(source, error);
    struct scan_path path = {(unsigned)hops};
    if (!exchange)
        return -1;
    if (hops > MOST_HOPS || count > UBT_MOST_PROBES)
        return ubt_fail(error, UBT_ERR_LIMIT, "a path has %d hops and takes %d probes at most",
                        MOST_HOPS, UBT_MOST_PROBES);
    for (size_t i = 0; i < hops; i++) {
        path.forward[i] = ports[i]->number;
        path.back[hops - 1 - i] = ports[i]->peer_port;
    }
    /* Others may have moved the clock since we last read it. */
    struct volley volley = {exchange};
    if (exchange->collect(exchange->channel, take_answer, &volley, error) < 0)
        return -1;
    volley = (struct volley){exchange, take_msns(exchange, (unsigned)count), exchange->now_ns + 1,
                             rtts_ns, count};
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[MESSAGE_BYTES];
        struct ubt_builder builder;
        struct envelope envelope = {
            .upi = MANAGER_UPI, .msn = (uint16_t)(volley.first_msn + i), .from_manager = true};
        ubt_build_begin(&builder, bytes, sizeof bytes);
        uint8_t *pdu = build_scan(&builder, &envelope, &path, UBT_SCAN_CNA_QUERY, SCAN_PRIMARY_CNA,
                                  answering_guid(target));
        ubt_build_header(&builder, UBT_HDR_cna_query_request);
        exchange->send_ns = volley.first_ns + (int64_t)i * SPACING_NS;
        exchange->send(exchange->channel, bytes, finish_scan(&builder, pdu));
        rtts_ns[i] = -1;
    }
    return exchange->collect(exchange->channel, take_answer, &volley, error);
}

int ubt_probe_path(struct ubt_source *source, const struct ubt_port *const *ports, size_t hops,
                   int64_t *rtts_ns, size_t count, struct ubt_error *error)
{
    if (!hops || !ports[hops - 1]->peer)
        return ubt_fail(error, UBT_ERR_INVALID, "the path leads to no node");
    return probe_along(source, ports, hops, ports[hops - 1]->peer, rtts_ns, count, error);
}

/* The way to a node, and how its probes fared. */
struct reach {
    const struct ubt_port *by;
    size_t hops;
    int64_t least_ns;
    double arriving; /* the share */
    bool known, confirmed;
    struct measured *link; /* the last of the way */
};

struct measured {
    struct ubt_probed_link link;
    struct reach far;
};

struct sweeper {
    struct ubt_source *source;
    struct ubt_sweep *sweep;
    struct ubt_error *error;
    struct reach *reaches;
    bool *probed;
    int64_t *rtts;
    struct measured *links;
    size_t link_count;
    const struct ubt_node **queue;
    size_t queued, confirming;
};

static void adopt(struct sweeper *sweeper, const struct measured *measured)
{
    const struct ubt_node *node = measured->link.port->peer;
    if (!sweeper->reaches[node->index].known && measured->far.arriving > 0) {
        sweeper->reaches[node->index] = measured->far;
        sweeper->queue[sweeper->queued++] = node;
    }
}

static int measure(struct sweeper *sweeper, struct measured *measured, size_t count)
{
    const struct ubt_port *port = measured->link.port;
    const struct reach *near = &sweeper->reaches[port->node->index];
    struct reach *far = &measured->far;
    const struct ubt_port *ports[MOST_HOPS];
    size_t hops = far->hops, answers = 0;
    for (size_t hop = hops; hop--; port = sweeper->reaches[port->node->index].by)
        ports[hop] = port;
    if (ubt_probe_path(sweeper->source, ports, hops, sweeper->rtts, count, sweeper->error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        answers += sweeper->rtts[i] >= 0;
        far->least_ns =
            sweeper->rtts[i] >= 0 ? MIN(far->least_ns, sweeper->rtts[i]) : far->least_ns;
    }
    sweeper->sweep->lost_probes += count - answers;
    far->arriving = (double)answers / (double)count;
    /* Behind a lossy link, only a loss well beyond chance is this link's own. */
    double before = 1;
    for (const struct reach *each = near; each->by; each = &sweeper->reaches[each->by->node->index])
        before = each->confirmed ? fmin(before, each->arriving) : before;
    double chance =
        DEVIATIONS * sqrt(2 * before * fmax(1 - before, 0.2 / CONFIRMING) / (double)count);
    measured->link.loss = before - far->arriving > chance ? 1 - far->arriving / before : 0;
    measured->link.delay_ns = far->least_ns < INT64_MAX ? far->least_ns - near->least_ns : 0;
    return 0;
}

/* A few probes may all pass a link that loses little, so the links on the way are tried again
 * first. */
static int confirm(struct sweeper *sweeper, struct measured *measured)
{
    struct reach *near = &sweeper->reaches[measured->link.port->node->index];
    struct reach *far = &sweeper->reaches[measured->link.port->peer->index];
    if (near->link && !near->confirmed && confirm(sweeper, near->link) < 0)
        return -1;
    size_t count = (sweeper->confirming += CONFIRMING) <= ALL_CONFIRMING ? CONFIRMING : 0;
    if (count && measure(sweeper, measured, MAX(count, sweeper->sweep->probes_each)) < 0)
        return -1;
    measured->far.confirmed = true;
    if (far->link == measured)
        *far = measured->far;
    return 0;
}

static int probe_link(struct sweeper *sweeper, const struct ubt_port *port)
{
    struct measured *measured = &sweeper->links[sweeper->link_count++];
    *measured = (struct measured){
        {port},
        {port, sweeper->reaches[port->node->index].hops + 1, INT64_MAX, 0, true, false, measured}};
    sweeper->probed[ubt_port_index(port)] = sweeper->probed[ubt_port_index(ubt_far_end(port))] =
        true;
    if (measure(sweeper, measured, sweeper->sweep->probes_each) < 0 ||
        (measured->link.loss > 0 && confirm(sweeper, measured) < 0))
        return -1;
    if (measured->link.loss == 0)
        adopt(sweeper, measured);
    return 0;
}

static int by_delay(const void *a, const void *b)
{
    return COMPARE(((const struct measured *)a)->link.delay_ns,
                   ((const struct measured *)b)->link.delay_ns);
}

static int name_suspects(struct sweeper *sweeper)
{
    struct ubt_sweep *sweep = sweeper->sweep;
    if (sweeper->link_count)
        qsort(sweeper->links, sweeper->link_count, sizeof *sweeper->links, by_delay);
    int64_t usual =
        sweeper->link_count ? sweeper->links[(sweeper->link_count - 1) / 2].link.delay_ns : 0;
    for (size_t i = sweeper->link_count; i--;) {
        struct ubt_probed_link link = sweeper->links[i].link;
        link.delay_ns =
            link.delay_ns - usual > MAX(usual, LEAST_DELAY_NS) ? link.delay_ns - usual : 0;
        struct ubt_probed_link *slot =
            link.loss > 0 || link.delay_ns ? PUSH(sweep->suspects, sweep->suspect_count) : &link;
        if (!slot)
            return ubt_fail_memory(sweeper->error);
        *slot = link;
    }
    return 0;
}

/* The ports of a duplicated node are those of several devices, so no path through it is known. */
static bool can_be_probed(const struct ubt_port *port)
{
    return port->peer && port->state == UBT_PORT_UP && port->peer->presence == UBT_OBSERVED &&
           !port->peer->duplicated;
}

static int sweep_all(struct sweeper *sweeper, const struct ubt_fabric *fabric)
{
    int64_t own_ns;
    if (probe_along(sweeper->source, NULL, 0, fabric->nodes[0], &own_ns, 1, sweeper->error) < 0)
        return -1;
    sweeper->reaches[0] = (struct reach){NULL, 0, MAX(own_ns, 0), 1, true};
    sweeper->queue[sweeper->queued++] = fabric->nodes[0];
    for (size_t next = 0, fallback = 0; next < sweeper->queued || fallback < sweeper->link_count;) {
        if (next == sweeper->queued) {
            adopt(sweeper, &sweeper->links[fallback++]);
            continue;
        }
        const struct ubt_node *node = sweeper->queue[next++];
        for (const struct ubt_port *port = node->ports;
             port < END_OF(node->ports, node->port_count); port++)
            if (can_be_probed(port) && !sweeper->probed[ubt_port_index(port)] &&
                (!node->index || ubt_forwards(node)) &&
                sweeper->reaches[node->index].hops < MOST_HOPS && probe_link(sweeper, port) < 0)
                return -1;
    }
    sweeper->sweep->unprobed_links =
        sweeper->sweep->links - MIN(sweeper->link_count, sweeper->sweep->links);
    return name_suspects(sweeper);
}

int ubt_probe_links(struct ubt_source *source, const struct ubt_fabric *fabric, size_t count,
                    struct ubt_sweep *sweep, struct ubt_error *error)
{
    *sweep = (struct ubt_sweep){0};
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        sweep->links += ubt_heads_link(port);
    sweep->probes_each = count ? MIN(count, UBT_MOST_PROBES)
                               : MIN(MAX(ALL_PROBES / (sweep->links + 1), LEAST_EACH), MOST_EACH);
    struct sweeper sweeper = {source,
                              sweep,
                              error,
                              calloc(fabric->node_count + 1, sizeof(struct reach)),
                              calloc(fabric->port_count + 1, sizeof(bool)),
                              calloc(MAX(sweep->probes_each, CONFIRMING), sizeof(int64_t)),
                              calloc(fabric->port_count + 1, sizeof(struct measured)),
                              .queue = calloc(fabric->node_count + 1, sizeof(struct ubt_node *))};
    int status = sweeper.reaches && sweeper.probed && sweeper.rtts && sweeper.links && sweeper.queue
                     ? sweep_all(&sweeper, fabric)
                     : ubt_fail_memory(error);
    free(sweeper.reaches);
    free(sweeper.probed);
    free(sweeper.rtts);
    free(sweeper.links);
    free(sweeper.queue);
    return status;
}
