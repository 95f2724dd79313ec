/* Uneven calls that are planned by their counts: reduce_scatterv, collect, allgatherv on many
 * nodes, and any whose algorithm a setting or a tuning rule chooses. */
#ifndef ML_CALL_UNEVEN_H
#define ML_CALL_UNEVEN_H

#include "ml/team/team.h"

/* A prepared uneven call has so many numbers for each rank, in bytes, in these places. */
enum { IN_LENGTHS, IN_OFFSETS, OUT_LENGTHS, OUT_OFFSETS, UNEVEN_VECTORS };

static inline size_t *uneven_vector(const struct group *group, struct prepared *prepared, int which)
{
    return prepared->vectors + (size_t)which * (size_t)group->size;
}

/* Adds the call's counts to `base`, which was prepared from its key, and gives the caller a hold on
 * the result. If all ranks know the counts it is selected. Otherwise it is the caller's alone, and
 * its selection has only the shape, with `bytes` still to be agreed. */
strata_status uneven_prepare(strata_team *team, const strata_call *call,
                             const struct prepared *base, struct prepared **prepared);

#endif
