/* Input: a node as the state file has it. */
#include "support/fuzz.h"

#include "fabric/building.h"
#include "history/packing.h"

static struct ubt_node *find_only_node(int64_t id, void *node)
{
    return id == 1 ? node : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ubt_fabric *fabric = fabric_new();
    struct ubt_node *node = fabric_add_node(fabric, (struct ubt_guid){0}, "npu0", NULL);
    struct packer packer = {0};
    if (unpack_node(fabric, node, data, size, find_only_node, node))
        pack_node(&packer, node, NULL, &(int64_t){1});
    free(packer.bytes);
    ubt_fabric_free(fabric);
    return 0;
}
