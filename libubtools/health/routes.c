/*
 * Following every route, for black holes and loops. Destinations are taken in the order of their
 * CNAs. Most nodes have the same entry for one as for the one before, and anything new must pass
 * through a node that has not. So routes are followed only from those, and from earlier flaws.
 */
#include "health/routes.h"

enum { CONFIRMATIONS = 4 };

static bool flaps(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_finding *known = finding_of(judge, port);
    return judge->flapping && known && known->check == UBT_CHECK_LINK_FLAP;
}

static void make_pending(struct router *router, uint32_t node)
{
    if (!router->stops[node].is_pending)
        router->pending[router->pending_count++] = node;
    router->stops[node].is_pending = true;
}

static void note_flaw(struct router *router, uint32_t index, enum ubt_path_end end, int port_number)
{
    const struct ubt_node *node = router->judge->fabric->nodes[index];
    const struct ubt_port *port =
        (uint32_t)port_number < node->port_count ? &node->ports[port_number] : NULL;
    struct flaw *flaw = &router->flaws[index];
    if (flaw->latest == router->to || flaps(router->judge, port) ||
        router->stops[index].island != router->stops[router->to->index].island)
        return;
    if (!flaw->destinations)
        *flaw = (struct flaw){.end = end, .to = router->to, .port = port};
    flaw->destinations++;
    flaw->latest = router->to;
    router->carried[router->carried_count++] = index;
}

static uint32_t next_node(void *context, struct step *step)
{
    struct router *router = context;
    const struct stop *stop = &router->stops[step->vertex];
    uint32_t to = router->to->index;
    if (step->vertex == to || !stop->entry)
        return NO_VERTEX;
    for (uint32_t number = (uint32_t)step->cursor; number / 32 < stop->words; number++) {
        uint32_t rest = (uint32_t)stop->entry[number / 32] >> number % 32;
        if (!rest) {
            number |= 31;
            continue;
        }
        number += (uint32_t)__builtin_ctz(rest);
        step->cursor = (int)number + 1;
        const struct channel *channel =
            number < stop->port_count ? &router->channels[stop->first_port + number] : NULL;
        if (!channel || channel->is_dark)
            note_flaw(router, step->vertex, UBT_DEAD_PORT, (int)number);
        else if (channel->peer == NO_VERTEX || channel->peer == to)
            continue;
        else if (router->stops[channel->peer].drops_transit)
            note_flaw(router, step->vertex, UBT_NO_ROUTE, (int)number);
        else if (router->walk.colours[channel->peer] != DONE)
            return channel->peer;
    }
    if (!step->cursor)
        note_flaw(router, step->vertex, UBT_NO_ROUTE, UBT_UNKNOWN);
    return NO_VERTEX;
}

/* One wrong entry can close many loops, so a destination gets one. */
static void on_loop(void *context, const struct step *steps, size_t count)
{
    struct router *router = context;
    if (!router->looped)
        note_flaw(router, steps[count - 1].vertex, UBT_LOOPS, steps[count - 1].cursor - 1);
    router->looped = true;
}

static void apply_changes(struct router *router, const struct buffer *changes)
{
    const int64_t *values = (const int64_t *)(const void *)changes->data;
    for (size_t i = 0; i < changes->size / sizeof *values;) {
        uint32_t node = (uint32_t)values[i++];
        struct stop *stop = &router->stops[node];
        stop->entry = &values[i];
        for (uint32_t word = 0; word < stop->words; word++, i++)
            if (values[i] < 0)
                stop->entry = NULL;
        stop->is_unknown |= !stop->entry;
        make_pending(router, node);
    }
}

/* Packets no longer end at the last destination, which matters to it and to its neighbours. */
static void leave_destination(struct router *router, const struct ubt_node *next)
{
    const struct ubt_node *last = router->to;
    for (size_t i = 0; i < router->carried_count; i++)
        make_pending(router, router->carried[i]);
    router->carried_count = 0;
    /* Only one of its loops was noted, and nothing on other islands. */
    if (!last || router->looped ||
        router->stops[last->index].island != router->stops[next->index].island) {
        for (uint32_t i = 0; i < router->judge->fabric->node_count; i++)
            make_pending(router, i);
        return;
    }
    make_pending(router, last->index);
    EACH_PORT_OF(port, last) {
        if (port->peer)
            make_pending(router, port->peer->index);
    }
}

static void follow_routes(struct router *router, const struct ubt_node *to)
{
    uint32_t island = router->stops[to->index].island;
    leave_destination(router, to);
    router->to = to;
    router->looped = false;
    memset(router->walk.colours, UNSEEN, router->judge->fabric->node_count);
    for (size_t i = 0; i < router->pending_count; i++) {
        if (router->stops[router->pending[i]].island == island) {
            walk_from(&router->walk, router->pending[i]);
            add_dependencies(router, router->pending[i]);
        }
    }
    while (router->pending_count)
        router->stops[router->pending[--router->pending_count]].is_pending = false;
}

static bool is_blank(const struct ubt_routes *routes)
{
    for (size_t i = 0; i < (size_t)(routes->count + 1) * routes->words; i++)
        if (routes->entries[i])
            return false;
    return true;
}

static void record_changes(struct router *router, const struct ubt_node *node,
                           const struct ubt_routes *routes, const struct destination *batch,
                           size_t count)
{
    const int64_t *last = routes->entries;
    size_t words = routes->words;
    for (size_t i = 0; i < count; i++) {
        const int64_t *entry = routes->entries;
        if (routes->exact && batch[i].cna <= routes->max_index)
            entry += (batch[i].cna - routes->first_cna + 1) * words;
        size_t same = 0;
        while (i > 0 && same < words && entry[same] == last[same])
            same++;
        if (same == words)
            continue;
        last = entry;
        buffer_add(&router->changes[i], &(int64_t){node->index}, sizeof(int64_t));
        buffer_add(&router->changes[i], entry, words * sizeof *entry);
    }
}

static void read_table(struct router *router, const struct ubt_node *node,
                       const struct destination *batch, size_t count)
{
    struct judge *judge = router->judge;
    const struct ubt_fabric *fabric = judge->fabric;
    struct stop *stop = &router->stops[node->index];
    struct ubt_config_reader reader = ubt_config_reader(judge->input->source, node);
    struct ubt_routes routes = {.switch_supported = UBT_UNKNOWN};
    struct ubt_error failure;
    stop->entry = NULL;
    if (node->presence == UBT_OBSERVED && node->port_count &&
        ubt_routes_read(&reader, batch[0].cna, batch[count - 1].cna - batch[0].cna + 1, &routes,
                        &failure) < 0) {
        if (!judge->flapping)
            note_failure(judge, &failure);
        ubt_routes_free(&routes);
    }
    /* A host's own controller lies between its devices, which have nothing to send each other. */
    bool is_own_controller = !node->index && !fabric->simulated && !ubt_forwards(node);
    stop->drops_transit =
        node->presence == UBT_OBSERVED && !ubt_passes_on(node, &routes) && !is_own_controller;
    stop->words = routes.words;
    /* Linux writes no table for a device with one port, nor for a controller in a cluster. */
    if (!routes.entries ||
        (!fabric->simulated && (node->port_count == 1 || fabric->partial) && is_blank(&routes))) {
        stop->is_unknown = true;
    } else {
        record_changes(router, node, &routes, batch, count);
        compare_with_baseline(router, node, &routes, batch, count);
    }
    ubt_routes_free(&routes);
}

static void follow_batch(struct router *router, const struct destination *batch, size_t count)
{
    struct judge *judge = router->judge;
    for (size_t i = 0; i < judge->fabric->node_count && !judge->failed; i++)
        read_table(router, judge->fabric->nodes[i], batch, count);
    for (size_t i = 0; i < count && !judge->failed; i++) {
        if (router->changes[i].failed) {
            judge->failed = ubt_fail_memory(judge->error);
            return;
        }
        apply_changes(router, &router->changes[i]);
        follow_routes(router, batch[i].node);
    }
    for (size_t i = 0; i < count; i++) {
        free(router->changes[i].data);
        router->changes[i] = (struct buffer){0};
    }
}

/* Nodes that steady links join. No route is owed between islands. */
static void find_islands(struct router *router)
{
    const struct ubt_fabric *fabric = router->judge->fabric;
    struct step *queue = router->walk.steps;
    for (uint32_t root = 0; root < fabric->node_count; root++) {
        size_t end = !router->stops[root].island;
        queue[0].vertex = root;
        for (size_t next = 0; next < end; next++) {
            router->stops[queue[next].vertex].island = root + 1;
            EACH_PORT_OF(port, fabric->nodes[queue[next].vertex]) {
                if (port->peer && port->kind == UBT_PORT_PHYSICAL && !flaps(router->judge, port) &&
                    !router->stops[port->peer->index].island) {
                    router->stops[port->peer->index].island = root + 1;
                    queue[end++].vertex = port->peer->index;
                }
            }
        }
    }
}

/* While links come and go the tables change as we read them, so a flaw must show again and again.
 */
static bool confirm(struct judge *judge, const struct ubt_node *node, const struct flaw *flaw,
                    struct ubt_text *example)
{
    bool shown = true;
    for (int round = 0; shown && round < (judge->flapping ? CONFIRMATIONS : 1); round++) {
        struct ubt_trace trace;
        struct ubt_error ignored;
        shown = false;
        ubt_trace(judge->input->source, judge->fabric, node, flaw->to, 0, &trace, &ignored);
        for (const struct ubt_path *path = trace.paths; path < trace.paths + trace.count && !shown;
             path++) {
            shown = flaw->end == UBT_LOOPS ? path->end == UBT_LOOPS
                                           : path->hops <= 1 && path->end != UBT_PATH_UNKNOWN;
            if (shown && !round)
                ubt_text_path(example, path);
        }
        ubt_trace_free(&trace);
    }
    return shown;
}

static const char *describe_flaw(const struct flaw *flaw)
{
    if (flaw->end == UBT_LOOPS)
        return "go round in a loop";
    if (flaw->end == UBT_DEAD_PORT)
        return "are sent to a port that is down";
    return flaw->port ? "are sent to a node that does not forward" : "find no route";
}

static void report_flaw(struct judge *judge, const struct ubt_node *node, const struct flaw *flaw)
{
    char path[1024];
    struct ubt_text text = UBT_TEXT(path);
    if (!confirm(judge, node, flaw, &text))
        return;
    /* A node that by its GUID should forward is itself at fault, whoever sends to it. */
    const struct ubt_node *blocker = NULL;
    if (flaw->end == UBT_NO_ROUTE && flaw->port && ubt_forwards(flaw->port->peer))
        blocker = flaw->port->peer;
    struct ubt_finding *known = flaw->end == UBT_DEAD_PORT ? finding_of(judge, flaw->port) : NULL;
    if (blocker && judge->of_node[blocker->index] &&
        judge->of_node[blocker->index]->check == UBT_CHECK_UNREACHABLE)
        known = judge->of_node[blocker->index];
    if (known) {
        add_text(judge, &known->consequences,
                 "%s still routes %zu destination%s, such as %s, through %s.", node->name,
                 flaw->destinations, PLURAL(flaw->destinations), flaw->to->name,
                 PORT_NAME(flaw->port));
        return;
    }
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_UNREACHABLE, "Packets for %s %s: %s.", flaw->to->name,
                    describe_flaw(flaw), path);
    if (blocker)
        add_evidence(judge, finding, "%s lacks Switch Supported.", blocker->name);
    if (flaw->destinations > 1)
        add_evidence(judge, finding, "%zu destinations are affected there.", flaw->destinations);
    blame_node(judge, finding, blocker ? blocker : node);
    if (flaw->end == UBT_LOOPS)
        blame_node(judge, finding, flaw->port->peer);
    advise(judge, finding,
           "Have the fabric manager write the routes again. 'ubtools trace %s %s' shows the paths.",
           node->name, flaw->to->name);
}

static int by_cna(const void *first, const void *second)
{
    const struct destination *a = first, *b = second;
    return COMPARE(a->cna, b->cna);
}

static size_t list_destinations(struct router *router)
{
    const struct judge *judge = router->judge;
    size_t count = 0;
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        const struct ubt_node *before = judge->reference ? judge->planned[i] : NULL;
        const struct ubt_finding *known = judge->of_node[i];
        int32_t cna = ubt_number(&node->values, UBT_CNA);
        if (cna > 0 && node->port_count && !(known && known->check == UBT_CHECK_DUPLICATE_ID))
            router->destinations[count++] = (struct destination){
                .node = node,
                .cna = (uint32_t)cna,
                .baseline_cna = before ? ubt_number(&before->values, UBT_CNA) : UBT_UNKNOWN};
    }
    qsort(router->destinations, count, sizeof *router->destinations, by_cna);
    return count;
}

static void follow_all(struct router *router)
{
    struct judge *judge = router->judge;
    const struct ubt_fabric *fabric = judge->fabric;
    const struct destination *destinations = router->destinations;
    size_t count = list_destinations(router);
    find_islands(router);
    for (size_t first = 0, end = 0; first < count && !judge->failed; first = end) {
        while (end < count && end - first < CNAS_AT_ONCE &&
               destinations[end].cna - destinations[first].cna < CNAS_AT_ONCE)
            end++;
        follow_batch(router, destinations + first, end - first);
    }
    size_t unknown = 0;
    bool flawed = false;
    for (size_t i = 0; i < fabric->node_count && !judge->failed; i++) {
        unknown += (!count || router->stops[i].is_unknown) && fabric->nodes[i]->port_count > 1;
        flawed |= router->flaws[i].destinations != 0;
        if (router->flaws[i].destinations)
            report_flaw(judge, fabric->nodes[i], &router->flaws[i]);
    }
    if (unknown)
        not_checked(judge, UBT_GAP_UNSUPPORTED, "the routes of %zu node%s whose table is not known",
                    unknown, PLURAL(unknown));
    report_lost_paths(router);
    if (judge->flapping || flawed)
        not_checked(judge, UBT_GAP_UNSUPPORTED, "credit loops, while routes are %s",
                    judge->flapping ? "changing" : "wrong");
    else
        check_credit_loops(router);
}

static void map_fabric(struct router *router)
{
    const struct ubt_fabric *fabric = router->judge->fabric;
    uint32_t words = 0;
    for (size_t i = 0; i < fabric->node_count; i++)
        router->stops[i] = (struct stop){.first_port = fabric->nodes[i]->first_port,
                                         .port_count = fabric->nodes[i]->port_count};
    EACH_PORT(port, fabric) {
        router->channels[ubt_port_index(port)] =
            (struct channel){.peer = port->peer ? port->peer->index : NO_VERTEX,
                             .first_word = words,
                             .peer_port = port->peer_port,
                             .is_dark = ubt_is_dark(port)};
        words += port->peer ? ubt_route_words(port->peer->port_count) : 0;
    }
    router->follows = allocate(router->judge, words, sizeof *router->follows);
}

void check_routes(struct judge *judge)
{
    if (!is_wanted(judge, UBT_CHECK_UNREACHABLE) && !is_wanted(judge, UBT_CHECK_CREDIT_LOOP) &&
        !(is_wanted(judge, UBT_CHECK_FEWER_PATHS) && judge->input->baseline))
        return;
    if (judge->twins) {
        not_checked(judge, UBT_GAP_UNSUPPORTED, "routes, while a GUID is there twice");
        return;
    }
    size_t nodes = judge->fabric->node_count;
    struct router router = {
        .judge = judge,
        .stops = allocate(judge, nodes, sizeof(struct stop)),
        .flaws = allocate(judge, nodes, sizeof(struct flaw)),
        .lost = allocate(judge, nodes, sizeof(struct lost_paths)),
        .channels = allocate(judge, judge->fabric->port_count, sizeof(struct channel)),
        .destinations = allocate(judge, nodes, sizeof(struct destination)),
        .pending = allocate(judge, nodes, sizeof(uint32_t)),
        .carried = allocate(judge, nodes, sizeof(uint32_t)),
        .walk = {.successor = next_node,
                 .on_cycle = on_loop,
                 .context = &router,
                 .colours = allocate(judge, nodes, 1),
                 .steps = allocate(judge, nodes, sizeof(struct step))},
    };
    /* Ports that are only placeholders lead nowhere. */
    for (size_t i = 0; router.channels && i < judge->fabric->port_count; i++)
        router.channels[i].peer = NO_VERTEX;
    if (router.channels && !judge->failed)
        map_fabric(&router);
    if (router.channels && !judge->failed)
        follow_all(&router);
    for (size_t i = 0; i < CNAS_AT_ONCE; i++)
        free(router.changes[i].data);
    free(router.stops);
    free(router.flaws);
    free(router.lost);
    free(router.channels);
    free(router.follows);
    free(router.destinations);
    free(router.pending);
    free(router.carried);
    free(router.walk.colours);
    free(router.walk.steps);
}
