#include "types.hpp"

#include "buffer.hpp"

#include <array>

namespace strata_torch {
namespace {

/* For each kind of dtype, Strata's op or 0. */
struct Reduction {
    const char *name;
    strata_op boolean, integer, real, complex;
    at::Tensor (*combine)(const at::Tensor &, const at::Tensor &);
};

at::Tensor add(const at::Tensor &left, const at::Tensor &right) { return left + right; }

/* In the order of c10d::ReduceOp. */
const std::array<Reduction, 9> reductions = {{
    {"SUM", STRATA_LOGICAL_OR, STRATA_SUM, STRATA_SUM, STRATA_SUM, add},
    {"AVG", 0, 0, STRATA_AVERAGE, STRATA_AVERAGE, add},
    {"PRODUCT", STRATA_LOGICAL_AND, STRATA_PRODUCT, STRATA_PRODUCT, 0, at::mul},
    {"MIN", STRATA_LOGICAL_AND, STRATA_MIN, STRATA_MIN, 0, at::minimum},
    {"MAX", STRATA_LOGICAL_OR, STRATA_MAX, STRATA_MAX, 0, at::maximum},
    {"BAND", STRATA_LOGICAL_AND, STRATA_BIT_AND, 0, 0, at::bitwise_and},
    {"BOR", STRATA_LOGICAL_OR, STRATA_BIT_OR, 0, 0, at::bitwise_or},
    {"BXOR", STRATA_LOGICAL_XOR, STRATA_BIT_XOR, 0, 0, at::bitwise_xor},
    {"PREMUL_SUM", 0, 0, 0, 0, nullptr},
}};

} // namespace

strata_type type_of(at::ScalarType dtype)
{
    switch (c10::toRealValueType(dtype)) {
    case at::kBool: return STRATA_BOOL;
    case at::kChar: return STRATA_INT8;
    case at::kByte: return STRATA_UINT8;
    case at::kShort: return STRATA_INT16;
    case at::kUInt16: return STRATA_UINT16;
    case at::kInt: return STRATA_INT32;
    case at::kUInt32: return STRATA_UINT32;
    case at::kLong: return STRATA_INT64;
    case at::kUInt64: return STRATA_UINT64;
    case at::kHalf: return STRATA_FLOAT16;
    case at::kBFloat16: return STRATA_BFLOAT16;
    case at::kFloat: return STRATA_FLOAT32;
    case at::kDouble: return STRATA_FLOAT64;
    default: return STRATA_OPAQUE(c10::elementSize(dtype));
    }
}

strata_op op_of(const c10d::ReduceOp &op, at::ScalarType dtype)
{
    TORCH_CHECK(op.op_ < reductions.size(), "strata: unknown ReduceOp");
    const Reduction &reduction = reductions[op.op_];
    strata_op found = dtype == at::kBool           ? reduction.boolean
                      : c10::isComplexType(dtype)  ? reduction.complex
                      : c10::isFloatingType(dtype) ? reduction.real
                                                   : reduction.integer;
    TORCH_CHECK(found && type_of(dtype) != STRATA_OPAQUE(c10::elementSize(dtype)),
                "strata: Cannot use ReduceOp.", reduction.name, " with the dtype ", dtype);
    return found;
}

at::Tensor reduce_locally(at::TensorList tensors, const c10d::ReduceOp &op)
{
    Untraced untraced;
    at::Tensor result = tensors[0];
    for (const at::Tensor &tensor : tensors.slice(1))
        result = reductions[op.op_].combine(result, tensor);
    return result;
}

} // namespace strata_torch
