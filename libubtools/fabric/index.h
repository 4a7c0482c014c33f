/* How a fabric finds its nodes. */
#ifndef UBTOOLS_FABRIC_INDEX_H
#define UBTOOLS_FABRIC_INDEX_H

#include <ubtools/fabric.h>
#include <ubtools/hostlist.h>

#include "base/table.h"

#include <stdatomic.h>

enum { MOST_GAPS = 500 };

/* Whether a failure is one node's and not the whole source's, and then its kind of gap. */
bool is_gap(const struct ubt_error *failure, enum ubt_gap_kind *kind);

struct ubt_fabric_index {
    struct table by_guid, by_name, modules;
    atomic_uint sharers; /* besides its first owner */
};

/* One more owner, who calls ubt_fabric_free() too. Takes and returns NULL as well. */
struct ubt_fabric *share_fabric(const struct ubt_fabric *fabric);

/* These two are for a fabric that is still being built. */
void remove_nodes(struct ubt_fabric *fabric);
void remove_gaps(struct ubt_fabric *fabric);
/* The node is no longer found by its name, and is called after the GUID that it is given next. */
void forget_name(struct ubt_fabric *fabric, struct ubt_node *node);

struct name_entry {
    struct table_entry entry;
    struct ubt_node *node;
    char key[];
};

struct indexed_node {
    struct table_entry by_guid;
    struct name_entry *name_entry;
    uint32_t port_room;
    struct ubt_node node;
};

static inline struct indexed_node *indexed(struct ubt_node *node)
{
    return (struct indexed_node *)((char *)node - offsetof(struct indexed_node, node));
}

static inline char *fold_case(char *folded, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        folded[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    return folded;
}

/* names.c */
struct ubt_names;
/* Adds the nodes of a name map that is a CSV. A rank table has no GUIDs, and adds none. */
int add_listed_nodes(const struct ubt_names *names, struct ubt_fabric *fabric,
                     struct ubt_error *error);

bool has_ranks(const struct ubt_names *names);
/* Adds the name of each rank's node, or what it would be called if the fabric lacks it. */
int list_ranked_nodes(const struct ubt_names *names, const struct ubt_fabric *fabric,
                      struct ubt_hostlist *list, struct ubt_error *error);

/* lanes.c */
void clear_lanes(struct ubt_port *port);
void free_modules(struct ubt_fabric *fabric);
int copy_modules(struct ubt_fabric *into, const struct ubt_fabric *from, struct ubt_error *error);
/* `fabric` is that of `into`, and has the modules already. */
int copy_lanes(struct ubt_fabric *fabric, struct ubt_port *into, const struct ubt_port *from,
               struct ubt_error *error);

#endif
