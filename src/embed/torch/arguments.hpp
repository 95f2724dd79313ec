/* Checks on a call's tensors, and the Strata call that they make. A refused call has not started.
 */
#pragma once

#include "steps.hpp"
#include "work.hpp"

namespace strata_torch {

class Check {
public:
    explicit Check(const char *call) : call_(call) {}

    /* Refuses the call. PyTorch's own checks take this object, and so word it as for Gloo. */
    [[noreturn]] void operator()(const std::string &problem) const;

    void on_cpu(at::TensorList tensors) const;
    /* There is at least one; all are dense, on the CPU, and have the dtype of `like`. */
    void readable(at::TensorList tensors, const at::Tensor &like) const;
    void readable(at::TensorList tensors) const;
    /* As readable, and no element stands for several. */
    void writable(at::TensorList tensors, const at::Tensor &like) const;
    void writable(at::TensorList tensors) const;
    /* `whole` has `blocks` times as many elements as `block`. */
    void holds(const at::Tensor &whole, int blocks, const at::Tensor &block) const;

private:
    const char *call_;
};

/* A call whose type and count are those of `block`, taken together. */
strata_call call_on(strata_collective collective, at::TensorList block, int64_t root = 0);

/* Each tensor's count, in the elements of such a call. */
std::vector<size_t> counts_of(at::TensorList tensors);

bool equally_long(at::TensorList tensors);

/* A list for each tensor. */
std::vector<Tensors> singly(at::TensorList tensors);

} // namespace strata_torch
