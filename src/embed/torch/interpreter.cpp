#include "interpreter.hpp"

#include <pybind11/pybind11.h>

#include <array>
#include <csignal>
#include <fcntl.h>
#include <mutex>
#include <optional>
#include <unistd.h>

namespace strata_torch {

void handle_signals()
{
    if (!Py_IsInitialized())
        return;
    pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0)
        throw pybind11::error_already_set();
}

void without_gil(const std::function<void()> &action)
{
    std::optional<pybind11::gil_scoped_release> released;
    if (Py_IsInitialized() && PyGILState_Check())
        released.emplace();
    action();
}

namespace {

struct Pipe {
    int out = -1, in = -1;
};

/* It is never closed, since a signal handler may be about to write to it. */
const Pipe &signal_pipe()
{
    static const Pipe made = [] {
        std::array<int, 2> ends;
        return pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0 ? Pipe{ends[0], ends[1]} : Pipe{};
    }();
    return made;
}

bool read_interrupt()
{
    bool found = false;
    for (unsigned char number; read(signal_pipe().out, &number, 1) == 1;)
        found |= number == SIGINT;
    return found;
}

/* Changes the wake-up descriptor unless it is the program's own. */
void replace_wakeup(int expected, int wanted)
{
    int found = PySignal_SetWakeupFd(wanted);
    if (found != expected)
        PySignal_SetWakeupFd(found);
}

bool interrupt_raises()
{
    if (!Py_IsInitialized())
        return false;
    pybind11::gil_scoped_acquire gil;
    auto signal = pybind11::module_::import("signal");
    return signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"));
}

} // namespace

std::shared_ptr<InterruptListener> InterruptListener::get()
{
    static std::mutex mutex;
    static std::weak_ptr<InterruptListener> current;
    std::lock_guard lock(mutex);
    auto listener = current.lock();
    if (!listener)
        current = listener = std::make_shared<InterruptListener>();
    return listener;
}

InterruptListener::InterruptListener()
{
    read_interrupt();
    replace_wakeup(-1, signal_pipe().in);
}

InterruptListener::~InterruptListener() { replace_wakeup(signal_pipe().in, -1); }

bool InterruptListener::heard()
{
    if (read_interrupt() && interrupt_raises())
        heard_ = true;
    return heard_;
}

} // namespace strata_torch
