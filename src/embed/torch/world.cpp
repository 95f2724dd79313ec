#include "world.hpp"

#include "rendezvous.hpp"

#include <c10/util/ScopeExit.h>

#include <array>
#include <numeric>

namespace strata_torch {
namespace {

struct Startup {
    Rendezvous rendezvous;
    std::exception_ptr error; /* which must not pass through C */
};

int host_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    auto *startup = static_cast<Startup *>(context);
    try {
        startup->rendezvous.allgather(mine, all, bytes);
        return 0;
    } catch (...) {
        startup->error = std::current_exception();
        return 1;
    }
}

[[noreturn]] void throw_last_error()
{
    throw c10::DistBackendError(c10::str("strata: ", strata_last_error()));
}

Steps barrier_steps() { co_yield call_of(STRATA_BARRIER); }

} // namespace

std::vector<int> all_ranks(int size)
{
    std::vector<int> ranks(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
}

World::World(const c10::intrusive_ptr<c10d::Store> &store, int rank, int size, Seconds timeout)
    : timeout_(timeout)
{
    Startup startup{Rendezvous(store, rank, size, timeout), nullptr};
    strata_host host = STRATA_HOST_INIT;
    host.rank = rank;
    host.ranks = size;
    host.context = &startup;
    host.allgather = host_allgather;
    strata_options options = STRATA_OPTIONS_INIT;
    options.threads = true;
    if (strata_init_hosted(&host, &options, &team_) != STRATA_OK) {
        if (startup.error)
            std::rethrow_exception(startup.error);
        throw_last_error();
    }
    /* The rank that serves the store may exit once all have read from it. If a rank dies here, the
     * first call that needs it says so. */
    strata_team_set_timeout(team_, timeout == forever ? 0 : timeout.count());
    strata_barrier(team_);
}

World::~World()
{
    if (inherited())
        return;
    /* Otherwise strata_finalize would wait for the other ranks. */
    if (!all_leaving_)
        strata_team_abort(team_, "a rank has destroyed its process group");
    strata_finalize(team_);
}

uint64_t World::next_tag(const std::vector<int> &members)
{
    std::lock_guard lock(mutex_);
    uint64_t tag = groups_made_[members]++;
    for (int member : members)
        tag = (tag + static_cast<uint64_t>(member) + 1) * 0x9e3779b97f4a7c15U ^ tag >> 32;
    return tag << 1;
}

strata_team *World::derive(const std::vector<int> &members, uint64_t tag, bool quiet)
{
    static constexpr std::array<const char *, 2> no_warnings = {"WARN_AFTER=never", nullptr};
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    options.settings = quiet ? no_warnings.data() : nullptr;
    strata_team *team = nullptr;
    if (strata_team_derive(team_, members.data(), static_cast<int>(members.size()), tag, &options,
                           &team) != STRATA_OK)
        throw_last_error();
    return team;
}

void World::linger()
{
    if (failed_ || strata_team_nodes(team_) == 1)
        return;
    auto queue = std::make_shared<Queue>(derive(all_ranks(strata_team_size(team_)), 0, true),
                                         [](strata_status) { return strata_last_error(); });
    auto close = c10::make_scope_exit([&] { queue->close(); });
    queue->submit(barrier_steps(), nullptr, timeout_);
    Progress::get().wait([&] { return queue->idle(); });
    all_leaving_ = !queue->failed();
}

} // namespace strata_torch
