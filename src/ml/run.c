/* strata_run. On a team with nothing queued a call runs on the caller's thread, without a
 * lock; a small one that was made before goes straight to its cached program. */
#include "base/sized.h"
#include "ml/request.h"
#include "ml/steps.h"
#include "ml/waiter.h"

static __attribute__((noinline)) strata_status run_checked(strata_team *team,
                                                           const strata_call *call)
{
    if (!team)
        return FAIL(STRATA_ERR_ARGUMENT, "the team is NULL");
    requests_drain(team);
    TRY(team_status(team));
    struct task task;
    strata_status status = task_open(team, call, &task);
    if (status != STRATA_OK)
        return status == STRATA_ERR_RESOURCE ? team_fail(team, status) : status;
    status = task_complete(team, &task);
    task_close(&task);
    return status;
}

static __attribute__((noinline)) strata_status finish_quick(strata_team *team, struct route *route)
{
    struct task task = {.route = route, .phase = PHASE_DATA};
    team->executor.active = 1;
    return task_complete(team, &task);
}

static inline bool is_buffer(const void *pointer, size_t extent)
{
    return (uintptr_t)pointer > (uintptr_t)STRATA_IN_PLACE || extent == 0;
}

/* Peers are waiting for this rank's flag, so it goes up before the bookkeeping, which is then done
 * while the line travels. Returns the first step that is left. */
static inline const struct step *publish_early(strata_team *team, const struct route *route,
                                               const char *in)
{
    const struct program *program = route->quick;
    const struct step *step = program->plan.steps;
    if (!program->opens_with_flag)
        return step;
    char *line = team->ring.lines + (size_t)team->ring.slot * SM_LINE_BYTES;
    if (step->kind == STEP_COPY) {
        if (step->manner == MANNER_WORD)
            memcpy(line + step->to.offset, in + step->from.offset, sizeof(uint64_t));
        else
            memcpy(line + step->to.offset, in + step->from.offset, step->bytes);
        step++;
    }
    uint64_t stamp = sm_stamp(team_next_signature(team, route), team->ring.next);
    sm_publish(line + team->own_line, stamp, step->stage);
    return step + 1;
}

static inline strata_status run_quick(strata_team *team, struct route *route, const void *in,
                                      void *out)
{
    struct cursor *cursor = team->executor.cursors;
    const struct step *rest = publish_early(team, route, in);
    team_begin_call(team, route);
    executor_begin(team, route);
    cursor_launch(team, cursor, route->quick, in, out);
    cursor->step = rest;
    run_steps(team, cursor, team->world->spin_polls);
    if (UNLIKELY(cursor->step != cursor->end))
        return finish_quick(team, route);
    sm_finish(&team->ring, cursor->after);
    return STRATA_OK;
}

static inline bool is_idle(const strata_team *team)
{
    return atomic_load_explicit(&team->queued, memory_order_acquire) == 0 &&
           team->failure == STRATA_OK;
}

strata_status strata_run(strata_team *team, const strata_call *call)
{
    if (UNLIKELY(!team || !call || call->size < FIRST_SIZE_strata_call ||
                 (unsigned)call->collective > STRATA_REDUCE_SCATTERV || !is_idle(team)))
        return run_checked(team, call);
    struct route *route = route_find(&team->routes, route_key_of(call));
    if (UNLIKELY(!route || !route->quick || route->always_checked))
        return run_checked(team, call);

    /* This accepts only the plainest buffers. All others meet the full rules, in arguments.c. */
    void *out = call->out;
    const void *in = call->in;
    if (route->one_buffer || (route->may_alias && (in == STRATA_IN_PLACE || in == out)))
        in = out;
    else if (UNLIKELY(!is_buffer(in, route->extents.in) ||
                      extents_overlap(route->extents, in, out)))
        return run_checked(team, call);
    if (UNLIKELY(!is_buffer(out, route->extents.out) ||
                 !sm_ready(&team->ring, route->quick->width)))
        return run_checked(team, call);
    return run_quick(team, route, in, out);
}
