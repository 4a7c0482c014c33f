/* Whether output reaches a terminal, also by way of a launcher that passes it on. */
#ifndef UBTOOLS_CMD_SCREEN_H
#define UBTOOLS_CMD_SCREEN_H

#include <stdio.h>

/*
 * The width of the terminal on which what is written to stdout or stderr ends up, or 0 if that is
 * none, or cannot be known because the launcher runs on another host.
 */
int terminal_columns(FILE *file);

#endif
