/* A team, as one of its members holds it.
 *
 * One thread at a time drives a team: the caller of a blocking call while it has nothing queued,
 * and otherwise whoever holds the world's lock. */
#ifndef ML_TEAM_TEAM_H
#define ML_TEAM_TEAM_H

#include "ml/exec/exec.h"
#include "ml/team/world.h"

enum { TEAM_CACHE_BITS = 7, RECENT_UNEVEN_CALLS = 4 };

struct strata_team {
    _Atomic int queued; /* requests that have started and are not complete */
    strata_status failure;
    _Atomic(char *) abort_reason; /* from any thread; the driver fails the team when it sees it */
    enum algorithm algorithm;
    struct exec exec;

    /* Of the group's prepared calls, those that this team has made, so that it needs no lock. */
    struct prepared *cache[CACHE_ENTRIES(TEAM_CACHE_BITS)];
    /* Calls that are planned by their counts. They are large, so only a few are kept. */
    struct prepared *recent_uneven[RECENT_UNEVEN_CALLS];
    unsigned uneven_calls;
    int *edges; /* by rank, to number a neighbourhood call's blocks; all 0 in between */

    struct world *world;
    bool listed; /* among the world's teams, which it is once it has been made */
    LIST_ENTRY(strata_team) in_world;
    TAILQ_ENTRY(strata_team) in_busy;
    TAILQ_HEAD(, strata_request) queue;
    LIST_HEAD(, strata_request) requests;

    double stalled_since, stall_checked; /* the first is 0 while the team is getting on */
    struct team_watch *watch;
    char explanation[STATUS_MESSAGE_BYTES]; /* of the failure */
};

static inline const struct team_settings *team_settings(const strata_team *team)
{
    return &team->exec.group->topology.settings;
}

/* Those of its group, with what has been changed for this team alone. */
struct team_settings team_own_settings(const strata_team *team);

/* Unless `status` is STRATA_OK, fails the team for good, with this thread's last error as the
 * explanation. The first failure stands. Only the driver may call it. Returns `status`. */
strata_status team_fail(strata_team *team, strata_status status);

/* Fails the team if strata_team_abort has been called. Only the driver may call it. */
void team_heed_abort(strata_team *team);

/* The team's failure, if any, as this thread's last error. */
static inline strata_status team_status(const strata_team *team)
{
    return LIKELY(team->failure == STRATA_OK) ? STRATA_OK
                                              : FAIL(team->failure, "%s", team->explanation);
}

/* Frees what strata_team_abort has kept. */
void team_forget_abort(strata_team *team);

#endif
