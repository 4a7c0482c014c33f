/*
 * From tests between pairs of hosts to what is at fault. It takes only what hosts can measure, end
 * to end, and perhaps a plan and route tables. Which of several equal paths a packet took stays
 * unknown.
 *
 * Add the hosts and each test. Ask ubt_pairs_to_retry(), test those again alone, and add that too.
 * Then ubt_find_suspects() gives the verdict.
 */
#ifndef UBTOOLS_SUSPECTS_H
#define UBTOOLS_SUSPECTS_H

#include <ubtools/source.h>

UBT_BEGIN_DECLS

enum { UBT_MAX_CLUSTER_HOSTS = 65536, UBT_MAX_CLUSTER_PAIRS = 1 << 26 };

/* The tests of a cluster, summed up for each pair in about 130 bytes. */
struct ubt_cluster;

/*
 * `plan` may be NULL, and else must outlive the cluster. Round trips that differ by less than
 * `rtt_margin_ns` count as alike: 0 suits a simulated clock, and 1 ms hosts that answer in software
 * on shared cores. Free the result with ubt_cluster_free(), which takes NULL too.
 */
struct ubt_cluster *ubt_cluster_new(const struct ubt_fabric *plan, int64_t rtt_margin_ns,
                                    struct ubt_error *error);
void ubt_cluster_free(struct ubt_cluster *cluster);

/*
 * Adds one end of tests, and returns its number (0, 1 and so on) or -1. Where several devices of
 * one machine are hosts, `machine` names it, so that it can be blamed as a whole; else it is NULL.
 * Both are copied. The plan's node is found by `name`, else by `machine`, in either letter case
 * and with or without a domain. "node7" also stands for all of node7-npu0, node7-npu1 and so on.
 */
int ubt_cluster_add_host(struct ubt_cluster *cluster, const char *name, const char *machine,
                         struct ubt_error *error);
size_t ubt_cluster_host_count(const struct ubt_cluster *cluster);
/* The cluster owns it. */
const char *ubt_cluster_host_name(const struct ubt_cluster *cluster, uint32_t host);

/*
 * Reads the route tables of the plan's nodes, once all hosts have been added. `fabric` is a scan of
 * `source`, which may be a snapshot; neither is kept. It takes one read for each node, and 4 bytes
 * for each node and host, up to 128 MiB.
 *
 * Returns 1 if the tables lead from each planned host to all others. Else it returns 0, and the
 * plan's shortest paths stand in for them; or -1 if memory ran out.
 */
int ubt_cluster_read_routes(struct ubt_cluster *cluster, struct ubt_source *source,
                            const struct ubt_fabric *fabric, struct ubt_error *error);

/* One test of one flow, which is one source port. What was not measured stays 0. */
struct ubt_pair_test {
    uint32_t from, target;
    unsigned attempt; /* 0 at first; 1, 2 and so on when the pair is tried again alone */
    bool failed;      /* no connection, a transfer that did not complete, or wrong data */

    uint64_t sent, lost;  /* echoes; one that came late is not lost */
    int64_t least_rtt_ns; /* the quickest round trip, which a busy host delays least */

    double bits_per_second;
    uint64_t packets, retransmissions;
    double cpu_wait; /* the share of the time, 0 to 1, that the busier end waited for a CPU */
};

/*
 * Takes constant time. Both directions and all flows of two hosts make one pair, which is as good
 * as the worst of them. So an attempt after the first repeats them all, from the same source ports.
 * Add a pair's attempts in order.
 */
int ubt_cluster_add_test(struct ubt_cluster *cluster, const struct ubt_pair_test *test,
                         struct ubt_error *error);

enum ubt_symptom {
    UBT_SYMPTOM_FAILURE = 1, /* a test failed, or a flow lost every echo */
    UBT_SYMPTOM_LOSS = 2,
    UBT_SYMPTOM_RETRANSMISSIONS = 4,
    UBT_SYMPTOM_LATENCY = 8,
    UBT_SYMPTOM_BANDWIDTH = 16,
};

/* The words of JSON for those, in a list that is never freed. */
const struct ubt_value_name *ubt_symptom_names(void);

struct ubt_bad_pair {
    uint32_t from, target; /* as in the pair's first test */
    unsigned symptoms;     /* enum ubt_symptom */
};

struct ubt_bad_pairs {
    struct ubt_bad_pair *items; /* free() it */
    size_t count;
};

/*
 * The pairs that look bad in every attempt so far. Those tried least come first, and among them
 * the hosts take turns, so a caller that is short of time may stop anywhere. It costs about as much
 * as sorting the pairs.
 */
int ubt_pairs_to_retry(struct ubt_cluster *cluster, struct ubt_bad_pairs *pairs,
                       struct ubt_error *error);

enum ubt_suspect_kind {
    UBT_SUSPECT_PART,       /* a host, machine, link or switch; or several that look the same */
    UBT_SUSPECT_PAIR,       /* a bad pair that no such part explains */
    UBT_SUSPECT_WIDESPREAD, /* many such pairs */
};

/* What was measured between some pairs. A figure that was not is NAN. */
struct ubt_pair_figures {
    double loss;            /* lost echoes for each one sent */
    double retransmissions; /* for each packet */
    double rtt_ns, bits_per_second;
};

size_t ubt_cluster_pair_count(const struct ubt_cluster *cluster);
/*
 * The figures of a pair, by its number in the order of first tests: the loss of all attempts, and
 * the worst flow of the best one.
 */
struct ubt_pair_figures ubt_cluster_pair(const struct ubt_cluster *cluster, size_t number,
                                         uint32_t *from, uint32_t *target);

struct ubt_suspect {
    enum ubt_suspect_kind kind;
    unsigned symptoms; /* enum ubt_symptom */

    const char **nodes; /* the names of hosts, machines and switches */
    size_t node_count;
    const struct ubt_port *
        *links; /* one end of each, in the plan; with a `reason` it may lack a peer */
    size_t link_count;
    /* If above 1, so many parts cannot be told apart: at least one of them is at fault. */
    size_t alternatives;
    /* The routes are unknown, and it is to blame only if they are the shortest. */
    bool is_uncertain;

    size_t pairs;                   /* that were tested, and whose paths may cross it */
    size_t bad_pairs;               /* that it explains */
    size_t detours;                 /* of those: whose shortest paths do not cross it */
    size_t retried, confirmed;      /* of those: tried again, and bad again */
    size_t flows, bad_flows;        /* of those pairs: all, and those that failed or lost echoes */
    struct ubt_bad_pair example;    /* one of them */
    struct ubt_pair_figures actual; /* of the bad pairs that use it most */
    struct ubt_pair_figures usual;  /* of pairs that are comparable */

    /* If the fabric itself shows the fault, that in words; there are then no pairs. Else NULL. */
    char *reason;
};

struct ubt_suspects {
    struct ubt_suspect *items; /* the gravest first */
    size_t count;
    struct ubt_bad_pairs bad; /* every pair that counts as bad; each belongs to a suspect */
    size_t pairs;             /* that were tested */
    size_t cleared_pairs;     /* that looked bad at first, and do not count */
    uint32_t *unplanned;      /* hosts that the plan lacks, which are judged as without one */
    size_t unplanned_count;
};

/*
 * Names the fewest parts that explain the bad pairs. The time grows with the pairs, and with hosts
 * times the plan's links. The result points into the cluster and the plan. Release it with
 * ubt_suspects_free(), also after a failure.
 */
int ubt_find_suspects(struct ubt_cluster *cluster, struct ubt_suspects *suspects,
                      struct ubt_error *error);
void ubt_suspects_free(struct ubt_suspects *suspects);

/* What the echoes of the first attempts could not have shown. */
struct ubt_echo_coverage {
    /*
     * The loss on the least tried link that one run in a hundred would miss. For hosts outside a
     * plan, a pair counts as a link. NAN if nothing was tested.
     */
    double unseen_loss;
    bool knows_routes; /* else the links are those of the shortest paths */
    size_t used_links;
    const struct ubt_port **unused_links; /* one end of each, in the plan; free() the array */
    size_t unused_link_count;
};

/* Costs one search of the plan for each host. Free `unused_links` also after a failure. */
int ubt_measure_echo_coverage(struct ubt_cluster *cluster, struct ubt_echo_coverage *coverage,
                              struct ubt_error *error);

/* By names alone: whether this is a CSV, or a folder with ping_result_*.csv of MindCluster. */
bool ubt_is_ping_results(const char *path);
/*
 * Adds the hosts and tests of such a file, or of all in a folder and its super-pod-* folders. Hosts
 * are named by their addresses. The files do not count pings, so each row is taken as 1,000.
 */
int ubt_read_ping_results(struct ubt_cluster *cluster, const char *path, struct ubt_error *error);

UBT_END_DECLS

#endif
