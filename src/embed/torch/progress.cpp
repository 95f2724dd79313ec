#include "progress.hpp"

#include "interpreter.hpp"

#include <c10/util/ScopeExit.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <pthread.h>
#include <thread>
#include <utility>

namespace strata_torch {
namespace {

using namespace std::chrono_literals;

/* A waiter spins at first: on a busy core, a yield costs it a whole time slice. */
constexpr Seconds waiter_spin = 30us;
/* A thread yields for this long after the last movement, and then naps between polls. One in the
 * background soon leaves the core to the program. */
constexpr Seconds waiter_patience = 20ms, background_patience = 200us;
constexpr Seconds longest_nap = 1ms, signal_interval = 50ms;
/* Threads beyond the first are made only while callbacks occupy the others. */
constexpr int most_threads = 16;

} // namespace

Progress &Progress::get()
{
    /* Never freed, as its threads outlive the process's destructors. */
    static Progress *current = [] {
        pthread_atfork(nullptr, nullptr, [] { current = new Progress; });
        return new Progress;
    }();
    return *current;
}

void Progress::add(std::shared_ptr<Pollable> source)
{
    std::lock_guard lock(mutex_);
    if (std::find(sources_.begin(), sources_.end(), source) == sources_.end())
        sources_.push_back(std::move(source));
}

bool Progress::poll()
{
    std::unique_lock lock(mutex_);
    c10::SmallVector<std::shared_ptr<Pollable>, 8> sources(sources_.begin(), sources_.end());
    std::erase_if(sources_, [](const auto &source) { return source->idle(); });
    lock.unlock();
    bool moved = false;
    for (const auto &source : sources)
        moved |= source->advance();
    return moved;
}

bool Progress::wait(const std::function<bool()> &done, Seconds limit)
{
    waiters_++;
    auto leave = c10::make_scope_exit([this] { waiters_--; });
    const auto start = Clock::now();
    for (auto moved_at = start, signals_at = start; !done();) {
        bool moved = poll();
        if (done())
            break;
        auto now = Clock::now();
        if (now - start >= limit)
            return false;
        if (now - signals_at >= signal_interval) {
            handle_signals();
            signals_at = now;
        }
        if (moved)
            moved_at = now;
        if (now - moved_at < waiter_spin)
            continue;
        if (now - moved_at < waiter_patience)
            std::this_thread::yield();
        else
            std::this_thread::sleep_for(std::min<Seconds>((now - moved_at) / 100, longest_nap));
    }
    return true;
}

void Progress::continue_in_background()
{
    std::lock_guard lock(mutex_);
    recruit();
}

void Progress::run_in_background(std::function<void()> callback)
{
    std::lock_guard lock(mutex_);
    callbacks_.push_back(std::move(callback));
    recruit();
}

void Progress::stop_background()
{
    std::unique_lock lock(mutex_);
    /* A callback may be waiting for the poller. */
    resting_.wait(lock, [this] {
        return callbacks_.empty() && idle_threads_ + int{has_poller_} == threads_;
    });
    stopped_ = true;
    napping_.notify_one();
    resting_.wait(lock, [this] { return idle_threads_ == threads_; });
}

/* ---- The background threads; mutex_ is held unless they let it go ---- */

bool Progress::needs_thread() const
{
    return !stopped_ && (!callbacks_.empty() || (!has_poller_ && !sources_.empty()));
}

void Progress::recruit()
{
    if (has_poller_) {
        napping_.notify_one();
    } else if (needs_thread() && idle_threads_ > 0) {
        hiring_.notify_one();
    } else if (needs_thread() && threads_ < most_threads) {
        std::thread(&Progress::serve, this).detach();
        threads_++;
        idle_threads_++;
    }
}

void Progress::serve()
{
    pthread_setname_np(pthread_self(), "strata_torch");
    for (std::unique_lock lock(mutex_);; idle_threads_++) {
        resting_.notify_all();
        hiring_.wait(lock, [this] { return needs_thread(); });
        idle_threads_--;
        if (callbacks_.empty()) {
            poll_in_background(lock);
            continue;
        }
        auto callback = std::exchange(callbacks_.front(), nullptr);
        callbacks_.pop_front();
        recruit();
        lock.unlock();
        std::exchange(callback, nullptr)(); /* freeing its tensors may take the GIL */
        lock.lock();
    }
}

void Progress::poll_in_background(std::unique_lock<std::mutex> &lock)
{
    has_poller_ = true;
    for (auto moved_at = Clock::now(); !stopped_ && callbacks_.empty() && !sources_.empty();) {
        lock.unlock();
        bool moved = poll();
        auto now = Clock::now();
        moved_at = moved ? now : moved_at;
        bool alone = waiters_ == 0;
        bool eager = alone && now - moved_at < background_patience;
        if (eager && !moved)
            std::this_thread::yield();
        lock.lock();
        if (eager || !callbacks_.empty())
            continue;
        Seconds nap = alone ? std::min<Seconds>((now - moved_at) / 8, longest_nap) : longest_nap;
        if (napping_.wait_for(lock, nap) == std::cv_status::no_timeout)
            moved_at = Clock::now();
    }
    has_poller_ = false;
}

} // namespace strata_torch
