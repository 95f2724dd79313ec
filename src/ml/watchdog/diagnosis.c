/* Whether a stalled call can still end, and telling the team when it cannot. */
#include "ml/exec/executor.h"
#include "ml/watchdog/state.h"

#include <inttypes.h>
#include <string.h>

enum { LOCAL_RANKS_PER_LOOK = 4 };

/* In seconds. */
static const double first_loss_probe = 1;
static const double answer_grace = 2; /* for a peer to say which call it made */

/* ---- Looking at the peers ---- */

/* Looks at a few each time. One that has done its part of the call is free to end. */
static int find_dead_local_rank(struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    const struct group *group = exec->group;
    for (int i = 0; i < min_int(LOCAL_RANKS_PER_LOOK, group->local_size); i++) {
        int local = (int)((watch->next_local++ + (unsigned)group->local_rank) %
                          (unsigned)group->local_size);
        int rank = group->rank_of_local[local];
        if (local_is_dead(watch->watchdog, group->members[rank]) &&
            sm_finished(&exec->ring, local) < exec->ring.next)
            return rank;
    }
    return -1;
}

static void conclude_gone_on(struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    char call[PHRASE_BYTES];
    report_write(&watch->diagnosis, STRATA_ERR_MISMATCH, exec->calls,
                 "mismatch in or before call %" PRIu64 ": rank %d called %s, and rank %d has "
                 "gone on without it; STRATA_STRICT=1 finds the call",
                 exec->calls, exec->group->rank, phrase_call(exec, exec->calls, call),
                 watch->awaited);
}

static void look_at_local_peer(struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    int local = exec->group->local_of[watch->awaited];
    struct peer_status status;
    wait_hear_chain(&watch->wait, local_chain(watch->watchdog, watch->wait.peer));
    status_read(exec, local, exec->calls, &status);
    if (status.last == exec->calls && status.count == 0)
        conclude_gone_on(watch);
    else if (status.last == exec->calls && executor_check_counts(exec) != STRATA_OK)
        report_write(&watch->diagnosis, STRATA_ERR_MISMATCH, exec->calls, "%s",
                     strata_last_error());
    for (uint64_t earlier; (earlier = team_weigh(watch, watch->awaited, &status)) > 0;)
        status_read(exec, local, earlier, &status);
}

static void query_remote_peer(const struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    struct datagram query = {.team = exec->id,
                             .creation = watch->creation,
                             .call = exec->calls,
                             .kind = DATAGRAM_QUERY,
                             .subject = watch->wait.peer,
                             .rank = watch->awaited};
    uint64_t fragment;
    const struct transfer *awaited = executor_awaited_transfer(exec, &fragment);
    if (awaited && awaited->rank == watch->awaited && !awaited->ofi.sends &&
        ofi_state(&awaited->ofi) == OFI_PENDING && watch->wait.waited >= first_loss_probe)
        query.query.missing = (struct missing_message){exec->signature, fragment, awaited->ofi.tag};
    query_send(watch->watchdog, exec->group, &query, watch->wait.queries);
}

/* For a peer that has sent its part and left Strata, and so answers no query. */
static void conclude_other_call(struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    char call[PHRASE_BYTES];
    report_write(&watch->diagnosis, STRATA_ERR_MISMATCH, exec->calls,
                 "mismatch in or before call %" PRIu64 ": rank %d called %s, and rank %d has sent "
                 "the data of another call; STRATA_STRICT=1 finds it",
                 exec->calls, exec->group->rank, phrase_call(exec, exec->calls, call),
                 watch->awaited);
}

static void send_loss_probe_if_asked(struct team_watch *watch)
{
    int asker = watch->missed_by - 1;
    if (asker >= 0 &&
        executor_has_sent(watch->exec, asker, watch->missed.fragment, watch->missed.tag))
        ofi_send_loss_probe(watch->exec->context->endpoint, asker, watch->missed.tag);
    watch->missed_by = 0;
}

/* ---- A stalled call ---- */

/* Writes the team's diagnosis, if there is one. What is certain replaces what was inferred. */
static void diagnose(struct team_watch *watch, const struct transfer *broken)
{
    const struct exec *exec = watch->exec;
    char who[PHRASE_BYTES], call[PHRASE_BYTES];
    /* Deaths first: a rank that failed and then ended has left a report, which says more. */
    bool gone = watch->awaited >= 0 && wait_peer_is_dead(watch->watchdog, &watch->wait);
    int dead = gone ? watch->awaited : find_dead_local_rank(watch);
    if (watch->awaited >= 0 && exec->group->local_of[watch->awaited] >= 0)
        look_at_local_peer(watch);
    else if (watch->awaited >= 0 && wait_query_is_due(&watch->wait))
        query_remote_peer(watch);
    if (!broken && watch->awaited >= 0 && exec->group->local_of[watch->awaited] < 0 &&
        watch->wait.waited > answer_grace && executor_has_stray_message(exec, watch->awaited))
        conclude_other_call(watch);
    if (broken && ofi_failure_kind(&broken->ofi) == OFI_NEVER_SENT)
        conclude_gone_on(watch);
    const struct error_report *nearby = local_report(exec);
    if (nearby)
        team_learn(watch, nearby, true);

    if (watch->known.status != STRATA_OK && watch->known.call <= exec->calls) {
        watch->diagnosis = watch->known;
        watch->diagnosis_known_to_all = watch->known_to_all;
    } else if (dead >= 0) {
        report_write(&watch->diagnosis, STRATA_ERR_PEER_DIED, exec->calls,
                     "%s has died, so call %" PRIu64 ", %s, cannot complete",
                     phrase_rank(exec, dead, who), exec->calls,
                     phrase_call(exec, exec->calls, call));
        watch->diagnosis.dead_rank = dead;
    }
}

/* A rank that has been computing, or was suspended, has not been waiting. But the clock must run
 * for one that always looks seldom, so of several absences in a row only the first is excused. */
static double time_waited(struct team_watch *watch, double since)
{
    if (watch->since != since) {
        watch->since = since;
        watch->wait = (struct peer_wait){0};
        watch->stragglers.status = STRATA_OK;
        watch->excused = 0;
        watch->was_absent = false;
        stragglers_end_query(&watch->query);
    }
    double stalled = seconds_now() - since;
    double gap = stalled - watch->excused - watch->wait.waited;
    if (gap > LONGEST_LOOK_GAP && !watch->was_absent)
        watch->excused += gap;
    watch->was_absent = gap > LONGEST_LOOK_GAP;
    return stalled - watch->excused;
}

strata_status watchdog_check_team(struct team_watch *watch, double since, bool in_background)
{
    const struct exec *exec = watch->exec;
    const struct transfer *broken = executor_failed_transfer(exec);
    double waited = time_waited(watch, since);
    watch->awaited = broken ? broken->rank : executor_awaited(exec);
    wait_update(&watch->wait, watch->awaited >= 0 ? exec->group->members[watch->awaited] : -1,
                waited, exec->group->topology.settings.warn_after);
    watch->diagnosis.status = STRATA_OK;
    watch->diagnosis_known_to_all = false;
    if (!in_background)
        wait_publish(watch->watchdog, &watch->wait);

    dispatch_datagrams(watch->watchdog);
    send_loss_probe_if_asked(watch);
    diagnose(watch, broken);
    if (watch->diagnosis.status != STRATA_OK)
        return report_raise(&watch->diagnosis);
    TRY(wait_check_transfer(watch->watchdog, &watch->wait, broken ? &broken->ofi : NULL));
    return stragglers_keep_time(watch);
}

/* ---- A failed team ---- */

/* The first rank to know tells every other node's ranks, since it may never be here to answer. */
void watchdog_report_failure(struct team_watch *watch, strata_status status,
                             const char *explanation)
{
    const struct exec *exec = watch->exec;
    struct watchdog_block *block = status_block_of(exec, exec->group->local_rank);
    struct error_report *report = &watch->diagnosis;
    if (report->status != (int32_t)status || strcmp(report->explanation, explanation) != 0) {
        char self[PHRASE_BYTES];
        bool ours = status == STRATA_ERR_RESOURCE || status == STRATA_ERR_NETWORK;
        report_write(report, status, exec->calls, "%s%s%s",
                     ours ? phrase_rank(exec, exec->group->rank, self) : "",
                     ours ? " has failed: " : "", explanation);
        watch->diagnosis_known_to_all = false;
    }
    const struct error_report *earlier = local_report(exec);
    block->report = *report;
    atomic_store(&block->failed, true);
    if (!watch->diagnosis_known_to_all && (!earlier || earlier->call > report->call))
        report_announce(exec, watch->watchdog, &(struct datagram){.report = *report}, false);
}

int watchdog_dead_rank(const struct team_watch *watch)
{
    const struct watchdog_block *block =
        status_block_of(watch->exec, watch->exec->group->local_rank);
    return atomic_load(&block->failed) ? block->report.dead_rank : -1;
}
