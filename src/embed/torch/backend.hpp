/* The c10d backend. Its methods check their arguments, and start an operation on the group. */
#pragma once

#include "group.hpp"
#include "transfer.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace strata_torch {

class Backend final : public c10d::Backend {
public:
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Lists = std::vector<Tensors>;
    using Store = c10::intrusive_ptr<c10d::Store>;
    using Settings = c10::intrusive_ptr<Options>;

    Backend(std::shared_ptr<Group> group, int rank, int size, Settings options);
    ~Backend() override;

    /* Starts a world of its own. */
    static c10::intrusive_ptr<c10d::Backend> start(const Store &store, int rank, int size,
                                                   const Settings &options);

    /* backend.cpp: the group's life, and messages */
    const std::string getBackendName() const override { return "strata"; }
    Settings getBackendOptions() override { return options_; }
    void setTimeout(std::chrono::milliseconds timeout) override { options_->timeout = timeout; }
    uint64_t getSequenceNumberForGroup() override { return group_->operations(); }
    void enableCollectivesTiming() override {}
    c10d::ErrorType getError() override;
    bool supportsSplitting() const override { return true; }
    c10::intrusive_ptr<c10d::Backend> split(const Store &store, const std::vector<int> &ranks,
                                            const Settings &options) override;
    c10::intrusive_ptr<c10d::Backend> merge(const Store &store, const Settings &options,
                                            const int &rank, const int &size) override;
    void abort() override;
    void shutdown() override { group_->close(); }

    Handle send(Tensors &tensors, int destination, int tag) override;
    Handle recv(Tensors &tensors, int source, int tag) override;
    Handle recvAnysource(Tensors &tensors, int tag) override;
    void monitoredBarrier(const c10d::BarrierOptions &options, bool name_all) override;

    /* reductions.cpp */
    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override;
    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options) override;
    Handle allreduce_coalesced(Tensors &tensors,
                               const c10d::AllreduceCoalescedOptions &options) override;
    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &options) override;
    Handle reduce_scatter(Tensors &outputs, Lists &inputs,
                          const c10d::ReduceScatterOptions &options) override;
    Handle reduce_scatter_single(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &options) override;
    Handle reduce_scatter_single_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &options) override;

    /* exchanges.cpp: the collectives that only move data */
    Handle barrier(const c10d::BarrierOptions &options) override;
    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override;
    Handle allgather(Lists &outputs, Tensors &inputs,
                     const c10d::AllgatherOptions &options) override;
    Handle allgather_coalesced(Lists &outputs, Tensors &inputs,
                               const c10d::AllgatherOptions &options) override;
    Handle all_gather_single(at::Tensor &output, at::Tensor &input,
                             const c10d::AllgatherOptions &options) override;
    Handle all_gather_single_coalesced(Tensors &outputs, Tensors &inputs,
                                       const c10d::AllgatherOptions &options) override;
    Handle gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override;
    Handle gather_single(at::Tensor &output, at::Tensor &input,
                         const c10d::GatherOptions &options) override;
    Handle scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &options) override;
    Handle alltoall(Tensors &outputs, Tensors &inputs,
                    const c10d::AllToAllOptions &options) override;
    Handle all_to_all_single(at::Tensor &output, at::Tensor &input,
                             std::vector<int64_t> &output_splits,
                             std::vector<int64_t> &input_splits,
                             const c10d::AllToAllOptions &options) override;

private:
    struct Manner {
        template <typename CallOptions>
        Manner(const CallOptions &options) : async(options.asyncOp), timeout(options.timeout)
        {
        }
        bool async;
        std::chrono::milliseconds timeout;
    };

    Handle launch(Operation operation, Steps steps, Manner manner);
    Handle launch(Operation operation, Transfer transfer, Manner manner);
    Seconds limit(std::chrono::milliseconds timeout = c10d::kUnsetTimeout) const;
    std::vector<int> absent_from_barrier(int64_t tag, Seconds timeout);

    const std::shared_ptr<Group> group_;
    const Settings options_;
    std::atomic<int64_t> monitored_barriers_ = 0;
};

} // namespace strata_torch
