/* The elements of a list of tensors, end to end in row-major order, as Strata wants them. */
#pragma once

#include <ATen/ATen.h>

namespace strata_torch {

/* While one exists, this thread's tensor arithmetic is hidden from autograd and Python's modes. */
struct Untraced : c10::impl::ExcludeDispatchKeyGuard {
    Untraced()
        : ExcludeDispatchKeyGuard(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                  c10::autocast_dispatch_keyset | c10::python_ks)
    {
    }
};

class Buffer {
public:
    Buffer() = default;
    explicit Buffer(size_t bytes);

    /* Both give the tensors' own memory if they lie end to end already. */
    static Buffer holding(at::TensorList tensors);
    static Buffer room_for(at::TensorList tensors);

    /* Copies to each tensor that is not itself part of the buffer. */
    void unpack(at::TensorList tensors) const;

    bool overlaps(const Buffer &other) const;
    char *data() const { return data_; }
    size_t bytes() const { return bytes_; }

private:
    at::DataPtr owned_;
    char *data_ = nullptr;
    size_t bytes_ = 0;
};

size_t total_bytes(at::TensorList tensors);

} // namespace strata_torch
