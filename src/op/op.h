/* Reduction kernels, chosen per (op, type), and the bulk copies that go with them.
 *
 * Buffers may have any alignment, and an output may be exactly one of the inputs. */
#ifndef OP_OP_H
#define OP_OP_H

#include <strata.h>

enum { OP_MAX_ELEMENT_BYTES = 16384 };

/* Kernels count in bytes, so that one can serve several types. */

/* out = left op right */
typedef void op_three_fn(void *out, const void *left, const void *right, size_t bytes);
/* out = (in[0] op in[1]) op in[2] ..., for any number of inputs from 2, in one pass.
 * If `streaming`, `out` starts a cache line, and the stores may bypass the caches, unfenced. */
typedef void op_many_fn(void *out, const void *const *in, size_t inputs, size_t bytes,
                        bool streaming);
typedef void op_divide_fn(void *data, size_t bytes, int divisor);

struct op_kernel {
    op_three_fn *three;
    op_many_fn *many;
    op_divide_fn *divide; /* only for STRATA_AVERAGE */
};

/* All that a call needs to reduce. A copy stays good after strata_op_free. */
struct op_reducer {
    struct op_kernel kernel; /* all NULL for a user's op */
    op_three_fn *truth;      /* for the logical ops, the kernel of STRATA_LOGICAL_OR */
    strata_op_fn *user;
    void *context;
    size_t element_bytes;
    strata_type type;
    bool commutative;
    bool rounds;   /* the result's bits can depend on the order; true of every user's op */
    bool averages; /* the kernels sum, and op_divide finishes */
};

/* STRATA_ERR_ARGUMENT for an unknown op or type, STRATA_ERR_UNSUPPORTED for an illegal pair. */
strata_status op_resolve(strata_op op, strata_type type, struct op_reducer *reducer);

static inline bool op_is_user(strata_op op) { return op >= 0x10000; }

/* op_fold for a user's op, whose function always sees aligned operands. */
void op_fold_user(const struct op_reducer *reducer, void *out, const void *const *in, size_t inputs,
                  size_t count);

/* Reduces two or more inputs in their order, with whichever kernel fits. Two inputs make the
 * three-buffer form or, where `out` is one of them, the two-buffer form. */
static inline void op_fold(const struct op_reducer *reducer, void *out, const void *const *in,
                           size_t inputs, size_t count)
{
    if (reducer->user)
        op_fold_user(reducer, out, in, inputs, count);
    else if (inputs == 2)
        reducer->kernel.three(out, in[0], in[1], count * reducer->element_bytes);
    else
        reducer->kernel.many(out, in, inputs, count * reducer->element_bytes, false);
}

/* Reducing a single operand: a copy, except that the logical ops turn it into 0 or 1. */
void op_fold_one(const struct op_reducer *reducer, void *out, const void *in, size_t count);

/* As op_fold, for output that is too large to be worth caching. Its stores are fenced. */
void op_fold_streaming(const struct op_reducer *reducer, void *out, const void *const *in,
                       size_t inputs, size_t count);

void op_divide(const struct op_reducer *reducer, void *data, size_t count, int divisor);

enum {
    OP_FROM_AFAR = 1, /* the source is not in this core's caches */
    OP_TO_MEMORY = 2  /* the stores bypass the caches, and are fenced */
};

/* A large copy, in a `mode` made of the flags above. */
void op_copy(void *to, const void *from, size_t bytes, unsigned mode);

/* Names for messages, such as "sum" and "float64". */
const char *op_name(strata_op op);
const char *op_type_name(strata_type type);

/* The component that serves a built-in pair, such as "avx2", or NULL if the pair is illegal. */
const char *op_component(strata_op op, strata_type type);

#endif
