/* A bound plan is a plan fitted to a group's ring, so that running it needs no lookup. In it,
 *
 * - a slot span's `rank` is a local rank, and unless the plan is `buffered` its offset counts from
 *   local rank 0's slot,
 * - an await has the local rank in `count`, the offset of its flag from local rank 0's in `from`,
 *   and in `bytes` how much small data follows the flag's line,
 * - a copy has its mode,
 * - the readers are local ranks. */
#ifndef ML_EXEC_BOUND_PLAN_H
#define ML_EXEC_BOUND_PLAN_H

#include "ml/plan/selection.h"

enum { FAR_COPY_BYTES = 4096, OPERANDS_ON_STACK = 16 };

enum copy_mode {
    COPY_PLAIN,
    COPY_WORD,   /* eight bytes */
    COPY_EXPORT, /* see export.h; it may be repeated */
    COPY_GENERAL /* repeated, with a datatype, or large and from beyond this core's caches */
};

struct bound_plan {
    struct plan plan;
    const struct step *end;
    int width; /* in slots */
    bool built;
    bool opens_with_flag; /* it first publishes, after at most one small copy from IN */
    bool buffered;        /* its data is too large for the slots, and lies in the pools */
    bool needs_workspace;
    bool takes_credit;
    size_t buffer_bytes; /* that it needs of this rank's pool */
};

struct group;

struct binding {
    const struct group *group;
    bool typed_in, typed_out;
    bool stages_out; /* nothing is written to OUT but by a copy */
    bool streams;
};

strata_status bound_plan_build(struct bound_plan *bound, const struct binding *binding,
                               const struct selection *selection, const struct fragment *fragment);

void bound_plan_free(struct bound_plan *bound);

#endif
