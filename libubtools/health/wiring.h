/*
 * The fabric as it would be without its outages: what is there, what is expected, and what findings
 * say has been lost. A job's paths and the endpoints to drain are worked out on it.
 */
#ifndef UBTOOLS_HEALTH_WIRING_H
#define UBTOOLS_HEALTH_WIRING_H

#include "health/cycles.h"
#include "health/judge.h"

#define NO_WIRE UINT32_MAX

enum vertex_kind { VERTEX_UNKNOWN, VERTEX_ENDPOINT, VERTEX_SWITCH };

/* The fabric's nodes come first, each at its own index. */
struct vertex {
    const struct ubt_node *node; /* ours, the reference's or only a name; NULL if it has none */
    enum vertex_kind kind;
    const struct ubt_finding *death; /* that says it is missing, or NULL */
    uint32_t first_wire, wire_count; /* in `adjacent` */
};

struct wire {
    uint32_t ends[2];
    const struct ubt_port *ports[2]; /* ours, or else the reference's, or NULL */
    bool is_down;
};

struct wiring {
    struct vertex *vertices;
    size_t vertex_count;
    struct wire *wires;
    size_t wire_count;
    uint32_t *adjacent;          /* the wires of each vertex in turn */
    uint32_t *wire_of_port;      /* for each of our ports, or NO_WIRE */
    uint32_t *vertex_of_planned; /* for each of the reference's nodes; NULL if it is not used */
    /* The nodes that the source has names for, if there is an outage and no plan. Else NULL. */
    struct ubt_fabric *named;
    bool has_unseen_side; /* an outage may lead to something that is not seen */
};

/* Made at the first call, which must follow the checks of links. NULL if the judge has failed. */
const struct wiring *wiring_of(struct judge *judge);

/* Whether it is the reference's. */
bool is_planned_node(const struct judge *judge, const struct ubt_node *node);
/* For a node of the fabric, of the reference or of a finding. NO_VERTEX if it has none. */
uint32_t vertex_of(const struct judge *judge, const struct ubt_node *node);
/* Whether a port of ours is down, and nothing tells which port it led to. */
bool leads_to_unseen(const struct judge *judge, const struct ubt_port *port);

static inline uint32_t other_end(const struct wire *wire, uint32_t vertex)
{
    return wire->ends[wire->ends[0] == vertex];
}

static inline const struct wire *wire_at(const struct wiring *wiring, uint32_t vertex, uint32_t i)
{
    return &wiring->wires[wiring->adjacent[wiring->vertices[vertex].first_wire + i]];
}

#endif
