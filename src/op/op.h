/* Reduction kernels, chosen per (op, type), and the bulk copies that go with them.
 *
 * Buffers may have any alignment, and an output may be exactly one of the inputs. */
#ifndef OP_OP_H
#define OP_OP_H

#include <strata.h>

enum { OP_MAX_ELEMENT_BYTES = 16384 };

/* inout = in op inout */
typedef void op_two_fn(const void *in, void *inout, size_t count);
/* out = left op right */
typedef void op_three_fn(void *out, const void *left, const void *right, size_t count);
/* out = (in[0] op in[1]) op in[2] ..., for any number of inputs from 2, in one pass */
typedef void op_many_fn(void *out, const void *const *in, size_t inputs, size_t count);

/* All that a call needs to reduce. A copy stays good after strata_op_free. */
struct op_reducer {
    op_two_fn *two; /* the three kernels are NULL for a user's op */
    op_three_fn *three;
    op_many_fn *many;
    strata_op_fn *user;
    void *context;
    strata_type type;
    size_t element_bytes;
    bool commutative;
    bool rounds;   /* the result's bits can depend on the order; true of every user's op */
    bool averages; /* the kernels sum, and op_divide finishes */
};

/* STRATA_ERR_ARGUMENT for an unknown op or type, STRATA_ERR_UNSUPPORTED for an illegal pair. */
strata_status op_resolve(strata_op op, strata_type type, struct op_reducer *reducer);

static inline bool op_is_user(strata_op op) { return op >= 0x10000; }

/* Reduces two or more inputs in their order, with whichever kernel fits. */
void op_fold(const struct op_reducer *reducer, void *out, const void *const *in, size_t inputs,
             size_t count);

/* Reducing a single operand: a copy, except that the logical ops turn it into 0 or 1. */
void op_fold_one(const struct op_reducer *reducer, void *out, const void *in, size_t count);

/* As op_fold, for output that is too large to be worth caching. Its stores are fenced. */
void op_fold_streaming(const struct op_reducer *reducer, void *out, const void *const *in,
                       size_t inputs, size_t count);

void op_divide(const struct op_reducer *reducer, void *data, size_t count, int divisor);

/* A copy that bypasses the caches. Its stores are fenced. */
void op_copy_streaming(void *to, const void *from, size_t bytes);

/* Names for messages, such as "sum" and "float64". */
const char *op_name(strata_op op);
const char *op_type_name(strata_type type);

/* The component that serves a built-in pair, such as "avx2", or NULL if the pair is illegal. */
const char *op_component(strata_op op, strata_type type);

#endif
