/* From a call's arguments to its prepared call, which is found in a cache or made. */
#ifndef ML_CALL_PREPARE_H
#define ML_CALL_PREPARE_H

#include "ml/call/buffers.h"
#include "ml/team/team.h"

static inline struct call_key call_key(strata_collective collective, size_t count, strata_type type,
                                       strata_op op, int root, uint32_t bits)
{
    return (struct call_key){count, (uint64_t)op << 32 | type,
                             (uint64_t)(uint32_t)root << 32 | bits | (uint32_t)collective};
}

static inline strata_op summary_of_user_op(const struct op_reducer *user)
{
    return user->commutative ? SUMMARY_USER_OP : SUMMARY_ORDERED_USER_OP;
}

/* Only these are planned differently in place. */
static inline uint32_t in_place_bit(strata_collective collective, bool buffers_are_one)
{
    bool matters = collective == STRATA_ALLTOALL || collective == STRATA_REDUCE_SCATTERV;
    return matters && buffers_are_one ? KEY_IN_PLACE : 0;
}

/* Whether every rank knows every count of an uneven collective. */
static inline bool shares_counts(strata_collective collective)
{
    return collective == STRATA_ALLGATHERV || collective == STRATA_REDUCE_SCATTERV;
}

/* Counts that all ranks know are part of what they must agree on. Returns the largest. */
static inline size_t identity_add_counts(struct call_identity *identity, const size_t *counts,
                                         int ranks)
{
    size_t largest = 0;
    for (int rank = 0; counts && rank < ranks; rank++) {
        identity->call.summary.count += counts[rank];
        identity->hash = hash_word(identity->hash, counts[rank]);
        largest = max_size(largest, counts[rank]);
    }
    return largest;
}

/* The key of a call whose collective is valid. If it has a user's op, `user` gets that. */
strata_status key_of_call(const strata_call *call, struct call_key *key, struct op_reducer *user);

strata_status prepare_uncached(strata_team *team, struct call_key key, struct prepared **prepared);

/* It lasts until the team's next call is prepared, unless it is held. Of an uneven or neighbourhood
 * call, it has only the checks, the element and the identity. */
static inline strata_status prepare_by_key(strata_team *team, struct call_key key,
                                           struct prepared **prepared)
{
    *prepared = cache_find(team->cache, TEAM_CACHE_BITS, key);
    return LIKELY(*prepared) ? STRATA_OK : prepare_uncached(team, key, prepared);
}

/* The shape of a prepared call's collective, with blocks of `bytes`. */
struct shape shape_of_prepared(const struct group *group, const struct prepared *prepared,
                               size_t bytes);

#endif
