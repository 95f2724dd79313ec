/* The phases of a task. Most have only the last. */
#include "ml/task.h"

#include "ml/survey.h"

#include <string.h>

static strata_status start_data(strata_team *team, struct task *task)
{
    if (survey_is_needed(&task->route->call.summary)) {
        TRY(survey_conclude(team, task));
        TRY(route_select(team, task->route, &task->shape));
    }
    executor_start(team, task->route, task->in, task->out);
    return STRATA_OK;
}

/* Starts the next phase that this task has. */
static strata_status start_phase(strata_team *team, struct task *task)
{
    const struct call_summary *call = &task->route->call.summary;
    bool strict = team->topology.settings.strict;
    task->phase++;
    /* The call is in the signature already, so nobody passes this barrier unless all agree. */
    if (task->phase == PHASE_BARRIER && strict)
        return survey_start_barrier(team);
    if (task->phase <= PHASE_COUNTS && strict && survey_compares_counts(call)) {
        task->phase = PHASE_COUNTS;
        return survey_start_counts(team, task);
    }
    if (task->phase <= PHASE_SURVEY && survey_is_needed(call)) {
        task->phase = PHASE_SURVEY;
        return survey_start(team, task);
    }
    task->phase = PHASE_DATA;
    return start_data(team, task);
}

enum progress task_advance(strata_team *team, struct task *task)
{
    enum progress progress = PROGRESS_NONE;
    if (task->phase == PHASE_NEW) {
        task->status = STRATA_OK;
        if (team->failure != STRATA_OK)
            return PROGRESS_DONE;
        team_begin_call(team, task->route);
    }
    for (;; progress = PROGRESS_SOME) {
        enum progress made = task->phase == PHASE_NEW ? PROGRESS_DONE : executor_advance(team);
        if (made != PROGRESS_DONE)
            return made == PROGRESS_SOME ? made : progress;
        if (team->failure != STRATA_OK)
            return PROGRESS_DONE;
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
    if (task->result && task->route->extents.out)
        memmove(task->result, task->out, task->route->extents.out);
    return PROGRESS_DONE;
}
