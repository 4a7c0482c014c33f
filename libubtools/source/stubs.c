#include "source/ops.h"
#include <ubtools/snapshot.h>
bool ubt_is_snapshot(const char *path)
{
    (void)path;
    return false;
}
struct ubt_source *open_snapshots(const char *path, struct ubt_error *error)
{
    ubt_fail(error, 1, "%s", path);
    return NULL;
}
struct ubt_source *open_hardware(const char *root, struct ubt_error *error)
{
    ubt_fail(error, 1, "%s", root);
    return NULL;
}
