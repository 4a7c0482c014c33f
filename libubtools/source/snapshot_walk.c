#include "source/snapshot_walk.h"

#include "base/util.h"
#include "host/sysfs.h"
#include "source/ops.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEEPEST_FOLDER = 8,
    MOST_ENTRIES = 1 << 17,
    LARGEST_STRAY = 1 << 20 /* that is read to be quoted */
};

struct walk {
    snapshot_visitor *visit;
    void *context;
    struct ubt_fabric *notes;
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
    ubt_add_gap(walk->notes,
                failure->code == UBT_ERR_PERMISSION ? UBT_GAP_PERMISSION : UBT_GAP_NO_ANSWER, "%s",
                failure->message);
    return 0;
}

static int visit_entries(struct walk *walk, const char *folder, int depth);

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it
static int visit_entry(struct walk *walk, const char *path, int depth)
{
    struct ubt_error failure;
    struct stat status;
    if (stat(path, &status) < 0)
        ubt_fail_errno(&failure, path);
    else if (S_ISDIR(status.st_mode) && depth < DEEPEST_FOLDER)
        return visit_entries(walk, path, depth + 1);
    else if (!S_ISREG(status.st_mode))
        ubt_fail(&failure, UBT_ERR_INVALID, "%s is no file, or lies too deep", path);
    else if (status.st_size > LARGEST_STRAY && !may_be_snapshot(path))
        ubt_fail(&failure, UBT_ERR_INVALID, "%s: this is no snapshot", path);
    else if (walk->visit(walk->context, path, path + walk->top_length + 1, &failure) == 0)
        return 0;
    return note_failure(walk, &failure);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it
static int visit_entries(struct walk *walk, const char *folder, int depth)
{
    struct host files = {.root = (char *)folder};
    struct listing listing;
    if (!list_folder(at(&files, "/"), &listing)) {
        int failed = ubt_fail_errno(walk->error, folder);
        return depth ? note_failure(walk, walk->error) : failed;
    }
    if (!listing.count && depth)
        ubt_add_gap(walk->notes, UBT_GAP_NO_ANSWER, "%s holds no snapshot", folder);
    int status = 0;
    for (const char *name; status == 0 && (name = next_entry(&listing));) {
        const char *path = at(&files, "/%s", name)->path;
        if (++walk->entries > MOST_ENTRIES)
            status = ubt_fail(walk->error, UBT_ERR_LIMIT, "%.*s has more than %d files",
                              (int)walk->top_length, folder, MOST_ENTRIES);
        else if (is_leftover(folder, name) || strcmp(name, "lost+found") == 0)
            ubt_add_gap(walk->notes, UBT_GAP_UNSUPPORTED, "%s is a leftover, and was passed over",
                        path);
        else
            status = visit_entry(walk, path, depth);
    }
    free_listing(&listing);
    return status;
}

int walk_snapshots(const char *folder, snapshot_visitor *visit, void *context,
                   struct ubt_fabric *notes, struct ubt_error *error)
{
    struct walk walk = {.visit = visit,
                        .context = context,
                        .notes = notes,
                        .top_length = strlen(folder),
                        .error = error};
    return visit_entries(&walk, folder, 0);
}
