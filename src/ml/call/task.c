/* The phases of a task. Most have only the last. */
#include "ml/call/task.h"

#include "ml/call/service.h"
#include "ml/exec/executor.h"
#include "ml/exec/pipeline.h"
#include "ml/exec/vcall.h"

static strata_status start_data(strata_team *team, struct task *task)
{
    struct prepared *planned = task->planned;
    if (task->service)
        TRY(service_conclude(team, task, &planned));
    if (!planned) {
        team->algorithm = task->algorithm = vcall_algorithm(task->vcall);
        vcall_start(&team->exec, task->vcall);
        return STRATA_OK;
    }
    team->algorithm = task->algorithm = planned->selection.algorithm;
    return pipeline_start(&team->exec, planned,
                          task->user_op.user ? &task->user_op : &planned->reducer, task->buffers.in,
                          task->buffers.out);
}

/* Starts the next phase that this task has. */
static strata_status start_phase(strata_team *team, struct task *task)
{
    while (++task->phase < PHASE_DATA && task->service)
        if (service_has_phase(team, task))
            return service_start(team, task);
    task->phase = PHASE_DATA;
    return start_data(team, task);
}

static enum progress run_phases(strata_team *team, struct task *task, bool polls)
{
    for (enum progress progress = PROGRESS_NONE;; progress = PROGRESS_SOME) {
        enum progress made = PROGRESS_DONE;
        if (task->phase != PHASE_NEW &&
            team_fail(team, executor_advance(&team->exec, polls, &made)))
            return PROGRESS_DONE;
        if (made != PROGRESS_DONE)
            return made == PROGRESS_SOME ? made : progress;
        if (task->phase == PHASE_DATA)
            break;
        strata_status status = start_phase(team, task);
        if (status == STRATA_ERR_ARGUMENT || status == STRATA_ERR_UNSUPPORTED)
            task->status = status; /* every rank finds the same, so the team can go on */
        else
            team_fail(team, status);
        if (status != STRATA_OK)
            return PROGRESS_DONE;
    }
    if (task->staging)
        place_copy(task->result, task->buffers.out, task->planned->buffers.out_bytes);
    return PROGRESS_DONE;
}

enum progress task_advance(strata_team *team, struct task *task, bool polls)
{
    enum progress progress = PROGRESS_DONE;
    if (UNLIKELY(atomic_load_explicit(&team->abort_reason, memory_order_relaxed)))
        team_heed_abort(team);
    if (task->phase == PHASE_NEW) {
        task->status = STRATA_OK;
        if (team->failure == STRATA_OK)
            exec_begin_call(&team->exec, &task->identity);
    }
    if (team->failure == STRATA_OK)
        progress = run_phases(team, task, polls);
    if (team->failure != STRATA_OK)
        executor_cancel(&team->exec);
    return progress;
}
