/* Telling a busy host from a slow path. Not installed. */
#ifndef UBTOOLS_BASE_CPU_WAIT_H
#define UBTOOLS_BASE_CPU_WAIT_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long this thread has been ready to run and has had no CPU; 0 if the kernel does not say. */
static inline int64_t cpu_wait_ns(void)
{
    char figures[96];
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (!file)
        return 0;
    const char *line = fgets(figures, sizeof figures, file);
    fclose(file);
    return line ? strtoll(line + strcspn(line, " "), NULL, 10) : 0;
}

#endif
