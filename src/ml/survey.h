/* The errands that a call runs first when no rank knows enough to plan it. Since they pool the
 * lengths anyway, they also check that senders and receivers agree. */
#ifndef ML_SURVEY_H
#define ML_SURVEY_H

#include "ml/task.h"

bool survey_is_needed(const struct call_summary *call);

/* Whether strict mode has lengths to compare between each sender and receiver. */
bool survey_compares_counts(const struct call_summary *call);

/* Each starts the executor. */
strata_status survey_start_barrier(strata_team *team);
strata_status survey_start_counts(strata_team *team, struct task *task);
strata_status survey_start(strata_team *team, struct task *task);

/* Completes the task's shape, with the same outcome on every rank. */
strata_status survey_conclude(strata_team *team, struct task *task);

#endif
