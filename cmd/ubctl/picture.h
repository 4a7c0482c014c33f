/* A fabric as a picture. */
#ifndef UBCTL_PICTURE_H
#define UBCTL_PICTURE_H

#include "ubctl/ubctl.h"

/* Which box each node is drawn in. A box is known by one of its nodes' indices. */
struct grouping {
    uint32_t *box_of;
    uint32_t *copies; /* of a box: how many alike groups it stands for */
    size_t count;
};

/* As fine as stays readable: nodes, then boards or leaves, then racks. */
struct grouping group_nodes(const struct ubt_fabric *fabric, bool every_node);

/* "npu0 .. npu7 (8)": a printable line for each role among sorted nodes. Free it. */
char *name_members(const GPtrArray *nodes);

void write_dot(FILE *file, const struct ubt_fabric *fabric, bool every_node);
/* Through Graphviz. Complains if it fails. */
bool write_svg(FILE *file, const struct ubt_fabric *fabric, bool every_node);

#endif
