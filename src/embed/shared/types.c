#include "shared/types.h"

#include "shared/pmpi.h"

#include <float.h>
#include <limits.h>
#include <string.h>

struct embed_type embed_types[EMBED_ENTRIES];
struct embed_op embed_ops[EMBED_ENTRIES];

strata_type embed_type_of_kind(enum embed_kind kind, size_t bytes)
{
    /* Where long double is double, the earlier row answers. */
    static const struct {
        enum embed_kind kind;
        unsigned bytes;
        strata_type type;
    } rows[] = {
        {KIND_SIGNED, 1, STRATA_INT8},
        {KIND_SIGNED, 2, STRATA_INT16},
        {KIND_SIGNED, 4, STRATA_INT32},
        {KIND_SIGNED, 8, STRATA_INT64},
        {KIND_UNSIGNED, 1, STRATA_UINT8},
        {KIND_UNSIGNED, 2, STRATA_UINT16},
        {KIND_UNSIGNED, 4, STRATA_UINT32},
        {KIND_UNSIGNED, 8, STRATA_UINT64},
        {KIND_FLOAT, 4, STRATA_FLOAT32},
        {KIND_FLOAT, 8, STRATA_FLOAT64},
        {KIND_FLOAT, sizeof(long double), STRATA_LONG_DOUBLE},
        {KIND_COMPLEX, 8, STRATA_COMPLEX_FLOAT32},
        {KIND_COMPLEX, 16, STRATA_COMPLEX_FLOAT64},
        {KIND_COMPLEX, 2 * sizeof(long double), STRATA_COMPLEX_LONG_DOUBLE},
        {KIND_FORTRAN_FLOAT, 4, STRATA_FLOAT32},
        {KIND_FORTRAN_FLOAT, 8, STRATA_FLOAT64},
        {KIND_FORTRAN_FLOAT, 16, STRATA_FLOAT128},
        {KIND_FORTRAN_COMPLEX, 8, STRATA_COMPLEX_FLOAT32},
        {KIND_FORTRAN_COMPLEX, 16, STRATA_COMPLEX_FLOAT64},
        {KIND_FORTRAN_COMPLEX, 32, STRATA_COMPLEX_FLOAT128},
        {KIND_BYTE, 1, STRATA_BYTE},
        {KIND_INTEGER_INDEX, 2 + 4, STRATA_PAIR_INT16_INT32},
        {KIND_INTEGER_INDEX, 4 + 4, STRATA_PAIR_INT32_INT32},
        {KIND_INTEGER_INDEX, 8 + 4, STRATA_PAIR_INT64_INT32},
        {KIND_FLOAT_INDEX, 4 + 4, STRATA_PAIR_FLOAT32_INT32},
        {KIND_FLOAT_INDEX, 8 + 4, STRATA_PAIR_FLOAT64_INT32},
        {KIND_FLOAT_INDEX, sizeof(long double) + 4, STRATA_PAIR_LONG_DOUBLE_INT32},
        {KIND_FLOAT_PAIR, 8, STRATA_PAIR_FLOAT32_FLOAT32},
        {KIND_FLOAT_PAIR, 16, STRATA_PAIR_FLOAT64_FLOAT64},
    };
    if (kind == KIND_FORTRAN_INTEGER || kind == KIND_LOGICAL || kind == KIND_FORTRAN_LOGICAL)
        kind = KIND_SIGNED;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].kind == kind && rows[i].bytes == bytes)
            return rows[i].type;
    return 0;
}

#define NUMBER(c_type)                                                                             \
    do {                                                                                           \
        c_type number;                                                                             \
        memcpy(&number, data, sizeof number);                                                      \
        return (long double)number;                                                                \
    } while (0)

long double embed_number(const void *data, strata_type type)
{
    switch (type) {
    case STRATA_PAIR_INT16_INT32: NUMBER(int16_t);
    case STRATA_PAIR_INT64_INT32: NUMBER(int64_t);
    case STRATA_FLOAT32: NUMBER(float);
    case STRATA_FLOAT64:
    case STRATA_PAIR_FLOAT64_INT32: NUMBER(double);
#if LDBL_MANT_DIG != 113
    case STRATA_FLOAT128: NUMBER(__extension__ __float128);
#endif
    default: NUMBER(long double);
    }
}

static void add_types(enum embed_kind kind, const MPI_Datatype *handles, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct embed_type *type = embed_type_find(handles[i]);
        if (handles[i] && handles[i] != pmpi.no_type && !type->handle) {
            type->handle = handles[i];
            type->kind = kind;
        }
    }
}

#define ADD_TYPES(kind, ...)                                                                       \
    do {                                                                                           \
        const MPI_Datatype handles[] = {__VA_ARGS__};                                              \
        add_types(kind, handles, sizeof handles / sizeof(MPI_Datatype));                           \
    } while (0)

static void load_c_types(void)
{
    ADD_TYPES(KIND_FLOAT, MPI_DOUBLE, MPI_FLOAT, MPI_LONG_DOUBLE);
    ADD_TYPES(KIND_SIGNED, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T,
              MPI_INT16_T, MPI_INT32_T, MPI_INT64_T);
    ADD_TYPES(KIND_UNSIGNED, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
              MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
              MPI_UINT64_T);
    ADD_TYPES(KIND_BYTE, MPI_BYTE);
    /* The standard defines no op on it, but every host treats it as the C type that it is. */
    ADD_TYPES(CHAR_MIN < 0 ? KIND_SIGNED : KIND_UNSIGNED, MPI_CHAR);
    ADD_TYPES(KIND_OTHER, MPI_WCHAR, MPI_PACKED);
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT);
    ADD_TYPES(KIND_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
              MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
    ADD_TYPES(KIND_LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL);
    ADD_TYPES(KIND_INTEGER_INDEX, MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT);
    ADD_TYPES(KIND_FLOAT_INDEX, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT);
}

static void load_fortran_types(void)
{
#ifdef OPEN_MPI /* whose logical ops give 1, as Strata's do */
    const enum embed_kind logical = KIND_LOGICAL;
#else
    const enum embed_kind logical = KIND_FORTRAN_LOGICAL;
#endif
    ADD_TYPES(logical, MPI_LOGICAL);
    ADD_TYPES(KIND_OTHER, MPI_CHARACTER);
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_INTEGER);
    ADD_TYPES(KIND_FORTRAN_FLOAT, MPI_REAL, MPI_DOUBLE_PRECISION);
    ADD_TYPES(KIND_FORTRAN_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX);
    ADD_TYPES(KIND_INTEGER_INDEX, MPI_2INTEGER);
    ADD_TYPES(KIND_FLOAT_PAIR, MPI_2REAL, MPI_2DOUBLE_PRECISION);
#ifdef MPI_LOGICAL1
    ADD_TYPES(logical, MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8);
#endif
#ifdef MPI_INTEGER1
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
#endif
#ifdef MPI_REAL4
    ADD_TYPES(KIND_FORTRAN_FLOAT, MPI_REAL4, MPI_REAL8);
    ADD_TYPES(KIND_FORTRAN_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
#endif
#ifdef MPI_REAL16
    ADD_TYPES(KIND_FORTRAN_FLOAT, MPI_REAL16);
#endif
#ifdef MPI_COMPLEX32
    ADD_TYPES(KIND_FORTRAN_COMPLEX, MPI_COMPLEX32);
#endif
}

/* Only the pairs that the standard defines. What a host allows beyond them is left to it. */
static void load_ops(void)
{
    enum {
        C_INTEGERS = 1 << KIND_SIGNED | 1 << KIND_UNSIGNED,
        INTEGERS = C_INTEGERS | 1 << KIND_FORTRAN_INTEGER,
        ORDERED = INTEGERS | 1 << KIND_FLOAT | 1 << KIND_FORTRAN_FLOAT,
        NUMBERS = ORDERED | 1 << KIND_COMPLEX | 1 << KIND_FORTRAN_COMPLEX,
        BITS = INTEGERS | 1 << KIND_BYTE,
        TRUTHS = C_INTEGERS | 1 << KIND_LOGICAL | 1 << KIND_FORTRAN_LOGICAL,
        PAIRS = 1 << KIND_INTEGER_INDEX | 1 << KIND_FLOAT_INDEX | 1 << KIND_FLOAT_PAIR
    };
    const struct embed_op ops[] = {
        {MPI_SUM, STRATA_SUM, NUMBERS},
        {MPI_PROD, STRATA_PRODUCT, NUMBERS},
        {MPI_MAX, STRATA_MAX, ORDERED},
        {MPI_MIN, STRATA_MIN, ORDERED},
        {MPI_BAND, STRATA_BIT_AND, BITS},
        {MPI_LAND, STRATA_LOGICAL_AND, TRUTHS},
        {MPI_BOR, STRATA_BIT_OR, BITS},
        {MPI_LOR, STRATA_LOGICAL_OR, TRUTHS},
        {MPI_BXOR, STRATA_BIT_XOR, BITS},
        {MPI_LXOR, STRATA_LOGICAL_XOR, TRUTHS},
        {MPI_MINLOC, STRATA_MINLOC, PAIRS},
        {MPI_MAXLOC, STRATA_MAXLOC, PAIRS},
        {MPI_OP_NULL, 0, 0},
        {MPI_REPLACE, 0, 0},
        {MPI_NO_OP, 0, 0},
    };
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        *embed_op_find(ops[i].handle) = ops[i];
}

void embed_types_load(void)
{
    load_c_types();
    load_fortran_types();
    load_ops();
}
