#include "ml/call/waiter.h"

#include "ml/exec/executor.h"
#include "ml/watchdog/watchdog.h"

#include <sched.h>

enum { SPIN_POLLS = 128, POLLS_PER_LOOK = 16 };

/* In seconds. */
static const double spin_for = 100e-6;
static const double sleep_after = 20e-3;
static const double longest_sleep = 1e-3;
static const double longest_sleep_in_host = 100e-6;
/* The host's progress is due every so often: after about the time that one of its own messages
 * takes. On a network, or without a core to spare, it is also a system call that short waits are
 * better without. */
static const double host_after_on_node = 1e-6;
static const double host_after_elsewhere = 30e-6;

int spin_polls_for(const struct context *context)
{
    int policy = context->settings.wait;
    bool yields =
        policy == WAIT_YIELD || (policy == WAIT_AUTO && sbgp_crowded(&context->job, context->rank));
    return yields ? 0 : SPIN_POLLS;
}

/* Oversleeping costs a hundredth of the time already waited. */
static void sleep_briefly(const struct world *world, double waited)
{
    double longest = world->host.progress ? longest_sleep_in_host : longest_sleep;
    double seconds = waited / 100 < longest ? waited / 100 : longest;
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

double waiter_pause(struct world *world, struct waiter *waiter)
{
    const struct context *context = &world->context;
    bool spins = context->spin_polls > 0;
    if (++waiter->polls < POLLS_PER_LOOK && spins) {
        sm_pool_prefetch(&world->context.pool, SM_PREFETCH_IN_WAIT);
        if (!context->endpoint) /* a poll of the network is pause enough */
            cpu_relax();
        return waiter->waited;
    }
    double now = seconds_now();
    if (waiter->since == 0)
        waiter->since = now;
    double waited = waiter->waited = now - waiter->since;

    /* Before a sleep, every team has its turn. */
    if (waited < sleep_after ? progress_some(world, NULL) : progress_all(world, TURN_IN_BACKGROUND))
        waiter->polls = 0;
    if (waited >= waiter->served +
                      (spins && !context->endpoint ? host_after_on_node : host_after_elsewhere)) {
        waiter->served = waited;
        if (context->endpoint)
            ofi_progress(context->endpoint);
        if (world->host.progress)
            world->host.progress(world->host.context);
    }
    if (waiter->polls == 0 || (spins && (waited < spin_for || context->settings.wait == WAIT_SPIN)))
        waiter->polls = 0;
    else if (waited < sleep_after)
        sched_yield();
    else
        sleep_briefly(world, waited);
    return waited;
}

/* For the statistics. The caller is the team's driver. */
static void blame(strata_team *team, double seconds)
{
    int rank = executor_awaited(&team->exec);
    if (rank < 0)
        return;
    _Atomic double *total = &team->world->waited_for[team->exec.group->members[rank]];
    for (double was = *total; !atomic_compare_exchange_weak(total, &was, was + seconds);)
        continue;
}

strata_status task_complete(strata_team *team, struct task *task)
{
    struct waiter waiter = {0};
    for (;;) {
        enum progress progress;
        if (waiter.waited < WATCHDOG_INTERVAL) {
            progress = task_advance(team, task, true);
        } else {
            world_lock(team->world);
            progress = task_advance_watched(team, task, TURN_WAITED_FOR);
            world_unlock(team->world);
        }
        if (progress == PROGRESS_DONE)
            break;
        if (progress == PROGRESS_SOME)
            waiter = (struct waiter){0};
        double before = waiter.waited;
        double waited = waiter_pause(team->world, &waiter);
        if (UNLIKELY(team->world->waited_for) && waited > before)
            blame(team, waited - before);
        if (waited >= WATCHDOG_INTERVAL && team->stalled_since != waiter.since)
            team->stalled_since = team->stall_checked = waiter.since;
    }
    team->stalled_since = 0;
    return task->status == STRATA_OK ? team_status(team) : task->status;
}

static void progress_or_pause(strata_team *team, struct waiter *waiter)
{
    struct world *world = team->world;
    double before = waiter->waited;
    if (progress_some(world, team)) {
        *waiter = (struct waiter){0};
    } else if (waiter_pause(world, waiter) > before && UNLIKELY(world->waited_for)) {
        world_lock(world);
        if (!TAILQ_EMPTY(&team->queue))
            blame(team, waiter->waited - before);
        world_unlock(world);
    }
}

void request_await(strata_request *request)
{
    struct waiter waiter = {0};
    while (atomic_load_explicit(&request->running, memory_order_acquire))
        progress_or_pause(request->team, &waiter);
}

void requests_drain(strata_team *team)
{
    struct waiter waiter = {0};
    while (atomic_load_explicit(&team->queued, memory_order_acquire) > 0)
        progress_or_pause(team, &waiter);
}
