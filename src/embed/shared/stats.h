/* What STRATA_STATS=1 prints, and the reasons for leaving a call to the host. */
#ifndef EMBED_STATS_H
#define EMBED_STATS_H

#include <strata.h>

enum embed_reason {
    EMBED_SERVED,
    EMBED_NOT_STARTED,
    EMBED_GPU,
    EMBED_INTERCOMMUNICATOR,
    EMBED_OUTSIDE_WORLD,
    EMBED_NEW_COMMUNICATOR, /* it has no team yet */
    EMBED_NO_TEAM,          /* its team could not be made */
    EMBED_BEING_FREED,
    EMBED_USER_OP,
    EMBED_TYPE,         /* Strata cannot reduce this type with this op */
    EMBED_UNSUPPORTED,  /* STRATA_ERR_UNSUPPORTED */
    EMBED_BAD_ARGUMENT, /* left for the host to report */
    EMBED_SMALL,        /* below a component's minimum size */
    EMBED_REASONS
};

/* Whether this rank keeps statistics. When it does not, the functions below do nothing. */
extern bool embed_stats_on;

/* The time at which a call starts. All three may be called from any thread. */
double embed_stats_clock(void);
/* `algorithm` is from strata_team_algorithm, asked just after the call was run or posted. */
void embed_stats_served(strata_collective collective, const char *algorithm, double started);
void embed_stats_fallback(strata_collective collective, enum embed_reason reason);

/* embed_start and embed_stop call these. */
void embed_stats_start(int world_rank);
void embed_stats_print(void);

#endif
