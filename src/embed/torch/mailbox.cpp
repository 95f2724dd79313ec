#include "mailbox.hpp"

#include <algorithm>

namespace strata_torch {
namespace {

strata_call from_sender(void *data, size_t bytes)
{
    strata_call call = call_of(STRATA_BROADCAST, STRATA_BYTE, bytes);
    call.out = data;
    return call;
}

/* Removes and gives the first element that is `wanted`. */
template <typename T, typename Predicate>
std::optional<T> take_first(std::list<T> &list, Predicate wanted)
{
    auto found = std::find_if(list.begin(), list.end(), wanted);
    if (found == list.end())
        return std::nullopt;
    std::optional<T> taken(std::move(*found));
    list.erase(found);
    return taken;
}

} // namespace

Mailbox::Mailbox(int rank, int size, Connect connect)
    : rank_(rank), size_(size), connect_(std::move(connect))
{
}

/* ---- Channels ---- */

std::shared_ptr<Queue> Mailbox::channel(int sender, int receiver)
{
    std::lock_guard lock(mutex_);
    TORCH_CHECK(!closed_, "strata: the process group has been destroyed");
    if (auto found = channels_.find({sender, receiver}); found != channels_.end())
        return found->second;
    int peer = sender == rank_ ? receiver : sender;
    auto made = std::make_shared<Queue>(
        connect_(sender, receiver), [this, peer](auto status) { return explain(status, peer); });
    if (aborted_)
        made->abort(*aborted_);
    return channels_[{sender, receiver}] = made;
}

/* Strata's own sentence would call the two ranks 0 and 1. */
std::string Mailbox::explain(strata_status status, int peer)
{
    std::lock_guard lock(mutex_);
    if (aborted_)
        return *aborted_;
    if (status == STRATA_ERR_PEER_DIED)
        return c10::str("rank ", peer, " has died");
    if (status == STRATA_ERR_MISMATCH || status == STRATA_ERR_ABORTED)
        return c10::str("rank ", peer, " has destroyed or aborted the process group");
    return strata_last_error();
}

std::vector<std::shared_ptr<Queue>> Mailbox::channels()
{
    std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Queue>> all;
    for (const auto &[ends, queue] : channels_)
        all.push_back(queue);
    return all;
}

void Mailbox::abort(const std::string &reason)
{
    if (std::lock_guard lock(mutex_); !aborted_)
        aborted_ = reason;
    for (const auto &queue : channels())
        queue->abort(reason);
}

void Mailbox::close()
{
    {
        std::lock_guard lock(mutex_);
        closed_ = true;
        aborted_ = aborted_.value_or("the process group was destroyed");
    }
    for (const auto &queue : channels())
        queue->close();
}

/* ---- Sending ---- */

Steps Mailbox::write(at::Tensor tensor, int64_t tag)
{
    Buffer data = Buffer::holding(tensor);
    Header header{tag, data.bytes()};
    co_yield from_sender(&header, sizeof header);
    co_yield from_sender(data.data(), data.bytes());
}

void Mailbox::send(const at::Tensor &tensor, int destination, int64_t tag,
                   c10::intrusive_ptr<Work> work)
{
    channel(rank_, destination)->submit(write(tensor, tag), std::move(work));
}

/* ---- Receiving ---- */

bool Mailbox::Receive::matches(int sender, int64_t sent_tag) const
{
    return (source == sender || source == any_source) && tag == sent_tag;
}

void Mailbox::receive(const at::Tensor &tensor, int source, int64_t tag,
                      c10::intrusive_ptr<Work> work)
{
    std::map<int, std::shared_ptr<Queue>> unread;
    for (int sender = std::max(source, 0); sender < (source < 0 ? size_ : source + 1); sender++)
        if (sender != rank_)
            unread[sender] = channel(sender, rank_);

    Receive receive{tensor, source, tag, std::move(work)};
    std::unique_lock lock(mutex_);
    auto message = take_first(unexpected_, [&](const Message &waiting) {
        return receive.matches(waiting.source, waiting.tag);
    });
    if (message) {
        lock.unlock();
        deliver(*message, receive);
        return;
    }
    posted_.push_back(std::move(receive));
    std::erase_if(unread,
                  [this](const auto &entry) { return !reading_.insert(entry.first).second; });
    lock.unlock();
    for (const auto &[sender, queue] : unread)
        queue->submit(read(sender), nullptr);
}

Steps Mailbox::read(int source)
{
    std::optional<Receive> receive;
    try {
        while (keep_reading(source)) {
            Header header{};
            co_yield from_sender(&header, sizeof header);
            receive = take_receive(source, header);
            Buffer data = receive ? Buffer::room_for(receive->tensor) : Buffer(header.bytes);
            co_yield from_sender(data.data(), data.bytes());
            Message message{source, header.tag, std::move(data)};
            if (receive)
                deliver(message, *std::exchange(receive, std::nullopt));
            else
                arrive(std::move(message));
        }
    } catch (const std::exception &error) {
        if (receive)
            receive->work->fail(message_of(error));
        fail_receives(source, message_of(error));
        throw;
    }
}

bool Mailbox::keep_reading(int source)
{
    std::lock_guard lock(mutex_);
    bool wanted = std::any_of(posted_.begin(), posted_.end(), [&](const Receive &receive) {
        return receive.matches(source, receive.tag);
    });
    if (!wanted)
        reading_.erase(source);
    return wanted;
}

/* The receive that the data can go straight to, if one is posted and is of the right size. */
std::optional<Mailbox::Receive> Mailbox::take_receive(int source, const Header &header)
{
    std::lock_guard lock(mutex_);
    auto matches = [&](const Receive &receive) { return receive.matches(source, header.tag); };
    auto first = std::find_if(posted_.begin(), posted_.end(), matches);
    if (first == posted_.end() || first->tensor.nbytes() != header.bytes)
        return std::nullopt;
    return take_first(posted_, matches);
}

void Mailbox::arrive(Message message)
{
    std::unique_lock lock(mutex_);
    auto receive = take_first(posted_, [&](const Receive &posted) {
        return posted.matches(message.source, message.tag);
    });
    if (!receive) {
        unexpected_.push_back(std::move(message));
        return;
    }
    lock.unlock();
    deliver(message, *receive);
}

void Mailbox::deliver(const Message &message, const Receive &receive)
{
    if (message.data.bytes() != receive.tensor.nbytes()) {
        receive.work->fail(c10::str("mismatch: rank ", message.source, " sent ",
                                    message.data.bytes(), " bytes with tag ", message.tag,
                                    ", but the tensor has ", receive.tensor.nbytes()));
        return;
    }
    message.data.unpack(receive.tensor);
    receive.work->succeed(message.source);
}

/* A receive from any source fails with the last of them, as the others may just have finished. */
void Mailbox::fail_receives(int source, const std::string &reason)
{
    auto hopeless = [&](const Receive &receive) {
        return receive.source == source || (receive.source == any_source && reading_.empty());
    };
    std::vector<Receive> failed;
    {
        std::lock_guard lock(mutex_);
        reading_.erase(source);
        while (auto receive = take_first(posted_, hopeless))
            failed.push_back(std::move(*receive));
    }
    for (const Receive &receive : failed)
        receive.work->fail(reason);
}

} // namespace strata_torch
