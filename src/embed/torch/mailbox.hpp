/* Send and receive, out of broadcasts. Each sender has a channel to each receiver: a team of the
 * two, derived when it is first used. A message is a header and then the data. The receiver reads a
 * channel only while a receive could match it, and keeps what comes with other tags. */
#pragma once

#include "buffer.hpp"
#include "queue.hpp"

#include <list>
#include <map>
#include <optional>
#include <set>

namespace strata_torch {

class Mailbox {
public:
    static constexpr int any_source = -1;

    /* Makes the team whose rank 0 is `sender` and whose rank 1 is `receiver`. */
    using Connect = std::function<strata_team *(int sender, int receiver)>;

    Mailbox(int rank, int size, Connect connect);

    void send(const at::Tensor &tensor, int destination, int64_t tag,
              c10::intrusive_ptr<Work> work);
    void receive(const at::Tensor &tensor, int source, int64_t tag, c10::intrusive_ptr<Work> work);

    /* As a queue's, for all channels, those not yet made among them. */
    void abort(const std::string &reason);
    void close();

private:
    struct Header {
        int64_t tag;
        uint64_t bytes;
    };
    struct Receive {
        at::Tensor tensor;
        int source;
        int64_t tag;
        c10::intrusive_ptr<Work> work;
        bool matches(int sender, int64_t sent_tag) const;
    };
    struct Message {
        int source;
        int64_t tag;
        Buffer data;
    };

    std::shared_ptr<Queue> channel(int sender, int receiver);
    std::string explain(strata_status status, int peer);
    std::vector<std::shared_ptr<Queue>> channels();
    static Steps write(at::Tensor tensor, int64_t tag);
    Steps read(int source);
    bool keep_reading(int source);
    std::optional<Receive> take_receive(int source, const Header &header);
    void arrive(Message message);
    void fail_receives(int source, const std::string &reason);
    static void deliver(const Message &message, const Receive &receive);

    const int rank_, size_;
    const Connect connect_;
    std::mutex mutex_; /* never held while a channel advances or a tensor is freed */
    std::map<std::pair<int, int>, std::shared_ptr<Queue>> channels_;
    std::set<int> reading_;
    std::list<Receive> posted_;
    std::list<Message> unexpected_;
    std::optional<std::string> aborted_;
    bool closed_ = false;
};

} // namespace strata_torch
