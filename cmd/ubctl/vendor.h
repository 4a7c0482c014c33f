/* The vendor ships a ubctl too, and scripts call it through PATH. */
#ifndef UBCTL_VENDOR_H
#define UBCTL_VENDOR_H

#include <stdbool.h>

/* Whether a first argument is of the vendor's syntax. Ours has none of these. */
bool is_vendors_word(const char *word);
/* Becomes the vendor's program, or else says what to do and returns an exit status. */
int hand_over(char **argv);

#endif
