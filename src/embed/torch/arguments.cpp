#include "arguments.hpp"

#include "buffer.hpp"
#include "types.hpp"

#include <ATen/MemoryOverlap.h>
#include <torch/csrc/distributed/c10d/Utils.hpp>

#include <algorithm>

namespace strata_torch {

void Check::operator()(const std::string &problem) const
{
    TORCH_CHECK(false, "strata: ", call_, ": ", problem);
}

void Check::on_cpu(at::TensorList tensors) const
{
    c10d::assertNonEmpty(*this, tensors);
    for (const at::Tensor &tensor : tensors)
        if (!tensor.is_cpu())
            (*this)(c10::str("only supports CPU tensors, but one is on ", tensor.device(),
                             "; for GPUs, ask for a backend such as \"cpu:strata,cuda:nccl\""));
}

void Check::readable(at::TensorList tensors, const at::Tensor &like) const
{
    on_cpu(tensors);
    for (size_t i = 0; i < tensors.size(); i++) {
        if (tensors[i].layout() != at::kStrided || tensors[i].is_quantized() ||
            tensors[i].is_nested())
            (*this)("only supports dense tensors");
        c10d::assertTypeMatch(*this, like.options(), tensors, i);
    }
}

void Check::readable(at::TensorList tensors) const
{
    c10d::assertNonEmpty(*this, tensors);
    readable(tensors, tensors[0]);
}

void Check::writable(at::TensorList tensors, const at::Tensor &like) const
{
    readable(tensors, like);
    for (const at::Tensor &tensor : tensors)
        if (at::has_internal_overlap(tensor) == at::MemOverlap::Yes)
            (*this)("cannot write to an expanded tensor, whose elements share memory; clone it");
}

void Check::writable(at::TensorList tensors) const
{
    c10d::assertNonEmpty(*this, tensors);
    writable(tensors, tensors[0]);
}

void Check::holds(const at::Tensor &whole, int blocks, const at::Tensor &block) const
{
    if (whole.numel() != blocks * block.numel())
        (*this)(c10::str("invalid tensor size (expected ", blocks * block.numel(),
                         " elements, got ", whole.numel(), ")"));
}

strata_call call_on(strata_collective collective, at::TensorList block, int64_t root)
{
    strata_type type = type_of(block[0].scalar_type());
    strata_call call = call_of(collective, type, total_bytes(block) / strata_type_size(type));
    call.root = static_cast<int>(root);
    return call;
}

std::vector<size_t> counts_of(at::TensorList tensors)
{
    return c10::fmap(tensors, [](const at::Tensor &tensor) {
        return tensor.nbytes() / strata_type_size(type_of(tensor.scalar_type()));
    });
}

bool equally_long(at::TensorList tensors)
{
    return std::all_of(tensors.begin(), tensors.end(), [&](const at::Tensor &tensor) {
        return tensor.numel() == tensors[0].numel();
    });
}

std::vector<Tensors> singly(at::TensorList tensors)
{
    return c10::fmap(tensors, [](const at::Tensor &tensor) { return Tensors{tensor}; });
}

} // namespace strata_torch
