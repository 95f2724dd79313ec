/* Waiting. A waiter spins, then yields, then sleeps, and meanwhile keeps everything else moving:
 * other teams' requests, the network and the host. */
#ifndef ML_WAITER_H
#define ML_WAITER_H

#include "ml/task.h"

/* Start it zeroed, and zero it again after any progress. */
struct waiter {
    unsigned polls;
    double since, waited;
};

/* Call after a poll that found nothing, without the world's lock. Returns the seconds waited,
 * as of its last look at the clock. */
double waiter_pause(struct world *world, struct waiter *waiter);

/* Below this many seconds, a wait is not worth watching. */
#define WATCH_INTERVAL 0.02

/* As task_advance, but a task that gets nowhere is watched, and may fail. Takes the world's lock
 * held. */
enum progress task_advance_watched(strata_team *team, struct task *task);

/* Runs the rest of a task on the calling thread, for a team with nothing queued. */
strata_status task_complete(strata_team *team, struct task *task);

int spin_polls_for(const struct world *world);

#endif
