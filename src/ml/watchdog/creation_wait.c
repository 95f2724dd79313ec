/* Whether a set-up message can still pass, while a team is being created. */
#include "base/log.h"
#include "ml/watchdog/state.h"

static void warn_if_due(const struct watchdog *watchdog, struct creation_wait *wait)
{
    double waited = wait->wait.waited, now = seconds_now();
    _Atomic double *node_warned_at = stragglers_warned_at(watchdog, &wait->wait);
    int head = wait_chain(&wait->wait).head;
    if (wait->wait.warn_after <= 0 || waited < wait->wait.warn_after ||
        waited < 2 * wait->warned_at || wait->wait.queries == 1 ||
        wait_is_told_by_another(&wait->wait))
        return;
    wait->warned_at = waited;
    if (atomic_exchange(node_warned_at, now) < now - waited / 4)
        log_message(STRATA_LOG_WARNING, "making a team has waited %.1f s for world rank %d on %s",
                    waited, head, context_host_name(watchdog->context, head));
}

/* Returns an error if the peer has said that the creation has failed there. */
static strata_status ask_remote_peer(struct watchdog *watchdog, struct creation_wait *wait)
{
    struct datagram query = {.creation = wait->creation,
                             .kind = DATAGRAM_QUERY,
                             .subject = wait->peer,
                             .rank = wait->peer};
    if (wait_query_is_due(&wait->wait))
        query_send(watchdog, watchdog->world->group, &query, wait->wait.queries);
    struct creation_news *news = creation_news_of(watchdog, wait->creation, wait->peer);
    if (news->creation != wait->creation || news->peer != wait->peer)
        return STRATA_OK;
    if (news->at > 0)
        wait_hear_chain(&wait->wait, news->chain);
    news->at = 0;
    return news->report.status == STRATA_OK ? STRATA_OK : report_raise(&news->report);
}

/* A transfer can fail at one end alone, and the other would wait for ever. */
static strata_status check_transfer(const struct watchdog *watchdog, struct creation_wait *wait)
{
    const struct context *context = watchdog->context;
    strata_status status = wait_check_transfer(watchdog, &wait->wait, wait->transfer);
    if (status == STRATA_OK)
        return STRATA_OK;
    struct datagram report = {.creation = wait->creation, .kind = DATAGRAM_REPORT};
    report_write(&report.report, status, 0, "world rank %d on %s: %s", context->rank,
                 context_host_name(context, context->rank), strata_last_error());
    datagram_send(watchdog, wait->peer, &report);
    return status;
}

/* In seconds, for a member that has left the parent's call in good order to send its message. */
static const double parent_grace = 1;

static strata_status check_parent(struct team_watch *parent)
{
    const struct error_report *nearby = local_report(parent->exec);
    if (nearby)
        team_learn(parent, nearby, true);
    bool failed = parent->known.status != STRATA_OK && parent->known.call <= parent->exec->calls;
    return failed ? report_raise(&parent->known) : STRATA_OK;
}

static void blame_on_parent(struct team_watch *parent, int world_rank)
{
    char who[PHRASE_BYTES];
    struct error_report report;
    int dead = group_rank_of(parent->exec->group, world_rank);
    report_write(&report, STRATA_ERR_PEER_DIED, parent->exec->calls,
                 "%s has died while a team was being made", phrase_rank(parent->exec, dead, who));
    report.dead_rank = dead;
    team_learn(parent, &report, false);
}

strata_status watchdog_blame_death(struct team_watch *watch)
{
    lock_take(&watch->watchdog->context->lock);
    watch->diagnosis = watch->known;
    watch->diagnosis_known_to_all = watch->known_to_all;
    lock_release(&watch->watchdog->context->lock);
    return watch->diagnosis.status == STRATA_ERR_PEER_DIED ? report_raise(&watch->diagnosis)
                                                           : STRATA_OK;
}

strata_status watchdog_check_creation(struct watchdog *watchdog, struct creation_wait *wait)
{
    const struct context *context = watchdog->context;
    double waited = stopwatch_read(&wait->stopwatch) + WATCHDOG_INTERVAL;
    wait_update(&wait->wait, wait->peer, waited, wait->settings->warn_after);
    wait_publish(watchdog, &wait->wait);
    dispatch_datagrams(watchdog);
    if (context_is_local(context, wait->peer))
        wait_hear_chain(&wait->wait, local_chain(watchdog, wait->peer));
    else
        TRY(ask_remote_peer(watchdog, wait));
    bool dead = wait_peer_is_dead(watchdog, &wait->wait);
    if (wait->parent && (dead || waited > parent_grace))
        TRY(check_parent(wait->parent));
    if (dead && wait->parent)
        blame_on_parent(wait->parent, wait->peer);
    if (dead)
        return FAIL(STRATA_ERR_PEER_DIED,
                    "world rank %d on %s has died, so the team cannot be made", wait->peer,
                    context_host_name(context, wait->peer));
    TRY(check_transfer(watchdog, wait));
    int head = wait_chain(&wait->wait).head;
    if (wait->settings->timeout > 0 && waited > wait->settings->timeout)
        return FAIL(STRATA_ERR_TIMEOUT,
                    "making a team timed out after %.1f s, waiting for world rank %d on %s", waited,
                    head, context_host_name(context, head));
    warn_if_due(watchdog, wait);
    return STRATA_OK;
}
