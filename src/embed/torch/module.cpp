/* The extension module, strata_torch._backend. */
#include "backend.hpp"

#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

namespace strata_torch {
namespace {

c10::intrusive_ptr<c10d::Backend> make_backend(const Backend::Store &store, int rank, int size,
                                               std::chrono::milliseconds timeout,
                                               const std::vector<int> &global_ranks,
                                               c10d::Backend *default_backend)
{
    auto options = c10::make_intrusive<c10d::Backend::Options>("strata", timeout);
    if (default_backend)
        return default_backend->split(store, global_ranks, options);
    options->global_ranks_in_group.assign(global_ranks.begin(), global_ranks.end());
    return Backend::start(store, rank, size, options);
}

void prepare_exit(bool failing)
{
    for (const auto &group : failing ? Group::all() : std::vector<std::shared_ptr<Group>>())
        group->abort("its process is exiting with an exception");
    Progress::get().stop_background();
}

/* Many programs never destroy their groups. */
void close_groups()
{
    for (const auto &group : Group::all())
        group->close_quietly();
}

} // namespace
} // namespace strata_torch

PYBIND11_MODULE(_backend, module)
{
    using released = pybind11::call_guard<pybind11::gil_scoped_release>;
    module.def("make_backend", strata_torch::make_backend, released());
    module.def("prepare_exit", strata_torch::prepare_exit, released());
    module.def("version", strata_version);
    Py_AtExit(strata_torch::close_groups);
}
