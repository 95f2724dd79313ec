#include "ml/setup/teams.h"

#include "base/sized.h"
#include "ml/call/request.h"
#include "ml/call/waiter.h"
#include "ml/exec/executor.h"
#include "ml/watchdog/watchdog.h"

#include <stdlib.h>

/* So that a team that is made and freed again and again plans only once. */
enum { MOST_UNUSED_GROUPS = 8 };

/* ---- Groups. The caller holds the world's lock ---- */

static bool group_fits(const struct group *group, const struct member_list *list, uint64_t hash,
                       const struct chosen_settings *chosen)
{
    if (group->members_hash != hash || group->settings_hash != chosen->hash)
        return false;
    /* Padding that differed would only cost a second group. */
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
    bool alike = memcmp(&group->topology.settings, &chosen->settings, sizeof chosen->settings) == 0;
    return alike && group_has_members(group, list);
}

static strata_status hold_group(struct world *world, const struct member_list *list,
                                const struct chosen_settings *chosen, struct group **held)
{
    uint64_t hash = member_list_hash(list);
    struct group *group = TAILQ_FIRST(&world->groups);
    while (group && !group_fits(group, list, hash, chosen))
        group = TAILQ_NEXT(group, in_world);
    if (group) {
        TAILQ_REMOVE(&world->groups, group, in_world);
        world->unused_groups -= group->teams == 0;
    } else {
        TRY(group_create(&world->context, list, &chosen->settings, chosen->hash, &group));
    }
    TAILQ_INSERT_HEAD(&world->groups, group, in_world);
    group->teams++;
    *held = group;
    return STRATA_OK;
}

static void release_group(struct world *world, struct group *group)
{
    if (--group->teams > 0 || ++world->unused_groups <= MOST_UNUSED_GROUPS)
        return;
    group = TAILQ_LAST(&world->groups, groups);
    while (group->teams > 0)
        group = TAILQ_PREV(group, groups, in_world);
    TAILQ_REMOVE(&world->groups, group, in_world);
    world->unused_groups--;
    group_destroy(group);
}

/* ---- Making ---- */

strata_status team_choose_settings(const struct team_parameters *parameters,
                                   struct chosen_settings *chosen)
{
    const struct settings *settings = &parameters->world->context.settings;
    const strata_team *parent = parameters->parent;
    strata_team_options options;
    chosen->settings = parent ? team_own_settings(parent) : settings->team;
    chosen->hash = parent ? parent->exec.group->settings_hash : 0;
    if (parent && !parameters->options)
        return STRATA_OK;
    TRY(SIZED_COPY(strata_team_options, &options, parameters->options));
    TRY(settings_override_team(&chosen->settings, options.settings));
    char *text = settings_shared_text(settings, &chosen->settings);
    if (!text)
        return FAIL_NO_MEMORY("a team's settings");
    chosen->hash = hash_bytes(0, text, strlen(text));
    free(text);
    return STRATA_OK;
}

strata_status team_open(const struct team_parameters *parameters,
                        const struct chosen_settings *chosen, struct team_name name,
                        strata_team **team)
{
    struct world *world = parameters->world;
    struct context *context = &world->context;
    strata_team *made = *team = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY("a team");
    made->world = world;
    TAILQ_INIT(&made->queue);
    world_lock(world);
    strata_status status = hold_group(world, &parameters->list, chosen, &made->exec.group);
    world_unlock(world);
    TRY(status);
    /* Virtual nodes share their machine's arena. */
    uint64_t key = hash_word(name.ring_key, (uint64_t)context->peers[context->rank].node);
    TRY(executor_open(&made->exec, context, made->exec.group, key, !name.creation));
    return watchdog_add_team(world->watchdog, &made->exec, name.creation, &made->watch);
}

void team_enlist(strata_team *team, uint64_t id)
{
    world_lock(team->world);
    team->exec.id = id | 1;
    team->exec.signature = hash_word(id, team->exec.group->settings_hash);
    team->listed = true;
    LIST_INSERT_HEAD(&team->world->teams, team, in_world);
    watchdog_team_is_made(team->watch);
    world_unlock(team->world);
}

strata_status team_derive(const struct team_parameters *parameters, uint64_t tag,
                          strata_team **team)
{
    struct chosen_settings chosen;
    strata_team *made;
    uint64_t members = parameters->parent ? member_list_hash(&parameters->list) : 0;
    uint64_t id = hash_word(hash_word(hash_word(parameters->world->nonce, members), tag), members);
    TRY(team_choose_settings(parameters, &chosen));
    strata_status status = team_open(parameters, &chosen, (struct team_name){id, 0}, &made);
    if (status != STRATA_OK) {
        team_destroy(made);
        return status;
    }
    team_enlist(made, id);
    *team = made;
    return STRATA_OK;
}

strata_status teams_open_world(struct world *world)
{
    struct team_parameters parameters = {.world = world, .list.count = world->context.ranks};
    return team_derive(&parameters, world->nonce, &world->team);
}

/* ---- Freeing ---- */

void team_add_balance(const strata_team *team, struct count_balance *balance)
{
    balance->unreceived += team->exec.unreceived;
    balance->shorter_blocks += team->exec.shorter_blocks;
    balance->failed_teams += team->failure != STRATA_OK;
}

void team_destroy(strata_team *team)
{
    if (!team)
        return;
    struct world *world = team->world;
    watchdog_remove_team(team->watch);
    requests_discard(team);
    cache_clear(team->cache, TEAM_CACHE_BITS);
    for (int i = 0; i < RECENT_UNEVEN_CALLS; i++)
        prepared_release(team->recent_uneven[i]);
    executor_close(&team->exec);
    world_lock(world);
    if (team->listed)
        LIST_REMOVE(team, in_world);
    team_add_balance(team, &world->balance);
    if (team->exec.group)
        release_group(world, team->exec.group);
    world_unlock(world);
    team_forget_abort(team);
    free(team->edges);
    free(team);
}

strata_status strata_team_free(strata_team *team)
{
    if (!team)
        return STRATA_OK;
    if (team == team->world->team)
        return FAIL(STRATA_ERR_ARGUMENT, "the world team is freed by strata_finalize");
    requests_drain(team);
    team_heed_abort(team);
    team_destroy(team);
    return STRATA_OK;
}

void teams_close(struct world *world)
{
    while (!LIST_EMPTY(&world->teams))
        team_destroy(LIST_FIRST(&world->teams));
    for (struct group *group = TAILQ_FIRST(&world->groups), *next; group; group = next) {
        next = TAILQ_NEXT(group, in_world);
        group_destroy(group);
    }
}
