/* Input: a byte that chooses a shape, a cabling CSV, an ns-3-ub case or a name map, then its text.
 */
#include "support/fuzz.h"

#include <ubtools/topology.h>

#include "soft/protocol.h"

#include <ubtools/soft.h>

enum { SMALL = 64 };

static void load(const char *topology, const char *names)
{
    struct ubt_error error;
    struct ubt_fabric *fabric = ubt_topology_load(topology, &error);
    if (fabric && names)
        exercise_names(fabric, names);
    if (fabric && fabric->node_count < SMALL && fabric->port_count < (size_t)SMALL * SMALL) {
        ubt_topology_stats(fabric, &(struct ubt_topology_stats){0}, &error);
        soft_free(soft_new(
            &(struct ubt_soft_options){topology, .ns3_routes = topology == scratch_folder()},
            &error));
    }
    ubt_fabric_free(fabric);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const shapes[] = {"mesh",      "torus", "clos",    "rail",  "zcube",
                                         "dragonfly", "bcube", "fattree", "layers"};
    static const char *const case_files[] = {"node.csv", "topology.csv", "routing_table.csv"};
    char specification[256];
    if (!size--)
        return 0;
    size_t kind = *data++ % (COUNT_OF(shapes) + 3);
    if (kind < COUNT_OF(shapes)) {
        snprintf(specification, sizeof specification, "%s:%.*s", shapes[kind], (int)size, data);
        load(specification, NULL);
    } else if (kind == COUNT_OF(shapes)) {
        load(put_file("cabling.csv", data, size), NULL);
    } else if (kind == COUNT_OF(shapes) + 1) {
        load("mesh:2", put_file("names.csv", data, size));
    } else {
        for (size_t i = 0; i < COUNT_OF(case_files); i++) {
            const uint8_t *end = memchr(data, '|', size);
            size_t length = end ? (size_t)(end - data) : size;
            put_file(case_files[i], data, length);
            data += length + (end != NULL);
            size -= length + (end != NULL);
        }
        load(scratch_folder(), NULL);
    }
    return 0;
}
