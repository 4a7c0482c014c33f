/* Which group is blamed for which pairs, over all symptoms. */
#ifndef UBTOOLS_CLUSTER_VERDICT_H
#define UBTOOLS_CLUSTER_VERDICT_H

#include "cluster/groups.h"

/* So many bad pairs that nothing explains are a suspect each. More are one, which is widespread. */
enum { MOST_LONE_PAIRS = 8 };

struct row_verdict {
    uint32_t group;   /* GROUP_CHANCE if nothing explains it */
    uint8_t symptoms; /* that count; with none the pair is not bad */
};

struct verdict {
    struct ubt_cluster *cluster;
    struct paths *paths;
    struct groups groups;
    struct row_verdict *rows;
    uint32_t *rival_of; /* for each group, as in struct estimate */
};

/* Takes a verdict that has only its cluster. Release it also after a failure. */
int reach_verdict(struct verdict *verdict, struct ubt_error *error);
void free_verdict(struct verdict *verdict);

#endif
