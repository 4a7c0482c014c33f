/* Snapshots: all that a source knows, as JSON. */
#ifndef UBTOOLS_SNAPSHOT_H
#define UBTOOLS_SNAPSHOT_H

#include <ubtools/source.h>

#include <stdio.h>

enum { UBT_SNAPSHOT_VERSION = 1 };

/* Whether a path is a folder, or a file that starts as JSON does. */
bool ubt_is_snapshot(const char *path);

enum ubt_snapshot_part { UBT_WITH_REGISTERS = 1, UBT_WITH_ROUTES = 2 };

/* Writes the fabric as it has been surveyed, and reads the `parts` asked for from the source. */
int ubt_snapshot_write(struct ubt_source *source, struct ubt_fabric *fabric, unsigned parts,
                       FILE *file, struct ubt_error *error);

#endif
