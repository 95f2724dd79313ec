#include "group.hpp"

#include <c10/util/ScopeExit.h>

#include <cstdio>

namespace strata_torch {
namespace {

struct Registry {
    std::mutex mutex;
    std::vector<std::weak_ptr<Group>> groups;
};

/* Never freed, as it is read while the process exits. */
Registry &registry()
{
    static auto *only = new Registry;
    return *only;
}

std::string explain_collective(strata_status status)
{
    const char *preface = status == STRATA_ERR_TIMEOUT ? "the timeout ran out: " : "";
    return c10::str(preface, strata_last_error());
}

std::string numbering_of(const std::vector<uint64_t> &global_ranks)
{
    for (size_t rank = 0; rank < global_ranks.size(); rank++)
        if (global_ranks[rank] != rank)
            return c10::str(" (ranks are counted within the group, whose global ranks are ",
                            c10::Join(", ", global_ranks), ")");
    return "";
}

} // namespace

Group::Group(std::shared_ptr<World> world, std::vector<int> members, int rank)
    : world_(std::move(world)), members_(std::move(members)), tag_(world_->next_tag(members_)),
      queue_(std::make_shared<Queue>(world_->derive(members_, tag_), explain_collective)),
      mailbox_(rank, static_cast<int>(members_.size()),
               [this, &world = *world_](int sender, int receiver) {
                   return world.derive({members_[sender], members_[receiver]}, tag_ + 1, true);
               })
{
}

std::shared_ptr<Group> Group::make(std::shared_ptr<World> world, std::vector<int> members, int rank,
                                   const std::vector<uint64_t> &global_ranks)
{
    std::shared_ptr<Group> group(new Group(std::move(world), std::move(members), rank));
    auto abort = [weak = std::weak_ptr(group)](const std::string &reason) {
        if (auto alive = weak.lock())
            alive->abort(reason);
    };
    group->owner_ = std::make_shared<Owner>(Owner{rank, numbering_of(global_ranks), abort});
    std::lock_guard lock(registry().mutex);
    std::erase_if(registry().groups, [](const auto &other) { return other.expired(); });
    registry().groups.push_back(group);
    return group;
}

std::vector<std::shared_ptr<Group>> Group::all()
{
    std::vector<std::shared_ptr<Group>> groups;
    std::lock_guard lock(registry().mutex);
    for (const auto &weak : registry().groups)
        if (auto group = weak.lock())
            groups.push_back(group);
    return groups;
}

std::shared_ptr<Group> Group::subgroup(const std::vector<int> &ranks, int rank,
                                       const std::vector<uint64_t> &global_ranks)
{
    std::vector<int> members;
    members.reserve(ranks.size());
    for (int member : ranks)
        members.push_back(members_.at(member));
    std::lock_guard lock(mutex_);
    TORCH_CHECK(world_ && !inherited(),
                "strata: the parent group has been destroyed, or is another process's");
    return make(world_, std::move(members), rank, global_ranks);
}

c10::intrusive_ptr<Work> Group::work_for(Operation operation, Seconds timeout)
{
    TORCH_CHECK(!inherited(), "strata: a child of fork cannot use its parent's process group");
    return c10::make_intrusive<Work>(owner_, std::move(operation), ++operations_, timeout);
}

c10::intrusive_ptr<Work> Group::collective(Operation operation, Steps steps, Seconds timeout)
{
    auto work = work_for(std::move(operation), timeout);
    queue_->submit(std::move(steps), work, timeout);
    return work;
}

c10::intrusive_ptr<Work> Group::send(const at::Tensor &tensor, int peer, int64_t tag,
                                     Seconds timeout)
{
    auto work = work_for({c10d::OpType::SEND,
                          "strata:send",
                          {tensor},
                          {{tensor}},
                          " to rank " + std::to_string(peer)},
                         timeout);
    mailbox_.send(tensor, peer, tag, work);
    return work;
}

c10::intrusive_ptr<Work> Group::receive(const at::Tensor &tensor, int peer, int64_t tag,
                                        Seconds timeout)
{
    Operation operation{c10d::OpType::RECVANYSOURCE, "strata:recvAnySource", {tensor}, {{tensor}}};
    if (peer != Mailbox::any_source) {
        operation.type = c10d::OpType::RECV;
        operation.title = "strata:recv";
        operation.peer = " from rank " + std::to_string(peer);
    }
    auto work = work_for(std::move(operation), timeout);
    mailbox_.receive(tensor, peer, tag, work);
    return work;
}

void Group::abort(const std::string &reason)
{
    if (inherited())
        return;
    queue_->abort(reason);
    mailbox_.abort(reason);
}

void Group::close()
{
    if (inherited())
        return;
    std::unique_lock lock(mutex_);
    std::shared_ptr<World> world = std::move(world_);
    lock.unlock();
    if (!world)
        return;
    {
        auto free_teams = c10::make_scope_exit([&] {
            queue_->close();
            mailbox_.close();
            if (queue_->failed())
                world->note_failure();
        });
        Progress::get().wait([this] { return queue_->idle(); });
    }
    if (world.use_count() == 1)
        world->linger();
}

void Group::close_quietly() noexcept
{
    try {
        without_gil([this] { close(); });
    } catch (const std::exception &error) {
        std::fprintf(stderr, "strata: while a process group was freed: %s\n", error.what());
    }
}

} // namespace strata_torch
