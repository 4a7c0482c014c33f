/*
 * A cluster whose tests are drawn, and not sent. Each flow follows soft-ub's route tables, there
 * and back, by a hash of its own that the code under test is not told.
 */
#ifndef UBTOOLS_TESTS_DRAWN_CLUSTER_H
#define UBTOOLS_TESTS_DRAWN_CLUSTER_H

#include <ubtools/suspects.h>

enum { MOST_FLOW_LINKS = 64 };

struct link_fault {
    double loss; /* in each direction */
    int64_t delay_ns;
    double lost_bandwidth; /* 0.5 for half of its lanes */
};

struct flow_path {
    uint32_t links[MOST_FLOW_LINKS]; /* the index of the port that heads each */
    size_t count;
};

struct drawn_cluster {
    struct soft *soft;
    const struct ubt_fabric *plan;
    const struct ubt_node **hosts;
    uint32_t host_count;
    const struct ubt_port **links;
    uint32_t link_count;
    struct link_fault *faults; /* by the index of the port that heads the link */

    uint64_t seed;
    unsigned flows, echoes; /* of each pair; and of each flow, in the first attempt */
    bool is_quick;          /* each host has one partner */
    bool transfers;         /* bandwidth and retransmissions are measured, and no echoes */
    bool is_untimed;        /* echoes give only their loss */
    double noise;           /* the share of first tests that a busy host makes far slower */
    void (*on_lossy_flow)(void *context, const struct flow_path *path); /* in a first test */
    void *context;

    struct next_hops **routes;   /* by node and destination, once they have been read */
    struct next_hops **distinct; /* for each node, a list of those, which its routes share */
};

/* These abort if the library fails. */
void open_drawn_cluster(struct drawn_cluster *drawn, const char *topology);
void close_drawn_cluster(struct drawn_cluster *drawn);
void clear_faults(struct drawn_cluster *drawn);
/* Of the link at that port, whichever end it is. */
struct link_fault *fault_at(const struct drawn_cluster *drawn, const struct ubt_port *port);
/* Tests the pairs, and the bad ones again. Free the result and the suspects. */
struct ubt_cluster *draw_tests(struct drawn_cluster *drawn, const struct ubt_fabric *plan,
                               struct ubt_suspects *suspects);

bool suspect_has_link(const struct ubt_suspect *suspect, const struct ubt_port *port);

#endif
