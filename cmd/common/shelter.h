/*
 * MPICH's mpiexec answers one rank's death by killing the others at once, which would leave nobody
 * to report. It kills process groups, so the rank moves to a child in a session of its own.
 */
#ifndef UBTOOLS_CMD_SHELTER_H
#define UBTOOLS_CMD_SHELTER_H

#include <stdbool.h>

/*
 * Under that launcher it returns in the child, while the parent passes on signals and ends as the
 * child does. Under others it does nothing. Call it before there are threads.
 */
void take_shelter(void);
/* Whether that parent has been killed. Any thread may ask. */
bool is_shelter_gone(void);

#endif
