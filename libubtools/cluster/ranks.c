/* Joining a run and leaving it. */
#include "cluster/ranks_state.h"

#include <stdio.h>
#include <unistd.h>

#define USUAL_SILENCE_NS (10 * NS_PER_S)
#define USUAL_PATIENCE_NS (120 * NS_PER_S)

/* What each rank tells the others once its device is open. */
struct opened {
    struct ubt_address address;
    char device[sizeof((struct ubt_rank *)0)->device];
    bool shares_cores;
};

static int learn_names(struct ubt_ranks *ranks, struct host *hosts, const struct ubt_fabric *plan,
                       struct ubt_error *error)
{
    struct host own;
    describe_own_host(&own);
    if (ubt_ranks_all_gather(ranks, &own, hosts, sizeof own, error) < 0)
        return -1;
    struct ubt_rank *named = calloc(ranks->count, sizeof *named);
    if (!named)
        return ubt_fail_memory(error);
    name_ranks(named, hosts, ranks->count, plan);
    pthread_mutex_lock(&ranks->lock);
    free(ranks->all);
    ranks->all = named;
    ranks->ranks_per_core = count_ranks_per_core(hosts, ranks->count, ranks->own);
    for (uint32_t rank = ranks->count - 1; rank > HUB; rank--)
        if (!share_network_stack(&hosts[rank], &hosts[HUB]))
            ranks->deputy = rank;
    pthread_mutex_unlock(&ranks->lock);
    if (strncmp(own.version, hosts[HUB].version, sizeof own.version) != 0)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "it has ubtools %s, and %s has %.15s",
                        own.version, named[HUB].name, hosts[HUB].version);
    return 0;
}

static int find_hub(struct ubt_ranks *ranks, const struct host *hosts, struct ubt_error *error)
{
    struct hub_contact own;
    memset(&own, 0, sizeof own);
    if (ranks->own == HUB) {
        own.address = choose_hub_address(hosts, ranks->count);
        if (own.address.family)
            open_hub_socket(ranks, &own);
    }
    struct hub_contact *all = calloc(ranks->count, sizeof *all);
    if (!all)
        return ubt_fail_memory(error);
    int status = ubt_ranks_all_gather(ranks, &own, all, sizeof own, error);
    if (status == 0 && ranks->own != HUB)
        open_member_socket(ranks, &all[HUB]);
    free(all);
    return status;
}

/* Of ranks that share a UDP port, one may have come just as its owner was setting it up. */
static int open_devices(struct ubt_ranks *ranks, const struct host *hosts,
                        const struct ubt_device_options *options, struct ubt_error *error)
{
    ranks->device = open_own_device(ranks, hosts, options, error);
    if (ubt_ranks_barrier(ranks, error) < 0)
        return -1;
    if (!ranks->device)
        ranks->device = open_own_device(ranks, hosts, options, error);
    return ranks->device ? 0 : -1;
}

static int learn_devices(struct ubt_ranks *ranks, struct opened *all, struct ubt_error *error)
{
    const struct ubt_device_facts *facts = ubt_device_facts(ranks->device);
    struct opened own;
    memset(&own, 0, sizeof own);
    own.address = facts->address;
    own.shares_cores = ranks->ranks_per_core > 1;
    snprintf(own.device, sizeof own.device, "%s", facts->name);
    if (ubt_ranks_all_gather(ranks, &own, all, sizeof own, error) < 0)
        return -1;
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        ranks->all[rank].address = all[rank].address;
        ranks->all[rank].shares_cores = all[rank].shares_cores;
        memcpy(ranks->all[rank].device, all[rank].device, sizeof own.device);
    }
    return 0;
}

static int meet(struct ubt_ranks *ranks, const struct ubt_ranks_options *options,
                struct ubt_error *error)
{
    struct host *hosts = calloc(ranks->count, sizeof *hosts);
    struct opened *opened = calloc(ranks->count, sizeof *opened);
    int status =
        hosts && opened ? learn_names(ranks, hosts, options->plan, error) : ubt_fail_memory(error);
    if (status == 0)
        status = find_hub(ranks, hosts, error);
    if (status == 0)
        status = open_devices(ranks, hosts, &options->device, error);
    if (status == 0)
        status = learn_devices(ranks, opened, error);
    free(hosts);
    free(opened);
    return status;
}

/* Until the ranks have told each other their names. */
static bool number_ranks(struct ubt_ranks *ranks)
{
    ranks->all = calloc(ranks->count, sizeof *ranks->all);
    ranks->fates = calloc(ranks->count, sizeof *ranks->fates);
    for (uint32_t rank = 0; ranks->all && rank < ranks->count; rank++)
        snprintf(ranks->all[rank].name, sizeof ranks->all[rank].name, "rank %u", rank);
    ranks->deputy = ranks->count > 1 ? 1 : HUB;
    return ranks->all && ranks->fates;
}

static int start_watching(struct ubt_ranks *ranks, struct ubt_error *error)
{
    struct member *members = calloc(ranks->count, sizeof *members);
    if (!members)
        return ubt_fail_memory(error);
    pthread_mutex_lock(&ranks->lock);
    ranks->has_watcher = pthread_create(&ranks->watcher, NULL, run_watcher, ranks) == 0;
    if (ranks->has_watcher)
        ranks->members = members;
    else
        free(members);
    pthread_mutex_unlock(&ranks->lock);
    return ranks->has_watcher ? 0 : ubt_fail(error, UBT_ERR_LIMIT, "no thread can be started");
}

struct ubt_ranks *ubt_ranks_join(const struct ubt_ranks_options *options, struct ubt_error *error)
{
    struct ubt_ranks *ranks = calloc(1, sizeof *ranks);
    if (!ranks) {
        ubt_fail_memory(error);
        return NULL;
    }
    ranks->silence_ns = options->silence_ns ? options->silence_ns : USUAL_SILENCE_NS;
    ranks->patience_ns = USUAL_PATIENCE_NS;
    ranks->is_signalled = options->is_signalled;
    ranks->udp = -1;
    pthread_mutex_init(&ranks->lock, NULL);
    pthread_cond_init(&ranks->courier_wakes, NULL);

    struct ubt_error cause = {0};
    bool has_started = start_mpi(ranks, &cause) == 0;
    if (!number_ranks(ranks)) {
        ubt_fail_memory(error);
        return NULL; /* the courier still has the ranks, so they stay */
    }
    if (has_started && start_watching(ranks, &cause) == 0) {
        if (meet(ranks, options, &cause) < 0)
            ubt_ranks_fail(ranks, &cause);
    } else {
        ranks->ending = cause;
        ranks->fates[HUB] = ranks->is_hub_absent ? FATE_SILENT : FATE_FINE;
        ranks->has_ended = true;
    }
    ubt_ranks_check(ranks, error);
    return ranks;
}

int ubt_ranks_leave(struct ubt_ranks *ranks, int status)
{
    ubt_ranks_serve_with(ranks, NULL, NULL);
    bool reports = ubt_ranks_reports(ranks);
    bool has_parted = part_from_others(ranks);
    ubt_device_close(ranks->device);
    if (!end_mpi(ranks, has_parted, status))
        return status;
    for (uint32_t rank = 0; ranks->members && rank < ranks->count; rank++)
        free(ranks->members[rank].pieces.data);
    if (ranks->udp >= 0)
        close(ranks->udp);
    pthread_cond_destroy(&ranks->courier_wakes);
    pthread_mutex_destroy(&ranks->lock);
    free(ranks->delivery.data);
    free(ranks->members);
    free(ranks->fates);
    free(ranks->all);
    free(ranks);
    return reports ? status : 0;
}

uint32_t ubt_rank_count(const struct ubt_ranks *ranks)
{
    return ranks->count;
}

uint32_t ubt_own_rank(const struct ubt_ranks *ranks)
{
    return ranks->own;
}

const struct ubt_rank *ubt_rank_at(const struct ubt_ranks *ranks, uint32_t rank)
{
    return &ranks->all[rank];
}

struct ubt_device *ubt_ranks_device(const struct ubt_ranks *ranks)
{
    return ranks->device;
}

bool ubt_ranks_keeps_results(const struct ubt_ranks *ranks)
{
    return ranks->own == HUB || ranks->own == ranks->deputy;
}
