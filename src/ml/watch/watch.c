/* The verdicts: whether a wait can still end, and telling the team when it cannot. */
#include "base/log.h"
#include "ml/watch/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MATES_PER_LOOK = 4 };

/* In seconds. Questions come at doubling intervals, from the first to the longest. */
static const double first_question = 0.125;
static const double longest_question_gap = 1;
/* For what a rank sent before it ended, a notice included, to arrive. */
static const double gone_grace = 1;
/* For a broken connection to be explained by a death; hosts refuse about once a second. */
static const double broken_grace = 4;
/* For what a live rank sent long ago to arrive. */
static const double suspicion_grace = 8;
static const double shortest_absence = 0.5;

/* ---- Worlds and teams ---- */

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

void watch_count_founding(struct world *world, uint64_t subject, int change)
{
    if (world->team)
        notes_of(world->team, world->team->ring.me)->foundings[subject % FOUNDING_COUNTERS] +=
            change;
    /* The same members may try again with the same tag. */
    world_lock(world);
    if (change < 0 && world->watch->dead_letter.subject == subject)
        world->watch->dead_letter = (struct dead_letter){0};
    world_unlock(world);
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

/* ---- Any wait ---- */

static bool question_is_due(struct watch_wait *wait)
{
    if (wait->waited < first_question || wait->waited < wait->ask_at)
        return false;
    double gap = wait->waited < longest_question_gap ? wait->waited : longest_question_gap;
    wait->ask_at = wait->waited + gap;
    wait->questions++;
    return true;
}

static bool peer_is_gone(const struct world *world, const struct watch_wait *wait)
{
    if (world_is_local(world, wait->peer))
        return mate_is_dead(world, wait->peer);
    /* Until start-up is over, a refusal may be a firewall's. */
    double since = world->team ? world->watch->line.gone_since[wait->peer] : 0;
    return since > 0 && wait->waited > gone_grace && seconds_now() > since + gone_grace;
}

static strata_status check_transfer(const struct world *world, struct watch_wait *wait)
{
    if (!wait->transfer || ofi_state(wait->transfer) != OFI_FAILED)
        return STRATA_OK;
    if (wait->broken_at == 0)
        wait->broken_at = wait->waited;
    if (wait->waited < wait->broken_at + broken_grace ||
        (world->team && world->watch->line.gone_since[wait->peer] > 0))
        return STRATA_OK;
    return FAIL(STRATA_ERR_NETWORK,
                "a transfer with world rank %d on %s through interface %s failed: %s", wait->peer,
                world_host_name(world, wait->peer), ofi_describe(world->endpoint)->interface,
                ofi_failure(wait->transfer));
}

static bool is_known_to_fail(strata_team *team)
{
    const struct notice *notice = notice_on_node(team);
    if (notice)
        team_learn(team, notice, true);
    return team->watch->known.status != STRATA_OK && team->watch->known.call <= team->calls;
}

static strata_status fail_by(const struct notice *notice)
{
    return FAIL((strata_status)notice->status, "%s", notice->explanation);
}

/* ---- A stalled call ---- */

/* Looks at a few mates each time. One that has done its part of the call is free to end. */
static int find_dead_mate(strata_team *team)
{
    const struct sm_ring *ring = &team->ring;
    for (int i = 0; i < min_int(MATES_PER_LOOK, ring->mates); i++) {
        int mate = (int)((team->watch->next_mate++ + (unsigned)ring->me) % (unsigned)ring->mates);
        int rank = team->rank_of_mate[mate];
        if (mate != ring->me && mate_is_dead(team->world, team->members[rank]) &&
            !sm_has_finished(ring, mate, ring->next))
            return rank;
    }
    return -1;
}

static void inquire(strata_team *team, int rank)
{
    struct team_watch *watch = team->watch;
    if (team->mate_of[rank] >= 0) {
        talk_to_mate(team, rank);
    } else if (question_is_due(&watch->wait)) {
        talk_ask(team, rank, watch->subject, watch->wait.questions);
        trace_ask(team);
    }
}

static bool is_past_helping(const strata_team *team, int rank)
{
    const struct suspicion *suspicion = &team->watch->suspicion;
    return suspicion->since > 0 && suspicion->rank == rank &&
           (team->mate_of[rank] >= 0 || seconds_now() > suspicion->since + suspicion_grace);
}

/* A member that never got its last letter does not have the team that the others have. */
static bool missed_the_founding(const strata_team *team, int rank)
{
    const struct dead_letter *dead = &team->world->watch->dead_letter;
    return dead->notice.status != STRATA_OK && dead->subject == team->watch->subject &&
           dead->peer == team->members[rank];
}

/* Writes the team's verdict, if there is one. */
static void judge(strata_team *team, int awaited)
{
    struct team_watch *watch = team->watch;
    char who[PHRASE_BYTES], call[PHRASE_BYTES];
    /* Deaths first: a rank that failed and then ended has left a notice, which says more. */
    bool gone = awaited >= 0 && peer_is_gone(team->world, &watch->wait);
    int dead = gone ? awaited : find_dead_mate(team);
    if (awaited >= 0)
        inquire(team, awaited);
    if (is_known_to_fail(team)) {
        watch->verdict = watch->known;
        watch->verdict_known_to_all = watch->known_to_all;
    } else if (dead >= 0) {
        notice_write(&watch->verdict, STRATA_ERR_PEER_DIED, team->calls,
                     "%s has died, so call %" PRIu64 ", %s, cannot complete",
                     phrase_rank(team, dead, who), team->calls,
                     phrase_call(team, team->calls, call));
        watch->verdict.dead_rank = dead;
    } else if (awaited >= 0 && is_past_helping(team, awaited) &&
               missed_the_founding(team, awaited)) {
        struct dead_letter *letter = &team->world->watch->dead_letter;
        notice_write(&watch->verdict, STRATA_ERR_NETWORK, team->calls, "%s",
                     letter->notice.explanation);
        *letter = (struct dead_letter){0};
    } else if (awaited >= 0 && is_past_helping(team, awaited)) {
        notice_write(&watch->verdict, STRATA_ERR_MISMATCH, team->calls,
                     "mismatch in or before call %" PRIu64 ": rank %d called %s, and rank %d has "
                     "gone on without it; STRATA_STRICT=1 finds the call",
                     team->calls, team->rank, phrase_call(team, team->calls, call), awaited);
    }
}

/* A rank that has been computing, or was suspended, has not been waiting. But the clock must run
 * for one that always looks seldom, so of several absences in a row only the first is excused. */
static double time_waited(strata_team *team, double stalled)
{
    struct team_watch *watch = team->watch;
    if (watch->since != team->stalled_since) {
        watch->since = team->stalled_since;
        watch->wait = (struct watch_wait){0};
        watch->suspicion.since = 0;
        watch->stragglers.status = STRATA_OK;
        watch->excused = 0;
        watch->was_absent = false;
        roll_end(&watch->roll);
    }
    double gap = stalled - watch->excused - watch->wait.waited;
    if (gap > shortest_absence && !watch->was_absent)
        watch->excused += gap;
    watch->was_absent = gap > shortest_absence;
    return stalled - watch->excused;
}

strata_status watch_team_stalled(strata_team *team, double stalled)
{
    struct team_watch *watch = team->watch;
    double waited = time_waited(team, stalled);
    watch->verdict = (struct notice){.dead_rank = -1};
    watch->verdict_known_to_all = false;
    watch->wait.waited = waited;
    const struct ofi_transfer *broken = watch->wait.transfer = executor_failed_transfer(team);
    int awaited = broken ? team_rank_of(team, broken->peer) : executor_awaited(team);
    watch->wait.peer = awaited >= 0 ? team->members[awaited] : -1;

    talk_serve(team->world);
    trace_answer_pending(team);
    judge(team, awaited);
    if (watch->verdict.status != STRATA_OK)
        return fail_by(&watch->verdict);
    TRY(check_transfer(team->world, &watch->wait));
    return roll_keep_time(team, awaited, waited);
}

/* ---- A failed team ---- */

/* The first rank to know tells every other node's ranks, since it may never be here to answer. */
void watch_team_failed(strata_team *team)
{
    struct team_watch *watch = team->watch;
    struct notes *notes = notes_of(team, team->ring.me);
    struct notice *notice = &watch->verdict;
    if (notice->status != (int32_t)team->failure ||
        strcmp(notice->explanation, team->explanation) != 0) {
        char self[PHRASE_BYTES];
        bool ours = team->failure == STRATA_ERR_RESOURCE || team->failure == STRATA_ERR_NETWORK;
        notice_write(notice, team->failure, team->calls, "%s%s%s",
                     ours ? phrase_rank(team, team->rank, self) : "", ours ? " has failed: " : "",
                     team->explanation);
        watch->verdict_known_to_all = false;
    }
    const struct notice *earlier = notice_on_node(team);
    notes->notice = *notice;
    atomic_store(&notes->failed, true);
    if (!watch->verdict_known_to_all && (!earlier || earlier->call > notice->call))
        talk_announce(team, &(struct message){.kind = TELL_FAILURE, .notice = *notice}, false);
}

int watch_dead_rank(const strata_team *team)
{
    return team->failure == STRATA_ERR_PEER_DIED ? team->watch->verdict.dead_rank : -1;
}

/* ---- A stalled letter ---- */

/* Only those who wait for a real straggler speak. */
static void warn_of_letter(const struct correspondence *mail, struct watch_wait *wait)
{
    const struct world *world = mail->world;
    double after = mail->settings->warn_after;
    bool local = world_is_local(world, wait->peer);
    if (after <= 0 || wait->waited < after || wait->waited < 2 * wait->warned_at ||
        (!local && wait->waited < 2 * first_question))
        return;
    wait->warned_at = wait->waited;
    double heard = seconds_now() - world->watch->seen_founding[wait->peer];
    if (local ? !mate_is_founding(world, wait->peer, mail->subject)
              : heard > 3 * longest_question_gap)
        log_message(STRATA_LOG_WARNING, "making a team has waited %.1f s for world rank %d on %s",
                    wait->waited, wait->peer, world_host_name(world, wait->peer));
}

/* Members that did get the new team may next wait for us on the parent, so they must be told. */
static void fail_parent(strata_team *parent, int dead)
{
    char who[PHRASE_BYTES];
    struct notice *verdict = &parent->watch->verdict;
    if (parent->failure != STRATA_OK)
        return;
    notice_write(verdict, STRATA_ERR_PEER_DIED, parent->calls,
                 "%s has died while a team was being made", phrase_rank(parent, dead, who));
    verdict->dead_rank = dead;
    parent->watch->verdict_known_to_all = false;
    team_fail(parent, fail_by(verdict));
}

/* A transfer can fail at one end alone, and the other would wait for ever. */
static strata_status check_letter(const struct correspondence *mail, struct watch_wait *wait)
{
    struct world *world = mail->world;
    struct dead_letter *dead = &world->watch->dead_letter;
    if (dead->notice.status != STRATA_OK && dead->subject == mail->subject &&
        dead->peer == wait->peer)
        return fail_by(&dead->notice);
    strata_status status = check_transfer(world, wait);
    if (status == STRATA_OK)
        return STRATA_OK;
    struct message news = {.kind = TELL_DEAD_LETTER, .subject = mail->subject};
    notice_write(&news.notice, status, 0, "world rank %d on %s: %s", world->host.rank,
                 world_host_name(world, world->host.rank), strata_last_error());
    talk_send(world, wait->peer, &news, 0);
    *dead = (struct dead_letter){mail->subject, wait->peer, news.notice};
    return status;
}

strata_status watch_mail_stalled(const struct correspondence *mail, struct watch_wait *wait)
{
    struct world *world = mail->world;
    const char *host = world_host_name(world, wait->peer);
    talk_serve(world);
    if (!world_is_local(world, wait->peer) && question_is_due(wait)) {
        if (world->team)
            talk_ask(world->team, wait->peer, mail->subject, wait->questions);
        if (mail->parent && mail->parent != world->team)
            talk_ask(mail->parent, team_rank_of(mail->parent, wait->peer),
                     mail->parent->watch->subject, wait->questions);
    }
    bool gone = peer_is_gone(world, wait);
    if (mail->parent && (gone || wait->waited > gone_grace) && is_known_to_fail(mail->parent))
        return fail_by(&mail->parent->watch->known);
    if (gone && mail->parent)
        fail_parent(mail->parent, team_rank_of(mail->parent, wait->peer));
    if (gone)
        return FAIL(STRATA_ERR_PEER_DIED,
                    "world rank %d on %s has died, so the team cannot be made", wait->peer, host);
    TRY(check_letter(mail, wait));
    if (mail->settings->timeout > 0 && wait->waited > mail->settings->timeout)
        return FAIL(STRATA_ERR_TIMEOUT,
                    "making a team timed out after %.1f s, waiting for world rank %d on %s",
                    wait->waited, wait->peer, host);
    warn_of_letter(mail, wait);
    return STRATA_OK;
}
