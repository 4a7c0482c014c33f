/* Opening a state file. Whatever is found at its path, nothing is destroyed. */
#include "history/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite's header has the format's version and the application's mark at these offsets. */
enum { FORMAT = 1, FORMAT_OFFSET = 60, MARK_OFFSET = 68, MARK_BYTES = 4, START_BYTES = 128 };
enum { MOST_KEPT = 1000, LONGER_PATH = PATH_MAX + 32 };

static const char schema[] =
    "PRAGMA application_id = 0x55425453; PRAGMA user_version = 1;" /* "UBTS", and FORMAT */
    "CREATE TABLE looks (latest_ns, run, run_ns, is_whole, is_simulated, is_partial);"
    "INSERT INTO looks VALUES (0, 0, 0, 0, 0, 0);"
    "CREATE TABLE nodes (id INTEGER PRIMARY KEY, key TEXT UNIQUE, name TEXT COLLATE NOCASE,"
    " host TEXT COLLATE NOCASE, port_count, labels TEXT, is_expected);"
    "CREATE TABLE memories (node INTEGER PRIMARY KEY, run, seen_ns, bytes BLOB);"
    "CREATE TABLE periods (id INTEGER PRIMARY KEY, tier, first_ns, last_ns);"
    "CREATE INDEX periods_by_age ON periods (tier, first_ns);"
    "CREATE TABLE samples (id INTEGER PRIMARY KEY, bytes BLOB);"
    "CREATE TABLE events (id INTEGER PRIMARY KEY, check_name TEXT, severity, ports TEXT,"
    " nodes TEXT, title TEXT, evidence TEXT, first_seen_ns, last_seen_ns, ended_ns, sight,"
    " stored_ns);"
    "CREATE UNIQUE INDEX open_events ON events (title) WHERE ended_ns = 0;"
    "CREATE TABLE notes (name TEXT PRIMARY KEY, bytes BLOB);"
    "CREATE TABLE acknowledgements (id INTEGER PRIMARY KEY, place TEXT, fault TEXT, why TEXT,"
    " who TEXT, made_ns, until_ns);";

enum file_kind { UNREADABLE, EMPTY, OURS, NEWER, JSON, DAMAGED, FOREIGN };

static bool is_cut_from(const char *start, size_t size, const char *whole)
{
    return !memcmp(start, whole, MIN(size, strlen(whole)));
}

/* By its first bytes, since SQLite may write to a database that it only opens. */
static enum file_kind kind_of(const char *path)
{
    static const char zeros[START_BYTES];
    char start[START_BYTES + 1] = {0};
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT ? EMPTY : UNREADABLE;
    if (!S_ISREG(status.st_mode))
        return FOREIGN;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UNREADABLE;
    ssize_t size = read(fd, start, START_BYTES);
    close(fd);
    if (size <= 0)
        return size ? UNREADABLE : EMPTY;
    if (is_cut_from(start, (size_t)size, "SQLite format 3")) {
        static const uint8_t format[] = {0, 0, 0, FORMAT};
        if (size < MARK_OFFSET + MARK_BYTES)
            return DAMAGED;
        if (memcmp(start + MARK_OFFSET, "UBTS", MARK_BYTES) != 0)
            return FOREIGN;
        return memcmp(start + FORMAT_OFFSET, format, sizeof format) > 0 ? NEWER : OURS;
    }
    if (strstr(start, "\"snapshot_version\"") ||
        is_cut_from(start, (size_t)size, "{\"schema\":1,\"snapshot_version\""))
        return JSON;
    return memcmp(start, zeros, (size_t)size) == 0 ? DAMAGED : FOREIGN;
}

static int refuse(const char *path, enum file_kind kind, struct ubt_error *error)
{
    if (kind == UNREADABLE)
        return ubt_fail_errno(error, path);
    if (kind == DAMAGED)
        return ubt_fail(error, UBT_ERR_INVALID, "%s is damaged", path);
    return ubt_fail(error, UBT_ERR_INVALID, "%s %s; it is left as it is", path,
                    kind == NEWER ? "is from a newer ubtools" : "holds no state of ours");
}

/* Whoever replaces a state locks its folder. Returns what to close afterwards, or -1. */
static int lock_folder(const char *path, struct ubt_error *error)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return ubt_fail_errno(error, path);
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LOCK_WAIT_NS;
    /* Some network file systems cannot lock a folder. */
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            close(fd);
            return ubt_fail(error, UBT_ERR_TIMEOUT, "the folder of %s stays locked", path);
        }
        sleep_ns(10 * NS_PER_MS);
    }
    return fd;
}

/* Gives the file a second name that nothing has, PATH.ENDING or that with a number. */
static int keep_as(const char *path, const char *ending, char kept[LONGER_PATH],
                   struct ubt_error *error)
{
    for (int number = 0; number < MOST_KEPT; number++) {
        snprintf(kept, LONGER_PATH, number ? "%s.%s.%d" : "%s.%s", path, ending, number);
        if (link(path, kept) == 0)
            return 0;
        if (errno != EEXIST)
            break;
    }
    return ubt_fail_errno(error, kept);
}

static int set_aside(struct ubt_history *history, struct ubt_error *error)
{
    char kept[LONGER_PATH];
    if (keep_as(history->path, "damaged", kept, error) < 0)
        return -1;
    if (unlink(history->path) < 0)
        return ubt_fail_errno(error, history->path);
    snprintf(history->notice, sizeof history->notice,
             "the state is damaged, so it is set aside as %.400s and begun anew", kept);
    return 0;
}

static bool is_blank(struct database *database)
{
    return !only_number(database, query(database, "SELECT count(*) FROM sqlite_master", ""));
}

/* Gives a blank database its tables, and `fabric` as the last run unless that is NULL. */
static int set_up(struct database *database, const struct ubt_fabric *fabric,
                  struct ubt_error *error)
{
    begin_reading(database);
    bool was_blank = is_blank(database);
    if (end_transaction(database, error) < 0)
        return -1;
    if (!was_blank)
        return 0;
    begin_writing(database);
    if (is_blank(database))
        run_script(database, schema);
    if (fabric)
        store_look(database, &(struct look){.fabric = fabric});
    return end_transaction(database, error);
}

/* The path has the old state or the whole new one at every moment. */
static int import(struct ubt_history *history, const struct ubt_fabric *fabric,
                  struct ubt_error *error)
{
    char draft[LONGER_PATH], kept[LONGER_PATH];
    struct stat status;
    snprintf(draft, sizeof draft, "%s.XXXXXX", history->path);
    int fd = stat(history->path, &status) < 0 ? -1 : mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return ubt_fail_errno(error, history->path);
    fchmod(fd, status.st_mode & ACCESSPERMS);
    close(fd);
    struct database *database = open_database(draft, false, error);
    int result = database ? set_up(database, fabric, error) : -1;
    close_database(database);
    if (result == 0)
        result = keep_as(history->path, "0.1.0", kept, error);
    if (result == 0 && rename(draft, history->path) < 0)
        result = ubt_fail_errno(error, history->path);
    if (result < 0) {
        unlink(draft);
        return -1;
    }
    snprintf(history->notice, sizeof history->notice,
             "the state of version 0.1.0 is taken over, and kept as %.400s", kept);
    return 0;
}

static int take_over_json(struct ubt_history *history, struct ubt_error *error)
{
    struct ubt_error failure;
    struct ubt_fabric *fabric = read_first_release(history->path, &failure);
    if (fabric) {
        int result = import(history, fabric, error);
        ubt_fabric_free(fabric);
        return result;
    }
    if (failure.code == UBT_ERR_UNSUPPORTED)
        return refuse(history->path, FOREIGN, error);
    if (failure.code == UBT_ERR_INVALID || failure.code == UBT_ERR_LIMIT)
        return set_aside(history, error);
    return ubt_fail(error, failure.code, "%s", failure.message);
}

static ino_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Leaves a state of ours at the path, or room for one. Another run may have done so meanwhile. */
static int make_way(struct ubt_history *history, bool proved_damaged, struct ubt_error *error)
{
    int lock = lock_folder(history->path, error);
    if (lock < 0)
        return -1;
    enum file_kind kind = kind_of(history->path);
    if (proved_damaged && kind == OURS && inode_of(history->path) == history->inode)
        kind = DAMAGED;
    int result = 0;
    if (kind == DAMAGED)
        result = set_aside(history, error);
    else if (kind == JSON)
        result = take_over_json(history, error);
    else if (kind != OURS && kind != EMPTY)
        result = refuse(history->path, kind, error);
    close(lock);
    return result;
}

/* A failure may leave the history with a database that is not set up. */
static int connect_to_file(struct ubt_history *history, struct ubt_error *error)
{
    /* Asked first, so that a file which another run puts there is never taken for the damaged. */
    ino_t inode = inode_of(history->path);
    struct database *database = open_database(history->path, true, error);
    if (!database)
        return -1;
    close_database(history->database);
    history->database = database;
    history->inode = inode ? inode : inode_of(history->path);
    return set_up(database, NULL, error);
}

bool replace_if_damaged(struct ubt_history *history)
{
    return history->database && is_damaged(history->database) && *history->path &&
           make_way(history, true, NULL) == 0 && connect_to_file(history, NULL) == 0;
}

static int open_file(struct ubt_history *history, const char *path, struct ubt_error *error)
{
    enum file_kind kind = kind_of(path);
    if (kind == UNREADABLE || kind == NEWER || kind == FOREIGN)
        return refuse(path, kind, error);
    /* SQLite gives some relative names, such as ":memory:", a meaning of their own. */
    if (!realpath(path, history->path))
        snprintf(history->path, sizeof history->path, "%s%s", *path == '/' ? "" : "./", path);
    if ((kind == JSON || kind == DAMAGED) && make_way(history, false, error) < 0)
        return -1;
    return connect_to_file(history, error) == 0 || replace_if_damaged(history) ? 0 : -1;
}

static int open_in_memory(struct ubt_history *history, const struct ubt_fabric *fabric,
                          struct ubt_error *error)
{
    history->database = open_database(NULL, true, error);
    return history->database ? set_up(history->database, fabric, error) : -1;
}

static int open_unchanged(struct ubt_history *history, const char *path, struct ubt_error *error)
{
    if (!realpath(path, history->path))
        return ubt_fail_errno(error, path);
    enum file_kind kind = kind_of(path);
    if (kind == OURS) {
        history->database = open_database(history->path, false, error);
        return history->database ? 0 : -1;
    }
    if (kind != JSON && kind != EMPTY)
        return refuse(path, kind, error);
    *history->path = '\0';
    struct ubt_fabric *fabric = kind == JSON ? read_first_release(path, error) : NULL;
    int result = fabric || kind == EMPTY ? open_in_memory(history, fabric, error) : -1;
    ubt_fabric_free(fabric);
    return result;
}

static struct ubt_history *open_history(const char *path, bool to_write, struct ubt_error *error)
{
    struct ubt_history *history = calloc(1, sizeof *history);
    int result;
    if (!history)
        result = ubt_fail_memory(error);
    else if (!path)
        result = open_in_memory(history, NULL, error);
    else if (to_write)
        result = open_file(history, path, error);
    else
        result = open_unchanged(history, path, error);
    if (result == 0)
        return history;
    ubt_history_close(history);
    return NULL;
}

struct ubt_history *open_history_to_write(const char *path, struct ubt_error *error)
{
    return open_history(path, true, error);
}

struct ubt_history *ubt_history_open(const char *path, struct ubt_error *error)
{
    return open_history(path, false, error);
}

void ubt_history_close(struct ubt_history *history)
{
    if (history)
        close_database(history->database);
    free(history);
}
