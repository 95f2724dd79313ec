/* Requests are tasks that wait in their team's queue. Any thread may drive them from here. */
#ifndef ML_CALL_PROGRESS_H
#define ML_CALL_PROGRESS_H

#include "ml/call/task.h"

struct strata_request {
    strata_team *team;
    _Atomic bool running;
    bool reported;        /* a test or wait has returned its status */
    strata_status status; /* of its latest run */
    char *explanation;    /* of that status, unless the team's failure explains it */
    TAILQ_ENTRY(strata_request) in_queue;
    LIST_ENTRY(strata_request) in_team;
    struct task task;
};

/* For whose sake a team is advanced. Only a team that the program waits for is a link in a chain of
 * waits, and one poll of the network serves all the others. */
enum turn { TURN_WAITED_FOR, TURN_AMONG_ALL, TURN_IN_BACKGROUND };

/* ---- With the world's lock held ---- */

/* As task_advance, but a task that gets nowhere is watched, and may fail. */
enum progress task_advance_watched(strata_team *team, struct task *task, enum turn turn);

void progress_enqueue(strata_request *request);

/* Advances a team that has requests queued, and says whether anything moved. */
bool progress_queue(strata_team *team, enum turn turn);

/* ---- Without it. Each does nothing while another thread is making progress ---- */

/* Advances `team`, unless NULL, and a few others in turn, so that its cost does not grow with the
 * number of teams. */
bool progress_some(struct world *world, strata_team *team);

bool progress_all(struct world *world, enum turn turn);

#endif
