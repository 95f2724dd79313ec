#include "ml/waiter.h"

#include "ml/request.h"
#include "ml/watch.h"

#include <sched.h>

enum { SPIN_POLLS = 256, POLLS_PER_LOOK = 16 };

/* In seconds. The host's progress is a system call or more, so short waits go without. */
static const double spin_for = 100e-6;
static const double host_after = 100e-6;
static const double sleep_after = 20e-3;
static const double longest_sleep = 1e-3;
static const double longest_sleep_in_host = 100e-6;

int spin_polls_for(const struct world *world)
{
    int policy = world->settings.wait;
    bool yields = policy == WAIT_YIELD ||
                  (policy == WAIT_AUTO && sbgp_crowded(&world->job, world->host.rank));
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
    bool spins = world->spin_polls > 0;
    if (++waiter->polls < POLLS_PER_LOOK && spins) {
        cpu_relax();
        return waiter->waited;
    }
    double now = seconds_now();
    if (waiter->since == 0)
        waiter->since = now;
    double waited = waiter->waited = now - waiter->since;

    if (requests_progress(world)) {
        waiter->polls = 0;
        if (waited < host_after)
            return waited;
    }
    if (waited >= host_after) {
        if (world->endpoint)
            ofi_progress(world->endpoint);
        if (world->host.progress)
            world->host.progress(world->host.context);
    }
    if (waiter->polls == 0 || (spins && (waited < spin_for || world->settings.wait == WAIT_SPIN)))
        waiter->polls = 0;
    else if (waited < sleep_after)
        sched_yield();
    else
        sleep_briefly(world, waited);
    return waited;
}

enum progress task_advance_watched(strata_team *team, struct task *task)
{
    enum progress progress = task_advance(team, task);
    if (progress != PROGRESS_NONE) {
        team->stalled_since = 0;
        return progress;
    }
    double now = seconds_now();
    if (team->stalled_since == 0)
        team->stalled_since = team->stall_checked = now;
    if (now - team->stall_checked < WATCH_INTERVAL)
        return PROGRESS_NONE;
    team->stall_checked = now;
    strata_status verdict = watch_team_stalled(team, now - team->stalled_since);
    if (verdict == STRATA_OK)
        return PROGRESS_NONE;
    /* A rank may have done its part just before it died. */
    progress = task_advance(team, task);
    if (progress == PROGRESS_NONE) {
        team_fail(team, verdict);
        progress = task_advance(team, task);
    }
    team->stalled_since = 0;
    return progress;
}

strata_status task_complete(strata_team *team, struct task *task)
{
    struct waiter waiter = {0};
    for (double waited = 0;;) {
        enum progress progress;
        if (waited < WATCH_INTERVAL) {
            progress = task_advance(team, task);
        } else {
            world_lock(team->world);
            progress = task_advance_watched(team, task);
            world_unlock(team->world);
        }
        if (progress == PROGRESS_DONE)
            break;
        if (progress == PROGRESS_SOME)
            waiter = (struct waiter){0};
        waited = waiter_pause(team->world, &waiter);
        if (waited >= WATCH_INTERVAL && team->stalled_since != waiter.since)
            team->stalled_since = team->stall_checked = waiter.since;
    }
    team->stalled_since = 0;
    return task->status == STRATA_OK ? team_status(team) : task->status;
}
