#include "source/snapshot_series.h"

#include "base/array.h"
#include "base/files.h"
#include "fabric/building.h"
#include "source/ops.h"
#include "source/snapshot_read.h"
#include "source/snapshot_text.h"
#include "source/snapshot_walk.h"

/* Snapshots that are further apart are of different looks, whichever hosts they are from. */
#define LONGEST_PAUSE_NS (3600 * NS_PER_S)

static void free_file(struct dated_file *file)
{
    free(file->path);
    free(file->nodes);
}

static int add_file(struct snapshot_series *series, const char *path,
                    const struct ubt_fabric *fabric, struct ubt_error *error)
{
    if (fabric->time_ns <= 0)
        return ubt_fail(error, UBT_ERR_INVALID, "it has no time");
    if (is_in_future(fabric->time_ns))
        ubt_add_gap(series->notes, UBT_GAP_UNSUPPORTED,
                    "%s is from the future; check its host's clock", path);
    struct dated_file file = {.path = strdup(path),
                              .time_ns = fabric->time_ns,
                              .nodes = calloc(fabric->node_count + 1, sizeof *file.nodes)};
    struct dated_file *slot = file.path && file.nodes ? PUSH(series->files, series->count) : NULL;
    if (!slot) {
        free_file(&file);
        return ubt_fail_memory(error);
    }
    for (size_t i = 0; i < fabric->node_count; i++)
        if (fabric->nodes[i]->presence == UBT_OBSERVED)
            file.nodes[file.node_count++] = page_key(fabric->nodes[i]);
    *slot = file;
    return 0;
}

static int date_file(void *series, const char *path, const char *name, struct ubt_error *error)
{
    (void)name;
    size_t size;
    char *text = read_snapshot_text(path, &size, error);
    if (!text)
        return -1;
    struct pages pages = {0};
    struct snapshot_parts parts = {.fabric = fabric_new(), .pages = &pages};
    if (!parts.fabric) {
        free(text);
        return ubt_fail_memory(error);
    }
    int status = parse_snapshot(text, size, &parts, error);
    if (status == 0)
        status = add_file(series, path, parts.fabric, error);
    ubt_fabric_free(parts.fabric);
    free_pages(&pages);
    free(text);
    return status == 0 ? 0 : ubt_fail(error, error->code, "%s: %s", path, error->message);
}

static int by_time(const void *first, const void *second)
{
    const struct dated_file *a = first, *b = second;
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    if (a->node_count != b->node_count)
        return COMPARE(a->node_count, b->node_count);
    return memcmp(a->nodes, b->nodes, a->node_count * sizeof *a->nodes);
}

/* Such as a link named "latest". */
static void drop_copies(struct snapshot_series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (kept && by_time(&series->files[kept - 1], &series->files[i]) == 0)
            free_file(&series->files[i]);
        else
            series->files[kept++] = series->files[i];
    }
    series->count = kept;
}

struct sighting {
    struct table_entry entry;
    struct ubt_guid key;
    size_t files; /* up to and with the last that observed the node */
};

static int64_t pause_before(const struct snapshot_series *series, size_t index)
{
    return series->files[index].time_ns - series->files[index - 1].time_ns;
}

/* No node is in a look twice. Between two of its snapshots, the longest pause divides the looks. */
static int divide_into_looks(struct snapshot_series *series, struct table *sightings,
                             struct ubt_error *error)
{
    size_t start = 0;
    for (size_t i = 0; i < series->count; i++) {
        size_t earliest_start = 0;
        for (size_t k = 0; k < series->files[i].node_count; k++) {
            const struct ubt_guid *key = &series->files[i].nodes[k];
            struct sighting *sighting = table_find(sightings, key, sizeof *key);
            if (!sighting)
                sighting = TABLE_NEW(sightings, struct sighting, key, key);
            if (!sighting)
                return ubt_fail_memory(error);
            if (sighting->files <= i)
                earliest_start = MAX(earliest_start, sighting->files);
            sighting->files = i + 1;
        }
        if (i && pause_before(series, i) > LONGEST_PAUSE_NS)
            earliest_start = i;
        if (earliest_start > start) {
            start = earliest_start;
            for (size_t k = start + 1; k <= i; k++)
                if (pause_before(series, k) > pause_before(series, start))
                    start = k;
        }
        series->files[start].begins_look = true;
    }
    return 0;
}

int list_series(struct snapshot_series *series, const char *const *paths, size_t count,
                struct ubt_error *error)
{
    *series = (struct snapshot_series){.notes = fabric_new()};
    if (!series->notes)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        int status = is_folder(paths[i])
                         ? walk_snapshots(paths[i], date_file, series, series->notes, error)
                         : date_file(series, paths[i], "", error);
        if (status < 0)
            return -1;
    }
    if (!series->count)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "%s holds no snapshot%s%s",
                        count ? paths[0] : "an empty list", series->notes->gap_count ? ": " : "",
                        series->notes->gap_count ? series->notes->gaps[0].text : "");
    qsort(series->files, series->count, sizeof *series->files, by_time);
    drop_copies(series);
    struct table sightings = {0};
    int status = divide_into_looks(series, &sightings, error);
    table_clear(&sightings, free);
    return status;
}

struct ubt_source *open_next_look(struct snapshot_series *series,
                                  const struct ubt_source_options *options, struct ubt_error *error)
{
    const struct dated_file *first = &series->files[series->next];
    size_t count = 1;
    while (series->next + count < series->count && !first[count].begins_look)
        count++;
    series->next += count;
    const char **paths = calloc(count, sizeof *paths);
    if (!paths) {
        ubt_fail_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        paths[i] = first[i].path;
    struct ubt_source *source = open_snapshot_files(paths, count, options, error);
    free(paths);
    return source;
}

void free_series(struct snapshot_series *series)
{
    for (size_t i = 0; i < series->count; i++)
        free_file(&series->files[i]);
    free(series->files);
    ubt_fabric_free(series->notes);
}
