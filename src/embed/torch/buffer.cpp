#include "buffer.hpp"

#include <c10/core/CPUAllocator.h>

#include <cstring>

namespace strata_torch {
namespace {

bool is_plain(const at::Tensor &tensor)
{
    return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
}

bool lies_at(const at::Tensor &tensor, const void *place)
{
    return tensor.numel() == 0 || (is_plain(tensor) && tensor.const_data_ptr() == place);
}

at::Tensor shaped_like(const at::Tensor &tensor, void *data)
{
    return at::from_blob(data, tensor.sizes(), tensor.dtype());
}

} // namespace

size_t total_bytes(at::TensorList tensors)
{
    size_t bytes = 0;
    for (const at::Tensor &tensor : tensors)
        bytes += tensor.nbytes();
    return bytes;
}

Buffer::Buffer(size_t bytes)
    : owned_(c10::GetCPUAllocator()->allocate(bytes)), data_(static_cast<char *>(owned_.get())),
      bytes_(bytes)
{
}

Buffer Buffer::room_for(at::TensorList tensors)
{
    Buffer buffer;
    for (const at::Tensor &tensor : tensors) {
        /* This also gives a copy-on-write tensor memory of its own. */
        auto *data = static_cast<char *>(tensor.mutable_data_ptr());
        if (buffer.bytes_ == 0)
            buffer.data_ = data;
        if (!lies_at(tensor, buffer.data_ + buffer.bytes_))
            return Buffer(total_bytes(tensors));
        buffer.bytes_ += tensor.nbytes();
    }
    return buffer;
}

Buffer Buffer::holding(at::TensorList tensors)
{
    Buffer buffer = room_for(tensors);
    Untraced untraced;
    char *place = buffer.data_;
    for (const at::Tensor &tensor : buffer.owned_ ? tensors : at::TensorList()) {
        if (!is_plain(tensor))
            shaped_like(tensor, place).copy_(tensor);
        else if (tensor.numel() > 0)
            std::memcpy(place, tensor.const_data_ptr(), tensor.nbytes());
        place += tensor.nbytes();
    }
    return buffer;
}

void Buffer::unpack(at::TensorList tensors) const
{
    Untraced untraced;
    char *place = data_;
    for (const at::Tensor &tensor : tensors) {
        if (!is_plain(tensor))
            tensor.copy_(shaped_like(tensor, place));
        else if (!lies_at(tensor, place))
            std::memmove(tensor.mutable_data_ptr(), place, tensor.nbytes());
        place += tensor.nbytes();
    }
}

bool Buffer::overlaps(const Buffer &other) const
{
    return std::less<>()(data_, other.data_ + other.bytes_) &&
           std::less<>()(other.data_, data_ + bytes_);
}

} // namespace strata_torch
