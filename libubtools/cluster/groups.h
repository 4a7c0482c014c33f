/*
 * Parts that serve the same pairs in the same proportions look alike in every test: a host and its
 * only link, or all uplinks of a leaf. They form a group, and groups are what gets blamed.
 */
#ifndef UBTOOLS_CLUSTER_GROUPS_H
#define UBTOOLS_CLUSTER_GROUPS_H

#include "cluster/paths.h"

/* The first two have no parts, and serve all pairs. */
enum {
    GROUP_CHANCE,     /* stands for the odd bad pair */
    GROUP_EVERYTHING, /* and this for a cluster that is bad all over */
    FIRST_GROUP_OF_PARTS,
};

/* Where a row and a group meet. It has the number of the one that is not plain from its place. */
struct share {
    uint32_t index;
    float share;
};

struct group {
    double pairs, echoes;            /* as in struct usage */
    uint32_t first_part, part_count; /* in `parts` */
    struct share *rows;
    size_t row_count;
};

/* A pair that had a symptom at first. */
struct row {
    const struct pair *pair;
    size_t first_share, share_count; /* in `by_row` */
};

struct groups {
    struct group *items;
    size_t count;
    uint32_t *parts;      /* group after group */
    struct usage *usages; /* of each part */
    struct row *rows;
    size_t row_count;
    struct share *by_row, *by_group;
    size_t share_count;
};

/* The pairs must have been judged. Release the result also after a failure. */
int form_groups(const struct ubt_cluster *cluster, struct paths *paths, struct groups *groups,
                struct ubt_error *error);
void free_groups(struct groups *groups);

#endif
