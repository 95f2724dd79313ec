/* Asking about teams, failing them and freeing them. */
#include "ml/team.h"

#include "ml/request.h"
#include "ml/watch.h"

#include <stdio.h>
#include <stdlib.h>

int strata_team_rank(const strata_team *team) { return team ? team->rank : -1; }
int strata_team_size(const strata_team *team) { return team ? team->size : -1; }
int strata_team_nodes(const strata_team *team) { return team ? team->nodes : -1; }

int strata_team_world_rank(const strata_team *team, int rank)
{
    return team && rank >= 0 && rank < team->size ? team->members[rank] : -1;
}

int strata_team_dead_rank(const strata_team *team) { return team ? watch_dead_rank(team) : -1; }

const char *strata_team_algorithm(const strata_team *team)
{
    if (!team)
        return "none";
    world_lock(team->world);
    enum algorithm algorithm = team->algorithm;
    world_unlock(team->world);
    return algorithm == ALGORITHM_AUTO ? "none" : algorithm_name(algorithm);
}

strata_status strata_team_setting(const strata_team *team, const char *name, char *value,
                                  size_t capacity)
{
    if (!team || !name || !value)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_team_setting: team, name or value is NULL");
    return settings_format(&team->world->settings, &team->topology.settings, name, value, capacity);
}

int team_rank_of(const strata_team *team, int world_rank)
{
    for (int rank = 0; rank < team->size; rank++)
        if (team->members[rank] == world_rank)
            return rank;
    return -1;
}

strata_status team_fail(strata_team *team, strata_status status)
{
    if (status != STRATA_OK && team->failure == STRATA_OK) {
        snprintf(team->explanation, sizeof team->explanation, "%s", strata_last_error());
        team->failure = status;
        watch_team_failed(team);
    }
    return status;
}

void team_destroy(strata_team *team)
{
    if (!team)
        return;
    if (team->id) {
        world_lock(team->world);
        LIST_REMOVE(team, in_world);
        world_unlock(team->world);
    }
    watch_team_close(team);
    requests_discard(team);
    route_cache_clear(&team->routes);
    for (int errand = 0; errand < ERRANDS; errand++)
        route_release(team->errands[errand]);
    executor_close(&team->executor);
    sm_ring_close(&team->ring);
    topology_close(&team->topology);
    free(team->members);
    free(team);
}

strata_status strata_team_free(strata_team *team)
{
    if (!team)
        return STRATA_OK;
    if (team == team->world->team)
        return FAIL(STRATA_ERR_ARGUMENT, "the world team is freed by strata_finalize");
    requests_drain(team);
    team_destroy(team);
    return STRATA_OK;
}
