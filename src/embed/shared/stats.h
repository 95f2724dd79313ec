/* What STRATA_STATS=1 prints, and the reasons for leaving a call to the host. */
#ifndef EMBED_STATS_H
#define EMBED_STATS_H

#include <limits.h>
#include <strata.h>

enum embed_reason {
    EMBED_NOT_STARTED = 1,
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

/* Returned in place of an MPI error class: the host is to serve the call, and nothing has been
 * touched. In a legal program, all ranks get it or none. */
enum { EMBED_FALL_BACK = INT_MIN };

/* Whether this rank keeps statistics. Any thread may add to them. */
extern bool embed_stats_on;

/* Counts a call as the host's, and returns EMBED_FALL_BACK. */
int embed_fall_back(strata_collective collective, enum embed_reason reason);

/* Counts a call as Strata's. `started` is what embed_stats_clock gave when it began. */
double embed_stats_clock(void);
void embed_stats_served(strata_collective collective, const char *algorithm, double started);

/* Prints them, and stops keeping them. */
void embed_stats_print(void);

#endif
