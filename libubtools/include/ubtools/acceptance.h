/*
 * Accepting a fabric: a watch that is long enough to prove its error rates, and a verdict on each
 * link of the plan. It is stricter than a monitor's status, since it asks for proof.
 */
#ifndef UBTOOLS_ACCEPTANCE_H
#define UBTOOLS_ACCEPTANCE_H

#include <ubtools/monitor.h>

UBT_BEGIN_DECLS

/* The highest bit error rate before FEC that Huawei's fault diagnosis accepts in a new cluster. */
#define UBT_ACCEPTANCE_BER 5e-6

/* From best to worst. */
enum ubt_acceptance_verdict {
    UBT_ACCEPTANCE_PASSED,
    UBT_ACCEPTANCE_PROVISIONAL, /* no fault counts against it, but less was proved than is asked */
    UBT_ACCEPTANCE_INCOMPLETE,  /* something that should have been judged was not */
    UBT_ACCEPTANCE_FAILED,
};

/* Of one link or node, from best to worst. */
enum ubt_acceptance_result {
    UBT_RESULT_PASSED,
    UBT_RESULT_ONE_WAY,  /* only one end has counters, so only one direction was measured */
    UBT_RESULT_UNPROVEN, /* too few bits were seen to prove the limit after FEC */
    UBT_RESULT_NOT_JUDGED,
    UBT_RESULT_ACKNOWLEDGED,
    UBT_RESULT_SUSPECT, /* a cluster test blames it */
    UBT_RESULT_FAILED,
};

enum ubt_cabling {
    UBT_CABLING_AS_PLANNED,
    UBT_CABLING_UNCONFIRMED, /* nothing tells where the cable leads, or where it should */
    UBT_CABLING_MISSING,     /* it is planned, and is down, leads elsewhere or has lost a node */
    UBT_CABLING_UNPLANNED,
};

/* The words of JSON for those, in lists that are never freed. */
const struct ubt_value_name *ubt_acceptance_verdict_names(void);
const struct ubt_value_name *ubt_acceptance_result_names(void);
const struct ubt_value_name *ubt_cabling_names(void);

/* What a cluster test blames. */
struct ubt_test_suspect {
    char *title, *evidence;
    struct ubt_texts nodes, ports;
};

/* What the JSON of a test between many hosts says. */
struct ubt_cluster_test {
    char *path;
    char *pattern; /* "ping" for echoes between all pairs */
    bool simulated;
    char *why_incomplete; /* NULL if it ran to its end */
    uint64_t hosts;
    uint64_t results, untested_pairs; /* a result is that of a pair, or of a collective's size */
    uint64_t bad_results;             /* slow, lossy or beyond a limit that the test was given */
    uint64_t failures;                /* tests that failed, wrong data, and unreachable nodes */
    struct ubt_test_suspect *suspects;
    size_t suspect_count;
};

/*
 * Reads a file of at most 1 GiB, in a time that grows with its size. It fails for JSON that is not
 * from such a test. The caller frees the result.
 */
struct ubt_cluster_test *ubt_read_cluster_test(const char *path, struct ubt_error *error);
/* Takes NULL too. */
void ubt_cluster_test_free(struct ubt_cluster_test *test);

/* A link that is planned, or up, or both. Each real number is NAN if unknown. */
struct ubt_accepted_link {
    /* The fabric's ports, or the plan's where it has none such. The second may be NULL. */
    const struct ubt_port *ends[2];
    const struct ubt_node *on_map[2]; /* their nodes in the acceptance's map, or NULL */
    const struct ubt_port *planned;   /* one of its ends in the plan, or NULL */
    enum ubt_cabling cabling;
    enum ubt_acceptance_result result;
    const struct ubt_finding *finding; /* the worst that concerns it, or NULL */
    const char *remark;                /* what no finding says of its result, or NULL */

    int32_t planned_width, planned_lane_kbps; /* UBT_UNKNOWN unless the plan states it */
    int32_t width, lane_kbps;                 /* UBT_UNKNOWN unless it is up */
    /* Of the worse direction. */
    double ber_before_fec, ber_after_fec;
    double ber_bound; /* the rate after FEC is below it, with 95% confidence */
    double bits;      /* that were received in the watch */
    double retries_per_second, drops_per_second;
    double rx_power_dbm[2]; /* of each end's weakest lane */
};

struct ubt_accepted_node {
    const struct ubt_node *node; /* the fabric's, or the plan's if it was not found */
    const struct ubt_node *on_map;
    bool is_found, is_planned;
    enum ubt_acceptance_result result; /* of the node itself, whatever its links' are */
    const struct ubt_finding *finding;
};

/* Something that keeps the fabric from an unqualified pass. */
struct ubt_reservation {
    enum ubt_acceptance_verdict verdict;
    enum ubt_status status;
    char *text;
    const char *advice;
};

struct ubt_acceptance {
    enum ubt_acceptance_verdict verdict;
    /* Ok for a provisional verdict too, unless a fault was acknowledged. */
    enum ubt_status status;
    struct ubt_reservation *reservations; /* worst first */
    size_t reservation_count;

    struct ubt_health *health;    /* the monitor's verdict at the end of the watch */
    const struct ubt_fabric *map; /* the plan, or the fabric if no plan's nodes could be matched */
    struct ubt_accepted_link *links; /* worst first */
    size_t link_count;
    struct ubt_accepted_node *nodes; /* worst first */
    size_t node_count;
    int64_t needed_ns; /* to prove the limit after FEC on the slowest link; 0 if unknown */
    bool was_interrupted;
};

struct ubt_acceptance_options {
    struct ubt_limits limits; /* those that the monitor was given */
    int64_t window_ns;        /* or UBT_UNKNOWN, for as long as the proof takes */
    struct ubt_cluster_test *const *tests;
    size_t test_count;
    /* Called several times a second, and may be NULL. Returning false ends the watch early. */
    bool (*on_progress)(void *context, int64_t elapsed_ns, int64_t total_ns);
    void *context;
};

/*
 * Has the monitor look at its source at both ends of a watch, and reads the counters every few
 * seconds in between. A recording has its own window. It fails if the source does, or if the proof
 * would take more than a week. The caller frees the result, which may outlive the monitor.
 */
struct ubt_acceptance *ubt_accept(struct ubt_monitor *monitor, struct ubt_source *source,
                                  const struct ubt_acceptance_options *options,
                                  struct ubt_error *error);
/* Frees its health too. Takes NULL. */
void ubt_acceptance_free(struct ubt_acceptance *acceptance);

UBT_END_DECLS

#endif
