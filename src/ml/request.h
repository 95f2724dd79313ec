/* Requests: tasks that wait in their team's queue, and that any thread may drive. */
#ifndef ML_REQUEST_H
#define ML_REQUEST_H

#include "ml/task.h"

/* Advances every team's queue, unless another thread is doing so. Says whether anything moved. */
bool requests_progress(struct world *world);

/* Waits until the team has nothing queued. */
void requests_drain(strata_team *team);

/* Frees the requests that the user has not. None may be queued. */
void requests_discard(strata_team *team);

strata_status progress_thread_start(struct world *world);
void progress_thread_stop(struct world *world);

#endif
