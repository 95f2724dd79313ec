/* Names the ranks that a stalled call lacks.
 *
 * One rank calls the roll: it asks each node which of its ranks have reached the call. The question
 * also keeps the node from doing the same, so a job of any size gives about one report. */
#include "base/log.h"
#include "ml/watch/state.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum presence { SILENT, ARRIVED, ABSENT };

/* The first pass asks one rank of each node, and the others all that are still silent. */
enum { PASSES = 3, QUESTIONS_AT_ONCE = 64, RUNS_NAMED = 4, LIST_BYTES = 176 };

/* In seconds. */
static const double pass_pause = 0.1;
static const double head_start = 0.03;  /* of a rank over one twice as high */
static const double longest_lead = 1.5; /* of a roll call before the timeout */

static bool has_arrived(const strata_team *team, int mate, uint64_t call)
{
    return journal_latest(&notes_of(team, mate)->journal) >= call;
}

/* ---- Words ---- */

static int end_of_run(const strata_team *team, const unsigned char *presence, int first)
{
    const struct world_peer *peers = team->world->peers;
    int end = first + 1;
    while (end < team->size && presence[end] == presence[first] &&
           peers[team->members[end]].node == peers[team->members[first]].node)
        end++;
    return end;
}

/* Such as "; not arrived: rank 3 on a, ranks 8-11 on b and 40 more", or nothing. */
static void list_ranks(const strata_team *team, const unsigned char *presence, enum presence wanted,
                       const char *heading, char text[LIST_BYTES])
{
    int used = 0, runs = 0, more = 0;
    text[0] = '\0';
    for (int first = 0, end; presence && first < team->size; first = end) {
        end = end_of_run(team, presence, first);
        if (presence[first] != wanted)
            continue;
        char run[PHRASE_BYTES];
        if (end - first == 1)
            phrase_rank(team, first, run);
        else
            snprintf(run, sizeof run, "ranks %d-%d on %s", first, end - 1,
                     world_host_name(team->world, team->members[first]));
        if (runs && (more || runs == RUNS_NAMED || used + strlen(run) > LIST_BYTES - 24))
            more += end - first;
        else
            used += snprintf(text + used, (size_t)(LIST_BYTES - used), "%s%s",
                             runs++ ? ", " : heading, run);
    }
    if (more)
        snprintf(text + used, (size_t)(LIST_BYTES - used), " and %d more", more);
}

/* Sets the last error. Without a roll call, it knows only this node. */
static void explain_stall(strata_team *team, int awaited, double waited, const char *verb)
{
    struct roll_call *roll = &team->watch->roll;
    char call[PHRASE_BYTES], self[PHRASE_BYTES], peer[PHRASE_BYTES];
    char absent[LIST_BYTES], silent[LIST_BYTES];
    bool called = roll->presence != NULL;
    if (!called)
        roll->presence = calloc((size_t)team->size, 1);
    for (int mate = 0; roll->presence && mate < team->ring.mates; mate++)
        roll->presence[team->rank_of_mate[mate]] =
            has_arrived(team, mate, team->calls) ? ARRIVED : ABSENT;
    list_ranks(team, roll->presence, ABSENT, "; not arrived: ", absent);
    list_ranks(team, called ? roll->presence : NULL, SILENT, "; busy or cut off: ", silent);
    bool named = *absent || *silent || awaited < 0;
    status_explain("call %" PRIu64 ", %s, %s %.1f s in %s%s%s%s%s", team->calls,
                   phrase_call(team, team->calls, call), verb, waited,
                   phrase_rank(team, team->rank, self), absent, silent,
                   named ? "" : "; nothing comes from ",
                   named ? "" : phrase_rank(team, awaited, peer));
    roll_end(roll);
}

/* ---- Calling the roll ---- */

void roll_end(struct roll_call *roll)
{
    free(roll->presence);
    *roll = (struct roll_call){0};
}

static void roll_begin(strata_team *team, double last_called, double now)
{
    struct notes *node = notes_of(team, 0);
    if (!atomic_compare_exchange_strong(&node->roll_called_at, &last_called, now))
        return;
    node->roll_caller = team->rank;
    team->watch->roll = (struct roll_call){.presence = calloc((size_t)team->size, 1),
                                           .call = team->calls,
                                           .pass = team->nodes > 1 ? 0 : PASSES};
}

/* Returns whether it is over. */
static bool roll_advance(strata_team *team, double now)
{
    struct roll_call *roll = &team->watch->roll;
    struct message question = {
        .kind = ASK_ROLL, .rank = team->rank, .team = team->id, .call = roll->call};
    if (now < roll->pass_ended_at + pass_pause || roll->pass == PASSES)
        return now >= roll->pass_ended_at + pass_pause;
    for (int asked = 0; asked < QUESTIONS_AT_ONCE && roll->next < team->size; roll->next++) {
        int peer = team->members[roll->next];
        if (team->mate_of[roll->next] < 0 && roll->presence[roll->next] == SILENT &&
            (roll->pass > 0 || team->world->peers[peer].mate == 0)) {
            talk_send(team->world, peer, &question, 0);
            asked++;
        }
    }
    if (roll->next == team->size)
        *roll = (struct roll_call){roll->presence, roll->call, roll->pass + 1, 0, now};
    return false;
}

static bool all_have_answered(const strata_team *team)
{
    for (int rank = 0; rank < team->size; rank++)
        if (team->mate_of[rank] < 0 && team->watch->roll.presence[rank] == SILENT)
            return false;
    return true;
}

void roll_answer(const strata_team *team, const struct message *question)
{
    struct notes *node = notes_of(team, 0);
    double now = seconds_now();
    /* Of two that call the roll at once, the lower goes on. */
    if (question->rank < node->roll_caller || now > node->roll_called_at + PASSES * pass_pause) {
        node->roll_caller = question->rank;
        node->roll_called_at = now;
    }
    struct message answer = {.kind = TELL_ROLL, .team = team->id, .call = question->call};
    for (int mate = 0; mate < team->ring.mates; mate++) {
        answer.roll.names[answer.roll.count].rank = (uint32_t)team->rank_of_mate[mate] & INT32_MAX;
        answer.roll.names[answer.roll.count++].arrived = has_arrived(team, mate, question->call);
        if (answer.roll.count == ROLL_NAMES || mate == team->ring.mates - 1) {
            talk_send(team->world, (int)question->header.from, &answer, 0);
            answer.roll.count = 0;
        }
    }
}

void roll_hear(strata_team *team, const struct message *answer)
{
    struct roll_call *roll = &team->watch->roll;
    if (!roll->presence || answer->call != roll->call || answer->roll.count > ROLL_NAMES)
        return;
    for (uint32_t i = 0; i < answer->roll.count; i++)
        if (answer->roll.names[i].rank < team->size)
            roll->presence[answer->roll.names[i].rank] =
                answer->roll.names[i].arrived ? ARRIVED : ABSENT;
}

/* ---- Keeping time ---- */

static double least(double a, double b) { return a < b ? a : b; }

/* Reports come at doubling intervals. Both times count from the start of the stall. */
static double next_report(const struct team_settings *settings, double last_called)
{
    if (settings->warn_after <= 0)
        return INFINITY;
    if (last_called <= 0)
        return settings->warn_after;
    return last_called + (last_called > settings->warn_after ? last_called : settings->warn_after);
}

/* So that every rank can fail at the timeout, and yet name the stragglers. */
static void share_stragglers(strata_team *team, int awaited, double timeout)
{
    struct message message = {.kind = TELL_STRAGGLERS};
    explain_stall(team, awaited, timeout, "timed out after");
    notice_write(&message.notice, STRATA_ERR_TIMEOUT, team->calls, "%s", strata_last_error());
    roll_hear_stragglers(team, &message.notice);
    talk_announce(team, &message, true);
}

void roll_hear_stragglers(strata_team *team, const struct notice *notice)
{
    team->watch->stragglers = *notice;
    team->watch->stragglers.explanation[sizeof notice->explanation - 1] = '\0';
}

static strata_status time_out(strata_team *team, int awaited, double waited)
{
    const struct notice *stragglers = &team->watch->stragglers;
    if (stragglers->status != STRATA_OK && stragglers->call == team->calls)
        status_explain("%s", stragglers->explanation);
    else
        explain_stall(team, awaited, waited, "timed out after");
    return STRATA_ERR_TIMEOUT;
}

strata_status roll_keep_time(strata_team *team, int awaited, double waited)
{
    const struct team_settings *settings = &team->topology.settings;
    struct roll_call *roll = &team->watch->roll;
    const struct notes *node = notes_of(team, 0);
    double now = seconds_now();
    double timeout = settings->timeout > 0 ? settings->timeout : INFINITY;
    bool alone = team->nodes == 1;
    if (waited >= timeout)
        return time_out(team, awaited, waited);

    double last_called = node->roll_called_at;
    double called_after = last_called - (now - waited);
    double due = next_report(settings, called_after);
    double last_roll = timeout - least(timeout / 2, longest_lead);
    if (!alone && called_after < last_roll - pass_pause)
        due = least(due, last_roll);
    int doublings = 31 - __builtin_clz((unsigned)team->rank + 1);
    if (!roll->presence && waited >= due + head_start * doublings)
        roll_begin(team, last_called, now);
    else if (roll->presence && node->roll_caller < team->rank)
        roll_end(roll);

    bool is_last = !alone && waited >= last_roll;
    if (!roll->presence || !(roll_advance(team, now) || (is_last && all_have_answered(team))))
        return STRATA_OK;
    if (!is_last) {
        explain_stall(team, awaited, waited, "has waited");
        log_message(STRATA_LOG_WARNING, "%s", strata_last_error());
    } else {
        share_stragglers(team, awaited, timeout);
    }
    return STRATA_OK;
}
