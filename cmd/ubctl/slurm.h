#ifndef UBCTL_SLURM_H
#define UBCTL_SLURM_H

#include <ubtools/fabric.h>

#include <stdio.h>

/* A topology.conf for Slurm's tree plugin. Complains, and writes nothing, if names are lacking. */
bool write_slurm_topology(FILE *file, const struct ubt_fabric *fabric);

#endif
