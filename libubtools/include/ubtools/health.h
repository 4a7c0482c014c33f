/* A verdict on a fabric: findings with their cause, evidence and cure. monitor.h makes them. */
#ifndef UBTOOLS_HEALTH_H
#define UBTOOLS_HEALTH_H

#include <ubtools/hostlist.h>

UBT_BEGIN_DECLS

/* Numbered as a monitoring plugin's exit status. */
enum ubt_status { UBT_STATUS_OK, UBT_STATUS_WARNING, UBT_STATUS_CRITICAL, UBT_STATUS_UNKNOWN };

const struct ubt_value_name *ubt_status_names(void);

struct ubt_texts {
    char **items;
    size_t count;
};

/* Frees the texts and their list, and leaves it empty. */
void ubt_texts_free(struct ubt_texts *texts);

/* One cause is one finding. A port or node that is missing is that of the expected fabric. */
struct ubt_finding {
    enum ubt_check check;
    enum ubt_severity severity;
    const struct ubt_port **ports; /* at fault, in the order in which people count */
    size_t port_count;
    const struct ubt_node **nodes;
    size_t node_count;
    char *evidence, *advice;
    struct ubt_texts consequences;
    struct ubt_texts spare_paths; /* that would replace a failed NPU's links */
    int64_t first_seen_ns, last_seen_ns;
    bool is_elsewhere; /* than the nodes that were asked for, so it leaves the status */
    size_t order;      /* in which the checks found it */
    uint64_t symptoms; /* a bit for each enum ubt_check that is among its consequences */
    bool is_disabled;  /* the link is down because somebody has switched it off */
    /* NULL, unless it is acknowledged, and so does not count for the status. */
    char *acknowledged_why;
    int64_t acknowledged_until_ns;
    double rate; /* of the errors or drops that it is about, or 0 */
};

static inline bool ubt_counts_for_status(const struct ubt_finding *finding)
{
    return !finding->is_elsewhere && !finding->acknowledged_why;
}

/* How much of what was expected a verdict rests on. With nothing expected, what was found is. */
struct ubt_coverage {
    size_t nodes_expected, nodes_seen;
    size_t links_expected, links_judged;
};

/* It never changes, so threads may share it. All that it points to lasts until it is freed. */
struct ubt_health {
    enum ubt_status status;
    const struct ubt_fabric *fabric; /* as it was judged */
    struct ubt_finding **findings;   /* worst first; then those acknowledged, and elsewhere */
    size_t finding_count;
    struct ubt_gap *unchecked;
    size_t unchecked_count;
    const struct ubt_gap *why_unknown; /* the first of those that keeps it from being ok, or NULL */
    struct ubt_finding **of_port;      /* the worst for each of the fabric's ports, or NULL */
    struct ubt_rates *rates;           /* of each of them, by ubt_port_index() */
    struct ubt_texts spares;           /* that are there */

    struct ubt_hostlist drain; /* the endpoints that should take no job */
    char *drain_hostlist;      /* their machines, as far as known, for scontrol; may be empty */

    struct ubt_coverage coverage;
    size_t links, links_with_rates; /* those that are up, and those of them with error rates */
    int64_t window_ns;              /* 0 if there was none */
    double ber_bound; /* after FEC, that all clean links are shown to be below; or NAN */
};

/* Unknown for a link that is up and whose error rates are not known. An unused port is ok. */
enum ubt_status ubt_port_status(const struct ubt_health *health, const struct ubt_port *port);

/* "link-down at leaf0:2, spine0:0": the check, and the first few nodes or else ports at fault. */
void ubt_text_finding(struct ubt_text *text, const struct ubt_finding *finding);

enum { UBT_FINDING_TEXT = 5 * UBT_PORT_TEXT };

/* Takes NULL too. It may be called after the monitor is freed, and from another thread. */
void ubt_health_free(struct ubt_health *health);

UBT_END_DECLS

#endif
