/* What a rank does with each datagram that comes. */
#include "ml/watchdog/state.h"

#include <string.h>

/* In one go, so that a rank with many askers gets back to its own work. */
enum { MOST_DATAGRAMS = 1024 };

/* ---- Answering a query ---- */

/* This rank's status in a team that it does not have, up to the call that the query is about. */
static void recall(const struct watchdog *watchdog, const struct datagram *query,
                   struct peer_status *status)
{
    *status = (struct peer_status){0};
    for (size_t i = 0; query->team && i < min_size(watchdog->freed_count, FREED_TEAMS); i++)
        if (watchdog->freed[i].team == query->team)
            *status = (struct peer_status){.freed = true, .latest = watchdog->freed[i].calls};
    for (int i = 0; i < TOMBSTONES; i++) {
        uint64_t name = watchdog->tombstones[i].team;
        if (name && (name == query->team || name == query->creation))
            *status = watchdog->tombstones[i].status;
    }
    if (status->last <= query->call)
        return;
    uint64_t later = min_size(status->last - query->call, status->count);
    status->count -= later;
    status->last = query->call;
    memmove(status->calls, status->calls + later, status->count * sizeof *status->calls);
}

/* A TCP connection that breaks takes with it messages whose sends were done. So the sender of a
 * message that is long overdue follows it with a loss probe, which cannot overtake it: only the
 * connection can tell late from lost, or from never sent. */
static void consider_loss_probe(struct watchdog *watchdog, struct team_watch *watch,
                                const struct datagram *query, const struct peer_status *own)
{
    const struct missing_message *missing = &query->query.missing;
    int asker = (int)query->header.from;
    /* Where the calls differ, or the team has failed, the status says more. */
    if (!missing->signature || own->latest < query->call ||
        (own->count > 0 && own->calls[0].signature != missing->signature) ||
        (own->report.status != STRATA_OK && own->report.call <= query->call))
        return;
    if (!watch || own->latest > query->call ||
        missing->fragment < sm_finished(&watch->exec->ring, watch->exec->group->local_rank)) {
        ofi_send_loss_probe(watchdog->context->endpoint, asker, missing->tag);
    } else {
        watch->missed = *missing;
        watch->missed_by = asker + 1;
    }
}

static bool is_local_member(const struct group *group, int rank, int world_rank)
{
    return rank >= 0 && rank < group->size && group->members[rank] == world_rank &&
           group->local_of[rank] >= 0;
}

static void answer_for_one(struct watchdog *watchdog, struct team_watch *watch,
                           const struct datagram *query)
{
    const struct context *context = watchdog->context;
    if (query->subject < 0 || query->subject >= context->ranks ||
        !context_is_local(context, query->subject))
        return;
    struct datagram answer = *query;
    answer.kind = DATAGRAM_STATUS;
    answer.status = (struct peer_status){0};
    /* Death first: whatever a rank did before it ended is then in the status too. */
    bool dead = local_is_dead(watchdog, query->subject);
    if (watch && is_local_member(watch->exec->group, query->rank, query->subject))
        status_read(watch->exec, watch->exec->group->local_of[query->rank], query->call,
                    &answer.status);
    else if (query->subject == context->rank)
        recall(watchdog, query, &answer.status);
    answer.status.dead = dead;
    answer.status.chain = local_chain(watchdog, query->subject);
    datagram_send(watchdog, (int)query->header.from, &answer);
    if (query->subject == context->rank)
        consider_loss_probe(watchdog, watch, query, &answer.status);
}

/* Without the team, a rank can speak only for itself. */
static void answer_for_self(const struct watchdog *watchdog, const struct datagram *query)
{
    struct peer_status own;
    struct datagram answer = *query;
    recall(watchdog, query, &own);
    answer.kind = DATAGRAM_STATUS;
    memset(&answer.node, 0, sizeof answer.node);
    answer.node.count = 1;
    answer.node.ranks[0].rank = (uint32_t)query->rank % SBGP_MAX_RANKS;
    answer.node.ranks[0].presence =
        presence_of(watchdog, watchdog->context->rank, own.latest, query->call) & 3;
    datagram_send(watchdog, (int)query->header.from, &answer);
}

static void answer(struct watchdog *watchdog, struct team_watch *watch,
                   const struct datagram *query)
{
    if (query->subject != WHOLE_NODE)
        answer_for_one(watchdog, watch, query);
    else if (watch)
        stragglers_answer(watch, query);
    else
        answer_for_self(watchdog, query);
}

/* ---- Taking in answers and reports ---- */

static struct creation_news *note_news(struct watchdog *watchdog, uint64_t creation, int peer,
                                       const struct error_report *report)
{
    struct creation_news *news = creation_news_of(watchdog, creation, peer);
    if (news->creation != creation || news->peer != peer)
        *news = (struct creation_news){.creation = creation, .peer = peer};
    if (report->status > STRATA_ERR_UNSUPPORTED) {
        news->report = *report;
        news->report.explanation[sizeof report->explanation - 1] = '\0';
    }
    return news;
}

static void hear_status(struct watchdog *watchdog, struct team_watch *watch,
                        const struct datagram *answer)
{
    const struct peer_status *status = &answer->status;
    int ranks = watchdog->context->ranks;
    if (answer->subject < 0 || answer->subject >= ranks || status->chain.head < 0 ||
        status->chain.head >= ranks || status->count > STATUS_CALLS || status->count > status->last)
        return;
    if (status->dead)
        oob_note_gone(&watchdog->oob, answer->subject);
    if (!answer->team) {
        struct creation_news *news =
            note_news(watchdog, answer->creation, answer->subject, &status->report);
        news->chain = status->chain;
        news->at = seconds_now();
    }
    if (!watch || answer->rank < 0 || answer->rank >= watch->exec->group->size)
        return;
    if (answer->subject == watch->wait.peer)
        wait_hear_chain(&watch->wait, status->chain);
    struct datagram again = {.team = answer->team,
                             .call = team_weigh(watch, answer->rank, status),
                             .kind = DATAGRAM_QUERY,
                             .subject = answer->subject,
                             .rank = answer->rank};
    if (again.call > 0)
        datagram_send(watchdog, (int)answer->header.from, &again);
}

static void hear_report(struct watchdog *watchdog, struct team_watch *watch,
                        const struct datagram *report)
{
    if (!report->team) {
        note_news(watchdog, report->creation, (int)report->header.from, &report->report);
    } else if (watch && report->provisional) {
        watch->stragglers = report->report;
        watch->stragglers.explanation[sizeof report->report.explanation - 1] = '\0';
    } else if (watch) {
        team_learn(watch, &report->report, true);
    }
}

static void handle(struct watchdog *watchdog, const struct datagram *datagram)
{
    struct team_watch *watch = datagram->team ? LIST_FIRST(&watchdog->teams) : NULL;
    while (watch && watch->exec->id != datagram->team)
        watch = LIST_NEXT(watch, in_world);
    if (datagram->kind == DATAGRAM_QUERY)
        answer(watchdog, watch, datagram);
    else if (datagram->kind == DATAGRAM_REPORT)
        hear_report(watchdog, watch, datagram);
    else if (datagram->subject != WHOLE_NODE)
        hear_status(watchdog, watch, datagram);
    else if (watch)
        stragglers_hear(watch, datagram);
}

void dispatch_datagrams(struct watchdog *watchdog)
{
    /* One look serves all the teams that are stalled. */
    double now = seconds_now();
    if (now < watchdog->served_at + WATCHDOG_INTERVAL / 4)
        return;
    watchdog->served_at = now;
    oob_check_refusals(&watchdog->oob);
    struct datagram datagram;
    for (enum oob_port port = OOB_QUERIES; port <= OOB_ANSWERS; port++)
        for (int i = 0; i < MOST_DATAGRAMS; i++) {
            size_t bytes = oob_receive(&watchdog->oob, port, &datagram.header, sizeof datagram);
            if (bytes == 0)
                break;
            if (bytes >= offsetof(struct datagram, query) && bytes == datagram_bytes(&datagram))
                handle(watchdog, &datagram);
        }
}
