/* Reading the counts, offsets and datatypes of an uneven or neighbourhood call. */
#ifndef ML_CALL_BLOCKS_H
#define ML_CALL_BLOCKS_H

#include "ml/exec/vcall.h"
#include "ml/team/team.h"

__attribute__((cold)) strata_status block_is_too_long(const strata_call *call, int rank,
                                                      size_t count, size_t offset, size_t element);

/* Sets *end to the element after a block, or refuses one that memory cannot hold. */
static inline strata_status block_end(const strata_call *call, int rank, size_t count,
                                      size_t offset, size_t element, size_t *end)
{
    size_t bytes;
    if (UNLIKELY(__builtin_add_overflow(offset, count, end) ||
                 __builtin_mul_overflow(*end, element, &bytes) || bytes > PTRDIFF_MAX))
        return block_is_too_long(call, rank, count, offset, element);
    return STRATA_OK;
}

/* Lists the blocks of any such call but collect and reduce_scatterv. After a success, vcall_free is
 * due. The blocks do not hold their datatypes, nor the v-call its prepared call. */
strata_status blocks_read(strata_team *team, const strata_call *call,
                          const struct prepared *prepared, struct vcall **made);

/* Calls `visit` on the datatype of every block. */
void blocks_visit_datatypes(const struct vcall *vcall, void (*visit)(strata_datatype *));

/* Adds each block's bytes to its rank's entry. */
void blocks_sum_by_rank(const struct vcall *vcall, enum direction direction, size_t *sums);

#endif
