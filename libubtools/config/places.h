/* Short names for registers, in the library and the programs. Not installed. */
#ifndef UBTOOLS_CONFIG_PLACES_H
#define UBTOOLS_CONFIG_PLACES_H

#include <ubtools/config.h>

#define REG(name) UBT_REG_##name
#define AT(name) UBT_REG_OFFSET(UBT_REG_##name)

#endif
