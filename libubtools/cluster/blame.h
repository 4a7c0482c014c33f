/* Which group is blamed for which pairs, over all symptoms. */
#ifndef UBTOOLS_CLUSTER_BLAME_H
#define UBTOOLS_CLUSTER_BLAME_H

#include "cluster/groups.h"

/* So many bad pairs that nothing explains are a suspect each. More are one, which is widespread. */
enum { MOST_LONE_PAIRS = 8 };

enum { MOST_CAUSES = 5 }; /* of one pair: as many as the model is fitted */

struct row_blame {
    uint8_t symptoms; /* that count; with none the pair is not bad */
    bool took_detour; /* its cause lies on none of its shortest paths */
    uint8_t cause_count;
    struct cause {
        uint32_t group;
        uint8_t symptoms;
    } causes[MOST_CAUSES];
};

struct blame {
    struct ubt_cluster *cluster;
    struct paths *paths;
    struct groups groups;
    struct row_blame *rows;
    uint32_t *rival_of; /* for each group, as in struct estimate */
    bool *is_uncertain; /* for each group: it is blamed only if routes are the shortest */
};

static inline bool is_unexplained(const struct row_blame *row)
{
    return row->symptoms && row->cause_count == 0;
}

/* Only `cluster` must be set. Release it also after a failure. */
int assign_blame(struct blame *blame, struct ubt_error *error);
void free_blame(struct blame *blame);
/* Where routes are unknown and need not be the shortest, keeps the blame that holds anyway. */
int blame_detours(struct blame *blame, struct ubt_error *error);

#endif
