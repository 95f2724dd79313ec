/* A team, and the operations that wait their turn on it. */
#pragma once

#include "interpreter.hpp"
#include "steps.hpp"
#include "work.hpp"

namespace strata_torch {

class Queue final : public Pollable, public std::enable_shared_from_this<Queue> {
public:
    /* Puts into words the failure that Strata has just reported. */
    using Explain = std::function<std::string(strata_status)>;

    /* It takes over the team. */
    Queue(strata_team *team, Explain explain) : team_(team), explain_(std::move(explain)) {}

    /* Starts `steps` after those before them. `work`, unless null, is told how they end. */
    void submit(Steps steps, c10::intrusive_ptr<Work> work, Seconds timeout = forever);

    /* Fails the running operation and all later ones, here and on the ranks that wait for them. */
    void abort(const std::string &reason);

    /* Aborts what is left, and frees the team. It must come before the world's end. */
    void close();

    bool advance() override;
    bool idle() const override { return pending_ == 0; }
    bool failed() const { return failed_; }

private:
    struct Job {
        Steps steps;
        c10::intrusive_ptr<Work> work;
        Seconds timeout;
    };

    Job *first();
    void remove_first();
    bool run(Job &job);
    void watch_stall(bool moved);

    std::mutex mutex_; /* for jobs_ and team_; never held for long */
    std::deque<Job> jobs_;
    strata_team *team_;
    const Explain explain_;
    std::atomic<size_t> pending_ = 0;
    std::atomic<bool> failed_ = false;

    std::mutex driver_; /* held by the one thread that makes calls, which owns all below */
    strata_request *request_ = nullptr;
    uint64_t progress_count_ = 0;
    Clock::time_point moved_at_;
    std::shared_ptr<InterruptListener> listener_;
};

} // namespace strata_torch
