/*
 * The courier is the only thread that calls MPI. Any such call may block for good: starting and
 * finishing wait for all ranks, and Open MPI's others wait for its launcher once a peer has died.
 */
#include "cluster/ranks_state.h"

#include <sys/prctl.h>

/* A waiting rank looks again after an eighth of the time that it has waited, within these. */
#define SHORTEST_PAUSE_NS (100 * NS_PER_US)
#define LONGEST_PAUSE_NS (10 * NS_PER_MS)
#define IDLE_PAUSE_NS (50 * NS_PER_MS)

struct letter {
    struct letter *next;
    uint32_t to;
    struct buffer message;
};

void post_letter(struct ubt_ranks *ranks, uint32_t to, struct buffer *message)
{
    struct letter *letter = malloc(sizeof *letter);
    if (!letter)
        return;
    *letter = (struct letter){.to = to, .message = *message};
    *message = (struct buffer){0};
    *(ranks->outbox ? &ranks->last_letter->next : &ranks->outbox) = letter;
    ranks->last_letter = letter;
    ranks->is_sending = true;
    pthread_cond_signal(&ranks->courier_wakes);
}

int64_t pause_after(const struct ubt_ranks *ranks, int64_t waited_ns)
{
    /* The more ranks share a core, the less often each may wake. The hub holds up all of them. */
    if (ranks->own == HUB)
        return MIN(MAX(waited_ns / 8, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS / 10);
    return MIN(MAX(waited_ns / 8, SHORTEST_PAUSE_NS * (2 * ranks->ranks_per_core + 1)),
               LONGEST_PAUSE_NS);
}

static void send_letters(struct ubt_ranks *ranks, struct letter *letters)
{
    while (letters) {
        struct letter *next = letters->next;
        ranks->ops->send(ranks->mpi, letters->to, &letters->message);
        free(letters);
        letters = next;
    }
}

/* The lock is held before and after, but not in MPI. Returns whether a message has come. */
static bool make_round(struct ubt_ranks *ranks, bool *is_busy)
{
    struct letter *letters = ranks->outbox;
    struct buffer message;
    uint32_t from;
    ranks->outbox = NULL;
    ranks->in_mpi_since = clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&ranks->lock);
    send_letters(ranks, letters);
    bool has_come = ranks->ops->receive(ranks->mpi, &from, &message);
    *is_busy = ranks->ops->is_busy(ranks->mpi);
    pthread_mutex_lock(&ranks->lock);
    ranks->in_mpi_since = 0;
    ranks->is_sending = *is_busy || ranks->outbox;
    if (has_come) {
        take_message(ranks, from, &message, BY_MPI);
        free(message.data);
    }
    return has_come;
}

static void carry_messages(struct ubt_ranks *ranks)
{
    int64_t busy_since = 0;
    pthread_mutex_lock(&ranks->lock);
    while (ranks->stage == STAGE_RUNNING) {
        bool is_busy = false;
        if (ranks->members && (make_round(ranks, &is_busy) || ranks->outbox))
            continue;
        int64_t now = clock_ns(CLOCK_MONOTONIC);
        int64_t pause = IDLE_PAUSE_NS;
        if (!is_busy || !busy_since)
            busy_since = is_busy ? now : 0;
        if (is_busy || ranks->waiting_since || ranks->roll_call_ns)
            pause = pause_after(ranks, now - MAX(busy_since, ranks->waiting_since));
        struct timespec until = {.tv_sec = (now + pause) / NS_PER_S,
                                 .tv_nsec = (now + pause) % NS_PER_S};
        if (ranks->stage == STAGE_RUNNING)
            pthread_cond_clockwait(&ranks->courier_wakes, &ranks->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&ranks->lock);
}

/*
 * While it starts and finishes, Open MPI waits in sleeps of 100 us. Many ranks on one machine then
 * leave no time to those that they wait for, unless the kernel may stretch those sleeps.
 */
static void stretch_sleeps(bool stretches)
{
    prctl(PR_SET_TIMERSLACK, (unsigned long)(stretches ? 4 * NS_PER_MS : 0));
}

void *run_courier(void *context)
{
    struct ubt_ranks *ranks = context;
    stretch_sleeps(true);
    ranks->mpi = ranks->ops->start(&ranks->place, &ranks->start_error);
    stretch_sleeps(false);
    if (ranks->mpi) {
        ranks->stage = STAGE_RUNNING;
        carry_messages(ranks);
    }
    stretch_sleeps(true);
    if (ranks->stage == STAGE_ABORTING)
        ranks->ops->abort(ranks->abort_status);
    else if (ranks->stage == STAGE_FINISHING)
        ranks->ops->finish(ranks->mpi);
    ranks->stage = STAGE_DONE;
    return NULL;
}
