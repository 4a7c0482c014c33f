/* Gathering hosts and tests. */
#include "cluster/cluster.h"

#include "base/array.h"
#include "cluster/route_tables.h"

#include <math.h>

enum {
    FEWEST_FOR_FAILURE = 3, /* echoes, all lost */
    FEWEST_FOR_LOSSY_FLOW = 8,
};

struct pair_slot {
    uint32_t hosts; /* both numbers, the lower first; 0 if the slot is free */
    uint32_t pair;
};

struct machine {
    struct table_entry entry;
    uint32_t first_host;
    char name[];
};

struct ubt_cluster *ubt_cluster_new(const struct ubt_fabric *plan, int64_t rtt_margin_ns,
                                    struct ubt_error *error)
{
    struct ubt_cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster) {
        ubt_fail_memory(error);
        return NULL;
    }
    cluster->plan = plan;
    cluster->rtt_margin_ns = rtt_margin_ns;
    if (plan && index_planned_hosts(cluster, error) < 0) {
        ubt_cluster_free(cluster);
        return NULL;
    }
    return cluster;
}

void ubt_cluster_free(struct ubt_cluster *cluster)
{
    if (!cluster)
        return;
    for (size_t i = 0; i < cluster->host_count; i++)
        free(cluster->hosts[i].name);
    table_clear(&cluster->machines, free);
    free_planned_hosts(cluster);
    free_route_tables(cluster->routes);
    free(cluster->hosts);
    free(cluster->pairs);
    free(cluster->slots);
    free(cluster);
}

static struct machine *find_or_add_machine(struct ubt_cluster *cluster, const char *name)
{
    size_t length = strlen(name);
    struct machine *machine = table_find(&cluster->machines, name, length);
    if (machine)
        return machine;
    machine = table_new_entry(&cluster->machines, sizeof *machine + length + 1,
                              offsetof(struct machine, name), name, length);
    if (machine)
        machine->first_host = (uint32_t)cluster->host_count;
    return machine;
}

int ubt_cluster_add_host(struct ubt_cluster *cluster, const char *name, const char *machine_name,
                         struct ubt_error *error)
{
    if (cluster->host_count == UBT_MAX_CLUSTER_HOSTS)
        return ubt_fail(error, UBT_ERR_LIMIT, "more than %d hosts", UBT_MAX_CLUSTER_HOSTS);
    if (cluster->routes)
        return ubt_fail(error, UBT_ERR_INVALID, "a host is added after the routes were read");
    struct host host = {.machine = NOTHING};
    if (machine_name) {
        const struct machine *machine = find_or_add_machine(cluster, machine_name);
        if (!machine)
            return ubt_fail_memory(error);
        host.machine = machine->first_host;
        host.machine_name = machine->name;
    }
    host.name = strdup(name);
    if (!host.name || !PUSH(cluster->hosts, cluster->host_count)) {
        free(host.name);
        return ubt_fail_memory(error);
    }
    place_host(cluster, &host);
    cluster->hosts[cluster->host_count - 1] = host;
    return (int)cluster->host_count - 1;
}

size_t ubt_cluster_host_count(const struct ubt_cluster *cluster)
{
    return cluster->host_count;
}

const char *ubt_cluster_host_name(const struct ubt_cluster *cluster, uint32_t host)
{
    return cluster->hosts[host].name;
}

/* Where the pair is, or belongs. uthash would take as much memory as the pairs themselves. */
static struct pair_slot *find_slot(const struct ubt_cluster *cluster, uint32_t hosts)
{
    /* Pairs often come in order, so neighbours share a cache line. */
    for (size_t at = hash_mix(0, hosts / 8) * 8 + hosts % 8;; at++) {
        struct pair_slot *slot = &cluster->slots[at & (cluster->slot_count - 1)];
        if (slot->hosts == hosts || slot->hosts == 0)
            return slot;
    }
}

static int grow_slots(struct ubt_cluster *cluster, struct ubt_error *error)
{
    struct pair_slot *old = cluster->slots;
    size_t old_count = cluster->slot_count, count = MAX(2 * old_count, 64);
    struct pair_slot *slots = calloc(count, sizeof *slots);
    if (!slots)
        return ubt_fail_memory(error);
    cluster->slots = slots;
    cluster->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].hosts)
            *find_slot(cluster, old[i].hosts) = old[i];
    free(old);
    return 0;
}

static struct pair *find_or_add_pair(struct ubt_cluster *cluster, const struct ubt_pair_test *test,
                                     struct ubt_error *error)
{
    /* A pair's flows mostly come one after another. */
    struct pair *last = cluster->pair_count ? &cluster->pairs[cluster->pair_count - 1] : NULL;
    if (last && last->from == test->from && last->target == test->target)
        return last;
    if (2 * cluster->pair_count >= cluster->slot_count && grow_slots(cluster, error) < 0)
        return NULL;
    uint32_t hosts =
        MIN(test->from, test->target) * UBT_MAX_CLUSTER_HOSTS + MAX(test->from, test->target);
    struct pair_slot *slot = find_slot(cluster, hosts);
    if (slot->hosts)
        return &cluster->pairs[slot->pair];
    if (test->attempt > 0) {
        ubt_fail(error, UBT_ERR_INVALID, "a pair is tried again before its first test");
        return NULL;
    }
    if (cluster->pair_count == UBT_MAX_CLUSTER_PAIRS) {
        ubt_fail(error, UBT_ERR_LIMIT, "more than %d pairs", UBT_MAX_CLUSTER_PAIRS);
        return NULL;
    }
    struct pair *pair = PUSH(cluster->pairs, cluster->pair_count);
    if (!pair) {
        ubt_fail_memory(error);
        return NULL;
    }
    pair->from = test->from;
    pair->target = test->target;
    *slot = (struct pair_slot){.hosts = hosts, .pair = (uint32_t)cluster->pair_count - 1};
    cluster->has_distances = false;
    return pair;
}

static float least_measured(float a, float b)
{
    return a > 0 && b > 0 ? MIN(a, b) : MAX(a, b);
}

static struct timings better_timings(const struct timings *earlier, const struct timings *latest)
{
    struct timings best = *earlier;
    if (!earlier->has_retransmissions ||
        (latest->has_retransmissions && latest->retransmitted < earlier->retransmitted))
        best = *latest;
    best.rtt_ns = least_measured(earlier->rtt_ns, latest->rtt_ns);
    best.bit_ns = least_measured(earlier->bit_ns, latest->bit_ns);
    best.bit_ns_running = least_measured(earlier->bit_ns_running, latest->bit_ns_running);
    return best;
}

struct timings best_timings(const struct pair *pair)
{
    if (pair->attempt == 0)
        return pair->initial;
    struct timings retries = better_timings(&pair->earlier, &pair->latest);
    return better_timings(&pair->initial, &retries);
}

static void add_timings(struct pair *pair, const struct ubt_pair_test *test)
{
    struct timings *worst = test->attempt ? &pair->latest : &pair->initial;
    if (test->least_rtt_ns > 0) {
        worst->rtt_ns = MAX(worst->rtt_ns, (float)test->least_rtt_ns);
        if (test->attempt == 0)
            pair->quickest_rtt_ns =
                least_measured(pair->quickest_rtt_ns, (float)test->least_rtt_ns);
    }
    if (test->bits_per_second > 0) {
        double bit_ns = 1e9 / test->bits_per_second;
        double running = 1 - fmin(fmax(test->cpu_wait, 0), 0.99);
        worst->bit_ns = fmaxf(worst->bit_ns, (float)bit_ns);
        worst->bit_ns_running = fmaxf(worst->bit_ns_running, (float)(bit_ns * running));
    }
    if (test->packets > 0) {
        float retransmitted = (float)test->retransmissions / (float)test->packets;
        worst->has_retransmissions = true;
        if (retransmitted > worst->retransmitted) {
            worst->retransmitted = retransmitted;
            worst->retransmissions = (float)test->retransmissions;
        }
    }
}

static void add_losses(struct pair *pair, const struct ubt_pair_test *test)
{
    bool is_silent = test->sent >= FEWEST_FOR_FAILURE && test->lost == test->sent;
    struct losses *losses = test->attempt ? &pair->retries : &pair->first;
    losses->sent += (float)test->sent;
    losses->lost += (float)test->lost;
    losses->failed |= test->failed || is_silent;
    if (test->attempt == 0) {
        pair->flows++;
        pair->bad_flows += test->failed || test->lost > 0;
    }
    if (test->from == pair->from && test->attempt == 0) {
        pair->has_clean_flow |= test->sent >= FEWEST_FOR_FAILURE && test->lost == 0;
        pair->has_lossy_flow |= is_silent || test->lost >= FEWEST_FOR_LOSSY_FLOW;
    }
}

int ubt_cluster_add_test(struct ubt_cluster *cluster, const struct ubt_pair_test *test,
                         struct ubt_error *error)
{
    if (MAX(test->from, test->target) >= cluster->host_count || test->from == test->target)
        return ubt_fail(error, UBT_ERR_INVALID, "a test must be between two hosts of the cluster");
    if (test->lost > test->sent)
        return ubt_fail(error, UBT_ERR_INVALID, "a test lost more echoes than it sent");
    struct pair *pair = find_or_add_pair(cluster, test, error);
    if (!pair)
        return -1;
    if (test->attempt > pair->attempt) {
        pair->earlier = better_timings(&pair->earlier, &pair->latest);
        pair->latest = (struct timings){0};
        pair->attempt = test->attempt;
    }
    add_losses(pair, test);
    add_timings(pair, test);
    return 0;
}
