/* What is to blame in a modelled job. The source shows it, so nothing is inferred from rates. */
#include "base/array.h"
#include "base/util.h"
#include "cluster/job_state.h"
#include "flow/rates.h"

#include <math.h>

#define NOTICEABLE_RETRY_SHARE 0.02 /* of a link's time */
#define NOTICEABLE_LOSS 0.001

struct accuser {
    const struct ubt_modelled_job *job;
    struct ubt_suspects *suspects;
    bool is_out_of_memory;
};

static const struct ubt_port *planned_port(const struct ubt_modelled_job *job,
                                           const struct ubt_port *port)
{
    const struct ubt_fabric *plan = job->state->plan;
    const struct ubt_node *node = plan ? ubt_counterpart(plan, port->node) : NULL;
    return node && port->number < node->port_count ? &node->ports[port->number] : NULL;
}

/* Adds what is wrong with a link that is up, and returns its symptoms. */
static unsigned tell_weakness(const struct ubt_modelled_job *job, const struct ubt_port *port,
                              struct ubt_text *text)
{
    const struct ubt_port *far = ubt_far_end(port);
    unsigned symptoms = 0;
    struct ubt_shortfall shortfall = ubt_link_shortfall(port, planned_port(job, port));
    if (shortfall.is_narrow || shortfall.is_slow) {
        symptoms |= UBT_SYMPTOM_BANDWIDTH;
        ubt_text_add(text, " It runs at ");
        ubt_text_speed(text, ubt_link_width(port),
                       (int32_t)ubt_number(&port->values, UBT_LANE_KBPS));
        ubt_text_add(text, ", and should run at ");
        ubt_text_speed(text, shortfall.width, shortfall.lane_kbps);
        ubt_text_add(text, ".");
    }
    double retries = fmax(ubt_port_delta(port, UBT_RETRY_REQUESTS).per_second,
                          ubt_port_delta(far, UBT_RETRY_REQUESTS).per_second);
    double retry_share = retries * RETRY_COST_NS / NS_PER_S;
    if (retry_share >= NOTICEABLE_RETRY_SHARE) {
        symptoms |= UBT_SYMPTOM_BANDWIDTH;
        ubt_text_printf(text, " Retries take %.3g%% of its time.", 100 * fmin(retry_share, 1));
    }
    double loss = fmax(job->model->links[ubt_port_index(port)].loss,
                       job->model->links[ubt_port_index(far)].loss);
    if (loss >= NOTICEABLE_LOSS) {
        symptoms |= UBT_SYMPTOM_LOSS;
        ubt_text_printf(text, " It loses %.3g%% of its packets.", 100 * loss);
    }
    return symptoms;
}

bool ubt_is_weak_link(const struct ubt_modelled_job *job, uint32_t link)
{
    char unused[8];
    struct ubt_text text = UBT_TEXT(unused);
    const struct ubt_port *port = ubt_port_of_link(job, link);
    return port->peer && tell_weakness(job, port, &text);
}

/* With a node, a link, or neither. NULL if memory ran out. */
static struct ubt_suspect *accuse(struct accuser *accuser, const char *node,
                                  const struct ubt_port *link, unsigned symptoms,
                                  const char *reason)
{
    struct ubt_suspect *suspect = PUSH(accuser->suspects->items, accuser->suspects->count);
    if (suspect) {
        struct ubt_pair_figures unknown = {
            .loss = NAN, .retransmissions = NAN, .rtt_ns = NAN, .bits_per_second = NAN};
        *suspect = (struct ubt_suspect){.symptoms = symptoms,
                                        .alternatives = 1,
                                        .actual = unknown,
                                        .usual = unknown,
                                        .reason = strdup(reason)};
    }
    if (!suspect || !suspect->reason || (node && !PUSH(suspect->nodes, suspect->node_count)) ||
        (link && !PUSH(suspect->links, suspect->link_count))) {
        accuser->is_out_of_memory = true;
        return NULL;
    }
    if (node)
        suspect->nodes[0] = node;
    if (link)
        suspect->links[0] = link;
    return suspect;
}

static void accuse_absent_rank(struct accuser *accuser, const struct ubt_absent_rank *absent)
{
    char reason[128 + UBT_MAX_NAME];
    struct ubt_text text = UBT_TEXT(reason);
    ubt_text_add(&text, absent->lacks_routes ? "No route leads between it and the other ranks"
                                             : "It is dead or cannot be reached");
    if (absent->spare)
        ubt_text_printf(&text, ", so %s takes its place.", absent->spare->name);
    else
        ubt_text_add(&text, ", so it is left out.");
    accuse(accuser, absent->name, NULL, UBT_SYMPTOM_FAILURE, reason);
}

static void accuse_if_weak(struct accuser *accuser, const struct ubt_port *port)
{
    const uint8_t *uses = accuser->job->uses;
    if (!uses[ubt_port_index(port)] && !uses[ubt_port_index(ubt_far_end(port))])
        return;
    char reason[256];
    struct ubt_text text = UBT_TEXT(reason);
    ubt_text_add(&text, "It is on the ranks' way.");
    unsigned symptoms = tell_weakness(accuser->job, port, &text);
    if (symptoms)
        accuse(accuser, NULL, port, symptoms, reason);
}

static void accuse_unrouted_pair(struct accuser *accuser, struct ubt_pair pair)
{
    struct ubt_node **nodes = accuser->job->fabric->nodes;
    size_t count = accuser->job->state->unrouted_count;
    char reason[128 + 2 * UBT_MAX_NAME];
    struct ubt_text text = UBT_TEXT(reason);
    ubt_text_printf(&text, "The route tables drop or loop what %s sends to %s.",
                    nodes[pair.from]->name, nodes[pair.target]->name);
    if (count > MOST_UNROUTED_PAIRS)
        ubt_text_printf(&text, " They fail %zu pairs in all.", count);
    struct ubt_suspect *suspect =
        accuse(accuser, nodes[pair.from]->name, NULL, UBT_SYMPTOM_FAILURE, reason);
    if (!suspect || !PUSH(suspect->nodes, suspect->node_count)) {
        accuser->is_out_of_memory = true;
        return;
    }
    suspect->kind = UBT_SUSPECT_PAIR;
    suspect->nodes[1] = nodes[pair.target]->name;
}

/* Of all of a node's links, in both directions. */
static unsigned uses_at(const struct ubt_modelled_job *job, const struct ubt_node *node)
{
    unsigned uses = 0;
    for (const struct ubt_port *port = node->ports; port < END_OF(node->ports, node->port_count);
         port++)
        if (port->peer)
            uses |= job->uses[ubt_port_index(port)] | job->uses[ubt_port_index(ubt_far_end(port))];
    return uses;
}

static bool is_contended(const struct ubt_modelled_job *job, const struct ubt_node *node)
{
    return uses_at(job, node) & UBT_LINK_CONTENDED;
}

/* A link to an endpoint that the traffic does not touch would not have helped it. */
static bool might_carry(const struct ubt_modelled_job *job, const struct ubt_node *node)
{
    return ubt_is_switch(node) || uses_at(job, node);
}

static void accuse_if_planned(struct accuser *accuser, const struct ubt_port *port)
{
    const struct ubt_modelled_job *job = accuser->job;
    const struct ubt_port *planned = planned_port(job, port);
    if (!planned || !planned->peer || ubt_is_dark(planned) || !is_contended(job, port->node))
        return;
    const struct ubt_node *peer = ubt_counterpart(job->fabric, planned->peer);
    bool would_help = peer ? might_carry(job, peer) : ubt_is_switch(planned->peer);
    bool is_named_at_peer = peer && peer->index < port->node->index && is_contended(job, peer);
    if (would_help && !is_named_at_peer)
        accuse(accuser, NULL, planned, UBT_SYMPTOM_BANDWIDTH,
               "It is planned and carries nothing, and links beside it are full.");
}

/* Without a plan, only its past tells a failed link from a port without a cable. */
static bool has_lost_useful_link(const struct ubt_modelled_job *job, const struct ubt_port *port)
{
    bool is_lost = port->state == UBT_PORT_TRAINED ||
                   (ubt_is_dark(port) && ubt_port_real(port, UBT_LINK_DOWNS) > 0);
    return is_lost && might_carry(job, port->node);
}

static void accuse_lost_links(struct accuser *accuser)
{
    const struct ubt_modelled_job *job = accuser->job;
    size_t ends = 0;
    bool matters = false;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(job->fabric, port));) {
        if (has_lost_useful_link(job, port)) {
            ends++;
            matters = matters || is_contended(job, port->node);
        }
    }
    if (ends < 2 || !matters)
        return;
    struct ubt_suspect *suspect =
        accuse(accuser, NULL, NULL, UBT_SYMPTOM_BANDWIDTH,
               "They have had a link and carry nothing, and links beside them are full.");
    for (const struct ubt_port *port = NULL;
         suspect && (port = ubt_next_port(job->fabric, port));) {
        if (!has_lost_useful_link(job, port))
            continue;
        if (PUSH(suspect->links, suspect->link_count))
            suspect->links[suspect->link_count - 1] = port;
        else
            accuser->is_out_of_memory = true;
    }
}

/* That explains its neighbours' ports, whether it was asked for or not. */
static bool misses_endpoint(const struct ubt_modelled_job *job)
{
    const struct ubt_fabric *named = job->state->named;
    for (size_t i = 0; i < named->node_count; i++)
        if (!ubt_is_switch(named->nodes[i]) && !ubt_counterpart(job->fabric, named->nodes[i]))
            return true;
    return false;
}

int ubt_find_job_suspects(const struct ubt_modelled_job *job, struct ubt_suspects *suspects,
                          struct ubt_error *error)
{
    struct accuser accuser = {.job = job, .suspects = suspects};
    *suspects = (struct ubt_suspects){0};
    for (size_t i = 0; i < job->absent_count; i++)
        accuse_absent_rank(&accuser, &job->absent[i]);
    for (size_t i = 0; i < MIN(job->state->unrouted_count, MOST_UNROUTED_PAIRS); i++)
        accuse_unrouted_pair(&accuser, job->state->unrouted[i]);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(job->fabric, port));) {
        if (ubt_heads_link(port))
            accuse_if_weak(&accuser, port);
        else if (ubt_is_dark(port))
            accuse_if_planned(&accuser, port);
    }
    if (!job->state->plan && !misses_endpoint(job))
        accuse_lost_links(&accuser);
    return accuser.is_out_of_memory ? ubt_fail_memory(error) : 0;
}
