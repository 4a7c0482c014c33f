/* How many cores the calling thread may run on. */
#ifndef UBTOOLS_BASE_CORES_H
#define UBTOOLS_BASE_CORES_H

#include <sched.h>

static inline unsigned usable_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0) /* there are more than the set can hold */
        return CPU_SETSIZE;
    return (unsigned)CPU_COUNT(&cores);
}

#endif
