/*
 * The processes that a cluster's launcher (mpirun, srun) started together, each with a device.
 *
 * MPI carries their addresses, barriers and results, and no measured traffic. It is loaded from an
 * optional module, and a process can join only once.
 *
 * Every rank makes the same exchanges in the same order, from one thread. Meanwhile threads of the
 * library watch the others. Once a rank is lost, the run has ended: every exchange fails at once
 * with a message that names it, and what remains is to report and to leave.
 */
#ifndef UBTOOLS_RANKS_H
#define UBTOOLS_RANKS_H

#include <ubtools/datapath.h>

UBT_BEGIN_DECLS

enum { UBT_MOST_RANKS = 16384 };

struct ubt_ranks;

struct ubt_rank {
    char name[80]; /* its host's; "HOST#0", "HOST#1" and so on where a host has several ranks */
    char host[72]; /* as the plan spells it; else without a domain that all hosts have */
    char device[96];
    struct ubt_address address; /* of its device. On UBoE, ranks of one host may share it */
    uint32_t local_rank;        /* its place among the ranks of its host */
    bool shares_cores;          /* its machine has more ranks than cores, so its timing is poor */
};

struct ubt_ranks_options {
    /*
     * As for ubt_device_open(), but for `toward`. Its `device` may be a list with commas, and
     * on UBoE names network interfaces. A host's ranks take those in turn. Without it they take the
     * host's URMA devices, or the address by which it reaches the others. Ranks that share cores
     * always sleep.
     */
    struct ubt_device_options device;
    const struct ubt_fabric *plan; /* hosts are named as in this, if it has them; may be NULL */
    int64_t silence_ns;            /* after which a rank counts as lost; 0 for 10 s */
    /*
     * Whether SIGTERM has come, which is how launchers answer a death. Another thread calls it. May
     * be NULL.
     */
    bool (*is_signalled)(void);
};

/* Whether the environment is one that a launcher gives to a rank. It loads nothing. */
bool ubt_is_launched(void);

/*
 * Starts MPI, learns the others' names, and opens this rank's device. That takes about a second.
 *
 * It returns NULL only without memory. If anything else fails on any rank, the run has ended on
 * all, as ubt_ranks_check() then says. Either way the caller calls ubt_ranks_leave().
 */
struct ubt_ranks *ubt_ranks_join(const struct ubt_ranks_options *options, struct ubt_error *error);

/*
 * Closes the device, whose queues must be closed, ends MPI and frees the ranks. Flush the report
 * first: launchers end all ranks when one fails. Returns the status to exit with, so that the
 * launcher's own is the `status` of the rank that reports. If a rank is dead or hangs, that one has
 * the launcher end them all with `status`, and the call may not return.
 */
int ubt_ranks_leave(struct ubt_ranks *ranks, int status);

/* These cost nothing, and the ranks own what they return. */
uint32_t ubt_rank_count(const struct ubt_ranks *ranks);
uint32_t ubt_own_rank(const struct ubt_ranks *ranks);
const struct ubt_rank *ubt_rank_at(const struct ubt_ranks *ranks, uint32_t rank);
struct ubt_device *ubt_ranks_device(const struct ubt_ranks *ranks);

/* True on rank 0 and on its deputy, which is on another host if there is one. */
bool ubt_ranks_keeps_results(const struct ubt_ranks *ranks);
/* True on rank 0, or on its deputy once rank 0 is lost. So ask when it is time to print. */
bool ubt_ranks_reports(const struct ubt_ranks *ranks);

/*
 * Fails once the run has ended, and says why. It reads one flag, so call it in every loop that
 * moves data: after a death, a launcher leaves about half a second to report.
 */
int ubt_ranks_check(const struct ubt_ranks *ranks, struct ubt_error *error);
/* Whether the run has ended because that rank died, hung or failed. */
bool ubt_rank_is_lost(const struct ubt_ranks *ranks, uint32_t rank);
/*
 * Ends the run on all ranks, for something that this one cannot do. `cause` reaches them behind
 * this rank's name. It waits until the end is agreed, and returns -1.
 */
int ubt_ranks_fail(struct ubt_ranks *ranks, const struct ubt_error *cause);

/* Does a waiting rank's work for `wait_ns` at most. It should sleep if there is none. */
typedef void ubt_ranks_server(void *context, int64_t wait_ns);
/*
 * Sets what the exchanges call while they wait. With NULL, as at first, they poll a software
 * endpoint so that it serves its peers, and drop its completions.
 */
void ubt_ranks_serve_with(struct ubt_ranks *ranks, ubt_ranks_server *serve, void *context);
/*
 * Sets how long an exchange waits for a rank that is alive but does not come: at first, 2 minutes.
 * Give all ranks the same, and more than their longest step.
 */
void ubt_ranks_set_patience(struct ubt_ranks *ranks, int64_t patience_ns);

/*
 * The exchanges. Each returns when all ranks have called it, or fails when the run ends. They go
 * through rank 0 and sleep between looks, so ranks return some milliseconds apart. `size` is that
 * of one piece, and the same on all ranks. Zeros at the end of a piece cost nothing to send.
 */
int ubt_ranks_barrier(struct ubt_ranks *ranks, struct ubt_error *error);
/* `all` gets each rank's piece, in the order of the ranks. */
int ubt_ranks_all_gather(struct ubt_ranks *ranks, const void *own, void *all, size_t size,
                         struct ubt_error *error);
/* The same, but only where ubt_ranks_keeps_results(). Elsewhere `all` may be NULL. */
int ubt_ranks_gather(struct ubt_ranks *ranks, const void *own, void *all, size_t size,
                     struct ubt_error *error);
/* Piece i of `out` goes to rank i, and piece i of `in` comes from it. */
int ubt_ranks_all_to_all(struct ubt_ranks *ranks, const void *out, void *in, size_t size,
                         struct ubt_error *error);
/*
 * Sends one piece to rank `to`, and takes the one that rank `from` sent here. Either may be
 * UBT_NO_RANK, but all ranks call it.
 */
#define UBT_NO_RANK UINT32_MAX
int ubt_ranks_send_receive(struct ubt_ranks *ranks, uint32_t to, const void *out, uint32_t from,
                           void *in, size_t size, struct ubt_error *error);

UBT_END_DECLS

#endif
