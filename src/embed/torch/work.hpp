/* PyTorch's handle on one operation, with its future. */
#pragma once

#include "progress.hpp"

#include <torch/csrc/distributed/c10d/Work.hpp>

#include <string>

namespace strata_torch {

using Tensors = std::vector<at::Tensor>;

/* What a work knows of its group, which it may outlive. */
struct Owner {
    int rank;
    std::string numbering; /* for errors, where the group's ranks are not the job's */
    std::function<void(const std::string &reason)> abort;
};

struct Operation {
    c10d::OpType type;
    const char *title; /* for the profiler: "strata:" and the name */
    Tensors inputs = {};
    std::vector<Tensors> results = {};
    std::string peer = {}; /* of a send or receive, such as " to rank 3" */
};

class Work final : public c10d::Work {
public:
    Work(std::shared_ptr<const Owner> owner, Operation operation, uint64_t number, Seconds timeout);

    /* Whoever carries out the operation calls one of these, once. */
    void succeed(int source = -1);
    void fail(const std::string &reason);

    bool done() const { return done_; }
    bool has_future() const { return has_future_; }
    Seconds timeout() const { return timeout_; }

    bool isCompleted() override;
    bool wait(std::chrono::milliseconds timeout = kNoTimeout) override;
    void abort() override;
    int sourceRank() const override { return source_; }
    Tensors result() override;
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override;
    uint64_t getSequencenumber() const override { return number_; }
    std::chrono::milliseconds getTimeout() const override;

private:
    std::string name() const;
    std::exception_ptr error(const std::string &reason) const;
    void complete(std::exception_ptr error);
    void complete_future();
    void await(std::chrono::milliseconds timeout);

    const std::shared_ptr<const Owner> owner_;
    const Operation operation_;
    const uint64_t number_;
    const Seconds timeout_;
    std::atomic<int> source_ = -1;
    std::atomic<bool> done_ = false, has_future_ = false, future_claimed_ = false;
    c10::intrusive_ptr<c10::ivalue::Future> future_; /* made on demand, before has_future_ is set */
};

/* PyTorch's 0 is no limit. */
inline Seconds limit_of(std::chrono::milliseconds timeout)
{
    return timeout.count() > 0 ? Seconds(timeout) : forever;
}

/* Without the C++ stack that PyTorch's errors carry. */
inline std::string message_of(const std::exception &error)
{
    const auto *torch_error = dynamic_cast<const c10::Error *>(&error);
    return torch_error ? torch_error->what_without_backtrace() : error.what();
}

} // namespace strata_torch
