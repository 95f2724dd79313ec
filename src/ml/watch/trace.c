/* Tells a lost message from a late one.
 *
 * A TCP connection that breaks takes with it messages whose sends were done, of any team. So a rank
 * that has long waited for a message asks its sender, which follows the message with a tracer if it
 * has indeed sent it. */
#include "ml/watch/state.h"

static const double first_trace = 1; /* in seconds */

void trace_ask(const strata_team *team)
{
    uint64_t fragment;
    const struct ofi_transfer *awaited = executor_awaited_transfer(team, &fragment);
    if (!awaited || awaited->sends || ofi_state(awaited) != OFI_PENDING ||
        team->watch->wait.waited < first_trace)
        return;
    struct message question = {.kind = ASK_TRACE,
                               .team = team->id,
                               .call = team->calls,
                               .missing = {team->signature, fragment, awaited->tag}};
    talk_send(team->world, awaited->peer, &question, 0);
}

void trace_hear(struct world *world, strata_team *team, const struct message *question)
{
    const struct missing_message *missing = &question->missing;
    int asker = (int)question->header.from;
    struct account own;
    if (team)
        account_of_mate(team, team->rank, question->call, &own);
    else
        talk_recall(world->watch, question->team, question->call, &own);
    /* Otherwise it was never to be sent, and the asker learns why from the account. */
    bool agreed = own.count > 0 && own.last == question->call &&
                  own.calls[0].signature == missing->signature &&
                  (own.notice.status == STRATA_OK || own.notice.call > question->call);
    if (!agreed)
        return;
    if (!team || sm_is_before(missing->fragment, sm_finished(&team->ring, team->ring.me))) {
        ofi_send_tracer(world->endpoint, asker, missing->tag);
    } else {
        team->watch->missed = *missing;
        team->watch->missed_by = asker + 1;
    }
}

void trace_answer_pending(strata_team *team)
{
    struct team_watch *watch = team->watch;
    if (watch->missed_by &&
        executor_has_sent(team, watch->missed_by - 1, watch->missed.fragment, watch->missed.tag))
        ofi_send_tracer(team->world->endpoint, watch->missed_by - 1, watch->missed.tag);
    watch->missed_by = 0;
}
