/* Checking a call's arguments, and turning them into a task. */
#ifndef ML_CALL_ARGUMENTS_H
#define ML_CALL_ARGUMENTS_H

#include "ml/call/task.h"

enum { KNOWN_CALL_FLAGS = STRATA_ACCEPT_SHORTER };

/* The task keeps nothing of the descriptor but its buffers. After a success, task_close is due. */
strata_status task_open(strata_team *team, const strata_call *call, struct task *task);
void task_close(strata_team *team, struct task *task);

/* For a task that outlives its caller's hold on the datatypes. */
void task_hold_datatypes(const struct task *task);
void task_release_datatypes(const struct task *task);

#endif
