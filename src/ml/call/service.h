/* Service collectives: small collectives of Strata's own that run before the user's call.
 *
 * Strict mode has a barrier, and then sends each receiver the counts meant for it. And where no
 * rank knows enough to plan a call, the ranks first exchange what they know: the counts of a
 * collect or of a planned v-form, or who is a broadcast's root. */
#ifndef ML_CALL_SERVICE_H
#define ML_CALL_SERVICE_H

#include "ml/call/task.h"

/* Gives an open task its `service`, if it needs one. */
strata_status service_open(strata_team *team, const strata_call *call, struct task *task);
void service_close(struct service *service);

/* Both are about the task's present phase. */
bool service_has_phase(const strata_team *team, const struct task *task);
strata_status service_start(strata_team *team, struct task *task);

/* Has the same outcome on every rank. It may change what is to move the data, NULL for the v-call.
 */
strata_status service_conclude(strata_team *team, struct task *task, struct prepared **planned);

#endif
