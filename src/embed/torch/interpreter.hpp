/* What a wait needs of Python: its signals, and to get out of its way. */
#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace strata_torch {

/* Runs Python's signal handlers if this is the main thread, and throws what they raise. */
void handle_signals();

/* Runs `action` with the GIL released, whether or not this thread holds it. */
void without_gil(const std::function<void()> &action);

/* Hears Ctrl-C while the main thread runs no signal handler, as when it waits for a future inside
 * PyTorch. It borrows Python's wake-up descriptor, and is deaf if the program is using that. */
class InterruptListener {
public:
    /* All who listen at the same time share one. */
    static std::shared_ptr<InterruptListener> get();

    InterruptListener();
    ~InterruptListener();

    /* Whether a SIGINT has come that is going to raise KeyboardInterrupt. */
    bool heard();

private:
    std::atomic<bool> heard_ = false;
};

} // namespace strata_torch
