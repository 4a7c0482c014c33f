/* What is done to the fabric in one round, and what follows from it. */
#ifndef UBTOOLS_TESTS_ROUND_H
#define UBTOOLS_TESTS_ROUND_H

#include <ubtools/monitor.h>

#include "rounds/rounds.h"

enum { MOST_FAULTS = 5, MOST_NODES = 128, MOST_PORTS = 2048 };

/* In the order in which they are applied. */
enum fault_kind {
    MTU,
    EID,
    ROUTE,
    SWAP,
    WIDTH,
    RATE,
    OUTLIER,
    BER,
    LOSS,
    DELAY,
    DIM_LIGHT,
    WEAK_SENDER,
    LASER,
    RECEIVER,
    HOT_MODULE,
    DEAD_MODULE,
    FLAP,
    STUCK,
    DOWN,
    FIRMWARE,
    TWIN,
    SILENT,
    DEAD,
    FAULT_KINDS
};

struct fault_type {
    const char *word; /* for soft-ub; one that ends in = is followed by the other port or node */
    enum ubt_check check;
    bool of_node, has_other, is_optical;
    bool cuts; /* the link, or all the node's links, at least part of the time */
};

extern const struct fault_type fault_types[FAULT_KINDS];

/* Ports are the plan's. A node's fault is given by any of its ports. */
struct fault {
    enum fault_kind kind;
    const struct ubt_port *port, *other;
};

struct round {
    const struct ubt_fabric *plan;
    bool expecting;
    struct fault faults[MOST_FAULTS];
    size_t count;
    /* These follow from the faults. */
    const struct ubt_port *far[MOST_PORTS]; /* where each port's cable leads */
    bool is_optical[MOST_PORTS];
    bool reached[MOST_NODES]; /* it answers, over links that stay up */
};

#define EACH_FAULT(each, round)                                                                    \
    for (const struct fault *(each) = (round)->faults; (each) < (round)->faults + (round)->count;  \
         (each)++)

static inline const struct ubt_port *far_of(const struct round *round, const struct ubt_port *port)
{
    return round->far[ubt_port_index(port)];
}

/* faults.c */
void choose_faults(struct round *round, size_t count, enum round_kind kind, uint64_t *seed);
bool has_fault(const struct round *round, const struct ubt_node *node, enum fault_kind kind);
/* Whether a fault of a link, or of a node, is at either end of this port's cable. */
bool is_on_link(const struct round *round, const struct fault *fault, const struct ubt_port *port);
bool is_cut(const struct round *round, const struct ubt_port *port);

/* play.c */
/* The clock goes on by `step_ns` each time that it is read. */
void set_clock(int64_t time_ns, int64_t step_ns);
/* Ends the program, with the error's message, unless it succeeded. */
void insist(bool succeeded, const struct ubt_error *error);

/* score.c */
/* `health` is NULL if the monitor could not look. Returns whether all was right. */
bool score_round(const struct round *round, const struct ubt_health *health, struct score *score);

#endif
