/* The executor runs a team's call, of either kind, and says what it is waiting for. A call is
 * started by pipeline_start or vcall_start. */
#ifndef ML_EXEC_EXECUTOR_H
#define ML_EXEC_EXECUTOR_H

#include "ml/exec/exec.h"

/* Start `exec` zeroed. executor_close is due even after a failure. */
strata_status executor_open(struct exec *exec, struct context *context, struct group *group,
                            uint64_t ring_key, bool late_joiners);
void executor_close(struct exec *exec);

/* Does all that can be done without waiting. It polls the network only if `polls`, as one poll
 * serves all teams. After an error, executor_cancel is due. */
strata_status executor_advance(struct exec *exec, bool polls, enum progress *progress);

/* Drops the running call. No buffer is touched afterwards. */
void executor_cancel(struct exec *exec);

/* ---- About a call that gets nowhere ---- */

/* The team rank that it is waiting for, or -1. */
int executor_awaited(const struct exec *exec);

/* Whether it waits because it is as far ahead of that rank as the ring or its credit allow. */
bool executor_is_too_far_ahead(const struct exec *exec);

/* The transfer that it is waiting for, if any, and the fragment that the peer sends it in. */
const struct transfer *executor_awaited_transfer(const struct exec *exec, uint64_t *fragment);

/* A transfer in flight that has failed, or NULL. */
const struct transfer *executor_failed_transfer(const struct exec *exec);

/* Whether a fragment in flight is done with sending a message to a world rank, or never will. */
bool executor_has_sent(const struct exec *exec, int world_rank, uint64_t fragment, uint64_t tag);

/* Whether a rank on another node has sent, as its part of this call, what this rank's call lacks.
 */
bool executor_has_stray_message(const struct exec *exec, int rank);

/* An error if it waits for a local peer that has finished this call, and so had other counts. Ask
 * only once the journals are known to agree. */
strata_status executor_check_counts(const struct exec *exec);

#endif
