/* What the checks share. They run in turn, and each puts what an earlier finding explains under it.
 */
#ifndef UBTOOLS_HEALTH_JUDGE_H
#define UBTOOLS_HEALTH_JUDGE_H

#include <ubtools/monitor.h>
#include <ubtools/probe.h>

#include "base/util.h"
#include "fabric/port_text.h"

#include <math.h>
#include <stdlib.h>

/* The fabric may be NULL. */
static inline bool belongs_to(const struct ubt_fabric *fabric, const struct ubt_node *node)
{
    return fabric && node->index < fabric->node_count && fabric->nodes[node->index] == node;
}

struct judge_input {
    struct ubt_source *source; /* for route tables, and for a capture's analysis */
    const struct ubt_fabric *fabric;
    /* Each of these may be NULL. */
    const struct ubt_fabric *earlier;  /* from the start of the window */
    const struct ubt_fabric *last_run; /* from the state file */
    const struct ubt_fabric *expected; /* a snapshot or a plan */
    /* In place of that, a plan that was laid over the NPUs of a folder's hosts. */
    const struct ubt_fabric *plan_of_boards;
    struct ubt_source *baseline;        /* of an expected snapshot, for its route tables */
    const struct job *job;              /* to which the verdict is limited */
    const struct fabric_trends *trends; /* with this look's samples; may be NULL */
    const struct acknowledgements *acknowledgements; /* may be NULL */
    struct ubt_limits limits;
    unsigned sight; /* from sight_of() */
    const struct ubt_probed_link *suspects;
    size_t suspect_count;
};

/* NULL if the source failed or memory ran out. It changes none of its input. */
struct ubt_health *judge_fabric(const struct judge_input *input, struct ubt_error *error);

struct judge {
    const struct judge_input *input;
    const struct ubt_fabric *fabric;
    struct ubt_health *health;
    struct ubt_error *error;
    bool failed;
    struct ubt_finding spare_finding; /* stands in once memory has run out */
    struct ubt_finding **of_node;

    /* What is expected, or else what was there before; may be NULL. */
    const struct ubt_fabric *reference;
    struct ubt_node **present;       /* for each of its nodes, ours or NULL */
    const struct ubt_node **planned; /* for each of ours, its node or NULL */
    bool unmatchable;                /* some nodes have neither its GUIDs nor any name */

    int port_offsets[2];       /* that a plan adds to endpoints' ports, and to switches' */
    struct ubt_fabric *absent; /* missing nodes of which only a name is known; may be NULL */

    struct ubt_texts unobserved; /* the endpoints that are expected, and that nothing observed */

    struct ubt_finding *twins; /* of devices that appear as one node, so the topology is unsure */
    bool flapping;             /* within the window, so that routes change as they are read */

    struct wiring *wiring; /* once wiring_of() has made it */
    struct scope *scope;   /* from find_scope() on, if there is a job */
};

#define PRINTF_AT(index) __attribute__((format(printf, index, (index) + 1)))
#define EACH_PORT(port, fabric)                                                                    \
    for (struct ubt_port * (port) = NULL; ((port) = ubt_next_port(fabric, port));)
#define EACH_PORT_OF(port, node)                                                                   \
    for (struct ubt_port * (port) = (node)->ports;                                                 \
         (port) < END_OF((node)->ports, (node)->port_count); (port)++)

/* report.c */
/* Zeroed, or NULL after which the judge has failed. */
void *allocate(struct judge *judge, size_t count, size_t size);
/* Never NULL. The evidence can be added to. */
struct ubt_finding *new_finding(struct judge *judge, enum ubt_check check, const char *format, ...)
    PRINTF_AT(3);
void add_evidence(struct judge *judge, struct ubt_finding *finding, const char *format, ...)
    PRINTF_AT(3);
void advise(struct judge *judge, struct ubt_finding *finding, const char *format, ...) PRINTF_AT(3);
void add_text(struct judge *judge, struct ubt_texts *texts, const char *format, ...) PRINTF_AT(3);
/* A port or a node may be the reference's. A NULL port is passed over. */
void blame_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port);
void blame_node(struct judge *judge, struct ubt_finding *finding, const struct ubt_node *node);
/* These two name it in the finding, and leave it open to other findings. */
void name_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port);
void name_node(struct judge *judge, struct ubt_finding *finding, const struct ubt_node *node);
/* Marks a port as explained by a finding, without naming it as at fault. */
void explain_port(struct judge *judge, struct ubt_finding *finding, const struct ubt_port *port);
/* False for a node of the reference. */
bool is_ours(const struct judge *judge, const struct ubt_node *node);
struct ubt_finding *finding_of(const struct judge *judge, const struct ubt_port *port);
void not_checked(struct judge *judge, enum ubt_gap_kind kind, const char *format, ...) PRINTF_AT(3);
/* A failure of one node becomes something not checked. One of the whole source fails the judge. */
void note_failure(struct judge *judge, const struct ubt_error *failure);
struct duration_text {
    char text[32];
};
struct duration_text duration_text(int64_t ns);
bool is_wanted(const struct judge *judge, enum ubt_check check);
/* "a, b, c and 9 more" */
struct name_list {
    char text[6 * UBT_PORT_TEXT];
    size_t count;
};
void list_name(struct name_list *list, const char *name);
const char *listed_names(struct name_list *list);

/* match.c */
void match_nodes(struct judge *judge);
/* Our port for one of the reference's, and the other way. Each takes and may return NULL. */
struct ubt_port *present_port(const struct judge *judge, const struct ubt_port *planned);
struct ubt_port *planned_port(const struct judge *judge, const struct ubt_port *port);
/* The reference's port at the other end of that port's link, or NULL. */
struct ubt_port *planned_far_end(const struct judge *judge, const struct ubt_port *port);
/* The same port at the last run, or else at the start of the window; or NULL. */
const struct ubt_port *earlier_port(const struct judge *judge, const struct ubt_port *port);

/* The fabric at the last run, or else at the start of the window; or NULL. */
static inline const struct ubt_fabric *oldest_look(const struct judge_input *input)
{
    return input->last_run ? input->last_run : input->earlier;
}

void check_identities(struct judge *judge);
void check_addresses(struct judge *judge);
void check_remembered_nodes(struct judge *judge);
void name_dead_nodes(struct judge *judge);
void check_disabled_ports(struct judge *judge);
void name_nodes_behind_disabled_ports(struct judge *judge);
void check_flaps(struct judge *judge);
void check_cabling(struct judge *judge);
void check_missing_nodes(struct judge *judge);
void check_down_links(struct judge *judge);
void check_quality(struct judge *judge);
/* It takes over the findings about links that it explains, so it follows the checks that make them.
 */
void check_optics(struct judge *judge);
void check_routes(struct judge *judge);
void check_spares(struct judge *judge);
void check_limits(struct judge *judge);
void check_worsening(struct judge *judge);
void check_past_errors(struct judge *judge);
/* Outages that are over, and that nothing else explains. */
void note_outages(struct judge *judge);
void measure_coverage(struct judge *judge);
void check_unobserved(struct judge *judge);

/* job.c */
/* From a host list, or the path of a rank table. */
struct job *load_job(const char *nodes, struct ubt_error *error);
void free_job(struct job *job);

/* scope.c */
/* It follows the checks, whose findings tell what is lost. */
void find_scope(struct judge *judge);
/* Each may be ours or the reference's. Without a job, all are. */
bool is_node_in_scope(const struct judge *judge, const struct ubt_node *node);
bool is_port_in_scope(const struct judge *judge, const struct ubt_port *port);
/* Marks the findings that are elsewhere, and drops such gaps. The source's gaps must be the last.
 */
void set_aside(struct judge *judge);
void free_scope(struct scope *scope);

/* drain.c, wiring.c */
void list_drain(struct judge *judge);
void free_wiring(struct wiring *wiring);

#define UNOBSERVED_WORDS "expected and not observed"

/* absent.c: names a node of which nothing else is known. */
void name_absent_node(struct judge *judge, struct ubt_finding *finding, const char *name);

/* numbering.c */
/* Sets the port offsets. Nodes must have been matched. */
void check_numbering(struct judge *judge);
/* A plan may not know a node's type, and a host does not know its neighbour's. */
bool is_switch_by_either(const struct judge *judge, const struct ubt_node *node);

/* planned.c */
void check_planned_links(struct judge *judge);
/* Says so in each finding that names a far end which is only planned. */
void note_planned_ends(struct judge *judge);
bool is_planned_up(const struct judge *judge, const struct ubt_port *port);

/* records.c */
void check_error_records(struct judge *judge);
/* The correctable flags that a port has set since the look before, but for masked ones. */
uint32_t new_port_errors(const struct judge *judge, const struct ubt_port *port);

/* counters.c */
void check_counters(struct judge *judge);

/* hccn_tool is only asked, so no command of ours can change an Ascend NPU's port. */
static inline bool can_be_changed(const struct ubt_port *port)
{
    return !ubt_has(&port->node->values, UBT_DEVICE_ID);
}

/* speed.c */
void check_speed(struct judge *judge, const struct ubt_port *port);

/* health.c */
void free_finding(struct ubt_finding *finding);
/* What is left of a verdict's judge: which nodes are which of the expected, for present_port(). */
const struct judge *matching_of(const struct ubt_health *health);

/* coverage.c */
/* True for just one end of each link that is or should be up, and for a port with no known end. */
bool heads_wanted_link(const struct ubt_port *port);

/* quality.c */
bool has_error_rates(const struct ubt_health *health, const struct ubt_port *port);

/* Of one of our ports, from check_quality() on. */
static inline const struct ubt_rates *rates_of(const struct ubt_health *health,
                                               const struct ubt_port *port)
{
    return &health->rates[ubt_port_index(port)];
}

/* Packets that came in and had nowhere to go follow from what is wrong with the node's other ports.
 */
struct ubt_finding *cause_of_forwarding_drops(const struct judge *judge,
                                              const struct ubt_node *node);

/* outages.c */
/* The latest of a port's UBT_DOWN_TIMES or UBT_UP_TIMES, or 0. */
int64_t last_time(const struct ubt_port *port, enum ubt_measurement_id id);
/* The unexplained ports that pass a test, by when they last went down, and then NULL. Free it. */
struct ubt_port **fallen_ports(struct judge *judge,
                               bool (*passes)(const struct judge *, const struct ubt_port *));
/* How many of those fell in the same instant as the first. */
size_t fell_together(struct ubt_port *const *ports);
bool are_one_cable(struct ubt_port *const *ports, size_t count);
/* Of a port that is dark: whether it is expected up or in use, and the words for that. */
bool should_be_up(const struct judge *judge, const struct ubt_port *port);
const char *why_wanted(const struct judge *judge, const struct ubt_port *port);
struct ubt_finding *report_down_link(struct judge *judge, const struct ubt_port *port,
                                     const struct ubt_port *far);

#endif
