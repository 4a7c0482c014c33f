/* Noticing that a rank has died, hangs or has failed, and agreeing on the end of the run. */
#include "cluster/ranks_state.h"

enum { SIGNS_PER_SILENCE = 10, MOST_NAMED = 4 };

/* Open MPI sends SIGKILL a second after SIGTERM, and the report must be out by then. */
#define ANSWER_AFTER_SIGNAL_NS (400 * NS_PER_MS)

#define LOOK_NS (50 * NS_PER_MS)

struct buffer begin_message(enum message_kind kind)
{
    struct buffer message = {0};
    buffer_add(&message, &(uint8_t){(uint8_t)kind}, 1);
    return message;
}

/* These go both ways, and do no harm when they come twice. */
static bool is_urgent(uint8_t kind)
{
    return kind == SAYS_SIGNALLED || kind == SAYS_ROLL_CALL || kind == SAYS_PRESENT ||
           kind == SAYS_ENDED;
}

void send_message(struct ubt_ranks *ranks, uint32_t to, struct buffer *message)
{
    if (to == ranks->own) {
        take_message(ranks, to, message, BY_MPI);
    } else if (!ranks->said_last_word && !message->failed) {
        if (is_urgent(message->data[0]))
            send_by_udp(ranks, to, message->data, message->size);
        post_letter(ranks, to, message);
    }
    free(message->data);
    *message = (struct buffer){0};
}

void send_word(struct ubt_ranks *ranks, uint32_t to, enum message_kind kind)
{
    struct buffer message = begin_message(kind);
    send_message(ranks, to, &message);
}

static struct buffer make_ending(const struct ubt_ranks *ranks)
{
    struct buffer message = begin_message(SAYS_ENDED);
    buffer_add(&message, &ranks->ending, sizeof ranks->ending);
    buffer_add(&message, ranks->fates, ranks->count);
    return message;
}

static void send_ending(struct ubt_ranks *ranks, uint32_t to)
{
    struct buffer message = make_ending(ranks);
    send_message(ranks, to, &message);
}

/* Silent ranks are told too: one that wakes up must know not to report. */
void announce_end(struct ubt_ranks *ranks)
{
    ranks->has_ended = true;
    for (uint32_t rank = 1; rank < ranks->count; rank++)
        send_ending(ranks, rank);
}

/* Such as "a, b, c, d and 12 more". Returns how many ranks have that fate. */
static uint32_t list_ranks(const struct ubt_ranks *ranks, enum fate fate, struct ubt_text *text)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        if (ranks->fates[rank] == fate && count++ < MOST_NAMED)
            ubt_text_printf(text, "%s%s", count > 1 ? ", " : "", ranks->all[rank].name);
    if (count > MOST_NAMED)
        ubt_text_printf(text, " and %u more", count - MOST_NAMED);
    return count;
}

/* Returns false if no rank is silent. */
static bool blame_silent(struct ubt_ranks *ranks)
{
    struct ubt_text text = UBT_TEXT(ranks->ending.message);
    uint32_t count = list_ranks(ranks, FATE_SILENT, &text);
    bool have_met = *ranks->all[HUB].host;
    if (!have_met)
        ubt_text_add(&text,
                     " never answered over MPI: check which network MPI uses, and firewalls");
    else if (count == 1)
        ubt_text_add(&text, " no longer answers: it has died or hangs, or MPI's network is cut");
    else
        ubt_text_add(&text, " no longer answer: they have died or hang, or MPI's network is cut");
    ranks->ending.code = UBT_ERR_TIMEOUT;
    return count;
}

static void blame_failed(struct ubt_ranks *ranks)
{
    uint32_t others = 0;
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        others += ranks->fates[rank] == FATE_FAILED && rank != ranks->first_failed;
    ranks->ending = ranks->first_failure;
    struct ubt_text text = UBT_TEXT(ranks->ending.message);
    ubt_text_add(&text, ranks->all[ranks->first_failed].name);
    if (others)
        ubt_text_printf(&text, " (and %u more rank%s)", others, PLURAL(others));
    ubt_text_printf(&text, ": %s", ranks->first_failure.message);
}

static void blame_signal(struct ubt_ranks *ranks)
{
    uint32_t count = 0, signalled = HUB;
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        if (ranks->members[rank].is_signalled) {
            signalled = rank;
            count++;
        }
    }
    if (count == 1) {
        ranks->fates[signalled] = FATE_FAILED;
        ubt_fail(&ranks->ending, UBT_ERR_IO, "%s was stopped by a signal",
                 ranks->all[signalled].name);
    } else {
        ubt_fail(&ranks->ending, UBT_ERR_IO, "the ranks were stopped by a signal");
    }
}

/* A rank often fails only because another has died, so all are asked before any is blamed. */
static void begin_roll_call(struct ubt_ranks *ranks)
{
    if (ranks->roll_call_ns || ranks->has_ended)
        return;
    ranks->roll_call_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        send_word(ranks, rank, SAYS_ROLL_CALL);
}

static void judge_roll_call(struct ubt_ranks *ranks, int64_t now)
{
    bool is_due = ranks->signalled_ns && now - ranks->signalled_ns > ANSWER_AFTER_SIGNAL_NS;
    bool is_mpi_blocked = ranks->in_mpi_since && now - ranks->in_mpi_since > 2 * LOOK_NS;
    uint32_t absent = 0, overdue = 0;
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        struct member *member = &ranks->members[rank];
        /* One that had no way to answer is not blamed. */
        member->is_present |= is_due && is_mpi_blocked && !member->udp_address.any.sa_family;
        absent += !member->is_present;
        overdue += !member->is_present && now - member->heard_ns > ranks->silence_ns;
    }
    /* Ranks that hang together were last heard up to one sign of life apart. */
    is_due |= overdue && now - ranks->roll_call_ns > 2 * ranks->silence_ns / SIGNS_PER_SILENCE;
    if (absent && !is_due)
        return;
    for (uint32_t rank = 0; rank < ranks->count; rank++) {
        if (!ranks->members[rank].is_present)
            ranks->fates[rank] = FATE_SILENT;
        else if (absent)
            ranks->fates[rank] = FATE_FINE;
    }
    if (absent)
        blame_silent(ranks);
    else if (ranks->first_failure.code)
        blame_failed(ranks);
    else if (ranks->is_anybody_signalled)
        blame_signal(ranks);
    else {
        /* The silent one has come back. */
        ranks->roll_call_ns = 0;
        for (uint32_t rank = 0; rank < ranks->count; rank++)
            ranks->members[rank].is_present = false;
        return;
    }
    announce_end(ranks);
}

static void blame_late(struct ubt_ranks *ranks)
{
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        ranks->fates[rank] = ranks->members[rank].pieces.size ? FATE_FINE : FATE_SILENT;
    struct ubt_text text = UBT_TEXT(ranks->ending.message);
    ubt_text_add(&text, "the others have waited ");
    ubt_text_duration(&text, ranks->patience_ns);
    ubt_text_add(&text, " in vain for ");
    list_ranks(ranks, FATE_SILENT, &text);
    ranks->ending.code = UBT_ERR_TIMEOUT;
    announce_end(ranks);
}

static void watch_members(struct ubt_ranks *ranks, int64_t now)
{
    for (uint32_t rank = 1; rank < ranks->count; rank++)
        if (now - ranks->members[rank].heard_ns > ranks->silence_ns)
            begin_roll_call(ranks);
    if (ranks->roll_call_ns)
        judge_roll_call(ranks, now);
    else if (ranks->arrived && now - ranks->first_arrival_ns > ranks->patience_ns)
        blame_late(ranks);
}

static void watch_hub(struct ubt_ranks *ranks, int64_t now)
{
    int64_t heard = ranks->members[HUB].heard_ns;
    bool ignores_signal = ranks->signalled_ns && heard < ranks->signalled_ns &&
                          now - ranks->signalled_ns > ANSWER_AFTER_SIGNAL_NS;
    if (ignores_signal || now - heard > ranks->silence_ns) {
        ranks->fates[HUB] = FATE_SILENT;
        blame_silent(ranks);
        ranks->has_ended = true;
        if (ranks->own == ranks->deputy)
            send_ending(ranks, HUB);
    } else if (now - ranks->spoke_ns > ranks->silence_ns / SIGNS_PER_SILENCE) {
        ranks->spoke_ns = now;
        send_word(ranks, HUB, SAYS_ALIVE);
        send_by_udp(ranks, HUB, &(uint8_t){SAYS_HELLO}, 1);
    } else if (ranks->signalled_ns && now - ranks->spoke_ns > LOOK_NS) {
        ranks->spoke_ns = now;
        send_by_udp(ranks, HUB, &(uint8_t){SAYS_SIGNALLED}, 1);
    }
}

static bool take_error(struct reading_head *head, struct ubt_error *error)
{
    bool is_whole = take_bytes(head, error, sizeof *error);
    error->message[sizeof error->message - 1] = '\0';
    return is_whole;
}

static void take_failure(struct ubt_ranks *ranks, uint32_t from, struct reading_head *head)
{
    if (ranks->has_ended)
        return;
    ranks->fates[from] = FATE_FAILED;
    if ((!ranks->first_failure.code || from < ranks->first_failed) &&
        take_error(head, &ranks->first_failure))
        ranks->first_failed = from;
    begin_roll_call(ranks);
}

static void take_signal(struct ubt_ranks *ranks, uint32_t from)
{
    struct member *member = &ranks->members[from];
    if (from != HUB && !member->is_signalled)
        send_word(ranks, from, SAYS_ALIVE);
    member->is_signalled = member->is_present = ranks->is_anybody_signalled = true;
    begin_roll_call(ranks);
    struct buffer answer = ranks->has_ended ? make_ending(ranks) : begin_message(SAYS_ALIVE);
    send_by_udp(ranks, from, answer.data, answer.size);
    free(answer.data);
}

static void take_leave(struct ubt_ranks *ranks)
{
    if (++ranks->leaving < ranks->count)
        return;
    for (uint32_t rank = 1; rank < ranks->count; rank++)
        send_word(ranks, rank, SAYS_LAST_WORD);
    ranks->said_last_word = true;
    ranks->last_words++;
}

static void take_as_hub(struct ubt_ranks *ranks, uint32_t from, enum message_kind kind,
                        struct reading_head *head)
{
    switch (kind) {
    case SAYS_ALIVE:
        send_word(ranks, from, SAYS_ALIVE);
        break;
    case SAYS_SIGNALLED:
        take_signal(ranks, from);
        break;
    case SAYS_FAILED:
        take_failure(ranks, from, head);
        break;
    case SAYS_PRESENT:
        ranks->members[from].is_present = true;
        break;
    case SAYS_LEAVING:
        take_leave(ranks);
        break;
    case SAYS_LAST_WORD:
        ranks->last_words++;
        break;
    default:
        break;
    }
}

static void notice_signal(struct ubt_ranks *ranks)
{
    if (ranks->signalled_ns || !ranks->is_signalled || !ranks->is_signalled())
        return;
    ranks->signalled_ns = clock_ns(CLOCK_MONOTONIC);
    send_word(ranks, HUB, SAYS_SIGNALLED);
}

/* Without a signal, an answer over UDP must not hide that MPI no longer reaches a rank. */
static bool counts_by_udp(const struct ubt_ranks *ranks, uint8_t kind)
{
    if (kind == SAYS_PRESENT || kind == SAYS_ALIVE)
        return ranks->signalled_ns || ranks->is_anybody_signalled;
    return is_urgent(kind);
}

void take_message(struct ubt_ranks *ranks, uint32_t from, struct buffer *message,
                  enum carrier carrier)
{
    struct reading_head head = {message->data, message->size};
    uint8_t kind;
    if (!take_bytes(&head, &kind, 1) || (carrier == BY_UDP && !counts_by_udp(ranks, kind)))
        return;
    ranks->members[from].heard_ns = clock_ns(CLOCK_MONOTONIC);
    if (kind == SAYS_DELIVERY && !ranks->delivery.size) {
        ranks->delivery = *message;
        *message = (struct buffer){0};
    } else if (kind == SAYS_ROLL_CALL) {
        notice_signal(ranks);
        send_word(ranks, HUB, SAYS_PRESENT);
    } else if (kind == SAYS_ENDED) {
        if (!ranks->has_ended && take_error(&head, &ranks->ending))
            ranks->has_ended = take_bytes(&head, ranks->fates, ranks->count);
    } else if (ranks->own == HUB && kind == SAYS_PIECES) {
        take_pieces(ranks, from, message);
    } else if (ranks->own == HUB) {
        take_as_hub(ranks, from, kind, &head);
    } else if (kind == SAYS_LAST_WORD) {
        send_word(ranks, HUB, SAYS_LAST_WORD);
        ranks->said_last_word = true;
    }
}

static void keep_deadlines(struct ubt_ranks *ranks)
{
    int64_t now = clock_ns(CLOCK_MONOTONIC);
    /* After this rank itself was suspended, the others' silence proves nothing. */
    if (now - ranks->looked_ns > ranks->silence_ns / 2) {
        for (uint32_t rank = 0; rank < ranks->count; rank++)
            ranks->members[rank].heard_ns = now;
        ranks->first_arrival_ns = now;
    }
    ranks->looked_ns = now;
    if (ranks->has_ended || ranks->said_last_word)
        return;
    notice_signal(ranks);
    if (ranks->own == HUB)
        watch_members(ranks, now);
    else
        watch_hub(ranks, now);
}

void *run_watcher(void *context)
{
    struct ubt_ranks *ranks = context;
    pthread_mutex_lock(&ranks->lock);
    while (!ranks->stops_watching) {
        keep_deadlines(ranks);
        take_datagrams(ranks, LOOK_NS);
    }
    pthread_mutex_unlock(&ranks->lock);
    return NULL;
}

int ubt_ranks_check(const struct ubt_ranks *ranks, struct ubt_error *error)
{
    if (!ranks->has_ended)
        return 0;
    if (error)
        *error = ranks->ending;
    return -1;
}

static bool has_ended(const struct ubt_ranks *ranks)
{
    return ranks->has_ended;
}

int ubt_ranks_fail(struct ubt_ranks *ranks, const struct ubt_error *cause)
{
    if (ranks->has_ended)
        return -1;
    struct ubt_error sent = {.code = cause->code ? cause->code : UBT_ERR_IO,
                             .remedy = cause->remedy};
    struct ubt_text text = UBT_TEXT(sent.message);
    ubt_text_add(&text, cause->message);
    struct buffer message = begin_message(SAYS_FAILED);
    buffer_add(&message, &sent, sizeof sent);
    pthread_mutex_lock(&ranks->lock);
    send_message(ranks, HUB, &message);
    pthread_mutex_unlock(&ranks->lock);
    wait_until(ranks, has_ended);
    return -1;
}

bool ubt_rank_is_lost(const struct ubt_ranks *ranks, uint32_t rank)
{
    return ranks->has_ended && ranks->fates[rank] != FATE_FINE;
}

bool ubt_ranks_reports(const struct ubt_ranks *ranks)
{
    bool is_hub_silent = ranks->has_ended && ranks->fates[HUB] == FATE_SILENT;
    return ranks->reports_alone || ranks->own == (is_hub_silent ? ranks->deputy : HUB);
}
