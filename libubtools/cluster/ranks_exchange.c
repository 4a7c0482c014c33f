/* Exchanges: each rank sends its pieces to the hub, which sorts and delivers them once all have. */
#include "cluster/ranks_state.h"

#include <unistd.h>

enum exchange_kind { BARRIER, ALL_GATHER, GATHER, ALL_TO_ALL, SEND_RECEIVE };

struct exchange_head {
    uint64_t kind, size;
};

/* The bytes follow it. On the way to the hub `peer` is the receiver, and afterwards the sender. */
struct piece_head {
    uint32_t peer, length;
};

static void add_piece(struct buffer *message, uint32_t peer, const uint8_t *bytes, size_t length)
{
    static const uint8_t zeros[64];
    while (length >= sizeof zeros && !memcmp(bytes + length - sizeof zeros, zeros, sizeof zeros))
        length -= sizeof zeros;
    while (length && !bytes[length - 1])
        length--;
    if (!length)
        return;
    struct piece_head head = {.peer = peer, .length = (uint32_t)length};
    buffer_add(message, &head, sizeof head);
    buffer_add(message, bytes, length);
}

static const uint8_t *next_piece(struct reading_head *rest, struct piece_head *head)
{
    return take_bytes(rest, head, sizeof *head) ? skip_bytes(rest, head->length) : NULL;
}

static struct reading_head open_pieces(const struct member *member, struct exchange_head *head)
{
    struct reading_head rest = {member->pieces.data + 1, member->pieces.size - 1};
    *head = (struct exchange_head){0};
    take_bytes(&rest, head, sizeof *head);
    return rest;
}

/* Returns false, and sets the ending, if the ranks are not in the same exchange. */
static bool sort_pieces(struct ubt_ranks *ranks, struct buffer *deliveries)
{
    struct exchange_head wanted, head;
    open_pieces(&ranks->members[HUB], &wanted);
    for (uint32_t from = 0; from < ranks->count; from++) {
        struct reading_head rest = open_pieces(&ranks->members[from], &head);
        if (head.kind != wanted.kind || head.size != wanted.size) {
            ubt_fail(&ranks->ending, UBT_ERR_INVALID,
                     "%s and %s do not run the same test: give all ranks the same options, and the "
                     "same version of ubtools",
                     ranks->all[HUB].name, ranks->all[from].name);
            return false;
        }
        struct piece_head piece;
        for (const uint8_t *bytes; (bytes = next_piece(&rest, &piece));) {
            for (uint32_t to = 0; to < ranks->count && head.kind == ALL_GATHER; to++)
                add_piece(&deliveries[to], from, bytes, piece.length);
            if (head.kind != ALL_GATHER && piece.peer < ranks->count)
                add_piece(&deliveries[piece.peer], from, bytes, piece.length);
        }
    }
    return true;
}

static void deliver(struct ubt_ranks *ranks)
{
    struct buffer *deliveries = calloc(ranks->count, sizeof *deliveries);
    for (uint32_t rank = 0; deliveries && rank < ranks->count; rank++)
        deliveries[rank] = begin_message(SAYS_DELIVERY);
    bool is_sorted = deliveries && sort_pieces(ranks, deliveries);
    for (uint32_t rank = 0; is_sorted && rank < ranks->count; rank++)
        is_sorted = !deliveries[rank].failed;
    for (uint32_t rank = 0; deliveries && rank < ranks->count; rank++) {
        if (is_sorted)
            send_message(ranks, rank, &deliveries[rank]);
        free(deliveries[rank].data);
    }
    free(deliveries);
    if (is_sorted)
        return;
    if (!ranks->ending.code)
        ubt_fail_memory(&ranks->ending);
    announce_end(ranks);
}

void take_pieces(struct ubt_ranks *ranks, uint32_t from, struct buffer *message)
{
    if (ranks->has_ended || ranks->members[from].pieces.size)
        return;
    ranks->members[from].pieces = *message;
    *message = (struct buffer){0};
    if (ranks->arrived++ == 0)
        ranks->first_arrival_ns = clock_ns(CLOCK_MONOTONIC);
    if (ranks->arrived < ranks->count)
        return;
    deliver(ranks);
    ranks->arrived = 0;
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        free(ranks->members[rank].pieces.data);
        ranks->members[rank].pieces = (struct buffer){0};
    }
}

static void pause_for(struct ubt_ranks *ranks, int64_t pause_ns)
{
    struct ubt_device *device = ranks->device;
    struct ubt_completion dropped[16];
    if (ranks->serve)
        ranks->serve(ranks->serve_context, pause_ns);
    else if (!device || ubt_device_facts(device)->datapath != UBT_DATAPATH_UDP ||
             ubt_poll(device, dropped, COUNT_OF(dropped), ubt_now(device) + pause_ns, NULL) < 0)
        usleep((useconds_t)(pause_ns / NS_PER_US));
}

void wait_until(struct ubt_ranks *ranks, bool (*is_over)(const struct ubt_ranks *ranks))
{
    pthread_mutex_lock(&ranks->lock);
    ranks->waiting_since = clock_ns(CLOCK_MONOTONIC);
    pthread_cond_signal(&ranks->courier_wakes);
    while (!is_over(ranks)) {
        int64_t pause = pause_after(ranks, clock_ns(CLOCK_MONOTONIC) - ranks->waiting_since);
        pthread_mutex_unlock(&ranks->lock);
        pause_for(ranks, pause);
        pthread_mutex_lock(&ranks->lock);
    }
    ranks->waiting_since = 0;
    pthread_mutex_unlock(&ranks->lock);
}

static struct buffer begin_exchange(enum exchange_kind kind, size_t size)
{
    struct buffer message = begin_message(SAYS_PIECES);
    struct exchange_head head = {.kind = kind, .size = size};
    buffer_add(&message, &head, sizeof head);
    return message;
}

static bool is_delivered(const struct ubt_ranks *ranks)
{
    return ranks->has_ended || ranks->delivery.size;
}

/* Stores the pieces of the `count` senders from `first` on. */
static int exchange(struct ubt_ranks *ranks, struct buffer *message, uint8_t *in, size_t size,
                    uint32_t first, uint32_t count, struct ubt_error *error)
{
    if (message->failed || size > INT32_MAX / ranks->count) {
        struct ubt_error cause;
        ubt_fail(&cause, UBT_ERR_MEMORY, "there is too much to exchange between the ranks");
        ubt_ranks_fail(ranks, &cause);
    }
    if (ranks->has_ended) {
        free(message->data);
        return ubt_ranks_check(ranks, error);
    }
    pthread_mutex_lock(&ranks->lock);
    send_message(ranks, HUB, message);
    pthread_mutex_unlock(&ranks->lock);
    wait_until(ranks, is_delivered);

    pthread_mutex_lock(&ranks->lock);
    struct buffer delivery = ranks->delivery;
    ranks->delivery = (struct buffer){0};
    pthread_mutex_unlock(&ranks->lock);
    if (!delivery.size)
        return ubt_ranks_check(ranks, error);
    if (count && size)
        memset(in, 0, count * size);
    struct reading_head rest = {delivery.data + 1, delivery.size - 1};
    struct piece_head piece;
    for (const uint8_t *bytes; (bytes = next_piece(&rest, &piece));)
        if (piece.peer - first < count && piece.length <= size)
            memcpy(in + (piece.peer - first) * size, bytes, piece.length);
    free(delivery.data);
    return 0;
}

int ubt_ranks_barrier(struct ubt_ranks *ranks, struct ubt_error *error)
{
    struct buffer message = begin_exchange(BARRIER, 0);
    return exchange(ranks, &message, NULL, 0, 0, 0, error);
}

int ubt_ranks_all_gather(struct ubt_ranks *ranks, const void *own, void *all, size_t size,
                         struct ubt_error *error)
{
    struct buffer message = begin_exchange(ALL_GATHER, size);
    add_piece(&message, UBT_NO_RANK, own, size);
    return exchange(ranks, &message, all, size, 0, ranks->count, error);
}

int ubt_ranks_gather(struct ubt_ranks *ranks, const void *own, void *all, size_t size,
                     struct ubt_error *error)
{
    struct buffer message = begin_exchange(GATHER, size);
    add_piece(&message, HUB, own, size);
    if (ranks->deputy != HUB)
        add_piece(&message, ranks->deputy, own, size);
    uint32_t count = ubt_ranks_keeps_results(ranks) ? ranks->count : 0;
    return exchange(ranks, &message, all, size, 0, count, error);
}

int ubt_ranks_all_to_all(struct ubt_ranks *ranks, const void *out, void *in, size_t size,
                         struct ubt_error *error)
{
    struct buffer message = begin_exchange(ALL_TO_ALL, size);
    for (uint32_t to = 0; to < ranks->count; to++)
        add_piece(&message, to, (const uint8_t *)out + to * size, size);
    return exchange(ranks, &message, in, size, 0, ranks->count, error);
}

int ubt_ranks_send_receive(struct ubt_ranks *ranks, uint32_t to, const void *out, uint32_t from,
                           void *in, size_t size, struct ubt_error *error)
{
    struct buffer message = begin_exchange(SEND_RECEIVE, size);
    if (to != UBT_NO_RANK)
        add_piece(&message, to, out, size);
    return exchange(ranks, &message, in, size, from, from != UBT_NO_RANK, error);
}

void ubt_ranks_serve_with(struct ubt_ranks *ranks, ubt_ranks_server *serve, void *context)
{
    ranks->serve = serve;
    ranks->serve_context = context;
}

void ubt_ranks_set_patience(struct ubt_ranks *ranks, int64_t patience_ns)
{
    pthread_mutex_lock(&ranks->lock);
    ranks->patience_ns = patience_ns;
    pthread_mutex_unlock(&ranks->lock);
}
