#include "common/ranks.h"

#include <ubtools/parse.h>

#include "base/names.h"
#include "base/util.h"
#include "common/shelter.h"

#include <signal.h>

#define SILENCE_VARIABLE "UBTOOLS_RANK_TIMEOUT"

/* A second signal must not end the rank: launchers send several. */
static void catch_launchers_signals(void)
{
    struct sigaction action;
    catch_interrupts();
    sigaction(SIGTERM, NULL, &action);
    action.sa_flags = 0;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    /* MPICH's mpiexec -disable-auto-cleanup announces a death with this one. */
    sigaction(SIGUSR1, &action, NULL);
}

static bool is_signalled(void)
{
    return interrupted() || is_shelter_gone();
}

static bool read_silence(int64_t *silence_ns)
{
    char *text = getenv(SILENCE_VARIABLE);
    struct cli_option option = {.name = SILENCE_VARIABLE,
                                .duration = silence_ns,
                                .least = NS_PER_S / 2,
                                .most = 3600 * NS_PER_S};
    return !text || !*text || cli_take(&option, text, SILENCE_VARIABLE);
}

static bool may_join(const char *source)
{
    enum ubt_datapath datapath = ubt_datapath_of(source);
    if (datapath != UBT_DATAPATH_URMA && datapath != UBT_DATAPATH_UDP) {
        complain("ranks move data with -S hw or -S uboe");
        return false;
    }
    if (!ubt_is_launched()) {
        complain("on real hosts this needs a launcher to start it on each of them, as in "
                 "'mpirun -H host1,host2 %s -S %s ...' or with srun. Without a cluster, try "
                 "-S soft:ubmesh:rack",
                 program_invocation_short_name, source);
        return false;
    }
    return true;
}

/* A rank that cannot load MPI complains by itself, and leaves the document to rank 0. */
static bool prints_document(const struct ubt_ranks *ranks)
{
    return ubt_ranks_reports(ranks) && (ubt_own_rank(ranks) == 0 || ubt_rank_is_lost(ranks, 0));
}

struct ubt_ranks *join_ranks(const struct end_settings *settings, const struct ubt_fabric *plan,
                             int *status)
{
    struct ubt_ranks_options options = {.device = {.name = source_name(&settings->source),
                                                   .port = (uint16_t)settings->port,
                                                   .device = settings->device,
                                                   .eid = settings->eid,
                                                   .answers_echo = true,
                                                   .sleeps = settings->events},
                                        .plan = plan,
                                        .is_signalled = is_signalled};
    *status = EXIT_TROUBLE;
    if (!may_join(options.device.name) || !read_silence(&options.silence_ns))
        return NULL;
    /* UCX, which many MPIs use, would write its warnings into the report. */
    setenv("UCX_LOG_FILE", "stderr", false);
    /* Ranks sleep between their calls to MPI. Yielding in each call too makes exchanges slow. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", false);
    take_shelter();
    catch_launchers_signals();
    struct ubt_error error;
    struct ubt_ranks *ranks = ubt_ranks_join(&options, &error);
    if (!ranks) {
        fail_with(&error);
        return NULL;
    }
    if (ubt_ranks_check(ranks, NULL) == 0 && ubt_rank_count(ranks) > 1)
        return ranks;
    if (ubt_ranks_check(ranks, NULL) == 0) {
        complain("the launcher has started one rank, and this needs at least two");
    } else if (settings->source.json && prints_document(ranks)) {
        struct output out;
        json_object *object = json_object_new_object();
        describe_ranks(ranks, object);
        output_begin(&out, stdout, OUTPUT_JSON);
        output_members(&out, object, NULL);
        output_end(&out);
    }
    *status = leave_ranks(ranks, EXIT_TROUBLE);
    return NULL;
}

void describe_ranks(const struct ubt_ranks *ranks, json_object *object)
{
    struct ubt_error ending;
    bool is_complete = ubt_ranks_check(ranks, &ending) == 0;
    json_object *list = put_array(object, "ranks");
    for (uint32_t i = 0; i < ubt_rank_count(ranks); i++) {
        const struct ubt_rank *rank = ubt_rank_at(ranks, i);
        json_object *item = append(list, json_object_new_object());
        bool is_open = rank->address.family;
        put_count(item, "rank", i);
        put_foreign_text(item, "name", rank->name);
        put_foreign_text(item, "host", *rank->host ? rank->host : NULL);
        put_foreign_text(item, "device", is_open ? rank->device : NULL);
        put_text(item, "address", is_open ? address_text(&rank->address).text : NULL);
        if (is_open)
            put_bool(item, "shares_cores", rank->shares_cores);
    }
    put_bool(object, "complete", is_complete);
    if (is_complete)
        return;
    put_foreign_text(object, "ended", ending.message);
    json_object *lost = put_array(object, "lost_ranks");
    for (uint32_t i = 0; i < ubt_rank_count(ranks); i++) {
        if (ubt_rank_is_lost(ranks, i)) {
            g_autofree char *name = printable(ubt_rank_at(ranks, i)->name);
            append(lost, json_object_new_string(name));
        }
    }
}

int leave_ranks(struct ubt_ranks *ranks, int status)
{
    struct ubt_error ending;
    status = finish_stdout(status, EXIT_TROUBLE);
    if (ubt_ranks_check(ranks, &ending) < 0) {
        if (ubt_ranks_reports(ranks))
            fail_with(&ending);
        /* A rank that has died or hangs is a finding. */
        status = ending.code == UBT_ERR_TIMEOUT ? EXIT_AT_FAULT : EXIT_TROUBLE;
    }
    return ubt_ranks_leave(ranks, status);
}
