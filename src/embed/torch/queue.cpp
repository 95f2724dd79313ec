#include "queue.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <thread>

namespace strata_torch {

void Queue::submit(Steps steps, c10::intrusive_ptr<Work> work, Seconds timeout)
{
    {
        std::lock_guard lock(mutex_);
        TORCH_CHECK(team_, "strata: the process group has been destroyed");
        jobs_.push_back({std::move(steps), std::move(work), timeout});
        pending_++;
    }
    advance();
    if (!idle())
        Progress::get().add(shared_from_this());
}

void Queue::abort(const std::string &reason)
{
    std::lock_guard lock(mutex_);
    failed_ = true;
    if (team_)
        strata_team_abort(team_, reason.c_str());
}

void Queue::close()
{
    for (;;) {
        if (std::scoped_lock lock(driver_, mutex_); idle()) {
            strata_team_free(std::exchange(team_, nullptr));
            return;
        }
        abort("the process group was destroyed");
        advance();
        std::this_thread::yield();
    }
}

Queue::Job *Queue::first()
{
    std::lock_guard lock(mutex_);
    return jobs_.empty() ? nullptr : &jobs_.front();
}

/* Freeing a job's tensors may take the GIL, so that happens after the lock is let go. */
void Queue::remove_first()
{
    std::optional<Job> finished;
    std::lock_guard lock(mutex_);
    finished.emplace(std::move(jobs_.front()));
    jobs_.pop_front();
    pending_--;
}

/* Gives true at the job's end, and throws if it fails. */
bool Queue::run(Job &job)
{
    for (strata_status status = STRATA_OK;;) {
        bool done = true;
        if (request_)
            status = strata_test(request_, &done);
        if (!done)
            return false;
        std::exception_ptr error;
        if (status != STRATA_OK)
            error = std::make_exception_ptr(std::runtime_error(explain_(status)));
        strata_request_free(std::exchange(request_, nullptr));
        const strata_call *call = job.steps.next(error);
        if (!call)
            return true;
        strata_team_set_timeout(team_, job.timeout == forever ? 0 : job.timeout.count());
        status = strata_post(team_, call, &request_);
        moved_at_ = Clock::now();
    }
}

bool Queue::advance()
{
    std::unique_lock driving(driver_, std::try_to_lock);
    if (!driving || idle())
        return false;
    bool moved = false;
    for (Job *job; (job = first()); remove_first(), moved = true) {
        try {
            if (!run(*job))
                break;
            if (job->work)
                job->work->succeed();
        } catch (const std::exception &error) {
            /* If the fault is this rank's own, the others are still waiting for its call. */
            std::string reason = message_of(error);
            abort(reason);
            if (job->work)
                job->work->fail(reason);
        }
    }
    uint64_t count = strata_progress_count(team_);
    moved |= std::exchange(progress_count_, count) != count;
    watch_stall(moved);
    return moved;
}

/* A thread that waits for a future, as DistributedDataParallel does, sleeps inside PyTorch. Only
 * the future's failure can wake it for Ctrl-C. */
void Queue::watch_stall(bool moved)
{
    constexpr Seconds listen_after(0.05);
    auto has_future = [this] {
        std::lock_guard lock(mutex_);
        return std::any_of(jobs_.begin(), jobs_.end(),
                           [](const Job &job) { return job.work && job.work->has_future(); });
    };
    if (moved) {
        moved_at_ = Clock::now();
        listener_.reset();
    } else if (listener_ && listener_->heard()) {
        abort("it was interrupted");
    } else if (!listener_ && Clock::now() - moved_at_ >= listen_after && has_future()) {
        listener_ = InterruptListener::get();
    }
}

} // namespace strata_torch
