/* Completion. The shells' scripts call `PROGRAM --complete WORD...`, whose last word is the one
 * begun. */
#ifndef UBTOOLS_CMD_COMPLETE_H
#define UBTOOLS_CMD_COMPLETE_H

#include <ubtools/fabric.h>

#include <glib.h>

struct completion {
    const char *begun;
    GPtrArray *offers;
};

/* Keeps the word if it starts as the one begun does. */
void offer(struct completion *completion, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Nodes, and a node's ports once its name and a colon are there. */
void offer_targets(struct completion *completion, const struct ubt_fabric *fabric, bool nodes,
                   bool ports);

#endif
