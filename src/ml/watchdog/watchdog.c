/* The watchdog's records: of a world, of its teams, and of the teams that are no more. */
#include "ml/watchdog/state.h"

#include <stdlib.h>

strata_status watchdog_open(struct context *context, struct watchdog **watchdog,
                            struct oob_address *mine)
{
    struct watchdog *made = *watchdog = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY("start-up");
    made->context = context;
    return oob_open(&made->oob, context->rank, context->ranks,
                    context->endpoint ? &ofi_describe(context->endpoint)->ip : NULL,
                    context->settings.ports, mine);
}

void watchdog_close(struct watchdog *watchdog)
{
    if (watchdog)
        oob_close(&watchdog->oob);
    free(watchdog);
}

struct oob *watchdog_channel(struct watchdog *watchdog) { return &watchdog->oob; }

strata_status watchdog_add_team(struct watchdog *watchdog, struct exec *exec, uint64_t creation,
                                struct team_watch **watch)
{
    struct team_watch *made = *watch = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY("a team");
    made->watchdog = watchdog;
    made->exec = exec;
    made->creation = creation;
    lock_take(&watchdog->context->lock);
    if (!watchdog->world)
        watchdog->world = exec;
    LIST_INSERT_HEAD(&watchdog->teams, made, in_world);
    lock_release(&watchdog->context->lock);
    return STRATA_OK;
}

/* Its last set-up message may have failed at the other end. */
void watchdog_team_is_made(struct team_watch *watch)
{
    const struct watchdog *watchdog = watch->watchdog;
    for (size_t i = 0; watch->creation && i < COUNT_OF(watchdog->creation_news); i++)
        if (watchdog->creation_news[i].creation == watch->creation)
            team_learn(watch, &watchdog->creation_news[i].report, false);
}

static struct peer_status *new_tombstone(struct watchdog *watchdog, uint64_t team)
{
    struct tombstone *tombstone = &watchdog->tombstones[watchdog->buried++ % TOMBSTONES];
    tombstone->team = team;
    return &tombstone->status;
}

/* Local peers need neither record, as a status block outlasts its rank's hold on the team. */
static void remember(struct watchdog *watchdog, const struct exec *exec)
{
    struct peer_status *status = new_tombstone(watchdog, exec->id);
    status_read(exec, exec->group->local_rank, exec->calls, status);
    if (status->report.status == STRATA_OK)
        watchdog->freed[watchdog->freed_count++ % FREED_TEAMS] =
            (struct freed_team){exec->id, exec->calls};
}

void watchdog_remove_team(struct team_watch *watch)
{
    if (!watch)
        return;
    struct watchdog *watchdog = watch->watchdog;
    const struct exec *exec = watch->exec;
    atomic_store(&status_block_of(exec, exec->group->local_rank)->freed, true);
    lock_take(&watchdog->context->lock);
    LIST_REMOVE(watch, in_world);
    if (exec->id && exec->group->nodes > 1)
        remember(watchdog, exec);
    lock_release(&watchdog->context->lock);
    stragglers_end_query(&watch->query);
    free(watch);
}

void watchdog_report_creation(struct watchdog *watchdog, uint64_t creation, strata_status status)
{
    /* All members have heard of any other error, and may try again with the same tag. */
    if (status != STRATA_ERR_NETWORK && status != STRATA_ERR_TIMEOUT &&
        status != STRATA_ERR_PEER_DIED)
        return;
    lock_take(&watchdog->context->lock);
    struct peer_status *tombstone = new_tombstone(watchdog, creation);
    *tombstone = (struct peer_status){0};
    report_write(&tombstone->report, status, 0, "%s", strata_last_error());
    lock_release(&watchdog->context->lock);
}
