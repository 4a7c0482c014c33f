/* The conditions of --where. */
#ifndef UBDUMP_WHERE_H
#define UBDUMP_WHERE_H

#include "ubdump/fields.h"

struct condition;

/* Complains, and returns NULL, if the text makes no sense. */
struct condition *condition_parse(const char *text);
bool condition_holds(const struct condition *condition, const struct frame *frame);
bool condition_needs_analysis(const struct condition *condition);
void condition_free(void *condition);

#endif
