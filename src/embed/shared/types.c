#include "shared/types.h"

#include "shared/pmpi.h"

struct embed_type embed_types[EMBED_SLOTS];
struct embed_op embed_ops[EMBED_SLOTS];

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
    if (kind == KIND_FORTRAN_INTEGER || kind == KIND_LOGICAL)
        kind = KIND_SIGNED;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].kind == kind && rows[i].bytes == bytes)
            return rows[i].type;
    return 0;
}

/* Sizes are asked for on first use: Fortran's depend on how the host was built, and asking about
 * a type that it lacks is an error. Threads that race here store the same values. */
const struct embed_type *embed_type_learn(MPI_Datatype handle)
{
    struct embed_type *type = embed_type_find(handle);
    MPI_Count size = 0;
    MPI_Aint lower = 0, extent = 0;
    if (!type->handle || type->learnt)
        return type;
    if (pmpi.Type_size_x(handle, &size) || pmpi.Type_get_extent(handle, &lower, &extent))
        return type;
    strata_type reduces_as = embed_type_of_kind(type->kind, (size_t)size);
    if (size == extent) {
        type->plain_bytes = (uint32_t)size;
        type->reduces_as = reduces_as;
    } else if (strata_type_size(reduces_as) == (size_t)extent) {
        type->padded_pair = reduces_as;
    }
    type->learnt = true;
    return type;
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
    ADD_TYPES(KIND_OTHER, MPI_CHAR, MPI_WCHAR, MPI_PACKED);
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT);
    ADD_TYPES(KIND_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
              MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
    ADD_TYPES(KIND_LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL);
    ADD_TYPES(KIND_INTEGER_INDEX, MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT);
    ADD_TYPES(KIND_FLOAT_INDEX, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT);
}

/* REAL16 and COMPLEX32 are absent: they are as large as long double, but of another format. */
static void load_fortran_types(void)
{
    ADD_TYPES(KIND_OTHER, MPI_CHARACTER);
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_INTEGER);
    ADD_TYPES(KIND_FLOAT, MPI_REAL, MPI_DOUBLE_PRECISION);
    ADD_TYPES(KIND_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX);
    ADD_TYPES(KIND_INTEGER_INDEX, MPI_2INTEGER);
    ADD_TYPES(KIND_FLOAT_PAIR, MPI_2REAL, MPI_2DOUBLE_PRECISION);
#ifdef MPI_INTEGER1
    ADD_TYPES(KIND_FORTRAN_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
#endif
#ifdef MPI_REAL4
    ADD_TYPES(KIND_FLOAT, MPI_REAL4, MPI_REAL8);
    ADD_TYPES(KIND_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
#endif
    /* Open MPI's logical ops give 1, as Strata's do. MPICH's give the compiler's own .TRUE. */
#ifdef OPEN_MPI
    ADD_TYPES(KIND_LOGICAL, MPI_LOGICAL);
#else
    ADD_TYPES(KIND_OTHER, MPI_LOGICAL);
#endif
}

/* Only the pairs that the standard defines. What a host allows beyond them is left to it. */
static void load_ops(void)
{
    enum {
        C_INTEGERS = 1 << KIND_SIGNED | 1 << KIND_UNSIGNED,
        INTEGERS = C_INTEGERS | 1 << KIND_FORTRAN_INTEGER,
        ORDERED = INTEGERS | 1 << KIND_FLOAT,
        NUMBERS = ORDERED | 1 << KIND_COMPLEX,
        BITS = INTEGERS | 1 << KIND_BYTE,
        TRUTHS = C_INTEGERS | 1 << KIND_LOGICAL,
        PAIRS = 1 << KIND_INTEGER_INDEX | 1 << KIND_FLOAT_INDEX | 1 << KIND_FLOAT_PAIR
    };
    const struct embed_op ops[] = {
        {MPI_SUM, STRATA_SUM, NUMBERS},     {MPI_PROD, STRATA_PRODUCT, NUMBERS},
        {MPI_MAX, STRATA_MAX, ORDERED},     {MPI_MIN, STRATA_MIN, ORDERED},
        {MPI_BAND, STRATA_BIT_AND, BITS},   {MPI_LAND, STRATA_LOGICAL_AND, TRUTHS},
        {MPI_BOR, STRATA_BIT_OR, BITS},     {MPI_LOR, STRATA_LOGICAL_OR, TRUTHS},
        {MPI_BXOR, STRATA_BIT_XOR, BITS},   {MPI_LXOR, STRATA_LOGICAL_XOR, TRUTHS},
        {MPI_MINLOC, STRATA_MINLOC, PAIRS}, {MPI_MAXLOC, STRATA_MAXLOC, PAIRS},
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
