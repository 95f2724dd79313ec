/* A Strata world, which a process group shares with the groups made from it. */
#pragma once

#include "queue.hpp"

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <map>
#include <unistd.h>

namespace strata_torch {

class World {
public:
    /* Collective over the `size` ranks that share the store. */
    World(const c10::intrusive_ptr<c10d::Store> &store, int rank, int size, Seconds timeout);
    World(const World &) = delete;
    ~World();

    /* A tag on which `members` agree without talking, as they make their groups in one order. The
     * tag after it is free too. */
    uint64_t next_tag(const std::vector<int> &members);

    /* This is local. A quiet team does not warn of long waits. */
    strata_team *derive(const std::vector<int> &members, uint64_t tag, bool quiet = false);

    /* Between nodes, waits until no rank needs this one's connections any more. */
    void linger();

    /* After a failure the others may never come, so linger does not wait. */
    void note_failure() { failed_ = true; }

    /* A child of fork has a copy of the world, and must leave it alone. */
    bool inherited() const { return getpid() != process_; }

private:
    const pid_t process_ = getpid();
    const Seconds timeout_;
    strata_team *team_ = nullptr;
    std::atomic<bool> failed_ = false;
    bool all_leaving_ = false;
    std::mutex mutex_;
    std::map<std::vector<int>, uint64_t> groups_made_;
};

std::vector<int> all_ranks(int size);

} // namespace strata_torch
