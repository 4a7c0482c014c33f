/* The links by which each node sends toward one destination at a time. Not installed. */
#ifndef UBTOOLS_FLOW_NEXT_LINKS_H
#define UBTOOLS_FLOW_NEXT_LINKS_H

#include <ubtools/flow_model.h>

/* Numbers, sorted into groups: group i has items[first[i]] up to items[first[i + 1]]. */
struct groups {
    uint32_t *first, *items;
};

/*
 * Make groups in three steps: count each item in first[GROUP], call groups_make_room(), and
 * groups_add() each item. A group then holds its items in the opposite order.
 */
bool groups_init(struct groups *groups, size_t group_count);
bool groups_make_room(struct groups *groups, size_t group_count);
void groups_free(struct groups *groups);

static inline void groups_add(struct groups *groups, uint32_t group, uint32_t item)
{
    groups->items[--groups->first[group]] = item;
}

struct next_links {
    const struct ubt_model *model;
    struct groups leaving, arriving; /* links, by node */
    uint32_t destination;
    uint32_t *lists, *counts; /* a node's list lies where its links do in `leaving` */
    /* A breadth-first search from the destination, which goes only as far as it has to. */
    uint32_t *distances, *queue;
    uint32_t queued, searched;
};

/* False if memory ran out. Free it in either case. */
bool next_links_init(struct next_links *next, const struct ubt_model *model);
void next_links_free(struct next_links *next);
void next_links_aim(struct next_links *next, uint32_t destination);
/* Only links that carry something. The list holds until the destination changes. */
const uint32_t *next_links_of(struct next_links *next, uint32_t node, uint32_t *count);

#endif
