/* Names the ranks that a stalled call lacks.
 *
 * One rank asks each node which of its ranks have reached the call. The query also keeps that node
 * from doing the same, so a team of any size gives about one warning. Only a rank that waits for
 * the head of a chain of waits warns, and its node warns of one head once for all its teams. */
#include "base/log.h"
#include "ml/exec/executor.h"
#include "ml/watchdog/state.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The first pass asks one rank of each node, and the others all that are still silent. */
enum { PASSES = 3, QUERIES_AT_ONCE = 64, RUNS_NAMED = 4, LIST_BYTES = 176 };

/* In seconds. */
static const double pass_pause = 0.1;
static const double head_start = 0.03;  /* of a rank over one twice as high */
static const double longest_lead = 1.5; /* of a query before the timeout */
static const double never = FLT_MAX;

enum presence presence_of(const struct watchdog *watchdog, int world_rank, uint64_t latest,
                          uint64_t call)
{
    if (latest >= call)
        return ARRIVED;
    return local_chain(watchdog, world_rank).label ? WAITING : ABSENT;
}

static enum presence local_presence(const struct team_watch *watch, int local, uint64_t call)
{
    const struct group *group = watch->exec->group;
    return presence_of(watch->watchdog, group->members[group->rank_of_local[local]],
                       local_latest_call(watch->exec, local), call);
}

_Atomic double *stragglers_warned_at(const struct watchdog *watchdog, const struct peer_wait *wait)
{
    unsigned head = (unsigned)wait_chain(wait).head;
    return &status_block_of(watchdog->world, 0)->warned_at[hash_word(0, head) % WARNING_SLOTS];
}

/* ---- Words ---- */

static int end_of_run(const struct exec *exec, const unsigned char *presence, int first)
{
    const struct world_peer *peers = exec->context->peers;
    const int *members = exec->group->members;
    int end = first + 1;
    while (end < exec->group->size && presence[end] == presence[first] &&
           peers[members[end]].node == peers[members[first]].node)
        end++;
    return end;
}

/* Such as "; not arrived: rank 3 on a, ranks 8-11 on b and 40 more", or nothing. */
static void list_ranks(const struct exec *exec, const unsigned char *presence, enum presence wanted,
                       const char *heading, char text[LIST_BYTES])
{
    int used = 0, runs = 0, more = 0;
    text[0] = '\0';
    for (int first = 0, end; presence && first < exec->group->size; first = end) {
        end = end_of_run(exec, presence, first);
        if (presence[first] != wanted)
            continue;
        char run[PHRASE_BYTES];
        if (end - first == 1)
            phrase_rank(exec, first, run);
        else
            snprintf(run, sizeof run, "ranks %d-%d on %s", first, end - 1,
                     context_host_name(exec->context, exec->group->members[first]));
        if (runs && (more || runs == RUNS_NAMED || used + strlen(run) > LIST_BYTES - 24))
            more += end - first;
        else
            used += snprintf(text + used, (size_t)(LIST_BYTES - used), "%s%s",
                             runs++ ? ", " : heading, run);
    }
    if (more)
        snprintf(text + used, (size_t)(LIST_BYTES - used), " and %d more", more);
}

/* Adds to the last error who holds the call up. */
static void name_stragglers(const struct team_watch *watch, bool queried)
{
    const struct exec *exec = watch->exec;
    const unsigned char *presence = watch->query.presence;
    struct chain chain = wait_chain(&watch->wait);
    chain.circular |= chain.head == exec->context->rank;
    char absent[LIST_BYTES], silent[LIST_BYTES], peer[PHRASE_BYTES];
    list_ranks(exec, presence, ABSENT, "; not arrived: ", absent);
    list_ranks(exec, queried ? presence : NULL, SILENT, "; busy or cut off: ", silent);
    if (!*absent && watch->wait.peers_chain.label && !chain.circular)
        snprintf(absent, sizeof absent, "; held up by world rank %d on %s", chain.head,
                 context_host_name(exec->context, chain.head));
    else if (!*absent)
        list_ranks(exec, presence, WAITING, "; not arrived: ", absent);
    status_explain("%s%s%s", strata_last_error(), absent, silent);
    if (watch->awaited < 0)
        return;
    if (!*absent && !*silent)
        status_explain("%s; nothing comes from %s", strata_last_error(),
                       phrase_rank(exec, watch->awaited, peer));
    if (chain.circular)
        status_explain("%s; ranks are waiting for each other", strata_last_error());
    if (executor_is_too_far_ahead(exec))
        status_explain("%s; this rank has run as far ahead of rank %d as Strata allows, which is a "
                       "deadlock if that rank waits for it to go further",
                       strata_last_error(), watch->awaited);
}

/* Sets the last error, and ends any query. Without one, it knows only this node. */
static void explain_stall(struct team_watch *watch, double waited, const char *verb)
{
    const struct exec *exec = watch->exec;
    const struct group *group = exec->group;
    struct straggler_query *query = &watch->query;
    char call[PHRASE_BYTES], self[PHRASE_BYTES];
    bool queried = query->presence != NULL;
    if (!queried)
        query->presence = calloc((size_t)group->size, 1);
    for (int local = 0; query->presence && local < group->local_size; local++)
        query->presence[group->rank_of_local[local]] =
            (unsigned char)local_presence(watch, local, exec->calls);
    status_explain("call %" PRIu64 ", %s, %s %.1f s in %s", exec->calls,
                   phrase_call(exec, exec->calls, call), verb, waited,
                   phrase_rank(exec, group->rank, self));
    name_stragglers(watch, queried);
    stragglers_end_query(query);
}

/* ---- The query ---- */

void stragglers_end_query(struct straggler_query *query)
{
    free(query->presence);
    *query = (struct straggler_query){0};
}

static bool begin_query(struct team_watch *watch, double last_queried, double now)
{
    const struct group *group = watch->exec->group;
    struct watchdog_block *node = status_block_of(watch->exec, 0);
    if (!atomic_compare_exchange_strong(&node->queried_at, &last_queried, now))
        return false;
    node->querier = group->rank;
    watch->query = (struct straggler_query){.presence = calloc((size_t)group->size, 1),
                                            .call = watch->exec->calls,
                                            .pass = group->nodes > 1 ? 0 : PASSES};
    return true;
}

/* Returns whether it is over. */
static bool advance_query(struct team_watch *watch, double now)
{
    const struct group *group = watch->exec->group;
    struct straggler_query *query = &watch->query;
    struct datagram datagram = {.team = watch->exec->id,
                                .call = query->call,
                                .kind = DATAGRAM_QUERY,
                                .subject = WHOLE_NODE,
                                .query.querier = group->rank};
    if (now < query->pass_ended_at + pass_pause || query->pass == PASSES)
        return now >= query->pass_ended_at + pass_pause;
    for (int asked = 0; asked < QUERIES_AT_ONCE && query->next < group->size; query->next++) {
        int peer = group->members[query->next];
        if (group->local_of[query->next] < 0 && query->presence[query->next] == SILENT &&
            (query->pass > 0 || watch->exec->context->peers[peer].local == 0)) {
            datagram.rank = query->next;
            datagram_send(watch->watchdog, peer, &datagram);
            asked++;
        }
    }
    if (query->next == group->size)
        *query = (struct straggler_query){query->presence, query->call, query->pass + 1, 0, now};
    return false;
}

static bool all_have_answered(const struct team_watch *watch)
{
    const struct group *group = watch->exec->group;
    for (int rank = 0; rank < group->size; rank++)
        if (group->local_of[rank] < 0 && watch->query.presence[rank] == SILENT)
            return false;
    return true;
}

void stragglers_answer(const struct team_watch *watch, const struct datagram *query)
{
    const struct group *group = watch->exec->group;
    struct watchdog_block *node = status_block_of(watch->exec, 0);
    double now = seconds_now();
    /* Of two that ask at once, the lower goes on. */
    if (query->query.querier < node->querier || now > node->queried_at + PASSES * pass_pause) {
        node->querier = (int)query->query.querier;
        node->queried_at = now;
    }
    struct datagram answer = {.team = query->team,
                              .call = query->call,
                              .kind = DATAGRAM_STATUS,
                              .subject = WHOLE_NODE,
                              .node.count = 0};
    for (int local = 0; local < group->local_size; local++) {
        answer.node.ranks[answer.node.count].rank =
            (uint32_t)group->rank_of_local[local] % SBGP_MAX_RANKS;
        answer.node.ranks[answer.node.count++].presence =
            local_presence(watch, local, query->call) & 3;
        if (answer.node.count == PRESENCES_AT_ONCE || local == group->local_size - 1) {
            datagram_send(watch->watchdog, (int)query->header.from, &answer);
            answer.node.count = 0;
        }
    }
}

void stragglers_hear(struct team_watch *watch, const struct datagram *status)
{
    struct straggler_query *query = &watch->query;
    if (!query->presence || status->call != query->call || status->node.count > PRESENCES_AT_ONCE)
        return;
    for (uint32_t i = 0; i < status->node.count; i++)
        if (status->node.ranks[i].rank < watch->exec->group->size)
            query->presence[status->node.ranks[i].rank] = status->node.ranks[i].presence;
}

/* ---- Keeping time ---- */

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

/* Warnings come at doubling intervals. Both times count from the start of the stall. */
static double next_warning(const struct peer_wait *wait, double last_warned)
{
    if (wait->warn_after <= 0 || wait_is_told_by_another(wait))
        return never;
    return last_warned <= 0 ? wait->warn_after : last_warned + most(last_warned, wait->warn_after);
}

/* So that every rank can fail at the timeout, and yet name the stragglers. */
static void share_stragglers(struct team_watch *watch)
{
    explain_stall(watch, watch->exec->timeout, "timed out after");
    report_write(&watch->stragglers, STRATA_ERR_TIMEOUT, watch->exec->calls, "%s",
                 strata_last_error());
    report_announce(watch->exec, watch->watchdog,
                    &(struct datagram){.provisional = true, .report = watch->stragglers}, true);
}

static strata_status time_out(struct team_watch *watch)
{
    if (watch->stragglers.status != STRATA_OK && watch->stragglers.call == watch->exec->calls)
        status_explain("%s", watch->stragglers.explanation);
    else
        explain_stall(watch, watch->wait.waited, "timed out after");
    return STRATA_ERR_TIMEOUT;
}

/* `last_query` is when, in the stall, the query before the timeout is due. */
static void query_if_due(struct team_watch *watch, double last_query, double now)
{
    const struct peer_wait *wait = &watch->wait;
    _Atomic double *warned_at = stragglers_warned_at(watch->watchdog, wait);
    double start = now - wait->waited;
    double queried_at = status_block_of(watch->exec, 0)->queried_at;
    double warning = next_warning(wait, most(queried_at, *warned_at) - start);
    double due =
        queried_at - start < last_query - pass_pause ? least(warning, last_query) : warning;
    int doublings = 31 - __builtin_clz((unsigned)watch->exec->group->rank + 1);
    if (wait->waited >= due + head_start * doublings && begin_query(watch, queried_at, now) &&
        wait->waited >= warning)
        *warned_at = now;
}

strata_status stragglers_keep_time(struct team_watch *watch)
{
    const struct exec *exec = watch->exec;
    double now = seconds_now(), waited = watch->wait.waited;
    double timeout = exec->timeout > 0 ? exec->timeout : never;
    double last_query = exec->group->nodes > 1 ? timeout - least(timeout / 2, longest_lead) : never;
    if (waited >= timeout)
        return time_out(watch);
    if (!watch->query.presence)
        query_if_due(watch, last_query, now);
    else if (status_block_of(exec, 0)->querier < exec->group->rank)
        stragglers_end_query(&watch->query);

    bool is_last = waited >= last_query;
    if (!watch->query.presence ||
        !(advance_query(watch, now) || (is_last && all_have_answered(watch))))
        return STRATA_OK;
    if (is_last) {
        share_stragglers(watch);
    } else {
        explain_stall(watch, waited, "has waited");
        log_message(STRATA_LOG_WARNING, "%s", strata_last_error());
    }
    return STRATA_OK;
}
