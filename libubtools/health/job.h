/* A job's nodes, and the part of the fabric that they use. */
#ifndef UBTOOLS_HEALTH_JOB_H
#define UBTOOLS_HEALTH_JOB_H

#include <ubtools/names.h>

#include "fabric/machines.h"
#include "health/wiring.h"

/* As the user gave it. One of the two is set. */
struct job {
    char *hostlist;
    struct ubt_names *rank_table;
};

/* What a verdict is limited to. */
struct scope {
    /* For each vertex of the wiring. */
    bool *is_chosen; /* it is one of the job's nodes */
    bool *has_vertex;
    /* For each port of ours, and of the reference. */
    bool *has_port, *has_planned_port;

    struct table machines, planned_machines;
    struct ubt_hostlist unfound;
    bool *is_lost; /* for each of the wiring's named nodes: it is the job's, and is not found */
    bool has_lost;
};

/* job.c: sets `is_chosen`, `unfound` and what is lost. */
void choose_nodes(struct judge *judge);
/* job_paths.c: adds the chosen nodes, their links, and the paths between them. */
void add_job_paths(struct judge *judge);

#endif
