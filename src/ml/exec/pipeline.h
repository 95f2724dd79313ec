/* Runs a prepared call's plans. Several fragments are in flight at once: while one waits for a
 * local peer or the network, the next is copied in. */
#ifndef ML_EXEC_PIPELINE_H
#define ML_EXEC_PIPELINE_H

#include "ml/exec/exec.h"

/* The reducer and the buffers must stay in place until the call ends. */
strata_status pipeline_start(struct exec *exec, const struct prepared *prepared,
                             const struct op_reducer *reducer, struct place in, struct place out);

/* Does all that can be done without waiting or polling the network. Sets *moved if it did any. */
strata_status pipeline_advance(struct exec *exec, bool *moved);

/* The fragments in flight, from the oldest. A v-call is one fragment. */
static inline struct fragment_state *pipeline_fragment(const struct exec *exec, int age)
{
    if (!exec->workspace)
        return (struct fragment_state *)&exec->lone;
    int index = exec->oldest + age;
    int depth = exec->workspace->depth;
    return &exec->workspace->rooms[index < depth ? index : index - depth].state;
}

#endif
