/* Plain arithmetic on single elements, which shares no code with the library's kernels. */
#ifndef SUPPORT_REFERENCE_H
#define SUPPORT_REFERENCE_H

#include "dice.h"

#include <strata.h>

/* Two ops for the tests to make with strata_op_create. They take elements of any type as bytes. */
enum { OP_USER_COMMUTATIVE = STRATA_AVERAGE + 1, OP_USER_ORDERED, OPS };
enum { TYPES = STRATA_PAIR_FLOAT64_FLOAT64 + 1 };

/* The handle of this process for one of the above; a built-in op is its own handle. */
strata_op reference_handle(strata_op op);

const char *reference_op_name(strata_op op);
const char *reference_type_name(strata_type type);
size_t reference_size(strata_type type);

/* Whether every implementation must serve the pair. */
bool reference_is_legal(strata_op op, strata_type type);

/* An operand of `rank` such that up to 128 ranks' reduce exactly, however they are grouped. */
void reference_draw(struct dice *dice, strata_op op, strata_type type, int rank, void *element);

/* Reduces `count` elements that lie end to end, from left to right. */
void reference_fold(strata_op op, strata_type type, const void *elements, int count, void *result);

/* Equal in value: padding and the sign of zero are free, and an average may be off by rounding. */
bool reference_same(strata_op op, strata_type type, const void *got, const void *want);

#endif
