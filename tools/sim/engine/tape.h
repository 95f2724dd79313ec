/* A plan packed to about a tenth of its size, so that a million of them fit in memory. */
#ifndef ENGINE_TAPE_H
#define ENGINE_TAPE_H

#include "bcol/plan.h"

/* The tape is to be freed. */
unsigned char *tape_of(const struct plan *plan);

/* Each returns where the tape goes on; tape_step returns NULL at its end. A reduction's operands
 * follow it. */
const unsigned char *tape_step(const unsigned char *tape, struct step *step);
const unsigned char *tape_operands(const unsigned char *tape, struct span *operands, int count);

#endif
