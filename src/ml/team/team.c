/* Asking about teams, and failing them. */
#include "ml/team/team.h"

#include "ml/watchdog/watchdog.h"

#include <stdio.h>
#include <stdlib.h>

int strata_team_rank(const strata_team *team) { return team ? team->exec.group->rank : -1; }
int strata_team_size(const strata_team *team) { return team ? team->exec.group->size : -1; }
int strata_team_nodes(const strata_team *team) { return team ? team->exec.group->nodes : -1; }

int strata_team_world_rank(const strata_team *team, int rank)
{
    return rank >= 0 && rank < strata_team_size(team) ? team->exec.group->members[rank] : -1;
}

int strata_team_dead_rank(const strata_team *team)
{
    return team && team->failure == STRATA_ERR_PEER_DIED ? watchdog_dead_rank(team->watch) : -1;
}

const char *strata_team_algorithm(const strata_team *team)
{
    if (!team)
        return "none";
    world_lock(team->world);
    enum algorithm algorithm = team->algorithm;
    world_unlock(team->world);
    return algorithm == ALGORITHM_AUTO ? "none" : algorithm_name(algorithm);
}

const char *strata_team_degraded(const strata_team *team)
{
    if (!team || team->exec.group->nodes == 1)
        return NULL;
    if (team->exec.group->kept_apart)
        return "ranks on one machine cannot share memory, as they differ in user or in network "
               "namespace";
    return ofi_describe(team->exec.context->endpoint)->degraded;
}

double strata_team_waited_for(const strata_team *team, int rank)
{
    int world_rank = strata_team_world_rank(team, rank);
    return world_rank >= 0 && team->world->waited_for ? team->world->waited_for[world_rank] : 0;
}

uint64_t strata_progress_count(const strata_team *team)
{
    return team ? atomic_load_explicit(&team->world->progress_count, memory_order_relaxed) : 0;
}

/* ---- Settings ---- */

struct team_settings team_own_settings(const strata_team *team)
{
    struct team_settings settings = *team_settings(team);
    settings.timeout = team->exec.timeout;
    return settings;
}

strata_status strata_team_setting(const strata_team *team, const char *name, char *value,
                                  size_t capacity)
{
    if (!team || !name || !value)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_team_setting: team, name or value is NULL");
    struct team_settings settings = team_own_settings(team);
    return settings_format(&team->exec.context->settings, &settings, name, value, capacity);
}

strata_status strata_team_set_timeout(strata_team *team, double seconds)
{
    if (!team || !(seconds >= 0))
        return FAIL(STRATA_ERR_ARGUMENT, "%s: the team is NULL, or the time negative", __func__);
    world_lock(team->world);
    team->exec.timeout = seconds;
    world_unlock(team->world);
    return STRATA_OK;
}

/* ---- Failing ---- */

strata_status team_fail(strata_team *team, strata_status status)
{
    if (status != STRATA_OK && team->failure == STRATA_OK) {
        snprintf(team->explanation, sizeof team->explanation, "%s", strata_last_error());
        team->failure = status;
        watchdog_report_failure(team->watch, status, team->explanation);
    }
    return status;
}

static char no_reason[] = "no reason was given";

void strata_team_abort(strata_team *team, const char *reason)
{
    if (!team)
        return;
    char *copy = reason ? strdup(reason) : NULL, *none = NULL;
    if (!atomic_compare_exchange_strong(&team->abort_reason, &none, copy ? copy : no_reason))
        free(copy);
}

void team_heed_abort(strata_team *team)
{
    const char *reason = atomic_load_explicit(&team->abort_reason, memory_order_acquire);
    if (reason && team->failure == STRATA_OK)
        team_fail(team, FAIL(STRATA_ERR_ABORTED, "rank %d aborted the team: %s",
                             team->exec.group->rank, reason));
}

void team_forget_abort(strata_team *team)
{
    if (team->abort_reason != no_reason)
        free(team->abort_reason);
}
