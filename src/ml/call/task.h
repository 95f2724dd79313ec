/* A task is a checked call, and the state of running it once. */
#ifndef ML_CALL_TASK_H
#define ML_CALL_TASK_H

#include "ml/call/buffers.h"
#include "ml/team/team.h"

enum phase { PHASE_NEW, PHASE_BARRIER, PHASE_COUNTS, PHASE_EXCHANGE, PHASE_DATA };

struct task {
    enum phase phase;
    strata_status status; /* of a run that ended without failing the team */
    enum algorithm algorithm;
    struct call_identity identity;

    /* The task holds these. The data moves by `planned` or, if that is NULL, by `vcall`. */
    struct prepared *keyed, *planned;
    struct vcall *vcall;
    struct service *service; /* NULL unless other collectives must run first */

    struct op_reducer user_op;
    struct buffers buffers;
    /* For a result that cannot land in place before the call is over: `buffers.out` is then
     * `staging`, which is copied to `result` at the end. */
    struct place result;
    char *staging;
};

/* Runs the task from PHASE_NEW as far as it can without waiting, polling the network if `polls`.
 * When it is done, an error is in the team's failure, or else in the task's status and this
 * thread's last error. */
enum progress task_advance(strata_team *team, struct task *task, bool polls);

#endif
