#include "transfer.hpp"

#include "buffer.hpp"

namespace strata_torch {
namespace {

/* FSDP gathers so: its shard is a view of the whole parameter. */
bool is_own_block(const strata_call &call, const Buffer &in, const Buffer &out, int rank)
{
    return call.collective == STRATA_ALLGATHER && in.data() == out.data() + rank * in.bytes();
}

} // namespace

Steps dense_steps(std::vector<Transfer> transfers, int rank)
{
    for (Transfer &transfer : transfers) {
        strata_call &call = transfer.call;
        Buffer in = Buffer::holding(transfer.inputs), separate;
        call.in = in.data();
        if (!transfer.in_place && !transfer.outputs.empty()) {
            separate = Buffer::room_for(transfer.outputs[0]);
            if (separate.overlaps(in) && is_own_block(call, in, separate, rank))
                call.in = STRATA_IN_PLACE;
            else if (separate.overlaps(in))
                separate = Buffer(separate.bytes());
        }
        const Buffer &out = transfer.in_place ? in : separate;
        call.out = out.data();
        call.in_counts = transfer.in_counts.data();
        call.out_counts = transfer.out_counts.data();
        co_yield call;
        for (const Tensors &list : transfer.outputs)
            out.unpack(list);
    }
}

} // namespace strata_torch
