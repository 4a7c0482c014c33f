/*
 * How clients and the load share the links. Each client has its own clock, so their packets never
 * meet. The flow model gives each flow its rate, and a client's packets then cross each link at the
 * speed that the others leave it. Rates here are in flits a second, also in the model.
 */
#include <ubtools/topology.h>

#include "base/array.h"
#include "fabric/all_paths.h"
#include "soft/client_flows.h"

#include <math.h>

enum {
    SWEEP_NS = 100000000,
    MOST_PATH_HOPS = 64,
    /* A load of more flows is not solved again for each client. They get what it leaves. */
    MOST_YIELDING_FLOWS = 20000,
    REST_PER_WORK = 4, /* solving may take a fifth of the daemon's time */
};

#define LEAST_SHARE 0.05 /* of a full link, for packets that the model has not given a rate */
#define HEADROOM 1.25    /* so that a flow that has what it asks for can show that it wants more */

struct problem {
    struct soft *soft;
    struct ubt_model *model;
    struct ubt_model_flow *flows; /* each client's in turn, and then the load's */
    size_t count;
    void **path_blocks; /* what the clients' flows point to */
    size_t block_count;
    bool load_yields;
};

static size_t links_by_table(void *context, uint32_t index, uint32_t destination, uint32_t *links)
{
    struct soft *soft = context;
    struct soft_node *node = &soft->nodes[index];
    uint32_t cna = (uint32_t)ubt_number(&soft->nodes[destination].plan->values, UBT_CNA);
    uint16_t ports[UBT_MAX_PLANNED_PORTS];
    size_t count = route_ports(soft, node, cna, ports);
    for (size_t i = 0; i < count; i++)
        links[i] = node->plan->first_port + ports[i];
    return count;
}

struct ubt_model *model_of_links(struct soft *soft)
{
    struct ubt_model *model = ubt_model_new(soft->plan->node_count, soft->plan->port_count, NULL);
    if (!model)
        return NULL;
    model->routes = links_by_table;
    model->routes_context = soft;
    for (size_t i = 0; i < model->node_count; i++)
        model->forwards[i] = soft_forwards(&soft->nodes[i]);
    for (size_t i = 0; i < model->link_count; i++) {
        const struct soft_port *port = &soft->ports[i];
        model->links[i] =
            (struct ubt_model_link){.from = port->node->index,
                                    .to = (port->peer ? port->peer : port)->node->index,
                                    .bits_per_second = capacity_of(port)};
    }
    return model;
}

/* Room for the paths, and after them for so many links of each. */
static struct ubt_model_path *new_paths(struct problem *problem, size_t count, size_t hops,
                                        uint32_t **links)
{
    void **block = PUSH(problem->path_blocks, problem->block_count);
    if (!block)
        return NULL;
    struct ubt_model_path *paths = *block = calloc(count, sizeof *paths + hops * sizeof **links);
    if (paths)
        *links = (uint32_t *)(void *)(paths + count);
    return paths;
}

/* The way that the packets' hash takes. A flow that gets nowhere is left without a path. */
static void follow_hash(struct problem *problem, const struct flow_key *key,
                        struct ubt_model_flow *flow)
{
    struct soft *soft = problem->soft;
    uint32_t *links = NULL;
    struct ubt_model_path *path = new_paths(problem, 1, MOST_PATH_HOPS, &links);
    flow->spread = UBT_GIVEN_PATHS;
    flow->paths = path;
    if (!path)
        return;
    path->links = links;
    struct soft_node *node = &soft->nodes[flow->from];
    while (node->index != flow->to && path->link_count < MOST_PATH_HOPS) {
        int number = port_by_hash(soft, node, key);
        if (number < 0 || !node->ports[number].peer)
            return;
        links[path->link_count++] = node->plan->first_port + (uint32_t)number;
        node = node->ports[number].peer->node;
    }
    flow->path_count = node->index == flow->to;
}

static void follow_split(struct problem *problem, const struct path_split *split,
                         struct ubt_model_flow *flow)
{
    uint32_t *links = NULL;
    struct ubt_model_path *paths = new_paths(problem, split->count, UBT_MAX_STEERED_HOPS, &links);
    flow->spread = UBT_GIVEN_PATHS;
    flow->paths = paths;
    for (size_t i = 0; paths && i < split->count; i++, links += UBT_MAX_STEERED_HOPS) {
        const struct steered_path *steered = &split->paths[i];
        memcpy(links, steered->ports, sizeof steered->ports);
        paths[flow->path_count++] = (struct ubt_model_path){
            .links = links, .link_count = steered->hops, .weight = steered->share};
    }
}

static struct client_flow *entered_from(struct client_flow *flow)
{
    while (flow && !flow->has_entered)
        flow = table_next(flow);
    return flow;
}

#define EACH_ENTERED(flow, session)                                                                \
    for (struct client_flow * (flow) = entered_from(table_first(&(session)->flows)); (flow);       \
         (flow) = entered_from(table_next(flow)))

static bool add_client_flows(struct problem *problem, struct soft_session *session)
{
    struct soft *soft = problem->soft;
    EACH_ENTERED(seen, session) {
        struct ubt_model_flow *flow = PUSH(problem->flows, problem->count);
        if (!flow)
            return false;
        flow->from = soft->by_cna[seen->key.source] - 1;
        flow->to = soft->by_cna[seen->key.destination] - 1;
        flow->demand = seen->demand;
        if (!seen->key.is_sprayed) {
            follow_hash(problem, &seen->key, flow);
        } else if (soft->all_paths) {
            const struct path_split *split =
                split_of_pair(session, &soft->nodes[flow->from], &soft->nodes[flow->to]);
            if (split && split->count)
                follow_split(problem, split, flow);
        }
    }
    return true;
}

static bool add_load(struct problem *problem)
{
    const struct load *load = &problem->soft->load;
    problem->load_yields =
        load->is_routed && !load->has_too_many_flows && load->flow_count <= MOST_YIELDING_FLOWS;
    if (problem->load_yields && load->model->steering == UBT_STEER_ALWAYS &&
        !steer_in_model(problem->soft, load->model->all_paths, problem->model))
        return false;
    for (size_t i = 0; problem->load_yields && i < load->flow_count; i++) {
        struct ubt_model_flow *flow = PUSH(problem->flows, problem->count);
        if (!flow)
            return false;
        *flow = load->flows[i];
    }
    for (size_t i = 0; !problem->load_yields && i < problem->model->link_count; i++) {
        double *capacity = &problem->model->links[i].bits_per_second;
        *capacity = fmax(*capacity - problem->soft->ports[i].load, LEAST_SHARE * *capacity);
    }
    return true;
}

/* Sets the links' `offered` to what those flows take that are held back, or that are not. */
static bool find_use(struct problem *problem, struct ubt_model_flow *flows, size_t count,
                     bool are_held)
{
    ubt_model_clear_offers(problem->model);
    struct ubt_model_flow *chosen = calloc(count, sizeof *chosen);
    size_t taken = 0;
    for (size_t i = 0; chosen && i < count; i++) {
        if ((flows[i].limit != UBT_NO_LINK) == are_held && flows[i].bits_per_second > 0) {
            chosen[taken] = flows[i];
            chosen[taken++].weight = flows[i].bits_per_second;
        }
    }
    bool done = chosen && (!taken || ubt_model_offer(problem->model, chosen, taken, NULL) == 0);
    free(chosen);
    return done;
}

/* What all flows together put on a link. */
static double total_on(const struct problem *problem, size_t link)
{
    return problem->model->links[link].load +
           (problem->load_yields ? 0 : problem->soft->ports[link].load);
}

/*
 * Turns the client's use of each link, in `shares`, into its speed there. Returns whether others
 * use any of those links.
 */
static bool find_speeds(const struct problem *problem, float *shares)
{
    bool meets_others = false;
    for (size_t i = 0; i < problem->model->link_count; i++) {
        const struct ubt_model_link *link = &problem->model->links[i];
        double held = shares[i], not_held = link->offered;
        if (held + not_held == 0)
            continue;
        meets_others |= total_on(problem, i) > (held + not_held) * 1.0001;
        double speed = link->bits_per_second - link->load + held + HEADROOM * not_held;
        double share = speed / capacity_of(&problem->soft->ports[i]);
        shares[i] = (float)fmin(held > 0 ? share : fmax(share, LEAST_SHARE), 1);
    }
    return meets_others;
}

/* Takes the client's flows from `next` on, and moves that past them. */
static bool give_shares(struct problem *problem, struct soft_session *session, size_t *next)
{
    size_t first = *next;
    EACH_ENTERED(seen, session) {
        const struct ubt_model_flow *flow = &problem->flows[(*next)++];
        set_flow_rate(seen, flow->bits_per_second, flow->limit != UBT_NO_LINK);
    }
    if (*next == first)
        return true;
    struct ubt_model *model = problem->model;
    float *shares = session->link_shares = calloc(model->link_count + 1, sizeof *shares);
    if (!shares || !find_use(problem, problem->flows + first, *next - first, true))
        return false;
    for (size_t i = 0; i < model->link_count; i++)
        shares[i] = (float)model->links[i].offered;
    if (!find_use(problem, problem->flows + first, *next - first, false))
        return false;
    if (find_speeds(problem, shares))
        return true;
    /* It has its links to itself, so its packets go at full speed and are counted one by one. */
    for (size_t i = 0; i < model->link_count; i++)
        if (shares[i] > 0)
            model->links[i].load = 0;
    free(session->link_shares);
    session->link_shares = NULL;
    return true;
}

/* False if memory ran out. */
static bool solve(struct problem *problem)
{
    struct soft *soft = problem->soft;
    if (!(problem->model = model_of_links(soft)))
        return false;
    for (struct soft_session *session = soft->sessions; session; session = session->next)
        if (!add_client_flows(problem, session))
            return false;
    if (!add_load(problem) ||
        ubt_model_share(problem->model, problem->flows, problem->count, NULL) < 0)
        return false;
    size_t next = 0;
    for (struct soft_session *session = soft->sessions; session && problem->flows;
         session = session->next)
        if (!give_shares(problem, session, &next))
            return false;
    return true;
}

static void free_problem(struct problem *problem)
{
    for (size_t i = 0; i < problem->block_count; i++)
        free(problem->path_blocks[i]);
    free(problem->path_blocks);
    free(problem->flows);
    ubt_model_free(problem->model);
}

static void take_shares_back(struct soft *soft)
{
    for (struct soft_session *session = soft->sessions; session; session = session->next) {
        free(session->link_shares);
        session->link_shares = NULL;
    }
}

static void set_carried(struct soft *soft, struct soft_port *port, float carried)
{
    if (port->carried == carried)
        return;
    settle(soft, port);
    if (port->peer)
        settle(soft, port->peer);
    port->carried = carried;
}

static void share_links(struct soft *soft, size_t senders)
{
    struct problem problem = {.soft = soft};
    take_shares_back(soft);
    bool is_solved = senders + soft->load.in_place > 1 && solve(&problem);
    if (!is_solved)
        take_shares_back(soft);
    for (size_t i = 0; i < soft->plan->port_count; i++)
        set_carried(soft, &soft->ports[i],
                    is_solved ? (float)total_on(&problem, i) : soft->ports[i].load);
    free_problem(&problem);
    soft->shares.party_count = soft->load.in_place;
    for (struct soft_session *session = soft->sessions; session; session = session->next) {
        soft->shares.party_count += session->link_shares != NULL;
        if (is_solved)
            continue;
        EACH_ENTERED(flow, session)
            set_flow_rate(flow, 0, false);
    }
}

void update_shares(struct soft *soft)
{
    struct shares *shares = &soft->shares;
    if (soft->now - shares->swept_ns > SWEEP_NS) {
        shares->swept_ns = soft->now;
        for (struct soft_session *session = soft->sessions; session; session = session->next)
            forget_ended_flows(session);
    }
    if (!shares->are_stale || soft->now < shares->earliest_ns)
        return;
    size_t senders = 0;
    for (struct soft_session *session = soft->sessions; session; session = session->next)
        senders += entered_from(table_first(&session->flows)) != NULL;
    if (senders + soft->load.in_place > 1)
        refresh_routes(soft);
    shares->are_stale = false;
    if (senders < 2 && !soft->load.in_place && !shares->party_count)
        return;
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    share_links(soft, senders);
    shares->earliest_ns =
        soft->now + (REST_PER_WORK + 1) * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

double speed_for(const struct soft_session *session, const struct soft_port *port)
{
    double capacity = capacity_of(port);
    if (is_modelled_on(session, port))
        return capacity * session->link_shares[port - session->soft->ports];
    /* A client that joins others starts at about the share that it will get. */
    uint32_t parties = session->soft->shares.party_count;
    double least = parties > 1 ? fmax(1.0 / (parties + 1), LEAST_SHARE) : LEAST_SHARE;
    return fmax(capacity - carried_by(port), least * capacity);
}

uint16_t count_sharers(const struct soft_session *session)
{
    return session->link_shares ? (uint16_t)(session->soft->shares.party_count - 1) : 0;
}
