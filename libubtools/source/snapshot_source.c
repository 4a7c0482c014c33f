/* A snapshot as a source, or a folder of them as one fabric. */
#include "base/array.h"
#include "base/files.h"
#include "fabric/building.h"
#include "fabric/port_text.h"
#include "host/sysfs.h"
#include "source/disagreements.h"
#include "source/ops.h"
#include "source/snapshot_read.h"
#include "source/snapshot_text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define NS_PER_MINUTE (60 * NS_PER_S)
#define STALE_NS (10 * NS_PER_MINUTE)

enum {
    DEEPEST_FOLDER = 8,
    MOST_ENTRIES = 1 << 17,
    LARGEST_STRAY = 1 << 20 /* that is read to be quoted */
};

struct snapshot {
    char *name; /* within a folder */
    struct ubt_fabric *fabric;
    struct pages pages;
    bool is_from_future;
};

/* The snapshot that counts for a node: the last in their order that observed it. */
struct witness {
    struct table_entry entry;
    struct ubt_guid key;
    const struct snapshot *snapshot;
    const struct ubt_node *node;
};

struct snapshot_source {
    struct ubt_source base;
    struct snapshot *snapshots; /* those from the future, and then the others from the oldest */
    size_t count;
    struct table witnesses;
    struct ubt_fabric *notes; /* holds the gaps of the folder itself */
};

static struct snapshot_source *own(struct ubt_source *source)
{
    return (struct snapshot_source *)source;
}

bool is_in_future(int64_t time_ns)
{
    return time_ns > clock_ns(CLOCK_REALTIME) + NS_PER_MINUTE;
}

static void free_snapshot(struct snapshot *snapshot)
{
    free(snapshot->name);
    ubt_fabric_free(snapshot->fabric);
    free_pages(&snapshot->pages);
}

static int load(struct snapshot_source *source, const char *path, const char *name,
                struct ubt_error *error)
{
    size_t size;
    char *text = read_snapshot_text(path, &size, error);
    if (!text)
        return -1;
    struct snapshot snapshot = {strdup(name), fabric_new()};
    if (!snapshot.name || !snapshot.fabric) {
        free(text);
        free_snapshot(&snapshot);
        return ubt_fail_memory(error);
    }
    struct snapshot_parts parts = {.fabric = snapshot.fabric, .pages = &snapshot.pages};
    int status = parse_snapshot(text, size, &parts, error);
    free(text);
    struct snapshot *slot = status == 0 ? PUSH(source->snapshots, source->count) : NULL;
    if (slot) {
        *slot = snapshot;
        slot->is_from_future = is_in_future(snapshot.fabric->time_ns);
        return 0;
    }
    free_snapshot(&snapshot);
    return status == 0 ? ubt_fail_memory(error)
                       : ubt_fail(error, error->code, "%s: %s", path, error->message);
}

struct walk {
    struct snapshot_source *source;
    size_t top_length; /* of the path of the folder that was given */
    size_t entries;
    struct ubt_error *error;
};

/* What an editor leaves beside a file: NAME~, #NAME#, NAME.bak and the like. */
static bool is_leftover(const char *folder, const char *name)
{
    static const char *const endings[] = {"~", "#", ".bak", ".orig", ".swp", ".save"};
    const char *stem = name + (*name == '#');
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        char original[PATH_MAX];
        int length = (int)strlen(stem) - (int)strlen(endings[i]);
        if (length <= 0 || strcmp(stem + length, endings[i]) != 0)
            continue;
        snprintf(original, sizeof original, "%s/%.*s", folder, length, stem);
        return access(original, F_OK) == 0;
    }
    return false;
}

/* A host whose snapshot is missing or broken has given no answer, and the others still count. */
static int note_failure(struct walk *walk, const struct ubt_error *failure)
{
    if (failure->code == UBT_ERR_MEMORY)
        return ubt_fail_memory(walk->error);
    ubt_add_gap(walk->source->notes,
                failure->code == UBT_ERR_PERMISSION ? UBT_GAP_PERMISSION : UBT_GAP_NO_ANSWER, "%s",
                failure->message);
    return 0;
}

static int load_entries(struct walk *walk, const char *folder, int depth);

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it
static int load_entry(struct walk *walk, const char *path, int depth)
{
    struct ubt_error failure;
    struct stat status;
    if (stat(path, &status) < 0)
        ubt_fail_errno(&failure, path);
    else if (S_ISDIR(status.st_mode) && depth < DEEPEST_FOLDER)
        return load_entries(walk, path, depth + 1);
    else if (!S_ISREG(status.st_mode))
        ubt_fail(&failure, UBT_ERR_INVALID, "%s is no file, or lies too deep", path);
    else if (status.st_size > LARGEST_STRAY && !may_be_snapshot(path))
        ubt_fail(&failure, UBT_ERR_INVALID, "%s: this is no snapshot", path);
    else if (load(walk->source, path, path + walk->top_length + 1, &failure) == 0)
        return 0;
    return note_failure(walk, &failure);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it
static int load_entries(struct walk *walk, const char *folder, int depth)
{
    struct host files = {.root = (char *)folder};
    struct listing listing;
    if (!list_folder(at(&files, "/"), &listing)) {
        int failed = ubt_fail_errno(walk->error, folder);
        return depth ? note_failure(walk, walk->error) : failed;
    }
    if (!listing.count && depth)
        ubt_add_gap(walk->source->notes, UBT_GAP_NO_ANSWER, "%s holds no snapshot", folder);
    int status = 0;
    for (const char *name; status == 0 && (name = next_entry(&listing));) {
        const char *path = at(&files, "/%s", name)->path;
        if (++walk->entries > MOST_ENTRIES)
            status = ubt_fail(walk->error, UBT_ERR_LIMIT, "%.*s has more than %d files",
                              (int)walk->top_length, folder, MOST_ENTRIES);
        else if (is_leftover(folder, name) || strcmp(name, "lost+found") == 0)
            ubt_add_gap(walk->source->notes, UBT_GAP_UNSUPPORTED,
                        "%s is a leftover, and was passed over", path);
        else
            status = load_entry(walk, path, depth);
    }
    free_listing(&listing);
    return status;
}

static int load_folder(struct snapshot_source *source, const char *folder, struct ubt_error *error)
{
    struct walk walk = {.source = source, .top_length = strlen(folder), .error = error};
    source->base.is_folder = true;
    if (load_entries(&walk, folder, 0) < 0)
        return -1;
    if (source->count)
        return 0;
    if (!source->notes->gap_count || is_ns3_case(folder))
        return ubt_fail(error, UBT_ERR_NOT_FOUND,
                        "%s holds no snapshot; an ns-3-ub case folder is given as soft:%s", folder,
                        folder);
    return ubt_fail(error, UBT_ERR_NOT_FOUND, "%s holds no snapshot: %s", folder,
                    source->notes->gaps[0].text);
}

bool is_ns3_case(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/node.csv", folder);
    return access(path, F_OK) == 0;
}

/* The later in this order counts. A time in the future says nothing of a snapshot's age. */
static int by_trust(const void *first, const void *second)
{
    const struct snapshot *a = first, *b = second;
    if (a->is_from_future != b->is_from_future)
        return COMPARE(b->is_from_future, a->is_from_future);
    if (a->fabric->time_ns != b->fabric->time_ns)
        return COMPARE(a->fabric->time_ns, b->fabric->time_ns);
    return strcmp(a->name, b->name);
}

static void note_disagreement(struct snapshot_source *source, const struct snapshot *overruled,
                              const struct snapshot *counting, const char *where, const char *what)
{
    if (what)
        ubt_add_gap(source->notes, UBT_GAP_DISAGREEMENT, "%s and %s disagree on %s (%s); %s counts",
                    overruled->name, counting->name, where, what, counting->name);
}

static int take_witness(struct snapshot_source *source, const struct snapshot *snapshot,
                        const struct ubt_node *node, struct ubt_error *error)
{
    struct ubt_guid key = page_key(node);
    struct witness *witness = table_find(&source->witnesses, &key, sizeof key);
    if (witness) {
        note_disagreement(source, witness->snapshot, snapshot, node->name,
                          node_disagreement(witness->node, node));
        for (uint32_t i = 0; i < MIN(node->port_count, witness->node->port_count); i++)
            note_disagreement(source, witness->snapshot, snapshot, PORT_NAME(&node->ports[i]),
                              port_disagreement(&witness->node->ports[i], &node->ports[i]));
    } else {
        witness = TABLE_NEW(&source->witnesses, struct witness, key, &key);
        if (!witness)
            return ubt_fail_memory(error);
    }
    witness->snapshot = snapshot;
    witness->node = node;
    return 0;
}

static void note_age(struct snapshot_source *source, const struct snapshot *snapshot)
{
    const struct snapshot *newest = &source->snapshots[source->count - 1];
    int64_t time_ns = snapshot->fabric->time_ns;
    if (snapshot->is_from_future)
        ubt_add_gap(source->notes, UBT_GAP_STALE,
                    "%s is from the future, by %lld minutes; check its host's clock",
                    *snapshot->name ? snapshot->name : "the snapshot",
                    (long long)((time_ns - clock_ns(CLOCK_REALTIME)) / NS_PER_MINUTE));
    else if (newest->fabric->time_ns - time_ns > STALE_NS)
        ubt_add_gap(source->notes, UBT_GAP_STALE, "%s is stale: %lld minutes older than %s",
                    snapshot->name,
                    (long long)((newest->fabric->time_ns - time_ns) / NS_PER_MINUTE), newest->name);
}

/* In a folder, each gap says whose it is. */
static void take_gaps(struct snapshot_source *source, const struct snapshot *snapshot)
{
    struct ubt_fabric *fabric = snapshot->fabric;
    for (size_t i = 0; i < fabric->gap_count; i++) {
        ubt_add_gap(source->notes, fabric->gaps[i].kind, "%s: %s", snapshot->name,
                    fabric->gaps[i].text);
        free(fabric->gaps[i].text);
    }
    fabric->gap_count = 0;
}

static int compare_snapshots(struct snapshot_source *source, struct ubt_error *error)
{
    if (!source->snapshots)
        return 0;
    qsort(source->snapshots, source->count, sizeof *source->snapshots, by_trust);
    for (size_t k = 0; k < source->count; k++) {
        const struct snapshot *each = &source->snapshots[k];
        note_age(source, each);
        if (source->base.is_folder)
            take_gaps(source, each);
        for (size_t i = 0; i < each->fabric->node_count; i++)
            if (each->fabric->nodes[i]->presence == UBT_OBSERVED &&
                take_witness(source, each, each->fabric->nodes[i], error) < 0)
                return -1;
    }
    return 0;
}

static int scan(struct ubt_source *base, struct ubt_fabric *fabric, struct ubt_error *error)
{
    const struct snapshot_source *source = own(base);
    for (size_t i = 0; i <= source->count; i++)
        if (fabric_merge(fabric, i < source->count ? source->snapshots[i].fabric : source->notes,
                         error) < 0)
            return -1;
    fabric->time_ns = source->snapshots[source->count - 1].fabric->time_ns;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        if (port->peer && !port->peer_planned && port->state == UBT_PORT_UP &&
            ubt_far_end(port)->state == UBT_PORT_DOWN)
            ubt_add_gap(fabric, UBT_GAP_DISAGREEMENT,
                        "%s is up in one snapshot, and its far end %s is down in another",
                        PORT_NAME(port), PORT_NAME(ubt_far_end(port)));
    return 0;
}

static int read_config(struct ubt_source *base, const struct ubt_node *node,
                       const struct ubt_span *spans, size_t count, int64_t *dwords,
                       struct ubt_error *error)
{
    (void)error;
    struct ubt_guid key = page_key(node);
    const struct witness *witness = table_find(&own(base)->witnesses, &key, sizeof key);
    read_pages(witness ? &witness->snapshot->pages : &(struct pages){0}, key, spans, count, dwords);
    return 0;
}

static void close_snapshots(struct ubt_source *base)
{
    struct snapshot_source *source = own(base);
    for (size_t i = 0; i < source->count; i++)
        free_snapshot(&source->snapshots[i]);
    free(source->snapshots);
    table_clear(&source->witnesses, free);
    ubt_fabric_free(source->notes);
}

struct ubt_source *open_snapshots(const char *path, struct ubt_error *error)
{
    static const struct source_ops ops = {
        .close = close_snapshots, .scan = scan, .read_config = read_config};
    struct snapshot_source *source = calloc(1, sizeof *source);
    if (!source || !(source->notes = fabric_new())) {
        free(source);
        ubt_fail_memory(error);
        return NULL;
    }
    source->base.ops = &ops;
    if ((is_folder(path) ? load_folder(source, path, error) : load(source, path, "", error)) == 0 &&
        compare_snapshots(source, error) == 0)
        return &source->base;
    ubt_source_close(&source->base);
    return NULL;
}
