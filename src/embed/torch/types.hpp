/* PyTorch's dtypes and reductions as Strata's. */
#pragma once

#include <strata.h>

#include <torch/csrc/distributed/c10d/Types.hpp>

namespace strata_torch {

/* A complex number is two elements. A dtype that Strata has no arithmetic for is opaque. */
strata_type type_of(at::ScalarType dtype);

/* Throws if the op makes no sense for the dtype. */
strata_op op_of(const c10d::ReduceOp &op, at::ScalarType dtype);

/* Reduces the tensors that one rank gives for the same result. */
at::Tensor reduce_locally(at::TensorList tensors, const c10d::ReduceOp &op);

} // namespace strata_torch
