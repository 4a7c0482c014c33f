/*
 * What the parts of ranks.h share.
 *
 * Ranks talk only to rank 0, the hub. It answers their signs of life, passes on the pieces of each
 * exchange, and decides when the run has ended and who is lost.
 *
 * Beside the caller's thread, a rank has a courier, which calls MPI, and a watcher, which keeps the
 * deadlines.
 */
#ifndef UBTOOLS_CLUSTER_RANKS_STATE_H
#define UBTOOLS_CLUSTER_RANKS_STATE_H

#include <ubtools/ranks.h>

#include "base/sockets.h"
#include "base/util.h"
#include "cluster/ranks_mpi.h"

#include <pthread.h>
#include <sched.h>

enum { HUB = 0, MOST_HOST_ADDRESSES = 32 };

/* The first byte of a message. */
enum message_kind {
    SAYS_ALIVE,     /* to the hub, which answers the same */
    SAYS_HELLO,     /* to the hub over UDP, so that it learns the way back */
    SAYS_PIECES,    /* to the hub: an exchange_head, and this rank's pieces */
    SAYS_DELIVERY,  /* from the hub: the pieces for this rank */
    SAYS_SIGNALLED, /* to the hub */
    SAYS_FAILED,    /* to the hub: an ubt_error */
    SAYS_ROLL_CALL, /* from the hub, which is about to end the run */
    SAYS_PRESENT,   /* the answer to that */
    SAYS_ENDED,     /* from the hub, or to it from its deputy: an ubt_error, and each rank's fate */
    SAYS_LEAVING,   /* to the hub */
    SAYS_LAST_WORD, /* from the hub once all are leaving, and back: MPI must end with none unread */
};

enum carrier { BY_MPI, BY_UDP };

enum fate { FATE_FINE, FATE_FAILED, FATE_SILENT };

/* What the hub knows of a rank. Other ranks keep only the first two, of the hub. */
struct member {
    int64_t heard_ns;
    union socket_address udp_address;
    struct buffer pieces; /* for the exchange that is under way */
    bool is_present, is_signalled;
};

/* How the hub is reached over UDP. */
struct hub_contact {
    struct ubt_address address;
    uint16_t port; /* 0 if it is not */
    uint8_t token[16];
};

enum stage { STAGE_STARTING, STAGE_RUNNING, STAGE_FINISHING, STAGE_ABORTING, STAGE_DONE };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by who may touch them */
struct ubt_ranks {
    uint32_t own, count, deputy;
    uint32_t ranks_per_core; /* on this machine, rounded up */
    struct ubt_rank *all;
    struct ubt_device *device;
    int64_t silence_ns;
    bool (*is_signalled)(void);
    ubt_ranks_server *serve;
    void *serve_context;

    /* `ending` and `fates` no longer change once this is set, so reading them needs no lock. */
    _Atomic bool has_ended;
    struct ubt_error ending;
    uint8_t *fates;

    pthread_t courier, watcher;
    bool has_courier, has_watcher;
    const struct mpi_ops *ops;
    struct mpi *mpi;
    _Atomic enum stage stage;
    struct mpi_place place;
    struct ubt_error start_error;
    int abort_status;
    bool is_hub_absent, reports_alone; /* where MPI has not started */

    /* The lock guards all below. */
    pthread_mutex_t lock;
    pthread_cond_t courier_wakes;
    struct letter *outbox, *last_letter;
    bool is_sending, stops_watching;
    int64_t in_mpi_since, waiting_since; /* of the courier, and of the caller; else 0 */
    int udp;                             /* -1 without */
    struct hub_contact hub_contact;
    struct member *members;
    int64_t patience_ns, looked_ns, spoke_ns, signalled_ns, parting_deadline;
    struct buffer delivery;
    bool said_last_word;
    /* Of the hub alone. */
    uint32_t arrived, leaving, last_words;
    int64_t first_arrival_ns, roll_call_ns;
    struct ubt_error first_failure;
    uint32_t first_failed;
    bool is_anybody_signalled;
};

/* ranks_launcher.c */

struct launcher {
    const char *name;
    uint32_t rank, count; /* the count is 0 if it does not say */
};

bool find_launcher(struct launcher *launcher);
/* Loads MPI and starts the courier. Afterwards `count` and `own` are known, even if it fails. */
int start_mpi(struct ubt_ranks *ranks, struct ubt_error *error);
/* Serves peers until all ranks leave. Returns whether they do, and so are about to finish MPI. */
bool part_from_others(struct ubt_ranks *ranks);
/* Returns whether the courier has ended, without which the ranks must not be freed. */
bool end_mpi(struct ubt_ranks *ranks, bool has_parted, int status);

/* ranks_courier.c */

void *run_courier(void *ranks);
/* With the lock held. Takes over the message's memory, unless there is none left. */
void post_letter(struct ubt_ranks *ranks, uint32_t to, struct buffer *message);
/* How long to sleep before the next look at something that is awaited. */
int64_t pause_after(const struct ubt_ranks *ranks, int64_t waited_ns);

/* ranks_datagrams.c. A run goes on without its sockets, so nothing here fails. */

/* Fills in the port and the token. */
void open_hub_socket(struct ubt_ranks *ranks, struct hub_contact *contact);
void open_member_socket(struct ubt_ranks *ranks, const struct hub_contact *contact);
/* These two with the lock held, which the second gives up while it waits. */
void send_by_udp(struct ubt_ranks *ranks, uint32_t to, const uint8_t *bytes, size_t size);
void take_datagrams(struct ubt_ranks *ranks, int64_t wait_ns);

/* ranks_watch.c. But for the first, the lock must be held. */

void *run_watcher(void *ranks);

struct buffer begin_message(enum message_kind kind);
/* Takes over the message's memory. The hub may send to itself. */
void send_message(struct ubt_ranks *ranks, uint32_t to, struct buffer *message);
void send_word(struct ubt_ranks *ranks, uint32_t to, enum message_kind kind);
/* It may take over the memory of a message that has come by MPI. */
void take_message(struct ubt_ranks *ranks, uint32_t from, struct buffer *message,
                  enum carrier carrier);
/* For the hub: ends the run on all ranks, with `ending` and `fates` as they are. */
void announce_end(struct ubt_ranks *ranks);

/* ranks_exchange.c */

/* For the hub, with the lock held. Takes over the message's memory. */
void take_pieces(struct ubt_ranks *ranks, uint32_t from, struct buffer *message);
/* Serves peers until `is_over`, which is called with the lock held. */
void wait_until(struct ubt_ranks *ranks, bool (*is_over)(const struct ubt_ranks *ranks));

/* ranks_hosts.c */

struct host_address {
    struct ubt_address address, mask;
    char interface[16];
};

/* What each rank tells the others first. */
struct host {
    char version[16];
    char name[72];
    char namespace_name[72]; /* as `ip netns` has it, if it does */
    char boot_id[40];        /* the same for all ranks on one kernel */
    uint64_t namespace_inode;
    cpu_set_t cores;
    uint32_t address_count;
    struct host_address addresses[MOST_HOST_ADDRESSES];
};

void describe_own_host(struct host *host);
bool share_network_stack(const struct host *a, const struct host *b);
/* Of the machine that a rank is on, rounded up. */
uint32_t count_ranks_per_core(const struct host *hosts, uint32_t count, uint32_t rank);
/* Fills in the names, and `local_rank`. */
void name_ranks(struct ubt_rank *ranks, const struct host *hosts, uint32_t count,
                const struct ubt_fabric *plan);

/* ranks_devices.c */

/* The address towards which the other ranks choose theirs; without a family if there is none. */
struct ubt_address choose_hub_address(const struct host *hosts, uint32_t count);
struct ubt_device *open_own_device(const struct ubt_ranks *ranks, const struct host *hosts,
                                   const struct ubt_device_options *options,
                                   struct ubt_error *error);

#endif
