#include "work.hpp"

#include <cstring>

namespace strata_torch {

Work::Work(std::shared_ptr<const Owner> owner, Operation operation, uint64_t number,
           Seconds timeout)
    : c10d::Work(owner->rank, operation.type, operation.title, operation.inputs),
      owner_(std::move(owner)), operation_(std::move(operation)), number_(number), timeout_(timeout)
{
}

std::string Work::name() const { return std::strchr(operation_.title, ':') + 1 + operation_.peer; }

std::exception_ptr Work::error(const std::string &reason) const
{
    auto text = c10::str("strata: ", name(), " failed on rank ", rank_, ": ", reason);
    return std::make_exception_ptr(c10::DistBackendError(text + owner_->numbering));
}

void Work::succeed(int source)
{
    source_ = source;
    complete(nullptr);
}

void Work::fail(const std::string &reason) { complete(error(reason)); }

/* The caller holds locks, so the future's callbacks must run elsewhere. */
void Work::complete(std::exception_ptr error)
{
    finish(std::move(error));
    done_ = true;
    if (has_future_) {
        auto self = c10::intrusive_ptr<Work>::reclaim_copy(this);
        Progress::get().run_in_background([self] { self->complete_future(); });
    }
}

void Work::complete_future()
{
    const auto &results = operation_.results;
    if (future_claimed_.exchange(true))
        return;
    if (auto failure = exception())
        future_->setError(failure);
    else if (results.size() > 1)
        future_->markCompleted(c10::IValue(results));
    else
        future_->markCompleted(c10::IValue(results.empty() ? Tensors() : results[0]));
}

c10::intrusive_ptr<c10::ivalue::Future> Work::getFuture()
{
    if (std::lock_guard lock(mutex_); !future_) {
        c10::TypePtr type = c10::ListType::ofTensors();
        if (operation_.results.size() > 1)
            type = c10::ListType::create(type);
        future_ = c10::make_intrusive<c10::ivalue::Future>(type);
        has_future_ = true;
    }
    if (done_)
        complete_future();
    return future_;
}

bool Work::isCompleted() { return done_ && (!has_future_ || future_->completed()); }

/* Strata times a collective from its start. A send or receive is timed from here, as in Gloo, so
 * that a receive may stay posted for as long as the program likes. */
void Work::await(std::chrono::milliseconds timeout)
{
    auto wait_for = [this](Seconds limit) {
        try {
            return Progress::get().wait([this] { return done(); }, limit);
        } catch (...) {
            owner_->abort(c10::str("rank ", rank_, " was interrupted in ", name()));
            throw;
        }
    };
    if (timeout != kNoTimeout) {
        if (!wait_for(timeout))
            std::rethrow_exception(error(c10::str("wait() timed out after ", timeout.count(),
                                                  " ms, and the call is still running")));
    } else if (!wait_for(c10d::isP2POp(opType_) ? timeout_ : forever)) {
        owner_->abort(
            c10::str(name(), " timed out after ", timeout_.count(), " s on rank ", rank_));
        wait_for(forever);
    }
}

bool Work::wait(std::chrono::milliseconds timeout)
{
    if (!done_)
        await(timeout);
    if (has_future_) {
        complete_future();
        future_->wait();
    }
    return c10d::Work::wait();
}

void Work::abort()
{
    if (!done_)
        owner_->abort(c10::str("rank ", rank_, " aborted ", name()));
}

Tensors Work::result()
{
    TORCH_CHECK(done_, "strata: wait for ", name(), " before asking for its result");
    TORCH_CHECK(operation_.results.size() <= 1, "strata: ", name(),
                " has several lists of results; get_future() gives them");
    return operation_.results.empty() ? Tensors() : operation_.results[0];
}

std::chrono::milliseconds Work::getTimeout() const
{
    return timeout_ == forever ? kNoTimeout
                               : std::chrono::round<std::chrono::milliseconds>(timeout_);
}

} // namespace strata_torch
