#ifndef UBTOOLS_TESTS_EXERCISE_H
#define UBTOOLS_TESTS_EXERCISE_H

#include <ubtools/field.h>

/* Reads and formats all that a program could, and aborts if a field lies outside the frame. */
void exercise_packet(const struct ubt_packet *packet);

#endif
