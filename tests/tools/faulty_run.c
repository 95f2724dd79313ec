/* Spoils the last element of large sums on rank 1, for strata-bench --check to find. */
#include <strata.h>

strata_status __real_strata_run(strata_team *team, const strata_call *call);
strata_status __wrap_strata_run(strata_team *team, const strata_call *call);

strata_status __wrap_strata_run(strata_team *team, const strata_call *call)
{
    strata_status status = __real_strata_run(team, call);
    if (call->collective == STRATA_ALLREDUCE && call->count > 1000 && strata_team_rank(team) == 1)
        ((float *)call->out)[call->count - 1] += 1;
    return status;
}
