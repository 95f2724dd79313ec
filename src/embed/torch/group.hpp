/* A process group: a queue for its collectives, a mailbox for its messages, and their end. */
#pragma once

#include "mailbox.hpp"
#include "world.hpp"

namespace strata_torch {

class Group {
public:
    /* `members` are ranks of the world. `global_ranks` are PyTorch's numbers for them. */
    static std::shared_ptr<Group> make(std::shared_ptr<World> world, std::vector<int> members,
                                       int rank, const std::vector<uint64_t> &global_ranks);

    /* The group of the listed ranks of this one, in which this process has `rank`. */
    std::shared_ptr<Group> subgroup(const std::vector<int> &ranks, int rank,
                                    const std::vector<uint64_t> &global_ranks);

    /* Each starts an operation. Unless somebody waits for it, it needs continue_in_background. */
    c10::intrusive_ptr<Work> collective(Operation operation, Steps steps, Seconds timeout);
    c10::intrusive_ptr<Work> send(const at::Tensor &tensor, int peer, int64_t tag, Seconds timeout);
    c10::intrusive_ptr<Work> receive(const at::Tensor &tensor, int peer, int64_t tag,
                                     Seconds timeout);

    uint64_t operations() const { return operations_; }
    bool failed() const { return queue_->failed(); }

    void abort(const std::string &reason);

    /* Completes the collectives, and frees the teams. The last of a world's groups ends it. */
    void close();
    /* For where no exception may go, and the GIL may be held. */
    void close_quietly() noexcept;

    /* Those of this process that are still open. */
    static std::vector<std::shared_ptr<Group>> all();

private:
    Group(std::shared_ptr<World> world, std::vector<int> members, int rank);
    c10::intrusive_ptr<Work> work_for(Operation operation, Seconds timeout);
    bool inherited() const { return &Progress::get() != progress_; }

    const Progress *const progress_ = &Progress::get();
    std::mutex mutex_; /* for world_ */
    std::shared_ptr<World> world_;
    const std::vector<int> members_;
    const uint64_t tag_;
    const std::shared_ptr<Queue> queue_;
    Mailbox mailbox_;
    std::shared_ptr<const Owner> owner_;
    std::atomic<uint64_t> operations_ = 0;
};

} // namespace strata_torch
