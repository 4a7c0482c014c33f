/* Slurm's host lists, such as npu[0-7,12], and the nodes and ports that they name. */
#ifndef UBTOOLS_HOSTLIST_H
#define UBTOOLS_HOSTLIST_H

#include <ubtools/fabric.h>

UBT_BEGIN_DECLS

enum { UBT_MAX_LISTED = 1 << 18 };

/* Starts as all zero, and owns its names. */
struct ubt_hostlist {
    char **names;
    size_t count;
};

/*
 * Adds the names of a list, in their order. Commas or white space part them. A name may have
 * several brackets, and text after them, as in leaf[0-1]:3. A range is as wide as its first number.
 * It fails for no name, more than UBT_MAX_LISTED, or one of UBT_PORT_TEXT bytes. Free the list even
 * then.
 */
int ubt_expand_hostlist(const char *text, struct ubt_hostlist *list, struct ubt_error *error);
/* Adds a copy of one name as it is. */
int ubt_hostlist_add(struct ubt_hostlist *list, const char *name, struct ubt_error *error);
/* Puts npu2 before npu10, and leaves each name once. */
void ubt_sort_hostlist(struct ubt_hostlist *list);
/*
 * Sorts the list and writes it as Slurm would. Only numbers that end a name are
 * folded, since Slurm 22 takes no text after a bracket. The caller frees it; NULL without memory.
 */
char *ubt_fold_hostlist(struct ubt_hostlist *list);
void ubt_hostlist_free(struct ubt_hostlist *list);

/*
 * The machine that a node is part of, as a scheduler calls it: its host without a domain, or node7
 * for node7-npu3, or else its own name. False if that is unknown, or could be no host's name.
 */
bool ubt_machine_name(const struct ubt_node *node, char name[UBT_MAX_NAME]);

struct ubt_target {
    struct ubt_node *node;
    struct ubt_port *port; /* NULL for the whole node */
};

struct ubt_targets {
    struct ubt_target *items; /* the caller frees this; the fabric owns the nodes */
    size_t count;
};

/*
 * Finds the nodes and ports of a host list, in its order and each once. A name is as for
 * ubt_find_target(), or else a machine's, which stands for all its nodes. It fails, with no
 * targets, if any name is not found. The time grows with the list plus the fabric.
 */
int ubt_find_targets(const struct ubt_fabric *fabric, const char *text, struct ubt_targets *targets,
                     struct ubt_error *error);

UBT_END_DECLS

#endif
