#include "ml/request.h"

#include "ml/waiter.h"

#include <stdlib.h>
#include <string.h>

struct strata_request {
    strata_team *team;
    _Atomic bool running;
    bool reported;        /* a test or wait has returned its status */
    strata_status status; /* of its latest run */
    char *explanation;    /* of that status, unless the team's failure explains it */
    TAILQ_ENTRY(strata_request) in_queue;
    LIST_ENTRY(strata_request) in_team;
    struct task task;
};

/* ---- With the world's lock held ---- */

static void enqueue(strata_request *request)
{
    strata_team *team = request->team;
    if (TAILQ_EMPTY(&team->queue)) {
        LIST_INSERT_HEAD(&team->world->busy, team, in_busy);
        atomic_fetch_add_explicit(&team->world->busy_count, 1, memory_order_relaxed);
    }
    request->task.phase = PHASE_NEW;
    request->reported = false;
    atomic_store_explicit(&request->running, true, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&team->queue, request, in_queue);
    atomic_fetch_add_explicit(&team->queued, 1, memory_order_relaxed);
}

static void complete(strata_request *request)
{
    strata_team *team = request->team;
    bool refused = request->task.status != STRATA_OK;
    free(request->explanation);
    request->explanation = refused ? strdup(strata_last_error()) : NULL;
    request->status = refused ? request->task.status : team->failure;
    TAILQ_REMOVE(&team->queue, request, in_queue);
    if (TAILQ_EMPTY(&team->queue)) {
        LIST_REMOVE(team, in_busy);
        atomic_fetch_sub_explicit(&team->world->busy_count, 1, memory_order_relaxed);
    }
    atomic_store_explicit(&request->running, false, memory_order_release);
    atomic_fetch_sub_explicit(&team->queued, 1, memory_order_release);
}

static bool advance_queue(strata_team *team)
{
    bool moved = false;
    for (bool more = true; more;) {
        strata_request *request = TAILQ_FIRST(&team->queue);
        enum progress progress = task_advance_watched(team, &request->task);
        moved |= progress != PROGRESS_NONE;
        more = progress == PROGRESS_DONE && TAILQ_NEXT(request, in_queue);
        /* After the last one, the team is its owner's again. */
        if (progress == PROGRESS_DONE)
            complete(request);
    }
    return moved;
}

/* ---- Without it ---- */

bool requests_progress(struct world *world)
{
    if (atomic_load_explicit(&world->busy_count, memory_order_relaxed) == 0 ||
        (world->locking && pthread_mutex_trylock(&world->lock) != 0))
        return false;
    bool moved = false;
    for (strata_team *team = LIST_FIRST(&world->busy), *next; team; team = next) {
        next = LIST_NEXT(team, in_busy);
        moved |= advance_queue(team);
    }
    world_unlock(world);
    return moved;
}

static void progress_or_pause(struct world *world, struct waiter *waiter)
{
    if (requests_progress(world))
        *waiter = (struct waiter){0};
    else
        waiter_pause(world, waiter);
}

void requests_drain(strata_team *team)
{
    struct waiter waiter = {0};
    while (atomic_load_explicit(&team->queued, memory_order_acquire) > 0)
        progress_or_pause(team->world, &waiter);
}

static void destroy(strata_request *request)
{
    task_close(&request->task);
    free(request->explanation);
    free(request);
}

void requests_discard(strata_team *team)
{
    for (strata_request *request = LIST_FIRST(&team->requests), *next; request; request = next) {
        next = LIST_NEXT(request, in_team);
        destroy(request);
    }
}

static bool is_running(const strata_request *request)
{
    return atomic_load_explicit(&request->running, memory_order_acquire);
}

static strata_status outcome(strata_request *request)
{
    request->reported = true;
    if (request->status == STRATA_OK)
        return STRATA_OK;
    if (request->task.status == STRATA_OK)
        return team_status(request->team);
    return FAIL(request->status, "%s",
                request->explanation ? request->explanation : strata_status_name(request->status));
}

static strata_status refuse_null(const char *function)
{
    return FAIL(STRATA_ERR_ARGUMENT, "%s: an argument is NULL", function);
}

strata_status strata_prepare(strata_team *team, const strata_call *call, strata_request **request)
{
    if (request)
        *request = NULL;
    if (!team || !request)
        return refuse_null(__func__);
    strata_request *made = calloc(1, sizeof *made);
    world_lock(team->world);
    strata_status status = made ? task_open(team, call, &made->task) : FAIL_NO_MEMORY("a request");
    if (status == STRATA_OK) {
        made->team = team;
        LIST_INSERT_HEAD(&team->requests, made, in_team);
        *request = made;
    } else {
        free(made);
    }
    /* The other ranks will make this call, and must not wait for ever. */
    if (status == STRATA_ERR_RESOURCE)
        team_fail(team, status);
    world_unlock(team->world);
    return status;
}

strata_status strata_start(strata_request *request)
{
    if (!request)
        return refuse_null(__func__);
    if (is_running(request))
        return FAIL(STRATA_ERR_ARGUMENT, "strata_start: the request is still running");
    struct world *world = request->team->world;
    world_lock(world);
    enqueue(request);
    if (world->has_thread)
        pthread_cond_signal(&world->work);
    else
        advance_queue(request->team);
    world_unlock(world);
    return STRATA_OK;
}

strata_status strata_post(strata_team *team, const strata_call *call, strata_request **request)
{
    TRY(strata_prepare(team, call, request));
    return strata_start(*request);
}

strata_status strata_test(strata_request *request, bool *done)
{
    if (!request || !done)
        return refuse_null(__func__);
    if (is_running(request))
        requests_progress(request->team->world);
    *done = !is_running(request);
    return *done ? outcome(request) : STRATA_OK;
}

static void await_request(strata_request *request)
{
    struct waiter waiter = {0};
    while (is_running(request))
        progress_or_pause(request->team->world, &waiter);
}

strata_status strata_wait(strata_request *request)
{
    if (!request)
        return refuse_null(__func__);
    await_request(request);
    return outcome(request);
}

const char *strata_request_algorithm(const strata_request *request)
{
    bool ran = request && !is_running(request) && request->task.phase == PHASE_DATA &&
               request->status == STRATA_OK;
    return ran ? algorithm_name(request->task.route->selection.algorithm) : "none";
}

strata_status strata_request_free(strata_request *request)
{
    if (!request)
        return STRATA_OK;
    struct world *world = request->team->world;
    strata_status status = request->reported ? STRATA_OK : strata_wait(request);
    world_lock(world);
    LIST_REMOVE(request, in_team);
    world_unlock(world);
    destroy(request);
    return status;
}

strata_status strata_progress(strata_team *team)
{
    if (!team)
        return refuse_null(__func__);
    requests_progress(team->world);
    return STRATA_OK;
}
