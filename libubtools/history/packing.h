/* A node with its ports as bytes: all that the next run compares with. Light is left out. */
#ifndef UBTOOLS_HISTORY_PACKING_H
#define UBTOOLS_HISTORY_PACKING_H

#include <ubtools/fabric.h>

/* Starts as all zero. Free `bytes`. */
struct packer {
    uint8_t *bytes;
    size_t size, room;
    bool failed; /* for lack of memory */
};

/*
 * Replaces the packer's bytes. A port that gave no reading has that of `before`, which may be
 * NULL. Peers are written as their numbers in `node_ids`.
 */
void pack_node(struct packer *packer, const struct ubt_node *node, const struct ubt_node *before,
               const int64_t *node_ids);

/* Gives the node that has a number, or NULL. */
typedef struct ubt_node *node_finder(int64_t id, void *data);
/* Fills in a node of the fabric. False if the bytes are damaged. */
bool unpack_node(struct ubt_fabric *fabric, struct ubt_node *node, const uint8_t *bytes,
                 size_t size, node_finder *find_node, void *data);

#endif
