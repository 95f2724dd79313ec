/* Who moves the process's operations along. A thread that waits does it itself, so a blocking call
 * never changes threads. Otherwise a background thread does. */
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

namespace strata_torch {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
constexpr Seconds forever{std::numeric_limits<double>::infinity()};

class Pollable {
public:
    virtual ~Pollable() = default;
    /* Does what can be done without waiting, and says whether anything moved. Any thread calls. */
    virtual bool advance() = 0;
    virtual bool idle() const = 0;
};

class Progress {
public:
    /* A child of fork gets a new one. */
    static Progress &get();

    /* From now until it is idle, whoever polls advances `source`. */
    void add(std::shared_ptr<Pollable> source);

    /* Polls on this thread until `done`, and gives false if `limit` passes first. It throws what a
     * Python signal handler raises. */
    bool wait(const std::function<bool()> &done, Seconds limit = forever);

    /* Has a background thread poll until all is idle. */
    void continue_in_background();

    /* Runs `callback` on a background thread. It may wait for another operation, as the callbacks
     * of futures do, because another thread takes over the polling. */
    void run_in_background(std::function<void()> callback);

    /* Sends the background threads to sleep for good: a Python that is exiting cannot have them. */
    void stop_background();

private:
    bool poll();
    bool needs_thread() const;
    void recruit();
    void serve();
    void poll_in_background(std::unique_lock<std::mutex> &lock);

    std::mutex mutex_;
    std::condition_variable hiring_, napping_, resting_;
    std::vector<std::shared_ptr<Pollable>> sources_;
    std::deque<std::function<void()>> callbacks_;
    int threads_ = 0, idle_threads_ = 0;
    bool has_poller_ = false, stopped_ = false;
    std::atomic<int> waiters_ = 0;
};

} // namespace strata_torch
