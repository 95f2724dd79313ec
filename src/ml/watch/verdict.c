/* Whether a stalled call can still end, and telling the team when it cannot. */
#include "ml/watch/state.h"

#include <inttypes.h>
#include <string.h>

enum { MATES_PER_LOOK = 4 };

/* In seconds. */
static const double suspicion_grace = 8; /* for what a live rank sent long ago to arrive */
static const double shortest_absence = 0.5;

/* ---- A stalled call ---- */

/* Looks at a few mates each time. One that has done its part of the call is free to end. */
static int find_dead_mate(strata_team *team)
{
    const struct sm_ring *ring = &team->ring;
    for (int i = 0; i < min_int(MATES_PER_LOOK, ring->mates); i++) {
        int mate = (int)((team->watch->next_mate++ + (unsigned)ring->me) % (unsigned)ring->mates);
        int rank = team->rank_of_mate[mate];
        if (mate != ring->me && mate_is_dead(team->world, team->members[rank]) &&
            sm_is_before(sm_finished(ring, mate), ring->next))
            return rank;
    }
    return -1;
}

static void inquire(strata_team *team, int rank)
{
    struct team_watch *watch = team->watch;
    if (team->mate_of[rank] >= 0) {
        talk_to_mate(team, rank);
    } else if (wait_question_is_due(&watch->wait)) {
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

/* Writes the team's verdict, if there is one. */
static void judge(strata_team *team, int awaited)
{
    struct team_watch *watch = team->watch;
    char who[PHRASE_BYTES], call[PHRASE_BYTES];
    /* Deaths first: a rank that failed and then ended has left a notice, which says more. */
    bool gone = awaited >= 0 && wait_peer_is_gone(team->world, &watch->wait);
    int dead = gone ? awaited : find_dead_mate(team);
    if (awaited >= 0)
        inquire(team, awaited);
    if (team_is_known_to_fail(team)) {
        watch->verdict = watch->known;
        watch->verdict_known_to_all = watch->known_to_all;
    } else if (dead >= 0) {
        notice_write(&watch->verdict, STRATA_ERR_PEER_DIED, team->calls,
                     "%s has died, so call %" PRIu64 ", %s, cannot complete",
                     phrase_rank(team, dead, who), team->calls,
                     phrase_call(team, team->calls, call));
        watch->verdict.dead_rank = dead;
    } else if (awaited >= 0 && is_past_helping(team, awaited) && letters_lost(team)) {
        watch->verdict = *letters_lost(team);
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
        return notice_raise(&watch->verdict);
    TRY(wait_check_transfer(team->world, &watch->wait));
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
