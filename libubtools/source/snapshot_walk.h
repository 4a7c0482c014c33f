/* Going through the files of a folder of snapshots, and of the folders in it. */
#ifndef UBTOOLS_SOURCE_SNAPSHOT_WALK_H
#define UBTOOLS_SOURCE_SNAPSHOT_WALK_H

#include <ubtools/fabric.h>

/* `name` is the path within the folder that was given. */
typedef int snapshot_visitor(void *context, const char *path, const char *name,
                             struct ubt_error *error);

/* A file that cannot be read, or that `visit` fails on, becomes a gap of `notes`. */
int walk_snapshots(const char *folder, snapshot_visitor *visit, void *context,
                   struct ubt_fabric *notes, struct ubt_error *error);

#endif
