#include "ml/watch.h"

strata_status watch_open(struct world *world, struct watch_address *mine)
{
    (void)world;
    *mine = (struct watch_address){0};
    return STRATA_OK;
}

strata_status watch_meet(struct world *world, const struct watch_address *addresses)
{
    (void)world;
    (void)addresses;
    return STRATA_OK;
}

void watch_close(struct world *world) { (void)world; }

strata_status watch_team_stalled(strata_team *team, double waited)
{
    double timeout = team->topology.settings.timeout;
    if (timeout > 0 && waited > timeout)
        return FAIL(STRATA_ERR_TIMEOUT, "call %llu waited %.1f s for rank %d",
                    (unsigned long long)team->calls, waited, executor_awaited(team));
    return STRATA_OK;
}

strata_status watch_mail_stalled(struct world *world, const struct team_settings *settings,
                                 int peer, double waited)
{
    if (settings->timeout > 0 && waited > settings->timeout)
        return FAIL(STRATA_ERR_TIMEOUT, "making a team waited %.1f s for world rank %d on %s",
                    waited, peer, world_host_name(world, peer));
    return STRATA_OK;
}

strata_status watch_transfer_failed(struct world *world, strata_team *team,
                                    const struct ofi_transfer *transfer)
{
    (void)team;
    return FAIL(STRATA_ERR_NETWORK, "a transfer with world rank %d on %s failed: %s",
                transfer->peer, world_host_name(world, transfer->peer), ofi_failure(transfer));
}

void watch_team_failed(strata_team *team) { (void)team; }

void watch_team_close(strata_team *team) { (void)team; }
