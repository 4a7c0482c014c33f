/* Pairs of ranks that send at the same time, in the flow model. */
#include <ubtools/flits.h>

#include "base/util.h"
#include "cluster/job_state.h"
#include "flow/rates.h"

#include <math.h>
#include <stdlib.h>

enum { HEADER_BYTES = FULL_PACKET_FLITS * UBT_FLIT - FULL_PACKET_BYTES };

/* A receiver acknowledges packets together. This mean wait is fitted to soft-ub's small writes. */
enum { ACKNOWLEDGING_NS = 400 };

#define FULL 0.99

/* One direction of a pair. */
struct direction {
    bool has_data;
    double rtt_ns;
};

struct round_model {
    struct ubt_modelled_job *job;
    const struct ubt_pair_traffic *traffic;
    size_t count; /* of directions, two for each pair */
    struct direction *directions;
    struct ubt_model_flow *probes; /* one for each direction */
    struct ubt_model_flow *flows;
    size_t flow_count;
};

/* The model's rates are those of full packets. Smaller ones have less payload for their headers. */
static double payload_share(uint64_t size)
{
    uint64_t rest = size % FULL_PACKET_BYTES;
    uint64_t flits = size / FULL_PACKET_BYTES * FULL_PACKET_FLITS +
                     (rest ? howmany(rest + HEADER_BYTES, UBT_FLIT) : 0);
    return 8.0 * (double)size / (double)flits / PAYLOAD_BITS_PER_FLIT;
}

/* How fast one operation leaves: by the fastest link, or sprayed by all of them. */
static double sending_rate(const struct ubt_modelled_job *job, uint32_t node, bool is_sprayed)
{
    const struct ubt_node *sender = job->fabric->nodes[node];
    double rate = 1;
    for (uint32_t i = 0; i < sender->port_count; i++) {
        double of_link = job->model->links[sender->first_port + i].bits_per_second;
        rate = is_sprayed ? rate + of_link : fmax(rate, of_link);
    }
    return rate;
}

static void add_flows(struct round_model *round, size_t number)
{
    const struct ubt_pair_traffic *traffic = round->traffic;
    const struct ubt_model_flow *there = &round->probes[number], *back = &round->probes[number ^ 1];
    struct direction *direction = &round->directions[number];
    bool is_from_target = number % 2;
    direction->has_data = (traffic->is_two_way || is_from_target == traffic->is_read) &&
                          !there->is_unreachable && !back->is_unreachable;
    if (!direction->has_data)
        return;
    double bits = 8.0 * (double)traffic->size / payload_share(traffic->size);
    direction->rtt_ns = ubt_model_delay_ns(there->hops) + ubt_model_delay_ns(back->hops) +
                        1e9 * bits / sending_rate(round->job, there->from, traffic->is_sprayed);
    double window_ns = direction->rtt_ns + (traffic->depth > 1 ? ACKNOWLEDGING_NS : 0);
    double demand = 1e9 * bits * traffic->depth / window_ns;
    if (traffic->most_rate > 0)
        demand = fmin(demand, traffic->most_rate / traffic->flows / payload_share(traffic->size));
    for (uint32_t i = 0; i < traffic->flows; i++)
        round->flows[round->flow_count++] =
            (struct ubt_model_flow){.from = there->from,
                                    .to = there->to,
                                    .spread = traffic->is_sprayed ? UBT_SPRAYED : UBT_ONE_PATH,
                                    .seed = i,
                                    .demand = demand};
}

static void gather_results(const struct round_model *round, struct ubt_modelled_pair *results)
{
    const struct ubt_model_flow *flow = round->flows;
    for (size_t pair = 0; pair < round->count / 2; pair++) {
        struct ubt_modelled_pair *result = &results[pair];
        double slowest = INFINITY;
        *result = (struct ubt_modelled_pair){.limit = UBT_NO_LINK};
        for (size_t i = 2 * pair; i < 2 * pair + 2; i++) {
            result->rtt_ns = fmax(result->rtt_ns, round->directions[i].rtt_ns);
            for (uint32_t k = 0; round->directions[i].has_data && k < round->traffic->flows;
                 k++, flow++) {
                result->bits_per_second +=
                    flow->bits_per_second * payload_share(round->traffic->size);
                result->loss = fmax(result->loss, flow->loss);
                if (flow->bits_per_second < slowest) {
                    slowest = flow->bits_per_second;
                    result->limit = flow->limit;
                }
            }
        }
    }
}

static void note_uses(const struct round_model *round)
{
    struct ubt_modelled_job *job = round->job;
    for (size_t i = 0; i < job->model->link_count; i++)
        if (job->model->links[i].load > 0)
            job->uses[i] |= UBT_LINK_USED;
    for (const struct ubt_model_flow *flow = round->flows; flow < round->flows + round->flow_count;
         flow++) {
        double rate = flow->bits_per_second * round->traffic->flows;
        if (flow->limit != UBT_NO_LINK && rate < 0.75 * job->model->links[flow->limit].load)
            job->uses[flow->limit] |= UBT_LINK_CONTENDED;
    }
}

static int share_links(struct round_model *round, const struct ubt_pair *pairs,
                       struct ubt_error *error)
{
    struct ubt_modelled_job *job = round->job;
    for (size_t i = 0; i < round->count; i++) {
        struct ubt_pair pair = i % 2 ? ubt_reversed_pair(pairs[i / 2]) : pairs[i / 2];
        if (MAX(pair.from, pair.target) >= job->rank_count)
            return ubt_fail(error, UBT_ERR_INVALID, "pair %zu names no two ranks", i / 2);
        round->probes[i] =
            (struct ubt_model_flow){.from = job->ranks[pair.from], .to = job->ranks[pair.target]};
    }
    if (ubt_model_offer(job->model, round->probes, round->count, error) < 0)
        return -1;
    for (size_t i = 0; i < round->count; i++)
        add_flows(round, i);
    job->model->steering = UBT_STEER_UNLESS_WORSE;
    int status = ubt_model_share(job->model, round->flows, round->flow_count, error);
    job->model->steering = UBT_STEER_NEVER;
    return status;
}

int ubt_model_round(struct ubt_modelled_job *job, const struct ubt_round *round,
                    const struct ubt_pair_traffic *traffic, struct ubt_modelled_pair *results,
                    struct ubt_error *error)
{
    if (!traffic->size || !traffic->depth || !traffic->flows)
        return ubt_fail(error, UBT_ERR_INVALID, "traffic needs a size, a depth and a flow");
    size_t count = 2 * round->count;
    struct round_model model = {.job = job,
                                .traffic = traffic,
                                .count = count,
                                .directions = calloc(count + 1, sizeof *model.directions),
                                .probes = calloc(count + 1, sizeof *model.probes),
                                .flows = calloc(count * traffic->flows + 1, sizeof *model.flows)};
    int status = -1;
    if (model.directions && model.probes && model.flows)
        status = share_links(&model, round->pairs, error);
    else
        ubt_fail_memory(error);
    if (status == 0) {
        gather_results(&model, results);
        note_uses(&model);
    }
    free(model.directions);
    free(model.probes);
    free(model.flows);
    return status;
}

void ubt_note_collective(struct ubt_modelled_job *job,
                         const struct ubt_collective_estimate *estimate)
{
    double longest = 0; /* of the links' times, in any unit */
    for (size_t i = 0; i < job->model->link_count; i++)
        if (estimate->loads[i] > 0)
            longest = fmax(longest, estimate->loads[i] / job->model->links[i].bits_per_second);
    for (size_t i = 0; i < job->model->link_count; i++) {
        if (estimate->loads[i] <= 0)
            continue;
        job->uses[i] |= UBT_LINK_USED;
        if (estimate->loads[i] >= FULL * longest * job->model->links[i].bits_per_second)
            job->uses[i] |= UBT_LINK_CONTENDED;
    }
    job->uses[estimate->limit] |= UBT_LINK_USED;
}
