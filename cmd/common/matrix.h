/* What was measured between pairs of hosts: a table of figures for a few, a heat map for many. */
#ifndef UBTOOLS_CMD_MATRIX_H
#define UBTOOLS_CMD_MATRIX_H

#include <ubtools/rounds.h>

#include "common/output.h"

enum matrix_unit { MATRIX_NS, MATRIX_BITS_PER_SECOND };

/* From the mildest to the gravest. */
enum pair_state { PAIR_UNTESTED, PAIR_FINE, PAIR_POOR, PAIR_LOSSY, PAIR_FAILED };

struct matrix_cell {
    enum pair_state state;
    double value; /* NAN if there is none */
    double loss_percent;
};

/* The state of a pair that was tested, by what counts against it (enum ubt_symptom). */
enum pair_state state_of_symptoms(unsigned symptoms);

struct matrix;

/*
 * Where the cluster's hosts do not fit the width of stdout, a cell stands for a block of pairs and
 * keeps the worst. So its memory does not grow with the hosts. Free it with g_free().
 */
struct matrix *matrix_new(const struct ubt_cluster *cluster, enum matrix_unit unit);
/* `from` is the row, and `target` the column. */
void matrix_add(struct matrix *matrix, struct ubt_pair pair, struct matrix_cell cell);
/* Prints it with its legend, as a section of a text for people. */
void output_matrix(struct output *out, const struct matrix *matrix, const char *title);

#endif
