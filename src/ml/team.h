/* A team, as one of its members holds it.
 *
 * One thread at a time drives a team: the caller of a blocking call while it has nothing queued,
 * and otherwise whoever holds the world's lock. */
#ifndef ML_TEAM_H
#define ML_TEAM_H

#include "base/status.h"
#include "bcol/basesmuma/ring.h"
#include "ml/executor.h"
#include "ml/world.h"

/* Small collectives that some calls run first, to learn what only other ranks know. */
enum errand { ERRAND_BARRIER, ERRAND_SURVEY, ERRAND_LENGTHS, ERRAND_COUNTS, ERRANDS };

struct strata_team {
    _Atomic int queued; /* requests that have started and are not complete */
    strata_status failure;
    int rank, size, nodes;
    uint64_t calls;     /* that have started */
    uint64_t signature; /* of the team and all those calls */
    struct journal *journal;
    struct world *world;
    size_t own_line; /* the offset of this rank's flags from mate 0's */
    enum algorithm algorithm;
    struct sm_ring ring;
    struct executor executor;
    struct route_cache routes;
    struct route *errands[ERRANDS];

    uint64_t id;       /* random, the same on all members, and 0 until the team is made */
    int *members;      /* world ranks, by rank */
    int *mate_of;      /* by rank; -1 on other nodes */
    int *rank_of_mate; /* by mate */
    struct topology topology;
    uint64_t settings_hash;

    LIST_ENTRY(strata_team) in_world, in_busy;
    TAILQ_HEAD(, strata_request) queue;
    LIST_HEAD(, strata_request) requests;

    double stalled_since, stall_checked; /* the first is 0 while the team is getting on */
    struct team_watch *watch;
    char explanation[STATUS_MESSAGE_BYTES]; /* of the failure */
};

_Static_assert(sizeof(struct journal) <= SM_NOTE_BYTES, "the journal starts the ring's notes");

/* Unless `status` is STRATA_OK, fails the team for good, with this thread's last error as the
 * explanation. The first failure stands. Only the driver may call it. Returns `status`. */
strata_status team_fail(strata_team *team, strata_status status);

/* The team's failure, if any, as this thread's last error. */
static inline strata_status team_status(const strata_team *team)
{
    return LIKELY(team->failure == STRATA_OK) ? STRATA_OK
                                              : FAIL(team->failure, "%s", team->explanation);
}

/* The rank of a world rank, or -1. It searches. */
int team_rank_of(const strata_team *team, int world_rank);

/* Frees a team in any state of set-up. Nothing may be queued. */
void team_destroy(strata_team *team);

#endif
