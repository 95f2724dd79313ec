/* A component is a list of kernels for one instruction set. The portable one defines which
 * (op, type) pairs are legal; the others only replace its kernels with ones of equal results. */
#ifndef OP_COMPONENT_H
#define OP_COMPONENT_H

#include "op/op.h"

enum { OP_LIMIT = STRATA_AVERAGE + 1, OP_TYPE_LIMIT = STRATA_COMPLEX_FLOAT128 + 1 };

struct op_entry {
    strata_op op; /* 0 ends a list */
    strata_type type;
    struct op_kernel kernel;
};

typedef void op_copy_fn(void *to, const void *from, size_t bytes, unsigned mode);

struct op_component {
    const char *name;
    int priority;         /* the highest wins */
    bool (*enable)(void); /* NULL if it runs everywhere */
    const struct op_entry *entries;
    op_copy_fn *copy; /* optional: op_copy onto whole lines, unfenced */
};

static inline bool op_is_built_in(strata_op op) { return op >= STRATA_SUM && op < OP_LIMIT; }

struct op_table {
    struct op_choice {
        struct op_kernel kernel;
        const struct op_component *component; /* NULL for an illegal pair */
    } choice[OP_LIMIT - STRATA_SUM][OP_TYPE_LIMIT];
    op_copy_fn *copy;
};

#define OP_CHOICE(table, op, type) ((table)->choice[(op)-STRATA_SUM][type])

/* The components of this build: the portable one first, and NULL last. */
extern const struct op_component *const op_components[];

/* Fills `table` from the first component, then overlays each other one that enables. */
void op_table_build(struct op_table *table, const struct op_component *const *components);

/* The table for this CPU. */
const struct op_table *op_table(void);

extern const struct op_entry op_portable_entries[], op_avx2_entries[], op_avx512_entries[],
    op_neon_entries[];
op_copy_fn op_avx2_copy, op_avx512_copy;

/* Rows for the kernels NAME_three, NAME_many and NAME_divide. */
#define ENTRY(op, type, name)                                                                      \
    {                                                                                              \
        STRATA_##op, STRATA_##type, { name##_three, name##_many, NULL }                            \
    }
#define SUM_ENTRIES(type, lane)                                                                    \
    ENTRY(SUM, type, sum_##lane),                                                                  \
    {                                                                                              \
        STRATA_AVERAGE, STRATA_##type, { sum_##lane##_three, sum_##lane##_many, lane##_divide }    \
    }
#define BIT_ENTRIES(type)                                                                          \
    ENTRY(BIT_AND, type, bit_and), ENTRY(BIT_OR, type, bit_or), ENTRY(BIT_XOR, type, bit_xor)
#define LOGICAL_ENTRIES(type, lane)                                                                \
    ENTRY(LOGICAL_AND, type, and_##lane), ENTRY(LOGICAL_OR, type, or_##lane),                      \
        ENTRY(LOGICAL_XOR, type, xor_##lane)
/* Only order depends on the sign: the rest of two's complement arithmetic is unsigned. */
#define INTEGER_ENTRIES(type, lane, unsigned_lane)                                                 \
    ENTRY(SUM, type, sum_##unsigned_lane), ENTRY(PRODUCT, type, product_##unsigned_lane),          \
        ENTRY(MIN, type, min_##lane), ENTRY(MAX, type, max_##lane), BIT_ENTRIES(type),             \
        LOGICAL_ENTRIES(type, unsigned_lane)
#define REAL_ENTRIES(type, lane)                                                                   \
    SUM_ENTRIES(type, lane), ENTRY(PRODUCT, type, product_##lane), ENTRY(MIN, type, min_##lane),   \
        ENTRY(MAX, type, max_##lane)

/* The pairs that work lane by lane, and so suit a vector unit. */
#define LANEWISE_ENTRIES                                                                           \
    BIT_ENTRIES(BYTE), LOGICAL_ENTRIES(BOOL, u8), INTEGER_ENTRIES(INT8, i8, u8),                   \
        INTEGER_ENTRIES(UINT8, u8, u8), INTEGER_ENTRIES(INT16, i16, u16),                          \
        INTEGER_ENTRIES(UINT16, u16, u16), INTEGER_ENTRIES(INT32, i32, u32),                       \
        INTEGER_ENTRIES(UINT32, u32, u32), INTEGER_ENTRIES(INT64, i64, u64),                       \
        INTEGER_ENTRIES(UINT64, u64, u64), REAL_ENTRIES(FLOAT16, f16),                             \
        REAL_ENTRIES(BFLOAT16, bf16), REAL_ENTRIES(FLOAT32, f32), REAL_ENTRIES(FLOAT64, f64),      \
        SUM_ENTRIES(COMPLEX_FLOAT32, f32), SUM_ENTRIES(COMPLEX_FLOAT64, f64)

#endif
