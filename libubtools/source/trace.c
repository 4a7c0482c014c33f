#include <ubtools/trace.h>

#include "base/array.h"
#include "base/util.h"
#include "fabric/all_paths.h"

enum { LONGEST = 1024, MOST_FAULTS = 64 };

struct visit {
    bool seen, on_path;
    int count; /* of `ports`, or UBT_UNKNOWN */
    uint16_t *ports;
    double arriving;
};

struct tracer {
    struct ubt_source *source;
    const struct ubt_node *to;
    struct ubt_trace *trace;
    struct ubt_error *error;
    struct visit *visits;
    size_t room; /* for more paths */
    const struct ubt_port *stack[LONGEST];
};

const struct ubt_value_name *ubt_path_end_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_ARRIVES, "arrives"},     {UBT_LOOPS, "loop"},           {UBT_NO_ROUTE, "black hole"},
        {UBT_DEAD_PORT, "dead port"}, {UBT_PATH_UNKNOWN, "unknown"}, {0}};
    return names;
}

bool ubt_passes_on(const struct ubt_node *node, const struct ubt_routes *routes)
{
    return routes->switch_supported < 0 ? ubt_forwards(node) : routes->switch_supported;
}

int ubt_next_hops(const struct ubt_node *node, const struct ubt_routes *routes, uint32_t cna,
                  uint16_t *ports)
{
    const int64_t *entry = routes->known && routes->supported ? ubt_route_of(routes, cna) : NULL;
    int count = 0;
    for (int port = 0; entry && (port = ubt_next_route_port(routes, entry, port)) >= 0 &&
                       (uint32_t)port < node->port_count;
         port++)
        ports[count++] = (uint16_t)port;
    /* Linux writes no routes for a device that has only one way out. */
    if (!count && node->port_count == 1 && !(entry && ubt_is_simulated(node->guid))) {
        ports[0] = 0;
        return 1;
    }
    return entry ? count : UBT_UNKNOWN;
}

static int record(struct tracer *tracer, enum ubt_path_end end, size_t hops,
                  const struct ubt_node *last)
{
    if (!tracer->room)
        return 0;
    tracer->room--;
    struct ubt_path *path = PUSH(tracer->trace->paths, tracer->trace->count);
    if (!path || !(path->ports = calloc(hops + 1, sizeof(struct ubt_port *))))
        return ubt_fail_memory(tracer->error);
    path->end = end;
    path->last = last;
    path->hops = hops;
    memcpy(path->ports, tracer->stack, hops * sizeof(struct ubt_port *));
    return 0;
}

static int read_entry(struct tracer *tracer, const struct ubt_node *node, bool in_transit,
                      struct visit *visit)
{
    uint32_t cna = (uint32_t)ubt_number(&tracer->to->values, UBT_CNA);
    struct ubt_config_reader reader = ubt_config_reader(tracer->source, node);
    struct ubt_routes routes = {.switch_supported = UBT_UNKNOWN};
    int status = node->presence == UBT_OBSERVED
                     ? ubt_routes_read(&reader, cna, 1, &routes, tracer->error)
                     : 0;
    if (status < 0 &&
        (tracer->error->code == UBT_ERR_TIMEOUT || tracer->error->code == UBT_ERR_PERMISSION)) {
        routes.known = false;
        status = 0;
    }
    if (status == 0 && !(visit->ports = calloc(node->port_count + 1, sizeof *visit->ports)))
        status = ubt_fail_memory(tracer->error);
    if (visit->ports && (!in_transit || ubt_passes_on(node, &routes)))
        visit->count = node->presence == UBT_OBSERVED
                           ? ubt_next_hops(node, &routes, cna, visit->ports)
                           : UBT_UNKNOWN;
    ubt_routes_free(&routes);
    return status;
}

/* Visits each node once: records what goes wrong, and counts the paths that arrive. */
static int explore(struct tracer *tracer, const struct ubt_node *node, size_t hops)
{
    struct visit *visit = &tracer->visits[node->index];
    if (visit->on_path || hops == LONGEST)
        return record(tracer, UBT_LOOPS, hops, node);
    if (visit->seen)
        return 0;
    visit->seen = true;
    if (node == tracer->to) {
        visit->arriving = 1;
        return 0;
    }
    if (read_entry(tracer, node, hops > 0, visit) < 0)
        return -1;
    if (visit->count <= 0)
        return record(tracer, visit->count ? UBT_PATH_UNKNOWN : UBT_NO_ROUTE, hops, node);
    visit->on_path = true;
    for (int i = 0; i < visit->count; i++) {
        const struct ubt_port *port = tracer->stack[hops] = &node->ports[visit->ports[i]];
        bool dead = ubt_is_dark(port);
        if ((dead || !port->peer
                 ? record(tracer, dead ? UBT_DEAD_PORT : UBT_PATH_UNKNOWN, hops + 1, NULL)
                 : explore(tracer, port->peer, hops + 1)) < 0)
            return -1;
        if (!dead && port->peer && !tracer->visits[port->peer->index].on_path)
            visit->arriving += tracer->visits[port->peer->index].arriving;
    }
    visit->on_path = false;
    return 0;
}

static int list_arriving(struct tracer *tracer, const struct ubt_node *node, size_t hops,
                         size_t *steps)
{
    struct visit *visit = &tracer->visits[node->index];
    if (node == tracer->to)
        return record(tracer, UBT_ARRIVES, hops, node);
    if (visit->on_path || visit->arriving == 0 || hops == LONGEST)
        return 0;
    int status = 0;
    visit->on_path = true;
    for (int i = 0; i < visit->count && tracer->room && *steps && status == 0; i++) {
        const struct ubt_port *port = tracer->stack[hops] = &node->ports[visit->ports[i]];
        --*steps;
        if (port->peer && port->state == UBT_PORT_UP)
            status = list_arriving(tracer, port->peer, hops + 1, steps);
    }
    visit->on_path = false;
    return status;
}

/* Adding the paths of all-path routing to those of the tables. */
struct steered_listing {
    struct tracer *tracer;
    const struct ubt_node *from;
    struct path_split split;
    size_t table_paths; /* the trace's first so many */
    int status;
};

static bool is_in_table(const struct tracer *tracer, const struct ubt_port *port)
{
    const struct visit *visit = &tracer->visits[port->node->index];
    for (int i = 0; i < visit->count; i++)
        if (visit->ports[i] == port->number)
            return true;
    return false;
}

/* The listed path of the tables that has the ports of the tracer's stack, or NULL. */
static struct ubt_path *find_listed(const struct steered_listing *listing, size_t hops)
{
    const struct tracer *tracer = listing->tracer;
    for (size_t i = 0; i < listing->table_paths; i++) {
        struct ubt_path *path = &tracer->trace->paths[i];
        if (path->end == UBT_ARRIVES && path->hops == hops &&
            memcmp(path->ports, tracer->stack, hops * sizeof(struct ubt_port *)) == 0)
            return path;
    }
    return NULL;
}

static bool add_steered_path(struct steered_listing *listing, const struct steered_path *steered)
{
    struct tracer *tracer = listing->tracer;
    struct ubt_trace *trace = tracer->trace;
    const struct ubt_node *node = listing->from;
    bool by_tables = true;
    for (size_t i = 0; i < steered->hops; i++) {
        const struct ubt_port *port = &node->ports[steered->ports[i] - node->first_port];
        by_tables = by_tables && steered->lanes[i] == 0 && is_in_table(tracer, port);
        tracer->stack[i] = port;
        node = port->peer;
    }
    struct ubt_path *path = by_tables ? find_listed(listing, steered->hops) : NULL;
    trace->arriving += by_tables ? 0 : 1;
    if (!by_tables && tracer->room) {
        listing->status = record(tracer, UBT_ARRIVES, steered->hops, node);
        path = listing->status == 0 ? &trace->paths[trace->count - 1] : NULL;
    }
    if (path) {
        path->is_steered = true;
        path->is_sprayed_only = !by_tables;
        path->share = steered->share;
        memcpy(path->virtual_lanes, steered->lanes, steered->hops);
    }
    return listing->status == 0;
}

static bool add_unless_in_use(void *context, const struct steered_path *path)
{
    struct steered_listing *listing = context;
    for (size_t i = 0; i < listing->split.count; i++) {
        const struct steered_path *used = &listing->split.paths[i];
        if (used->hops == path->hops &&
            memcmp(used->ports, path->ports, path->hops * sizeof *path->ports) == 0)
            return true;
    }
    return add_steered_path(listing, path);
}

static int list_steered(struct tracer *tracer, const struct ubt_fabric *fabric,
                        const struct ubt_node *from)
{
    struct ubt_trace *trace = tracer->trace;
    struct steered_listing listing = {.tracer = tracer, .from = from, .table_paths = trace->count};
    struct all_paths *routing = all_paths_of_fabric(fabric);
    size_t table_ports = (size_t)MAX(tracer->visits[from->index].count, 0);
    if (!routing ||
        !split_over_paths(routing, from->index, tracer->to->index, table_ports, &listing.split))
        listing.status = ubt_fail_memory(tracer->error);
    trace->has_steered_paths = listing.split.count > 0;
    for (size_t i = 0; i < listing.split.count && listing.status == 0; i++)
        add_steered_path(&listing, &listing.split.paths[i]);
    if (trace->has_steered_paths && listing.status == 0)
        trace->has_uncounted_paths = !list_permitted_paths(routing, from->index, tracer->to->index,
                                                           add_unless_in_use, &listing);
    free(listing.split.paths);
    all_paths_free(routing);
    return listing.status;
}

static int trace_paths(struct ubt_source *source, const struct ubt_fabric *fabric,
                       const struct ubt_node *from, const struct ubt_node *to, size_t most_listed,
                       bool steered_too, struct ubt_trace *trace, struct ubt_error *error)
{
    NEED_ERROR(error);
    *trace = (struct ubt_trace){0};
    if (ubt_number(&to->values, UBT_CNA) <= 0)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "the CNA of %s is not known", to->name);
    struct tracer tracer = {.source = source,
                            .to = to,
                            .trace = trace,
                            .error = error,
                            .visits = calloc(fabric->node_count, sizeof(struct visit)),
                            .room = MOST_FAULTS};
    if (!tracer.visits)
        return ubt_fail_memory(error);
    int status = explore(&tracer, from, 0);
    size_t steps = (most_listed + 1) * LONGEST;
    tracer.room = most_listed;
    trace->arriving = tracer.visits[from->index].arriving;
    if (status == 0)
        status = list_arriving(&tracer, from, 0, &steps);
    if (status == 0 && steered_too)
        status = list_steered(&tracer, fabric, from);
    for (size_t i = 0; i < fabric->node_count; i++)
        free(tracer.visits[i].ports);
    free(tracer.visits);
    return status;
}

int ubt_trace(struct ubt_source *source, const struct ubt_fabric *fabric,
              const struct ubt_node *from, const struct ubt_node *to, size_t most_listed,
              struct ubt_trace *trace, struct ubt_error *error)
{
    return trace_paths(source, fabric, from, to, most_listed, false, trace, error);
}

int ubt_trace_all_paths(struct ubt_source *source, const struct ubt_fabric *fabric,
                        const struct ubt_node *from, const struct ubt_node *to, size_t most_listed,
                        struct ubt_trace *trace, struct ubt_error *error)
{
    return trace_paths(source, fabric, from, to, most_listed, uses_all_paths(fabric), trace, error);
}

void ubt_trace_free(struct ubt_trace *trace)
{
    for (size_t i = 0; i < trace->count; i++)
        free(trace->paths[i].ports);
    free(trace->paths);
}

void ubt_text_path(struct ubt_text *text, const struct ubt_path *path)
{
    for (size_t i = 0; i < path->hops; i++) {
        ubt_text_add(text, i ? " > " : "");
        ubt_text_port(text, path->ports[i]);
    }
    if (path->last)
        ubt_text_printf(text, "%s%s", path->hops ? " > " : "", path->last->name);
}
