/* A snapshot as a source, or a folder of them as one fabric. */
#include "base/array.h"
#include "base/files.h"
#include "fabric/building.h"
#include "fabric/port_text.h"
#include "source/disagreements.h"
#include "source/ops.h"
#include "source/snapshot_read.h"
#include "source/snapshot_text.h"
#include "source/snapshot_walk.h"

#include <stdio.h>
#include <unistd.h>

#define NS_PER_MINUTE (60 * NS_PER_S)
#define STALE_NS (10 * NS_PER_MINUTE)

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

static int load(void *context, const char *path, const char *name, struct ubt_error *error)
{
    struct snapshot_source *source = context;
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

static int load_folder(struct snapshot_source *source, const char *folder, struct ubt_error *error)
{
    source->base.is_folder = true;
    if (walk_snapshots(folder, load, source, source->notes, error) < 0)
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

static struct snapshot_source *new_source(struct ubt_error *error)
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
    return source;
}

struct ubt_source *open_snapshot_files(const char *const *paths, size_t count,
                                       const struct ubt_source_options *options,
                                       struct ubt_error *error)
{
    struct snapshot_source *source = new_source(error);
    if (!source)
        return NULL;
    source->base.is_folder = count > 1;
    int status = load_names_and_plan(&source->base, options, error);
    for (size_t i = 0; i < count && status == 0; i++)
        status = load(source, paths[i], paths[i], error);
    if (status == 0 && compare_snapshots(source, error) == 0)
        return &source->base;
    ubt_source_close(&source->base);
    return NULL;
}

struct ubt_source *open_snapshots(const char *path, struct ubt_error *error)
{
    struct snapshot_source *source = new_source(error);
    if (!source)
        return NULL;
    if ((is_folder(path) ? load_folder(source, path, error) : load(source, path, "", error)) == 0 &&
        compare_snapshots(source, error) == 0)
        return &source->base;
    ubt_source_close(&source->base);
    return NULL;
}
