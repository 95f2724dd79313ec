/* Waiting. A waiter spins, then yields, then sleeps, and meanwhile keeps everything else moving:
 * other teams' requests, the network and the host. */
#ifndef ML_CALL_WAITER_H
#define ML_CALL_WAITER_H

#include "ml/call/progress.h"

/* Start it zeroed, and zero it again after any progress. */
struct waiter {
    unsigned polls;
    double since, waited;
    double served; /* the value of `waited` when the host and the network last had a turn */
};

/* Call after a poll that found nothing, without the world's lock. Returns the seconds waited,
 * as of its last look at the clock. */
double waiter_pause(struct world *world, struct waiter *waiter);

/* Runs the rest of a task on the calling thread, for a team with nothing queued. */
strata_status task_complete(strata_team *team, struct task *task);

void request_await(strata_request *request);

/* Waits until the team has nothing queued. */
void requests_drain(strata_team *team);

int spin_polls_for(const struct context *context);

#endif
