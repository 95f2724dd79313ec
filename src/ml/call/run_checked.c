/* The path that takes any blocking call, and to which the fast paths fall back. */
#include "ml/call/arguments.h"
#include "ml/call/run.h"
#include "ml/call/waiter.h"

strata_status run_checked(strata_team *team, const strata_call *call)
{
    if (!team)
        return FAIL(STRATA_ERR_ARGUMENT, "the team is NULL");
    requests_drain(team);
    team_heed_abort(team);
    TRY(team_status(team));
    struct task task;
    strata_status status = task_open(team, call, &task);
    if (status != STRATA_OK)
        return status == STRATA_ERR_RESOURCE ? team_fail(team, status) : status;
    status = task_complete(team, &task);
    task_close(team, &task);
    return status;
}

strata_status run_to_end(strata_team *team, strata_status status)
{
    team_fail(team, status);
    return task_complete(team, &(struct task){.phase = PHASE_DATA});
}
