/* Writing a result to a file. */
#ifndef UBTOOLS_CMD_FILES_H
#define UBTOOLS_CMD_FILES_H

#include <stdbool.h>
#include <stdio.h>

/* Gathers in memory what is written to `file`. */
struct draft {
    FILE *file;
    char *bytes;
    size_t size;
};

FILE *draft_begin(struct draft *draft);
/*
 * Puts the draft in the place of `path` in one step, so that nobody finds half a file and a failure
 * leaves the old one. Complains if it fails. A NULL path throws the draft away.
 */
bool draft_save(struct draft *draft, const char *path);

#endif
