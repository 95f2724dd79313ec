/* Setting up the watch of a world and of a team, and ending it. */
#include "base/log.h"
#include "ml/watch/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

strata_status watch_open(struct world *world, struct watch_address *mine)
{
    struct watch *watch = world->watch = calloc(1, sizeof *watch);
    if (!watch)
        return FAIL_NO_MEMORY("start-up");
    *mine = (struct watch_address){.started = process_start(getpid())};
    TRY(lifeline_open(&watch->line, world->host.rank, world->host.ranks,
                      world->endpoint ? &ofi_describe(world->endpoint)->ip : NULL, mine));
    watch->seen_founding = calloc((size_t)world->host.ranks, sizeof *watch->seen_founding);
    return watch->seen_founding ? STRATA_OK : FAIL_NO_MEMORY("start-up");
}

void watch_meet(struct world *world, const struct watch_address *addresses)
{
    memcpy(world->watch->line.addresses, addresses, (size_t)world->host.ranks * sizeof *addresses);
}

/* The probe is a notice of nothing, between the nodes' first ranks. */
void watch_probe(const struct world *world)
{
    int rank = world->host.rank;
    int ranks = world->host.ranks;
    for (int i = 1; i < ranks && world->peers[rank].mate == 0; i++)
        if (world->peers[(rank + i) % ranks].mate == 0) {
            talk_send(world, (rank + i) % ranks, &(struct message){.kind = TELL_FAILURE}, 0);
            break;
        }
}

bool watch_is_reached(struct world *world)
{
    talk_serve(world);
    return !world->endpoint || world->peers[world->host.rank].mate > 0 ||
           world->watch->line.reached;
}

void watch_ignore_refusals(struct world *world)
{
    struct lifeline *line = &world->watch->line;
    if (world->host.rank == 0)
        log_message(STRATA_LOG_WARNING, "UDP does not pass between the nodes, so a fault on "
                                        "another node may show only by STRATA_TIMEOUT");
    line->ignores_refusals = true;
    memset(line->gone_since, 0, (size_t)line->ranks * sizeof *line->gone_since);
}

void watch_close(struct world *world)
{
    if (!world->watch)
        return;
    lifeline_close(&world->watch->line);
    free(world->watch->seen_founding);
    free(world->watch);
}

strata_status watch_team_open(strata_team *team, uint64_t subject)
{
    team->watch = calloc(1, sizeof *team->watch);
    if (!team->watch)
        return FAIL_NO_MEMORY("a team");
    team->watch->subject = subject;
    team->watch->verdict.dead_rank = -1;
    return STRATA_OK;
}

void watch_team_close(strata_team *team)
{
    struct watch *watch = team->world->watch;
    if (team->journal)
        atomic_store(&notes_of(team, team->ring.me)->left, true);
    if (team->id && team->nodes > 1) {
        world_lock(team->world);
        struct keepsake *keepsake = &watch->keepsakes[watch->kept++ % KEEPSAKES];
        keepsake->team = team->id;
        account_of_mate(team, team->rank, team->calls, &keepsake->account);
        world_unlock(team->world);
    }
    if (team->watch)
        roll_end(&team->watch->roll);
    free(team->watch);
}
