/* The backend's collectives that reduce. */
#include "arguments.hpp"
#include "backend.hpp"
#include "types.hpp"

namespace strata_torch {
namespace {

strata_call reduction_on(strata_collective collective, at::TensorList block,
                         const c10d::ReduceOp &op, int64_t root = 0)
{
    strata_call call = call_on(collective, block, root);
    call.op = op_of(op, block[0].scalar_type());
    return call;
}

} // namespace

Backend::Handle Backend::allreduce(Tensors &tensors, const c10d::AllreduceOptions &options)
{
    Check check("all_reduce");
    check.on_cpu(tensors);
    c10d::assertLayoutMatch(check, tensors);
    c10d::assertTypeAndSizesMatch(check, tensors);
    if (tensors[0].is_sparse()) {
        if (options.reduceOp.op_ != c10d::ReduceOp::SUM)
            check("unsupported reduction operation: sparse tensors take only ReduceOp.SUM");
        return launch(
            {c10d::OpType::_ALLREDUCE_SPARSE, "strata:sparse_all_reduce", tensors, {tensors}},
            sparse_sum_steps(tensors, size_), options);
    }
    check.writable(tensors);
    strata_call call = reduction_on(STRATA_ALLREDUCE, tensors[0], options.reduceOp);
    return launch({c10d::OpType::ALLREDUCE, "strata:all_reduce", tensors, {tensors}},
                  {call, {reduce_locally(tensors, options.reduceOp)}, singly(tensors), true},
                  options);
}

Backend::Handle Backend::allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options)
{
    return allreduce(tensors, options);
}

Backend::Handle Backend::allreduce_coalesced(Tensors &tensors,
                                             const c10d::AllreduceCoalescedOptions &options)
{
    Check("all_reduce_coalesced").writable(tensors);
    strata_call call = reduction_on(STRATA_ALLREDUCE, tensors, options.reduceOp);
    return launch({c10d::OpType::ALLREDUCE_COALESCED, "strata:all_reduce", tensors, {tensors}},
                  {call, tensors, {tensors}, true}, options);
}

Backend::Handle Backend::reduce(Tensors &tensors, const c10d::ReduceOptions &options)
{
    Check check("reduce");
    c10d::assertRootRank(check, options.rootRank, size_);
    c10d::assertRootTensor(check, options.rootTensor, static_cast<int64_t>(tensors.size()));
    c10d::assertSingleElement(check, tensors);
    check.readable(tensors);
    Transfer transfer{reduction_on(STRATA_REDUCE, tensors, options.reduceOp, options.rootRank),
                      tensors};
    if (rank_ == options.rootRank) {
        check.writable(tensors);
        transfer.outputs = {tensors};
        transfer.in_place = true;
    }
    return launch({c10d::OpType::REDUCE, "strata:reduce", tensors, {tensors}}, std::move(transfer),
                  options);
}

Backend::Handle Backend::reduce_scatter(Tensors &outputs, Lists &inputs,
                                        const c10d::ReduceScatterOptions &options)
{
    Check check("reduce_scatter");
    c10d::assertInputOutputTensorListsSameSize(check, outputs.size(), inputs.size());
    c10d::assertSingleElementOutput(check, outputs);
    const Tensors &blocks = inputs[0];
    c10d::assertInputTensorListSizeEqualsWorldSize(check, blocks.size(), size_);
    check.writable(outputs);
    check.readable(blocks, outputs[0]);
    check.holds(blocks[rank_], 1, outputs[0]);
    auto collective = equally_long(blocks) ? STRATA_REDUCE_SCATTER : STRATA_REDUCE_SCATTERV;
    strata_call call = reduction_on(collective, outputs, options.reduceOp);
    return launch({c10d::OpType::REDUCE_SCATTER, "strata:reduce_scatter", blocks, {outputs}},
                  {call, blocks, {outputs}, false, counts_of(blocks)}, options);
}

Backend::Handle Backend::reduce_scatter_single(at::Tensor &output, at::Tensor &input,
                                               const c10d::ReduceScatterOptions &options)
{
    Tensors outputs{output}, inputs{input};
    return reduce_scatter_single_coalesced(outputs, inputs, options);
}

Backend::Handle Backend::reduce_scatter_single_coalesced(Tensors &outputs, Tensors &inputs,
                                                         const c10d::ReduceScatterOptions &options)
{
    Check check("reduce_scatter_single");
    c10d::assertInputOutputTensorListsSameSize(check, outputs.size(), inputs.size());
    std::vector<Transfer> transfers;
    for (size_t i = 0; i < inputs.size(); i++) {
        check.readable(inputs[i]);
        check.writable(outputs[i], inputs[i]);
        check.holds(inputs[i], size_, outputs[i]);
        strata_call call = reduction_on(STRATA_REDUCE_SCATTER, outputs[i], options.reduceOp);
        transfers.push_back({call, {inputs[i]}, {{outputs[i]}}});
    }
    return launch({c10d::OpType::_REDUCE_SCATTER_BASE, "strata:reduce_scatter", inputs, {outputs}},
                  dense_steps(std::move(transfers), rank_), options);
}

} // namespace strata_torch
