/* The state file of version 0.1.0, which is a snapshot without registers. */
#include "base/files.h"
#include "fabric/building.h"
#include "history/store.h"
#include "source/snapshot_read.h"

enum { LARGEST_STATE = 1 << 30 };

/* That version marked no file as a state, but only its states say of ports that they were up. */
static bool is_state(const struct ubt_fabric *fabric, const struct pages *pages)
{
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        if (port->state == UBT_PORT_UP && !ubt_has(&port->values, UBT_SEEN_UP))
            return false;
    return !pages->owned;
}

struct ubt_fabric *read_first_release(const char *path, struct ubt_error *error)
{
    struct pages pages = {0};
    struct snapshot_parts parts = {.fabric = fabric_new(), .pages = &pages};
    if (!parts.fabric) {
        ubt_fail_memory(error);
        return NULL;
    }
    size_t size;
    char *text = read_text_file(path, LARGEST_STATE, &size, error);
    int result = text ? parse_snapshot(text, size, &parts, error) : -1;
    if (result == 0) {
        fabric_seal(parts.fabric);
        if (!is_state(parts.fabric, &pages))
            result = ubt_fail(error, UBT_ERR_UNSUPPORTED, "%s is a snapshot", path);
    }
    free(text);
    free_pages(&pages);
    if (result == 0)
        return parts.fabric;
    ubt_fabric_free(parts.fabric);
    return NULL;
}
