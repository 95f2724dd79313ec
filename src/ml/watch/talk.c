/* Questions, answers and notices. Nothing here needs an answer to come. */
#include "ml/watch/state.h"

#include <string.h>

/* In one go, so that a rank with many askers gets back to its own work. */
enum { MOST_MESSAGES = 1024 };
enum { ANNOUNCEMENT_COPIES = 2 };

static const double longest_announcement = 1; /* in seconds */

static size_t bytes_of(uint32_t kind)
{
    const struct message *any = NULL;
    const size_t bodies[MESSAGE_KINDS] = {
        [ASK_TRACE] = sizeof any->missing,      [TELL_ACCOUNT] = sizeof any->account,
        [TELL_ROLL] = sizeof any->roll,         [TELL_FAILURE] = sizeof any->notice,
        [TELL_STRAGGLERS] = sizeof any->notice, [TELL_DEAD_LETTER] = sizeof any->notice};
    return kind < MESSAGE_KINDS ? offsetof(struct message, account) + bodies[kind] : 0;
}

void talk_send(const struct world *world, int peer, struct message *message, double deadline)
{
    enum port port = message->kind < TELL_ACCOUNT ? PORT_QUESTIONS : PORT_NEWS;
    lifeline_send(&world->watch->line, peer, port, &message->header, bytes_of(message->kind),
                  deadline);
}

void talk_announce(const strata_team *team, struct message *message, bool to_mates)
{
    double deadline = seconds_now() + longest_announcement;
    message->team = team->id;
    for (int copy = 0; copy < ANNOUNCEMENT_COPIES; copy++)
        for (int rank = 0; rank < team->size; rank++)
            if (to_mates ? rank != team->rank : team->mate_of[rank] < 0)
                talk_send(team->world, team->members[rank], message, deadline);
}

bool mate_is_dead(const struct world *world, int world_rank)
{
    return process_is_dead(world->peers[world_rank].pid,
                           world->watch->line.addresses[world_rank].started);
}

bool mate_is_founding(const struct world *world, int world_rank, uint64_t subject)
{
    const strata_team *team = world->team;
    return !team ||
           notes_of(team, team->mate_of[world_rank])->foundings[subject % FOUNDING_COUNTERS];
}

/* ---- Asking ---- */

static void ask(const strata_team *team, int informant, int rank, uint64_t last, uint64_t subject)
{
    struct message question = {
        .kind = ASK_ACCOUNT, .rank = rank, .team = team->id, .call = last, .subject = subject};
    talk_send(team->world, informant, &question, 0);
}

/* A rank that computes does not answer, so each attempt also tries another rank of its node. */
void talk_ask(const strata_team *team, int rank, uint64_t subject, unsigned attempt)
{
    const struct world_peer *peers = team->world->peers;
    int peer = team->members[rank];
    uint64_t last = journal_latest(team->journal);
    ask(team, peer, rank, last, subject);
    unsigned others = 0;
    for (int i = 0; i < team->size; i++)
        others += i != rank && peers[team->members[i]].node == peers[peer].node;
    unsigned skip = others ? (attempt + (unsigned)team->rank) % others : 0;
    for (int i = 0; i < team->size; i++)
        if (i != rank && peers[team->members[i]].node == peers[peer].node && skip-- == 0)
            ask(team, team->members[i], rank, last, subject);
}

/* ---- Learning ---- */

void team_learn(strata_team *team, const struct notice *notice, bool known_to_all)
{
    struct team_watch *watch = team->watch;
    if (notice->status <= STRATA_ERR_UNSUPPORTED || notice->dead_rank >= team->size)
        return;
    if (watch->known.status != STRATA_OK &&
        (notice->call > watch->known.call ||
         (notice->call == watch->known.call && watch->known_to_all)))
        return;
    watch->known = *notice;
    watch->known.explanation[sizeof notice->explanation - 1] = '\0';
    watch->known_to_all = known_to_all;
}

bool team_is_known_to_fail(strata_team *team)
{
    const struct notice *notice = notice_on_node(team);
    if (notice)
        team_learn(team, notice, true);
    return team->watch->known.status != STRATA_OK && team->watch->known.call <= team->calls;
}

/* Returns what account_compare does. */
static uint64_t weigh(strata_team *team, const struct account *account)
{
    struct notice mismatch = {0};
    uint64_t earlier = account_compare(team, account, &mismatch);
    team_learn(team, &mismatch, false);
    team_learn(team, &account->notice, true);
    bool out_of_sight =
        account->flags & ACCOUNT_FORGOTTEN || (account->count == 0 && account->last > 0 &&
                                               account->last == journal_latest(team->journal));
    struct suspicion *suspicion = &team->watch->suspicion;
    if (out_of_sight && (suspicion->since == 0 || suspicion->rank != account->rank))
        *suspicion = (struct suspicion){account->rank, seconds_now()};
    return earlier;
}

void talk_to_mate(strata_team *team, int rank)
{
    struct account account;
    for (uint64_t last = team->calls; last > 0; last = weigh(team, &account))
        account_of_mate(team, rank, last, &account);
}

static void hear_account(strata_team *team, struct message *answer)
{
    struct watch *watch = team->world->watch;
    struct account *account = &answer->account;
    if (account->flags & ACCOUNT_FORGOTTEN) {
        account->rank = team_rank_of(team, (int)answer->header.from);
        if (account->rank != answer->rank)
            return;
    }
    if (account->rank < 0 || account->rank >= team->size || account->count > ACCOUNT_CALLS ||
        account->count > account->last)
        return;
    if (account->flags & ACCOUNT_DEAD)
        lifeline_note_gone(&watch->line, team->members[account->rank]);
    if (account->flags & ACCOUNT_FOUNDING)
        watch->seen_founding[team->members[account->rank]] = seconds_now();
    uint64_t earlier = weigh(team, account);
    if (earlier > 0)
        ask(team, (int)answer->header.from, account->rank, earlier, answer->subject);
}

static void hear_dead_letter(struct watch *watch, struct message *news)
{
    news->notice.status = STRATA_ERR_NETWORK;
    news->notice.explanation[sizeof news->notice.explanation - 1] = '\0';
    watch->dead_letter = (struct dead_letter){news->subject, (int)news->header.from, news->notice};
}

/* ---- Answering ---- */

void talk_recall(const struct watch *watch, uint64_t team, uint64_t last, struct account *account)
{
    *account = (struct account){.rank = -1, .flags = ACCOUNT_FORGOTTEN};
    for (int i = 0; i < KEEPSAKES; i++)
        if (watch->keepsakes[i].team == team)
            *account = watch->keepsakes[i].account;
    if (account->last <= last)
        return;
    uint64_t later = min_size(account->last - last, account->count);
    account->count -= later;
    account->last = last;
    memmove(account->calls, account->calls + later, account->count * sizeof *account->calls);
}

static void answer_account(struct world *world, const strata_team *team, struct message *message)
{
    int rank = message->rank;
    if (!team) {
        if (mate_is_founding(world, world->host.rank, message->subject))
            return;
        talk_recall(world->watch, message->team, message->call, &message->account);
    } else if (rank >= 0 && rank < team->size && team->mate_of[rank] >= 0) {
        bool dead = rank != team->rank && mate_is_dead(world, team->members[rank]);
        account_of_mate(team, rank, message->call, &message->account);
        message->account.flags |= dead ? ACCOUNT_DEAD : 0;
        if (mate_is_founding(world, team->members[rank], message->subject))
            message->account.flags |= ACCOUNT_FOUNDING;
    } else {
        return;
    }
    message->kind = TELL_ACCOUNT;
    talk_send(world, (int)message->header.from, message, 0);
}

static void handle(struct world *world, struct message *message)
{
    strata_team *team = LIST_FIRST(&world->teams);
    while (team && team->id != message->team)
        team = LIST_NEXT(team, in_world);
    if (message->kind == ASK_ACCOUNT)
        answer_account(world, team, message);
    else if (message->kind == ASK_TRACE)
        trace_hear(world, team, message);
    else if (message->kind == TELL_DEAD_LETTER)
        hear_dead_letter(world->watch, message);
    else if (team && message->kind == ASK_ROLL)
        roll_answer(team, message);
    else if (team && message->kind == TELL_ACCOUNT)
        hear_account(team, message);
    else if (team && message->kind == TELL_ROLL)
        roll_hear(team, message);
    else if (team && message->kind == TELL_STRAGGLERS)
        roll_hear_stragglers(team, &message->notice);
    else if (team)
        team_learn(team, &message->notice, true);
}

void talk_serve(struct world *world)
{
    struct message message;
    for (enum port port = 0; port < PORTS; port++)
        for (int i = 0; i < MOST_MESSAGES; i++) {
            size_t bytes =
                lifeline_receive(&world->watch->line, port, &message.header, sizeof message);
            if (bytes == 0)
                break;
            if (bytes >= offsetof(struct message, account) && bytes == bytes_of(message.kind))
                handle(world, &message);
        }
}
