/* The words that may stand for a placeholder of a command's help, such as NODE or REGISTER. */
#ifndef UBTOOLS_CMD_COMPLETE_H
#define UBTOOLS_CMD_COMPLETE_H

#include <ubtools/fabric.h>

#include <glib.h>

struct completion {
    const char *begun;
    GPtrArray *offers;
    /* Asked only when nodes are needed. It may return NULL. */
    const struct ubt_fabric *(*fabric)(void);
};

/* Keeps the word if it starts as the one begun does. */
void offer(struct completion *completion, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `first` is the command's first operand, or NULL. A file's name is left to the shell. */
void offer_value(struct completion *completion, const char *placeholder, const char *first);
/* What may follow `words`, by a command's list of placeholders. */
void offer_operand(struct completion *completion, const char *placeholders, char **words,
                   int count);

#endif
