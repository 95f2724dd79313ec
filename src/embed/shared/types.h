/* MPI's predefined types and ops as Strata's, in tables that answer in a few instructions. */
#ifndef EMBED_TYPES_H
#define EMBED_TYPES_H

#include <mpi.h>
#include <stdatomic.h>
#include <strata.h>

/* The groups of types for which MPI defines its ops. */
enum embed_kind {
    KIND_OTHER,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FORTRAN_INTEGER, /* also MPI_AINT, MPI_OFFSET and MPI_COUNT: no logical ops */
    KIND_FLOAT,
    KIND_COMPLEX,
    KIND_FORTRAN_FLOAT, /* at 16 bytes it is binary128, whatever long double is */
    KIND_FORTRAN_COMPLEX,
    KIND_LOGICAL,
    KIND_FORTRAN_LOGICAL, /* true is whichever bits the compiler chose */
    KIND_BYTE,
    KIND_INTEGER_INDEX, /* an integer, then an int */
    KIND_FLOAT_INDEX,   /* a floating-point number, then an int */
    KIND_FLOAT_PAIR
};

/* Strata's type for a C type of this kind whose members take `bytes` in all, or 0. */
strata_type embed_type_of_kind(enum embed_kind kind, size_t bytes);

/* A floating-point number, or the value in a pair. */
long double embed_number(const void *data, strata_type type);

struct embed_type {
    MPI_Datatype handle;
    enum embed_kind kind;
    /* These are 0 until embed_layout_of has asked the host. */
    _Atomic uint32_t plain_bytes;   /* unless it has padding */
    _Atomic strata_type reduces_as; /* if the ops that it takes need no translation either */
    const struct embed_layout *_Atomic layout;
};

struct embed_op {
    MPI_Op handle;
    strata_op op;
    unsigned kinds; /* a bit for each kind that it takes */
};

/* A search runs on from its slot, so a table has room at its end for all entries and a gap. */
enum { EMBED_SLOTS = 256, EMBED_ENTRIES = EMBED_SLOTS + 96 };
extern struct embed_type embed_types[EMBED_ENTRIES] __attribute__((visibility("hidden")));
extern struct embed_op embed_ops[EMBED_ENTRIES] __attribute__((visibility("hidden")));

/* Handles are integers in one ABI and addresses in the other. Neither uses 0. */
static inline unsigned embed_slot(uintptr_t handle)
{
    return (unsigned)(handle * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

/* The entry of a predefined type. Any other gets an empty one, which is all zeros. */
static inline struct embed_type *embed_type_find(MPI_Datatype handle)
{
    struct embed_type *type = &embed_types[embed_slot((uintptr_t)handle)];
    while (__builtin_expect(type->handle != handle, 0) && type->handle)
        type++;
    return type;
}

static inline struct embed_op *embed_op_find(MPI_Op handle)
{
    struct embed_op *op = &embed_ops[embed_slot((uintptr_t)handle)];
    while (__builtin_expect(op->handle != handle, 0) && op->handle)
        op++;
    return op;
}

static inline bool embed_op_takes(const struct embed_op *op, const struct embed_type *type)
{
    return op->kinds >> type->kind & 1;
}

/* Fills the tables with the host's handles. embed_start calls it. */
void embed_types_load(void);

#endif
