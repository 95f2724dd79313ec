#include "ml/setup/shutdown.h"

#include "base/log.h"
#include "ml/call/request.h"
#include "ml/call/waiter.h"
#include "ml/exec/vcall.h"
#include "ml/setup/teams.h"
#include "ml/watchdog/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>

void world_destroy(struct world *world)
{
    if (!world)
        return;
    struct context *context = &world->context;
    progress_thread_stop(world);
    teams_close(world);
    watchdog_close(world->watchdog);
    ofi_close(context->endpoint);
    workspace_free_spares(&context->workspaces);
    vcall_free_spares(context);
    sm_pool_close(&context->pool);
    sbgp_job_close(&context->job);
    sm_arena_close(&context->arena);
    rules_free(&context->rules);
    pthread_cond_destroy(&world->work);
    free((void *)world->waited_for);
    free(world->marks);
    free(world);
}

/* A block that its receiver does not expect can go unseen by both ends, but not by the sum. */
static strata_status check_counts(strata_team *team)
{
    struct count_balance balance = team->world->balance;
    team_add_balance(team, &balance);
    TRY(strata_allreduce(team, STRATA_IN_PLACE, &balance, sizeof balance / sizeof(uint64_t),
                         STRATA_UINT64, STRATA_SUM));
    if (balance.shorter_blocks && team->exec.group->rank == 0)
        log_message(STRATA_LOG_WARNING,
                    "%" PRIu64 " blocks of uneven calls were shorter than their receivers' counts; "
                    "STRATA_STRICT=1 finds the first",
                    balance.shorter_blocks);
    if (!balance.unreceived || balance.failed_teams)
        return STRATA_OK;
    return FAIL(STRATA_ERR_MISMATCH,
                "mismatch in an uneven call: %" PRIu64 " bytes were sent to ranks that expected "
                "none; STRATA_STRICT=1 finds the call",
                balance.unreceived);
}

strata_status strata_finalize(strata_team *world_team)
{
    if (!world_team)
        return STRATA_OK;
    if (world_team != world_team->world->team)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_finalize takes the team that strata_init gave");
    struct world *world = world_team->world;
    strata_host host = world->host;
    for (strata_team *team = LIST_FIRST(&world->teams); team; team = LIST_NEXT(team, in_world))
        requests_drain(team);
    /* So that a rank that still waits in one of them learns why. */
    while (LIST_FIRST(&world->teams) != world_team)
        strata_team_free(LIST_FIRST(&world->teams));
    /* Nobody closes a connection that another rank still needs. */
    strata_status together = strata_barrier(world_team);
    strata_status status = together == STRATA_OK ? check_counts(world_team) : together;
    world_destroy(world);
    if (host.release)
        host.release(together == STRATA_OK, host.context);
    return status;
}
