/* Snapshots from many times, sorted into looks: those of different hosts at about one time. */
#ifndef UBTOOLS_SOURCE_SNAPSHOT_SERIES_H
#define UBTOOLS_SOURCE_SNAPSHOT_SERIES_H

#include <ubtools/source.h>

struct dated_file {
    char *path;
    int64_t time_ns;
    struct ubt_guid *nodes; /* that it observed, by page_key() */
    size_t node_count;
    bool begins_look;
};

struct snapshot_series {
    struct dated_file *files; /* from the oldest */
    size_t count;
    size_t next;              /* the file that the next look begins with */
    struct ubt_fabric *notes; /* its gaps say what was passed over */
};

/*
 * Each path is a snapshot, or a folder that has some at any depth. It reads them all for their
 * times, one at a time. Free the series even if it fails.
 */
int list_series(struct snapshot_series *series, const char *const *paths, size_t count,
                struct ubt_error *error);
/* The next look as a source, which the caller closes. There must be one: `next` is below `count`.
 */
struct ubt_source *open_next_look(struct snapshot_series *series,
                                  const struct ubt_source_options *options,
                                  struct ubt_error *error);
void free_series(struct snapshot_series *series);

#endif
