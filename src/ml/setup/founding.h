/* Making a team from a list of members, on all of them or on none. */
#ifndef ML_SETUP_FOUNDING_H
#define ML_SETUP_FOUNDING_H

#include "ml/team.h"

struct charter {
    struct world *world;
    strata_team *parent; /* NULL for the world team */
    const int *ranks;    /* in the parent; NULL for all of them */
    int count;
    uint64_t subject; /* tells this founding from others among the same ranks */
    const strata_team_options *options;
    bool after_call; /* the members have just made a call on the parent */
};

/* The list must be valid, and hold the caller. */
strata_status team_found(const struct charter *charter, strata_team **made);

#endif
