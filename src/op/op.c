/* Types, ops, and the reducer for a pair of them. */
#include "base/status.h"
#include "base/util.h"
#include "op/component.h"
#include "op/scalar.h"
#include "op/user.h"

static const struct {
    const char *name;
    unsigned char bytes;
    bool floating;
} types[OP_TYPE_LIMIT] = {
    [0] = {"none", 0, false},
    [STRATA_BYTE] = {"byte", 1, false},
    [STRATA_INT8] = {"int8", 1, false},
    [STRATA_UINT8] = {"uint8", 1, false},
    [STRATA_INT16] = {"int16", 2, false},
    [STRATA_UINT16] = {"uint16", 2, false},
    [STRATA_INT32] = {"int32", 4, false},
    [STRATA_UINT32] = {"uint32", 4, false},
    [STRATA_INT64] = {"int64", 8, false},
    [STRATA_UINT64] = {"uint64", 8, false},
    [STRATA_FLOAT16] = {"float16", 2, true},
    [STRATA_BFLOAT16] = {"bfloat16", 2, true},
    [STRATA_FLOAT32] = {"float32", 4, true},
    [STRATA_FLOAT64] = {"float64", 8, true},
    [STRATA_LONG_DOUBLE] = {"long_double", wide_bytes, true},
    [STRATA_COMPLEX_FLOAT32] = {"complex_float32", f32_f32_bytes, true},
    [STRATA_COMPLEX_FLOAT64] = {"complex_float64", f64_f64_bytes, true},
    [STRATA_COMPLEX_LONG_DOUBLE] = {"complex_long_double", wide_wide_bytes, true},
    [STRATA_BOOL] = {"bool", sizeof(bool), false},
    [STRATA_PAIR_INT16_INT32] = {"pair_int16_int32", i16_i32_bytes, false},
    [STRATA_PAIR_INT32_INT32] = {"pair_int32_int32", i32_i32_bytes, false},
    [STRATA_PAIR_INT64_INT32] = {"pair_int64_int32", i64_i32_bytes, false},
    [STRATA_PAIR_FLOAT32_INT32] = {"pair_float32_int32", f32_i32_bytes, true},
    [STRATA_PAIR_FLOAT64_INT32] = {"pair_float64_int32", f64_i32_bytes, true},
    [STRATA_PAIR_LONG_DOUBLE_INT32] = {"pair_long_double_int32", wide_i32_bytes, true},
    [STRATA_PAIR_FLOAT32_FLOAT32] = {"pair_float32_float32", f32_f32_bytes, true},
    [STRATA_PAIR_FLOAT64_FLOAT64] = {"pair_float64_float64", f64_f64_bytes, true},
    [STRATA_FLOAT128] = {"float128", f128_bytes, true},
    [STRATA_COMPLEX_FLOAT128] = {"complex_float128", f128_f128_bytes, true},
};

static const struct {
    const char *name;
    strata_op op;
} ops[] = {
    {"none", 0},
    {"sum", STRATA_SUM},
    {"product", STRATA_PRODUCT},
    {"min", STRATA_MIN},
    {"max", STRATA_MAX},
    {"bit_and", STRATA_BIT_AND},
    {"bit_or", STRATA_BIT_OR},
    {"bit_xor", STRATA_BIT_XOR},
    {"logical_and", STRATA_LOGICAL_AND},
    {"logical_or", STRATA_LOGICAL_OR},
    {"logical_xor", STRATA_LOGICAL_XOR},
    {"minloc", STRATA_MINLOC},
    {"maxloc", STRATA_MAXLOC},
    {"average", STRATA_AVERAGE},
};

size_t strata_type_size(strata_type type)
{
    if (type < OP_TYPE_LIMIT)
        return types[type].bytes;
    return type > STRATA_OPAQUE(0) ? type - STRATA_OPAQUE(0) : 0;
}

const char *op_type_name(strata_type type)
{
    if (type < OP_TYPE_LIMIT)
        return types[type].name;
    return type > STRATA_OPAQUE(0) ? "opaque" : "unknown";
}

const char *op_name(strata_op op)
{
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (ops[i].op == op)
            return ops[i].name;
    return op_is_user(op) ? "user" : "unknown";
}

const char *op_component(strata_op op, strata_type type)
{
    if (!op_is_built_in(op) || type >= OP_TYPE_LIMIT)
        return NULL;
    const struct op_component *component = OP_CHOICE(op_table(), op, type).component;
    return component ? component->name : NULL;
}

static strata_status resolve_user(strata_op op, struct op_reducer *reducer)
{
    if (!op_is_user(op) || !op_user_find(op, reducer))
        return FAIL(STRATA_ERR_ARGUMENT, "op %u is unknown, or has been freed", op);
    if (reducer->element_bytes > OP_MAX_ELEMENT_BYTES)
        return FAIL(STRATA_ERR_UNSUPPORTED, "cannot reduce elements of %zu bytes; the limit is %d",
                    reducer->element_bytes, OP_MAX_ELEMENT_BYTES);
    reducer->rounds = true;
    return STRATA_OK;
}

strata_status op_resolve(strata_op op, strata_type type, struct op_reducer *reducer)
{
    *reducer = (struct op_reducer){.type = type, .element_bytes = strata_type_size(type)};
    if (!reducer->element_bytes)
        return FAIL(STRATA_ERR_ARGUMENT, "type %u is unknown", type);
    if (!op_is_built_in(op))
        return resolve_user(op, reducer);

    const struct op_table *table = op_table();
    if (type >= OP_TYPE_LIMIT || !OP_CHOICE(table, op, type).component)
        return FAIL(STRATA_ERR_UNSUPPORTED, "%s is not defined on %s", op_name(op),
                    op_type_name(type));
    reducer->kernel = OP_CHOICE(table, op, type).kernel;
    if (op >= STRATA_LOGICAL_AND && op <= STRATA_LOGICAL_XOR)
        reducer->truth = OP_CHOICE(table, STRATA_LOGICAL_OR, type).kernel.three;
    reducer->commutative = true;
    /* Minloc and maxloc count too: of -0 and +0 with one index, they keep the first. */
    reducer->rounds = types[type].floating && op != STRATA_MIN && op != STRATA_MAX;
    reducer->averages = op == STRATA_AVERAGE;
    return STRATA_OK;
}

void op_fold_one(const struct op_reducer *reducer, void *out, const void *in, size_t count)
{
    if (reducer->truth)
        reducer->truth(out, in, in, count * reducer->element_bytes);
    else if (out != in && count)
        memcpy(out, in, count * reducer->element_bytes);
}

void op_divide(const struct op_reducer *reducer, void *data, size_t count, int divisor)
{
    if (reducer->averages && count)
        reducer->kernel.divide(data, count * reducer->element_bytes, divisor);
}
