/* Creating a team by set-up messages, on all of its members or on none. */
#ifndef ML_SETUP_CREATION_H
#define ML_SETUP_CREATION_H

#include "ml/setup/teams.h"

/* The tag tells this creation from others among the same ranks. `after_call` says that the members
 * have just made a call on the parent. */
strata_status team_create(const struct team_parameters *parameters, uint64_t tag, bool after_call,
                          strata_team **made);

#endif
