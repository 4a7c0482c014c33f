/* The suspects of a cluster's test, as text and JSON. */
#ifndef UBTOOLS_CMD_SUSPECTS_H
#define UBTOOLS_CMD_SUSPECTS_H

#include <ubtools/suspects.h>

#include "common/output.h"

/* Writes the list "suspects", and what else the verdict has. Any suspect makes the status 1. */
void output_cluster_suspects(struct output *out, const struct ubt_cluster *cluster,
                             const struct ubt_suspects *suspects);
/* Adds "symptoms", a list of words, to a pair or a suspect. */
void put_symptoms(json_object *object, unsigned symptoms);

#endif
