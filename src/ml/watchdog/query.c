/* Sending datagrams, and learning from what comes back. Nothing here needs an answer to come. */
#include "ml/watchdog/state.h"

enum { ANNOUNCEMENT_COPIES = 2 };

static const double longest_announcement = 1; /* in seconds */

/* ---- Sending ---- */

size_t datagram_bytes(const struct datagram *datagram)
{
    size_t head = offsetof(struct datagram, query);
    switch (datagram->kind) {
    case DATAGRAM_QUERY: return head + sizeof datagram->query;
    case DATAGRAM_REPORT: return head + sizeof datagram->report;
    case DATAGRAM_STATUS:
        return head +
               (datagram->subject == WHOLE_NODE ? sizeof datagram->node : sizeof datagram->status);
    default: return 0;
    }
}

static void send_until(const struct watchdog *watchdog, int peer, struct datagram *datagram,
                       double deadline)
{
    oob_send(&watchdog->oob, peer, datagram->kind == DATAGRAM_QUERY ? OOB_QUERIES : OOB_ANSWERS,
             &datagram->header, datagram_bytes(datagram), deadline);
}

void datagram_send(const struct watchdog *watchdog, int peer, struct datagram *datagram)
{
    send_until(watchdog, peer, datagram, 0);
}

void report_announce(const struct exec *exec, const struct watchdog *watchdog,
                     struct datagram *report, bool to_local_ranks)
{
    const struct group *group = exec->group;
    double deadline = seconds_now() + longest_announcement;
    report->kind = DATAGRAM_REPORT;
    report->team = exec->id;
    for (int copy = 0; copy < ANNOUNCEMENT_COPIES; copy++)
        for (int rank = 0; rank < group->size; rank++)
            if (to_local_ranks ? rank != group->rank : group->local_of[rank] < 0)
                send_until(watchdog, group->members[rank], report, deadline);
}

/* A rank that computes does not answer, so each attempt also tries another rank of its node. */
void query_send(const struct watchdog *watchdog, const struct group *group, struct datagram *query,
                unsigned attempt)
{
    const struct world_peer *peers = watchdog->context->peers;
    int node = peers[query->subject].node;
    datagram_send(watchdog, query->subject, query);
    unsigned others = 0;
    for (int rank = 0; rank < group->size; rank++)
        others += rank != query->rank && peers[group->members[rank]].node == node;
    unsigned skip = others ? (attempt + (unsigned)group->rank) % others : 0;
    for (int rank = 0; rank < group->size; rank++)
        if (rank != query->rank && peers[group->members[rank]].node == node && skip-- == 0)
            datagram_send(watchdog, group->members[rank], query);
}

/* ---- Learning ---- */

void team_learn(struct team_watch *watch, const struct error_report *report, bool known_to_all)
{
    if (report->status <= STRATA_ERR_UNSUPPORTED || report->dead_rank >= watch->exec->group->size)
        return;
    if (watch->known.status != STRATA_OK &&
        (report->call > watch->known.call ||
         (report->call == watch->known.call && watch->known_to_all)))
        return;
    watch->known = *report;
    watch->known.explanation[sizeof report->explanation - 1] = '\0';
    watch->known_to_all = known_to_all;
}

uint64_t team_weigh(struct team_watch *watch, int rank, const struct peer_status *status)
{
    struct error_report mismatch = {0};
    uint64_t earlier = status_compare(watch->exec, rank, status, &mismatch);
    team_learn(watch, &mismatch, false);
    /* A report about call 0 may be of a failed creation, which nobody has announced. */
    team_learn(watch, &status->report, status->report.call > 0);
    return earlier;
}
