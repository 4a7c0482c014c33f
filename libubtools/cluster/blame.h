/* Which group is blamed for which pairs, over all symptoms. */
#ifndef UBTOOLS_CLUSTER_BLAME_H
#define UBTOOLS_CLUSTER_BLAME_H

#include "cluster/groups.h"

/* So many bad pairs that nothing explains are a suspect each. More are one, which is widespread. */
enum { MOST_LONE_PAIRS = 8 };

struct row_blame {
    uint32_t group;   /* GROUP_CHANCE if nothing explains it */
    uint8_t symptoms; /* that count; with none the pair is not bad */
};

struct blame {
    struct ubt_cluster *cluster;
    struct paths *paths;
    struct groups groups;
    struct row_blame *rows;
    uint32_t *rival_of; /* for each group, as in struct estimate */
};

/* Only `cluster` must be set. Release it also after a failure. */
int assign_blame(struct blame *blame, struct ubt_error *error);
void free_blame(struct blame *blame);

#endif
