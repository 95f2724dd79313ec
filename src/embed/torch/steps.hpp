/* An operation is a coroutine that yields the Strata calls it needs, one after the other:
 *
 *     Steps double_barrier() { co_yield barrier; co_yield barrier; }
 *
 * Its frame keeps its buffers alive. If a call fails, the co_yield throws. */
#pragma once

#include <strata.h>

#include <coroutine>
#include <exception>
#include <utility>

namespace strata_torch {

class Steps {
public:
    struct promise_type {
        strata_call call = STRATA_CALL_INIT;
        std::exception_ptr error;

        struct Outcome : std::suspend_always {
            promise_type *promise;
            void await_resume() const { promise->rethrow(); }
        };

        Steps get_return_object() { return Steps(Handle::from_promise(*this)); }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { error = std::current_exception(); }

        Outcome yield_value(const strata_call &next)
        {
            call = next;
            return {{}, this};
        }

        void rethrow()
        {
            if (error)
                std::rethrow_exception(std::exchange(error, nullptr));
        }
    };

    Steps(Steps &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}

    ~Steps()
    {
        if (handle_)
            handle_.destroy();
    }

    /* Takes the last call's error, if any, and gives the next call, or null at the end. */
    const strata_call *next(std::exception_ptr error)
    {
        promise_type &promise = handle_.promise();
        promise.error = std::move(error);
        handle_.resume();
        promise.rethrow();
        return handle_.done() ? nullptr : &promise.call;
    }

private:
    using Handle = std::coroutine_handle<promise_type>;
    explicit Steps(Handle handle) : handle_(handle) {}
    Handle handle_;
};

inline strata_call call_of(strata_collective collective, strata_type type = 0, size_t count = 0)
{
    strata_call call = STRATA_CALL_INIT;
    call.collective = collective;
    call.type = type;
    call.count = count;
    return call;
}

} // namespace strata_torch
