/* Which pairs are bad. Any loss is; the rest is judged against comparable pairs. */
#include "base/array.h"
#include "cluster/paths.h"

#include <math.h>

/* The usual pair is this far from the best, so that most of a cluster may be bad. */
static const double USUAL_QUANTILE = 0.25, BEST_QUANTILE = 0.05;
/* A pair is slow only beyond so many times the step from the best to the usual one. */
static const double NOISE_STEPS = 6;
/* What distance may cost, beyond being in proportion to the links on the way. */
static const double DISTANCE_SLACK = 2;

/* So many pairs must agree for a cluster to count as steady. With too few, one cannot tell. */
static const double STEADY_QUANTILE = 0.4, FEW_PAIRS_FACTOR = 1.25;
/* A pair that is only a little slow must be so by this many times what its attempts differ by. */
static const double REPEAT_STEPS = 3;
/* So little waiting for a CPU does not excuse a pair that is far too slow. */
static const double SLIGHT_CPU_WAIT = 0.2;

static const double RETRANSMISSION_FACTOR = 10, FEWEST_RETRANSMISSIONS = 3;
static const double HARMLESS_RETRANSMITTED = 0.002, INTOLERABLE_RETRANSMITTED = 0.05;
static const double HEAVY_LOSS_FACTOR = 5, FEWEST_FOR_HEAVY_LOSS = 5;

/* Latency or bandwidth, each as a time. */
struct measure {
    enum ubt_symptom symptom;
    double factor;           /* beyond which a pair is slower than those as far apart */
    double unplanned_factor; /* the same where distances are unknown */
    double steady_factor;    /* the least that those two shrink to among steady pairs; or 0 */
    double margin;
};

struct sample {
    float time, planned_rate;
    uint32_t group; /* hops, or a host */
    uint32_t pair;
};

/* Samples of one group and planned rate. */
struct peers {
    const struct sample *samples;
    size_t count;
    double usual;
};

const struct ubt_value_name *ubt_symptom_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_SYMPTOM_FAILURE, "failure"},
        {UBT_SYMPTOM_LOSS, "loss"},
        {UBT_SYMPTOM_RETRANSMISSIONS, "retransmissions"},
        {UBT_SYMPTOM_LATENCY, "latency"},
        {UBT_SYMPTOM_BANDWIDTH, "bandwidth"},
        {0},
    };
    return names;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

static size_t place_of(size_t count, double share)
{
    return (size_t)(share * (double)(count - 1));
}

double quantile(float *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, by_value);
    return values[place_of(count, share)];
}

static int by_peers_and_time(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    if (a->planned_rate != b->planned_rate)
        return COMPARE(a->planned_rate, b->planned_rate);
    return COMPARE(a->time, b->time);
}

/* Of sorted samples, those that are peers of the first. */
static struct peers first_peers(const struct sample *samples, size_t count)
{
    struct peers peers = {.samples = samples, .count = 1};
    while (peers.count < count && samples[peers.count].group == samples->group &&
           samples[peers.count].planned_rate == samples->planned_rate)
        peers.count++;
    peers.usual = samples[place_of(peers.count, USUAL_QUANTILE)].time;
    return peers;
}

/* A factor that healthy peers stay within, as the best of them suggest. */
static double noise_factor(const struct peers *peers)
{
    double best = peers->samples[place_of(peers->count, BEST_QUANTILE)].time;
    return fmin(pow(peers->usual / best, NOISE_STEPS), 10);
}

/* The closer the better pairs agree, the less is allowed. */
static double narrow_factor(const struct measure *measure, const struct peers *pairs, double factor)
{
    if (measure->steady_factor == 0 || pairs->count < 3)
        return factor;
    size_t best = place_of(pairs->count, BEST_QUANTILE);
    size_t steady = place_of(pairs->count, STEADY_QUANTILE);
    double spread = pow(pairs->samples[steady].time / pairs->samples[best].time, NOISE_STEPS);
    if (steady == best)
        spread = FEW_PAIRS_FACTOR;
    return fmin(factor, fmax(spread, measure->steady_factor));
}

static float time_of(const struct measure *measure, const struct pair *pair)
{
    return measure->symptom == UBT_SYMPTOM_LATENCY ? pair->initial.rtt_ns : pair->initial.bit_ns;
}

/* What waiting for a CPU has cost is not held against a pair. */
static bool exceeds(const struct measure *measure, const struct timings *timings, double limit,
                    double factor)
{
    if (measure->symptom == UBT_SYMPTOM_LATENCY)
        return timings->rtt_ns > limit;
    double running_limit = factor < measure->factor ? limit : limit * (1 - SLIGHT_CPU_WAIT);
    return timings->bit_ns > limit && timings->bit_ns_running > running_limit;
}

static void judge_time(const struct measure *measure, struct pair *pair, double usual,
                       double factor)
{
    double limit = MAX(usual * factor, usual + measure->margin);
    if (!exceeds(measure, &pair->initial, limit, factor))
        return;
    pair->at_first |= (uint8_t)measure->symptom;
    struct timings best = best_timings(pair);
    if (factor < measure->factor) {
        double unsteadiness = pow(pair->initial.bit_ns / best.bit_ns, REPEAT_STEPS);
        limit = fmin(limit * unsteadiness, usual * measure->factor);
    }
    if (exceeds(measure, &best, limit, factor))
        pair->lasting |= (uint8_t)measure->symptom;
}

/* One bad link may slow all pairs of one distance, so the other distances set a bound. */
static double usual_time(const struct peers *own, const struct peers *all, size_t count)
{
    double usual = own->usual;
    for (size_t i = 0; i < count; i++) {
        double farther = fmax(1, (double)own->samples->group / all[i].samples->group);
        double narrower = fmax(1, all[i].samples->planned_rate / own->samples->planned_rate);
        usual = fmin(usual, all[i].usual * farther * narrower * DISTANCE_SLACK);
    }
    return usual;
}

/* Compares each pair with those that the plan puts as far apart, over links as fast. */
static int judge_by_distance(struct ubt_cluster *cluster, const struct measure *measure,
                             struct sample *samples, struct ubt_error *error)
{
    size_t count = 0;
    for (uint32_t i = 0; i < cluster->pair_count; i++) {
        const struct pair *pair = &cluster->pairs[i];
        if (pair->hops > 0 && (pair->measured & measure->symptom))
            samples[count++] = (struct sample){.time = time_of(measure, pair),
                                               .planned_rate = pair->planned_rate,
                                               .group = pair->hops,
                                               .pair = i};
    }
    qsort(samples, count, sizeof *samples, by_peers_and_time);
    struct peers *all = NULL;
    size_t peers_count = 0;
    for (size_t at = 0; at < count; at += all[peers_count - 1].count) {
        if (!PUSH(all, peers_count)) {
            free(all);
            return ubt_fail_memory(error);
        }
        all[peers_count - 1] = first_peers(samples + at, count - at);
    }
    for (size_t i = 0; i < peers_count; i++) {
        double usual = usual_time(&all[i], all, peers_count);
        double factor = fmax(measure->factor, noise_factor(&all[i]));
        /* The other distances are too rough a bound for a narrow limit. */
        if (usual == all[i].usual)
            factor = narrow_factor(measure, &all[i], factor);
        for (size_t j = 0; j < all[i].count; j++)
            judge_time(measure, &cluster->pairs[all[i].samples[j].pair], usual, factor);
    }
    free(all);
    return 0;
}

/* Pairs within a machine do not cross the network, and so are compared only with each other. */
static bool takes_part(const struct ubt_cluster *cluster, const struct measure *measure,
                       const struct pair *pair, bool within_machines)
{
    uint32_t machine = cluster->hosts[pair->from].machine;
    bool is_within = machine != NOTHING && machine == cluster->hosts[pair->target].machine;
    return (pair->measured & measure->symptom) && is_within == within_machines;
}

struct host_times {
    float best, median; /* of its pairs */
};

/* Fills in `times`. Leaves each host's best in `samples`, and returns those as peers. */
static struct peers time_hosts(const struct ubt_cluster *cluster, const struct measure *measure,
                               bool within_machines, struct sample *samples,
                               struct host_times *times)
{
    size_t count = 0, hosts = 0;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        const struct pair *pair = &cluster->pairs[i];
        if (takes_part(cluster, measure, pair, within_machines)) {
            float time = time_of(measure, pair);
            samples[count++] = (struct sample){.time = time, .group = pair->from};
            samples[count++] = (struct sample){.time = time, .group = pair->target};
        }
    }
    qsort(samples, count, sizeof *samples, by_peers_and_time);
    for (size_t at = 0; at < count;) {
        struct peers own = first_peers(samples + at, count - at);
        struct host_times *host = &times[own.samples->group];
        host->best = own.samples->time;
        host->median = own.samples[own.count / 2].time;
        samples[hosts++] = (struct sample){.time = host->best};
        at += own.count;
    }
    if (hosts == 0)
        return (struct peers){0};
    qsort(samples, hosts, sizeof *samples, by_peers_and_time);
    return first_peers(samples, hosts);
}

/* Leaves all pairs that take part in `samples`, and returns them as peers. There must be one. */
static struct peers time_pairs(const struct ubt_cluster *cluster, const struct measure *measure,
                               bool within_machines, struct sample *samples)
{
    size_t count = 0;
    for (size_t i = 0; i < cluster->pair_count; i++)
        if (takes_part(cluster, measure, &cluster->pairs[i], within_machines))
            samples[count++] = (struct sample){.time = time_of(measure, &cluster->pairs[i])};
    qsort(samples, count, sizeof *samples, by_peers_and_time);
    return first_peers(samples, count);
}

/*
 * Distance leaves a host quick to its neighbours, while a fault of its own slows all its pairs. And
 * of two hosts that are far apart, one is as far from most others. So without a plan a pair is slow
 * if an end is slow even at its best, or if it is slower than most pairs of both its ends.
 */
static int judge_by_hosts(struct ubt_cluster *cluster, const struct measure *measure,
                          bool within_machines, struct sample *samples, struct ubt_error *error)
{
    struct host_times *times = calloc(cluster->host_count, sizeof *times);
    if (!times)
        return ubt_fail_memory(error);
    struct peers hosts = time_hosts(cluster, measure, within_machines, samples, times);
    if (hosts.count == 0) {
        free(times);
        return 0;
    }
    double factor = fmax(measure->unplanned_factor, noise_factor(&hosts));
    if (measure->steady_factor > 0) {
        struct peers pairs = time_pairs(cluster, measure, within_machines, samples);
        factor = narrow_factor(measure, &pairs, factor);
    }
    double host_limit = fmax(hosts.usual * factor, hosts.usual + measure->margin);
    for (size_t i = 0; i < cluster->pair_count; i++) {
        struct pair *pair = &cluster->pairs[i];
        const struct host_times *a = &times[pair->from], *b = &times[pair->target];
        if (pair->hops > 0 || !takes_part(cluster, measure, pair, within_machines))
            continue;
        if (fmaxf(a->best, b->best) > host_limit)
            judge_time(measure, pair, hosts.usual, factor);
        else
            judge_time(measure, pair, fmaxf(a->median, b->median), factor);
        /* Its flows all have the same way to go. */
        if (measure->symptom == UBT_SYMPTOM_LATENCY)
            judge_time(measure, pair, pair->quickest_rtt_ns, factor);
    }
    free(times);
    return 0;
}

static int judge_times(struct ubt_cluster *cluster, const struct measure *measure,
                       struct ubt_error *error)
{
    size_t planned = 0, unplanned = 0;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        struct pair *pair = &cluster->pairs[i];
        if (time_of(measure, pair) > 0) {
            pair->measured |= (uint8_t)measure->symptom;
            planned += pair->hops > 0;
            unplanned += pair->hops == 0;
        }
    }
    struct sample *samples = calloc(2 * (planned + unplanned) + 1, sizeof *samples);
    if (!samples)
        return ubt_fail_memory(error);
    int status = 0;
    if (planned)
        status = judge_by_distance(cluster, measure, samples, error);
    if (unplanned && status == 0)
        status = judge_by_hosts(cluster, measure, false, samples, error);
    if (unplanned && status == 0)
        status = judge_by_hosts(cluster, measure, true, samples, error);
    free(samples);
    return status;
}

static bool retransmits(const struct timings *timings, double limit)
{
    return timings->retransmitted > limit && timings->retransmissions >= FEWEST_RETRANSMISSIONS;
}

static void judge_retransmissions(struct ubt_cluster *cluster, float *values)
{
    size_t count = 0;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        struct pair *pair = &cluster->pairs[i];
        if (pair->initial.has_retransmissions) {
            pair->measured |= UBT_SYMPTOM_RETRANSMISSIONS;
            values[count++] = pair->initial.retransmitted;
        }
    }
    double limit = RETRANSMISSION_FACTOR * quantile(values, count, USUAL_QUANTILE);
    limit = fmin(fmax(limit, HARMLESS_RETRANSMITTED), INTOLERABLE_RETRANSMITTED);
    for (size_t i = 0; i < cluster->pair_count && count > 0; i++) {
        struct pair *pair = &cluster->pairs[i];
        if (!retransmits(&pair->initial, limit))
            continue;
        pair->at_first |= UBT_SYMPTOM_RETRANSMISSIONS;
        struct timings best = best_timings(pair);
        if (retransmits(&best, limit))
            pair->lasting |= UBT_SYMPTOM_RETRANSMISSIONS;
    }
}

static uint8_t symptoms_of(const struct losses *losses)
{
    uint8_t symptoms = losses->failed ? UBT_SYMPTOM_FAILURE : 0;
    if (losses->lost > 0)
        symptoms |= UBT_SYMPTOM_LOSS;
    return symptoms;
}

static float lost_share(const struct losses *losses)
{
    return losses->lost > 0 ? losses->lost / losses->sent : 1;
}

/* Where most pairs lose a little, that must not hide those that lose much. */
static void judge_losses(struct ubt_cluster *cluster, float *values)
{
    size_t count = 0;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        struct pair *pair = &cluster->pairs[i];
        pair->measured = LOSS_SYMPTOMS | SYMPTOM_HEAVY_LOSS;
        pair->at_first = symptoms_of(&pair->first);
        pair->lasting = pair->attempt == 0 || symptoms_of(&pair->retries) ? pair->at_first : 0;
        if (pair->at_first)
            values[count++] = lost_share(&pair->first);
    }
    if (4 * count <= cluster->pair_count)
        return;
    double limit = HEAVY_LOSS_FACTOR * quantile(values, count, 0.5);
    for (size_t i = 0; i < cluster->pair_count; i++) {
        struct pair *pair = &cluster->pairs[i];
        if (pair->lasting && lost_share(&pair->first) > limit &&
            (pair->first.failed || pair->first.lost >= FEWEST_FOR_HEAVY_LOSS)) {
            pair->at_first |= SYMPTOM_HEAVY_LOSS;
            pair->lasting |= SYMPTOM_HEAVY_LOSS;
        }
    }
}

int judge_pairs(struct ubt_cluster *cluster, struct ubt_error *error)
{
    if (cluster->plan && !cluster->has_distances) {
        struct paths *paths = new_paths(cluster, error);
        if (!paths)
            return -1;
        measure_distances(paths);
        free_paths(paths);
    }
    float *values = calloc(cluster->pair_count + 1, sizeof *values);
    if (!values)
        return ubt_fail_memory(error);
    judge_losses(cluster, values);
    judge_retransmissions(cluster, values);
    free(values);

    /* Five switches of a three-level Clos may take over three times as long as one. */
    const struct measure latency = {.symptom = UBT_SYMPTOM_LATENCY,
                                    .factor = 2,
                                    .unplanned_factor = 5,
                                    .margin = (double)cluster->rtt_margin_ns};
    /* A link that has lost half its lanes must show. ClusterKit allows 93% of the best. */
    const struct measure bandwidth = {.symptom = UBT_SYMPTOM_BANDWIDTH,
                                      .factor = 1.6,
                                      .unplanned_factor = 1.6,
                                      .steady_factor = 1 / 0.93};
    if (judge_times(cluster, &latency, error) < 0)
        return -1;
    return judge_times(cluster, &bandwidth, error);
}
