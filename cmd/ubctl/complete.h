/* Completing ubctl's operands, for its shell and for the user's. */
#ifndef UBCTL_COMPLETE_H
#define UBCTL_COMPLETE_H

#include "ubctl/ubctl.h"

/* Offers what may follow `words`, which start at the command. The fabric may be NULL. */
void complete_operand(struct completion *completion, const struct ubt_fabric *fabric, char **words,
                      int count);

#endif
