/* The functions that base/algorithm_table.h names for each algorithm. */
#ifndef ML_PLAN_ALGORITHMS_H
#define ML_PLAN_ALGORITHMS_H

#include "ml/plan/composer.h"

/* It sees a selection whose sizes are set. */
typedef bool precondition_fn(const struct selection *selection);

/* It sees the shape, the tree and the buffers' sizes. Whether the needs can be met must not depend
 * on the call's bytes or root. */
typedef struct needs needs_fn(const struct selection *selection);

typedef void planner_fn(struct composer *composer);

struct algorithm_functions {
    precondition_fn *precondition;
    needs_fn *needs;
    planner_fn *planner;
};

extern const struct algorithm_functions algorithm_functions[ALGORITHMS];

#define DECLARE(id, name, families, radix, precondition, needs, planner)                           \
    precondition_fn precondition;                                                                  \
    needs_fn needs;                                                                                \
    planner_fn planner;
ALGORITHM_TABLE(DECLARE) /* NOLINT(readability-redundant-declaration): rows share functions */
#undef DECLARE

#endif
