/*
 * Starting and ending MPI. Both wait for all ranks without a deadline, so the courier does
 * them, and the caller waits for that only so long.
 */
#include <ubtools/parse.h>

#include "cluster/ranks_state.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_US = 20000,
    START_SILENCES = 6,       /* MPI may take this many times the silence to start */
    OUTPUT_GRACE_US = 200000, /* for the launcher to pass on a report, before it is told to abort */
};

/* A launcher has signalled all ranks this long after one has failed. */
#define SIGNAL_DUE_NS (2 * NS_PER_S)
/* And this long after that signal, the report is out. */
#define REPORT_DUE_NS (3 * NS_PER_S / 2)

/* An mpirun inside a Slurm job leaves Slurm's variables set too, so the order matters. */
static const struct {
    const char *name, *rank, *count;
} launchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"a PMI launcher, such as MPICH's mpiexec or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE"},
    {"MPICH's mpiexec", "PMI_ID", "MPI_LOCALNRANKS"},
    {"a PMIx launcher, such as srun --mpi=pmix", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"srun without an --mpi that fits", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static bool read_variable(const char *name, uint32_t *value)
{
    const char *text = getenv(name);
    uint64_t number;
    if (!text || !ubt_parse_number(text, &number) || number > INT_MAX)
        return false;
    *value = (uint32_t)number;
    return true;
}

bool find_launcher(struct launcher *launcher)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        *launcher = (struct launcher){.name = launchers[i].name};
        bool has_rank = read_variable(launchers[i].rank, &launcher->rank);
        bool has_count = read_variable(launchers[i].count, &launcher->count);
        /* A batch script has Slurm's rank too, but is no step. */
        if (has_rank && (has_count || i + 1 < COUNT_OF(launchers)))
            return true;
    }
    *launcher = (struct launcher){0};
    return false;
}

bool ubt_is_launched(void)
{
    struct launcher launcher;
    return find_launcher(&launcher);
}

static const struct mpi_ops *load_module(struct ubt_error *error)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    ubt_module_path("mpi.so", path, sizeof path);
    if (access(path, F_OK) < 0) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED,
                 "%s lacks the MPI module %s, which ranks need: install the launcher's MPI "
                 "with its headers, and build ubtools again with MPICC set to its compiler",
                 host, path);
        return NULL;
    }
    /* MPI's own plugins look for its symbols among the global ones. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const struct mpi_ops *ops = module ? dlsym(module, "ubt_mpi_ops") : NULL;
    if (!ops)
        ubt_fail(error, UBT_ERR_UNSUPPORTED,
                 "%s cannot load the MPI module; is its MPI in LD_LIBRARY_PATH there? %s", host,
                 dlerror());
    return ops;
}

/* Returns false if the stage lasts beyond the limit, or if it `heeds_signals` and one comes. */
static bool wait_out_stage(const struct ubt_ranks *ranks, enum stage stage, int64_t limit_ns,
                           bool heeds_signals)
{
    int64_t began = clock_ns(CLOCK_MONOTONIC);
    for (useconds_t pause = 1000; ranks->stage == stage; pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (clock_ns(CLOCK_MONOTONIC) - began > limit_ns ||
            (heeds_signals && ranks->is_signalled && ranks->is_signalled()))
            return false;
        usleep(pause);
    }
    return true;
}

static bool is_signalled_soon(const struct ubt_ranks *ranks)
{
    wait_out_stage(ranks, ranks->stage, SIGNAL_DUE_NS, true);
    return ranks->is_signalled && ranks->is_signalled();
}

static int wait_for_start(struct ubt_ranks *ranks, struct ubt_error *error)
{
    int64_t limit = START_SILENCES * ranks->silence_ns;
    if (wait_out_stage(ranks, STAGE_STARTING, limit, true))
        return ranks->mpi
                   ? 0
                   : ubt_fail(error, ranks->start_error.code, "%s", ranks->start_error.message);
    if (ranks->is_signalled && ranks->is_signalled())
        return ubt_fail(error, UBT_ERR_IO,
                        "stopped by a signal while MPI was starting; if a rank has died, the "
                        "launcher names it");
    /* Rank 0 has given up by now, unless it is the one that hangs. */
    ranks->is_hub_absent = ranks->own == 1 && !is_signalled_soon(ranks);
    char time[32];
    struct ubt_text text = UBT_TEXT(time);
    ubt_text_duration(&text, limit);
    return ubt_fail(error, UBT_ERR_TIMEOUT,
                    "MPI has not started within %s: a rank hangs, or runs another program", time);
}

int start_mpi(struct ubt_ranks *ranks, struct ubt_error *error)
{
    struct launcher launcher;
    bool is_launched = find_launcher(&launcher);
    ranks->own = launcher.rank;
    ranks->count = MAX(launcher.count, launcher.rank + 1);
    if (!is_launched)
        return ubt_fail(error, UBT_ERR_INVALID, "no launcher has started this process");
    if (ranks->count > UBT_MOST_RANKS)
        return ubt_fail(error, UBT_ERR_LIMIT, "there are more than %d ranks", UBT_MOST_RANKS);
    if (!(ranks->ops = load_module(error))) {
        /* If rank 0 lacks it too, that says so for all, and the launcher ends the rest. */
        ranks->reports_alone = ranks->own != HUB && !is_signalled_soon(ranks);
        return -1;
    }
    if (pthread_create(&ranks->courier, NULL, run_courier, ranks) != 0)
        return ubt_fail(error, UBT_ERR_LIMIT, "no thread can be started");
    ranks->has_courier = true;
    if (wait_for_start(ranks, error) < 0)
        return -1;
    if (ranks->place.count == 1 && ranks->count > 1)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED,
                        "each rank finds itself alone: the MPI module is built for %s, and was "
                        "started by %s. Use that MPI's own launcher, or build ubtools again with "
                        "MPICC set to this launcher's compiler",
                        ranks->place.library, launcher.name);
    ranks->own = ranks->place.rank;
    ranks->count = ranks->place.count;
    return 0;
}

static bool is_anybody_silent(const struct ubt_ranks *ranks)
{
    return ranks->has_ended && memchr(ranks->fates, FATE_SILENT, ranks->count);
}

static bool is_parting_over(const struct ubt_ranks *ranks)
{
    bool is_over = ranks->own == HUB ? ranks->last_words == ranks->count : ranks->said_last_word;
    return is_anybody_silent(ranks) || (is_over && !ranks->is_sending) ||
           clock_ns(CLOCK_MONOTONIC) > ranks->parting_deadline;
}

bool part_from_others(struct ubt_ranks *ranks)
{
    if (!ranks->members)
        return ranks->stage == STAGE_RUNNING && ranks->place.count == 1;
    pthread_mutex_lock(&ranks->lock);
    ranks->parting_deadline = clock_ns(CLOCK_MONOTONIC) + 2 * ranks->silence_ns;
    if (!is_anybody_silent(ranks))
        send_word(ranks, HUB, SAYS_LEAVING);
    pthread_mutex_unlock(&ranks->lock);
    wait_until(ranks, is_parting_over);
    return !is_anybody_silent(ranks) && ranks->said_last_word;
}

static void enter_stage(struct ubt_ranks *ranks, enum stage stage)
{
    pthread_mutex_lock(&ranks->lock);
    ranks->stage = stage;
    pthread_cond_signal(&ranks->courier_wakes);
    pthread_mutex_unlock(&ranks->lock);
}

bool end_mpi(struct ubt_ranks *ranks, bool has_parted, int status)
{
    bool reports = ubt_ranks_reports(ranks);
    if (!ranks->has_courier)
        return true;
    if (has_parted) {
        enter_stage(ranks, STAGE_FINISHING);
        wait_out_stage(ranks, STAGE_FINISHING, ranks->silence_ns, false);
    } else if (!reports) {
        /* Exiting now would have the launcher kill the rank that is still writing its report. */
        wait_out_stage(ranks, ranks->stage, ranks->silence_ns + SIGNAL_DUE_NS, true);
        wait_out_stage(ranks, ranks->stage, REPORT_DUE_NS, false);
    } else if (ranks->stage == STAGE_RUNNING && status) {
        usleep(OUTPUT_GRACE_US);
        ranks->abort_status = status;
        enter_stage(ranks, STAGE_ABORTING);
        wait_out_stage(ranks, STAGE_ABORTING, NS_PER_S, false);
    }
    if (ranks->has_watcher) {
        pthread_mutex_lock(&ranks->lock);
        ranks->stops_watching = true;
        pthread_mutex_unlock(&ranks->lock);
        pthread_join(ranks->watcher, NULL);
    }
    if (ranks->stage == STAGE_DONE)
        return pthread_join(ranks->courier, NULL) == 0;
    /* The caller will exit, and the courier had better not call MPI meanwhile. */
    pthread_detach(ranks->courier);
    enter_stage(ranks, STAGE_DONE);
    return false;
}
