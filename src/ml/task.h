/* A task is a checked call, and the state of running it once. */
#ifndef ML_TASK_H
#define ML_TASK_H

#include "ml/team.h"

/* What ranks pool before a call that none of them knows the whole of. */
struct survey {
    uint64_t largest; /* block; or the root that claims a broadcast, plus 1 */
    uint64_t balance; /* hashes of blocks sent, less those expected; or the number of roots */
    /* In strict mode, a receiver that expects the wrong length, plus 1, and what is wrong. */
    uint64_t receiver, sender, sent, expected;
};

enum phase { PHASE_NEW, PHASE_BARRIER, PHASE_COUNTS, PHASE_SURVEY, PHASE_DATA };

struct task {
    struct route *route;
    const char *in;
    char *out;
    char *result; /* if not NULL, where `out` is moved at the end */
    enum phase phase;
    strata_status status; /* of a run that ended without failing the team */

    /* For a call that has count vectors, or that needs a survey. */
    struct shape shape;
    size_t *vectors;
    struct survey survey;
    bool claims_root;
    size_t capacity, *counts;
};

/* The vectors hold this many numbers for each rank, in these places. */
enum { IN_LENGTHS, IN_OFFSETS, OUT_LENGTHS, OUT_OFFSETS, SPARE, SPARE_TOO, TASK_VECTORS };

static inline size_t *task_vector(const strata_team *team, const struct task *task, int which)
{
    return task->vectors + (size_t)which * (size_t)team->size;
}

/* Checks a call. After a success, task_close is due. */
strata_status task_open(strata_team *team, const strata_call *call, struct task *task);
void task_close(struct task *task);

/* Runs the task from PHASE_NEW as far as it can without waiting. When it is done, an error is in
 * the team's failure, or else in the task's status and this thread's last error. */
enum progress task_advance(strata_team *team, struct task *task);

static inline uint64_t team_next_signature(const strata_team *team, const struct route *route)
{
    return hash_word(team->signature, route->signature);
}

static inline void team_begin_call(strata_team *team, const struct route *route)
{
    team->signature = team_next_signature(team, route);
    journal_write(team->journal, ++team->calls, team->signature, &route->call);
}

static inline bool extents_overlap(struct extents extents, const void *in, const void *out)
{
    return (uintptr_t)in - (uintptr_t)out < extents.out * (extents.in != 0) ||
           (uintptr_t)out - (uintptr_t)in < extents.in * (extents.out != 0);
}

#endif
