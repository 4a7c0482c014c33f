#include "host/fwctl.h"

#include "base/array.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FWCTL_RPC 0x9a01
#define RATE_WINDOW_NS (3 * NS_PER_S)

enum { MOST_DIES = 64, ANY_SIZE = 4 * PAYLOAD_WORDS, RECORD_WORDS = 6 };

static const struct {
    const char *what;
    uint32_t command, reply_bytes;
    uint32_t request_bytes, second_word;
} queries[QUERY_COUNT] = {
    [QUERY_DIE] = {"its ports", 0x82, 1024, 4},
    [QUERY_VERSION] = {"its version", 0xe1, ANY_SIZE, 4},
    [QUERY_MODULES] = {"lanes and rates", 0x81, ANY_SIZE, 8, 0},
    [QUERY_PHY] = {"lanes and rates", 0x81, ANY_SIZE, 8, UB_PHY_MODULE << 16 | 1},
    [QUERY_HISTORY] = {"link history", 0xf1, 176, 4},
    [QUERY_TRAFFIC] = {"traffic, CRC and retry counters", 0x12, ANY_SIZE, 4},
    [QUERY_FEC] = {"FEC counters", 0x15, ANY_SIZE, 4},
    [QUERY_NETWORK] = {"routing errors", 0x02, ANY_SIZE, 4},
    [QUERY_DROPS] = {"drop counters", 0x03, ANY_SIZE, 4},
};

static void wait_for_turn(struct die *die)
{
    int64_t *oldest = &die->sent_ns[die->sent++ % OUR_SHARE];
    int64_t turn = *oldest + RATE_WINDOW_NS;
    while (*oldest &&
           clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                           &(struct timespec){turn / NS_PER_S, turn % NS_PER_S}, NULL) == EINTR)
        continue;
    *oldest = clock_ns(CLOCK_MONOTONIC);
}

/* Older kernels leave out the hardware's version. The list of ports says its own size. */
static unsigned header_words_of(const uint32_t *reply)
{
    for (unsigned words = 2; words <= 3; words++)
        if (reply[words] <= MOST_DIE_PORTS &&
            reply[words - 1] == 4 * RECORD_WORDS * (1 + reply[words]))
            return words;
    return 0;
}

/* Returns an errno, or 0. */
static int exchange(struct die *die, enum query query, uint32_t port)
{
    uint32_t request[] = {queries[query].command,    queries[query].request_bytes, 0, 0, port,
                          queries[query].second_word};
    uint32_t reply[3 + PAYLOAD_WORDS] = {0};
    struct {
        uint32_t size, scope, request_bytes, reply_bytes;
        uint64_t request, reply;
    } rpc = {sizeof rpc,
             0,
             16 + queries[query].request_bytes,
             4 * die->header_words + queries[query].reply_bytes,
             (uintptr_t)request,
             (uintptr_t)reply};
    wait_for_turn(die);
    if (ioctl(die->fd, FWCTL_RPC, &rpc) < 0)
        return errno;
    if (reply[0])
        return -reply[0] < 4096 ? (int)-reply[0] : EPROTO;
    if (!die->header_words && !(die->header_words = header_words_of(reply)))
        return EPROTO;
    die->word_count = MIN(reply[die->header_words - 1], queries[query].reply_bytes) / 4;
    memcpy(die->words, reply + die->header_words, 4 * die->word_count);
    return 0;
}

static void transcribe(FILE *transcript, const struct die *die, enum query query, uint32_t port,
                       int failure)
{
    fprintf(transcript, "%s command 0x%x port %u: errno %d, header of %u words:", die->name,
            queries[query].command, port, failure, die->header_words);
    for (size_t i = 0; i < die->word_count; i++)
        fprintf(transcript, " %x", die->words[i]);
    fputc('\n', transcript);
}

/* The driver turns the firmware's "unsupported" into zeros, where a true reply repeats the port. */
static bool says_anything(struct die *die, const struct die_port *port, enum query query)
{
    for (size_t i = 0; i < die->word_count; i++) {
        if (die->words[i]) {
            die->answered |= 1U << query;
            return true;
        }
    }
    return query == QUERY_HISTORY || query == QUERY_DIE ||
           (port && !port->id && die->answered >> query & 1);
}

bool ask_die(struct host *host, struct die *die, struct die_port *port, enum query query,
             struct ubt_fabric *fabric)
{
    int failure = (die->refused | (port ? port->refused : 0)) >> query & 1 ? EOPNOTSUPP
                  : clock_ns(CLOCK_MONOTONIC) < die->quiet_until_ns        ? EBADMSG
                                                                           : 0;
    die->word_count = 0;
    if (!failure) {
        failure = exchange(die, query, port ? port->id : 0);
        if (host->transcript)
            transcribe(host->transcript, die, query, port ? port->id : 0, failure);
        /* Most refusals write a line in the kernel's log, so they are remembered. */
        if (failure == EOPNOTSUPP && port)
            port->refused |= 1U << query;
        else if (failure == ENOTTY || failure == EINVAL || failure == EOPNOTSUPP)
            die->refused |= 1U << query;
        if (failure == EBADMSG)
            die->quiet_until_ns = clock_ns(CLOCK_MONOTONIC) + RATE_WINDOW_NS;
    }
    if (!failure && says_anything(die, port, query))
        return true;
    char reason[128];
    if (fabric && (!failure || failure == ENOTTY || failure == EINVAL || failure == EOPNOTSUPP))
        ubt_add_gap(fabric, UBT_GAP_UNSUPPORTED, "%s does not give %s", die->name,
                    queries[query].what);
    else if (fabric && failure == EBADMSG)
        ubt_add_gap(fabric, UBT_GAP_NO_ANSWER, "%s is at its rate limit, which all programs share",
                    die->name);
    else if (fabric)
        ubt_add_gap(fabric,
                    failure == EACCES || failure == EPERM ? UBT_GAP_PERMISSION : UBT_GAP_NO_ANSWER,
                    "%s, asked for %s: %s", die->name, queries[query].what,
                    strerror_r(failure, reason, sizeof reason));
    return false;
}

bool reply_field(const struct die *die, unsigned word, unsigned lsb, unsigned width,
                 uint64_t *value)
{
    if (word + (width > 32) >= die->word_count)
        return false;
    *value = (die->words[word] | (width > 32 ? (uint64_t)die->words[word + 1] << 32 : 0)) >> lsb &
             UINT64_MAX >> (64 - width);
    return true;
}

static void read_port_list(struct host *host, struct die *die, struct ubt_fabric *fabric)
{
    bool known = ask_die(host, die, NULL, QUERY_DIE, fabric) && die->word_count >= RECORD_WORDS;
    die->port_count =
        known ? MIN(MIN(die->words[0], MOST_DIE_PORTS), die->word_count / RECORD_WORDS - 1) : 0;
    die->chip = (int32_t)(die->words[1] & UINT16_MAX);
    die->number = (int32_t)(die->words[2] & UINT16_MAX);
    for (size_t i = 0; i < die->port_count; i++) {
        const uint32_t *record = die->words + RECORD_WORDS * (i + 1);
        struct die_port *port = &die->ports[i];
        if (port->id != record[0])
            *port = (struct die_port){record[0]};
        port->up = record[1];
        port->is_ub = record[3];
    }
}

static int open_die(struct host *host, struct dies *dies, const char *name,
                    struct ubt_fabric *fabric, struct ubt_error *error)
{
    for (size_t i = 0; i < dies->count; i++)
        if (strcmp(dies->list[i]->name, name) == 0)
            return 0;
    /* Other vendors' devices share the folder, and must not get our commands. */
    at(host, "/sys/class/fwctl/%s/device/uevent", name);
    const char *driver = find_variable(read_attribute(host), "DRIVER");
    if (!driver || strcmp(driver, "ubase") != 0 || dies->count == MOST_DIES)
        return 0;
    const char *entity = find_variable(read_attribute(host), "UB_ENTITY_NAME");
    int fd = open_file(at(host, "/dev/fwctl/%s", name), O_RDWR);
    if (fd < 0) {
        ubt_fail_errno(&host->trouble, host->path);
        if (host->trouble.code == UBT_ERR_PERMISSION)
            ubt_fail(&host->trouble, UBT_ERR_PERMISSION,
                     "%s needs root, so counters and link history are unknown", host->path);
        report_trouble(host, fabric);
        return 0;
    }
    struct die *die = calloc(1, sizeof *die);
    struct die **slot = die ? PUSH(dies->list, dies->count) : NULL;
    if (!slot) {
        close(fd);
        free(die);
        return ubt_fail_memory(error);
    }
    *slot = die;
    die->fd = fd;
    die->entity = entity ? (int32_t)(strtoul(entity, NULL, 16) & 0xfffff) : UBT_UNKNOWN;
    snprintf(die->name, sizeof die->name, "%s", name);
    return 0;
}

int find_dies(struct host *host, struct dies *dies, struct ubt_fabric *fabric,
              struct ubt_error *error)
{
    struct listing listing;
    int status = 0;
    list_folder(at(host, "/sys/class/fwctl"), &listing);
    for (const char *name; status == 0 && (name = next_entry(&listing));)
        status = open_die(host, dies, name, fabric, error);
    free_listing(&listing);
    report_trouble(host, fabric);
    for (size_t i = 0; i < dies->count; i++)
        read_port_list(host, dies->list[i], fabric);
    return status;
}

void close_dies(struct dies *dies)
{
    for (size_t i = 0; i < dies->count; i++) {
        close(dies->list[i]->fd);
        free(dies->list[i]);
    }
    free(dies->list);
}
