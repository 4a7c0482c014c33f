/* Registers as users name them, and changing them. */
#ifndef UBCTL_REGISTERS_H
#define UBCTL_REGISTERS_H

#include "ubctl/ubctl.h"

/* Some bits of a configuration space. */
struct selection {
    const struct ubt_slice *slice; /* NULL in one that is not defined */
    const struct ubt_bits *field;  /* if it is just that */
    uint32_t index;                /* of the field's element */
    struct ubt_location at;        /* of the first dword */
    uint32_t bit, width;           /* from the slice's start */
};

/* [SLICE.]REGISTER[.FIELD][[INDEX]], FIELD, or OFFSET[.b|.w|.l]. Complains if it is none. */
bool select_register(const char *text, const struct ubt_port *port, struct selection *selection);
char *name_selection(const struct selection *selection);

/* An item for each field within the selection. `dwords` start at its first. */
void write_fields(struct output *out, const struct selection *selection, const int64_t *dwords,
                  size_t count);
extern const struct column field_columns[];

/* Some bits of one dword, to be given new values. */
struct change {
    uint64_t address;
    uint32_t value, mask;
    int64_t before, after;
    bool written;
};

/* Reads the old value. Complains if it cannot. */
bool prepare_change(struct context *context, const struct ubt_node *node, struct change *change);
/* What the change can do to a running system, or NULL. */
const char *danger_of(const struct change *change);
/* Writes and reads back. On failure the context has the error. */
bool make_change(struct context *context, const struct ubt_node *node, struct change *change);

#endif
