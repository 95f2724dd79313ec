#include "backend.hpp"

#include "arguments.hpp"

#include <algorithm>

namespace strata_torch {
namespace {

c10::intrusive_ptr<Work> in_background(c10::intrusive_ptr<Work> work)
{
    if (!work->done())
        Progress::get().continue_in_background();
    return work;
}

void check_message(const Check &check, const Tensors &tensors, int tag)
{
    c10d::assertSingleElement(check, tensors);
    if (tag < 0)
        check("the tag must not be negative");
}

void check_peer(const Check &check, int peer, const Backend &backend)
{
    if (peer < 0 || peer >= backend.getSize() || peer == backend.getRank())
        check(c10::str("rank ", peer, " is not another rank of this group of ", backend.getSize()));
}

} // namespace

/* ---- The group's life ---- */

Backend::Backend(std::shared_ptr<Group> group, int rank, int size, Settings options)
    : c10d::Backend(rank, size), group_(std::move(group)), options_(std::move(options))
{
    init();
}

Backend::~Backend() { group_->close_quietly(); }

c10::intrusive_ptr<c10d::Backend> Backend::start(const Store &store, int rank, int size,
                                                 const Settings &options)
{
    TORCH_CHECK(rank >= 0 && rank < size, "strata: there is no rank ", rank, " among ", size);
    auto world = std::make_shared<World>(store, rank, size, limit_of(options->timeout));
    auto group = Group::make(world, all_ranks(size), rank, options->global_ranks_in_group);
    return c10::make_intrusive<Backend>(group, rank, size, options);
}

c10::intrusive_ptr<c10d::Backend>
Backend::split(const Store & /*store*/, const std::vector<int> &ranks, const Settings &options)
{
    auto own = std::find(ranks.begin(), ranks.end(), rank_);
    if (own == ranks.end())
        return nullptr;
    auto rank = static_cast<int>(own - ranks.begin());
    auto child = c10::make_intrusive<Options>("strata", options->timeout);
    const auto &known = options_->global_ranks_in_group;
    for (int member : ranks)
        child->global_ranks_in_group.push_back(known.empty() ? member : known.at(member));
    auto group = group_->subgroup(ranks, rank, child->global_ranks_in_group);
    return c10::make_intrusive<Backend>(group, rank, static_cast<int>(ranks.size()), child);
}

c10::intrusive_ptr<c10d::Backend> Backend::merge(const Store &store, const Settings &options,
                                                 const int &rank, const int &size)
{
    return start(store, rank, size, c10::make_intrusive<Options>("strata", options->timeout));
}

c10d::ErrorType Backend::getError()
{
    return group_->failed() ? c10d::ErrorType::COMM_ERROR : c10d::ErrorType::SUCCESS;
}

void Backend::abort() { group_->abort(c10::str("rank ", rank_, " aborted the process group")); }

/* ---- Starting an operation ---- */

Seconds Backend::limit(std::chrono::milliseconds timeout) const
{
    return limit_of(timeout == c10d::kUnsetTimeout ? options_->timeout : timeout);
}

Backend::Handle Backend::launch(Operation operation, Steps steps, Manner manner)
{
    auto work = group_->collective(std::move(operation), std::move(steps), limit(manner.timeout));
    if (!manner.async)
        work->wait();
    return in_background(std::move(work));
}

Backend::Handle Backend::launch(Operation operation, Transfer transfer, Manner manner)
{
    std::vector<Transfer> transfers;
    transfers.push_back(std::move(transfer));
    return launch(std::move(operation), dense_steps(std::move(transfers), rank_), manner);
}

/* ---- Messages ---- */

Backend::Handle Backend::send(Tensors &tensors, int destination, int tag)
{
    Check check("send");
    check_message(check, tensors, tag);
    check_peer(check, destination, *this);
    check.readable(tensors);
    return in_background(group_->send(tensors[0], destination, tag, limit()));
}

Backend::Handle Backend::recv(Tensors &tensors, int source, int tag)
{
    Check check("recv");
    check_message(check, tensors, tag);
    check_peer(check, source, *this);
    check.writable(tensors);
    return in_background(group_->receive(tensors[0], source, tag, limit()));
}

Backend::Handle Backend::recvAnysource(Tensors &tensors, int tag)
{
    Check check("recv");
    check_message(check, tensors, tag);
    if (size_ == 1)
        check("this group has no other rank");
    check.writable(tensors);
    return in_background(group_->receive(tensors[0], Mailbox::any_source, tag, limit()));
}

std::vector<int> Backend::absent_from_barrier(int64_t tag, Seconds timeout)
{
    std::vector<c10::intrusive_ptr<Work>> arrivals;
    for (int rank = 1; rank < size_; rank++)
        arrivals.push_back(group_->receive(at::empty({0}), rank, tag, timeout));
    auto all_done = [&] {
        return std::all_of(arrivals.begin(), arrivals.end(), std::mem_fn(&Work::done));
    };
    Progress::get().wait(all_done, timeout);
    std::vector<int> absent;
    for (int rank = 1; rank < size_; rank++)
        if (!arrivals[rank - 1]->done() || !arrivals[rank - 1]->isSuccess())
            absent.push_back(rank);
    return absent;
}

/* Every rank reports to rank 0, which answers with the first that did not, or 0. Programs look for
 * Gloo's words in these errors. */
void Backend::monitoredBarrier(const c10d::BarrierOptions &options, bool name_all)
{
    int64_t tag = -++monitored_barriers_;
    auto timeout = options.timeout == c10d::kUnsetTimeout ? options_->timeout : options.timeout;
    if (rank_ == 0) {
        TORCH_CHECK_WITH(DistBackendError, timeout.count() > 0 || size_ == 1,
                         "strata: Rank 0 timed out in monitoredBarrier, which was given no time");
        std::vector<int> absent = absent_from_barrier(tag, timeout);
        at::Tensor answer = at::tensor(absent.empty() ? 0 : absent[0], at::kInt);
        for (int rank = 1; rank < size_; rank++) {
            auto sent = in_background(group_->send(answer, rank, tag, limit()));
            if (!std::binary_search(absent.begin(), absent.end(), rank))
                sent->wait();
        }
        TORCH_CHECK_WITH(DistBackendError, absent.empty(), "strata: ",
                         name_all ? "Ranks " + c10::Join(", ", absent)
                                  : c10::str("Rank ", absent[0]),
                         " failed to pass monitoredBarrier in ", timeout.count(), " ms");
        return;
    }
    at::Tensor answer = at::zeros({1}, at::kInt);
    group_->send(at::empty({0}), 0, tag, limit() + timeout)->wait();
    group_->receive(answer, 0, tag, limit() + timeout)->wait();
    TORCH_CHECK_WITH(DistBackendError, answer.item<int>() == 0, "strata: Rank ", rank_,
                     " successfully reached monitoredBarrier, but received errors while waiting ",
                     "for send/recv from rank 0: rank ", answer.item<int>(), " came too late");
}

} // namespace strata_torch
