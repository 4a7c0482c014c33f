/*
 * MindCluster's ping mesh, as noded writes it (pkg/pingmesh/resulthandler/filewriter and
 * pkg/pingmesh/roceping). Each row is one period of pings from one NPU to another.
 */
#include <ubtools/parse.h>

#include "base/csv.h"
#include "base/files.h"
#include "cluster/cluster.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>

enum column { SOURCE_TYPE, SOURCE, TARGET_TYPE, TARGET, LEAST_DELAY, LOSS, COLUMN_COUNT };

static const char *const headings[COLUMN_COUNT] = {
    [SOURCE_TYPE] = "srcType", [SOURCE] = "srcAddr",       [TARGET_TYPE] = "dstType",
    [TARGET] = "dstAddr",      [LEAST_DELAY] = "minDelay", [LOSS] = "avgLossRate",
};

/* Where the writer has them. It writes no headings to a file that it finds deleted. */
static const size_t usual_places[COLUMN_COUNT] = {
    [SOURCE_TYPE] = 1, [SOURCE] = 2,      [TARGET_TYPE] = 3,
    [TARGET] = 4,      [LEAST_DELAY] = 5, [LOSS] = 10,
};

enum {
    USUAL_COLUMNS = 12,
    TYPE_SDID = 1,
    SDID_SERVER_SHIFT = 22,
    LOSS_STEPS = 1000,  /* the loss has three decimals, and the count of pings is not given */
    DEEPEST_FOLDER = 2, /* cluster/super-pod-N */
    LONGEST_ADDRESS = 64,
};

struct known_host {
    struct table_entry entry;
    uint32_t number;
    char name[];
};

struct reader {
    struct ubt_cluster *cluster;
    struct table hosts;
    size_t files, tests;
    bool has_several_pods;
    size_t roce_files;

    /* Of the file at hand. */
    size_t places[COLUMN_COUNT];
    size_t width;         /* the cells of a whole row; 0 until that is known */
    double delay_unit_ns; /* 0 if its delays are not used */
    char pod[32];         /* "super-pod-3/" where SDIDs need that to be unique, or empty */
};

static bool matches(const char *pattern, const char *path)
{
    const char *slash = strrchr(path, '/');
    return fnmatch(pattern, slash ? slash + 1 : path, FNM_CASEFOLD) == 0;
}

/* Not the .csv-bak beside it, which has the period before. */
static bool is_result_file(const char *path)
{
    return matches("ping_result_*.csv", path);
}

/* ping_result_POD_SERVER.csv, of ICMP between super pods. */
static bool is_roce_file(const char *path)
{
    return matches("ping_result_[0-9]*_[0-9]*.csv", path);
}

static int is_worth_a_look(const struct dirent *entry)
{
    return is_result_file(entry->d_name) || matches("super-pod-*", entry->d_name) ||
           matches("cluster", entry->d_name);
}

typedef int file_visitor(void *context, const char *path, struct ubt_error *error);

static int visit_folder(const char *folder, int depth, file_visitor *visit, void *context,
                        struct ubt_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_worth_a_look, versionsort);
    if (count < 0)
        return ubt_fail_errno(error, folder);
    int status = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name) >= (int)sizeof path)
            status = ubt_fail(error, UBT_ERR_LIMIT, "a path in %s is too long", folder);
        if (status == 0 && is_result_file(path))
            status = visit(context, path, error);
        else if (status == 0 && depth < DEEPEST_FOLDER && is_folder(path))
            status = visit_folder(path, depth + 1, visit, context, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* "super-pod-3/" for a file in that folder, else nothing. */
static void name_pod(const char *path, char pod[32])
{
    const char *end = strrchr(path, '/');
    const char *start = end ? memrchr(path, '/', (size_t)(end - path)) : NULL;
    start = start ? start + 1 : path;
    pod[0] = '\0';
    if (end && !strncasecmp(start, "super-pod-", 10) && strspn(start + 10, "0123456789") > 0)
        snprintf(pod, 32, "%.*s/", (int)MIN(end - start, 30), start);
}

static int count_file(void *context, const char *path, struct ubt_error *error)
{
    struct reader *reader = context;
    char pod[sizeof reader->pod];
    (void)error;
    name_pod(path, pod);
    reader->has_several_pods |= *pod && *reader->pod && strcmp(pod, reader->pod) != 0;
    if (*pod)
        memcpy(reader->pod, pod, sizeof pod);
    reader->files++;
    reader->roce_files += is_roce_file(path);
    return 0;
}

bool ubt_is_ping_results(const char *path)
{
    struct reader reader = {0};
    if (!is_folder(path))
        return matches("ping_result*", path) || matches("*.csv", path);
    visit_folder(path, 0, count_file, &reader, NULL);
    return reader.files > 0;
}

static bool take_headings(struct reader *reader, const struct csv_row *row)
{
    size_t places[COLUMN_COUNT], found = 0;
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        size_t at = 0;
        while (at < row->count && strcasecmp(row->cells[at], headings[column]) != 0)
            at++;
        places[column] = at;
        found += at < row->count;
    }
    if (found < COLUMN_COUNT)
        return false;
    memcpy(reader->places, places, sizeof places);
    reader->width = row->filled;
    return true;
}

/* Returns the number of the NPU with this address, or -1. An SDID tells its server too. */
static int find_or_add_host(struct reader *reader, const char *type, const char *address,
                            struct ubt_error *error)
{
    if (!*address || strlen(address) > LONGEST_ADDRESS)
        return ubt_fail(error, UBT_ERR_INVALID, "'%.40s' is no address", address);
    char name[UBT_MAX_NAME], server[UBT_MAX_NAME];
    uint64_t kind, sdid;
    bool is_sdid = ubt_parse_number(type, &kind) && kind == TYPE_SDID &&
                   ubt_parse_number(address, &sdid) && sdid <= UINT32_MAX;
    snprintf(name, sizeof name, "%s%s", is_sdid ? reader->pod : "", address);
    size_t length = strlen(name);
    struct known_host *host = table_find(&reader->hosts, name, length);
    if (host)
        return (int)host->number;

    if (is_sdid)
        snprintf(server, sizeof server, "%sserver%u", reader->pod,
                 (unsigned)(sdid >> SDID_SERVER_SHIFT));
    int number = ubt_cluster_add_host(reader->cluster, name, is_sdid ? server : NULL, error);
    if (number < 0)
        return -1;
    host = table_new_entry(&reader->hosts, sizeof *host + length, offsetof(struct known_host, name),
                           name, length);
    if (!host)
        return ubt_fail_memory(error);
    host->number = (uint32_t)number;
    return number;
}

/* A spreadsheet may have saved it with a decimal comma. */
static bool parse_decimal(const char *cell, double *number)
{
    char text[40];
    if (snprintf(text, sizeof text, "%s", cell) >= (int)sizeof text)
        return false;
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    return ubt_parse_real(text, number) && isfinite(*number);
}

static int take_test(struct reader *reader, const struct csv_row *row, struct ubt_error *error)
{
    const char *cells[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        cells[i] = row->cells[reader->places[i]];
    double loss, delay = -1;
    if (!parse_decimal(cells[LOSS], &loss) || loss < 0 || loss > 1)
        return ubt_fail(error, UBT_ERR_INVALID, "avgLossRate is '%.40s', and not from 0 to 1",
                        cells[LOSS]);
    if (strcmp(cells[LEAST_DELAY], "-1") != 0 && !parse_decimal(cells[LEAST_DELAY], &delay))
        return ubt_fail(error, UBT_ERR_INVALID, "minDelay is '%.40s', and no number",
                        cells[LEAST_DELAY]);
    int from = find_or_add_host(reader, cells[SOURCE_TYPE], cells[SOURCE], error);
    int target = from < 0 ? -1 : find_or_add_host(reader, cells[TARGET_TYPE], cells[TARGET], error);
    if (target < 0)
        return -1;
    /* The writer gives a period without any ping a loss of 0, and no delay. */
    if (from == target || (loss == 0 && delay < 0))
        return 0;
    struct ubt_pair_test test = {
        .from = (uint32_t)from,
        .target = (uint32_t)target,
        .sent = LOSS_STEPS,
        .lost = (uint64_t)ceil(loss * LOSS_STEPS - 1e-6),
    };
    /* Delays are cut to whole units, so 0 stands for half of one. */
    if (loss < 1 && delay >= 0)
        test.least_rtt_ns = (int64_t)(fmin(fmax(delay, 0.5), 1e9) * reader->delay_unit_ns);
    reader->tests++;
    return ubt_cluster_add_test(reader->cluster, &test, error);
}

static int take_row(void *context, const struct csv_row *row, struct ubt_error *error)
{
    struct reader *reader = context;
    uint64_t task;
    if (take_headings(reader, row))
        return 0;
    if (reader->width == 0 && row->filled == USUAL_COLUMNS &&
        ubt_parse_number(row->cells[0], &task)) {
        memcpy(reader->places, usual_places, sizeof usual_places);
        reader->width = USUAL_COLUMNS;
    }
    if (reader->width == 0 && row->filled < COLUMN_COUNT)
        return 0; /* a title */
    if (reader->width == 0)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "expected the headings srcType, srcAddr, dstType, dstAddr, minDelay and "
                        "avgLossRate");
    if (row->count < reader->width)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "%zu of %zu cells: the file may have been copied while it was written",
                        row->count, reader->width);
    return take_test(reader, row, error);
}

static int read_file(void *context, const char *path, struct ubt_error *error)
{
    struct reader *reader = context;
    reader->width = 0;
    /* A device's unit is not documented. ICMP's is known, but it is no peer for devices' pings. */
    reader->delay_unit_ns = NS_PER_US;
    if (is_roce_file(path))
        reader->delay_unit_ns = reader->roce_files == reader->files ? NS_PER_MS : 0;
    reader->pod[0] = '\0';
    if (reader->has_several_pods)
        name_pod(path, reader->pod);
    return read_csv(path, take_row, reader, error);
}

int ubt_read_ping_results(struct ubt_cluster *cluster, const char *path, struct ubt_error *error)
{
    NEED_ERROR(error);
    struct reader reader = {.cluster = cluster};
    int status;
    if (is_folder(path)) {
        status = visit_folder(path, 0, count_file, &reader, error);
        if (status == 0)
            status = visit_folder(path, 0, read_file, &reader, error);
    } else {
        status = read_file(&reader, path, error);
    }
    table_clear(&reader.hosts, free);
    if (status == 0 && reader.tests == 0)
        return ubt_fail(error, UBT_ERR_INVALID, "%s has no result of any ping", path);
    return status;
}
