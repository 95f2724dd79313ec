#include "ml/call/progress.h"

#include "ml/watchdog/watchdog.h"

#include <limits.h>
#include <stdlib.h>

enum { OTHER_TEAMS_AT_ONCE = 4 };

enum progress task_advance_watched(strata_team *team, struct task *task, enum turn turn)
{
    enum progress progress = task_advance(team, task, turn == TURN_WAITED_FOR);
    if (progress != PROGRESS_NONE) {
        team->stalled_since = 0;
        return progress;
    }
    double now = seconds_now();
    if (team->stalled_since == 0)
        team->stalled_since = team->stall_checked = now;
    if (now - team->stall_checked < WATCHDOG_INTERVAL)
        return PROGRESS_NONE;
    team->stall_checked = now;
    strata_status diagnosis =
        watchdog_check_team(team->watch, team->stalled_since, turn == TURN_IN_BACKGROUND);
    if (diagnosis == STRATA_OK)
        return PROGRESS_NONE;
    /* A rank may have done its part just before it died, or went on. */
    progress = task_advance(team, task, true);
    if (progress == PROGRESS_NONE) {
        team_fail(team, diagnosis);
        progress = task_advance(team, task, true);
    }
    team->stalled_since = 0;
    return progress;
}

/* Only the lock's holder writes these, so they need no atomic addition. */
#define ADD(counter, change, order)                                                                \
    atomic_store_explicit(                                                                         \
        &(counter), atomic_load_explicit(&(counter), memory_order_relaxed) + (change), order)

void progress_enqueue(strata_request *request)
{
    strata_team *team = request->team;
    if (TAILQ_EMPTY(&team->queue)) {
        TAILQ_INSERT_TAIL(&team->world->busy, team, in_busy);
        ADD(team->world->busy_count, 1, memory_order_relaxed);
    }
    request->task.phase = PHASE_NEW;
    request->reported = false;
    atomic_store_explicit(&request->running, true, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&team->queue, request, in_queue);
    ADD(team->queued, 1, memory_order_relaxed);
}

static void complete(strata_request *request)
{
    strata_team *team = request->team;
    bool refused = request->task.status != STRATA_OK;
    if (refused || request->explanation) {
        free(request->explanation);
        request->explanation = refused ? strdup(strata_last_error()) : NULL;
    }
    request->status = refused ? request->task.status : team->failure;
    TAILQ_REMOVE(&team->queue, request, in_queue);
    if (TAILQ_EMPTY(&team->queue)) {
        TAILQ_REMOVE(&team->world->busy, team, in_busy);
        ADD(team->world->busy_count, -1, memory_order_relaxed);
    }
    atomic_store_explicit(&request->running, false, memory_order_release);
    ADD(team->queued, -1, memory_order_release);
}

bool progress_queue(strata_team *team, enum turn turn)
{
    struct world *world = team->world;
    bool moved = false;
    for (bool more = true; more;) {
        strata_request *request = TAILQ_FIRST(&team->queue);
        enum progress progress = task_advance_watched(team, &request->task, turn);
        moved |= progress != PROGRESS_NONE;
        more = progress == PROGRESS_DONE && TAILQ_NEXT(request, in_queue);
        /* After the last one, the team is its owner's again. */
        if (progress == PROGRESS_DONE)
            complete(request);
    }
    ADD(world->progress_count, moved, memory_order_relaxed);
    return moved;
}

/* One poll of the network serves all the teams. */
static bool take_turns(struct world *world, const strata_team *except, int most, enum turn turn)
{
    bool moved = false, polled = false;
    for (int turns = min_int(world->busy_count, most); turns > 0; turns--) {
        strata_team *team = TAILQ_FIRST(&world->busy);
        TAILQ_REMOVE(&world->busy, team, in_busy);
        TAILQ_INSERT_TAIL(&world->busy, team, in_busy);
        if (team == except)
            continue;
        if (!polled && team->exec.group->nodes > 1) {
            moved |= ofi_progress(world->context.endpoint);
            polled = true;
        }
        moved |= progress_queue(team, turn);
    }
    return moved;
}

static bool progress(struct world *world, strata_team *team, int others, enum turn turn)
{
    if (atomic_load_explicit(&world->busy_count, memory_order_relaxed) == 0 ||
        !lock_try(&world->context.lock))
        return false;
    bool moved = team && !TAILQ_EMPTY(&team->queue) && progress_queue(team, TURN_WAITED_FOR);
    moved |= take_turns(world, team, others, turn);
    world_unlock(world);
    return moved;
}

bool progress_some(struct world *world, strata_team *team)
{
    return progress(world, team, OTHER_TEAMS_AT_ONCE, TURN_IN_BACKGROUND);
}

bool progress_all(struct world *world, enum turn turn)
{
    return progress(world, NULL, INT_MAX, turn);
}
