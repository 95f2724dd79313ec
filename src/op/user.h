/* The ops that a program has made. */
#ifndef OP_USER_H
#define OP_USER_H

#include "op/op.h"

/* Fills in the op's part of `reducer`. Returns false if there is no such op. Takes no lock. */
bool op_user_find(strata_op op, struct op_reducer *reducer);

#endif
