/* The backend's collectives that only move data. */
#include "arguments.hpp"
#include "backend.hpp"

namespace strata_torch {
namespace {

/* The counts of the blocks into which `splits` cut the first dimension; none means evenly. */
std::vector<size_t> split_counts(const at::Tensor &tensor, const std::vector<int64_t> &splits,
                                 int ranks)
{
    size_t rows = tensor.size(0), per_row = rows ? counts_of(tensor)[0] / rows : 0;
    std::vector<size_t> counts(ranks, rows / ranks * per_row);
    for (size_t rank = 0; rank < splits.size(); rank++)
        counts[rank] = splits[rank] * per_row;
    return counts;
}

} // namespace

Backend::Handle Backend::barrier(const c10d::BarrierOptions &options)
{
    return launch({c10d::OpType::BARRIER, "strata:barrier"}, Transfer{call_of(STRATA_BARRIER)},
                  options);
}

Backend::Handle Backend::broadcast(Tensors &tensors, const c10d::BroadcastOptions &options)
{
    Check check("broadcast");
    c10d::assertRootRank(check, options.rootRank, size_);
    c10d::assertRootTensor(check, options.rootTensor, static_cast<int64_t>(tensors.size()));
    check.readable(tensors);
    c10d::assertTypeAndSizesMatch(check, tensors);
    Transfer transfer{call_on(STRATA_BROADCAST, tensors[0], options.rootRank), {}, singly(tensors)};
    if (rank_ == options.rootRank) {
        transfer.inputs = {tensors[options.rootTensor]};
        transfer.outputs.erase(transfer.outputs.begin() + options.rootTensor);
        transfer.in_place = true;
    }
    for (const Tensors &output : transfer.outputs)
        check.writable(output);
    return launch({c10d::OpType::BROADCAST, "strata:broadcast", tensors, {tensors}},
                  std::move(transfer), options);
}

/* A rank may give several tensors, all alike, or one whose size depends on the rank. */
Backend::Handle Backend::allgather(Lists &outputs, Tensors &inputs,
                                   const c10d::AllgatherOptions &options)
{
    Check check("all_gather");
    c10d::assertNonEmptyInputTensorList(check, inputs.size());
    c10d::assertInputOutputTensorListsSameSize(check, outputs.size(), inputs.size());
    check.readable(inputs);
    c10d::assertTypeAndSizesMatch(check, inputs);
    for (const Tensors &list : outputs) {
        if (list.size() != inputs.size() * size_)
            check(c10::str("invalid output tensor list (expected length ", inputs.size() * size_,
                           ", got ", list.size(), ")"));
        check.writable(list, inputs[0]);
        if (inputs.size() > 1)
            c10d::assertTypeAndSizesMatch(check, list, inputs[0].options(), inputs[0].sizes());
    }
    check.holds(outputs[0][rank_], 1, inputs[0]);
    auto collective = equally_long(outputs[0]) ? STRATA_ALLGATHER : STRATA_ALLGATHERV;
    return launch({c10d::OpType::ALLGATHER, "strata:all_gather", inputs, outputs},
                  {call_on(collective, inputs), inputs, outputs, false, {}, counts_of(outputs[0])},
                  options);
}

Backend::Handle Backend::allgather_coalesced(Lists &outputs, Tensors &inputs,
                                             const c10d::AllgatherOptions &options)
{
    Check check("all_gather_coalesced");
    c10d::assertNonEmptyInputTensorList(check, inputs.size());
    c10d::assertAllgatherCoalescedOutputTensorLists(check, outputs, inputs.size(), size_);
    check.readable(inputs);
    Tensors all;
    for (const Tensors &list : outputs) {
        check.writable(list, inputs[0]);
        for (size_t i = 0; i < list.size(); i++)
            if (list[i].sizes() != inputs[i].sizes())
                check(c10::str("invalid size of output tensor at index ", i, " (expected ",
                               inputs[i].sizes(), ", got ", list[i].sizes(), ")"));
        all.insert(all.end(), list.begin(), list.end());
    }
    return launch({c10d::OpType::ALLGATHER_COALESCED, "strata:all_gather", inputs, outputs},
                  {call_on(STRATA_ALLGATHER, inputs), inputs, {all}}, options);
}

Backend::Handle Backend::all_gather_single(at::Tensor &output, at::Tensor &input,
                                           const c10d::AllgatherOptions &options)
{
    Tensors outputs{output}, inputs{input};
    return all_gather_single_coalesced(outputs, inputs, options);
}

Backend::Handle Backend::all_gather_single_coalesced(Tensors &outputs, Tensors &inputs,
                                                     const c10d::AllgatherOptions &options)
{
    Check check("all_gather_single");
    c10d::assertInputOutputTensorListsSameSize(check, outputs.size(), inputs.size());
    std::vector<Transfer> transfers;
    for (size_t i = 0; i < inputs.size(); i++) {
        check.readable(inputs[i]);
        check.writable(outputs[i], inputs[i]);
        check.holds(outputs[i], size_, inputs[i]);
        transfers.push_back({call_on(STRATA_ALLGATHER, inputs[i]), {inputs[i]}, {{outputs[i]}}});
    }
    return launch({c10d::OpType::_ALLGATHER_BASE, "strata:all_gather", inputs, {outputs}},
                  dense_steps(std::move(transfers), rank_), options);
}

Backend::Handle Backend::gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options)
{
    Check check("gather");
    c10d::assertRootRank(check, options.rootRank, size_);
    c10d::assertSingleElementInput(check, inputs);
    check.readable(inputs);
    if (rank_ == options.rootRank) {
        c10d::assertGatherOutputTensorList(check, outputs, size_);
        check.writable(outputs[0], inputs[0]);
        c10d::assertTypeAndSizesMatch(check, outputs[0], inputs[0].options(), inputs[0].sizes());
    } else {
        c10d::assertEmptyOutputTensorList(check, outputs);
    }
    return launch({c10d::OpType::GATHER, "strata:gather", inputs, outputs},
                  {call_on(STRATA_GATHER, inputs, options.rootRank), inputs, outputs}, options);
}

Backend::Handle Backend::gather_single(at::Tensor &output, at::Tensor &input,
                                       const c10d::GatherOptions &options)
{
    Check check("gather_single");
    c10d::assertRootRank(check, options.rootRank, size_);
    check.readable(input);
    Lists outputs;
    if (rank_ == options.rootRank) {
        check.writable(output, input);
        check.holds(output, size_, input);
        outputs = singly(output);
    }
    return launch({c10d::OpType::GATHER, "strata:gather", {input}, outputs},
                  {call_on(STRATA_GATHER, input, options.rootRank), {input}, outputs}, options);
}

Backend::Handle Backend::scatter(Tensors &outputs, Lists &inputs,
                                 const c10d::ScatterOptions &options)
{
    Check check("scatter");
    c10d::assertRootRank(check, options.rootRank, size_);
    c10d::assertSingleElementOutput(check, outputs);
    check.writable(outputs);
    Tensors blocks;
    if (rank_ == options.rootRank) {
        c10d::assertScatterInputTensorList(check, inputs, size_);
        blocks = inputs[0];
        check.readable(blocks, outputs[0]);
        c10d::assertTypeAndSizesMatch(check, blocks, outputs[0].options(), outputs[0].sizes());
    } else {
        c10d::assertEmptyInputTensorList(check, inputs);
    }
    return launch({c10d::OpType::SCATTER, "strata:scatter", blocks, {outputs}},
                  {call_on(STRATA_SCATTER, outputs, options.rootRank), blocks, {outputs}}, options);
}

/* This rank cannot tell whether the others' blocks are all equal, so it takes the v-form. */
Backend::Handle Backend::alltoall(Tensors &outputs, Tensors &inputs,
                                  const c10d::AllToAllOptions &options)
{
    Check check("all_to_all");
    c10d::assertAllToAllTensorListSizes(check, outputs.size(), inputs.size(), size_);
    check.readable(inputs);
    check.writable(outputs, inputs[0]);
    check.holds(outputs[rank_], 1, inputs[rank_]);
    return launch({c10d::OpType::ALLTOALL, "strata:all_to_all", inputs, {outputs}},
                  {call_on(STRATA_ALLTOALLV, inputs),
                   inputs,
                   {outputs},
                   false,
                   counts_of(inputs),
                   counts_of(outputs)},
                  options);
}

Backend::Handle Backend::all_to_all_single(at::Tensor &output, at::Tensor &input,
                                           std::vector<int64_t> &output_splits,
                                           std::vector<int64_t> &input_splits,
                                           const c10d::AllToAllOptions &options)
{
    Check check("all_to_all_single");
    check.readable(input);
    check.writable(output, input);
    Transfer transfer{call_on(STRATA_ALLTOALL, input), {input}, singly(output)};
    if (output_splits.empty() && input_splits.empty()) {
        check.holds(output, 1, input);
        if (input.numel() % size_ != 0)
            check(
                c10::str(input.numel(), " elements do not divide equally among ", size_, " ranks"));
        transfer.call.count /= size_;
    } else {
        c10d::checkSplitSizes(input_splits, input, size_);
        c10d::checkSplitSizes(output_splits, output, size_);
        transfer.call.collective = STRATA_ALLTOALLV;
        transfer.in_counts = split_counts(input, input_splits, size_);
        transfer.out_counts = split_counts(output, output_splits, size_);
    }
    return launch({c10d::OpType::ALLTOALL_BASE, "strata:all_to_all", {input}, singly(output)},
                  std::move(transfer), options);
}

} // namespace strata_torch
