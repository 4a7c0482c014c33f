/* liburma tells a bonding device from a physical one only by its name. */
#ifndef UBTOOLS_DATAPATH_BONDING_H
#define UBTOOLS_DATAPATH_BONDING_H

#include <stdbool.h>
#include <string.h>

static inline bool is_bonding_device(const char *name)
{
    return strncmp(name, "bonding", strlen("bonding")) == 0;
}

#endif
